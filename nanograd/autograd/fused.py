"""Fused ops: many primitives in one node, on a compiled kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from numpy import ndarray

from nanograd import kernels
from nanograd.autograd.backward import walk
from nanograd.autograd.creation.dtypes import Array, float32
from nanograd.autograd.graph.layout import is_transposed
from nanograd.autograd.graph.second_order import Identity, saved_tensors
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.modes import set_grad_enabled
from nanograd.autograd.observer import unobserved
from nanograd.autograd.op import Primitive, Value
from nanograd.autograd.tensor import Tensor, wrap
from nanograd.kernels.quiet import quiet_context, run_in


def backward_in_memory_order(backward: Callable[..., Any], grad: Array, *inputs: Array) -> Any:
    """An elementwise ``backward``. It sees transposed inputs put straight, as ``forward`` did."""
    x = inputs[0]
    if not is_transposed(x) or 0 in x.strides or any(each.shape != grad.shape for each in inputs):
        return backward(grad, *inputs)
    order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    grad = kernels.contiguous(grad.transpose(order))
    results = backward(grad, *(each.transpose(order) for each in inputs))
    back = [order.index(axis) for axis in range(x.ndim)]
    results = results if type(results) is tuple else (results,)
    return tuple(None if each is None else each.transpose(back) for each in results)


class Fused(Primitive):
    """An op with a compiled ``forward`` and ``backward``, and a ``definition`` in primitives.

    The kernels serve float32 training. The definition serves everything else: other dtypes,
    the NumPy path, second derivatives, the kernels' tests, and the reader. It needs the inputs,
    so ``saves`` is "inputs" or "both".
    """

    definition: Callable[..., Tensor]
    #: True if ``forward`` and ``backward`` need no compiled kernel, and so serve float64 too.
    portable: ClassVar[bool] = False
    compiled = True  # whether this node's forward ran on the kernel
    #: If given, whether the kernel covers these float32 inputs and settings.
    has_kernel: Any = None

    def run_forward(self, arrays: Sequence[Array]) -> Array:
        dtype = arrays[0].dtype
        served = (kernels.compiled and dtype == float32) or (self.portable and dtype.kind == "f")
        if served and (self.has_kernel is None or self.has_kernel(*arrays)):
            if not self.warns:
                return self.forward(*arrays)
            return run_in(quiet_context(), self.forward, *arrays)
        self.compiled = False
        with unobserved():
            return self.definition(*map(wrap, arrays))._array

    def run_backward(self, grad: Value, saved: Sequence[Value]) -> Any:
        create_graph = type(grad) is not ndarray and isinstance(grad, Tensor)
        if self.compiled and not create_graph:
            if grad.size > 4096 and self.cache is None and Trait.ELEMENTWISE in self.traits:
                return backward_in_memory_order(self.backward, grad, *saved)
            return self.backward(grad, *saved)
        # Run the definition again and differentiate that. Each input has a fresh node at which
        # the walk stops; otherwise an input computed from another would be counted twice.
        inputs = (saved if create_graph else saved_tensors(self))[: len(self.parents)]
        stops = [x.grad_fn if need else None for x, need in zip(inputs, self.needs, strict=True)]
        with unobserved(), set_grad_enabled(True):
            targets = {stop for stop in stops if stop is not None}
            grads = walk([self.definition(*inputs)], [grad], targets, retain_graph=create_graph)
            results = [grads.get(stop) for stop in stops]
            if create_graph:
                # ReLU's gradient depends on x with slope 0, which is not the same as "unused".
                results = [g if g is None else Identity.apply(g, *inputs) for g in results]
        return tuple(results)
