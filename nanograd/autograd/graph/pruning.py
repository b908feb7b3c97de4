"""Leaving out the parts of a graph that lead to no wanted gradient."""

from __future__ import annotations

from collections.abc import Collection

from nanograd.autograd.compiled.shortcuts import frozen
from nanograd.autograd.op import Node, Op


def oldest(targets: Collection[Node]) -> int:
    """The number of the earliest op that can matter."""
    return min([t.order if isinstance(t, Op) else 0 for t in targets])


def prune(ops: list[Op], targets: Collection[Node] | None) -> list[Op]:
    """The ops that lead to a target, or to any leaf, each told which of its inputs do."""
    if targets is None:
        for op in ops:
            if False in op.needs:  # an earlier walk may have wanted less
                op.needs = frozen([parent is not None for parent in op.parents])
        return ops
    useful: set[Node | None] = set(targets)
    for op in reversed(ops):
        op.needs = frozen([parent in useful for parent in op.parents])
        if True in op.needs:
            useful.add(op)
    return [op for op in ops if True in op.needs]
