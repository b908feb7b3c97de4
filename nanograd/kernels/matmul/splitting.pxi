# The part of gemm.pyx that divides a product among threads.

cdef inline bint is_one_block(const Plan* plan, Py_ssize_t cols) noexcept nogil:
    return plan.whole.k <= plan.depth and plan.whole.k * cols <= B_BLOCK


cdef inline bint slices_columns(const Plan* plan, Py_ssize_t cols) noexcept nogil:
    return not is_one_block(plan, cols) and plan.whole.a.col == 1 and cols >= 3 * TILE_COLS


cdef void choose_rectangles(Plan* plan, int threads) noexcept nogil:
    """Cut C into a rectangle per thread, so that the largest costs least, packing included."""
    cdef Py_ssize_t down, rows, cols, share, cost, least = -1
    cdef Py_ssize_t row_unit = TILE_COLS if plan.method == by_transposing else 2
    cdef Py_ssize_t a_cost = 4 if plan.whole.a.col == 1 else 8  # multiply-adds per element
    cdef Py_ssize_t b_cost = 6 if plan.whole.b.col == 1 else 12
    plan.rows, plan.cols = plan.whole.m, plan.whole.n
    for down in range(1, threads + 1):
        rows = min(plan.whole.m, round_up(ceil_div(plan.whole.m, down), row_unit))
        cols = round_up(ceil_div(plan.whole.n, threads // down), TILE_COLS)
        share = ceil_div(plan.whole.n, threads // down) if slices_columns(plan, cols) else cols
        cost = rows * share + b_cost * share + a_cost * rows
        if cols < plan.whole.n:  # the kernels before and after this one give each thread rows
            cost += 16 * rows * cols // plan.whole.k
        if least < 0 or cost <= least:
            least, plan.rows, plan.cols = cost, rows, cols


cdef void choose_slices(Plan* plan) noexcept nogil:
    """Cut a rectangle in the way that packs nothing twice, if there is one."""
    plan.slice_rows, plan.slice_cols = plan.rows, plan.cols
    if plan.method == by_tiles and plan.rows > FEW_ROWS:
        if is_one_block(plan, plan.cols):
            plan.slice_rows = 2 * TILE_ROWS
        elif slices_columns(plan, plan.cols):
            plan.slice_cols = TILE_COLS
    plan.slices = ceil_div(plan.rows, plan.slice_rows) * ceil_div(plan.cols, plan.slice_cols)


cdef void run_slices(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Plan* plan = <Plan*>job
    cdef Py_ssize_t i, start, count, across = ceil_div(plan.whole.n, plan.cols)
    cdef Product p
    for i in range(first // plan.slices, ceil_div(last, plan.slices)):
        p = part(&plan.whole, i // across * plan.rows, plan.rows, i % across * plan.cols, plan.cols)
        start = max(first - i * plan.slices, 0)
        count = last - i * plan.slices - start
        if plan.slice_rows < plan.rows:
            p = part(&p, start * plan.slice_rows, count * plan.slice_rows, 0, p.n)
        else:
            p = part(&p, 0, p.m, start * plan.slice_cols, count * plan.slice_cols)
        p.space += thread * PACKING_SPACE
        if p.m > 0 and p.n > 0:  # the last rectangle may be short of slices
            plan.method(&p, plan.depth)
