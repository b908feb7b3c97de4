"""Choosing one element for each position along a dimension, and putting them back."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from nanograd.autograd.compiled.shortcuts import all_below
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array, int64
from nanograd.autograd.graph import sparse
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import axis
from nanograd.autograd.ops.shape.indexing import INPUT, GetItem, SetItem, spread
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import DTypeError, ErrorCode, RangeError, ShapeError
from nanograd.kernels.axis import add_along, add_slices, places, take_along

__all__ = ["gather", "index_add", "one_hot", "scatter", "scatter_add"]


def as_indices(values: Any, what: str, noun: str = "indices") -> Tensor:
    """``values`` as an int64 Tensor. Floats are refused, since 2.7 names no element."""
    indices = to_tensor(values)
    if indices._array.dtype.kind == "f" and indices._array.size:
        raise DTypeError(
            f"{what} needs integer {noun}, and got {indices.dtype} of shape {indices.shape}, "
            f"starting with {indices._array.flat[0]}. Convert them with .long()."
        )
    return to_tensor(indices, int64)


def check_range(
    indices: Array, count: int, what: str, noun: str, repair: str, ignore: int | None = None
) -> None:
    """Refuse any index outside 0 to ``count - 1``, other than ``ignore``."""
    if not all_below(indices, count):
        bad = indices[((indices < 0) | (indices >= count)) & (indices != ignore)]
        if bad.size:
            is_label = noun == "label" or what == "gather"  # how a loss by hand picks its scores
            raise RangeError(
                f"{what} got {noun} {bad[0]}, outside the range 0 to {count - 1}. {repair}",
                code=ErrorCode.TARGET_OUT_OF_RANGE if is_label else None,
            )


class Gather(Primitive):
    """y[i, j] = x[i, index[i, j]] for axis 1. The gradient goes back to the chosen elements."""

    traits = Trait.LINEAR
    saves = "indices"
    axis: int
    warns = False

    def forward(self, x: Array, index: Array) -> Array:
        return take_along(x, self.axis, index)

    def backward(self, grad: Value, index: Value) -> Value:
        if isinstance(grad, Tensor):
            return spread(grad, self.shapes[0], (INPUT,) * index.ndim, places(index, self.axis))
        return sparse.Scattered(self.shapes[0], (self.axis, index), grad, repeats=True)


class ScatterAdd(Primitive, sparse.EditsGradient):
    """y = x, then y[i, index[i, j]] += values[i, j] for axis 1. The values gather the gradient.

    An index with fewer dimensions is a vector that names whole slices.
    """

    traits = Trait.LINEAR
    saves = "indices"
    axis: int
    in_place = False  # set only by a caller that has made x writable

    def forward(self, x: Array, index: Array, values: Array) -> Array:
        y = x if self.in_place else x.copy("K")
        if np.may_share_memory(index, y) or np.may_share_memory(values, y):
            index, values = index.copy(), values.copy()
        (add_slices if index.ndim < y.ndim else add_along)(y, self.axis, index, values)
        return y

    def backward(self, grad: Value, index: Value) -> Value:
        if not self.needs[2]:
            return grad, None, None
        whole = sparse.dense(grad)
        if index.ndim < whole.ndim:
            return grad, None, GetItem.on(whole, index, key=(*[slice(None)] * self.axis, INPUT))
        return grad, None, Gather.on(whole, index, axis=self.axis)


class OneHot(Primitive):
    """y[..., k] = 1 where the label is k, else 0."""

    differentiable = False
    count: int

    def forward(self, labels: Array) -> Array:
        y = np.zeros((*labels.shape, self.count), int64)
        y.reshape(-1)[np.arange(labels.size) * self.count + labels.ravel()] = 1
        return y


def _checked(what: str, x: Tensor, dim: int, index: Any) -> tuple[int, Tensor]:
    index = as_indices(index, what)
    shape, own = x._array.shape, index._array.shape
    i = axis(dim, shape, what)
    if len(own) != len(shape) or any(n > shape[d] for d, n in enumerate(own) if d != i):
        raise ShapeError(
            f"{what} along dim {dim} got a tensor of shape {x.shape} and an index of shape "
            f"{index.shape}. The index needs as many dimensions, and no larger sizes in the "
            f"others. For one choice a row, use index.unsqueeze({dim})."
        )
    check_range(index._array, shape[i], what, "index", f"It counts along dim {dim} of {shape}.")
    return i, index


@method
def gather(x: Any, dim: int, index: Any) -> Tensor:
    """Pick elements along ``dim``. The result has the shape of ``index``.

    >>> ng.gather([[1, 2], [3, 4]], 1, [[1], [0]])
    tensor([[2],
            [3]])
    """
    x = to_tensor(x)
    i, index = _checked("gather", x, dim, index)
    return Gather.apply(x, index, axis=i)


def scattered(what: str, x: Tensor, dim: int, index: Any, src: Any) -> tuple[int, Tensor, Tensor]:
    """The axis, the checked index, and a value for each of its elements."""
    index = as_indices(index, what)
    i, index = _checked(what, x, dim, index[None] if (x.ndim, index.ndim) == (1, 0) else index)
    src = to_tensor(src, x.dtype)
    values = src[tuple(map(slice, index.shape))] if src.ndim else src
    return i, index, values.expand(index.shape)


def adds(reduce: Any) -> bool:
    if reduce not in ("add", None):
        raise RangeError(f'scatter\'s reduce is "add" or None, not {reduce!r}. See scatter_reduce.')
    return reduce is not None


@method
def scatter(
    x: Any, dim: int, index: Any, src: Any = None, *, value: Any = None, reduce: Any = None
) -> Tensor:
    """``x`` with ``src`` written at the places from which :func:`gather` would read."""
    x, src = to_tensor(x), value if src is None else src
    if adds(reduce):
        return scatter_add(x, dim, index, src)
    i, index, values = scattered("scatter", x, dim, index, src)
    return SetItem.apply(x, values, *places(index, i), key=(INPUT,) * index.ndim)


@method
def scatter_add(x: Any, dim: int, index: Any, src: Any) -> Tensor:
    """``x`` with ``src`` added at the places from which :func:`gather` would read."""
    x = to_tensor(x)
    i, index, values = scattered("scatter_add", x, dim, index, src)
    return ScatterAdd.apply(x, index, values, axis=i)


def one_hot(labels: Any, num_classes: int = -1) -> Tensor:
    """For each label, an int64 row of zeros with a 1 at that place.

    >>> ng.one_hot([0, 2], 3)
    tensor([[1, 0, 0],
            [0, 0, 1]])
    """
    labels = as_indices(labels, "one_hot", "labels")
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    check_range(labels._array, count, "one_hot", "label", "Count from 0, or raise num_classes.")
    return OneHot.apply(labels, count=operator.index(count))


@method
def index_add(x: Any, dim: int, index: Any, source: Any, *, alpha: float = 1) -> Tensor:
    """``x`` with ``alpha * source[i]`` added to its slice ``index[i]``, both along ``dim``."""
    x = to_tensor(x)
    i, index, values = sliced(x, dim, index, source, alpha)
    return ScatterAdd.apply(x, index, values, axis=i)


def sliced(
    x: Tensor, dim: int, index: Any, source: Any, alpha: float
) -> tuple[int, Tensor, Tensor]:
    """What :func:`scattered` gives, for an index that names whole slices."""
    index, source = as_indices(index, "index_add"), to_tensor(source)
    i = axis(dim, x.shape, "index_add")
    shape, vector = x._array.shape, index._array
    if source._array.shape != (wanted := (*shape[:i], vector.size, *shape[i + 1 :])):
        raise ShapeError(f"index_add needs a source of shape {wanted}, and got {source.shape}.")
    check_range(vector, shape[i], "index_add", "index", "It counts slices along dim, from 0.")
    index = index if vector.ndim == 1 else index.reshape(-1)
    return i, index, to_tensor(source if alpha == 1 else source * alpha, x.dtype)
