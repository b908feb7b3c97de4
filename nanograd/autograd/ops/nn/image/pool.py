"""Pooling: one number for each window of an image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.arguments import Shape, pair
from nanograd.autograd.ops.nn.image.windows import (
    Pair,
    as_batch,
    output_sizes,
    window_places,
    windows,
)
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError

__all__ = ["avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d"]


def _lowest(x: Tensor) -> float:
    """A value for a border that never wins."""
    if x.dtype.kind == "b":
        return False
    return -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


class MaxPool(Fused):
    """y = the largest value in each window. The first element to reach it takes the gradient."""

    kernel: Pair
    stride: Pair
    padding: Pair
    dilation: Pair = (1, 1)

    def definition(self, x: Tensor) -> Any:
        top, left = self.padding
        if self.dilation == (1, 1):  # repeating the edge gives the gradient to a real element
            x = pad(x, (left, left, top, top), "replicate")
        else:
            x = pad(x, (left, left, top, top), value=_lowest(x))
        return windows(x, self.kernel, self.stride, self.dilation).max(dim=2).values

    def forward(self, x: Array) -> Any:
        settings = self.kernel, self.stride, self.padding, self.dilation
        size = output_sizes(x.shape, *settings)
        y, self.cache = kernels.compiled.max_pool2d_forward(x, size, *settings)
        return y

    def backward(self, grad: Array, x: Array) -> Any:
        return kernels.compiled.max_pool2d_backward(grad, self.cache, x.shape[2:])


class AveragePool(Fused):
    """y = the mean of each window, padding included. Its elements share the gradient.

    That is a convolution of each channel with a constant filter, and runs on the same kernels.
    """

    traits = Trait.LINEAR
    kernel: Pair
    stride: Pair
    padding: Pair

    def definition(self, x: Tensor) -> Any:
        top, left = self.padding
        return windows(pad(x, (left, left, top, top)), self.kernel, self.stride).mean(dim=2)

    def forward(self, x: Array) -> Any:
        size = output_sizes(x.shape, self.kernel, self.stride, self.padding, (1, 1))
        y = kernels.compiled.conv2d_forward(_planes(x), self.filter(), None, size, *self.sliding())
        return y.reshape(*x.shape[:2], *size)

    def backward(self, grad: Array, x: Array) -> Any:
        transposed = kernels.compiled.conv2d_input_gradient
        dx = transposed(_planes(grad), self.filter(), x.shape[2:], *self.sliding())
        return dx.reshape(x.shape)

    def filter(self) -> Array:
        return np.full((1, 1, *self.kernel), 1 / math.prod(self.kernel), np.float32)

    def sliding(self) -> tuple[Pair, Pair, Pair, int]:
        return self.stride, self.padding, (1, 1), 1


def _planes(x: Array) -> Array:
    """Every channel as an image of its own."""
    return x.reshape(x.shape[0] * x.shape[1], 1, *x.shape[2:])


def pool_window(what: str, kernel: Any, stride: Any, padding: Any) -> dict[str, Pair]:
    """A pool's checked settings."""
    kernel, padding = pair(kernel, "kernel_size", 1), pair(padding, "padding", 0)
    stride = kernel if stride in (None, (), []) else pair(stride, "stride", 1)
    if 2 * padding[0] > kernel[0] or 2 * padding[1] > kernel[1]:
        raise ShapeError(f"{what} got padding {padding}. Use at most half the window {kernel}.")
    return {"kernel": kernel, "stride": stride, "padding": padding}


def _overhang(shape: Shape, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Shape:
    """The widths to ``pad`` by so that a last, partial window fits, as ``ceil_mode`` asks."""
    widths: Shape = ()
    for n, k, s, p, d in zip(shape[2:], kernel, stride, padding, dilation, strict=True):
        room = n + 2 * p - d * (k - 1) - 1
        extra = -room % s
        starts_inside = room + extra < n + p
        widths = (0, extra if starts_inside else 0, *widths)
    return widths


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of (N, C, H, W). The stride defaults to the window.

    ``ceil_mode`` keeps a last window that hangs over the edge.

    >>> ng.max_pool2d([[[1.0, 5.0], [7.0, 2.0]]], 2)
    tensor([[[7.]]])
    """
    images = as_batch("max_pool2d", x := to_tensor(x))
    window = pool_window("max_pool2d", kernel_size, stride, padding)
    window["dilation"] = pair(dilation, "dilation", 1)
    if ceil_mode and any(widths := _overhang(images.shape, **window)):
        images = pad(images, widths, value=_lowest(x))
    window_places("max_pool2d", images.shape, **window)
    y = MaxPool.apply(images, **window)
    return y if x.ndim == 4 else y.squeeze(0)


def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (N, C, H, W). The stride defaults to the window.

    ``ceil_mode`` keeps a last window that hangs over the edge. The padding counts as zeros, or
    with ``count_include_pad=False`` not at all. ``divisor_override`` divides each sum instead.

    >>> ng.avg_pool2d([[[1.0, 5.0], [8.0, 2.0]]], 2)
    tensor([[[4.]]])
    """
    images = as_batch("avg_pool2d", x := as_float(x))
    window = pool_window("avg_pool2d", kernel_size, stride, padding)
    if ceil_mode and any(widths := _overhang(images.shape, **window, dilation=(1, 1))):
        images = pad(images, widths)
    size = window_places("avg_pool2d", images.shape, **window, dilation=(1, 1))
    if divisor_override == 0:
        raise RangeError("avg_pool2d cannot divide by divisor_override=0. For sums, use 1.")
    if window["kernel"] == x.shape[-2:] and window["padding"] == (0, 0) and not divisor_override:
        return as_float(x.mean((-2, -1), keepdim=True))
    y = AveragePool.apply(images, **window)
    if divisor_override:
        y = y * (math.prod(window["kernel"]) / divisor_override)
    elif ceil_mode or not count_include_pad:
        shares = []  # along each side, how much of each window counts
        for n, count, k, s, p in zip(x.shape[-2:], size, *window.values(), strict=True):
            starts, border = np.arange(count) * s - p, p if count_include_pad else 0
            shares.append((np.minimum(starts + k, n + border) - np.maximum(starts, -border)) / k)
        y = y / np.outer(*shares)
    return y if x.ndim == 4 else y.squeeze(0)


def _pool1d(what: str, pool2d: Any, x: Any, kernel: Any, stride: Any, pad: Any, *rest: Any) -> Any:
    as_batch(what, x := to_tensor(x), sides=1)
    kernel, pad = (1, pair(kernel, "kernel_size", 1)[1]), (0, pair(pad, "padding", 0)[1])
    return pool2d(x.unsqueeze(-2), kernel, stride, pad, *rest).squeeze(-2)


def max_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of (N, C, L), as in :func:`max_pool2d`."""
    return _pool1d("max_pool1d", max_pool2d, x, kernel_size, stride, padding, dilation, ceil_mode)


def avg_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of (N, C, L), as in :func:`avg_pool2d`."""
    options = ceil_mode, count_include_pad
    return _pool1d("avg_pool1d", avg_pool2d, x, kernel_size, stride, padding, *options)
