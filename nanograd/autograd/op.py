"""The Op: one step of a computation. Its instance is the node in the graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

from numpy import asarray, ndarray

from nanograd.autograd.checking import user_op
from nanograd.autograd.compiled.shortcuts import blank, frozen, has_shape, shapes_of
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.layout import forward_in_memory_order
from nanograd.autograd.graph.paths import leads_back
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.modes import state
from nanograd.autograd.storage import View
from nanograd.autograd.tensor import Tensor, TensorFields, attach, is_tracked, snapshot, wrap
from nanograd.kernels.quiet import quiet_context, run_in

__all__ = ["Op"]

#: What ``backward`` works on: arrays in training, Tensors under ``create_graph=True``.
Value: TypeAlias = Any
#: Where a gradient goes next: the op that made an input, or the input itself if it is a leaf.
Node: TypeAlias = "Op | Tensor"

#: Every built-in op by name. The test suite fails if one of them has no test.
OPS: dict[str, type[Op]] = {}
clock = itertools.count()


class OpFields:
    """What a node of the graph holds. The build turns these into the fields of a C struct."""

    settings: dict[str, Any]  # the keyword arguments of apply
    parents: Sequence[Node | None]  # one for each input; None where it is untracked
    shapes: Sequence[tuple[int, ...]]  # of the inputs
    needs: Sequence[bool]  # for each input, whether its gradient is wanted
    saved: Sequence[Array] | None  # None once backward has freed it
    cache: Any  # anything else that forward leaves for backward; freed with `saved`
    order: int  # ops are numbered as they run, so a node always comes after its parents
    hooks: dict[object, Callable[..., Any]] | None


class Op(OpFields):
    """The base class of every op, and of your own.

    ``forward`` takes arrays and returns one. ``backward`` takes the gradient of the output and
    then the inputs, and returns one gradient for each input; ``self.needs`` says which are wanted.
    Write it with operations that arrays and Tensors both have, and second derivatives work too.
    Keyword arguments of :meth:`apply` become attributes.

    >>> class Cube(ng.Op):
    ...     def forward(self, x):
    ...         return x**3
    ...     def backward(self, grad, x):
    ...         return grad * 3 * x**2
    >>> ng.gradcheck(Cube.apply, [ng.tensor([1.0, -2.0])])
    True
    """

    #: What ``backward`` receives after the gradient. "indices" are the non-floating inputs.
    saves: ClassVar[Literal["inputs", "output", "both", "indices", "nothing"]] = "inputs"
    #: False for ops such as comparisons, whose output is never tracked.
    differentiable: ClassVar[bool] = True
    is_view: ClassVar[bool] = False  # whether the output shares the memory of a lone input
    traits: ClassVar[Trait] = Trait.NONE  # anomaly mode, the doctor and export go by these
    nan_advice: ClassVar[str] = ""  # what they advise when this op makes a NaN or an infinity

    forward: Callable[..., Array]
    backward: Callable[..., Any]
    on: ClassVar[Callable[..., Any]]  # in graph/second_order.py

    def __repr__(self) -> str:
        return type(self).__name__

    @classmethod
    def apply(cls, *inputs: Any, **settings: Any) -> Tensor:
        """Run the op on Tensors and, if one of them is tracked, add it to the graph."""
        return run(new_op(cls, settings), inputs)

    def run_forward(self, arrays: Sequence[Array]) -> Array:
        return user_op.checked_forward(self, arrays, reserved=Op)

    def run_backward(self, grad: Value, saved: Sequence[Value]) -> Any:
        return user_op.checked_backward(self, grad, saved)


class Primitive(Op):
    """An op of the library. The test suite checks it, so it runs without checks."""

    warns: ClassVar[bool] = True  # False spares an op that only calls kernels some time

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "forward") or hasattr(cls, "definition"):
            OPS[cls.__name__] = cls

    def run_forward(self, arrays: Sequence[Array]) -> Array:
        if self.warns:  # NumPy's warnings would name our line, and anomaly mode names the user's
            result = run_in(quiet_context(), self.forward, *arrays)
        else:
            result = self.forward(*arrays)
        return result if type(result) is ndarray else asarray(result)  # or it is a NumPy scalar

    def run_backward(self, grad: Value, saved: Sequence[Value]) -> Any:
        return self.backward(grad, *saved)


def new_op(kind: Any, settings: dict[str, Any]) -> Op:
    op = kind()
    op.settings, op.parents, op.saved, op.cache, op.hooks = settings, (), None, None, None
    for name, value in settings.items():
        setattr(op, name, value)
    return op


def run(op: Op, inputs: tuple[Any, ...]) -> Tensor:
    """Compute the op's output, and record what its derivative will need."""
    recording, observers = state.grad_enabled and op.differentiable, state.observers
    arrays, needs, recorded = [], [], False
    for given in inputs:
        if not isinstance(given, TensorFields):
            return run(op, tuple(map(Tensor._of, inputs)))
        x: Any = given
        tracked = recording and (x._requires_grad if x._base is None else is_tracked(x))
        arrays.append(x._storage.read(x._view))
        needs.append(tracked)
        recorded |= tracked
    op.needs = frozen(needs)
    for observer in observers:
        observer.op_started(op, inputs)

    if len(inputs) == 1 and op.is_view:
        joined = recorded or not is_tracked(x)  # or else no_grad cuts the graph, as detach does
        output = view_of(x, type(op), op.settings, op.run_forward(arrays), joined)
    else:
        output = wrap(forward_in_memory_order(op, arrays))

    if recorded:
        op.parents, op.shapes = tuple([source_of(x) for x in inputs]), shapes_of(arrays)
        op.order, op.saved = next(clock), to_save(op.saves, inputs, output)
        output._node, output._requires_grad = op, True
    for observer in observers:
        observer.op_ran(op, inputs, output)
    return output


def source_of(x: Tensor) -> Node | None:
    """Where the gradient of ``x`` goes."""
    return (x if x._node is None else x._node) if x._requires_grad else None


def to_save(saves: str, inputs: tuple[Any, ...], output: Tensor) -> Sequence[Array]:
    if saves == "inputs":
        return tuple([snapshot(x) for x in inputs])
    if saves == "nothing":
        return ()
    if saves == "indices":
        return tuple([snapshot(x) for x in inputs if x._storage.array.dtype.kind != "f"])
    return tuple([snapshot(x) for x in ((output,) if saves == "output" else (*inputs, output))])


def view_of(x: Tensor, kind: Any, settings: Any, array: Array, joined: bool) -> Tensor:
    """The result of a view op: a tensor on the storage of ``x``, and if ``joined`` in its graph."""
    path = None if x._view is None else x._view.path
    if path is not None and x._base is not None and x._base._view is None:
        own, whole = x._storage.read(x._view), x._storage.array
        if has_shape(own, whole.shape) and leads_back(own, whole):
            path = None  # or reshaping to and fro in a loop would lengthen it without end
    view = View((path, kind, settings))
    x._storage.open(view, array)
    output = attach(blank(Tensor), x._storage, view)
    if joined:
        output._base = x if x._base is None else x._base
    return output
