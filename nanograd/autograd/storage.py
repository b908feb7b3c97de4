"""The memory behind a tensor and its views.

Two rules meet here. A write through any view reaches all the others. And an array that anything
else still holds, such as a graph that saved it, is never written again: the write copies it first.
"""

from __future__ import annotations

from sys import getrefcount
from typing import Any
from weakref import ref

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.paths import follow, steps


class View:
    """A part or a rearrangement of a storage."""

    def __init__(self, path: tuple[Any, ...]) -> None:
        self.path = path  # the view ops that lead here from the whole array
        self.array: Array | None = None  # where they lead; None since the last write


class Storage:
    """One array, and the views that look into it."""

    def __init__(self, array: Array, external: bool = False) -> None:
        self.array = array
        self.external = external  # NumPy's side has this memory too, and may write to it
        self.version = 0  # counts the writes that a graph recorded
        self.views: list[ref[View]] | None = None  # those that have an array
        self.tidy_at = 16  # the length at which that list next drops the views that have gone

    def read(self, view: View | None) -> Array:
        """The present values of a view, or with None of the whole."""
        if view is None:
            return self.array
        if view.array is None:
            return self.open(view, follow(steps(view.path), self.array))
        return view.array

    def open(self, view: View, array: Array) -> Array:
        if self.views is None:
            self.views = []
        elif len(self.views) >= self.tidy_at:
            taken = [self.views.pop() for _ in self.views[:] if self.views]  # threads may add more
            self.views += [each for each in taken if each() is not None]
            self.tidy_at = 16 + 2 * len(self.views)
        self.views.append(ref(view))
        view.array = array
        return array

    def snapshot(self, view: View | None) -> Array:
        """Values that will never change. Holding the array is enough, as a write then copies."""
        array = self.read(view)
        # If one row held the whole table, filling a table row by row would copy it for each row.
        if self.external or (view is not None and 8 * array.size <= self.array.size):
            return array.copy("K")
        return array

    def unshare(self) -> None:
        """Get ready for a write: if anything else can see the array, move to a copy."""
        self.close_views()
        if not self.external:
            shared = self.references() > _ALONE
            if shared or self.array.base is not None or not self.array.flags.writeable:
                self.array = self.array.copy("K")

    def references(self) -> int:
        return getrefcount(self.array)  # each NumPy view of the array holds one too

    def close_views(self) -> None:
        while self.views:
            view = self.views.pop()()
            if view is not None:
                view.array = None


# The count for an array that only its storage holds. It differs once this file is compiled.
_ALONE = Storage(np.empty(0)).references()
