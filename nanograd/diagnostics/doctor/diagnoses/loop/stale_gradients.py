"""An update uses a gradient that an earlier one has used."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.history import HABIT, listed
from nanograd.diagnostics.doctor.remedies import sound_loop

diagnosis = Diagnosis(
    "stale-gradients",
    hint="What is in .grad just before the second backward pass?",
)


@diagnosis.check(Stage.EVENTS)
def never_cleared(run: TrainingRun) -> Iterator[Suspicion]:
    objective = run.objective
    stale = [x for x in objective.trained if x.stale_updates >= max(2, x.updates / 4)]
    if stale:
        everything = len(stale) == len(objective.trained)
        yield Suspicion(
            objective.backward_place,
            None if everything else stale[0].layer,
            f"In {stale[0].stale_updates} of {stale[0].updates} updates, the .grad of "
            f"{'every parameter' if everything else listed(stale)} still held a gradient that an "
            "earlier update had used. backward() adds to what is there.",
            "Call optimizer.zero_grad(), or set each .grad to None, once after every update.",
            sound_loop,
        )


@diagnosis.check(Stage.EVENTS)
def steps_without_backward(run: TrainingRun) -> Iterator[Suspicion]:
    for record in run.events.optimizers:
        if record.repeated_steps >= max(HABIT, record.steps / 3):
            yield Suspicion(
                record.place,
                None,
                f"{record.repeated_steps} of {record.steps} steps used the gradient of the step "
                "before: no backward pass ran in between.",
                "Compute the loss and call backward() before each step().",
                sound_loop,
            )
