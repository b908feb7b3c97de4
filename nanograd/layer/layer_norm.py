"""Layers that normalise each example on its own, and so act alike in training and evaluation."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.creation import ones, zeros
from nanograd.autograd.ops.axes import sizes
from nanograd.autograd.ops.layer_norm import layer_norm, rms_norm
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer, Parameter


class LayerNorm(Layer):
    """Gives the last dimensions mean 0 and variance 1, then a learned scale and shift.

    >>> ng.layer.LayerNorm(2, eps=0)([10.0, 30.0]).numpy()
    array([-1.,  1.], dtype=float32)
    """

    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name)
        shape = self.normalized_shape = sizes((normalized_shape,), "LayerNorm")
        self.eps = eps
        self.weight = Parameter(ones(shape, dtype=dtype)) if elementwise_affine else None
        self.bias = Parameter(zeros(shape, dtype=dtype)) if elementwise_affine and bias else None

    def forward(self, x: Any) -> Tensor:
        return layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"


class RMSNorm(Layer):
    """Divides the last dimensions by their root mean square, then applies a learned scale.

    >>> ng.layer.RMSNorm(2, eps=0)([-3.0, 3.0]).numpy()
    array([-1.,  1.], dtype=float32)
    """

    def __init__(
        self,
        normalized_shape: Any,
        eps: float | None = None,
        elementwise_affine: bool = True,
        *,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name)
        shape = self.normalized_shape = sizes((normalized_shape,), "RMSNorm")
        self.eps = eps
        self.weight = Parameter(ones(shape, dtype=dtype)) if elementwise_affine else None

    def forward(self, x: Any) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"
