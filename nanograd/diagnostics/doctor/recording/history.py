"""What the doctor keeps about a run. None of it grows with the number of steps.

A record's ``COUNTS`` are the numbers that move on by themselves in a routine: see routine.py.
"""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nanograd.autograd.checking.record import NOWHERE, OpRecord, Place
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.ops.shape.indexing import SetItem
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ErrorCode, GraphError
from nanograd.layer.core.layer import Layer
from nanograd.optimizer.base import Optimizer


class Step(OpRecord):
    """The record of an op, and where in a model it ran.

    An operand is an earlier Step, the Leaf of a tracked tensor, an array that did not depend on
    one, or None if it was computed out of sight.
    """

    layer: str | None = None  # the innermost layer that was running
    site: Site | None = None  # the call of a model that it was part of
    differentiated = False  # whether a backward pass went through it
    inherited: tuple[Array, ...] = ()  # those operands that an earlier pass computed
    chain_bytes = 0  # held by the longest chain of untracked steps that ends here

    def but(self, operands: list[Any] | None = None, **settings: Any) -> Step:
        """A copy with other operands or settings."""
        step = Step.__new__(Step)
        step.__dict__.update(self.__dict__)
        step.operands = list(self.operands) if operands is None else operands
        step.settings = self.settings | settings
        return step

    def run(self, *inputs: Tensor, in_place: bool = False) -> Tensor:
        settings = self.settings
        if self.kind is SetItem:  # whether the loop could reuse its array says nothing of a replay
            settings = settings | {"in_place": in_place}
        try:
            return self.kind.apply(*inputs, **settings)
        except Exception as error:  # a shape depended on the weights, or a user's op objects
            raise GraphError(f"{self.name} cannot be replayed on these inputs.") from error


@dataclass(eq=False, slots=True)
class Leaf:
    """A tensor that gradients can end in: a parameter, or now and then an input."""

    COUNTS = "uses", "last_use", "gradients", "updates", "stale_updates"

    tensor: weakref.ref[Tensor]
    shape: tuple[int, ...]
    declared: bool  # a Parameter, or a tensor that watch was given
    place: Place = NOWHERE  # its first use
    name: str = ""
    layer: str = ""
    model: Model | None = None
    looks_new: bool = True  # whether its first values could be a new layer's
    serial: int = field(default_factory=itertools.count().__next__)

    uses: int = 0  # rounds of the loop in which an op took it in, before its first gradient
    last_use: int = -1
    cut: Place = NOWHERE  # where a result computed from it first left the graph
    probed: bool = False  # a derivative with respect to it became part of a loss
    gradients: int = 0
    objective: Objective | None = None  # the source of its latest gradient
    fresh: bool = False  # it has a gradient that no update has used yet
    spent: bool = False  # its .grad holds a gradient that an update has used
    assigned: bool = False  # its .grad was set since the latest backward pass
    updates: int = 0
    stale_updates: int = 0
    optimizer: OptimizerRecord | None = None
    #: Its values and gradient at each of its first hand-written updates, which show the rule.
    trail: list[tuple[Array, Array]] = field(default_factory=list)


def listed(leaves: Sequence[Leaf]) -> str:
    names = [leaf.name for leaf in leaves]
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


@dataclass(eq=False, slots=True)
class OptimizerRecord:
    COUNTS = "steps", "idle_steps", "repeated_steps", "gathered_steps", "last_pass"

    optimizer: Optimizer
    leaves: list[Leaf]
    place: Place  # of its step() or, until there is one, its zero_grad()
    steps: int = 0
    idle_steps: int = 0  # with no gradient to use
    repeated_steps: int = 0  # with no backward pass since the one before
    gathered_steps: int = 0  # with gradients that the loop had put together itself
    last_pass: int = -1
    peak_rates: list[float] = field(default_factory=list)  # one for each group
    rate: float = 0.0  # the first group's latest
    total_rate: float = 0.0  # and its sum over the steps
    rising: bool = False  # whether the latest step raised it

    @property
    def built_at(self) -> Place:
        return getattr(self.optimizer, "built_at", self.place)  # a subclass may skip our __init__

    @property
    def is_frozen(self) -> bool:
        """Whether none of its parameters ever had a gradient, or could have."""
        tensors = (leaf.tensor() for leaf in self.leaves)
        untracked = not any(x is None or x.requires_grad for x in tensors)
        return untracked and not any(leaf.gradients for leaf in self.leaves)

    @property
    def is_replayable(self) -> bool:
        """Whether it has a rule. Otherwise its updates count as written by hand."""
        return hasattr(self.optimizer, "rule")


