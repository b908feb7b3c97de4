"""Functions of up to three arrays, element by element: arithmetic, activations, their gradients.

The output is made a chunk at a time. An operand that is broadcast or strided is first gathered
into a buffer that stays in the L1 cache, so each function needs only one plain vector loop.
"""

cimport numpy as cnp
from numpy cimport ndarray, npy_intp

from nanograd.kernels.runtime.shared cimport (
    allocate, empty_like, floats, run_tasks, strided_array,
)
from nanograd.kernels.vec cimport (
    LANES, at_least, at_most, ceil_div, equal, is_nan, keep, less, less_equal, load_upto, prefetch,
    splat, store_upto, transpose, unaligned_vec, vabs, vec, vmax, vmin, vsqrt, where,
)
from nanograd.kernels.simd.activations cimport RELU, SIGMOID, TANH, activation_gradient
from nanograd.kernels.simd.functions cimport (
    bell, decay, exp_below_zero, expm1_below_zero, normal_cdf, sigmoid_from, verf, vexp, vlog,
    vlog1p, vsigmoid, vtanh,
)

cnp.import_array()

cdef enum:
    CHUNK = 1024

include "strides.pxi"

cdef enum:
    # Those before F_SQRT take so few instructions that memory sets their pace.
    F_ADD, F_SUB, F_MUL, F_DIV, F_COPY, F_MAXIMUM, F_MINIMUM, F_SCALED_MUL, F_NEG, F_ABS, F_RELU,
    F_CLAMP, F_HARDSIGMOID, F_HARDSWISH, F_WINS, F_HUBER, F_WHERE, F_ABS_BACKWARD, F_RELU_BACKWARD,
    F_CLAMP_BACKWARD, F_HARDTANH_BACKWARD, F_HARDSIGMOID_BACKWARD, F_HARDSWISH_BACKWARD,
    F_MAXIMUM_BACKWARD, F_HUBER_BACKWARD, F_DIVISOR_BACKWARD, F_SQUARED_ERROR,
    F_SQRT, F_EXP, F_LOG, F_LOG1P, F_ERF, F_TANH, F_SIGMOID, F_LEAKY_RELU, F_ELU, F_SOFTPLUS,
    F_SILU, F_GELU, F_GELU_TANH, F_LOGISTIC_LOSS, F_LOGISTIC_LOSS_SLOPE, F_TANH_BACKWARD,
    F_SIGMOID_BACKWARD, F_LEAKY_RELU_BACKWARD, F_ELU_BACKWARD, F_SOFTPLUS_BACKWARD,
    F_SILU_BACKWARD, F_GELU_BACKWARD, F_GELU_TANH_BACKWARD, F_LOG_LOSS, F_LOG_LOSS_BACKWARD

cdef dict UNARY = {
    "neg": F_NEG, "abs": F_ABS, "sqrt": F_SQRT, "exp": F_EXP, "log": F_LOG, "log1p": F_LOG1P,
    "erf": F_ERF, "tanh": F_TANH, "sigmoid": F_SIGMOID, "relu": F_RELU, "leaky_relu": F_LEAKY_RELU,
    "softplus": F_SOFTPLUS, "silu": F_SILU, "gelu": F_GELU, "gelu_tanh": F_GELU_TANH, "elu": F_ELU,
    "clamp": F_CLAMP, "hardtanh": F_CLAMP, "hardsigmoid": F_HARDSIGMOID, "hardswish": F_HARDSWISH,
}
# A backward function takes x (y for tanh, sigmoid and relu), then the gradient of y.
cdef dict BINARY = {
    "add": F_ADD, "sub": F_SUB, "mul": F_MUL, "div": F_DIV, "maximum": F_MAXIMUM,
    "minimum": F_MINIMUM, "scaled_mul": F_SCALED_MUL, "wins": F_WINS, "huber": F_HUBER,
    "squared_error": F_SQUARED_ERROR, "log_loss": F_LOG_LOSS,
    "logistic_loss": F_LOGISTIC_LOSS, "logistic_loss_slope": F_LOGISTIC_LOSS_SLOPE,
    "abs_backward": F_ABS_BACKWARD, "tanh_backward": F_TANH_BACKWARD,
    "sigmoid_backward": F_SIGMOID_BACKWARD, "relu_backward": F_RELU_BACKWARD,
    "leaky_relu_backward": F_LEAKY_RELU_BACKWARD, "softplus_backward": F_SOFTPLUS_BACKWARD,
    "silu_backward": F_SILU_BACKWARD, "gelu_backward": F_GELU_BACKWARD,
    "gelu_tanh_backward": F_GELU_TANH_BACKWARD, "elu_backward": F_ELU_BACKWARD,
    "clamp_backward": F_CLAMP_BACKWARD, "hardtanh_backward": F_HARDTANH_BACKWARD,
    "hardsigmoid_backward": F_HARDSIGMOID_BACKWARD, "hardswish_backward": F_HARDSWISH_BACKWARD,
}
# A backward function takes a, b and the gradient of y. It gives that of a, or of the divisor.
cdef dict TERNARY = {
    "where": F_WHERE, "maximum_backward": F_MAXIMUM_BACKWARD, "huber_backward": F_HUBER_BACKWARD,
    "divisor_backward": F_DIVISOR_BACKWARD, "log_loss_backward": F_LOG_LOSS_BACKWARD,
}


