"""Whether a tensor is tracked, and its ``.grad``."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from numpy import ndarray

from nanograd import kernels
from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.graph.hooks import RETAIN, hooks_of
from nanograd.autograd.methods.aliases import replace
from nanograd.autograd.modes import adding_gradients, set_grad_enabled, state
from nanograd.autograd.op import Value
from nanograd.autograd.tensor import Tensor, is_tracked, method, snapshot, unwrap, wrap
from nanograd.errors import DTypeError, GraphError, ShapeError


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set :attr:`requires_grad`, and return the tensor."""
    if requires_grad and self.dtype.kind != "f":
        raise DTypeError(
            f"Only floating tensors have gradients, and this one is {self.dtype}. "
            "Write 1.0 for 1, or call .float() first."
        )
    if self.grad_fn is None:
        self._requires_grad = bool(requires_grad)
        if requires_grad:
            self._base = None  # a view becomes a variable of its own, on the same memory
    elif not requires_grad:
        raise GraphError(f"This tensor was computed by {self._node}. Use .detach() instead.")
    return self


def _get_grad(self: Tensor) -> Tensor | None:
    """The sum of the gradients from every backward pass since this was last None."""
    return self._grad


def _set_grad(self: Tensor, value: Any) -> None:
    if value is self._grad:
        return
    if value is not None:
        value = to_tensor(value, self.dtype)
        if value.shape != self.shape:
            raise ShapeError(
                f"A tensor of shape {self.shape} cannot take a gradient of shape "
                f"{value.shape}. To clear a gradient, set it to None."
            )
    for observer in state.observers:
        observer.gradient_cleared(self)
    self._grad = value


def _add_to_grad(self: Tensor, value: Value) -> None:
    """The caller holds the lock ``adding_gradients``."""
    total = self._grad
    if not self._requires_grad:  # frozen since the forward pass
        return
    if total is None:
        self._grad = own_tensor(value)
    elif isinstance(value, Tensor) or self._node is not None:
        with set_grad_enabled(isinstance(value, Tensor)):
            self._grad = total + own_tensor(value)
    else:  # in place, so whoever kept or assigned this gradient sees the sum
        replace(total, kernels.binary("add", unwrap(total), value))


def own_tensor(grad: Value) -> Tensor:
    """Two inputs can receive the same gradient; each needs a Tensor of its own to write to."""
    if type(grad) is ndarray:
        array = grad
        return wrap(array if array.flags.c_contiguous else kernels.contiguous(array))
    if grad.requires_grad and grad.is_leaf:
        with set_grad_enabled(True):
            return grad.clone()
    result = wrap(kernels.contiguous(snapshot(grad)))
    result._node, result._requires_grad = grad._node, grad._requires_grad
    return result


def clear_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop the tensors' gradients, or zero them in place."""
    observers = state.observers
    for tensor in tensors:
        if tensor._grad is not None:
            for observer in observers:
                observer.gradient_cleared(tensor)
            if set_to_none:
                tensor._grad = None
            else:
                tensor._grad.detach_().zero_()


def with_grads(tensors: Iterable[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """Those of the tensors that have a gradient, and their gradients."""
    found = [tensor for tensor in tensors if tensor._grad is not None]
    return found, [tensor._grad for tensor in found]


def swap_grad(tensor: Tensor, value: Tensor | None) -> None:
    """Give a tensor a ``.grad`` that is known to fit, without telling observers."""
    tensor._grad = value


@method
def retain_grad(self: Tensor) -> None:
    """Fill in ``.grad`` for this intermediate result too, as for a leaf."""
    hooks, reference = hooks_of(self), weakref.ref(self)  # weak, so the graph holds no cycle

    def retain(gradient: Tensor) -> None:
        if (tensor := reference()) is not None:
            with adding_gradients:
                tensor._add_to_grad(gradient if gradient.requires_grad else snapshot(gradient))

    if self._node is not None:
        hooks[RETAIN] = retain


method(_add_to_grad)
for _name, _property in {
    "grad": property(_get_grad, _set_grad),
    "requires_grad": property(
        is_tracked, vars(Tensor)["requires_grad_"], doc="Whether ops on this tensor are recorded."
    ),
    "retains_grad": property(
        lambda self: self.grad_fn is not None and RETAIN in (self._node.hooks or ()),
        doc="Whether :meth:`retain_grad` was called on this intermediate result.",
    ),
    "is_leaf": property(
        lambda self: self.grad_fn is None,
        doc="Whether the graph starts here. Backward fills in the ``.grad`` of leaves.",
    ),
}.items():
    setattr(Tensor, _name, _property)