@dataclass(eq=False, slots=True)
class Model:
    """A layer that was called from outside any other."""

    COUNTS = ("updated_in",)

    layer: weakref.ref[Layer]
    name: str
    names: dict[int, str]  # of the layers inside, by id
    trained: bool = False
    updated_in: int = -1  # the round of its latest update
    sites: dict[Any, Site] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Site:
    """A line that calls a model, in one mode."""

    COUNTS = "calls", "late_calls", "rounds", "last_round", "updates"

    model: Model
    place: Place
    training: bool
    sensitive: str | None = None  # the first layer that read its mode, and found this one
    calls: int = 0
    late_calls: int = 0  # after the model's first update
    rounds: int = 0  # rounds of the loop in which it was given a new input
    last_round: int = -1
    last_input: bytes | None = None
    repeats: int = 0
    resampled: bool = False  # called again and again on one input, as Monte Carlo dropout does
    feeds_loss: bool = False
    updates: int = 0  # of the model, by gradients that came through this call


class Curve:
    """A series of any length: its start, its end, and the means of even stretches between."""

    KEPT = 256

    def __init__(self) -> None:
        self.count = 0
        self.first: list[float] = []
        self.last: deque[float] = deque(maxlen=self.KEPT)
        self.means: list[float] = []
        self.stretch, self._total = 1, 0.0
        self.lowest, self.highest = float("inf"), float("-inf")

    def add(self, value: float) -> None:
        self.count += 1
        if self.count <= self.KEPT:
            self.first.append(value)
        self.last.append(value)
        if not self.lowest <= value <= self.highest:
            self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        self._total += value
        if self.count % self.stretch == 0:
            self.means.append(self._total / self.stretch)
            self._total = 0.0
            if len(self.means) == self.KEPT:
                pairs = zip(self.means[::2], self.means[1::2], strict=True)
                self.means, self.stretch = [(a + b) / 2 for a, b in pairs], 2 * self.stretch

    def ending(self) -> list[float]:
        """The last fifth of the values, as far as they are kept."""
        return list(self.last)[-max(self.count // 5, 1) :]


class Accident(NamedTuple):
    """The first pass whose loss or gradient was not finite."""

    root: Step
    weights: dict[Leaf, Array]
    number: int


@dataclass(eq=False, slots=True)
class Course:
    """How a training went, be it the user's or that of a copy."""

    COUNTS = ("updates",)

    losses: Curve = field(default_factory=Curve)  # up to the accident
    norms: Curve = field(default_factory=Curve)  # of the whole gradient
    accident: Accident | None = None
    updates: int = 0


class Crash(NamedTuple):
    """The exception that ended a run. Its traceback holds every local variable, and is not kept."""

    kind: type[Exception]
    code: ErrorCode | None
    message: str
    place: Place


@dataclass(eq=False, slots=True)
class Loaded:
    """A batch of inputs and labels from a data loader."""

    inputs: Array
    labels: Array | None
    shuffled: bool
    labels_used: list[bool]  # gets an entry when the loop does anything with them


@dataclass(eq=False, slots=True)
class Objective:
    """One loss of one set of parameters, followed through the run. A GAN has two."""

    COUNTS = "wasted", "newcomers", "last_pass", "interleaved", "contested", "feedback"

    place: Place  # where the loss is computed
    backward_place: Place = NOWHERE
    passes: int = 0
    size: int = 0  # the number of weights
    course: Course = field(default_factory=Course)

    roots: list[Step] = field(default_factory=list)  # of the first passes, with their batches
    held: set[int] = field(default_factory=set)  # the ids of the arrays in those
    held_bytes: int = 0
    held_steps: int = 0
    latest: Step | None = None  # the root of the latest pass
    loaded: Loaded | None = None  # what a data loader gave for the first pass
    start: dict[Leaf, Array] = field(default_factory=dict)  # the weights that they began with
    labels: list[Array] = field(default_factory=list)  # the targets of evenly spaced later passes
    label_spacing: int = 32

    leaves: list[Leaf] = field(default_factory=list)  # reached by the latest pass
    sites: set[Site] = field(default_factory=set)  # that it went through
    trained: dict[Leaf, Tensor] = field(default_factory=dict)  # kept alive for the report
    updated: bool = False  # since the latest pass
    wasted: int = 0  # passes whose gradients were cleared before any update
    newcomers: int = 0  # passes that reached a Parameter never seen before
    newcomer: Leaf | None = None
    last_pass: int = -1  # counted over all objectives
    interleaved: int = 0  # passes that came after another objective's
    contested: int = 0  # passes after another objective had reached the same parameters
    feedback: int = 0  # passes whose data a trained model had computed

    def mostly(self, count: int) -> bool:
        return count > self.passes / 4


#: The times that something must happen before it counts as what the loop does.
HABIT = 3
STEP_BYTES = 600  # about what one Step takes
