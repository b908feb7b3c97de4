"""Optimizers as PyTorch programs see them: their state is tensors, saved in PyTorch's layout."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from nanograd import optimizer as native
from nanograd.autograd import Tensor
from nanograd.errors import ArgumentError, ShapeError
from nanograd.optimizer.base import Group
from nanograd.optimizer.checks import listed
from nanograd.optimizer.gathering import State, lend, take_back
from nanograd.torch.adapting import lazy_names

__all__ = ["Optimizer"]

required = object()  # older optimizers use this as the default of a setting that has none


class _Rate:
    """``optimizer.lr``, which a program may assign: in PyTorch that changes no group's rate."""

    def __get__(self, optimizer: Any, owner: type) -> Any:
        return self if optimizer is None else optimizer.param_groups[0]["lr"]


class Optimizer(native.Optimizer):
    """The base class of optimizers. Write ``step`` to make your own."""

    lr: Any = _Rate()
    _checked: Any = staticmethod(dict)  # we cannot know what the settings of a subclass mean

    def __init__(self, params: Iterable[Any], defaults: Group) -> None:
        super().__init__(params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        """Train more parameters. Settings that the group leaves out take the defaults."""
        given = param_group.get("params") if isinstance(param_group, dict) else None
        if given is not None:
            param_group["params"] = [given] if isinstance(given, Tensor) else listed(given)
        super().add_param_group(param_group)
        # As in PyTorch, the dict itself becomes the group, and keeps a weight that is listed twice.
        entries = param_group["params"]
        param_group.update(self.param_groups.pop(), params=entries)
        if entries and isinstance(entries[0], tuple):
            param_group["param_names"], param_group["params"] = map(
                list, zip(*entries, strict=True)
            )
        self.param_groups.append(param_group)

    def step(self, closure: Any = None) -> Any:
        """Move each parameter that has a ``.grad``."""
        raise NotImplementedError(f"{type(self).__name__} needs a method step(self).")

    def state_dict(self) -> dict[str, Any]:
        """The settings and the state, with parameters by number. Its tensors are the live ones."""
        numbers: dict[Any, int] = {}
        for i, parameter in enumerate(native.Optimizer.parameters(self)):
            numbers.setdefault(parameter, i)
        states = {numbers.get(key, key): self._saved(state) for key, state in self.state.items()}
        groups = [g | {"params": [numbers[p] for p in g["params"]]} for g in self.param_groups]
        return {"state": {i: state for i, state in states.items() if state}, "param_groups": groups}

    def _saved(self, state: State) -> State:
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a :meth:`state_dict`. After an error, nothing has changed."""
        pairs = self.param_groups, state_dict["param_groups"]
        ours, theirs = ([len(group["params"]) for group in groups] for groups in pairs)
        if ours != theirs:
            raise ArgumentError(
                f"The saved groups hold {theirs} parameters, and this optimizer's {ours}. "
                "Build the optimizer as it was when saved."
            )
        groups = []
        owners: dict[Any, Tensor] = {}
        for group, saved in zip(*pairs, strict=True):
            groups.append(self._checked({**group, **saved, "params": group["params"]}))
            owners.update(zip(saved["params"], group["params"], strict=True))
        state: dict[Any, Any] = defaultdict(dict)
        for key, saved in state_dict["state"].items():
            if key in owners:
                key, saved = owners[key], self._loaded(saved, owners[key])
            state[key] = saved
        self.param_groups, self.state = groups, state

    def _loaded(self, saved: State, parameter: Tensor) -> State:
        def copied(key: str, value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.detach().to(value.dtype if key == "step" else parameter.dtype).clone()

        return {key: copied(key, value) for key, value in saved.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # subclasses extend this

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for i, group in enumerate(self.param_groups):
            lines += [""] * (i > 0) + [f"Parameter Group {i}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


class BuiltIn(Optimizer):
    """Lends the tensors of its state to one of nanograd's rules, which work on arrays."""

    _checked = staticmethod(native.Optimizer._checked)

    def __init__(self, params: Iterable[Any], defaults: Group) -> None:
        adapter = next(kind for kind in type(self).__mro__ if BuiltIn in kind.__bases__)
        # The hints are settings too, with no effect.
        _, *settings = inspect.signature(adapter).parameters.values()
        hints = {each.name: each.default for each in settings}
        if isinstance(self, native.Adam):
            hints["decoupled_weight_decay"] = self.decoupled
        super().__init__(params, hints | defaults)

    step = native.Optimizer.step

    def _step_group(self, group: Group) -> None:
        parameters, states = group["params"], self.state
        lent = self.state = lend(parameters, states)
        try:
            if len(set(parameters)) == len(parameters):
                super()._step_group(group)
            else:
                for parameter in parameters:
                    super()._step_group(group | {"params": [parameter]})
        finally:
            self.state = states
        take_back(lent, states)

    def _saved(self, state: State) -> State:
        own = ("slot_added_at", "step") if isinstance(self, native.SGD) else ("slot_added_at",)
        return {key: value for key, value in state.items() if key not in own}

    def _loaded(self, saved: State, parameter: Tensor) -> State:
        state = super()._loaded({k: v for k, v in saved.items() if v is not None}, parameter)
        group = next(g for g in self.param_groups if any(p is parameter for p in g["params"]))
        if state and (slots := self.slots(group)) and state.keys().isdisjoint(slots):
            raise ArgumentError(
                f"The saved state holds {', '.join(state)}, which {type(self).__name__} does not. "
                "Build the optimizer as it was when saved."
            )
        for slot in self.slots(group):
            if slot in state and state[slot].shape != parameter.shape:
                raise ShapeError(
                    f"A saved {slot} has shape {state[slot].shape}, and its parameter "
                    f"{parameter.shape}. Build the model and the optimizer as they were when saved."
                )
        # PyTorch's SGD does not count its steps, and its Adagrad has state before the first.
        return {"step": 1, **state} if state and state.get("step", 1) else {}


__getattr__ = lazy_names(__name__)
