"""Pooling: one number for each window of an image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd.autograd.convert import as_float
from nanograd.autograd.errors import ShapeError
from nanograd.autograd.fused import Fused
from nanograd.autograd.ops.axes import pair
from nanograd.autograd.ops.join import pad
from nanograd.autograd.ops.windows import Pair, as_batch, check_window_fits, windows
from nanograd.autograd.tensor import Tensor

__all__ = ["adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d"]


class Pool(Fused):
    kernel: Pair
    stride: Pair
    padding: Pair

    def seen(self, x: Tensor, border: float) -> Tensor:
        top, left = self.padding
        return windows(pad(x, (left, left, top, top), value=border), self.kernel, self.stride)


class MaxPool(Pool):
    """y = the largest value in each window. The first element to reach it takes the gradient."""

    def definition(self, x: Tensor) -> Any:
        return self.seen(x, border=-math.inf).max(dim=2).values


class AveragePool(Pool):
    """y = the mean of each window, padding included. Its elements share the gradient."""

    def definition(self, x: Tensor) -> Any:
        return self.seen(x, border=0).mean(dim=2)


def _pool(op: type[Pool], what: str, x: Any, kernel: Any, stride: Any, padding: Any) -> Tensor:
    x = as_float(x)
    kernel, padding = pair(kernel, "kernel_size", 1), pair(padding, "padding", 0)
    stride = kernel if stride is None else pair(stride, "stride", 1)
    if 2 * padding[0] > kernel[0] or 2 * padding[1] > kernel[1]:
        raise ShapeError(f"{what} got padding {padding}. Use at most half the window {kernel}.")
    images = as_batch(what, x)
    check_window_fits(what, images, kernel, padding, (1, 1))
    y = op.apply(images, kernel=kernel, stride=stride, padding=padding)
    return y if x.ndim == 4 else y.squeeze(0)


def _pool1d(op: type[Pool], what: str, x: Any, kernel: int, stride: Any, padding: int) -> Tensor:
    as_batch(what, x := as_float(x), sides=1)
    y = _pool(op, what, x.unsqueeze(-2), (1, kernel), stride, (0, padding))
    return as_float(y.squeeze(-2))


def max_pool2d(x: Any, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """The largest value in each window of (N, C, H, W). The stride defaults to the window.

    >>> ng.max_pool2d([[[1.0, 5.0], [7.0, 2.0]]], 2)
    tensor([[[7.]]])
    """
    return _pool(MaxPool, "max_pool2d", x, kernel_size, stride, padding)


def avg_pool2d(x: Any, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """The mean of each window of (N, C, H, W). The stride defaults to the window."""
    return _pool(AveragePool, "avg_pool2d", x, kernel_size, stride, padding)


def max_pool1d(x: Any, kernel_size: int, stride: int | None = None, padding: int = 0) -> Tensor:
    """The largest value in each window of (N, C, L)."""
    return _pool1d(MaxPool, "max_pool1d", x, kernel_size, stride, padding)


def avg_pool1d(x: Any, kernel_size: int, stride: int | None = None, padding: int = 0) -> Tensor:
    """The mean of each window of (N, C, L)."""
    return _pool1d(AveragePool, "avg_pool1d", x, kernel_size, stride, padding)


def adaptive_avg_pool2d(x: Any, output_size: Any) -> Tensor:
    """Average (N, C, H, W) down to a chosen height and width, whatever H and W are."""
    x = as_float(x)
    height, width = as_batch("adaptive_avg_pool2d", x).shape[2:]
    rows, columns = pair(output_size, "output_size", 1)
    if (rows, columns) == (1, 1):
        return as_float(x.mean((-2, -1), keepdim=True))
    if height % rows == 0 and width % columns == 0:
        return avg_pool2d(x, (height // rows, width // columns))
    return as_float(_averager(height, rows) @ x @ _averager(width, columns).T)


def _averager(size: int, count: int) -> Any:
    """The matrix whose rows each average one of ``count`` stretches that cover ``size``."""
    i, j = np.ogrid[:count, :size]
    inside = (j >= i * size // count) & (j < -(-(i + 1) * size // count))
    return inside / inside.sum(1, keepdims=True)
