from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport blank
from nanograd.autograd.storage cimport Storage, View


cdef class TensorFields:
    cdef public Storage _storage
    cdef public View _view
    cdef public object _base, _node, _grad, _hooks
    cdef public Py_ssize_t _version
    cdef public bint _requires_grad


cpdef wrap(array)
cpdef attach(TensorFields x, Storage storage, View view)
cpdef ndarray unwrap(TensorFields x)
cpdef ndarray snapshot(TensorFields x)
cpdef bint is_tracked(TensorFields x) except -1
