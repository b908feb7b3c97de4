"""Running neighbouring layers as one op, which saves passes over memory. See ``PATTERNS``.

ReLU, tanh and sigmoid never decrease, so they give the same result after a max-pool as before it,
and after it they have a fraction of the work. Layers are matched afresh on every call, so there is
no plan to go stale when a model is edited.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nanograd.autograd.creation.convert import apply_promoted
from nanograd.autograd.modes import state
from nanograd.autograd.observer import every_op_wanted
from nanograd.autograd.ops.nn.activation import activate
from nanograd.autograd.ops.nn.dense import Linear
from nanograd.autograd.ops.nn.image.conv import conv1d, conv2d
from nanograd.autograd.tensor import Tensor
from nanograd.errors import NanogradError, ShapeError
from nanograd.layer.core.hooks import KINDS
from nanograd.layer.core.mode import in_training


def _dense(layer: Any, activation: str | None, pool: Any, x: Any) -> Tensor:
    weight, bias = layer.weight, layer.bias
    operands = (x, weight) if bias is None else (x, weight, bias)
    return apply_promoted(Linear, operands, {"activation": activation}, True)  # as `linear` does


def _conv1d(layer: Any, activation: str | None, pool: Any, x: Any) -> Tensor:
    return conv1d(*layer._arguments(x), activation=activation)


def _conv2d(layer: Any, activation: str | None, pool: Any, x: Any) -> Tensor:
    return conv2d(*layer._arguments(x), activation=activation, max_pool=pool and pool.kernel_size)


def _batch_norm(layer: Any, activation: str | None, pool: Any, x: Any) -> Tensor:
    window = pool.kernel_size, pool.stride, pool.padding
    return activate(layer._normalise(x, max_pool=window), activation)


def _tiles(layer: Any, pool: Any) -> bool:
    """Whether the pool's windows neither overlap nor leave gaps."""
    return _is_simple(pool) and pool.stride == pool.kernel_size and pool.padding == 0


def _learns(layer: Any, pool: Any) -> bool:
    return _is_simple(pool) and in_training(layer)


def _is_simple(pool: Any) -> bool:
    return not pool.ceil_mode and pool.dilation == 1 and not pool.return_indices


ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}

#: A layer, then one of the ACTIVATIONS, a MaxPool2d or both: their op, and which pools it can take.
PATTERNS: dict[str, tuple[Callable[..., Tensor], bool, Callable[..., bool] | None]] = {
    # layer: (op, runs with no pool too, takes a pool if)
    "Dense": (_dense, True, None),
    "Conv1d": (_conv1d, True, None),
    "Conv2d": (_conv2d, True, _tiles),
    "BatchNorm2d": (_batch_norm, False, _learns),
}


def run_in_order(layers: Sequence[Any], x: Any) -> Any:
    """Pass ``x`` through the layers, fused wherever a pattern fits."""
    i = 0
    while i < len(layers):
        layer, i = layers[i], i + 1
        x, taken = run_fused(layer, layers[i : i + 2], x) or (layer(x), 0)
        i += taken
    return x


def run_fused(layer: Any, following: Sequence[Any], x: Any) -> tuple[Tensor, int] | None:
    """Run a pattern that starts at ``layer``: its result, and how many of ``following`` it took.

    None if there is no such pattern, and then the layers are to be called one by one.
    """
    pattern = PATTERNS.get(_plain_name(layer))
    if pattern is None or ((observers := state.observers) and every_op_wanted()):
        return None
    op, runs_unpooled, takes_pool = pattern
    activation, pool, taken = None, None, 0
    if layer._activates and layer.activation is not None:
        if not (activation := ACTIVATIONS.get(_plain_name(layer.activation))):
            return None
    elif following and (activation := ACTIVATIONS.get(_plain_name(following[0]))):
        taken = 1
    if takes_pool and taken < len(following) and _plain_name(following[taken]) == "MaxPool2d":
        if takes_pool(layer, following[taken]):
            pool, taken = following[taken], taken + 1
    if pool is None and not runs_unpooled:
        return None
    try:
        if observers:  # to whom the whole pattern is a call of its first layer
            return layer._observed(partial(op, layer, activation, pool), (x,), {}), taken
        return op(layer, activation, pool, x), taken
    except ShapeError:
        return None  # called one by one, the layer at fault raises it again
    except NanogradError as error:
        layer._locate(error)
        raise


def _plain_name(layer: Any) -> str:
    """The class of a layer whose call may be skipped: built in, unchanged and without hooks."""
    kind = type(layer)
    forward = getattr(kind, "_built_in_forward", None)
    if forward is None or kind.forward is not forward or "forward" in (own := layer.__dict__):
        return ""
    for hooks in KINDS:
        if own.get(hooks):
            return ""
    return kind._built_in_name