cdef inline vec clamped(vec x, vec low, vec high) noexcept nogil:
    return at_most(at_least(x, low), high)


cdef inline vec strictly_between(vec x, vec low, vec high, vec grad) noexcept nogil:
    return keep(~(less_equal(x, low) | less_equal(high, x)), grad)


cdef inline vec hardsigmoid(vec x) noexcept nogil:
    return (clamped(x, splat(-3), splat(3)) + splat(3)) / splat(6)


cdef inline vec hardswish_gradient(vec x, vec grad) noexcept nogil:
    cdef vec slope = where(less_equal(splat(3), x), splat(1), x * splat(1.0 / 3) + splat(0.5))
    return keep(~less_equal(x, splat(-3)), grad * slope)


cdef inline vec huber(vec error, vec delta) noexcept nogil:
    cdef vec inner = clamped(error, -delta, delta)
    return inner * (error - splat(0.5) * inner)


cdef inline vec sign_of(vec x) noexcept nogil:
    return where(less(splat(0), x), splat(1), where(less(x, splat(0)), splat(-1), x))


cdef inline vec limited(vec x) noexcept nogil:
    """The slopes below are 0 or 1 long before this, and an infinite x would give 0 * inf."""
    return clamped(x, splat(-200), splat(200))


cdef inline vec logistic_loss_slope(vec z, vec t) noexcept nogil:
    cdef vec small = vsigmoid(-vabs(z))  # sigmoid(z) - t, without rounding the sigmoid to 1
    return where(less(z, splat(0)), small - t, splat(1) - t - small)


cdef inline vec gated(vec x, vec gate) noexcept nogil:
    return at_least(x, splat(-200)) * vsigmoid(gate)


cdef inline vec gated_slope(vec x, vec gate, vec gate_slope) noexcept nogil:
    cdef vec s = vsigmoid(gate)
    return s + x * gate_slope * (s * (splat(1) - s))


cdef inline vec gelu_gate(vec x) noexcept nogil:
    # (1 + tanh u) / 2 = sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
    return x * (splat(1.59576912) + splat(1.59576912 * 0.044715) * (x * x))


cdef inline vec gelu_tanh_slope(vec x) noexcept nogil:
    cdef vec gate_slope = splat(1.59576912) + splat(3 * 1.59576912 * 0.044715) * (x * x)
    return gated_slope(x, gelu_gate(x), gate_slope)


cdef inline vec gelu_slope(vec x, vec bell_of_x) noexcept nogil:
    return normal_cdf(x, bell_of_x) + x * splat(0.39894228) * bell_of_x


