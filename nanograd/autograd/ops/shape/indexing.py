"""Reading and writing parts of a tensor with square brackets.

A key such as ``x[:, rows]`` is split in two: its tensors become inputs of the op, and the rest
becomes a setting in which :data:`INPUT` marks their places. The ops index as NumPy does.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array, int64, uint8
from nanograd.autograd.graph import sparse
from nanograd.autograd.graph.paths import Steps, follow
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import Shape, axis
from nanograd.autograd.tensor import Tensor, method, wrap
from nanograd.errors import ArgumentError, DTypeError, ErrorCode, RangeError, ShapeError
from nanograd.kernels.axis import take

__all__ = ["bincount", "histogram", "index_select", "masked_select", "nonzero", "unique"]

INPUT = "input"
Key = tuple[Any, ...]


def filled(key: Key, indices: Sequence[Array]) -> Key:
    remaining = iter(indices)
    return tuple(next(remaining) if part is INPUT else part for part in key) if indices else key


def read(x: Array, key: Key) -> Array:
    try:
        part = x[key]
    except IndexError as error:
        raise _index_error(x.shape, error) from None
    return part if type(part) is np.ndarray else x[(*key, ...)]  # one element too is a view


def write(x: Array, path: Steps, key: Key, value: Array) -> None:
    """``view[key] = value``, for the view of ``x`` that ``path`` leads to."""
    view = follow(path, x) if path else x
    if path and view.size and not np.may_share_memory(view, x):
        # In a gradient or a replay, x may lie in memory in an order that has no such view.
        places = follow(path, np.arange(x.size).reshape(x.shape))
        x.flat[places[key]] = np.broadcast_to(value, (1,) * value.ndim + places[key].shape)
        return
    if not view.flags.writeable:
        view.flags.writeable = True
    try:
        view[key] = value.reshape(()) if value.size == 1 else value
    except IndexError as error:
        raise _index_error(view.shape, error) from None
    except (ValueError, TypeError):
        raise ShapeError(
            f"Cannot assign a value of shape {value.shape} to a part of shape {view[key].shape} of "
            f"a tensor of shape {view.shape}. Give a value of that part's shape, or one that "
            "broadcasts."
        ) from None


def _index_error(shape: Shape, error: IndexError) -> RangeError:
    reason = str(error).replace("array", "tensor").replace("axis", "dim").strip()
    repair = "An index runs from 0 to size - 1." if shape else "Use .item() for its number."
    if "boolean" in reason:
        repair = "A mask, boolean or uint8, has the shape of the dimensions it selects from."
    column = len(shape) == 2 and "out of bounds for dim 1" in reason
    code = ErrorCode.COLUMN_OUT_OF_RANGE if column else None
    return RangeError(f"Cannot index a tensor of shape {shape}: {reason}. {repair}", code=code)


def _may_repeat(indices: Sequence[Value]) -> bool:
    return any(index.dtype.kind != "b" for index in indices)


class GetItem(Primitive):
    """y = x[key], a view unless the key holds tensors. The gradient goes back to where each
    element came from, adding up repeats.
    """

    saves = "indices"
    is_view = True
    traits = Trait.SELECTS | Trait.LINEAR
    key: Key
    warns = False

    def forward(self, x: Array, *indices: Array) -> Array:
        if not indices:
            return read(x, self.key)
        key = filled(self.key, indices)
        if len(indices) == 1 and indices[0].size > 16 and x.flags.c_contiguous:
            with contextlib.suppress(IndexError):  # the general way explains it
                if x.ndim and (found := sparse.as_one_index(x, key)):
                    return take(*found)  # several times quicker
        y = read(x, key)
        # NumPy lays the indexed dimensions first in memory, wherever they are in the shape.
        return y if self.key[0] is INPUT else kernels.contiguous(y)

    def backward(self, grad: Value, *indices: Value) -> Value:
        if grad.shape == self.shapes[0] and all(type(part) is slice for part in self.key):
            return grad[self.key]  # nothing was left out, and a reversal undoes itself
        return spread(grad, self.shapes[0], self.key, indices)


class Spread(Primitive):
    """y = zeros, then y[key] += x. It is GetItem's derivative, and GetItem is its."""

    saves = "indices"
    traits = Trait.LINEAR
    key: Key
    shape: Shape

    def forward(self, x: Array, *indices: Array) -> Array:
        return sparse.add(None, spread(x, self.shape, self.key, indices)).array

    def backward(self, grad: Value, *indices: Value) -> Value:
        return GetItem.on(grad, *indices, key=self.key)


def spread(values: Value, shape: Shape, key: Key, indices: Sequence[Value]) -> Value:
    """Zeros with ``values`` added at ``key``. For arrays, the walk does that when it must."""
    if isinstance(values, Tensor):
        return Spread.on(values, *indices, key=key, shape=shape)
    return sparse.Patch(shape, filled(key, indices), values, _may_repeat(indices))


