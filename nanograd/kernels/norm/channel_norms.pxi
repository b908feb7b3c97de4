# Batch norm and group norm of (images, channels, ...) arrays.
#
# Both compute y = (x - mean) / sqrt(variance + eps) * weight + bias, and differ in which elements
# share a mean. There is little arithmetic here, so speed is a matter of memory: a thread finishes
# one channel or group while it is still in the cache, before it starts on the next.


cdef struct Norm:
    Py_ssize_t images, channels, pixels
    Py_ssize_t kept  # pixels of y: fewer than x has, after a max-pool
    Py_ssize_t groups  # 0 in batch norm
    Py_ssize_t share  # channels in a task of batch norm
    float eps
    bint training
    const float* x
    const float* pooled  # x after a max-pool, or x itself
    const int* winners   # NULL without a pool
    const float* weight
    const float* bias
    float* mean
    float* variance
    float* y             # in the backward pass, its gradient
    float* dx            # NULL if it is not wanted
    float* dweight
    float* dbias


cdef Norm check_norm(ndarray x, ndarray weight, double eps) except *:
    if x.ndim < 2:
        raise ValueError(f"x must be (images, channels, ...), not {(<object>x).shape}.")
    check_shape(weight, "weight", (x.shape[1],))
    cdef Norm n
    memset(&n, 0, sizeof(n))
    n.images, n.channels, n.eps = x.shape[0], x.shape[1], <float>eps
    n.pixels = n.kept = cnp.PyArray_MultiplyList(x.shape + 2, x.ndim - 2)
    n.x = n.pooled = floats(x)
    n.weight = floats(weight)
    return n


cdef int use_pooled(Norm* n, ndarray pooled) except -1:
    n.pooled, n.kept = floats(pooled), pooled.shape[2] * pooled.shape[3]
    if pooled.shape[0] != n.images or pooled.shape[1] != n.channels:
        raise ValueError(f"Pooling x cannot give an array of shape {(<object>pooled).shape}.")
    return 0


cdef inline bint moments(
    Sums centred, float guess, double count, float* mean, float* variance
) noexcept nogil:
    """Set the mean and variance from sums of x - guess, and say whether they are accurate.

    The subtraction below cancels digits when the guess is many deviations from the mean. The first
    guess is 0; if that will not do, the caller sums again, with the mean as its guess.
    """
    cdef double error = centred.a / count, spread = centred.ab / count - error * error
    mean[0], variance[0] = <float>(guess + error), <float>(0 if spread < 0 else spread)
    return error * error <= 4 * spread < INFINITY


cdef inline double inverse_deviation(float variance, float eps) noexcept nogil:
    # 0 * inf is NaN. Without it, an infinite running variance would quietly make every output 0.
    return 1 / sqrt(<double>variance + eps) + 0.0 * variance


cdef inline Line forward_line(
    const Norm* n, Py_ssize_t c, float mean, double inverse
) noexcept nogil:
    return Line(mean, <float>(n.weight[c] * inverse), n.bias[c], 0)


cdef inline Line backward_line(
    float mean, double inverse, float weight, double mean_g, double mean_gz
) noexcept nogil:
    """dx = (g - mean(g) - z * mean(g * z)) / deviation.

    Here z = (x - mean) / deviation, and g = weight * dy is the gradient of z.
    """
    cdef double slope = -inverse * inverse * mean_gz
    return Line(mean, <float>slope, <float>(-inverse * mean_g), <float>(weight * inverse))


# Batch norm. A task is a block of channels, from `first` on.

cdef float[COLUMNS] ZEROS


cdef inline Block block(const Norm* n, Py_ssize_t first, Py_ssize_t pixels) noexcept nogil:
    return Block(n.images, min(n.share, n.channels - first), pixels, n.channels * pixels)


cdef void batch_forward(const Norm* n, Py_ssize_t first) noexcept nogil:
    cdef Block whole = block(n, first, n.pixels)
    cdef const float* x = n.x + first * n.pixels
    cdef float* mean = n.mean + first
    cdef float* variance = n.variance + first
    cdef double count = n.images * n.pixels
    cdef Sums totals[COLUMNS]
    cdef Line lines[COLUMNS]
    cdef Py_ssize_t c
    cdef bint accurate
    if n.training:
        memset(mean, 0, whole.channels * sizeof(float))
        for _ in range(2):
            block_sums(whole, x, mean, x, mean, totals)
            accurate = True
            for c in range(whole.channels):
                accurate &= moments(totals[c], mean[c], count, mean + c, variance + c)
            if accurate:
                break
    for c in range(whole.channels):
        lines[c] = forward_line(n, first + c, mean[c], inverse_deviation(variance[c], n.eps))
    block_combine(
        block(n, first, n.kept), lines, n.pooled + first * n.kept, NULL, n.y + first * n.kept
    )


