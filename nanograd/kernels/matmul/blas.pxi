# The part of dense.pyx that hands large products to NumPy's BLAS, on baseline and scalar builds.
#
# Our tiles are as fast as a BLAS only where they use the whole processor. With four lanes or one,
# the BLAS wins several times over: it picks its instructions as it runs, and Apple's has a matrix
# unit. We reach it through the C loop behind np.matmul, which needs no GIL.
#
# The BLAS has threads of its own, which would spin on the cores that ours need. So it is held to
# one thread meanwhile, and our threads share out blocks of the product. The blocks depend on the
# shape alone, so the result has the same bits for any number of threads.

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/resource.h>
    static int is_limited(int resource) {
        struct rlimit limit;
        return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
    }
    #define memory_is_limited() (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
    #else
    #define memory_is_limited() 0
    #endif
    """
    bint memory_is_limited()

ctypedef void (*Loop)(char** arrays, npy_intp* sizes, npy_intp* steps, void*) noexcept nogil
ctypedef int (*GetThreads)() noexcept nogil
ctypedef void (*SetThreads)(int) noexcept nogil

cdef enum:
    MOST_POOLS = 4  # SciPy and others may each have loaded a BLAS too

cdef struct Pool:
    GetThreads get
    SetThreads set
    int threads  # what to give back

cdef struct Blocks:
    Py_ssize_t m, n, k, rows, cols  # the last two of one block
    const float* a
    Py_ssize_t a_row, a_col
    const float* b
    Py_ssize_t b_row, b_col
    float* c
    const float* bias
    int activation

cdef Loop numpy_matmul = NULL
cdef Pool[MOST_POOLS] pools
cdef int pool_count = 0, holders = 0


cdef int find_blas() except -1:
    global numpy_matmul, pool_count
    from numpy import matmul

    from nanograd.kernels.runtime.blas import thread_controls

    controls = thread_controls()
    if controls is None or len(controls) > MOST_POOLS:
        return 0
    for getter, setter in controls:
        pools[pool_count] = Pool(<GetThreads><size_t>getter, <SetThreads><size_t>setter, 1)
        pool_count += 1
    cdef int float32 = matmul.types.index("ff->f")
    numpy_matmul = <Loop><void*>(<cnp.ufunc>matmul).functions[float32]
    return 0


if LANES <= 4:
    find_blas()


cdef bint hold_blas(Py_ssize_t m, Py_ssize_t n, Py_ssize_t k) noexcept:
    """Whether products of these sizes, in any order, go to the BLAS. If so, release it later."""
    global holders
    if numpy_matmul == NULL or min(m, n, k) < max(<int>LANES, 2) or 1.0 * m * n * k < 8192 * LANES:
        return False
    if memory_is_limited():  # OpenBLAS ends the process when it is refused memory
        return False
    cdef int i
    holders += 1  # several Python threads may be here at once
    for i in range(pool_count if holders == 1 else 0):
        pools[i].threads = pools[i].get()
        pools[i].set(1)
    return True


cdef void release_blas(bint held) noexcept:
    global holders
    cdef int i
    holders -= held
    for i in reversed(range(pool_count if held and holders == 0 else 0)):
        pools[i].set(pools[i].threads)


cdef inline bint suits_blas(
    Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t row, Py_ssize_t col
) noexcept nogil:
    """A BLAS takes whole rows or whole columns that follow each other without overlap."""
    return (col == 1 and row >= cols) or (row == 1 and col >= rows)


cdef void multiply_blocks(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Blocks* p = <Blocks*>job
    cdef Py_ssize_t block, i, j, rows, cols, across = ceil_div(p.n, p.cols)
    cdef (char*)[3] matrices
    cdef npy_intp[4] sizes
    cdef npy_intp[9] steps = [0, 0, 0, p.a_row, p.a_col, p.b_row, p.b_col, p.n, 1]
    cdef float* c
    for i in range(9):
        steps[i] *= sizeof(float)
    for block in range(first, last):
        i, j = block // across * p.rows, block % across * p.cols
        rows, cols, c = min(p.rows, p.m - i), min(p.cols, p.n - j), p.c + i * p.n + j
        matrices[:] = [<char*>(p.a + i * p.a_row), <char*>(p.b + j * p.b_col), <char*>c]
        sizes[:] = [1, rows, p.k, cols]
        numpy_matmul(matrices, sizes, steps, NULL)
        if p.bias or p.activation != IDENTITY:
            for i in range(rows):
                finish_row(c + i * p.n, cols, p.bias + j if p.bias else NULL, p.activation)


cdef inline void finish_row(
    float* c, Py_ssize_t n, const float* bias, int activation
) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec total
    for j from 0 <= j < n by LANES:
        total = load_upto(c + j, n - j)
        if bias:
            total += load_upto(bias + j, n - j)
        store_upto(c + j, activate(activation, total), n - j)


cdef inline void product(
    bint blas, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    const float* a, Py_ssize_t a_row, Py_ssize_t a_col,
    const float* b, Py_ssize_t b_row, Py_ssize_t b_col,
    float* c, bint accumulate, const float* bias, int activation, int threads, float* space,
) noexcept nogil:
    """What gemm does, for a contiguous C. `blas` is from hold_blas, and cannot `accumulate`."""
    if not (LANES <= 4 and blas and suits_blas(m, k, a_row, a_col)
            and suits_blas(k, n, b_row, b_col)):
        gemm(
            m, n, k, a, a_row, a_col, b, b_row, b_col, c, n,
            accumulate, bias, activation, threads, space,
        )
        return
    cdef Blocks p = Blocks(m, n, k, m, n, a, a_row, a_col, b, b_row, b_col, c, bias, activation)
    cdef Py_ssize_t count = 1
    # Each block packs its operands again, so the more blocks there are, the larger they must be.
    while max(p.rows, p.cols) >= 96 * count and 1.0 * p.rows * p.cols * k >= 2e6:
        if p.rows >= p.cols:
            p.rows = round_up(ceil_div(p.rows, 2), 16)
        else:
            p.cols = round_up(ceil_div(p.cols, 2), 16)
        count *= 2
    share_out(multiply_blocks, &p, ceil_div(m, p.rows) * ceil_div(n, p.cols), threads)


def lanes():
    """How many floats a vector of this build holds."""
    return LANES


def uses_blas():
    return numpy_matmul != NULL
