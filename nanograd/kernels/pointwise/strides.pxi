# Reading an array of any strides in row-major order: the part of elementwise.pyx that moves data.

cdef struct Layout:
    const void* data
    bint is_mask  # booleans, which are read as 0 and 1
    int ndim
    npy_intp[64] shape, strides  # strides in elements; 0 along an axis that is broadcast


cdef void describe(Layout* layout, ndarray x, int ndim, const npy_intp* shape) noexcept:
    """Lay x out over `shape`, merging neighbouring axes wherever memory runs straight on."""
    cdef int axis, own, n = 0
    cdef npy_intp stride
    layout.data, layout.shape[0], layout.strides[0] = floats(x), 1, 1
    layout.is_mask = cnp.PyArray_TYPE(x) == cnp.NPY_BOOL
    for axis in range(ndim):
        if shape[axis] == 1:
            continue
        own = axis - (ndim - x.ndim)
        stride = x.strides[own] if own >= 0 and x.shape[own] != 1 else 0
        if not layout.is_mask:
            stride //= <npy_intp>sizeof(float)
        if n and layout.strides[n - 1] == stride * shape[axis]:
            layout.shape[n - 1] *= shape[axis]
        else:
            layout.shape[n] = shape[axis]
            n += 1
        layout.strides[n - 1] = stride
    layout.ndim = max(n, 1)


cdef inline void copy_rows(
    const Layout* x, Py_ssize_t at, Py_ssize_t rows, Py_ssize_t run, float* out
) noexcept nogil:
    """Copy `run` elements from each of several rows. Each kind of row has a loop of its own."""
    cdef Py_ssize_t i, j, step = x.strides[x.ndim - 1], down = x.strides[max(x.ndim - 2, 0)]
    cdef const float* source = <const float*>x.data + (0 if x.is_mask else at)
    cdef const unsigned char* mask = <const unsigned char*>x.data + at
    if x.is_mask and step == 1:
        for i in range(rows):
            for j in range(run):
                out[i * run + j] = <int>(mask[i * down + j] != 0)
    elif x.is_mask:
        for i in range(rows):
            for j in range(run):
                out[i * run + j] = <int>(mask[i * down + j * step] != 0)
    elif step == 1:
        for i in range(rows):
            for j from 0 <= j < run by LANES:
                store_upto(out + i * run + j, load_upto(source + i * down + j, run - j), run - j)
    elif step == -1:
        for i in range(rows):
            for j in range(run):
                out[i * run + j] = source[i * down - j]
    elif step == 0:
        for i in range(rows):
            for j from 0 <= j < run by LANES:
                store_upto(out + i * run + j, splat(source[i * down]), run - j)
    else:
        for i in range(rows):
            for j in range(run):
                out[i * run + j] = source[i * down + j * step]


cdef void put_rows(
    const Layout* x, Py_ssize_t at, Py_ssize_t rows, Py_ssize_t run, const float* values
) noexcept nogil:
    """The reverse of copy_rows."""
    cdef Py_ssize_t i, j, step = x.strides[x.ndim - 1], down = x.strides[max(x.ndim - 2, 0)]
    cdef float* target = <float*>x.data + at
    for i in range(rows):
        if step == 1:
            for j from 0 <= j < run by LANES:
                store_upto(target + i * down + j, load_upto(values + i * run + j, run - j), run - j)
        else:
            for j in range(run):
                target[i * down + j * step] = values[i * run + j]


