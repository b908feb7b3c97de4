# The time loop of an RNN, LSTM or GRU. The formulas are in autograd/ops/recurrent.py.
#
# Only the product with the previous state has to wait for the step before, so that alone is done
# here, with weights that are packed once for the whole sequence. The products with the inputs,
# and the weights' gradients, are large matmuls over all steps, which the op does.
#
# Sequences in a batch never meet, so each thread takes some of them from start to end. When
# they are too few, the threads share out the units instead and meet after every step.

cdef enum Cell:
    RNN_TANH, RNN_RELU, LSTM, GRU

cdef struct Recurrence:
    Cell cell
    Py_ssize_t steps, batch, units, gate_count
    float* weights      # packed
    const float* bias_ih
    const float* bias_hh
    float* h0
    float* c0
    float* h            # steps x batch x units
    float* gates        # steps x batch x gate_count * units: W_ih x, and then the gates' values
    float* memo         # like h: an LSTM's c, or a GRU's W_hn h + b_hn
    const float* grad   # like h
    float* d_ih         # like gates: the gradient of W_ih x + b_ih
    float* d_hh         # that of W_hh h + b_hh, which is the same memory except in a GRU
    float* dh           # batch x units: the gradients that pass from step to step
    float* dc

cdef struct Share:  # the part of a step that one thread does
    Py_ssize_t first_row, end_row, first_unit, end_unit

ctypedef void (*Step)(const Recurrence*, Py_ssize_t, Share) noexcept nogil


cdef inline vec gate_input(
    const Recurrence* r, const float* gates, Py_ssize_t j, Py_ssize_t n
) noexcept nogil:
    return load_upto(gates + j, n) + load(r.bias_ih + j) + load(r.bias_hh + j)


cdef inline void prefetch_gates(const Recurrence* r, const float* first) noexcept nogil:
    """The next step's rows lie far away, and can arrive while this step's gates are computed."""
    cdef Py_ssize_t gate
    for gate in range(r.gate_count):
        prefetch(first + gate * r.units)


cdef inline vec flush(vec x) noexcept nogil:
    """A gradient that fades over many steps would end as a denormal, and those are slow."""
    return keep(~less(vabs(x), splat(FLT_MIN)), x)


cdef void forward_step(const Recurrence* r, Py_ssize_t t, Share s) noexcept nogil:
    cdef Py_ssize_t units = r.units, width = r.gate_count * units, per_step = r.batch * units
    cdef Py_ssize_t row, gate, j, n, at, first = t * r.batch + s.first_row
    cdef const float* h_before = r.h + (t - 1) * per_step if t else r.h0
    cdef const float* c_before = r.memo + (t - 1) * per_step if t else r.c0
    cdef float* h = r.h + t * per_step
    cdef float* memo = r.memo + t * per_step
    cdef float* gates
    cdef bint apart
    cdef vec i, f, g, o, c, reset, z, hn, new
    for gate in range(r.gate_count):
        apart = r.cell == GRU and gate == 2  # the reset gate multiplies this product alone
        gates = r.memo + first * units if apart else r.gates + first * width + gate * units
        multiply(
            s.end_row - s.first_row, s.end_unit - s.first_unit, units,
            Matrix(<float*>h_before + s.first_row * units, units, 1),
            r.weights + gate * packed_size(units, units) + s.first_unit * units, units,
            gates + s.first_unit, units if apart else width, not apart,
        )
    for row in range(s.first_row, s.end_row):
        gates = r.gates + (t * r.batch + row) * width
        for j from s.first_unit <= j < s.end_unit by LANES:
            n, at = s.end_unit - j, row * units + j
            prefetch_gates(r, gates + r.batch * width + j)
            prefetch_to_write(h + per_step + at)
            prefetch_to_write(memo + per_step + at)
            if r.cell == LSTM:
                i = vsigmoid(gate_input(r, gates, j, n))
                f = vsigmoid(gate_input(r, gates, units + j, n))
                g = vtanh(gate_input(r, gates, 2 * units + j, n))
                o = vsigmoid(gate_input(r, gates, 3 * units + j, n))
                c = flush(f * load_upto(c_before + at, n) + i * g)
                store_upto(gates + j, i, n)
                store_upto(gates + units + j, f, n)
                store_upto(gates + 2 * units + j, g, n)
                store_upto(gates + 3 * units + j, o, n)
                store_upto(memo + at, c, n)
                new = o * vtanh(c)
            elif r.cell == GRU:
                reset = vsigmoid(gate_input(r, gates, j, n))
                z = vsigmoid(gate_input(r, gates, units + j, n))
                hn = load_upto(memo + at, n) + load(r.bias_hh + 2 * units + j)
                g = load_upto(gates + 2 * units + j, n) + load(r.bias_ih + 2 * units + j)
                g = vtanh(g + reset * hn)
                store_upto(gates + j, reset, n)
                store_upto(gates + units + j, z, n)
                store_upto(gates + 2 * units + j, g, n)
                store_upto(memo + at, hn, n)
                new = g + z * (load_upto(h_before + at, n) - g)
            else:
                new = activate(TANH if r.cell == RNN_TANH else RELU, gate_input(r, gates, j, n))
            store_upto(h + at, new, n)


