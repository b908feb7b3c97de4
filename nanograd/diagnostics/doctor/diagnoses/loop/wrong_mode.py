"""Dropout or batch norm is in the mode of the other phase."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from nanograd.autograd.ops.nn.batch_norm import FrozenBatchNorm
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, dropouts
from nanograd.diagnostics.doctor.analysis.edits import by_the_batch, without_dropout
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.evaluations import Evaluation, evaluations, shortfall
from nanograd.diagnostics.doctor.recording.history import HABIT
from nanograd.diagnostics.doctor.recording.program import Program

diagnosis = Diagnosis(
    "wrong-mode",
    hint="Which mode is the model in when this line runs?",
    explains=("overfitting",),
    side_issue=True,
)


@diagnosis.check(Stage.EVENTS)
def by_the_models_mode(run: TrainingRun) -> Iterator[Suspicion]:
    events = run.events
    # A generator's samples are often drawn in training mode, and nothing is measured on them.
    adversarial = any(each.mostly(each.interleaved) for each in events.objectives)
    for model in dict.fromkeys(leaf.model for leaf in events.leaves if leaf.model and leaf.updates):
        # A pretrained part is often kept in eval mode while a new head learns.
        fine_tuning = any(leaf.model is model and not leaf.updates for leaf in events.leaves)
        for site in model.sites.values():
            if site.sensitive and not site.training and site.updates >= HABIT and not fine_tuning:
                yield Suspicion(
                    site.place,
                    site.sensitive,
                    f"{site.updates} updates came from passes in eval mode, in which dropout is "
                    "off and batch norm neither uses nor learns the batch's statistics.",
                    "Call model.train() before training, and again after each validation.",
                )
            acting = site.rounds >= max(HABIT, events.recorder.round / 2)  # an agent, or a teacher
            if site.sensitive and site.training and site.late_calls:
                if not (site.feeds_loss or site.resampled or adversarial or acting):
                    yield Suspicion(
                        site.place,
                        site.sensitive,
                        "This line evaluates the model in training mode, in which dropout makes "
                        "the results random and batch norm learns from the evaluation data.",
                        "Call model.eval() before evaluating, and model.train() afterwards.",
                    )


@diagnosis.check(Stage.EVALUATION)
def dropout_that_stays_on(run: TrainingRun) -> Iterator[Suspicion]:
    for evaluation in evaluations(run):
        for step, kept in dropouts(evaluation.anatomy).items():
            if step.site and not (step.site.training or step.site.resampled or step.differentiated):
                yield Suspicion(
                    step.place,
                    step.layer,
                    f"The model is in eval mode, and this line still drops {1 - kept:.0%} of its "
                    "values at random, so one input gets a different answer each time.",
                    "Pass training=self.training to the dropout function, or make a Dropout layer "
                    "in __init__.",
                    tested=_gain(evaluation, without_dropout),
                )


@diagnosis.check(Stage.EVALUATION)
def running_statistics_are_off(run: TrainingRun) -> Iterator[Suspicion]:
    for evaluation in evaluations(run):
        step = next(
            (x for x in evaluation.anatomy.program.steps if x.kind is FrozenBatchNorm), None
        )
        if step and (lost := shortfall(run.answers, evaluation.answers)) > 0.3:
            if shortfall(run.answers, better := evaluation.answers_with(by_the_batch)) < lost / 3:
                yield Suspicion(
                    step.place,
                    step.layer,
                    f"In eval mode the model has {evaluation.answers}, and with each batch's own "
                    f"statistics {better}. Batch norm's running statistics do not suit its inputs.",
                    "They take some 50 steps to settle at a momentum of 0.1, so run more batches "
                    "through the model in training mode. Use each such layer in one place only.",
                )


def _gain(evaluation: Evaluation, edit: Callable[[Anatomy], Program]) -> str:
    before, after = evaluation.answers, evaluation.answers_with(edit)
    better = before and after and after.score > before.score
    return f"the evaluation went from {before} to {after}." if better else ""
