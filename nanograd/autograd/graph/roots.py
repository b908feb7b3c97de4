"""One backward pass that starts from several tensors at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nanograd.autograd.backward import _differentiate, _tracked
from nanograd.autograd.modes import adding_gradients
from nanograd.autograd.tensor import Tensor
from nanograd.errors import GraphError


def backward_from(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """:meth:`Tensor.backward` for several tensors, each with its own gradient."""
    roots = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    seeds = [grad_tensors] if isinstance(grad_tensors, Tensor) else grad_tensors
    seeds = [None] * len(roots) if seeds is None else list(seeds)
    if len(seeds) != len(roots):
        raise GraphError(f"backward got {len(roots)} tensors, but {len(seeds)} gradients for them.")
    wanted = None if inputs is None else {x._node or x: x for x in _tracked(inputs, "backward")}
    grads = _differentiate(roots, seeds, wanted, retain_graph, create_graph, stored=True)
    with adding_gradients:
        for node, grad in grads.items():
            (wanted[node] if wanted else node)._add_to_grad(grad)
