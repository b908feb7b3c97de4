"""A model's answers beside the right ones: the scores that mean the same under any loss."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.ops.math.arithmetic import Div, Neg, Sub
from nanograd.autograd.ops.math.choice import Where
from nanograd.autograd.ops.math.elementary import Log
from nanograd.autograd.ops.nn.activation import Softplus
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, is_distribution
from nanograd.diagnostics.doctor.analysis.edits import (
    compared_scores,
    is_squashing,
    raw_scores,
)
from nanograd.diagnostics.doctor.analysis.recipe import Weights
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import Program


class Task(NamedTuple):
    kind: str  # "classes", "yes-no" or "values"
    threshold: float = 0  # of the raw score, above which the answer is yes


class Answers(NamedTuple):
    """Two arrays of one shape: class numbers, zeros and ones, or rows of values."""

    kind: str
    given: Array
    right: Array

    @property
    def score(self) -> float:
        """The accuracy, or for values the share of their variance that is explained."""
        if self.kind != "values":
            return float((self.given == self.right).mean())
        variance = float(self.right.var(0).mean())
        return 1 - float(((self.given - self.right) ** 2).mean()) / variance if variance else 0

    @property
    def guess(self) -> float:
        """The score of the best constant answer."""
        return 0 if self.kind == "values" else float(self.shares.max())

    @property
    def shares(self) -> Array:
        return np.unique(self.right, return_counts=True)[1] / self.right.size

    @property
    def recalls(self) -> Array:
        """For each class that occurs, the share of its examples that the model finds."""
        classes = np.unique(self.right, return_inverse=True)[1].ravel()
        return np.bincount(classes, (self.given == self.right).ravel()) / np.bincount(classes)

    def __str__(self) -> str:
        return (
            f"an R^2 of {self.score:.3g}" if self.kind == "values" else f"{self.score:.1%} accuracy"
        )


def task_of(sample: list[Anatomy]) -> Task | None:
    """What the targets ask for, whichever loss they were given to."""
    comparison = sample[0].comparison
    if comparison is None:
        return None
    if comparison.kind == "classes":
        return Task("classes")
    targets = [each.comparison.target for each in sample if each.comparison]
    if all(map(is_distribution, targets)):
        return Task("classes")
    if all(np.isin(each, (0, 1)).all() for each in targets):
        squashed = any(map(is_squashing, sample[0].lead_up(comparison.prediction)))
        return Task("yes-no", 0.5 if comparison.kind == "values" and not squashed else 0)
    if all(np.isin(each, (-1, 1)).all() for each in targets):
        return Task("yes-no")
    return Task("values") if comparison.kind == "values" else None


def answers_of(task: Task, anatomy: Anatomy, weights: Weights) -> Answers | None:
    """Those of a pass that ends in a loss."""
    if (comparison := anatomy.comparison) is None:
        return None
    prediction, target = comparison.prediction, comparison.target
    if comparison.kind == "classes":
        ignored = target == comparison.step.settings.get("ignore_index", -1)
        for step in anatomy.after(comparison.step):  # nll_loss masks the labels that it ignores
            mask = step.operands[0]
            if step.kind is Where and isinstance(mask, np.ndarray) and mask.size == target.size:
                ignored = ~mask.reshape(target.shape)
        target = np.where(ignored, -1, target)
    elif comparison.kind == "weights" and anatomy.binary_labels() is not None:
        # Of the two terms, this may be the one for 1 - t: log(1 - p), or softplus(z).
        chain = anatomy.lead_up(prediction)
        inner = list(itertools.dropwhile(lambda step: step.kind not in (Log, Softplus), chain))
        target = 1 - target if sum(map(_turns_over, inner)) % 2 else target
    if comparison.kind != "values" and not (
        task.kind == "yes-no" and _ends_in_softmax(anatomy, prediction)
    ):
        anatomy = Anatomy(Program(prediction := compared_scores(anatomy)))
    return answers_at(task, anatomy, prediction, target, weights)


def _ends_in_softmax(anatomy: Anatomy, output: Step) -> bool:
    return any(step.kind in (Softmax, LogSoftmax) for step in anatomy.lead_up(output))


def _turns_over(step: Step) -> bool:
    """Whether a better prediction comes out of the step lower than a worse one."""
    from_a_constant = step.kind in (Sub, Div) and isinstance(step.operands[0], np.ndarray)
    return (
        from_a_constant or step.kind is Neg or (step.kind is Softplus and step.settings["beta"] > 0)
    )


def answers_at(
    task: Task, anatomy: Anatomy, output: Step, target: Array, weights: Weights
) -> Answers | None:
    """What ``output`` says of each example. None if its shape does not suit the targets."""
    if task.kind == "values":
        values = Program(output).value(weights)
        if values.size != target.size or not values.size:
            return None
        width = values.shape[-1] if values.ndim > 1 else 1
        return Answers("values", values.reshape(-1, width), target.reshape(-1, width).astype(float))
    scores = Program(raw_scores(anatomy, output)).value(weights)
    if task.kind == "yes-no":
        if scores.size != target.size:
            return None
        if _ends_in_softmax(anatomy, output):
            odds = np.exp(scores - scores.max(-1, keepdims=True))
            scores = 2 * odds - odds.sum(-1, keepdims=True)  # above 0 for a probability above 0.5
        return Answers("yes-no", (scores > task.threshold).ravel(), target.ravel() > 0)
    labels = (
        target.argmax(-1) if target.shape == scores.shape and is_distribution(target) else target
    )
    for axis in (-1, 1)[: scores.ndim]:
        if scores.shape[axis] > 1 and _squeezed(scores.max(axis)) == _squeezed(labels):
            counted = labels.ravel() >= 0
            return Answers("classes", scores.argmax(axis).ravel()[counted], labels.ravel()[counted])
    return None


def _squeezed(array: Array) -> tuple[int, ...]:
    return np.squeeze(array).shape


def joined(parts: Iterable[Answers | None]) -> Answers | None:
    found = [each for each in parts if each and each.right.size]
    found = [each for each in found if each.right.shape[1:] == found[0].right.shape[1:]]
    if not found:
        return None
    given, right = (np.concatenate([each[i] for each in found]) for i in (1, 2))
    return Answers(found[0].kind, given, right)
