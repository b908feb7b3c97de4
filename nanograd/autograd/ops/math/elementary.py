"""Functions of one number, applied to every element."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.tensor import Tensor, method

__all__ = [
    "abs", "ceil", "cos", "erf", "exp", "expm1", "floor", "log", "log1p", "log2", "log10",
    "round", "sigmoid", "sign", "sin", "sqrt", "tan", "tanh",
]  # fmt: skip


class Exp(Primitive):
    """y = e^x, so dy/dx = y."""

    traits = Trait.ELEMENTWISE
    nan_advice = (
        "exp(x) overflows float32 above x = 88.7. Subtract the maximum first, or use softmax, "
        "logsumexp or softplus."
    )
    saves = "output"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.unary("exp", x)

    def backward(self, grad: Value, y: Value) -> Value:
        return grad * y


class Expm1(Primitive):
    """y = e^x - 1, so dy/dx = e^x."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return np.expm1(x)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad * Exp.on(x)


class Log(Primitive):
    """y = log x, so dy/dx = 1 / x."""

    traits = Trait.ELEMENTWISE
    nan_advice = (
        "log(x) needs x > 0. For probabilities use log_softmax, or a loss that takes raw scores "
        "(cross_entropy, binary_cross_entropy_with_logits); otherwise write log(x + 1e-8)."
    )
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.unary("log", x)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad / x


class LogToBase(Log):
    """y = log x / log b, so dy/dx = 1 / (x log b)."""

    base: int
    warns = True

    def forward(self, x: Array) -> Array:
        # Rounding once, at the end, makes log10(1000) exactly 3.
        y = (np.log2 if self.base == 2 else np.log10)(x, dtype=np.float64)
        return np.asarray(y, x.dtype)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad / x / math.log(self.base)


class Log1p(Primitive):
    """y = log(1 + x), so dy/dx = 1 / (1 + x)."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return kernels.unary("log1p", x)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad / (1 + x)


class Sqrt(Primitive):
    """y = sqrt(x), so dy/dx = 1 / 2y."""

    traits = Trait.ELEMENTWISE
    nan_advice = "sqrt(x) needs x >= 0, and its slope at 0 is infinite. Write sqrt(x + 1e-8)."
    saves = "output"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.unary("sqrt", x)

    def backward(self, grad: Value, y: Value) -> Value:
        return grad / (2 * y)


class Abs(Primitive):
    """y = abs(x), so dy/dx = sign(x), which is 0 at 0."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return kernels.unary("abs", x)

    def backward(self, grad: Value, x: Value) -> Value:
        if kernels.runs_compiled(grad):  # the same formula in one pass
            return kernels.compiled.binary("abs_backward", x, grad)
        return grad * Round.on(x, name="sign")


class Sin(Primitive):
    """y = sin x, so dy/dx = cos x."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return kernels.unary("sin", x)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad * Cos.on(x)


class Cos(Primitive):
    """y = cos x, so dy/dx = -sin x."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return kernels.unary("cos", x)

    def backward(self, grad: Value, x: Value) -> Value:
        return -grad * Sin.on(x)


class Erf(Primitive):
    """y = erf x, so dy/dx = 2 e^(-x^2) / sqrt(pi)."""

    traits = Trait.ELEMENTWISE

    def forward(self, x: Array) -> Array:
        return kernels.unary("erf", x)

    def backward(self, grad: Value, x: Value) -> Value:
        return grad * Exp.on(-x * x) * (2 / math.sqrt(math.pi))


class Tanh(Primitive):
    """y = tanh x, so dy/dx = 1 - y^2."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    saves = "output"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.unary("tanh", x)

    def backward(self, grad: Value, y: Value) -> Value:
        if kernels.runs_compiled(grad):  # the same formula in one pass
            return kernels.compiled.binary("tanh_backward", y, grad)
        return grad * (1 - y * y)


class Sigmoid(Primitive):
    """y = 1 / (1 + e^-x), so dy/dx = y (1 - y)."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    saves = "output"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.unary("sigmoid", x)

    def backward(self, grad: Value, y: Value) -> Value:
        if kernels.runs_compiled(grad):
            return kernels.compiled.binary("sigmoid_backward", y, grad)
        return grad * y * (1 - y)


class Round(Primitive):
    """y = sign, floor, ceil or rint of x. These are staircases, so dy/dx = 0."""

    traits = Trait.ELEMENTWISE
    saves = "nothing"
    name: str

    def forward(self, x: Array) -> Array:
        if x.dtype.kind == "b" or (x.dtype.kind != "f" and self.name != "sign"):
            return x.copy()
        return np.asarray(getattr(np, self.name)(x))

    def backward(self, grad: Value) -> Value:
        return grad * 0


@method
def exp(x: Any) -> Tensor:
    """``e ** x``.

    >>> ng.exp([0.0, 1.0])
    tensor([1.    , 2.7183])
    """
    return Exp.apply(as_float(x))


@method
def expm1(x: Any) -> Tensor:
    """``exp(x) - 1``, accurate for small ``x``."""
    return Expm1.apply(as_float(x))


@method
def log(x: Any) -> Tensor:
    """The natural logarithm: -inf at 0, and NaN below."""
    return Log.apply(as_float(x))


@method
def log1p(x: Any) -> Tensor:
    """``log(1 + x)``, accurate for small ``x``."""
    return Log1p.apply(as_float(x))


@method
def log2(x: Any) -> Tensor:
    """The logarithm to base 2."""
    return LogToBase.apply(as_float(x), base=2)


@method
def log10(x: Any) -> Tensor:
    """The logarithm to base 10."""
    return LogToBase.apply(as_float(x), base=10)


@method
def sqrt(x: Any) -> Tensor:
    """The square root. Its gradient at 0 is infinite."""
    return Sqrt.apply(as_float(x))


@method
def abs(x: Any) -> Tensor:
    """The absolute value."""
    return Abs.apply(to_tensor(x))


@method
def sin(x: Any) -> Tensor:
    """The sine of an angle in radians."""
    return Sin.apply(as_float(x))


@method
def cos(x: Any) -> Tensor:
    """The cosine of an angle in radians."""
    return Cos.apply(as_float(x))


@method
def tan(x: Any) -> Tensor:
    """The tangent of an angle in radians."""
    return sin(x) / cos(x)


@method
def erf(x: Any) -> Tensor:
    """The error function."""
    return Erf.apply(as_float(x))


@method
def tanh(x: Any) -> Tensor:
    """The hyperbolic tangent, which squashes to (-1, 1)."""
    return Tanh.apply(as_float(x))


@method
def sigmoid(x: Any) -> Tensor:
    """``1 / (1 + exp(-x))``, which squashes to (0, 1).

    >>> ng.sigmoid([-100.0, 0.0, 100.0]).round(decimals=2)
    tensor([0. , 0.5, 1. ])
    """
    return Sigmoid.apply(as_float(x))


@method
def sign(x: Any) -> Tensor:
    """-1, 0 or 1. NaN stays NaN."""
    return Round.apply(to_tensor(x), name="sign")


@method
def floor(x: Any) -> Tensor:
    """The nearest whole number at or below."""
    return Round.apply(to_tensor(x), name="floor")


@method
def ceil(x: Any) -> Tensor:
    """The nearest whole number at or above."""
    return Round.apply(to_tensor(x), name="ceil")


@method
def round(x: Any, *, decimals: int = 0) -> Tensor:
    """The nearest number with that many decimals. Halves go to the even one."""
    if decimals:
        return round(as_float(x) * 10.0**decimals) / 10.0**decimals
    return Round.apply(to_tensor(x), name="rint")
