"""The model cannot give what the targets ask for."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.ops.math.arithmetic import Sub
from nanograd.autograd.ops.nn.softmax import LogSoftmax
from nanograd.autograd.ops.shape.indexing import GetItem
from nanograd.diagnostics.doctor.analysis.anatomy import activation, through
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, from_crash
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.remedies import SOFTMAXES, bare_output
from nanograd.errors import ErrorCode

diagnosis = Diagnosis(
    "target-out-of-range",
    hint="Which values can the model give, and which do the targets take?",
    explains=("loss-mismatch", "non-finite"),
)

RANGES = {
    "sigmoid": (0, 1),
    "tanh": (-1, 1),
    "relu": (0, math.inf),
    "softmax": (0, 1),
    "log_softmax": (-math.inf, 0),
}
SCORE_ALIKE = (
    "Make the evaluation match: label its data in the same way and, with an output for each "
    "class, predict scores.argmax(dim=1)."
)


@diagnosis.check(Stage.EVENTS)
def stopped_the_run(run: TrainingRun) -> Iterator[Suspicion]:
    for found in from_crash(run, ErrorCode.TARGET_OUT_OF_RANGE):
        yield found._replace(advice=f"{found.advice} {SCORE_ALIKE}")
    for found in from_crash(run, ErrorCode.COLUMN_OUT_OF_RANGE):
        if run.events.recorder.indexed_result:  # a loss made by hand
            advice = "Count the labels from 0, and give the last layer an output for each class."
            yield found._replace(advice=f"{advice} {SCORE_ALIKE}")


def _targets(run: TrainingRun) -> Array:
    found = [each.comparison.target.ravel() for each in run.batches.sample if each.comparison]
    return np.concatenate([each[:: len(each) // 20_011 + 1] for each in found])


@diagnosis.check(Stage.GRAPH)
def beyond_the_last_activation(run: TrainingRun) -> Iterator[Suspicion]:
    comparison = run.anatomy.comparison
    if comparison is None or comparison.kind != "values" or not comparison.target.size:
        return
    output = through(comparison.prediction)
    if not isinstance(output, Step) or output not in run.anatomy.tail:
        return
    name = SOFTMAXES.get(output.kind) or activation(output)
    if name in RANGES and not (output.kind is LogSoftmax and comparison.step.kind is Sub):
        (bottom, top), targets = RANGES[name], _targets(run)
        beyond = np.abs(targets - targets.clip(bottom, top))
        # Noise may carry a few targets past the limit, which costs next to nothing.
        if (share := (beyond > 0).mean()) >= 0.1 and (beyond**2).mean() >= 0.1 * targets.var():
            yield Suspicion(
                output.place,
                output.layer,
                f"The output ends in {name}, which stays within [{bottom}, {top}], but {share:.0%} "
                f"of the targets lie outside: they run from {targets.min():.3g} to "
                f"{targets.max():.3g}.",
                *bare_output(run),
            )


@diagnosis.check(Stage.GRAPH)
def negative_labels(run: TrainingRun) -> Iterator[Suspicion]:
    comparison = run.anatomy.comparison
    if comparison and comparison.step.kind is GetItem and len(comparison.step.operands) == 3:
        # Labels -1 and 0 would do for two classes. With -1 and 1, both name the last.
        labels = np.unique(_targets(run))
        if len(np.unique(labels % comparison.prediction.shape[-1])) < len(labels):
            evidence = (
                f"The labels run from {labels[0]} to {labels[-1]}. A negative index counts from "
                "the end, and so names another label's class."
            )
            advice = f"Count the classes from 0. {SCORE_ALIKE}"
            yield Suspicion(comparison.step.place, None, evidence, advice)


@diagnosis.check(Stage.GRAPH)
def binary_loss_by_hand(run: TrainingRun) -> Iterator[Suspicion]:
    comparison = run.anatomy.comparison
    if comparison is None or comparison.kind != "weights":
        return
    found = [x.ravel() for each in run.batches.sample if (x := each.binary_labels()) is not None]
    labels = np.unique(np.concatenate(found)) if found else np.zeros(1)
    if labels[0] < 0 or labels[-1] > 1:
        advice = "Label the two classes 0 and 1."
        if len(labels) > 2:
            advice = "For more than two classes, give each an output and use cross_entropy."
        evidence = (
            f"The labels run from {labels[0]:g} to {labels[-1]:g}. Binary cross-entropy needs them "
            "between 0 and 1, or it has no minimum."
        )
        yield Suspicion(comparison.step.place, None, evidence, f"{advice} {SCORE_ALIKE}")
