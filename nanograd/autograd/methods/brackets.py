"""Reading with square brackets. A data set does this for every sample, so it is kept quick."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from numpy import integer, ndarray

from nanograd.autograd.creation.dtypes import int64
from nanograd.autograd.graph.paths import follow
from nanograd.autograd.modes import state
from nanograd.autograd.op import view_of
from nanograd.autograd.ops.shape.indexing import GetItem, parse, read, whole_bound
from nanograd.autograd.tensor import Tensor, TensorFields, is_tracked, method
from nanograd.errors import ArgumentError


@method
def __getitem__(self: Tensor, key: Any) -> Tensor:
    return _get(self, key)


def _get(x: Tensor, given: Any) -> Tensor:
    key = plain_key(given)
    if key is None:
        path, key, indices = parse(given)
        return GetItem.apply(follow(path, x) if path else x, *indices, key=key)
    if state.observers or (x._requires_grad if x._base is None else is_tracked(x)):
        return GetItem.apply(x, key=key)
    array = x._storage.read(x._view)  # with no graph and nobody to tell, no op is needed
    try:
        part = array[key]
    except IndexError:
        part = None
    if type(part) is not ndarray:  # one element too is a view
        part = read(array, key) if part is None else array[(*key, ...)]
    return view_of(x, GetItem, {"key": key}, part, True)


def plain_key(given: Any) -> tuple[Any, ...] | None:
    """The key as a tuple, if it holds only integers and slices."""
    parts = []
    for part in given if type(given) is tuple else (given,):
        if type(part) is slice:
            part = slice(_bound(part.start), _bound(part.stop), _bound(part.step))
        elif isinstance(part, integer):
            part = int(part)
        elif type(part) is not int and part is not None and part is not ...:
            return None
        parts.append(part)
    return tuple(parts)


def _bound(value: Any) -> int | None:
    if value is None or type(value) is int:
        return value
    return _integer(value) if isinstance(value, TensorFields) else whole_bound(value)


@method
def __index__(self: Tensor) -> int:
    return _integer(self)


def _integer(x: Any) -> int:
    array = x._storage.read(x._view)
    if array.size != 1 or (array.dtype is not int64 and array.dtype.kind == "f"):
        raise ArgumentError(
            f"An index is one integer, not a {x.dtype} tensor of shape {x.shape}. Use int() or //."
        )
    for observer in state.observers:
        observer.value_read(x)
    return int(array.item())


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(len(self)))
