"""Resizing images and sequences, one side at a time. It is all indexing and weighted sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd.autograd.convert import as_float, as_tensor
from nanograd.autograd.errors import RangeError, ShapeError
from nanograd.autograd.ops.axes import sizes
from nanograd.autograd.ops.join import stack
from nanograd.autograd.tensor import Tensor

__all__ = ["interpolate"]

_SIDES = {"linear": 1, "bilinear": 2}


def interpolate(
    x: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resize the dimensions after (N, C) to ``size``, or by ``scale_factor``.

    ``mode`` is "nearest", "linear" for sequences, or "bilinear" for images. The last two line up
    the edges of the old and new images or, with ``align_corners``, their corner pixels' centres.

    >>> ng.interpolate([[[0.0, 4.0]]], scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    if mode not in ("nearest", *_SIDES):
        raise RangeError(f'interpolate\'s mode is "nearest", "linear" or "bilinear", not {mode!r}.')
    x = as_tensor(x) if mode == "nearest" else as_float(x)
    old = x.shape[2:]
    if not old or 0 in old or len(old) != _SIDES.get(mode, len(old)):
        layout = "(batch, channels, length)" if mode == "linear" else "(batch, channels, H, W)"
        raise ShapeError(
            f"interpolate with mode {mode!r} needs an input of shape {layout}, and got {x.shape}. "
            "Add a missing batch or channel dimension with unsqueeze."
        )
    if align_corners and mode == "nearest":
        raise RangeError('align_corners has no meaning for "nearest". Use mode="bilinear".')
    if (size is None) == (scale_factor is None):
        raise TypeError("interpolate takes either size or scale_factor. Give exactly one.")
    given = scale_factor if size is None else size
    each = list(given) if isinstance(given, tuple | list) else [given] * len(old)
    if size is None:
        new = tuple(math.floor(n * factor) for n, factor in zip(old, each, strict=False))
    else:
        new = sizes((each,), "interpolate's size")
    if len(each) != len(old) or min(new) < 1:
        raise ShapeError(
            f"interpolate cannot resize the sides {old} of shape {x.shape} with {given}. "
            "Give one number, or one for each side, that leaves at least one pixel."
        )
    for side in reversed(range(len(old))):
        step = 1 / each[side] if size is None else old[side] / new[side]  # old pixels a new pixel
        if mode == "nearest":
            x = _nearest(x, side + 2, new[side], step)
        else:
            x = _linear(x, side + 2, new[side], step, bool(align_corners))
    return as_tensor(x)


def _nearest(x: Tensor, dim: int, count: int, step: float) -> Any:
    if count == 2 * x.shape[dim]:  # the usual case, whose gradient needs no scattering
        return stack([x, x], dim + 1).flatten(dim, dim + 1)
    # In float32, so that a position on a pixel's edge falls on the same side as in PyTorch.
    source = (np.arange(count, dtype=np.float32) * np.float32(step)).astype(np.int64)
    return x if count == x.shape[dim] else x.index_select(dim, source.clip(max=x.shape[dim] - 1))


def _linear(x: Tensor, dim: int, count: int, step: float, align_corners: bool) -> Any:
    last = x.shape[dim] - 1
    if count == last + 1:
        return x
    if align_corners:
        position = np.linspace(0, last, count)
    else:
        position = ((np.arange(count) + 0.5) * step - 0.5).clip(0, last)
    below = position.astype(np.int64)
    share = (position - below).reshape(-1, *[1] * (x.ndim - 1 - dim))
    above = (below + 1).clip(max=last)
    return x.index_select(dim, below) * (1 - share) + x.index_select(dim, above) * share
