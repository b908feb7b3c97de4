cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport blank, has_shape, number
from nanograd.autograd.tensor cimport TensorFields, attach, unwrap, wrap

cpdef to_tensor(data, dtype=*, device=*)
cpdef bint _holds_tensor(data) except -1


@cython.locals(x=TensorFields, numbers=bint, fractions=bint)
cpdef list _alike(tuple operands, bint floating)

cpdef bint all_float32(tuple values) except -1
