"""Reductions: many elements to one, along chosen dimensions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.creation.dtypes import Array, float64, int64
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import Shape, axes, axis, constant, numpy_spelling
from nanograd.autograd.ops.math.choice import select, where
from nanograd.autograd.ops.shape.join import along, cat
from nanograd.autograd.ops.shape.rearrange import broadcast_tensors, expanded
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import RangeError, ShapeError

__all__ = [
    "all", "amax", "amin", "any", "cosine_similarity", "count_nonzero", "diff",
    "logsumexp", "mean", "norm", "normalize", "std", "sum", "var",
]  # fmt: skip


class Reduction(Primitive):
    axes: Shape
    keepdim: bool

    def aligned(self, value: Value) -> Value:
        """``value``, of the output's shape, in a shape that broadcasts to the input's."""
        if self.keepdim or not value.ndim:
            return value
        return value.reshape([1 if i in self.axes else n for i, n in enumerate(self.shapes[0])])


class Sum(Reduction):
    """y = the sum of x. Every element gets the whole gradient."""

    traits = Trait.REDUCES | Trait.LINEAR
    saves = "nothing"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.reduce("sum", x, self.axes, self.keepdim)

    def backward(self, grad: Value) -> Value:
        return expanded(self.aligned(grad), self.shapes[0])


class Mean(Reduction):
    """y = the sum of x over n. Every element gets 1 / n of the gradient."""

    traits = Trait.REDUCES | Trait.LINEAR
    nan_advice = "The mean of no elements is undefined. Skip a batch in which nothing is selected."
    saves = "nothing"
    warns = False

    def forward(self, x: Array) -> Array:
        return kernels.reduce("mean", x, self.axes, self.keepdim)

    def backward(self, grad: Value) -> Value:
        shape = self.shapes[0]
        return expanded(self.aligned(grad) / _count(shape, self.axes), shape)


class Extreme(Reduction):
    """y = the max or min of x. The elements that equal y share the gradient."""

    traits = Trait.REDUCES
    saves = "both"
    name: str

    def forward(self, x: Array) -> Array:
        check_not_empty(self.name, x.shape, self.axes)
        return kernels.reduce(self.name, x, self.axes, self.keepdim)

    def backward(self, grad: Value, x: Value, y: Value) -> Value:
        if kernels.runs_compiled(grad):  # the same, with the winners as ones among zeros
            ones = kernels.compiled.binary("wins", x, self.aligned(y))
            share = self.aligned(grad) / kernels.reduce("sum", ones, self.axes, True)
            return kernels.compiled.ternary("where", ones, share, np.float32(0))
        winners = (x == self.aligned(y)) | (x != x)
        count = Sum.on(select(winners, np.ones((), x.dtype)), axes=self.axes, keepdim=True)
        return select(winners, self.aligned(grad) / count)


class Variance(Fused, Reduction):
    """y = sum(d^2) / n with d = x - mean(x), so dy/dx = 2 d / n. ``root`` takes its root."""

    traits = Trait.REDUCES
    saves = "both"
    correction: float  # n is the number of elements less this
    root: bool

    def divisor(self, shape: Shape) -> float:
        return max(_count(shape, self.axes) - self.correction, 0)

    def definition(self, x: Tensor) -> Tensor:
        squares = (x - mean(x, self.axes, keepdim=True)) ** 2
        if self.correction:
            variance = sum(squares, self.axes, self.keepdim) / self.divisor(x.shape)
        else:
            variance = mean(squares, self.axes, self.keepdim)
        return _root(variance, 2) if self.root else variance

    def forward(self, x: Array) -> Array:
        d = self.cache = kernels.binary("sub", x, kernels.reduce("mean", x, self.axes, True))
        total = kernels.reduce("sum", kernels.binary("mul", d, d), self.axes, self.keepdim)
        variance = total / self.divisor(x.shape)
        return np.asarray(np.sqrt(variance) if self.root else variance)

    def backward(self, grad: Array, x: Array, y: Array) -> Array:
        slope = np.where(y == 0, y, grad / y) if self.root else 2 * grad
        return kernels.binary("mul", self.cache, self.aligned(slope / self.divisor(x.shape)))


class Length(Fused, Reduction):
    """y = the square root of sum(x^2), so dy/dx = x / y, or 0 where y is 0."""

    traits = Trait.REDUCES
    saves = "both"

    def definition(self, x: Tensor) -> Tensor:
        return _general_norm(x, 2, self.axes, self.keepdim)

    def forward(self, x: Array) -> Array:
        total = kernels.reduce("sum", kernels.binary("mul", x, x), self.axes, self.keepdim)
        self.cache = total.size and total.min() > 1e-30 and total.max() < 1e30
        if not self.cache:  # some squares may have overflowed or vanished
            total = kernels.reduce("sum", np.square(x, dtype=float64), self.axes, self.keepdim)
        return np.asarray(np.sqrt(total), x.dtype)

    def backward(self, grad: Array, x: Array, y: Array) -> Array:
        if self.cache:
            return kernels.binary("mul", x, self.aligned(grad / y))
        return x / self.aligned(np.where(y == 0, np.inf, y)) * self.aligned(grad)


def _count(shape: Shape, reduced: Shape) -> int:
    return math.prod(map(shape.__getitem__, reduced))


def check_not_empty(what: str, shape: Shape, reduced: Shape) -> None:
    if not _count(shape, reduced):
        raise ShapeError(
            f"{what} has no elements to choose from in shape {shape}. "
            "Check the slice or mask that made this tensor empty."
        )


def countable(x: Any, dtype: Any = None) -> Tensor:
    """Booleans and narrow integers are added up as int64."""
    tensor = to_tensor(x, dtype)
    return tensor if tensor._array.dtype.kind == "f" else to_tensor(tensor, int64)


@method
@numpy_spelling
def sum(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum over ``dim``: one dimension, several, or all of them.

    >>> ng.ones(2, 3).sum(dim=1, keepdim=True)
    tensor([[3.],
            [3.]])
    """
    x = countable(x, dtype)
    total = Sum.apply(x, axes=axes(dim, x._array.shape, "sum"), keepdim=keepdim)
    return total if dtype is None else to_tensor(total, dtype)


