# NumPy's array, declared so that reading these attributes compiles to reading its C struct.
# The flags are a copy: a variable whose flags are written must not have this type.

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

cdef struct Flags:
    bint c_contiguous, writeable, carray

cdef extern from "numpy/arrayobject.h":
    ctypedef class numpy.ndarray [object PyArrayObject, check_size ignore]:
        @property
        cdef inline object dtype(self):
            return <object>PyArray_DESCR(self)

        @property
        cdef inline int ndim(self) noexcept:
            return PyArray_NDIM(self)

        @property
        cdef inline Py_ssize_t itemsize(self) noexcept:
            return PyArray_ITEMSIZE(self)

        @property
        cdef inline tuple shape(self):
            cdef tuple sizes = PyTuple_New(PyArray_NDIM(self))
            cdef int axis
            for axis in range(PyArray_NDIM(self)):
                size = <object>PyArray_DIM(self, axis)
                Py_INCREF(size)
                PyTuple_SET_ITEM(sizes, axis, size)
            return sizes

        @property
        cdef inline Py_ssize_t size(self) noexcept:
            cdef Py_ssize_t count = 1
            cdef int axis
            for axis in range(PyArray_NDIM(self)):
                count *= PyArray_DIM(self, axis)
            return count

        @property
        cdef inline object base(self):
            return None if PyArray_BASE(self) == NULL else <object>PyArray_BASE(self)

        @property
        cdef inline Flags flags(self) noexcept:
            return Flags(
                PyArray_IS_C_CONTIGUOUS(self), PyArray_ISWRITEABLE(self), PyArray_ISCARRAY(self)
            )

    void* PyArray_DESCR(ndarray)
    void* PyArray_BASE(ndarray)
    int PyArray_NDIM(ndarray)
    Py_ssize_t PyArray_DIM(ndarray, int)
    Py_ssize_t PyArray_ITEMSIZE(ndarray)
    bint PyArray_IS_C_CONTIGUOUS(ndarray)
    bint PyArray_ISWRITEABLE(ndarray)
    bint PyArray_ISCARRAY(ndarray)
