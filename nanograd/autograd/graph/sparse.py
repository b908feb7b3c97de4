"""Gradients that are put together piece by piece, so that N reads or writes of a row cost O(N)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.dtypes import Array
from nanograd.kernels import on_numpy
from nanograd.kernels.axis import add_along, add_slices

_ALL = slice(None)


class Piecewise:
    """What stands for a gradient in the walk, in place of a plain array."""

    shape: tuple[int, ...]


class Patch(Piecewise):
    """A gradient that is zero except at ``key``, which may name an element twice if ``repeats``."""

    def __init__(self, shape: tuple[int, ...], key: Any, values: Array, repeats: bool) -> None:
        self.shape, self.key, self.values, self.repeats = shape, key, values, repeats

    def add_to(self, total: Array, blank: bool) -> None:
        """``total`` lies row by row, and if ``blank`` holds only zeros."""
        key, values = self.key, self.values
        pays = (values.size > 256 or len(key) == 1) if self.repeats else values.size > 4096
        if pays and (found := as_one_index(total, key)):
            total, axis, index = found
            if self.repeats:
                add_slices(total, axis, index, values)
                return
            key = (_ALL,) * axis + (index,)
        if self.repeats:
            on_numpy.add_at(total, key, values)
        elif values.size > 512 and np.ndarray not in map(type, key):  # so total[key] is a view
            kernels.update("copy" if blank else "add", total[key], values)
        elif blank:
            total[key] = values
        else:
            total[key] += values


class Scattered(Patch):
    """The gradient of a gather: ``key`` is its axis and its index."""

    def add_to(self, total: Array, blank: bool) -> None:
        axis, index = self.key
        add_along(total, axis, index, self.values)


def as_one_index(x: Array, key: tuple[Any, ...]) -> tuple[Array, int, Array] | None:
    """A view of the contiguous ``x``, an axis and positions along it that select what ``key`` does.

    There is one if the key's arrays stand side by side, and it takes the whole of every other axis.
    """
    if type(key[0]) is np.ndarray and len(key) == 1 and key[0].dtype.kind != "b":
        return x, 0, key[0]
    at = [i for i, part in enumerate(key) if type(part) is np.ndarray]
    if not at:
        return None
    before, indices, after = key[: at[0]], key[at[0] : at[-1] + 1], key[at[-1] + 1 :]
    if len(indices) > len(at) or not all(part is ... or part == _ALL for part in before + after):
        return None
    is_mask = any(index.dtype.kind == "b" for index in indices)
    count = indices[0].ndim if is_mask else len(indices)
    dots = (before + after).count(...)
    if dots > 1 or len(before + after) - dots + count > x.ndim:
        return None
    axis = x.ndim - count - len(after) if ... in before else len(before)
    sizes = x.shape[axis : axis + count]
    if is_mask:
        if len(indices) > 1 or indices[0].shape != sizes:
            return None
        index = np.flatnonzero(indices[0])
    elif count == 1:
        index = indices[0]
    else:
        index = np.ravel_multi_index(indices, sizes, "wrap")
    return x.reshape(*x.shape[:axis], math.prod(sizes), *x.shape[axis + count :]), axis, index


class Editable(Piecewise):
    """A gradient whose array only the walk holds, so that it can be changed in place."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, array.shape


class EditsGradient:
    """Marks an op whose ``backward`` takes an :class:`Editable` as well as an array."""


def dense(grad: Any) -> Any:
    """The gradient as an array or a Tensor."""
    return grad.array if isinstance(grad, Editable) else grad


def editable(grad: Any) -> Editable:
    return grad if isinstance(grad, Editable) else Editable(np.array(grad, order="C"))


def add(total: Any, grad: Any) -> Editable:
    """The sum so far, which may be None, plus one more gradient."""
    if isinstance(grad, Patch):
        blank = total is None
        total = Editable(np.zeros(grad.shape, grad.values.dtype)) if blank else editable(total)
        if grad.values.size:
            grad.add_to(total.array, blank)
        return total
    if not isinstance(total, Editable):
        total, grad = grad, total
    if grad is not None:
        kernels.update("add", total.array, np.asarray(dense(grad)))
    return total
