# The part of elementwise.pyx that writes into an array that is already there, or into a part of it.

cdef dict UPDATES = {"add": F_ADD, "sub": F_SUB, "mul": F_MUL, "div": F_DIV, "copy": F_COPY}


cdef bint lies_in_order(ndarray x) noexcept:
    """Whether the elements follow each other through memory in row-major order, gaps or not."""
    cdef npy_intp length = sizeof(float)
    cdef int axis
    for axis in reversed(range(x.ndim)):
        if x.shape[axis] > 1 and x.strides[axis] < length:
            return False
        length += (x.shape[axis] - 1) * x.strides[axis]
    return True


cdef (char*, char*) extent(ndarray x) noexcept:
    """The first byte that x may touch, and the one after the last."""
    cdef char* low = <char*>floats(x)
    cdef char* high = low + sizeof(float)
    cdef int axis
    for axis in range(x.ndim):
        low += min((x.shape[axis] - 1) * x.strides[axis], 0)
        high += max((x.shape[axis] - 1) * x.strides[axis], 0)
    return low, high


def update(str name, ndarray a, ndarray b):
    """a += b and its kin, for b of a's shape or one number. False if the kernel cannot do it."""
    if not (
        cnp.PyArray_TYPE(a) == cnp.PyArray_TYPE(b) == cnp.NPY_FLOAT32
        and cnp.PyArray_ISBEHAVED(a) and cnp.PyArray_ISBEHAVED_RO(b) and cnp.PyArray_SIZE(a)
        and lies_in_order(a) and (b.ndim == 0 or cnp.PyArray_SAMESHAPE(a, b)) and name in UPDATES
    ):
        return False
    cdef (char*, char*) written = extent(a), read = extent(b)
    if written[0] < read[1] and read[0] < written[1]:
        return False
    if name == "copy":
        run(F_COPY, a, b, None, None, 0, 0)
    else:
        run(UPDATES[name], a, a, b, None, 0, 0)
    return True