cdef void backward_step(const Recurrence* r, Py_ssize_t done, Share s) noexcept nogil:
    """Step number `done` from the end. One step past the start leaves h0's gradient in dh."""
    cdef Py_ssize_t units = r.units, width = r.gate_count * units, per_step = r.batch * units
    cdef Py_ssize_t row, j, n, at, now, first, t = r.steps - 1 - done
    if done:
        multiply(
            s.end_row - s.first_row, s.end_unit - s.first_unit, width,
            Matrix(r.d_hh + ((t + 1) * r.batch + s.first_row) * width, width, 1),
            r.weights + s.first_unit * width, width,
            r.dh + s.first_row * units + s.first_unit, units, r.cell == GRU,
        )
    if t < 0:
        return
    cdef const float* h_before = r.h + (t - 1) * per_step if t else r.h0
    cdef const float* c_before = r.memo + (t - 1) * per_step if t else r.c0
    cdef vec dh, dc, i, f, g, o, tanh_c, reset, z
    cdef vec[4] d  # the gradient of each gate's input
    for row in range(s.first_row, s.end_row):
        for j from s.first_unit <= j < s.end_unit by LANES:
            n, at = s.end_unit - j, row * units + j
            now, first = t * per_step + at, (t * r.batch + row) * width + j
            prefetch_gates(r, r.gates + first - r.batch * width)
            prefetch_gates(r, r.d_ih + first - r.batch * width)
            prefetch(r.grad + now - per_step)
            prefetch(r.memo + now - 2 * per_step)
            dh = flush(load_upto(r.grad + now, n) + load_upto(r.dh + at, n))
            if r.cell == LSTM:
                i, f = load_upto(r.gates + first, n), load_upto(r.gates + first + units, n)
                g = load_upto(r.gates + first + 2 * units, n)
                o = load_upto(r.gates + first + 3 * units, n)
                tanh_c = vtanh(load_upto(r.memo + now, n))
                dc = load_upto(r.dc + at, n) + activation_gradient(TANH, tanh_c, dh * o)
                store_upto(r.dc + at, flush(dc * f), n)
                d[0] = activation_gradient(SIGMOID, i, dc * g)
                d[1] = activation_gradient(SIGMOID, f, dc * load_upto(c_before + at, n))
                d[2] = activation_gradient(TANH, g, dc * i)
                d[3] = activation_gradient(SIGMOID, o, dh * tanh_c)
                store_gates(r.d_ih + first, d, 4, units, n)
            elif r.cell == GRU:
                reset, z = load_upto(r.gates + first, n), load_upto(r.gates + first + units, n)
                g = load_upto(r.gates + first + 2 * units, n)
                store_upto(r.dh + at, dh * z, n)
                d[2] = activation_gradient(TANH, g, dh * (splat(1) - z))
                d[1] = activation_gradient(SIGMOID, z, dh * (load_upto(h_before + at, n) - g))
                d[0] = activation_gradient(SIGMOID, reset, d[2] * load_upto(r.memo + now, n))
                store_gates(r.d_ih + first, d, 3, units, n)
                d[2] *= reset
                store_gates(r.d_hh + first, d, 3, units, n)
            else:
                g = load_upto(r.h + now, n)
                d[0] = activation_gradient(TANH if r.cell == RNN_TANH else RELU, g, dh)
                store_gates(r.d_ih + first, d, 1, units, n)


cdef inline void store_gates(
    float* out, const vec* values, int count, Py_ssize_t units, Py_ssize_t n
) noexcept nogil:
    cdef int gate
    for gate in range(count):
        store_upto(out + gate * units, values[gate], n)


cdef struct Pass:
    const Recurrence* r
    Step step
    Py_ssize_t count, rows  # steps, and sequences in a task


