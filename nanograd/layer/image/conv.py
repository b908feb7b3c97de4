"""Convolutional layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd.autograd.ops.arguments import sizes
from nanograd.autograd.ops.nn.image.conv import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from nanograd.autograd.ops.nn.image.volume import conv3d, conv_transpose3d
from nanograd.autograd.ops.nn.image.windows import per_side
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError
from nanograd.layer.dense import Activation, Weighted

PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class Conv(Weighted):
    """What the convolutions share: their settings, and a weight with ``sides`` sliding sizes."""

    sides = 2
    transposed = False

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
        padding_mode: str = "zeros",
        *,
        activation: Activation | None = None,
        name: str | None = None,
        dtype: Any = None,
        device: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ShapeError(
                f"groups={groups} must divide both in_channels={in_channels} and "
                f"out_channels={out_channels}. Use a common factor, or 1."
            )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = self._each_side(kernel_size, "kernel_size", 1)
        self.stride = self._each_side(stride, "stride", 1)
        self.dilation = self._each_side(dilation, "dilation", 1)
        named = isinstance(padding, str) and padding in ("same", "valid") and not self.transposed
        self.padding = padding if named else self._each_side(padding, "padding", 0)
        if padding_mode not in PADDING_MODES:
            raise RangeError(f"padding_mode is one of {PADDING_MODES}, not {padding_mode!r}.")
        self.padding_mode = padding_mode
        first, second = (
            (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        )
        shape = (first, second // groups, *self.kernel_size)
        super().__init__(shape, out_channels if bias else None, activation, name, dtype, device)

    def _arguments(self, x: Any) -> tuple[Any, ...]:
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            x, padding = pad(x, self._margins(), self.padding_mode), 0
        return x, self.weight, self.bias, self.stride, padding, self.dilation, self.groups

    def _margins(self) -> list[int]:
        """The padding before and after each side, last side first, as ``pad`` takes it."""
        if isinstance(self.padding, str):
            spans = zip(self.kernel_size, self.dilation, strict=True)
            totals = [(k - 1) * d * (self.padding == "same") for k, d in spans]
        else:
            totals = [2 * each for each in self.padding]
        return [part for total in totals[::-1] for part in (total // 2, total - total // 2)]

    def _each_side(self, value: Any, what: str, least: int) -> tuple[int, ...]:
        if self.sides == 1 and len(sizes((value,), what)) > 1:
            raise ShapeError(f"Conv1d takes one number for {what}, not {value}. See Conv2d.")
        return per_side(value, what, least, self.sides)


class Conv2d(Conv):
    """Learned filters slid over images of shape (N, in_channels, H, W).

    Sizes are one number or (height, width). ``padding`` may also be "same" or "valid".
    ``padding_mode`` is "zeros", or another of :func:`~nanograd.pad`'s modes.

    >>> ng.layer.Conv2d(1, 6, 5, padding=2)(ng.ones(2, 1, 28, 28)).shape
    (2, 6, 28, 28)
    """

    def forward(self, x: Any) -> Tensor:
        return self._activated(conv2d(*self._arguments(x)))


class Conv1d(Conv):
    """Learned filters slid along sequences of shape (N, in_channels, L).

    >>> ng.layer.Conv1d(3, 8, 5)(ng.ones(2, 3, 20)).shape
    (2, 8, 16)
    """

    sides = 1

    def forward(self, x: Any) -> Tensor:
        return self._activated(conv1d(*self._arguments(x)))


class Conv3d(Conv):
    """Learned filters slid through volumes or videos of shape (N, in_channels, D, H, W)."""

    sides = 3

    def forward(self, x: Any) -> Tensor:
        return self._activated(conv3d(*self._arguments(x)))


class ConvTranspose(Conv):
    """What the transposed convolutions share."""

    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        *,
        name: str | None = None,
        dtype: Any = None,
        device: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise RangeError(f"{type(self).__name__} pads with zeros only, not {padding_mode!r}.")
        settings = kernel_size, stride, padding, dilation, groups, bias
        super().__init__(
            in_channels, out_channels, *settings, name=name, dtype=dtype, device=device
        )
        self.output_padding = self._each_side(output_padding, "output_padding", 0)

    def forward(self, x: Any, output_size: Any = None) -> Tensor:
        """``output_size`` chooses among the sizes that a stride above 1 makes possible."""
        extra = self.output_padding if output_size is None else self._extra(x, output_size)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        function = (conv_transpose1d, conv_transpose2d, conv_transpose3d)[self.sides - 1]
        return self._activated(function(x, self.weight, self.bias, *settings))

    def _extra(self, x: Any, output_size: Any) -> tuple[int, ...]:
        wanted, given = np.array(output_size[-self.sides :]), np.array(x.shape[-self.sides :])
        reach = np.multiply(self.dilation, np.subtract(self.kernel_size, 1)) + 1
        least = (given - 1) * self.stride - np.multiply(2, self.padding) + reach
        if (
            len(wanted) != self.sides
            or (wanted < least).any()
            or (wanted >= least + self.stride).any()
        ):
            raise ShapeError(
                f"output_size is {tuple(output_size)}, but an input of shape {x.shape} allows only "
                f"sizes from {least.tolist()} to {(least + self.stride - 1).tolist()}."
            )
        return tuple((wanted - least).tolist())


class ConvTranspose1d(ConvTranspose):
    """:class:`ConvTranspose2d` for sequences (N, in_channels, L)."""

    sides = 1


class ConvTranspose2d(ConvTranspose):
    """Learned upsampling: it undoes the change of size of a Conv2d with the same settings.

    >>> ng.layer.ConvTranspose2d(8, 3, 4, stride=2, padding=1)(ng.ones(2, 8, 7, 7)).shape
    (2, 3, 14, 14)
    """


class ConvTranspose3d(ConvTranspose):
    """:class:`ConvTranspose2d` for volumes (N, in_channels, D, H, W)."""

    sides = 3
