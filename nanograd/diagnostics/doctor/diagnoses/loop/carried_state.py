"""A hidden state from one batch reaches an unrelated one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import edited, replacing
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import GOOD, TrainingRun, finite_mean
from nanograd.diagnostics.doctor.analysis.trials import helps, outcome
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, at_weight, from_crash
from nanograd.diagnostics.doctor.measurements.dependence import alignment
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.errors import ErrorCode

diagnosis = Diagnosis("carried-state", hint="What does the first time step of a batch start from?")


@diagnosis.check(Stage.EVENTS)
def graph_carried_too(run: TrainingRun) -> Iterator[Suspicion]:
    if run.events.steps:  # before any update, it is one loss that is differentiated twice
        yield from from_crash(run, ErrorCode.GRAPH_REUSED)


@diagnosis.check(Stage.EVENTS)
def leans_on_the_batch_before(run: TrainingRun) -> Iterator[Suspicion]:
    """Carrying a state is right where each batch continues the one before."""
    if run.batches.count < 4 or not run.objective.latest or not run.batches.get(1).states:
        return
    if not (run.chance and not run.course.accident and (reason := _why_unrelated(run))):
        return
    last = Anatomy(Program(run.objective.latest))
    fresh = Anatomy(edited(last.program.root, data=_forgetting(last)))
    carried, without = (finite_mean(run.losses(run.end, [each])) for each in (last, fresh))
    leans = without > 2 * carried + 0.2 * run.chance

    def repair(recipe: Recipe) -> Recipe:
        return recipe.with_data(_forgetting)

    if leans or (run.remaining > GOOD and helps(run, outcome(run, repair))):
        weight = next(each for each in last.weights if each.recurrent)
        evidence = f"This layer starts each batch from the state that the one before left. {reason}"
        if leans:
            evidence += (
                f" The model takes its answers from that state: the last batch has a loss of "
                f"{carried:.3g} with it, and of {without:.3g} without."
            )
        advice = "Start every batch from a fresh state, by passing None or zeros."
        yield at_weight(weight, evidence, advice, repair)


def _forgetting(anatomy: Anatomy) -> Callable[[Array], Array]:
    return replacing([(state, np.zeros_like(state)) for state in anatomy.states])


def _why_unrelated(run: TrainingRun) -> str | None:
    first, second = run.batches.get(0), run.batches.get(1)
    before, after = alignment(first), alignment(second)
    if before and after and first.comparison and second.comparison:
        ends = np.take(first.comparison.target.ravel()[before.places], -1, before.time_axis)
        starts = np.take(after.tokens, 0, after.time_axis)
        if ends.shape == starts.shape and (ends == starts).mean() < 0.9:
            return "Yet its sequences do not continue that one's."
    elif run.task and run.task.kind != "values" and first.comparison and first.inputs:
        sequences = first.inputs[0].ndim > 1 and first.comparison.target.size < first.inputs[0].size
        labels = [each.comparison.target.tobytes() for each in run.batches if each.comparison]
        # The chunks of one long sequence share its label for a while, but not for ever.
        repeats = sum(a == b for a, b in itertools.pairwise(labels)) / len(labels)
        if (
            sequences
            and not 0.4 < repeats < 0.95
            and first.comparison.target.size == run.batches.rows
        ):
            return "Yet each sequence is an example with a label of its own."
    return None
