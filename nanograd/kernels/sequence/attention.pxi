# softmax(scale * Q K^T + mask) V, one head a thread and one block of queries at a time.
#
# A block's weights stay in the cache and are never stored, so memory grows with the length and
# not with its square; the backward pass computes them again. A causal block skips the keys that
# none of its queries may see. Operands are read through their strides, so the transposed views
# that split a tensor into heads cost no copy, and results are laid out so that joining the heads
# again costs none either.

cdef enum:
    BLOCK = 32  # queries

cdef struct Stack:  # matrices in the last two dimensions of an array; `data` is NULL for None
    char* data
    int ndim
    const npy_intp* shape
    const npy_intp* strides

cdef struct Attention:
    Stack q, k, v, mask, kept
    Py_ssize_t heads, queries, keys, key_width, value_width
    Py_ssize_t padded  # floats in a row of a block's weights
    float scale
    bint causal
    Stack out           # in the backward pass, its gradient
    Stack dq, dk, dv, dmask
    Py_ssize_t parts    # tasks that share a head
    Py_ssize_t room     # floats of `memory` for each thread
    float* memory


cdef Stack stack(ndarray x) noexcept:
    if x is None:
        return Stack(NULL, 0, NULL, NULL)
    return Stack(<char*>floats(x), x.ndim, x.shape, x.strides)


