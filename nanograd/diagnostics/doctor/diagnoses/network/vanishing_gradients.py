"""Next to nothing of the gradient reaches the first layer, or the first time steps."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nanograd.autograd.ops.math.elementary import Sigmoid, Tanh
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, activation
from nanograd.diagnostics.doctor.analysis.edits import Change
from nanograd.diagnostics.doctor.analysis.training_run import FAILING, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import is_stuck, put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.measurements.vitals import at_end, fading, has_hidden
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.remedies import new_weights

diagnosis = Diagnosis(
    "vanishing-gradients",
    hint="How much of the gradient is left when it reaches this layer?",
)


@diagnosis.check(Stage.START)
def through_the_layers(run: TrainingRun) -> Iterator[Suspicion]:
    if (faded := fading(run)) is None:
        return
    (share, last), weights = faded, run.anatomy.weights
    advice, redraw, _ = new_weights(run, math.sqrt(2) if has_hidden(run, "relu") else 1.1)
    found = at_weight(
        weights[0],
        f"At first, the gradient of {weights[0].leaf.name} is {share:.2g} times that of "
        f"{last.name}, in a network of {len(weights)} layers.",
        "Use tanh in place of each hidden sigmoid. " * has_hidden(run, "sigmoid") + advice,
        lambda recipe: redraw(recipe).changed(_tanh_for_sigmoid),
    )
    yield from put_to_trial(run, found, stands_alone=share < 1e-3)


def _tanh_for_sigmoid(anatomy: Anatomy) -> dict[Step, Change]:
    def swap(step: Step) -> Step:
        if step.kind is not Sigmoid:
            return step.but(activation="tanh")
        step.kind = Tanh
        return step

    hidden = set(anatomy.program.steps) - anatomy.tail
    return {step: swap for step in hidden if activation(step) == "sigmoid"}


@diagnosis.check(Stage.OUTCOME)
def through_time(run: TrainingRun) -> Iterator[Suspicion]:
    if not (run.remaining > FAILING and run.replayable and not run.diverged and is_stuck(run)):
        return
    if (found := at_end(run).through_time()) and len(norms := found[1]) >= 20:
        if (early := max(norms[: len(norms) // 4])) < 1e-4 * max(norms):
            evidence = (
                f"Going back through {len(norms)} time steps, the gradient shrinks from "
                f"{max(norms):.2g} to under {early:.2g}, so the early inputs teach nothing."
            )
            advice = (
                "If they matter, use an LSTM or GRU with open gates, attention, or fewer steps."
            )
            yield at_weight(found[0], evidence, advice, None)
