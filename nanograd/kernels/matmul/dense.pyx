"""Matrix products of arrays, and the dense layer, on top of gemm.pyx or blas.pxi.

The layer adds its bias and applies its activation while each tile of the product is still in
registers. Its backward pass hands gemm swapped strides and never makes a transposed copy.
"""

cimport numpy as cnp
from libc.string cimport memset
from numpy cimport ndarray, npy_intp

from nanograd.kernels.matmul.gemm cimport PACKING_SPACE, gemm
from nanograd.kernels.runtime.shared cimport (
    allocate, borrow, check_shape, empty_like, float_array, floats, give_back, release_gil,
    retake_gil, scratch, share_out, strided_array, threads_for,
)
from nanograd.kernels.vec cimport (
    LANES, ceil_div, load_upto, prefetch, round_up, splat, store, store_upto, vec,
)
from nanograd.kernels.simd.activations cimport IDENTITY, SIGMOID, activate, activation_gradient

cnp.import_array()

include "blas.pxi"
include "backward.pxi"

cdef struct Batch:
    Py_ssize_t m, n, k, a_row, a_col, b_row, b_col
    const float* a
    const float* b
    float* c
    float* space
    int ndim, threads_each
    bint blas
    npy_intp[64] shape, a_step, b_step


cdef inline Py_ssize_t stride(ndarray x, int axis) noexcept nogil:
    return x.strides[axis] // <Py_ssize_t>sizeof(float)


cdef inline double work(double m, double n, double k) noexcept nogil:
    return m * n * k + 4 * (m * k + k * n + m * n)  # thin products are bound by memory


cdef inline void multiply_plainly(
    const Batch* p, const float* a, const float* b, float* c
) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef float total
    for i in range(p.m):
        for j in range(p.n):
            total = 0
            for k in range(p.k):
                total += a[i * p.a_row + k * p.a_col] * b[k * p.b_row + j * p.b_col]
            c[i * p.n + j] = total


