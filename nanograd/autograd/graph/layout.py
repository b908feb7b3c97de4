"""Lining up the inputs of an elementwise op, and the order in which its result lies in memory.

``x.t() * 2`` lies column by column, as its input does. That spares a copy, and it decides, as in
PyTorch, whether a later ``reshape`` or ``contiguous`` is a view.
"""

from __future__ import annotations

from functools import cmp_to_key
from typing import Any

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.errors import NanogradError, ShapeError


def forward_in_memory_order(op: Any, arrays: list[Array]) -> Array:
    """The op's result. An elementwise op sees transposed inputs with their axes put straight."""
    try:
        for array in arrays:
            if is_transposed(array) and Trait.ELEMENTWISE in op.traits:
                return _straightened(op, arrays)
        return op.run_forward(arrays)
    except ValueError as error:
        if Trait.ELEMENTWISE in op.traits and not isinstance(error, NanogradError):
            raise broadcast_error(op.settings.get("name") or str(op).lower(), *arrays) from None
        raise


def is_transposed(array: Array) -> bool:
    """Whether some axis takes longer steps through memory than one before it."""
    longest = 0
    for axis in range(array.ndim - 1, -1, -1):
        if array.shape[axis] > 1 and array.strides[axis] != 0:
            if (step := abs(array.strides[axis])) < longest:
                return True
            longest = step
    return False


def _straightened(op: Any, arrays: list[Array]) -> Array:
    shape = np.broadcast(*arrays).shape
    arrays = [
        array[(None,) * (len(shape) - array.ndim)] if array.ndim else array for array in arrays
    ]
    shaped = [array for array in arrays if array.ndim]

    def outer_first(i: int, j: int) -> int:
        for array in shaped:  # the first input that runs along both axes decides
            if min(array.shape[i], array.shape[j]) > 1 and array.strides[i] and array.strides[j]:
                return abs(array.strides[j]) - abs(array.strides[i])
        return 0

    order = [axis for axis, size in enumerate(shape) if size == 1]
    order += sorted(
        [axis for axis, size in enumerate(shape) if size != 1], key=cmp_to_key(outer_first)
    )
    result: Array = op.run_forward(
        [array.transpose(order) if array.ndim else array for array in arrays]
    )
    return result.transpose([order.index(axis) for axis in range(len(shape))])


def broadcast_error(what: str, *arrays: Any) -> ShapeError:
    shapes = " and ".join(str(array.shape) for array in arrays)
    return ShapeError(
        f"{what} cannot broadcast shapes {shapes}. Read from the right, each pair of sizes must "
        "be equal, or one of them 1. Line them up with reshape, unsqueeze or a transpose."
    )
