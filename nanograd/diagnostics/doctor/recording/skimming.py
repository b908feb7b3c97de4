"""Sparing the recorder the rounds of a loop that do just what the one before did.

Each event is boiled down to a sign, and once a few rounds have had the same signs, the skimmer only
checks them off. It still measures each pass, and jots down enough to write it out in full. At the
first sign that differs, or a value that is not finite, the recorder catches up and hears all again.

Each line that a skimmed round runs through shows in the speed of a small model.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from nanograd.autograd.checking.record import here
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.modes import state
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import Op
from nanograd.autograd.ops.shape.indexing import GetItem
from nanograd.autograd.tensor import Tensor, snapshot, unwrap
from nanograd.diagnostics.doctor.recording import passes
from nanograd.diagnostics.doctor.recording.recorder import Recorder
from nanograd.diagnostics.doctor.recording.routine import (
    Counts,
    Jottings,
    Routine,
    can_skim,
    census,
)
from nanograd.layer.core.layer import Layer, in_training
from nanograd.optimizer.base import Optimizer

MOST_EVENTS = 10_000  # in a round that is compared with the next


def _put_off_if_usual(event: str) -> Callable[..., None]:
    """For an event that the recorder can just as well hear later."""

    def hear(self: Skimmer, subject: Any) -> None:
        sign = event, self.leaves.get(id(subject)) or self.optimizers.get(id(subject))
        if next(self.to_come, None) == sign:
            self.put_off.append((event, subject))
        else:
            getattr(self.told(sign), event)(subject)

    return hear


class Skimmer(Observer):
    """Stands between one thread and the recorder."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.leaves, self.optimizers = recorder, recorder.leaves, recorder.optimizers
        self.alone = True  # whether no other thread has used the recorder
        self.lock = threading.RLock()  # after one has, they take turns
        self.signs, self.earlier_signs = (deque[Any](maxlen=MOST_EVENTS) for _ in range(2))
        self.sites = deque[Any](maxlen=MOST_EVENTS)  # of this round's calls of models
        self.counts: Counts | None = None  # after the latest round, if that was a repetition
        self.routine: Routine | None = None
        self.to_come: Iterator[Any] = iter(())  # the signs of the rest of its round
        self.layers: list[Layer] = []  # those that are running
        self.walked: Sequence[Op] = ()
        # What has been skimmed of this round, and of the pass before it:
        self.put_off: list[tuple[str, Any]] = []
        self.calls = 0  # of models
        self.jottings: Jottings = []
        self.data: list[Array] = []
        self.previous: tuple[Jottings, list[Array], Sequence[Op], Op] | None = None

    def start(self) -> Self:
        self.layers = self.recorder.calls.layers  # the very list that it keeps for this thread
        return super().start()

    def stop(self) -> None:
        super().stop()
        self.catch_up()

    def told(self, sign: Any) -> Recorder:
        """The recorder, ready for an event that is not the next of a routine."""
        if self.routine:
            self.catch_up()
        self.signs.append(sign)
        return self.recorder

    # The forward pass

    def layer_entered(self, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self.layers:
            sign = here(), in_training(layer), state.grad_enabled, id(layer)
            if next(self.to_come, None) == sign:
                self.calls += 1
            else:
                self.told(sign)
        if self.routine:
            self.layers.append(layer)
        else:
            self.recorder.layer_entered(layer, args, kwargs)
            if len(self.layers) == 1:
                self.sites.append(self.recorder.calls.site)

    def layer_left(self, layer: Layer, output: Any) -> None:
        if self.routine:
            self.layers.pop()
        else:
            self.recorder.layer_left(layer, output)

    def op_started(self, op: Op, inputs: Sequence[Tensor]) -> None:
        if not self.routine or type(op) is GetItem:  # which may be about to fail
            self.recorder.op_started(op, inputs)

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        needs = op.needs
        sign = type(op), needs, id(self.layers[-1]) if self.layers else here()
        if next(self.to_come, None) != sign:
            self.told(sign).op_ran(op, inputs, output)
        elif True in needs:
            if False in needs:
                for x in inputs:
                    if not x.requires_grad:
                        self.data.append(snapshot(x))
            self.jottings.append((op, unwrap(output).shape, self.calls, sign[2]))

    def value_read(self, tensor: Tensor) -> None:
        if self.routine:  # all that matters is a loss that is no longer finite, before backward
            if not self.jottings or tensor.numel() != 1 or math.isfinite(unwrap(tensor).item()):
                return
            self.catch_up()
        self.recorder.value_read(tensor)

    def mode_read(self, layer: Layer) -> None:
        self.recorder.mode_read(layer)

    def follows(self, tensor: Tensor) -> bool:
        return self.recorder.follows(tensor)

    def keeps_old_values(self, tensor: Tensor) -> bool:
        return self.recorder.keeps_old_values(tensor)

    # Between the passes

    note_batch = _put_off_if_usual("note_batch")
    zero_grad_started = _put_off_if_usual("zero_grad_started")
    gradient_cleared = _put_off_if_usual("gradient_cleared")
    count_step = _put_off_if_usual("count_step")
    tensor_written = _put_off_if_usual("tensor_written")
    step_ran = _put_off_if_usual("step_ran")

    def batch_loaded(self, batch: Any, shuffled: bool) -> None:
        self.note_batch((batch, shuffled))

    def step_started(self, optimizer: Optimizer) -> None:
        self.count_step(optimizer)
        self.recorder.note_rates(optimizer)  # now, as a schedule is about to change them

    # The backward pass, which ends a round

    def backward_started(self, roots: Sequence[Tensor], ops: Sequence[Op]) -> None:
        self.walked, self.previous = ops, None

    def backward_ran(self, roots: Sequence[Tensor], grads: dict[Any, Any], stored: bool) -> None:
        routine, ops, self.walked = self.routine, self.walked, ()
        sign = [*map(self.leaves.get, map(id, grads))], len(ops), stored
        if (
            routine
            and next(self.to_come, None) == sign
            and self.jottings
            and self.jottings[0][0].order <= ops[-1].order  # the whole graph is of this round
            and passes.measure(routine.objective, unwrap(roots[0]), [*grads.values()])
        ):
            self.previous = self.jottings, self.data, ops, roots[0].grad_fn
            routine.add_pass(*self.previous)
            self.put_off, self.calls, self.jottings, self.data = [], 0, [], []
            self.to_come = iter(routine.signs if self.alone else ())
        else:
            self._record_pass(sign, ops, roots, grads, stored)

    def _record_pass(
        self, sign: Any, ops: Sequence[Op], roots: Sequence[Tensor], grads: Any, stored: bool
    ) -> None:
        recorder = self.told(sign)
        repeated = self.alone and len(self.signs) < MOST_EVENTS and self.signs == self.earlier_signs
        repeated = repeated and not self.layers and can_skim(recorder, ops, grads)
        recorder.backward_started(roots, ops)
        recorder.backward_ran(roots, grads, stored)
        # Two repetitions in a row show what a round adds to each count.
        before, self.counts = self.counts, census(recorder) if repeated else None
        if before and self.counts and before.keys() == self.counts.keys():
            gains = {key: n - before[key] for key, n in self.counts.items() if n != before[key]}
            self.routine = Routine(recorder, list(self.signs), list(self.sites), gains)
            self.to_come, self.counts = iter(self.routine.signs), None
        self.signs, self.earlier_signs = deque(maxlen=MOST_EVENTS), self.signs
        self.sites.clear()

    def catch_up(self) -> None:
        """Leave the routine, with the records as they would be had nothing been skimmed."""
        with self.lock:
            if (routine := self.routine) is None:
                return
            self.to_come, recorder = iter(()), self.recorder
            routine.count_rounds()
            if self.layers is not recorder.calls.layers:
                return  # another thread is skimmed, and does the rest itself at its next event
            if self.previous:
                routine.write_out_latest(*self.previous)
            for event, subject in self.put_off:
                getattr(recorder, event)(subject)
            routine.write_out_unfinished(self.jottings, self.data, self.calls)
            self.routine = self.previous = None
            self.put_off, self.calls, self.jottings, self.data = [], 0, [], []
