"""A few small things that the engine needs for every op.

``shortcuts.pyx`` does the same through Python's C interface, and stands in for this file when the
engine is compiled.
"""

import threading
from typing import Any

import numpy as np


class ThreadState(threading.local):
    """Each thread sees attributes of its own. It starts with the observers in this list."""

    def __init__(self, first_observers: list[Any]) -> None:
        self.grad_enabled = True
        self.observers: tuple[Any, ...] = tuple(first_observers)


def blank(kind: Any) -> Any:
    """An object on which no constructor has run."""
    return kind.__new__(kind)


def has_shape(value: Any, shape: tuple[int, ...]) -> bool:
    return bool(value.shape == shape)


def shapes_of(arrays: list[Any]) -> tuple[tuple[int, ...], ...]:
    return tuple([array.shape for array in arrays])


def frozen(flags: list[bool]) -> tuple[bool, ...]:
    return tuple(flags)


def all_below(indices: Any, count: int) -> bool:
    """Whether each int64 is from 0 to ``count - 1``. Seen as unsigned, a negative one is huge."""
    return not indices.size or bool(indices.view(np.uint64).max() < count)


def number(value: float, dtype: Any, ndim: int = 0) -> Any:
    """An array with this one element."""
    return np.array(value, dtype, ndmin=ndim)


def in_a_hurry() -> bool:
    """Whether to skip steps that only a reader needs: if compiled, and with no debugger at work."""
    return False
