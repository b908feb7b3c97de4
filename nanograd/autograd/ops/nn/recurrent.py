"""Recurrence: one cell applied to every step of a sequence, as a single node.

A cell takes ``ih = W_ih x + b_ih``, ``hh = W_hh h + b_hh`` and the state, and returns the next
state. The gates lie side by side in ``ih`` and ``hh``, in PyTorch's order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nanograd import kernels
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.fused import Fused
from nanograd.autograd.ops.nn.dense import linear
from nanograd.autograd.ops.shape.join import stack
from nanograd.autograd.tensor import Tensor

State = tuple[Tensor, ...]


def tanh_cell(ih: Tensor, hh: Tensor, h: Tensor) -> State:
    return ((ih + hh).tanh(),)


def relu_cell(ih: Tensor, hh: Tensor, h: Tensor) -> State:
    return ((ih + hh).relu(),)


def lstm_cell(ih: Tensor, hh: Tensor, h: Tensor, c: Tensor) -> State:
    input_gate, forget_gate, candidate, output_gate = (ih + hh).chunk(4, dim=1)
    c = forget_gate.sigmoid() * c + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * c.tanh(), c


def gru_cell(ih: Tensor, hh: Tensor, h: Tensor) -> State:
    (ih_r, ih_z, ih_n), (hh_r, hh_z, hh_n) = ih.chunk(3, dim=1), hh.chunk(3, dim=1)
    reset, update = (ih_r + hh_r).sigmoid(), (ih_z + hh_z).sigmoid()
    candidate = (ih_n + reset * hh_n).tanh()
    return ((1 - update) * candidate + update * h,)


CELLS: dict[str, Callable[..., State]] = {
    "tanh": tanh_cell,
    "relu": relu_cell,
    "lstm": lstm_cell,
    "gru": gru_cell,
}


class Recurrence(Fused):
    """Every step's h, for x of shape (steps, batch, features) and a first state (batch, units).

    An op has one output, so an LSTM's last c follows the last h as one more step.
    Backward is backpropagation through time: the kernel goes from the last step to the first to
    find the gradients of ``ih`` and ``hh``, and the rest is two dense layers' backward passes.
    """

    saves = "both"
    cell: str

    def definition(
        self, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor, *state: Tensor
    ) -> Tensor:
        outputs = []
        for ih in linear(x, w_ih, b_ih).unbind():
            state = CELLS[self.cell](ih, linear(state[0], w_hh, b_hh), *state)
            outputs.append(state[0])
        return stack([*outputs, *state[1:]])

    def forward(self, *inputs: Array) -> Any:
        x, w_ih, w_hh, b_ih, b_hh, *state = inputs
        projected = kernels.matmul(_rows(x), w_ih.T).reshape(*x.shape[:2], len(w_ih))
        out, *self.cache = kernels.compiled.recurrent_forward(
            self.cell, projected, w_hh, b_ih, b_hh, state[0], state[-1]
        )
        return out

    def backward(self, grad: Array, *saved: Array) -> Any:
        x, w_ih, w_hh, _, _, *state, out = saved
        d_ih, d_hh, dh0, dc0 = kernels.compiled.recurrent_backward(
            self.cell, grad, out, *self.cache, w_hh, state[0], state[-1]
        )
        dense, needs = kernels.compiled.dense_backward, self.needs
        bias = needs[3] or needs[4]
        dx, dw_ih, db_ih = dense(d_ih, kernels.contiguous(x), w_ih, None, 0, (*needs[:2], bias))
        # Each step's state was the output of the step before, but for the first.
        wanted = False, needs[2], bias and d_hh is not d_ih
        _, dw_hh, db_hh = dense(d_hh[1:], out[: len(x) - 1], w_hh, None, 0, wanted)
        if needs[2]:
            kernels.update("add", dw_hh, kernels.matmul(d_hh[0].T, state[0]))
        db_hh = db_ih if db_hh is None else db_hh + d_hh[0].sum(0)
        return (dx, dw_ih, dw_hh, db_ih, db_hh, dh0, dc0)[: len(self.needs)]


def _rows(x: Array) -> Array:
    """All steps of all sequences as the rows of one matrix."""
    return kernels.contiguous(x).reshape(x.shape[0] * x.shape[1], x.shape[2])
