"""The procedure: run the checks stage by stage, then repair a copy until it learns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nanograd.diagnostics.doctor.analysis.retraining import OutOfTime
from nanograd.diagnostics.doctor.analysis.training_run import FAILING, SOLVED, TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import LONG_TRIAL, has_learnt, is_on_trial
from nanograd.diagnostics.doctor.diagnoses import all_diagnoses
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.remedies import plain_loop
from nanograd.diagnostics.doctor.report import Finding, finding
from nanograd.errors import NanogradError

MOST_REPAIRS = 4
UNTESTED = "This advice was not tested."


class Cause(NamedTuple):
    diagnosis: Diagnosis
    suspicion: Suspicion


def diagnose(run: TrainingRun, unchecked: dict[str, str]) -> list[Cause]:
    """The causes, the likeliest first. ``unchecked`` learns why any check could not finish."""
    causes: list[Cause] = []
    unproven: list[Cause] = []
    for stage in Stage:
        if stage is Stage.OUTCOME and not _explained(causes):
            causes += unproven[:1]
        if _explained(causes) and not stage.is_exact:
            break
        for cause in _checks(run, stage, unchecked):
            if not cause.suspicion.proven:
                unproven.append(cause)
            elif all(cause.diagnosis is not each.diagnosis for each in causes):
                causes.append(cause)
                if _explained(causes) and not stage.is_exact:
                    break
    symptoms = {code for each in causes for code in each.diagnosis.explains}
    causes = [each for each in causes if each.diagnosis.code not in symptoms]
    return sorted(causes, key=lambda each: each.diagnosis.side_issue)


def _explained(causes: list[Cause]) -> bool:
    return any(not each.diagnosis.side_issue for each in causes)


def _applies(stage: Stage, run: TrainingRun) -> bool:
    if stage is Stage.EVENTS:
        return not run.is_copy
    if stage is Stage.GRAPH or not run.batches.count:
        return bool(run.batches.count)
    if stage is Stage.EVALUATION:
        return not run.is_copy and run.supervised and run.replayable
    if stage in (Stage.OUTCOME, Stage.LAST_RESORT):
        return is_on_trial(run)
    return is_on_trial(run) and run.replayable and run.remaining > SOLVED


def _checks(run: TrainingRun, stage: Stage, unchecked: dict[str, str]) -> Iterator[Cause]:
    for diagnosis in all_diagnoses():
        for check in (check for at, check in diagnosis.checks if at is stage):
            suspicion = None
            with noting_failure(diagnosis.code, unchecked):
                suspicion = next(check(run), None) if _applies(stage, run) else None
            if suspicion:
                yield Cause(diagnosis, suspicion)


@contextmanager
def noting_failure(what: str, unchecked: dict[str, str]) -> Iterator[None]:
    """One measurement that fails on an unusual program must not cost the whole report."""
    try:
        yield
    except OutOfTime:
        unchecked[what] = "the trials would have taken too long"
    except NanogradError:
        unchecked[what] = "a changed pass could not be replayed"
    except Exception as error:
        unchecked[what] = f"the doctor itself failed with {error!r:.80}"


def findings(run: TrainingRun, causes: list[Cause], unchecked: dict[str, str]) -> list[Finding]:
    """The causes as findings. The first one's advice is the whole repair, as far as it is known."""
    found, cured = [], None
    for cause in causes:
        suspicion = cause.suspicion
        advice, tested = suspicion.advice, cured if suspicion.repair else None
        if suspicion.tested:
            advice, tested = f"{advice} Tested on a copy: {suspicion.tested}", True
        elif cause is causes[0]:
            parts: dict[str, str] = {}
            verdict = UNTESTED
            with noting_failure(f"the advice for {cause.diagnosis.code}", unchecked):
                verdict, cured = _repair(run, causes, parts)
            first, *others = parts.values() or [advice]
            advice, tested = " ".join([first, *(f"Also: {x}" for x in others), verdict]), cured
        found.append(finding(cause.diagnosis, suspicion, advice, tested))
    return found


def _repair(
    run: TrainingRun, causes: list[Cause], advice: dict[str, str]
) -> tuple[str, bool | None]:
    """Repair a copy and diagnose that, until it learns.

    ``advice`` collects the words for every way in which the copy differs from the user's run.
    """
    if not (causes[0].suspicion.repair and run.replayable):
        return UNTESTED, None
    run.budget.left += run.budget.total / 2
    recipe, length = run.recipe, max(run.objective.passes // run.recipe.passes_per_step, 20)
    for _ in range(MOST_REPAIRS):
        for _, suspicion in causes:
            if suspicion.repair:
                recipe = suspicion.repair(recipe)
                advice[suspicion.setting or suspicion.advice] = suspicion.advice
        if not recipe.trained:
            return UNTESTED, None
        copy = run.retrained(recipe, run.affordable(length))
        causes = diagnose(copy, {})
        if not (causes and all(x.repair and x.advice not in advice for _, x in causes)):
            break
    if not causes and not _learns(copy) and length < LONG_TRIAL:
        copy = run.retrained(recipe, run.affordable(LONG_TRIAL, 0.8))
        if _learns(copy):
            advice["length"] = f"Train for at least {copy.course.updates} steps."
    if not causes and _learns(copy):
        for setting, words in plain_loop(run).items():
            advice.setdefault(setting, words)
        return f"Tested on a copy: {_result(run, copy)}", True
    remains = f" What remains is {causes[0].diagnosis.code}." if causes else ""
    return f"On a copy this was not enough: {_result(run, copy)}{remains}", False


def _learns(copy: TrainingRun) -> bool:
    if copy.chance:
        return has_learnt(copy) and copy.remaining < FAILING
    return copy.final < copy.initial - 0.1 * abs(copy.initial)


def _result(run: TrainingRun, copy: TrainingRun) -> str:
    if not math.isfinite(copy.final):
        return "the loss did not stay finite."
    text = f"after {copy.course.updates} steps the loss was {copy.final:.3g}"
    text += f", where a constant answer scores {copy.chance:.3g}" if copy.chance else ""
    if len(copy.batches.for_training) == copy.batches.count:
        text += ", on the batches that it trained on"
    if copy.answers and run.answers:
        return f"{text}. It reached {copy.answers}, and your run {run.answers}."
    return f"{text}."
