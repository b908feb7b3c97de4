"""What every distribution has: its shapes, its checks, and the draws that follow from one another.

A draw has the shape ``sample_shape + batch_shape + event_shape``. The batch holds distributions
side by side, and an event is one value of one of them, such as a vector.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from nanograd.autograd.creation.convert import as_float, promote, to_tensor
from nanograd.autograd.creation.dtypes import Size
from nanograd.autograd.distributions.constraints import Constraint, real, unit_interval
from nanograd.autograd.modes import enable_grad, no_grad
from nanograd.autograd.ops.arguments import Shape
from nanograd.autograd.ops.shape.rearrange import broadcast_tensors
from nanograd.autograd.tensor import Tensor, unwrap
from nanograd.errors import ArgumentError, RangeError, ShapeError

__all__ = ["Distribution"]


def lazy_property(wrapped: Callable[[Any], Any]) -> Any:
    """A property computed once. It is tracked, even if that happens during ``sample``."""
    return cached_property(enable_grad(wrapped))


def broadcast_all(*values: Any) -> tuple[Any, ...]:
    """Numbers and tensors as floating tensors of one shape."""
    tensors = promote(*values, floating=True)
    same = all(x.shape == tensors[0].shape for x in tensors)
    return tuple(tensors) if same else broadcast_tensors(*tensors)


def clamp_probs(probs: Tensor) -> Any:
    """Probabilities held one rounding step away from 0 and 1, so that logarithms are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)


def sum_last(x: Any, dims: int) -> Any:
    """The sum over the last ``dims`` dimensions, which may be none."""
    return x.flatten(-dims).sum(-1) if dims else x


class Distribution:
    """The base class. Parameters and values are checked, unless ``validate_args`` is False."""

    has_rsample = False  #: Whether :meth:`rsample` is offered.
    arg_constraints: dict[str, Constraint] = {}  #: Where each parameter must lie, by name.
    support: Any = None  #: The constraint on a value.
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._parameters().items():
                self._require(name, value, self.arg_constraints[name])

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Switch the checks on or off for distributions that do not choose for themselves."""
        Distribution._validate_args = bool(value)

    @property
    def batch_shape(self) -> Shape:
        """The shape in which the distributions stand side by side."""
        return self._batch_shape

    @property
    def event_shape(self) -> Shape:
        """The shape of one value."""
        return self._event_shape

    @property
    def mean(self) -> Any:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def variance(self) -> Any:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Any:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Any:
        """Untracked draws."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Any:
        """Draws through which gradients reach the parameters."""
        raise self._lacks("rsample. Use sample(), and let gradients flow through log_prob")

    def log_prob(self, value: Any) -> Any:
        """The logarithm of each value's probability, or of the density there."""
        raise self._lacks("log_prob")

    def entropy(self) -> Any:
        """How undecided each distribution is, in nats."""
        raise self._lacks("entropy. Estimate it as the mean of -log_prob(sample())")

    def perplexity(self) -> Any:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> Self:
        """The same distribution, repeated to fill a larger batch."""
        new = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                event = value.shape[len(self.batch_shape) :]
                setattr(new, name, value.expand((*batch_shape, *event)))
        new._batch_shape = Size(batch_shape)
        return new

    def __repr__(self) -> str:
        shown = [
            f"{name}: {x.item() if x.numel() == 1 else x.shape}"
            for name, x in self._parameters().items()
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _parameters(self) -> dict[str, Tensor]:
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}.")

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Shape:
        if isinstance(sample_shape, int):
            raise ArgumentError(f"sample_shape is a tuple. Write ({sample_shape},).")
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _require(self, name: str, value: Any, constraint: Constraint) -> None:
        value = unwrap(to_tensor(value))
        holds = np.asarray(constraint.holds(value))
        if np.count_nonzero(holds) < holds.size:  # several times quicker than all() on a few
            event = value.shape[value.ndim - constraint.event_dim :]
            bad = np.broadcast_to(value, holds.shape + event)[~holds][0]
            raise RangeError(f"{type(self).__name__}'s {name} must be {constraint}, and is {bad}.")

    def _validate_sample(self, value: Any) -> Any:
        """``value`` as a Tensor, if it is one that the distribution can take."""
        value = to_tensor(value)
        if not self._validate_args:
            return value
        if unwrap(value).shape != (*self.batch_shape, *self.event_shape):
            self._check_other_shape(value)
        if self.support is not None:
            self._require("value", value, self.support)
        return value

    def _check_other_shape(self, value: Tensor) -> None:
        name, cut = type(self).__name__, value.ndim - len(self.event_shape)
        if cut < 0 or value.shape[cut:] != self.event_shape:
            raise ShapeError(f"{name} has events of shape {self.event_shape}, not {value.shape}.")
        shapes = {tuple(self.batch_shape), tuple(value.shape[:cut])}
        if shapes == {(n := max(map(sum, shapes)) - 1,), (n, 1)} and n > 1:
            raise ShapeError(
                f"{name}.log_prob has a batch of shape {self.batch_shape} and got values of shape "
                f"{value.shape}. Broadcasting would score every value under every distribution. "
                f"Use value.reshape{tuple(self._extended_shape())}."
            )


def either(what: str, probs: Any, logits: Any) -> tuple[str, Any]:
    """The name and value of the one that was given."""
    if (probs is None) == (logits is None):
        raise ArgumentError(f"{what} takes either probs or logits. Give exactly one.")
    return ("logits", logits) if probs is None else ("probs", probs)


class Coin(Distribution):
    """A distribution with a chance of success, given as ``probs`` or as ``logits``."""

    arg_constraints = {"probs": unit_interval, "logits": real}

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        name, given = either(type(self).__name__, probs, logits)
        vars(self)[name] = as_float(given)
        super().__init__(vars(self)[name].shape, (), validate_args)

    @lazy_property
    def probs(self) -> Any:
        """The chance of success."""
        return self.logits.sigmoid()

    @lazy_property
    def logits(self) -> Any:
        """The logarithm of the odds of success."""
        return clamp_probs(self.probs).logit()
