"""Activation functions as layers."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.ops.activation import relu
from nanograd.autograd.ops.elementary import sigmoid, tanh
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer


class ReLU(Layer):
    """``max(x, 0)``."""

    kernel_activation = "relu"

    def forward(self, x: Any) -> Tensor:
        return relu(x)


class Tanh(Layer):
    """The hyperbolic tangent."""

    kernel_activation = "tanh"

    def forward(self, x: Any) -> Tensor:
        return tanh(x)


class Sigmoid(Layer):
    """``1 / (1 + exp(-x))``."""

    kernel_activation = "sigmoid"

    def forward(self, x: Any) -> Tensor:
        return sigmoid(x)
