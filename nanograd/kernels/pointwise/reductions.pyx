"""Sums, maxima and minima over any axes, distances, and the statistics of gradients.

A float32 total that grows large stops noticing small terms. So one pass combines only a short
block of an axis, and further passes combine the blocks' results. The blocks are also what the
threads share, and since they depend on the shape alone, so does the result.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isinf, isnan
from numpy cimport ndarray, npy_intp

from nanograd.kernels.runtime.shared cimport (
    allocate, check_shape, empty, float_array, floats, run_tasks, scratch, shaped, share_out,
    strided_array, threads_for,
)
from nanograd.kernels.vec cimport (
    LANES, REGISTERS, at_least, ceil_div, first_lanes, keep, lane_max, lane_min, lane_sum, less,
    load, load_upto, splat, store, store_upto, transpose, vabs, vec, vmax, vmin, where,
)

cnp.import_array()

include "distances.pxi"

cdef enum:
    SUM, MAX, MIN

cdef enum:
    RUN = 256 * LANES  # neighbouring elements that one pass combines
    ROWS = 64          # or rows, when the axis is not the last
    COLUMNS = 2048     # of those rows in one task

cdef dict REDUCTIONS = {"sum": SUM, "mean": SUM, "max": MAX, "min": MIN}

cdef struct Pass:  # from (outer, n, inner) to (outer, blocks, inner)
    int kind
    Py_ssize_t n, inner, blocks
    const float* x
    float* out


cdef inline vec neutral(int kind) noexcept nogil:
    return splat(0 if kind == SUM else -INFINITY if kind == MAX else INFINITY)


cdef inline vec combine(int kind, vec a, vec b) noexcept nogil:
    if kind == SUM:
        return a + b
    return vmax(a, b) if kind == MAX else vmin(a, b)


cdef inline float reduce_run(int kind, const float* x, Py_ssize_t n) noexcept nogil:
    cdef vec[4] partial  # four, so that one addition need not wait for the last
    cdef vec total = neutral(kind)
    cdef Py_ssize_t i, j, whole = n - n % (4 * LANES)
    if whole:
        for i in range(4):
            partial[i] = total
        for j from 0 <= j < whole by 4 * LANES:
            for i in range(4):
                partial[i] = combine(kind, partial[i], load(x + j + i * LANES))
        total = combine(
            kind, combine(kind, partial[0], partial[1]), combine(kind, partial[2], partial[3])
        )
    for j from whole <= j < n by LANES:
        total = where(first_lanes(n - j), combine(kind, total, load_upto(x + j, n - j)), total)
    return lane_sum(total) if kind == SUM else lane_max(total) if kind == MAX else lane_min(total)


cdef inline void reduce_rows(
    int kind, const float* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t n, float* out
) noexcept nogil:
    """Combine rows of n elements into one, eight rows at a time so as to read along them."""
    cdef Py_ssize_t first, i, j
    cdef vec total = neutral(kind)
    if n <= LANES:  # the whole result stays in a register
        for i in range(rows):
            total = combine(kind, total, load_upto(x + i * stride, n))
        store_upto(out, total, n)
        return
    for first from 0 <= first < max(rows, 1) by 8:
        for j from 0 <= j < n by LANES:
            total = load_upto(out + j, n - j) if first else neutral(kind)
            if first + 8 <= rows and j + LANES <= n:  # the same loop, with nothing to check
                for i in range(8):
                    total = combine(kind, total, load(x + (first + i) * stride + j))
            else:
                for i in range(first, min(first + 8, rows)):
                    total = combine(kind, total, load_upto(x + i * stride + j, n - j))
            store_upto(out + j, total, n - j)


cdef inline void reduce_short_runs(
    int kind, const float* x, Py_ssize_t n, float* out
) noexcept nogil:
    """Combine each of LANES runs that fit a vector. Transposed, each has a lane to itself."""
    cdef vec[LANES] square
    cdef vec total = neutral(kind)
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = load_upto(x + i * n, n)
    transpose(square)
    for i in range(LANES):
        if i < n:
            total = combine(kind, total, square[i])
    store(out, total)


cdef inline float reduce_short_run(int kind, const float* x, Py_ssize_t n) noexcept nogil:
    """One such run, in the same order."""
    cdef vec total = neutral(kind)
    cdef Py_ssize_t i
    for i in range(n):
        total = combine(kind, total, splat(x[i]))
    return lane_max(total)


cdef inline void reduce_blocks(int kind, Pass p, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t across = ceil_div(p.inner, COLUMNS), task
    cdef Py_ssize_t j = first % across * COLUMNS
    cdef Py_ssize_t block = first // across % p.blocks, outer = first // across // p.blocks
    if p.inner == 1 and p.n <= LANES:
        for task from first <= task <= last - LANES by LANES:
            reduce_short_runs(kind, p.x + task * p.n, p.n, p.out + task)
        for task in range(last - (last - first) % LANES, last):
            p.out[task] = reduce_short_run(kind, p.x + task * p.n, p.n)
        return
    for task in range(first, last):
        if p.inner == 1:
            p.out[task] = reduce_run(
                kind, p.x + outer * p.n + block * RUN, min(<Py_ssize_t>RUN, p.n - block * RUN)
            )
        else:
            reduce_rows(
                kind, p.x + (outer * p.n + block * ROWS) * p.inner + j,
                min(<Py_ssize_t>ROWS, p.n - block * ROWS), p.inner,
                min(<Py_ssize_t>COLUMNS, p.inner - j),
                p.out + (outer * p.blocks + block) * p.inner + j,
            )
        j += COLUMNS
        if j >= p.inner:
            j, block = 0, block + 1
            if block == p.blocks:
                block, outer = 0, outer + 1


cdef void run_pass(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Pass* p = <Pass*>job
    if p.kind == SUM:
        reduce_blocks(SUM, p[0], first, last)
    elif p.kind == MAX:
        reduce_blocks(MAX, p[0], first, last)
    else:
        reduce_blocks(MIN, p[0], first, last)


cdef ndarray reduce_middle(
    int kind, ndarray x, Py_ssize_t outer, Py_ssize_t n, Py_ssize_t inner, ndarray out
):
    """Reduce (outer, n, inner) to (outer, inner): into `out`, or if that is None a new array."""
    cdef ndarray result
    cdef Pass p
    cdef Py_ssize_t blocks
    while True:
        blocks = max(1, ceil_div(n, <Py_ssize_t>RUN if inner == 1 else <Py_ssize_t>ROWS))
        result = out if blocks == 1 and out is not None else scratch(outer * blocks * inner)
        p = Pass(kind, n, inner, blocks, floats(x), floats(result))
        run_tasks(run_pass, &p, outer * blocks * ceil_div(inner, COLUMNS), 3.0 * outer * n * inner)
        if blocks == 1:
            return result
        x, n = result, blocks


def reduce(str name, array, tuple axes, bint keepdims):
    cdef ndarray x = float_array(array, "x")
    cdef int kind = REDUCTIONS[name], axis, ndim = 0, first = 0
    cdef npy_intp[64] shape
    cdef bint[64] reduced
    for axis in range(x.ndim):
        reduced[axis] = False
    for axis in axes:
        if not 0 <= axis < x.ndim or reduced[axis]:
            raise ValueError(f"Cannot reduce shape {array.shape} over axes {axes}.")
        if kind != SUM and x.shape[axis] == 0:
            raise ValueError(f"Cannot take the {name} over empty axis {axis} of {array.shape}.")
        reduced[axis] = True
    for axis in range(x.ndim):
        if keepdims or not reduced[axis]:
            shape[ndim] = 1 if reduced[axis] else x.shape[axis]
            ndim += 1
    cdef ndarray out = allocate(ndim, shape, cnp.NPY_FLOAT32), partial = x

    # From the right, reduce each run of neighbouring axes as one.
    while first < x.ndim and not reduced[first]:
        first += 1
    cdef Py_ssize_t n = 1, inner = 1
    for axis in reversed(range(first, x.ndim)):
        if reduced[axis]:
            n *= x.shape[axis]
            continue
        if n != 1:
            partial = reduce_middle(
                kind, partial, cnp.PyArray_MultiplyList(x.shape, axis + 1), n, inner, None
            )
        n, inner = 1, inner * x.shape[axis]
    reduce_middle(kind, partial, cnp.PyArray_MultiplyList(x.shape, first), n, inner, out)
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(out)
    cdef float* result = floats(out)
    cdef float count = cnp.PyArray_SIZE(x) // max(size, 1)
    if name == "mean":
        for i in range(size):
            result[i] /= count
    return out


cdef struct Statistics:
    double squares, sizes, largest, nans, infinities


cdef void add_statistics(const float* x, Py_ssize_t n, Statistics* total) noexcept nogil:
    """Try a block in float32, and go over it again in float64 only if that could be wrong."""
    cdef vec[2] squares, sizes, largest
    cdef vec size
    cdef Py_ssize_t i, j
    for i in range(2):
        squares[i] = sizes[i] = largest[i] = splat(0)
    for j from 0 <= j < n - n % (2 * LANES) by 2 * LANES:
        for i in range(2):
            size = vabs(load(x + j + i * LANES))
            squares[i] += size * size
            sizes[i] += size
            largest[i] = at_least(largest[i], size)
    cdef double value = lane_max(vmax(largest[0], largest[1]))
    cdef double block_sizes = lane_sum(sizes[0] + sizes[1])
    if not isnan(block_sizes) and (value == 0 or 1e-15 < value < 1e15):
        total.squares += lane_sum(squares[0] + squares[1])
        total.sizes += block_sizes
        total.largest = max(total.largest, value)
        x, n = x + j, n - j
    for j in range(n):
        value = fabs(x[j])
        if isnan(value):
            total.nans += 1
        elif isinf(value):
            total.infinities += 1
        else:
            total.squares += value * value
            total.sizes += value
            total.largest = max(total.largest, value)


def statistics(arrays):
    cdef ndarray x, table = cnp.PyArray_ZEROS(2, [len(arrays), 5], cnp.NPY_FLOAT64, 0)
    cdef Statistics* rows = <Statistics*>cnp.PyArray_DATA(table)
    cdef Py_ssize_t i, start, size
    for i in range(table.shape[0]):
        x = strided_array(arrays[i], "each array")
        if not cnp.PyArray_IS_F_CONTIGUOUS(x):  # the order does not matter, only gaps do
            x = float_array(x, "each array")
        size = cnp.PyArray_SIZE(x)
        with nogil:
            for start from 0 <= start < size by 64 * LANES:
                add_statistics(
                    floats(x) + start, min(<Py_ssize_t>(64 * LANES), size - start), &rows[i]
                )
    return table
