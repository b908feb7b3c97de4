cimport cython
from numpy cimport ndarray


@cython.locals(array=ndarray)
cpdef forward_in_memory_order(op, list arrays)


@cython.locals(axis=Py_ssize_t, longest=Py_ssize_t, step=Py_ssize_t)
cpdef bint is_transposed(ndarray array) except -1
