"""Changing a tensor in place: ``+=``, item assignment, the ``_`` methods and ``.data``.

A write either takes effect or raises. When gradients are involved it runs as an ordinary op,
and the tensor becomes that op's output. Otherwise it goes straight into the array.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from nanograd.autograd.convert import as_tensor
from nanograd.autograd.dtypes import Array
from nanograd.autograd.errors import DTypeError, GraphError, ShapeError
from nanograd.autograd.modes import state
from nanograd.autograd.observer import every_op_wanted
from nanograd.autograd.ops import (
    activation,
    arithmetic,
    choice,
    composed,
    elementary,
    gather,
    indexing,
    shape,
)
from nanograd.autograd.random import generator
from nanograd.autograd.tensor import Tensor, method, wrap


class _Data(Tensor):
    """What ``x.data`` gives: an untracked Tensor whose array is its owner's."""

    def __init__(self, owner: Tensor) -> None:
        self._owner, self._view_of = owner, owner._view_of

    @property
    def _array(self) -> Array:
        return self._owner._array

    @_array.setter
    def _array(self, array: Array) -> None:
        self._owner._array = array

    def _writable(self) -> Array:
        return self._owner._writable()


def _live_data(tensor: Tensor) -> _Data | None:
    reference = vars(tensor).get("_data")
    return reference() if reference else None


def _get_data(self: Tensor) -> Tensor:
    """The same values, untracked. Writing to it changes this tensor without recording an op."""
    data = _live_data(self)
    if data is None or data._requires_grad:
        data = _Data(self)
        vars(self)["_data"] = weakref.ref(data)
    return data


def _set_data(self: Tensor, value: Any) -> None:
    data = _live_data(self)
    if data is not None and value is data:  # the end of `p.data += ...`
        return
    value = as_tensor(value, None if isinstance(value, Tensor) else self.dtype)
    if self._requires_grad and value.dtype.kind != "f":
        value = value.to(self.dtype)
    if self._node is not None and (value.shape, value.dtype) != (self.shape, self.dtype):
        raise ShapeError(
            f"{self._node} made this tensor as {self.dtype} {self.shape}, so its data cannot "
            f"become {value.dtype} {value.shape}. Make a new tensor instead."
        )
    if data is not None:  # `old = p.data; p.data = new` leaves `old` with the old values
        data._owner = wrap(self._array)
        del vars(self)["_data"]
    if (value.shape, value.dtype) != (self.shape, self.dtype):
        self._grad = None
    _replace(self, value._array)


Tensor.data = property(_get_data, _set_data)


def _is_view(x: Tensor) -> bool:
    return any(reference() is not None for reference in x._view_of)


def _refuse_view(x: Tensor, what: str) -> None:
    if x._view_of and _is_view(x):
        raise GraphError(
            f"{what} on a slice, view or detach() would be lost: tensors are values, so the "
            "original would not change. Write to the original in one step, as in x[i, j] = v, "
            "x[i] += v or x.data[i] = v. For a separate tensor, call .clone() first."
        )


def _is_recorded(x: Tensor, *operands: Any) -> bool:
    """Whether this write has to be an op."""
    if state.grad_enabled and not isinstance(x, _Data):
        if x._requires_grad and x._node is None:
            raise GraphError(
                f"This tensor (shape {x.shape}) is a leaf that requires gradients, so a change in "
                "place cannot be recorded. Update it inside `with ng.no_grad():`."
            )
        if x._requires_grad or any(getattr(v, "_requires_grad", False) for v in operands):
            return True
    return every_op_wanted()


def _replace(x: Tensor, array: Array) -> None:
    for observer in state.observers:
        observer.tensor_written(x._owner if isinstance(x, _Data) else x)
    x._array = array


def _become(x: Tensor, result: Tensor) -> Tensor:
    """Make ``x`` the output of the op that made ``result``."""
    _replace(x, result._array)
    if result._node is not None and not isinstance(x, _Data):
        retained = x._node and x._node.hooks and x._node.hooks.pop("retain", None)
        x._node, x._requires_grad = result._node, True
        if retained:
            x.retain_grad()
    return x


def _check_fits(x: Tensor, what: str, result_shape: tuple[int, ...], floating: bool) -> None:
    if result_shape != x.shape:
        raise ShapeError(
            f"{what} would turn a tensor of shape {x.shape} into one of shape {result_shape}. "
            "Reshape the other operand, or make a new tensor, as in x = x + y."
        )
    if floating and x.dtype.kind != "f":
        raise DTypeError(
            f"{what} gives fractions, which this {x.dtype} tensor cannot hold. "
            "Convert it first: x = x.float()."
        )