cdef void evaluate(
    int f, const unaligned_vec* a, const unaligned_vec* b, const unaligned_vec* c, vec setting,
    vec second, unaligned_vec* y, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t i
    # The processor overlaps several short chains of operations, but not long ones. So the longest
    # functions take two loops, and the first leaves a part of the work in y.
    if f in (F_SIGMOID, F_SOFTPLUS, F_LOGISTIC_LOSS):
        for i in range(n):
            y[i] = decay(setting * a[i] if f == F_SOFTPLUS else a[i])
    elif f in (F_GELU, F_GELU_BACKWARD):
        for i in range(n):
            y[i] = bell(a[i])
    elif f == F_LOG_LOSS:
        for i in range(n):
            y[i] = -b[i] * at_least(vlog(a[i]), splat(-100))

    if f == F_NEG:
        for i in range(n):
            y[i] = -a[i]
    elif f == F_ABS:
        for i in range(n):
            y[i] = vabs(a[i])
    elif f == F_SQRT:
        for i in range(n):
            y[i] = vsqrt(a[i])
    elif f == F_EXP:
        for i in range(n):
            y[i] = vexp(a[i])
    elif f == F_LOG:
        for i in range(n):
            y[i] = vlog(a[i])
    elif f == F_LOG1P:
        for i in range(n):
            y[i] = vlog1p(a[i])
    elif f == F_ERF:
        for i in range(n):
            y[i] = verf(a[i])
    elif f == F_TANH:
        for i in range(n):
            y[i] = vtanh(a[i])
    elif f == F_SIGMOID:
        for i in range(n):
            y[i] = sigmoid_from(a[i], y[i])
    elif f == F_RELU:
        for i in range(n):
            y[i] = at_least(a[i], splat(0))
    elif f == F_LEAKY_RELU:
        for i in range(n):
            y[i] = where(less(splat(0), a[i]), a[i], setting * a[i])
    elif f == F_ELU:
        for i in range(n):
            y[i] = where(less(splat(0), a[i]), a[i], setting * expm1_below_zero(second * a[i]))
    elif f == F_CLAMP:
        for i in range(n):
            y[i] = clamped(a[i], setting, second)
    elif f == F_HARDSIGMOID:
        for i in range(n):
            y[i] = hardsigmoid(a[i])
    elif f == F_HARDSWISH:
        for i in range(n):
            y[i] = a[i] * hardsigmoid(a[i])
    elif f == F_SOFTPLUS:
        for i in range(n):
            y[i] = (at_least(setting * a[i], splat(0)) + vlog1p(y[i])) / setting
    elif f == F_SILU:
        for i in range(n):
            y[i] = gated(a[i], a[i])
    elif f == F_GELU:
        for i in range(n):
            y[i] = at_least(a[i], splat(-200)) * normal_cdf(a[i], y[i])
    elif f == F_GELU_TANH:
        for i in range(n):
            y[i] = gated(a[i], gelu_gate(a[i]))
    elif f == F_ADD:
        for i in range(n):
            y[i] = a[i] + b[i]
    elif f == F_SUB:
        for i in range(n):
            y[i] = a[i] - b[i]
    elif f == F_MUL:
        for i in range(n):
            y[i] = a[i] * b[i]
    elif f == F_DIV:
        for i in range(n):
            y[i] = a[i] / b[i]
    elif f == F_MAXIMUM:
        for i in range(n):
            y[i] = vmax(a[i], b[i])
    elif f == F_MINIMUM:
        for i in range(n):
            y[i] = vmin(a[i], b[i])
    elif f == F_SCALED_MUL:
        for i in range(n):
            y[i] = a[i] * (setting * b[i])
    elif f == F_WINS:
        for i in range(n):
            y[i] = keep(equal(a[i], b[i]) | is_nan(a[i]), splat(1))
    elif f == F_WHERE:
        for i in range(n):
            y[i] = where(equal(a[i], splat(0)), c[i], b[i])
    elif f == F_SQUARED_ERROR:
        for i in range(n):
            y[i] = (a[i] - b[i]) * (a[i] - b[i])
    elif f == F_HUBER:
        for i in range(n):
            y[i] = huber(a[i] - b[i], setting)
    elif f == F_LOGISTIC_LOSS:
        for i in range(n):
            y[i] = where(less(a[i], splat(0)), -b[i], splat(1) - b[i]) * a[i] + vlog1p(y[i])
    elif f == F_LOGISTIC_LOSS_SLOPE:
        for i in range(n):
            y[i] = logistic_loss_slope(a[i], b[i])
    elif f == F_LOG_LOSS:
        for i in range(n):
            y[i] -= (splat(1) - b[i]) * at_least(vlog1p(-a[i]), splat(-100))
    elif f == F_LOG_LOSS_BACKWARD:
        for i in range(n):
            y[i] = c[i] * (a[i] - b[i]) / at_least(a[i] * (splat(1) - a[i]), splat(1e-12))
    elif f == F_DIVISOR_BACKWARD:
        for i in range(n):
            y[i] = -(c[i] / b[i]) * (a[i] / b[i])
    elif f == F_MAXIMUM_BACKWARD:
        for i in range(n):
            y[i] = where(equal(a[i], b[i]), splat(0.5) * c[i], keep(~less(a[i], b[i]), c[i]))
    elif f == F_HUBER_BACKWARD:
        for i in range(n):
            y[i] = clamped(a[i] - b[i], -setting, setting) * (second * c[i])
    elif f == F_ABS_BACKWARD:
        for i in range(n):
            y[i] = b[i] * sign_of(a[i])
    elif f == F_CLAMP_BACKWARD:
        for i in range(n):
            y[i] = keep(~(less(a[i], setting) | less(second, a[i])), b[i])
    elif f == F_HARDTANH_BACKWARD:
        for i in range(n):
            y[i] = strictly_between(a[i], setting, second, b[i])
    elif f == F_HARDSIGMOID_BACKWARD:
        for i in range(n):
            y[i] = strictly_between(a[i], splat(-3), splat(3), b[i] * splat(1.0 / 6))
    elif f == F_HARDSWISH_BACKWARD:
        for i in range(n):
            y[i] = hardswish_gradient(a[i], b[i])
    elif f == F_ELU_BACKWARD:
        for i in range(n):
            y[i] = b[i] * where(
                less(splat(0), a[i]), splat(1), setting * second * exp_below_zero(second * a[i])
            )
    elif f == F_TANH_BACKWARD:
        for i in range(n):
            y[i] = activation_gradient(TANH, a[i], b[i])
    elif f == F_SIGMOID_BACKWARD:
        for i in range(n):
            y[i] = activation_gradient(SIGMOID, a[i], b[i])
    elif f == F_RELU_BACKWARD:
        for i in range(n):
            y[i] = activation_gradient(RELU, a[i], b[i])
    elif f == F_LEAKY_RELU_BACKWARD:
        for i in range(n):
            y[i] = where(less(splat(0), a[i]), b[i], setting * b[i])
    elif f == F_SOFTPLUS_BACKWARD:
        for i in range(n):
            y[i] = b[i] * vsigmoid(setting * a[i])
    elif f == F_SILU_BACKWARD:
        for i in range(n):
            y[i] = b[i] * gated_slope(limited(a[i]), limited(a[i]), splat(1))
    elif f == F_GELU_BACKWARD:
        for i in range(n):
            y[i] = b[i] * gelu_slope(limited(a[i]), y[i])
    elif f == F_GELU_TANH_BACKWARD:
        for i in range(n):
            y[i] = b[i] * gelu_tanh_slope(limited(a[i]))


cdef struct Job:
    int f, arity
    float setting, second
    Layout[3] operands
    Layout out
    Py_ssize_t size


cdef void run_chunks(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Job* p = <Job*>job
    cdef float[4][CHUNK] buffers
    cdef float* y
    cdef bint gaps = p.out.ndim > 1 or p.out.strides[0] != 1
    cdef vec[4] tails
    cdef (const float*)[3] x
    cdef Py_ssize_t start, count, whole, k
    x[0] = x[1] = x[2] = NULL
    for start from first * CHUNK <= start < last * CHUNK by CHUNK:
        count = min(<Py_ssize_t>CHUNK, p.size - start)
        whole = count - count % LANES
        y = &buffers[3][0] if gaps else <float*>p.out.data + start
        for k in range(p.arity):  # one number fills its buffer once
            if x[k] == NULL or p.operands[k].ndim > 1 or p.operands[k].strides[0] != 0:
                x[k] = fetch(&p.operands[k], start, count, buffers[k])
        if p.f == F_COPY:
            move(&p.out, start, count, <float*>x[0], True)
            continue
        evaluate(
            p.f, <unaligned_vec*>x[0], <unaligned_vec*>x[1], <unaligned_vec*>x[2],
            splat(p.setting), splat(p.second), <unaligned_vec*>y, count // LANES,
        )
        if whole < count:
            for k in range(p.arity):
                tails[k] = load_upto(x[k] + whole, count - whole)
            evaluate(
                p.f, &tails[0], &tails[1], &tails[2], splat(p.setting), splat(p.second),
                &tails[3], 1,
            )
            store_upto(y + whole, tails[3], count - whole)
        if gaps:
            move(&p.out, start, count, y, True)


cdef ndarray readable(ndarray x):
    """x, or a copy if it is large and transposed, when gathering would miss the cache."""
    if cnp.PyArray_SIZE(x) > CHUNK and x.shape[x.ndim - 1] > 1:
        if not -16 <= x.strides[x.ndim - 1] <= 16:
            return x.copy() if cnp.PyArray_TYPE(x) == cnp.NPY_BOOL else row_major_copy(x)
    return x


cdef ndarray run(int f, ndarray out, ndarray a, ndarray b, ndarray c, float setting, float second):
    cdef Job p
    p.f, p.arity, p.setting, p.second = f, 1 + (b is not None) + (c is not None), setting, second
    p.size = cnp.PyArray_SIZE(out)
    describe(&p.out, out, out.ndim, out.shape)
    a = readable(a)
    describe(&p.operands[0], a, out.ndim, out.shape)
    if b is not None:
        b = readable(b)
        describe(&p.operands[1], b, out.ndim, out.shape)
    if c is not None:
        c = readable(c)
        describe(&p.operands[2], c, out.ndim, out.shape)
    run_tasks(run_chunks, &p, ceil_div(p.size, CHUNK), (6.0 if f < F_SQRT else 30.0) * p.size)
    return out


cdef inline npy_intp size_from_the_right(ndarray x, int back) noexcept:
    return x.shape[x.ndim - back] if back <= x.ndim else 1


cdef ndarray broadcast_result(ndarray a, ndarray b, ndarray c):
    cdef npy_intp[64] shape
    cdef npy_intp i, j, k, size
    cdef int back, ndim = max(a.ndim, b.ndim, c.ndim)
    for back in range(1, ndim + 1):
        i, j = size_from_the_right(a, back), size_from_the_right(b, back)
        k = size_from_the_right(c, back)
        size = shape[ndim - back] = i if i != 1 else j if j != 1 else k
        if j not in (1, size) or k not in (1, size):
            other = b if j not in (1, size) else c
            first = a if i != 1 else b
            raise ValueError(
                f"Shapes {(<object>first).shape} and {(<object>other).shape} do not broadcast."
            )
    return allocate(ndim, shape, cnp.NPY_FLOAT32)


def unary(str name, x, float setting=0, float second=0):
    """The settings are a function's constants, such as leaky_relu's slope or clamp's limits."""
    cdef ndarray a = strided_array(x, "x")
    return run(UNARY[name], empty_like(a), a, None, None, setting, second)


def binary(str name, left, right, float setting=0, float second=0):
    cdef ndarray a = strided_array(left, "a"), b = strided_array(right, "b")
    return run(BINARY[name], broadcast_result(a, b, b), a, b, None, setting, second)


def ternary(str name, first, middle, last, float setting=0, float second=0):
    """The first operand may be boolean."""
    cdef bint is_mask = cnp.PyArray_Check(first) and cnp.PyArray_TYPE(first) == cnp.NPY_BOOL
    cdef ndarray a = first if is_mask else strided_array(first, "a")
    cdef ndarray b = strided_array(middle, "b"), c = strided_array(last, "c")
    return run(TERNARY[name], broadcast_result(a, b, c), a, b, c, setting, second)


include "in_place.pxi"
