cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport blank, has_shape, in_a_hurry, number
from nanograd.autograd.op cimport new_op, run
from nanograd.autograd.tensor cimport TensorFields, attach, unwrap, wrap

cpdef to_tensor(data, dtype=*, device=*)
cpdef bint _holds_tensor(data, int depth=*) except -1


@cython.locals(x=TensorFields, numbers=bint, fractions=bint)
cpdef list _alike(tuple operands, bint floating)

cpdef apply_promoted(kind, tuple operands, settings=*, bint floating=*)
