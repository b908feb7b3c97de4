"""Pooling down to a chosen size, whatever the size of the input."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.ops.arguments import Shape, pair
from nanograd.autograd.ops.nn.image.pool import avg_pool2d, max_pool2d
from nanograd.autograd.ops.nn.image.resample import Resample
from nanograd.autograd.ops.nn.image.windows import as_batch, per_side
from nanograd.autograd.tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
]  # fmt: skip


def target_size(x: Tensor, size: Any, sides: int) -> Shape:
    """The size asked for, in which None keeps a side as it is."""
    if isinstance(size, tuple | list) and len(size) == sides:
        size = [n if new is None else new for n, new in zip(x.shape[-sides:], size, strict=True)]
    return per_side(size, "output_size", 1, sides)


def _spans(size: int, count: int) -> list[tuple[int, int]]:
    """``count`` stretches of about one length that cover ``size``. Neighbours may overlap."""
    return [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


def stretches(size: int, count: int) -> tuple[Array, Array]:
    """Each stretch's indices, and their shares of its mean. A short one repeats its last index."""
    start, end = np.array(_spans(size, count)).T[..., None]
    taps = start + np.arange((end - start).max())
    copies = np.where(taps < end - 1, 1, taps[:, -1:] - end + 2)
    return np.minimum(taps, end - 1), 1 / (copies * (end - start))


class AdaptiveMaxPool(Fused):
    """y = the largest value in each cell of a grid. The first to reach it takes the gradient."""

    size: tuple[int, int]

    def definition(self, x: Tensor) -> Any:
        # Laid end to end, the stretches along a side are windows of one size.
        down, across = (stretches(x.shape[2 + side], self.size[side])[0] for side in (0, 1))
        x = max_pool2d(x.index_select(-1, across.ravel()), (1, across.shape[1]))
        return max_pool2d(x.index_select(-2, down.ravel()), (down.shape[1], 1))

    def has_kernel(self, x: Array) -> bool:
        return x.size > 0

    def forward(self, x: Array) -> Any:
        y, self.cache = kernels.compiled.adaptive_max_pool2d_forward(x, self.size)
        return y

    def backward(self, grad: Array, x: Array) -> Any:
        return kernels.compiled.max_pool2d_backward(grad, self.cache, x.shape[2:])


def adaptive_avg_pool2d(x: Any, output_size: Any) -> Tensor:
    """Average (N, C, H, W) down to a chosen height and width, whatever H and W are."""
    x = as_float(x)
    height, width = as_batch("adaptive_avg_pool2d", x).shape[2:]
    rows, columns = target_size(x, output_size, 2)
    if (rows, columns) == (1, 1):
        return as_float(x.mean((-2, -1), keepdim=True))
    if height % rows == 0 and width % columns == 0:
        return avg_pool2d(x, (height // rows, width // columns))
    for i, count in (x.ndim - 2, rows), (x.ndim - 1, columns):
        if count != x.shape[i]:
            taps, weights = stretches(x.shape[i], count)
            x = Resample.apply(x, axis=i, taps=taps, weights=weights)
    return to_tensor(x)


def adaptive_avg_pool1d(x: Any, output_size: Any) -> Tensor:
    """Average (N, C, L) down to a chosen length."""
    as_batch("adaptive_avg_pool1d", x := as_float(x), sides=1)
    size = 1, pair(output_size, "output_size", 1)[1]
    return to_tensor(adaptive_avg_pool2d(x.unsqueeze(-2), size).squeeze(-2))


def adaptive_max_pool1d(x: Any, output_size: Any) -> Tensor:
    """The largest value in each of ``output_size`` stretches that cover (N, C, L)."""
    as_batch("adaptive_max_pool1d", x := to_tensor(x), sides=1)
    size = 1, pair(output_size, "output_size", 1)[1]
    return to_tensor(adaptive_max_pool2d(x.unsqueeze(-2), size).squeeze(-2))


def adaptive_max_pool2d(x: Any, output_size: Any) -> Tensor:
    """The largest value in each cell of a grid of ``output_size`` laid over (N, C, H, W)."""
    images = as_batch("adaptive_max_pool2d", x := to_tensor(x))
    (height, width), (rows, columns) = x.shape[-2:], target_size(x, output_size, 2)
    if height % rows == 0 and width % columns == 0:
        return max_pool2d(x, (height // rows, width // columns))
    y = AdaptiveMaxPool.apply(images, size=(rows, columns))
    return y if x.ndim == 4 else to_tensor(y.squeeze(0))
