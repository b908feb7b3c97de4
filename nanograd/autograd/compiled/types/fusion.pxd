cimport cython

from nanograd.autograd.creation.convert cimport apply_promoted


@cython.locals(taken=Py_ssize_t, observers=tuple)
cpdef tuple run_fused(layer, following, x)


@cython.locals(own=dict)
cpdef _plain_name(layer)
