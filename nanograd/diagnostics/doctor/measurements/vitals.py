"""Statistics of the activations and gradients that given weights lead to."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from nanograd.autograd.backward import grad
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.nn.recurrent import Recurrence
from nanograd.autograd.tensor import Tensor, unwrap, wrap
from nanograd.diagnostics.activations import is_saturated
from nanograd.diagnostics.doctor.analysis.anatomy import Weight, activation, through
from nanograd.diagnostics.doctor.analysis.recipe import GENTLE_GAIN, Weights
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import once
from nanograd.diagnostics.doctor.recording.history import Leaf, Step
from nanograd.diagnostics.doctor.recording.program import constants, variables


class Vitals:
    def __init__(self, run: TrainingRun, weights: Weights) -> None:
        self.run, self.weights = run, weights

    @cached_property
    def _activations(self) -> dict[tuple[Leaf, str], list[Array]]:
        """Each layer's outputs over the sample, with a column for each unit."""
        found, tensors = defaultdict(list), constants(self.weights)
        for anatomy in self.run.batches.sample[: max(4, 256 // self.run.batches.rows)][:64]:
            values = anatomy.program.replay(tensors)
            for step in anatomy.program.steps:
                kind = step.settings["cell"] if step.kind is Recurrence else activation(step)
                ends = step, through(step.operands[0])
                if step in anatomy.tail and not any(x is h for x in ends for h in anatomy.heads):
                    continue  # part of the loss function
                if kind in ("relu", "tanh", "sigmoid") and step.shape:
                    if weight := anatomy.weight_before(step):
                        outputs = np.moveaxis(unwrap(values[step]), _unit_axis(weight, step), -1)
                        found[weight.leaf, kind].append(outputs.reshape(-1, outputs.shape[-1]))
        return found

    def _worst(self, shares: dict[Leaf, float]) -> tuple[Weight | None, float]:
        """The first layer that is about as bad as any, since it spoils those after it."""
        worst = max(shares.values(), default=0)
        for weight in self.run.anatomy.weights:
            if worst and shares.get(weight.leaf, 0) >= 0.9 * worst:
                return weight, shares[weight.leaf]
        return None, 0

    @cached_property
    def dead(self) -> tuple[Weight | None, float]:
        """A layer, and the share of its ReLUs that gave 0 for every example."""
        shares = {}
        for (leaf, kind), outputs in self._activations.items():
            if kind == "relu":
                alive = [x.any(0) for x in outputs if x.shape[1] == outputs[0].shape[1]]
                shares[leaf] = 1 - float(np.any(alive, axis=0).mean())
        return self._worst(shares)

    @cached_property
    def saturated(self) -> tuple[Weight | None, float]:
        """A layer, and the share of its outputs that lie on the flat ends."""
        shares = {}
        for (leaf, kind), outputs in self._activations.items():
            if kind != "relu":
                shares[leaf] = float(np.mean([is_saturated(x, kind).mean() for x in outputs]))
        return self._worst(shares)

    @cached_property
    def gradients(self) -> dict[Leaf, float]:
        """The norm of each leaf's gradient on the first batch, with infinity for NaN."""
        program = self.run.program
        tensors = variables({leaf: self.weights[leaf] for leaf in program.leaves})
        program.replay(tensors)[program.root].sum().backward()
        return {leaf: _norm(tensor.grad) for leaf, tensor in tensors.items()}

    @property
    def gradient_norm(self) -> float:
        return math.hypot(*self.gradients.values())

    @cached_property
    def largest_output(self) -> float:
        values = self.run.program.replay(constants(self.weights))
        return max((_norm(values[head]) for head in self.run.anatomy.heads), default=0)

    def through_time(self) -> tuple[Weight, list[float]] | None:
        """A recurrent weight, and the norm of the gradient at each time step."""
        program = self.run.program
        weight = next((w for w in self.run.anatomy.weights if w.recurrent), None)
        if weight is None:
            return None
        tensors = variables({leaf: self.weights[leaf] for leaf in program.leaves})
        sequences = []

        def tap(step: Step, inputs: list[Tensor]) -> Tensor | None:
            if step is not weight.step or step.kind is not Recurrence:
                return None
            sequences.append(wrap(unwrap(inputs[0])).requires_grad_())
            return step.run(sequences[0], *inputs[1:])

        values = program.replay(tensors, override=tap)
        loss = values[program.root].sum()
        if sequences:
            return weight, [_norm(each) for each in grad(loss, sequences)[0]]
        uses = [s for s in program.steps if any(through(x) is weight.leaf for x in s.operands)]
        states = [values[step] for step in uses if step.kind is weight.step.kind]
        return weight, [_norm(each) for each in grad(loss, states, allow_unused=True)]


@once
def at_start(run: TrainingRun) -> Vitals:
    return Vitals(run, run.start)


@once
def at_end(run: TrainingRun) -> Vitals:
    return Vitals(run, run.end)


def magnification(run: TrainingRun, weight: Weight) -> float:
    """The deviation of a layer's starting weights, times sqrt(fan_in). A new layer has 0.58."""
    return math.sqrt(float(np.square(run.start[weight.leaf]).mean(dtype=float)) * weight.fan_in)


@once
def explosion(run: TrainingRun) -> float:
    """How many times larger the first gradient is than ordinary starting weights would make it."""
    if not any(magnification(run, w) > (1.05 if w.recurrent else 1.7) for w in run.anatomy.weights):
        return 1
    vitals, usual = at_start(run), Vitals(run, run.recipe.redrawn(GENTLE_GAIN).start).gradient_norm
    if not math.isfinite(vitals.gradient_norm) and vitals.largest_output < 1e6:
        return 1  # a NaN with a cause of its own
    return vitals.gradient_norm / usual if 0 < usual < math.inf else 1


@once
def fading(run: TrainingRun) -> tuple[float, Leaf] | None:
    """The first layer's gradient as a share of the largest, and whose that is."""
    weights, norms = run.anatomy.weights, at_start(run).gradients
    if not weights or not run.anatomy.is_hidden(weights[0]):
        return None
    if not norms[weights[0].leaf] and not all(np.any(run.start[w.leaf]) for w in weights):
        norms = at_end(run).gradients  # a layer at zero passes nothing back at first
    last = max(norms, key=lambda leaf: norms[leaf])
    share = norms[weights[0].leaf] / norms[last] if 0 < norms[last] < math.inf else 1
    return (share, last) if share < 5e-3 else None


def has_hidden(run: TrainingRun, kind: str) -> bool:
    """Whether there is such an activation between the layers."""
    return any(activation(step) == kind for step in set(run.program.steps) - run.anatomy.tail)


def _unit_axis(weight: Weight, step: Step) -> int:
    if weight.step.has(Trait.CONVOLVES) and len(step.shape) > 2:
        return 1
    in_columns = weight.step.kind is MatMul and weight.input is weight.step.operands[1]
    return 0 if in_columns else -1


def _norm(tensor: Tensor | None) -> float:
    norm = 0.0 if tensor is None else math.sqrt((unwrap(tensor).astype(float) ** 2).sum())
    return math.inf if math.isnan(norm) else norm
