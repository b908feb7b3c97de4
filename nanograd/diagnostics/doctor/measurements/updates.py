"""Which parameters get gradients, and which of those the loop goes on to change."""

from __future__ import annotations

import math

import numpy as np

from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.arithmetic import Add, Div, Mul, Sub
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.shape.rearrange import Permute
from nanograd.diagnostics.doctor.analysis.anatomy import through
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.recording.history import HABIT, Leaf
from nanograd.diagnostics.doctor.recording.program import Program


def parameters(run: TrainingRun) -> list[Leaf]:
    """The tracked leaves that are used as weights or biases, and are not tracked inputs."""
    return [leaf for leaf in run.program.leaves if _is_parameter(leaf, run.program)]


def _is_parameter(leaf: Leaf, program: Program) -> bool:
    if leaf.declared or leaf.optimizer or leaf.updates:
        return True
    for step in [] if leaf.probed else program.users[leaf]:
        first = step.operands[0] is leaf
        if step.has(Trait.APPLIES_WEIGHTS) or step.kind is MatMul:
            return not first or isinstance(through(step.operands[1]), np.ndarray)
        if step.kind in (Add, Sub, Mul, Div):
            return math.prod(leaf.shape) < math.prod(step.shape)
        if step.kind is Permute:
            return any(each.operands[-1] is step for each in program.users[step])
    return False


def idle_parameters(run: TrainingRun) -> list[Leaf]:
    """Those that keep getting gradients, and never change."""
    chosen = run.events.chosen
    # What a model uses in its forward counts as its own, even if parameters() overlooks it.
    models = {leaf.model for leaf in chosen or ()}
    return [
        leaf
        for leaf in (parameters(run) if run.batches.count else ())
        if not leaf.updates and leaf.gradients >= HABIT
        if chosen is None
        or leaf in chosen
        or any(step.site and step.site.model in models for step in run.program.users[leaf])
    ]


def look_pretrained(leaves: list[Leaf]) -> bool:
    """Whether these could be a trained part that is kept from training on purpose."""
    whole_layers = {len(leaf.shape) > 1 for leaf in leaves} == {True, False}
    return whole_layers and not any(leaf.looks_new for leaf in leaves)
