"""Batch, group, layer and RMS norm. They share one extension, which keeps the build short."""

cimport numpy as cnp
from cython.parallel cimport prange
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset
from numpy cimport ndarray

from nanograd.kernels.runtime.shared cimport (
    check_room_for_prange, check_shape, empty, empty_like, float_array, floats, run_tasks, shaped,
    threads_for, zeros,
)
from nanograd.kernels.vec cimport (
    LANES, ceil_div, first_lanes, keep, lane_sum, load, load_upto, prefetch, round_up, splat, store,
    store_upto, vec,
)

cnp.import_array()

include "../conv/pool_winners.pxi"
include "channel_loops.pxi"
include "channel_norms.pxi"
include "in_float64.pxi"
include "layer_norm.pxi"
