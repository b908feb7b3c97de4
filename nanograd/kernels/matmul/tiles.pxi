# The inside of gemm.pyx: packing, and the register tile that does nearly all the arithmetic.

cdef inline void tile_step(
    int rows, int vecs, vec[TILE_ROWS][TILE_VECS] sums,
    const float* a, Py_ssize_t a_row, const float* b,
) noexcept nogil:
    """Add a column of A times a row of B to the tile."""
    cdef vec[TILE_VECS] b_vecs
    cdef int i, v
    for v in range(vecs):
        b_vecs[v] = load(b + v * LANES)
    for i in range(rows):
        for v in range(vecs):
            sums[i][v] += splat(a[i * a_row]) * b_vecs[v]


cdef inline void tile(
    int rows, int vecs, int unroll, const Product* p, const float* b, Py_ssize_t b_row, Py_ssize_t j
) noexcept nogil:
    """Compute `rows` rows and `vecs` vectors of C from column j on. The counts are constants."""
    cdef vec[TILE_ROWS][TILE_VECS] sums
    cdef const float* a = p.a.data
    cdef float* c = p.c + j
    cdef Py_ssize_t i, v
    for i in range(rows):
        prefetch_to_write(c + i * p.c_row + 2 * TILE_COLS)
        for v from 0 <= v < vecs * LANES by 16:
            prefetch_to_write(c + i * p.c_row + v)
        for v in range(vecs):
            sums[i][v] = splat(0)

    for _ in range(p.k // unroll):
        for i in range(unroll):
            tile_step(rows, vecs, sums, a, p.a.row, b + i * b_row)
            a += p.a.col
        b += unroll * b_row
    for i in range(p.k % unroll):
        tile_step(rows, vecs, sums, a + i * p.a.col, p.a.row, b + i * b_row)

    cdef float[TILE_ROWS * TILE_COLS] ragged
    cdef vec bias, floor = splat(0 if p.activation == RELU else -INFINITY)
    if p.n - j < vecs * LANES:
        for i in range(rows):
            for v in range(vecs):
                store(ragged + i * TILE_COLS + v * LANES, sums[i][v])
        write_ragged(p, ragged, j, floor)
        return
    if p.bias:
        for v in range(vecs):
            bias = load(p.bias + j + v * LANES)
            for i in range(rows):
                sums[i][v] += bias
    if p.accumulate:
        for i in range(rows):
            for v in range(vecs):
                sums[i][v] += load(c + i * p.c_row + v * LANES)
    for i in range(rows):
        for v in range(vecs):
            store(c + i * p.c_row + v * LANES, at_least(sums[i][v], floor))


cdef void write_ragged(const Product* p, const float* sums, Py_ssize_t j, vec floor) noexcept nogil:
    """The end of `tile`, for one that sticks out past C's last column."""
    cdef Py_ssize_t i, v, cols = p.n - j
    cdef float* c
    cdef vec total
    for v from 0 <= v < cols by LANES:
        for i in range(p.m):
            c = p.c + i * p.c_row + j + v
            total = load(sums + i * TILE_COLS + v)
            if p.bias:
                total += load_upto(p.bias + j + v, cols - v)
            if p.accumulate:
                total += load_upto(c, cols - v)
            store_upto(c, at_least(total, floor), cols - v)


cdef inline void row_of_tiles(int rows, const Product* p, Py_ssize_t panel_step) noexcept nogil:
    cdef const float* b = p.b.data
    cdef Py_ssize_t j
    for j from 0 <= j < p.n by TILE_COLS:
        if p.n - j <= LANES:
            tile(rows, 1, 1, p, b, p.b.row, j)
        elif TILE_VECS > 2 and p.n - j <= 2 * LANES:
            tile(rows, 2, 1, p, b, p.b.row, j)
        elif TILE_VECS > 3 and p.n - j <= 3 * LANES:
            tile(rows, 3, 1, p, b, p.b.row, j)
        elif rows == TILE_ROWS and TILE_VECS == 2 and p.b.row == TILE_COLS:
            # The usual case. With so narrow a tile, counting the steps is a cost worth halving.
            tile(rows, TILE_VECS, 2, p, b, TILE_COLS, j)
        else:
            tile(rows, TILE_VECS, 1, p, b, p.b.row, j)
        b += panel_step


cdef void multiply_strip(const Product* p, Py_ssize_t panel_step) noexcept nogil:
    """Up to TILE_ROWS rows of C. Each branch compiles to its own fully unrolled code."""
    if p.m == 6:
        row_of_tiles(6, p, panel_step)
    elif p.m == 5:
        row_of_tiles(5, p, panel_step)
    elif p.m == 4:
        row_of_tiles(4, p, panel_step)
    elif p.m == 3:
        row_of_tiles(3, p, panel_step)
    elif p.m == 2:
        row_of_tiles(2, p, panel_step)
    else:
        row_of_tiles(1, p, panel_step)
    if p.activation > RELU:
        activate_rows(p)


cdef inline Py_ssize_t strip_height(Py_ssize_t left) noexcept nogil:
    # A low tile has too few independent sums to keep the processor busy: 4 + 4 beats 6 + 2.
    return 4 if left == 7 or left == 8 else min(left, <Py_ssize_t>TILE_ROWS)


cdef void activate_rows(const Product* p) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef float* c
    for i in range(p.m):
        c = p.c + i * p.c_row
        for j from 0 <= j < p.n by LANES:
            store_upto(c + j, activate(p.activation, load_upto(c + j, p.n - j)), p.n - j)


cdef void multiply_block(const Product* block, Py_ssize_t panel_step) noexcept nogil:
    """All rows of A times a block of B, whose panels of TILE_COLS columns lie panel_step apart."""
    cdef Py_ssize_t i = 0, packed_from = 0, packed_to = 0
    cdef float* packed = block.space + B_BLOCK
    # In a transposed A each step along k is a new cache line, and the lines evict each other
    # unless they are an odd number of lines apart.
    cdef bint pack = (
        block.a.row == 1 and block.a.col * block.k > 4096 and block.n > TILE_COLS
        and block.a.col % 32 != 16
    )
    cdef Product strip
    while i < block.m:
        strip = part(block, i, strip_height(block.m - i), 0, block.n)
        if pack and strip.m == TILE_ROWS:
            if i >= packed_to:
                packed_from = i
                packed_to = i + min(<Py_ssize_t>A_ROWS, (block.m - i) // TILE_ROWS * TILE_ROWS)
                pack_a(strip.a, packed_to - i, block.k, packed)
            strip.a = Matrix(packed + (i - packed_from) * block.k, 1, TILE_ROWS)
        multiply_strip(&strip, panel_step)
        i += strip.m


cdef void pack_a(Matrix a, Py_ssize_t m, Py_ssize_t k, float* packed) noexcept nogil:
    """Copy a transposed A as strips of TILE_ROWS rows, each strip column by column."""
    cdef Py_ssize_t i, step
    cdef const float* column
    for step in range(k):
        column = a.data + step * a.col
        for i from 0 <= i < m by 16:
            prefetch(column + 8 * a.col + i)
        for i from 0 <= i < m by TILE_ROWS:
            memcpy(packed + i * k + step * TILE_ROWS, column + i, TILE_ROWS * sizeof(float))


cdef void pack_b(Matrix b, Py_ssize_t k, Py_ssize_t n, float* packed) noexcept nogil:
    """Copy B as panels of TILE_COLS columns, each panel row by row, padded with zeros."""
    cdef Py_ssize_t j, step, first, v, lane
    cdef const float* source
    cdef float* target
    if b.col == 1:
        for first from 0 <= first < k by 8:
            for j from 0 <= j < n by TILE_COLS:
                for step in range(first, min(first + 8, k)):
                    source = b.data + step * b.row + j
                    target = packed + j * k + step * TILE_COLS
                    for v from 0 <= v < TILE_COLS by 16:
                        prefetch(source + 8 * b.row + v)
                    for v from 0 <= v < TILE_COLS by LANES:
                        store(target + v, load_upto(source + v, n - j - v))
        return
    for j from 0 <= j < round_up(n, TILE_COLS) by LANES:
        source = b.data + j * b.col
        target = packed + (j - j % TILE_COLS) * k + j % TILE_COLS
        if b.row == 1 and n - j >= LANES:
            for step from 0 <= step <= k - LANES by LANES:
                pack_square(source + step, b.col, LANES, LANES, target + step * TILE_COLS)
            if k % LANES:
                step = k - k % LANES
                pack_square(source + step, b.col, k % LANES, LANES, target + step * TILE_COLS)
        elif b.row == 1:
            for step from 0 <= step < k by LANES:
                pack_square(source + step, b.col, k - step, n - j, target + step * TILE_COLS)
        else:
            for step in range(k):
                store(target + step * TILE_COLS, splat(0))
                for lane in range(min(<Py_ssize_t>LANES, n - j)):
                    target[step * TILE_COLS + lane] = source[step * b.row + lane * b.col]


cdef inline void pack_square(
    const float* source, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t cols, float* target
) noexcept nogil:
    """Pack up to LANES x LANES elements of a transposed B, turning them in registers."""
    cdef vec[LANES] square
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = load_upto(source + i * stride, rows) if i < cols else splat(0)
    transpose(square)
    for i in range(LANES):
        if i < rows:
            store(target + i * TILE_COLS, square[i])
