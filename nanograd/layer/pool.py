"""Pooling layers."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.ops.pool import max_pool2d
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer


class MaxPool2d(Layer):
    """The largest value in each window. The stride defaults to the window's size."""

    def __init__(
        self, kernel_size: Any, stride: Any = None, padding: Any = 0, *, name: str | None = None
    ) -> None:
        super().__init__(name=name)
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride

    def forward(self, x: Any) -> Tensor:
        return max_pool2d(x, self.kernel_size, self.stride, self.padding)