cdef void run_sequences(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Pass* p = <Pass*>job
    cdef Py_ssize_t t, row, end = min(last * p.rows, p.r.batch)
    for row from first * p.rows <= row < end by 96:  # more rows at once would leave the cache
        for t in range(p.count):
            p.step(p.r, t, Share(row, min(row + 96, end), 0, p.r.units))


cdef void run_steps(const Recurrence* r, Step step, Py_ssize_t count, int threads) noexcept nogil:
    cdef Py_ssize_t t, part, size, work = r.batch * r.gate_count * r.units * r.units
    if r.batch < 4 * threads and threads > 1 and (r.batch < threads or work > 2e5):
        # With so few rows, reading a weight costs as much as several multiply-adds do.
        if threads_for(<double>work / r.batch * max(r.batch, 4)) > 1:
            size = round_up(ceil_div(r.units, threads), PANEL)
            for t in range(count):
                for part in prange(ceil_div(r.units, size), num_threads=threads, schedule="static"):
                    step(r, t, Share(0, r.batch, part * size, min((part + 1) * size, r.units)))
            return
        threads = 1
    cdef Pass whole = Pass(r, step, count, min(ceil_div(r.batch, threads), <Py_ssize_t>TILE_ROWS))
    share_out(run_sequences, &whole, ceil_div(r.batch, max(whole.rows, 1)), threads)


cdef int measure(Recurrence* r, str cell, ndarray gates, ndarray weight) except -1:
    """Fill in the sizes, and return the number of threads to use."""
    r.cell = <Cell><int>("tanh", "relu", "lstm", "gru").index(cell)
    r.gate_count = 4 if r.cell == LSTM else 3 if r.cell == GRU else 1
    r.steps, r.batch, r.units = gates.shape[0], gates.shape[1], weight.shape[1]
    if r.steps == 0:
        raise ValueError("A sequence must have at least one step.")
    check_shape(weight, "weight_hh", (r.gate_count * r.units, r.units))
    check_shape(gates, "gates", (r.steps, r.batch, r.gate_count * r.units))
    r.gates = floats(gates)
    return threads_for(<double>r.steps * r.batch * r.gate_count * r.units * (r.units + 30))


def recurrent_forward(str cell, projected, weight_hh, bias_ih, bias_hh, h0, c0):
    """Run "tanh", "relu", "lstm" or "gru" cells. `projected` is W_ih x, and is overwritten.

    Returns every step's h, followed for an LSTM by the last c; then `gates` and `memo`, which
    the backward pass needs. Only an LSTM reads c0.
    """
    cdef Recurrence r
    cdef ndarray gates = float_array(projected, "projected", 3)
    cdef ndarray weight = float_array(weight_hh, "weight_hh", 2)
    if not (<object>gates).flags.writeable:
        raise ValueError("projected must be writable.")
    cdef int threads = measure(&r, cell, gates, weight)
    cdef Py_ssize_t gate, units = r.units, width = r.gate_count * units
    cdef ndarray biases = zeros((2, width + LANES))  # room to load whole vectors
    biases[0, :width] = shaped(bias_ih, "bias_ih", (width,))
    biases[1, :width] = shaped(bias_hh, "bias_hh", (width,))
    h0 = shaped(h0, "h0", (r.batch, units))
    c0 = shaped(c0, "c0", (r.batch, units)) if r.cell == LSTM else None
    cdef ndarray out = empty((r.steps + (r.cell == LSTM), r.batch, units))
    cdef ndarray memo = empty((r.steps, r.batch, units)) if r.gate_count > 1 else out
    cdef ndarray packed = scratch(r.gate_count * packed_size(units, units))
    r.h0, r.c0, r.h, r.memo = floats(h0), floats(c0), floats(out), floats(memo)
    r.weights, r.bias_ih, r.bias_hh = floats(packed), floats(biases), floats(biases) + width + LANES
    cdef Matrix w = Matrix(floats(weight), units, 1)
    check_room_for_prange()
    with nogil:
        for gate in prange(r.gate_count, num_threads=threads, schedule="static"):
            pack(
                transposed(from_row(w, gate * units)), units, units, 1,
                r.weights + gate * packed_size(units, units),
            )
        run_steps(&r, forward_step, r.steps, threads)
    if r.cell == LSTM:
        out[r.steps] = memo[r.steps - 1]
    return (out, gates, memo) if r.gate_count > 1 else (out, gates, None)


def recurrent_backward(str cell, grad, out, gates, memo, weight_hh, h0, c0):
    """The gradients of W_ih x + b_ih and of W_hh h + b_hh at every step, of h0, and of c0."""
    cdef Recurrence r
    cdef ndarray weight = float_array(weight_hh, "weight_hh", 2)
    gates = float_array(gates, "gates", 3)
    cdef int threads = measure(&r, cell, gates, weight)
    cdef Py_ssize_t panel, units = r.units, width = r.gate_count * units
    cdef tuple state = (r.batch, units), states = (r.steps + (r.cell == LSTM), r.batch, units)
    grad, out = shaped(grad, "grad", states), shaped(out, "out", states)
    h0 = shaped(h0, "h0", state)
    c0 = shaped(c0, "c0", state) if r.cell == LSTM else None
    memo = shaped(memo, "memo", (r.steps, r.batch, units)) if r.gate_count > 1 else out
    cdef ndarray d_ih = empty_like(gates), d_hh = empty_like(gates) if r.cell == GRU else d_ih
    cdef ndarray dh = zeros(state), dc = grad[r.steps].copy() if r.cell == LSTM else None
    cdef ndarray packed = scratch(packed_size(width, units))
    r.h0, r.c0, r.h, r.memo = floats(h0), floats(c0), floats(out), floats(memo)
    r.grad, r.d_ih, r.d_hh = floats(grad), floats(d_ih), floats(d_hh)
    r.dh, r.dc, r.weights = floats(dh), floats(dc), floats(packed)
    cdef float* w = floats(weight)
    check_room_for_prange()
    with nogil:
        for panel in prange(ceil_div(units, PANEL), num_threads=threads, schedule="static"):
            pack(
                Matrix(w + panel * PANEL, units, 1), width,
                min(<Py_ssize_t>PANEL, units - panel * PANEL), 1, r.weights + panel * PANEL * width,
            )
        run_steps(&r, backward_step, r.steps + 1, threads)
    return d_ih, d_hh, dh, dc
