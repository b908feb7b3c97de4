"""Convolution and max-pooling of (images, channels, height, width) arrays.

This file checks the arguments and chooses an algorithm. The work is in the files it includes:

* patches.pxi puts one image in each vector lane. Start there.
* direct.pxi does any convolution, on the inner loops of tiles.pxi.
* winograd.pxi does 3 x 3 filters with many channels in fewer multiplications.
* unfold.pxi turns a very small batch into ordinary matrix products.
* max_pool.pxi pools, alone or as the last step of a convolution.
* adaptive_pool.pxi pools with windows that differ in size.
* plan.pxi cuts the work into tasks for threads.

Sizes, strides, paddings and dilations are (down, across) pairs. The padding is what comes before
the first row and column; the size of the output says how much comes after the last.

The quick methods subtract inputs from each other, or multiply by zeros that the formula does not
have. That would turn an infinity into NaN, so when one appears, a direct pass without either
takes over.
"""

cimport cython
cimport numpy as cnp
from cython.parallel cimport prange
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from nanograd.kernels.matmul.gemm cimport PACKING_SPACE, gemm
from nanograd.kernels.runtime.shared cimport (
    allocate, check_room_for_prange, check_shape, empty, empty_like, float_array, floats,
    run_tasks, scratch, share_out, threads_for, zeros,
)
from nanograd.kernels.vec cimport (
    LANES,
    REGISTERS,
    bits,
    ceil_div,
    equal,
    first_lanes,
    from_bits,
    is_nan,
    isplat,
    ivec,
    keep,
    lane_sum,
    less,
    load,
    load_upto,
    prefetch,
    round_up,
    splat,
    store,
    to_float,
    transpose,
    vec,
    where,
)

cnp.import_array()

include "plan.pxi"
include "patches.pxi"
include "pool_winners.pxi"
include "max_pool.pxi"
include "adaptive_pool.pxi"
include "tiles.pxi"
include "direct.pxi"
include "winograd.pxi"
include "unfold.pxi"


@cython.final
@cython.internal
cdef class Convolution:
    """The checked sizes of one convolution, and of the max-pool that may follow it."""

    cdef Axis down, across
    cdef Axis pool_down, pool_across
    cdef ndarray winners  # the pool's, or None
    cdef Py_ssize_t images, groups, taps
    cdef Py_ssize_t inputs, outputs  # channels in one group
    cdef int threads
    cdef bint whole_bands  # whether the last band of an image must not stick out past it

    cdef int measure(
        self, Shape x, Shape w, Shape y, Pair stride, Pair padding, Pair dilation,
        Py_ssize_t groups, object pool,
    ) except -1:
        if groups < 1 or x[0] != y[0] or x[1] != w[1] * groups or y[1] != w[0] or w[0] % groups:
            raise ValueError(
                f"Weights of shape {w} in {groups} group(s) cannot turn an input of shape {x} "
                f"into an output of shape {y}."
            )
        cdef Pair tile = (1, 1) if pool is None else pool
        cdef Pair size = (y[2] * tile[0], y[3] * tile[1])
        self.down, self.across = make_axes(sides(x), size, sides(w), stride, dilation, padding)
        self.pool_down, self.pool_across = make_axes(size, sides(y), tile, tile, (1, 1), (0, 0))
        if is_one_row(self.down):
            self.down, self.across = self.across, self.down
            self.pool_down, self.pool_across = self.pool_across, self.pool_down
        self.images, self.groups = x[0], groups
        self.inputs, self.outputs = w[1], w[0] // groups
        self.taps = self.down.window * self.across.window
        cdef double pixels = <double>self.images * self.down.outputs * self.across.outputs
        self.threads = threads_for(pixels * groups * self.outputs * (self.inputs * self.taps + 16))
        return 0

    cdef bint is_empty(self) noexcept:
        return self.images == 0 or self.inputs == 0 or self.outputs == 0

    cdef Cut cut(self, Py_ssize_t reuse) noexcept:
        """For a direct pass that reads each packed value about `reuse` times for each filter.

        With reuse, large slabs are best, since bands copy their shared rows twice. Without it,
        the slab has to stay in the cache.
        """
        cdef Py_ssize_t band = self.pool_down.window, bands = self.down.outputs // band
        if self.whole_bands:
            return Cut(self.images, band, bands, 1, ceil_div(self.images * bands, LANES))
        cdef Py_ssize_t fits = 2 * CACHE_FLOATS // LANES // (self.inputs + self.outputs)
        cdef double stride = <double>self.down.stride * self.across.stride
        cdef Py_ssize_t most = min(max(fits, 128 * reuse), 2048, <Py_ssize_t>(8192 / stride))
        return cut_images(self.images, self.down, self.across, most, 48, self.pool_down.window)

    cdef Patches input_patches(self, ndarray x, Cut cut):
        return patches_of(x, self.groups * self.inputs, cut, self.down, self.across)

    cdef Patches output_patches(self, ndarray y, Cut cut, Py_ssize_t pitch):
        cdef Axis down = outputs_of(self.down), across = outputs_of(self.across)
        across.outputs = pitch
        if self.winners is None:
            return patches_of(y, self.groups * self.outputs, cut, down, across)
        cdef PooledPatches patches = PooledPatches()
        patches.lay_out(None, self.groups * self.outputs, cut, down, across)
        patches.pool_into(y, self.winners, self.pool_down, self.pool_across)
        return patches


