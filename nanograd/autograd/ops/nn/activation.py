"""Activation functions. ``tanh`` and ``sigmoid`` are primitives, in ``elementary.py``."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.arguments import constant
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import DTypeError, RangeError

__all__ = [
    "elu", "gelu", "hardtanh", "identity", "leaky_relu", "logsigmoid", "relu", "relu6", "silu",
    "softplus",
]  # fmt: skip


class Relu(Fused):
    """y = max(x, 0), so dy/dx is 1 for positive x, else 0."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    warns = False

    def definition(self, x: Tensor) -> Any:
        return where(x <= 0, 0, x)  # this way round, NaN passes through

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("relu", x)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("relu_backward", x, grad)


class LeakyRelu(Fused):
    """y = x for positive x, else slope * x."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    slope: float
    warns = False

    def definition(self, x: Tensor) -> Any:
        return where(x > 0, x, self.slope * x)

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("leaky_relu", x, self.slope)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("leaky_relu_backward", x, grad, self.slope)


class Elu(Fused):
    """y = x for positive x, else alpha (e^(rate x) - 1), whose slope is alpha rate e^(rate x)."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    alpha: float
    rate: float
    warns = False

    def definition(self, x: Tensor) -> Any:
        return where(x > 0, x, self.alpha * (self.rate * x.clamp(max=0)).expm1())

    def has_kernel(self, *arrays: Array) -> bool:
        return self.rate > 0

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("elu", x, self.alpha, self.rate)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("elu_backward", x, grad, self.alpha, self.rate)


class Hardtanh(Fused):
    """y = x held between two numbers, so dy/dx is 1 strictly between them, else 0."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    low: float
    high: float
    warns = False

    def definition(self, x: Tensor) -> Any:
        return where(x <= self.low, self.low, where(x >= self.high, self.high, x))

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("clamp", x, self.low, self.high)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("hardtanh_backward", x, grad, self.low, self.high)


class Softplus(Fused):
    """y = log(1 + e^(beta x)) / beta, so dy/dx = sigmoid(beta x)."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    beta: float
    threshold: float
    warns = False

    def definition(self, x: Tensor) -> Any:
        z = self.beta * x
        linear = z > self.threshold
        return where(linear, x, where(linear, 0, z).exp().log1p() / self.beta)

    def has_kernel(self, *arrays: Array) -> bool:
        return self.threshold >= 20  # past that, the curve and the line are equal in float32

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("softplus", x, self.beta)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("softplus_backward", x, grad, self.beta)


class Silu(Fused):
    """y = x s with s = sigmoid(x), so dy/dx = s (1 + x (1 - s))."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    warns = False

    def definition(self, x: Tensor) -> Any:
        return x * x.sigmoid()

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("silu", x)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("silu_backward", x, grad)


class Gelu(Fused):
    """y = x P(x), where P is the normal distribution function, so dy/dx = P(x) + x P'(x)."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION
    portable = True
    approximate: str

    def definition(self, x: Tensor) -> Any:
        if self.approximate == "tanh":
            return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())
        return 0.5 * x * (1 + (x / math.sqrt(2)).erf())

    @property
    def kernel(self) -> str:
        return "gelu_tanh" if self.approximate == "tanh" else "gelu"

    def has_kernel(self, *arrays: Array) -> bool:
        return self.approximate == "none" or kernels.runs_compiled(arrays[0])

    def forward(self, x: Array) -> Array:
        if kernels.runs_compiled(x):
            return kernels.compiled.unary(self.kernel, x)
        self.cache = _normal_cdf(x)
        return np.asarray(x * self.cache)

    def backward(self, grad: Array, x: Array) -> Array:
        if self.cache is None:
            return kernels.compiled.binary(f"{self.kernel}_backward", x, grad)
        cdf = self.cache if x.flags.c_contiguous else _normal_cdf(x)  # forward saw it straightened
        bell = np.exp(x * x * -0.5 - 0.5 * math.log(2 * math.pi))
        return (bell * x + cdf) * grad


def _normal_cdf(x: Array) -> Array:
    return kernels.unary("erf", x * math.sqrt(0.5)) * 0.5 + 0.5


def activate(x: Tensor, name: str | None) -> Tensor:
    """The activation that a fused op carries: None, "relu", "tanh" or "sigmoid"."""
    return x if name is None else getattr(x, name)()


def identity(x: Any) -> Tensor:
    """``x`` itself."""
    return to_tensor(x)


@method
def relu(x: Any, inplace: bool = False) -> Tensor:
    """``max(x, 0)``.

    >>> ng.relu([-1.0, 2.0])
    tensor([0., 2.])
    """
    return x.relu_() if inplace else Relu.apply(x)


def leaky_relu(x: Any, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """``x`` where it is positive, else ``negative_slope * x``."""
    y = LeakyRelu.apply(as_float(x), slope=constant(negative_slope, "negative_slope"))
    return x._take(y) if inplace else y


def elu(x: Any, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """``x`` where it is positive, else ``alpha * (exp(x) - 1)``."""
    x = as_float(x)
    y = Elu.apply(x, alpha=constant(alpha, "elu's alpha"), rate=1.0)
    return as_float(x._take(y) if inplace else y)


def softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """``log(1 + exp(beta * x)) / beta``, a smooth ReLU. Past the threshold it is ``x``."""
    beta, threshold = constant(beta, "beta"), min(float(threshold), 80.0)
    return Softplus.apply(as_float(x), beta=beta, threshold=threshold)


def logsigmoid(x: Any) -> Tensor:
    """``log(sigmoid(x))``, which stays finite for very negative ``x``."""
    return softplus(x, beta=-1.0)


def silu(x: Any, inplace: bool = False) -> Tensor:
    """``x * sigmoid(x)``."""
    y = Silu.apply(as_float(x))
    return x._take(y) if inplace else y


def gelu(x: Any, approximate: str = "none") -> Tensor:
    """``x`` times the chance that a standard normal draw is below it.

    ``approximate="tanh"`` gives the form that GPT-2 uses.
    """
    if approximate not in ("none", "tanh"):
        raise RangeError(f'approximate is "none" or "tanh", not {approximate!r}.')
    return Gelu.apply(as_float(x), approximate=approximate)


def hardtanh(x: Any, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """:func:`clamp`, except that the gradient at the limits themselves is 0."""
    x = to_tensor(x)
    if not min_val <= max_val:
        raise RangeError(f"hardtanh got min_val={min_val} above max_val={max_val}. Swap them.")
    if not x.is_floating_point():
        if min_val % 1 or max_val % 1:
            raise DTypeError(f"{x.dtype} cannot stop at {min_val} and {max_val}. Call .float().")
        min_val, max_val = int(min_val), int(max_val)
    else:
        min_val, max_val = constant(min_val, "min_val"), constant(max_val, "max_val")
    return Hardtanh.apply(x, low=min_val, high=max_val)


def relu6(x: Any) -> Tensor:
    """ReLU that stops rising at 6."""
    return hardtanh(x, 0.0, 6.0)
