"""What a model's output depends on, found by changing a part of the input."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.tensor import Tensor, unwrap, wrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import Program, constants


class Probe:
    """Replays the first pass up to ``output``, with other values in one of its inputs."""

    def __init__(self, run: TrainingRun, batch: Array, output: Step) -> None:
        self.run, self.batch, self.program = run, batch, Program(output)
        self.weights = constants(run.start if run.course.accident else run.end)
        self.base = self.program.replay(self.weights)
        self.other = np.random.default_rng(0).permuted(batch.ravel()).reshape(batch.shape)
        self.held: set[Step] = set()  # steps that are to keep their values

    def positions(self, axis: int) -> Array:
        return np.indices(self.batch.shape, sparse=True)[axis]

    def noticed(self, part: Array, steps: list[Step]) -> dict[Step, Array]:
        """For each step, which of its elements change when ``part`` of the input does."""
        self.run.budget.spend(self.run.anatomy.seconds)
        batch, altered = self.batch, np.where(part, self.other, self.batch)
        values = self.program.replay(
            self.weights, lambda x: altered if x is batch else x, self._hold
        )
        return {step: self._changed(step, values[step]) for step in steps}

    def _changed(self, step: Step, value: Tensor) -> Array:
        old, new = unwrap(self.base[step]), unwrap(value)
        if old.shape != new.shape:  # selected by a mask
            return np.zeros(old.shape, bool)
        if old.dtype.kind != "f":
            return np.asarray(old != new)
        return np.asarray(np.abs(new - old) > 1e-4 * np.abs(old[np.isfinite(old)]).max(initial=0))

    def _hold(self, step: Step, inputs: list[Tensor]) -> Tensor | None:
        """Batch norm mixes on purpose, so only the places whose own input moved may change."""
        if step.has(Trait.MIXES_BATCH):
            x = step.operands[0]
            moved = self._changed(x, inputs[0]) if isinstance(x, Step) else unwrap(inputs[0]) != x
            across = (1,) if x.shape == step.shape else tuple(range(1, moved.ndim))
            own = moved.any(axis=across, keepdims=True)
            return wrap(np.where(own, unwrap(step.run(*inputs)), unwrap(self.base[step])))
        return self.base[step] if step in self.held else None


class Alignment(NamedTuple):
    """Targets that are an input over again, as in predicting the next token."""

    batch: Array  # that input
    tokens: Array  # and the same with one number for each position
    time_axis: int
    shift: int  # target t is input t + shift
    places: Array  # in the input's layout, where each target is among all the targets


def alignment(anatomy: Anatomy) -> Alignment | None:
    if anatomy.comparison is None:
        return None
    target = anatomy.comparison.target.ravel()
    for batch in anatomy.inputs:
        tokens = batch
        if (
            batch.ndim == 3 and batch.size == target.size * batch.shape[2]
        ):  # one-hot, or one feature
            tokens = batch.argmax(2) if batch.shape[2] > 1 else batch[..., 0]
        if tokens.ndim != 2 or tokens.size != target.size or tokens.size < 16:
            continue
        numbers = np.arange(target.size)
        for places in numbers.reshape(tokens.shape), numbers.reshape(tokens.shape[::-1]).T:
            for shift, axis in (0, 1), (1, 1), (1, 0):
                now, later = (np.moveaxis(x, axis, 0) for x in (target[places], tokens))
                same = now[: len(now) - shift] == later[shift:]
                if same.size >= 8 and same.mean() > 0.97 and len(np.unique(tokens)) > 2:
                    return Alignment(batch, tokens, axis, shift, places)
    return None
