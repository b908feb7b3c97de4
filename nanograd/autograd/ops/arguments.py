"""Reading the ``dim`` and shape arguments that many ops take."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, cast

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.liveness import refuse_to_lose_gradient
from nanograd.autograd.tensor import Function
from nanograd.errors import ArgumentError, ShapeError

Shape = tuple[int, ...]
_NUMPY = {"axis": "dim", "keepdims": "keepdim"}


def axis(dim: int, shape: Shape, what: str, extra: int = 0) -> int:
    """``dim`` counted from the front. ``extra`` is how many dimensions the op adds."""
    count, dim = len(shape) + extra, dim if type(dim) is int else operator.index(dim)
    if not -count <= dim < count:
        choices = f"Use {-count} to {count - 1}." if count else "It has no dimensions."
        raise ShapeError(f"{what} got dim={dim} for a tensor of shape {shape}. {choices}")
    return dim % count


def axes(dim: Any, shape: Shape, what: str) -> Shape:
    """The sorted axes that ``dim`` names: one, several, or all for None."""
    if dim is None or (not shape and dim in (0, -1)):
        return tuple(range(len(shape)))
    if not isinstance(dim, (tuple, list)):
        return (axis(dim, shape, what),)
    if shape and not dim:
        raise ArgumentError(
            f"{what} got dim={dim} for shape {shape}. That means every dimension to PyTorch, and "
            "none to NumPy. For all of them, leave dim out; for none, leave the call out."
        )
    result = sorted({axis(each, shape, what) for each in dim})
    if len(result) != len(dim):
        raise ShapeError(f"{what} got dim={dim}, which names a dimension of {shape} twice.")
    return tuple(result)


def sizes(arguments: tuple[Any, ...], what: str) -> Shape:
    """``f(2, 3)`` and ``f((2, 3))`` mean the same."""
    if len(arguments) == 1 and isinstance(arguments[0], (tuple, list)):
        arguments = tuple(arguments[0])
    try:
        return tuple([n if type(n) is int else operator.index(n) for n in arguments])
    except TypeError:
        raise ArgumentError(
            f"{what} needs whole numbers, and got {arguments}. To divide a size, use // for /."
        ) from None


def constant(value: Any, what: str) -> float:
    """A setting that is one plain number, and so cannot be learned."""
    refuse_to_lose_gradient(value, what, "the formula, written out in tensor operations")
    return float(value)


def pair(value: Any, what: str, least: int) -> tuple[int, int]:
    """A setting for height and width, given as one number or two."""
    numbers = sizes((value,), what)
    if len(numbers) not in (1, 2) or min(numbers) < least:
        raise ShapeError(f"{what} must be one or two integers of at least {least}, not {value}.")
    return numbers[0], numbers[-1]


def reshaped(wanted: Shape, array: Array) -> Shape:
    """The sizes for a reshape of ``array``, with a -1 worked out."""
    count, known = array.size, 1
    for n in wanted:
        known *= n
    if wanted.count(-1) == 1 and known < 0 and count % known == 0:
        new, known = tuple([count // -known if n == -1 else n for n in wanted]), count
    else:
        new = wanted
    if known != count or (new and min(new) < 0):
        example = f", as in reshape({array.shape[0]}, -1)" if array.ndim > 1 else ""
        raise ShapeError(
            f"Cannot reshape {array.shape}, which has {count} elements, to {wanted}. The sizes "
            f"must multiply to {count}. One of them may be -1 to be worked out{example}."
        )
    return new


def numpy_spelling(function: Function, leading: Sequence[str] = ()) -> Function:
    """Accept ``axis`` and ``keepdims`` for ``dim`` and ``keepdim``, as PyTorch does.

    ``leading`` are further names for the first arguments.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            return function(*args)
        if "axis" in kwargs or "keepdims" in kwargs:
            kwargs = {_NUMPY.get(name, name): value for name, value in kwargs.items()}
        while len(args) < len(leading) and leading[len(args)] in kwargs:
            args += (kwargs.pop(leading[len(args)]),)
        return function(*args, **kwargs)

    return cast(Function, call)
