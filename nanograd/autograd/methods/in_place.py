"""``+=`` and its kin, and the methods whose names end in ``_``."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nanograd import kernels
from nanograd.autograd.compiled.shortcuts import has_shape, number
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.creation.dtypes import float32
from nanograd.autograd.graph import hooks
from nanograd.autograd.methods.aliases import alias, writable
from nanograd.autograd.methods.writes import is_recorded, overwrite, refuse_overlap
from nanograd.autograd.modes import set_grad_enabled, state
from nanograd.autograd.observer import every_op_wanted
from nanograd.autograd.ops.arguments import sizes
from nanograd.autograd.ops.math import (
    arithmetic,
    choice,
    compare,
    elementary,
    probability,
    products,
    running,
    special,
    statistics,
    trigonometry,
)
from nanograd.autograd.ops.nn import activation
from nanograd.autograd.ops.shape import diagonals, parts, rearrange
from nanograd.autograd.tensor import Tensor, method, unwrap
from nanograd.errors import DTypeError, GraphError, ShapeError


def in_place(function: Callable[..., Tensor], kernel: str = "") -> Callable[..., Tensor]:
    """Make the ``_`` method of a function. ``kernel`` does the same to an array, with no copy."""
    name = function.__name__ + "_"

    def write(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        recorded = is_recorded(self, (*args, *kwargs.values()) if kwargs else args)
        if self._view is not None:
            refuse_overlap(self)
        if kwargs and kernel in ("add", "sub") and _only_scales(self, args, kwargs):
            args, kwargs = (args[0] * kwargs["alpha"],), {}
        is_plain = kernel and len(args) == 1 and not (recorded or kwargs)
        if not (is_plain and _update(kernel, self, args[0])):
            overwrite(self, _fitted(self, name, function(self, *args, **kwargs)), recorded)
        return self

    write.__name__, write.__doc__ = name, f"``{function.__name__}``, in place."
    return method(write)


def _only_scales(x: Tensor, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether this is ``x.add_(y, alpha=0.1)`` or its like, the step of a hand-written update."""
    if len(args) != 1 or len(options) != 1 or type(options.get("alpha")) is not float:
        return False
    return isinstance(args[0], Tensor) and args[0].dtype == x.dtype and x.dtype.kind == "f"


def _update(kernel: str, x: Tensor, operand: Any) -> bool:
    """Combine the two in place, unless that needs a promotion, a broadcast or an op to watch."""
    dtype = x._storage.array.dtype
    if (dtype is not float32 and dtype.kind != "f") or (state.observers and _followed(x)):
        return False
    if type(operand) in (int, float) and -6e4 < operand < 6e4:
        kernels.update(kernel, writable(x), number(operand, dtype))
        return True
    if not isinstance(operand, Tensor) or unwrap(operand).dtype is not dtype:
        return False
    if unwrap(operand).ndim and not has_shape(unwrap(operand), unwrap(x).shape):
        return False
    kernels.update(kernel, writable(x), unwrap(operand))  # in this order, or it counts as sharing
    return True


def _followed(x: Tensor) -> bool:
    return every_op_wanted() or any(observer.follows(x) for observer in state.observers)


def check_holds(x: Tensor, what: str, kind: str) -> None:
    if kind != x.dtype.kind and (kind == "f" or x.dtype.kind == "b"):
        noun, repair = ("fractions", "float") if kind == "f" else ("integers", "long")
        raise DTypeError(
            f"{what} gives {noun}, which this {x.dtype} tensor cannot hold. "
            f"Convert it first: x = x.{repair}()."
        )


def _fitted(x: Tensor, what: str, result: Tensor) -> Tensor:
    """``result``, ready to take the place of ``x``, whose shape and dtype a write never changes."""
    if result.shape != x.shape:
        raise ShapeError(
            f"{what} would turn a tensor of shape {x.shape} into one of shape {result.shape}. "
            "Reshape the other operand, or make a new tensor, as in x = x + y."
        )
    check_holds(x, what, result.dtype.kind)
    return to_tensor(result, x.dtype)


_OPERATORS: dict[str, tuple[Any, ...]] = {
    "add": (arithmetic.add, "add"),
    "sub": (arithmetic.sub, "sub"),
    "mul": (arithmetic.mul, "mul"),
    "truediv": (arithmetic.div, "div"),
    "floordiv": (arithmetic.floor_divide,),
    "mod": (arithmetic.remainder,),
    "pow": (arithmetic.pow,),
    "and": (compare.bitwise_and,),
    "or": (compare.bitwise_or,),
    "xor": (compare.bitwise_xor,),
}
for _name, _functions in _OPERATORS.items():
    setattr(Tensor, f"__i{_name}__", in_place(*_functions))
