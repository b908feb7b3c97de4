"""Collecting the arrays that an update works on. Every step does this for every parameter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from nanograd.autograd.creation.convert import tensor
from nanograd.autograd.creation.dtypes import Array, float32
from nanograd.autograd.methods.aliases import all_writable, writable
from nanograd.autograd.methods.gradient import with_grads
from nanograd.autograd.tensor import Tensor, TensorFields, unwrap, wrap
from nanograd.optimizer.saving import missing_state

State = dict[str, Any]  # one parameter's "step" count and running averages
_NUMBERS = {"step": int, "mu_product": float}  # PyTorch holds these in 0-d tensors


def gather(
    parameters: Sequence[Tensor], all_states: dict[Tensor, State], slots: tuple[str, ...]
) -> tuple[list[Array], list[Array], list[State], bool]:
    """The weights, gradients and states of the parameters that have a gradient, one step on.

    The last result says whether a kernel can take them: all float32, and each a block of its own.
    """
    parameters, gradients = with_grads(parameters)
    weights, for_kernel = all_writable(parameters)
    states = [all_states[parameter] for parameter in parameters]
    keys = ("step", *slots)
    for i, state in enumerate(states):
        w = weights[i]
        for key in keys:
            if key not in state:  # this is the first step, or a setting has been switched on
                state.update(missing_state(state, slots, w))
        state["step"] += 1
        # The kernels take float32, and model.float() leaves the state as it was.
        if w.itemsize != 4 or (slots and state[slots[0]].itemsize != 4):
            for_kernel = False
    return weights, [unwrap(gradient) for gradient in gradients], states, for_kernel


def column(states: list[State], slot: str) -> list[Any]:
    """The same entry of each state."""
    return [state[slot] for state in states]


def lend(parameters: Sequence[Tensor], all_states: dict[Tensor, State]) -> dict[Tensor, State]:
    """States of tensors, as a rule takes them: arrays on the same memory, and plain numbers."""
    found = {}
    for parameter in with_grads(parameters)[0]:
        lent = found[parameter] = dict(all_states[parameter])
        for key, value in lent.items():
            is_tensor = isinstance(value, TensorFields)
            if key in _NUMBERS:
                lent[key] = _NUMBERS[key](unwrap(value).item() if is_tensor else value)
            elif is_tensor:
                lent[key] = writable(value)
    return found


def take_back(found: dict[Tensor, State], all_states: dict[Tensor, State]) -> None:
    """Put what a rule did to the states that were lent into the tensors."""
    for parameter, lent in found.items():
        state = all_states[parameter]
        for key, value in lent.items():
            if isinstance(state.get(key), TensorFields):
                if key in _NUMBERS:
                    writable(state[key])[()] = value
            elif key in _NUMBERS:
                state[key] = tensor(value, float32)
            else:
                state[key] = wrap(value) if type(value) is ndarray else value
