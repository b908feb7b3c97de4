"""Anomaly mode: stop at the first NaN, and show the line of the forward pass that led to it.

The detector is an observer, so the engine does no extra work while the mode is off.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nanograd.autograd.checking import anomaly_report as report
from nanograd.autograd.checking.anomaly_report import AnomalyError, Call, has_nan, is_finite
from nanograd.autograd.checking.record import NOWHERE, Place, here, user_stack
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.sparse import Editable, Patch
from nanograd.autograd.modes import _GradMode, state
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import Node, Op
from nanograd.autograd.ops.shape.indexing import SetItem
from nanograd.autograd.tensor import Tensor, snapshot
from nanograd.autograd.walk import ops_behind
from nanograd.errors import NanogradError
from nanograd.kernels.quiet import quietly

__all__ = ["AnomalyError", "detect_anomaly", "is_anomaly_enabled", "set_detect_anomaly"]


class _Detector(Observer):
    wants_every_op = True  # so that an error names one layer, not several that ran as one

    def __init__(self) -> None:
        self.layers: tuple[Any, ...] = ()  # those now running, outermost first
        # The lines that wait for a backward pass. A mere flag would stay up after a Ctrl-C.
        self.backward_lines: set[Place] = set()

    def layer_entered(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.layers += (layer,)

    def layer_left(self, layer: Any, output: Any) -> None:
        self.layers = self.layers[:-1]

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        result, moves = output._array, op.is_view or isinstance(op, SetItem)
        # An op that only moves values makes no NaN. To check or keep all of its input would
        # make filling N rows cost N^2.
        operands = [] if moves else list(map(snapshot, inputs))
        call = vars(op)["_call"] = Call(op, operands, result.shape, here())
        call.frames, call.layers = user_stack(), self.layers
        # The Inf or NaN in an input remembers its source, which may lie many ops back.
        call.sources = [vars(x.grad_fn or x).get("_source") for x in inputs]
        if moves:
            vars(output._node or output)["_source"] = next(filter(None, call.sources), None)
            return
        in_backward = any(place in self.backward_lines for place, _ in call.frames)
        if in_backward or is_finite(result):  # op_backward checks what a derivative computes
            return
        if has_nan(result):
            if (made := call.new_nans(result)).any():
                raise report.made_in_forward(call, result, made)
            source = call.source_of(has_nan)
            # Missing values may be moved about and masked out, until they meet a weight.
            if op.saves not in ("nothing", "indices") and any(
                x.requires_grad and x.is_leaf for x in inputs
            ):
                raise report.came_in(source, "forward")
        else:  # an Inf can be meant, as in an attention mask
            source = call.source_of(lambda array: not is_finite(array))
        vars(output._node or output)["_source"] = source

    def backward_started(self, roots: Sequence[Tensor], ops: Sequence[Op]) -> None:
        self.backward_lines.add(here())

    def op_backward(self, op: Op, grad: Any, input_grads: Sequence[Any]) -> None:
        call, incoming = _call_of(op), _array_of(grad)
        results = {
            i: _array_of(result)
            for i, (result, needed) in enumerate(zip(input_grads, op.needs, strict=False))
            if needed and result is not None
        }
        bad = [i for i, result in results.items() if not is_finite(result)]
        if bad and call.frames is not None and any(map(has_nan, call.operands)):
            raise report.came_in(call.source_of(has_nan), "backward")
        if not is_finite(incoming):
            raise report.arrived(incoming, op, call)
        if bad:
            raise report.made_in_backward(call, incoming, bad[0], results[bad[0]])
        if isinstance(grad, Tensor):
            _mark_derivative(op, grad, input_grads)

    def backward_failed(self, op: Op, error: Exception) -> None:
        self.backward_lines.discard(here())
        if isinstance(error, AnomalyError):
            return
        call = _call_of(op)
        note = f"This happened in the backward pass of {call}.\n{call.traceback()}"
        if isinstance(error, NanogradError) and error.args:
            error.args = (f"{error.args[0]}\n{note}", *error.args[1:])
        else:
            error.add_note(note)

    def backward_ran(self, roots: Sequence[Tensor], grads: dict[Any, Any], stored: bool) -> None:
        self.backward_lines.discard(here())
        ops = ops_behind(roots)
        # Each op gave finite gradients, but a sum of them can still overflow.
        for node, grad in grads.items():
            if not is_finite(total := _array_of(grad)):
                raise report.arrived(total, node, _last_use(node, ops))
            if stored and isinstance(node, Tensor) and node.grad is not None:
                if not is_finite(total := quietly(np.add, total, node.grad._array)):
                    raise report.piled_up(total, node, _last_use(node, ops))
        for root in roots:  # log(-2) is NaN, yet its derivative is an innocent -1/2
            if root._node is not None and has_nan(root._array):
                source = vars(root._node).get("_source")
                raise report.came_in(source or _call_of(root._node), "backward")
        for op in ops:
            if op.saved is None and "_call" in vars(op):
                _call_of(op).operands = []  # freed with the rest of the graph


def _call_of(op: Op) -> Call:
    """The record of an op, or as much of one as can be made if the mode was off when it ran."""
    call: Call | None = vars(op).get("_call")
    inputs = list(op.saved or ())[: len(op.parents)] if op.saves in ("inputs", "both") else []
    return call or Call(op, inputs, (), NOWHERE)


def _last_use(node: Node, ops: Sequence[Op]) -> Call | None:
    if isinstance(node, Op):
        return _call_of(node)
    return next((_call_of(op) for op in ops if any(p is node for p in op.parents)), None)


def _array_of(grad: Any) -> Array:
    if isinstance(grad, Tensor):
        return grad._array
    if isinstance(grad, Editable):  # all but one part passes through, and is checked further on
        return np.zeros(0)
    return np.asarray(grad.values if isinstance(grad, Patch) else grad)


def _mark_derivative(op: Op, grad: Tensor, input_grads: Sequence[Any]) -> None:
    """With create_graph=True, backward records new ops. They belong to the line that made op."""
    origin = _call_of(op)
    stack = [result._node for result in input_grads if isinstance(result, Tensor)]
    while stack:
        node = stack.pop()
        if node is None or node is grad._node or node.order <= op.order:
            continue
        call = vars(node)["_call"] = _call_of(node)
        if call.derivative_of is None:
            call.derivative_of = origin.derivative_of or origin.kind
            call.place, call.frames, call.layers = origin.place, origin.frames, origin.layers
            stack += [parent for parent in node.parents if isinstance(parent, Op)]


def _detector() -> _Detector | None:
    return next((each for each in state.observers if isinstance(each, _Detector)), None)


def _install(detector: _Detector | None) -> _Detector | None:
    """Make this the thread's detector, and return the one that it replaces."""
    previous = _detector()
    if previous:
        previous.stop()
    if detector:
        detector.start()
    return previous


