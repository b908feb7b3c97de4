"""Rules for ops that move elements: reshaping, joining and square brackets."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd.autograd.creation.convert import Stack
from nanograd.autograd.creation.dtypes import int64
from nanograd.autograd.graph.second_order import Identity
from nanograd.autograd.methods.aliases import Detach
from nanograd.autograd.op import Op
from nanograd.autograd.ops.shape.diagonals import Diagonal, Windows
from nanograd.autograd.ops.shape.gather import Gather, OneHot, ScatterAdd
from nanograd.autograd.ops.shape.indexing import INPUT, GetItem, Key, SetItem, Spread
from nanograd.autograd.ops.shape.join import Concat
from nanograd.autograd.ops.shape.padding import Pad
from nanograd.autograd.ops.shape.rearrange import Clone, Contiguous, Expand, Permute, Reshape
from nanograd.export.graph import Graph, Unsupported, Value, Varying
from nanograd.export.rules.arithmetic import Rule, node, where, widened

_END = np.iinfo(int64).max  # ONNX's way to leave one end of a slice open
_ZERO, _ONE = int64.type(0), int64.type(1)


def _reshape(g: Graph, x: Value, shape: tuple[int | Varying, ...]) -> str:
    sizes, varying = list(shape), [i for i, n in enumerate(shape) if isinstance(n, Varying)]
    if len(varying) == 1 and 0 not in shape:
        sizes[varying[0]] = -1
    return g.Reshape(x, g.integers(sizes), allowzero=int(-1 not in sizes))


def _pad(g: Graph, x: Value, widths: tuple[tuple[int, int], ...], value: float) -> str:
    before, after = zip(*widths, strict=True)
    return g.Pad(x, g.integers(before + after), x.dtype.type(value))


def never_from_the_end(g: Graph, indices: Value, x: Value, axis: int) -> str:
    """ONNX counts a negative index from the end. Moved past the end, it is an error, as ours is."""
    past_the_end = g.Gather(g.Shape(x), int64.type(axis))
    return g.Where(g.Less(indices, _ZERO), past_the_end, indices)


def _gather(g: Graph, x: Value, index: Value, axis: int) -> str:
    return g.GatherElements(x, never_from_the_end(g, index, x, axis), axis=axis)


def _scatter_add(g: Graph, x: Value, index: Value, values: Value, axis: int) -> str:
    places = never_from_the_end(g, index, x, axis)
    if index.ndim < x.ndim:
        column = g.Reshape(places, g.integers([-1, *[1] * (x.ndim - 1 - axis)]))
        places = g.Expand(column, g.Shape(values))
    return g.ScatterElements(x, places, values, axis=axis, reduction="add")


def _one_hot(g: Graph, labels: Value, count: int | Varying) -> str:
    return g.Cast(g.Equal(g.Unsqueeze(labels, g.integers([-1])), _positions(g, count)), to=int64)


def _without_masks(key: Key, indices: Sequence[Value], ndim: int) -> list[Any]:
    """The key with its tensors in place, masks turned into positions, and ``...`` spelled out."""
    parts: list[Any] = []
    remaining = iter(indices)
    for part in key:
        part = next(remaining) if part is INPUT else part
        if not isinstance(part, Value) or part.dtype.kind != "b":
            parts.append(part)
        elif part.array is None or not part.ndim:
            raise Unsupported(
                "selects with a boolean mask, so the result's shape depends on the values. Keep "
                "the shape with ng.where or masked_fill"
            )
        else:
            parts += [Value(int64, found.shape, array=found) for found in part.array.nonzero()]
    rest = [slice(None)] * (ndim - sum(part is not None and part is not ... for part in parts))
    i = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    return parts[:i] + rest + parts[i + 1 :]


def _get_item(g: Graph, x: Value, *indices: Value, key: Key) -> str:
    parts = _without_masks(key, indices, x.ndim)
    consumed = [part for part in parts if part is not None]
    result: Any = x
    for axis, part in reversed(list(enumerate(consumed))):
        if isinstance(part, slice) and part != slice(None):
            step = part.step or 1
            if isinstance(step, Varying):
                raise Unsupported("takes its step from the batch size, which would be baked in")
            start = (0 if step > 0 else -1) if part.start is None else part.start
            stop = (_END if step > 0 else -_END) if part.stop is None else part.stop
            result = g.Slice(result, *(g.integers([n]) for n in (start, stop, axis, step)))
        elif isinstance(part, Varying):
            result = g.Gather(result, g.Squeeze(g.number(part, int64)), axis=axis)
        elif isinstance(part, int):
            result = g.Gather(result, int64.type(part), axis=axis)

    kept = [part for part in parts if not isinstance(part, int | Varying)]
    if added := [axis for axis, part in enumerate(kept) if part is None]:
        result = g.Unsqueeze(result, g.integers(added))
    chosen = {axis: part for axis, part in enumerate(kept) if isinstance(part, Value)}
    return _pick(g, result, len(kept), chosen) if chosen else g.Identity(result)


def _pick(g: Graph, x: Any, ndim: int, chosen: dict[int, Value]) -> str:
    """Index several axes at once by tensors, which broadcast against each other."""
    axes = list(chosen)
    indices = [i if i.dtype == int64 else g.Cast(i, to=int64) for i in chosen.values()]
    if len(axes) == 1:
        return g.Gather(x, indices[0], axis=axes[0])
    shape, last = g.Shape(functools.reduce(g.Add, indices)), g.integers([-1])
    places = g.Concat(*(g.Unsqueeze(g.Expand(i, shape), last) for i in indices), axis=-1)
    others = [axis for axis in range(ndim) if axis not in axes]
    result = g.GatherND(g.Transpose(x, perm=axes + others), places)
    if axes[-1] - axes[0] >= len(axes):
        return result
    # As in NumPy, indices that stood side by side put their dimensions where they stood.
    count = max(index.ndim for index in chosen.values())
    rest = list(range(count, count + len(others)))
    return g.Transpose(result, perm=[*rest[: axes[0]], *range(count), *rest[axes[0] :]])


def _scatter(g: Graph, x: Value, value: Value, indices: Sequence[Value], key: Key, how: str) -> str:
    """Reading ``key`` from a tensor of flat positions tells where each element goes."""
    shape, flat = g.Shape(x), g.integers([-1])
    positions = g.Reshape(g.Range(_ZERO, g.Size(x), _ONE), shape, allowzero=1)
    places = _get_item(g, Value(int64, x.shape, positions), *indices, key=key)
    values = g.Reshape(g.Expand(value, g.Shape(places)), flat)
    written = g.ScatterElements(g.Reshape(x, flat), g.Reshape(places, flat), values, reduction=how)
    return g.Reshape(written, shape, allowzero=1)


def _set_item(g: Graph, x: Value, value: Value, *indices: Value, key: Key, **_: Any) -> str:
    if key == (...,) and value.ndim <= x.ndim:  # as at the end of x += y
        return g.Expand(value, g.Shape(x))
    mask = indices[0] if key == (INPUT,) and indices[0].dtype.kind == "b" else None
    if mask is None or mask.array is not None or value.ndim > x.ndim - mask.ndim:
        return _scatter(g, x, value, indices, key, "none")
    trailing = g.integers(range(mask.ndim, x.ndim))  # x[x < 0] = 0 keeps the shape
    return where(g, g.Unsqueeze(mask, trailing) if mask.ndim < x.ndim else mask, value, x)


def _spread(g: Graph, x: Value, *indices: Value, key: Key, shape: tuple[int | Varying, ...]) -> str:
    zeros = Value(x.dtype, shape, g.Expand(x.dtype.type(0), g.integers(shape)))
    return _scatter(g, zeros, x, indices, key, "add")


def _stack(g: Graph, *parts: Value, axis: int) -> str:
    return g.Concat(*(g.Unsqueeze(x, g.integers([axis])) for x in parts), axis=axis)


def _positions(g: Graph, count: int | Varying) -> str:
    return g.Range(_ZERO, g.Squeeze(g.integers([count])), _ONE)


def _diagonal(g: Graph, x: Value, offset: int, count: int | Varying) -> str:
    starts = int64.type(max(0, -offset)), int64.type(max(0, offset))
    sides = [Value(int64, (count,), g.Add(_positions(g, count), start)) for start in starts]
    return _get_item(g, x, *sides, key=(..., INPUT, INPUT))


def _windows(g: Graph, x: Value, size: int | Varying, step: int, count: int | Varying) -> str:
    starts = g.Mul(g.Unsqueeze(_positions(g, count), g.integers([1])), g.integers([step]))
    return g.Gather(x, g.Add(starts, _positions(g, size)), axis=-1)


RULES: dict[type[Op], Rule] = {
    Concat: node("Concat"),
    **{kind: node("Identity") for kind in (Clone, Contiguous, Detach, Identity)},
    Diagonal: _diagonal,
    Expand: lambda g, x, shape: g.Expand(x, g.integers(shape)),
    Gather: _gather,
    GetItem: _get_item,
    OneHot: _one_hot,
    Pad: widened(_pad),
    Permute: lambda g, x, dims: g.Transpose(x, perm=dims) if dims else g.Identity(x),
    Reshape: _reshape,
    ScatterAdd: _scatter_add,
    SetItem: _set_item,
    Spread: _spread,
    Stack: _stack,
    Windows: _windows,
}
