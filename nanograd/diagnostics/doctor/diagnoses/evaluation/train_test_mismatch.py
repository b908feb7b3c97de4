"""Training and evaluation data were prepared differently."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.answers import Answers
from nanograd.diagnostics.doctor.analysis.edits import (
    by_the_batch,
    edited,
    replacing,
    without_dropout,
)
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import has_learnt, on_unseen_examples
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.dependence import alignment
from nanograd.diagnostics.doctor.measurements.evaluations import evaluations, failed_test, shortfall
from nanograd.diagnostics.doctor.recording.program import Program

diagnosis = Diagnosis(
    "train-test-mismatch",
    hint="Does a test example go through the same steps as a training example?",
    explains=("overfitting", "wrong-mode"),
)


class Spread(NamedTuple):
    mean: Array
    deviation: Array
    quantiles: Array  # of the standardised values, which no scaling changes

    def __str__(self) -> str:
        deviation = round(self.deviation.mean(), 11)  # without what keeps it from 0
        return f"mean {self.mean.mean():.3g} and standard deviation {deviation:.3g}"


def _spread(arrays: list[Array], width: int = 1) -> Spread:
    """Of each column of a table, or else of all the values."""
    rows = np.concatenate([x.reshape(-1, width)[:: x.size // 20_011 + 1] for x in arrays[:64]])
    mean, deviation = rows.mean(0, dtype=float), rows.std(0, dtype=float) + 1e-12
    return Spread(
        mean, deviation, np.quantile((rows - mean) / deviation, np.linspace(0.05, 0.95, 10))
    )


@diagnosis.check(Stage.EVALUATION)
def inputs_on_another_scale(run: TrainingRun) -> Iterator[Suspicion]:
    trained = [x.inputs[0] for x in run.batches.sample if x.inputs]
    if not trained or trained[0].dtype.kind != "f" or not has_learnt(run):
        return
    shape = trained[0].shape[1:]
    width = shape[0] if len(shape) == 1 and shape[0] <= 50 else 1
    usual = _spread([x for x in trained if x.shape[1:] == shape or width == 1], width)
    for evaluation in evaluations(run):
        inputs = [x for x in evaluation.inputs if x.size and (width == 1 or x.shape[-1] == width)]
        if evaluation.of_training or not inputs:
            continue
        seen, before, tested = _spread(inputs, width), evaluation.answers, ""
        plain = _plainly_differ(seen, usual, math.prod(shape))
        if before and len(before.right) >= 20:
            lost = shortfall(run.answers, before)
            if not (plain or (lost > 0.05 and _differ(seen, usual))):
                continue
            after = evaluation.answers_with(functools.partial(_rescaled, seen=seen, usual=usual))
            if not after or after.score <= before.score or shortfall(run.answers, after) > lost / 2:
                continue
            tested = f"on the training's scale, the evaluation went from {before} to {after}."
        elif not plain:
            continue
        first = evaluation.anatomy.takes_leaf[0]
        yield Suspicion(
            first.site.place if first.site else first.place,
            None,
            f"The inputs here have {seen}{', and are inverted' * _is_inverted(seen, usual)}. In "
            f"training they had {usual}.",
            "Prepare them exactly as the training inputs were: the same transforms, with the "
            "training set's mean and deviation.",
            tested=tested,
        )


def _gaps(seen: Spread, usual: Spread) -> tuple[Array, Array]:
    """For each column, the ratio of the deviations, and the distance of the means in deviations."""
    ratios = np.maximum(seen.deviation / usual.deviation, usual.deviation / seen.deviation)
    varies = usual.deviation > 1e-9
    return ratios * varies, np.abs(seen.mean - usual.mean) / usual.deviation * varies


def _differ(seen: Spread, usual: Spread) -> bool:
    ratios, shifts = _gaps(seen, usual)
    return bool(ratios.max() > 1.5 or shifts.max() > 0.5)


def _plainly_differ(seen: Spread, usual: Spread, features: int) -> bool:
    """With no labels this may be a grid for a plot, or noise, so only a gross gap counts."""
    ratio, shift = (float(np.median(each)) for each in _gaps(seen, usual))
    if len(usual.mean) > 1:
        return shift > 10
    same_kind = np.abs(seen.quantiles - usual.quantiles).mean() < 0.15 or _is_inverted(seen, usual)
    return features > 50 and same_kind and (ratio > 2.5 or shift > 1)


def _is_inverted(seen: Spread, usual: Spread) -> bool:
    """As black on white is."""
    upright = np.abs(seen.quantiles - usual.quantiles).mean()
    return bool(upright > max(0.1, 3 * np.abs(seen.quantiles + usual.quantiles[::-1]).mean()))


def _rescaled(anatomy: Anatomy, seen: Spread, usual: Spread) -> Program:
    x, sign = anatomy.inputs[0], -1 if _is_inverted(seen, usual) else 1
    new = sign * (x - seen.mean) / seen.deviation * usual.deviation + usual.mean
    return edited(anatomy.program.root, data=replacing([(x, new.astype(x.dtype))]))


@diagnosis.check(Stage.EVALUATION)
def labels_that_mean_something_else(run: TrainingRun) -> Iterator[Suspicion]:
    trained = run.answers
    for evaluation in evaluations(run):
        seen = evaluation.answers
        if not (trained and seen) or (lost := shortfall(trained, seen)) < 0.3:
            continue
        if seen.kind == "values":
            spreads = _spread([trained.right]), _spread([seen.right])
            if (np.abs(spreads[1].mean - spreads[0].mean) < 2 * spreads[0].deviation).all():
                continue
            evidence = f"Its targets have {spreads[1]}, and those of training {spreads[0]}."
            advice = "Scale the targets of both sets alike, and shuffle before you split the data."
        elif (unknown := ~np.isin(seen.right, trained.right)).mean() > 0.3 and _is_ample(trained):
            evidence = (
                f"{unknown.mean():.0%} of its labels name classes that training did not have."
            )
            advice = (
                "Shuffle the data before you split it, and number the classes once for both sets."
            )
        elif shortfall(trained, _relabelled(seen)) < lost / 4 and _is_ample(seen):
            evidence = (
                f"With its classes numbered in another way it would have {_relabelled(seen)}."
            )
            advice = "Number the classes once, and use that table for both sets."
        else:
            continue
        evidence = f"This evaluation has {seen}, against {trained} in training. {evidence}"
        yield Suspicion(evaluation.sample.place, None, evidence, advice)


@diagnosis.check(Stage.EVALUATION)
def other_data_altogether(run: TrainingRun) -> Iterator[Suspicion]:
    """A model that has only memorised fails on any new example, from the training set too."""
    test = failed_test(run)
    # A regression is often tested beyond its range on purpose, and windows of one text overlap.
    if not (test and test.answers) or test.answers.kind == "values" or alignment(run.anatomy):
        return
    if len({math.prod(x.shape[1:]) for x in test.inputs[:1] + run.anatomy.inputs[:1]}) > 1:
        return  # so is a model on longer sequences
    copy = on_unseen_examples(run)
    scores = test.answers, test.answers_with(by_the_batch), test.answers_with(without_dropout)
    if copy and all(shortfall(copy.answers, each) > 0.6 for each in scores):
        yield Suspicion(
            test.sample.place,
            None,
            f"This evaluation has {test.answers}. Yet a copy has {copy.answers} on training "
            "batches that it never saw, so the two sets differ in their inputs or their labels.",
            "Look at a few examples of each, with their labels. Prepare both by the same code: "
            "one order of axes and columns, one vocabulary, and labels shuffled with their inputs.",
        )


def _is_ample(answers: Answers) -> bool:
    return answers.right.size >= 20 * len(answers.shares)


def _relabelled(seen: Answers) -> Answers:
    """With each answer renamed to the label that it most often meets, if no two get one name."""
    given, right = seen.given.astype(int), seen.right.astype(int)
    names = {x: int(np.bincount(right[given == x]).argmax()) for x in np.unique(given)}
    if len(set(names.values())) < max(len(names), 2):
        return seen
    return seen._replace(given=np.array([names[x] for x in given]), right=right)