def _in_place(
    function: Callable[..., Tensor], direct: Callable[..., Any] | None = None
) -> Callable[..., Tensor]:
    """The ``_`` form of a function. ``direct`` does the same to an array, given ``out``."""
    name = function.__name__ + "_"

    def write(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        _refuse_view(self, name)
        recorded = _is_recorded(self, *args, *kwargs.values())
        if direct and not recorded and not kwargs and all(_is_plain(self, v) for v in args):
            operands = [v._array if isinstance(v, Tensor) else v for v in args]
            array = self._writable()
            with np.errstate(all="ignore"):
                direct(array, *operands, out=array)
            return self
        result = function(self, *args, **kwargs)
        _check_fits(self, name, result.shape, result.dtype.kind == "f")
        if recorded:
            return _become(self, result.to(self.dtype))
        np.copyto(self._writable(), result._array, casting="unsafe")
        return self

    write.__name__, write.__doc__ = name, f"``{function.__name__}``, in place."
    return method(write)


def _is_plain(x: Tensor, operand: Any) -> bool:
    """Whether NumPy can combine the two in place, with no promotion and no change of shape."""
    if isinstance(operand, Tensor):
        return operand.dtype == x.dtype and x.dtype.kind == "f" and operand.shape in (x.shape, ())
    return x.dtype.kind == "f" and type(operand) in (int, float)


def _augmented(name: str, function: Callable[..., Tensor], write: Callable[..., Tensor]) -> None:
    # `x[i] += 1` is `t = x[i]; t += 1; x[i] = t`, so on a view the operator makes a new value.
    def operator(self: Tensor, other: Any) -> Tensor:
        return function(self, other) if _is_view(self) else write(self, other)

    setattr(Tensor, f"__i{name}__", operator)


def copy(x: Tensor, source: Any) -> Tensor:
    source = as_tensor(source, x.dtype).expand(x.shape)
    return choice.where(True, source, x)


def fill(x: Tensor, value: Any) -> Tensor:
    return copy(x, value)


def zero(x: Tensor) -> Tensor:
    return copy(x, 0)


def addcmul(x: Tensor, a: Any, b: Any, *, value: float = 1) -> Tensor:
    return x + value * as_tensor(a) * b


def addcdiv(x: Tensor, a: Any, b: Any, *, value: float = 1) -> Tensor:
    return x + value * as_tensor(a) / b


_augmented("add", arithmetic.add, _in_place(arithmetic.add, np.add))
_augmented("sub", arithmetic.sub, _in_place(arithmetic.sub, np.subtract))
_augmented("mul", arithmetic.mul, _in_place(arithmetic.mul, np.multiply))
_augmented("truediv", arithmetic.div, _in_place(arithmetic.div, np.divide))
_augmented("pow", arithmetic.pow, _in_place(arithmetic.pow))
_in_place(choice.clamp, lambda x, low, high=None, *, out: np.clip(x, low, high, out=out))
_in_place(copy, lambda x, source, out: np.copyto(out, source))
_in_place(fill, lambda x, value, out: np.copyto(out, value))
_in_place(zero, lambda x, out: out.fill(0))
for _function in (
    *(arithmetic.neg, choice.masked_fill, addcmul, addcdiv, gather.scatter, gather.scatter_add),
    *(elementary.abs, elementary.exp, elementary.log, elementary.sqrt, elementary.tanh),
    *(elementary.sigmoid, elementary.round, activation.relu, shape.tril, shape.triu),
    *(composed.lerp, composed.index_add, composed.clamp_min, composed.clamp_max),
):
    _in_place(_function)


@method
def __setitem__(self: Tensor, key: Any, value: Any) -> None:
    _refuse_view(self, "Item assignment")
    value = as_tensor(value, self.dtype)
    if _is_recorded(self, value):
        _become(self, indexing.with_item(self, key, value, in_place=not state.observers))
    else:
        indexing.write_item(self, key, value)


def _draw(x: Tensor, what: str, sample: Callable[[Array], object]) -> Tensor:
    _refuse_view(x, what)
    _check_fits(x, what, x.shape, floating=True)
    if _is_recorded(x):
        values = np.empty(x.shape, x.dtype)
        sample(values)
        return _become(x, copy(x, wrap(values)))
    sample(x._writable())
    return x


@method
def normal_(self: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill with draws from a normal distribution."""

    def sample(out: Array) -> None:
        generator().standard_normal(dtype=out.dtype, out=out)
        out *= float(std)
        out += float(mean)

    return _draw(self, "normal_", sample)


@method
def uniform_(self: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b)."""

    def sample(out: Array) -> None:
        generator().random(dtype=out.dtype, out=out)
        out *= float(b - a)
        out += float(a)

    return _draw(self, "uniform_", sample)


@method
def bernoulli_(self: Tensor, p: float = 0.5) -> Tensor:
    """Fill with ones, each with probability ``p``, and zeros."""
    return _draw(self, "bernoulli_", lambda out: np.less(generator().random(out.shape), p, out=out))


def _reshaped(x: Tensor, result: Tensor) -> Tensor:
    if isinstance(x, _Data):
        raise GraphError("The shape cannot be changed through .data. Assign: x.data = new_value.")
    if x._node is not None and result._node is None:
        raise GraphError("Inside no_grad, use the form without _ on a tracked result.")
    _is_recorded(x)  # refuses a tracked leaf
    x._grad = None
    return _become(x, result)


@method
def unsqueeze_(self: Tensor, dim: int) -> Tensor:
    """``unsqueeze``, in place."""
    return _reshaped(self, self.unsqueeze(dim))


@method
def squeeze_(self: Tensor, dim: int | None = None) -> Tensor:
    """``squeeze``, in place."""
    return _reshaped(self, self.squeeze(dim))


@method
def detach_(self: Tensor) -> Tensor:
    """Cut this tensor from its graph."""
    self._node, self._requires_grad = None, False
    return self