cdef Matrix head_of(Stack x, Py_ssize_t head) noexcept nogil:
    cdef Py_ssize_t axis, size = sizeof(float)
    if x.data == NULL:
        return Matrix(NULL, 0, 0)
    for axis in range(x.ndim - 3, -1, -1):
        x.data += head % x.shape[axis] * x.strides[axis]
        head //= x.shape[axis]
    return Matrix(<float*>x.data, x.strides[x.ndim - 2] // size, x.strides[x.ndim - 1] // size)


cdef list describe(Attention* a, q, k, v, mask, kept, float scale, bint causal):
    """Check the operands and fill in `a`, which is good for as long as the result is kept."""
    q, k, v = strided_array(q, "query"), strided_array(k, "key"), strided_array(v, "value")
    if min(q.ndim, k.ndim, v.ndim) < 2:
        raise ValueError("query, key and value must each have at least 2 dimensions.")
    cdef tuple batch = q.shape[:q.ndim - 2]
    a.queries, a.key_width = q.shape[len(batch)], q.shape[len(batch) + 1]
    a.keys, a.value_width = v.shape[v.ndim - 2], v.shape[v.ndim - 1]
    check_shape(k, "key", batch + (a.keys, a.key_width))
    check_shape(v, "value", batch + (a.keys, a.value_width))
    if mask is not None:
        mask = strided_array(mask, "mask")
        check_shape(mask, "mask", batch + (a.queries, a.keys))
    if kept is not None:
        kept = strided_array(kept, "kept")
        check_shape(kept, "kept", batch + (a.queries, a.keys))
    a.q, a.k, a.v, a.mask, a.kept = stack(q), stack(k), stack(v), stack(mask), stack(kept)
    a.heads, a.scale, a.causal = 1, scale, causal
    for size in batch:
        a.heads *= size
    a.padded = round_up(a.keys, 32) + 16  # rows a power of two apart would collide in the cache
    return [q, k, v, mask, kept]


cdef ndarray laid_out_like(ndarray x, Py_ssize_t width):
    """An empty (..., heads, length, width) whose heads lie side by side in memory if x's do."""
    cdef tuple shape = (<object>x).shape
    cdef int heads = x.ndim - 3, length = x.ndim - 2
    if heads < 0 or not 0 < x.strides[heads] < x.strides[length]:
        return empty(shape[:length + 1] + (width,))
    return empty(shape[:heads] + (shape[length], shape[heads], width)).swapaxes(heads, length)


cdef int attention_threads(const Attention* a) noexcept:
    return threads_for(<double>a.heads * a.queries * a.keys * (a.key_width + a.value_width + 30))


cdef void softmax_rows(
    float* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t n, Py_ssize_t seen
) noexcept nogil:
    """Row i becomes the softmax of its first seen + i scores, then zeros. All -inf gives zeros.

    Each pass covers all the rows, so that the processor overlaps their long chains of operations.
    """
    cdef float[BLOCK] tops, sums
    cdef Py_ssize_t i, j, end, whole
    cdef float* row
    cdef vec value, top, total
    for i in range(rows):
        row, end, top = x + i * stride, min(seen + i, n), splat(-INFINITY)
        whole = end // LANES * LANES
        if whole < end:
            store(row + whole, where(first_lanes(end - whole), load(row + whole), top))
        for j from 0 <= j < end by LANES:
            top = at_least(top, load(row + j))
        tops[i] = max(lane_max(top), -FLT_MAX)
    for i in range(rows):
        row, total = x + i * stride, splat(0)
        for j from 0 <= j < min(seen + i, n) by LANES:
            value = load(row + j) - splat(tops[i])
            # Smaller weights would only breed denormals.
            value = keep(~less(value, splat(-80)), exp_below_zero(at_least(value, splat(-80))))
            store(row + j, value)
            total += value
        sums[i] = lane_sum(total)
    for i in range(rows):
        row, end = x + i * stride, min(seen + i, n)
        total = splat(0 if sums[i] == 0 else 1 / sums[i])
        for j from 0 <= j < n by LANES:
            store(row + j, load(row + j) * total if j < end else splat(0))


cdef Py_ssize_t weigh(
    const Attention* a, Py_ssize_t head, Py_ssize_t first, Py_ssize_t rows,
    const float* packed_keys, float* weights,
) noexcept nogil:
    """Fill in the weights of a block of queries, and return how many keys the block can see."""
    cdef Py_ssize_t i, j, n = min(a.keys, first + rows) if a.causal else a.keys
    cdef Matrix q = from_row(head_of(a.q, head), first), mask = head_of(a.mask, head)
    multiply(
        rows, round_up(n, PANEL), a.key_width, q, packed_keys, a.key_width, weights, a.padded, False
    )
    for i in range(rows if mask.data != NULL else 0):
        for j in range(n):
            weights[i * a.padded + j] += mask.data[(first + i) * mask.row + j * mask.column]
    softmax_rows(weights, rows, a.padded, n, first + 1 if a.causal else n)
    return n


cdef void drop(
    const Attention* a, Py_ssize_t head, Py_ssize_t first, Py_ssize_t rows, Py_ssize_t n, float* x
) noexcept nogil:
    """Multiply a block by its dropout factors, if there are any."""
    cdef Py_ssize_t i, j
    cdef Matrix kept = head_of(a.kept, head)
    if kept.data != NULL:
        for i in range(rows):
            for j in range(n):
                x[i * a.padded + j] *= kept.data[(first + i) * kept.row + j * kept.column]


cdef void fetch_next(
    const Attention* a, Stack x, Py_ssize_t head, Py_ssize_t first, Py_ssize_t rows
) noexcept nogil:
    """Ask for some rows of the next head. They lie too far apart for the processor to guess."""
    cdef Matrix m = head_of(x, min(head + 1, a.heads - 1))
    cdef Py_ssize_t i, j, width = x.shape[x.ndim - 1]
    for i in range(first, min(first + rows, x.shape[x.ndim - 2])):
        for j from 0 <= j < width by 16:
            prefetch(m.data + i * m.row + j * m.column)


cdef void attend(const Attention* a, Py_ssize_t head, Py_ssize_t part, float* work) noexcept nogil:
    """The output for one head's blocks number part, part + parts, part + 2 * parts, ..."""
    cdef Py_ssize_t rows, n, first = part * BLOCK, width = a.value_width
    cdef Matrix out = head_of(a.out, head)
    cdef float* keys = work + BLOCK * a.padded
    cdef float* values = keys + packed_size(a.key_width, a.keys)
    pack(transposed(head_of(a.k, head)), a.key_width, a.keys, a.scale, keys)
    pack(head_of(a.v, head), a.keys, width, 1, values)
    while first < a.queries:
        rows = min(<Py_ssize_t>BLOCK, a.queries - first)
        fetch_next(a, a.q, head, first, rows)
        fetch_next(a, a.k, head, first, rows)
        n = weigh(a, head, first, rows, keys, work)
        fetch_next(a, a.v, head, first, rows)
        fetch_next(a, a.out, head, first, rows)
        drop(a, head, first, rows, n, work)
        multiply(
            rows, width, n, Matrix(work, a.padded, 1), values, a.keys,
            from_row(out, first).data, out.row, False,
        )
        first += a.parts * BLOCK


cdef void attend_each(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef const Attention* a = <Attention*>job
    cdef Py_ssize_t task
    for task in range(first, last):
        attend(a, task // a.parts, task % a.parts, a.memory + thread * a.room)


cdef int run_heads(Task task, Attention* a, int threads) except -1:
    cdef ndarray memory = scratch(threads * a.room)
    a.memory = floats(memory)
    with nogil:
        share_out(task, a, a.heads * a.parts, threads)
    return 0


def attention_forward(q, k, v, mask, kept, float scale, bint causal):
    """`mask` is added to the scores and `kept` multiplies the weights; either may be None."""
    cdef Attention a
    operands = describe(&a, q, k, v, mask, kept, scale, causal)
    cdef ndarray out = laid_out_like(operands[0], a.value_width)
    cdef int threads = attention_threads(&a)
    a.out, a.parts = stack(out), threads if a.heads % threads and a.queries > 2 * BLOCK else 1
    a.room = (
        BLOCK * a.padded + packed_size(a.key_width, a.keys) + packed_size(a.keys, a.value_width)
    )
    run_heads(attend_each, &a, threads)
    return out


cdef void softmax_row_backward(const float* weights, float* grad, Py_ssize_t n) noexcept nogil:
    """Turn the gradient of a row of weights into that of its scores: w (g - w . g)."""
    cdef Py_ssize_t j
    cdef vec dot = splat(0)
    for j from 0 <= j < n by LANES:
        dot += load(weights + j) * load_upto(grad + j, n - j)
    dot = splat(lane_sum(dot))
    for j from 0 <= j < n by LANES:
        store(grad + j, load(weights + j) * (load(grad + j) - dot))


cdef void attend_backward(const Attention* a, Py_ssize_t head, float* work) noexcept nogil:
    cdef Matrix grad = head_of(a.out, head), dmask = head_of(a.dmask, head)
    cdef Matrix dq = head_of(a.dq, head), dk = head_of(a.dk, head), dv = head_of(a.dv, head)
    cdef Py_ssize_t first, rows, n, i, key_width = a.key_width, width = a.value_width
    cdef Matrix q = head_of(a.q, head), k = head_of(a.k, head)
    cdef Matrix weights = Matrix(work, a.padded, 1)
    cdef Matrix dscores = Matrix(work + BLOCK * a.padded, a.padded, 1)
    cdef float* keys_transposed = work + 2 * BLOCK * a.padded
    cdef float* values_transposed = keys_transposed + packed_size(key_width, a.keys)
    cdef float* keys = values_transposed + packed_size(width, a.keys)
    cdef float* row
    cdef float* block = keys + packed_size(a.keys, key_width)
    pack(transposed(k), key_width, a.keys, a.scale, keys_transposed)
    pack(transposed(head_of(a.v, head)), width, a.keys, 1, values_transposed)
    pack(k, a.keys, key_width, a.scale, keys)
    for i in range(a.keys):
        memset(from_row(dk, i).data, 0, key_width * sizeof(float))
        memset(from_row(dv, i).data, 0, width * sizeof(float))
    for first from 0 <= first < a.queries by BLOCK:
        rows = min(<Py_ssize_t>BLOCK, a.queries - first)
        fetch_next(a, a.q, head, first, rows)
        fetch_next(a, a.k, head, first, rows)
        n = weigh(a, head, first, rows, keys_transposed, weights.data)
        fetch_next(a, a.v, head, first, rows)
        fetch_next(a, a.out, head, first, rows)
        # dweights = grad V^T, which goes back through dropout and softmax to become dscores.
        multiply(
            rows, round_up(n, PANEL), width, from_row(grad, first), values_transposed, width,
            dscores.data, a.padded, False,
        )
        drop(a, head, first, rows, n, dscores.data)
        for i in range(rows):
            row = from_row(dscores, i).data
            softmax_row_backward(from_row(weights, i).data, row, n)
            if dmask.data != NULL:
                memcpy(from_row(dmask, first + i).data, row, n * sizeof(float))
        # dQ = scale dscores K;  dK += scale dscores^T Q;  dV += weights^T grad.
        multiply(rows, key_width, n, dscores, keys, a.keys, from_row(dq, first).data, dq.row, False)
        fetch_next(a, a.dq, head, first, rows)
        fetch_next(a, a.dk, head, first, rows)
        pack(from_row(q, first), rows, key_width, a.scale, block)
        multiply(n, key_width, rows, transposed(dscores), block, rows, dk.data, dk.row, True)
        drop(a, head, first, rows, n, weights.data)
        fetch_next(a, a.dv, head, first, rows)
        pack(from_row(grad, first), rows, width, 1, block)
        multiply(n, width, rows, transposed(weights), block, rows, dv.data, dv.row, True)


cdef void attend_backward_each(
    void* job, Py_ssize_t first, Py_ssize_t last, int thread
) noexcept nogil:
    cdef const Attention* a = <Attention*>job
    cdef Py_ssize_t head
    for head in range(first, last):
        attend_backward(a, head, a.memory + thread * a.room)


def attention_backward(grad, q, k, v, mask, kept, float scale, bint causal, bint of_mask):
    """The gradients of q, k and v, and that of the mask if `of_mask`, or else None."""
    cdef Attention a
    operands = describe(&a, q, k, v, mask, kept, scale, causal)
    cdef tuple rows = operands[0].shape[:a.q.ndim - 1]
    grad = strided_array(grad, "grad")
    check_shape(grad, "grad", rows + (a.value_width,))
    dq, dk, dv = [laid_out_like(x, x.shape[x.ndim - 1]) for x in operands[:3]]
    dmask = zeros(rows + (a.keys,)) if of_mask else None
    a.out, a.dq, a.dk, a.dv, a.dmask = stack(grad), stack(dq), stack(dk), stack(dv), stack(dmask)
    a.parts, a.room = 1, (
        2 * BLOCK * a.padded + packed_size(a.key_width + a.value_width, a.keys)
        + packed_size(a.keys, a.key_width) + packed_size(BLOCK, max(a.key_width, a.value_width))
    )
    run_heads(attend_backward_each, &a, attention_threads(&a))
    return dq, dk, dv, dmask
