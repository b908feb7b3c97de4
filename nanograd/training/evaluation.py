"""The loss and the metrics of a whole data set, whatever the size of its batches.

The mean of the batches' scores is not the data set's score: batches hold different numbers of
counted labels, a sum is no mean, and an F1 score cannot be averaged at all. So the batches' outputs
are joined, and scored as one. Only those that cannot be joined, or are too large, are averaged.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nanograd import autograd, layer
from nanograd.autograd import Tensor, cat
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.observer import Observer
from nanograd.training.arguments import checked_loss
from nanograd.training.metrics import accuracy, precision, recall

MOST_NUMBERS = 2**24  # of outputs and targets that are held at once
# What each loss tells a metric about the scores that it takes.
READINGS: list[tuple[tuple[Any, ...], dict[str, Any]]] = [
    ((autograd.binary_cross_entropy_with_logits, layer.BCEWithLogitsLoss), {"threshold": 0}),
    ((autograd.binary_cross_entropy, layer.BCELoss), {"threshold": 0.5}),
    ((autograd.cross_entropy, layer.CrossEntropyLoss), {"dim": 1}),
    ((autograd.nll_loss, layer.NLLLoss), {"dim": 1}),
]


class Batch(NamedTuple):
    output: Any
    target: Any
    rows: int


class Score(NamedTuple):
    value: float
    divisor: float | None  # what a mean over labels divided by, if the loss said so


class Divisors(Observer):
    """Hears from the losses themselves, since a lambda may hide their settings."""

    def __init__(self) -> None:
        self.heard: set[float] = set()

    def loss_averaged(self, divisor: Callable[[], float]) -> None:
        self.heard.add(divisor())

    def only(self) -> float | None:
        return min(self.heard) if len(self.heard) == 1 else None


def scores(
    batches: Iterable[Batch], loss: Callable[..., Any], metrics: Mapping[str, Callable[..., Any]]
) -> dict[str, float]:
    """The "loss" and each metric. The model runs as each batch is asked for."""
    tallies = {name: Tally(_suited_to(loss, metric)) for name, metric in metrics.items()}
    losses = Tally(loss, lambda value: checked_loss(value).item())
    held: list[tuple[Batch, Score]] = []  # each with its own loss

    def score_those_held(more_follow: bool) -> None:
        whole = joined([batch for batch, _ in held])
        for tally in tallies.values():
            tally.add(whole, tally.score(whole), more_follow)
        # A loss may read what the forward pass left in the model. Then only the value that it
        # had straight after each batch is right, and asking again gives another.
        first, then = held[0]
        if len(held) > 1 and np.array_equal(losses.score(first).value, then.value, equal_nan=True):
            losses.add(whole, losses.score(whole), more_follow)
        else:
            for batch, score in held:
                losses.add(batch, score, more_follow or len(held) > 1)
        held.clear()

    layout, numbers = None, 0
    for batch in batches:
        score = losses.score(batch)
        earlier, layout = layout, layout_of(batch)
        if held and (layout is None or layout != earlier or numbers > MOST_NUMBERS):
            score_those_held(more_follow=True)
            numbers = 0
        held.append((batch, score))
        if layout is not None:
            numbers += sum(math.prod(part.shape) for part in _parts(batch[:2]))
    score_those_held(more_follow=False)
    return {name: tally.result() for name, tally in {"loss": losses, **tallies}.items()}


class Tally:
    """One function's scores on the parts of a data set, and its score on the whole."""

    def __init__(self, function: Callable[..., Any], read: Callable[[Any], Any] = float) -> None:
        self.function, self.read = function, read
        self.reduction = _setting(function, "reduction", None)
        self.values: list[float] = []
        self.weights: list[float] = []

    def score(self, batch: Batch) -> Score:
        with Divisors() as divisors:
            result = self.function(batch.output, batch.target)
        return Score(float(self.read(result)), divisors.only())

    def add(self, batch: Batch, score: Score, more_follow: bool) -> None:
        value, divisor = score
        several = more_follow or bool(self.values)
        if several and self.reduction is None and 0 < abs(value) < math.inf and layout_of(batch):
            # It does not say what it is, so try: a sum doubles with its data, and a mean does not.
            growth = self.score(joined([batch, batch])).value - self.score(batch).value
            self.reduction = "sum" if growth / value > 0.5 else "mean"
        self.values.append(value)
        if divisor is None:
            divisor = self._divisor(batch) if several else 1
        self.weights.append(divisor if several else 1)

    def result(self) -> float:
        if self.reduction == "sum":
            return sum(self.values)
        counted = [(v, w) for v, w in zip(self.values, self.weights, strict=True) if w]
        return sum(v * w for v, w in counted) / sum(self.weights) if counted else math.nan

    def _divisor(self, batch: Batch) -> float:
        """What a function that does not say so divides by, to make a mean over this batch."""
        if self.reduction == "batchmean" or not isinstance(batch.target, Tensor | np.ndarray):
            return batch.rows
        target = to_tensor(batch.target)
        if target.dtype.kind not in "iu":
            return target.numel()
        return int((target != _setting(self.function, "ignore_index", -100)).sum())


def _suited_to(loss: Callable[..., Any], metric: Callable[..., Any]) -> Callable[..., Any]:
    """One of our metrics reads the scores and the labels as the loss does."""
    if metric not in (accuracy, precision, recall):
        return metric
    kind = type(loss) if isinstance(loss, layer.Layer) else getattr(loss, "func", loss)
    reading = next((reading for losses, reading in READINGS if kind in losses), {})
    return functools.partial(metric, ignore_index=_setting(loss, "ignore_index", -100), **reading)


def _setting(function: Callable[..., Any], name: str, default: Any) -> Any:
    """A loss layer's attribute, or the value that a function or ``partial`` gives a keyword."""
    if hasattr(function, name):
        return getattr(function, name)
    try:
        value = inspect.signature(function).parameters[name].default
    except (KeyError, ValueError):
        return default
    return default if value is inspect.Parameter.empty else value


def _parts(value: Any) -> list[Any]:
    """What is inside any tuples, lists and dicts."""
    if isinstance(value, dict | tuple | list):
        items = value.values() if isinstance(value, dict) else value
        return [part for item in items for part in _parts(item)]
    return [] if value is None else [value]


def layout_of(batch: Batch) -> list[Any] | None:
    """Batches can be joined if this is the same. None if a part has no rows to be joined by."""
    layout = []
    for part in _parts(batch[:2]):
        if not isinstance(part, Tensor | np.ndarray) or getattr(part, "requires_grad", False):
            return None  # no gradients are recorded here, so a tracked tensor is a weight
        if not part.ndim or not batch.rows or len(part) % batch.rows:
            return None
        layout.append((len(part) // batch.rows, part.shape[1:]))  # sequences may come flattened
    return layout


def joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    outputs, targets, rows = zip(*batches, strict=True)
    return Batch(_end_to_end(outputs), _end_to_end(targets), sum(rows))


def _end_to_end(values: Any) -> Any:
    first = values[0]
    if isinstance(first, dict):
        return {key: _end_to_end([value[key] for value in values]) for key in first}
    if isinstance(first, tuple | list):
        parts = [_end_to_end(column) for column in zip(*values, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else type(first)(parts)
    if isinstance(first, np.ndarray):
        return np.concatenate(values)
    return None if first is None else cat(list(values))
