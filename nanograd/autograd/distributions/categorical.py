"""A choice among the classes of the last dimension, as an index, a one-hot row or a tally."""

from __future__ import annotations

import functools
import math
from typing import Any

from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import float64
from nanograd.autograd.creation.random import generator, multinomial
from nanograd.autograd.distributions import constraints
from nanograd.autograd.distributions.base import Distribution, clamp_probs, either, lazy_property
from nanograd.autograd.ops.arguments import Shape
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.shape.gather import one_hot
from nanograd.autograd.ops.shape.rearrange import broadcast_tensors
from nanograd.autograd.tensor import unwrap, wrap
from nanograd.errors import ArgumentError, ShapeError

__all__ = ["Categorical", "Multinomial", "OneHotCategorical", "OneHotCategoricalStraightThrough"]


_WEIGHT = constraints.Constraint(
    "0 or more (for raw scores, use logits=; ng.detect_anomaly() finds where a NaN began)",
    lambda p: p >= 0,
)


@functools.cache
def _classes(count: int) -> constraints.Constraint:
    return constraints.integer_interval(0, count - 1)


class Choice(Distribution):
    """Classes with ``probs``, which need not sum to 1, or with ``logits``."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real}
    _draws_rows = True

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        name, given = either(type(self).__name__, probs, logits)
        x = as_float(given)
        if not x.ndim:
            raise ShapeError(f"{type(self).__name__} needs {name} for each class, not one number.")
        if logits is None and (self._validate_args if validate_args is None else validate_args):
            self._require("probs", x, _WEIGHT)  # once divided by their sum, logarithms would pass
        vars(self)[name] = x.log_softmax(-1) if probs is None else x / x.sum(-1, keepdim=True)
        *batch, self._classes = x.shape
        super().__init__(batch, (self._classes,) if self._draws_rows else (), validate_args)

    @lazy_property
    def probs(self) -> Any:
        """The probability of each class."""
        return self.logits.softmax(-1)

    @lazy_property
    def logits(self) -> Any:
        """The logarithm of each class's probability."""
        return clamp_probs(self.probs).log()

    def _indices(self, sample_shape: Shape) -> Any:
        if sample_shape != ():
            self._extended_shape(sample_shape)  # which checks it
        rows = self.probs if self.probs.ndim < 3 else self.probs.flatten(0, -2)
        draws = multinomial(rows, math.prod(sample_shape), replacement=True)
        return wrap(unwrap(draws).T.reshape((*sample_shape, *self.batch_shape)).copy())

    def _log_prob_of(self, indices: Any) -> Any:
        logits = self.logits
        if indices.shape != self.batch_shape:
            indices = broadcast_tensors(indices, logits.detach()[..., 0])[0]
            logits = logits.expand(*indices.shape, -1)
        return logits.gather(-1, indices.long().unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Any:
        return -(self.probs * where(self.probs == 0, 0, self.logits)).sum(-1)


class Categorical(Choice):
    """The index of a class of the last dimension, given ``probs`` or ``logits``.

    >>> policy = ng.Categorical(probs=[0.0, 1.0])
    >>> policy.sample()
    tensor(1)
    """

    _draws_rows = False
    support = property(lambda self: _classes(self._classes))
    mode = property(lambda self: self.probs.argmax(-1), doc="The likeliest class.")

    def sample(self, sample_shape: Shape = ()) -> Any:
        return self._indices(sample_shape)

    def log_prob(self, value: Any) -> Any:
        return self._log_prob_of(self._validate_sample(value))


class OneHotCategorical(Choice):
    """:class:`Categorical`, with one-hot rows for values."""

    support = constraints.one_hot
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    mode = property(lambda self: self._rows(self.probs.argmax(-1)), doc="The likeliest class.")

    def _rows(self, indices: Any) -> Any:
        return one_hot(indices, self._classes).to(self.probs.dtype)

    def sample(self, sample_shape: Shape = ()) -> Any:
        return self._rows(self._indices(sample_shape))

    def log_prob(self, value: Any) -> Any:
        return self._log_prob_of(self._validate_sample(value).argmax(-1))


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """:class:`OneHotCategorical`, whose ``rsample`` passes its gradient straight to ``probs``."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Any:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(Choice):
    """How often each class comes up in ``total_count`` draws."""

    support = constraints.independent(constraints.nonnegative, 1)
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def __init__(
        self,
        total_count: int = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise ArgumentError("Multinomial's first argument is total_count, a whole number.")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    def sample(self, sample_shape: Shape = ()) -> Any:
        p, size = self.probs.numpy().astype(float64), self._extended_shape(sample_shape)[:-1]
        counts = generator().multinomial(self.total_count, p / p.sum(-1, keepdims=True), size)
        return to_tensor(counts, self.probs.dtype)

    def log_prob(self, value: Any) -> Any:
        counts = self._validate_sample(value).to(self.logits.dtype)
        orders = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return orders + (counts * where((counts == 0) & self.logits.isinf(), 0, self.logits)).sum(
            -1
        )

    def entropy(self) -> Any:
        raise self._lacks("entropy")
