"""The two ways to ask for gradients, ``x.backward()`` and ``grad``, and the walk they start."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from nanograd.autograd.compiled.shortcuts import number
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.graph import hooks, sparse
from nanograd.autograd.graph.pruning import oldest, prune
from nanograd.autograd.graph.second_order import Identity
from nanograd.autograd.methods.gradient import own_tensor
from nanograd.autograd.modes import state
from nanograd.autograd.op import Node, Op, Value
from nanograd.autograd.tensor import (
    Tensor,
    TensorFields,
    is_tracked,
    method,
    snapshot,
    unwrap,
    wrap,
)
from nanograd.autograd.walk import add, chain_rule, ops_behind
from nanograd.errors import ArgumentError, ErrorCode, GraphError, ShapeError
from nanograd.kernels.quiet import quietly_here

__all__ = ["grad"]


def walk(
    roots: Sequence[Tensor],
    seeds: Sequence[Value],
    targets: Collection[Node] | None = None,
    retain_graph: bool = False,
) -> dict[Any, Value]:
    """The gradient at each target, or at every leaf, given the gradients at the roots.

    Seeds that are arrays give arrays. Seeds that are Tensors give Tensors, with a graph.
    """
    ops = prune(ops_behind(roots, oldest(targets) if targets else 0), targets)
    for op in ops:
        if op.saved is None:
            _refuse_freed(op)
    for observer in state.observers:
        observer.backward_started(roots, ops)
    grads: dict[Any, Value] = {}
    for i, root in enumerate(roots):
        grads[root._node or root] = add(grads.get(root._node or root), seeds[i])
    kept = dict.fromkeys(targets) if targets else {}
    # A NaN is for anomaly mode to report, with its cause, and not for NumPy to warn about.
    quietly_here(chain_rule, ops, grads, kept, not retain_graph)
    if targets is not None:
        grads = {node: value for node, value in grads.items() if node in kept}
    for node, value in grads.items():
        own = node._hooks if isinstance(node, TensorFields) else node.hooks
        if own or type(value) is not ndarray:
            grads[node] = hooks.run(own, sparse.dense(value))
    if targets is None:
        return grads
    return {node: value for node, value in kept.items() if value is not None} | grads


@method
def _gradients(
    self: Tensor, gradient: Any, retain_graph: bool | None, create_graph: bool, inputs: Any
) -> dict[Tensor, Value]:
    """What ``backward`` adds to each ``.grad``."""
    if inputs is None:
        return _differentiate([self], [gradient], None, retain_graph, create_graph, stored=True)
    wanted = {x._node or x: x for x in _tracked(inputs, "backward")}
    grads = _differentiate([self], [gradient], wanted, retain_graph, create_graph, stored=True)
    # A result that retains its gradient got it on the way, from its hook.
    return {wanted[node]: grads[node] for node in grads if not wanted[node].retains_grad}


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
    only_inputs: bool = True,  # PyTorch's, where it has no effect either
) -> tuple[Any, ...]:
    """The gradient of ``outputs`` with respect to each input. No ``.grad`` is changed.

    With ``create_graph=True`` the results are tracked, so they can be differentiated again.

    >>> x = ng.tensor(2.0, requires_grad=True)
    >>> (slope,) = ng.grad(x**3, x, create_graph=True)
    >>> slope.item(), ng.grad(slope, x)[0].item()
    (12.0, 12.0)
    """
    if isinstance(grad_outputs, bool):
        raise ArgumentError(
            f"The third argument is grad_outputs. Write create_graph={grad_outputs}."
        )
    roots = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    if grad_outputs is None:
        grad_outputs = [None] * len(roots)
    elif not isinstance(grad_outputs, list | tuple):
        grad_outputs = [grad_outputs]
    if len(grad_outputs) != len(roots):
        raise ArgumentError(
            f"grad got {len(roots)} outputs and {len(grad_outputs)} grad_outputs. "
            "Give one gradient for each output."
        )
    wanted = _tracked(inputs, "grad")
    nodes = [x._node or x for x in wanted]
    grads = _differentiate(roots, grad_outputs, set(nodes), retain_graph, create_graph, False)
    reached: set[Node | None] = set()
    if not all(node in grads for node in nodes):
        reached.update(parent for op in ops_behind(roots) for parent in op.parents)
    for i, node in enumerate(nodes):
        if node not in grads and node in reached:  # in the graph, with slope 0 on every path
            zeros = np.zeros_like(wanted[i]._array)
            grads[node] = Identity.apply(wrap(zeros), wanted[i]) if create_graph else zeros
        elif node not in grads and not allow_unused:
            raise GraphError(
                f"The outputs were not computed from input {i} (shape {wanted[i].shape}). Pass "
                "the very tensor that went in, not a slice or reshape made afterwards, or use "
                "allow_unused=True to get None for it."
            )
    return tuple(own_tensor(grads[node]) if node in grads else None for node in nodes)


def _differentiate(
    roots: Sequence[Tensor],
    gradients: Sequence[Any],
    targets: Collection[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
    stored: bool,
) -> dict[Any, Value]:
    seeds = [_seed(root, gradients[i], create_graph) for i, root in enumerate(roots)]
    previous = state.grad_enabled
    try:
        state.grad_enabled = create_graph
        grads = walk(roots, seeds, targets, create_graph if retain_graph is None else retain_graph)
    finally:
        state.grad_enabled = previous
    for observer in state.observers:
        observer.backward_ran(roots, grads, stored)
    return grads


def _seed(root: Tensor, gradient: Any, create_graph: bool) -> Value:
    """Where the chain rule starts: d root / d root = 1, unless the caller says otherwise."""
    if not is_tracked(root):
        raise GraphError(
            f"This tensor (shape {root.shape}) is not tracked, so it has no gradient. Either "
            "nothing it was computed from has requires_grad=True, or the graph was cut by "
            "no_grad(), .detach(), .item(), .numpy(), ng.tensor(...), argmax or a comparison. "
            "Compute the loss from the model's output with tensor operations alone.",
            code=ErrorCode.UNTRACKED_LOSS,
        )
    if gradient is None:
        array = unwrap(root)
        if array.size != 1:
            raise ShapeError(
                f"A backward pass starts from one number, but this tensor has shape {root.shape}. "
                "Reduce it first, as in loss.mean().backward(), or pass a gradient of that shape."
            )
        one = number(1, array.dtype, array.ndim)
        return wrap(one) if create_graph else one
    seed = to_tensor(gradient, root.dtype)
    if seed.shape != root.shape:
        raise ShapeError(
            f"A tensor of shape {root.shape} needs a gradient of that shape, not {seed.shape}."
        )
    return seed if create_graph else snapshot(seed)


def _tracked(inputs: Any, what: str) -> list[Tensor]:
    wanted = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    if not wanted:
        raise ArgumentError(f"{what} got no inputs. Give at least one tensor.")
    for i, x in enumerate(wanted):
        if not (isinstance(x, Tensor) and x.requires_grad):
            raise GraphError(
                f"Input {i} of {what} is not tracked. Call .requires_grad_() on that tensor "
                "before you compute the outputs from it."
            )
    return wanted


def _refuse_freed(op: Op) -> None:
    error = GraphError(
        f"This graph was already used by a backward pass, which freed what {op} had saved. "
        "Compute the loss again for each backward(), and .detach() any tensor that is carried "
        "from one step to the next. To go through one graph twice on purpose, give the first "
        "pass retain_graph=True.",
        code=ErrorCode.GRAPH_REUSED,
    )
    for observer in state.observers:
        observer.backward_failed(op, error)
    raise error
