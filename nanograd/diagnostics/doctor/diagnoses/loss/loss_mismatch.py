"""The output does not suit the loss or the targets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nanograd.autograd.ops.math.arithmetic import Neg
from nanograd.autograd.ops.math.elementary import Sigmoid
from nanograd.autograd.ops.nn.loss.cross_entropy import CrossEntropy, cross_entropy
from nanograd.autograd.ops.nn.loss.pairwise import (
    BinaryCrossEntropyWithLogits,
    binary_cross_entropy_with_logits,
)
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.autograd.tensor import Tensor, unwrap
from nanograd.diagnostics.doctor.analysis.anatomy import (
    SELECTING,
    TAKES_SCORES,
    Anatomy,
    activation,
    is_distribution,
    through,
)
from nanograd.diagnostics.doctor.analysis.answers import answers_of, joined
from nanograd.diagnostics.doctor.analysis.edits import (
    bypass,
    compared_scores,
    graft,
    is_squashing,
)
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import FAILING, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import helps, outcome
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, from_crash
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.diagnostics.doctor.remedies import bare_output, raw_scores_to, spelt
from nanograd.errors import ErrorCode

diagnosis = Diagnosis(
    "loss-mismatch",
    hint="What kind of numbers does this loss expect, and what kind does it get?",
    explains=("non-finite",),
)


@diagnosis.check(Stage.EVENTS)
def stopped_the_run(run: TrainingRun) -> Iterator[Suspicion]:
    return from_crash(run, ErrorCode.LOSS_MISMATCH)


def _loss_that_suits(anatomy: Anatomy) -> Program:
    """The usual loss for such targets, on the scores before the model's last activation."""
    assert anatomy.comparison
    step, _, target, kind = anatomy.comparison

    def loss(scores: Tensor, target: Tensor) -> Tensor:
        rows = scores.reshape(-1, scores.shape[-1])
        if kind == "classes":
            return cross_entropy(rows, target.reshape(-1))
        if is_distribution(unwrap(target)):
            return cross_entropy(rows, target.reshape(rows.shape))
        return binary_cross_entropy_with_logits(scores, target.reshape(scores.shape))

    return Program(graft(loss, compared_scores(anatomy), target, like=step))


def _use_the_usual_loss(recipe: Recipe) -> Recipe:
    return recipe.edited(_loss_that_suits)


@diagnosis.check(Stage.GRAPH)
def softmax_where_none_fits(run: TrainingRun) -> Iterator[Suspicion]:
    """A softmax shares out a total of 1, so it can name exactly one of several classes."""
    comparison = run.anatomy.comparison
    chain = run.anatomy.lead_up(comparison.prediction) if comparison else []
    step = next((each for each in chain if each.kind in (Softmax, LogSoftmax)), None)
    if not (comparison and step) or run.objective.mostly(run.objective.feedback):
        return
    axis = step.settings["axis"]
    targets = [each.comparison.target for each in run.batches.sample if each.comparison]
    if step.shape[axis] == 1 and len(step.shape) > 1 and axis:
        evidence = "This softmax runs over a single output, so it gives 1 whatever the input."
    elif axis and comparison.target.shape == step.shape and np.isin(targets[0], (0, 1)).all():
        counts = np.concatenate([each.sum(axis).ravel() for each in targets])
        if (several := (counts > 1).mean()) < 0.1 or not run.supervised:
            return
        evidence = (
            f"{several:.0%} of the examples have several labels, up to {counts.max():g}, and this "
            "softmax shares a total of 1 among them, so it cannot say yes to two."
        )
    else:
        return
    advice = raw_scores_to("binary_cross_entropy_with_logits", run.anatomy, binary=True)
    repair = _use_the_usual_loss if comparison.kind != "classes" else None
    yield Suspicion(step.place, step.layer, evidence, advice, repair)


