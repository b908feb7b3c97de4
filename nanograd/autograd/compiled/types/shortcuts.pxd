cpdef blank(type kind)
cpdef bint has_shape(value, shape) except -1
cpdef tuple shapes_of(list arrays)
cpdef tuple frozen(list flags)
cpdef number(value, dtype, int ndim=*)
cpdef bint in_a_hurry() except -1
