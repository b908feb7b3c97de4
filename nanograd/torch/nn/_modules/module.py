"""Module: a Layer that follows PyTorch's rules for what belongs to it."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

from nanograd.autograd.graph.hooks import Handle
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ArgumentError, DTypeError
from nanograd.layer import Layer, Parameter
from nanograd.layer.core import hooks
from nanograd.layer.core.layer import checked
from nanograd.layer.core.members import joined
from nanograd.torch.adapting import lacks
from nanograd.torch.nn._modules import old_hooks, state
from nanograd.torch.nn._modules.registry import KINDS, Hidden, forget, registry
from nanograd.torch.nn.parameter import Buffer

_HOOKS = (*hooks.KINDS, *state.HOOKS)
_HOOK_OPTIONS = (
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks_with_kwargs",
)


class Module(state.Stateful):
    """PyTorch's base class of layers and models.

    Unlike a Layer, it owns only the parameters and modules that were assigned to its attributes:
    it does not look inside lists.
    """

    _parameters, _buffers, _modules = map(registry, KINDS)
    _parameter_names: dict[str, bool]
    _child_names: dict[str, bool]
    _stand_ins = {}  # mirror fills it, so that a module's parts are modules too
    name, summary, describe = map(Hidden, ("name", "summary", "describe"))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)
        vars(module).update({name: {} for name in (*KINDS.values(), *_HOOKS)})
        return module

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if args or kwargs not in ({}, {"name": None}):  # which is how native layers call it
            raise ArgumentError(
                f"Module.__init__ takes no arguments, and {type(self).__name__} gave it some. "
                "Write super().__init__(), and check the spelling of the class's own __init__."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Parameter) or name in self._parameter_names:
            self._parameters[name] = self._checked_member(name, value, Parameter)
        elif isinstance(value, Layer) or name in self._child_names:
            self._modules[name] = self._checked_member(name, value, Layer)
        elif isinstance(value, Buffer):
            self._buffers[name] = value.detach() if not value.requires_grad else value
            self._buffer_names[name] = value.persistent
        elif name in self._buffer_names:
            self._buffers[name] = self._checked_member(name, value, Tensor)
        else:
            object.__setattr__(self, name, value)

    def _checked_member(self, name: str, value: Any, kind: type) -> Any:
        if value is None or isinstance(value, kind):
            return value
        repair = f" To change its values, write {name}.data = values." * (kind is Parameter)
        raise ArgumentError(
            f"{type(self).__name__}.{name} takes a {'Module' if kind is Layer else kind.__name__} "
            f"or None, and got a {type(value).__name__}.{repair}"
        )

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        forget(vars(self), name)

    def _register_member(self, members: Any, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise ArgumentError(f"A member's name is a string, not {name!r}.")
        if not name or "." in name:
            raise KeyError(f"{name!r} cannot name a member, as names are joined by dots.")
        # A layer built without a bias has None under that name, and may be given one later.
        if name not in members and getattr(self, name, None) is not None:
            raise KeyError(f"{type(self).__name__} already has {name!r}. Choose another name.")
        members[name] = value

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        self._register_member(self._buffers, name, self._checked_member(name, tensor, Tensor))
        self._buffer_names[name] = persistent

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register_member(self._parameters, name, self._checked_member(name, param, Parameter))

    def add_module(self, name: str, module: Layer | None) -> None:
        module = None if module is None else checked(module, Layer, type(self).__name__)
        self._register_member(self._modules, name, module)

    register_module = add_module

    def _member_places(self) -> list[tuple[str, Any]]:
        own = vars(self)
        return [(name, own[name]) for name in (*self._parameter_names, *self._child_names)]

    def _own_members(self) -> list[tuple[str, Any]]:
        own = vars(self)
        names = *own["_parameter_names"], *own["_child_names"]
        return [(name, own[name]) for name in names if own[name] is not None]

    def _find_member(self, target: str, kind: type, what: str) -> Any:
        found = self
        for name in target.split(".") if target else ():
            found = getattr(found, name)
        if not isinstance(found, kind):
            raise AttributeError(f"{target!r} is a {type(found).__name__}, not a {what}.")
        return found

    def get_submodule(self, target: str) -> Any:
        """The module at a path such as ``"features.0"``."""
        return self._find_member(target, Layer, "module")

    def get_parameter(self, target: str) -> Any:
        """The parameter at a path such as ``"features.0.weight"``."""
        return self._find_member(target, Parameter, "parameter")

    def get_buffer(self, target: str) -> Any:
        """The buffer at a path."""
        path, _, name = target.rpartition(".")
        if name not in (owner := self.get_submodule(path))._buffer_names:
            raise AttributeError(f"{target!r} is not a buffer.")
        return getattr(owner, name)

    def set_submodule(self, target: str, module: Layer, strict: bool = False) -> None:
        """Put a module at a path. With ``strict``, there must be one there already."""
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if strict:
            self.get_submodule(target)
        owner.add_module(name, module)

    def named_modules(  # type: ignore[override]
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        seen, waiting = {id(each) for each in memo or ()}, [(prefix, self)]
        while waiting:
            path, module = waiting.pop()
            if (key := id(module)) not in seen:
                if remove_duplicate:
                    seen.add(key)
                yield path, module
                for name, child in reversed(state.children_of(module)):
                    waiting.append((joined(path, name), child))  # type: ignore[arg-type]

    def _named_tensors(
        self, own: Callable[..., Any], prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        everyone = Module.named_modules(self, None, prefix, remove_duplicate)
        for path, module in everyone if recurse else [(prefix, self)]:
            for name, tensor in own(module):
                if tensor not in seen or not remove_duplicate:
                    seen.add(tensor)
                    yield joined(path, name), tensor

    def named_parameters(  # type: ignore[override]
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_tensors(state.parameters_of, prefix, recurse, remove_duplicate)

    def named_buffers(  # type: ignore[override]
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_tensors(Layer._own_buffers, prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from super().named_children()

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:  # type: ignore[override]
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:  # type: ignore[override]
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Any]:  # type: ignore[override]
        return (child for _, child in self.named_children())

    def modules(self, remove_duplicate: bool = True) -> Iterator[Any]:  # type: ignore[override]
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def register_backward_hook(self, hook: Any) -> Handle:
        """PyTorch's older hook. It gets the gradients of the outputs, and of some inputs."""
        return old_hooks.register(self, hook)

    def cuda(self, device: Any = None) -> Self:
        return super().cuda()

    def type(self, dst_type: Any) -> Self:
        """Convert the floating parameters and buffers."""
        return self.to(Tensor([0.0]).type(dst_type).dtype)

    def half(self) -> NoReturn:
        """An error, as there is no half precision."""
        raise DTypeError(lacks("half precision: leave the model in float32"))

    bfloat16 = half

    def share_memory(self) -> NoReturn:
        """An error, as processes cannot train one model together."""
        raise ArgumentError(lacks("memory that processes share"))

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """A hint that changes nothing."""

    def extra_repr(self) -> str:
        return ""

    def _get_name(self) -> str:
        return self.__class__.__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:  # type: ignore[override]
        own, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in own:
            return f"{self._get_name()}({own})"
        body = textwrap.indent("\n".join([own] * bool(own) + children), "  ")
        return f"{self._get_name()}(\n{body}\n)"

    def __getstate__(self) -> dict[str, Any]:
        """The attributes as PyTorch lays them out, for copies, pickles and its files."""
        members = {kind: dict(getattr(self, kind)) for kind in KINDS}
        left_out = {*KINDS.values(), *(name for each in members.values() for name in each)}
        unsaved = {name for name, persistent in self._buffer_names.items() if not persistent}
        return {
            "training": True,
            "_is_full_backward_hook": None,
            **{name: OrderedDict() for name in _HOOK_OPTIONS},
            **{name: x for name, x in vars(self).items() if name not in left_out},
            **{name: OrderedDict(vars(self)[name]) for name in _HOOKS},
            **members,
            "_non_persistent_buffers_set": unsaved,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take what ``__getstate__`` gives, or the ``__dict__`` of one of PyTorch's modules."""
        state = dict(state)
        for name in (*KINDS.values(), *_HOOKS):  # pickle's oldest protocols do not call __new__
            vars(self).setdefault(name, {})
        for kind in KINDS:
            setattr(self, kind, state.pop(kind, {}))
        for name in state.pop("_non_persistent_buffers_set", ()):
            self._buffer_names[name] = False
        if any(state.pop(name, None) for name in _HOOK_OPTIONS):
            raise ArgumentError(lacks("saved hooks with options: remove them before saving"))
        vars(self).update(state)
