"""Getting operands ready: data to Tensors, and mixed dtypes to one."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from nanograd import kernels
from nanograd.autograd.compiled.shortcuts import blank, has_shape, in_a_hurry, number
from nanograd.autograd.creation import devices
from nanograd.autograd.creation.dtypes import (
    Array,
    DType,
    as_dtype,
    copy_in,
    float32,
    get_default_dtype,
    int64,
)
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.modes import no_grad
from nanograd.autograd.op import Primitive, Value, new_op, run
from nanograd.autograd.ops.arguments import axis
from nanograd.autograd.storage import Storage
from nanograd.autograd.tensor import Tensor, TensorFields, attach, method, unwrap, wrap
from nanograd.errors import ArgumentError, GraphError, ShapeError
from nanograd.kernels.quiet import quietly

__all__ = ["as_tensor", "from_numpy", "is_tensor", "tensor"]

_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def tensor(data: Any, dtype: Any = None, requires_grad: bool = False, device: Any = None) -> Tensor:
    """A new Tensor with a copy of ``data``: numbers, lists, or anything with ``__array__``.

    Floating data becomes float32 unless it is in Tensors, or ``dtype`` says otherwise. Only values
    are copied, never a graph: to join tracked tensors, use :func:`stack`.

    >>> ng.tensor([[1, 2], [3, 4.5]])
    tensor([[1. , 2. ],
            [3. , 4.5]])
    """
    if device is not None:
        devices.device(device)
    if dtype is None and isinstance(data, (Tensor, list, tuple)) and _holds_tensor(data):
        dtype = _widest_float(data)
    try:
        result = wrap(copy_in(data, dtype))
    except GraphError:  # a list of tracked numbers, as PyTorch's programs make for their logs
        warnings.warn(
            "tensor([...]) copies the values of tracked tensors, so no gradient will reach them. "
            "To keep it, use stack([...]); for the values alone, use .item() or .detach() on each.",
            stacklevel=2,
        )
        result = wrap(no_grad(copy_in)(data, dtype))
    return result.requires_grad_() if requires_grad else result


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Like :func:`tensor`, but with no copy of a Tensor or an array that has the right dtype.

    A Tensor, or a list of them, stays in its graph.
    """
    if type(data) is np.ndarray:
        default = get_default_dtype() if data.dtype.kind == "f" else data.dtype
        if data.dtype == (default if dtype is None else dtype):
            data = from_numpy(data)
    return to_tensor(data, dtype, device)


def to_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """An operand as a Tensor. Tensors stay in their graph, and an array is copied."""
    if not isinstance(data, TensorFields):
        if not _holds_tensor(data):
            if device is not None:
                devices.device(device)
            return wrap(copy_in(data, dtype))
        if isinstance(data, tuple) and isinstance(data[0], Tensor) and data[0].ndim:
            raise ArgumentError(
                f"One tensor was expected, and this is a tuple of {len(data)} results, the first "
                f"of shape {data[0].shape}. Recurrent layers, attention and max(dim) return "
                "several: unpack them, as in output, _ = lstm(x). To join tensors, use ng.stack."
            )
        data = stacked(data, 0)
    if device is None and (dtype is None or dtype is unwrap(data).dtype):
        return data
    return to(data, device, dtype)


Tensor._of = staticmethod(to_tensor)


def _holds_tensor(data: Any, depth: int = 0) -> bool:
    if isinstance(data, (list, tuple)):
        if depth == 64:  # compiled, an endless recursion would end the process
            raise ShapeError("A tensor has at most 64 dimensions. Does this list contain itself?")
        for each in data:
            if _holds_tensor(each, depth + 1):
                return True
        return False
    return isinstance(data, TensorFields)


def _widest_float(data: Any) -> DType | None:
    """The dtype that loses nothing of the floating Tensors in ``data``, if there are any."""
    level, found = [data], set()
    while level:  # by types, so that a long list of plain numbers costs no Python loop
        kinds = set(map(type, level))
        if any(issubclass(kind, Tensor) for kind in kinds):
            found |= {x.dtype for x in level if isinstance(x, Tensor) and x.dtype.kind == "f"}
        nested = [x for x in level if isinstance(x, (list, tuple))] if kinds & {list, tuple} else []
        level = list(itertools.chain.from_iterable(nested))
    return max(found, default=None)


def from_numpy(array: Array) -> Tensor:
    """A Tensor on the array's own memory, with its dtype: a write to either changes both.

    An array that is read-only, unaligned or in another byte order is copied.

    >>> array = np.zeros(2)
    >>> _ = ng.from_numpy(array).add_(1)
    >>> array
    array([1., 1.])
    """
    if not isinstance(array, np.ndarray):
        return to_tensor(array)
    dtype = array.dtype
    if dtype.kind not in "biuf" or (type(array) is not ndarray and hasattr(array, "mask")):
        return tensor(array, dtype if dtype.kind == "f" else None)
    if not (array.flags.behaved and dtype.isnative):
        return tensor(array, dtype)
    own_view = array.view(as_dtype(dtype), ndarray)  # whose shape nobody else can set
    return attach(blank(Tensor), Storage(own_view, external=True), None)


