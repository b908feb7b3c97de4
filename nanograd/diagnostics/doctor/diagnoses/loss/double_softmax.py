"""Probabilities go into a loss that expects raw scores, or logarithms."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.arithmetic import Div, Mul, Sub
from nanograd.autograd.ops.math.choice import Clamp, Where
from nanograd.autograd.ops.math.elementary import Exp, Sigmoid
from nanograd.autograd.ops.math.reduce import Sum
from nanograd.autograd.ops.nn.loss.pairwise import BinaryCrossEntropyWithLogits
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.diagnostics.doctor.analysis.anatomy import (
    SELECTING,
    TAKES_SCORES,
    Anatomy,
    activation,
    is_step,
    through,
)
from nanograd.diagnostics.doctor.analysis.edits import bypass
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.remedies import reading_probabilities

diagnosis = Diagnosis(
    "double-softmax",
    hint="Does this loss expect probabilities, or raw scores?",
    explains=("loss-mismatch",),
)

WEAK = "Scores that lie between 0 and 1 can never make a confident prediction."


@diagnosis.check(Stage.GRAPH)
def squashed_twice(run: TrainingRun) -> Iterator[Suspicion]:
    def unsquash(step: Step) -> Step:
        return bypass(step.operands[0] if step.kind is Div else step)

    for scores, loss in list(_squashed(run.anatomy).items())[:1]:
        name = activation(scores) or "softmax"
        again = "sigmoid" if loss.kind in (BinaryCrossEntropyWithLogits, Sigmoid) else "softmax"
        yield Suspicion(
            scores.place,
            scores.layer,
            f"The {name} here gives probabilities, and line {loss.place[1]} applies {again} to "
            f"them again. {WEAK}",
            f"Remove this {name}, so that the loss gets the raw scores. "
            + reading_probabilities(binary=again == "sigmoid"),
            lambda recipe: recipe.changed(lambda each: dict.fromkeys(_squashed(each), unsquash)),
        )


def _squashed(anatomy: Anatomy) -> dict[Step, Step]:
    """Each step that gives probabilities, and the one that takes them for scores."""
    found = {}
    for step in (each for each in anatomy.program.steps if each in anatomy.tail):
        scores = through(step.operands[0], SELECTING)
        if step.kind is Exp and is_step(scores, Sub):  # less the maximum, in logsumexp
            scores = through(scores.operands[0], SELECTING)
        if isinstance(scores, Step) and step not in anatomy.heads:
            takes_scores = step.kind in TAKES_SCORES
            sigmoid = activation(scores) == "sigmoid"
            if (
                (takes_scores or step.kind is Exp)
                and _is_softmax(scores)
                or takes_scores
                and sigmoid
            ):
                found[scores] = step
    return found


def _is_softmax(step: Step) -> bool:
    if step.kind is Div and is_step(step.operands[0], Exp):  # written out
        return is_step(through(step.operands[1]), Sum)
    return step.kind is Softmax


@diagnosis.check(Stage.GRAPH)
def logarithm_left_out(run: TrainingRun) -> Iterator[Suspicion]:
    def take_logarithm(step: Step) -> Step:
        step.kind = LogSoftmax
        return step

    for step in _taken_for_logarithms(run.anatomy) if run.supervised else ():
        yield Suspicion(
            step.place,
            step.layer,
            f"The softmax here gives probabilities, and the loss expects their logarithms. {WEAK}",
            "Use log_softmax in place of the softmax, and its exp where you need probabilities.",
            lambda recipe: recipe.changed(
                lambda each: dict.fromkeys(_taken_for_logarithms(each), take_logarithm)
            ),
        )


def _taken_for_logarithms(anatomy: Anatomy) -> list[Step]:
    """A softmax of which the loss is a weighted sum."""

    def is_linear(step: Step) -> bool:
        scales = (
            step.kind in (Mul, Div, Where, Clamp)
            and sum(map(anatomy.is_tracked, step.operands)) == 1
        )
        return scales or step.has(Trait.LINEAR)

    chain = anatomy.lead_up(anatomy.comparison.prediction) if anatomy.comparison else []
    return [x for x in chain if x.kind is Softmax and all(map(is_linear, anatomy.after(x)))]
