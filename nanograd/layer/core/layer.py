"""Layer: a function that owns parameters, and finds them by looking at its attributes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import float32, float64
from nanograd.autograd.graph.hooks import Handle
from nanograd.autograd.methods.gradient import clear_grads
from nanograd.autograd.modes import state
from nanograd.autograd.tensor import Tensor
from nanograd.errors import ArgumentError, DTypeError, NanogradError
from nanograd.layer.core import hooks
from nanograd.layer.core.display import given_name, is_built_in, outline, settings
from nanograd.layer.core.fusion import run_fused
from nanograd.layer.core.hooks import Hook
from nanograd.layer.core.members import Listing, distinctly_named, joined, members_of, once_each
from nanograd.layer.core.mode import in_training
from nanograd.layer.core.parameter import Parameter
from nanograd.layer.core.search import Member, attributes, on_every_step
from nanograd.layer.core.state import restore, snapshot
from nanograd.layer.core.summary import Summary, summarize

_switching: set[tuple[int, int]] = set()  # (thread, layer) for each train() under way
_NOT_MEMBERS = {*hooks.KINDS, "_buffer_names", "_verdicts"}


class Layer(Member):
    """The base class of layers and models (PyTorch's Module). Write ``forward``.

    Parameters and sublayers are found in attributes, and in the lists, tuples, dicts, dataclasses
    and other objects there.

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
    _buffer_names: dict[str, bool] = {}  # name -> whether it is saved; replaced, never changed
    _forward_pre_hooks = _forward_hooks = _backward_pre_hooks = _backward_hooks = None
    _verdicts: Any = None  # which of its large values were data when last searched
    _built_in_forward: Any = None  # as nanograd wrote it; None in a user's class
    _built_in_name = ""  # of the class whose forward that is
    _stand_ins: dict[type, type] = {}  # see part
    _activates = False  # whether forward ends by applying self.activation
    activation: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._built_in_forward = cls.forward if is_built_in(cls) else None
        cls._built_in_name = cls.__name__

    def __init__(self, *, name: str | None = None) -> None:
        if name is not None:  # a subclass may have its own use for the attribute
            self.name = name

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, (Tensor, np.ndarray)) and not isinstance(value, Parameter):
            if isinstance(vars(self).get(name), Parameter):
                raise ArgumentError(
                    f"{type(self).__name__}.{name} is a Parameter, and a plain "
                    f"{type(value).__name__} in its place would never be trained or saved. To "
                    f"change its values, write layer.{name}.data = values."
                )
            if isinstance(value, np.ndarray) and value.dtype == object:
                _refuse_members(name, "an array", value.flat)
            value = to_tensor(value) if name in self._buffer_names else value
        elif isinstance(value, (set, frozenset)):
            _refuse_members(name, "a set", value)
        super().__setattr__(name, value)

    @property
    def training(self) -> bool:
        """True at first, and False after :meth:`eval`."""
        for observer in state.observers:  # this is how tools learn that the mode matters
            observer.mode_read(self)
        return in_training(self)

    @training.setter
    def training(self, mode: bool) -> None:
        vars(self)["training"] = mode

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the layer itself, which also runs its hooks."""
        raise NotImplementedError(
            f"{type(self).__name__} has no forward method. Define forward(self, x) in the class, "
            "and check its spelling and indentation."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._activates and self.activation is not None and len(args) == 1 and not kwargs:
                if fused := run_fused(self, (), args[0]):
                    return fused[0]
            if (
                self._forward_hooks
                or self._forward_pre_hooks
                or self._backward_hooks
                or self._backward_pre_hooks
            ):
                return hooks.call(self, args, kwargs)
            if state.observers:
                return self._observed(self.forward, args, kwargs)
            return self.forward(*args, **kwargs)
        except NanogradError as error:
            self._locate(error)
            raise

    def _locate(self, error: NanogradError) -> None:
        # Each enclosing layer rewrites this, so the path ends up starting at the model.
        error.layer = self if error.layer is None else error.layer
        for path, layer in on_every_step(self.named_modules):
            if layer is error.layer:
                error.where = Layer.describe(layer, path)

    def _observed(self, forward: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        observers, output = state.observers, None
        for observer in observers:
            observer.layer_entered(self, args, kwargs)
        try:
            output = forward(*args, **kwargs)
        finally:
            for observer in observers:
                observer.layer_left(self, output)
        return output

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Handle:
        """Call ``hook(layer, inputs, output)`` after each call. A result replaces the output.

        ``prepend`` runs it before older hooks, ``with_kwargs`` passes the keyword arguments after
        the inputs, and ``always_call`` runs it even after an error.
        """
        return hooks.add(self, "_forward_hooks", hook, prepend, with_kwargs, always_call)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> Handle:
        """Call ``hook(layer, inputs)`` before each call. A result replaces the inputs."""
        return hooks.add(self, "_forward_pre_hooks", hook, prepend, with_kwargs)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> Handle:
        """Call ``hook(layer, input_gradients, output_gradients)`` in each backward pass.

        Both are tuples, with None where there is no gradient. A result replaces the first.
        """
        return hooks.add(self, "_backward_hooks", hook, prepend)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> Handle:
        """Call ``hook(layer, output_gradients)`` as they arrive. A result replaces them."""
        return hooks.add(self, "_backward_pre_hooks", hook, prepend)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, such as a running mean, and save it with the layer."""
        setattr(self, name, None if tensor is None else to_tensor(tensor))
        self._buffer_names = {**self._buffer_names, name: persistent}

    def add_module(self, name: str, layer: Layer | None) -> None:
        """``self.name = layer``, for a name that is computed."""
        setattr(self, name, checked(layer, Layer, "add_module") if layer is not None else None)

    def register_parameter(self, name: str, value: Parameter | None) -> None:
        """``self.name = value``, for a name that is computed."""
        what = "register_parameter"
        setattr(self, name, checked(value, Parameter, what) if value is not None else None)

    def _member_places(self) -> Iterable[tuple[str, Any]]:
        """Where to look for members. Containers name theirs by position or key instead."""
        own = vars(self) if self._built_in_forward else attributes(self)  # ours have no slots
        if _NOT_MEMBERS.isdisjoint(own):
            return own.items()
        return [item for item in own.items() if item[0] not in _NOT_MEMBERS]

    def _own_members(self) -> list[tuple[str, Layer | Parameter]]:
        """This layer's own parameters and direct sublayers."""
        return members_of(self)

    def _own_buffers(self) -> list[tuple[str, Tensor]]:
        values = [(name, vars(self).get(name)) for name in self._buffer_names]
        return [(name, value) for name, value in values if value is not None]

    def _layer_tree(
        self, path: str = "", above: tuple[Layer, ...] = ()
    ) -> Iterator[tuple[str, Layer, list[tuple[str, Any]]]]:
        """Every layer with its path and members, once for each path that leads to it."""
        members, above = self._own_members(), (*above, self)
        yield path, self, members
        for name, member in members:
            if isinstance(member, Layer) and not any(member is outer for outer in above):
                yield from member._layer_tree(joined(path, name), above)

    def named_modules(self) -> list[tuple[str, Layer]]:
        """This layer, whose path is "", and every layer inside it, each once."""
        return once_each((path, layer) for path, layer, _ in self._layer_tree())

    def named_children(self) -> list[tuple[str, Layer]]:
        """The layers directly inside this one, with their names."""
        return once_each(pair for pair in self._own_members() if isinstance(pair[1], Layer))

    def named_parameters(self, *, recurse: bool = True) -> list[tuple[str, Parameter]]:
        """Every parameter with its path, such as ``0.weight``. A shared one is listed once."""
        pairs = [
            (joined(path, name), member)
            for path, _, members in self._layer_tree()
            for name, member in members
            if isinstance(member, Parameter) and (recurse or not path)
        ]
        return once_each(distinctly_named(pairs).items())

    def named_buffers(self) -> list[tuple[str, Tensor]]:
        """Every buffer with its path."""
        return once_each(
            (joined(path, name), buffer)
            for path, layer, _ in self._layer_tree()
            for name, buffer in layer._own_buffers()
        )

    def modules(self) -> list[Layer]:
        """This layer and every layer inside it."""
        return Listing(layer for _, layer in self.named_modules())

    def children(self) -> list[Layer]:
        """The layers directly inside this one."""
        return Listing(layer for _, layer in self.named_children())

    def parameters(self, recurse: bool = True) -> list[Parameter]:
        """Every parameter, for an optimizer. ``recurse=False`` leaves out those of sublayers."""
        named = self.named_parameters() if recurse else self.named_parameters(recurse=False)
        return Listing(parameter for _, parameter in named)

    def buffers(self) -> list[Tensor]:
        """Every buffer."""
        return Listing(buffer for _, buffer in self.named_buffers())

    def apply(self, function: Callable[[Layer], Any]) -> Self:
        """Call ``function`` on each layer inside this one, and on a parent after its children."""
        seen: set[int] = set()

        def visit(layer: Layer) -> None:
            if id(layer) not in seen:
                seen.add(id(layer))
                for _, child in layer.named_children():
                    visit(child)
                function(layer)

        visit(self)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, which each backward pass would otherwise add to."""
        clear_grads([pair[1] for pair in on_every_step(self.named_parameters)], set_to_none)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch norm, in every sublayer too, to their training behaviour."""
        if not isinstance(mode, (bool, np.bool_)):
            raise ArgumentError(
                f"train() takes True or False, not a {type(mode).__name__}: it only sets the mode. "
                "To fit the model, write a training loop or use nanograd.training.Trainer."
            )
        self.training, thread = bool(mode), threading.get_ident()
        _switching.add((thread, id(self)))
        try:
            for _, child in on_every_step(self.named_children):
                if (thread, id(child)) not in _switching:  # a layer may refer to its parent
                    child.train(mode)  # which a subclass may have overridden
        finally:
            _switching.discard((thread, id(self)))
        return self

    def eval(self) -> Self:
        """Switch dropout off, and make batch norm use its running statistics."""
        self.train(False)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert the floating parameters and buffers in place. Arguments are ``Tensor.to``'s."""
        if to_tensor(0.0).to(*args, **kwargs).dtype.kind != "f":
            raise DTypeError("A layer's weights are floating. Use ng.float32 or ng.float64.")
        for _, tensor in [*self.named_parameters(), *self.named_buffers()]:
            values = tensor.detach().to(*args, **kwargs)
            if tensor.dtype.kind == "f" and values.dtype != tensor.dtype:
                gradient, tensor.data = tensor.grad, values
                tensor.grad = gradient
        return self

    def double(self) -> Self:
        """Convert to float64, which suits checking gradients."""
        return self.to(float64)

    def float(self) -> Self:
        """Convert to float32, which the compiled kernels run on."""
        return self.to(float32)

    def cpu(self) -> Self:
        """The layer itself: it is always on the CPU."""
        return self

    def cuda(self) -> Self:
        """An error, as there is no GPU support."""
        return self.to("cuda")

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze or freeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the parameters and buffers: path to read-only array."""
        return snapshot(self)

    def load_state_dict(self, state_dict: Any, strict: bool = True) -> Any:
        """Take the values of a :meth:`state_dict`: all of them or, after an error, none."""
        return restore(self, state_dict, strict)

    def _prepare_to_load(self, values: Any, prefix: str, undo: ExitStack) -> None:
        """A lazy layer takes its sizes from the values whose keys start with ``prefix``."""

    def summary(self, *example: Any, **kwargs: Any) -> Summary:
        """Each layer's output shape and parameter count, from a call that changes nothing."""
        return summarize(self, example, kwargs)

    def extra_repr(self) -> str:
        """The settings to show between the brackets of ``repr``."""
        return settings(self)

    __repr__ = outline

    def describe(self, path: str = "") -> str:
        """This layer on one line, for messages."""
        label = given_name(self) or path
        kind = f"{type(self).__name__}({self.extra_repr()})"
        return f"layer {label!r}, {kind}" if label else f"layer {kind}"


