"""Softmax, log-softmax and cross-entropy along the last axis, forward and backward.

Each needs a row's maximum and then a sum over it. Doing all the passes over one row before
starting the next keeps the row in the L1 cache, and makes no array in between.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, logf
from libc.string cimport memset
from numpy cimport int64_t, ndarray

from nanograd.kernels.runtime.shared cimport (
    check_shape, empty, empty_like, float_array, floats, index_array, scratch, shaped, share_out,
    threads_for,
)
from nanograd.kernels.vec cimport (
    LANES, at_least, ceil_div, first_lanes, keep, lane_max, lane_sum, load, load_upto, splat,
    store_upto, vec, where,
)
from nanograd.kernels.simd.functions cimport exp_below_zero, vlog

cnp.import_array()

cdef enum:
    RUN = 64 * LANES  # terms that are added in float32 before they join a float64 total

cdef struct Rows:
    Py_ssize_t n
    bint log
    const float* x  # the input, or going backward the output
    const float* grad
    float* out


cdef inline float maximum(const float* x, Py_ssize_t n) noexcept nogil:
    """A NaN is passed over here, and spreads through the sum instead."""
    cdef Py_ssize_t j, whole = n - n % LANES
    cdef vec best = where(first_lanes(n - whole), load_upto(x + whole, n - whole), splat(-INFINITY))
    for j from 0 <= j < whole by LANES:
        best = at_least(best, load(x + j))
    return lane_max(best)


cdef inline float sum_of_exp(const float* x, float shift, Py_ssize_t n, float* out) noexcept nogil:
    """The sum of exp(x - shift). The terms go to `out` unless it is NULL."""
    cdef double total = 0
    cdef vec term, partial
    cdef Py_ssize_t start, j
    for start from 0 <= start < n by RUN:
        partial = splat(0)
        for j from start <= j < min(start + RUN, n) by LANES:
            term = exp_below_zero(load_upto(x + j, n - j) - splat(shift))
            if n - j < LANES:
                term = keep(first_lanes(n - j), term)
            partial += term
            if out:
                store_upto(out + j, term, n - j)
        total += lane_sum(partial)
    return <float>total


cdef inline float weighted_sum(const float* x, const float* weights, Py_ssize_t n) noexcept nogil:
    """`weights` is NULL for a plain sum."""
    cdef double total = 0
    cdef vec partial
    cdef Py_ssize_t start, j
    for start from 0 <= start < n by RUN:
        partial = splat(0)
        for j from start <= j < min(start + RUN, n) by LANES:
            partial += load_upto(x + j, n - j) * (
                load_upto(weights + j, n - j) if weights else splat(1)
            )
        total += lane_sum(partial)
    return <float>total


cdef void forward_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Rows* p = <Rows*>job
    cdef Py_ssize_t i, j, n = p.n
    cdef const float* x
    cdef float* y
    cdef float top
    cdef vec factor, log_sum
    for i in range(first, last):
        x, y = p.x + i * n, p.out + i * n
        top = maximum(x, n)
        if p.log:
            log_sum = splat(logf(sum_of_exp(x, top, n, NULL)))
            for j from 0 <= j < n by LANES:
                store_upto(y + j, load_upto(x + j, n - j) - splat(top) - log_sum, n - j)
        else:
            factor = splat(1 / sum_of_exp(x, top, n, y))
            for j from 0 <= j < n by LANES:
                store_upto(y + j, load_upto(y + j, n - j) * factor, n - j)


cdef void backward_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Rows* p = <Rows*>job
    cdef Py_ssize_t i, j, at, n = p.n
    cdef vec total, y, grad
    for i in range(first, last):
        total = splat(weighted_sum(p.grad + i * n, <const float*>NULL if p.log else p.x + i * n, n))
        for j from 0 <= j < n by LANES:
            at = i * n + j
            y, grad = load_upto(p.x + at, n - j), load_upto(p.grad + at, n - j)
            grad = grad - exp_below_zero(y) * total if p.log else y * (grad - total)
            store_upto(p.out + at, grad, n - j)


cdef ndarray each_row(ndarray x, ndarray grad, bint log):
    cdef ndarray out = empty_like(x)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(x), n = x.shape[x.ndim - 1] if x.ndim else 1
    cdef Rows p = Rows(n, log, floats(x), floats(grad), floats(out))
    if size:
        with nogil:
            share_out(
                forward_rows if grad is None else backward_rows, &p, size // n,
                threads_for(size // n * (20.0 * n + 500)),
            )
    return out


def softmax_forward(x, bint log):
    return each_row(float_array(x, "x"), None, log)


def softmax_backward(grad, y, bint log):
    cdef ndarray gradient = float_array(grad, "grad"), output = float_array(y, "y")
    check_shape(gradient, "grad", y.shape)
    return each_row(output, gradient, log)


include "softmax_columns.pxi"

cdef struct Examples:
    Py_ssize_t classes, grad_step
    const float* logits
    const int64_t* labels
    int64_t ignored
    float* normalizers  # two per example: the maximum, and the logarithm of the sum
    const float* grad
    float scale
    float* out


cdef void loss_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Examples* p = <Examples*>job
    cdef Py_ssize_t i, start, stop, n = p.classes
    cdef float* tops = p.normalizers
    cdef float* log_sums = p.normalizers + 1
    # A short row's three steps would wait for each other, so each goes over several rows in turn.
    for start from first <= start < last by 1 + 2048 // (n + 1):
        stop = min(start + 1 + 2048 // (n + 1), last)
        for i in range(start, stop):
            tops[2 * i] = maximum(p.logits + i * n, n)
        for i in range(start, stop):
            log_sums[2 * i] = sum_of_exp(p.logits + i * n, tops[2 * i], n, NULL)
        for i in range(start, stop):
            log_sums[2 * i], p.out[i] = logf(log_sums[2 * i]), 0
            if p.labels[i] != p.ignored:
                p.out[i] = log_sums[2 * i] - (p.logits[i * n + p.labels[i]] - tops[2 * i])


cdef void gradient_rows(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Examples* p = <Examples*>job
    cdef Py_ssize_t i, j, n = p.classes
    cdef float* out
    cdef float grad
    cdef vec top, log_sum, log_p
    for i in range(first, last):
        out, grad = p.out + i * n, p.grad[i * p.grad_step] * p.scale
        if p.labels[i] == p.ignored:
            memset(out, 0, n * sizeof(float))
            continue
        top, log_sum = splat(p.normalizers[2 * i]), splat(p.normalizers[2 * i + 1])
        for j from 0 <= j < n by LANES:
            log_p = load_upto(p.logits + i * n + j, n - j) - top - log_sum
            store_upto(out + j, exp_below_zero(log_p) * splat(grad), n - j)
        out[p.labels[i]] -= grad


cdef Py_ssize_t prepare(Examples* p, ndarray logits, ndarray labels, int64_t ignored) except -1:
    """Check the labels, and return how many of them count."""
    cdef Py_ssize_t i, counted = 0
    check_shape(labels, "labels", (logits.shape[0],))
    p.classes, p.logits, p.ignored = logits.shape[1], floats(logits), ignored
    p.labels = <int64_t*>cnp.PyArray_DATA(labels)
    for i in range(labels.shape[0]):
        if p.labels[i] != ignored:
            counted += 1
            if not 0 <= p.labels[i] < p.classes:
                raise ValueError(f"Label {p.labels[i]} is outside the range 0 to {p.classes - 1}.")
    return counted


def cross_entropy_forward(logits_, labels_, int64_t ignore_index, str reduction):
    """The loss, and the normalizers that cross_entropy_backward needs."""
    cdef ndarray logits = float_array(logits_, "logits", 2), labels = index_array(labels_, "labels")
    cdef Examples p
    cdef Py_ssize_t i, rows = logits.shape[0], counted = prepare(&p, logits, labels, ignore_index)
    cdef ndarray losses = scratch(rows), normalizers = scratch(2 * rows)
    p.out, p.normalizers = floats(losses), floats(normalizers)
    with nogil:
        share_out(loss_rows, &p, rows, threads_for(rows * (20.0 * p.classes + 1000)))
    if reduction == "none":
        return losses, normalizers
    cdef double total = 0
    for i in range(rows):
        total += p.out[i]
    cdef ndarray loss = empty(())
    floats(loss)[0] = total / counted if reduction == "mean" else total
    return loss, normalizers


def cross_entropy_backward(
    grad_, logits_, labels_, normalizers_, int64_t ignore_index, str reduction
):
    cdef ndarray logits = float_array(logits_, "logits", 2), labels = index_array(labels_, "labels")
    cdef ndarray grad = float_array(grad_, "grad"), out = empty_like(logits)
    cdef ndarray normalizers = float_array(normalizers_, "normalizers")
    cdef Examples p
    cdef Py_ssize_t rows = logits.shape[0], counted = prepare(&p, logits, labels, ignore_index)
    p.grad_step = reduction == "none"
    check_shape(grad, "grad", (rows,) if p.grad_step else ())
    check_shape(normalizers, "normalizers", (2 * rows,))
    p.out, p.normalizers, p.grad = floats(out), floats(normalizers), floats(grad)
    p.scale = 1.0 / counted if reduction == "mean" else 1
    with nogil:
        share_out(gradient_rows, &p, rows, threads_for(rows * (20.0 * p.classes + 500)))
    return out
