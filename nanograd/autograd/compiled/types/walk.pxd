cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport has_shape
from nanograd.autograd.op cimport OpFields
from nanograd.autograd.tensor cimport TensorFields, is_tracked


@cython.locals(op=OpFields, i=Py_ssize_t)
cpdef chain_rule(list ops, dict grads, dict kept, bint free)


@cython.locals(op=OpFields, root=TensorFields, found=set, ops=list)
cpdef list ops_behind(roots, oldest=*)

cpdef _age(OpFields op)

cpdef tuple input_gradients(OpFields op, grad, dict kept)


@cython.locals(extra=Py_ssize_t, i=Py_ssize_t)
cpdef unbroadcast(grad, shape)

cpdef add(total, grad)
