"""Losses that compare each prediction with a target of the same shape.

``reduction`` is "mean", "sum", or "none" for one loss an element.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import apply_promoted, as_float, promote
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import constant
from nanograd.autograd.ops.math.choice import Extremum, where
from nanograd.autograd.ops.math.elementary import Log, Log1p
from nanograd.autograd.ops.nn.activation import softplus
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ErrorCode, RangeError, ShapeError

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "huber_loss", "kl_div", "l1_loss",
    "mse_loss", "smooth_l1_loss",
]  # fmt: skip


def check_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise RangeError(f'reduction is "mean", "sum" or "none", not {reduction!r}.')
    return reduction


def reduced(losses: Tensor, reduction: str) -> Tensor:
    return losses if check_reduction(reduction) == "none" else getattr(losses, reduction)()


def _from_0_to_1(array: Array) -> bool:
    every = tuple(range(array.ndim))
    return not array.size or (
        kernels.reduce("min", array, every, False).item() >= 0
        and kernels.reduce("max", array, every, False).item() <= 1
    )


def check_probabilities(values: Tensor, what: str, noun: str, repair: str) -> None:
    """Refuse anything outside [0, 1]. NaN passes, and makes the loss NaN."""
    array, is_target = values._array, "target" in noun
    if _from_0_to_1(array):
        return
    rounding = 1e-5 if is_target else 0  # mixing or resizing targets can leave them just outside
    outside = (array < -rounding) | (array > 1 + rounding)
    if outside.any():
        raise RangeError(
            f"{what} needs {noun} between 0 and 1, and got {array[outside][0]:g} (they run from "
            f"{np.nanmin(array):g} to {np.nanmax(array):g}). {repair}",
            code=ErrorCode.TARGET_OUT_OF_RANGE if is_target else ErrorCode.LOSS_MISMATCH,
        )


def _check_binary_targets(targets: Tensor, what: str) -> None:
    array, repair = targets._array, "Label the two classes 0 and 1."
    if not _from_0_to_1(array):
        if (array != array.round()).any():
            repair = "Scale them into that range, or use mse_loss."
        elif len(np.unique(array)) > 2:
            repair = "For more than two classes, give each an output and use cross_entropy."
        check_probabilities(targets, what, "targets", repair)


def paired(what: str, predictions: Any, targets: Any) -> list[Tensor]:
    pair = promote(predictions, targets, floating=True)
    ours, theirs = pair[0]._array.shape, pair[1]._array.shape
    if ours == theirs:
        return pair
    if len(ours) + len(theirs) == 1 and math.prod(ours + theirs) == 1:  # one number, twice
        return [pair[0], pair[1].reshape(ours)]
    if same_size := math.prod(ours) == math.prod(theirs):
        advice = (
            "Broadcasting would compare every prediction with every target. "
            f"Use targets.reshape({', '.join(map(str, ours)) or '()'})."
        )
    elif not theirs:
        advice = "For one target throughout, use ng.full_like(predictions, target)."
    elif ours[:-1] == theirs:
        advice = "If the targets are class labels, use cross_entropy, or ng.one_hot on them."
    else:
        advice = "Each prediction needs its own target. Check the last layer's size and the batch."
    raise ShapeError(
        f"{what} got predictions of shape {ours} and targets of shape {theirs}.\n{advice}",
        code=ErrorCode.BROADCAST_LOSS if same_size else None,
    )


class MeanSquaredError(Fused):
    """loss = (y - t)^2, so dloss/dy = 2 (y - t)."""

    reduction: str
    warns = False

    def definition(self, y: Tensor, target: Tensor) -> Tensor:
        return reduced((y - target) ** 2, self.reduction)

    def forward(self, y: Array, target: Array) -> Array:
        squares = kernels.compiled.binary("squared_error", y, target)
        if self.reduction == "none":
            return squares
        return kernels.compiled.reduce(self.reduction, squares, tuple(range(y.ndim)), False)

    def backward(self, grad: Array, y: Array, target: Array) -> Any:
        scale = 2 / (y.size or 1) if self.reduction == "mean" else 2
        # Huber's loss is half of this one, when it has no limit.
        grad_y = kernels.compiled.ternary("huber_backward", y, target, grad, math.inf, scale)
        return grad_y, -grad_y if self.needs[1] else None


class Huber(Fused):
    """loss = scale c (e - c / 2) with e = y - t and c = clamp(e), so dloss/dy = scale c."""

    reduction: str
    delta: float  # the limit of c
    scale: float

    def definition(self, y: Tensor, target: Tensor) -> Tensor:
        error = y - target
        inner = error.clamp(-self.delta, self.delta)
        return reduced(inner * (error - 0.5 * inner), self.reduction) * self.scale

    def forward(self, y: Array, target: Array) -> Array:
        loss = kernels.compiled.binary("huber", y, target, self.delta)
        if self.reduction != "none":
            loss = kernels.compiled.reduce(self.reduction, loss, tuple(range(y.ndim)), False)
        return loss if self.scale == 1 else np.multiply(loss, self.scale, loss)

    def backward(self, grad: Array, y: Array, target: Array) -> Any:
        scale = self.scale / max(y.size, 1) if self.reduction == "mean" else self.scale
        grad_y = kernels.compiled.ternary("huber_backward", y, target, grad, self.delta, scale)
        return grad_y, -grad_y if self.needs[1] else None


class BinaryCrossEntropy(Primitive):
    """loss = -t log p - (1 - t) log(1 - p), so dloss/dp = (p - t) / (p (1 - p)).

    As in PyTorch, the logarithms stop at -100 and the divisor at 1e-12, to stay finite.
    """

    def forward(self, p: Array, t: Array) -> Array:
        if kernels.runs_compiled(p):  # the same formulas in one pass each
            return kernels.compiled.binary("log_loss", p, t)
        log_p, log_q = self.logs(p)
        return np.asarray(-t * log_p - (1 - t) * log_q)

    def backward(self, grad: Value, p: Value, t: Value) -> Value:
        if kernels.runs_compiled(grad) and not self.needs[1]:
            return kernels.compiled.ternary("log_loss_backward", p, t, grad), None
        log_p, log_q = self.logs(p) if self.needs[1] else (0, 0)
        return grad * (p - t) / _at_least(p * (1 - p), 1e-12), grad * (log_q - log_p)

    @staticmethod
    def logs(p: Value) -> tuple[Value, Value]:
        return _at_least(Log.on(p), -100), _at_least(Log1p.on(-p), -100)


def _at_least(x: Value, limit: float) -> Value:
    return Extremum.on(x, np.array(limit, x.dtype), name="maximum")


class BinaryCrossEntropyWithLogits(Fused):
    """loss = t softplus(-z) + (1 - t) softplus(z), so dloss/dz = sigmoid(z) - t."""

    def definition(self, z: Tensor, t: Tensor) -> Tensor:
        return t * softplus(-z) + (1 - t) * softplus(z)

    def forward(self, z: Array, t: Array) -> Array:
        return kernels.compiled.binary("logistic_loss", z, t)

    def backward(self, grad: Array, z: Array, t: Array) -> Any:
        slope = kernels.compiled.binary("logistic_loss_slope", z, t)
        return kernels.binary("mul", grad, slope), -grad * z if self.needs[1] else None


def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The squared error. The shapes must be equal: a loss never broadcasts.

    >>> ng.mse_loss([1.0, 2.0], [1.0, 4.0])
    tensor(2.)
    """
    pair = tuple(paired("mse_loss", input, target))
    return apply_promoted(MeanSquaredError, pair, {"reduction": check_reduction(reduction)})


