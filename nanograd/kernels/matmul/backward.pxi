# The dense layer's backward pass: with G the gradient before the activation, dX = G W and
# dW = G^T X.
#
# dW is a sum over the rows. If threads split dW, each would read every row, half of them from the
# other's cache. So they split the rows, as the forward pass did, and each part has a dW of its
# own; these are added at the end. A part goes through its rows a block at a time, and uses a block
# of G for both products while it is in the cache. Parts and blocks depend on the shape alone.
#
# A part counts as several tasks: the first half stand for its dW, and each of the others for some
# rows of dX, which a thread that has time to spare can take over.

cdef enum:
    BAND = 32  # rows whose bias gradients are added in float32 before joining the total
    BLOCK = 6 * BAND
    MOST_PARTS = 16

cdef struct Backward:
    Py_ssize_t rows, inputs, outputs
    int activation
    const float* grad
    const float* y
    const float* x
    const float* weight
    Py_ssize_t weight_row, weight_col
    float* dx       # each of these three may be NULL
    float* dweight
    float* dbias
    # What run_backward adds:
    Py_ssize_t parts, tasks, block, inner_row  # `tasks` to a part
    int teams, threads_each  # teams work on different parts
    bint blas
    float* sums     # of G, one row for each band
    float* partial  # dW of every part but the first
    float* inner    # a block of G for each team
    float* space

cdef struct Block:
    const Backward* p
    Py_ssize_t first, rows
    float* inner
    bint sums