def conv2d_forward(
    x, weight, bias, Pair size, Pair stride, Pair padding, Pair dilation, Py_ssize_t groups,
    pool=None,
):
    """The output, whose height and width are `size`. `bias` may be None.

    `pool` is the window, and the stride, of a max-pool to apply to the output. `size` is then the
    pooled size, and the result is (output, winners). Pass both on to the gradients.
    """
    x, weight = float_array(x, "x", 4), float_array(weight, "weight", 4)
    cdef Shape x_shape = shape_of(x), w_shape = shape_of(weight)
    cdef Shape y_shape = (x_shape[0], w_shape[0], size[0], size[1])
    bias = zeros((w_shape[0],)) if bias is None else float_array(bias, "bias", 1)
    check_shape(bias, "bias", (w_shape[0],))
    cdef Convolution c = Convolution()
    c.measure(x_shape, w_shape, y_shape, stride, padding, dilation, groups, pool)
    y = empty(y_shape)
    if pool is not None:
        c.winners = new_winners(y, c.pool_down, c.pool_across)
    if c.is_empty():
        y[...] = bias.reshape(-1, 1, 1)
    elif suits_winograd(c):
        if not winograd_forward(c, x, weight, bias, y):
            direct_forward(c, x, weight, bias, y)
    elif suits_unfolding(c):
        unfolded_forward(c, x, weight, bias, y)
    else:
        direct_forward(c, x, weight, bias, y)
    return y if pool is None else (y, c.winners)


cdef bint has_simple_transpose(Convolution c) noexcept:
    """At stride 1 the input gradient is itself a convolution, of the gradient padded with zeros.

    That is the faster way, unless the zeros or the turning of the filters are much of the work.
    """
    cdef double inputs = <double>c.down.inputs * c.across.inputs
    cdef double outputs = <double>c.down.outputs * c.across.outputs
    if c.down.stride > 1 or c.across.stride > 1:
        return False
    if c.down.padding >= reach(c.down, 1) or c.across.padding >= reach(c.across, 1):
        return False
    if suits_winograd(c):
        return inputs < 1.7 * outputs
    return inputs < 1.2 * outputs and c.images * outputs > 8 * c.outputs and not suits_unfolding(c)


