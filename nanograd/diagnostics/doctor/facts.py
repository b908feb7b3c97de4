"""What every report says of the run, whether or not anything is wrong with it."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import has_learnt
from nanograd.diagnostics.doctor.measurements.evaluations import evaluations, failed_test


def facts(run: TrainingRun) -> dict[str, Any]:
    """Fields of a Report."""
    labelled = [each.answers for each in evaluations(run) if each.answers and not each.of_training]
    scores = run.answers, max(labelled, key=lambda each: each.right.size, default=None)
    learnt = has_learnt(run) if run.chance else _has_fallen(run)
    return {
        "learnt": learnt and not failed_test(run),
        "non_finite_step": run.course.accident and run.course.accident.number,
        "constant_loss": run.chance,
        "final_loss": _finite(run.final),
        "measure": next(("R^2" if x.kind == "values" else "accuracy" for x in scores if x), None),
        "training_score": _finite(scores[0] and scores[0].score),
        "evaluation_score": _finite(scores[1] and scores[1].score),
    }


def _finite(score: float | None) -> float | None:
    return score if score is not None and np.isfinite(score) else None


def _has_fallen(run: TrainingRun) -> bool:
    """With no yardstick, whether the loss has at least gone down by more than its noise."""
    losses = run.course.losses
    if losses.count < 10 or run.course.accident or not run.course.updates:
        return False
    start, end = losses.first[: max(1, min(losses.count // 5, 5))], losses.ending()
    noise = float(np.std(end)) * (1 / len(start) + 1 / len(end)) ** 0.5
    return bool(np.mean(start) - np.mean(end) > max(3 * noise, 0.02 * abs(np.mean(start))))


def blind_spots(run: TrainingRun) -> list[str]:
    """What could not be examined, and why."""
    if not run.batches.count:
        return ["training, as no gradient was seen to reach a parameter"]
    if not run.replayable:
        reason = "is too large to replay" if run.is_too_large else "cannot be replayed"
        return [f"all that takes a trial or a score, as a pass {reason}"]
    if not run.supervised:
        return ["how low the loss should be, as it has no fixed targets that the doctor can find"]
    found = [] if run.chance or run.course.accident else ["the loss against a constant answer"]
    if not run.can_retrain and run.course.updates:
        found.append("all that takes a trial, as the update follows no rule that can be copied")
    others = [each for each in evaluations(run) if not each.of_training]
    if run.course.accident or not run.course.updates:
        found.append("evaluation, as training left no weights worth scoring")
    elif not others:
        found.append("evaluation, as none was seen that can be replayed with the last weights")
    elif not any(each.answers for each in others):
        found.append("the evaluation's score, as its labels never met the output in a tensor op")
    return found
