cimport cython

from nanograd.autograd.compiled.shortcuts cimport frozen
from nanograd.autograd.op cimport OpFields


@cython.locals(op=OpFields)
cpdef list prune(list ops, targets)
