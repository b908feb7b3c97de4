"""Changed copies of a program: the means by which a repair is tried."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import Op
from nanograd.autograd.ops.math.arithmetic import Neg
from nanograd.autograd.ops.nn.batch_norm import BatchNorm, FrozenBatchNorm
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.autograd.tensor import Tensor, unwrap, wrap
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, dropouts, fused_activation
from nanograd.diagnostics.doctor.recording.history import Leaf, Step
from nanograd.diagnostics.doctor.recording.program import Program, ordered

#: Given a step whose operands have already been edited, what is to stand in its place.
Change = Callable[[Step], Any]


def edited(
    root: Step,
    changes: Mapping[Step, Change] = {},
    data: Callable[[Array], Array | Leaf] | None = None,
) -> Program:
    """The program that ends in ``root``, with some steps changed, and ``data`` of each constant."""
    new: dict[int, Any] = {}

    def counterpart(operand: Any) -> Any:
        if data and isinstance(operand, np.ndarray) and id(operand) not in new:
            new[id(operand)] = data(operand)
        return new.get(id(operand), operand)

    for step in ordered(root):
        copy = step.but([counterpart(each) for each in step.operands])
        if step.has(Trait.ELEMENTWISE) and all(each is not None for each in copy.operands):
            copy.shape = np.broadcast_shapes(*(each.shape for each in copy.operands))
        new[id(step)] = changes[step](copy) if step in changes else copy
    return Program(new[id(root)])


def replacing(pairs: Sequence[tuple[Array, Any]]) -> Callable[[Array], Any]:
    """For ``data``: each of these very arrays gives way to its partner."""
    partners = {id(old): new for old, new in pairs}
    return lambda array: partners.get(id(array), array)


def is_squashing(step: Step) -> bool:
    """Whether the step is an activation or a softmax, or ends in one."""
    own = step.has(Trait.ACTIVATION) or step.kind in (Softmax, LogSoftmax)
    return own or bool(fused_activation(step))


def bypass(step: Step) -> Any:
    """A Change that leaves out an elementwise step, or the activation inside a layer."""
    if fused_activation(step):
        return step.but(activation=None)
    return next((x for x in step.operands if isinstance(x, Step) and x.kind.differentiable), step)


def raw_scores(anatomy: Anatomy, prediction: Step) -> Step:
    """``prediction`` without the model's last activation, and without what the loss did since."""
    chain = anatomy.lead_up(prediction)
    last = max((i for i, step in enumerate(chain) if is_squashing(step)), default=-1)
    dropped = [s for s in chain[: last + 1] if is_squashing(s) or s.has(Trait.ELEMENTWISE)]
    return edited(prediction, dict.fromkeys(dropped, bypass)).root


def compared_scores(anatomy: Anatomy) -> Step:
    """The raw scores that the loss sets against the targets."""
    assert anatomy.comparison
    _, prediction, _, kind = anatomy.comparison
    if kind == "classes" and prediction.kind is Neg:  # nll_loss changes the sign first
        prediction = prediction.operands[0]
    chain = anatomy.lead_up(prediction)
    if kind != "weights" or (any(map(is_squashing, chain)) and anatomy.binary_labels() is None):
        return raw_scores(anatomy, prediction)
    by_hand = [x for x in chain if x.has(Trait.ELEMENTWISE) and x not in anatomy.heads]
    return edited(prediction, dict.fromkeys([*by_hand, *filter(is_squashing, chain)], bypass)).root


class _Tracer(Observer):
    def __init__(self, known: dict[Tensor, Any], like: Step) -> None:
        self.known, self.like = known, like

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        operands = [self.known[x] if x in self.known else unwrap(x) for x in inputs]
        if all(isinstance(each, np.ndarray) for each in operands):
            return  # its result is a constant too
        step = self.known[output] = Step(op, operands, tuple(output.shape), self.like.place)
        step.layer, step.site = self.like.layer, self.like.site


def graft(function: Callable[..., Tensor], *operands: Any, like: Step) -> Any:
    """``function(*operands)`` as new steps, which claim the line and the layer of ``like``."""
    known = {
        wrap(x if isinstance(x, np.ndarray) else np.full(x.shape, 0.5, np.float32)): x
        for x in operands
    }
    with _Tracer(known, like):
        result = function(*list(known))
    return known[result] if result in known else unwrap(result)


def without_dropout(anatomy: Anatomy) -> Program:
    return edited(anatomy.program.root, dict.fromkeys(dropouts(anatomy), lambda x: x.operands[0]))


def by_the_batch(anatomy: Anatomy) -> Program:
    """With each batch norm on the batch's own statistics, as in training."""

    def unfreeze(step: Step) -> Step:
        new = step.but(step.operands[:3], statistics=[])
        new.kind = BatchNorm
        return new

    frozen = [step for step in anatomy.program.steps if step.kind is FrozenBatchNorm]
    return edited(anatomy.program.root, dict.fromkeys(frozen, unfreeze))