cdef void batch_backward(const Norm* n, Py_ssize_t first) noexcept nogil:
    cdef Block whole = block(n, first, n.pixels)
    cdef const float* dy = n.y + first * n.kept
    cdef double inverse, factor
    cdef Sums totals[COLUMNS]
    cdef Line lines[COLUMNS]
    cdef Py_ssize_t c, i, image, plane
    cdef const float* pooled = n.pooled + first * n.kept
    block_sums(block(n, first, n.kept), dy, ZEROS, pooled, n.mean + first, totals)
    for i in range(whole.channels):
        c = first + i
        inverse = inverse_deviation(n.variance[c], n.eps)
        n.dbias[c], n.dweight[c] = <float>totals[i].a, <float>(totals[i].ab * inverse)
        if n.training:
            factor = <double>n.weight[c] / (n.images * n.pixels)
            lines[i] = backward_line(
                n.mean[c], inverse, n.weight[c], factor * n.dbias[c], factor * n.dweight[c]
            )
        else:  # the mean and variance are constants, so dx is a multiple of dy
            lines[i] = Line(0, <float>(n.weight[c] * inverse), 0, 0)
    if not n.dx:
        return
    if not n.training:
        block_combine(whole, lines, dy, NULL, n.dx + first * n.pixels)
    elif not n.winners:
        block_combine(whole, lines, n.x + first * n.pixels, dy, n.dx + first * n.pixels)
    else:  # dy is 0 except at the winners
        for image in range(n.images):
            for i in range(whole.channels):
                plane = image * n.channels + first + i
                combine(
                    Strip(1, n.pixels, whole.stride), lines[i], n.x + plane * n.pixels, NULL,
                    n.dx + plane * n.pixels,
                )
                add_to_winners(
                    n.dx + plane * n.pixels, n.pixels, lines[i].scale,
                    n.y + plane * n.kept, n.winners + plane * n.kept, n.kept,
                )


# Group norm. A task is one group of one image: a single run of floats.

