"""torch.nn.utils: work on all of a model's gradients or parameters at once."""

from __future__ import annotations

import math
from typing import Any

import nanograd as ng
from nanograd.autograd.tensor import Tensor
from nanograd.diagnostics.clipping import clip_gradients
from nanograd.diagnostics.statistics import NonFiniteError, gradient_norm
from nanograd.torch.adapting import deep_paths, lazy_names
from nanograd.torch.nn.utils._hooked_norms import (
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    weight_norm,
)

__all__ = [
    "clip_grad_norm", "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_",
    "get_total_norm", "parameters_to_vector", "remove_spectral_norm", "remove_weight_norm",
    "spectral_norm", "vector_to_parameters", "weight_norm",
]  # fmt: skip


def _listed(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Any, limit: float) -> list[Tensor]:
    if not limit >= 0:
        raise ng.RangeError(f"Gradients cannot be clipped to {limit}. Use a limit of 0 or more.")
    return [each.grad for each in _listed(parameters) if each.grad is not None]


@ng.no_grad()
def get_total_norm(
    tensors: Any, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: Any = None
) -> Tensor:
    """The norm of all the tensors' elements together."""
    norms = [each.flatten().norm(float(norm_type)) for each in _listed(tensors)]
    total = ng.stack(norms).norm(float(norm_type)) if norms else ng.tensor(0.0)
    if error_if_nonfinite and not math.isfinite(total):
        raise NonFiniteError(f"The total norm is {total.item()}. Try a lower learning rate.")
    return total


@ng.no_grad()
def clip_grads_with_norm_(
    parameters: Any, max_norm: float, total_norm: Any, foreach: Any = None
) -> None:
    """Scale the gradients, whose norm is ``total_norm``, to a norm of at most ``max_norm``."""
    scale = float(max_norm) / (float(total_norm) + 1e-6)
    for gradient in _gradients(parameters, max_norm):
        if not scale >= 1:
            gradient.mul_(scale)


def clip_grad_norm_(
    parameters: Any,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: Any = None,
) -> Tensor:
    """Scale the gradients to a norm of at most ``max_norm``, and return the norm before.

    A NaN or an infinity is always an error, where PyTorch would spread it to every gradient.
    """
    parameters = [each for each in _listed(parameters) if each.grad is not None]
    gradients = _gradients(parameters, max_norm)
    if gradients and norm_type == 2:  # the usual case has a kernel
        norm = ng.tensor(gradient_norm(parameters), dtype=gradients[0].dtype)
    else:
        norm = get_total_norm(gradients, norm_type)
    if not math.isfinite(norm):
        clip_gradients(parameters, max_norm)  # which names the gradients at fault
    else:
        clip_grads_with_norm_(parameters, max_norm, norm)
    return norm


clip_grad_norm = clip_grad_norm_


@ng.no_grad()
def clip_grad_value_(parameters: Any, clip_value: float, foreach: Any = None) -> None:
    """Clamp each element of each gradient to within ``clip_value`` of zero."""
    for gradient in _gradients(parameters, clip_value):
        gradient.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters: Any) -> Tensor:
    """All the parameters in one vector."""
    return ng.cat([each.flatten() for each in parameters])


def vector_to_parameters(vec: Tensor, parameters: Any) -> None:
    """Make each parameter a view of its stretch of ``vec``."""
    parameters = list(parameters)
    sizes = [each.numel() for each in parameters]
    for parameter, values in zip(parameters, vec.data[: sum(sizes)].split(sizes), strict=True):
        parameter.data = values.view(parameter.shape)


deep_paths(__name__, "clip_grad convert_parameters")
__getattr__ = lazy_names(__name__)
