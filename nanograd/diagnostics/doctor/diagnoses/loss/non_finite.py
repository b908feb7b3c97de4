"""An op makes NaN or infinity from finite data. The pass in which that happened is run again."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nanograd.autograd.checking.anomaly_report import AnomalyError
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import Op
from nanograd.autograd.ops.math.arithmetic import Power
from nanograd.autograd.ops.math.elementary import Log, LogToBase, Sqrt
from nanograd.autograd.tensor import Tensor, unwrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import edited, graft
from nanograd.diagnostics.doctor.analysis.recipe import Weights
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun, finite_mean
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.history import Course, Step
from nanograd.diagnostics.doctor.recording.program import Program, earlier, variables
from nanograd.diagnostics.doctor.remedies import lines, spelt
from nanograd.errors import NanogradError

diagnosis = Diagnosis(
    "non-finite",
    hint="For which inputs is this operation, or its derivative, undefined?",
    explains=("ignored-input",),
)

FLOOR = 1e-6  # what the repair keeps the input of a root or a logarithm above
ROUNDING = 1e-4  # how far below 0 a value may lie that should have been 0
FINITE = "that step then has a finite loss and finite gradients."


@diagnosis.check(Stage.GRAPH)
def out_of_the_blue(run: TrainingRun) -> Iterator[Suspicion]:
    """In a run that was going well, the NaN is the fault, and no symptom of another."""
    accident, losses = run.course.accident, run.course.losses
    if accident and accident.number > 5 and not run.diverged:
        if finite_mean(losses.ending()) < 0.8 * finite_mean(losses.first[:3]):
            yield from first_bad_value(run)


@diagnosis.check(Stage.OUTCOME)
def first_bad_value(run: TrainingRun) -> Iterator[Suspicion]:
    accident, crash = run.course.accident, run.events.crash
    if accident is None or run.diverged:
        return
    program, when = Program(accident.root), f"In step {accident.number}"
    for leaf, array in accident.weights.items():
        if not np.isfinite(array).all():
            evidence = f"{when}, {leaf.name} already held NaN or infinity."
            advice = "Check how it is initialised and updated, under ng.detect_anomaly()."
            yield Suspicion(leaf.place, leaf.layer, evidence, advice)
    culprit, values = _culprit(program, accident.weights) if not run.is_too_large else (None, {})
    if culprit is None:
        evidence = f"{when} the loss or its gradient stopped being finite."
        advice = "Run that step under ng.detect_anomaly(), which stops at the op."
        yield Suspicion(crash.place if crash else run.objective.place, None, evidence, advice)
        return
    if empty := _empty_selection(culprit):
        evidence = (
            f"{when}, the selection at line {empty.place[1]} was empty, and this line averages "
            "over it: 0 / 0 is NaN."
        )
        rest = edited(program.root, {culprit: _nothing}) if culprit is not program.root else None
        if rest and _is_finite(rest, accident.weights):
            advice = "Leave this term out when nothing is selected, as in `if mask.any():`."
            tested = FINITE
        else:
            advice, tested = "Skip a batch in which nothing is selected.", ""
        yield Suspicion(culprit.place, culprit.layer, evidence, advice, tested=tested)
    inputs, output = [_value(x, values) for x in culprit.operands], unwrap(values[culprit])
    ranges = " and ".join(f"{x.min():.3g} to {x.max():.3g}" for x in inputs if x.size)
    what = "gave NaN" if np.isnan(output).any() else "gave infinity"
    what = "had a derivative of NaN or infinity" if np.isfinite(output).all() else what
    found = Suspicion(
        culprit.place,
        culprit.layer,
        f"{when}, {culprit.name} {what}, for inputs from {ranges}.",
        culprit.kind.nan_advice or "Keep its inputs within the range where it is finite.",
    )
    needs_positive = culprit.kind in (Log, LogToBase, Sqrt, Power) and np.isfinite(inputs[0]).all()
    if needs_positive and inputs[0].min() < -ROUNDING and np.isnan(output).any():
        found = found._replace(
            advice=f"`{spelt(culprit)}` needs positive numbers, and these go well below 0. Make "
            "them positive where they are computed: a variance or a rate with softplus, and "
            "probabilities with sigmoid or softmax."
        )
    elif needs_positive and -ROUNDING <= inputs[0].min() <= 0:
        floored = functools.partial(_floored, like=culprit)
        if _is_finite(floored(Anatomy(program)), accident.weights):
            advice = (
                f"Keep the input of each `{spelt(culprit)}` on {lines(_kin(program, culprit))} "
                f"above 0, with x.clamp(min={FLOOR:g})."
            )
            found = found._replace(advice=advice, repair=lambda recipe: recipe.edited(floored))
            if not run.can_retrain:
                found = found._replace(tested=FINITE)
    yield found


@diagnosis.check(Stage.EVENTS)
def stopped_by_anomaly_mode(run: TrainingRun) -> Iterator[Suspicion]:
    crash = run.events.crash
    if crash and issubclass(crash.kind, AnomalyError) and not _is_growing(run.course):
        evidence = f"Anomaly mode stopped the run: {crash.message.splitlines()[0]}"
        yield Suspicion(crash.place, None, evidence, "Its message shows the op's inputs.")


def _is_growing(course: Course) -> bool:
    return bool(course.losses.count) and course.losses.last[-1] > 10 * abs(course.losses.first[0])


def _floored(anatomy: Anatomy, like: Step) -> Program:
    def floor(step: Step) -> Step:
        return step.but([graft(lambda x: x.clamp(min=FLOOR), step.operands[0], like=step)])

    return edited(anatomy.program.root, dict.fromkeys(_kin(anatomy.program, like), floor))


def _kin(program: Program, like: Step) -> list[Step]:
    own = like.kind, like.settings, like.layer
    return [step for step in program.steps if (step.kind, step.settings, step.layer) == own]


def _nothing(step: Step) -> Array:
    return np.zeros(step.shape, np.float32)


def _is_finite(program: Program, weights: Weights) -> bool:
    culprit, values = _culprit(program, weights)
    return culprit is None and bool(values) and bool(program.leaves)


def _empty_selection(step: Step) -> Step | None:
    """The first of the steps with no elements that lead to this one."""
    found, steps = None, [step]
    while steps and (found is None or 0 in steps[0].shape):
        found = steps[0] if 0 in steps[0].shape else found
        steps = [x for x in earlier(steps[0]) if 0 in x.shape or not x.shape]
    return found


def _culprit(program: Program, weights: Weights) -> tuple[Step | None, dict[Any, Tensor]]:
    try:
        # The override keeps every state of a tensor that is written to, as any may be the first.
        values = program.replay(variables(weights), override=lambda step, x: step.run(*x))
        return _trace_forward(program, values) or _trace_backward(program, values), values
    except NanogradError:
        return None, {}


def _value(operand: Any, values: dict[Any, Tensor]) -> Array:
    return operand if isinstance(operand, np.ndarray) else unwrap(values[operand])


def _trace_forward(program: Program, values: dict[Any, Tensor]) -> Step | None:
    """Follow the bad value back from the loss. A harmless masked score is not on the way."""
    culprit: Step | None = None
    step: Any = program.root
    while isinstance(step, Step) and not np.isfinite(unwrap(values[step])).all():
        culprit, bad = step, [x for x in step.operands if not np.isfinite(_value(x, values)).all()]
        step = max(bad, key=lambda x: np.isnan(_value(x, values)).any(), default=None)
        if _is_mask(step):
            break
    return culprit


def _is_mask(step: Any) -> bool:
    """Whether the step puts in an infinity that the user asked for."""
    constants = [x for x in getattr(step, "operands", ()) if isinstance(x, np.ndarray)]
    return any(x.dtype.kind == "f" and np.isinf(x).any() for x in constants)


class _FirstBadGradient(Observer):
    op: Op | None = None

    def op_backward(self, op: Op, grad: Any, input_grads: Sequence[Any]) -> None:
        wanted = [x for x, needed in zip(input_grads, op.needs, strict=False) if needed]
        if not all(np.isfinite(x).all() for x in wanted if isinstance(x, np.ndarray | np.generic)):
            self.op = self.op or op


def _trace_backward(program: Program, values: dict[Any, Tensor]) -> Step | None:
    with _FirstBadGradient() as first:
        values[program.root].sum().backward()
    return next((s for s in program.steps if first.op and values[s].grad_fn is first.op), None)
