# The vector type of vec.h. Cython is told that it is a float, so that + - * / pass through to C,
# where they act on all lanes. Make constants with splat(), and compare with less() and its kin.

cdef extern from "vec.h" nogil:
    ctypedef float vec
    ctypedef float unaligned_vec  # a vec that may lie wherever a float may
    ctypedef int ivec  # int32 lanes. A mask has all bits set in true lanes; use & | ~ on it.

    enum:
        LANES      # floats in a vec: 1, 4, 8 or 16
        REGISTERS  # vecs that the processor holds at once: 16 or 32

    vec splat(float x)  # x in every lane
    ivec isplat(int x)
    vec lane_numbers()  # 0, 1, 2, ...

    # No alignment is needed. The `upto` forms touch min(n, LANES) floats; other lanes load as 0.
    vec load(const float* p)
    vec load_upto(const float* p, Py_ssize_t n)
    void store(float* p, vec v)
    void store_upto(float* p, vec v, Py_ssize_t n)
    void prefetch(const float* p)
    void prefetch_to_write(const float* p)  # also takes the cache line from other cores

    ivec less(vec a, vec b)
    ivec less_equal(vec a, vec b)
    ivec equal(vec a, vec b)
    ivec is_nan(vec a)
    ivec first_lanes(Py_ssize_t n)
    vec where(ivec mask, vec a, vec b)
    vec keep(ivec mask, vec a)  # where(mask, a, 0)

    vec vabs(vec a)
    vec vsqrt(vec a)
    vec vmax(vec a, vec b)  # NaN if either is
    vec vmin(vec a, vec b)
    vec at_least(vec x, vec low)  # cheaper: NaN if x is
    vec at_most(vec x, vec high)

    float lane_sum(vec v)
    float lane_max(vec v)  # NaN if any lane is
    float lane_min(vec v)
    void transpose(vec* rows)  # a LANES x LANES square, in place

    ivec bits(vec v)
    vec from_bits(ivec i)
    vec to_float(ivec i)


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t round_up(Py_ssize_t a, Py_ssize_t multiple) noexcept nogil:
    return ceil_div(a, multiple) * multiple
