# The distances between two sets of rows, and their gradient.
#
# The loops are those of a matrix product, with a difference in place of one factor, so no array
# of differences is ever made. The usual shortcut, |a|^2 + |b|^2 - 2 a.b, is a true matrix product,
# but it loses the digits of points that lie close together.

cdef enum:
    TALL = 4  # a tile of the result, in rows and vectors, stays in registers
    WIDE = REGISTERS // 8
    DEEP = 64  # terms that are summed before they join the result

cdef struct Pairs:  # out[i, j] = the sum over k of a term made of left[i, k] and right[k, j]
    bint squares, gradient
    Py_ssize_t rows, depth, columns
    const float* left
    const float* right
    const float* points  # for the gradient, of the shape of `out`
    float* out


cdef inline void pair_tile(
    Pairs p, const vec* block, Py_ssize_t row, Py_ssize_t column, Py_ssize_t start, bint squares,
    bint gradient,
) noexcept nogil:
    cdef vec[TALL][WIDE] total, point
    cdef vec left, d
    cdef Py_ssize_t[TALL] rows
    cdef Py_ssize_t i, j, k, at, room = p.columns - column
    for i in range(TALL):
        rows[i] = min(row + i, p.rows - 1)
        for j in range(WIDE):
            total[i][j] = splat(0)
            if gradient:
                at = rows[i] * p.columns + column + j * LANES
                point[i][j] = load_upto(p.points + at, room - j * LANES)
    for k in range(start, min(start + DEEP, p.depth)):
        for i in range(TALL):
            left = splat(p.left[rows[i] * p.depth + k])
            for j in range(WIDE):
                d = (point[i][j] if gradient else left) - block[(k - start) * WIDE + j]
                if not gradient:
                    total[i][j] += d * d if squares else vabs(d)
                elif squares:
                    total[i][j] += left * d
                else:
                    total[i][j] += keep(less(splat(0), d), left) - keep(less(d, splat(0)), left)
    for i in range(TALL):
        for j in range(WIDE):
            if row + i < p.rows:
                at = rows[i] * p.columns + column + j * LANES
                d = load_upto(p.out + at, room - j * LANES) if start else splat(0)
                store_upto(p.out + at, total[i][j] + d, room - j * LANES)


cdef void pair_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Pairs p = (<Pairs*>job)[0]
    cdef vec[DEEP * WIDE] block  # of `right`, which every tile in a column reads
    cdef Py_ssize_t start, column, row, j, k
    for start from 0 <= start < max(p.depth, 1) by DEEP:
        for column from 0 <= column < p.columns by WIDE * LANES:
            for k in range(start, min(start + DEEP, p.depth)):
                for j in range(WIDE):
                    block[(k - start) * WIDE + j] = load_upto(
                        p.right + k * p.columns + column + j * LANES, p.columns - column - j * LANES
                    )
            for row from first * TALL <= row < last * TALL by TALL:
                if p.gradient and p.squares:
                    pair_tile(p, block, row, column, start, True, True)
                elif p.gradient:
                    pair_tile(p, block, row, column, start, False, True)
                elif p.squares:
                    pair_tile(p, block, row, column, start, True, False)
                else:
                    pair_tile(p, block, row, column, start, False, False)


def pair_sums(left, right, bint squares, points=None):
    """The sum over k of d^2, or else |d|, for d = left[i, k] - right[k, j].

    Given `points`, the sum of left[i, k] times d, or else its sign, for d = points[i, j] -
    right[k, j].
    """
    cdef ndarray a = float_array(left, "left", 2), b = float_array(right, "right", 2)
    check_shape(b, "right", (a.shape[1], b.shape[1]))
    cdef tuple shape = (a.shape[0], b.shape[1])
    cdef ndarray c = None if points is None else shaped(points, "points", shape), out = empty(shape)
    cdef Pairs p = Pairs(
        squares, c is not None, a.shape[0], a.shape[1], b.shape[1],
        floats(a), floats(b), floats(c), floats(out),
    )
    with nogil:
        share_out(
            pair_rows, &p, ceil_div(p.rows, TALL), threads_for(2.0 * p.rows * p.depth * p.columns)
        )
    return out
