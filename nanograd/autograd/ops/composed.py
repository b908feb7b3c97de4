"""Conveniences that are a line or two of other ops, and so need no derivative of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd.autograd.convert import as_float, as_tensor, promote
from nanograd.autograd.errors import RangeError, ShapeError
from nanograd.autograd.ops.axes import axis, pair, sizes
from nanograd.autograd.ops.choice import clamp, where
from nanograd.autograd.ops.gather import as_indices, scatter_add
from nanograd.autograd.ops.join import along, cat, pad, stack
from nanograd.autograd.ops.pool import adaptive_avg_pool2d
from nanograd.autograd.ops.shape import broadcast_tensors
from nanograd.autograd.ops.windows import as_batch, window_places, windows
from nanograd.autograd.tensor import Tensor, method

__all__ = [
    "adaptive_avg_pool1d", "adaptive_max_pool1d", "adaptive_max_pool2d", "addmm", "atanh", "cdist",
    "clamp_max", "clamp_min", "concat", "concatenate", "cosh", "diff", "hardtanh", "hstack",
    "index_add", "lerp", "logaddexp", "logit", "relu6", "sinh", "tile", "trace", "unfold", "vstack",
]  # fmt: skip

concat = concatenate = cat


@method
def clamp_min(x: Any, min: Any) -> Tensor:
    """``clamp(x, min=min)``."""
    return clamp(x, min=min)


@method
def clamp_max(x: Any, max: Any) -> Tensor:
    """``clamp(x, max=max)``."""
    return clamp(x, max=max)


def hardtanh(x: Any, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """:func:`clamp`, except that the gradient at the limits themselves is 0."""
    x = as_float(x)
    return as_tensor(where(x <= min_val, min_val, where(x >= max_val, max_val, x)))


def relu6(x: Any) -> Tensor:
    """ReLU that stops rising at 6."""
    return hardtanh(x, 0.0, 6.0)


@method
def lerp(start: Any, end: Any, weight: Any) -> Tensor:
    """The point a share ``weight`` of the way from ``start`` to ``end``.

    >>> ng.lerp([0.0], [8.0], 0.25)
    tensor([2.])
    """
    start, end = promote(start, end, floating=True)
    return as_tensor(start + (end - start) * weight)


@method
def sinh(x: Any) -> Tensor:
    """The hyperbolic sine."""
    x = as_float(x)
    return as_tensor((x.expm1() - (-x).expm1()) / 2)


@method
def cosh(x: Any) -> Tensor:
    """The hyperbolic cosine."""
    x = as_float(x)
    return as_tensor((x.exp() + (-x).exp()) / 2)


@method
def atanh(x: Any) -> Tensor:
    """The inverse of :func:`tanh`."""
    x = as_float(x)
    return as_tensor((x.log1p() - (-x).log1p()) / 2)


@method
def logit(p: Any, eps: float | None = None) -> Tensor:
    """The inverse of :func:`sigmoid`, after holding ``p`` at least ``eps`` away from 0 and 1."""
    p = as_float(p) if eps is None else clamp(as_float(p), eps, 1 - eps)
    return as_tensor(p.log() - (-p).log1p())


@method
def logaddexp(a: Any, b: Any) -> Tensor:
    """``log(exp(a) + exp(b))``, without overflow."""
    return as_tensor(stack(broadcast_tensors(*promote(a, b))).logsumexp(0))


@method
def diff(x: Any, n: int = 1, dim: int = -1) -> Tensor:
    """Each element minus the one before it along ``dim``, taken ``n`` times."""
    x = as_tensor(x)
    i = axis(dim, x.shape, "diff")
    for _ in range(n):
        x = x[along(i, slice(1, None))] - x[along(i, slice(-1))]
    return as_tensor(x)


@method
def addmm(bias: Any, a: Any, b: Any) -> Tensor:
    """``bias + a @ b`` for matrices."""
    return as_tensor(as_tensor(a).mm(b) + bias)


@method
def trace(x: Any) -> Tensor:
    """The sum of a matrix's diagonal."""
    x = as_tensor(x)
    if x.ndim != 2:
        raise ShapeError(f"trace takes a matrix, not shape {x.shape}. Use diagonal and sum.")
    return as_tensor(x.diagonal().sum())


