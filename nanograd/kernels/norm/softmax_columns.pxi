# Softmax along any other axis, as over the channels of an image. Each lane has a column to itself,
# and a task takes a band of columns from top to bottom, so that its passes find them in the cache.

cdef enum:
    BAND = 32  # vectors
    TALL = 256  # rows that are summed before they join the total, which would not notice each

cdef struct Columns:
    Py_ssize_t n, inner
    bint log
    const float* x  # the input, or going backward the output
    const float* grad
    float* out


cdef inline void carry(vec* total, vec* recent, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    if (row + 1) % TALL == 0 or row + 1 == n:
        for j in range(BAND):
            total[j], recent[j] = total[j] + recent[j], splat(0)


cdef inline void forward_band(Columns p, Py_ssize_t start, Py_ssize_t width) noexcept nogil:
    cdef vec[BAND] top, total, recent
    cdef vec y
    cdef Py_ssize_t row, at, j, end = start + p.n * p.inner
    for j in range(BAND):
        top[j], total[j], recent[j] = splat(-INFINITY), splat(0), splat(0)
    for at from start <= at < end by p.inner:
        for j from 0 <= j < width by LANES:
            top[j // LANES] = at_least(top[j // LANES], load_upto(p.x + at + j, width - j))
    for row in range(p.n):
        at = start + row * p.inner
        for j from 0 <= j < width by LANES:
            y = load_upto(p.x + at + j, width - j) - top[j // LANES]
            recent[j // LANES] += exp_below_zero(y)
            store_upto(p.out + at + j, y if p.log else exp_below_zero(y), width - j)
        carry(total, recent, row, p.n)
    for j in range(ceil_div(width, LANES)):
        total[j] = vlog(total[j]) if p.log else splat(1) / total[j]
    for at from start <= at < end by p.inner:
        for j from 0 <= j < width by LANES:
            y = load_upto(p.out + at + j, width - j)
            y = y - total[j // LANES] if p.log else y * total[j // LANES]
            store_upto(p.out + at + j, y, width - j)


cdef inline void backward_band(Columns p, Py_ssize_t start, Py_ssize_t width) noexcept nogil:
    cdef vec[BAND] total, recent
    cdef vec y, grad
    cdef Py_ssize_t row, at, j, end = start + p.n * p.inner
    for j in range(BAND):
        total[j] = recent[j] = splat(0)
    for row in range(p.n):
        at = start + row * p.inner
        for j from 0 <= j < width by LANES:
            y = splat(1) if p.log else load_upto(p.x + at + j, width - j)
            recent[j // LANES] += y * load_upto(p.grad + at + j, width - j)
        carry(total, recent, row, p.n)
    for at from start <= at < end by p.inner:
        for j from 0 <= j < width by LANES:
            y, grad = load_upto(p.x + at + j, width - j), load_upto(p.grad + at + j, width - j)
            if p.log:
                grad -= exp_below_zero(y) * total[j // LANES]
            else:
                grad = y * (grad - total[j // LANES])
            store_upto(p.out + at + j, grad, width - j)


cdef void each_band(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Columns p = (<Columns*>job)[0]
    cdef Py_ssize_t task, column, start, width, bands = ceil_div(p.inner, BAND * LANES)
    for task in range(first, last):
        column = task % bands * BAND * LANES
        start = task // bands * p.n * p.inner + column
        width = min(<Py_ssize_t>(BAND * LANES), p.inner - column)
        if p.grad:
            backward_band(p, start, width)
        else:
            forward_band(p, start, width)


def softmax_columns(array, int axis, bint log, gradient=None):
    """The output, or given the output and its gradient, that of the input."""
    cdef ndarray x = float_array(array, "x"), out = empty_like(x)
    cdef ndarray grad = None if gradient is None else shaped(gradient, "grad", array.shape)
    if not 0 <= axis < x.ndim:
        raise ValueError(f"Shape {array.shape} has no axis {axis}.")
    cdef Py_ssize_t size = cnp.PyArray_SIZE(x), outer = cnp.PyArray_MultiplyList(x.shape, axis)
    if size == 0:
        return out
    cdef Columns p = Columns(
        x.shape[axis], size // outer // x.shape[axis], log, floats(x), floats(grad), floats(out)
    )
    with nogil:
        share_out(each_band, &p, outer * ceil_div(p.inner, BAND * LANES), threads_for(20.0 * size))
    return out
