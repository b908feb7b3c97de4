cimport cython
from arrays cimport ndarray

from nanograd.autograd.methods.aliases cimport replace
from nanograd.autograd.tensor cimport TensorFields, snapshot, unwrap, wrap

cpdef _get_grad(TensorFields self)
cpdef _set_grad(TensorFields self, value)
cpdef _add_to_grad(TensorFields self, value)


@cython.locals(array=ndarray)
cpdef own_tensor(grad)


@cython.locals(tensor=TensorFields, observers=tuple)
cpdef clear_grads(tensors, bint set_to_none)


@cython.locals(tensor=TensorFields, found=list)
cpdef tuple with_grads(tensors)
