"""The backward half of the recorder: which gradients were computed, and what became of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.dtypes import Array
from nanograd.autograd.op import Op
from nanograd.autograd.tensor import Tensor
from nanograd.diagnostics.doctor.anatomy import Anatomy
from nanograd.diagnostics.doctor.notes import NoteTaker
from nanograd.diagnostics.doctor.places import Place, here
from nanograd.diagnostics.doctor.program import Derived, Program, Step
from nanograd.diagnostics.doctor.records import Accident, Leaf, Move, Objective, OptimizerRecord
from nanograd.optimizer.base import Optimizer

FEWEST_PASSES, MOST_PASSES = 4, 100  # remembered for each objective, as MOST_BYTES allows
MOST_BYTES = 12 << 20
STEP_BYTES = 600  # about what one Step takes
MOST_OBJECTIVES = 12  # and optimizers; a sweep over many models forgets the oldest
MOST_LABELS = 32  # batches of them


class Recorder(NoteTaker):
    def __init__(self) -> None:
        super().__init__()
        self.objectives: dict[tuple[Place, int], Objective] = {}
        self.optimizers: dict[int, OptimizerRecord] = {}
        self.latest: Objective | None = None
        self.stepping: OptimizerRecord | None = None
        self.walked: Sequence[Op] = ()
        self.written_in = -1  # the round of the latest update

    def objective(self, place: Place, leaves: Sequence[Leaf]) -> Objective:
        key = place, min(leaf.serial for leaf in leaves)
        # Taken out and put back, so that the dict stays in order of last use.
        objective = self.objectives.pop(key) if key in self.objectives else Objective(place)
        self.objectives[key] = objective
        if len(self.objectives) > MOST_OBJECTIVES:
            oldest = self.objectives.pop(next(iter(self.objectives)))
            oldest.trained, oldest.start, oldest.roots, oldest.accident = {}, {}, [], None
        return objective

    def backward_started(self, roots: Sequence[Tensor], ops: Sequence[Op]) -> None:
        self.walked = ops

    def backward_ran(self, roots: Sequence[Tensor], grads: dict[Any, Any], stored: bool) -> None:
        ops, self.walked = self.walked, ()
        found = {x: grad for x, grad in grads.items() if isinstance(x, Tensor)}
        steps = [step for op in ops if (step := vars(op).get(self.key))]
        for step in steps:
            if step.site:
                step.site.feeds_loss = True
        if any(isinstance(grad, Tensor) for grad in grads.values()):  # create_graph=True
            if not stored:
                for x in found:
                    self.leaf(x).probed = True
                return
            found = {x: grad._array for x, grad in found.items()}
        root = roots[0]._node and vars(roots[0]._node).get(self.key)
        if root and found:
            self._follow_replacements(root, steps, list(found))
            arrays = {self.leaf(x): grad for x, grad in found.items()}
            objective = self.latest = self._record_pass(root, arrays, stored)
            objective.sites = {step.site for step in steps if step.site}
            if objective.accident is None:
                _remember(objective, root, steps)
                _measure(objective, root, roots[0]._array, arrays)
            objective.passes += 1
        for op in ops:
            if op.saved is None:  # the graph is spent, and a loss kept in a list must stay small
                vars(op).pop(self.key, None)
        self.round, self.fed_back = self.round + 1, False

    def _follow_replacements(self, root: Step, steps: list[Step], tensors: list[Tensor]) -> None:
        """``w = (w - lr * g).detach().requires_grad_()`` makes a new tensor of one parameter."""
        before, new = self.latest, [self.leaf(x) for x in tensors]
        if not before or before.place != root.place or any(x.gradients or x.declared for x in new):
            return
        if [x.shape for x in new] == [x.shape for x in before.leaves]:
            heirs = dict(zip(new, before.leaves, strict=True))
            for step in steps:
                step.operands = [heirs.get(x, x) if type(x) is Leaf else x for x in step.operands]
            for leaf, tensor in zip(before.leaves, tensors, strict=True):
                self.adopt(leaf, tensor)
                self._record_update(leaf, tensor)

    def _record_pass(self, root: Step, grads: dict[Leaf, Array], stored: bool) -> Objective:
        leaves = list(grads)
        objective = self.objective(root.place, leaves)
        if not objective.passes:
            objective.backward_place = here()
        cleared, contested, newcomer = stored, False, None
        for leaf, grad in grads.items():
            tensor = leaf.tensor()
            assert tensor is not None
            if tensor._grad is None or not stored or _looks_zero(tensor._grad._array):
                leaf.spent = False
            else:
                cleared = False
            contested |= leaf.objective is not objective and leaf.objective is not None
            if leaf.declared and not leaf.gradients:
                newcomer = leaf
            if leaf.updates < 2 and not (leaf.optimizer and leaf.optimizer.steps):
                _learn_rule(leaf, tensor, grad)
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
        # A careful loop looks at its loss, and stops before backward if that is NaN.
        root = tensor._node and tensor._array.size == 1 and vars(tensor._node).get(self.key)
        if root and not math.isfinite(tensor._array.item()):
            if self.latest is None or any(place == root.place for place, _ in self.objectives):
                if (program := Program(root)).leaves:
                    _record_accident(self.objective(root.place, program.leaves), program)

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
            record.leaves = [self.leaf(parameter) for parameter in optimizer.parameters()]
            for leaf in record.leaves:
                leaf.optimizer = record
        return record

    def step_started(self, optimizer: Optimizer) -> None:
        record = self.stepping = self._optimizer(optimizer)
        if not record.steps:
            record.place = here()
        record.steps += 1
        if not (gradients := optimizer.gradients()):
            record.idle_steps += 1
        elif record.last_pass == self.round:
            record.repeated_steps += 1
        else:
            record.gathered_steps += self.leaf(next(iter(gradients))).assigned
        rates = [group.get("lr", 0.0) for group in optimizer.param_groups]
        record.peak_rates = list(map(max, rates, record.peak_rates))
        record.rising, record.rate, record.last_pass = rates[0] > record.rate, rates[0], self.round

    def step_ran(self, optimizer: Optimizer) -> None:
        self.stepping = None

    def tensor_written(self, tensor: Tensor) -> None:
        leaf = self.leaves.get(id(tensor))
        if leaf is None:
            vars(tensor).pop(self.key, None)  # its origin no longer explains it
        elif self.stepping:
            leaf.optimizer = self.stepping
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
        if not objective.updated:
            objective.updated, objective.updates = True, objective.updates + 1
        if leaf.model:
            leaf.model.trained = True
            for site in objective.sites:
                if site.model is leaf.model:
                    site.updates = max(site.updates, min(site.calls, objective.updates))


def _looks_zero(grad: Array) -> bool:
    """Whether ``zero_()`` has been here, from a few hundred elements."""
    return not grad.reshape(-1)[:: grad.size // 256 | 1].any()


def _weights(leaves: Sequence[Leaf]) -> dict[Leaf, Array]:
    """The present values. A write copies an array that is held here, so this is a snapshot."""
    return {leaf: x._array for leaf in leaves if (x := leaf.tensor()) is not None}


def _remember(objective: Objective, root: Step, steps: list[Step]) -> None:
    """Keep the first passes whole, and the targets of a thinning sample of the others."""
    passes = objective.passes
    if passes < FEWEST_PASSES or (passes < MOST_PASSES and objective.held_bytes < MOST_BYTES):
        objective.roots.append(root)
        operands = [x for step in steps for x in step.operands]
        new = _weights([x for x in operands if type(x) is Leaf and x not in objective.start])
        objective.start.update(new)
        objective.held_bytes += STEP_BYTES * len(steps)
        for x in *operands, *new.values():
            x = x.value if type(x) is Derived else x
            if type(x) is np.ndarray:
                owner = x.base if type(x.base) is np.ndarray else x  # a slice holds the whole
                if id(owner) not in objective.held:
                    objective.held.add(id(owner))
                    objective.held_bytes += owner.nbytes if passes else 0  # the loop has it too
    elif passes % objective.label_spacing == 0:
        comparison = Anatomy(Program(root)).comparison
        if comparison and comparison.target.size <= 4096:
            objective.labels.append(comparison.target.copy())
        if not objective.labels or len(objective.labels) == MOST_LABELS:
            objective.labels = objective.labels[::2]
            objective.label_spacing *= 2


def _measure(objective: Objective, root: Step, loss: Array, grads: dict[Leaf, Array]) -> None:
    value = loss.item() if loss.size == 1 else float(loss.sum())
    rows = kernels.statistics([*grads.values()]).tolist()
    if math.isfinite(value) and not any(nans or infinities for *_, nans, infinities in rows):
        objective.losses.add(value)
        objective.norms.add(math.sqrt(sum(row[0] for row in rows)))
    else:
        _record_accident(objective, Program(root))


def _record_accident(objective: Objective, program: Program) -> None:
    if objective.accident is None:
        objective.accident = Accident(program, _weights(program.leaves), objective.passes + 1)


def _learn_rule(leaf: Leaf, tensor: Tensor, grad: Array) -> None:
    """Compare a parameter's first hand-written update with the gradient that it had."""
    if not leaf.updates:
        held = tensor._grad is not None and leaf.first_gradient is not None
        with np.errstate(all="ignore"):
            leaf.first_gradient = leaf.first_gradient + grad if held else grad
    elif leaf.first_gradient is not None and leaf.objective and leaf in leaf.objective.start:
        if tensor.shape == leaf.first_gradient.shape:
            with np.errstate(all="ignore"):
                change = (tensor._array.astype(float) - leaf.objective.start[leaf]).ravel()
                first = leaf.first_gradient.astype(float).ravel()
                sums = (change * first).sum(), (first**2).sum(), (change**2).sum()
                leaf.first_move = Move._make(map(float, (*sums, np.abs(change).max(initial=0))))
        leaf.first_gradient = None
