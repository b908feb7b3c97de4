"""Matrix products. ``dot``, ``outer`` and ``einsum`` are all one op underneath."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.convert import apply_promoted, promote, to_tensor
from nanograd.autograd.creation.dtypes import Array, float32
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import DTypeError, ShapeError

__all__ = ["addmm", "bmm", "dot", "einsum", "matmul", "mm", "mv", "outer", "trace"]


class MatMul(Primitive):
    """Y = A B for (..., m, k) and (..., k, n), so dA = dY B^T and dB = A^T dY."""

    warns = False

    def forward(self, a: Array, b: Array) -> Array:
        return kernels.matmul(a, b)

    def backward(self, grad: Value, a: Value, b: Value) -> Value:
        product = kernels.matmul if type(grad) is np.ndarray else MatMul.on
        grad_a = product(grad, b.mT) if self.needs[0] else None
        if not self.needs[1]:
            return grad_a, None
        if a.ndim > 2 and b.ndim == 2:  # one matrix served the whole batch: sum in the product
            rows = math.prod(a.shape[:-1])
            a, grad = a.reshape(rows, a.shape[-1]), grad.reshape(rows, grad.shape[-1])
        if type(b) is np.ndarray and b.strides[-2] < b.strides[-1]:
            return grad_a, product(grad.mT, a).mT  # for x @ w.T, so that it lies as w does
        return grad_a, product(a.mT, grad)


@method
def matmul(a: Any, b: Any) -> Tensor:
    """``a @ b``. Vectors count as one row or column, and leading dimensions broadcast.

    >>> ng.tensor([[1.0, 2.0], [3.0, 4.0]]) @ [1.0, 1.0]
    tensor([3., 7.])
    """
    a, b = promote(a, b)
    left, right = a._array, b._array
    if right.ndim == 2 <= left.ndim and left.shape[-1] == len(right) and left.dtype is float32:
        return apply_promoted(MatMul, (a, b))  # the usual case, kept quick
    _check_product(left.shape, right.shape)
    if left.dtype.kind == "b":
        raise DTypeError("A product of booleans could not count above 1. Call .float() first.")
    result = MatMul.apply(a if a.ndim > 1 else a.unsqueeze(0), b if b.ndim > 1 else b.unsqueeze(1))
    if a.ndim == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if b.ndim == 1 else result


def _check_product(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if not a or not b:
        raise ShapeError(f"matmul got shapes {a} and {b}. To scale by one number, use * for @.")
    rows = b[-2] if len(b) > 1 else b[0]
    if a[-1] != rows:
        repair = "Transpose the right one: a @ b.mT." if a[-1] == b[-1] else "Reshape one of them."
        raise ShapeError(
            f"matmul cannot multiply shapes {a} and {b}: the left has {a[-1]} columns and the "
            f"right has {rows} rows, which must be equal. {repair}"
        )
    if any(m != n and 1 not in (m, n) for m, n in zip(a[-3::-1], b[-3::-1], strict=False)):
        raise ShapeError(
            f"matmul cannot multiply shapes {a} and {b}: the batch sizes {a[:-2]} and {b[:-2]} "
            "do not broadcast. Make each pair equal, or one of them 1."
        )


def _with_ranks(what: str, a: Any, b: Any, ranks: tuple[int, int]) -> list[Tensor]:
    a, b = promote(a, b)
    if (a.ndim, b.ndim) != ranks:
        raise ShapeError(
            f"{what} takes a {ranks[0]}-d and a {ranks[1]}-d tensor, and got shapes {a.shape} and "
            f"{b.shape}. Reshape them, or use @, which takes any rank."
        )
    return [a, b]


@method
def dot(a: Any, b: Any) -> Tensor:
    """The inner product of two vectors."""
    return matmul(*_with_ranks("dot", a, b, (1, 1)))


@method
def mv(a: Any, b: Any) -> Tensor:
    """A matrix times a vector."""
    return matmul(*_with_ranks("mv", a, b, (2, 1)))


@method
def mm(a: Any, b: Any) -> Tensor:
    """A matrix times a matrix."""
    return matmul(*_with_ranks("mm", a, b, (2, 2)))


@method
def bmm(a: Any, b: Any) -> Tensor:
    """A batch of matrices times another."""
    return matmul(*_with_ranks("bmm", a, b, (3, 3)))


@method
def outer(a: Any, b: Any) -> Tensor:
    """The matrix of every product ``a[i] * b[j]``."""
    a, b = _with_ranks("outer", a, b, (1, 1))
    result: Tensor = a.unsqueeze(1) * b
    return result


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply, and sum over every index that the output leaves out, from left to right.

    >>> ng.einsum("bi,ij->bj", ng.ones(1, 2), ng.ones(2, 3))
    tensor([[2., 2., 2.]])
    """
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    tensors = promote(*map(to_tensor, operands))
    terms, output = _parse(equation, [x.shape for x in tensors])
    x, names = _diagonals(tensors[0], terms[0])
    for i in range(1, len(terms)):
        later = output + "".join(terms[i + 1 :])
        x, names = _contract(x, names, *_diagonals(tensors[i], terms[i]), later)
    x, names = _sum_out(x, names, output)
    return to_tensor(x.permute([names.index(name) for name in output]))


