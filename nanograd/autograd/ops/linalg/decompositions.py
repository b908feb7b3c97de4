"""A matrix as a product of simpler ones. Leading dimensions are a batch.

An op has one output, so those with several factors stack them, one below the other. The signs of
singular vectors and eigenvectors are arbitrary, and may differ between libraries.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.ops.linalg.matrices import NOT_FINITE, lapack, matrices
from nanograd.autograd.ops.linalg.solving import Solve
from nanograd.autograd.ops.shape.join import cat
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import RangeError

__all__ = ["cholesky", "eigh", "eigvalsh", "qr", "svd", "svdvals"]

_INDEFINITE = "is not positive definite. If it should be, add a little to its diagonal."


class QRFactors(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class SingularFactors(NamedTuple):
    """Orthonormal columns, singular values from the largest down, and orthonormal rows."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class Eigenpairs(NamedTuple):
    """Eigenvalues from the smallest up, and an eigenvector for each in the columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def _over(top: Value, bottom: Value) -> Value:
    """``top / bottom`` with 0 / 0 = 0: equal values do no harm while their vectors are unused."""
    return top / (bottom + ((top == 0) & (bottom == 0)))


def _skew(m: Value) -> Value:
    return m - m.mT


def _mirrored(m: Value) -> Value:
    """The symmetric matrix that has the lower triangle of ``m``."""
    n = m.shape[-1]
    return m * np.tri(n, dtype=bool) + (m * np.tri(n, k=-1, dtype=bool)).mT


class Cholesky(Primitive):
    """A = L L^T with L lower triangular, so dA = L^-T mirrored(L^T dL) L^-1 / 2."""

    saves = "output"

    def forward(self, a: Array) -> Array:
        return np.asarray(lapack(np.linalg.cholesky, _INDEFINITE, a))

    def backward(self, grad: Value, factor: Value) -> Value:
        return Solve.on(factor.mT, Solve.on(factor.mT, _mirrored(factor.mT @ grad)).mT) / 2


class QR(Primitive):
    """A = Q R for a tall A, stacked as Q above R. dA = (dQ + Q mirrored(R dR^T - dQ^T Q)) R^-T."""

    saves = "output"

    def forward(self, a: Array) -> Array:
        return np.concatenate(lapack(np.linalg.qr, NOT_FINITE, a), -2)

    def backward(self, grad: Value, y: Value) -> Value:
        m = self.shapes[0][-2]
        q, r, grad_q, grad_r = y[..., :m, :], y[..., m:, :], grad[..., :m, :], grad[..., m:, :]
        return Solve.on(r, (grad_q + q @ _mirrored(r @ grad_r.mT - grad_q.mT @ q)).mT).mT


class Eigh(Primitive):
    """A = V diag(w) V^T, stacked as w above V.

    dA = V (diag(dw) + K) V^T, where K[i, j] is skew(V^T dV)[i, j] / 2 (w[j] - w[i]).
    """

    saves = "output"

    def forward(self, a: Array) -> Array:
        w, v = lapack(np.linalg.eigh, NOT_FINITE, a)
        return np.concatenate([w[..., None, :], v], -2)

    def backward(self, grad: Value, y: Value) -> Value:
        w, v = y[..., :1, :], y[..., 1:, :]
        turning = _over(_skew(v.mT @ grad[..., 1:, :]), 2 * (w - w.mT))
        return (v * grad[..., :1, :] + v @ turning) @ v.mT


class SVD(Primitive):
    """A = U diag(s) V^T, stacked as s above U above V.

    dA has three parts: the values grow, and the vectors turn within their span and out of it.
    """

    saves = "output"

    def forward(self, a: Array) -> Array:
        u, s, vh = lapack(np.linalg.svd, NOT_FINITE, a, full_matrices=False)
        return np.concatenate([s[..., None, :], u, vh.mT], -2)

    def backward(self, grad: Value, y: Value) -> Value:
        m, n = self.shapes[0][-2:]
        (s, u, v), (grad_s, grad_u, grad_v) = _unstacked(y, m), _unstacked(grad, m)
        along_u, along_v = u.mT @ grad_u, v.mT @ grad_v
        turning = _over(_skew(along_u) * s + s.mT * _skew(along_v), s * s - (s * s).mT)
        total = (u * grad_s + u @ turning) @ v.mT
        if m > n:
            return total + _over(grad_u - u @ along_u, s) @ v.mT
        return total + u @ _over(grad_v - v @ along_v, s).mT if n > m else total


def _unstacked(y: Value, m: int) -> tuple[Value, Value, Value]:
    return y[..., :1, :], y[..., 1 : m + 1, :], y[..., m + 1 :, :]


def _completed(columns: Tensor) -> Tensor:
    """Orthonormal columns, with untracked ones added to make a square."""
    m, k = columns.shape[-2:]
    if m == k:
        return columns
    rest = np.linalg.qr(columns.numpy(), "complete").Q[..., k:]
    return cat([columns, to_tensor(rest, columns.dtype)], -1)


@method
def cholesky(A: Any, upper: bool = False) -> Tensor:
    """The lower triangle L with ``L @ L.mT = A``, for a symmetric, positive definite ``A``.

    >>> ng.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    tensor([[2., 0.],
            [1., 3.]])
    """
    A = matrices(A, "cholesky", square=True)
    return to_tensor(Cholesky.apply(A.mT).mT) if upper else Cholesky.apply(A)


def qr(A: Any, mode: str = "reduced") -> QRFactors:
    """``A = Q @ R``. Q is square if ``mode`` is "complete", and empty if it is "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise RangeError(f'mode is "reduced", "complete" or "r", not {mode!r}.')
    A = matrices(A, "qr")
    m, n = A.shape[-2:]
    y = QR.apply(A[..., :m])  # of a wide matrix, the first columns decide Q
    q, r = y[..., :m, :].clone(), y[..., m:, :].triu()
    if n > m:
        r = cat([r, q.mT @ A[..., m:]], -1)
    if mode == "complete":
        return QRFactors(_completed(q), pad(r, (0, 0, 0, max(m - n, 0))))
    return QRFactors(A.new_zeros(0) if mode == "r" else q, r)


def eigh(A: Any, UPLO: str = "L") -> Eigenpairs:
    """The eigenvalues and eigenvectors of a symmetric matrix, given by one triangle: "L" or "U"."""
    if UPLO.upper() not in ("L", "U"):
        raise RangeError(f'UPLO is "L" or "U", not {UPLO!r}.')
    A = matrices(A, "eigh", square=True)
    y = Eigh.apply(A if UPLO.upper() == "L" else A.mT)
    return Eigenpairs(y[..., 0, :].clone(), y[..., 1:, :].clone())


def eigvalsh(A: Any, UPLO: str = "L") -> Tensor:
    """The eigenvalues of :func:`eigh`."""
    return eigh(A, UPLO).eigenvalues


def svd(A: Any, full_matrices: bool = True) -> SingularFactors:
    """``A = U @ diag(S) @ Vh``. With ``full_matrices``, U and Vh are filled up to squares."""
    A = matrices(A, "svd")
    s, u, v = (part.clone() for part in _unstacked(SVD.apply(A), A.shape[-2]))
    u, v = (_completed(u), _completed(v)) if full_matrices else (u, v)
    return SingularFactors(u, s.squeeze(-2), v.mT)


def svdvals(A: Any) -> Tensor:
    """The singular values of :func:`svd`."""
    return svd(A, full_matrices=False).S
