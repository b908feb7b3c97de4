cimport cython

from nanograd.autograd.creation.convert cimport to_tensor
from nanograd.autograd.methods.aliases cimport replace, writable
from nanograd.autograd.methods.brackets cimport plain_key
from nanograd.autograd.tensor cimport TensorFields, is_tracked, unwrap


@cython.locals(base=TensorFields)
cpdef bint is_recorded(TensorFields x, operands=*) except -1

cpdef bint _any_tracked(value, int depth=*) except -1
