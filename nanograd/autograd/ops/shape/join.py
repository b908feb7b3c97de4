"""Putting tensors together and taking them apart."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import promote, stacked, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import axis, numpy_spelling, sizes
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import ArgumentError, RangeError, ShapeError

__all__ = [
    "cat", "chunk", "concat", "concatenate", "hstack", "meshgrid", "narrow", "roll", "split",
    "stack", "unbind", "vstack",
]  # fmt: skip


def along(dim: int, index: Any) -> tuple[Any, ...]:
    """The key that applies ``index`` to one dimension."""
    return (slice(None),) * dim + (index,)


class Concat(Primitive):
    """The inputs end to end along an axis. Each gets back its own stretch of the gradient."""

    traits = Trait.JOINS | Trait.LINEAR
    saves = "nothing"
    axis: int
    warns = False

    def forward(self, *parts: Array) -> Array:
        try:
            return kernels.concatenate(parts, self.axis)
        except ValueError:
            i, first = self.axis, parts[0].shape
            for number, shape in enumerate(x.shape for x in parts):
                if len(shape) != len(first) or (*shape[:i], first[i], *shape[i + 1 :]) != first:
                    raise ShapeError(
                        f"cat along dim {i} got shapes {first} (tensor 0) and {shape} (tensor "
                        f"{number}). Every other size must be equal. Use another dim, or reshape."
                    ) from None
            raise

    def backward(self, grad: Value) -> Value:
        parts, end = [], 0
        for shape in self.shapes:
            start, end = end, end + shape[self.axis]
            parts.append(grad[along(self.axis, slice(start, end))])
        return tuple(parts)


class Roll(Fused):
    """y[i] = x[i - shift] along each axis, wrapping around. The gradient rolls back."""

    traits = Trait.LINEAR
    portable = True
    warns = False
    shifts: tuple[int, ...]
    axes: tuple[int, ...]  # each only once

    def rolled(self, x: Array, direction: int) -> Array:
        """Most elements move by one distance through memory. The blocks that wrap follow."""
        x, y, distance = kernels.contiguous(x), np.empty(x.shape, x.dtype), 0
        blocks: list[tuple[Any, Any]] = [(x, y)]
        for shift, i in zip(self.shifts, self.axes, strict=True):
            n = x.shape[i]
            k = direction * shift % max(n, 1)
            moves = (slice(n - k), slice(k, n)), (slice(n - k, n), slice(k))
            moves, k = (moves, k) if 2 * k <= n else (moves[::-1], k - n)
            blocks = [(a[along(i, old)], b[along(i, new)]) for a, b in blocks for old, new in moves]
            distance += k * math.prod(x.shape[i + 1 :])
        ahead, back = max(distance, 0), max(-distance, 0)
        blocks[0] = x.reshape(-1)[back : x.size - ahead], y.reshape(-1)[ahead : x.size - back]
        for source, target in blocks:
            kernels.update("copy", target, source)
        return y

    def definition(self, x: Tensor) -> Value:
        for shift, i in zip(self.shifts, self.axes, strict=True):
            cut = -shift % max(x.shape[i], 1)
            x = cat([x[along(i, slice(cut, None))], x[along(i, slice(cut))]], i)
        return x

    def forward(self, x: Array) -> Array:
        return self.rolled(x, 1)

    def backward(self, grad: Array, x: Array) -> Value:
        return self.rolled(grad, -1)


def _parts(what: str, tensors: Any) -> list[Tensor]:
    if isinstance(tensors, Tensor) or not (parts := list(map(to_tensor, tensors))):
        raise ArgumentError(f"{what} takes a list of one or more tensors, as in ng.{what}([a, b]).")
    return parts


@numpy_spelling
def cat(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they already have.

    >>> ng.cat([ng.zeros(2), ng.ones(1)])
    tensor([0., 0., 1.])
    """
    parts = promote(*_parts("cat", tensors))
    parts = [x for x in parts if x._array.shape != (0,)] or parts  # tensor([]) joins with anything
    first = parts[0]._array.shape
    if not first:
        raise ShapeError("cat cannot join tensors of shape (). Use ng.stack for single numbers.")
    return Concat.apply(*parts, axis=axis(dim, first, "cat"))