def l1_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    y, t = paired("l1_loss", input, target)
    return reduced(abs(y - t), reduction)


def huber_loss(input: Any, target: Any, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Half the squared error up to ``delta``, and a straight line beyond: outliers count less."""
    return _huber("huber_loss", input, target, reduction, constant(delta, "delta"), False)


def _huber(what: str, y: Any, t: Any, reduction: str, delta: float, divided: bool) -> Tensor:
    if not delta > 0:
        raise RangeError(f"{what} needs a positive {'beta' if divided else 'delta'}, not {delta}.")
    scale, reduction = 1 / delta if divided else 1.0, check_reduction(reduction)
    return Huber.apply(*paired(what, y, t), reduction=reduction, delta=delta, scale=scale)


def smooth_l1_loss(
    input: Any, target: Any, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """:func:`huber_loss` divided by its ``delta``, which is called ``beta`` here."""
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return _huber("smooth_l1_loss", input, target, reduction, constant(beta, "beta"), True)


def binary_cross_entropy(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of predicted probabilities against targets in [0, 1]."""
    what = "binary_cross_entropy"
    p, t = paired(what, input, target)
    check_probabilities(p, what, "probabilities", f"For raw scores, use {what}_with_logits.")
    _check_binary_targets(t, what)
    return reduced(_weighted(BinaryCrossEntropy.apply(p, t), weight), reduction)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
) -> Tensor:
    """:func:`binary_cross_entropy` of ``sigmoid(input)``, accurate even for huge scores.

    >>> ng.binary_cross_entropy_with_logits([0.0, -120.0], [0, 1], reduction="none")
    tensor([  0.6931, 120.    ])
    """
    what = "binary_cross_entropy_with_logits"
    z, t = paired(what, input, target)
    _check_binary_targets(t, what)
    if pos_weight is None:
        losses = BinaryCrossEntropyWithLogits.apply(z, t)
    else:
        losses = _weighted(t * softplus(-z), pos_weight) + (1 - t) * softplus(z)
    return reduced(_weighted(losses, weight), reduction)


def _weighted(losses: Tensor, weight: Any) -> Tensor:
    if weight is None:
        return losses
    result = losses * weight
    if result.shape != losses.shape:
        raise ShapeError(
            f"Weights of shape {as_float(weight).shape} would broadcast losses of shape "
            f"{losses.shape} to {result.shape}. Reshape the weights to match the losses."
        )
    return result


def kl_div(input: Any, target: Any, *, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """``target * (log(target) - input)`` for log-probabilities ``input``.

    ``reduction="batchmean"`` gives the Kullback-Leibler divergence, averaged over the batch.
    """
    log_q, p = paired("kl_div", input, target)
    if log_target:
        losses = p.exp() * (p - log_q)
    else:
        check_probabilities(p, "kl_div", "targets", "For log-probabilities, set log_target=True.")
        losses = p * (where(p == 0, 1, p).log() - where(p == 0, 0, log_q))
    return (
        reduced(losses, "sum") / len(losses)
        if reduction == "batchmean"
        else reduced(losses, reduction)
    )
