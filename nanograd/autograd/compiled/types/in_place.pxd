from nanograd.autograd.creation.dtypes cimport number
from nanograd.autograd.graph.layout cimport has_shape
from nanograd.autograd.methods.aliases cimport writable
from nanograd.autograd.methods.writes cimport is_recorded
from nanograd.autograd.tensor cimport TensorFields, unwrap

cpdef bint _update(kernel, TensorFields x, operand) except -1
