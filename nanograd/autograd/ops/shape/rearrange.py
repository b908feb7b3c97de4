"""Ops that rearrange elements. Their gradients are the same rearrangement, undone.

Most give a view: a tensor on the same memory, so that a write to either changes both.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.layout import broadcast_error
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import Shape, axes, axis, numpy_spelling, reshaped, sizes
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import ShapeError

__all__ = [
    "broadcast_tensors", "clone", "expand", "flatten", "flip", "movedim", "permute", "repeat",
    "repeat_interleave", "reshape", "squeeze", "t", "tile", "transpose", "unflatten", "unsqueeze",
]  # fmt: skip


class Reshape(Primitive):
    """The same elements in the same order, under another shape."""

    traits = Trait.REARRANGES | Trait.LINEAR
    saves = "nothing"
    is_view = True
    shape: Shape
    warns = False

    def forward(self, x: Array) -> Array:
        if x.flags.c_contiguous:
            return x.reshape(self.shape)
        view = _as_view(x, self.shape)
        return kernels.contiguous(x).reshape(self.shape) if view is None else view

    def backward(self, grad: Value) -> Value:
        if type(grad) is np.ndarray and grad.flags.c_contiguous:
            return grad.reshape(self.shapes[0])
        return Reshape.on(grad, shape=self.shapes[0])


class Permute(Primitive):
    """Dimension i of the output is dimension ``dims[i]`` of the input. Nothing is copied."""

    traits = Trait.REARRANGES | Trait.LINEAR
    saves = "nothing"
    is_view = True
    dims: Shape
    warns = False

    def forward(self, x: Array) -> Array:
        return x.transpose(self.dims)

    def backward(self, grad: Value) -> Value:
        back = tuple(map(self.dims.index, range(len(self.dims))))
        return grad.transpose(back) if type(grad) is np.ndarray else Permute.on(grad, dims=back)


class Expand(Primitive):
    """Broadcasting, spelled out. The walk sums the gradient, as it does for any broadcast."""

    traits = Trait.REARRANGES | Trait.OVERLAPS | Trait.LINEAR
    saves = "nothing"
    is_view = True
    shape: Shape
    warns = False

    def forward(self, x: Array) -> Array:
        return expanded(x, self.shape)

    def backward(self, grad: Value) -> Value:
        return grad


class Clone(Primitive):
    """y = x, in memory of its own."""

    saves = "nothing"
    traits = Trait.ELEMENTWISE | Trait.REARRANGES | Trait.LINEAR

    def forward(self, x: Array) -> Array:
        return x.copy() if x.flags.c_contiguous else kernels.contiguous(x)

    def backward(self, grad: Value) -> Value:
        return grad


class Contiguous(Clone):
    """The same, laid out row by row even if x is transposed."""

    traits = Trait.REARRANGES | Trait.LINEAR


def expanded(x: Value, shape: Shape) -> Value:
    """An array or a Tensor, broadcast to ``shape`` without a copy."""
    if isinstance(x, Tensor):
        return Expand.apply(x, shape=shape)
    x = np.asarray(x)
    if not (x.size and x.flags.c_contiguous):
        return np.broadcast_to(x, shape)
    # The same in a fifth of the time: a stretched dimension takes steps of 0 through memory.
    if x.size == 1:
        return np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
    own = [0 if size == 1 else step for size, step in zip(x.shape, x.strides, strict=True)]
    return np.ndarray(shape, x.dtype, x, 0, [0] * (len(shape) - x.ndim) + own)


def _as_view(x: Array, shape: Shape) -> Array | None:
    """``x`` under another shape, or None if its elements would have to move for that."""
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return None


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    array = x._array
    in_order = array.flags.c_contiguous or _as_view(array, shape) is not None
    return Reshape.apply(x if in_order else Contiguous.apply(x), shape=shape)


@method
def reshape(x: Any, *size: Any, shape: Any = ()) -> Tensor:
    """The same elements under a new shape. One size may be -1, for "whatever is left".

    It is a view if the elements lie in memory in a way that allows one, and otherwise a copy.

    >>> ng.arange(6).reshape(2, -1)
    tensor([[0, 1, 2],
            [3, 4, 5]])
    """
    x = to_tensor(x)
    return _reshaped(x, reshaped(sizes(size or (shape,), "reshape"), x._array))


@method
def view(self: Tensor, *size: Any, shape: Any = ()) -> Tensor:
    """Like :func:`reshape`, but always a view. Where that would copy, this can only be read."""
    return Reshape.apply(self, shape=reshaped(sizes(size or (shape,), "view"), self._array))


@method
def flatten(x: Any, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from ``start_dim`` to ``end_dim`` into one."""
    x = to_tensor(x)
    shape = x._array.shape or (1,)
    start, end = axis(start_dim, shape, "flatten"), axis(end_dim, shape, "flatten") + 1
    if start >= end:
        raise ShapeError(f"flatten got start_dim={start_dim} after end_dim={end_dim} for {shape}.")
    return _reshaped(x, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@method
def unflatten(x: Any, dim: int, sizes: Shape) -> Tensor:
    """Split one dimension into several."""
    x = to_tensor(x)
    i = axis(dim, x.shape, "unflatten")
    return reshape(x, *x.shape[:i], *sizes, *x.shape[i + 1 :])


@method
def squeeze(x: Any, dim: Any = None) -> Tensor:
    """Drop dimensions of size 1: those in ``dim``, or all of them."""
    x = to_tensor(x)
    shape = x._array.shape
    dropped = axes(dim, shape, "squeeze")
    return _reshaped(x, tuple([n for i, n in enumerate(shape) if n != 1 or i not in dropped]))


@method
def unsqueeze(x: Any, dim: int) -> Tensor:
    """Insert a dimension of size 1 at ``dim``."""
    x = to_tensor(x)
    shape = x._array.shape
    i = axis(dim, shape, "unsqueeze", 1)
    return Reshape.apply(x, shape=(*shape[:i], 1, *shape[i:]))


@method
def permute(x: Any, *dim: Any, dims: Any = ()) -> Tensor:
    """Put the dimensions in the given order."""
    x = to_tensor(x)
    order = tuple([axis(i, x._array.shape, "permute") for i in sizes(dim or (dims,), "permute")])
    if sorted(order) != list(range(x.ndim)):
        raise ShapeError(
            f"permute got {order} for shape {x.shape}. Name each of its {x.ndim} dimensions once."
        )
    return Permute.apply(x, dims=order)


@method
def transpose(x: Any, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    x = to_tensor(x)
    shape = x._array.shape
    order = list(range(len(shape)))
    i, j = axis(dim0, shape, "transpose"), axis(dim1, shape, "transpose")
    order[i], order[j] = j, i
    return Permute.apply(x, dims=tuple(order))


@method
def movedim(x: Any, source: Any, destination: Any) -> Tensor:
    """Move one dimension, or several, to other places, keeping the order of the rest."""
    x = to_tensor(x)
    moved, places = (
        [axis(i, x.shape, "movedim") for i in sizes((dims,), "movedim")]
        for dims in (source, destination)
    )
    if not len(moved) == len(places) == len(set(places)):
        raise ShapeError(
            f"movedim needs a place of its own for each of {source}, not {destination}."
        )
    order = [i for i in range(x.ndim) if i not in moved]
    for place, i in sorted(zip(places, moved, strict=True)):
        order.insert(place, i)
    return permute(x, order)


@method
def t(x: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if x.ndim > 2:
        raise ShapeError(f"t() is for matrices, not shape {x.shape}. Use transpose(dim0, dim1).")
    return permute(x, *reversed(range(x.ndim)))


@method
def expand(x: Any, *shape: Any) -> Tensor:
    """Stretch dimensions of size 1, without copying. -1 keeps a size as it is."""
    x, wanted = to_tensor(x), sizes(shape, "expand")
    old = (1,) * (len(wanted) - x.ndim) + x.shape
    new = tuple(n if m == -1 else m for n, m in zip(old, wanted, strict=False))
    if len(new) != len(old) or any(n not in (1, m) or m < 0 for n, m in zip(old, new, strict=True)):
        raise ShapeError(
            f"Cannot expand shape {x.shape} to {wanted}: only sizes of 1 stretch. "
            "Use unsqueeze to add one, or repeat to tile."
        )
    return Expand.apply(x, shape=new)


def broadcast_tensors(*tensors: Any) -> tuple[Tensor, ...]:
    """The tensors expanded to their common shape."""
    operands = [to_tensor(x) for x in tensors]
    try:
        shape = np.broadcast_shapes(*(x.shape for x in operands))
    except ValueError:
        raise broadcast_error("This op", *operands) from None
    return tuple(expand(x, shape) for x in operands)


@method
def repeat(x: Any, *repeats: Any) -> Tensor:
    """Tile the whole tensor, so many times along each dimension.

    >>> ng.tensor([1, 2]).repeat(2)
    tensor([1, 2, 1, 2])
    """
    x, counts = to_tensor(x), sizes(repeats, "repeat")
    if len(counts) < x.ndim:
        raise ShapeError(f"repeat got {counts} for shape {x.shape}. Give a count for each size.")
    pairs = list(zip(counts, (1,) * (len(counts) - x.ndim) + x.shape, strict=True))
    spaced = reshape(x, [size for _, n in pairs for size in (1, n)])
    tiled = expand(spaced, [size for pair in pairs for size in pair])
    return Reshape.apply(Contiguous.apply(tiled), shape=tuple(count * n for count, n in pairs))


@method
@numpy_spelling
def repeat_interleave(
    x: Any, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each element where it stands, as in 1, 1, 2, 2. ``output_size`` is only a hint."""
    x = flatten(x) if dim is None else to_tensor(x)
    i = axis(dim or 0, x.shape, "repeat_interleave")
    if type(repeats) is int and repeats > 0:
        before, n, after = x.shape[:i], x.shape[i], x.shape[i + 1 :]
        copies = Contiguous.apply(expand(unsqueeze(x, i + 1), *before, n, repeats, *after))
        return Reshape.apply(copies, shape=(*before, n * repeats, *after))
    return x[(slice(None),) * i + (np.arange(x.shape[i]).repeat(np.asarray(repeats)),)]


@method
def flip(x: Any, *dim: Any, dims: Any = None) -> Tensor:
    """Reverse the order along the given dimensions."""
    x = to_tensor(x)
    flipped = axes(sizes(dim if dims is None else (dims,), "flip"), x.shape, "flip")
    return clone(x[tuple(slice(None, None, -1 if i in flipped else 1) for i in range(x.ndim))])


@method
def clone(x: Any, *, memory_format: Any = None) -> Tensor:
    """A copy in memory of its own, in the same graph."""
    return (Contiguous if memory_format == "contiguous_format" else Clone).apply(to_tensor(x))


@method
def contiguous(self: Tensor, memory_format: Any = None) -> Tensor:
    """This tensor if its elements lie row by row with no gaps, or else a copy whose elements do."""
    return self if self._array.flags.c_contiguous else Contiguous.apply(self)


for _name, _value in {
    "resize": reshape,
    "resize_as": lambda self, tensor: reshape(self, tensor.shape),
    "view_as": lambda self, other: view(self, other.shape),
    "reshape_as": lambda self, other: reshape(self, other.shape),
    "expand_as": lambda self, other: expand(self, other.shape),
    "T": property(lambda x: permute(x, *reversed(range(x.ndim))), doc="Dimensions reversed."),
    "mT": property(lambda x: transpose(x, -2, -1), doc="The last two dimensions swapped."),
}.items():
    setattr(Tensor, _name, _value)


@method
def tile(x: Any, *dims: Any) -> Tensor:
    """:func:`repeat`, with a count of 1 for any leading dimensions that are left out."""
    x, counts = to_tensor(x), sizes(dims, "tile")
    return to_tensor(x.repeat((1,) * (x.ndim - len(counts)) + counts))
