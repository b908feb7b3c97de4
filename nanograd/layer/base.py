"""Layer: a function that owns parameters, and finds them by looking at its attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from nanograd.autograd.backward import Handle
from nanograd.autograd.convert import as_tensor
from nanograd.autograd.errors import NanogradError
from nanograd.autograd.modes import state
from nanograd.autograd.tensor import Tensor


class Parameter(Tensor):
    """A Tensor that its layer reports as one to train.

    >>> ng.layer.Parameter([1.0, 2.0])
    tensor([1., 2.], requires_grad=True)
    """

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        self._array = as_tensor(data)._array
        self.requires_grad = requires_grad


class Layer:
    """The base class of layers and models (PyTorch's Module). Write ``forward``.

    Parameters and sublayers are found in attributes, and in lists, tuples and dicts of them.

    >>> class Scale(ng.layer.Layer):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = ng.layer.Parameter(2.0)
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> [name for name, _ in Scale().named_parameters()]
    ['factor']
    """

    name: str | None = None  #: What reports call this layer, in place of its path in the model.
    training = True  #: False after :meth:`eval`.
    #: Set on activations that a kernel can apply on its way out: "relu", "tanh" or "sigmoid".
    kernel_activation: str | None = None
    _buffers: dict[str, bool] = {}  # name -> whether it is saved; replaced, never changed
    _hooks: dict[object, Callable[..., Any]] | None = None
    _pre_hooks: dict[object, Callable[..., Any]] | None = None

    def __init__(self, *, name: str | None = None) -> None:
        self.name = name

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the layer itself, which also runs its hooks."""
        raise NotImplementedError(
            f"{type(self).__name__} has no forward method. Define forward(self, x) in the class, "
            "and check its spelling and indentation."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if state.observers or self._hooks or self._pre_hooks:
                return self._call_watched(args, kwargs)
            return self.forward(*args, **kwargs)
        except NanogradError as error:
            # Each enclosing layer rewrites this, so the path ends up starting at the model.
            error.layer = self if error.layer is None else error.layer
            for path, layer in self.named_layers():
                if layer is error.layer:
                    error.where = layer.describe(path)
            raise

    def _call_watched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook in list((self._pre_hooks or {}).values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        observers, output = state.observers, None
        for observer in observers:
            observer.layer_entered(self, args, kwargs)
        try:
            output = self.forward(*args, **kwargs)
        finally:
            for observer in observers:
                observer.layer_left(self, output)
        for hook in list((self._hooks or {}).values()):
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def absorbs(self, following: Sequence[Layer]) -> int:
        """How many of the layers after this one in a Sequential can run inside its kernel.

        Those are passed to ``forward`` as ``then=``, and are not called themselves.
        """
        return 0

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call ``hook(layer, inputs, output)`` after each call. A result replaces the output."""
        self._hooks = self._hooks or {}
        return Handle(self._hooks, hook)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call ``hook(layer, inputs)`` before each call. A result replaces the inputs."""
        self._pre_hooks = self._pre_hooks or {}
        return Handle(self._pre_hooks, hook)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, such as a running mean, and save it with the layer."""
        setattr(self, name, None if tensor is None else as_tensor(tensor))
        self._buffers = {**self._buffers, name: persistent}

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        """Where to look for members. Containers name theirs by position or key instead."""
        return vars(self).items()

    def _members(self) -> list[tuple[str, Layer | Parameter]]:
        """This layer's own parameters and direct sublayers."""
        found: list[tuple[str, Layer | Parameter]] = []
        _collect("", self._attributes(), found, ())
        return found

    def _tree(
        self, path: str = "", above: tuple[Layer, ...] = ()
    ) -> Iterator[tuple[str, Layer, list[tuple[str, Any]]]]:
        """Every layer with its path and members, once for each path that leads to it."""
        members, above = self._members(), (*above, self)
        yield path, self, members
        for name, member in members:
            if isinstance(member, Layer) and not any(member is outer for outer in above):
                yield from member._tree(joined(path, name), above)

    def named_layers(self) -> list[tuple[str, Layer]]:
        """This layer, whose path is "", and every layer inside it, each once."""
        return _once_each((path, layer) for path, layer, _ in self._tree())

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Every parameter with its path, such as ``0.weight``. A shared one is listed once."""
        return _once_each(
            (joined(path, name), member)
            for path, _, members in self._tree()
            for name, member in members
            if isinstance(member, Parameter)
        )

    def named_buffers(self) -> list[tuple[str, Tensor]]:
        """Every buffer with its path."""
        return _once_each(
            (joined(path, name), getattr(layer, name))
            for path, layer, _ in self._tree()
            for name in layer._buffers
            if getattr(layer, name) is not None
        )

    def parameters(self) -> list[Parameter]:
        """Every parameter, for an optimizer."""
        return [parameter for _, parameter in self.named_parameters()]

    def zero_grad(self) -> None:
        """Set every parameter's gradient to None."""
        for parameter in self.parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch norm, in every sublayer too, to their training behaviour."""
        for _, layer in self.named_layers():
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Switch dropout off, and make batch norm use its running statistics."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze or freeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the parameters and buffers: path to read-only array."""
        from nanograd.layer.state import snapshot

        return snapshot(self)

    def load_state_dict(self, state_dict: Any, strict: bool = True) -> Any:
        """Take the values of a :meth:`state_dict`: all of them or, after an error, none."""
        from nanograd.layer.state import restore

        return restore(self, state_dict, strict)

    def extra_repr(self) -> str:
        """The settings to show between the brackets of ``repr``."""
        return ""

    def describe(self, path: str = "") -> str:
        """This layer on one line, for messages."""
        label = self.name or path
        return (
            f"layer {repr(label) + ', ' if label else ''}{type(self).__name__}({self.extra_repr()})"
        )


def joined(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)


def _collect(
    path: str, items: Iterable[tuple[Any, Any]], found: list[Any], inside: tuple[int, ...]
) -> None:
    for name, value in items:
        if isinstance(value, (Layer, Parameter)):
            found.append((joined(path, name), value))
        elif isinstance(value, (list, tuple, dict)) and id(value) not in inside:
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            _collect(joined(path, name), inner, found, (*inside, id(value)))


def _once_each(pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for pair in pairs:
        first.setdefault(id(pair[1]), pair)
    return list(first.values())
