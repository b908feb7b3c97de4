"""Element types, and turning a caller's data into an array of our own."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np

from nanograd.errors import ArgumentError, DTypeError, RangeError, ShapeError

__all__ = [
    "Size", "float32", "float64", "get_default_dtype", "int8", "int16", "int32", "int64", "long",
    "set_default_dtype", "uint8",
]  # fmt: skip

Array: TypeAlias = "np.ndarray[Any, Any]"
DType: TypeAlias = "np.dtype[Any]"

float32, float64 = np.dtype("float32"), np.dtype("float64")
uint8, int32, int64 = np.dtype("uint8"), np.dtype("int32"), np.dtype("int64")
int8, int16, long = np.dtype("int8"), np.dtype("int16"), int64
_default: DType = float32


def get_default_dtype() -> DType:
    """The dtype of floating data and new weights when none is asked for: float32 unless set."""
    return _default


def set_default_dtype(d: Any) -> None:
    """Make float32 or float64 the default, in every thread. Only float32 has compiled kernels."""
    global _default
    if as_dtype(d) not in (float32, float64):
        raise DTypeError(f"The default dtype is float32 or float64, not {as_dtype(d)}.")
    _default = as_dtype(d)


class Refused:
    """A dtype that a program may name and compare, but not use."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return str(other) == self.name

    def __hash__(self) -> int:
        return hash(self.name)


_tuple_item = tuple.__getitem__


class Size(tuple[int, ...]):
    """A shape. It is a tuple, but one that ``Tensor(x.shape)`` cannot mistake for data.

    >>> ng.zeros(2, 3).shape.numel()
    6
    """

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        found = _tuple_item(self, index)
        return Size(found) if type(index) is slice else found

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


def read_only(array: Array) -> Array:
    """A view of ``array`` that refuses writes."""
    view = array.view()
    view.flags.writeable = False
    return view


@functools.lru_cache(256, typed=True)
def as_dtype(dtype: Any) -> DType:
    """``dtype`` as NumPy's, in this machine's byte order."""
    if isinstance(dtype, Refused):
        raise DTypeError(f"nanograd lacks {dtype}: it computes in float32 or float64. Use one.")
    result: DType = np.dtype(dtype).newbyteorder("=")
    if result.kind not in "biuf":
        raise DTypeError(f"Tensors hold real numbers or booleans, not {result}. Use ng.float32.")
    return np.dtype(result.type)


def copy_in(data: Any, dtype: Any = None) -> Array:
    """A C-ordered copy of ``data``. Floating data becomes float32 unless ``dtype`` is given."""
    given = data
    if type(data) is not np.ndarray:
        data = _as_array(data)
    if data.dtype.kind not in "biuf":
        data = _as_numbers(data, given)
    if dtype is None and data.dtype.kind == "f":
        return data.astype(_default, order="C")
    dtype = as_dtype(data.dtype if dtype is None else dtype)
    if dtype is not data.dtype and dtype.kind in "iu" and not np.can_cast(data.dtype, dtype):
        _check_fits(data, dtype)
    return data.astype(dtype, order="C")


def _check_fits(data: Array, dtype: DType) -> None:
    """NumPy would wrap a number around, and turn NaN into a huge integer."""
    limits = np.iinfo(dtype)
    for value in (data.min().item(), data.max().item()) if data.size else ():
        if not limits.min - 1 < value < limits.max + 1:
            raise RangeError(
                f"A tensor of {dtype} holds {limits.min} to {limits.max}, and cannot take {value}. "
                "Use a wider or floating dtype, or leave that value out."
            )


def _as_array(data: Any) -> Array:
    if isinstance(data, np.ndarray) and hasattr(data, "mask") and np.ma.is_masked(data):
        raise ArgumentError("A tensor has no mask. Choose a value for the gaps: data.filled(0).")
    try:
        array = data.numpy() if hasattr(data, "grad_fn") else np.asarray(data)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        shapes = dict.fromkeys(
            (len(row),) if isinstance(row, list | tuple) else np.shape(row) for row in data
        )
        raise ShapeError(
            f"A tensor is rectangular, but this data is ragged: its rows have shapes "
            f"{', '.join(map(str, list(shapes)[:5]))}. Pad or cut them to one size."
        ) from None
    first, depth = data, 0
    while isinstance(first, (list, tuple)) and first:
        first, depth = first[0], depth + 1
    if type(first) in (int, range) and array.dtype.kind == "i":
        return array.astype(int64, copy=False)  # on a 32-bit machine, NumPy would choose int32
    # As in PyTorch, a tensor of one element counts as a number when it is in a list.
    if depth and hasattr(first, "grad_fn") and array.shape[depth:] == (1,) * (array.ndim - depth):
        return array.reshape(array.shape[:depth])
    return array


def _as_numbers(data: Array, given: Any) -> Array:
    """A table that mixes booleans, integers and floats arrives as an array of objects."""
    if not data.ndim and data.item() is None:
        raise ArgumentError(
            "A tensor was expected, and this is None. Check that forward ends with a return "
            "statement. A .grad is None until backward() has run, and again after zero_grad()."
        )
    if isinstance(given, list | tuple):
        data = np.array(given, object)  # beside one string, NumPy makes every number a string too
    for position, value in enumerate(data.flat):
        if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
            value = str(value) if isinstance(value, str) else value
            raise DTypeError(
                f"A tensor holds real numbers, but {_place(given, data, position)} contains "
                f"{value!r:.60} ({type(value).__name__}). Encode it as a number, or leave it out."
            )
    return np.array(data.tolist())


def _place(given: Any, data: Array, position: int) -> str:
    """The column of a table, by its name if it has one, as in a pandas frame or series."""
    if data.ndim == 2:
        names = list(getattr(given, "columns", range(data.shape[1])))
        return f"column {names[position % data.shape[1]]!r}"
    name = getattr(given, "name", None) if data.ndim == 1 else None
    return "the data" if name is None else f"column {name!r}"
