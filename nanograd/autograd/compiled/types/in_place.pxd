from nanograd.autograd.compiled.shortcuts cimport has_shape, number
from nanograd.autograd.methods.aliases cimport writable
from nanograd.autograd.methods.writes cimport is_recorded
from nanograd.autograd.tensor cimport TensorFields, unwrap

cpdef bint _update(kernel, TensorFields x, operand) except -1
