"""The backward pass: the chain rule, applied to each op from the last to the first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy import asarray, ndarray

from nanograd import kernels
from nanograd.autograd.compiled.shortcuts import has_shape
from nanograd.autograd.graph import hooks, second_order, sparse
from nanograd.autograd.modes import state
from nanograd.autograd.op import Node, Op, OpFields, Value
from nanograd.autograd.tensor import Tensor, is_tracked


def chain_rule(ops: list[Op], grads: dict[Node, Value], kept: dict[Any, Value], free: bool) -> None:
    """Pass the gradients in ``grads`` back through ``ops``, until only the leaves' are left."""
    for op in ops:  # newest first: all that used this op's output are done, so its sum is complete
        if op in grads:
            results = input_gradients(op, grads.pop(op), kept)
            for i, grad in enumerate(results):
                if grad is not None and op.needs[i]:
                    parent: Any = op.parents[i]
                    grads[parent] = add(grads.get(parent), unbroadcast(grad, op.shapes[i]))
        if free and (op.saved or not op.is_view):  # a view of a weight may serve every step
            op.saved = op.cache = None


def ops_behind(roots: Sequence[Tensor], oldest: int = 0) -> list[Op]:
    """The ops that made ``roots``, newest first. A loop, so depth is no problem."""
    found = {root._node for root in roots if is_tracked(root) and root._node is not None}
    ops = list(found)
    for op in ops:  # the list grows as we go
        for parent in op.parents:
            if not isinstance(parent, OpFields) or parent in found:
                continue
            if not oldest or parent.order >= oldest:
                found.add(parent)
                ops.append(parent)
    ops.sort(key=_age)
    return ops


def _age(op: Op) -> int:
    return -op.order


def input_gradients(op: Op, grad: Value, kept: dict[Any, Value]) -> tuple[Value, ...]:
    """The op's ``backward``, and all that stands around it. ``kept`` may ask for ``grad``."""
    try:
        if op.hooks or op in kept:
            grad = hooks.run(op.hooks, sparse.dense(grad))
            if op in kept:
                kept[op] = grad
        saved: Any = op.saved
        if type(grad) is not ndarray:
            if isinstance(grad, Tensor):
                saved = second_order.saved_tensors(op)
            elif not isinstance(op, sparse.EditsGradient):
                grad = sparse.dense(grad)
        results = op.run_backward(grad, saved)
    except Exception as error:
        for observer in state.observers:
            observer.backward_failed(op, error)
        raise
    results = results if type(results) is tuple else (results,)
    for observer in state.observers:
        observer.op_backward(op, grad, results)
    return results


def unbroadcast(grad: Value, shape: tuple[int, ...]) -> Value:
    """An input that was broadcast was used many times, so its gradient is the sum of them all."""
    if has_shape(grad, shape):
        return grad
    extra = grad.ndim - len(shape)
    axes = tuple([i for i in range(extra + len(shape)) if i < extra or shape[i - extra] == 1])
    if type(grad) is not ndarray and isinstance(grad, Tensor):
        return grad.sum(axes, keepdim=True).reshape(shape)
    total = kernels.reduce("sum", grad, axes, len(axes) > extra)
    return total if has_shape(total, shape) else total.reshape(shape)


def add(total: Value, grad: Value) -> Value:
    """A value that was used twice gets the sum of the two gradients."""
    if type(grad) is ndarray and (total is None or type(total) is ndarray):
        return grad if total is None else kernels.binary("add", total, grad)
    if isinstance(grad, Tensor):
        return grad if total is None else total + grad
    if isinstance(grad, sparse.Piecewise) or isinstance(total, sparse.Piecewise):
        return sparse.add(total, grad)
    return add(total, asarray(grad))  # a NumPy scalar
