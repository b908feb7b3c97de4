# Small matrix products whose right-hand side is used many times: the keys of an attention head
# meet every block of queries, and a recurrent layer's weights meet every time step.
#
# A general matmul rearranges its right-hand side on each call. Here `pack` does that once, into
# panels two vectors wide, and `multiply` then keeps a tile of the result in registers while it
# reads a panel from end to end. Each element is summed in the same order whatever the tile, so
# the work can be split among threads in any way.

cdef enum:
    PANEL = 2 * LANES
    TILE_ROWS = 6

cdef struct Matrix:
    float* data
    Py_ssize_t row  # floats from one row to the next
    Py_ssize_t column


cdef inline Matrix from_row(Matrix a, Py_ssize_t i) noexcept nogil:
    return Matrix(a.data + i * a.row, a.row, a.column)


cdef inline Matrix transposed(Matrix a) noexcept nogil:
    return Matrix(a.data, a.column, a.row)


cdef inline Py_ssize_t packed_size(Py_ssize_t k, Py_ssize_t n) noexcept nogil:
    return k * round_up(n, PANEL)


cdef void pack(Matrix b, Py_ssize_t k, Py_ssize_t n, float scale, float* out) noexcept nogil:
    """Copy scale * b (k x n) into panels of k x PANEL, the last one filled up with zeros."""
    cdef vec[LANES] square
    cdef Py_ssize_t i, j, p
    cdef const float* source
    cdef float* target
    for j from 0 <= j < round_up(n, PANEL) by LANES:
        source = b.data + j * b.column
        target = out + j // PANEL * PANEL * k + j % PANEL
        p = 0
        if b.column == 1:
            for p in range(k):
                store(target + p * PANEL, load_upto(source + p * b.row, n - j) * splat(scale))
            continue
        while b.row == 1 and p + LANES <= k:
            for i in range(LANES):
                square[i] = load(source + i * b.column + p) if j + i < n else splat(0)
            transpose(square)
            for i in range(LANES):
                store(target + (p + i) * PANEL, square[i] * splat(scale))
            p += LANES
        for p in range(p, k):
            for i in range(LANES):
                target[p * PANEL + i] = source[p * b.row + i * b.column] * scale if j + i < n else 0


cdef inline void tile(
    int rows, int panels, Py_ssize_t n, Py_ssize_t k, Matrix a, const float* b, Py_ssize_t depth,
    float* c, Py_ssize_t c_row, bint accumulate,
) noexcept nogil:
    """`rows` and `panels` are constants, so the loops over them unroll and `total` is registers."""
    cdef vec[TILE_ROWS][8] total
    cdef float[PANEL] edge
    cdef vec factor
    cdef Py_ssize_t i, j, p
    cdef float* target
    for i in range(rows):
        for j in range(2 * panels):
            total[i][j] = splat(0)
    for p in range(k):
        for i in range(rows):
            factor = splat(a.data[i * a.row + p * a.column])
            for j in range(2 * panels):
                total[i][j] += factor * load(b + (j // 2 * depth + p) * PANEL + j % 2 * LANES)
    if n >= panels * PANEL:
        for i in range(rows):
            for j in range(2 * panels):
                target = c + i * c_row + j * LANES
                store(target, total[i][j] + load(target) if accumulate else total[i][j])
    elif panels == 1:
        for i in range(rows):
            store(edge, total[i][0])
            store(&edge[LANES], total[i][1])
            store_edge(edge, n, c + i * c_row, accumulate)


cdef void store_edge(const float* total, Py_ssize_t n, float* c, bint accumulate) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec value
    for j from 0 <= j < n by LANES:
        value = load(total + j)
        store_upto(c + j, value + load_upto(c + j, n - j) if accumulate else value, n - j)


cdef inline void column_of_tiles(
    int panels, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, Matrix a, const float* b,
    Py_ssize_t depth, float* c, Py_ssize_t c_row, bint accumulate,
) noexcept nogil:
    """Tiles of nearly equal height: 8 rows are 4 + 4, which is faster than 6 + 2."""
    cdef Py_ssize_t i, rows, tiles = ceil_div(m, TILE_ROWS), height = m // tiles
    for i in range(tiles):
        rows = height + (i < m - tiles * height)
        if rows == 6:
            tile(6, panels, n, k, a, b, depth, c, c_row, accumulate)
        elif rows == 5:
            tile(5, panels, n, k, a, b, depth, c, c_row, accumulate)
        elif rows == 4:
            tile(4, panels, n, k, a, b, depth, c, c_row, accumulate)
        elif rows == 3:
            tile(3, panels, n, k, a, b, depth, c, c_row, accumulate)
        elif rows == 2:
            tile(2, panels, n, k, a, b, depth, c, c_row, accumulate)
        else:
            tile(1, panels, n, k, a, b, depth, c, c_row, accumulate)
        a, c = from_row(a, rows), c + rows * c_row


cdef void multiply(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, Matrix a, const float* b, Py_ssize_t depth,
    float* c, Py_ssize_t c_row, bint accumulate,
) noexcept nogil:
    """c = a @ b, or c += a @ b, using the first k rows of panels that are `depth` rows deep."""
    if m == 0:
        return
    cdef Py_ssize_t j = 0
    # One or two rows need several panels at once to keep the multipliers busy.
    while m == 1 and j + 4 * PANEL <= n:
        tile(1, 4, 4 * PANEL, k, a, b + j * depth, depth, c + j, c_row, accumulate)
        j += 4 * PANEL
    while m == 2 and j + 2 * PANEL <= n:
        tile(2, 2, 2 * PANEL, k, a, b + j * depth, depth, c + j, c_row, accumulate)
        j += 2 * PANEL
    # With 32 registers, a tile of two panels reads less for each multiply-add.
    while REGISTERS == 32 and m > 2 and j + 2 * PANEL <= n:
        column_of_tiles(2, m, 2 * PANEL, k, a, b + j * depth, depth, c + j, c_row, accumulate)
        j += 2 * PANEL
    for j from j <= j < n by PANEL:
        column_of_tiles(1, m, n - j, k, a, b + j * depth, depth, c + j, c_row, accumulate)
