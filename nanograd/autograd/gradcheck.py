"""Checking a gradient against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nanograd.autograd.backward import grad
from nanograd.autograd.convert import as_tensor
from nanograd.autograd.dtypes import Array, float64
from nanograd.autograd.errors import GraphError, NanogradError
from nanograd.autograd.modes import enable_grad
from nanograd.autograd.tensor import Tensor, wrap

__all__ = ["GradcheckError", "gradcheck"]


class GradcheckError(NanogradError, AssertionError):
    """Backward and finite differences disagree."""


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    *,
    order: int = 1,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare the gradient of ``fn(*inputs)`` with (f(x + eps) - f(x - eps)) / 2 eps.

    The check runs in float64, on every element of each input that requires gradients, or of each
    floating input if none does. ``order=2`` checks second derivatives as well. It returns True,
    or raises :class:`GradcheckError` with the element that disagrees most.

    >>> ng.gradcheck(lambda x: (x * x).sin(), [ng.tensor([0.5, 2.0])], order=2)
    True
    """
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    args = [as_tensor(x) if isinstance(x, np.ndarray | list) else x for x in given]
    args = [x.detach().requires_grad_() if getattr(x, "grad_fn", None) else x for x in args]
    floats = {x: i for i, x in enumerate(args) if isinstance(x, Tensor) and x.dtype.kind == "f"}
    checked = {x: i for x, i in floats.items() if x.requires_grad} or floats
    if not checked:
        raise GraphError("gradcheck has nothing to check. Give it at least one floating tensor.")
    # The tensors themselves are nudged, not copies, so `fn` may also reach them through a model.
    originals = [(x, x._array, x._requires_grad) for x in floats]
    try:
        for x in floats:
            x._array, x._requires_grad = x._array.astype(float64), x in checked
        with enable_grad():
            function = _to_one_number(lambda: fn(*args), seed=0)
            for level in range(1, order + 1):
                _compare(function, checked, level, eps, atol, rtol)
                function = _to_one_number(_derivative(function, list(checked)), seed=level)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    finally:
        for x, array, tracked in originals:
            x._array, x._requires_grad = array, tracked
    return True


def _to_one_number(function: Callable[[], Any], seed: int) -> Callable[[], Tensor]:
    """A fixed, random weighted sum of the outputs. A plain sum would hide swapped gradients."""

    def weighted() -> Tensor:
        outputs, weights = function(), np.random.default_rng(seed)
        total = wrap(np.zeros(()))
        for y in map(as_tensor, outputs if isinstance(outputs, list | tuple) else [outputs]):
            total = total + (y * wrap(weights.uniform(0.5, 1.5, y.shape))).sum()
        return total

    return weighted


def _derivative(function: Callable[[], Tensor], inputs: Sequence[Tensor]) -> Callable[[], Any]:
    return lambda: _gradients(function(), inputs, create_graph=True)


def _gradients(y: Tensor, inputs: Sequence[Tensor], create_graph: bool) -> list[Tensor]:
    found: Sequence[Any] = [None] * len(inputs)
    if y.requires_grad:
        found = grad(y, inputs, create_graph=create_graph, allow_unused=True)
    return [wrap(np.zeros(x.shape)) if g is None else g for x, g in zip(inputs, found, strict=True)]


def _differences(function: Callable[[], Tensor], x: Tensor, eps: float) -> Array:
    centre, slopes = x._array, np.empty(x.shape)
    for index in np.ndindex(x.shape):
        ends = []
        for step in (eps, -eps):
            x._array = centre.copy()
            x._array[index] += step
            ends.append(function().item())
        slopes[index] = (ends[0] - ends[1]) / (2 * eps)
    x._array = centre
    return slopes


def _compare(
    function: Callable[[], Tensor],
    inputs: dict[Tensor, int],
    order: int,
    eps: float,
    atol: float,
    rtol: float,
) -> None:
    for x, gradient in zip(inputs, _gradients(function(), list(inputs), False), strict=True):
        ours, measured = gradient._array, _differences(function, x, eps)
        excess = np.nan_to_num(abs(ours - measured) - atol - rtol * abs(measured), nan=np.inf)
        if (excess > 0).any():
            worst = tuple(map(int, np.unravel_index(excess.argmax(), x.shape)))
            raise GradcheckError(
                f"The derivative of order {order} is wrong for input {inputs[x]} at element "
                f"{worst}, where the input is {x._array[worst]:.6g}: backward gives "
                f"{ours[worst]:.6g} and finite differences give {measured[worst]:.6g}. "
                f"(Both include a random weight on each output.) {(excess > 0).sum()} of "
                f"{excess.size} elements disagree. Check the backward formula, and that the "
                "function is neither random nor at a kink there."
            )
