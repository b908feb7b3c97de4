"""The optimizers' update rules, which change parameters and their state in place.

Written with array operations, Adam makes a dozen passes over each parameter. Here one call
updates all parameters, and each element is read and written once.
"""

cimport numpy as cnp
from libc.float cimport FLT_MIN
from libc.math cimport pow, sqrt
from numpy cimport ndarray, npy_intp

from nanograd.kernels.runtime.shared cimport (
    allocate, check_shape, float_array, floats, run_tasks,
)
from nanograd.kernels.vec cimport (
    LANES, at_least, ceil_div, keep, less, load_upto, prefetch, prefetch_to_write, splat,
    store_upto, vabs, vec, vsqrt,
)

cnp.import_array()

cdef enum:
    SGD, ADAM, RMSPROP, ADAGRAD, ADADELTA

cdef struct Settings:
    int rule
    float weight_decay, shrink, eps
    float momentum, fresh      # velocity = momentum * velocity + fresh * gradient; Adam's mean too
    float decay, complement    # of the running average of squares, and 1 - decay
    bint nesterov

cdef struct Slot:  # one parameter
    float* parameter
    const float* gradient
    float* velocity
    float* square
    float* mean
    Py_ssize_t size
    float lr, correction

cdef struct Job:
    Settings settings
    Slot* slots
    Py_ssize_t count


cdef inline vec average(float* state, float decay, vec term, Py_ssize_t n) noexcept nogil:
    """state = decay * state + term"""
    cdef vec value = splat(decay) * load_upto(state, n) + term
    # An average that decays for long enough gets stuck among the denormal numbers, on which some
    # processors are a hundred times slower. Store those as 0.
    value = keep(~less(vabs(value), splat(FLT_MIN)), value)
    store_upto(state, value, n)
    return value


