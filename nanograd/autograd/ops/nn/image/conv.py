"""Convolution: a small set of weights, applied at every place in an image."""

from __future__ import annotations

from typing import Any

from nanograd import kernels
from nanograd.autograd.creation.convert import promote
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.arguments import Shape, pair
from nanograd.autograd.ops.nn.activation import activate
from nanograd.autograd.ops.nn.image.pool import max_pool2d
from nanograd.autograd.ops.nn.image.windows import (
    Pair,
    as_batch,
    output_sizes,
    window_places,
    windows,
)
from nanograd.autograd.ops.shape.indexing import Spread
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ArgumentError, ShapeError

__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]


class Convolution(Fused):
    """y[n, o, i, j] = f(b[o] + the sum over c, u, v of w[o, c, u, v] x[n, c, i + u, j + v]).

    dw correlates x with dy, and dx is the transposed convolution of dy.
    """

    traits = Trait.APPLIES_WEIGHTS | Trait.CONVOLVES
    stride: Pair
    padding: Pair
    dilation: Pair
    groups: int
    activation: str | None
    pool: Pair | None = None

    def definition(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        (top, left), (outputs, inputs, height, width) = self.padding, weight.shape
        seen = windows(pad(x, (left, left, top, top)), (height, width), self.stride, self.dilation)
        n, _, _, rows, columns = seen.shape
        filters = weight.reshape(self.groups, outputs // self.groups, -1)
        y = filters @ seen.reshape(n, self.groups, inputs * height * width, rows * columns)
        y = y.reshape(n, outputs, rows, columns)
        return activate(y if bias is None else y + bias.reshape(-1, 1, 1), self.activation)

    def forward(self, x: Array, weight: Array, bias: Array | None = None) -> Any:
        size = output_sizes(x.shape, weight.shape[2:], self.stride, self.padding, self.dilation)
        settings = self.stride, self.padding, self.dilation, self.groups
        if self.pool:
            size = size[0] // self.pool[0], size[1] // self.pool[1]
        y = kernels.compiled.conv2d_forward(x, weight, bias, size, *settings, self.pool)
        y, winners = y if self.pool else (y, None)
        if self.activation:
            y = kernels.compiled.unary(self.activation, y)
        self.cache = y if self.activation else None, winners
        return y

    def backward(self, grad: Array, x: Array, weight: Array, *bias: Array) -> Any:
        y, winners = self.cache
        if self.activation:
            grad = kernels.compiled.binary(f"{self.activation}_backward", y, grad)
        grad = kernels.contiguous(grad)
        settings = self.stride, self.padding, self.dilation, self.groups, self.pool, winners
        dx = dw = db = None
        if self.needs[0]:
            dx = kernels.compiled.conv2d_input_gradient(grad, weight, x.shape[2:], *settings)
        if any(self.needs[1:]):
            dw, db = kernels.compiled.conv2d_weight_gradient(x, grad, weight.shape[2:], *settings)
        return (dx, dw, db)[: len(self.needs)]


class PooledConvolution(Convolution):
    """A convolution, its activation, and a max-pool whose stride is its window.

    The activations never decrease, so the largest input gives the largest output. The kernel can
    therefore pool first, and only the pooled result is activated or written to memory.
    """

    def definition(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.groups
        return activate(max_pool2d(conv2d(x, weight, bias, *settings), self.pool), self.activation)


class TransposedConvolution(Fused):
    """Each input pixel adds its own multiple of the kernel to the output.

    This is the input gradient of :class:`Convolution`, and its own input gradient is that op.
    """

    traits = Trait.APPLIES_WEIGHTS | Trait.CONVOLVES
    stride: Pair
    padding: Pair
    output_padding: Pair
    dilation: Pair
    groups: int

    def definition(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        (n, inputs, rows, columns), (_, outputs, height, width) = x.shape, weight.shape
        groups, (down, across), (dy, dx) = self.groups, self.stride, self.dilation
        filters = weight.reshape(groups, inputs // groups, -1).mT
        stamps = filters @ x.reshape(n, groups, inputs // groups, rows * columns)
        stamps = stamps.reshape(n, groups * outputs, height, width, rows, columns)
        tall, wide = (rows - 1) * down + 1, (columns - 1) * across + 1
        shape = (n, groups * outputs, tall + (height - 1) * dy, wide + (width - 1) * dx)
        y: Any = 0
        for u in range(height):
            for v in range(width):
                key = ..., slice(u * dy, u * dy + tall, down), slice(v * dx, v * dx + wide, across)
                y = y + Spread.apply(stamps[:, :, u, v], key=key, shape=shape)
        (top, left), (bottom, right) = self.padding, self.output_padding
        y = pad(y, (-left, right - left, -top, bottom - top))
        return y if bias is None else y + bias.reshape(-1, 1, 1)

    def forward(self, x: Array, weight: Array, bias: Array | None = None) -> Any:
        settings = self.stride, self.padding, self.dilation, self.groups
        size = _transposed_sizes(x.shape, weight.shape[2:], *settings[:3], self.output_padding)
        y = kernels.compiled.conv2d_input_gradient(x, weight, size, *settings)
        return y if bias is None else kernels.binary("add", y, bias.reshape(-1, 1, 1))

    def backward(self, grad: Array, x: Array, weight: Array, *bias: Array) -> Any:
        settings = self.stride, self.padding, self.dilation, self.groups
        grad = kernels.contiguous(grad)
        dx = dw = db = None
        if self.needs[0]:
            dx = kernels.compiled.conv2d_forward(grad, weight, None, x.shape[2:], *settings)
        if self.needs[1]:
            dw, _ = kernels.compiled.conv2d_weight_gradient(grad, x, weight.shape[2:], *settings)
        if bias and self.needs[2]:
            db = kernels.reduce("sum", grad, (0, 2, 3), keepdims=False)
        return (dx, dw, db)[: len(self.needs)]


def _transposed_sizes(
    shape: Shape, kernel: Shape, stride: Pair, padding: Pair, dilation: Pair, extra: Pair
) -> Shape:
    sides = zip(shape[-2:], kernel, stride, padding, dilation, extra, strict=True)
    return tuple((n - 1) * s + d * (k - 1) + 1 - 2 * p + e for n, k, s, p, d, e in sides)


def conv_operands(
    what: str, x: Any, weight: Any, bias: Any, groups: int, sides: int, transposed: bool = False
) -> list[Tensor]:
    """The input, weight and any bias, checked against each other."""
    x, weight, *rest = promote(*((x, weight) if bias is None else (x, weight, bias)), floating=True)
    if weight.ndim != sides + 2 or groups < 1 or weight.shape[0] % groups or not weight.numel():
        raise ShapeError(
            f"{what} needs a {sides + 2}-d weight whose first size is a multiple of "
            f"groups={groups}, and got shape {weight.shape}."
        )
    channels, outputs = weight.shape[1] * groups, weight.shape[0]
    if transposed:
        channels, outputs = outputs, channels
    if rest and rest[0].shape != (outputs,):
        raise ShapeError(f"{what} needs a bias of shape ({outputs},), not {rest[0].shape}.")
    found = as_batch(what, x, sides).shape[1]
    if found != channels:
        if x.ndim == sides + 1 and channels == 1:
            repair = "If this is a batch with no channel axis, add one with x.unsqueeze(1)."
        elif x.shape[-1] == channels:
            repair = f"Its channels seem to come last: use x.movedim(-1, {-sides - 1})."
        else:
            repair = f"Use in_channels={found}, or change the layer before."
        raise ShapeError(
            f"{what} takes {channels} input channels, but an input of shape {x.shape} has {found}. "
            f"{repair}"
        )
    return [x, weight, *rest]


def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    activation: str | None = None,
    max_pool: Any = None,
) -> Tensor:
    """Slide filters of shape (out, in / groups, height, width) over images (N, in, H, W).

    ``padding`` is a number, a pair, "valid" or "same". ``activation`` is as for :func:`linear`.
    ``max_pool=k`` gives the result of a following ``max_pool2d(y, k)``, in less time.

    >>> ng.conv2d(ng.ones(1, 1, 3, 3), ng.ones(1, 1, 2, 2)).squeeze()
    tensor([[4., 4.],
            [4., 4.]])
    """
    x, weight, *rest = conv_operands("conv2d", x, weight, bias, groups, sides=2)
    images, kernel = as_batch("conv2d", x), (weight.shape[2], weight.shape[3])
    stride, dilation = pair(stride, "stride", 1), pair(dilation, "dilation", 1)
    if padding == "same":
        if stride != (1, 1):
            raise ArgumentError(
                f'padding="same" needs stride 1, not {stride}. Give it as a number.'
            )
        tall, wide = dilation[0] * (kernel[0] - 1), dilation[1] * (kernel[1] - 1)
        padding = tall // 2, wide // 2
        if tall % 2 or wide % 2:
            images = pad(images, (0, wide % 2, 0, tall % 2))
    padding = pair(0 if padding == "valid" else padding, "padding", 0)
    size = window_places("conv2d", images.shape, kernel, stride, padding, dilation)
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    if max_pool is None:
        y = Convolution.apply(images, weight, *rest, **settings, activation=activation)
    else:
        pool = pair(max_pool, "max_pool", 1)
        window_places("max_pool2d", (len(images), len(weight), *size), pool, pool, (0, 0), (1, 1))
        y = PooledConvolution.apply(
            images, weight, *rest, **settings, activation=activation, pool=pool
        )
    return y if x.ndim == 4 else y.squeeze(0)


def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    activation: str | None = None,
) -> Tensor:
    """Slide filters (out, in / groups, width) along sequences (N, in, L): images of height 1."""
    x, weight, *_ = conv_operands("conv1d", x, weight, bias, groups, sides=1)
    padding = padding if isinstance(padding, str) else (0, pair(padding, "padding", 0)[1])
    x, weight = x.unsqueeze(-2), weight.unsqueeze(-2)
    y = conv2d(x, weight, bias, stride, padding, dilation, groups, activation=activation)
    return y.squeeze(-2)


def conv_transpose2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """Undo the change of size that :func:`conv2d` makes. ``weight`` is (in, out / groups, h, w).

    >>> ng.conv_transpose2d(ng.ones(1, 1, 4, 4), ng.ones(1, 3, 4, 4), stride=2, padding=1).shape
    (1, 3, 8, 8)
    """
    what = "conv_transpose2d"
    x, weight, *rest = conv_operands(what, x, weight, bias, groups, sides=2, transposed=True)
    stride, dilation = pair(stride, "stride", 1), pair(dilation, "dilation", 1)
    padding, extra = pair(padding, "padding", 0), pair(output_padding, "output_padding", 0)
    size = _transposed_sizes(x.shape, weight.shape[2:], stride, padding, dilation, extra)
    if min(*x.shape[-2:], *size) < 1:
        raise ShapeError(f"{what} with padding {padding} leaves nothing of shape {x.shape}.")
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise ShapeError(f"output_padding {extra} must be smaller than the stride {stride}.")
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    y = TransposedConvolution.apply(
        as_batch(what, x), weight, *rest, **settings, output_padding=extra
    )
    return y if x.ndim == 4 else y.squeeze(0)


def conv_transpose1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """:func:`conv_transpose2d` for sequences. ``weight`` is (in, out / groups, width)."""
    x, weight, *_ = conv_operands("conv_transpose1d", x, weight, bias, groups, 1, transposed=True)
    borders = [(0, pair(each, "padding", 0)[1]) for each in (padding, output_padding)]
    x, weight = x.unsqueeze(-2), weight.unsqueeze(-2)
    y = conv_transpose2d(x, weight, bias, stride, borders[0], borders[1], groups, dilation)
    return y.squeeze(-2)
