"""The update rules. Each is written twice: in NumPy to read, and as one call of its kernel."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.dtypes import Array
from nanograd.optimizer.base import Group, Optimizer
from nanograd.optimizer.gathering import State, column


class SGD(Optimizer):
    """Stochastic gradient descent: ``w -= lr * g``.

    With ``momentum`` the step follows a velocity, ``v = momentum * v + g``, which builds up
    along a steady slope and cancels out across a narrow valley.

    >>> w = ng.tensor(1.0, requires_grad=True)
    >>> (w * w).backward()
    >>> ng.optimizer.SGD([w], lr=0.25).step()
    >>> w.item()
    0.5
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, {**settings, "weight_decay": weight_decay, "maximize": maximize})

    def slots(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g = with_weight_decay(g, w, group)
        if momentum := group["momentum"]:
            velocity = state["momentum_buffer"]
            velocity *= momentum
            velocity += g if momentum_starts(state) else (1 - group["dampening"]) * g
            g = g + momentum * velocity if group["nesterov"] else velocity
        w -= group["lr"] * g

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        if group["dampening"] and any(map(momentum_starts, states)):
            return False
        velocities = column(states, "momentum_buffer") if group["momentum"] else None
        settings = group["lr"], group["momentum"], group["dampening"], group["nesterov"]
        kernels.compiled.sgd_update(w, g, velocities, *settings, group["weight_decay"])
        return True


class Adam(Optimizer):
    """Step by the running mean of the gradient over its running root mean square.

    Every weight then moves by up to about ``lr``, whatever the scale of its gradient.
    ``betas`` say how slowly the two averages forget.

    >>> w = ng.tensor([1.0, 1000.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> ng.optimizer.Adam([w], lr=0.5).step()
    >>> [round(value, 3) for value in w.tolist()]
    [0.5, 999.5]
    """

    decoupled = False  # whether weight decay bypasses the averages

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "amsgrad": amsgrad}
        if decoupled_weight_decay:  # which makes it AdamW
            settings["decoupled_weight_decay"] = True
        super().__init__(params, {**settings, "weight_decay": weight_decay, "maximize": maximize})

    def slots(self, group: Group) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq") + ("max_exp_avg_sq",) * bool(group["amsgrad"])

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        if self.decoupled or group.get("decoupled_weight_decay"):
            w *= 1 - group["lr"] * group["weight_decay"]
        else:
            g = with_weight_decay(g, w, group)
        beta1, beta2 = group["betas"]
        mean = blend(state["exp_avg"], g, beta1)
        square = blend(state["exp_avg_sq"], g * g, beta2)
        if group["amsgrad"]:
            square = np.maximum(state["max_exp_avg_sq"], square, out=state["max_exp_avg_sq"])
        # Both averages start at 0, which makes them too small at first by these factors.
        mean, square = mean / (1 - beta1 ** state["step"]), square / (1 - beta2 ** state["step"])
        w -= group["lr"] * mean / (np.sqrt(square) + group["eps"])

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        if group["amsgrad"]:
            return False
        means, squares = column(states, "exp_avg"), column(states, "exp_avg_sq")
        (beta1, beta2), lr, eps = group["betas"], group["lr"], group["eps"]
        kernels.compiled.adam_update(
            w,
            g,
            means,
            squares,
            column(states, "step"),
            lr,
            beta1,
            beta2,
            eps,
            group["weight_decay"],
            self.decoupled or group.get("decoupled_weight_decay", False),
        )
        return True


class AdamW(Adam):
    """Adam that shrinks each weight by ``lr * weight_decay`` of itself at every step.

    :class:`Adam` adds its weight decay to the gradient, where the division rescales it.

    >>> w = ng.tensor(8.0, requires_grad=True)
    >>> (0 * w).backward()
    >>> ng.optimizer.AdamW([w], lr=0.5, weight_decay=0.25).step()
    >>> w.item()
    7.0
    """

    decoupled = True

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class RMSprop(Optimizer):
    """Step by the gradient over its running root mean square, which forgets at rate ``alpha``.

    >>> w = ng.tensor(3.0, requires_grad=True)
    >>> (w * w).backward()
    >>> ng.optimizer.RMSprop([w], lr=0.5, alpha=0.75).step()
    >>> w.item()
    2.0
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        settings |= {"momentum": momentum, "centered": centered, "maximize": maximize}
        super().__init__(params, settings)

    def slots(self, group: Group) -> tuple[str, ...]:
        optional = {"grad_avg": group["centered"], "momentum_buffer": group["momentum"]}
        return "square_avg", *(slot for slot, wanted in optional.items() if wanted)

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g = with_weight_decay(g, w, group)
        square = blend(state["square_avg"], g * g, group["alpha"])
        if group["centered"]:  # the variance, which rounding must not take below 0
            square = np.maximum(square - blend(state["grad_avg"], g, group["alpha"]) ** 2, 0)
        direction = g / (np.sqrt(square) + group["eps"])
        if group["momentum"]:
            velocity = state["momentum_buffer"]
            velocity *= group["momentum"]
            velocity += direction
            direction = velocity
        w -= group["lr"] * direction

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        squares = column(states, "square_avg")
        means = column(states, "grad_avg") if group["centered"] else None
        velocities = column(states, "momentum_buffer") if group["momentum"] else None
        settings = group["lr"], group["alpha"], group["eps"], group["weight_decay"]
        kernels.compiled.rmsprop_update(
            w, g, squares, means, velocities, *settings, group["momentum"]
        )
        return True


class Adagrad(Optimizer):
    """Step by the gradient over the root of the sum of all its squares so far.

    Weights that are rarely updated keep a high rate; the others slow down for good.

    >>> w = ng.tensor(3.0, requires_grad=True)
    >>> (w * w).backward()
    >>> ng.optimizer.Adagrad([w], lr=0.5).step()
    >>> w.item()
    2.5
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        settings = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        settings |= {"initial_accumulator_value": initial_accumulator_value, "maximize": maximize}
        super().__init__(params, settings)

    def slots(self, group: Group) -> tuple[str, ...]:
        return ("sum",)

    def rule(self, w: Array, g: Array, state: State, /, **group: Any) -> None:
        g = with_weight_decay(g, w, group)
        if state["step"] == 1:
            state["sum"] += group["initial_accumulator_value"]
        state["sum"] += g * g
        lr = group["lr"] / (1 + (state["step"] - 1) * group["lr_decay"])
        w -= lr * g / (np.sqrt(state["sum"]) + group["eps"])

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        sums, steps = column(states, "sum"), column(states, "step")
        if group["initial_accumulator_value"] and 1 in steps:
            return False
        settings = group["lr"], group["lr_decay"], group["eps"], group["weight_decay"]
        kernels.compiled.adagrad_update(w, g, sums, steps, *settings)
        return True


def momentum_starts(state: State) -> bool:
    """Whether this is the velocity's first step, which is not dampened."""
    return state["step"] == state.get("slot_added_at", 1)


def with_weight_decay(g: Array, w: Array, group: Group) -> Array:
    """Add the gradient of the penalty ``weight_decay * w**2 / 2``."""
    return g + group["weight_decay"] * w if group["weight_decay"] else g


def blend(average: Array, value: Array, decay: float) -> Array:
    """Move a running average, in place, a little towards ``value``."""
    average *= decay
    average += (1 - decay) * value
    average[abs(average) < np.finfo(average.dtype).tiny] = 0  # denormal numbers are slow
    return average
