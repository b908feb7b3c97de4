"""Pooling layers."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.ops.pool import max_pool2d, pool_window
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer


class MaxPool2d(Layer):
    """The largest value in each window. The stride defaults to the window's size."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        *,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        pool_window("MaxPool2d", kernel_size, stride, padding)
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, x: Any) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.ceil_mode
        return max_pool2d(x, self.kernel_size, *settings)
