cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport blank
from nanograd.autograd.storage cimport Storage
from nanograd.autograd.tensor cimport TensorFields, attach

cpdef alias(TensorFields x, new=*)
cpdef _get_data(TensorFields self)
cpdef writable(TensorFields x)


@cython.locals(x=TensorFields, array=ndarray, observers=tuple, storages=set, arrays=list)
cpdef tuple all_writable(tensors)


@cython.locals(storage=Storage)
cpdef replace(TensorFields x, array)
