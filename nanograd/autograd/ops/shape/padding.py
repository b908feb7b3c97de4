"""Putting a border around a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array, copy_in
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import constant, sizes
from nanograd.autograd.ops.shape.join import along, narrow
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError

__all__ = ["pad"]


class Pad(Primitive):
    """x inside a border of one value. The border's gradient is dropped."""

    traits = Trait.LINEAR
    saves = "nothing"
    widths: tuple[tuple[int, int], ...]  # before and after, for every dimension
    value: float

    def forward(self, x: Array) -> Array:
        spans = list(zip(x.shape, self.widths, strict=True))
        shape = [before + n + after for n, (before, after) in spans]
        y = np.full(shape, self.value, x.dtype) if self.value else np.zeros(shape, x.dtype)
        self.cache = tuple(slice(before, before + n) for n, (before, _) in spans)
        kernels.update("copy", y[(*self.cache, ...)], x)
        return y

    def backward(self, grad: Value) -> Value:
        return grad[self.cache]


#: For each mode of padding, the element of n that position i repeats.
_SOURCES = {
    "reflect": lambda i, n: abs((i + n - 1) % max(2 * n - 2, 1) - (n - 1)),
    "replicate": lambda i, n: np.minimum(np.maximum(i, 0), n - 1),
    "circular": lambda i, n: i % n,
}


def pad(x: Any, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add a border. ``pad`` is (left, right, top, bottom, ...), from the last dimension back.

    ``mode`` is "constant", "reflect", "replicate" or "circular". A negative width crops.

    >>> ng.pad([1.0, 2.0], (1, 0))
    tensor([0., 1., 2.])
    """
    result, numbers = to_tensor(x), sizes((pad,), "pad")
    if len(numbers) % 2 or len(numbers) > 2 * result.ndim:
        raise ShapeError(
            f"pad got {numbers} for shape {result.shape}. Give two widths for each dimension "
            "to pad, starting with the last: (left, right, top, bottom)."
        )
    pairs = list(zip(numbers[::2], numbers[1::2], strict=True))
    widths = [(0, 0)] * (result.ndim - len(pairs)) + pairs[::-1]
    grow = tuple((max(before, 0), max(after, 0)) for before, after in widths)
    if mode != "constant" and mode not in _SOURCES:
        raise RangeError(f'pad mode is "constant" or one of {list(_SOURCES)}, not {mode!r}.')
    if mode == "circular":  # what is left wraps around; in the other modes, the whole is padded
        result = _cropped(result, widths)
    if mode == "constant":
        value = constant(value, "pad's value") if isinstance(value, Tensor) else value or 0
        result = Pad.apply(result, widths=grow, value=copy_in(value, result.dtype).item())
    for i, (before, after) in reversed(list(enumerate(grow))):
        if mode in _SOURCES and (before or after):
            if not (n := result.shape[i]):
                raise ShapeError(f"pad has nothing to repeat along dim {i} of {result.shape}.")
            result = result[along(i, _SOURCES[mode](np.arange(-before, n + after), n))]
    return result if mode == "circular" else _cropped(result, widths)


def _cropped(x: Tensor, widths: Sequence[tuple[int, int]]) -> Tensor:
    for i, (before, after) in enumerate(widths):
        if before < 0 or after < 0:
            start = max(-before, 0)
            x = narrow(x, i, start, x.shape[i] - start + min(after, 0))
    return x
