"""Matrix multiplication, C = A @ B, for any strides.

A multiply-add takes less time than fetching its two operands, so speed comes from reuse:

- A tile of C stays in registers while we run along k. Each step loads a few vectors of B and
  broadcasts a few numbers of A, and does a multiply-add for every pair of them.
- A block of B is first copied ("packed") into the order in which the tiles read it. The block
  stays in the L2 cache while every row of A passes over it.
- Threads take separate rectangles of C, so they never share a sum. A rectangle is cut into slices,
  and a thread that is done takes over slices of a slower one.

With few rows or columns there is nothing to reuse, and thin.pxi takes over.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from nanograd.kernels.runtime.shared cimport share_out
from nanograd.kernels.vec cimport (
    LANES, REGISTERS, at_least, ceil_div, lane_sum, load, load_upto, prefetch, prefetch_to_write,
    round_up, splat, store, store_upto, transpose, vec,
)
from nanograd.kernels.simd.activations cimport IDENTITY, RELU, activate

cdef enum:
    TILE_ROWS = 6
    TILE_VECS = REGISTERS // 8  # the tile fills three quarters of the registers
    TILE_COLS = TILE_VECS * LANES
    DEPTH = 320                 # the most of k that one block covers
    B_BLOCK = 64 * 1024         # floats of packed B
    A_ROWS = 8 * TILE_ROWS      # rows of A that are packed at a time
    FEW_ROWS = 12

cdef struct Matrix:
    const float* data
    Py_ssize_t row, col  # strides

cdef struct Product:
    Py_ssize_t m, n, k
    Matrix a, b
    float* c
    Py_ssize_t c_row
    bint accumulate
    const float* bias
    int activation
    float* space  # this thread's own: B_BLOCK floats, then A_ROWS * DEPTH, then a Held

cdef struct Held:  # the block of B that a thread packed last
    const float* data
    Py_ssize_t k, n

cdef struct Plan:
    Product whole
    void (*method)(const Product*, Py_ssize_t) noexcept nogil
    Py_ssize_t depth
    Py_ssize_t rows, cols  # of one thread's rectangle
    Py_ssize_t slices, slice_rows, slice_cols

include "tiles.pxi"
include "thin.pxi"
include "splitting.pxi"


cdef inline Product part(
    const Product* whole, Py_ssize_t i, Py_ssize_t rows, Py_ssize_t j, Py_ssize_t cols
) noexcept nogil:
    """The product that gives up to rows x cols elements of C, starting at (i, j)."""
    cdef Product p = whole[0]
    p.m, p.n = min(rows, p.m - i), min(cols, p.n - j)
    p.a.data += i * p.a.row
    p.b.data += j * p.b.col
    p.c += i * p.c_row + j
    if p.bias:
        p.bias += j
    return p


cdef inline Product terms(const Product* whole, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """The product that adds up to `count` terms of each sum, from term `start` on."""
    cdef Product p = whole[0]
    p.k = min(count, whole.k - start)
    p.a.data += start * p.a.col
    p.b.data += start * p.b.row
    p.accumulate = whole.accumulate or start > 0
    if start + count < whole.k:
        p.bias, p.activation = NULL, IDENTITY
    return p


cdef inline Held* held(float* space) noexcept nogil:
    return <Held*>(space + PACKING_SPACE) - 1


cdef inline bint reads_in_place(const Product* p, Py_ssize_t depth) noexcept nogil:
    """Packing B is wasted if it is used once or twice, or if its lines need not be brought closer.

    A tile that reads four whole cache lines of a row is as quick when the rows lie apart.
    """
    cdef bint aligned = p.b.row % 16 == 0 and <size_t>p.b.data % 64 == 0
    cdef bint whole_lines = TILE_COLS >= 64 and (aligned or p.m <= 64)
    return p.b.col == 1 and (
        p.m <= FEW_ROWS or 0 <= p.b.row * depth <= (2 * B_BLOCK if whole_lines else 4096)
    )


cdef void by_tiles(const Product* whole, Py_ssize_t depth) noexcept nogil:
    cdef Py_ssize_t j = 0, start, cols = whole.n
    cdef Product columns, block
    if reads_in_place(whole, depth) and whole.n >= TILE_COLS:
        j = whole.n - whole.n % TILE_COLS  # a ragged edge is packed all the same
        columns = part(whole, 0, whole.m, 0, j)
        for start from 0 <= start < whole.k by depth:
            block = terms(&columns, start, depth)
            multiply_block(&block, TILE_COLS)
    if round_up(cols, TILE_COLS) * depth > B_BLOCK:
        cols = even_split(cols, B_BLOCK // depth // TILE_COLS * TILE_COLS, TILE_COLS)
    cdef float* packed = whole.space
    cdef Held* last = held(whole.space)
    while j < whole.n:
        columns = part(whole, 0, whole.m, j, cols)
        for start from 0 <= start < whole.k by depth:
            block = terms(&columns, start, depth)
            if last.data != block.b.data or last.k != block.k or last.n != block.n:
                pack_b(block.b, block.k, block.n, packed)
                last[0] = Held(block.b.data, block.k, block.n)
            block.b = Matrix(packed, TILE_COLS, 1)
            multiply_block(&block, block.k * TILE_COLS)
        j += cols


cdef inline Py_ssize_t even_split(Py_ssize_t n, Py_ssize_t most, Py_ssize_t unit) noexcept nogil:
    """A size for pieces of n, at most `most`, that leaves no sliver at the end."""
    return n if n <= most else round_up(ceil_div(n, ceil_div(n, most)), unit)


cdef void choose_method(Plan* plan) noexcept nogil:
    # The method and the depth fix the order of the additions, so they depend on the whole
    # product and never on how threads divide it.
    cdef Product* p = &plan.whole
    if 2 * p.n <= LANES and p.m > p.n:
        plan.method, plan.depth = by_transposing, 0
    elif p.b.row == 1 and p.m <= FEW_ROWS and p.k >= 10 * p.m and (p.b.col != 1 or p.n == 1):
        plan.method, plan.depth = by_dot_products, DOT_DEPTH
    elif p.b.col == 1 and p.m == 1 and p.n >= LANES and p.k <= 8192:
        plan.method, plan.depth = by_adding_rows, 0
    elif p.b.col == 1 and p.m <= FEW_ROWS and p.n * p.k > 16 * 1024 and p.n > 4 * TILE_COLS:
        plan.method, plan.depth = by_tiles, 16  # so as to read B along its rows
    elif p.a.col == 1 != p.a.row and p.k <= 2 * DEPTH and p.k * round_up(p.n, TILE_COLS) <= B_BLOCK:
        plan.method, plan.depth = by_tiles, p.k  # all of B is one block, so A is read once
    else:
        plan.method, plan.depth = by_tiles, even_split(p.k, DEPTH, LANES)


cdef void gemm(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    const float* a, Py_ssize_t a_row, Py_ssize_t a_col,
    const float* b, Py_ssize_t b_row, Py_ssize_t b_col,
    float* c, Py_ssize_t c_row,
    bint accumulate, const float* bias, int activation, int threads, float* space,
) noexcept nogil:
    cdef Plan plan
    cdef float zero = 0
    cdef Py_ssize_t thread, rectangles
    if m == 0 or n == 0:
        return
    if n == 1 < m and c_row == 1 and not bias:  # a column lies in memory as a row does
        gemm(
            1, m, k, b, b_col, b_row, a, a_col, a_row, c, m,
            accumulate, NULL, activation, threads, space,
        )
        return
    plan.whole = Product(
        m, n, k, Matrix(a, a_row, a_col), Matrix(b, b_row, b_col), c, c_row,
        accumulate, bias, activation, space,
    )
    if k == 0:  # an empty sum is 0 * 0
        plan.whole.k = 1
        plan.whole.a = plan.whole.b = Matrix(&zero, 0, 0)
    choose_method(&plan)
    for thread in range(threads):
        held(space + thread * PACKING_SPACE).k = 0
    if threads == 1:
        plan.method(&plan.whole, plan.depth)
    else:
        choose_rectangles(&plan, threads)
        choose_slices(&plan)
        rectangles = ceil_div(m, plan.rows) * ceil_div(n, plan.cols)
        share_out(run_slices, &plan, rectangles * plan.slices, threads)


def multiply_adds(Py_ssize_t steps):
    """Run multiply-adds that touch no memory, to measure the peak. Returns (count, their sum)."""
    cdef vec[12] sums  # enough to keep the units busy, and few enough to stay in registers
    cdef vec factor = splat(1 - 1.0 / steps), total = splat(0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(12):
            sums[i] = splat(i)
        for _ in range(steps):
            for i in range(12):
                sums[i] = sums[i] * factor + factor
        for i in range(12):
            total += sums[i]
    return steps * 12 * LANES, lane_sum(total)
