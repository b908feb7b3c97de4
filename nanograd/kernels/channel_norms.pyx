"""Batch norm and group norm of (images, channels, ...) arrays.

Both compute y = (x - mean) / sqrt(variance + eps) * weight + bias, and differ in which elements
share a mean. There is little arithmetic here, so speed is a matter of memory: a thread finishes
one channel or group while it is still in the cache, before it starts on the next.
"""

cimport numpy as cnp
from cython.parallel cimport prange
from libc.string cimport memset
from numpy cimport ndarray

from nanograd.kernels.runtime cimport (
    check_shape,
    empty,
    empty_like,
    float_array,
    floats,
    threads_for,
)
from nanograd.kernels.vec cimport (
    LANES,
    at_least,
    ceil_div,
    first_lanes,
    keep,
    lane_sum,
    load,
    load_upto,
    splat,
    store,
    store_upto,
    vec,
    vsqrt,
)

cnp.import_array()

include "winners.pxi"


cdef struct Strip:
    # `runs` runs of `length` consecutive floats, which begin `stride` floats apart.
    Py_ssize_t runs, length, stride


cdef struct Sums:
    vec a, ab


cdef Sums sums(Strip s, const float* a, vec a0, const float* b, vec b0) noexcept nogil:
    """Lane by lane, the sums of a - a0 and of (a - a0) * (b - b0).

    A long strip is summed in halves, so the rounding error grows as the logarithm of its size.
    """
    cdef Strip head = s, tail = s
    cdef Py_ssize_t skip
    if s.runs * ceil_div(s.length, LANES) <= 256:
        return short_sums(s, a, a0, b, b0)
    if s.runs > 1:
        head.runs = s.runs // 2
        tail.runs, skip = s.runs - head.runs, head.runs * s.stride
    else:
        head.length = s.length // (2 * LANES) * LANES
        tail.length, skip = s.length - head.length, head.length
    cdef Sums first = sums(head, a, a0, b, b0), second = sums(tail, a + skip, a0, b + skip, b0)
    return Sums(first.a + second.a, first.ab + second.ab)


cdef inline Sums short_sums(Strip s, const float* a, vec a0, const float* b, vec b0) noexcept nogil:
    cdef vec sum_a[4]  # four of each, so that an addition need not wait for the one before
    cdef vec sum_ab[4]
    cdef vec u, v
    cdef Py_ssize_t i, j
    for j in range(4):
        sum_a[j] = sum_ab[j] = splat(0)
    for _ in range(s.runs):
        i = 0
        while i + 4 * LANES <= s.length:
            for j in range(4):
                u = load(a + i + j * LANES) - a0
                sum_a[j] += u
                sum_ab[j] += u * (load(b + i + j * LANES) - b0)
            i += 4 * LANES
        while i < s.length:
            u = keep(first_lanes(s.length - i), load_upto(a + i, s.length - i) - a0)
            v = keep(first_lanes(s.length - i), load_upto(b + i, s.length - i) - b0)
            sum_a[0] += u
            sum_ab[0] += u * v
            i += LANES
        a += s.stride
        b += s.stride
    return Sums(
        (sum_a[0] + sum_a[1]) + (sum_a[2] + sum_a[3]),
        (sum_ab[0] + sum_ab[1]) + (sum_ab[2] + sum_ab[3]),
    )


cdef inline void combine(
    Strip s, float* out, const float* x, vec mean, vec slope, vec shift, const float* g, vec scale
) noexcept nogil:
    """out = (x - mean) * slope + shift, plus g * scale unless g is NULL."""
    cdef Py_ssize_t run, i, end
    cdef vec value
    for run in range(s.runs):
        i, end = run * s.stride, run * s.stride + s.length
        while i + LANES <= end:
            value = (load(x + i) - mean) * slope + shift
            store(out + i, value + load(g + i) * scale if g else value)
            i += LANES
        if i < end:
            if s.length >= LANES:
                i = end - LANES  # overlapping is quicker than a partial store
            value = (load_upto(x + i, end - i) - mean) * slope + shift
            store_upto(out + i, value + load_upto(g + i, end - i) * scale if g else value, end - i)


cdef void rescale(
    Strip s, float* out, const float* x, vec mean, vec slope, vec shift
) noexcept nogil:
    combine(s, out, x, mean, slope, shift, NULL, splat(0))


cdef inline vec across(vec lanes, bint shared) noexcept nogil:
    """The total in every lane, if the lanes share one mean."""
    return splat(lane_sum(lanes)) if shared else lanes


cdef void moments(Strip s, const float* x, bint shared, vec* mean, vec* variance) noexcept nogil:
    # Subtract a first mean before squaring: mean(x²) - mean(x)² loses everything when the mean is
    # large. The second pass also finds, and removes, the rounding error of the first.
    cdef vec count = splat(s.runs * s.length if shared else s.runs)
    cdef vec rough = across(sums(s, x, splat(0), x, splat(0)).a, shared) / count
    cdef Sums centred = sums(s, x, rough, x, rough)
    cdef vec error = across(centred.a, shared) / count
    mean[0] = rough + error
    variance[0] = at_least(across(centred.ab, shared) / count - error * error, splat(0))


