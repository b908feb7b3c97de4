"""The repairs that several diagnoses share, each beside the words that ask for exactly it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nanograd.autograd.ops.math.arithmetic import Power
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, activation, through
from nanograd.diagnostics.doctor.analysis.edits import Change, bypass, is_squashing
from nanograd.diagnostics.doctor.analysis.recipe import GENTLE_GAIN, Recipe, Repair
from nanograd.diagnostics.doctor.analysis.retraining import OutOfTime
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.recording.history import Leaf, Step, listed

SOFTMAXES: dict[type, str] = {Softmax: "softmax", LogSoftmax: "log_softmax"}
SLOWER_DECAY = "Remove the schedule or decay more slowly; one meant for epochs steps once an epoch."
FULL_STEPS = "Remove what shrinks or undoes the steps, such as clipping to a tiny norm."


class Remedy(NamedTuple):
    """The fields of a Suspicion that follow its evidence."""

    advice: str
    repair: Repair
    setting: str = ""


def sound_loop(recipe: Recipe) -> Recipe:
    """The repair for a fault in the order of events: a copy's loop has none."""
    return recipe


def plain_loop(run: TrainingRun) -> dict[str, str]:
    """A copy has no schedule and no clipping. Where that matters, it is part of the advice."""
    used = [group.optimizer for group in run.recipe.groups]
    for each in run.events.optimizers:
        if each.optimizer in used and each.total_rate < 0.1 * each.steps * each.peak_rates[0]:
            share = each.total_rate / each.steps / each.peak_rates[0]
            seen = f"On average, the schedule leaves {share:.1%} of the learning rate."
            return {"schedule": f"{seen} {SLOWER_DECAY}"}
    steps = min(run.course.updates // 5, run.trial_steps)
    if steps >= 10 and run.can_retrain and math.isclose(run.final, run.initial, rel_tol=0.1):
        with suppress(OutOfTime):
            if 3 * _distance(run) < _distance(run.retrained(run.recipe, steps)) < math.inf:
                seen = f"A plain loop moves the weights further in {steps} steps than yours in all."
                return {"clipping": f"{seen} {FULL_STEPS}"}
    return {}


def _distance(run: TrainingRun) -> float:
    return math.hypot(*(np.linalg.norm(run.end[x] - run.start[x]) for x in run.recipe.trained))


def rate_times(factor: float) -> Repair:
    return lambda recipe: recipe.scaled("lr", factor)


def new_rate(run: TrainingRun, factor: float) -> Remedy:
    verb = "Set" if run.is_copy else "Raise" if factor > 1 else "Lower"
    advice = f"{verb} the learning rate"
    if rate := run.recipe.rate:
        advice += f" to about {rate * factor:.2g}"
    if len({each.settings.get("lr") for each in run.recipe.groups if each.leaves}) > 1:
        advice += ", and the other rates in proportion"
    return Remedy(f"{advice}.", rate_times(factor), "lr")


def new_weights(run: TrainingRun, gain: float, keep: Sequence[Leaf] = ()) -> Remedy:
    drawn, advice = [each for each in run.anatomy.weights if each.leaf not in keep], ""
    if drawn:
        which = listed([each.leaf for each in drawn]) if keep else "the weights of every layer"
        advice = (
            f"Draw {which} at random around 0, with a deviation of {gain:.2g} / sqrt(fan_in), "
            "where fan_in is the number of a unit's inputs. "
        )
    gentle = ["the last layer"] * (not all(map(run.anatomy.is_hidden, drawn)))
    gentle += ["a recurrent layer"] * any(each.recurrent for each in drawn)
    if gentle and gain > GENTLE_GAIN:
        advice += f"In {' and '.join(gentle)}, use {GENTLE_GAIN} / sqrt(fan_in). "
    advice += "Start the biases at 0."
    return Remedy(advice, lambda recipe: recipe.redrawn(gain, keep), "weights")


def bare_output(run: TrainingRun) -> Remedy:
    """For a regression that ends in an activation."""

    def last(anatomy: Anatomy) -> dict[Step, Change]:
        return {through(anatomy.comparison.prediction): bypass} if anatomy.comparison else {}

    (step,) = last(run.anatomy)
    return Remedy(f"Remove the last {spelt(step)}.", lambda recipe: recipe.changed(last))


def raw_scores_to(loss: str, anatomy: Anatomy, binary: bool) -> str:
    """The advice to use a loss that brings its own sigmoid or softmax."""
    chain = anatomy.lead_up(anatomy.comparison.prediction) if anatomy.comparison else []
    last = next(filter(is_squashing, reversed(chain)), None)
    if last is None:
        return f"Give the raw scores to {loss}."
    return (
        f"Remove the last {spelt(last)}, and give the raw scores to {loss}. "
        + reading_probabilities(binary)
    )


def reading_probabilities(binary: bool) -> str:
    """A model that no longer ends in its activation breaks the lines that use its output too."""
    if binary:
        return "Wherever you read the output or compare it with 0.5, take its sigmoid first."
    return "Where you need probabilities, take their softmax; an argmax needs none."


def spelt(step: Step) -> str:
    """An op as a program writes it."""
    if step.kind is Power:
        return f"** {step.settings['exponent']:g}"
    return SOFTMAXES.get(step.kind) or activation(step) or step.name.lower()


def lines(steps: Sequence[Step]) -> str:
    numbers = sorted({step.place[1] for step in steps})
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