def _parse(equation: str, shapes: list[tuple[int, ...]]) -> tuple[list[str], str]:
    """One index name for each dimension. Those under an ellipsis are named by digits."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    problem = f"einsum {equation!r} does not fit shapes {', '.join(map(str, shapes))}"
    if len(terms) != len(shapes):
        raise ShapeError(f"{problem}: write one term for each of the {len(shapes)} operands.")
    size_of: dict[str, int] = {}
    for i, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        letters = term.replace("...", "", 1)
        hidden = "".join(map(str, reversed(range(len(shape) - len(letters)))))
        terms[i] = term.replace("...", hidden, 1)
        if len(terms[i]) != len(shape) or (letters and not letters.isalpha()):
            raise ShapeError(f"{problem}: {term!r} needs one letter for each size in {shape}.")
        for name, size in zip(terms[i], shape, strict=True):
            if size != 1 and size_of.setdefault(name, size) != size:
                raise ShapeError(f"{problem}: index {name} is both {size_of[name]} and {size}.")
    counts = Counter("".join(terms))
    hidden = "".join(sorted(filter(str.isdigit, counts), reverse=True))
    if not arrow:
        output = "..." + "".join(sorted(n for n in counts if counts[n] == 1 and n.isalpha()))
    output = output.replace("...", hidden, 1)
    if len(set(output)) != len(output) or not set(output) <= set(counts):
        raise ShapeError(f"{problem}: each output index must be an input's, and appear once.")
    return terms, output


def _diagonals(x: Tensor, names: str) -> tuple[Tensor, str]:
    """An index that appears twice in one term takes the diagonal."""
    for name in dict.fromkeys(names):
        while names.count(name) > 1:
            x = x.diagonal(0, names.index(name), names.index(name, names.index(name) + 1))
            names = names.replace(name, "", 2) + name
    return x, names


def _sum_out(x: Tensor, names: str, keep: str) -> tuple[Tensor, str]:
    dims = [i for i, name in enumerate(names) if name not in keep]
    return x.sum(dims) if dims else x, "".join(name for name in names if name in keep)


def _contract(a: Tensor, left: str, b: Tensor, right: str, later: str) -> tuple[Tensor, str]:
    """Arrange two operands as (batch..., rows, inner) and (batch..., inner, columns)."""
    a, left = _sum_out(a, left, right + later)
    b, right = _sum_out(b, right, left + later)
    size_a, size_b = dict(zip(left, a.shape, strict=True)), dict(zip(right, b.shape, strict=True))
    shared = [name for name in left if name in right]
    inner = [name for name in shared if name not in later and size_a[name] == size_b[name]]
    batch = [name for name in shared if name not in inner]
    rows = [name for name in left if name not in right]
    columns = [name for name in right if name not in left]

    if not rows and not columns:  # dot products alone, for which matrices are a detour
        terms = a * b.permute([right.index(name) for name in left])
        return _sum_out(terms, left, "".join(batch))

    def arrange(x: Tensor, size: dict[str, int], first: list[str], second: list[str]) -> Tensor:
        x = x.permute([list(size).index(name) for name in batch + first + second])
        merged = [math.prod(size[name] for name in group) for group in (first, second)]
        return to_tensor(x.reshape(*x.shape[: len(batch)], *merged))

    product = matmul(arrange(a, size_a, rows, inner), arrange(b, size_b, inner, columns))
    shape = [*product.shape[:-2], *(size_a[n] for n in rows), *(size_b[n] for n in columns)]
    return product.reshape(shape), "".join(batch + rows + columns)


@method
def addmm(bias: Any, a: Any, b: Any, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """``beta * bias + alpha * a @ b`` for matrices."""
    return scaled_sum(bias, beta, to_tensor(a).mm(b), alpha)


def scaled_sum(bias: Any, beta: float, product: Tensor, alpha: float) -> Tensor:
    """With a ``beta`` of 0 the bias is not read, so it may hold anything."""
    product = product if alpha == 1 else product * alpha
    return product.add(bias, alpha=beta) if beta else product


@method
def trace(x: Any) -> Tensor:
    """The sum of a matrix's diagonal."""
    x = to_tensor(x)
    if x.ndim != 2:
        raise ShapeError(f"trace takes a matrix, not shape {x.shape}. Use diagonal and sum.")
    return to_tensor(x.diagonal().sum())
