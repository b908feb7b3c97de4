"""Matrix multiplication."""

from nanograd.kernels.vec cimport LANES, load_upto, store_upto
from nanograd.kernels.vecmath cimport activate


cdef void gemm(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    const float* a, Py_ssize_t a_row, Py_ssize_t a_col,
    const float* b, Py_ssize_t b_row, Py_ssize_t b_col,
    float* c, Py_ssize_t c_row,
    bint accumulate, const float* bias, int activation, int threads,
) noexcept nogil:
    cdef Py_ssize_t i, j, p
    cdef float* row
    for i in range(m):
        row = c + i * c_row
        for j in range(n):
            row[j] = (row[j] if accumulate else 0) + (bias[j] if bias else 0)
        for p in range(k):
            for j in range(n):
                row[j] += a[i * a_row + p * a_col] * b[p * b_row + j * b_col]
        for j from 0 <= j < n by LANES:
            store_upto(row + j, activate(activation, load_upto(row + j, n - j)), n - j)