class SetItem(Primitive, sparse.EditsGradient):
    """y = x, then view[key] = value, where ``path`` leads from y to the view.

    The value takes the gradient of what it overwrote, and x the rest.
    """

    saves = "indices"
    traits = Trait.LINEAR
    key: Key
    path: Steps = ()
    in_place = False  # set only by a caller that has made x writable

    def forward(self, x: Array, value: Array, *indices: Array) -> Array:
        y = x if self.in_place else x.copy("K")
        write(y, self.path, filled(self.key, indices), value)
        return y

    def backward(self, grad: Value, *indices: Value) -> Value:
        written = GetItem.on(follow(self.path, sparse.dense(grad)), *indices, key=self.key)
        zero = np.zeros((), written.dtype)
        if isinstance(grad, Tensor):
            key = filled(self.key, [index._array for index in indices])
            rest = SetItem.on(grad, zero, *indices, key=self.key, path=self.path)
        else:
            key, written, rest = filled(self.key, indices), written.copy(), sparse.editable(grad)
            write(rest.array, self.path, key, zero)
        overlaps = any(Trait.OVERLAPS in kind.traits for kind, _ in self.path)
        if self.needs[1] and (overlaps or _may_repeat(indices)):
            # Of several writes to one place, only the last is in the output.
            turn = np.arange(math.prod(written.shape)).reshape(written.shape)
            last = np.empty(self.shapes[0], int64)
            write(last, self.path, key, turn)
            written = written * (follow(self.path, last)[key] == turn)
        spare = max(len(self.shapes[1]) - written.ndim, 0)  # a value may have leading sizes of 1
        return rest, written.reshape((1,) * spare + written.shape)


def parse(key: Any) -> tuple[Steps, Key, list[Tensor]]:
    """The view to take first if any, the main key, and the main key's tensors."""
    if isinstance(key, list) and len(key) < 32 and not all(map(np.isscalar, key)):
        raise ArgumentError(
            "A short list of tensors or lists in square brackets is one index to NumPy, and one "
            "for each dimension to PyTorch. Write x[ng.as_tensor(key)] or x[tuple(key)]."
        )
    parts: list[Any] = []
    indices: list[Tensor] = []
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) is int or part is None or part is Ellipsis:
            parts.append(part)
        elif isinstance(part, slice):
            parts.append(slice(*map(whole_bound, (part.start, part.stop, part.step))))
        elif isinstance(part, np.integer):
            parts.append(int(part))
        else:
            index = _as_index(part)
            index = _as_mask(index) if index.dtype == uint8 else index
            single = not index.ndim and index.dtype.kind != "b"
            parts.append(index.item() if single else INPUT)
            indices += [] if single else [index]
    if not indices or int not in map(type, parts):
        return (), tuple(parts), indices
    # In x[0, :, rows] NumPy would move the rows to the front. PyTorch takes x[0] first.
    remaining = iter(indices)
    first: list[Any] = []
    for part in parts:
        if part is INPUT:
            index = next(remaining)
            first += [slice(None)] * (index.ndim if index.dtype.kind == "b" else 1)
        elif part is not None:
            first.append(slice(None) if isinstance(part, slice) else part)
    view = (GetItem, {"key": tuple(first)})
    return (view,), tuple(part for part in parts if type(part) is not int), indices


def whole_bound(value: Any) -> int | None:
    try:
        return None if value is None else operator.index(value)
    except TypeError:
        raise ArgumentError(
            f"A slice takes whole numbers, not {value!r}. Use int() or //."
        ) from None


def _as_mask(index: Tensor) -> Tensor:
    if (largest := index._array.max(initial=0)) > 1 or not index.ndim:
        what = f"holds {largest}" if index.ndim else "is a single number"
        raise DTypeError(
            f"A uint8 index is a mask, as in PyTorch, and this one {what}. "
            "For positions, convert it with .long() or .astype(int)."
        )
    return index.to(bool)


def _as_index(part: Any) -> Tensor:
    index = to_tensor(part)
    if index.dtype.kind == "f":
        if index.numel():
            raise DTypeError(
                f"An index is an integer or a boolean mask, and this one is {index.dtype} "
                f"(shape {index.shape}). Convert it with .long() or int()."
            )
        return to_tensor(index, int64)  # an empty list has no type of its own
    return index


@method
def index_select(x: Any, dim: int, index: Any) -> Tensor:
    """The slices along ``dim`` that a vector of indices names."""
    x = to_tensor(x)
    key = (slice(None),) * axis(dim, x.shape, "index_select") + (
        _as_index(index).long().reshape(-1),
    )
    return to_tensor(x[key])


@method
def masked_select(x: Any, mask: Any) -> Tensor:
    """The elements at which the mask is true, as a vector."""
    x = to_tensor(x)
    return to_tensor(x[to_tensor(mask, bool).expand(x.shape)])


@method
def nonzero(x: Any, *, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not zero, one row each or one tensor a dimension."""
    found = np.argwhere(to_tensor(x).numpy()).astype(int64)
    return tuple(map(wrap, found.T.copy())) if as_tuple else wrap(found)


@method
def unique(
    x: Any,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values, or slices along ``dim``, sorted and untracked."""
    values: Any = to_tensor(x).numpy()
    if dim is None and not (return_inverse or return_counts):  # NumPy would hash, which is slower
        values = np.sort(values, None)
        return wrap(np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]]))
    found = np.unique(values, False, return_inverse, return_counts, dim, equal_nan=False)  # type: ignore[call-overload]
    return tuple(map(wrap, found)) if isinstance(found, tuple) else wrap(found)


@method
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector of integers, or its total weight."""
    if weights is None:
        return wrap(np.bincount(_as_index(x).numpy(), minlength=minlength).astype(int64))
    weights = to_tensor(weights)
    totals = np.bincount(_as_index(x).numpy(), weights.numpy(), minlength)
    return to_tensor(totals, weights.dtype if weights.dtype.kind == "f" else totals.dtype)


class Histogram(NamedTuple):
    """What each bin holds, and where the bins meet."""

    hist: Tensor
    bin_edges: Tensor


@method
def histogram(
    x: Any, bins: int = 100, *, range: tuple[float, float] | None = None, density: bool = False
) -> Histogram:
    """The count, or the density, in each of ``bins`` equal bins, and their edges. Untracked."""
    x = as_float(x)
    counts, edges = np.histogram(x.numpy(), bins, range, density)
    return Histogram(to_tensor(counts, x.dtype), to_tensor(edges, x.dtype))
