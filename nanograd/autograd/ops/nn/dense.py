"""The fully connected op."""

from __future__ import annotations

import math
from typing import Any

from nanograd import kernels
from nanograd.autograd.creation.convert import apply_promoted, promote
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.nn.activation import activate
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ShapeError

__all__ = ["bilinear", "linear"]


class Linear(Fused):
    """Y = f(X W^T + b). With dZ = f'(Z) dY: dX = dZ W, dW = dZ^T X and db = sum(dZ)."""

    traits = Trait.APPLIES_WEIGHTS
    warns = False
    activation: str | None

    def definition(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        _check_shapes(x, weight, bias)
        z = x @ weight.T
        return activate(z if bias is None else z + bias, self.activation)

    def forward(self, x: Array, weight: Array, bias: Array | None = None) -> Array:
        code = kernels.ACTIVATIONS[self.activation]
        try:
            y = kernels.compiled.dense_forward(x, weight, bias, code)
        except ValueError:  # the kernel checks the shapes, and this explains them
            _check_shapes(x, weight, bias)
            raise
        self.cache = y if code else None  # f'(Z) follows from Y
        return y

    def backward(self, grad: Array, x: Array, weight: Array, bias: Array | None = None) -> Any:
        code = kernels.ACTIVATIONS[self.activation]
        grads = kernels.compiled.dense_backward(grad, x, weight, self.cache, code, self.needs)
        return grads[:2] if bias is None else grads


def linear(x: Any, weight: Any, bias: Any = None, *, activation: str | None = None) -> Tensor:
    """``x @ weight.T + bias``, for ``x`` of shape (..., in) and ``weight`` of shape (out, in).

    ``activation`` is None, "relu", "tanh" or "sigmoid".

    >>> ng.linear([1.0, 2.0], [[3.0, 4.0]], [0.5])
    tensor([11.5])
    """
    given = (x, weight) if bias is None else (x, weight, bias)
    return apply_promoted(Linear, given, {"activation": activation}, floating=True)


def bilinear(x1: Any, x2: Any, weight: Any, bias: Any = None) -> Tensor:
    """``x1 @ weight[o] @ x2 + bias[o]`` for each output o. ``weight`` is (out, in1, in2)."""
    x1, x2, weight = promote(x1, x2, weight, floating=True)
    if x1.shape[:-1] != x2.shape[:-1] or weight.shape[1:] != x1.shape[-1:] + x2.shape[-1:]:
        raise ShapeError(
            "bilinear needs shapes (..., in1), (..., in2) and (out, in1, in2), and got "
            f"{x1.shape}, {x2.shape} and {weight.shape}."
        )
    return linear((x1.unsqueeze(-1) * x2.unsqueeze(-2)).flatten(-2), weight.flatten(1), bias)


def _check_shapes(x: Any, weight: Any, bias: Any) -> None:
    if weight.ndim != 2 or (bias is not None and bias.shape != weight.shape[:1]):
        raise ShapeError(
            "linear needs a weight of shape (out, in) and a bias of shape (out,), and got "
            f"{' and '.join(str(each.shape) for each in (weight, bias) if each is not None)}."
        ) from None
    if not x.ndim or x.shape[-1] != weight.shape[1]:
        raise _features_error(x.shape, weight.shape[1]) from None


def _features_error(shape: tuple[int, ...], wanted: int) -> ShapeError:
    per_example = math.prod(shape[1:])
    if len(shape) > 2 and per_example == wanted:
        repair = "Flatten each example first, with Flatten() or x.flatten(1)."
    elif len(shape) == 2 and math.prod(shape) == wanted:
        repair = "If this is one example, give the model a batch of one: x.unsqueeze(0)."
    elif wanted == 1:
        repair = "Give each number a row of its own with x.reshape(-1, 1)."
    elif len(shape) == 2 and shape[0] == wanted:
        repair = f"If the examples are columns, pass x.T; otherwise use in_features={shape[1]}."
    elif len(shape) > 3:
        repair = f"Add Flatten() before it, and use in_features={per_example}."
    else:
        repair = f"Use in_features={shape[-1] if shape else 1}, or change the layer before."
    return ShapeError(
        f"A dense layer that takes {wanted} features in the last dimension got an input of "
        f"shape {shape}. {repair}"
    )
