"""One forward pass, written down so that it can be read, and run again with other weights."""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.aliases import writable
from nanograd.autograd.ops.shape.indexing import GetItem, SetItem
from nanograd.autograd.tensor import Tensor, unwrap, wrap
from nanograd.diagnostics.doctor.recording.history import Leaf, Step
from nanograd.errors import GraphError


class Derived(NamedTuple):
    """An untracked operand with a known origin, such as the mask in ``where(x > 0, x, 0)``.

    A replay with other weights needs another mask. The origin refers to tracked steps weakly,
    so that a detached hidden state does not keep every earlier pass alive.
    """

    origin: Step
    value: Array


#: Called in a replay with each step and its inputs. A result replaces the step's own.
Override = Callable[[Step, list[Tensor]], "Tensor | None"]


def constants(weights: Mapping[Leaf, Array]) -> dict[Leaf, Tensor]:
    return {leaf: wrap(array) for leaf, array in weights.items()}


def variables(weights: Mapping[Leaf, Array]) -> dict[Leaf, Tensor]:
    return {leaf: wrap(array).requires_grad_() for leaf, array in weights.items()}


class Program:
    """The steps that led to one loss, each after its operands."""

    def __init__(self, root: Step) -> None:
        self.root = root
        tracked = set(ordered(root))
        for step in tracked:
            if any(type(each) is Derived for each in step.operands):
                step.operands = [_resolved(each, step, tracked) for each in step.operands]
        self.steps = ordered(root)
        self.complete = not any(each is None for each in self.operands())

    def operands(self) -> Iterator[Any]:
        return (operand for step in self.steps for operand in step.operands)

    def constants(self) -> list[Array]:
        return [each for each in self.operands() if isinstance(each, np.ndarray)]

    @cached_property
    def leaves(self) -> list[Leaf]:
        others = Step | np.ndarray | None
        return list(dict.fromkeys(x for x in self.operands() if not isinstance(x, others)))

    @cached_property
    def users(self) -> dict[Any, list[Step]]:
        """For each step and leaf, the steps that take it in."""
        users = defaultdict(list)
        for step in self.steps:
            for operand in step.operands:
                if not isinstance(operand, np.ndarray):
                    users[operand].append(step)
        return users

    @cached_property
    def overwritten(self) -> dict[Step, Step]:
        """Each state of a tensor that is filled row by row, and the write that ends it."""
        found = {}
        for step in self.steps:
            if step.kind is SetItem and step is not self.root:
                *readers, last = self.users[step]
                if last.kind is SetItem and last.operands[0] is step:
                    if all(each.kind is GetItem for each in readers):
                        found[step] = last
        return found

    @cached_property
    def elements(self) -> int:
        """The numbers that a replay holds, apart from the weights."""
        arrays = {id(x): x.size for x in self.constants()}
        computed = (math.prod(step.shape) for step in self.steps if not step.kind.is_view)
        return sum(arrays.values()) + sum(computed)

    def value(self, weights: Mapping[Leaf, Array]) -> Array:
        """What the last step gives."""
        return unwrap(self.replay(constants(weights))[self.root])

    def replay(
        self,
        weights: Mapping[Leaf, Tensor],
        data: Callable[[Array], Array] | None = None,
        override: Override | None = None,
    ) -> dict[Any, Tensor]:
        """The value of every step. ``data`` is given each constant, and may return another.

        Keeping all N states of a tensor of N rows would take N^2 memory, so those that get
        :attr:`overwritten` pass their array on and read as zeros, unless ``override`` made them.
        """
        if not (self.complete and all(leaf in weights for leaf in self.leaves)):
            raise GraphError("Part of this pass was computed out of sight.")
        values: dict[Any, Tensor] = {leaf: weights[leaf] for leaf in self.leaves}
        reusers: set[Step] = set()
        passing = set(map(id, self.overwritten))
        for step in self.steps:
            inputs = [
                wrap(data(each) if data else each) if isinstance(each, np.ndarray) else values[each]
                for each in step.operands
            ]
            result = override(step, inputs) if override else None
            if result is None:
                result = _overwrite(step, *inputs) if step in reusers else step.run(*inputs)
                if step.kind is GetItem and id(step.operands[0]) in passing:
                    result = result.clone()  # a view would change with the next write
                if step in self.overwritten:
                    reusers.add(self.overwritten[step])
            values[step] = result
        return values


def _overwrite(step: Step, x: Tensor, *others: Tensor) -> Tensor:
    writable(x)
    result = step.run(x, *others, in_place=True)
    x.data = wrap(np.broadcast_to(x.dtype.type(0), x.shape))
    return result


def earlier(step: Step) -> Iterable[Step]:
    return (operand for operand in step.operands if isinstance(operand, Step))


def ordered(root: Step) -> list[Step]:
    """A depth-first search as a loop, since a recurrent network's graph is very deep."""
    order, seen, stack = [], {root}, [(root, iter(earlier(root)))]
    while stack:
        parent = next((each for each in stack[-1][1] if each not in seen), None)
        if parent is None:
            order.append(stack.pop()[0])
        else:
            seen.add(parent)
            stack.append((parent, iter(earlier(parent))))
    return order


def comes_from_graph(step: Step) -> bool:
    """Whether an untracked step was computed from a tracked result."""
    return any(
        isinstance(x, weakref.ref) or (isinstance(x, Derived) and comes_from_graph(x.origin))
        for x in step.operands
    )


def _resolved(operand: Any, user: Step, tracked: set[Step]) -> Any:
    if not isinstance(operand, Derived):
        return operand
    if all(source in tracked for source in _sources(operand.origin)):
        return _strengthened(operand.origin)
    user.inherited += (operand.value,)
    return operand.value


def _sources(step: Step) -> Iterator[Step | None]:
    """The tracked steps behind an untracked one, with None for each that is gone."""
    for operand in step.operands:
        if isinstance(operand, weakref.ref):
            yield operand()
        elif isinstance(operand, Derived):
            yield from _sources(operand.origin)


def _strengthened(step: Step) -> Step:
    for i, operand in enumerate(step.operands):
        if isinstance(operand, weakref.ref):
            step.operands[i] = operand()
        elif isinstance(operand, Derived):
            step.operands[i] = _strengthened(operand.origin)
    return step
