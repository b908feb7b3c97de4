"""How a Tensor behaves among Python's own objects: reading, printing, copying."""

from __future__ import annotations

import copyreg
from typing import Any

from nanograd.autograd.creation.dtypes import Size
from nanograd.autograd.graph.paths import Steps, follow
from nanograd.autograd.methods.aliases import alias, whole_of
from nanograd.autograd.modes import state
from nanograd.autograd.observer import unobserved
from nanograd.autograd.ops.arguments import axis
from nanograd.autograd.storage import Storage
from nanograd.autograd.tensor import Tensor, attach, method, snapshot, wrap
from nanograd.errors import ArgumentError, ShapeError

# Those of TensorFields, which lie among a user's own attributes unless the engine is compiled.
_FIELDS = {"_storage", "_view", "_base", "_version", "_node", "_requires_grad", "_grad", "_hooks"}


@method
def item(self: Tensor) -> Any:
    """The only element, as a Python number."""
    if self._array.size != 1:
        raise ShapeError(
            f"Only a tensor with one element is a number, and this one has shape {self.shape}. "
            "Reduce it with .mean() or .sum(), pick an element, or use .tolist()."
        )
    for observer in state.observers:
        observer.value_read(self)
    return self._array.item()


@method
def tolist(self: Tensor) -> Any:
    """The values as nested lists."""
    return self.numpy().tolist()


@method
def size(self: Tensor, dim: int | None = None) -> Any:
    """The shape, or the size of one dimension."""
    shape = self._array.shape
    return Size(shape) if dim is None else shape[axis(dim, shape, "size")]


@method
def dim(self: Tensor) -> int:
    """The number of dimensions."""
    return self.ndim


@method
def numel(self: Tensor) -> int:
    """The number of elements."""
    return self._array.size


@method
def is_floating_point(self: Tensor) -> bool:
    """Whether the dtype is a floating one."""
    return self.dtype.kind == "f"


@method
def __len__(self: Tensor) -> int:
    if not (shape := self._array.shape):
        raise ArgumentError("A tensor of shape () is one number and has no rows. Use .item().")
    return shape[0]


@method
def __contains__(self: Tensor, value: Any) -> bool:
    return bool((self == value).any())


@method
def __bool__(self: Tensor) -> bool:
    if self._array.size != 1:
        raise ShapeError(
            f"A tensor of shape {self.shape} is neither true nor false. Use .any() or .all(), "
            "ng.where for an elementwise choice, or `is None` to test for a missing value."
        )
    return bool(self.item())


@method
def __format__(self: Tensor, spec: str) -> str:
    return format(self.item(), spec) if spec or not self.ndim else repr(self)


def own_attributes(x: Tensor) -> dict[str, Any]:
    """What a program has put on a tensor, which its copies keep."""
    return {name: value for name, value in vars(x).items() if name not in _FIELDS}


@method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    """Copies and pickles leave the graph behind, and keep views of one memory together.

    As in PyTorch, a Parameter's copy has no gradient.
    """
    for observer in state.observers:
        observer.value_read(self)
    attributes = own_attributes(self)
    gradient = (
        wrap(snapshot(self._grad)) if type(self) is Tensor and self._grad is not None else None
    )
    tracked = self.requires_grad and self.is_leaf
    return _rebuild, (type(self), self._storage, whole_of(self)[1], tracked, gradient), attributes


def _rebuild(cls: type[Tensor], storage: Storage, route: Steps, tracked: bool, grad: Any) -> Tensor:
    whole = attach(Tensor.__new__(Tensor), storage, None)
    with unobserved():
        tensor = alias(follow(route, whole), cls.__new__(cls))
    tensor._requires_grad, tensor._grad = tracked, grad
    return tensor


copyreg.pickle(Storage, lambda storage: (Storage, (storage.array,)))


for _name, _value in {
    "__int__": lambda self: int(self.item()),
    "__float__": lambda self: float(self.item()),
    "__round__": lambda self, digits=None: round(self.item(), digits),
    "__pandas_priority__": 5000,  # so that `series * tensor` is ours to compute
    "nelement": numel,
    "ndimension": dim,
}.items():
    setattr(Tensor, _name, _value)
