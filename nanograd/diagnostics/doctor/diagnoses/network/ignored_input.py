"""The output hardly depends on the input."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.tensor import unwrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, activation
from nanograd.diagnostics.doctor.analysis.edits import replacing
from nanograd.diagnostics.doctor.analysis.recipe import Weights
from nanograd.diagnostics.doctor.analysis.training_run import FAILING, GOOD, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import constants

diagnosis = Diagnosis(
    "ignored-input",
    hint="If you gave the model another example, which of its values would change?",
    explains=("class-imbalance", "vanishing-gradients"),
)


@diagnosis.check(Stage.DATA)
def read_after_the_padding(run: TrainingRun) -> Iterator[Suspicion]:
    weight = next((each for each in run.anatomy.weights if each.recurrent), None)
    found = _padding(run.anatomy)
    if weight is None or found is None or run.remaining < GOOD:
        return
    batch, axis, padding = found
    if math.prod(run.anatomy.heads[0].shape[:-1]) >= padding.size * batch.shape[axis]:
        return  # there is an answer for each time step
    index = "arange(len(lengths)), lengths - 1" if axis else "lengths - 1, arange(len(lengths))"
    found_at = at_weight(
        weight,
        f"The sequences end in {padding.mean():.0f} steps of padding on average, out of "
        f"{batch.shape[axis]}. By the last step, this layer has forgotten what came before them.",
        "Put the padding before each sequence, in the test set too. Or read each state at the "
        f"sequence's own end: out[{index}].",
        lambda recipe: recipe.with_data(_padded_in_front),
    )
    yield from put_to_trial(run, found_at)


def _padding(anatomy: Anatomy) -> tuple[Array, int, Array] | None:
    """An input, its time axis, and for each sequence the number of equal steps at its end."""
    for batch in (x for x in anatomy.inputs[:1] if x.ndim in (2, 3)):
        for axis in 1, 0:
            steps = np.moveaxis(np.atleast_3d(batch), axis, 0)
            endings, counts = np.unique(steps[-1], axis=0, return_counts=True)
            is_padding = (steps == endings[counts.argmax()]).all(-1)
            padding = np.cumprod(is_padding[::-1], 0).sum(0)
            if 8 <= padding.mean() < len(steps) - 1 and len(np.unique(padding)) > 2:
                if padding.mean() > 0.25 * len(steps):
                    return batch, axis, padding
    return None


def _padded_in_front(anatomy: Anatomy) -> Callable[[Array], Array]:
    if (found := _padding(anatomy)) is None:
        return replacing([])
    batch, axis, padding = found
    sequences = zip(np.moveaxis(batch, 1 - axis, 0), padding, strict=True)
    return replacing([(batch, np.stack([np.roll(x, n, 0) for x, n in sequences], 1 - axis))])


@diagnosis.check(Stage.DATA)
def lost_on_the_way(run: TrainingRun) -> Iterator[Suspicion]:
    """Whatever the weights, some step gives the same for any input."""
    if not (run.chance and run.remaining > FAILING and run.anatomy.inputs):
        return
    inputs, first = [x.inputs[0] for x in run.batches.sample if x.inputs], run.anatomy.takes_leaf[0]
    alike = all(x.shape[1:] == inputs[0].shape[1:] and (x == inputs[0][:1]).all() for x in inputs)
    if alike and len(run.anatomy.inputs) == 1 and sum(map(len, inputs)) >= 8 and inputs[0].ndim > 1:
        yield Suspicion(
            first.place,
            first.layer,
            f"Every example that this line takes in is the same, with values from "
            f"{inputs[0].min():.3g} to {inputs[0].max():.3g}, while their targets differ.",
            "Look at a batch. Check the index in __getitem__, and for an integer division or a "
            "cast that rounds the data to 0.",
        )
    step = _first_deaf_step(run, run.start)
    if step and not activation(step) and not step.has(Trait.APPLIES_WEIGHTS):
        if _first_deaf_step(run, run.end) is step and not run.course.accident:
            yield Suspicion(
                step.place,
                step.layer,
                f"This {step.name}, from shape {step.operands[0].shape} to {step.shape}, gives the "
                "same for any input, and so does the whole model.",
                "Check its dim or index. A norm or a softmax over one element is a constant, and "
                "the first time step has not yet seen the sequence.",
            )


def _first_deaf_step(run: TrainingRun, weights: Weights) -> Step | None:
    """The step at which the input is lost all at once, if the output has no trace of it."""
    anatomy, tensors = run.anatomy, constants(weights)
    swapped = replacing([(x, np.roll(x, 1, 0)) for x in anatomy.inputs])
    before, after = run.program.replay(tensors), run.program.replay(tensors, swapped)

    def change(x: Any) -> float:
        a, b = (x, swapped(x)) if isinstance(x, np.ndarray) else map(unwrap, (before[x], after[x]))
        if a.shape != b.shape or a.dtype.kind != "f":
            return float(not np.array_equal(a, b))
        return float(np.abs(a - b).max(initial=0) / (np.abs(a).max(initial=0) + 1e-30))

    if any(change(head) > 1e-6 for head in anatomy.heads):
        return None
    inner = (step for step in reversed(run.program.steps) if step not in anatomy.tail)
    deaf = (step for step in inner if change(step) < 1e-6)
    return next((step for step in deaf if max(map(change, step.operands)) > 1e-2), None)
