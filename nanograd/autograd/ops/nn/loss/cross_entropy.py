"""Losses for choosing one class among many."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.modes import state
from nanograd.autograd.observer import every_op_wanted
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.nn.loss.pairwise import check_probabilities, check_reduction, reduced
from nanograd.autograd.ops.shape.gather import Gather, as_indices, check_range
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ErrorCode, RangeError, ShapeError

__all__ = ["cross_entropy", "nll_loss"]


class CrossEntropy(Fused):
    """loss = -log softmax(z)[label] for z of shape (N, C), so dz = softmax(z) - one_hot(label)."""

    nan_advice = "Check that no label's score is masked, and that not every label is ignored."
    reduction: str
    ignore_index: int
    warns = False

    def definition(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _pick(logits.log_softmax(1), labels, None, self.ignore_index, self.reduction)

    def forward(self, logits: Array, labels: Array) -> Array:
        loss, self.cache = kernels.compiled.cross_entropy_forward(
            logits, labels, self.ignore_index, self.reduction
        )
        return loss

    def backward(self, grad: Array, logits: Array, labels: Array) -> Any:
        kernel = kernels.compiled.cross_entropy_backward
        return kernel(grad, logits, labels, self.cache, self.ignore_index, self.reduction), None


def _may_hold(labels: Tensor, value: int) -> bool:
    """A tool that records every op may run them again on other labels."""
    return every_op_wanted() or bool(np.count_nonzero(labels._array == value))


def _pick(
    log_p: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    """The negative log-probability of each label, for ``log_p`` of shape (C,) or (N, C, ...)."""
    dim = min(log_p.ndim - 1, 1)
    if weight is None and not smoothing and not _may_hold(labels, ignore_index):
        picked = Gather.apply(log_p, labels.unsqueeze(dim), axis=dim)
        return -(picked.squeeze(dim) if reduction == "none" else reduced(picked, reduction))
    log_p, counted = log_p.movedim(dim, -1), labels != ignore_index
    labels = where(counted, labels, 0)
    terms = log_p if weight is None else log_p * weight
    losses = -terms.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing * terms.mean(-1)
    losses = where(counted, losses, 0)
    if reduction != "mean":
        return reduced(losses, reduction)
    total = counted if weight is None else where(counted, weight[labels], 0)
    return to_tensor(losses.sum() / total.sum())


def _classes_last(what: str, scores: Any) -> Tensor:
    x = as_float(scores)
    if not x.ndim:
        raise ShapeError(f"{what} needs a score for each class, and got one number.")
    return x.movedim(1, -1) if x.ndim > 2 else x


def checked_labels(
    what: str, shape: tuple[int, ...], target: Tensor, ignore_index: int | None
) -> Tensor:
    """The checked labels for scores of shape (C,), (N, C) or (N, C, ...)."""
    wanted = shape[:1] + shape[2:] if len(shape) > 1 else ()
    if target._array.shape != wanted:
        if target.shape == shape and len(shape) > 1 and shape[1] > 1:
            repair = "For one-hot rows, use targets.argmax(1)."
        elif target.shape[:1] + target.shape[2:] == shape and target.numel() > math.prod(shape):
            repair = f"The scores come first, and the labels second: {what}(scores, labels)."
        elif target.shape == (*wanted, 1) and wanted:
            repair = "Use targets.squeeze(-1)."
        elif target.shape == shape[:-1]:
            repair = f"Classes go in dim 1: use scores.reshape(-1, {shape[-1]}), targets.flatten()."
        elif len(shape) == 1:
            repair = "Give a row of scores for each example, before any argmax."
        else:
            repair = "Check that both come from one batch, and that no reshape changed its size."
        raise ShapeError(
            f"{what} got scores of shape {shape} and targets of shape {target.shape}, where it "
            f"needs one label for each example, shape {wanted}.\n{repair}"
        )
    labels, classes = as_indices(target, what, "labels"), shape[len(shape) > 1]
    repair = f"There are {classes} classes: count labels from 0, or widen the last layer."
    check_range(labels._array, classes, what, "label", repair, ignore_index)
    return labels


def class_weights(weight: Any, scores: Tensor) -> Tensor | None:
    if weight is None:
        return None
    result = to_tensor(weight, scores.dtype)
    if result.shape != scores.shape[-1:]:
        raise ShapeError(
            f"weight has shape {result.shape}. Give one for each of the {scores.shape[-1]} classes."
        )
    return result


def _report_divisor(labels: Tensor, weight: Tensor | None, ignored: int, reduction: str) -> None:
    for observer in state.observers if reduction == "mean" else ():
        observer.loss_averaged(partial(_divisor, labels, weight, ignored))


def _divisor(labels: Tensor, weight: Tensor | None, ignored: int) -> float:
    counted = labels._array[labels._array != ignored]
    return counted.size if weight is None else float(weight._array[counted].sum(dtype=float))


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Softmax and the negative log-likelihood in one. Give it raw scores, not probabilities.

    ``input`` is (N, C), (C,) or (N, C, ...). ``target`` holds integer labels, of that shape
    without C, or probabilities, of the same shape. ``weight`` has one number for each class.

    >>> ng.cross_entropy([[0.0, 0.0]], [1])
    tensor(0.6931)
    """
    what, input = "cross_entropy", as_float(input)
    scores, reduction = _classes_last(what, input), check_reduction(reduction)
    weights, classes = class_weights(weight, scores), scores._array.shape[-1]
    if not 0 <= label_smoothing <= 1:
        raise RangeError(f"label_smoothing is a share between 0 and 1, not {label_smoothing}.")
    if classes < 2:
        raise ShapeError(
            f"cross_entropy got scores of shape {input.shape}, and with one class the loss is "
            "always 0. Give the last layer 2 outputs, or use binary_cross_entropy_with_logits.",
            code=ErrorCode.LOSS_MISMATCH,
        )
    given, target = target, to_tensor(target)
    if target.dtype.kind == "f" and target.shape == input.shape:
        p = _classes_last(what, to_tensor(given, scores.dtype))
        return reduced(_against_probabilities(scores, p, weights, label_smoothing), reduction)
    labels = checked_labels(what, input._array.shape, target, ignore_index)
    _report_divisor(labels, weights, ignore_index, reduction)
    by_pixel = input.ndim > 2 and input._array.flags.c_contiguous  # so, not classes last in memory
    if weights is not None or label_smoothing or by_pixel:
        log_p = input.log_softmax(min(input.ndim - 1, 1))
        return _pick(log_p, labels, weights, ignore_index, reduction, label_smoothing)
    if scores.ndim == 2:
        return CrossEntropy.apply(scores, labels, reduction=reduction, ignore_index=ignore_index)
    rows = scores.reshape(-1, classes), labels.reshape(-1)
    loss = CrossEntropy.apply(*rows, reduction=reduction, ignore_index=ignore_index)
    return loss.reshape(labels.shape) if reduction == "none" else loss


def _against_probabilities(
    scores: Tensor, p: Tensor, weights: Tensor | None, smoothing: float
) -> Tensor:
    check_probabilities(
        p, "cross_entropy", "target probabilities", "For class labels, use .long() on them."
    )
    totals = p._array.sum(-1)
    if p.ndim == 1 and abs(totals - 1) > 0.01:  # far likelier: one score and one label an example
        raise RangeError(
            f"cross_entropy reads a vector of {len(p)} scores as one example, but its target "
            f"probabilities sum to {totals:g}. For one score an example, use "
            "binary_cross_entropy_with_logits."
        )
    p = (1 - smoothing) * p + smoothing / p.shape[-1]
    log_p = scores.log_softmax(-1)
    terms = p * where((p == 0) & log_p.isinf(), 0, log_p)  # a masked class costs nothing
    return -to_tensor((terms if weights is None else terms * weights).sum(-1))


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each label. ``input`` is the output of :func:`log_softmax`."""
    input = as_float(input)
    weights = class_weights(weight, _classes_last("nll_loss", input))
    labels = checked_labels("nll_loss", input.shape, to_tensor(target), ignore_index)
    _report_divisor(labels, weights, ignore_index, reduction)
    return _pick(input, labels, weights, ignore_index, reduction)