class _AnomalyMode(_GradMode):
    def __enter__(self) -> None:
        self.previous().append(_install(_detector() or _Detector()))

    def __exit__(self, *exception: object) -> None:
        _install(self.previous().pop())


def detect_anomaly(function: Callable[..., Any] | None = None) -> Any:
    """Check every op in a ``with`` block or a decorated function, in this thread.

    The first NaN that a forward pass makes, and the first NaN or Inf in a gradient, raise
    :class:`AnomalyError`. Any other error in a backward pass also shows the line that made its op.
    An Inf in the forward pass is allowed, since masks use it. A NaN in the data is an error once
    it meets a weight, a gradient or the loss. Checking is slow: use it to hunt, not to train.

    >>> x = ng.tensor([4.0, 0.0], requires_grad=True)
    >>> try:
    ...     with ng.detect_anomaly():
    ...         x.sqrt().sum().backward()
    ... except ng.AnomalyError as error:
    ...     print(error.kind, error.phase, error.op, error.values)
    Inf backward Sqrt [0.0]
    """
    return _AnomalyMode(True)(function) if function else _AnomalyMode(True)


class set_detect_anomaly:
    """Switch anomaly mode on or off from now on or, in a ``with``, until the block ends."""

    def __init__(self, on: bool) -> None:
        self.previous = _install((_detector() or _Detector()) if on else None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _install(self.previous)


def is_anomaly_enabled() -> bool:
    """Whether anomaly mode is on in this thread."""
    return _detector() is not None
