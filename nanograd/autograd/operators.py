"""Which function each of Python's operators, and each NumPy ufunc, stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nanograd.autograd.interop import to_arrays
from nanograd.autograd.ops import arithmetic, choice, compare, elementary, linalg
from nanograd.autograd.tensor import Tensor, method

_BINARY: dict[str, tuple[np.ufunc, Callable[..., Tensor]]] = {
    "add": (np.add, arithmetic.add),
    "sub": (np.subtract, arithmetic.sub),
    "mul": (np.multiply, arithmetic.mul),
    "truediv": (np.divide, arithmetic.div),
    "floordiv": (np.floor_divide, arithmetic.floor_divide),
    "mod": (np.remainder, arithmetic.remainder),
    "pow": (np.power, arithmetic.pow),
    "matmul": (np.matmul, linalg.matmul),
    "and": (np.bitwise_and, compare.bitwise_and),
    "or": (np.bitwise_or, compare.bitwise_or),
    "xor": (np.bitwise_xor, compare.bitwise_xor),
}
_OTHER: dict[str, tuple[np.ufunc, Callable[..., Tensor]]] = {
    "lt": (np.less, compare.lt),
    "le": (np.less_equal, compare.le),
    "gt": (np.greater, compare.gt),
    "ge": (np.greater_equal, compare.ge),
    "neg": (np.negative, arithmetic.neg),
    "abs": (np.absolute, elementary.abs),
    "invert": (np.invert, compare.bitwise_not),
}
_UFUNCS: dict[np.ufunc, Callable[..., Tensor]] = {
    **dict([*_BINARY.values(), *_OTHER.values()]),
    **{
        getattr(np, name): getattr(elementary, name)
        for name in ("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh", "sign")
    },
    np.square: arithmetic.square,
    np.maximum: choice.maximum,
    np.minimum: choice.minimum,
    np.equal: compare.eq,
    np.not_equal: compare.ne,
}


def _reflected(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda self, other: function(other, self)


for _name, (_, _function) in (_BINARY | _OTHER).items():
    setattr(Tensor, f"__{_name}__", _function)
    if _name in _BINARY:
        setattr(Tensor, f"__r{_name}__", _reflected(_function))


def _is_numeric(value: object) -> bool:
    return isinstance(value, int | float | list | tuple) or hasattr(value, "__array__")


@method
def __eq__(self: Tensor, other: object) -> Any:
    return compare.eq(self, other) if _is_numeric(other) else NotImplemented


@method
def __ne__(self: Tensor, other: object) -> Any:
    return compare.ne(self, other) if _is_numeric(other) else NotImplemented


@method
def __pos__(self: Tensor) -> Tensor:
    return self


@method
def __array_ufunc__(self: Tensor, ufunc: np.ufunc, how: str, *inputs: Any, **kwargs: Any) -> Any:
    # `array * tensor` and `np.exp(tensor)` arrive here, and stay in the graph.
    if how == "__call__" and not kwargs and ufunc in _UFUNCS:
        return _UFUNCS[ufunc](*inputs)
    arrays = {key: to_arrays(value) for key, value in kwargs.items()}
    return getattr(ufunc, how)(*to_arrays(inputs), **arrays)
