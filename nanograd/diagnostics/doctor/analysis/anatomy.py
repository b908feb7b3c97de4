"""Finding the parts of a network in a program: its layers, its input, its output, its targets.

Nothing here needs a Layer, so ``x @ w + b`` is understood as well as ``Dense``.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Op
from nanograd.autograd.ops.math.arithmetic import Add, Mul, Sub
from nanograd.autograd.ops.math.choice import Clamp, Extremum, Where
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.elementary import Sigmoid, Tanh
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.nn.activation import Relu
from nanograd.autograd.ops.nn.embedding import Lookup
from nanograd.autograd.ops.nn.image.conv import TransposedConvolution
from nanograd.autograd.ops.nn.loss.cross_entropy import CrossEntropy
from nanograd.autograd.ops.nn.loss.pairwise import (
    BinaryCrossEntropy,
    BinaryCrossEntropyWithLogits,
    Huber,
    MeanSquaredError,
)
from nanograd.autograd.ops.nn.recurrent import Recurrence
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.autograd.ops.shape.gather import Gather
from nanograd.autograd.ops.shape.indexing import GetItem
from nanograd.autograd.ops.shape.rearrange import Permute
from nanograd.diagnostics.doctor.recording.history import Leaf, Step
from nanograd.diagnostics.doctor.recording.program import Program, earlier

SELECTING = Trait.REARRANGES | Trait.SELECTS
#: The ops that meet the targets in a loss, and the kind of Comparison that each makes.
COMPARISONS: dict[type[Op], str] = {
    **dict.fromkeys([CrossEntropy, Gather, GetItem], "classes"),
    **dict.fromkeys([BinaryCrossEntropy, BinaryCrossEntropyWithLogits], "binary"),
    **dict.fromkeys([MeanSquaredError, Huber, Sub], "values"),
    Mul: "weights",
}
#: The ops that turn raw scores into probabilities, alone or as the first part of a loss.
TAKES_SCORES = (CrossEntropy, LogSoftmax, Softmax, BinaryCrossEntropyWithLogits, Sigmoid)
ACTIVATIONS: dict[type[Op], str] = {Relu: "relu", Tanh: "tanh", Sigmoid: "sigmoid"}


def through(operand: Any, traits: Trait = Trait.REARRANGES) -> Any:
    """What ``operand`` was before the ops with any of these traits."""
    while isinstance(operand, Step) and operand.has(traits):
        operand = operand.operands[0]
    return operand


def is_step(operand: Any, *kinds: type[Op]) -> bool:
    return isinstance(operand, Step) and operand.kind in kinds


def is_distribution(operand: Any) -> bool:
    """Whether this is data whose rows each sum to 1."""
    if not isinstance(operand, np.ndarray) or operand.ndim < 2 or operand.shape[-1] < 2:
        return False
    return bool(np.allclose(operand.sum(-1), 1, atol=1e-3))


def activation(step: Any) -> str | None:
    """ "relu", "tanh" or "sigmoid" if the step ends in one, however that was written."""
    if not isinstance(step, Step):
        return None
    if step.kind is Clamp and step.settings == {"low": 0, "high": np.inf}:
        return "relu"
    if step.kind in (Extremum, Where) and step.settings.get("name") != "minimum":
        zeros = [x for x in step.operands if isinstance(x, np.ndarray) and x.size == 1 and x == 0]
        condition = step.operands[0]
        if zeros and (step.kind is Extremum or is_step(condition, Logic)):
            compared = condition.operands if step.kind is Where else step.operands
            if any(x is y and isinstance(x, Step) for x in compared for y in step.operands):
                return "relu"
    return ACTIVATIONS.get(step.kind) or fused_activation(step)


def fused_activation(step: Step) -> str | None:
    """The activation that runs inside a layer's op. A user's op may mean anything by the word."""
    return step.settings.get("activation") if step.has(Trait.APPLIES_WEIGHTS) else None


class Weight(NamedTuple):
    """A matrix or a bank of filters, at one of the steps that use it."""

    leaf: Leaf
    step: Step
    input: Any
    unit_axis: int  # of the leaf: each position along it is one unit
    recurrent: bool = False

    @property
    def fan_in(self) -> int:
        return math.prod(self.leaf.shape) // max(self.leaf.shape[self.unit_axis], 1)

    def units(self, array: Array) -> Array:
        """The weight's values, with one row for each unit."""
        return np.moveaxis(array, self.unit_axis, 0).reshape(array.shape[self.unit_axis], -1)


