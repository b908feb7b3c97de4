# The gradient of a table look-up: each row of the gradient is added to the row it came from.
# One thread does it, in order, because two tokens may name the same row.

def embedding_backward(grad, indices, Py_ssize_t count, Py_ssize_t skipped):
    """The gradient of a table of `count` rows. Row `skipped` gets none; -1 skips no row."""
    cdef ndarray ids = index_array(indices, "indices")
    cdef ndarray rows = float_array(grad, "grad", ids.ndim + 1)
    cdef Py_ssize_t i, j, tokens = ids.size, width = rows.shape[ids.ndim]
    check_shape(rows, "grad", (<object>ids).shape + (width,))
    cdef const int64_t* index = <int64_t*>PyArray_DATA(ids)
    for i in range(tokens):
        if not 0 <= index[i] < count:
            raise IndexError(f"Index {index[i]} is outside a table of {count} rows.")
    cdef ndarray out = zeros((count, width))
    cdef float* table = floats(out)
    cdef const float* source = floats(rows)
    for i in range(tokens):
        if index[i] != skipped:
            for j in range(width):
                table[index[i] * width + j] += source[i * width + j]
    return out
