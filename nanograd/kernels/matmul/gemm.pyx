"""Matrix multiplication, C = A @ B, for any strides.

A multiply-add takes less time than fetching its two operands, so speed comes from reuse:

- A tile of C stays in registers while we run along k. Each step loads a few vectors of B and
  broadcasts a few numbers of A, and does a multiply-add for every pair of them.
- A block of B is first copied ("packed") into the order in which the tiles read it. The block
  stays in the L2 cache while every row of A passes over it.
- Threads take separate rectangles of C, so they never wait for each other or share a sum.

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
    float* space  # this thread's own: B_BLOCK floats, then A_ROWS * DEPTH

cdef struct Plan:
    Product whole
    void (*method)(const Product*, Py_ssize_t) noexcept nogil
    Py_ssize_t depth
    Py_ssize_t rows, cols  # of one thread's rectangle

include "tiles.pxi"
include "thin.pxi"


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


cdef void by_tiles(const Product* whole, Py_ssize_t depth) noexcept nogil:
    cdef Py_ssize_t j = 0, start, cols = whole.n
    cdef Product columns, block
    # Packing B is wasted if it is used once or twice, or is already compact.
    cdef bint in_place = whole.b.col == 1 and (
        whole.m <= FEW_ROWS or 0 <= whole.b.row * depth <= 4096
    )
    if in_place and whole.n >= TILE_COLS:
        j = whole.n - whole.n % TILE_COLS  # a ragged edge is packed all the same
        columns = part(whole, 0, whole.m, 0, j)
        for start from 0 <= start < whole.k by depth:
            block = terms(&columns, start, depth)
            multiply_block(&block, TILE_COLS)
    if cols * depth > B_BLOCK - TILE_COLS * depth:
        cols = even_split(cols, B_BLOCK // depth // TILE_COLS * TILE_COLS, TILE_COLS)
    cdef float* packed = whole.space
    while j < whole.n:
        columns = part(whole, 0, whole.m, j, cols)
        for start from 0 <= start < whole.k by depth:
            block = terms(&columns, start, depth)
            pack_b(block.b, block.k, block.n, packed)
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


cdef void choose_rectangles(Plan* plan, int threads) noexcept nogil:
    """Cut C into a rectangle per thread, so that the largest costs least, packing included."""
    cdef Py_ssize_t down, rows, cols, cost, least = -1
    cdef Py_ssize_t row_unit = TILE_COLS if plan.method == by_transposing else 2
    cdef Py_ssize_t a_cost = 4 if plan.whole.a.col == 1 else 8  # multiply-adds per element
    cdef Py_ssize_t b_cost = 6 if plan.whole.b.col == 1 else 12
    plan.rows, plan.cols = plan.whole.m, plan.whole.n
    for down in range(1, threads + 1):
        rows = min(plan.whole.m, round_up(ceil_div(plan.whole.m, down), row_unit))
        cols = round_up(ceil_div(plan.whole.n, threads // down), TILE_COLS)
        cost = rows * cols + b_cost * cols + a_cost * rows
        if cols < plan.whole.n:  # the kernels before and after this one give each thread rows
            cost += 16 * rows * cols // plan.whole.k
        if least < 0 or cost <= least:
            least, plan.rows, plan.cols = cost, rows, cols


cdef void run_rectangles(void* job, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Plan* plan = <Plan*>job
    cdef Py_ssize_t i, across = ceil_div(plan.whole.n, plan.cols)
    cdef Product p
    for i in range(first, last):
        p = part(&plan.whole, i // across * plan.rows, plan.rows, i % across * plan.cols, plan.cols)
        p.space += i * PACKING_SPACE  # there are no more rectangles than threads
        plan.method(&p, plan.depth)


cdef void gemm(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    const float* a, Py_ssize_t a_row, Py_ssize_t a_col,
    const float* b, Py_ssize_t b_row, Py_ssize_t b_col,
    float* c, Py_ssize_t c_row,
    bint accumulate, const float* bias, int activation, int threads, float* space,
) noexcept nogil:
    cdef Plan plan
    cdef float zero = 0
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
    if threads == 1:
        plan.method(&plan.whole, plan.depth)
    else:
        choose_rectangles(&plan, threads)
        share_out(run_rectangles, &plan, ceil_div(m, plan.rows) * ceil_div(n, plan.cols), threads)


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
