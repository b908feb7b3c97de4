cimport cython
from arrays cimport ndarray

from nanograd.autograd.creation.dtypes cimport number
from nanograd.autograd.graph.layout cimport has_shape
from nanograd.autograd.tensor cimport TensorFields, attach, blank, unwrap, wrap

cpdef to_tensor(data, dtype=*, device=*)
cpdef bint _holds_tensor(data) except -1


@cython.locals(x=TensorFields, numbers=bint, fractions=bint)
cpdef list _alike(tuple operands, bint floating)
