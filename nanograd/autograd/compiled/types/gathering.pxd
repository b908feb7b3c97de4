cimport cython
from arrays cimport ndarray

from nanograd.autograd.methods.aliases cimport all_writable, writable
from nanograd.autograd.methods.gradient cimport with_grads
from nanograd.autograd.tensor cimport TensorFields, unwrap, wrap


@cython.locals(w=ndarray, weights=list, states=list, keys=tuple, i=Py_ssize_t)
cpdef tuple gather(parameters, all_states, slots)

cpdef list column(list states, slot)


@cython.locals(found=dict, lent=dict, is_tensor=bint)
cpdef dict lend(parameters, all_states)


@cython.locals(lent=dict)
cpdef take_back(dict found, all_states)
