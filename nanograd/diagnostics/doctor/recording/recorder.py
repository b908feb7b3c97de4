"""The backward half of the recorder: which gradients were computed, and what became of them."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd.autograd.checking.record import Place, here
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.aliases import memory_of
from nanograd.autograd.op import Op
from nanograd.autograd.ops.shape.indexing import GetItem
from nanograd.autograd.tensor import Tensor, snapshot, unwrap
from nanograd.diagnostics.doctor.recording import passes
from nanograd.diagnostics.doctor.recording.forward import ForwardRecorder
from nanograd.diagnostics.doctor.recording.history import (
    Course,
    Leaf,
    Objective,
    OptimizerRecord,
    Step,
)
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.kernels.quiet import quietly
from nanograd.optimizer.base import Optimizer

MOST_OBJECTIVES = 12  # and optimizers; a sweep over many models forgets the oldest


class _UnderWay(threading.local):
    """The backward pass or optimizer step that one thread is in the middle of."""

    walked: Sequence[Op] = ()
    stepping: OptimizerRecord | None = None
    stepped: Leaf | None = None  # the latest that the optimizer wrote to


class Recorder(ForwardRecorder):
    COUNTS = ("written_in",)

    def __init__(self) -> None:
        super().__init__()
        self.objectives: dict[tuple[Place, int], Objective] = {}
        self.optimizers: dict[int, OptimizerRecord] = {}
        self.latest: Objective | None = None
        self.now = _UnderWay()
        self.spent: Sequence[Op] = ()  # those of the latest backward pass
        self.sharing: dict[int, list[Leaf]] | None = None  # this round's fresh leaves, by memory
        self.written_in = -1  # the round of the latest update
        self.indexed_result = False  # whether the latest square brackets were on a tracked result

    def objective(self, place: Place, leaves: Sequence[Leaf]) -> Objective:
        key = place, min([leaf.serial for leaf in leaves])
        # Taken out and put back, so that the dict stays in order of last use.
        objective = self.objectives.pop(key) if key in self.objectives else Objective(place)
        self.objectives[key] = objective
        if len(self.objectives) > MOST_OBJECTIVES:
            oldest = self.objectives.pop(next(iter(self.objectives)))
            oldest.trained, oldest.start, oldest.roots = {}, {}, []
            oldest.latest, oldest.loaded, oldest.course = None, None, Course()
        return objective

    def release_notes(self) -> None:
        """A loss kept in a list must stay small. Until now, the loop could score the pass."""
        for op in reversed(self.spent):
            source = op.parents[0]
            if op.saved is None or (
                op.is_view and isinstance(source, Op) and self.key not in vars(source)
            ):
                op.__dict__.pop(self.key, None)
        self.spent = ()
        self.evaluations.begin_round(self.round)

    def op_started(self, op: Op, inputs: Sequence[Tensor]) -> None:
        if self.evaluations.unused:
            self.evaluations.used(inputs)
        if type(op) is GetItem:
            self.indexed_result = not inputs[0].is_leaf

    def backward_started(self, roots: Sequence[Tensor], ops: Sequence[Op]) -> None:
        self.now.walked = ops

    def backward_ran(self, roots: Sequence[Tensor], grads: dict[Any, Any], stored: bool) -> None:
        ops, self.now.walked = self.now.walked, ()
        key, found = self.key, {x: grad for x, grad in grads.items() if isinstance(x, Tensor)}
        steps = [step for op in ops if (step := op.__dict__.get(key))]
        sites = {step.site for step in steps if step.site}
        for step in steps:
            step.differentiated = True
        for site in sites:
            site.feeds_loss = True
        if isinstance(next(iter(grads.values()), None), Tensor):  # create_graph=True
            if not stored:
                for x in found:
                    self.leaf(x).probed = True
                return
            found = {x: unwrap(grad) for x, grad in found.items()}
        root = roots[0].grad_fn and roots[0].grad_fn.__dict__.get(key)
        if root and found:
            leaves = self._leaves(root, steps, list(found))
            arrays = dict(zip(leaves, found.values(), strict=True))
            objective = self.latest = self._record_pass(root, arrays, stored)
            objective.sites = sites
            if not objective.passes:
                objective.loaded = self.evaluations.loaded
            passes.remember(objective, root, steps)
            if not passes.measure(objective, unwrap(roots[0]), list(found.values())):
                passes.record_accident(objective, Program(root))
            objective.passes += 1
        self.round, self.fed_back = self.round + 1, False
        self.release_notes()
        self.copies, self.sharing, self.spent = {}, None, ops

    def _leaves(self, root: Step, steps: list[Step], tensors: list[Tensor]) -> list[Leaf]:
        """``w = (w - lr * g).detach().requires_grad_()`` makes a new tensor of the same leaf."""
        before, new = self.latest, list(map(self.leaf, tensors))
        if new[0].gradients or not before or before.place != _line_of(root):
            return new
        if any(x.gradients or x.declared for x in new) or _shapes(new) != _shapes(before.leaves):
            return new
        heirs = dict(zip(new, before.leaves, strict=True))
        for step in steps:
            step.operands = [heirs.get(x, x) if type(x) is Leaf else x for x in step.operands]
        for leaf, tensor in zip(before.leaves, tensors, strict=True):
            self.adopt(leaf, tensor)
            self._record_update(leaf, tensor)
        return before.leaves

    def _record_pass(self, root: Step, grads: dict[Leaf, Array], stored: bool) -> Objective:
        leaves = list(grads)
        objective = self.objective(_line_of(root), leaves)
        if not objective.passes:
            objective.backward_place = here()
        cleared, contested, newcomer = stored, False, None
        for leaf, grad in grads.items():
            tensor = leaf.tensor()
            assert tensor is not None
            if tensor.grad is None or not stored or _looks_zero(unwrap(tensor.grad)):
                leaf.spent = False
            else:
                cleared = False
            contested |= leaf.objective is not objective and leaf.objective is not None
            if leaf.declared and not leaf.gradients:
                newcomer = leaf
            record = leaf.optimizer
            if leaf.updates < 3 and not (record and record.steps and record.is_replayable):
                _extend_trail(leaf, tensor, grad)
            leaf.gradients += 1
            leaf.objective, leaf.fresh, leaf.assigned = objective, True, False
        if objective.passes:
            objective.wasted += cleared and self.written_in <= objective.last_pass
            objective.contested += contested
            objective.interleaved += self.latest is not objective
            if newcomer:
                objective.newcomers, objective.newcomer = objective.newcomers + 1, newcomer
        objective.feedback += self.fed_back
        objective.leaves, objective.updated, objective.last_pass = leaves, False, self.round
        return objective

    def value_read(self, tensor: Tensor) -> None:
        super().value_read(tensor)
        root = tensor.grad_fn and vars(tensor.grad_fn).get(self.key)
        if root and root.differentiated:
            return
        self.evaluations.used([tensor])
        if not root or (self.latest and all(at != _line_of(root) for at, _ in self.objectives)):
            if root or unwrap(tensor).size > 1:
                self.evaluations.keep(tensor, read=True)
        # A careful loop looks at its loss, and stops before backward if that is NaN.
        elif unwrap(tensor).size == 1 and not math.isfinite(unwrap(tensor).item()):
            if (program := Program(root)).leaves:
                passes.record_accident(self.objective(_line_of(root), program.leaves), program)

    def gradient_cleared(self, tensor: Tensor) -> None:
        if leaf := self.leaves.get(id(tensor)):
            leaf.assigned = True

    def zero_grad_started(self, optimizer: Optimizer) -> None:
        self._optimizer(optimizer)

    def _optimizer(self, optimizer: Optimizer) -> OptimizerRecord:
        record = self.optimizers.get(id(optimizer))
        if record is None:
            record = self.optimizers[id(optimizer)] = OptimizerRecord(optimizer, [], here())
            if len(self.optimizers) > MOST_OBJECTIVES:
                for leaf in self.optimizers.pop(next(iter(self.optimizers))).leaves:
                    leaf.optimizer = None
        if len(record.peak_rates) != len(optimizer.param_groups):
            record.peak_rates = [0.0] * len(optimizer.param_groups)
            record.leaves = [self.leaf(parameter) for parameter in Optimizer.parameters(optimizer)]
            for leaf in record.leaves:
                leaf.optimizer = record
        return record

    def step_started(self, optimizer: Optimizer) -> None:
        self.count_step(optimizer)
        self.note_rates(optimizer)

    def count_step(self, optimizer: Optimizer) -> None:
        record = self.now.stepping = self._optimizer(optimizer)
        if not record.steps:
            record.place = here()
        record.steps, self.now.stepped = record.steps + 1, None

    def note_rates(self, optimizer: Optimizer) -> None:
        record = self.optimizers[id(optimizer)]
        rates = [group.get("lr", 0.0) for group in optimizer.param_groups]
        record.total_rate += rates[0]
        if rates != record.peak_rates:
            record.peak_rates = list(map(max, rates, record.peak_rates))
        record.rising, record.rate = rates[0] > record.rate, rates[0]

    def step_ran(self, optimizer: Optimizer) -> None:
        record, self.now.stepping = self.now.stepping, None
        if record:
            if self.now.stepped is None:
                record.idle_steps += 1
            elif record.last_pass == self.round:
                record.repeated_steps += 1
            else:
                record.gathered_steps += self.now.stepped.assigned
            record.last_pass = self.round

    def tensor_written(self, tensor: Tensor) -> None:
        leaf = self.leaves.get(id(tensor))
        if leaf is not None:
            return self._leaf_written(leaf, tensor)
        self.forget_values(tensor)
        if self.sharing is None:
            self.sharing = {}
            for each in list(self.leaves.values()):
                if each.fresh and (x := each.tensor()) is not None:
                    self.sharing.setdefault(id(memory_of(x)), []).append(each)
        for leaf in self.sharing.pop(id(memory := memory_of(tensor)), ()):  # as in p.data -= step
            if (x := leaf.tensor()) is not None and memory_of(x) is memory:
                self._leaf_written(leaf, x)

    def _leaf_written(self, leaf: Leaf, tensor: Tensor) -> None:
        if self.now.stepping:
            leaf.optimizer, self.now.stepped = self.now.stepping, leaf
            self._record_update(leaf, tensor)
        elif not (leaf.optimizer and leaf.optimizer.steps):  # or else it is clipping, or the like
            self._record_update(leaf, tensor)

    def _record_update(self, leaf: Leaf, tensor: Tensor) -> None:
        objective = leaf.objective
        if objective is None or not leaf.fresh:
            return
        leaf.updates += 1
        leaf.stale_updates += leaf.spent
        leaf.fresh, leaf.spent, self.written_in = False, True, self.round
        objective.trained[leaf] = tensor
        if leaf.model and leaf.model.updated_in != self.round:
            leaf.model.trained, leaf.model.updated_in = True, self.round
            for site in objective.sites:
                site.updates += site.model is leaf.model
        if not objective.updated:
            objective.updated = True
            objective.course.updates += 1


def _line_of(root: Step) -> Place:
    """Where a loss is computed. A loss layer's inner lines are known only for its first calls."""
    return root.site.place if root.site else root.place


def _shapes(leaves: list[Leaf]) -> list[tuple[int, ...]]:
    return [leaf.shape for leaf in leaves]


def _looks_zero(grad: Array) -> bool:
    """Whether ``zero_()`` has been here, from a few hundred elements."""
    return not grad.reshape(-1)[:: grad.size // 256 | 1].any()


def _extend_trail(leaf: Leaf, tensor: Tensor, grad: Array) -> None:
    if len(leaf.trail) > leaf.updates:  # another pass before the same update
        earlier = leaf.trail.pop()[1]
        if tensor.grad is not None and earlier.shape == grad.shape:
            grad = quietly(np.add, earlier, grad)
    leaf.trail.append((snapshot(tensor), grad))
