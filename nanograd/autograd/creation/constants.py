"""Making tensors from nothing. Sizes may be given as ``zeros(2, 3)`` or ``zeros((2, 3))``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nanograd.autograd.creation import devices, dtypes
from nanograd.autograd.creation.convert import as_tensor, tensor, to_tensor
from nanograd.autograd.creation.dtypes import Array, DType, Size, as_dtype, get_default_dtype
from nanograd.autograd.graph.liveness import refuse_to_lose_gradient
from nanograd.autograd.ops.arguments import Shape, sizes
from nanograd.autograd.tensor import Tensor, attach, method, wrap
from nanograd.errors import RangeError, ShapeError

__all__ = [
    "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "IntTensor",
    "LongTensor", "ShortTensor", "arange", "empty", "empty_like", "eye", "full", "full_like",
    "linspace", "logspace", "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip


def new_shape(size: tuple[Any, ...], what: str) -> Shape:
    shape = sizes(size, what)
    if shape and min(shape) < 0:
        raise ShapeError(f"{what} got the shape {shape}. Sizes cannot be negative.")
    return shape


def new(array: Array, requires_grad: bool = False, device: Any = None) -> Tensor:
    """A leaf around a fresh array."""
    if device is not None:
        devices.device(device)
    return wrap(array).requires_grad_() if requires_grad else wrap(array)


def full(
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    requires_grad: bool = False,
    device: Any = None,
) -> Tensor:
    """A tensor of one value, whose type decides the default dtype.

    >>> ng.full((2,), 7.0)
    tensor([7., 7.])
    """
    refuse_to_lose_gradient(fill_value, "full", "value.expand(shape)")
    value = dtypes.copy_in(fill_value, dtype)
    array = np.empty(new_shape((size,), "full"), value.dtype)
    array[...] = value
    return new(array, requires_grad, device)


def zeros(
    *shape: Any, size: Any = (), dtype: Any = None, requires_grad: bool = False, device: Any = None
) -> Tensor:
    """A tensor of zeros, float32 by default."""
    dtype = get_default_dtype() if dtype is None else as_dtype(dtype)
    return new(np.zeros(new_shape(shape or (size,), "zeros"), dtype), requires_grad, device)


def ones(
    *shape: Any, size: Any = (), dtype: Any = None, requires_grad: bool = False, device: Any = None
) -> Tensor:
    """A tensor of ones, float32 by default."""
    size = new_shape(shape or (size,), "ones")
    return full(size, 1.0, dtype=dtype, requires_grad=requires_grad, device=device)


def empty(*shape: Any, **options: Any) -> Tensor:
    """A tensor to fill in later. It holds zeros, never leftover memory."""
    return zeros(*shape, **options)


def like(create: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The form of a function that takes its shape and dtype from another tensor."""

    def create_like(x: Any, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        x = to_tensor(x)
        return create(x.shape, *args, dtype=x.dtype if dtype is None else dtype, **options)

    create_like.__name__ = create_like.__qualname__ = f"{create.__name__}_like"
    create_like.__doc__ = f":func:`{create.__name__}`, with the shape and dtype of ``x``."
    return create_like


zeros_like, ones_like, empty_like, full_like = like(zeros), like(ones), like(empty), like(full)


def eye(n: int, m: int | None = None, *, dtype: Any = None, **options: Any) -> Tensor:
    """The identity matrix."""
    return tensor(np.eye(n, m), dtype, **options)


def _number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None, **options: Any
) -> Tensor:
    """Numbers from ``start`` up to but not including ``end``. One argument is the end.

    >>> ng.arange(3)
    tensor([0, 1, 2])
    """
    start, end = (0, start) if end is None else (start, end)
    if step == 0:
        raise RangeError(f"arange cannot go from {start} to {end} in steps of 0.")
    numbers = [_number(each) for each in (start, end, step)]
    wide = dtypes.float64 if float in map(type, numbers) else dtypes.int64
    return tensor(np.arange(*numbers, dtype=wide), dtype, **options)


def linspace(start: Any, end: Any, steps: int, *, dtype: Any = None, **options: Any) -> Tensor:
    """``steps`` evenly spaced numbers from ``start`` to ``end``, both included."""
    return tensor(np.linspace(_number(start), _number(end), steps), dtype, **options)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, *, dtype: Any = None, **options: Any
) -> Tensor:
    """``base ** linspace(start, end, steps)``."""
    return tensor(np.logspace(start, end, steps, base=base), dtype, **options)


def _sizes_or_data(arguments: tuple[Any, ...], dtype: Any) -> Tensor:
    """PyTorch's older constructors take sizes, for a tensor to fill in afterwards, or else data."""
    if arguments and all(isinstance(n, int | np.integer) for n in arguments):
        return zeros(*arguments, dtype=dtype)
    (data,) = arguments or ([],)
    if isinstance(data, Size):
        return zeros(data, dtype=dtype)
    if isinstance(data, Tensor | np.ndarray):
        return as_tensor(data, dtype)
    return wrap(dtypes.copy_in(data, dtype))  # which refuses a list that could lose a gradient


@method
def __init__(
    self: Tensor, data: Any = (), *sizes: int, device: Any = None, requires_grad: bool = False
) -> None:
    source = _sizes_or_data((data, *sizes), get_default_dtype()).to(device)
    source = source[...] if source is data else source  # a view, so it stays in its graph
    attach(self, source._storage, source._view)
    self._base, self._node, self._requires_grad = source._base, source._node, source._requires_grad
    if requires_grad:
        self.requires_grad_()


def _new(self: Tensor, *arguments: Any, device: Any = None) -> Tensor:
    """Data, or zeros if given sizes, with this tensor's dtype."""
    return _sizes_or_data(arguments, self.dtype).to(device)


Tensor.new = _new  # type: ignore[attr-defined]


class TensorType(type):
    """``FloatTensor`` and its kin, which make tensors of one dtype and recognise them."""

    dtype: DType  # NumPy looks here, so x.to(FloatTensor) works

    def __call__(cls, *arguments: Any, device: Any = None) -> Tensor:
        return _sizes_or_data(arguments, cls.dtype).to(device)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype == cls.dtype


def _typed(name: str, dtype: Any) -> TensorType:
    doc = f"An older spelling: {np.dtype(dtype)} data, or zeros if given sizes."
    TYPES[f"torch.{name}"] = np.dtype(dtype)
    return TensorType(name, (), {"dtype": np.dtype(dtype), "__doc__": doc, "__module__": __name__})


TYPES: dict[str, DType] = {}  # by the names that Tensor.type gives and takes
FloatTensor, DoubleTensor = _typed("FloatTensor", "float32"), _typed("DoubleTensor", "float64")
LongTensor, IntTensor = _typed("LongTensor", "int64"), _typed("IntTensor", "int32")
ShortTensor, CharTensor = _typed("ShortTensor", "int16"), _typed("CharTensor", "int8")
ByteTensor, BoolTensor = _typed("ByteTensor", "uint8"), _typed("BoolTensor", "bool")


def _of_my_dtype(create: Callable[..., Tensor]) -> None:
    def create_new(self: Tensor, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        return create(*args, dtype=self.dtype if dtype is None else dtype, **options)

    create_new.__name__ = f"new_{create.__name__}"
    create_new.__doc__ = f"``{create.__name__}``, with this tensor's dtype."
    method(create_new)


for _create in (zeros, ones, empty, full, tensor):
    _of_my_dtype(_create)