for _module, _names in {
    activation: "relu",
    arithmetic: "neg reciprocal rsqrt square",
    choice: "clamp clamp_max clamp_min masked_fill nan_to_num",
    compare: "bitwise_not eq ge gt le logical_and logical_not logical_or logical_xor lt ne",
    diagonals: "tril triu",
    elementary: """abs ceil cos erf exp expm1 floor log log10 log1p log2 round sigmoid sign sin
        sqrt tan tanh""",
    parts: "masked_scatter scatter_reduce",
    probability: "digamma erfc erfinv lgamma",
    products: "addmm",
    running: "cumprod cumsum",
    special: "addcdiv addcmul atanh cosh exp2 fmod frac lerp logit sinh trunc",
    statistics: "renorm",
    trigonometry: "acos acosh asin asinh atan atan2 hypot",
}.items():
    for _name in _names.split():
        in_place(getattr(_module, _name))


@method
def copy_(self: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    """Take the values of ``source``, which is broadcast and converted to fit."""
    self[...] = source
    return self


@method
def _take(self: Tensor, result: Tensor) -> Tensor:
    """The end of ``inplace=True``: become the fresh ``result``, which spares a copy."""
    recorded = is_recorded(self, [result])
    refuse_overlap(self)
    overwrite(self, to_tensor(result, self.dtype), recorded)
    return self


@method
def fill_(self: Tensor, value: Any) -> Tensor:
    """Set every element to ``value``."""
    if type(value) in (int, float) and self._view is None and not is_recorded(self):
        if _update("copy", self, value):
            return self
    return copy_(self, value)


@method
def zero_(self: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(self, 0)


@method
def fill_diagonal_(self: Tensor, value: float) -> Tensor:
    """Set the diagonal of a matrix to ``value``."""
    if self.ndim != 2:
        raise ShapeError(f"fill_diagonal_ takes a matrix, not shape {self.shape}.")
    self.diagonal().masked_fill_(True, value)
    return self


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element by a Python function of it. This is slow, and has no gradient."""
    _refuse_tracked("apply_", self)
    values = [callable(value) for value in self.flatten().tolist()]
    return copy_(self, to_tensor(values, self.dtype).reshape(self.shape))


@method
def resize_(self: Tensor, *size: Any) -> Tensor:
    """Become the first elements, under another shape."""
    _refuse_tracked("resize_", self)
    shape = sizes(size, "resize_")
    if not self.numel():
        self.data = self.new_zeros(shape)
    elif math.prod(shape) <= self.numel() and self.is_contiguous():
        self.data = self.view(-1)[: math.prod(shape)].view(shape)
    else:
        raise ShapeError(
            f"resize_ cannot grow or reorder a tensor, here from {self.shape} to {shape}. "
            "Use reshape, or make a new tensor."
        )
    return self


Tensor.resize_as_ = lambda self, other: resize_(self, other.shape)  # type: ignore[attr-defined]


def store(out: Any, result: Any) -> Any:
    """PyTorch's ``out=``: put a result, or each of several, into a tensor that is already there."""
    if isinstance(result, tuple):
        stored = [store(*pair) for pair in zip(out, result, strict=True)]
        return getattr(result, "_make", tuple)(stored)
    _refuse_tracked("out=", result)
    check_holds(out, "This function", result.dtype.kind)
    if out.shape != result.shape:
        out.data = out.new_zeros(result.shape)
    return copy_(out, result)


def _refuse_tracked(what: str, x: Tensor) -> None:
    if x.requires_grad:
        raise GraphError(
            f"{what} has no gradient, and this tensor of shape {x.shape} is tracked. "
            "Assign the result to a new name, or use .detach()."
        )


def _rearranging(function: Callable[..., Tensor]) -> None:
    """Make the ``_`` method of a view op: the tensor becomes that view of what it was."""

    def rearrange_in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        is_recorded(self)  # refuses a tracked leaf
        former = alias(self)  # it takes over as the base of this tensor and of its earlier views
        if not (self.requires_grad and self.is_leaf):
            former._base, former._node = self._base, self._node
            former._requires_grad = self._requires_grad
        with set_grad_enabled(True):
            view = function(former, *args, **kwargs)
        self._view = view._view
        if self._grad is not None:
            self._grad = function(self._grad.detach(), *args, **kwargs)
        if not (self.requires_grad and self.is_leaf):
            self._base, self._version = view._base, view._version
            hooks.move_to(self, view._node)
        return self

    rearrange_in_place.__name__ = f"{function.__name__}_"
    rearrange_in_place.__doc__ = f"``{function.__name__}``, in place."
    method(rearrange_in_place)


for _view in rearrange.squeeze, rearrange.unsqueeze, rearrange.transpose, rearrange.t:
    _rearranging(_view)
