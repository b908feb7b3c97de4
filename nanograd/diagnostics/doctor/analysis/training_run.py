"""One training, the user's or a copy's, with the measurements that the checks share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from nanograd.autograd.checking.record import Place
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.tensor import snapshot
from nanograd.diagnostics.doctor.analysis import loss_terms
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, dropouts
from nanograd.diagnostics.doctor.analysis.answers import Answers, Task, answers_of, joined, task_of
from nanograd.diagnostics.doctor.analysis.batches import MOST_ELEMENTS, Batches, pieces
from nanograd.diagnostics.doctor.analysis.edits import without_dropout
from nanograd.diagnostics.doctor.analysis.recipe import Recipe, Weights, groups_of
from nanograd.diagnostics.doctor.analysis.retraining import Budget, retrain
from nanograd.diagnostics.doctor.analysis.supervision import is_supervised
from nanograd.diagnostics.doctor.recording.events import Events
from nanograd.diagnostics.doctor.recording.history import Course, Objective
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.errors import NanogradError

# Losses, as shares of the loss that a constant answer has:
SOLVED = 0.1  # below this, whatever was done has worked
GOOD = 0.25  # below this, only a blatant fault is worth a trial
FAILING = 0.9  # above this, the input has been of next to no use

MOST_WEIGHTS = 5_000_000  # a trial holds about six arrays of this size


class TrainingRun:
    """``objective`` and ``events`` are always the user's; a copy has the rest for itself."""

    def __init__(
        self, events: Events, objective: Objective, budget: Budget, recipe: Recipe, course: Course
    ) -> None:
        self.events, self.objective, self.budget = events, objective, budget
        self.recipe, self.batches, self.course = recipe, recipe.batches, course
        self.start = self.end = recipe.start
        self.is_copy = course is not objective.course
        self.remembered: dict[object, object] = {}  # see trials.once

    @classmethod
    def recorded(cls, events: Events, objective: Objective, budget: Budget) -> TrainingRun:
        course, start = objective.course, objective.start
        programs = list(map(Program, objective.roots))
        if not programs and course.accident:
            programs, start = [Program(course.accident.root)], course.accident.weights
        if programs:
            budget.allow_for(objective.passes * Anatomy(programs[0]).seconds)
        if programs and programs[0].elements > MOST_ELEMENTS:
            programs = pieces(programs[0])
        # A run that was NaN from the first, or never took a step, has updated nothing.
        leaves = [x for x in start if x.updates or (x.optimizer and not objective.trained)]
        optimizers = [
            x for x in events.recorder.optimizers.values() if x.steps or not course.updates
        ]
        own = [x for x in optimizers if not set(x.leaves).isdisjoint(leaves)]
        accumulated = round((objective.passes - objective.wasted) / max(course.updates, 1))
        recipe = Recipe(
            Batches.of(programs),
            start,
            groups_of(own if objective.trained else own or optimizers[-1:], leaves),
            min(max(accumulated, 1), 16) if course.updates else 1,
        )
        run = cls(events, objective, budget, recipe, course)
        run.end = start | {
            leaf: snapshot(tensor).astype(start[leaf].dtype, copy=False)
            for leaf, tensor in objective.trained.items()
            if leaf in start and tensor.shape == start[leaf].shape
        }
        return run

    def retrained(self, recipe: Recipe, steps: int | None = None) -> TrainingRun:
        """A trial: a copy that is trained by another recipe."""
        steps = steps or self.trial_steps
        edits = min(steps, self.batches.count) * (recipe.batches is not self.batches)
        editing = 2e-5 * edits * len(self.program.steps)
        self.budget.spend(self.step_seconds * steps + self._sample_seconds + editing)
        course, end = retrain(recipe, steps)
        copy = self.seen_as(recipe, course)
        copy.end = end
        return copy

    def seen_as(self, recipe: Recipe, course: Course) -> TrainingRun:
        """The same weights, judged on the batches and the loss of another recipe."""
        run = TrainingRun(self.events, self.objective, self.budget, recipe, course)
        run.end, run.replayable, run.trial_steps = self.end, self.replayable, self.trial_steps
        if recipe.batches is self.batches:
            run.supervised, run.task, run.main_term = self.supervised, self.task, self.main_term
            run.yardstick = self.yardstick
        return run

    @cached_property
    def anatomy(self) -> Anatomy:
        return self.batches.get(0)

    @property
    def program(self) -> Program:
        return self.anatomy.program

    @property
    def optimizer_place(self) -> Place:
        """Where the optimizer was built, or else where the loop calls backward."""
        used = [group.optimizer for group in self.recipe.groups]
        optimizers = [
            x for x in self.events.optimizers if x.optimizer in used or not x.is_replayable
        ]
        return optimizers[0].built_at if optimizers else self.objective.backward_place

    # What can be afforded

    @property
    def step_seconds(self) -> float:
        return self.anatomy.seconds * self.recipe.passes_per_step

    @property
    def _sample_seconds(self) -> float:
        return len(self.batches.for_scoring) * self.anatomy.seconds / 2

    @cached_property
    def trial_steps(self) -> int:
        return int(np.clip(self.budget.total / 16 / self.step_seconds, 8, 150))

    def affordable(self, steps: int, share: float = 0.3) -> int:
        """As many of ``steps`` as a share of the remaining budget pays for."""
        return min(steps, max(self.trial_steps, int(share * self.budget.left / self.step_seconds)))

    @cached_property
    def is_too_large(self) -> bool:
        weights = sum(array.size for array in self.start.values())
        if self.program.elements > 4 * MOST_ELEMENTS or weights > MOST_WEIGHTS:
            return True
        return self.anatomy.seconds > self.budget.total / 8

    @cached_property
    def replayable(self) -> bool:
        if not self.batches.count or self.is_too_large:
            return False
        if any(
            x.dtype != self.end.get(leaf, x).dtype for leaf, x in self.objective.trained.items()
        ):
            return False
        try:
            replayed = float(self.program.value(self.start).sum())
        except NanogradError:
            return False
        seen = self.course.losses.first[:1] or [replayed]
        # A loss that sums over the examples is another loss on a piece of the batch.
        alike = 0.7 * abs(seen[0]) <= abs(replayed) <= 1.4 * abs(seen[0]) or replayed != replayed
        return alike and all(each.program.complete for each in self.batches)

    @property
    def can_retrain(self) -> bool:
        return self.replayable and bool(self.recipe.trained)

    # How far the loss has come

    @cached_property
    def supervised(self) -> bool:
        return bool(self.batches.count) and is_supervised(self.objective, self.batches)

    @cached_property
    def main_term(self) -> Batches:
        """The batches with only the term of the loss that is about the targets."""
        if len(loss_terms.terms(self.anatomy)) < 2:
            return self.batches
        return self.batches.edited(loss_terms.alone)

    def losses(self, weights: Weights, sample: Iterable[Anatomy] | None = None) -> Array:
        """On each batch of the sample."""
        try:
            return np.array(
                [a.program.value(weights).sum() for a in sample or self.main_term.sample]
            )
        except NanogradError:  # a batch's shapes depended on the weights
            return np.array([math.inf])

    @cached_property
    def initial(self) -> float:
        return finite_mean(
            self.losses(self.start) if self.replayable else self.course.losses.first[:3]
        )

    @cached_property
    def final_losses(self) -> Array:
        return self.losses(self.end) if self.replayable else np.array([math.inf])

    @cached_property
    def final(self) -> float:
        """The loss at the end: what the run saw or what its last weights give, if that is lower."""
        if self.course.accident:
            return math.inf
        replayed, losses = finite_mean(self.final_losses), self.course.losses
        if self.is_copy and len(self.batches.for_training) < self.batches.count:
            return replayed  # on batches that the copy has never seen
        return min(finite_mean(losses.ending()), replayed)

    @cached_property
    def constant_loss(self) -> float | None:
        """The loss of the best answer that ignores the input, where the targets differ."""
        if not (self.supervised and self.replayable and self.anatomy.heads and self._targets_vary):
            return None
        if self.main_term.constant_losses is None:
            self.budget.left -= min(0.08, 4 * self._sample_seconds)
            try:
                found = loss_terms.constant_losses(self.main_term.sample, self.start, 0.12)
            except NanogradError:
                return None
            self.main_term.constant_losses = found
        return finite_mean(self.main_term.constant_losses)

    @property
    def _targets_vary(self) -> bool:
        targets = [each.comparison.target for each in self.batches.sample if each.comparison]
        if len(targets) == 1 and self.batches.rows == 1:
            return False  # one example
        return any((x != targets[0].ravel()[:1]).any() for x in targets if x.size)

    @cached_property
    def chance(self) -> float | None:
        """That loss, if it is a fair yardstick."""
        value = self.constant_loss
        return value if value and 0 < value < math.inf else None

    @cached_property
    def yardstick(self) -> float:
        """The loss of a model that has learnt nothing."""
        comparison, blank = self.anatomy.comparison, 0.5
        if comparison and comparison.kind == "values":
            blank = finite_mean(comparison.target.ravel()[:1000].astype(float) ** 2)
        guesses = [x for x in (abs(self.initial), blank) if 0 < x < math.inf]
        return self.chance or max(guesses, default=1)

    @property
    def remaining(self) -> float:
        """The share of that loss which is left. It can be compared between different losses."""
        return self.final / self.yardstick

    @cached_property
    def diverged(self) -> bool:
        """Whether the loss, or the weights, grew out of all proportion."""
        losses, norms, accident = self.course.losses, self.course.norms, self.course.accident
        if not losses.count or not self.course.updates:
            return False
        if accident is None:
            usual = max(abs(self.initial), abs(losses.first[0]), self.yardstick)
            return self.final > (3 * usual if self.supervised else 1000 * max(usual, 1))
        then, now = (
            max(np.abs(x[np.isfinite(x)]).max(initial=0) for x in weights.values())
            for weights in (self.start, accident.weights)
        )
        grew = (
            losses.last[-1] > 10 * abs(losses.first[0]) and not norms.last[-1] < 3 * norms.first[0]
        )
        return bool(grew or now > 100 * max(then, 1))

    @cached_property
    def task(self) -> Task | None:
        return task_of(self.batches.sample) if self.supervised and self.replayable else None

    @cached_property
    def answers(self) -> Answers | None:
        """What the last weights say of the sample, with dropout off."""
        if self.task is None or self.course.accident:
            return None
        calm = (Anatomy(without_dropout(x)) if dropouts(x) else x for x in self.batches.sample)
        return joined(answers_of(self.task, each, self.end) for each in calm)

    def story(self) -> str:
        """What the loss did, in a sentence."""
        losses, accident = self.course.losses, self.course.accident
        if not losses.count:
            return "The loss was never finite."
        text = f"The loss began at {losses.first[0]:.3g}"
        if losses.highest > 2 * max(losses.first[0], 0 if accident else self.final) > 0:
            text += f", rose as high as {losses.highest:.3g},"
        if accident:
            return f"{text} and was no longer finite in step {accident.number}."
        text += f" and ended near {self.final:.3g} after {self.course.updates} steps"
        constant = (
            f"; always giving the same answer scores {self.chance:.3g}" if self.chance else ""
        )
        return f"{text}{constant}."


def finite_mean(values: Array | list[float]) -> float:
    mean = float(np.mean(values, dtype=float)) if len(values) else math.inf
    return mean if math.isfinite(mean) else math.inf