cdef void move(
    const Layout* x, Py_ssize_t start, Py_ssize_t count, float* out, bint back
) noexcept nogil:
    """Copy `count` elements to `out`, or `back`, from number `start` in row-major order on."""
    cdef npy_intp[64] index
    cdef int axis, last = x.ndim - 1
    cdef Py_ssize_t run, rows, at = 0
    for axis in reversed(range(x.ndim)):
        index[axis] = start % x.shape[axis]
        start //= x.shape[axis]
        at += index[axis] * x.strides[axis]
    while True:
        run, rows = min(count, x.shape[last] - index[last]), 1
        if last and run == x.shape[last]:
            rows = min(count // run, x.shape[last - 1] - index[last - 1])
        if back:
            put_rows(x, at, rows, run, out)
        else:
            copy_rows(x, at, rows, run, out)
        out += rows * run
        count -= rows * run
        if count == 0:
            return
        # Move to the next row, carrying like an odometer.
        at -= index[last] * x.strides[last]
        index[last] = 0
        for axis in reversed(range(last)):
            index[axis] += rows
            at += rows * x.strides[axis]
            if index[axis] < x.shape[axis]:
                break
            at -= index[axis] * x.strides[axis]
            index[axis], rows = 0, 1


cdef inline const float* fetch(
    const Layout* x, Py_ssize_t start, Py_ssize_t count, float* buffer
) noexcept nogil:
    """A pointer to `count` consecutive elements: into x if they lie so there, else to a copy."""
    if x.ndim == 1 and x.strides[0] == 1 and not x.is_mask:
        return <const float*>x.data + start
    move(x, start, count, buffer, False)
    return buffer


cdef enum:
    PATCH = 32  # the side of the squares that a transposing copy reads and writes whole

cdef struct Copy:
    Layout x
    float* out
    Py_ssize_t size
    int along  # the axis on which x is contiguous


cdef void copy_chunks(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Copy* p = <Copy*>job
    cdef Py_ssize_t start = first * CHUNK
    move(&p.x, start, min(last * CHUNK, p.size) - start, p.out + start, False)


cdef void copy_transposing(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    """Each task copies PATCH positions of the axis `along`, for the whole last axis."""
    cdef Copy* p = <Copy*>job
    cdef int axis, end = p.x.ndim - 1
    cdef Py_ssize_t task, rest, size, at, i, j, band, rows = 0, out_row = 0, out_stride
    cdef Py_ssize_t cols = p.x.shape[end], x_col = p.x.strides[end]
    cdef const float* source
    cdef float* out
    for task in range(first, last):
        rest, source, out, out_stride = task, <const float*>p.x.data, p.out, cols
        for axis in reversed(range(end)):
            size = ceil_div(p.x.shape[axis], PATCH) if axis == p.along else p.x.shape[axis]
            at = rest % size
            rest //= size
            if axis == p.along:
                at *= PATCH
                rows, out_row = min(<Py_ssize_t>PATCH, p.x.shape[axis] - at), out_stride
            source += at * p.x.strides[axis]
            out += at * out_stride
            out_stride *= p.x.shape[axis]
        for band from 0 <= band < cols by PATCH:
            for i from 0 <= i < rows by LANES:
                for j from band <= j < min(band + PATCH, cols) by LANES:
                    transpose_square(
                        source + i + j * x_col, x_col, out + i * out_row + j, out_row,
                        rows - i, cols - j,
                    )


cdef inline void transpose_square(
    const float* x, Py_ssize_t x_col, float* out, Py_ssize_t out_row,
    Py_ssize_t rows, Py_ssize_t cols,
) noexcept nogil:
    cdef vec[LANES] square
    cdef Py_ssize_t i
    for i in range(LANES):
        prefetch(x + (PATCH + i) * x_col)
        square[i] = load_upto(x + i * x_col, rows) if i < cols else splat(0)
    transpose(square)
    for i in range(LANES):
        if i < rows:
            store_upto(out + i * out_row, square[i], cols)


cdef ndarray row_major_copy(ndarray x):
    cdef ndarray out = empty_like(x)
    cdef Copy p
    cdef int axis
    p.out, p.size, p.along = floats(out), cnp.PyArray_SIZE(x), -1
    if p.size == 0:
        return out
    describe(&p.x, x, x.ndim, x.shape)
    cdef int end = p.x.ndim - 1
    for axis in range(end):
        if p.x.strides[axis] == 1 and p.x.strides[end] not in (0, 1):
            p.along = axis
    if p.along < 0:
        run_tasks(copy_chunks, &p, ceil_div(p.size, CHUNK), 8.0 * p.size)
    else:
        run_tasks(
            copy_transposing, &p,
            p.size // p.x.shape[end] // p.x.shape[p.along] * ceil_div(p.x.shape[p.along], PATCH),
            8.0 * p.size,
        )
    return out


def contiguous(x):
    """A row-major copy of x."""
    return row_major_copy(strided_array(x, "x"))