cdef inline void undo_band(int activation, Block b, Backward p, Py_ssize_t band) noexcept nogil:
    cdef Py_ssize_t i, j, at, n = p.outputs
    cdef float* sums = p.sums + (b.first // BAND + band) * n
    cdef vec g
    for j from 0 <= j < n * b.sums by LANES:
        store_upto(sums + j, splat(0), n - j)
    for i in range(band * BAND, min(band * BAND + BAND, b.rows)):
        for j from 0 <= j < n by LANES:
            at = (b.first + i) * n + j
            g = load_upto(p.grad + at, n - j)
            prefetch(p.grad + at + 1024)
            if activation != IDENTITY:
                prefetch(p.y + at + 1024)
                g = activation_gradient(activation, load_upto(p.y + at, n - j), g)
            if b.inner:
                store(b.inner + i * p.inner_row + j, g)
            if b.sums:
                store_upto(sums + j, load_upto(sums + j, n - j) + g, n - j)


cdef void undo_activation(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    """Some bands of G, and their sums."""
    cdef Block* b = <Block*>job
    cdef Py_ssize_t band
    for band in range(first, last):
        undo_band(b.p.activation, b[0], b.p[0], band)


cdef void run_rows(
    const Backward* p, Py_ssize_t start, Py_ssize_t end, Py_ssize_t dx_end, float* dweight,
    bint sums, int team,
) noexcept nogil:
    """From row `start` on: dX up to `dx_end`; and up to `end` dW and G's sums, if asked for."""
    cdef bint copies = p.inner and (dweight or p.activation != IDENTITY)
    cdef Py_ssize_t g_row = p.inner_row if copies else p.outputs
    cdef Block b
    b.p, b.first, b.sums = p, start, sums
    b.inner = p.inner + team * (p.block + BAND) * p.inner_row if copies else NULL
    cdef float* space = p.space + team * PACKING_SPACE
    cdef const float* g
    while True:
        b.rows = end - b.first if end - b.first < p.block + BAND else p.block
        if b.inner or sums:
            share_out(undo_activation, &b, ceil_div(b.rows, BAND), p.threads_each)
        g = <const float*>b.inner if b.inner else p.grad + b.first * p.outputs
        if p.dx and b.first < dx_end:
            product(
                p.blas, min(b.rows, dx_end - b.first), p.inputs, p.outputs, g, g_row, 1,
                p.weight, p.weight_row, p.weight_col, p.dx + b.first * p.inputs,
                False, NULL, IDENTITY, p.threads_each, space,
            )
        if dweight:
            product(
                p.blas, p.outputs, p.inputs, b.rows, g, 1, g_row,
                p.x + b.first * p.inputs, p.inputs, 1, dweight,
                b.first > start, NULL, IDENTITY, p.threads_each, space,
            )
        b.first += b.rows
        if b.first == end:
            break


cdef inline Py_ssize_t boundary(const Backward* p, Py_ssize_t task) noexcept nogil:
    """The row at which a task's dX begins. The tasks that stand for dW have none."""
    cdef Py_ssize_t part = task // p.tasks, half = p.tasks // 2, bands = p.rows // BAND
    cdef Py_ssize_t start = bands * part // p.parts, end = bands * (part + 1) // p.parts
    if part == p.parts:
        return p.rows
    return BAND * (start + (end - start) * max(task % p.tasks - half, 0) // max(half, 1))


cdef void run_parts(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef const Backward* p = <Backward*>job
    cdef Py_ssize_t part, start, end, dx_end, size = p.outputs * p.inputs
    cdef float* dweight
    for part in range(first // p.tasks, ceil_div(last, p.tasks)):
        start, end = boundary(p, max(first, part * p.tasks)), boundary(p, (part + 1) * p.tasks)
        dx_end = min(end, boundary(p, last))
        if first <= part * p.tasks:
            dweight = p.partial + (part - 1) * size if part and p.dweight else p.dweight
            run_rows(p, start, end, dx_end, dweight, p.dbias != NULL, thread)
        elif start < dx_end:
            run_rows(p, start, dx_end, dx_end, NULL, False, thread)


cdef void add_parts(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Backward p = (<Backward*>job)[0]
    cdef Py_ssize_t i, part, size = p.outputs * p.inputs
    cdef vec total
    for i from first * LANES <= i < last * LANES by LANES:
        total = load_upto(p.dweight + i, size - i)
        for part in range(p.parts - 1):
            total += load_upto(p.partial + part * size + i, size - i)
        store_upto(p.dweight + i, total, size - i)


cdef Py_ssize_t count_parts(Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs) noexcept:
    """As many as pay for their copies of dW."""
    cdef Py_ssize_t parts = 1
    if rows >= 128 and rows * (inputs + outputs) >= 2 * inputs * outputs:
        parts = 2
        while parts < MOST_PARTS and rows >= 2 * parts * max(512, min(inputs, outputs)):
            parts *= 2
    return parts


cdef int run_backward(Backward* p) except -1:
    cdef double amount = work(p.rows, p.outputs, p.inputs)
    cdef int threads = threads_for(amount * (1 + (p.dx != NULL)))
    p.blas = hold_blas(p.rows, p.outputs, p.inputs)
    p.parts = 1 if p.blas else count_parts(p.rows, p.inputs, p.outputs)
    p.block = p.rows if p.parts == 1 else BLOCK
    p.teams = threads if p.parts % threads == 0 or p.parts > 2 * threads else 1
    p.threads_each = threads // p.teams
    p.tasks = 16 if p.teams > 1 and p.dx and p.dweight and p.rows >= p.parts * 8 * BAND else 1
    # Rows that lie a power of two apart would evict each other as G^T is read.
    p.inner_row = round_up(p.outputs, LANES) if p.outputs < 32 else round_up(p.outputs, 32) + 16
    cdef bint collide = p.parts > 1 and p.outputs % 64 == 0 and p.inputs > 64
    cdef bint copies = collide or p.activation != IDENTITY
    cdef Py_ssize_t bands = ceil_div(p.rows, BAND), size = p.outputs * p.inputs
    cdef Py_ssize_t inner = p.teams * (p.block + BAND) * p.inner_row * copies
    cdef Py_ssize_t partial = round_up((p.parts - 1) * size, LANES)
    cdef float one = 1
    cdef void* python
    try:
        p.space = borrow(threads * PACKING_SPACE + inner + partial + bands * p.outputs)
        p.partial = p.space + threads * PACKING_SPACE + inner
        p.inner = p.partial - inner if copies else NULL
        p.sums = p.dbias if bands == 1 and p.dbias else p.partial + partial
        python = release_gil(amount)
        share_out(run_parts, p, p.parts * p.tasks, p.teams)
        if p.dweight and p.parts > 1:
            share_out(add_parts, p, ceil_div(size, LANES), threads_for(60.0 * p.parts * size))
        if p.dbias and bands != 1:  # ones @ sums
            gemm(
                1, p.outputs, bands, &one, 0, 0, p.sums, p.outputs, 1, p.dbias, p.outputs,
                False, NULL, IDENTITY, 1, p.space,
            )
        retake_gil(python)
        give_back(p.space)
    finally:
        release_blas(p.blas)
    return 0
