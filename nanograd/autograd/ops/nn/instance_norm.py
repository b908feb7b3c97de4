"""Normalising each channel of each example: by its own statistics, or by its neighbours'."""

from __future__ import annotations

import math
from typing import Any

from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.modes import no_grad
from nanograd.autograd.ops.nn.batch_norm import batch_norm, group_norm
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError

__all__ = ["instance_norm", "local_response_norm"]


def instance_norm(
    x: Any,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Give each channel of each example of (N, C, ...) mean 0 and variance 1; scale; shift.

    Any running statistics move as in :func:`batch_norm`, and serve without ``use_input_stats``.
    """
    if not use_input_stats:
        return batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
    x = as_float(x)
    if math.prod(x.shape[2:]) == 1:
        raise ShapeError(
            "instance_norm takes a variance over what follows (batch, channels), and shape "
            f"{x.shape} has one value there. Pool less before it, or use layer_norm."
        )
    y = group_norm(x, x.shape[1], weight, bias, eps)
    with no_grad():
        for average, statistic in (running_mean, "mean"), (running_var, "var"):
            if average is not None and len(x):
                value = getattr(x.flatten(2), statistic)(2).mean(0)
                average.add_(momentum * (value - average))
    return y


def local_response_norm(
    x: Any, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """AlexNet's ``x / (k + alpha * m) ** beta``; m is the mean square of ``size`` channels."""
    x = as_float(x)
    if x.ndim < 3:
        raise ShapeError(f"local_response_norm needs (batch, channels, ...), not {x.shape}.")
    if size < 1:
        raise RangeError(f"local_response_norm needs a size of at least 1 channel, not {size}.")
    squares = pad(x * x, (0, 0) * (x.ndim - 2) + (size // 2, (size - 1) // 2))
    total = sum(squares.narrow(1, start, x.shape[1]) for start in range(size))
    return to_tensor(x / (k + alpha / size * total) ** beta)
