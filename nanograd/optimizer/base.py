"""What all optimizers share: parameter groups, state, and the step."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from nanograd import kernels
from nanograd.autograd.checking.record import here
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.gradient import clear_grads, swap_grad
from nanograd.autograd.modes import enable_grad
from nanograd.autograd.modes import state as thread
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ArgumentError, ErrorCode, RangeError, ShapeError
from nanograd.kernels.quiet import quietly
from nanograd.layer.core.layer import Layer
from nanograd.layer.core.search import on_every_step
from nanograd.optimizer import checks, saving
from nanograd.optimizer.gathering import State, gather

Group = dict[str, Any]  # "params" and the settings that apply to them


class Optimizer:
    """The base class of optimizers. Write :meth:`rule` to make your own.

    ``parameters`` is a list of tensors, or of groups with settings of their own, as in
    ``[{"params": body.parameters(), "lr": 1e-4}, {"params": head.parameters()}]``.

    >>> class SignDescent(ng.optimizer.Optimizer):
    ...     def rule(self, w, g, state, lr, **others):
    ...         w -= lr * np.sign(g)
    >>> w = ng.tensor([1.0, -1.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> SignDescent([w], {"lr": 0.25}).step()
    >>> w.tolist()
    [0.75, -0.75]
    """

    _checked = staticmethod(checks.settings)

    def __init__(self, parameters: Iterable[Any], defaults: Group) -> None:
        self.defaults = self._checked(defaults)
        self.built_at = here()  # the user's line, for the doctor to point at
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, State] = defaultdict(dict)
        self._ratios: list[float] = []  # of the groups' rates, for when all of those are 0
        entries = checks.listed(parameters)
        grouped = entries and all(isinstance(entry, dict) for entry in entries)
        for group in entries if grouped else [{"params": entries}]:
            self.add_param_group(group)
        if not any(group["params"] for group in self.param_groups):
            raise ArgumentError(
                f"{type(self).__name__} got an empty list of parameters. A model reports the "
                "layers and Parameters that its __init__ assigns to self, as in "
                "self.w = Parameter(ng.randn(3)). Plain tensors and layers made in forward "
                "do not count."
            )

    def add_param_group(self, group: Group) -> None:
        """Train more parameters. Settings that ``group`` leaves out take the defaults."""
        taken = Optimizer.parameters(self)  # a subclass may use that name for something else
        group = self._checked(checks.group(group, self.defaults, taken))
        self.param_groups.append(group)
        self._ratios.append(group.get("lr", 0))

    def parameters(self) -> list[Tensor]:
        """The parameters of every group, in order."""
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def gradients(self) -> dict[Tensor, Tensor]:
        """The gradient that a step uses, for each parameter that has one."""
        return {p: p.grad for p in self.parameters() if p.grad is not None}

    @property
    def lr(self) -> float:
        """The first group's learning rate. Setting it keeps the ratios between the groups."""
        return self.param_groups[0]["lr"]

    @lr.setter
    def lr(self, value: float) -> None:
        new, rates = checks.number("lr", value), [group["lr"] for group in self.param_groups]
        if any(rates):
            self._ratios = rates
        first = self._ratios[0]
        if first == 0 and any(self._ratios):
            raise RangeError(
                "The first group's rate is 0, so the others have no ratio to it. "
                "Set optimizer.param_groups[i]['lr'] for each group."
            )
        for group, rate in zip(self.param_groups, self._ratios, strict=True):
            group["lr"] = new if rate == first else new * rate / first

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients, which each backward pass would otherwise add to."""
        for observer in thread.observers:
            observer.zero_grad_started(self)
        for group in self.param_groups:
            clear_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a ``.grad``.

        A ``closure`` is called first, to compute the gradients, and its result is returned.
        """
        loss = None if closure is None else enable_grad(closure)()
        for group in self.param_groups:
            if not 0 <= group.get("lr", 0) < math.inf:  # anybody may have written to it
                checks.number("lr", group["lr"])
        for observer in thread.observers:
            observer.step_started(self)
        for group in self.param_groups:
            self._step_group(group)
        for observer in thread.observers:
            observer.step_ran(self)
        return loss

    def _step_group(self, group: Group) -> None:
        weights, gradients, states, fit = gather(group["params"], self.state, self.slots(group))
        if group.get("maximize"):
            gradients = [np.asarray(-g) for g in gradients]
        if not (fit and kernels.compiled and self.kernel(weights, gradients, states, group)):
            for w, g, state in zip(weights, gradients, states, strict=True):
                quietly(self.rule, w, g, state, **group)

    def update(self, model: Layer, grads: Mapping[str, Any]) -> None:
        """Take a step with the gradients from ``value_and_grad``. No ``.grad`` is used or changed.

        >>> model = ng.layer.Dense(2, 1)
        >>> step = ng.layer.value_and_grad(model, lambda model, x: model(x).sum())
        >>> before, grads = step(model, ng.ones(2))
        >>> ng.optimizer.SGD(model.parameters(), lr=0.1).update(model, grads)
        >>> bool(model(ng.ones(2)) < before)
        True
        """
        if not (isinstance(model, Layer) and isinstance(grads, Mapping)):
            raise ArgumentError(
                f"update takes the model and a dict of gradients, not a {type(model).__name__} "
                f"and a {type(grads).__name__}. Write loss, grads = step(model, x, y), and then "
                "optimizer.update(model, grads)."
            )
        named: dict[str, Tensor] = on_every_step(lambda: dict(model.named_parameters()))
        given: dict[Tensor, Tensor] = {}
        for name, value in grads.items():
            if name not in named:
                raise ArgumentError(
                    f"There is a gradient for {name!r}, but the model's parameters are "
                    f"{', '.join(named):.200}. Pass the model that the gradients came from."
                )
            parameter = named[name]
            given[parameter] = to_tensor(value, parameter.dtype)
            if given[parameter].shape != parameter.shape:
                raise ShapeError(
                    f"{name} has shape {parameter.shape}, and its gradient has shape "
                    f"{given[parameter].shape}. Pass the model that the gradients came from."
                )
        if given and given.keys().isdisjoint(self.parameters()):
            raise ArgumentError(
                "None of these gradients is for a parameter that this optimizer trains. If you "
                "rebuilt or copied the model, build the optimizer from its parameters() again.",
                code=ErrorCode.FOREIGN_GRADIENTS,
            )
        # The gradients stand in for .grad during the step, so a subclass's own step() works too.
        kept = {parameter: parameter.grad for parameter in self.parameters()}
        try:
            for parameter in kept:
                swap_grad(parameter, given.get(parameter))
            self.step()
        finally:
            for parameter, gradient in kept.items():
                swap_grad(parameter, gradient)

    def slots(self, group: Group) -> tuple[str, ...]:
        """The names of the arrays to keep in each parameter's state. They start as zeros."""
        return ()

    #: ``rule(w, g, state, **settings)`` updates the array ``w`` and its ``state`` in place, from
    #: the gradient ``g``, which it must not change. ``state["step"]`` is 1 the first time.
    rule: Callable[..., None]

    def kernel(self, w: list[Array], g: list[Array], states: list[State], group: Group) -> bool:
        """Apply the rule to all float32 parameters in one compiled call, or return False."""
        return False

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings and the state, with parameters numbered as in PyTorch."""
        return saving.snapshot(self)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a :meth:`state_dict`. After an error, nothing has changed."""
        saving.restore(self, state_dict)

    def __repr__(self) -> str:
        groups = [
            ", ".join(
                [f"{len(group['params'])} parameters"]
                + [f"{key}={value!r}" for key, value in group.items() if key != "params"]
            )
            for group in self.param_groups
        ]
        return f"{type(self).__name__}({'; '.join(groups)})"