def _refuse_members(name: str, what: str, values: Iterable[Any]) -> None:
    if any(isinstance(value, Member) for value in values):
        raise ArgumentError(f"{name} is {what}, whose layers could not be saved. Use a list.")


def checked(value: Any, kind: type, what: str) -> Any:
    """``value``, which must be a Layer or a Parameter as ``kind`` says."""
    if isinstance(value, kind):
        return value
    if kind is Parameter:
        repair = "Wrap it: Parameter(tensor)."
    elif isinstance(value, type):
        repair = f"Write {value.__name__}() with its brackets."
    elif isinstance(value, (list, tuple, Iterator)):
        repair = "Unpack it with a star, as in Sequential(*layers)."
    else:
        repair = "Use a layer such as ReLU(), or subclass Layer and write forward."
    raise ArgumentError(f"{what} takes a {kind.__name__}, and got {value!r:.80}. {repair}")


def part(layer: Layer, kind: type) -> Any:
    """The class from which ``layer`` builds a part: ``kind``, unless its own class has another."""
    return layer._stand_ins.get(kind, kind)


def refuse_input(layer: Layer, *settings: Any) -> None:
    """Catch ``ReLU(x)`` written for ``ReLU()(x)``."""
    for value in settings:
        if isinstance(value, (Tensor, np.ndarray)) and value.ndim:
            kind = type(layer).__name__
            raise ArgumentError(
                f"{kind}(...) builds a layer, and got data of shape {value.shape} for a setting. "
                f"Build it first and then call it: layer = {kind}(), and later layer(...)."
            )
