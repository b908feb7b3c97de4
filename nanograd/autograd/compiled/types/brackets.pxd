cimport cython
from arrays cimport ndarray

from nanograd.autograd.op cimport view_of
from nanograd.autograd.tensor cimport TensorFields, is_tracked

cpdef _get(TensorFields x, given)


@cython.locals(parts=list)
cpdef tuple plain_key(given)

cpdef _bound(value)


@cython.locals(array=ndarray)
cpdef _integer(TensorFields x)
