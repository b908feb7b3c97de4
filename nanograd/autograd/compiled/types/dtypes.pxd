cimport cython
from arrays cimport ndarray


@cython.locals(known=ndarray)
cpdef number(value, dtype)