cdef inline vec inverse_deviation(vec variance, float eps) noexcept nogil:
    # 0 * inf is NaN. Without it, a variance that overflowed would quietly make every output 0.
    return splat(1) / vsqrt(variance + splat(eps)) + splat(0) * variance


cdef struct Norm:
    Py_ssize_t images, channels, pixels
    Py_ssize_t kept  # pixels of y: fewer than x has, after a max-pool
    Py_ssize_t groups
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
    if pooled.shape[0] != n.images or pooled.shape[1] != n.channels or n.pixels < 2:
        raise ValueError(f"Pooling x cannot give an array of shape {(<object>pooled).shape}.")
    return 0


# Batch norm. A task is one channel. With one pixel per image that would fill a single lane, so
# then a task is LANES channels, each in a lane of its own.

cdef inline Py_ssize_t channels_per_task(const Norm* n) noexcept nogil:
    return LANES if n.pixels == 1 else 1


cdef inline Strip channel_strip(const Norm* n, Py_ssize_t c, Py_ssize_t pixels) noexcept nogil:
    cdef Py_ssize_t count = min(channels_per_task(n), n.channels - c)
    return Strip(n.images, count * pixels, n.channels * pixels)


cdef vec get(const Norm* n, const float* per_channel, Py_ssize_t c) noexcept nogil:
    return load_upto(per_channel + c, n.channels - c) if n.pixels == 1 else splat(per_channel[c])


cdef void put(const Norm* n, float* per_channel, Py_ssize_t c, vec value) noexcept nogil:
    store_upto(per_channel + c, value, min(channels_per_task(n), n.channels - c))


cdef void batch_forward(const Norm* n, Py_ssize_t c) noexcept nogil:
    cdef vec mean, variance
    if n.training:
        moments(channel_strip(n, c, n.pixels), n.x + c * n.pixels, n.pixels != 1, &mean, &variance)
        put(n, n.mean, c, mean)
        put(n, n.variance, c, variance)
    else:
        mean, variance = get(n, n.mean, c), get(n, n.variance, c)
    rescale(
        channel_strip(n, c, n.kept), n.y + c * n.kept, n.pooled + c * n.kept,
        mean, get(n, n.weight, c) * inverse_deviation(variance, n.eps), get(n, n.bias, c),
    )


cdef void batch_backward(const Norm* n, Py_ssize_t c) noexcept nogil:
    """With z = (x - mean) / deviation:  dx = weight / deviation * (g - mean(g) - z * mean(g z))."""
    cdef const float* g = n.y + c * n.kept
    cdef vec mean = get(n, n.mean, c), inverse = inverse_deviation(get(n, n.variance, c), n.eps)
    cdef Sums total = sums(channel_strip(n, c, n.kept), g, splat(0), n.pooled + c * n.kept, mean)
    cdef vec dbias = across(total.a, n.pixels != 1)
    cdef vec dweight = across(total.ab, n.pixels != 1) * inverse
    put(n, n.dbias, c, dbias)
    put(n, n.dweight, c, dweight)
    if not n.dx:
        return
    cdef Strip strip = channel_strip(n, c, n.pixels)
    cdef float* dx = n.dx + c * n.pixels
    cdef const float* x = n.x + c * n.pixels
    cdef vec scale = get(n, n.weight, c) * inverse, count = splat(n.images * n.pixels)
    cdef vec slope = -scale * inverse * dweight / count, shift = -scale * dbias / count
    cdef Py_ssize_t image, at
    cdef float factor
    if not n.training:  # the mean and variance were constants
        rescale(strip, dx, g, splat(0), scale, splat(0))
    elif not n.winners:
        combine(strip, dx, x, mean, slope, shift, g, scale)
    else:  # g is 0 except at the winners
        store_upto(&factor, scale, 1)
        for image in range(n.images):
            at = image * strip.stride
            rescale(Strip(1, n.pixels, 0), dx + at, x + at, mean, slope, shift)
            at = (image * n.channels + c) * n.kept
            add_to_winners(
                dx + image * strip.stride, n.pixels, factor, n.y + at, n.winners + at, n.kept
            )


# Group norm. A task is one group of one image: a single run of floats.

