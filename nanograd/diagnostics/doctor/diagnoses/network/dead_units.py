"""Most of a layer's ReLUs give 0 for every example."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nanograd.diagnostics.doctor.analysis.training_run import FAILING, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import is_stuck, put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.measurements.vitals import at_end, at_start, fading
from nanograd.diagnostics.doctor.remedies import new_rate, new_weights

diagnosis = Diagnosis(
    "dead-units",
    hint="For which inputs does a ReLU pass a gradient back?",
    explains=("vanishing-gradients", "ignored-input", "class-imbalance"),
)


@diagnosis.check(Stage.START)
def dead_from_the_start(run: TrainingRun) -> Iterator[Suspicion]:
    weight, share = at_start(run).dead
    if weight is None or share < 0.75 or not np.any(run.start[weight.leaf]):
        return
    if len(run.anatomy.weights) >= 6 and share < 0.97 and fading(run):
        return  # as a signal fades with depth, many units end up below 0 for good
    found = at_weight(
        weight,
        f"From the first step, {share:.0%} of this layer's ReLUs give 0 for every example. They "
        "pass no gradient back, so they cannot recover.",
        *new_weights(run, math.sqrt(2)),
    )
    yield from put_to_trial(run, found, stands_alone=share >= 0.9)


@diagnosis.check(Stage.OUTCOME)
def dead_at_the_end(run: TrainingRun) -> Iterator[Suspicion]:
    if run.remaining > FAILING and run.replayable and not run.diverged and is_stuck(run):
        weight, share = at_end(run).dead
        if weight and share >= 0.9:
            yield at_weight(
                weight,
                f"At the end, {share:.0%} of this layer's ReLUs give 0 for every example.",
                *new_rate(run, 0.1),
            )
