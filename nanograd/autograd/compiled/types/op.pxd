cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport blank, frozen, has_shape, shapes_of
from nanograd.autograd.graph.layout cimport forward_in_memory_order
from nanograd.autograd.storage cimport View
from nanograd.autograd.tensor cimport TensorFields, attach, is_tracked, snapshot, wrap


cdef class OpFields:
    cdef public object settings, parents, shapes, needs, saved, cache, hooks
    cdef public long long order


@cython.locals(op=OpFields)
cpdef new_op(kind, dict settings)


@cython.locals(
    x=TensorFields, output=TensorFields, observers=tuple, array=ndarray,
    recording=bint, tracked=bint, recorded=bint
)
cpdef run(OpFields op, tuple inputs)

cpdef source_of(TensorFields x)


@cython.locals(x=TensorFields)
cpdef tuple to_save(saves, tuple inputs, TensorFields output)


@cython.locals(own=ndarray, whole=ndarray, view=View, output=TensorFields)
cpdef view_of(TensorFields x, kind, settings, array, bint joined)
