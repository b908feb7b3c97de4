cimport cython


@cython.locals(taken=Py_ssize_t)
cpdef tuple run_fused(layer, following, x)


@cython.locals(own=dict)
cpdef _plain_name(layer)
