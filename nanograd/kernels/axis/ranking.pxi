# Ranking. An element's key is one 64-bit integer: its value in the upper half, and its position in
# the lower. Sorting plain integers is several times quicker than sorting positions by value, and
# as no two keys are equal, equal values keep their order.

cdef enum:
    GLANCE = 32  # elements that are compared with the worst of the best at once

cdef struct Ranking:
    Py_ssize_t n, count
    bint descending
    const float* x
    uint64_t* keys


cdef inline uint64_t key_of(float value, Py_ssize_t position, bint descending) noexcept nogil:
    """A float's bits rise with its size, so those of a negative one are turned over."""
    cdef uint32_t pattern, ones = ~(<uint32_t>0), sign = (<uint32_t>1) << 31
    memcpy(&pattern, &value, 4)
    pattern = ones if value != value else ~pattern if value < 0 else pattern | sign
    return (<uint64_t>(~pattern if descending else pattern) << 32) | <uint64_t>position


cdef inline void sink(uint64_t* heap, Py_ssize_t size, Py_ssize_t at, uint64_t key) noexcept nogil:
    """Put `key` at or below `at`, in a heap in which each key is larger than its two children."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[child] < key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


cdef void keep_best(Ranking p, const float* x, uint64_t* heap) noexcept nogil:
    """Once the heap holds good elements, few others beat its worst, and most get just a glance."""
    cdef Py_ssize_t j, start
    cdef float sign = 1 if p.descending else -1, worst
    cdef vec best
    cdef uint64_t key
    for j in reversed(range(p.count // 2)):
        sink(heap, p.count, j, heap[j])
    worst = sign * x[<uint32_t>heap[0]]
    for start from p.count <= start < p.n by GLANCE:
        if start + GLANCE <= p.n:
            best = splat(worst)
            for j in range(GLANCE // LANES):
                best = vmax(best, splat(sign) * load(x + start + j * LANES))
            if lane_max(best) <= worst:
                continue
        for j in range(start, min(start + GLANCE, p.n)):
            if not sign * x[j] <= worst:  # true for a NaN, which only its key can rank
                key = key_of(x[j], j, p.descending)
                if key < heap[0]:
                    sink(heap, p.count, 0, key)
                    worst = sign * x[<uint32_t>heap[0]]


cdef void key_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Ranking p = (<Ranking*>job)[0]
    cdef Py_ssize_t row, j
    for row in range(first, last):
        for j in range(p.count):
            p.keys[row * p.count + j] = key_of(p.x[row * p.n + j], j, p.descending)
        if 0 < p.count < p.n:
            keep_best(p, p.x + row * p.n, p.keys + row * p.count)


def first_keys(rows, Py_ssize_t count, bint descending):
    """The keys of the `count` elements of each row that come first, in no particular order."""
    cdef ndarray x = float_array(rows, "rows", 2)
    if not 0 <= count <= x.shape[1] or <int64_t>x.shape[1] >> 32:
        raise ValueError(f"Cannot rank {count} in each row of shape {rows.shape}.")
    cdef ndarray keys = allocate(2, [x.shape[0], count], cnp.NPY_UINT64)
    cdef Ranking p = Ranking(
        x.shape[1], count, descending, floats(x), <uint64_t*>PyArray_DATA(keys)
    )
    with nogil:
        share_out(key_rows, &p, x.shape[0], threads_for(10.0 * x.shape[0] * p.n))
    return keys
