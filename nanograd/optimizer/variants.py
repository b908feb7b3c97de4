"""Relatives of RMSprop and Adam that are used less often. Most of them have no kernel."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.dtypes import Array
from nanograd.optimizer.base import Group, Optimizer
from nanograd.optimizer.checks import number
from nanograd.optimizer.gathering import State, column
from nanograd.optimizer.rules import blend, with_weight_decay


class Adadelta(Optimizer):
    """RMSprop whose steps are scaled by the running size of its earlier steps.

    A step then has the units of the weight, so ``lr`` can stay near 1. ``rho`` says how slowly
    both averages forget.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {
            "lr": lr,
            "rho": number("rho", rho, below=1),
            "eps": eps,
            "weight_decay": weight_decay,
        }
        super().__init__(params, {**settings, "maximize": maximize})

    def slots(self, group: Group) -> tuple[str, ...]:
        return "square_avg", "acc_delta"

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g, rho, eps = with_weight_decay(g, w, group), group["rho"], group["eps"]
        square = blend(state["square_avg"], g * g, rho)
        change = g * np.sqrt((state["acc_delta"] + eps) / (square + eps))
        blend(state["acc_delta"], change * change, rho)
        w -= group["lr"] * change

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        squares, changes = column(states, "square_avg"), column(states, "acc_delta")
        settings = group["lr"], group["rho"], group["eps"], group["weight_decay"]
        kernels.compiled.adadelta_update(w, g, squares, changes, *settings)
        return True


class Adamax(Optimizer):
    """Adam that divides by a slowly fading maximum of the gradient's size."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "maximize": maximize})

    def slots(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_inf"

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g, (beta1, beta2), largest = (
            with_weight_decay(g, w, group),
            group["betas"],
            state["exp_inf"],
        )
        mean = blend(state["exp_avg"], g, beta1) / (1 - beta1 ** state["step"])
        np.maximum(beta2 * largest, abs(g) + group["eps"], out=largest)
        w -= group["lr"] * mean / largest


class NAdam(Optimizer):
    """Adam with Nesterov's look ahead: it steps by the mean as the next step will have it.

    The momentum grows from half of the first beta, at a speed that ``momentum_decay`` sets.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "momentum_decay": momentum_decay}
        settings |= {"weight_decay": weight_decay, "decoupled_weight_decay": decoupled_weight_decay}
        super().__init__(params, {**settings, "maximize": maximize})

    def slots(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g, step, (beta1, beta2) = _decay(w, g, group), state["step"], group["betas"]
        now, ahead = (
            beta1 * (1 - 0.96 ** (t * group["momentum_decay"]) / 2) for t in (step, step + 1)
        )
        product = state["mu_product"] = float(state.get("mu_product", 1)) * now
        mean = blend(state["exp_avg"], g, beta1)
        mean = (1 - now) / (1 - product) * g + ahead / (1 - product * ahead) * mean
        square = blend(state["exp_avg_sq"], g * g, beta2) / (1 - beta2**step)
        w -= group["lr"] * mean / (np.sqrt(square) + group["eps"])


class RAdam(Optimizer):
    """Adam with a warm-up built in: it trusts its mean square as far as it has had samples."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        settings |= {"decoupled_weight_decay": decoupled_weight_decay, "maximize": maximize}
        super().__init__(params, settings)

    def slots(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g, step, (beta1, beta2) = _decay(w, g, group), state["step"], group["betas"]
        mean = blend(state["exp_avg"], g, beta1) / (1 - beta1**step)
        square = blend(state["exp_avg_sq"], g * g, beta2)
        most = 2 / (1 - beta2) - 1  # the number of samples that the mean square is worth in the end
        samples = most - 2 * step * beta2**step / (1 - beta2**step)
        if samples > 5:
            trust = (samples - 4) * (samples - 2) * most / ((most - 4) * (most - 2) * samples)
            mean = mean * math.sqrt(trust * (1 - beta2**step)) / (np.sqrt(square) + group["eps"])
        w -= group["lr"] * mean


def _decay(w: Array, g: Array, group: Group) -> Array:
    """Apply the weight decay to ``w`` itself, as AdamW does, or to the gradient returned."""
    if not group["decoupled_weight_decay"]:
        return with_weight_decay(g, w, group)
    w *= 1 - group["lr"] * group["weight_decay"]
    return g
