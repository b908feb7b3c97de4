from numpy cimport PyArray_DATA, ndarray, npy_intp

# 1 or every thread, for a loop that takes about `work` vectorised multiply-adds of one float.
cdef int threads_for(double work) noexcept nogil

# New C-contiguous arrays with undefined contents. `empty` takes a shape tuple.
cdef ndarray allocate(int ndim, const npy_intp* shape, int type_number)
cdef ndarray empty(tuple shape)
cdef ndarray zeros(tuple shape)
cdef ndarray empty_like(ndarray x)
cdef ndarray scratch(Py_ssize_t count)

# `x` if it is fit for a raw pointer, or else a copy that is. Raises for any other dtype.
cdef ndarray float_array(object x, str name, int ndim=*)    # float32, C-contiguous
cdef ndarray strided_array(object x, str name, int ndim=*)  # float32, any whole strides
cdef ndarray index_array(object x, str name, int ndim=*)    # integers as C-contiguous int64
cdef int check_shape(ndarray x, str name, tuple shape) except -1


cdef inline float* floats(ndarray x) noexcept:
    """The first element, or NULL for None."""
    return NULL if x is None else <float*>PyArray_DATA(x)