@numpy_spelling
def stack(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension.

    >>> ng.stack([ng.zeros(2), ng.ones(2)]).shape
    (2, 2)
    """
    return stacked(_parts("stack", tensors), dim)


@method
def narrow(x: Any, dim: int, start: int, length: int) -> Tensor:
    """``length`` elements along ``dim``, from ``start``."""
    x = to_tensor(x)
    shape = x._array.shape
    i = axis(dim, shape, "narrow")
    first = start + shape[i] if start < 0 else start
    if not 0 <= first <= first + length <= shape[i]:
        raise RangeError(f"Dim {dim} of {x.shape} does not have {length} elements from {start}.")
    return to_tensor(x[along(i, slice(first, first + length))])


@method
def split(x: Any, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along ``dim`` into pieces of one size, the last maybe smaller, or of listed sizes."""
    x = to_tensor(x)
    i = axis(dim, x.shape, "split")
    n = x.shape[i]
    if isinstance(split_size, Sequence):
        lengths = list(split_size)
    else:
        starts = range(0, max(n, 1), split_size) if split_size > 0 else []
        lengths = [min(split_size, n - start) for start in starts]
    if sum(lengths) != n or min(lengths, default=0) < 0:
        raise ShapeError(
            f"split got size {split_size} for dim {dim} of {x.shape}. "
            f"Give one positive size, or sizes that add up to {n}."
        )
    edges = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return tuple(x[along(i, slice(start, end))] for start, end in edges)


@method
def chunk(x: Any, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along ``dim`` into at most ``chunks`` pieces of equal size, the last maybe smaller."""
    x = to_tensor(x)
    if chunks < 1:
        raise RangeError(f"chunk needs at least 1 piece, not {chunks}.")
    n = x.shape[axis(dim, x.shape, "chunk")]
    return split(x, -(-n // chunks) if n else [0] * chunks, dim)


@method
def unbind(x: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices along ``dim``: the opposite of :func:`stack`."""
    x = to_tensor(x)
    i = axis(dim, x.shape, "unbind")
    return tuple(x[along(i, index)] for index in range(x.shape[i]))


@method
def roll(x: Any, shifts: Any, dims: Any = None) -> Tensor:
    """Shift elements along ``dims``. Those that fall off the end come back at the start."""
    result = to_tensor(x)
    if dims is None:
        return to_tensor(roll(result.flatten(), shifts, 0).reshape(result.shape))
    shifts, dims = sizes((shifts,), "roll"), sizes((dims,), "roll")
    if not dims or len(shifts) != len(dims):
        raise ArgumentError(f"roll got shifts {shifts} for dims {dims}. Give one for each dim.")
    totals: dict[int, int] = {}
    for shift, dim in zip(shifts, dims, strict=True):
        i = axis(dim, result.shape, "roll")
        totals[i] = totals.get(i, 0) + shift
    return Roll.apply(result, shifts=tuple(totals.values()), axes=tuple(totals))


def meshgrid(*vectors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Coordinate grids. With "xy", the first vector runs across and the second down."""
    parts = _parts("meshgrid", vectors[0] if isinstance(vectors[0], list | tuple) else vectors)
    if indexing not in ("ij", "xy"):
        raise RangeError(f'indexing is "ij" or "xy", not {indexing!r}.')
    shape = [x.numel() for x in parts]
    grids = [x.reshape(-1, *[1] * (len(parts) - 1 - i)).expand(shape) for i, x in enumerate(parts)]
    swap = indexing == "xy" and len(parts) > 1
    return tuple(grid.transpose(0, 1) if swap else grid for grid in grids)


def hstack(tensors: Sequence[Any]) -> Tensor:
    """Join vectors end to end, or matrices side by side."""
    parts = [x if x.ndim else x[None] for x in map(to_tensor, tensors)]
    return cat(parts, dim=1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Any]) -> Tensor:
    """Join vectors as rows, or matrices one above another."""
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in map(to_tensor, tensors)])


concat = concatenate = cat