def cdist(a: Any, b: Any, p: float = 2.0) -> Tensor:
    """The distance from each row of ``a`` to each row of ``b``. It holds all the differences.

    >>> ng.cdist([[0.0, 0.0]], [[3.0, 4.0], [0.0, 1.0]])
    tensor([[5., 1.]])
    """
    a, b = promote(a, b, floating=True)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1]:
        raise ShapeError(
            f"cdist takes two sets of rows of one length, not {a.shape} and {b.shape}."
        )
    return as_tensor((a.unsqueeze(-2) - b.unsqueeze(-3)).norm(p, -1))


def hstack(tensors: Sequence[Any]) -> Tensor:
    """Join vectors end to end, or matrices side by side."""
    parts = [x if x.ndim else x[None] for x in map(as_tensor, tensors)]
    return cat(parts, dim=1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Any]) -> Tensor:
    """Join vectors as rows, or matrices one above another."""
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in map(as_tensor, tensors)])


@method
def tile(x: Any, *dims: Any) -> Tensor:
    """:func:`repeat`, with a count of 1 for any leading dimensions that are left out."""
    x, counts = as_tensor(x), sizes(dims, "tile")
    return as_tensor(x.repeat((1,) * (x.ndim - len(counts)) + counts))


@method
def index_add(x: Any, dim: int, index: Any, source: Any) -> Tensor:
    """``x`` with slice i of ``source`` added to its slice ``index[i]`` along ``dim``."""
    x, index, source = as_tensor(x), as_indices(index, "index_add"), as_tensor(source)
    i = axis(dim, x.shape, "index_add")
    if source.shape != (wanted := (*x.shape[:i], index.numel(), *x.shape[i + 1 :])):
        raise ShapeError(f"index_add needs a source of shape {wanted}, and got {source.shape}.")
    places = index.reshape(index.numel(), *[1] * (x.ndim - 1 - i)).expand(wanted)
    return scatter_add(x, i, places, source)


def unfold(
    x: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Each window of (N, C, H, W) as a column, which makes convolution a matrix product.

    >>> ng.unfold(ng.ones(5, 3, 4, 4), 2).shape
    (5, 12, 9)
    """
    images = as_batch("unfold", x := as_tensor(x))
    kernel, stride = pair(kernel_size, "kernel_size", 1), pair(stride, "stride", 1)
    (top, left), dilation = pair(padding, "padding", 0), pair(dilation, "dilation", 1)
    window_places("unfold", images.shape, kernel, stride, (top, left), dilation)
    seen = windows(pad(images, (left, left, top, top)), kernel, stride, dilation)
    columns = seen.flatten(3).flatten(1, 2)
    return as_tensor(columns if x.ndim == 4 else columns.squeeze(0))


def adaptive_avg_pool1d(x: Any, output_size: Any) -> Tensor:
    """Average (N, C, L) down to a chosen length."""
    as_batch("adaptive_avg_pool1d", x := as_float(x), sides=1)
    size = 1, pair(output_size, "output_size", 1)[1]
    return as_tensor(adaptive_avg_pool2d(x.unsqueeze(-2), size).squeeze(-2))


def adaptive_max_pool1d(x: Any, output_size: Any) -> Tensor:
    """The largest value in each of ``output_size`` stretches that cover (N, C, L)."""
    as_batch("adaptive_max_pool1d", x := as_float(x), sides=1)
    return _largest(x, -1, pair(output_size, "output_size", 1)[1])


def adaptive_max_pool2d(x: Any, output_size: Any) -> Tensor:
    """The largest value in each cell of a grid of ``output_size`` laid over (N, C, H, W)."""
    as_batch("adaptive_max_pool2d", x := as_float(x))
    rows, columns = pair(output_size, "output_size", 1)
    return _largest(_largest(x, -1, columns), -2, rows)


def _largest(x: Tensor, dim: int, count: int) -> Tensor:
    size = x.shape[dim]
    spans = [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
    return stack([x.narrow(dim, start, end - start).max(dim).values for start, end in spans], dim)


def _slide(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Windows of ``size``, every ``step`` along a dimension, laid out in a new last dimension."""
    i = axis(dimension, self.shape, "unfold")
    if not 0 < size <= self.shape[i] or step < 1:
        raise RangeError(f"unfold cannot take {size} every {step} along dim {i} of {self.shape}.")
    places = np.arange(0, self.shape[i] - size + 1, step)[:, None] + np.arange(size)
    return as_tensor(self[along(i, places)].movedim(i + 1, -1))


Tensor.unfold = _slide  # type: ignore[attr-defined]
