"""A hidden layer's units begin with the same weights, and so learn the same."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nanograd.autograd.ops.nn.recurrent import Recurrence
from nanograd.diagnostics.doctor.analysis.anatomy import Weight
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.remedies import new_weights

diagnosis = Diagnosis(
    "symmetric-init",
    hint="What could make two units of this layer learn different things?",
    explains=("saturated-units", "exploding-gradients", "dead-units", "vanishing-gradients"),
)


def _equal_at_first(run: TrainingRun) -> Iterator[Weight]:
    for weight in filter(run.anatomy.is_hidden, run.anatomy.weights):
        units = weight.units(run.start[weight.leaf])
        if len(units) > 1 and (units == units[0]).all() and weight.leaf.updates:
            yield weight


@diagnosis.check(Stage.GRAPH)
def still_equal(run: TrainingRun) -> Iterator[Suspicion]:
    """A random layer after them would have parted them at once."""
    updates = run.course.updates
    for weight in _equal_at_first(run) if updates >= 2 else ():
        start, end = (weight.units(each[weight.leaf]) for each in (run.start, run.end))
        if weight.step.kind is Recurrence:  # its gates differ; each gate's units do not
            end = end[: weight.step.shape[-1]]
        moved = np.abs(end - start[0]).max()
        # A layer at zero behind another one at zero takes a few steps to start moving.
        if np.abs(end - end[0]).max() <= 1e-3 * moved and (moved or updates >= 5):
            evidence = (
                f"All {len(start)} units of {weight.leaf.name} began with the same weights, and "
                f"after {updates} updates they are still copies of each other: equal units get "
                "equal gradients."
            )
            yield at_weight(weight, evidence, *new_weights(run, 1))


@diagnosis.check(Stage.START)
def parted_too_late(run: TrainingRun) -> Iterator[Suspicion]:
    """Biases, dropout or rounding can part equal units in the end."""
    weights = run.anatomy.weights
    for weight in (each for each in _equal_at_first(run) if each is weights[0]):
        evidence = f"All the units of {weight.leaf.name} began with the same weights."
        found = at_weight(weight, evidence, *new_weights(run, 1))
        blatant = all(np.ptp(run.start[each.leaf]) == 0 for each in weights)
        yield from put_to_trial(run, found, blatant=blatant)
