# Running sums and products. Each step needs the one before, so there is no summing in pairs, and
# a float32 total would drift: the running value is kept in float64.

cdef struct Scan:
    Axis size
    const float* factors
    const float* terms
    float* out
    bint backwards, exclusive


cdef inline void scan_band(
    Scan p, Py_ssize_t at, Py_ssize_t width, bint multiply, bint add
) noexcept nogil:
    cdef double[BAND] running
    cdef double before, after
    cdef Py_ssize_t i, _, step = -p.size.inner if p.backwards else p.size.inner
    if p.backwards:
        at += (p.size.n - 1) * p.size.inner
    for i in range(width):
        running[i] = 0 if add else 1
    for _ in range(p.size.n):
        for i in range(width):
            after = before = running[i]
            if add:
                after += p.terms[at + i]
            if multiply:
                after *= p.factors[at + i]
            running[i] = after
            p.out[at + i] = <float>(before if p.exclusive else after)
        at += step


cdef inline void scan_bands(
    Scan p, Py_ssize_t first, Py_ssize_t last, bint multiply, bint add
) noexcept nogil:
    cdef Py_ssize_t task, column, inner = p.size.inner, bands = ceil_div(inner, BAND)
    for task in range(first, last):
        if inner == 1:
            scan_band(p, task * p.size.n, 1, multiply, add)
        else:
            column = task % bands * BAND
            scan_band(
                p, task // bands * p.size.n * inner + column,
                min(<Py_ssize_t>BAND, inner - column), multiply, add,
            )


cdef void run_scan(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Scan* p = <Scan*>job
    if p.factors == NULL:
        scan_bands(p[0], first, last, False, True)
    elif p.terms == NULL:
        scan_bands(p[0], first, last, True, False)
    else:
        scan_bands(p[0], first, last, True, True)


def scan(int axis, terms=None, factors=None, bint backwards=False, bint exclusive=False):
    """s[j] = (s[j - 1] + terms[j]) * factors[j], starting from 0, or with no terms from 1.

    With `exclusive`, place j holds s[j - 1].
    """
    cdef ndarray x = float_array(factors if terms is None else terms, "x"), out = empty_like(x)
    cdef ndarray scales = x if terms is None else None
    if terms is not None and factors is not None:
        scales = shaped(factors, "factors", terms.shape)
    cdef Scan p
    p.size = around(x, axis)
    p.factors, p.terms = floats(scales), floats(None if terms is None else x)
    p.out, p.backwards, p.exclusive = floats(out), backwards, exclusive
    cdef Py_ssize_t size = PyArray_SIZE(x)
    if size:
        with nogil:
            share_out(
                run_scan, &p, p.size.outer * ceil_div(p.size.inner, BAND), threads_for(30.0 * size)
            )
    return out