cdef void multiply_each(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Batch* p = <Batch*>job
    cdef Py_ssize_t i, axis, rest, a_at, b_at
    for i in range(first, last):
        rest, a_at, b_at = i, 0, 0
        for axis in reversed(range(p.ndim)):
            a_at += rest % p.shape[axis] * p.a_step[axis]
            b_at += rest % p.shape[axis] * p.b_step[axis]
            rest //= p.shape[axis]
        if p.m * p.n * p.k <= 64:  # planning the tiles would take longer than this
            multiply_plainly(p, p.a + a_at, p.b + b_at, p.c + i * p.m * p.n)
            continue
        product(
            p.blas, p.m, p.n, p.k, p.a + a_at, p.a_row, p.a_col, p.b + b_at, p.b_row, p.b_col,
            p.c + i * p.m * p.n, False, NULL, IDENTITY, p.threads_each,
            p.space + thread * PACKING_SPACE,
        )


def matmul(left, right):
    cdef ndarray a = strided_array(left, "a"), b = strided_array(right, "b")
    cdef Batch p
    cdef int axis, i, j
    cdef Py_ssize_t a_size, b_size, count = 1
    if a.ndim < 2 or b.ndim < 2 or a.shape[a.ndim - 1] != b.shape[b.ndim - 2]:
        raise ValueError(f"Cannot multiply matrices of shapes {left.shape} and {right.shape}.")
    p.m, p.k, p.n = a.shape[a.ndim - 2], a.shape[a.ndim - 1], b.shape[b.ndim - 1]
    p.a_row, p.a_col = stride(a, a.ndim - 2), stride(a, a.ndim - 1)
    p.b_row, p.b_col = stride(b, b.ndim - 2), stride(b, b.ndim - 1)
    p.ndim = max(a.ndim, b.ndim) - 2
    for axis in range(p.ndim):
        i, j = axis + a.ndim - 2 - p.ndim, axis + b.ndim - 2 - p.ndim
        a_size, b_size = a.shape[i] if i >= 0 else 1, b.shape[j] if j >= 0 else 1
        if a_size != b_size and a_size != 1 and b_size != 1:
            raise ValueError(f"Batches of shapes {left.shape} and {right.shape} do not broadcast.")
        p.shape[axis] = b_size if a_size == 1 else a_size
        p.a_step[axis] = 0 if a_size == 1 else stride(a, i)
        p.b_step[axis] = 0 if b_size == 1 else stride(b, j)
    p.shape[p.ndim], p.shape[p.ndim + 1] = p.m, p.n
    cdef ndarray out = allocate(p.ndim + 2, p.shape, cnp.NPY_FLOAT32)
    if cnp.PyArray_SIZE(out) == 0:
        return out

    # Matrices that follow each other in A and meet the same B are one taller matrix.
    while p.ndim and p.b_step[p.ndim - 1] == 0 and p.a_step[p.ndim - 1] == p.m * p.a_row:
        p.ndim -= 1
        p.m *= p.shape[p.ndim]
    for axis in range(p.ndim):
        count *= p.shape[axis]
    p.a, p.b, p.c = floats(a), floats(b), floats(out)
    cdef Backward sum_of_rows
    if count == 1 == p.a_row == p.b_col and p.a_col == p.m and p.b_row == p.n:
        if min(p.m, p.n) >= 16 and count_parts(p.k, p.n, p.m) > 1:  # a weight's gradient, G^T X
            memset(&sum_of_rows, 0, sizeof(Backward))
            sum_of_rows.rows, sum_of_rows.inputs, sum_of_rows.outputs = p.k, p.n, p.m
            sum_of_rows.grad, sum_of_rows.x, sum_of_rows.dweight = p.a, p.b, p.c
            run_backward(&sum_of_rows)
            return out
    cdef int threads = threads_for(count * (work(p.m, p.n, p.k) + 1000))
    p.threads_each = 1 if count % threads == 0 or count > 4 * threads else threads
    p.space = borrow(threads * PACKING_SPACE)
    p.blas = hold_blas(p.m, p.n, p.k)
    cdef void* python = release_gil(count * work(p.m, p.n, p.k))
    share_out(multiply_each, &p, count, threads // p.threads_each)
    retake_gil(python)
    release_blas(p.blas)
    give_back(p.space)
    return out


cdef Py_ssize_t check_dense(ndarray x, ndarray weight, int activation) except -1:
    """Returns the number of rows: the product of all of x's dimensions but the last."""
    if x.ndim == 0 or x.shape[x.ndim - 1] != weight.shape[1]:
        raise ValueError(
            f"x of shape {(<object>x).shape} does not fit weight of shape {(<object>weight).shape}."
        )
    if not IDENTITY <= activation <= SIGMOID:
        raise ValueError(f"activation must be from {IDENTITY} to {SIGMOID}, not {activation}.")
    return cnp.PyArray_MultiplyList(x.shape, x.ndim - 1)


def dense_forward(x_, weight_, bias_, int activation):
    """activation(x @ weight.T + bias). x is (..., inputs), and bias may be None."""
    cdef ndarray x = float_array(x_, "x"), weight = strided_array(weight_, "weight", 2), bias = None
    cdef Py_ssize_t rows = check_dense(x, weight, activation)
    cdef Py_ssize_t outputs = weight.shape[0], inputs = weight.shape[1]
    if bias_ is not None:
        bias = float_array(bias_, "bias")
        check_shape(bias, "bias", (outputs,))
    cdef npy_intp[64] shape
    cdef int axis
    for axis in range(x.ndim):
        shape[axis] = x.shape[axis] if axis < x.ndim - 1 else outputs
    cdef ndarray y = allocate(x.ndim, shape, cnp.NPY_FLOAT32)
    cdef int threads = threads_for(work(rows, outputs, inputs))
    cdef float* space = borrow(threads * PACKING_SPACE)
    cdef bint blas = hold_blas(rows, outputs, inputs)
    cdef void* python = release_gil(work(rows, outputs, inputs))
    product(
        blas, rows, outputs, inputs, floats(x), inputs, 1,
        floats(weight), stride(weight, 1), stride(weight, 0), floats(y),
        False, floats(bias), activation, threads, space,
    )
    retake_gil(python)
    release_blas(blas)
    give_back(space)
    return y


def dense_backward(grad_, x_, weight_, y_, int activation, needs):
    """The gradients of x, weight and bias, or None for those that `needs` does not ask for.

    y is the output of dense_forward; it may be None if there is no activation.
    """
    cdef ndarray x = float_array(x_, "x"), weight = strided_array(weight_, "weight", 2)
    cdef ndarray grad = float_array(grad_, "grad"), y = None
    cdef ndarray dx = None, dweight = None, dbias = None
    cdef Py_ssize_t rows = check_dense(x, weight, activation)
    cdef Py_ssize_t outputs = weight.shape[0], inputs = weight.shape[1]
    if (
        grad.ndim != x.ndim
        or grad.shape[x.ndim - 1] != outputs
        or not cnp.PyArray_CompareLists(grad.shape, x.shape, x.ndim - 1)
    ):
        check_shape(grad, "grad", (*x_.shape[:x.ndim - 1], outputs))
    if activation != IDENTITY:
        y = float_array(y_, "y")
        if not cnp.PyArray_SAMESHAPE(y, grad):
            check_shape(y, "y", grad_.shape)
    if needs[0]:
        dx = empty_like(x)
    if needs[1]:
        dweight = empty_like(weight)
    if len(needs) > 2 and needs[2]:
        dbias = scratch(outputs)
    cdef Backward p
    p.rows, p.inputs, p.outputs, p.activation = rows, inputs, outputs, activation
    p.grad, p.y, p.x, p.weight = floats(grad), floats(y), floats(x), floats(weight)
    p.weight_row, p.weight_col = stride(weight, 0), stride(weight, 1)
    p.dx, p.dweight, p.dbias = floats(dx), floats(dweight), floats(dbias)
    run_backward(&p)
    return dx, dweight, dbias