cdef ndarray turn_filters(Convolution c, ndarray w):
    """Swap each group's input and output channels, and turn each filter half round."""
    cdef ndarray turned = empty((c.groups * c.inputs, c.outputs, w.shape[2], w.shape[3]))
    cdef const float* source = floats(w)
    cdef float* target = floats(turned)
    cdef Py_ssize_t inputs = c.inputs, outputs = c.outputs, taps = c.taps
    cdef Py_ssize_t task, parts = ceil_div(inputs, 16), start, i, o, t
    cdef int threads = threads_for(16.0 * cnp.PyArray_SIZE(w))
    check_room_for_prange()
    # A task takes 16 input channels, so that it reads whole cache lines.
    for task in prange(c.groups * parts, nogil=True, num_threads=threads, schedule="static"):
        start = task // parts * inputs * outputs
        for o in range(outputs):
            for i in range(task % parts * 16, min(task % parts * 16 + 16, inputs)):
                for t in range(taps):
                    target[(start + i * outputs + o) * taps + t] = (
                        source[(start + o * inputs + i) * taps + taps - 1 - t]
                    )
    return turned


def conv2d_input_gradient(
    grad, weight, Pair size, Pair stride, Pair padding, Pair dilation, Py_ssize_t groups,
    pool=None, winners=None,
):
    """The gradient for an input whose height and width are `size`: a transposed convolution."""
    grad, weight = float_array(grad, "grad", 4), float_array(weight, "weight", 4)
    cdef Shape y_shape = shape_of(grad), w_shape = shape_of(weight)
    cdef Shape x_shape = (y_shape[0], w_shape[1] * groups, size[0], size[1])
    cdef Convolution c = Convolution()
    c.measure(x_shape, w_shape, y_shape, stride, padding, dilation, groups, pool)
    if pool is not None:
        c.winners = winners_array(winners, y_shape)
    if c.is_empty():
        return zeros(x_shape)
    cdef bint simple = has_simple_transpose(c)
    if not simple and suits_unfolding(c):
        dx = empty(x_shape)
        unfolded_input_gradient(c, grad, weight, dx)
        return dx
    c.whole_bands = not has_finite_sum(weight)
    if not simple or c.whole_bands:
        dx = empty(x_shape)
        direct_input_gradient(c, grad, weight, dx)
        return dx
    cdef Pair tile
    if pool is not None:
        tile = pool
        grad = max_pool2d_backward(grad, winners, (y_shape[2] * tile[0], y_shape[3] * tile[1]))
    padding = (
        dilation[0] * (w_shape[2] - 1) - padding[0], dilation[1] * (w_shape[3] - 1) - padding[1]
    )
    turned = turn_filters(c, weight)
    return conv2d_forward(grad, turned, None, size, stride, padding, dilation, groups)


def conv2d_weight_gradient(
    x, grad, Pair window, Pair stride, Pair padding, Pair dilation, Py_ssize_t groups,
    pool=None, winners=None,
):
    """The gradients for filters whose height and width are `window`, and for the bias."""
    x, grad = float_array(x, "x", 4), float_array(grad, "grad", 4)
    cdef Shape x_shape = shape_of(x), y_shape = shape_of(grad)
    cdef Shape w_shape = (y_shape[1], x_shape[1] // max(groups, 1), window[0], window[1])
    cdef Convolution c = Convolution()
    c.measure(x_shape, w_shape, y_shape, stride, padding, dilation, groups, pool)
    if pool is not None:
        c.winners = winners_array(winners, y_shape)
    if c.is_empty():
        return zeros(w_shape), grad.sum((0, 2, 3))
    dw, db = empty(w_shape), empty((w_shape[0],))
    if suits_winograd(c):
        if not winograd_weight_gradient(c, x, grad, dw, db):
            direct_weight_gradient(c, x, grad, dw, db)
    elif suits_unfolding(c):
        unfolded_weight_gradient(c, x, grad, dw, db)
    else:
        direct_weight_gradient(c, x, grad, dw, db)
    return dw, db
