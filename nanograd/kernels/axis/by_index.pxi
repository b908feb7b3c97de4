# gather and scatter_add: each element has an index of its own, which counts along the axis.

cdef enum:
    FEW = 512  # terms that a float32 total can take before it loses digits that matter
    NARROW = 16  # columns in a task, whose float64 totals should stay in the cache

cdef struct ByIndex:
    Axis table
    Py_ssize_t m  # the length of the axis in `index` and `values`
    const int64_t* index
    float* data  # the table's
    float* values
    double* wide  # n by NARROW totals for each share of the tasks
    Py_ssize_t shares


cdef int check_indices(ndarray indices, int64_t low, int64_t n) except -1:
    cdef const int64_t* index = <int64_t*>PyArray_DATA(indices)
    cdef Py_ssize_t j
    cdef int64_t least = low, most = n - 1
    for j in range(PyArray_SIZE(indices)):
        least, most = min(least, index[j]), max(most, index[j])
    if least < low or most >= n:
        raise IndexError(f"Index {least if least < low else most} is outside an axis of size {n}.")
    return 0


cdef ndarray changeable(ndarray total):
    if cnp.PyArray_TYPE(total) != cnp.NPY_FLOAT32 or not cnp.PyArray_ISCARRAY(total):
        raise TypeError("total must be a float32 array that is contiguous and writable.")
    return total


cdef ByIndex by_index(ndarray table, int axis, ndarray index, ndarray values) except *:
    cdef Axis size = around(table, axis), given = around(index, axis)
    if given.outer != size.outer or given.inner != size.inner:
        raise ValueError(f"An index of {(<object>index).shape} misses {(<object>table).shape}.")
    check_indices(index, 0, size.n)
    cdef ByIndex p
    p.table = size
    p.m, p.index = given.n, <int64_t*>PyArray_DATA(index)
    p.data, p.values, p.wide, p.shares = floats(table), floats(values), NULL, 1
    return p


cdef void take_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef ByIndex p = (<ByIndex*>job)[0]
    cdef Py_ssize_t outer, at, i, inner = p.table.inner
    cdef const float* table
    for outer in range(first, last):
        table = p.data + outer * p.table.n * inner
        if inner == 1:
            for at in range(outer * p.m, (outer + 1) * p.m):
                p.values[at] = table[p.index[at]]
        else:
            for at from outer * p.m * inner <= at < (outer + 1) * p.m * inner by inner:
                for i in range(inner):
                    p.values[at + i] = table[p.index[at + i] * inner + i]


def take_along(x, int axis, indices):
    """y[o, j, i] = x[o, indices[o, j, i], i]."""
    cdef ndarray table = float_array(x, "x"), index = index_array(indices, "indices")
    cdef ndarray out = empty_like(index)
    cdef ByIndex p = by_index(table, axis, index, out)
    cdef Py_ssize_t size = PyArray_SIZE(out)
    if size:
        with nogil:
            share_out(take_rows, &p, p.table.outer, threads_for(30.0 * size))
    return out


cdef inline void add_band(
    ByIndex p, Py_ssize_t outer, Py_ssize_t column, Py_ssize_t inner, Py_ssize_t width, double* wide
) noexcept nogil:
    cdef float* table = p.data + outer * p.table.n * inner + column
    cdef const int64_t* index = p.index + outer * p.m * inner + column
    cdef const float* values = p.values + outer * p.m * inner + column
    cdef Py_ssize_t i, j
    if p.m <= FEW:
        for j in range(p.m):
            for i in range(width):
                table[index[j * inner + i] * inner + i] += values[j * inner + i]
        return
    for j in range(p.table.n):
        for i in range(width):
            wide[j * width + i] = table[j * inner + i]
    for j in range(p.m):
        for i in range(width):
            wide[index[j * inner + i] * width + i] += values[j * inner + i]
    for j in range(p.table.n):
        for i in range(width):
            table[j * inner + i] = <float>wide[j * width + i]


cdef void add_bands(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef ByIndex p = (<ByIndex*>job)[0]
    cdef Py_ssize_t task, column, inner = p.table.inner, bands = ceil_div(inner, NARROW)
    cdef Py_ssize_t tasks = p.table.outer * bands, widest = min(inner, <Py_ssize_t>NARROW)
    cdef double* wide = p.wide + (thread * p.table.n * widest if p.m > FEW else 0)
    for task in range(first * tasks // p.shares, last * tasks // p.shares):
        if inner == 1:
            add_band(p, task, 0, 1, 1, wide)
        else:
            column = task % bands * NARROW
            add_band(p, task // bands, column, inner, min(widest, inner - column), wide)


def add_along(total, int axis, indices, values):
    """total[o, indices[o, j, i], i] += values[o, j, i], in place."""
    cdef ndarray index = index_array(indices, "indices")
    cdef ndarray terms = shaped(values, "values", (<object>index).shape)
    cdef ByIndex p = by_index(changeable(total), axis, index, terms)
    p.shares = min(
        threads_for(40.0 * PyArray_SIZE(index)), p.table.outer * ceil_div(p.table.inner, NARROW)
    )
    cdef npy_intp room = p.shares * p.table.n * min(p.table.inner, <Py_ssize_t>NARROW) * (p.m > FEW)
    cdef ndarray wide = allocate(1, &room, cnp.NPY_FLOAT64)
    p.wide = <double*>PyArray_DATA(wide)
    if p.shares:
        with nogil:
            share_out(add_bands, &p, p.shares, p.shares)
