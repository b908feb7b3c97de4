# Max-pooling to a chosen size, where the windows differ in size and may overlap.
#
# The loop has no branch that depends on the data, which the processor could not predict.

cdef struct Adaptive:
    Py_ssize_t height, width, rows, columns
    const float* x
    float* y
    int* winners
    const int* spans  # where each column's window starts and ends


cdef inline Py_ssize_t best_of(
    const float* x, Py_ssize_t width, Py_ssize_t top, Py_ssize_t bottom, int left, int right
) noexcept nogil:
    """Where the window's first largest element is, or a NaN if it has one."""
    cdef Py_ssize_t row, i, winner = top * width + left
    cdef float best = x[winner], total = 0
    for row in range(top, bottom):
        for i in range(row * width + left, row * width + right):
            winner += (i - winner) * (x[i] > best)
            best = x[i] if x[i] > best else best
            total += x[i]
    for row in range(top, bottom if total != total else top):
        for i in range(row * width + left, row * width + right):
            if x[i] != x[i]:
                return i
    return winner


cdef void pool_planes(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Adaptive p = (<Adaptive*>job)[0]
    cdef Py_ssize_t plane, i, j, at, top, bottom
    cdef const float* x
    for plane in range(first, last):
        x = p.x + plane * p.height * p.width
        for i in range(p.rows):
            top, bottom = i * p.height // p.rows, ceil_div((i + 1) * p.height, p.rows)
            for j in range(p.columns):
                at = (plane * p.rows + i) * p.columns + j
                p.winners[at] = best_of(x, p.width, top, bottom, p.spans[2 * j], p.spans[2 * j + 1])
                p.y[at] = x[p.winners[at]]


def adaptive_max_pool2d_forward(x, Pair size):
    """The output, whose height and width are `size`, and winners for max_pool2d_backward."""
    x = float_array(x, "x", 4)
    cdef Shape shape = shape_of(x)
    if min(shape[2], shape[3], size[0], size[1]) < 1 or <double>shape[2] * shape[3] > INT_MAX:
        raise ValueError(f"An image of {sides(shape)} cannot be max-pooled to {size}.")
    cdef ndarray y = empty((shape[0], shape[1], size[0], size[1]))
    cdef ndarray winners = allocate(4, y.shape, cnp.NPY_INT32)
    cdef ndarray table = allocate(1, [2 * size[1]], cnp.NPY_INT32)
    cdef int* spans = <int*>cnp.PyArray_DATA(table)
    cdef Py_ssize_t j
    for j in range(size[1]):
        spans[2 * j] = j * shape[3] // size[1]
        spans[2 * j + 1] = ceil_div((j + 1) * shape[3], size[1])
    cdef Adaptive p = Adaptive(
        shape[2], shape[3], size[0], size[1], floats(x), floats(y),
        <int*>cnp.PyArray_DATA(winners), spans,
    )
    run_tasks(pool_planes, &p, shape[0] * shape[1], 50.0 * cnp.PyArray_SIZE(x))
    return y, winners
