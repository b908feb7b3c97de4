"""Tensors on one memory: ``detach``, ``.data``, a view and its base, and getting ready to write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd.autograd.compiled.shortcuts import blank
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph import hooks
from nanograd.autograd.graph.paths import Steps, leads_back, passes_through, steps
from nanograd.autograd.modes import set_grad_enabled, state
from nanograd.autograd.op import Primitive
from nanograd.autograd.tensor import Tensor, attach, method
from nanograd.errors import GraphError, ShapeError

__all__ = ["detach"]


class Detach(Primitive):
    """y = x, with no gradient. It tells observers where a graph was cut."""

    differentiable = False

    def forward(self, x: Array) -> Array:
        return x


def alias(x: Tensor, new: Tensor | None = None) -> Tensor:
    """An untracked tensor on the memory of ``x``: a fresh one, or the blank object ``new``."""
    return attach(blank(Tensor) if new is None else new, x._storage, x._view)


@method
def detach(x: Any) -> Tensor:
    """The same memory, cut from the graph. For separate values, use ``x.detach().clone()``."""
    x = to_tensor(x)
    return alias(x, Detach.apply(x) if state.observers else None)


@method
def detach_(self: Tensor) -> Tensor:
    """Cut this tensor from its graph."""
    self._node, self._base, self._requires_grad = None, None, False
    return self


def _get_data(self: Tensor) -> Tensor:
    """The same memory, untracked. Writing to it changes this tensor without recording an op."""
    if state.observers and not (self._requires_grad and self._node is None):
        return detach(self)  # they hear where a result leaves the graph
    return attach(blank(Tensor), self._storage, self._view)


def _set_data(self: Tensor, value: Any) -> None:
    value = to_tensor(value, None if isinstance(value, Tensor) else self.dtype)
    if value._storage is self._storage and value._view is self._view:  # as after p.data -= step
        return
    if self.requires_grad and value.dtype.kind != "f":
        value = value.to(self.dtype)
    if (value.shape, value.dtype) != (self.shape, self.dtype):
        if self._node is not None:
            raise ShapeError(
                f"{self._node} made this tensor as {self.dtype} {self.shape}, so its data cannot "
                f"become {value.dtype} {value.shape}. Make a new tensor instead."
            )
        fits = self._grad is not None and value.shape == self.shape and value.dtype.kind == "f"
        self._grad = self._grad.to(value.dtype) if fits else None
    for observer in state.observers:
        observer.tensor_written(self)
    view = None if leads_back(value._array, value._storage.array) else value._view
    self._storage, self._view, self._base = value._storage, view, None


Tensor.data = property(_get_data, _set_data)


def memory_of(x: Tensor) -> object:
    """An object that is the same for all the tensors on one memory."""
    return x._storage


def whole_of(x: Tensor) -> tuple[Tensor, Steps]:
    """All the memory that ``x`` looks into, untracked, and the view ops from there to ``x``."""
    return attach(blank(Tensor), x._storage, None), steps(_path(x))


def base_of(x: Tensor) -> tuple[Tensor, Steps]:
    """The tensor in whose graph a write to ``x`` belongs, and the view ops from there to ``x``."""
    base = x
    while base._base is not None:  # more than once only after the likes of squeeze_
        base = base._base
    if base._storage is x._storage and passes_through(_path(x), _path(base)):
        return base, steps(_path(x), _path(base))
    x._base = None  # the base has since been given other data
    return x, ()


def _path(x: Tensor) -> Any:
    return None if x._view is None else x._view.path


@method
def _follow_base(self: Tensor) -> None:
    """A recorded write gave this view's base a new node, so take the view from it again."""
    self._version = self._storage.version
    view, route = base_of(self)
    with set_grad_enabled(True):
        for kind, settings in route:
            view = kind.apply(view, **settings)
    if route:
        hooks.move_to(self, view._node)


def writable(x: Tensor) -> Array:
    """The array of ``x``, ready to be changed in place. Keep it no longer than the write."""
    for observer in state.observers:
        observer.tensor_written(x)
    x._storage.unshare()
    return x._storage.array if x._view is None else _writable_view(x)


def all_writable(tensors: Sequence[Tensor]) -> tuple[list[Array], bool]:
    """:func:`writable` for several tensors at once, and whether each is a block of its own."""
    observers, storages = state.observers, set()
    for x in tensors:  # first all the copying: holding one array would count as sharing the next
        for observer in observers:
            observer.tensor_written(x)
        x._storage.unshare()
        storages.add(x._storage)
    arrays = [x._storage.array if x._view is None else _writable_view(x) for x in tensors]
    for array in arrays:
        if not array.flags.carray:
            return arrays, False
    return arrays, len(storages) == len(arrays)


def _writable_view(x: Tensor) -> Array:
    array: Array = x._array
    if array.size and not np.may_share_memory(array, x._storage.array):
        raise GraphError(
            f"This view (shape {x.shape}) does not run through its memory in even steps, so a "
            "write cannot reach the original. Write to the original, or take a separate tensor "
            "with .reshape() in place of .view()."
        )
    if not array.flags.writeable:  # NumPy locks expanded arrays and diagonals
        array.flags.writeable = True
    return array


def replace(x: Tensor, array: Array) -> None:
    """Give ``x`` the values of a fresh array: it takes the array over, if that is safe."""
    storage = x._storage
    if x._view is None and not storage.external and _lie_alike(array, storage.array):
        for observer in state.observers:
            observer.tensor_written(x)
        storage.close_views()
        storage.array = array
    else:
        np.copyto(writable(x), array)


def _lie_alike(a: Array, b: Array) -> bool:
    if a.strides == b.strides:
        return True
    axes = zip(a.shape, a.strides, b.strides, strict=True)
    return all(size == 1 or i == j for size, i, j in axes)
