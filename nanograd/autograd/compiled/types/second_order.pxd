cimport cython
from arrays cimport ndarray

from nanograd.autograd.op cimport OpFields, new_op, run
from nanograd.autograd.tensor cimport TensorFields, wrap


@cython.locals(tensor=TensorFields, link=OpFields)
cpdef rejoin(ndarray array, node)
