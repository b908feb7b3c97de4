"""Elementwise arithmetic, with broadcasting. The walk undoes broadcasting, so no op here does."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import apply_promoted, as_float, promote, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import backward_in_memory_order
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.math.elementary import Log
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import DTypeError, RangeError
from nanograd.kernels.quiet import quietly

__all__ = [
    "add", "div", "floor_divide", "mul", "neg", "pow", "reciprocal", "remainder", "rsqrt", "square",
    "sub",
]  # fmt: skip


class Add(Primitive):
    """y = a + b. Both inputs get the gradient unchanged."""

    traits = Trait.ELEMENTWISE | Trait.LINEAR
    saves = "nothing"
    warns = False

    def forward(self, a: Array, b: Array) -> Array:
        return kernels.binary("add", a, b)

    def backward(self, grad: Value) -> Value:
        return grad, grad


class Sub(Primitive):
    """y = a - b, so dy/da = 1 and dy/db = -1."""

    traits = Trait.ELEMENTWISE | Trait.LINEAR
    saves = "nothing"
    warns = False

    def forward(self, a: Array, b: Array) -> Array:
        _refuse_booleans("sub", a)
        return kernels.binary("sub", a, b)

    def backward(self, grad: Value) -> Value:
        return grad, -grad if self.needs[1] else None


class Mul(Primitive):
    """y = a b, so dy/da = b and dy/db = a."""

    traits = Trait.ELEMENTWISE
    warns = False

    def forward(self, a: Array, b: Array) -> Array:
        return kernels.binary("mul", a, b)

    def backward(self, grad: Value, a: Value, b: Value) -> Value:
        if type(grad) is not np.ndarray:
            return grad * b if self.needs[0] else None, grad * a if self.needs[1] else None
        if grad.size > 4096:
            return backward_in_memory_order(self.on_kernels, grad, a, b)
        return self.on_kernels(grad, a, b)

    def on_kernels(self, grad: Array, a: Array, b: Array) -> Value:
        """The same formula. The kernel has threads, and is quicker at broadcasting."""
        return (
            kernels.binary("mul", grad, b) if self.needs[0] else None,
            kernels.binary("mul", grad, a) if self.needs[1] else None,
        )


class Div(Primitive):
    """y = a / b, so dy/da = 1 / b and dy/db = -a / b^2."""

    traits = Trait.ELEMENTWISE
    nan_advice = "0 / 0 and Inf / Inf are NaN. Keep the divisor away from 0, as in a / (b + 1e-8)."
    warns = False

    def forward(self, a: Array, b: Array) -> Array:
        return kernels.binary("div", a, b)

    def backward(self, grad: Value, a: Value, b: Value) -> Value:
        if kernels.runs_compiled(grad):  # the same formulas in one pass each
            return (
                kernels.compiled.binary("div", grad, b) if self.needs[0] else None,
                kernels.compiled.ternary("divisor_backward", a, b, grad) if self.needs[1] else None,
            )
        grad_a = grad / b
        return grad_a, -grad_a * (a / b) if self.needs[1] else None


class Neg(Primitive):
    """y = -x, so dy/dx = -1."""

    traits = Trait.ELEMENTWISE | Trait.LINEAR
    saves = "nothing"
    warns = False

    def forward(self, x: Array) -> Array:
        _refuse_booleans("neg", x)
        return kernels.unary("neg", x)

    def backward(self, grad: Value) -> Value:
        return -grad


class Power(Primitive):
    """y = x^n for a fixed n, so dy/dx = n x^(n - 1)."""

    traits = Trait.ELEMENTWISE
    nan_advice = (
        "A fractional power needs x > 0, as in (x + 1e-8) ** p. A negative one needs x != 0, and a"
        " large one overflows."
    )
    exponent: float
    warns = False

    def forward(self, x: Array) -> Array:
        if self.exponent in (2, 3):  # multiplying is many times faster than a general power
            squared = kernels.binary("mul", x, x)
            return squared if self.exponent == 2 else kernels.binary("mul", squared, x)
        return quietly(operator.pow, x, self.exponent)

    def backward(self, grad: Value, x: Value) -> Value:
        if self.exponent == 0:  # the formula would give 0 / 0 at x = 0
            return grad * 0
        n = self.exponent - 1
        lower = x if n == 1 else x * x if n == 2 else Power.on(x, exponent=n)
        if kernels.runs_compiled(grad):  # the same formula in one pass
            return kernels.compiled.binary("scaled_mul", lower, grad, self.exponent)
        return grad * self.exponent * lower


class Pow(Primitive):
    """y = a^b, so dy/da = b a^(b - 1) and dy/db = y log a."""

    traits = Trait.ELEMENTWISE
    nan_advice = Power.nan_advice
    saves = "both"

    def forward(self, a: Array, b: Array) -> Array:
        if a.dtype.kind != "f" and (b < 0).any():
            raise DTypeError("A negative power of an integer is a fraction. Call .float() first.")
        return kernels.binary("pow", a, b)

    def backward(self, grad: Value, a: Value, b: Value, y: Value) -> Value:
        # The comparisons add 1 just where a formula would give 0 times infinity for a true 0.
        return (
            grad * b * a ** (b - 1 + ((a == 0) & (b == 0))) if self.needs[0] else None,
            grad * y * Log.on(a + ((a == 0) & (b >= 0))) if self.needs[1] else None,
        )


class FloorDivide(Primitive):
    """y = floor(a / b), exact for integers."""

    traits = Trait.ELEMENTWISE
    differentiable = False

    def forward(self, a: Array, b: Array) -> Array:
        _check_divisor(b)
        return np.floor_divide(a, b)


class Remainder(Primitive):
    """y = a - b floor(a / b), so dy/da = 1 and dy/db = -floor(a / b)."""

    traits = Trait.ELEMENTWISE

    def forward(self, a: Array, b: Array) -> Array:
        _check_divisor(b)
        return np.remainder(a, b)

    def backward(self, grad: Value, a: Value, b: Value) -> Value:
        return grad, -grad * FloorDivide.on(a, b)


def _check_divisor(b: Array) -> None:
    if b.dtype.kind != "f" and not b.all():
        raise RangeError("Integer division by zero: the divisor contains a 0.")


def _refuse_booleans(what: str, x: Array) -> None:
    if x.dtype.kind == "b":
        raise DTypeError(f"{what} does not take booleans. Use ~ or ^, or call .float() first.")


@method
def add(a: Any, b: Any, *, alpha: float = 1) -> Tensor:
    """``a + alpha * b``, with broadcasting.

    >>> ng.tensor([[1.0], [2.0]]) + [10, 20]
    tensor([[11., 21.],
            [12., 22.]])
    """
    b = b if type(alpha) is int and alpha == 1 else promote(a, b)[1] * alpha
    return apply_promoted(Add, (a, b))


@method
def sub(a: Any, b: Any, *, alpha: float = 1) -> Tensor:
    """``a - alpha * b``, with broadcasting."""
    b = b if type(alpha) is int and alpha == 1 else promote(a, b)[1] * alpha
    return apply_promoted(Sub, (a, b))


@method
def mul(a: Any, other: Any) -> Tensor:
    """``a * other``, element by element, with broadcasting."""
    return apply_promoted(Mul, (a, other))


@method
def div(a: Any, b: Any, *, rounding_mode: str | None = None) -> Tensor:
    """``a / b``, which is floating even for integers, unless rounded by "floor" or "trunc"."""
    if rounding_mode is None:
        return apply_promoted(Div, (a, b), floating=True)
    if rounding_mode not in ("floor", "trunc"):
        raise RangeError(f'rounding_mode is "floor", "trunc" or None, not {rounding_mode!r}.')
    a, b = promote(a, b)
    if rounding_mode == "floor":
        return floor_divide(a, b)
    if a.is_floating_point():  # the quotient is rounded to the dtype first, so 1 / 0.1 is 10
        quotient = div(a, b).detach()
        return mul(abs(quotient).floor(), quotient.sign())
    return add(floor_divide(a, b), (remainder(a, b) != 0) & ((a < 0) != (b < 0)))


@method
def floor_divide(a: Any, b: Any) -> Tensor:
    """``a // b``."""
    return FloorDivide.apply(*promote(a, b))


@method
def remainder(a: Any, b: Any) -> Tensor:
    """``a % b``, which has the sign of ``b``."""
    return Remainder.apply(*promote(a, b))


@method
def neg(x: Any) -> Tensor:
    """``-x``."""
    return Neg.apply(x)


@method
def pow(x: Any, exponent: Any) -> Tensor:
    """``x ** exponent``.

    >>> ng.tensor([1.0, 3.0]) ** 2
    tensor([1., 9.])
    """
    if type(exponent) is not int and isinstance(exponent, np.number):
        exponent = exponent.item()
    if not isinstance(exponent, (int, float)):
        return Pow.apply(*promote(x, exponent))
    x = to_tensor(x)
    if x._array.dtype.kind != "f":
        x = x.long() if x.dtype.kind == "b" else x
        x = as_float(x) if type(exponent) is float or exponent < 0 else x
    return Power.apply(x, exponent=exponent)


@method
def square(x: Any) -> Tensor:
    """``x ** 2``."""
    return pow(x, 2)


@method
def reciprocal(x: Any) -> Tensor:
    """``1 / x``."""
    return div(1, x)


@method
def rsqrt(x: Any) -> Tensor:
    """``1 / sqrt(x)``."""
    return div(1, as_float(x).sqrt())