cdef void group_forward(const Norm* n, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t size = n.channels // n.groups, i, at
    cdef Strip group = Strip(1, size * n.pixels, 0)
    cdef const float* x = n.x + task * group.length
    cdef float* mean = n.mean + task
    cdef float* variance = n.variance + task
    if not moments(sums(group, x, 0, x, 0), 0, group.length, mean, variance):
        moments(sums(group, x, mean[0], x, mean[0]), mean[0], group.length, mean, variance)
    cdef double inverse = inverse_deviation(variance[0], n.eps)
    cdef Py_ssize_t first = task % n.groups * size
    cdef Line line
    for i in range(size):
        at, line = (task * size + i) * n.pixels, forward_line(n, first + i, mean[0], inverse)
        combine(Strip(1, n.pixels, 0), line, n.x + at, NULL, n.y + at)


cdef void group_backward(const Norm* n, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t size = n.channels // n.groups, i, plane, at
    cdef const float* weight = n.weight + task % n.groups * size
    cdef Strip channel = Strip(1, n.pixels, 0)
    cdef double inverse = inverse_deviation(n.variance[task], n.eps), mean_g = 0, mean_gz = 0
    cdef Sums total
    cdef Line line
    for i in range(size):
        plane = task * size + i
        total = run_sums(n.pixels, n.y + plane * n.pixels, n.x + plane * n.pixels, n.mean[task])
        n.dbias[plane], n.dweight[plane] = <float>total.a, <float>(total.ab * inverse)
        mean_g += weight[i] * total.a
        mean_gz += weight[i] * total.ab * inverse
    mean_g, mean_gz = mean_g / (size * n.pixels), mean_gz / (size * n.pixels)
    for i in range(size):
        at = (task * size + i) * n.pixels
        line = backward_line(n.mean[task], inverse, weight[i], mean_g, mean_gz)
        combine(channel, line, n.x + at, n.y + at, n.dx + at)


ctypedef void (*Task)(const Norm*, Py_ssize_t) noexcept nogil

cdef struct Tasks:
    Task task
    const Norm* n
    Py_ssize_t step


cdef void run_each(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Tasks* p = <Tasks*>job
    cdef Py_ssize_t i
    for i in range(first, last):
        p.task(p.n, i * p.step)


cdef int run(Task task, const Norm* n, Py_ssize_t count, Py_ssize_t step) except -1:
    cdef Tasks tasks = Tasks(task, n, step)
    run_tasks(run_each, &tasks, ceil_div(count, step), 16.0 * n.images * n.channels * n.pixels)
    return 0


cdef int run_channels(Task task, Norm* n) except -1:
    # Tasks are as narrow as they can be while reading long runs, to stay in the cache.
    cdef Py_ssize_t columns = min(max(n.channels * n.pixels // 4, 64), COLUMNS)
    n.share = max(columns // max(n.pixels, n.kept, 1), 1)
    return run(task, n, n.channels, n.share)


def batch_norm_forward(x, weight, bias, mean, variance, eps, pooled=None):
    """(y, mean, variance). Pass None for the last two to measure them, as training does.

    Given `pooled`, which is x after a max-pool, y is that, normalised with the statistics of x.
    """
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_norm(x, weight, eps)
    n.training = mean is None
    bias = shaped(bias, "bias", weight.shape)
    mean = empty_like(weight) if n.training else shaped(mean, "mean", weight.shape)
    variance = empty_like(weight) if n.training else shaped(variance, "variance", weight.shape)
    if pooled is not None:
        pooled = float_array(pooled, "pooled", 4)
        use_pooled(&n, pooled)
    y = empty_like(x if pooled is None else pooled)
    n.bias, n.mean, n.variance, n.y = floats(bias), floats(mean), floats(variance), floats(y)
    run_channels(batch_forward, &n)
    if n.training:
        redo_huge(forward_in_float64, &n)
    return y, mean, variance


def batch_norm_backward(
    grad, x, weight, mean, variance, eps, training, needs_dx, pooled=None, winners=None
):
    """(dx or None, dweight, dbias). `pooled` and its `winners` are for training only."""
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_norm(x, weight, eps)
    n.training = training or pooled is not None
    if pooled is not None:
        pooled = float_array(pooled, "pooled", 4)
        winners = winners_array(winners, pooled.shape)
        use_pooled(&n, pooled)
        n.winners = <int*>cnp.PyArray_DATA(winners)
    grad = shaped(grad, "grad", x.shape if pooled is None else pooled.shape)
    mean = shaped(mean, "mean", weight.shape)
    variance = shaped(variance, "variance", weight.shape)
    dx, dweight, dbias = empty_like(x) if needs_dx else None, empty_like(weight), empty_like(weight)
    n.mean, n.variance, n.y = floats(mean), floats(variance), floats(grad)
    n.dx, n.dweight, n.dbias = floats(dx), floats(dweight), floats(dbias)
    run_channels(batch_backward, &n)
    if n.training:
        redo_huge(backward_in_float64, &n)
    return dx, dweight, dbias


cdef Norm check_groups(ndarray x, ndarray weight, Py_ssize_t groups, double eps) except *:
    cdef Norm n = check_norm(x, weight, eps)
    if groups < 1 or n.channels % groups:
        raise ValueError(f"{n.channels} channels do not divide into {groups} groups.")
    n.groups = groups
    return n


def group_norm_forward(x, weight, bias, groups, eps):
    """(y, mean, variance); the last two are (images, groups)."""
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_groups(x, weight, groups, eps)
    bias = shaped(bias, "bias", weight.shape)
    y, mean, variance = empty_like(x), empty((n.images, groups)), empty((n.images, groups))
    n.bias, n.mean, n.variance, n.y = floats(bias), floats(mean), floats(variance), floats(y)
    run(group_forward, &n, n.images * n.groups, 1)
    redo_huge(forward_in_float64, &n)
    return y, mean, variance


def group_norm_backward(grad, x, weight, mean, variance, groups, eps):
    """(dx, dweight, dbias); the last two are (images, channels), for the caller to sum."""
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_groups(x, weight, groups, eps)
    grad = shaped(grad, "grad", x.shape)
    mean = shaped(mean, "mean", (n.images, groups))
    variance = shaped(variance, "variance", (n.images, groups))
    dx, dweight, dbias = empty_like(x), empty(x.shape[:2]), empty(x.shape[:2])
    n.mean, n.variance, n.y = floats(mean), floats(variance), floats(grad)
    n.dx, n.dweight, n.dbias = floats(dx), floats(dweight), floats(dbias)
    run(group_backward, &n, n.images * n.groups, 1)
    redo_huge(backward_in_float64, &n)
    return dx, dweight, dbias
