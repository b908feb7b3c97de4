"""Evaluation is far worse than training, on data that looks alike."""

from __future__ import annotations

from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.batches import examples
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.evaluations import failed_test

diagnosis = Diagnosis(
    "overfitting", hint="Has the model learnt the task, or the training examples?"
)


@diagnosis.check(Stage.EVALUATION)
def far_worse_on_new_data(run: TrainingRun) -> Iterator[Suspicion]:
    epoch, count = len(run.batches.first_epoch), run.batches.count
    if epoch == count == run.objective.passes:
        return  # no example was seen twice
    if (test := failed_test(run)) is None:
        return
    evidence = f"The model has {run.answers} in training, and {test.answers} here."
    advice = (
        "Train on all the examples that you have, and collect more or vary them by augmentation."
    )
    if epoch < count:
        distinct = len(set[bytes]().union(*map(examples, run.batches)))
        # A fingerprint is taken of only so many rows, and in a time-major batch they are steps.
        inputs, comparison = run.anatomy.inputs, run.anatomy.comparison
        countable = inputs and comparison and len(inputs[0]) == len(comparison.target) <= 512
        data = f"the same {distinct:,} examples" if countable else "its data"
        evidence += f" It went through {data} {run.objective.passes / epoch:.0f} times."
    if test.answers and test.answers.score < test.answers.guess + 0.02:
        evidence += " Here it does no better than a guess."
        advice = f"Check that each input still has its own target after shuffling. {advice}"
    if epoch == 1 < count:
        advice = (
            f"Every step had the same batch. If there are others, make the loop use them. {advice}"
        )
    yield Suspicion(
        test.sample.place,
        None,
        evidence,
        f"{advice} Failing that, use a smaller model, dropout or weight decay, and stop when the "
        "validation loss is lowest.",
    )