cdef inline void update(int rule, Settings s, Slot p, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """Update min(n, LANES) elements from element i on."""
    cdef vec w = load_upto(p.parameter + i, n), g = load_upto(p.gradient + i, n)
    cdef vec direction, square, mean
    if s.weight_decay != 0:
        g += splat(s.weight_decay) * w

    if rule == SGD:
        direction = g
        if p.velocity:
            direction = average(p.velocity + i, s.momentum, splat(s.fresh) * g, n)
            if s.nesterov:
                direction = g + splat(s.momentum) * direction
    elif rule == ADAM:
        mean = average(p.mean + i, s.momentum, splat(s.fresh) * g, n)
        square = average(p.square + i, s.decay, splat(s.complement) * g * g, n)
        direction = mean / (vsqrt(square) * splat(p.correction) + splat(s.eps))
        w *= splat(s.shrink)
    elif rule == ADADELTA:  # `mean` is that of the squared changes
        square = average(p.square + i, s.decay, splat(s.complement) * g * g, n)
        direction = g * vsqrt((load_upto(p.mean + i, n) + splat(s.eps)) / (square + splat(s.eps)))
        average(p.mean + i, s.decay, splat(s.complement) * direction * direction, n)
    else:  # Adagrad is RMSprop that never forgets
        square = average(p.square + i, s.decay, splat(s.complement) * g * g, n)
        if p.mean:
            mean = average(p.mean + i, s.decay, splat(s.complement) * g, n)
            square = at_least(square - mean * mean, splat(0))  # rounding can take it below
        direction = g / (vsqrt(square) + splat(s.eps))
        if p.velocity:
            direction = average(p.velocity + i, s.momentum, direction, n)
    store_upto(p.parameter + i, w - splat(p.lr) * direction, n)


cdef inline void update_range(
    int rule, Settings s, Slot p, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, whole = stop - (stop - start) % LANES
    for i from start <= i < whole by LANES:
        prefetch_to_write(p.parameter + i + 512)  # every core has read the weights
        prefetch(p.gradient + i + 512)
        update(rule, s, p, i, LANES)
    if whole < stop:
        update(rule, s, p, whole, stop - whole)


cdef enum:
    SHARES = 256


cdef inline Py_ssize_t share_start(Py_ssize_t size, Py_ssize_t share) noexcept nogil:
    return min(size, ceil_div(size, 256) * share // SHARES * 256)


cdef void update_shares(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    """A thread takes its share of every parameter: the part of the gradient that it computed."""
    cdef Job* p = <Job*>job
    cdef Py_ssize_t i, start, stop
    for i in range(p.count):
        start, stop = share_start(p.slots[i].size, first), share_start(p.slots[i].size, last)
        if p.settings.rule == SGD:
            update_range(SGD, p.settings, p.slots[i], start, stop)
        elif p.settings.rule == ADAM:
            update_range(ADAM, p.settings, p.slots[i], start, stop)
        elif p.settings.rule == ADADELTA:
            update_range(ADADELTA, p.settings, p.slots[i], start, stop)
        else:
            update_range(RMSPROP, p.settings, p.slots[i], start, stop)


cdef float* writable(list arrays, Py_ssize_t i, ndarray like, str name) except? NULL:
    if arrays is None:
        return NULL
    cdef ndarray x = <ndarray?>arrays[i]
    if x is None or cnp.PyArray_TYPE(x) != cnp.NPY_FLOAT32 or not cnp.PyArray_ISCARRAY(x):
        raise ValueError(f"{name} {i} must be a writable, C-contiguous float32 array.")
    if not cnp.PyArray_SAMESHAPE(x, like):
        check_shape(x, f"{name} {i}, like its gradient,", (<object>like).shape)
    return floats(x)


cdef void run(
    Settings s, list parameters, list gradients, list velocities, list squares, list means,
    list steps, double lr, double first_decay, double second_decay,
) except *:
    """Check everything, and only then update. The decays shape the learning rate by step."""
    cdef Py_ssize_t i, total = 0, count = len(parameters)
    for entries in (gradients, velocities, squares, means, steps):
        if entries is not None and len(entries) != count:
            raise ValueError(f"Got {count} parameters, but a list of {len(entries)} to match them.")
    cdef npy_intp size = count * sizeof(Slot)
    cdef ndarray gradient, memory = allocate(1, &size, cnp.NPY_UINT8)
    cdef Slot* slots = <Slot*>cnp.PyArray_DATA(memory)
    cdef double step = 0, previous
    gradients = [float_array(entry, "each gradient") for entry in gradients]
    for i in range(count):
        gradient = gradients[i]
        slots[i] = Slot(
            writable(parameters, i, gradient, "parameter"),
            floats(gradient),
            writable(velocities, i, gradient, "velocity"),
            writable(squares, i, gradient, "square"),
            writable(means, i, gradient, "mean"),
            cnp.PyArray_SIZE(gradient), lr, 1,
        )
        total += slots[i].size
        previous, step = step, 1 if steps is None else steps[i]
        if step < 1:
            raise ValueError(f"Steps count from 1, but parameter {i} is at step {steps[i]}.")
        if step == previous:
            slots[i].lr, slots[i].correction = slots[i - 1].lr, slots[i - 1].correction
        elif s.rule == ADAM:  # both averages start at 0, which makes them too small at first
            slots[i].lr = lr / (1 - pow(first_decay, step))
            slots[i].correction = 1 / sqrt(1 - pow(second_decay, step))
        elif s.rule == ADAGRAD:
            slots[i].lr = lr / (1 + (step - 1) * first_decay)
    cdef Job job
    job.settings, job.slots, job.count = s, slots, count
    run_tasks(update_shares, &job, SHARES, (6.0 if s.rule == SGD else 20.0) * total)


def sgd_update(
    list parameters not None, list gradients not None, list velocities,
    double lr, double momentum, double dampening, bint nesterov, double weight_decay,
):
    cdef Settings s = Settings(SGD, weight_decay, 1, 0, momentum, 1 - dampening, 0, 0, nesterov)
    run(s, parameters, gradients, velocities, None, None, None, lr, 0, 0)


def adam_update(
    list parameters not None, list gradients not None, list means not None, list squares not None,
    list steps not None, double lr, double beta1, double beta2, double eps, double weight_decay,
    bint decoupled,
):
    cdef Settings s = Settings(
        ADAM, weight_decay, 1, eps, beta1, 1 - beta1, beta2, 1 - beta2, False
    )
    if decoupled:  # AdamW shrinks the weights themselves and leaves the gradient alone
        s.weight_decay, s.shrink = 0, 1 - lr * weight_decay
    run(s, parameters, gradients, None, squares, means, steps, lr, beta1, beta2)


def rmsprop_update(
    list parameters not None, list gradients not None, list squares not None, list means,
    list velocities, double lr, double alpha, double eps, double weight_decay, double momentum,
):
    cdef Settings s = Settings(RMSPROP, weight_decay, 1, eps, momentum, 1, alpha, 1 - alpha, False)
    run(s, parameters, gradients, velocities, squares, means, None, lr, 0, 0)


def adagrad_update(
    list parameters not None, list gradients not None, list sums not None, list steps not None,
    double lr, double lr_decay, double eps, double weight_decay,
):
    cdef Settings s = Settings(ADAGRAD, weight_decay, 1, eps, 0, 0, 1, 1, False)
    run(s, parameters, gradients, None, sums, None, steps, lr, lr_decay, 0)


def adadelta_update(
    list parameters not None, list gradients not None, list squares not None, list changes not None,
    double lr, double rho, double eps, double weight_decay,
):
    cdef Settings s = Settings(ADADELTA, weight_decay, 1, eps, 0, 0, rho, 1 - rho, False)
    run(s, parameters, gradients, None, squares, changes, None, lr, 0, 0)
