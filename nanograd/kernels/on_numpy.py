"""The primitive kernels in NumPy: for dtypes other than float32, and NANOGRAD_KERNELS=numpy.

Overflow and invalid values give Inf and NaN silently, as they do in the compiled kernels.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nanograd.kernels.quiet import quiet, quiet_context, run_in

_KNOTS = 4096  # to a unit of x. Beyond 6, erf is 1 to the last digit.


@functools.cache
def _erf_at_knots() -> tuple[np.ndarray, np.ndarray]:
    knots = np.arange(6 * _KNOTS + 1) / _KNOTS
    return np.array(list(map(math.erf, knots))), np.exp(-(knots**2)) * (2 / math.sqrt(math.pi))


def _erf(x: np.ndarray) -> np.ndarray:
    """NumPy has no erf. From the nearest knot, a Taylor series of four terms is exact."""
    values, slopes = _erf_at_knots()
    y = np.empty(x.shape, x.dtype.type if x.dtype.kind == "f" else np.float64)
    flat, out = x.reshape(-1), y.reshape(-1)
    for i in range(0, x.size, 8192):  # so that the temporaries stay in the cache
        part = flat[i : i + 8192]
        size = np.abs(part, dtype=np.float64)
        size[size > 6] = 6
        knot = np.rint(size * _KNOTS)
        index = knot.astype(np.intp)
        knot *= 1 / _KNOTS
        h = np.subtract(size, knot, size)
        rise = np.multiply(knot, h, knot)  # t, on its way to h (1 - t + (2 t^2 - h^2) / 3)
        rise *= rise * (2 / 3) - 1
        rise += 1 - h * h * (1 / 3)
        rise *= h
        rise *= slopes.take(index, mode="clip")
        rise += values.take(index, mode="clip")
        np.copysign(rise, part, out[i : i + 8192])
    return y


def _sigmoid(x: np.ndarray) -> np.ndarray:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


UNARY: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "erf": _erf,
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
}
BINARY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


@quiet
def unary(name: str, x: np.ndarray) -> np.ndarray:
    return np.asarray(UNARY[name](x))


def binary(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # `quiet`, written out: its two extra calls would cost as much as adding 1 to an index does.
    return np.asarray(run_in(quiet_context(), BINARY[name], a, b))


@quiet
def reduce(name: str, x: np.ndarray, axes: tuple[int, ...], keepdims: bool) -> np.ndarray:
    if name == "mean":
        count = math.prod(x.shape[axis] for axis in axes)
        return np.asarray(reduce("sum", x, axes, keepdims) / x.dtype.type(count))
    if name == "sum" and x.dtype.kind == "f" and x.itemsize < 8:
        # NumPy adds rows one after another, and a float32 total soon stops noticing them.
        total = np.asarray(x.sum(axes, np.float64, keepdims=keepdims))
        return total.astype(x.dtype.type)
    return np.asarray(getattr(x, name)(axes, keepdims=keepdims))


@quiet
def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(a @ b)


@quiet
def add_at(total: np.ndarray, key: tuple[Any, ...], values: np.ndarray) -> None:
    """``total[key] += values``, counting an element as often as the key names it."""
    if values.size <= 1024:  # so few terms that even a narrow total notices them all
        np.add.at(total, key, values)
        return
    # np.add.at is quick only on vectors, so find each value's place in the flattened total.
    places: Any = 0
    for axis, size in enumerate(total.shape):
        after = total.shape[axis + 1 :]
        steps = np.arange(size).reshape(-1, *[1] * len(after)) * math.prod(after)
        places = places + np.broadcast_to(steps, total.shape)[key]
    named = None
    if total.size > 8 * values.size:
        named, places = np.unique(places, return_inverse=True)
    wide = np.float64 if total.dtype.kind == "f" else total.dtype  # or small terms go unnoticed
    sums = np.zeros(total.size if named is None else named.size, wide)
    np.add.at(sums, places.ravel(), values.astype(wide, copy=False).ravel())
    if named is None:
        total += sums.reshape(total.shape)
    else:
        total.flat[named] += sums


def ranked(lines: np.ndarray, descending: bool, start: int, stop: int) -> np.ndarray:
    n = lines.shape[-1]
    if lines.size > 1024 and 0 < 4 * stop <= n and not np.isnan(lines).any():
        # Sort only those that beat the last to be chosen, and the earliest that tie with it.
        place = n - stop if descending else stop - 1
        limit = np.partition(lines, place)[..., place, None]
        better, tied = lines > limit if descending else lines < limit, lines == limit
        if np.count_nonzero(chosen := better | tied) > stop * limit.size:
            chosen = better | (tied & (tied.cumsum(-1) <= stop - better.sum(-1, keepdims=True)))
        found = (np.flatnonzero(chosen) % n).reshape(*lines.shape[:-1], stop)
        order = ranked(np.take_along_axis(lines, found, -1), descending, start, stop)
        return np.take_along_axis(found, order, -1)
    if descending:
        return n - 1 - lines[..., ::-1].argsort(kind="stable")[..., ::-1][..., start:stop]
    return lines.argsort(kind="stable")[..., start:stop]


@quiet
def statistics(arrays: Sequence[np.ndarray]) -> np.ndarray:
    table = np.zeros((len(arrays), 5))
    for row, array in zip(table, arrays, strict=True):
        size = np.abs(array[np.isfinite(array)], dtype=np.float64)
        nans = np.count_nonzero(np.isnan(array))
        infinities = array.size - size.size - nans
        row[:] = np.square(size).sum(), size.sum(), size.max(initial=0), nans, infinities
    return table
