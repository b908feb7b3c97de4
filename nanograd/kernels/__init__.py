"""Arrays in, arrays out: the loops that do the arithmetic.

The functions here take any dtype, shape and strides. float32 runs on the Cython kernels in this
folder and everything else on NumPy. A result is a new array that nothing else refers to, and the
inputs are left alone.

``name`` is the instruction set in use. ``compiled`` holds all its kernels, the fused ones too, and
is None under ``NANOGRAD_KERNELS=numpy``.

Read ``vec.pxd`` first: it is the vector type that every loop is written on. Then::

    pointwise/   elementwise functions, reductions and the optimizers' updates: the simplest loops
    axis/        reading and adding by index, running totals and ranking, along one axis
    matmul/      the matrix product, and the dense layer
    conv/        convolution and max-pooling
    norm/        softmax, cross-entropy, and batch, group and layer norm
    sequence/    attention and recurrent layers
    simd/        exp, log, tanh and their kin, for a whole vector at once
    runtime/     loading, threads, memory and argument checks
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nanograd.kernels import on_numpy
from nanograd.kernels.quiet import configure, quietly
from nanograd.kernels.runtime import loading, threads
from nanograd.kernels.runtime.loading import available
from nanograd.kernels.runtime.threads import get_num_threads, set_num_threads

__all__ = [
    "available",
    "binary",
    "compiled",
    "concatenate",
    "contiguous",
    "get_num_threads",
    "matmul",
    "name",
    "reduce",
    "runs_compiled",
    "set_num_threads",
    "statistics",
    "unary",
    "update",
    "where",
]

name: str = loading.choose()
compiled: Any = loading.load(name)
if compiled is not None:
    threads.start()
    configure(loading.runtime().share_pool_with_numpy)

FLOAT32 = np.dtype(np.float32)
ACTIVATIONS = {None: 0, "relu": 1, "tanh": 2, "sigmoid": 3}  # as in simd/activations.pxd


def runs_compiled(x: object) -> bool:
    """Whether ``x`` is an array that the compiled kernels take."""
    return compiled is not None and isinstance(x, np.ndarray) and x.dtype == FLOAT32


def unary(name: str, x: np.ndarray) -> np.ndarray:
    """Apply neg, abs, sqrt, exp, log, log1p, sin, cos, erf, tanh or sigmoid to each element."""
    if compiled is not None and x.dtype == FLOAT32 and name not in ("sin", "cos"):
        return compiled.unary(name, x)
    return on_numpy.unary(name, x)


def binary(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Apply add, sub, mul, div, pow, maximum or minimum to two arrays, with broadcasting."""
    if compiled is not None and a.dtype == FLOAT32 == b.dtype and name != "pow":
        return compiled.binary(name, a, b)
    return on_numpy.binary(name, a, b)


def where(condition: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a`` where the boolean condition holds, else ``b``, with broadcasting."""
    if compiled is not None and a.dtype == FLOAT32 == b.dtype:
        return compiled.ternary("where", condition, a, b)
    return np.where(condition, a, b)


def update(name: str, a: np.ndarray, b: np.ndarray) -> None:
    """``a += b``, or likewise with sub, mul, div or copy: the one function to change an input."""
    if compiled is not None and compiled.update(name, a, b):
        return
    if name == "copy":
        a[...] = b
    else:
        quietly(on_numpy.BINARY[name], a, b, a)


def reduce(name: str, x: np.ndarray, axes: tuple[int, ...], keepdims: bool) -> np.ndarray:
    """Take the sum, mean, max or min over ``axes``, which are sorted and not negative."""
    if compiled is not None and x.dtype == FLOAT32:
        if x.size > 4096 and not x.flags.c_contiguous:
            return _reduce_in_memory_order(name, x, axes, keepdims)
        return compiled.reduce(name, x, axes, keepdims)
    return on_numpy.reduce(name, x, axes, keepdims)


def _reduce_in_memory_order(
    name: str, x: np.ndarray, axes: tuple[int, ...], keepdims: bool
) -> np.ndarray:
    """It is less work to transpose the result than the input."""
    order = sorted(range(x.ndim), key=lambda axis: -x.strides[axis])
    straight = contiguous(x.transpose(order))
    result = compiled.reduce(name, straight, tuple(sorted(map(order.index, axes))), True)
    result = result.transpose(np.argsort(order))
    return (result if keepdims else result.squeeze(axes)).copy()


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply matrices in the last two dimensions; the dimensions before them broadcast."""
    if compiled is not None and a.dtype == FLOAT32 == b.dtype:
        return compiled.matmul(a, b)
    if a.dtype.kind in "iu" and a.dtype == b.dtype and min(a.size, b.size) > 1024:
        # Only floats have a fast product. They are exact while every sum fits their digits.
        bound = a.shape[-1] * _magnitude(a) * _magnitude(b)
        if bound <= 2**53:
            exact = np.float32 if bound <= 2**24 else np.float64
            product = matmul(a.astype(exact), b.astype(exact))
            return product.astype(np.int64).astype(a.dtype, copy=False)
    return on_numpy.matmul(a, b)


def _magnitude(x: np.ndarray) -> int:
    return max(-int(x.min()), int(x.max()))


def contiguous(x: np.ndarray) -> np.ndarray:
    """``x`` if its elements lie in row-major order with no gaps, or else a copy whose do."""
    if x.flags.c_contiguous:
        return x
    return compiled.contiguous(x) if runs_compiled(x) else x.copy()


def concatenate(parts: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """The arrays end to end along ``axis``, which is not negative, in row-major order."""
    first = parts[0]
    if not (axis and first.size > 2**14 and runs_compiled(first)):
        return contiguous(np.concatenate(parts, axis))
    # NumPy would start its loop afresh for every row of every part, and on one thread.
    shape, end = list(first.shape), 0
    shape[axis] = sum([math.prod(part.shape[axis : axis + 1]) for part in parts])
    result = np.empty(shape, FLOAT32)
    for part in parts:
        start, end = end, end + math.prod(part.shape[axis : axis + 1])
        place = result[(slice(None),) * axis + (slice(start, end),)]
        if place.shape != part.shape:
            raise ValueError(f"Shapes {first.shape} and {part.shape} differ off axis {axis}.")
        update("copy", place, part)
    return result


def statistics(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """One float64 row per array: sum of x², sum of ``|x|``, max ``|x|``, NaNs, infinities.

    The first three cover the finite elements, and cannot overflow for float32 arrays.
    """
    if compiled is not None and all(map(runs_compiled, arrays)):
        return compiled.statistics(arrays)
    return on_numpy.statistics(arrays)
