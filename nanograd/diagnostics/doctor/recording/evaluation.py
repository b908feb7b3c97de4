"""Recording the passes that train nothing: validation, testing, and the scores made from them.

Such a pass has no graph, so it is written down here: from the first op that takes in a trained
parameter, to the point where its result meets the labels or leaves for Python.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.checking.record import Place, here, user_stack
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.methods.aliases import Detach, memory_of
from nanograd.autograd.op import Op
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.reduce import Extreme, Mean, Sum
from nanograd.autograd.tensor import Tensor, snapshot, unwrap
from nanograd.diagnostics.doctor.analysis.anatomy import COMPARISONS
from nanograd.diagnostics.doctor.recording.history import STEP_BYTES, Leaf, Loaded, Step
from nanograd.diagnostics.doctor.recording.program import Derived, ordered

MOST_BYTES = 4 << 20  # for each sample, for each chain of steps, and for the open ends
MOST_SAMPLES, MOST_PASSES = 12, 256
MOST_ROUNDS = 8  # with one pass a round, several rounds make a sample


class Pass(NamedTuple):
    root: Step
    round: int
    loaded: Loaded | None  # the latest batch from a data loader
    size: int  # in bytes


@dataclass(eq=False)
class Sample:
    """Evenly spaced passes of the latest evaluation that ended at one line."""

    place: Place
    read: bool  # whether the results left for Python or NumPy
    passes: list[Pass] = field(default_factory=list)
    round: int = -1
    seen: int = 0
    spacing: int = 1


class EvaluationRecorder:
    def __init__(self, key: str, leaves: dict[int, Leaf]) -> None:
        self.key, self.leaves = key, leaves  # those of the recorder of tracked passes
        self.round = 0
        self.samples: dict[Any, Sample] = {}
        #: The latest untracked results by their memory, with their steps and their sizes.
        self.ends: dict[int, list[tuple[weakref.ref[Tensor], Step, int]]] = {}
        self.end_bytes = 0
        self.newest: tuple[int, Step] | None = None  # an op's first input by id, and its step
        self.loaded: Loaded | None = None
        self.unused: dict[int, tuple[weakref.ref[Tensor], list[bool]]] = {}  # labels, by id

    def begin_round(self, round: int) -> None:
        self.round = round
        self.ends, self.end_bytes, self.newest, self.loaded = {}, 0, None, None

    def batch_loaded(self, batch: Any, shuffled: bool) -> None:
        parts = batch if isinstance(batch, tuple | list) else [batch]
        self.loaded = None
        if 0 < len(parts) <= 2 and all(isinstance(part, Tensor) for part in parts):
            labels = snapshot(parts[1]) if parts[1:] else None
            self.loaded = Loaded(snapshot(parts[0]), labels, shuffled, [])
            if parts[1:]:
                unused, key = self.unused, id(parts[1])
                alive = weakref.ref(parts[1], lambda _: unused.pop(key, None))
                unused[key] = alive, self.loaded.labels_used

    def used(self, tensors: Iterable[Tensor]) -> None:
        for x in tensors:
            if entry := self.unused.pop(id(x), None):
                entry[1].append(True)

    def step_of(self, x: Tensor) -> Step | None:
        if x.grad_fn is not None:
            step: Step | None = vars(x.grad_fn).get(self.key)
            return step
        ends = self.ends.get(id(memory_of(x)), ())
        return next((step for tensor, step, _ in reversed(ends) if tensor() is x), None)

    def follows(self, x: Tensor) -> bool:
        return bool(self.ends) and self.step_of(x) is not None

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> Step | None:
        """The step of an untracked op, if it begins or continues a pass."""
        self.newest, shape = None, unwrap(output).shape
        known: list[Any] = [self.step_of(x) or self._trained(x) for x in inputs]
        steps = [each for each in known if type(each) is Step]
        if not (any(step.shape for step in steps) or _applies(op, known, shape)):
            return None
        operands = [each or snapshot(x) for each, x in zip(known, inputs, strict=True)]
        arrays = [x for x in operands if type(x) is np.ndarray]
        step, size = Step(op, operands, shape, here()), sum(x.nbytes for x in arrays) + STEP_BYTES
        # The batch itself is not counted: it may be a whole test set, which the loop holds too.
        if chains := [each.chain_bytes for each in steps]:
            step.chain_bytes = max(chains) + (size if max(chains) else STEP_BYTES)
        if steps and arrays and _compares(step, arrays):
            self._sample(step, read=False)
        if step.chain_bytes < MOST_BYTES:  # a sampling loop would go on for ever
            # What detach returns is about to move to the memory of its input.
            self._open_end(
                output, memory_of(inputs[0] if step.kind is Detach else output), step, size
            )
            self.newest = id(inputs[0]), step
        return step

    def _trained(self, x: Tensor) -> Leaf | None:
        leaf = self.leaves.get(id(x))
        return leaf if leaf and leaf.updates else None

    def _open_end(self, x: Tensor, memory: object, step: Step, size: int) -> None:
        key = id(memory)
        alike = self.ends[key] = self.ends.pop(key, [])  # the dict stays in order of age
        alike.append((weakref.ref(x), step, size))
        self.end_bytes += size
        if len(alike) > MOST_PASSES:
            self.end_bytes -= alike.pop(0)[2]
        while self.end_bytes > MOST_BYTES and len(self.ends) > 8:
            self._close_ends(next(iter(self.ends)))

    def _close_ends(self, key: int) -> None:
        self.end_bytes -= sum(size for _, _, size in self.ends.pop(key, ()))

    def tensor_written(self, x: Tensor) -> None:
        """``relu_`` and ``+=`` run an op on ``x``, and then write its result there."""
        if self.ends:
            self._close_ends(id(memory_of(x)))
            newest, self.newest = self.newest, None
            if newest and newest[0] == id(x) and newest[1].shape == x.shape:
                if newest[1].kind.differentiable and newest[1].has(Trait.ELEMENTWISE):
                    self._open_end(x, memory_of(x), newest[1], 0)

    def keep(self, x: Tensor, read: bool = False) -> None:
        """``x`` is a model's output, or is leaving for Python."""
        if (self.ends or x.requires_grad) and (step := self.step_of(x)):
            self._sample(step, read)

    def _sample(self, root: Step, read: bool) -> None:
        # One function may evaluate several data sets, and its callers tell them apart.
        key = root.kind, read, *user_stack(4)
        sample = self.samples.pop(key) if key in self.samples else Sample(here(), read)
        self.samples[key] = sample
        if len(self.samples) > MOST_SAMPLES:
            del self.samples[next(iter(self.samples))]
        if sample.round != self.round:
            sample.passes = sample.passes[1 - MOST_ROUNDS :] if sample.seen == 1 else []
            sample.round, sample.seen, sample.spacing = self.round, 0, 1
        if sample.seen % sample.spacing == 0:
            sample.passes.append(Pass(root, self.round, self.loaded, _size(root)))
            passes = sample.passes
            if len(passes) > MOST_PASSES or sum(each.size for each in passes[1:]) > MOST_BYTES:
                sample.passes, sample.spacing = passes[::2], 2 * sample.spacing
        sample.seen += 1


def _applies(op: Op, known: list[Any], shape: tuple[int, ...]) -> bool:
    """Whether an op puts a trained parameter to work, and does not update or measure it."""
    leaves = [each for each in known if type(each) is Leaf]
    if not leaves or isinstance(op, Detach | Sum | Mean | Extreme):
        return False
    return Trait.ELEMENTWISE not in op.traits or math.prod(shape) > math.prod(leaves[0].shape)


def _compares(step: Step, arrays: list[np.ndarray]) -> bool:
    if step.kind is Logic:
        return step.settings["name"] == "equal" and bool(arrays[-1].ndim)
    return COMPARISONS.get(step.kind, "weights") != "weights" and bool(arrays[-1].ndim)


def _size(root: Step) -> int:
    steps = ordered(root)
    operands = (x.value if type(x) is Derived else x for step in steps for x in step.operands)
    return STEP_BYTES * len(steps) + sum(x.nbytes for x in operands if type(x) is np.ndarray)
