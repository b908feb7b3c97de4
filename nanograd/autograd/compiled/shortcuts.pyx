"""shortcuts.py, through the C interfaces of Python and NumPy. And the way in for a debugger."""

import functools
import sys
import threading

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

cnp.import_array()

cdef extern from "Python.h":
    void* PyThreadState_Get()
    uint64_t PyThreadState_GetID(void* thread)  # never used for a second thread, as an ident is


@cython.final
cdef class Modes:
    cdef object grad_enabled
    cdef tuple observers


@cython.final
cdef class ThreadState:
    """A threading.local is slow to read, so this remembers the thread that asked last."""

    cdef object local, first_observers
    cdef Modes last
    cdef uint64_t last_thread

    def __init__(self, first_observers):
        self.local, self.first_observers = threading.local(), first_observers

    cdef Modes own(self):
        cdef uint64_t thread = PyThreadState_GetID(PyThreadState_Get())
        if thread == self.last_thread and self.last is not None:
            return self.last
        cdef Modes modes = getattr(self.local, "modes", None)
        if modes is None:
            modes = self.local.modes = Modes()
            modes.grad_enabled, modes.observers = True, tuple(self.first_observers)
        self.last_thread = thread
        self.last = modes  # second, as freeing the old value may let another thread run
        return modes

    @property
    def grad_enabled(self):
        return self.own().grad_enabled

    @grad_enabled.setter
    def grad_enabled(self, value):
        self.own().grad_enabled = value

    @property
    def observers(self):
        return self.own().observers

    @observers.setter
    def observers(self, value):
        self.own().observers = value


cpdef blank(type kind):
    return kind.__new__(kind)


cpdef bint has_shape(value, shape) except -1:
    cdef int axis
    if not cnp.PyArray_CheckExact(value):
        return value.shape == shape
    if cnp.PyArray_NDIM(value) != len(shape):
        return False
    for axis in range(cnp.PyArray_NDIM(value)):
        if cnp.PyArray_DIM(value, axis) != <Py_ssize_t>shape[axis]:
            return False
    return True


# Python's garbage collector visits every tuple in a graph, so nodes share those that are equal.
cdef list recent_shapes = [()] * 256, recent_flags = [None] * 256


cpdef tuple shapes_of(list arrays):
    cdef size_t code = 0
    cdef Py_ssize_t i
    if len(arrays) > 8:
        return tuple([array.shape for array in arrays])
    for array in arrays:
        for i in range(cnp.PyArray_NDIM(<cnp.ndarray?>array)):
            code = (code + cnp.PyArray_DIM(array, i)) * 2654435761u
    cdef tuple shapes = recent_shapes[(code >> 24) & 255]
    if len(shapes) == len(arrays):
        for i in range(len(arrays)):
            if not has_shape(arrays[i], shapes[i]):
                break
        else:
            return shapes
    shapes = recent_shapes[(code >> 24) & 255] = tuple([array.shape for array in arrays])
    return shapes


cpdef tuple frozen(list flags):
    cdef size_t code = 1
    if len(flags) > 7:
        return tuple(flags)
    for flag in flags:
        code = 2 * code + (flag is True)
    if recent_flags[code] is None:
        recent_flags[code] = tuple(flags)
    return recent_flags[code]


def all_below(cnp.ndarray indices, count):
    if cnp.PyArray_SIZE(indices) > 4096:  # worth starting NumPy's vectorised loop
        return indices.view(np.uint64).max() < count
    cdef cnp.ndarray flat = cnp.PyArray_FROM_OTF(indices, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)
    cdef const uint64_t* index = <uint64_t*>cnp.PyArray_DATA(flat)
    cdef uint64_t largest = 0
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(flat)
    for i in range(size):
        largest = max(largest, index[i])
    return not size or <object>largest < count


cdef object float32 = np.dtype("float32"), int64 = np.dtype("int64")
cdef cnp.npy_intp[64] ones = [1] * 64


cpdef number(value, dtype, int ndim=0):
    if dtype is float32:
        array = cnp.PyArray_SimpleNew(ndim, ones, cnp.NPY_FLOAT32)
        (<float*>cnp.PyArray_DATA(array))[0] = <double>value
    elif dtype is int64 and type(value) is int:
        array = cnp.PyArray_SimpleNew(ndim, ones, cnp.NPY_INT64)
        (<int64_t*>cnp.PyArray_DATA(array))[0] = value
    else:
        array = np.array(value, dtype, ndmin=ndim)
    return array


cdef object gettrace = sys.gettrace
cdef object monitoring = getattr(sys, "monitoring", None)  # how debuggers attach from 3.12 on


cpdef bint in_a_hurry() except -1:
    return gettrace() is None and (monitoring is None or monitoring.get_tool(0) is None)


def either(compiled, plain):
    """A debugger cannot step through compiled code, so while one is at work `plain` runs."""

    def call(*args, **kwargs):
        return compiled(*args, **kwargs) if in_a_hurry() else plain(*args, **kwargs)

    return functools.wraps(compiled)(call)
