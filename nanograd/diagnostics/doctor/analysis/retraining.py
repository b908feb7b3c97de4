"""Training a copy by a recipe, within a budget of time."""

from __future__ import annotations

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Callable

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.tensor import Tensor, snapshot
from nanograd.diagnostics.clipping import clip_gradients
from nanograd.diagnostics.doctor.analysis.recipe import Group, Recipe, Weights
from nanograd.diagnostics.doctor.recording.history import Accident, Course, Leaf
from nanograd.diagnostics.doctor.recording.program import variables
from nanograd.diagnostics.statistics import gradient_norm
from nanograd.optimizer import Optimizer


class OutOfTime(Exception):
    """The budget does not cover an experiment."""


class Budget:
    """Seconds for finding a cause, as estimated from the shapes. Repairs get half as much again."""

    LEAST, MOST = 2.6, 30.0

    def __init__(self, progress: Callable[[], object]) -> None:
        self.total = self.left = self.LEAST
        self.progress = progress

    def allow_for(self, run_seconds: float) -> None:
        """A long run can wait longer for its report."""
        total = min(max(self.total, 0.4 * run_seconds), self.MOST)
        self.total, self.left = total, self.left + total - self.total

    def spend(self, seconds: float) -> None:
        if seconds > self.left:
            raise OutOfTime
        self.left -= seconds
        self.progress()


def retrain(recipe: Recipe, steps: int) -> tuple[Course, Weights]:
    """How it went, and the last weights."""
    tensors, batches, course = variables(recipe.start), recipe.batches, Course()
    parameters = [tensors[leaf] for leaf in recipe.trained]
    for leaf in tensors.keys() - set(recipe.trained):
        tensors[leaf].requires_grad_(False)
    optimizers = [_optimizer(group, tensors) for group in recipe.groups if group.leaves]
    programs = (batches.get(i).program for i in itertools.cycle(batches.for_training))
    for _ in range(steps):
        for program in itertools.islice(programs, recipe.passes_per_step):
            loss = program.replay(tensors)[program.root].sum()
            if not math.isfinite(loss.item()):
                course.accident = Accident(program.root, _arrays(tensors), course.updates + 1)
                return course, course.accident.weights
            course.losses.add(loss.item())
            loss.backward()
        if recipe.max_norm:
            course.norms.add(clip_gradients(parameters, recipe.max_norm))
        elif course.updates % 16 == 0:
            course.norms.add(gradient_norm(parameters))
        for optimizer in optimizers:
            Optimizer.step(optimizer)  # a subclass's own step might do anything
        for parameter in parameters:
            parameter.grad = None
        course.updates += 1
    return course, _arrays(tensors)


def _arrays(tensors: dict[Leaf, Tensor]) -> dict[Leaf, Array]:
    return {leaf: snapshot(tensor) for leaf, tensor in tensors.items()}


def _optimizer(group: Group, tensors: dict[Leaf, Tensor]) -> Optimizer:
    optimizer = copy.copy(group.optimizer)
    optimizer.param_groups = [group.settings | {"params": [tensors[x] for x in group.leaves]}]
    optimizer.state = defaultdict(dict)
    return optimizer
