"""Less common activation functions, most of them a line or two of other ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, promote, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.creation.random import generator, rand
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.arguments import axis, constant
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.nn.activation import Elu, elu, hardtanh, leaky_relu, softplus
from nanograd.autograd.ops.nn.softmax import softmax
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError

__all__ = [
    "celu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish", "mish", "prelu",
    "rrelu", "selu", "softmin", "softshrink", "softsign", "tanhshrink", "threshold",
]  # fmt: skip

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class Hardsigmoid(Fused):
    """y = x / 6 + 1 / 2 from -3 to 3, and flat beyond."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION

    def definition(self, x: Tensor) -> Tensor:
        return (hardtanh(x, -3.0, 3.0) + 3) / 6

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("hardsigmoid", x)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("hardsigmoid_backward", x, grad)


class Glu(Fused):
    """y = a s for the halves a and b of x, where s = sigmoid(b). So dy/db = a s (1 - s)."""

    axis: int

    def definition(self, x: Tensor) -> Tensor:
        values, gates = x.chunk(2, self.axis)
        return to_tensor(values * gates.sigmoid())

    def forward(self, x: Array) -> Array:
        values, gates = np.split(x, 2, self.axis)
        self.cache = kernels.unary("sigmoid", gates)
        return kernels.binary("mul", values, self.cache)

    def backward(self, grad: Array, x: Array) -> Array:
        to_gate = kernels.binary("mul", grad, np.split(x, 2, self.axis)[0])
        to_gate = kernels.compiled.binary("sigmoid_backward", self.cache, to_gate)
        return np.concatenate([kernels.binary("mul", grad, self.cache), to_gate], self.axis)


class Hardswish(Fused):
    """y = x hardsigmoid(x), so dy/dx = x / 3 + 1 / 2 from -3 to 3."""

    traits = Trait.ELEMENTWISE | Trait.ACTIVATION

    def definition(self, x: Tensor) -> Tensor:
        return x * hardsigmoid(x)

    def forward(self, x: Array) -> Array:
        return kernels.compiled.unary("hardswish", x)

    def backward(self, grad: Array, x: Array) -> Array:
        return kernels.compiled.binary("hardswish_backward", x, grad)


def selu(x: Any) -> Tensor:
    """:func:`elu`, scaled so that a mean of 0 and a variance of 1 carry from layer to layer."""
    return SELU_SCALE * elu(x, SELU_ALPHA)


def celu(x: Any, alpha: float = 1.0) -> Tensor:
    """``alpha * elu(x / alpha)``, whose slope is continuous for any ``alpha``."""
    if alpha == 0:
        raise RangeError("celu divides by alpha, so it cannot be 0. For that limit, use relu.")
    alpha = constant(alpha, "celu's alpha")
    return Elu.apply(as_float(x), alpha=alpha, rate=1 / alpha)


def mish(x: Any) -> Tensor:
    """``x * tanh(softplus(x))``."""
    x = as_float(x)
    return x * softplus(x).tanh()


def hardsigmoid(x: Any) -> Tensor:
    """A straight line from 0 at -3 to 1 at 3, and flat beyond."""
    return Hardsigmoid.apply(as_float(x))


def hardswish(x: Any) -> Tensor:
    """``x * hardsigmoid(x)``, a cheap :func:`silu`."""
    return Hardswish.apply(as_float(x))


def softsign(x: Any) -> Tensor:
    """``x / (1 + abs(x))``."""
    x = as_float(x)
    return x / (1 + abs(x))


def tanhshrink(x: Any) -> Tensor:
    """``x - tanh(x)``."""
    x = as_float(x)
    return to_tensor(x - x.tanh())


def hardshrink(x: Any, lambd: float = 0.5) -> Tensor:
    """0 within ``lambd`` of 0, else ``x``."""
    x = as_float(x)
    return to_tensor(where(abs(x) <= lambd, 0, x))


def softshrink(x: Any, lambd: float = 0.5) -> Tensor:
    """``x`` moved towards 0 by ``lambd``, and no further than 0."""
    if not lambd >= 0:
        raise RangeError(f"softshrink's lambd is a distance, so it must be 0 or more, not {lambd}.")
    x = as_float(x)
    return to_tensor(x - x.clamp(-lambd, lambd))


def threshold(x: Any, threshold: float, value: float) -> Tensor:
    """``x`` where it is above ``threshold``, else ``value``."""
    x = to_tensor(x)
    return to_tensor(where(x <= threshold, value, x))


def prelu(x: Any, weight: Any) -> Tensor:
    """:func:`leaky_relu` with a learned slope: one in all, or one for each channel in dim 1."""
    x, weight = promote(x, weight, floating=True)
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise ShapeError(
            f"prelu got slopes of shape {weight.shape} for an input of shape {x.shape}. "
            f"Give one slope, or one for each of its {channels} channels."
        )
    slopes = weight.reshape((-1, *[1] * (x.ndim - 2)) if x.ndim else ())
    return to_tensor(where(x > 0, x, slopes * x))


def rrelu(x: Any, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Tensor:
    """:func:`leaky_relu` with random slopes in training, and their mean otherwise."""
    if not lower <= upper:
        raise RangeError(f"rrelu draws slopes from lower to upper, and got {lower} > {upper}.")
    if not training:
        return leaky_relu(x, (lower + upper) / 2)
    x = as_float(x)
    return to_tensor(where(x > 0, x, x * (lower + (upper - lower) * rand(x.shape, dtype=x.dtype))))


def glu(x: Any, dim: int = -1) -> Tensor:
    """The first half of ``dim``, gated by the sigmoid of the second half."""
    x = as_float(x)
    if x.shape[i := axis(dim, x.shape, "glu")] % 2:
        raise ShapeError(f"glu halves dim {dim} of shape {x.shape}. Give it an even size.")
    return Glu.apply(x, axis=i)


def softmin(x: Any, dim: int | None = None) -> Tensor:
    """:func:`softmax` of ``-x``."""
    return softmax(-as_float(x), dim)


def gumbel_softmax(logits: Any, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """A differentiable draw of a class, which nears a one-hot row as ``tau`` nears 0.

    With ``hard`` the value is one-hot, and the gradient is still that of the soft draw.
    """
    if not tau > 0:
        raise RangeError(f"gumbel_softmax divides by the temperature tau. It got {tau}.")
    logits = as_float(logits)
    noise = to_tensor(generator().gumbel(size=logits.shape), logits.dtype)
    soft = softmax((logits + noise) / tau, dim)
    if not hard:
        return soft
    chosen = (0 * soft.detach()).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return to_tensor(chosen + (soft - soft.detach()))