class Stack(Primitive):
    """The inputs side by side along a new axis. Each gets back its own slice of the gradient."""

    saves = "nothing"
    traits = Trait.JOINS | Trait.LINEAR
    axis: int
    warns = False

    def forward(self, *parts: Array) -> Array:
        if self.axis:
            new_axis = (slice(None),) * self.axis + (None,)
            return kernels.concatenate([part[new_axis] for part in parts], self.axis)
        if parts[0].size < 64:
            return np.array(parts)
        # For larger parts this is quicker, as it does not first search them for a common dtype.
        return kernels.contiguous(np.concatenate(parts)).reshape(len(parts), *parts[0].shape)

    def backward(self, grad: Value) -> Value:
        before = (slice(None),) * self.axis
        return tuple([grad[(*before, i)] if need else None for i, need in enumerate(self.needs)])


def stacked(tensors: Sequence[Any], dim: int) -> Tensor:
    """Tensors of one shape, joined along a new dimension."""
    parts = promote(*[to_tensor(x) for x in tensors])
    shape = unwrap(parts[0]).shape
    for i, x in enumerate(parts):
        if not has_shape(unwrap(x), shape):
            raise ShapeError(
                f"stack needs one shape, and got {shape} (tensor 0) and {x.shape} "
                f"(tensor {i}). Use ng.cat to join along the size that differs, or pad."
            )
    return Stack.apply(*parts, axis=axis(dim, shape, "stack", extra=1))


def is_tensor(value: object) -> bool:
    """Whether ``value`` is a Tensor."""
    return isinstance(value, Tensor)


class Cast(Primitive):
    """y = x in another floating type. The gradient is cast back."""

    traits = Trait.ELEMENTWISE | Trait.REARRANGES | Trait.LINEAR
    saves = "nothing"
    dtype: DType

    def forward(self, x: Array) -> Array:
        self.cache = x.dtype
        return x.astype(self.dtype, order="C")

    def backward(self, grad: Value) -> Value:
        return Cast.on(grad, dtype=self.cache)


class Truncate(Primitive):
    """y = x as integers or booleans, which have no gradient."""

    traits = Trait.ELEMENTWISE
    differentiable = False
    dtype: DType

    def forward(self, x: Array) -> Array:
        return x.astype(self.dtype, order="C")


@method
def to(
    self: Tensor,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Convert to a dtype, to another tensor's dtype, or to the device ``"cpu"``."""
    if isinstance(device, Tensor):
        dtype = device.dtype
    elif isinstance(device, str):
        devices.device(device)
    elif device is not None:
        dtype = device
    if dtype is None or unwrap(self).dtype == dtype:
        return self.clone() if copy else self
    dtype = as_dtype(dtype)
    return (Cast if dtype.kind == "f" else Truncate).apply(self, dtype=dtype)


def promote(*operands: Any, floating: bool = False) -> list[Tensor]:
    """The operands as Tensors of one dtype, chosen as PyTorch does.

    The highest kind wins (bool, then integer, then float). Within it, tensors decide the width
    before 0-d tensors do, and plain data such as ``2.0`` or a NumPy array follows them.
    With ``floating``, integers become float32.
    """
    quick = _alike(operands, floating)
    if quick is not None:
        return quick

    tensors = [to_tensor(x) if _holds_tensor(x) else x for x in operands]
    votes = []
    for x in tensors:
        if isinstance(x, Tensor):
            votes.append((_RANK[x.dtype.kind], 2 if x.ndim else 1, x.dtype))
        else:
            data = quietly(copy_in, x)
            # An array of integers may hold values that a narrow tensor's type cannot.
            weight = 2 if data.ndim and data.dtype.kind != "f" else 0
            votes.append((_RANK[data.dtype.kind], weight, data.dtype))
    best = max(vote[:2] for vote in votes)
    dtype = np.result_type(*(vote[2] for vote in votes if vote[:2] == best))
    if floating and dtype.kind != "f":
        dtype = get_default_dtype()
    return [quietly(to_tensor, x, dtype) for x in tensors]


def _alike(operands: tuple[Any, ...], floating: bool) -> list[Tensor] | None:
    """The usual case, kept quick: tensors of one dtype, and Python numbers that it can hold."""
    dtype, numbers, fractions = None, False, floating
    for each in operands:
        if isinstance(each, TensorFields):
            x: Any = each
            if dtype is None:
                dtype = x._storage.array.dtype
            elif x._storage.array.dtype is not dtype:
                return None
        elif (type(each) is float or type(each) is int) and -6e4 < each < 6e4:
            numbers, fractions = True, fractions or type(each) is float
        else:
            return None
    if dtype is None:
        return None
    if dtype is not float32 and dtype.kind != "f":
        if fractions or (numbers and dtype is not int64):
            return None
    if not numbers:
        return list(operands)
    return [v if isinstance(v, TensorFields) else wrap(number(v, dtype)) for v in operands]  # type: ignore[misc]


def apply_promoted(
    kind: Any, operands: tuple[Any, ...], settings: Any = None, floating: bool = False
) -> Tensor:
    """``kind.apply`` on the promoted operands. The commonest ops save a few calls this way."""
    settings = {} if settings is None else settings
    if in_a_hurry() and (inputs := _alike(operands, floating)) is not None:
        return run(new_op(kind, settings), tuple(inputs))
    return kind.apply(*promote(*operands, floating=floating), **settings)


def as_float(x: Any) -> Tensor:
    """``x`` as a floating Tensor."""
    x = to_tensor(x)
    dtype = unwrap(x).dtype
    return x if dtype is float32 or dtype.kind == "f" else x.to(get_default_dtype())
