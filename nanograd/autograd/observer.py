"""The one hook behind anomaly mode, ``watch``, tracing and profiling.

With no observer, each event costs the engine one check of an empty tuple.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, Self, TypeAlias

from nanograd.autograd.modes import state
from nanograd.autograd.tensor import Tensor

Op: TypeAlias = Any  # op.py imports its checks, which are an observer
_WANTS_EVERY_OP = attrgetter("wants_every_op")


class Observer:
    """Hears what happens in the thread that started it. Override the events you need."""

    #: Run neighbouring layers unfused, and run every in-place write as an op.
    wants_every_op = False

    def start(self) -> Self:
        """Begin to observe this thread."""
        if self not in state.observers:
            state.observers += (self,)
        return self

    def stop(self) -> None:
        """Stop observing."""
        state.observers = tuple(other for other in state.observers if other is not self)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: Any) -> None:
        self.stop()

    def op_started(self, op: Op, inputs: Sequence[Tensor]) -> None:
        """An op is about to run, tracked or not."""

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        """An op ran. A fused op counts as one, even when it runs through its definition."""

    def value_read(self, tensor: Tensor) -> None:
        """A tensor's numbers left for Python or NumPy."""

    def tensor_written(self, tensor: Tensor) -> None:
        """A tensor is about to be changed in place, and with it all others on its memory."""

    def keeps_old_values(self, tensor: Tensor) -> bool:
        """Whether ``op_ran`` must show this tensor as it was before an item assignment.

        That costs a copy of the whole tensor. Otherwise the op's input is already overwritten.
        """
        return False

    def follows(self, tensor: Tensor) -> bool:
        """Whether ``+=`` and its kin must run as ops on this tensor, though it is not tracked."""
        return False

    def gradient_cleared(self, tensor: Tensor) -> None:
        """A tensor's ``.grad`` is about to be dropped or replaced."""

    def backward_started(self, roots: Sequence[Tensor], ops: Sequence[Op]) -> None:
        """A walk is about to visit ``ops``, whose saved arrays are all still there."""

    def op_backward(self, op: Op, grad: Any, input_grads: Sequence[Any]) -> None:
        """An op turned its output's gradient into arrays, Tensors, Patches or Nones."""

    def backward_failed(self, op: Op, error: Exception) -> None:
        """The walk stopped at an op with ``error``."""

    def backward_ran(self, roots: Sequence[Tensor], grads: dict[Any, Any], stored: bool) -> None:
        """A walk found ``grads``. If ``stored``, they are about to be added to each ``.grad``."""

    def loss_averaged(self, divisor: Callable[[], float]) -> None:
        """A loss on labels takes a mean. ``divisor()`` is the weight of those that it counts."""

    def layer_entered(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """A layer was called. Layers that run fused with it count as part of this call."""

    def layer_left(self, layer: Any, output: Any) -> None:
        """A layer returned ``output``, which is None if it raised."""

    def mode_read(self, layer: Any) -> None:
        """``layer.training`` is about to be read, so a result may depend on it."""

    def batch_loaded(self, batch: Any, shuffled: bool) -> None:
        """A data loader is about to hand out ``batch``."""

    def zero_grad_started(self, optimizer: Any) -> None:
        """An optimizer is about to clear its parameters' gradients."""

    def step_started(self, optimizer: Any) -> None:
        """An optimizer is about to update its parameters."""

    def step_ran(self, optimizer: Any) -> None:
        """An optimizer updated its parameters."""


def every_op_wanted() -> bool:
    """Whether some observer has asked to see each op on its own."""
    return any(map(_WANTS_EVERY_OP, state.observers))


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide the block from every observer."""
    observers, state.observers = state.observers, ()
    try:
        yield
    finally:
        state.observers = observers
