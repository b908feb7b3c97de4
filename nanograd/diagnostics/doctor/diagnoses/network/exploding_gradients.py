"""Each layer, or each time step, magnifies the gradient."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from nanograd.diagnostics.doctor.analysis.recipe import GENTLE_GAIN, Recipe
from nanograd.diagnostics.doctor.analysis.training_run import GOOD, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import helps, outcome, put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.measurements.vitals import (
    at_start,
    explosion,
    has_hidden,
    magnification,
)
from nanograd.diagnostics.doctor.remedies import new_weights

diagnosis = Diagnosis(
    "exploding-gradients",
    hint="What does each layer, or each time step, do to the gradient's size?",
    explains=("dead-units", "vanishing-gradients", "learning-rate-high"),
)


@diagnosis.check(Stage.START)
def huge_from_the_start(run: TrainingRun) -> Iterator[Suspicion]:
    if (ratio := explosion(run)) <= 100:
        return
    weights = run.anatomy.weights
    weight = max(weights, key=lambda w: magnification(run, w) * (10 if w.recurrent else 1))
    evidence = (
        f"The very first gradient has norm {at_start(run).gradient_norm:.3g}, which is {ratio:.3g} "
        f"times what ordinary starting weights give. {weight.leaf.name} alone magnifies by about "
        f"{magnification(run, weight):.2g} at each "
        f"{'time step' if weight.recurrent else 'pass through it'}."
    )
    usual = math.sqrt(2) if len(weights) > 4 and has_hidden(run, "relu") else 1
    options = [at_weight(weight, evidence, *new_weights(run, x)) for x in (usual, GENTLE_GAIN)]
    yield from put_to_trial(run, *options, blatant=ratio > 1000)


@diagnosis.check(Stage.STEPS)
def spikes(run: TrainingRun) -> Iterator[Suspicion]:
    """A recurrent network whose rate is fine but for a few huge gradients."""
    weight = next((each for each in run.anatomy.weights if each.recurrent), None)
    norms = run.course.norms
    if weight is None or not norms.count or not 0 < 50 * (usual := norms.first[0]) < norms.highest:
        return

    def clipped(recipe: Recipe) -> Recipe:
        return replace(recipe, max_norm=usual)

    if run.remaining > GOOD and helps(run, remaining := outcome(run, clipped), 0.6):
        if remaining < outcome(run, lambda recipe: recipe.scaled("lr", 0.1)):
            evidence = (
                f"The gradient's norm jumped from {usual:.3g} to {norms.highest:.3g}: each time "
                f"step multiplies it by {weight.leaf.name} again. {run.story()}"
            )
            advice = f"Clip the gradients to a norm of {usual:.2g} between backward() and step()."
            yield at_weight(weight, evidence, advice, clipped, "clipping")
