"""A parameter takes part in the forward pass, and no gradient reaches it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nanograd.autograd.checking.record import NOWHERE
from nanograd.autograd.ops.math.elementary import Round
from nanograd.diagnostics.doctor.analysis.edits import bypass
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, from_crash
from nanograd.diagnostics.doctor.measurements.updates import look_pretrained
from nanograd.diagnostics.doctor.recording.history import HABIT, Leaf, listed
from nanograd.errors import ErrorCode

diagnosis = Diagnosis(
    "detached-graph",
    hint="Follow the loss back to this layer. Is each value on the way tracked?",
    explains=("missing-step", "parameter-not-optimized"),
)

KEEP_TRACKED = (
    "Compute the loss from the model's output itself: no argmax, comparison, .detach(), .data, "
    ".item(), .numpy(), tensor(...) or no_grad() in between. For classes, give the raw scores to "
    "cross_entropy."
)


@diagnosis.check(Stage.EVENTS)
def stopped_the_run(run: TrainingRun) -> Iterator[Suspicion]:
    crash, recorder = run.events.crash, run.events.recorder
    unreached = (x for x in reversed(run.events.leaves) if x.uses and not x.gradients)
    cut = next((leaf for leaf in unreached if leaf.cut is not NOWHERE), None)
    for found in from_crash(run, ErrorCode.UNTRACKED_LOSS):
        evidence = "The run stopped at backward(): the loss is not connected to any parameter."
        if cut:
            yield Suspicion(cut.cut, cut.layer, f"{evidence} The graph ends here.", KEEP_TRACKED)
        elif not any(record.is_frozen for record in recorder.optimizers.values()):
            yield found._replace(evidence=evidence)
    # As `lr * w.grad` does, in the first update, if that is None.
    if cut and crash and crash.kind in (TypeError, AttributeError) and recorder.round == 1:
        evidence = (
            f"The run stopped after its first backward pass, and the .grad of {cut.name} is None: "
            "what was computed from it left the graph at this line."
        )
        yield Suspicion(cut.cut, cut.layer, evidence, KEEP_TRACKED)


@diagnosis.check(Stage.EVENTS)
def never_reached(run: TrainingRun) -> Iterator[Suspicion]:
    recorder, leaves = run.events.recorder, run.events.leaves

    def is_meant_to_train(leaf: Leaf) -> bool:
        if recorder.optimizers:  # one that is in none is a frozen trunk, a teacher or a target
            return leaf.optimizer is not None
        if leaf.model:
            return leaf.model.trained or (not recorder.objectives and recorder.round > 0)
        return recorder.round > 0 and (leaf.declared or leaf.cut is not NOWHERE)

    def rounds(leaf: Leaf) -> int:
        return leaf.optimizer.steps if leaf.optimizer else recorder.round

    lost = [
        leaf
        for leaf in leaves
        if not leaf.gradients and leaf.uses >= max(HABIT, rounds(leaf) / 2)
        if is_meant_to_train(leaf)
    ]
    if lost and not (any(leaf.updates for leaf in leaves) and look_pretrained(lost)):
        last = max(lost, key=lambda leaf: (leaf.cut is not NOWHERE, leaf.serial))
        cut = last.cut is not NOWHERE
        yield Suspicion(
            last.cut if cut else last.place,
            last.layer,
            f"{listed(lost)} took part in {last.uses} forward passes, and no backward pass reached "
            + ("them. " if len(lost) > 1 else "it. ")
            + (
                "What was computed from there leaves the graph at this line."
                if cut
                else "This line's result does not arrive at the loss as a tracked tensor."
            ),
            f"{KEEP_TRACKED} To freeze a layer on purpose, call requires_grad_(False) on it.",
        )


@diagnosis.check(Stage.GRAPH)
def rounded(run: TrainingRun) -> Iterator[Suspicion]:
    """Rounding is tracked, but its derivative is 0 everywhere."""
    program = run.program
    flat = [step for step in program.steps if step.kind is Round]
    reached: set[object] = {program.root}
    for step in reversed(program.steps):
        if step in reached and step.kind is not Round and step.kind.differentiable:
            reached.update(x for x in step.operands if not isinstance(x, np.ndarray))
    lost = [leaf for leaf in program.leaves if leaf.updates and leaf not in reached]
    if flat and lost:
        yield Suspicion(
            flat[-1].place,
            lost[-1].layer,
            f"Every path from {listed(lost)} to the loss goes through the rounding on this line, "
            "whose derivative is 0.",
            "Compute the loss from the unrounded values, and round only to make predictions.",
            lambda recipe: recipe.changed(
                lambda each: {step: bypass for step in each.tail if step.kind is Round}
            ),
        )
