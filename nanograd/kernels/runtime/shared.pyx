"""What all kernels share, whatever the instruction set: threads, memory and argument checks."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from cython.parallel cimport prange
from libc.math cimport ceil
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove, memset

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define CPU_HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define CPU_HAS(feature) 0
    #endif
    #define HAS_AVX2 (CPU_HAS("avx2") && CPU_HAS("fma"))
    #define HAS_AVX512 (CPU_HAS("avx512f") && CPU_HAS("avx512dq") && CPU_HAS("avx512vl"))
    """
    bint HAS_AVX2, HAS_AVX512


def instruction_sets():
    """The instruction sets that this processor can run, fastest first."""
    supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [name for name in supported if supported[name]]


include "memory.pxi"
include "thread_start.pxi"
include "team.pxi"
include "sharing.pxi"
include "arguments.pxi"
