"""Dropout: switching off a random part of a layer's output."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.compiled.shortcuts import number
from nanograd.autograd.creation.constants import ones
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.random import generator
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.nn.composed_activations import SELU_ALPHA, SELU_SCALE
from nanograd.autograd.ops.nn.image.windows import as_batch
from nanograd.autograd.tensor import Tensor, wrap
from nanograd.errors import RangeError, ShapeError

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d"]


def dropout(x: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability ``p``, and scale up the rest to keep the mean.

    The mask is an ordinary input of a product, so every later pass reuses it.
    """
    if not 0 <= p <= 1:
        raise RangeError(f"Dropout's p is a probability between 0 and 1, not {p}.")
    if not training or p == 0:
        return to_tensor(x)
    x = as_float(x)
    count = x._array.size
    bits = generator().bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]
    kept = (bits >= int(p * 2**32)).reshape(x._array.shape)
    scale, zero = number(float(1 / (1 - p)) if p < 1 else 0, x.dtype), number(0, x.dtype)
    factors = wrap(kernels.where(kept, scale, zero))
    return as_float(x.mul_(factors) if inplace else x * factors)


def _channel_factors(x: Tensor, p: float, training: bool, leading: int = 2) -> Tensor:
    """A dropout factor for each position in the ``leading`` dimensions."""
    if x.ndim < leading:
        raise ShapeError(
            f"Dropping channels needs (batch, channels, ...), not {x.shape}. Use dropout."
        )
    return dropout(ones(*x.shape[:leading], *[1] * (x.ndim - leading), dtype=x.dtype), p, training)


def dropout1d(x: Any, p: float = 0.5, training: bool = True) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, L) or (C, L)."""
    as_batch("dropout1d", x := as_float(x), sides=1)
    factors = _channel_factors(x, p, training, x.ndim - 1)
    return x * factors if training else x


def dropout2d(x: Any, p: float = 0.5, training: bool = True) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, H, W)."""
    x = as_float(x)
    factors = _channel_factors(x, p, training)
    return x * factors if training else x


def dropout3d(x: Any, p: float = 0.5, training: bool = True) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    as_batch("dropout3d", x := as_float(x), sides=3)
    factors = _channel_factors(x, p, training, x.ndim - 3)
    return x * factors if training else x


def alpha_dropout(
    x: Any, p: float = 0.5, training: bool = True, *, whole_channels: bool = False
) -> Tensor:
    """Dropout for :func:`selu`: it drops to SELU's lowest value, and keeps mean and variance."""
    x = as_float(x)
    kept = _channel_factors(x, p, training, 2 if whole_channels else x.ndim) != 0
    if not training or p == 0:
        return x
    lowest = -SELU_ALPHA * SELU_SCALE
    scale = ((1 - p) * (1 + p * lowest**2)) ** -0.5 if p < 1 else 0
    return as_float(scale * (where(kept, x, lowest) - p * lowest))
