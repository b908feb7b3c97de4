"""The kernels of sequence models. They share one extension, which keeps the build short."""

from cython.parallel cimport prange
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset
from numpy cimport ndarray, npy_intp

from nanograd.kernels.runtime.shared cimport (
    Task, check_room_for_prange, check_shape, empty, empty_like, float_array, floats,
    scratch, shaped, share_out, strided_array, threads_for, zeros,
)
from nanograd.kernels.vec cimport (
    LANES, REGISTERS, at_least, ceil_div, first_lanes, keep, lane_max, lane_sum, less, load,
    load_upto, prefetch, prefetch_to_write, round_up, splat, store, store_upto, transpose, vabs,
    vec, where,
)
from nanograd.kernels.simd.activations cimport RELU, SIGMOID, TANH, activate, activation_gradient
from nanograd.kernels.simd.functions cimport exp_below_zero, vsigmoid, vtanh

include "panels.pxi"
include "attention.pxi"
include "recurrent.pxi"