@diagnosis.check(Stage.GRAPH)
def can_be_cheated(run: TrainingRun) -> Iterator[Suspicion]:
    """No sound loss gives full marks to one answer for examples with different labels."""
    comparison, constant = run.anatomy.comparison, run.constant_loss
    if comparison is None or comparison.kind not in ("classes", "weights") or constant is None:
        return
    if not run.task or comparison.target.min() < 0 or comparison.step.kind is CrossEntropy:
        return
    bottomless = constant < -5 - 3 * abs(run.initial)
    negative = comparison.kind == "classes" and comparison.prediction.kind is Neg and constant < 0
    if not (bottomless or negative or 0 <= constant < 0.02 * abs(run.initial)):
        return
    labels = joined(answers_of(run.task, each, run.start) for each in run.batches.sample)
    if labels is None or labels.guess > 0.95:
        return
    evidence = f"One answer for all examples brings this loss down to {constant:.3g}"
    evidence += ", and further without end" * bottomless
    if run.task.kind == "classes":
        evidence += (
            ": it rewards a high score for the right class, and nothing holds the others down. It "
            "expects log-probabilities, whose exponentials sum to 1."
        )
        advice = raw_scores_to("cross_entropy in place of this loss", run.anatomy, binary=False)
    else:
        evidence += ": it rewards a yes where the label is 1, and ignores the labels that are 0."
        advice = raw_scores_to("binary_cross_entropy_with_logits", run.anatomy, binary=True)
    yield Suspicion(comparison.step.place, None, evidence, advice, _use_the_usual_loss)


@diagnosis.check(Stage.GRAPH)
def falls_without_end(run: TrainingRun) -> Iterator[Suspicion]:
    """A loss with a floor slows down near it, even if that floor is below 0."""
    objective, losses = run.objective, run.course.losses
    if run.is_copy or losses.count < 30 or not any(x.leaf.updates for x in run.anatomy.weights):
        return
    if any(map(objective.mostly, (objective.contested, objective.interleaved, objective.feedback))):
        return  # a critic or an agent, whose data moves with it
    first, middle, last = (float(each.mean()) for each in np.array_split(losses.means, 3))
    if last < -100 * max(abs(losses.first[0]), 1) and middle - last > 2 * (first - middle) > 0:
        yield Suspicion(
            run.program.root.place,
            None,
            f"The loss began at {losses.first[0]:.3g} and has reached {losses.last[-1]:.3g}, ever "
            "faster. It has no minimum, so the model gains just by making its outputs larger.",
            "Give each term that is subtracted a limit, as relu(margin - distance) has, or "
            "normalise the outputs that go into it.",
        )


@diagnosis.check(Stage.START)
def activation_on_the_scores(run: TrainingRun) -> Iterator[Suspicion]:
    def repair(recipe: Recipe) -> Recipe:
        return recipe.changed(lambda each: dict.fromkeys(_limited_scores(each), bypass))

    for step in _limited_scores(run.anatomy):
        name = spelt(step)
        evidence = (
            f"The scores go through {name} before a loss that needs them free to be any number."
        )
        found = Suspicion(step.place, step.layer, evidence, f"Remove the last {name}.", repair)
        if name == "relu" and (count := _dead_outputs(run, step)):
            lost = (
                f" At the end, {count} of the outputs are 0 for every example, and cannot recover."
            )
            yield found._replace(evidence=evidence + lost)
        if helps(run, outcome(run, repair), 0.85):
            yield found


def _limited_scores(anatomy: Anatomy) -> list[Step]:
    """The activations whose result is taken for raw scores."""
    takers = [step for step in anatomy.tail if step.kind in TAKES_SCORES]
    scores = [through(step.operands[0], SELECTING) for step in takers]
    return [
        step
        for step, taker in zip(scores, takers, strict=True)
        if isinstance(step, Step) and step in anatomy.tail and is_squashing(step)
        if step.kind is not LogSoftmax or taker.kind in (BinaryCrossEntropyWithLogits, Sigmoid)
    ]


@diagnosis.check(Stage.OUTCOME)
def output_that_died(run: TrainingRun) -> Iterator[Suspicion]:
    """A regression that ends in ReLU has no slope while its output is below 0."""

    comparison, seen = run.anatomy.comparison, run.answers
    if comparison and seen and seen.kind == "values" and run.remaining > FAILING:
        if activation(step := through(comparison.prediction)) == "relu" and not seen.given.any():
            evidence = "The output ends in relu, which gives 0 for every example and has no slope."
            yield Suspicion(step.place, step.layer, evidence, *bare_output(run))


def _dead_outputs(run: TrainingRun, step: Step) -> int:
    if (
        run.course.accident
        or len(step.shape) != 2
        or len(run.batches.for_scoring) * step.shape[0] < 100
    ):
        return 0
    outputs = [Program(x).value(run.end) for a in run.batches.sample for x in _limited_scores(a)]
    return int((~np.concatenate(outputs).any(0)).sum())
