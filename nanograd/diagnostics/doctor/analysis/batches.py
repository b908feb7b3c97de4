"""The remembered passes of one loss, as the data on which copies are trained and judged."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import edited
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import Program

MOST_ELEMENTS = 4_000_000  # in one pass; a larger one is cut into pieces
SAMPLE_ROWS, SAMPLE_SECONDS = 2048, 0.12


class Batches:
    """Each is made when it is first needed, as most trials use only some."""

    def __init__(
        self, count: int, program: Callable[[int], Program], for_scoring: list[int] | None
    ):
        self.count, self._for_scoring = count, for_scoring
        self.get = cache(lambda i: Anatomy(program(i)))
        #: The loss of the best constant answer on each batch of the sample, once it is known.
        self.constant_losses: Array | None = None

    @classmethod
    def of(cls, programs: list[Program]) -> Batches:
        return cls(len(programs), programs.__getitem__, None)

    def __iter__(self) -> Iterator[Anatomy]:
        return map(self.get, range(self.count))

    def edited(self, edit: Callable[[Anatomy], Program]) -> Batches:
        return Batches(self.count, lambda i: edit(self.get(i)), self.for_scoring)

    @cached_property
    def rows(self) -> int:
        """The predictions in one batch."""
        heads = self.get(0).heads
        return max(1, math.prod(heads[0].shape[: min(2, len(heads[0].shape) - 1)])) if heads else 1

    @cached_property
    def for_scoring(self) -> list[int]:
        """The numbers of the batches on which a loss is measured."""
        if self._for_scoring is not None:
            return self._for_scoring
        most = min(max(8, SAMPLE_ROWS // self.rows), SAMPLE_SECONDS / self.get(0).seconds)
        if len(distinct := self.first_epoch) < 12:
            return distinct[: max(1, int(most))]
        size = max(2, min(int(most), self.count // 4))
        return sorted(np.random.default_rng(0).permutation(self.count)[:size].tolist())

    @cached_property
    def sample(self) -> list[Anatomy]:
        return list(map(self.get, self.for_scoring))

    @cached_property
    def for_training(self) -> list[int]:
        """Those on which a copy trains. With enough batches, it never sees those that score it."""
        others = sorted(set(range(self.count)) - set(self.for_scoring))
        return others if len(others) >= 9 else list(range(self.count))

    @cached_property
    def first_epoch(self) -> list[int]:
        """The numbers of the batches before the examples begin to repeat."""
        seen: set[bytes] = set()
        for i, anatomy in enumerate(self):
            rows = examples(anatomy)
            if i and len(rows & seen) > 0.5 * len(rows) and (len(seen) > 200 or self._cycles(i)):
                return list(range(i))
            seen |= rows
        return list(range(self.count))

    def _cycles(self, start: int) -> bool:
        """Whether so few examples are all that there are, and did not repeat by chance."""
        before, after = (
            set[bytes]().union(*(examples(self.get(i)) for i in part))
            for part in (range(start), range(start, self.count))
        )
        return len(after - before) <= len(before)


def examples(anatomy: Anatomy) -> set[bytes]:
    """A fingerprint of each example in a pass."""
    if not anatomy.inputs:
        return {b""}
    x = anatomy.inputs[0]
    rows = x.reshape(len(x) if x.ndim > 1 else 1, -1) if x.size else np.zeros((1, 1))
    return {row.tobytes() for row in rows[:512, :: rows.shape[1] // 61 + 1]}


def pieces(program: Program, count: int = 16) -> list[Program]:
    """A pass over very many examples as passes over a few each, if that can be done."""
    anatomy = Anatomy(program)
    if program.elements <= MOST_ELEMENTS or not anatomy.inputs or not program.complete:
        return [program]
    rows = len(anatomy.inputs[0])
    size = min(256, rows * MOST_ELEMENTS // 4 // program.elements)
    if size < 2 or rows < 512 or any(rows in x.shape[1:] for x in program.constants()):
        return [program]  # the examples are the nodes of a graph, or too few to tell by number

    def shrunk(shape: Iterable[int]) -> tuple[int, ...]:
        return tuple(n // rows * size if n >= rows and n % rows == 0 else n for n in shape)

    def shrink(step: Step) -> Step:
        if "shape" in step.settings:
            step = step.but(shape=shrunk(step.settings["shape"]))
        step.shape = shrunk(step.shape)
        return step

    def piece(chosen: Array) -> Program:
        def data(x: Array) -> Array:
            return x[chosen] if x.shape[:1] == (rows,) else x

        return edited(program.root, dict.fromkeys(program.steps, shrink), data)

    order = np.random.default_rng(0).permutation(rows)
    return [piece(order[i * size : (i + 1) * size]) for i in range(min(count, rows // size))]
