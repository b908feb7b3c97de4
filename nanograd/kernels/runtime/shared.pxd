from numpy cimport PyArray_DATA, ndarray, npy_intp

# How many threads to use for a loop that takes about `work` vectorised multiply-adds of one float.
# They are running by the time this returns.
cdef int threads_for(double work) noexcept nogil

# Call it between a kernel's last allocation and its prange, which aborts if memory has run out.
cdef int check_room_for_prange() except -1

# Do tasks 0 to count - 1, some at a time: task(job, first, last, thread). Which go together
# differs from call to call. `thread` is below `threads`, and says whose working memory to use.
ctypedef void (*Task)(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil
cdef void share_out(Task task, void* job, Py_ssize_t count, int threads) noexcept nogil

# `with nogil`, but only if the work lasts long enough to pay. Touch no Python object in between.
cdef void* release_gil(double work) noexcept
cdef void retake_gil(void* python) noexcept

# All of these together, for a caller with the GIL.
cdef void run_tasks(Task task, void* job, Py_ssize_t count, double work) noexcept

# New C-contiguous arrays with undefined contents. `empty` takes a shape tuple.
cdef ndarray allocate(int ndim, const npy_intp* shape, int type_number)
cdef ndarray empty(tuple shape)
cdef ndarray zeros(tuple shape)
cdef ndarray empty_like(ndarray x)
cdef ndarray scratch(Py_ssize_t count)

# Floats for the length of one call, aligned to a cache line. Quicker to get than an array.
cdef float* borrow(Py_ssize_t count) except NULL
cdef void give_back(float* space) noexcept

# `x` if it is fit for a raw pointer, or else a copy that is. Raises for any other dtype.
cdef ndarray float_array(object x, str name, int ndim=*)    # float32, C-contiguous
cdef ndarray strided_array(object x, str name, int ndim=*)  # float32, any whole strides
cdef ndarray index_array(object x, str name, int ndim=*)    # integers as C-contiguous int64
cdef ndarray shaped(object x, str name, tuple shape)        # a float_array of that shape
cdef int check_shape(ndarray x, str name, tuple shape) except -1


cdef inline float* floats(ndarray x) noexcept nogil:
    """The first element, or NULL for None."""
    return NULL if x is None else <float*>PyArray_DATA(x)
