"""Convolutional layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from nanograd.autograd.errors import ShapeError
from nanograd.autograd.ops.axes import pair
from nanograd.autograd.ops.conv import conv2d
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer
from nanograd.layer.dense import Activation, Weighted
from nanograd.layer.pool import MaxPool2d
from nanograd.layer.pool_fusion import pooled, up_to_pool


class Conv2d(Weighted):
    """Learned filters slid over images of shape (N, in_channels, H, W).

    >>> ng.layer.Conv2d(1, 6, 5, padding=2)(ng.ones(2, 1, 28, 28)).shape
    (2, 6, 28, 28)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        activation: Activation | None = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ShapeError(f"groups={groups} must divide {in_channels} and {out_channels}.")
        self.kernel_size = pair(kernel_size, "kernel_size", 1)
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        super().__init__(shape, out_channels if bias else None, activation, name, dtype)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.stride, self.dilation = pair(stride, "stride", 1), pair(dilation, "dilation", 1)
        self.padding = padding if padding in ("same", "valid") else pair(padding, "padding", 0)

    def absorbs(self, following: Sequence[Layer]) -> int:
        count = up_to_pool(self, following, tiling=True)
        return (
            count if count and self.split_activation(())[1] is None else super().absorbs(following)
        )

    def forward(self, x: Any, *, then: Sequence[Layer] = ()) -> Tensor:
        convolve = partial(
            conv2d, x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )
        if then and isinstance(then[-1], MaxPool2d):
            convolve = partial(convolve, activation=self.split_activation(())[0])
            return pooled(lambda pool: convolve(max_pool=pool.kernel_size), convolve, then)
        fused, after = self.split_activation(then)
        y = convolve(activation=fused)
        return y if after is None else after(y)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
