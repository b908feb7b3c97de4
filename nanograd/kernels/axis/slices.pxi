# Adding whole slices by index: index_add, resizing, and the gradients of x[rows] and an embedding.
#
# The terms are read in the order in which they lie. A slice that many of them go to is summed
# apart, in float64, so that a token that occurs a million times loses no digits. Slices that no
# index names are never touched, so the time does not depend on the size of the total.

cdef enum:
    LINES = 4  # along the last axis a slice is one number, and so many lines make up a band

cdef struct Slices:
    Axis size  # of the total
    Py_ssize_t m  # the length of the axis in the values
    Py_ssize_t terms
    const int64_t* targets
    const int64_t* sources  # NULL if term j is slice j
    const float* weights  # NULL for ones
    const float* values
    float* total
    Py_ssize_t crowded  # how many slices get more than a FEW terms
    int64_t* tallies  # for each named slice, its number of terms; -1 - k for crowded slice k
    int64_t* crowds  # where each crowded slice is
    double* wide  # their sums, of shape (outer, crowded, inner)


cdef inline int64_t target_of(const Slices* p, Py_ssize_t j) noexcept nogil:
    return p.targets[j] + p.size.n if p.targets[j] < 0 else p.targets[j]


cdef void find_crowds(Slices* p) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p.terms):
        p.tallies[target_of(p, j)] = 0
    for j in range(p.terms):
        p.tallies[target_of(p, j)] += 1
    for j in range(p.terms):
        if p.tallies[target_of(p, j)] > FEW:
            p.tallies[target_of(p, j)] = -1 - p.crowded
            p.crowds[p.crowded] = target_of(p, j)
            p.crowded += 1


cdef inline void add_terms(
    Slices p, Py_ssize_t outer, Py_ssize_t column, Py_ssize_t width, bint by_lines
) noexcept nogil:
    """The band is `width` neighbouring columns, or else that many whole lines."""
    cdef Py_ssize_t i, j, target, inner = 1 if by_lines else p.size.inner
    cdef Py_ssize_t values_step = p.m if by_lines else 1, total_step = p.size.n if by_lines else 1
    cdef Py_ssize_t wide_step = p.crowded if by_lines else 1
    cdef float* total = p.total + outer * p.size.n * inner + column
    cdef double* wide = p.wide + outer * p.crowded * inner + column
    cdef const float* values
    cdef float weight
    for j in range(p.terms):
        values = p.values + (outer * p.m + (p.sources[j] if p.sources else j)) * inner + column
        target, weight = target_of(&p, j), p.weights[j] if p.weights else 1
        if p.crowded and p.tallies[target] < 0:
            target = -1 - p.tallies[target]
            for i in range(width):
                wide[target * inner + i * wide_step] += weight * values[i * values_step]
        elif by_lines:
            for i in range(width):
                total[target + i * total_step] += weight * values[i * values_step]
        else:
            for i from 0 <= i < width by LANES:
                store_upto(
                    total + target * inner + i,
                    load_upto(total + target * inner + i, width - i)
                    + splat(weight) * load_upto(values + i, width - i),
                    width - i,
                )
    for j in range(p.crowded):
        for i in range(width):
            total[p.crowds[j] * inner + i * total_step] += wide[j * inner + i * wide_step]


cdef void add_slice_bands(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Slices p = (<Slices*>job)[0]
    cdef Py_ssize_t task, column, line, bands = ceil_div(p.size.inner, BAND)
    for task in range(first, last):
        if p.size.inner > 1:
            column = task % bands * BAND
            add_terms(p, task // bands, column, min(<Py_ssize_t>BAND, p.size.inner - column), False)
        elif (task + 1) * LINES <= p.size.outer:
            add_terms(p, task * LINES, 0, LINES, True)
        else:
            for line in range(task * LINES, p.size.outer):
                add_terms(p, line, 0, 1, True)


def add_slices(total, int axis, targets, values, sources=None, weights=None):
    """total[:, targets[j], :] += weights[j] * values[:, sources[j], :] for each j, in place."""
    cdef ndarray to = index_array(targets, "targets"), x = float_array(values, "values")
    cdef ndarray origins = None, factors = None, tallies, wide
    cdef Slices p
    cdef Axis given
    cdef npy_intp room
    p.size = around(changeable(total), axis)
    p.terms = PyArray_SIZE(to)
    p.m, p.sources, p.crowded, p.wide = p.terms, NULL, 0, NULL
    check_indices(to, -p.size.n, p.size.n)
    if sources is not None:
        origins = index_array(sources, "sources")
        check_shape(origins, "sources", (<object>to).shape)
        given = around(x, axis)
        p.m = given.n
        p.sources = <int64_t*>PyArray_DATA(origins)
        check_indices(origins, 0, p.m)
    if weights is not None:
        factors = shaped(weights, "weights", (<object>to).shape)
    if PyArray_SIZE(x) != p.size.outer * p.m * p.size.inner:
        raise ValueError(f"Values of {values.shape} are not {p.m} slices of {total.shape}.")
    if PyArray_SIZE(x) == 0:
        return
    p.targets, p.weights = <int64_t*>PyArray_DATA(to), floats(factors)
    p.values, p.total = floats(x), floats(total)
    if p.terms > FEW:
        room = p.size.n + p.terms // FEW
        tallies = allocate(1, &room, cnp.NPY_INT64)
        p.tallies = <int64_t*>PyArray_DATA(tallies)
        p.crowds = p.tallies + p.size.n
        find_crowds(&p)
        wide = cnp.PyArray_ZEROS(1, [p.size.outer * p.crowded * p.size.inner], cnp.NPY_FLOAT64, 0)
        p.wide = <double*>PyArray_DATA(wide)
    cdef Py_ssize_t tasks = p.size.outer * ceil_div(p.size.inner, BAND)
    with nogil:
        share_out(
            add_slice_bands, &p, tasks if p.size.inner > 1 else ceil_div(tasks, LINES),
            threads_for(10.0 * p.size.outer * p.terms * p.size.inner),
        )


cdef void take_lines(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Slices p = (<Slices*>job)[0]
    cdef Py_ssize_t task, i, j, target, line
    for task in range(first, last):
        for j in range(p.terms):
            target = target_of(&p, j)
            for i in range(LINES):
                line = min(task * LINES + i, p.size.outer - 1)
                p.total[line * p.terms + j] = p.values[line * p.size.n + target]


def take_columns(x, indices):
    """x[..., indices], for which NumPy would copy each number as it does a long slice."""
    cdef ndarray table = float_array(x, "x"), index = index_array(indices, "indices")
    cdef Slices p
    p.size = around(table, table.ndim - 1)
    check_indices(index, -p.size.n, p.size.n)
    cdef ndarray out = empty(x.shape[: table.ndim - 1] + indices.shape)
    p.terms, p.targets = PyArray_SIZE(index), <int64_t*>PyArray_DATA(index)
    p.values, p.total = floats(table), floats(out)
    with nogil:
        share_out(
            take_lines, &p, ceil_div(p.size.outer, LINES),
            threads_for(20.0 * p.size.outer * p.terms),
        )
    return out
