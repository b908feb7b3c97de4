"""Comparisons and logic. Their results are booleans, which have no gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nanograd.autograd.creation.convert import promote, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import DTypeError

__all__ = [
    "allclose", "eq", "equal", "ge", "gt", "isclose", "isfinite", "isinf", "isnan", "le",
    "logical_and", "logical_not", "logical_or", "logical_xor", "lt", "ne",
]  # fmt: skip


class Logic(Primitive):
    """The NumPy comparison or logical function called ``name``."""

    traits = Trait.ELEMENTWISE
    differentiable = False
    name: str

    def forward(self, *operands: Array) -> Array:
        try:
            return np.asarray(getattr(np, self.name)(*operands))
        except TypeError:
            raise DTypeError(
                f"&, |, ^ and ~ take booleans or integers, not {operands[0].dtype}. They bind "
                "tighter than comparisons, so write (x > 0) & (x < 1) with the brackets."
            ) from None


def _comparable(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """Narrow integers can be compared with a number beyond their range, as in labels != -100."""
    for number in operands:
        if isinstance(number, (int, np.integer)) and not 0 <= number <= 127:
            return tuple(
                x.long() if isinstance(x, Tensor) and x.dtype.kind in "iu" else x for x in operands
            )
    return operands


def _logic(name: str, numpy_name: str, meaning: str) -> Callable[..., Tensor]:
    def of_one(x: Any) -> Tensor:
        return Logic.apply(to_tensor(x), name=numpy_name)

    def of_two(a: Any, b: Any) -> Tensor:
        operands = (a, b) if name.startswith("bitwise") else _comparable((a, b))
        return Logic.apply(*promote(*operands), name=numpy_name)

    function: Callable[..., Tensor] = of_one if getattr(np, numpy_name).nin == 1 else of_two
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Element by element, {meaning}."
    return method(function)


eq = _logic("eq", "equal", "``a == b``")
ne = _logic("ne", "not_equal", "``a != b``")
lt = _logic("lt", "less", "``a < b``")
le = _logic("le", "less_equal", "``a <= b``")
gt = _logic("gt", "greater", "``a > b``")
ge = _logic("ge", "greater_equal", "``a >= b``")
logical_and = _logic("logical_and", "logical_and", "``a and b``")
logical_or = _logic("logical_or", "logical_or", "``a or b``")
logical_xor = _logic("logical_xor", "logical_xor", "whether just one of ``a`` and ``b`` is true")
logical_not = _logic("logical_not", "logical_not", "``not x``")
bitwise_and = _logic("bitwise_and", "bitwise_and", "``a & b``")
bitwise_or = _logic("bitwise_or", "bitwise_or", "``a | b``")
bitwise_xor = _logic("bitwise_xor", "bitwise_xor", "``a ^ b``")
bitwise_not = _logic("bitwise_not", "invert", "``~x``")
isnan = _logic("isnan", "isnan", "whether ``x`` is NaN")
isinf = _logic("isinf", "isinf", "whether ``x`` is infinite")
isfinite = _logic("isfinite", "isfinite", "whether ``x`` is neither NaN nor infinite")


@method
def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Element by element, whether ``abs(a - b) <= atol + rtol * abs(b)``."""
    a, b = (x.detach() for x in promote(a, b, floating=True))
    close: Tensor = (a == b) | (isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@method
def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether :func:`isclose` holds everywhere.

    >>> ng.allclose(ng.tensor([0.1]) * 3, [0.3])
    True
    """
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@method
def equal(a: Any, b: Any) -> bool:
    """Whether the two have the same shape and the same elements."""
    return to_tensor(a).shape == to_tensor(b).shape and bool(eq(a, b).all())


@method
def __lshift__(self: Tensor, places: Any) -> Tensor:
    return (self | False) * 2**places  # the | refuses floats


@method
def __rshift__(self: Tensor, places: Any) -> Tensor:
    return (self | False) // 2**places
