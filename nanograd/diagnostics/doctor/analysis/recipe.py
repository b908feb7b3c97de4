"""All that decides how a training goes. A repair turns one recipe into another."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.arithmetic import Mul
from nanograd.autograd.tensor import wrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.batches import Batches
from nanograd.diagnostics.doctor.analysis.edits import Change, edited
from nanograd.diagnostics.doctor.recording.history import Leaf, OptimizerRecord, Step
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.optimizer import SGD, Adam, Optimizer

Weights = Mapping[Leaf, Array]
GENTLE_GAIN = 0.6  # the deviation of a new layer's weights, times sqrt(fan_in)


class Group(NamedTuple):
    """Parameters that are updated alike."""

    optimizer: Optimizer  # only its rule is used
    settings: dict[str, Any]
    leaves: list[Leaf]


@dataclass(frozen=True, eq=False)
class Recipe:
    batches: Batches
    start: Weights
    groups: Sequence[Group]  # none if the rule of the update is unknown
    passes_per_step: int = 1
    max_norm: float | None = None

    @property
    def rate(self) -> float | None:
        """The learning rate; the highest that was used, if there was a schedule."""
        return self.groups[0].settings.get("lr") if self.groups else None

    @property
    def trained(self) -> list[Leaf]:
        return [leaf for group in self.groups for leaf in group.leaves]

    def edited(self, edit: Callable[[Anatomy], Program]) -> Recipe:
        return replace(self, batches=self.batches.edited(edit))

    def changed(self, find: Callable[[Anatomy], Mapping[Step, Change]]) -> Recipe:
        """With the changes that ``find`` gives for each batch."""
        return self.edited(lambda each: edited(each.program.root, find(each)))

    def with_data(self, find: Callable[[Anatomy], Callable[[Array], Any]]) -> Recipe:
        return self.edited(lambda each: edited(each.program.root, data=find(each)))

    def scaled(self, setting: str, factor: float) -> Recipe:
        """With a setting of the optimizer, such as "lr", multiplied."""
        groups = [
            each._replace(settings=each.settings | {setting: each.settings[setting] * factor})
            if setting in each.settings
            else each
            for each in self.groups
        ]
        return replace(self, groups=groups)

    def training(self, leaves: Sequence[Leaf]) -> Recipe:
        """With these parameters added to the first group."""
        if not self.groups:
            return self
        first, *others = self.groups
        new = [leaf for leaf in leaves if leaf not in self.trained and leaf in self.start]
        return replace(self, groups=[first._replace(leaves=first.leaves + new), *others])

    def redrawn(self, gain: float, keep: Sequence[Leaf] = ()) -> Recipe:
        """With new weights of deviation gain / sqrt(fan_in), and biases of 0."""
        anatomy, stream = self.batches.get(0), np.random.default_rng(0)
        weights = dict(self.start)
        for leaf in anatomy.parameters:
            if np.squeeze(weights[leaf]).ndim <= 1:
                uses = anatomy.program.users[leaf]
                if all(step.kind is not Mul and not step.has(Trait.NORMALIZES) for step in uses):
                    weights[leaf] = np.zeros_like(weights[leaf])
        for weight in anatomy.weights:
            hidden = anatomy.is_hidden(weight) and not weight.recurrent
            deviation = (gain if hidden else min(gain, GENTLE_GAIN)) / math.sqrt(weight.fan_in)
            draws = stream.standard_normal(weight.leaf.shape, np.float32) * deviation
            weights[weight.leaf] = draws.astype(weights[weight.leaf].dtype, copy=False)
        return replace(self, start=weights | {leaf: self.start[leaf] for leaf in keep})


Repair = Callable[[Recipe], Recipe]


def groups_of(optimizers: Sequence[OptimizerRecord], leaves: Sequence[Leaf]) -> list[Group]:
    """How the loop updates ``leaves``. Groups that hold none of them come last, and are empty."""
    ids = {id(leaf.tensor()): leaf for leaf in leaves}
    groups = []
    for record in optimizers:
        for group, peak in zip(record.optimizer.param_groups, record.peak_rates, strict=False):
            own = [ids[id(each)] for each in group["params"] if id(each) in ids]
            settings: dict[str, Any] = group | {
                "params": [],
                "lr": peak if record.steps else group.get("lr", 0),
            }
            if record.is_replayable:
                groups.append(Group(record.optimizer, settings, own))
    covered = {leaf for group in groups for leaf in group.leaves}
    if by_hand := _hand_written([leaf for leaf in leaves if leaf not in covered]):
        # An optimizer of the user's own has a rate, and advice about another would be of no use.
        owners = {x.optimizer.optimizer for x in by_hand.leaves if x.optimizer and x.updates}
        rates = [each.param_groups[0].get("lr", 0) for each in owners if not hasattr(each, "rule")]
        groups += [by_hand] * all(
            math.isclose(x, by_hand.settings["lr"], rel_tol=0.2) for x in rates
        )
    return sorted(groups, key=lambda group: not group.leaves)


def _hand_written(leaves: list[Leaf]) -> Group | None:
    """The optimizer whose first two steps would have been the loop's own."""
    trails = [x.trail for x in leaves if len(x.trail) > 1 and x.trail[-1][0].shape == x.shape]
    if not trails:
        return None

    def joined(update: int, part: int) -> Array:
        thinned = [each[update][part].ravel()[:: each[0][0].size // 9973 + 1] for each in trails]
        return np.concatenate(thinned, dtype=float)

    def group(kind: type[Optimizer], **settings: Any) -> Group:
        optimizer = kind([wrap(np.zeros(1)).requires_grad_()], **settings)
        return Group(optimizer, optimizer.param_groups[0], [x for x in leaves if x.updates])

    change, gradient = joined(1, 0) - joined(0, 0), joined(0, 1)
    along, steepness, distance = change @ gradient, gradient @ gradient, change @ change
    if not (0 < steepness < math.inf and distance < math.inf):
        return None
    parallel = along**2 / (steepness * distance) if distance else 1
    sizes = [float(np.abs(each[1][0] - each[0][0]).max(initial=0)) for each in trails]
    if parallel < 0.95 and along < 0 and max(sizes) < 1.2 * min(sizes):
        return group(Adam, lr=max(sizes))  # its first step moves every weight equally far
    rate, momentum = float(-along / steepness), 0.0
    if distance and all(len(each) > 2 for each in trails):
        # What the second gradient does not explain of the second change is left from the first.
        left = joined(2, 0) - joined(1, 0) + rate * joined(1, 1)
        momentum = float(left @ change / distance)
        if np.linalg.norm(left - momentum * change) > np.linalg.norm(rate * joined(1, 1)):
            return None
    momentum = momentum if 0.1 < momentum < 1 else 0
    return (
        group(SGD, lr=abs(rate), momentum=momentum, maximize=rate < 0) if parallel > 0.5 else None
    )
