"""Predictions and targets agree in size but not in shape, so each meets all the others."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nanograd.autograd.creation.convert import Cast
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.methods.aliases import Detach
from nanograd.autograd.ops.math.arithmetic import Add, Div, Mul, Neg, Power, Sub
from nanograd.autograd.ops.math.choice import Clamp, Extremum, Where
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.elementary import Abs, Log, Log1p, LogToBase, Sqrt
from nanograd.autograd.ops.nn.activation import Relu, Softplus
from nanograd.autograd.ops.shape.rearrange import Reshape
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, through
from nanograd.diagnostics.doctor.analysis.edits import graft
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, from_crash
from nanograd.diagnostics.doctor.recording.history import Leaf, Step
from nanograd.diagnostics.doctor.recording.program import earlier
from nanograd.errors import ErrorCode

diagnosis = Diagnosis(
    "broadcast-loss",
    hint="What shape does each side of this line have, and what shape the result?",
    explains=("loss-mismatch", "target-out-of-range", "not-learning"),
)

#: What a hand-written elementwise loss is made of, besides reductions.
LOSS_ARITHMETIC = {
    *(Add, Sub, Mul, Div, Neg, Power, Abs, Sqrt, Log, LogToBase, Log1p, Softplus),
    *(Relu, Clamp, Where, Logic, Extremum, Reshape, Cast, Detach),
}


@diagnosis.check(Stage.EVENTS)
def stopped_the_run(run: TrainingRun) -> Iterator[Suspicion]:
    return from_crash(run, ErrorCode.BROADCAST_LOSS)


@diagnosis.check(Stage.GRAPH)
def every_pair_is_compared(run: TrainingRun) -> Iterator[Suspicion]:
    def pair_up(step: Step) -> Step:
        column = (*step.shape[:-1], 1)
        step.operands = [graft(lambda x: x.reshape(column), x, like=step) for x in step.operands]
        step.shape = column
        return step

    def repair(recipe: Recipe) -> Recipe:
        return recipe.changed(lambda each: dict.fromkeys(_crossings(each), pair_up))

    for step in _crossings(run.anatomy):
        a, b = (each.shape for each in step.operands)
        yield Suspicion(
            step.place,
            step.layer,
            f"This line combines shapes {a} and {b}, which broadcast to {step.shape}: every "
            "prediction meets every target, so the best that the model can predict is their mean.",
            "Give both the same shape, as in targets.reshape(predictions.shape).",
            repair,
        )


def _crossings(anatomy: Anatomy) -> list[Step]:
    """The steps that cross, unless the loss goes on to use distances or a mask for the pairs."""
    found, crossed = list[Step](), set[Step]()
    for step in anatomy.program.steps:
        if not crossed.isdisjoint(earlier(step)):
            tables = [x for x in step.operands if x is not None and x.shape == found[0].shape]
            if not (step.kind in LOSS_ARITHMETIC or step.has(Trait.REDUCES)):
                return []
            if any(not isinstance(x, Step) or x not in crossed for x in tables):
                return []
            crossed.add(step)
        elif step in anatomy.tail and step in anatomy.from_leaves and _crosses(anatomy, step):
            found.append(step)
            crossed.add(step)
    return found


def _crosses(anatomy: Anatomy, step: Step) -> bool:
    if step.kind not in (Sub, Mul, Div) or len(step.shape) < 2:
        return False
    a, b = step.operands
    if any(x is None or type(through(x)) is Leaf for x in (a, b)) or through(a) is through(b):
        return False  # s[:, None] - s asks for every pair
    if anatomy.is_tracked(a) and anatomy.is_tracked(b) and len(a.shape) == len(b.shape):
        return False
    size = math.prod(a.shape)
    return 1 < size == math.prod(b.shape) and math.prod(step.shape) == size * step.shape[-1] > size
