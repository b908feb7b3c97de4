"""Derivatives of derivatives. A ``backward`` that is given Tensors records a graph of its own."""

from __future__ import annotations

from typing import Any

from numpy import asarray, ndarray

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Node, Op, Primitive, Value, clock, new_op, run
from nanograd.autograd.tensor import Tensor, wrap


class Identity(Primitive):
    """y = x, as a node of its own. Any further inputs are parents whose gradient is zero."""

    saves = "nothing"
    traits = Trait.REARRANGES | Trait.LINEAR

    def forward(self, x: Array, *others: Array) -> Array:
        return x

    def backward(self, grad: Value) -> Value:
        return grad


def on(cls: type[Op], *values: Value, **settings: Any) -> Value:
    """Run the op inside another op's ``backward``, on arrays and Tensors alike."""
    op = new_op(cls, settings)
    for value in values:
        if type(value) is not ndarray:
            break
    else:
        op.needs = (False,) * len(values)
        return op.run_forward(values)
    for value in values:
        if isinstance(value, Tensor):
            return run(
                op, tuple([x if isinstance(x, Tensor) else wrap(asarray(x)) for x in values])
            )
    return on(cls, *map(asarray, values), **settings)


Op.on = classmethod(on)  # type: ignore[assignment]


def saved_tensors(op: Op) -> list[Tensor]:
    """What the op saved, as Tensors whose gradients flow back into its graph."""
    assert op.saved is not None
    if op.saves == "indices":
        return list(map(wrap, op.saved))
    nodes = [*op.parents, op] if op.saves in ("inputs", "both") else [op]
    return list(map(rejoin, op.saved, nodes))


def rejoin(array: Array, node: Node | None) -> Tensor:
    """A Tensor of a saved array, whose gradient flows through a fresh node into ``node``."""
    tensor = wrap(array)
    if node is not None:
        link = tensor._node = new_op(Identity, {})
        link.parents, link.needs, link.shapes = (node,), (True,), (array.shape,)
        link.order, link.saved = next(clock), ()
        tensor._requires_grad = True
    return tensor
