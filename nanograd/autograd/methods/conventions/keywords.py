"""PyTorch's names for arguments, so that ``x.add(other=y)`` and ``x.squeeze(axis=0)`` work."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nanograd.autograd.ops.arguments import numpy_spelling
from nanograd.autograd.tensor import Tensor

#: PyTorch's names for the first arguments, and the functions that have them.
_LEADING = {
    "input other": """add sub div floor_divide remainder maximum minimum max min matmul eq ne
        lt le gt ge logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor isclose
        allclose equal logaddexp copy type_as""",
    "input dim": "squeeze unsqueeze unbind softmax log_softmax",
    "input chunks dim": "chunk",
    "input mat2": "mm bmm",
    "input vec": "mv",
    "input vec2": "outer",
    "input tensor": "dot",
    "input mat1 mat2": "addmm",
    "input end weight": "lerp",
    "input size": "expand resize view",
    "input repeats": "repeat",
    "input dims": "tile",
    "input axis0 axis1": "transpose",
    "input fill_value": "fill_diagonal",
    "input input2": "cholesky_solve",
    "input from to": "uniform random",
}
LEADING = {name: keys.split() for keys, names in _LEADING.items() for name in names.split()}
_SCALED = {
    "add": ("alpha", 1),
    "sub": ("alpha", 1),
    "addcmul": ("value", 2),
    "addcdiv": ("value", 2),
}

#: PyTorch's second names for functions.
SYNONYMS = {
    "absolute": "abs", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh",
    "arctan": "atan", "arctan2": "atan2", "arctanh": "atanh", "clip": "clamp", "concat": "cat",
    "concatenate": "cat", "divide": "div", "fix": "trunc", "ger": "outer", "greater": "gt",
    "greater_equal": "ge", "less": "lt", "less_equal": "le", "moveaxis": "movedim",
    "multiply": "mul", "negative": "neg", "not_equal": "ne", "row_stack": "vstack", "sgn": "sign",
    "subtract": "sub", "swapaxes": "transpose", "swapdims": "transpose", "trapz": "trapezoid",
    "true_divide": "div", "broadcast_to": "expand",
}  # fmt: skip


def _with_scale_first(function: Callable[..., Any], scale: str, count: int) -> Callable[..., Any]:
    """Older programs write ``p.add_(-lr, grad)`` for ``p.add_(grad, alpha=-lr)``."""

    @functools.wraps(function)
    def call(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        if len(args) > count:
            return function(self, *args[1:], **{scale: args[0]}, **kwargs)
        return function(self, *args, **kwargs)

    return call


def respell_methods() -> None:
    """Let each method in the table, and its ``_`` form, take those keywords. Add the synonyms."""
    for name, leading in LEADING.items():
        for form in {name, f"{name}_"} & vars(Tensor).keys():
            setattr(Tensor, form, numpy_spelling(vars(Tensor)[form], leading))
    for name, (scale, count) in _SCALED.items():
        for form in (name, f"{name}_"):
            setattr(Tensor, form, _with_scale_first(vars(Tensor)[form], scale, count))
    for synonym, name in SYNONYMS.items():
        for ending in ("", "_"):
            if name + ending in vars(Tensor):
                setattr(Tensor, synonym + ending, vars(Tensor)[name + ending])
