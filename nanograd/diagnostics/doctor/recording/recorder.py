"""The backward half of the recorder: which gradients were computed, and what became of them."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.checking.record import Place, here
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.aliases import memory_of
from nanograd.autograd.op import Op
from nanograd.autograd.ops.shape.indexing import GetItem
from nanograd.autograd.tensor import Tensor, snapshot, unwrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.recording.forward import ForwardRecorder
from nanograd.diagnostics.doctor.recording.history import (
    STEP_BYTES,
    Accident,
    Course,
    Leaf,
    Objective,
    OptimizerRecord,
    Step,
)
from nanograd.diagnostics.doctor.recording.program import Derived, Program
from nanograd.kernels.quiet import quietly
from nanograd.optimizer.base import Optimizer

# What is remembered of each objective. The first pass always is.
MOST_PASSES, MOST_STEPS, MOST_BYTES = 400, 12_000, 32 << 20
MOST_OBJECTIVES = 12  # and optimizers; a sweep over many models forgets the oldest
SMALL_MODEL = 20_000  # weights; up to here, measuring every gradient costs next to nothing
MOST_LABELS = 32  # batches of them


class _UnderWay(threading.local):
    """The backward pass or optimizer step that one thread is in the middle of."""

    walked: Sequence[Op] = ()
    stepping: OptimizerRecord | None = None
    stepped: Leaf | None = None  # the latest that the optimizer wrote to


class Recorder(ForwardRecorder):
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

    def stop(self) -> None:
        super().stop()
        self._release_notes()

    def _release_notes(self) -> None:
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
            _remember(objective, root, steps)
            if objective.course.accident is None:
                _measure(objective, root, unwrap(roots[0]), list(found.values()))
            objective.passes += 1
        self.round, self.fed_back = self.round + 1, False
        self._release_notes()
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
                _record_accident(self.objective(_line_of(root), program.leaves), program)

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
        record = self.now.stepping = self._optimizer(optimizer)
        if not record.steps:
            record.place = here()
        record.steps += 1
        rates = [group.get("lr", 0.0) for group in optimizer.param_groups]
        record.total_rate += rates[0]
        if rates != record.peak_rates:
            record.peak_rates = list(map(max, rates, record.peak_rates))
        record.rising, record.rate, self.now.stepped = rates[0] > record.rate, rates[0], None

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


def _weights(leaves: Sequence[Leaf]) -> dict[Leaf, Array]:
    return {leaf: snapshot(x) for leaf in leaves if (x := leaf.tensor()) is not None}


def _remember(objective: Objective, root: Step, steps: list[Step]) -> None:
    """Keep the first passes whole, and the targets of a thinning sample of the others."""
    passes, before = objective.passes, objective.latest
    if before and before is not root and passes > len(objective.roots):
        if not (objective.course.accident and objective.course.accident.root is before):
            before.operands = [None]  # or `total += loss` would keep every batch
    objective.latest = root if before or not passes else None
    if passes == len(objective.roots) < MOST_PASSES and objective.held_steps < MOST_STEPS:
        operands = [x for step in steps for x in step.operands]
        new = _weights([x for x in operands if type(x) is Leaf and x not in objective.start])
        size = STEP_BYTES * len(steps)
        for x in *operands, *new.values():
            x = x.value if type(x) is Derived else x
            if type(x) is np.ndarray:
                owner = x.base if type(x.base) is np.ndarray else x  # a slice holds the whole
                if id(owner) not in objective.held:
                    objective.held.add(id(owner))
                    size += owner.nbytes if passes else 0
        if objective.held_bytes + size < MOST_BYTES or not passes:
            objective.roots.append(root)
            objective.start.update(new)
            objective.held_bytes += size
            objective.held_steps += len(steps)
        elif size > MOST_BYTES / 2:
            objective.latest = None  # too large to keep another, now or later
    elif passes % objective.label_spacing == 0:
        comparison = Anatomy(Program(root)).comparison
        if comparison and comparison.target.size <= 4096:
            objective.labels.append(comparison.target.copy())
        if not objective.labels or len(objective.labels) == MOST_LABELS:
            objective.labels = objective.labels[::2]
            objective.label_spacing *= 2


def _measure(objective: Objective, root: Step, loss: Array, grads: list[Array]) -> None:
    value, first = (
        loss.item() if loss.size == 1 else float(loss.sum()),
        objective.course.losses.first,
    )
    passes = objective.passes
    whole = passes < 4 or passes % 32 == 0 or not abs(value) < 2 * abs(first[0])
    if whole or objective.size < SMALL_MODEL:
        objective.size = sum(each.size for each in grads)
        rows = kernels.statistics(grads).tolist()
        finite = math.isfinite(value) and not any(row[3] or row[4] for row in rows)
        if finite:
            objective.course.norms.add(math.sqrt(sum([row[0] for row in rows])))
    else:
        # A NaN spreads to the layers before it, so the first one's bias shows it too.
        probe = grads[-1] if grads[-1].size <= SMALL_MODEL else grads[-1][0]
        finite = bool(np.isfinite(probe).all())
    if finite:
        objective.course.losses.add(value)
    else:
        _record_accident(objective, Program(root))


def _record_accident(objective: Objective, program: Program) -> None:
    if objective.course.accident is None:
        number = max(leaf.updates for leaf in program.leaves) + 1
        objective.course.accident = Accident(program.root, _weights(program.leaves), number)
        lines = defaultdict(list)  # only a model's first calls know their exact lines
        for step in Program(objective.roots[0]).steps if objective.roots else ():
            lines[step.site, step.layer, step.kind].append(step.place)
        for step in program.steps:
            if step.site and (known := lines[step.site, step.layer, step.kind]):
                step.place = known.pop(0)


def _extend_trail(leaf: Leaf, tensor: Tensor, grad: Array) -> None:
    if len(leaf.trail) > leaf.updates:  # another pass before the same update
        earlier = leaf.trail.pop()[1]
        if tensor.grad is not None and earlier.shape == grad.shape:
            grad = quietly(np.add, earlier, grad)
    leaf.trail.append((snapshot(tensor), grad))
