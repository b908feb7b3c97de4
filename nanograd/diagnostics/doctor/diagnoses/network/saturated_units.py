"""From the first step, most outputs of a tanh or sigmoid lie on its flat ends."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight
from nanograd.diagnostics.doctor.measurements.vitals import at_start, explosion, magnification
from nanograd.diagnostics.doctor.remedies import new_weights

diagnosis = Diagnosis(
    "saturated-units",
    hint="What is this activation's slope where its inputs lie?",
    explains=("exploding-gradients", "vanishing-gradients"),
)


@diagnosis.check(Stage.START)
def flat_from_the_start(run: TrainingRun) -> Iterator[Suspicion]:
    weights, (weight, share) = run.anatomy.weights, at_start(run).saturated
    if weight is None or share < 0.45:
        return
    # Large weights do both. Through time or through many layers, the growth is the worse.
    deep = len(weights) >= 6 and at_start(run).gradient_norm > 1e4
    if (deep or any(each.recurrent for each in weights)) and explosion(run) > 100:
        return
    calm = [each.leaf for each in weights if magnification(run, each) < 2]
    found = at_weight(
        weight,
        f"From the first step, {share:.0%} of this layer's outputs lie on the flat ends of its "
        "activation, where almost no gradient gets through. Its weights have a deviation of "
        f"{magnification(run, weight):.2g} / sqrt(fan_in).",
        *new_weights(run, 1, keep=calm),
    )
    yield from put_to_trial(run, found, blatant=share > 0.75, stands_alone=share > 0.65)
