"""The Tensor: an array, and a memory of the op that made it.

This file is the core. The files in ``ops/`` and ``methods/`` attach the rest with ``@method``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from nanograd.autograd.compiled.shortcuts import blank
from nanograd.autograd.creation.dtypes import Array, DType, Size, read_only
from nanograd.autograd.modes import adding_gradients, state
from nanograd.autograd.storage import Storage, View

if TYPE_CHECKING:
    from nanograd.autograd.methods._attached import Attached
else:
    Attached = object

__all__ = ["Tensor"]

Function = TypeVar("Function", bound=Callable[..., Any])


class TensorFields:
    """What a tensor holds. The build turns these into the fields of a C struct."""

    _storage: Storage
    _view: View | None  # None if the tensor is all of its storage
    _base: Any  # the tensor that this is a view of, unless the graph was cut between them
    _version: int  # the storage's, when this view's node was made
    _node: Any  # the op that made this tensor; None for a leaf
    _requires_grad: bool
    _grad: Any
    _hooks: dict[object, Callable[..., Any]] | None


class Tensor(TensorFields, Attached):
    """An n-dimensional array that can record how it was computed.

    Make one with :func:`tensor`, :func:`zeros` or :func:`randn`. ``Tensor(data)`` is float32.

    >>> x = ng.tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4.])
    """

    def __mul__(self, other: Any) -> Tensor:
        # `mul`, in ops/math/arithmetic.py, applies the op Mul. Every operator works this way.
        return self.mul(other)

    def backward(
        self,
        gradient: Any = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient with respect to each leaf to that leaf's ``.grad``.

        ``inputs`` names the only tensors to do that for. The graph is freed unless
        ``retain_graph`` is true. If the pass fails, no leaf is changed.
        """
        # Both of these are in backward.py. The first runs the chain rule of walk.py.
        grads = self._gradients(gradient, retain_graph, create_graph, inputs)
        with adding_gradients:  # a lock, as other threads may share these leaves
            for leaf, grad in grads.items():
                leaf._add_to_grad(grad)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return Size(unwrap(self).shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return unwrap(self).ndim

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return unwrap(self).dtype

    @property
    def grad_fn(self) -> Any:
        """The op that made this tensor, if it was recorded."""
        return self._node if is_tracked(self) else None

    def numpy(self, *, force: bool = False) -> Array:
        """The values as a read-only array. Later writes to the tensor do not change it."""
        for observer in state.observers:
            observer.value_read(self)
        return read_only(snapshot(self))


def wrap(array: Array) -> Tensor:
    """A Tensor around ``array`` itself. Nobody else may write to the array afterwards."""
    return attach(blank(Tensor), Storage(array), None)


def attach(x: Tensor, storage: Storage, view: View | None) -> Tensor:
    """Make ``x`` an untracked tensor on this memory."""
    x._storage, x._view, x._version = storage, view, storage.version
    x._base = x._node = x._grad = x._hooks = None
    x._requires_grad = False
    return x


def unwrap(x: Tensor) -> Array:
    """The array of a tensor, to read now. To keep it, take a :func:`snapshot`."""
    return x._storage.read(x._view)


def snapshot(x: Tensor) -> Array:
    """The array of a tensor, which no later write will change."""
    return x._storage.snapshot(x._view)


def is_tracked(x: Tensor) -> bool:
    """Whether ops on ``x`` are recorded. A view first catches up with any write to its base."""
    if x._base is not None and x._version != x._storage.version:
        x._follow_base()  # in methods/aliases.py
    return x._requires_grad


def method(function: Function) -> Function:
    """Also offer ``function(x, ...)`` as ``x.function(...)``."""
    setattr(Tensor, function.__name__, function)
    return function


Tensor._array = property(unwrap)  # type: ignore[assignment]
