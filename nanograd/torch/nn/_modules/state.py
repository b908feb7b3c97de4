"""A Module's state as PyTorch has it: live tensors, and a load that each module can adjust."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from nanograd.autograd.graph.hooks import Handle
from nanograd.autograd.tensor import Tensor, snapshot, wrap
from nanograd.errors import ArgumentError, ShapeError
from nanograd.layer import Layer, Parameter
from nanograd.layer.core import hooks
from nanograd.layer.core.state import converted

HOOKS = (
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


class StateError(ShapeError, RuntimeError):
    """A state dict does not fit. PyTorch's programs catch this as a RuntimeError."""


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def children_of(layer: Layer) -> list[tuple[str, Layer]]:
    return _members(layer, "_child_names", True)


def parameters_of(layer: Layer) -> list[tuple[str, Any]]:
    return _members(layer, "_parameter_names", False)


def _members(layer: Layer, kind: str, layers: bool) -> list[tuple[str, Any]]:
    own = vars(layer)
    if (names := own.get(kind)) is None:  # a native layer keeps no lists of names
        return [(name, x) for name, x in layer._own_members() if isinstance(x, Layer) is layers]
    return [(name, own[name]) for name in names if own[name] is not None] if names else []


def _saved_of(layer: Layer) -> list[tuple[str, Tensor]]:
    buffers = [(name, x) for name, x in layer._own_buffers() if layer._buffer_names[name]]
    return parameters_of(layer) + buffers


def _hooks(layer: Layer, kind: str) -> list[Any]:
    return list(vars(layer).get(kind, {}).values())


def _method(layer: Layer, name: str) -> Any:
    """A module's own method, or the usual one for a native layer that it holds."""
    return (
        getattr(layer, name) if isinstance(layer, Stateful) else vars(Stateful)[name].__get__(layer)
    )


def _has_extra_state(layer: Layer) -> bool:
    return (
        isinstance(layer, Stateful) and type(layer).get_extra_state is not Stateful.get_extra_state
    )


class Stateful(Layer):
    """The part of Module that saves and loads."""

    _version = 1

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and buffers by key. Writing into one of them changes the module."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": getattr(self, "_version", 1)}
        getattr(destination, "_metadata", {})[prefix[:-1]] = metadata
        for hook in _hooks(self, "_state_dict_pre_hooks"):
            hook(self, prefix, keep_vars)
        _method(self, "_save_to_state_dict")(destination, prefix, keep_vars)
        for name, child in children_of(self):
            save = _method(child, "state_dict")
            save(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in _hooks(self, "_state_dict_hooks"):
            hook(self, destination, prefix, metadata)
        return destination

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _saved_of(self):
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _has_extra_state(self):
            destination[prefix + "_extra_state"] = self.get_extra_state()

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        """Take the values of a ``state_dict()``: all of them or, after an error, none."""
        if not isinstance(state_dict, Mapping):
            raise ArgumentError(
                f"load_state_dict takes a dict, not a {type(state_dict).__name__}. Pass "
                "other.state_dict(), or torch.load(path) for a file that holds one."
            )
        metadata = getattr(state_dict, "_metadata", {})
        keys = _IncompatibleKeys([], [])
        problems: list[str] = []

        def load(layer: Layer, values: dict[str, Any], prefix: str) -> None:
            layer._prepare_to_load(values, prefix, undo)
            for name, tensor in _saved_of(layer):
                undo.callback(tensor.data.copy_, wrap(snapshot(tensor)))
                if assign:
                    undo.callback(setattr, layer, name, tensor)
            own = {**metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            _method(layer, "_load_from_state_dict")(values, prefix, own, True, *keys, problems)
            for name, child in children_of(layer):
                below = f"{prefix}{name}."
                load(child, {key: x for key, x in values.items() if key.startswith(below)}, below)
            for hook in _hooks(layer, "_load_state_dict_post_hooks"):
                hook(layer, keys)

        with ExitStack() as undo:
            load(self, dict(state_dict), "")
            for what, names in zip(("Missing", "Unexpected"), keys, strict=True):
                if strict and names:
                    problems.append(f"{what} key(s) in state_dict: {', '.join(names)}")
            if problems:
                raise StateError(
                    f"These values do not fit this {type(self).__name__}, so none were loaded:\n  "
                    + "\n  ".join(problems)
                    + "\nBuild the model as it was when saved. strict=False passes over "
                    "unmatched keys."
                )
            undo.pop_all()
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in _hooks(self, "_load_state_dict_pre_hooks"):
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        own = {prefix + name: tensor for name, tensor in _saved_of(self)}
        for key, tensor in own.items():
            if key not in state_dict:
                # Files from before PyTorch counted batches have no version, or version 1.
                if not key.endswith("num_batches_tracked") or local_metadata.get("version", 1) > 1:
                    missing_keys.append(key)
                continue
            given = state_dict[key]
            value = wrap(converted(key, given, tensor.dtype))
            if value.shape != tensor.shape and (value.shape, tensor.shape) != ((1,), ()):
                error_msgs.append(
                    f"size mismatch for {key}: it has shape {tuple(value.shape)}, and the "
                    f"model's has {tuple(tensor.shape)}"
                )
            elif not local_metadata.get("assign_to_params_buffers"):
                tensor.data.copy_(value.reshape(tensor.shape))
            elif isinstance(tensor, Parameter):
                setattr(self, key[len(prefix) :], Parameter(given, tensor.requires_grad))
            else:
                setattr(self, key[len(prefix) :], given)
        known = {*own}
        if _has_extra_state(self):
            known.add(key := prefix + "_extra_state")
            if key in state_dict:
                self.set_extra_state(state_dict[key])
            else:
                missing_keys.append(key)
        below = tuple(f"{prefix}{name}." for name, _ in children_of(self))
        unexpected_keys += [
            key
            for key in state_dict
            if key.startswith(prefix) and key not in known and not key.startswith(below)
        ]

    def get_extra_state(self) -> Any:
        """Override this and ``set_extra_state`` to save more than tensors."""
        raise NotImplementedError(f"{type(self).__name__} has no get_extra_state method.")

    def set_extra_state(self, state: Any) -> None:
        """Take back what ``get_extra_state`` gave."""
        raise NotImplementedError(f"{type(self).__name__} has no set_extra_state method.")

    def register_state_dict_pre_hook(self, hook: Any) -> Handle:
        """Call ``hook(module, prefix, keep_vars)`` before ``state_dict``."""
        return hooks.add(self, "_state_dict_pre_hooks", hook)

    def register_state_dict_post_hook(self, hook: Any) -> Handle:
        """Call ``hook(module, state_dict, prefix, metadata)`` after ``state_dict``."""
        return hooks.add(self, "_state_dict_hooks", hook)

    def register_load_state_dict_pre_hook(self, hook: Any) -> Handle:
        """Call ``hook`` with the module and the arguments of ``_load_from_state_dict``."""
        return hooks.add(self, "_load_state_dict_pre_hooks", hook)

    def register_load_state_dict_post_hook(self, hook: Any) -> Handle:
        """Call ``hook(module, incompatible_keys)`` after loading."""
        return hooks.add(self, "_load_state_dict_post_hooks", hook)
