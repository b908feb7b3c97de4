cimport cython
from arrays cimport ndarray


@cython.final
@cython.freelist(64)
cdef class View:
    cdef public object path
    cdef public ndarray array
    cdef object __weakref__


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Storage:
    cdef public ndarray array
    cdef public bint external
    cdef public Py_ssize_t version, tidy_at
    cdef public list views

    cpdef ndarray read(self, View view)
    cpdef ndarray open(self, View view, ndarray array)
    cpdef ndarray snapshot(self, View view)
    cpdef unshare(self)
    cpdef references(self)

    @cython.locals(view=View)
    cpdef close_views(self)
