"""The steps are too small to get anywhere in the time that they have."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.training_run import FAILING, GOOD, SOLVED, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import baseline, is_warming_up, outcome
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.remedies import (
    FULL_STEPS,
    SLOWER_DECAY,
    new_rate,
    rate_times,
    sound_loop,
)

diagnosis = Diagnosis(
    "learning-rate-low",
    hint="How far does one step move the weights?",
)


def _has_stalled(run: TrainingRun) -> bool:
    if not run.can_retrain or run.recipe.rate is None or run.course.updates < 10:
        return False
    return 0.5 < run.remaining < math.inf and not (run.diverged or is_warming_up(run))


@diagnosis.check(Stage.STEPS)
def brought_to_nothing(run: TrainingRun) -> Iterator[Suspicion]:
    """A copy has no schedule and no clipping. If it does far better, they are to blame."""
    rate, optimizers = run.recipe.rate, [x for x in run.events.optimizers if x.steps]
    if rate == 0 and _has_stalled(run):
        evidence = f"The steps do not change the weights at all. {run.story()}"
        yield Suspicion(run.optimizer_place, None, evidence, "Raise the learning rate.")
    if not (rate and optimizers and run.can_retrain) or run.is_copy or is_warming_up(run):
        return
    if optimizers[0].rate < 1e-2 * rate:
        evidence = (
            f"The schedule took the learning rate from {rate:.3g} to {optimizers[0].rate:.3g}."
        )
        advice, setting = SLOWER_DECAY, "schedule"
    elif run.remaining > 0.7 and run.course.losses.highest < 1.5 * run.initial:
        evidence = f"At the same rate of {rate:.3g}, a plain loop gets much further than yours."
        advice, setting = FULL_STEPS, "clipping"
    else:
        return
    if run.course.updates >= 50 and not run.diverged and GOOD < run.remaining < math.inf:
        if (
            outcome(run, sound_loop, min(run.trial_steps, run.course.updates // 2))
            < 0.6 * run.remaining
        ):
            evidence += f" {run.story()}"
            yield Suspicion(run.optimizer_place, None, evidence, advice, sound_loop, setting)


@diagnosis.check(Stage.STEPS)
def higher_does_better(run: TrainingRun) -> Iterator[Suspicion]:
    rate, updates = run.recipe.rate, run.course.updates
    if not (_has_stalled(run) and rate):
        return
    # A run that went through its data several times was meant to finish. Another may be a test.
    epochs = run.objective.passes / len(run.batches.first_epoch)
    repeated = len(run.batches.first_epoch) < run.batches.count and epochs >= 4
    finished = run.is_copy or updates >= 200 or (repeated and updates >= 30)
    initial = run.initial / run.yardstick
    if not finished and run.remaining < max(0.8, 0.75 * initial):
        return
    hurried = finished and run.remaining < FAILING and updates < run.trial_steps
    steps = updates if hurried else run.trial_steps  # a run that got nowhere may need more of both
    left = {1.0: run.remaining if hurried else baseline(run)}
    lowest = max(1, math.floor(math.log10(1e-5 / rate)))  # smaller rates are all alike
    for factor in (10.0**power for power in range(lowest, lowest + 7)):
        left[factor] = outcome(run, rate_times(factor), steps)
        if left[factor] > min(left.values()) + 0.05 or left[factor] < SOLVED:
            break
    factor = min(left, key=lambda each: left[each])
    if left[factor] > 0.8 * min(run.remaining, left[1], 1):
        return
    if run.remaining < 0.8 and not run.is_copy:  # it did learn, so the gain must be plain
        if left[factor] > 0.4 * run.remaining or left.get(10, 1) < left[factor] + 0.1:
            return
    if not finished:  # if ten times the rate gets half way, it is a matter of patience
        possible, tenfold = initial - left[factor], initial - left.get(10, left[1])
        patience = initial - run.remaining > possible / 4 or tenfold > possible / 2
        if patience or factor < (100 if updates >= 100 else 1000):
            return
    # The smallest rate that does about as well is the safest.
    # A long run has the time for it, and more steps in which a large one can go wrong.
    slack = 0.25 if run.objective.passes > 4 * steps else 0.05
    factor = min(each for each in left if left[each] < left[factor] + slack and each > 1)
    evidence = f"The learning rate is {rate:.3g}. {run.story()}"
    yield Suspicion(run.optimizer_place, None, evidence, *new_rate(run, factor))
