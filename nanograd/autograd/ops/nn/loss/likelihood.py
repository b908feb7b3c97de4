"""Negative log-likelihoods of counts, of measurements and of unaligned sequences."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.nn.loss.pairwise import paired, reduced
from nanograd.autograd.ops.shape.gather import as_indices, check_range
from nanograd.autograd.ops.shape.join import stack
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError, ShapeError

__all__ = ["ctc_loss", "gaussian_nll_loss", "poisson_nll_loss"]

_IMPOSSIBLE = -1e30  # stands for log(0), whose gradient would be NaN


def poisson_nll_loss(
    input: Any,
    target: Any,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """``rate - target * log(rate)`` for counts. ``input`` is the rate's logarithm, or the rate.

    ``full`` adds Stirling's estimate of ``log(target!)``, which no prediction changes.
    """
    y, t = paired("poisson_nll_loss", input, target)
    losses = y.exp() - t * y if log_input else y - t * (y + eps).log()
    if full:
        n = t.clamp(min=1)
        losses = losses + where(t > 1, n * n.log() - n + 0.5 * (2 * math.pi * n).log(), 0)
    return reduced(losses, reduction)


def gaussian_nll_loss(
    input: Any,
    target: Any,
    var: Any,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """``(log(var) + (input - target)^2 / var) / 2``, for a model that also predicts its variance.

    ``var`` may lack the last dimension, and counts as at least ``eps``. ``full`` adds the constant.
    """
    y, t = paired("gaussian_nll_loss", input, target)
    var = to_tensor(var, y.dtype)
    if var.shape == y.shape[:-1] and y.ndim:
        var = var.unsqueeze(-1)
    fits = var.ndim == y.ndim and all(a in (1, b) for a, b in zip(var.shape, y.shape, strict=True))
    if var.ndim and not fits:
        raise ShapeError(f"Variances of shape {var.shape} do not fit predictions of {y.shape}.")
    if (var._array < 0).any():
        raise RangeError(f"Got the variance {var._array.min():g}. Pass it through exp or softplus.")
    var = var.detach().clamp(min=eps) + (var - var.detach())  # a tiny one still gets a gradient
    losses = 0.5 * (var.log() + (y - t) ** 2 / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


def _with_blanks(targets: Array, lengths: Array, blank: int) -> Array:
    """Each target as a row "blank, first, blank, second, ..., blank", padded with blanks."""
    used = np.arange(lengths.max(initial=0)) < lengths[:, None]
    if targets.ndim == 2 and len(targets) == len(used) and targets.shape[1] >= used.shape[1]:
        targets = targets[:, : used.shape[1]][used]
    if targets.shape != (lengths.sum(),):
        raise ShapeError(f"ctc_loss got targets of shape {targets.shape} with lengths {lengths}.")
    rows = np.full((len(used), 2 * used.shape[1] + 1), blank)
    rows[:, 1::2][used] = targets
    return rows


def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability that (time, N, classes) spells each target, however it is timed.

    A path spells what is left once repeats are merged and blanks dropped. ``targets`` is padded
    rows, or all of them end to end. "mean" first divides each loss by its target's length.
    """
    given = as_float(log_probs)
    log_p = given.unsqueeze(1) if given.ndim == 2 else given
    steps, lengths = (
        as_indices(each, "ctc_loss", "lengths").numpy().reshape(-1)
        for each in (input_lengths, target_lengths)
    )
    if log_p.ndim != 3 or not len(steps) == len(lengths) == log_p.shape[1]:
        raise ShapeError(
            f"ctc_loss needs log_probs of shape (time, batch, classes) and two lengths for each "
            f"example. It got shape {given.shape}, with {len(steps)} and {len(lengths)} lengths."
        )
    check_range(steps, len(log_p) + 1, "ctc_loss", "input length", "Time is the first dimension.")
    labels = as_indices(targets, "ctc_loss", "labels").numpy()
    states = _with_blanks(labels[None] if given.ndim == 2 else labels, lengths, blank)
    check_range(states, log_p.shape[2], "ctc_loss", "label", "The blank is one of the classes.")
    may_skip = states != np.roll(states, 2, 1)  # the blank between two different labels
    emitted = log_p.gather(2, to_tensor(states).expand(len(log_p), -1, -1)).clamp(min=_IMPOSSIBLE)
    # reached[n, s] is the log-probability of all the paths that stand at state s by now.
    reached = to_tensor(np.where(np.indices(states.shape)[1], _IMPOSSIBLE, 0), log_p.dtype)
    for time, scores in enumerate(emitted.unbind(0)):
        before = pad(reached, (2, 0), value=_IMPOSSIBLE)
        ways = stack([reached, before[:, 1:-1], where(may_skip, before[:, :-2], _IMPOSSIBLE)])
        reached = where((time < steps)[:, None], ways.logsumexp(0) + scores, reached)
    ends = pad(reached, (1, 0), value=_IMPOSSIBLE).gather(1, 2 * lengths[:, None] + [0, 1])
    losses = -ends.logsumexp(1)
    losses = where(losses > -_IMPOSSIBLE / 2, 0 if zero_infinity else math.inf, losses)
    if reduction == "mean":
        losses = losses / np.maximum(lengths, 1)
    return reduced(losses.squeeze(0) if given.ndim == 2 else losses, reduction)
