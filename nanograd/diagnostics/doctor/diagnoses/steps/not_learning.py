"""The run fails, for a reason that has no code of its own, or for none that the doctor knows."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.autograd.ops.math.arithmetic import neg
from nanograd.diagnostics.doctor.analysis.anatomy import dropouts
from nanograd.diagnostics.doctor.analysis.edits import graft, without_dropout
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import FAILING, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import is_on_trial, is_stuck, outcome, put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.diagnostics.doctor.remedies import rate_times

diagnosis = Diagnosis(
    "not-learning",
    hint="Could any model predict these targets from these inputs?",
    explains=("loss-mismatch", "double-softmax"),
)


@diagnosis.check(Stage.GRAPH)
def loss_with_the_wrong_sign(run: TrainingRun) -> Iterator[Suspicion]:
    def negated(recipe: Recipe) -> Recipe:
        return recipe.edited(lambda x: Program(graft(neg, x.program.root, like=x.program.root)))

    if (run.constant_loss or 0) < 3 * run.initial < 0 and run.anatomy.weights:
        if (run.seen_as(negated(run.recipe), run.course).chance or 0) > -0.05 * run.initial:
            evidence = f"The loss is minus an error, so the steps make that larger. {run.story()}"
            advice = "Change the sign of the loss: optimizers minimise."
            yield Suspicion(run.program.root.place, None, evidence, advice, negated)


@diagnosis.check(Stage.GRAPH)
def score_taken_for_a_loss(run: TrainingRun) -> Iterator[Suspicion]:
    """An overlap or a likeness, such as the Dice coefficient, is high when the model is right."""

    def complement(recipe: Recipe) -> Recipe:
        return recipe.edited(
            lambda x: Program(graft(lambda score: 1 - score, x.program.root, like=x.program.root))
        )

    comparison = run.anatomy.comparison
    if not (comparison and comparison.kind == "weights" and run.can_retrain and run.answers):
        return
    if run.answers.score <= run.answers.guess and 0 <= run.final < 0.5 * run.initial <= 0.5:
        better = run.retrained(complement(run.recipe)).answers
        if better and better.score > (1 + better.guess) / 2:
            evidence = (
                f"The loss fell from {run.initial:.3g} to {run.final:.3g}, and left the model with "
                f"{run.answers}, which is no better than a guess. It is high for right answers."
            )
            advice = "Use 1 minus this value as the loss: optimizers minimise."
            yield Suspicion(run.program.root.place, None, evidence, advice, complement)


@diagnosis.check(Stage.GRAPH)
def update_goes_uphill(run: TrainingRun) -> Iterator[Suspicion]:
    def downhill(recipe: Recipe) -> Recipe:
        return recipe.scaled("maximize", False)

    if any(each.settings.get("maximize") for each in run.recipe.groups) and is_on_trial(run):
        if run.chance and (run.diverged or run.final > run.initial):
            evidence = f"The update moves along the gradient, which is uphill. {run.story()}"
            advice = "Subtract the gradient: p -= lr * p.grad."
            yield Suspicion(run.optimizer_place, None, evidence, advice, downhill)


@diagnosis.check(Stage.LOSS)
def too_much_dropout(run: TrainingRun) -> Iterator[Suspicion]:
    for step, kept in dropouts(run.anatomy).items():
        if kept < 0.25:
            yield from put_to_trial(
                run,
                Suspicion(
                    step.place,
                    step.layer,
                    f"This dropout keeps {kept:.0%} of its values. {run.story()}",
                    "Remove the dropout, or make p small: p is the share to drop, not to keep.",
                    lambda recipe: recipe.edited(without_dropout),
                ),
            )
            return


@diagnosis.check(Stage.LAST_RESORT)
def stuck(run: TrainingRun) -> Iterator[Suspicion]:
    if run.course.updates < 50 or run.remaining < FAILING or run.diverged or not is_stuck(run):
        return
    if run.course.updates < 300 and outcome(run, rate_times(10)) < 0.85:
        return  # somewhat larger steps would have got somewhere
    yield Suspicion(
        run.objective.place,
        None,
        f"{run.story()} No other check explains it.",
        "Check that inputs and targets still belong together after shuffling. Then train on one "
        "small batch, which a sound model learns by heart.",
    )
