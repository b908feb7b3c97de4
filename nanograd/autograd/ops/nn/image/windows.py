"""What convolution and pooling share: a window that slides over a batch of images."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.creation.constants import arange, zeros
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.ops.arguments import Shape, pair, sizes
from nanograd.autograd.ops.shape.join import stack
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ShapeError

__all__ = ["fold", "unfold"]

Pair = tuple[int, int]


def per_side(value: Any, what: str, least: int, sides: int) -> Shape:
    """A setting for each side, given as one number or one for each."""
    numbers = sizes((value,), what)
    if len(numbers) not in (1, sides) or min(numbers) < least:
        raise ShapeError(f"{what} must be 1 or {sides} integers of at least {least}, not {value}.")
    return numbers * (sides // len(numbers))


def output_size(size: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> int:
    """How many places a window can stand along one side."""
    return (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1


def output_sizes(shape: Shape, kernel: Shape, stride: Pair, padding: Pair, dilation: Pair) -> Pair:
    return (
        output_size(shape[2], kernel[0], stride[0], padding[0], dilation[0]),
        output_size(shape[3], kernel[1], stride[1], padding[1], dilation[1]),
    )


def windows(x: Tensor, kernel: Pair, stride: Pair, dilation: Pair = (1, 1)) -> Tensor:
    """From (N, C, H, W), what each tap of the window sees: (N, C, taps, rows, columns)."""

    def taps(side: int) -> list[slice]:
        count = output_size(x.shape[2 + side], kernel[side], stride[side], 0, dilation[side])
        starts = range(0, kernel[side] * dilation[side], dilation[side])
        return [slice(i, i + (count - 1) * stride[side] + 1, stride[side]) for i in starts]

    return stack([x[:, :, rows, columns] for rows in taps(0) for columns in taps(1)], dim=2)


def as_batch(what: str, x: Tensor, sides: int = 2) -> Tensor:
    """``x`` with a batch dimension, which one image may come without."""
    if x.ndim not in (sides + 1, sides + 2):
        names = (
            "length" if sides == 1 else "height, width" if sides == 2 else "depth, height, width"
        )
        layout = f"(batch, channels, {names})"
        raise ShapeError(
            f"{what} needs an input of shape {layout}, and got {x.shape}. Add the missing "
            "dimensions with reshape or unsqueeze, as in x.reshape(-1, 1, 28, 28) for MNIST."
        )
    return x if x.ndim == sides + 2 else x.unsqueeze(0)


def window_places(
    what: str, shape: Shape, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair
) -> Pair:
    """The output's height and width, or an error if the window does not fit."""
    size = output_sizes(shape, kernel, stride, padding, dilation)
    if min(*size, *shape[2:]) < 1:
        reach = tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))
        raise ShapeError(
            f"{what} has a window of {reach}, which does not fit an input of shape {shape} with "
            f"padding {padding}. Add padding, use a smaller kernel, or pool less before it."
        )
    return size


def unfold(
    x: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Each window of (N, C, H, W) as a column, which makes convolution a matrix product.

    >>> ng.unfold(ng.ones(5, 3, 4, 4), 2).shape
    (5, 12, 9)
    """
    images = as_batch("unfold", x := to_tensor(x))
    kernel, stride = pair(kernel_size, "kernel_size", 1), pair(stride, "stride", 1)
    (top, left), dilation = pair(padding, "padding", 0), pair(dilation, "dilation", 1)
    window_places("unfold", images.shape, kernel, stride, (top, left), dilation)
    seen = windows(pad(images, (left, left, top, top)), kernel, stride, dilation)
    columns = seen.flatten(3).flatten(1, 2)
    return to_tensor(columns if x.ndim == 4 else columns.squeeze(0))


def fold(
    x: Any, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Add the columns of :func:`unfold` back into images, summing where windows overlap."""
    x, (height, width) = to_tensor(x), pair(output_size, "output_size", 1)
    numbered = arange(1, height * width + 1).reshape(1, height, width)  # 0 is the padding
    places = unfold(numbered, kernel_size, dilation, padding, stride)
    if x.ndim not in (2, 3) or x.shape[-2] % len(places) or x.shape[-1] != places.shape[1]:
        raise ShapeError(
            f"fold to a size of {(height, width)} needs columns of shape (batch, channels * "
            f"{len(places)}, {places.shape[1]}), and got {x.shape}."
        )
    values = x.unflatten(-2, (x.shape[-2] // len(places), len(places))).flatten(-2)
    blank = zeros(*values.shape[:-1], height * width + 1, dtype=x.dtype)
    sums = blank.index_add(-1, places.flatten(), values)[..., 1:].contiguous()
    return to_tensor(sums.unflatten(-1, (height, width)))