@method
@numpy_spelling
def mean(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The average over ``dim``. Of booleans, the share that is true."""
    x = as_float(x if dtype is None else to_tensor(x, dtype))
    return Mean.apply(x, axes=axes(dim, x._array.shape, "mean"), keepdim=keepdim)


@method
@numpy_spelling
def amax(x: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The largest value over ``dim``. Ties share the gradient."""
    x = to_tensor(x)
    return Extreme.apply(x, axes=axes(dim, x._array.shape, "max"), keepdim=keepdim, name="max")


@method
@numpy_spelling
def amin(x: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The smallest value over ``dim``. Ties share the gradient."""
    x = to_tensor(x)
    return Extreme.apply(x, axes=axes(dim, x._array.shape, "min"), keepdim=keepdim, name="min")


@method
@numpy_spelling
def count_nonzero(x: Any, dim: Any = None) -> Tensor:
    """How many elements are not zero."""
    return sum(to_tensor(x) != 0, dim)


@method
@numpy_spelling
def any(x: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Whether at least one element is true."""
    return sum(to_tensor(x) != 0, dim, keepdim) > 0


@method
@numpy_spelling
def all(x: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return ~any(to_tensor(x) == 0, dim, keepdim)


@method
@numpy_spelling
def var(
    x: Any,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance: squared distances from the mean, summed and divided by n - correction.

    >>> ng.tensor([1.0, 2.0, 3.0]).var()
    tensor(1.)
    """
    return _variance(as_float(x), dim, unbiased, keepdim, correction, root=False)


def _variance(
    x: Tensor, dim: Any, unbiased: bool, keepdim: bool, correction: float | None, root: bool
) -> Tensor:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    reduced = axes(dim, x._array.shape, "std" if root else "var")
    correction = float(unbiased if correction is None else correction)
    return Variance.apply(x, axes=reduced, keepdim=keepdim, correction=correction, root=root)


def _root(x: Tensor, p: float) -> Tensor:
    """The p-th root, with a gradient of 0 at 0, where the formula's is infinite."""
    zero = x == 0
    safe = where(zero, 1, x)
    return to_tensor(where(zero, 0, safe.sqrt() if p == 2 else safe ** (1 / p)))


@method
@numpy_spelling
def std(
    x: Any,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of :func:`var`."""
    return _variance(as_float(x), dim, unbiased, keepdim, correction, root=True)


@method
@numpy_spelling
def norm(x: Any, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    """The p-norm of the elements over ``dim``. Its gradient at zero is zero.

    >>> ng.norm([3e20, 4e20])
    tensor(5.e+20)
    """
    x = as_float(to_tensor(x, dtype))
    if p == "nuc":
        raise RangeError('norm measures elements. For singular values, use linalg.norm(x, "nuc").')
    order = 2.0 if p is None or p == "fro" else constant(p, "norm's p")
    if order == 0:
        return to_tensor(sum(x != 0, dim, keepdim), x.dtype)
    if order == 1:
        return sum(abs(x), dim, keepdim)
    if math.isinf(order):
        return (amax if order > 0 else amin)(abs(x), dim, keepdim)
    if order == 2:
        return Length.apply(x, axes=axes(dim, x._array.shape, "norm"), keepdim=keepdim)
    return _general_norm(x, order, dim, keepdim)


def _general_norm(x: Tensor, order: float, dim: Any, keepdim: bool) -> Tensor:
    wide = to_tensor(x, float64)  # in which the square of a float32 cannot overflow or vanish
    powers = wide**2 if order == 2 else abs(wide) ** order
    return to_tensor(_root(sum(powers, dim, keepdim), order), x.dtype)


def normalize(x: Any, p: float = 2, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    """``x`` scaled to norm 1 along ``dim``."""
    return as_float(x) / norm(x, p, dim, keepdim=True).clamp(min=eps)


def cosine_similarity(a: Any, b: Any, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors that lie along ``dim``."""
    a, b = broadcast_tensors(a, b)
    return sum(normalize(a, 2, dim, eps) * normalize(b, 2, dim, eps), dim)


@method
@numpy_spelling
def logsumexp(x: Any, dim: Any, keepdim: bool = False) -> Tensor:
    """``log(sum(exp(x)))``. Taking the maximum out first keeps ``exp`` from overflowing.

    >>> ng.logsumexp([1000.0, 1000.0], dim=0)
    tensor(1000.6932)
    """
    x = as_float(x)
    shift = amax(x.detach(), dim, keepdim=True)
    shift = where(shift.isinf(), 0, shift)
    return sum(sum((x - shift).exp(), dim, keepdim=True).log() + shift, dim, keepdim)


@method
@numpy_spelling
def diff(x: Any, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """Each element minus the one before it along ``dim``, taken ``n`` times."""
    x = to_tensor(x)
    i = axis(dim, x.shape, "diff")
    if n and (prepend is not None or append is not None):
        x = cat([part for part in (prepend, x, append) if part is not None], i)
    for _ in range(n):
        x = x[along(i, slice(1, None))] - x[along(i, slice(-1))]
    return to_tensor(x)
