"""What convolution and pooling share: a window that slides over a batch of images."""

from __future__ import annotations

from nanograd.autograd.errors import ShapeError
from nanograd.autograd.ops.join import stack
from nanograd.autograd.tensor import Tensor

Pair = tuple[int, int]


def output_size(size: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> int:
    """How many places a window can stand along one side."""
    return (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1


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
        layout = "(batch, channels, height, width)" if sides == 2 else "(batch, channels, length)"
        raise ShapeError(
            f"{what} needs an input of shape {layout}, and got {x.shape}. Add the missing "
            "dimensions with reshape or unsqueeze, as in x.reshape(-1, 1, 28, 28) for MNIST."
        )
    return x if x.ndim == sides + 2 else x.unsqueeze(0)


def check_window_fits(what: str, x: Tensor, kernel: Pair, padding: Pair, dilation: Pair) -> None:
    reach = tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))
    if any(n < 1 or n + 2 * p < r for n, p, r in zip(x.shape[2:], padding, reach, strict=True)):
        raise ShapeError(
            f"{what} has a window of {reach}, which does not fit an input of shape {x.shape} with "
            f"padding {padding}. Add padding, use a smaller kernel, or pool less before it."
        )
