"""Ops that rank elements. Each finds indices, which have no gradient, and gathers by them."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array, int64
from nanograd.autograd.op import Primitive
from nanograd.autograd.ops.arguments import axis, numpy_spelling
from nanograd.autograd.ops.math.choice import maximum, minimum
from nanograd.autograd.ops.math.reduce import amax, amin, check_not_empty
from nanograd.autograd.ops.shape.gather import Gather, gather
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import ArgumentError, RangeError
from nanograd.kernels.axis import ranked

__all__ = ["argmax", "argmin", "argsort", "max", "median", "min", "sort", "topk"]


class Ranked(NamedTuple):
    """Chosen values, and where each came from."""

    values: Tensor
    indices: Tensor


class ArgExtreme(Primitive):
    """The index of the first max or min along an axis, which is kept with size 1."""

    differentiable = False
    name: str
    axis: int
    warns = False

    def forward(self, x: Array) -> Array:
        check_not_empty(self.name, x.shape, (self.axis,))
        return np.asarray(getattr(x, self.name)(self.axis, keepdims=True), int64)


class ArgSort(Primitive):
    """The indices that sort an axis. Equal elements keep their order, and NaN is largest.

    Only the ranks from ``start`` to ``stop - 1`` are found, which can take far less than a sort.
    """

    differentiable = False
    axis: int
    descending: bool
    start: int
    stop: int

    def forward(self, x: Array) -> Array:
        return ranked(x, self.axis, self.descending, self.start, self.stop)


def ranks(x: Tensor, dim: int, start: int, stop: int, descending: bool = False) -> Tensor:
    """``argsort(x, dim, descending)``, from place ``start`` to ``stop - 1``."""
    i = axis(dim, x.shape, "sort")
    return ArgSort.apply(x, axis=i, descending=descending, start=int(start), stop=int(stop))


def _arg(name: str, x: Any, dim: int | None, keepdim: bool) -> Tensor:
    x = to_tensor(x)
    if dim is None:
        return to_tensor(_arg(name, x.reshape(-1), 0, False).reshape((1,) * x.ndim * keepdim))
    indices = ArgExtreme.apply(x, name=name, axis=axis(dim, x._array.shape, name))
    return indices if keepdim else indices.squeeze(dim)


@method
@numpy_spelling
def argmax(x: Any, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the largest element along ``dim``, or in the flattened tensor.

    >>> ng.argmax([[1, 5], [7, 2]], dim=1)
    tensor([1, 0])
    """
    return _arg("argmax", x, dim, keepdim)


@method
@numpy_spelling
def argmin(x: Any, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the smallest element along ``dim``, or in the flattened tensor."""
    return _arg("argmin", x, dim, keepdim)


def pick(x: Any, dim: int, indices: Tensor, keepdim: bool = True) -> Ranked:
    """The elements at ``indices``, which come from ``x`` and so need no check."""
    x = to_tensor(x)
    values = Gather.apply(x, indices, axis=axis(dim, x._array.shape, "gather"))
    return Ranked(values, indices) if keepdim else Ranked(values.squeeze(dim), indices.squeeze(dim))


@method
@numpy_spelling
def max(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; with ``dim``, values and indices; with a tensor, :func:`maximum`.

    >>> values, indices = ng.tensor([[1.0, 5.0], [7.0, 2.0]]).max(dim=1)
    >>> values
    tensor([5., 7.])
    """
    if dim is None:
        return amax(x, None, keepdim)
    if isinstance(dim, int | np.integer):
        return pick(x, int(dim), argmax(x, int(dim), True), keepdim)
    return maximum(x, _operand("max", dim))


@method
@numpy_spelling
def min(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; with ``dim``, values and indices; with a tensor, :func:`minimum`."""
    if dim is None:
        return amin(x, None, keepdim)
    if isinstance(dim, int | np.integer):
        return pick(x, int(dim), argmin(x, int(dim), True), keepdim)
    return minimum(x, _operand("min", dim))


def _operand(name: str, other: Any) -> Any:
    if isinstance(other, tuple | list):
        raise ArgumentError(f"{name} takes one dim, not {other}. Use a{name} or {name}imum.")
    return other


@method
@numpy_spelling
def argsort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort ``dim``. The sort is always stable."""
    x = to_tensor(x)
    return ranks(x, dim, 0, x.shape[axis(dim, x.shape, "sort")], descending)


@method
@numpy_spelling
def sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Ranked:
    """The values sorted along ``dim``, and their indices. The sort is always stable."""
    return pick(x, dim, argsort(x, dim, descending))


@method
@numpy_spelling
def topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    """The ``k`` largest values along ``dim``, in order, and their indices.

    >>> ng.topk([1.0, 9.0, 4.0], 2).indices
    tensor([1, 2])
    """
    x = to_tensor(x)
    n = x.shape[axis(dim, x.shape, "topk")]
    if not 0 <= operator.index(k) <= n:
        raise RangeError(f"topk got k={k} for dim {dim} of shape {x.shape}. Use 0 to {n}.")
    return pick(x, dim, ranks(x, dim, 0, k, descending=largest))


@method
@numpy_spelling
def median(x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or the lower of two; with ``dim``, values and indices. NaN wins."""
    x = to_tensor(x)
    if dim is None:
        return median(x.reshape(-1), 0).values
    half = (x.shape[axis(dim, x.shape, "median")] - 1) // 2
    check_not_empty("median", x.shape, (dim,))
    middle, top = ranks(x, dim, half, half + 1), argmax(x, dim, keepdim=True)
    return pick(x, dim, top.where(gather(x, dim, top).isnan(), middle), keepdim)