cdef void group_forward(const Norm* n, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t size = n.channels // n.groups, first = task % n.groups * size, i, at
    cdef vec mean, variance
    moments(Strip(1, size * n.pixels, 0), n.x + task * size * n.pixels, True, &mean, &variance)
    store_upto(n.mean + task, mean, 1)
    store_upto(n.variance + task, variance, 1)
    cdef vec inverse = inverse_deviation(variance, n.eps)
    for i in range(size):
        at = (task * size + i) * n.pixels
        rescale(
            Strip(1, n.pixels, 0), n.y + at, n.x + at,
            mean, splat(n.weight[first + i]) * inverse, splat(n.bias[first + i]),
        )


cdef void group_backward(const Norm* n, Py_ssize_t task) noexcept nogil:
    """As for batch norm, with g * weight in place of g. dweight and dbias are per image."""
    cdef Py_ssize_t size = n.channels // n.groups, i, at
    cdef const float* weight = n.weight + task % n.groups * size
    cdef Strip channel = Strip(1, n.pixels, 0)
    cdef vec mean = splat(n.mean[task]), inverse = inverse_deviation(splat(n.variance[task]), n.eps)
    cdef double sum_g = 0, sum_gz = 0
    cdef Sums total
    for i in range(size):
        at = task * size + i
        total = sums(channel, n.y + at * n.pixels, splat(0), n.x + at * n.pixels, mean)
        n.dbias[at], n.dweight[at] = lane_sum(total.a), lane_sum(total.ab * inverse)
        sum_g += weight[i] * n.dbias[at]
        sum_gz += weight[i] * n.dweight[at]
    cdef vec slope = -inverse * (inverse * splat(<float>(sum_gz / (size * n.pixels))))
    cdef vec shift = -inverse * splat(<float>(sum_g / (size * n.pixels)))
    for i in range(size):
        at = (task * size + i) * n.pixels
        combine(
            channel, n.dx + at, n.x + at, mean, slope, shift, n.y + at, splat(weight[i]) * inverse
        )


ctypedef void (*Task)(const Norm*, Py_ssize_t) noexcept nogil


cdef void run(Task task, const Norm* n, Py_ssize_t count, Py_ssize_t step) noexcept:
    cdef int threads = threads_for(16.0 * n.images * n.channels * n.pixels)
    cdef Py_ssize_t i
    for i in prange(ceil_div(count, step), nogil=True, num_threads=threads, schedule="static"):
        task(n, i * step)


cdef ndarray checked(array, str name, tuple shape):
    array = float_array(array, name)
    check_shape(array, name, shape)
    return array


def batch_norm_forward(x, weight, bias, mean, variance, eps, pooled=None):
    """(y, mean, variance). Pass None for the last two to measure them, as training does.

    Given `pooled`, which is x after a max-pool, y is that, normalised with the statistics of x.
    """
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_norm(x, weight, eps)
    n.training = mean is None
    bias = checked(bias, "bias", weight.shape)
    mean = empty_like(weight) if n.training else checked(mean, "mean", weight.shape)
    variance = empty_like(weight) if n.training else checked(variance, "variance", weight.shape)
    if pooled is not None:
        pooled = float_array(pooled, "pooled", 4)
        use_pooled(&n, pooled)
    y = empty_like(x if pooled is None else pooled)
    n.bias, n.mean, n.variance, n.y = floats(bias), floats(mean), floats(variance), floats(y)
    run(batch_forward, &n, n.channels, channels_per_task(&n))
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
    grad = checked(grad, "grad", x.shape if pooled is None else pooled.shape)
    mean = checked(mean, "mean", weight.shape)
    variance = checked(variance, "variance", weight.shape)
    dx, dweight, dbias = empty_like(x) if needs_dx else None, empty_like(weight), empty_like(weight)
    n.mean, n.variance, n.y = floats(mean), floats(variance), floats(grad)
    n.dx, n.dweight, n.dbias = floats(dx), floats(dweight), floats(dbias)
    run(batch_backward, &n, n.channels, channels_per_task(&n))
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
    bias = checked(bias, "bias", weight.shape)
    y, mean, variance = empty_like(x), empty((n.images, groups)), empty((n.images, groups))
    n.bias, n.mean, n.variance, n.y = floats(bias), floats(mean), floats(variance), floats(y)
    run(group_forward, &n, n.images * n.groups, 1)
    return y, mean, variance


def group_norm_backward(grad, x, weight, mean, variance, groups, eps):
    """(dx, dweight, dbias); the last two are (images, channels), for the caller to sum."""
    x, weight = float_array(x, "x"), float_array(weight, "weight")
    cdef Norm n = check_groups(x, weight, groups, eps)
    grad = checked(grad, "grad", x.shape)
    mean = checked(mean, "mean", (n.images, groups))
    variance = checked(variance, "variance", (n.images, groups))
    dx, dweight, dbias = empty_like(x), empty(x.shape[:2]), empty(x.shape[:2])
    n.mean, n.variance, n.y = floats(mean), floats(variance), floats(grad)
    n.dx, n.dweight, n.dbias = floats(dx), floats(dweight), floats(dbias)
    run(group_backward, &n, n.images * n.groups, 1)
    return dx, dweight, dbias
