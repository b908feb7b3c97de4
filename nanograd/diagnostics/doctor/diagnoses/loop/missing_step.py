"""Gradients are computed, and no update uses them."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.updates import idle_parameters, parameters
from nanograd.diagnostics.doctor.recording.history import HABIT, listed
from nanograd.diagnostics.doctor.remedies import sound_loop

diagnosis = Diagnosis(
    "missing-step",
    hint="What becomes of a gradient after it is computed?",
)


@diagnosis.check(Stage.EVENTS)
def no_backward(run: TrainingRun) -> Iterator[Suspicion]:
    for record in run.events.optimizers:
        if record.idle_steps >= HABIT and not run.events.recorder.round:
            evidence = (
                f"step() ran {record.steps} times with no gradient to use, so nothing was "
                "updated: no backward pass ever ran."
            )
            advice = "Call loss.backward(), with its brackets, before step()."
            yield Suspicion(record.place, None, evidence, advice)


@diagnosis.check(Stage.EVENTS)
def no_update(run: TrainingRun) -> Iterator[Suspicion]:
    objective, idle = run.objective, idle_parameters(run)
    if not idle:
        return
    owned, moving = [x for x in idle if x.optimizer], any(x.updates for x in run.program.leaves)
    record = owned[0].optimizer if owned else None
    if record and record.idle_steps >= HABIT:
        yield Suspicion(
            record.place,
            None,
            f"In {record.idle_steps} of {record.steps} calls of step() every .grad was None, so no "
            "weight changed. The gradients are cleared before they are used.",
            "Keep this order: zero_grad(), backward(), step().",
            sound_loop,
        )
    if record:
        forgotten = not record.steps
    else:  # with a tracked input among the leaves, the gradients are about that
        forgotten = not (moving or any(x.steps for x in run.events.recorder.optimizers.values()))
        forgotten &= len(parameters(run)) == len(run.program.leaves)
    if forgotten and (objective.wasted >= HABIT - 1 or objective.passes >= 10):
        yield Suspicion(
            objective.backward_place,
            owned[0].layer if moving else None,
            f"Gradients were computed {objective.passes} times, and "
            f"{listed(owned) if moving else 'the parameters'} never changed.",
            "Call optimizer.step() after backward(), or optimizer.update(model, grads) after "
            "value_and_grad. An update of your own must write in place: p -= lr * p.grad.",
            None if moving else sound_loop,
        )


@diagnosis.check(Stage.EVENTS)
def too_few_steps(run: TrainingRun) -> Iterator[Suspicion]:
    objective = run.objective
    if objective.wasted >= max(HABIT, 0.7 * objective.passes) and objective.trained:
        record = next(iter(objective.trained)).optimizer
        if record and record.steps and not record.gathered_steps:
            yield Suspicion(
                record.place,
                None,
                f"{objective.wasted} of {objective.passes} gradients were cleared before any step "
                f"used them: step() ran only {record.steps} times.",
                "Move step() into the loop over the batches. To add up several batches' "
                "gradients, call zero_grad() only after step().",
                sound_loop,
            )


@diagnosis.check(Stage.EVENTS)
def most_batches_are_dropped(run: TrainingRun) -> Iterator[Suspicion]:
    """The model runs on every batch, and backward() only after the loop over them."""
    objective = run.objective
    if objective.passes < 2 or not run.supervised or not run.anatomy.weights:
        return
    first = run.anatomy.weights[0]
    site, calls_a_pass = first.step.site, len(run.program.users[first.leaf])
    if site and not site.resampled and site.calls >= 4 * calls_a_pass * first.leaf.gradients:
        yield Suspicion(
            objective.backward_place,
            None,
            f"Line {site.place[1]} ran the model {site.calls} times with gradients on, and only "
            f"{first.leaf.gradients} of those passes were followed by backward().",
            "Move backward() and step() into the loop over the batches.",
        )
