"""Diagonals, triangles and sliding windows."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import axis
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.shape.indexing import INPUT, spread
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.ops.shape.rearrange import clone, movedim, permute
from nanograd.autograd.tensor import Tensor, method, wrap
from nanograd.errors import RangeError, ShapeError

__all__ = ["diag", "diagonal", "tril", "triu"]


class Diagonal(Primitive):
    """y[..., i] = x[..., i, i + offset], as a view. The gradient is zero off that diagonal."""

    saves = "nothing"
    is_view = True
    traits = Trait.LINEAR
    offset: int
    count: int  # of its elements

    def forward(self, x: Array) -> Array:
        return x.diagonal(self.offset, -2, -1)

    def backward(self, grad: Value) -> Value:
        rows = max(0, -self.offset) + np.arange(self.count)
        return spread(grad, self.shapes[0], (..., INPUT, INPUT), [rows, rows + self.offset])


class Windows(Primitive):
    """y[..., i, j] = x[..., i * step + j], as a view. Where windows overlap, gradients add up."""

    saves = "nothing"
    is_view = True
    traits = Trait.OVERLAPS | Trait.LINEAR
    size: int
    step: int
    count: int  # of windows

    def forward(self, x: Array) -> Array:
        places = np.lib.stride_tricks.sliding_window_view(x, self.size, -1, writeable=True)
        return places[..., :: self.step, :]

    def backward(self, grad: Value) -> Value:
        places = self.step * np.arange(self.count)[:, None] + np.arange(self.size)
        return spread(grad, self.shapes[0], (..., INPUT), [places])


@method
def diagonal(x: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two dimensions, as a view with a new last dimension."""
    x = to_tensor(x)
    i, j = axis(dim1, x.shape, "diagonal"), axis(dim2, x.shape, "diagonal")
    count = len(range(max(0, -offset), min(x.shape[i], x.shape[j] - offset)))
    matrices = permute(x, *(d for d in range(x.ndim) if d not in (i, j)), i, j)
    return Diagonal.apply(matrices, offset=int(offset), count=count)


@method
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of windows of ``size``, every ``step`` along a dimension, in a new last dimension."""
    i = axis(dimension, self.shape, "unfold")
    if not 0 < size <= self.shape[i] or step < 1:
        raise RangeError(f"unfold cannot take {size} every {step} along dim {i} of {self.shape}.")
    count = (self.shape[i] - size) // step + 1
    return movedim(Windows.apply(movedim(self, i, -1), size=size, step=step, count=count), -2, i)


@method
def diag(x: Any, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on its diagonal, or on one above or below; or that of a matrix."""
    x = to_tensor(x)
    if x.ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, not shape {x.shape}. Use diagonal.")
    if x.ndim == 2:
        return clone(x.diagonal(diagonal))
    columns = pad(x, (max(diagonal, 0), max(-diagonal, 0)))
    return to_tensor(where(np.eye(len(columns), k=diagonal, dtype=bool), columns, False))


def _triangle(x: Any, keeps: np.ufunc, diagonal: int, what: str) -> Tensor:
    """``x`` where ``keeps(column - row, diagonal)``, and zeros elsewhere."""
    x = to_tensor(x)
    if x.ndim < 2:
        raise ShapeError(f"{what} needs a matrix or a batch of them, not shape {x.shape}.")
    rows, columns = x.shape[-2:]
    # Each row of the mask is the one above it, shifted, so one line of booleans holds them all.
    line = keeps(np.arange(-rows, columns), diagonal)
    mask = np.ndarray((rows, columns), bool, line, rows, (-1, 1))
    return to_tensor(where(wrap(mask), x, False))


@method
def tril(x: Any, diagonal: int = 0) -> Tensor:
    """The lower triangle, with zeros above.

    >>> ng.ones(2, 2).tril()
    tensor([[1., 0.],
            [1., 1.]])
    """
    return _triangle(x, np.less_equal, diagonal, "tril")


@method
def triu(x: Any, diagonal: int = 0) -> Tensor:
    """The upper triangle, with zeros below."""
    return _triangle(x, np.greater_equal, diagonal, "triu")
