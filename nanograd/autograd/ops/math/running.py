"""Running sums and products along a dimension, and the product of all its elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array, float32, float64
from nanograd.autograd.fused import Fused
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.arguments import axes, axis, numpy_spelling
from nanograd.autograd.ops.math.reduce import countable
from nanograd.autograd.ops.shape.join import along, cat
from nanograd.autograd.tensor import Tensor, method

__all__ = ["cumprod", "cumsum", "prod"]


class CumSum(Primitive):
    """y[i] = x[0] + ... + x[i], so dx[i] = dy[i] + ... + dy[-1]: the same sum, backwards."""

    traits = Trait.LINEAR
    saves = "nothing"
    axis: int
    backwards: bool

    def forward(self, x: Array) -> Array:
        if kernels.runs_compiled(x):
            return kernels.compiled.scan(self.axis, kernels.contiguous(x), None, self.backwards)
        order = along(self.axis, slice(None, None, -1 if self.backwards else 1))
        # A running sum cannot be taken in pairs, so float32 would drift.
        total = x[order].cumsum(self.axis, float64 if x.dtype == float32 else None)
        return np.ascontiguousarray(total[order], x.dtype)

    def backward(self, grad: Value) -> Value:
        return CumSum.on(grad, axis=self.axis, backwards=not self.backwards)


def _others(x: Array, axis: int, backwards: bool) -> Array:
    """For each element, the product of those before it. Dividing it out would fail for a zero."""
    return kernels.compiled.scan(axis, factors=x, backwards=backwards, exclusive=True)


class CumProd(Fused):
    """y[i] = x[0] ... x[i], so dx[i] = y[i - 1] (dy[i] + x[i + 1] (dy[i + 1] + ...))."""

    axis: int

    def definition(self, x: Tensor) -> Tensor:
        y, i, n, reach = x.clone(), self.axis, x.shape[self.axis], 1
        while reach < n:  # each round doubles the number of factors in every element
            tail = y.narrow(i, reach, n - reach) * y.narrow(i, 0, n - reach)
            y, reach = cat([y.narrow(i, 0, reach), tail], i), 2 * reach
        return to_tensor(y)

    def forward(self, x: Array) -> Array:
        return kernels.compiled.scan(self.axis, factors=x)

    def backward(self, grad: Array, x: Array) -> Array:
        dx = kernels.compiled.scan(self.axis, grad, x, backwards=True, exclusive=True)
        dx += grad
        dx *= _others(x, self.axis, backwards=False)
        return dx


class Product(Fused):
    """y = x[0] ... x[-1] along an axis, which is kept, so dy/dx[i] is the product of the others."""

    traits = Trait.REDUCES
    saves = "both"
    axis: int

    def definition(self, x: Tensor) -> Tensor:
        y, i = x if x.shape[self.axis] else x.sum(self.axis, keepdim=True) + 1, self.axis
        while (n := y.shape[i]) > 1:
            halves = y.narrow(i, 0, n // 2) * y.narrow(i, n // 2, n // 2)
            y = cat([halves, y.narrow(i, n - 1, 1)], i) if n % 2 else halves
        return to_tensor(y.clone())

    def has_kernel(self, *arrays: Array) -> bool:
        return arrays[0].size > 0

    def forward(self, x: Array) -> Array:
        return kernels.compiled.scan(self.axis, factors=x).take([-1], self.axis)

    def backward(self, grad: Array, x: Array, y: Array) -> Array:
        if 1e-30 < abs(y).min() <= abs(y).max() < 1e30:  # no zero, and nothing overflowed
            return kernels.binary("mul", kernels.binary("div", y, x), grad)
        dx = _others(x, self.axis, backwards=False)
        dx *= _others(x, self.axis, backwards=True)
        return kernels.binary("mul", dx, grad)


@method
@numpy_spelling
def prod(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The product over ``dim``."""
    result = countable(x, dtype)
    reduced = axes(dim, result.shape, "prod")
    for i in reduced:
        result = Product.apply(result, axis=i)
    return to_tensor(result.sum(reduced, keepdim, dtype=dtype))


@method
@numpy_spelling
def cumsum(x: Any, dim: int, *, dtype: Any = None) -> Tensor:
    """The running sum along ``dim``."""
    x = countable(x, dtype)
    return CumSum.apply(x, axis=axis(dim, x.shape, "cumsum"), backwards=False).to(dtype)


@method
@numpy_spelling
def cumprod(x: Any, dim: int, *, dtype: Any = None) -> Tensor:
    """The running product along ``dim``."""
    x = countable(x, dtype)
    return to_tensor(CumProd.apply(x, axis=axis(dim, x.shape, "cumprod")), dtype)
