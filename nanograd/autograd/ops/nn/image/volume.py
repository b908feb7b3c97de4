"""Convolution and pooling of volumes (N, C, D, H, W), built from those of images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nanograd.autograd.creation.constants import zeros
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.ops.nn.image.adaptive_pool import adaptive_avg_pool2d, adaptive_max_pool2d
from nanograd.autograd.ops.nn.image.conv import conv2d, conv_operands, conv_transpose2d
from nanograd.autograd.ops.nn.image.pool import avg_pool2d, max_pool2d
from nanograd.autograd.ops.nn.image.windows import as_batch, output_size, per_side
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ShapeError

__all__ = [
    "adaptive_avg_pool3d", "adaptive_max_pool3d", "avg_pool3d", "conv3d", "conv_transpose3d",
    "max_pool3d",
]  # fmt: skip


def _planes(count: int, stride: int, kernel: int, dilation: int) -> Any:
    """For each of ``count`` places of a window along the depth, the planes that it covers."""
    return np.arange(count)[:, None] * stride + np.arange(kernel) * dilation


def conv3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out, in / groups, depth, height, width) over volumes (N, in, D, H, W).

    The planes that a window covers become the channels of one image, for :func:`conv2d`.
    """
    x, weight, *_ = conv_operands("conv3d", x, weight, bias, groups, sides=3)
    stride, dilation = per_side(stride, "stride", 1, 3), per_side(dilation, "dilation", 1, 3)
    kernel, reach = weight.shape[2], dilation[0] * (weight.shape[2] - 1)
    if padding == "same":
        if max(stride) > 1:
            raise ShapeError(f'padding="same" needs stride 1, not {stride}. Give it as a number.')
        front, back = reach // 2, reach - reach // 2
    else:
        front, *padding = per_side(0 if padding == "valid" else padding, "padding", 0, 3)
        back = front
    volumes = pad(as_batch("conv3d", x, 3), (0, 0, 0, 0, front, back))
    count = output_size(volumes.shape[2], kernel, stride[0], 0, dilation[0])
    if count < 1:
        raise ShapeError(
            f"conv3d has a window {reach + 1} deep, which does not fit shape {x.shape}. "
            "Add padding, or use a smaller kernel."
        )
    seen = volumes[:, :, _planes(count, stride[0], kernel, dilation[0])]
    images = seen.transpose(1, 2).flatten(2, 3).flatten(0, 1)
    y = conv2d(images, weight.flatten(1, 2), bias, stride[1:], padding, dilation[1:], groups)
    y = y.unflatten(0, (len(volumes), count)).transpose(1, 2).contiguous()
    return y if x.ndim == 5 else y.squeeze(0)


def conv_transpose3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """:func:`conv_transpose2d` for volumes. ``weight`` is (in, out / groups, d, h, w)."""
    what = "conv_transpose3d"
    x, weight, *rest = conv_operands(what, x, weight, bias, groups, sides=3, transposed=True)
    stride, dilation = per_side(stride, "stride", 1, 3), per_side(dilation, "dilation", 1, 3)
    padding = per_side(padding, "padding", 0, 3)
    extra = per_side(output_padding, "output_padding", 0, 3)
    if extra[0] >= max(stride[0], dilation[0]):
        raise ShapeError(f"output_padding {extra} must be smaller than the stride {stride}.")
    volumes, kernel = as_batch(what, x, 3), weight.shape[2]
    planes = _planes(volumes.shape[2], stride[0], kernel, dilation[0])
    depth = int(planes.max()) + 1 + extra[0]
    if depth <= 2 * padding[0]:
        raise ShapeError(f"{what} with padding {padding} leaves nothing of shape {x.shape}.")
    images = volumes.transpose(1, 2).flatten(0, 1)
    settings = stride[1:], padding[1:], extra[1:], groups, dilation[1:]
    stamps = conv_transpose2d(images, weight.flatten(1, 2), None, *settings)
    shape = len(volumes), volumes.shape[2], groups * weight.shape[1], kernel, *stamps.shape[2:]
    stamps = stamps.reshape(shape).transpose(1, 2).flatten(2, 3)
    y = zeros(*stamps.shape[:2], depth, *stamps.shape[3:], dtype=x.dtype)
    y = y.index_add(2, planes.ravel(), stamps)[:, :, padding[0] : depth - padding[0]].contiguous()
    y = y + rest[0].reshape(-1, 1, 1, 1) if rest else y
    return to_tensor(y if x.ndim == 5 else y.squeeze(0))


def _pool(what: str, x: Any, across: Callable[..., Any], down: Callable[..., Any]) -> Tensor:
    """Pool each plane, and then the depth, as the height of an image whose rows are planes."""
    volumes = as_batch(what, x := as_float(x), 3)
    planes = across(volumes.flatten(1, 2))
    y = down(planes.unflatten(1, volumes.shape[1:3]).flatten(3)).unflatten(3, planes.shape[2:])
    return to_tensor(y if x.ndim == 5 else y.squeeze(0))


def _windows(kernel: Any, stride: Any, padding: Any) -> tuple[list[Any], list[Any]]:
    """A pool's window, stride and padding: within a plane, and along the depth."""
    k, p = per_side(kernel, "kernel_size", 1, 3), per_side(padding, "padding", 0, 3)
    s = per_side(stride or k, "stride", 1, 3)
    return [k[1:], s[1:], p[1:]], [(k[0], 1), (s[0], 1), (p[0], 0)]


def max_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of (N, C, D, H, W), as in :func:`max_pool2d`."""
    across, down = _windows(kernel_size, stride, padding)
    gaps = per_side(dilation, "dilation", 1, 3)
    across, down = [*across, gaps[1:], ceil_mode], [*down, (gaps[0], 1), ceil_mode]
    return _pool("max_pool3d", x, lambda x: max_pool2d(x, *across), lambda x: max_pool2d(x, *down))


def avg_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (N, C, D, H, W), as in :func:`avg_pool2d`."""
    across, down = _windows(kernel_size, stride, padding)
    across += ceil_mode, count_include_pad, divisor_override
    down += ceil_mode, count_include_pad, divisor_override and 1
    return _pool("avg_pool3d", x, lambda x: avg_pool2d(x, *across), lambda x: avg_pool2d(x, *down))


def _adaptive(what: str, pool: Callable[..., Any], x: Any, size: Any) -> Tensor:
    depth, *plane = size if isinstance(size, tuple | list) else [size] * 3
    return _pool(what, x, lambda x: pool(x, plane), lambda x: pool(x, (depth, None)))


def adaptive_avg_pool3d(x: Any, output_size: Any) -> Tensor:
    """Average (N, C, D, H, W) down to a chosen depth, height and width."""
    return _adaptive("adaptive_avg_pool3d", adaptive_avg_pool2d, x, output_size)


def adaptive_max_pool3d(x: Any, output_size: Any) -> Tensor:
    """The largest value in each cell of a grid of ``output_size`` laid over (N, C, D, H, W)."""
    return _adaptive("adaptive_max_pool3d", adaptive_max_pool2d, x, output_size)