class Comparison(NamedTuple):
    """Where the loss meets the right answers."""

    step: Step
    prediction: Step
    target: Array
    kind: str  # "classes", "binary", "values", or "weights" of a hand-written sum


class Anatomy:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.from_data: set[Step] = set()  # steps that depend on the batch
        self.from_leaves: set[Step] = set()
        self.takes_leaf: list[Step] = []  # where a parameter meets the batch
        # An input can be tracked too, as it is for a saliency map, or by mistake.
        trained = {x for x in program.leaves if x.declared or x.updates or x.optimizer}
        self.parameters = trained or set(program.leaves)
        for step in program.steps:
            if any(type(x) is Leaf or self.is_tracked(x) for x in step.operands):
                self.from_leaves.add(step)
            if any(map(self._is_data, step.operands)):
                self.from_data.add(step)
                # A single number is the loss, to which a penalty on the weights may be added.
                if step.shape and any(self._is_parameter(x) for x in step.operands):
                    self.takes_leaf.append(step)

    def is_tracked(self, operand: Any) -> bool:
        return isinstance(operand, Step) and operand in self.from_leaves

    def _is_data(self, operand: Any) -> bool:
        if isinstance(operand, np.ndarray):
            return operand.ndim > 0
        if type(operand) is Leaf:
            return operand not in self.parameters and len(operand.shape) > 1
        return isinstance(operand, Step) and operand in self.from_data

    def _is_parameter(self, operand: Any) -> bool:
        return (type(operand) is Leaf or self.is_tracked(operand)) and not self._is_data(operand)

    @cached_property
    def tail(self) -> set[Step]:
        """The loss function: the steps from which no further layer lies on the way to the root."""
        layers, inner = set(self.takes_leaf), set[Step]()
        for step in reversed(self.program.steps):
            if step in layers or step in inner:
                inner.update(earlier(step))
        return set(self.program.steps) - inner

    @cached_property
    def heads(self) -> list[Step]:
        """The last layers, whose results only the loss function takes in."""
        return [step for step in self.takes_leaf if step in self.tail]

    @cached_property
    def weights(self) -> list[Weight]:
        """Each weight at its first use, from the input to the output."""
        found: dict[Leaf, Weight] = {}
        for weight in self._every_use:
            first = found.setdefault(weight.leaf, weight)
            if first is not weight and not first.recurrent and self.is_tracked(weight.input):
                if first.step in self.behind(weight.step):
                    found[weight.leaf] = first._replace(recurrent=True)
        return list(found.values())

    def _weights_at(self, step: Step) -> list[Weight]:
        if step.kind is MatMul:
            places = [(1, 0, -1), (0, 1, 0)]
        elif step.kind is Recurrence:
            places = [(1, 0, 0), (2, 0, 0)]
        else:
            unit_axis = int(step.kind is TransposedConvolution)
            places = [(1, 0, unit_axis)] if step.has(Trait.APPLIES_WEIGHTS) else []
        found = []
        for own, other, axis in places:
            if self._is_data(step.operands[own]):
                continue  # rows that were looked up in a table are the input
            leaf = through(step.operands[own], SELECTING)
            if (
                type(leaf) is Leaf
                and len(leaf.shape) > 1
                and (leaf.declared or leaf.updates or own)
            ):
                if is_step(step.operands[own], Permute):
                    axis = -1 - axis
                found.append(Weight(leaf, step, step.operands[other], axis, recurrent=own == 2))
        return found

    def behind(self, step: Step, most: int = 200) -> set[Step]:
        """The nearest steps that ``step`` depends on."""
        found, queue = set[Step](), [step]
        for each in queue:
            queue += [x for x in earlier(each) if x not in found]
            found.update(earlier(each))
            if len(found) > most:
                break
        return found

    def is_hidden(self, weight: Weight) -> bool:
        """Whether another weight comes after this one."""
        return weight.step in self._feeding_weights

    @cached_property
    def _feeding_weights(self) -> set[Step]:
        later = {weight.step for weight in self.weights}
        feeding = set[Step]()
        for step in reversed(self.program.steps):
            if step in later or step in feeding:
                feeding.update(earlier(step))
        return feeding

    @cached_property
    def _every_use(self) -> list[Weight]:
        return [weight for step in self.program.steps for weight in self._weights_at(step)]

    @cached_property
    def _uses(self) -> dict[Step, Weight]:
        return {weight.step: weight for weight in self._every_use}

    def weight_before(self, step: Step) -> Weight | None:
        """The weight whose units ``step`` works on."""
        uses, queue = self._uses, [step]
        for each in queue:
            if each in uses:
                return uses[each]
            queue += list(earlier(each)) if len(queue) < 50 else []
        return None

    @cached_property
    def inputs(self) -> list[Array]:
        """The untracked arrays that the first layers take in, the largest first."""
        found: dict[int, Array] = {}
        for step in self.takes_leaf:
            if step.has(Trait.APPLIES_WEIGHTS) or step.kind is Recurrence:
                candidates = step.operands[:1]
            elif step.kind in (MatMul, Mul, Lookup, Add) or step.has(Trait.SELECTS | Trait.JOINS):
                candidates = step.operands
            else:
                candidates = step.operands[:1] if step.has(Trait.NORMALIZES) else []
            for operand in candidates:
                if isinstance(array := through(operand, SELECTING), np.ndarray) and array.ndim:
                    found[id(array)] = array
        for weight in self.weights:  # an input joined to a hidden state
            joined = isinstance(weight.input, Step) and weight.input.has(Trait.JOINS)
            for operand in weight.input.operands if joined else ():
                if isinstance(array := through(operand, SELECTING), np.ndarray):
                    found[id(array)] = array
        arrays = [x for x in found.values() if not any(x is state for state in self.states)]
        return sorted(arrays, key=lambda array: -array.size)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The loss function's first use of targets; a built-in loss before a hand-written one."""
        order = {"classes": 0, "binary": 0, "values": 1, "weights": 2}
        return min(self.comparisons, key=lambda each: order[each.kind], default=None)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [c for s in self.program.steps if s in self.tail and (c := self._compares(s))]

    def target_arrays(self, comparison: Comparison) -> list[Array]:
        """The data from which its targets were taken, by at most rearranging."""
        sources = (through(operand, SELECTING) for operand in comparison.step.operands)
        return [
            x for x in sources if isinstance(x, np.ndarray) and x.size == comparison.target.size
        ]

    def after(self, step: Step) -> list[Step]:
        """The steps that depend on ``step``, in order."""
        found = {step: None}
        for each in self.program.steps:
            if any(x in found for x in earlier(each)):
                found[each] = None
        return list(found)[1:]

    def lead_up(self, step: Step) -> list[Step]:
        """``step`` and those before it, back to a layer or to where two results meet."""
        found = [step]
        while step in self.tail and step not in self.heads:
            sources = [x for x in earlier(step) if self.is_tracked(x)]
            if len(sources) > 1:  # a mask does not count
                sources = [x for x in sources if x.kind.differentiable and x.kind is not Logic]
            if len(sources) != 1:
                break
            found.append(step := sources[0])
        return found

    @cached_property
    def states(self) -> list[Array]:
        """The hidden states that this pass took over from an earlier one."""
        if not any(weight.recurrent for weight in self.weights):
            return []
        inner = (step for step in self.program.steps if step not in self.tail)
        arrays = [x for step in inner for x in step.inherited if x.dtype.kind == "f"]
        sequences = [s.operands[0] for s in self.program.steps if s.kind is Recurrence]
        return [x for x in arrays if x.ndim > 1 and not any(x is through(y) for y in sequences)]

    @cached_property
    def seconds(self) -> float:
        """The cost of a step, estimated from the shapes. A clock would make reports vary."""
        products = sum(math.prod(w.step.shape) * w.fan_in * self._gates(w) for w in self._every_use)
        weights = sum(math.prod(leaf.shape) for leaf in self.program.leaves)
        steps, elements = len(self.program.steps), self.program.elements
        return 1e-4 + 3e-5 * steps + 3e-9 * (elements + weights) + 1e-10 * products

    @staticmethod
    def _gates(weight: Weight) -> int:
        return (
            weight.leaf.shape[0] // weight.step.shape[-1] if weight.step.kind is Recurrence else 1
        )

    def _compares(self, step: Step) -> Comparison | None:
        predictions = [x for x in step.operands if self.is_tracked(x) and x in self.from_data]
        if len(predictions) != 1 or step in self.heads:
            return None
        answers = [a for x in step.operands if (a := self._answers(x)) is not None]
        if not answers or (step.kind in (Sub, Mul) and not answers[-1].ndim):
            return None
        kind = COMPARISONS.get(step.kind)
        if kind == "classes" and answers[-1].dtype.kind not in "iu":
            return None
        if step.kind is GetItem and len(step.shape) > 1:
            return None  # it chooses examples
        users = [x for x in self.program.users[step] if x.kind is Mul]
        if step.kind is Sub and any(is_distribution(x) for user in users for x in user.operands):
            return None  # p * (log p - log q)
        return Comparison(step, predictions[0], answers[-1], kind) if kind else None

    def _answers(self, operand: Any) -> Array | None:
        """The operand's values, if it is data that was at most rearranged."""
        if isinstance(operand, np.ndarray):
            return operand
        if not isinstance(operand, Step) or not operand.has(SELECTING):
            return None
        source = self._answers(operand.operands[0]) if len(operand.operands) == 1 else None
        return None if source is None else operand.kind.on(source, **operand.settings)

    def factors(self) -> list[Array]:
        """The constants that multiply the terms of the loss, once it has met the targets."""
        later = self.after(self.comparison.step) if self.comparison else []
        operands = [x for step in later if step.kind is Mul for x in step.operands]
        return [found for x in operands if (found := self._answers(x)) is not None]

    def binary_labels(self) -> Array | None:
        """The t of a loss with two terms, weighted by t and by 1 - t, whatever their signs."""
        products = [step for step in self.program.steps if step in self.tail and step.kind is Mul]
        found = [a for s in products for x in s.operands if (a := self._answers(x)) is not None]
        found = [x for x in found if x.ndim and x.size == max(each.size for each in found)]
        if len(found) == 2 and found[0].shape == found[1].shape:
            for first, second in (1, 1), (-1, 1), (1, -1), (-1, -1):
                if np.allclose(first * found[0] + second * found[1], 1):
                    return first * found[0]
        return None


def dropouts(anatomy: Anatomy) -> dict[Step, float]:
    """The products with a random mask, each with the share of the values that it keeps."""
    found = {}
    for step in anatomy.program.steps:
        mask = step.operands[-1]
        if step.kind is Mul and isinstance(mask, np.ndarray) and mask.size >= 16:
            factor = float(mask.max())
            if factor > 1 and mask.min() == 0 and ((mask == 0) | (mask == factor)).all():
                if abs(mask.mean() - 1) < 4 * math.sqrt(factor / mask.size):
                    found[step] = 1 / factor
    return found
