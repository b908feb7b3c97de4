"""The model is fine, and the program's own score is wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nanograd.autograd.ops.math.arithmetic import Sub
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.order import ArgExtreme
from nanograd.diagnostics.doctor.analysis.anatomy import activation
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.evaluations import Evaluation, evaluations
from nanograd.diagnostics.doctor.recording.history import Step

diagnosis = Diagnosis(
    "wrong-metric",
    hint="Work out the score of a few examples by hand. Does the program agree?",
    explains=("train-test-mismatch", "overfitting"),
)


@diagnosis.check(Stage.EVALUATION)
def every_pair_is_compared(run: TrainingRun) -> Iterator[Suspicion]:
    for evaluation in evaluations(run):
        root = evaluation.anatomy.program.root
        sizes = {math.prod(each.shape) for each in root.operands}
        if (
            root.kind in (Logic, Sub)
            and len(sizes) == 1
            and 1 < min(sizes) ** 2 == math.prod(root.shape)
        ):
            a, b = (each.shape for each in root.operands)
            tested, truth = "", evaluation.answers
            if root.kind is Logic and truth:
                pairs = evaluation.anatomy.program.value(run.end).reshape(min(sizes), -1)
                if (matches := pairs.diagonal().mean()) > truth.score - 0.15:
                    tested = f"each against its own label, {matches:.1%} of them are right."
            yield Suspicion(
                root.place,
                None,
                f"This line combines shapes {a} and {b}, which broadcast to {root.shape}, so the "
                "score compares every prediction with every label.",
                "Give both the same shape, as in predictions.reshape(labels.shape).",
                tested=tested,
            )


@diagnosis.check(Stage.EVALUATION)
def wrong_decisions(run: TrainingRun) -> Iterator[Suspicion]:
    for evaluation in evaluations(run):
        root, truth = evaluation.anatomy.program.root, evaluation.answers
        single = next((x for x in evaluation.anatomy.lead_up(root) if _is_argmax_of_one(x)), None)
        evidence = "This line takes the argmax of a single output, which is always 0. " * bool(
            single
        )
        if root.kind is Logic and truth and len(truth.right) >= 30:
            matches = np.concatenate(
                [x.program.value(run.end).ravel() for x, _ in evaluation.passes]
            )
            if matches.size != truth.right.size or matches.mean() > truth.score - 0.15:
                continue
            evidence += (
                f"The program's predictions match {matches.mean():.1%} of the labels, while the "
                f"model's own scores have {truth} on the same examples."
            )
        elif not single:
            continue
        tested = f"that rule has {truth}." if truth else ""
        yield Suspicion(
            (single or root).place, None, evidence.strip(), _rule(evaluation), tested=tested
        )


def _rule(evaluation: Evaluation) -> str:
    """How to get from this output to predictions that can be set against the labels."""
    anatomy, task = evaluation.anatomy, evaluation.run.task
    if task and task.kind == "values":
        return (
            "The model was trained to give a number, so use that as the prediction. For classes, "
            "give each an output and train with cross_entropy."
        )
    if not (task and task.kind == "yes-no"):
        return "Predict the class with the largest score of each example: scores.argmax(dim=1)."
    squashed = any(activation(x) == "sigmoid" for x in anatomy.lead_up(anatomy.program.root))
    name, threshold = ("probabilities", 0.5) if squashed else ("scores", task.threshold)
    return (
        f"Predict yes above {threshold:g}, and keep the shape of the labels: "
        f"({name} > {threshold:g}).reshape(labels.shape)."
    )


def _is_argmax_of_one(step: Step) -> bool:
    if step.kind is not ArgExtreme or not step.settings["axis"]:
        return False
    return bool(step.operands[0].shape[step.settings["axis"]] == 1)


@diagnosis.check(Stage.EVALUATION)
def predictions_in_shuffled_order(run: TrainingRun) -> Iterator[Suspicion]:
    """A shuffled batch's labels are the only way to tell whose predictions these are."""
    for evaluation in evaluations(run):
        batches = {each.loaded for each in evaluation.sample.passes}
        dropped = [x for x in batches if x and x.shuffled and not x.labels_used]
        if len(dropped) == len(batches) > 1 and not evaluation.of_training:
            if (truth := evaluation.answers) and truth.score > truth.guess + 0.1 and _are_read(run):
                yield Suspicion(
                    evaluation.sample.place,
                    None,
                    "The predictions here come from a loader that shuffles, and the labels that "
                    "came with them are thrown away. Any other labels are in another order.",
                    "Evaluate with shuffle=False, or collect the labels in the same loop.",
                    tested=f"against their own labels, the predictions have {truth}.",
                )


def _are_read(run: TrainingRun) -> bool:
    """Whether predictions leave for NumPy one by one, or are compared with something."""
    return any(x.sample.read or x.anatomy.program.root.kind is Logic for x in evaluations(run))


@diagnosis.check(Stage.EVALUATION)
def printed_accuracy_is_off(run: TrainingRun) -> Iterator[Suspicion]:
    scored = [x for x in evaluations(run) if x.anatomy.program.root.kind is Logic and x.answers]
    if not (scored and run.answers):
        return
    latest = max(each.round for x in scored for each in x.sample.passes)
    figures = [x for round, line in run.events.printed if round >= latest for x in line]
    truths = [run.answers.score, *(x.answers.score for x in evaluations(run) if x.answers)]
    if any(x.of_training for x in scored):  # an average over the epoch lags behind the last weights
        low = run.answers.guess if run.course.updates < 3 * len(run.batches.first_epoch) else 1
        truths += np.linspace(min(low, truths[0] - 0.15), truths[0], 10).tolist()
    if figures and all(
        abs(x / unit - y) > 0.12 for x in figures for unit in (1, 100) for y in truths
    ):
        yield Suspicion(
            scored[0].sample.place,
            None,
            f"The comparison on this line has {scored[0].answers}, and no accuracy that was "
            f"then printed is near that: {', '.join(f'{x:g}' for x in figures[-4:])}.",
            "Divide the number of right answers by the number of examples, not of batches, and "
            "start both counts at 0 for each evaluation.",
        )
