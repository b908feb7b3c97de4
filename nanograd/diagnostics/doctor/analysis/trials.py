"""Verdicts that take a trial: whether a run has learnt, is stuck, or is helped by a repair."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.diagnostics.doctor.analysis.batches import Batches
from nanograd.diagnostics.doctor.analysis.recipe import Repair
from nanograd.diagnostics.doctor.analysis.training_run import (
    FAILING,
    GOOD,
    TrainingRun,
    finite_mean,
)
from nanograd.diagnostics.doctor.diagnosis import Suspicion

Result = TypeVar("Result")
LONG_TRIAL = 400  # steps, for a run that was too short to show anything


def once(measure: Callable[[TrainingRun], Result]) -> Callable[[TrainingRun], Result]:
    """Keep the result with the run, since several checks ask for it."""

    @wraps(measure)
    def lookup(run: TrainingRun) -> Any:
        if measure not in run.remembered:
            run.remembered[measure] = measure(run)
        return run.remembered[measure]

    return lookup


def is_on_trial(run: TrainingRun) -> bool:
    """Whether the run ought to have learnt something, so that statistics can count against it."""
    return bool(run.course.accident) or run.diverged or (run.course.updates >= 5 and run.supervised)


def outcome(run: TrainingRun, repair: Repair, steps: int | None = None) -> float:
    """The share of the loss that remains after a trial with the repair."""
    return run.retrained(repair(run.recipe), steps).remaining if run.can_retrain else math.inf


@once
def baseline(run: TrainingRun) -> float:
    """The trial with nothing changed, or the run itself at that step if it did better."""
    count = run.trial_steps * run.recipe.passes_per_step
    seen = run.course.losses.first[:count]
    then = finite_mean(seen[-(count // 4) :]) if len(seen) == count else math.inf
    return min(outcome(run, lambda recipe: recipe), then / run.yardstick)


def helps(run: TrainingRun, remaining: float, share: float = 0.8, beat_run: bool = True) -> bool:
    """Whether a trial's loss is below ``share`` of what is reached without the change."""
    if not math.isfinite(remaining):
        return False
    without = min(baseline(run), run.remaining if beat_run else math.inf)
    if without - remaining < max(0.1, (1 - share) * abs(without) if without < math.inf else 0):
        return False
    # Less bad is not enough: the copy has to get somewhere, or at least no longer blow up.
    calmed = without > 3 and remaining < max(1.1, min(0.01 * without, run.initial / run.yardstick))
    return calmed or remaining < FAILING


def put_to_trial(
    run: TrainingRun, *options: Suspicion, blatant: bool = False, stands_alone: bool = True
) -> Iterator[Suspicion]:
    """The first of these ways to repair one fault that helps, or else the suspicion unproven.

    A ``blatant`` fault is worth a trial even in a run that did learn. One that ``stands_alone``
    is worth reporting for a failed run even if no trial bears it out, as there may be two faults.
    """
    if not blatant and run.remaining < GOOD:
        return
    affordable = run.budget.left > (len(options) + 1) * run.trial_steps * run.step_seconds
    for option in options if affordable or not stands_alone else ():
        if option.repair and helps(run, outcome(run, option.repair), beat_run=not blatant):
            yield option
            return
    failing = blatant and FAILING < run.remaining < math.inf and run.course.updates >= 30
    if stands_alone and (run.diverged or failing or is_stuck(run)):
        yield options[0]._replace(proven=False)


@once
def has_learnt(run: TrainingRun) -> bool:
    """Whether the model beats a constant answer by more than luck or memory would."""
    if not run.chance or run.course.accident:
        return False
    if run.remaining < 0.8 or finite_mean(run.final_losses) < FAILING * run.chance:
        return True
    if not _beats_constant(run):
        return False
    if run.is_copy or not run.can_retrain:
        return True
    # So small a gain may be a memory of the examples. Then a copy gains nothing on unseen ones.
    copy = on_unseen_examples(run)
    return _beats_constant(copy) if copy else run.remaining < 0.95


@once
def on_unseen_examples(run: TrainingRun) -> TrainingRun | None:
    """A copy that trains on two thirds of the first epoch and is scored on the rest."""
    numbers = run.batches.first_epoch
    if len(numbers) < 18 or not run.can_retrain:
        return None
    split = Batches(len(numbers), lambda i: run.batches.get(i).program, numbers[::3])
    steps = run.affordable(min(run.course.updates, 3 * len(numbers)))
    return run.retrained(replace(run.recipe, batches=split), steps)


def _beats_constant(run: TrainingRun) -> bool:
    """A paired test, batch by batch."""
    if not run.chance or not math.isfinite(finite_mean(run.final_losses)):
        return False
    gains: Array = run.main_term.constant_losses - run.final_losses
    noise = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 3 else 0.02 * run.chance
    return bool(gains.mean() > max(2.5 * noise, 0.02 * run.chance))


def is_warming_up(run: TrainingRun) -> bool:
    return any(leaf.optimizer and leaf.optimizer.rising for leaf in run.objective.trained)


@once
def is_stuck(run: TrainingRun) -> bool:
    """Whether the run has learnt nothing, and more steps would not change that."""
    losses = run.course.losses
    if not run.chance or run.course.accident or run.course.updates < 5 or is_warming_up(run):
        return False
    if has_learnt(run):
        return False
    if losses.count >= 30:
        _, middle, last = np.array_split(losses.means, 3)
        noise = math.sqrt(middle.var() / len(middle) + last.var() / len(last))
        if middle.mean() - last.mean() > max(0.02 * middle.mean(), 2 * noise):
            return False  # on its way down
    if run.course.updates < LONG_TRIAL / 2:
        steps = run.affordable(LONG_TRIAL)
        if run.can_retrain and steps > 2 * run.course.updates:
            return not has_learnt(run.retrained(run.recipe, steps))
    return run.course.updates >= 30 and run.batches.rows * losses.count >= 500
