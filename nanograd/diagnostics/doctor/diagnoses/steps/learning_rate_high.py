"""The steps overshoot."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nanograd.diagnostics.doctor.analysis.training_run import FAILING, GOOD, SOLVED, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import baseline, helps, outcome
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.vitals import at_end
from nanograd.diagnostics.doctor.remedies import new_rate, rate_times

diagnosis = Diagnosis(
    "learning-rate-high",
    hint="How far does one step move the weights?",
    explains=("learning-rate-low",),
)


@diagnosis.check(Stage.STEPS)
def lower_does_better(run: TrainingRun) -> Iterator[Suspicion]:
    losses, accident, rate = run.course.losses, run.course.accident, run.recipe.rate
    if not (run.can_retrain and rate and losses.count) or run.remaining < GOOD:
        return
    if not (accident or run.diverged) and run.course.updates < 20:
        return  # too soon to say
    left: dict[float, float] = {}
    wild = accident or losses.highest > 1.5 * losses.first[0]
    for factor in (10.0**-power for power in range(1, 9 if wild else 3)):
        before = min(left.values(), default=baseline(run))
        left[factor] = outcome(run, rate_times(factor))
        # Go on while it is out of control, and until a smaller rate stops paying.
        if left[factor] < SOLVED or before <= left[factor] < (math.inf if before < 1.2 else 0):
            if min(before, left[factor]) < FAILING or not wild:
                break
    factor = min(left, key=lambda each: left[each])
    if not helps(run, left[factor], 0.8 if run.remaining > FAILING else 0.6):
        return
    if accident and not run.diverged and left[factor] > 0.7 * losses.lowest / run.yardstick:
        return  # going slowly only puts the accident off
    evidence = f"The learning rate is {rate:.3g}. {run.story()}"
    if not accident:
        vitals = at_end(run)
        for (weight, share), state in (vitals.dead, "dead"), (vitals.saturated, "saturated"):
            if weight and share > 0.7:
                evidence += f" The steps have left {share:.0%} of {weight.leaf.layer!r} {state}."
    yield Suspicion(run.optimizer_place, None, evidence, *new_rate(run, factor))


@diagnosis.check(Stage.LAST_RESORT)
def diverged(run: TrainingRun) -> Iterator[Suspicion]:
    if run.diverged and (run.recipe.rate or run.supervised):
        yield Suspicion(run.optimizer_place, None, run.story(), *new_rate(run, 0.1))
