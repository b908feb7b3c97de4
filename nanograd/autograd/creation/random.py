"""Random tensors, all drawn from one stream that :func:`manual_seed` resets."""

from __future__ import annotations

import functools
import math
import operator
import os
from typing import Any

import numpy as np

from nanograd.autograd.creation import devices
from nanograd.autograd.creation.constants import like, new, new_shape
from nanograd.autograd.creation.convert import as_float, promote, tensor, to_tensor
from nanograd.autograd.creation.dtypes import Array, as_dtype, get_default_dtype, int64, uint8
from nanograd.autograd.ops.nn.loss.pairwise import check_probabilities
from nanograd.autograd.ops.shape.rearrange import broadcast_tensors
from nanograd.autograd.tensor import Tensor, method, wrap
from nanograd.errors import ArgumentError, DTypeError, RangeError, ShapeError
from nanograd.kernels.axis import ranked
from nanograd.kernels.quiet import quietly

__all__ = [
    "Generator", "bernoulli", "get_rng_state", "manual_seed", "multinomial", "normal", "poisson",
    "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm",
    "set_rng_state",
]  # fmt: skip

_BLOCK = 2**16  # draws that are made together, within the cache


class Generator:
    """A random stream of its own, for the ``generator=`` argument."""

    def __init__(self, device: Any = None) -> None:
        self.device = devices.device(device)
        self._seed = _fresh_seed()
        self.stream = np.random.default_rng(self._seed)
        self.restarts = 0  # tells a DataLoader that drew its seed here to draw again

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from a seed."""
        self._seed = operator.index(seed) % 2**64
        self.stream.bit_generator.state = np.random.PCG64(self._seed).state
        self.restarts += 1
        return self

    def seed(self) -> int:
        """Restart the stream from a seed that nobody chose, and return that."""
        return self.manual_seed(_fresh_seed()).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream last started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The place that the stream has reached, as bytes in a tensor."""
        state: Any = self.stream.bit_generator.state
        numbers = (self._seed, *state["state"].values(), state["has_uint32"], state["uinteger"])
        return tensor(np.frombuffer(b"".join(n.to_bytes(16, "big") for n in numbers), uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a place that :meth:`get_state` gave."""
        data = np.asarray(new_state)
        if (data.shape, data.dtype) != ((80,), uint8):
            raise ArgumentError(
                f"A random state is 80 bytes from get_state, not {data.dtype} {data.shape}. "
                "Another library's state belongs to another stream: use manual_seed instead."
            )
        seed, place, step, has_half, half = (int.from_bytes(n) for n in data.reshape(5, 16))
        self.stream.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": place, "inc": step},
            "has_uint32": has_half,
            "uinteger": half,
        }
        self._seed, self.restarts = seed, self.restarts + 1
        return self


def _fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


shared = functools.cache(Generator)  # made on first use: importing numpy.random takes time


def generator(given: Generator | None = None) -> np.random.Generator:
    """The NumPy generator behind ``given``, or behind the shared stream."""
    return (given or shared()).stream


_stream = generator  # for functions whose argument has that name


def manual_seed(seed: int) -> Generator:
    """Make weights, dropout, shuffling and every other draw from here on repeatable.

    >>> _ = ng.manual_seed(0); first = ng.randn(3)
    >>> _ = ng.manual_seed(0); ng.equal(first, ng.randn(3))
    True
    """
    return shared().manual_seed(seed)


def get_rng_state() -> Tensor:
    """The place that the shared stream has reached."""
    return shared().get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Take the shared stream back to a place that :func:`get_rng_state` gave."""
    shared().set_state(new_state)


def _floating(dtype: Any, what: str) -> Any:
    if dtype is not None and as_dtype(dtype) not in (np.float32, np.float64):
        raise DTypeError(f"{what} draws float32 or float64, not {np.dtype(dtype)}. See randint.")
    return get_default_dtype() if dtype is None else dtype


def rand(
    *shape: Any,
    size: Any = (),
    generator: Generator | None = None,
    dtype: Any = None,
    **options: Any,
) -> Tensor:
    """Draws from the uniform distribution on [0, 1)."""
    shape, dtype = new_shape(shape or (size,), "rand"), _floating(dtype, "rand")
    return new(_stream(generator).random(shape, dtype), **options)


def randn(
    *shape: Any,
    size: Any = (),
    generator: Generator | None = None,
    dtype: Any = None,
    **options: Any,
) -> Tensor:
    """Draws from the normal distribution with mean 0 and variance 1."""
    shape, dtype = new_shape(shape or (size,), "randn"), _floating(dtype, "randn")
    return new(standard_normal(_stream(generator), shape, dtype), **options)


def standard_normal(stream: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> Array:
    """NumPy makes one draw at a time. For many, Box and Muller's way is several times quicker.

    A point at a uniform angle, and a distance of sqrt(-2 log u), has two normal coordinates.
    """
    count = math.prod(shape)
    if count < 2048 or as_dtype(dtype) != np.float32:
        return stream.standard_normal(shape, dtype)
    result = np.empty(shape, np.float32)
    for start in range(0, count, _BLOCK):
        part = result.reshape(-1)[start : start + _BLOCK]
        bits = stream.bit_generator.random_raw(-(-len(part) // 2)).view(np.uint32)
        u, angle = (bits.astype(np.float32).reshape(2, -1) + 0.5) * 2.0**-32
        distance, angle = np.sqrt(-2 * np.log(u)), angle * (2 * math.pi)
        np.multiply(distance, np.cos(angle), part[: len(u)])
        part[len(u) :] = (distance * np.sin(angle))[: len(part) - len(u)]
    return result


rand_like, randn_like = like(rand), like(randn)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    **options: Any,
) -> Tensor:
    """Integers from ``low`` to ``high - 1``. ``randint(high, size)`` starts at 0."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, (tuple, list)):
        raise ArgumentError("randint needs the shape as a tuple, as in randint(0, 10, (5,)).")
    if low >= high:
        raise RangeError(f"randint has no integers from {low} up to {high}. Make high larger.")
    draws = _stream(generator).integers(int(low), int(high), new_shape((size,), "randint"))
    return new(draws, **options) if dtype is None else tensor(draws, dtype, **options)


def randint_like(x: Any, low: Any = 0, high: Any = None, **options: Any) -> Tensor:
    """:func:`randint`, with the shape and dtype of ``x``."""
    x = to_tensor(x)
    return randint(low, high, x.shape, dtype=options.pop("dtype", None) or x.dtype, **options)


def randperm(n: int, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """The integers 0 to ``n - 1`` in random order."""
    return tensor(_stream(generator).permutation(operator.index(n)), **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Untracked normal draws, of shape ``size`` or of the shape of ``mean`` and ``std``."""
    mean, std = (x.detach() for x in broadcast_tensors(*promote(mean, std, floating=True)))
    if (std._array < 0).any():
        raise RangeError(f"A standard deviation cannot be negative, and got {std._array.min():g}.")
    noise = randn(mean.shape if size is None else size, generator=generator, dtype=mean.dtype)
    return tensor((mean + std * noise)._array, options.pop("dtype", mean.dtype), **options)


@method
def bernoulli(probabilities: Any, *, generator: Generator | None = None) -> Tensor:
    """1 with each given probability, else 0."""
    p = as_float(probabilities)
    check_probabilities(p, "bernoulli", "probabilities", "Apply sigmoid to raw scores first.")
    return as_float((rand(p.shape, generator=generator) < p).to(p.dtype))


def poisson(rates: Any, generator: Generator | None = None) -> Tensor:
    """For each rate, how many events of that average number happened."""
    rates = as_float(rates)
    if not (rates._array >= 0).all():
        raise RangeError(f"poisson needs rates of at least 0, and got {rates._array.min():g}.")
    return tensor(_stream(generator).poisson(rates.numpy()), rates.dtype)


@method
def multinomial(
    weights: Any, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Indices drawn in proportion to a vector of weights, or to each row of a matrix.

    >>> ng.multinomial([0.0, 5.0, 0.0], 2, replacement=True)
    tensor([1, 1])
    """
    p = as_float(weights).numpy()
    if p.ndim not in (1, 2):
        raise ShapeError(f"multinomial takes a vector or matrix, not {p.shape}. Reshape it first.")
    lowest = p.min(initial=np.inf)
    if not (lowest >= 0 and p.max(initial=0) < np.inf):
        bad = p[~(np.isfinite(p) & (p >= 0))]
        raise RangeError(
            f"multinomial needs finite weights that are not negative, and got {bad[0]:g}. "
            "Apply softmax to raw scores first."
        )
    possible = p.shape[-1] if lowest > 0 else np.count_nonzero(p, axis=-1).min()
    if not 1 <= num_samples <= (math.inf if replacement and possible else possible):
        raise RangeError(
            f"multinomial cannot draw {num_samples} from a row with {possible} weights "
            "above zero. Draw from 1 to that many, or use replacement=True."
        )
    stream = _stream(generator)
    if replacement:
        edges = p.reshape(-1, p.shape[-1]).cumsum(-1, np.float64)
        draws = [row.searchsorted(stream.random(num_samples) * row[-1], "right") for row in edges]
        return wrap(np.array(draws, int64).reshape(*p.shape[:-1], num_samples))
    # A race in which each index finishes after a random time, shorter for a larger weight.
    rows = np.atleast_2d(p)
    winners, step = np.empty((len(rows), num_samples), int64), _BLOCK // (p.shape[-1] + 1) + 1
    for i in range(0, len(rows), step):
        block = rows[i : i + step]
        times = quietly(np.divide, stream.standard_exponential(block.shape), block)
        winners[i : i + step] = ranked(times, 1, False, 0, num_samples)
    return wrap(winners if p.ndim == 2 else winners[0].copy())
