"""Rules for elementwise ops, products and reductions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from nanograd.autograd.creation.convert import Cast, Truncate
from nanograd.autograd.creation.dtypes import DType, float64, int64
from nanograd.autograd.op import Op
from nanograd.autograd.ops.math.arithmetic import (
    Add,
    Div,
    FloorDivide,
    Mul,
    Neg,
    Pow,
    Power,
    Remainder,
    Sub,
)
from nanograd.autograd.ops.math.choice import Extremum, Where
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.elementary import (
    Abs,
    Cos,
    Erf,
    Exp,
    Expm1,
    Log,
    Log1p,
    LogToBase,
    Round,
    Sigmoid,
    Sin,
    Sqrt,
    Tanh,
)
from nanograd.autograd.ops.math.order import ArgExtreme, ArgSort
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.math.reduce import Extreme, Mean, Sum
from nanograd.autograd.ops.math.running import CumSum
from nanograd.autograd.ops.math.trigonometry import Acos, Acosh, Asin, Asinh, Atan2
from nanograd.autograd.ops.nn.loss.pairwise import BinaryCrossEntropy
from nanograd.export.graph import Graph, Value

Rule: TypeAlias = Callable[..., str]
_BOOL = np.dtype(bool)


def node(kind: str) -> Rule:
    """The rule of an op that is one ONNX node, whose attributes are the op's settings."""
    return lambda g, *operands, **settings: g.node(kind, *operands, **settings)


def _wide(g: Graph, x: Value) -> Value:
    """onnxruntime has little arithmetic for booleans and narrow integers."""
    if x.dtype.kind == "f" or x.dtype == int64:
        return x
    return replace(x, name=g.Cast(x, to=int64), dtype=int64)


def widened(rule: Rule) -> Rule:
    """Compute in a wide type, and come back to the operands' own."""

    def wide_rule(g: Graph, *operands: Value, **settings: Any) -> str:
        wide = [_wide(g, x) for x in operands]
        result = rule(g, *wide, **settings)
        return result if wide[0] is operands[0] else g.Cast(result, to=operands[0].dtype)

    return wide_rule


def where(g: Graph, condition: Any, a: Value, b: Value) -> str:
    return widened(lambda g, a, b: g.Where(condition, a, b))(g, a, b)


def _expm1(g: Graph, x: Value) -> str:
    # Unlike e^x - 1, tanh(x / 2) (e^x + 1) keeps the digits of a small x.
    number = x.dtype.type
    return g.Mul(g.Tanh(g.Mul(x, number(0.5))), g.Add(g.Exp(x), number(1)))


def _log1p(g: Graph, x: Value) -> str:
    # 1 + x is rounded to u, and the factor x / (u - 1) makes up for that.
    one = x.dtype.type(1)
    u = g.Add(x, one)
    factor = g.Where(g.Less(x, one), g.Div(x, g.Sub(u, one)), one)
    return g.Where(g.Equal(u, one), x, g.Mul(g.Log(u), factor))


def _atan2(g: Graph, a: Value, b: Value) -> str:
    # ONNX has only the angle of a slope, which is half a turn off to the left of the origin.
    zero, one, half_turn = (a.dtype.type(number) for number in (0, 1, np.pi))
    below, left = (g.Or(g.Less(x, zero), g.Less(g.Div(one, x), zero)) for x in (a, b))
    at_origin = g.And(g.Equal(a, zero), g.Equal(b, zero))
    angle = g.Atan(g.Where(at_origin, zero, g.Div(a, b)))
    return g.Where(left, g.Add(angle, g.Where(below, -half_turn, half_turn)), angle)


def _remainder(g: Graph, a: Value, b: Value) -> str:
    if a.dtype.kind != "f":
        return g.Mod(a, b)
    rest = g.Mod(a, b, fmod=1)  # which has the sign of a, where ours has the sign of b
    opposed = g.Less(g.Mul(rest, g.Sign(b)), a.dtype.type(0))
    return g.Where(opposed, g.Add(rest, b), rest)


def _floor_divide(g: Graph, a: Value, b: Value) -> str:
    if a.dtype.kind != "f":
        return g.Div(g.Sub(a, _remainder(g, a, b)), b)
    rest, zero = g.Mod(a, b, fmod=1), a.dtype.type(0)
    toward_zero = g.Round(g.Div(g.Sub(a, rest), b))
    opposed = g.Cast(g.Less(g.Mul(rest, g.Sign(b)), zero), to=a.dtype)
    return g.Where(g.Equal(b, zero), g.Div(a, b), g.Sub(toward_zero, opposed))


def _power(g: Graph, x: Value, exponent: float) -> str:
    # Pow takes the square root of -Inf to be Inf.
    return g.Sqrt(x) if exponent == 0.5 else g.Pow(x, x.dtype.type(exponent))


def _logic(g: Graph, *operands: Value, name: str) -> str:
    tests = {"equal": "Equal", "less": "Less", "less_equal": "LessOrEqual", "greater": "Greater"}
    tests["greater_equal"] = "GreaterOrEqual"
    x = operands[0]
    if name in tests:
        return g.node(tests[name], *(_wide(g, each) for each in operands))
    if name == "not_equal":
        return g.Not(_logic(g, *operands, name="equal"))
    if name.startswith("is"):
        floats = x if x.dtype.kind == "f" else g.Cast(x, to=np.dtype("float32"))
        if name == "isfinite":
            return g.Not(g.Or(g.IsNaN(floats), g.IsInf(floats)))
        return g.IsNaN(floats) if name == "isnan" else g.IsInf(floats)
    kind = "Not" if name == "invert" else name.partition("_")[2].title()
    if x.dtype == _BOOL:
        return g.node(kind, *operands)
    if name.startswith("logical"):
        return g.node(kind, *(g.Cast(each, to=_BOOL) for each in operands))
    return g.node(f"Bitwise{kind}", *operands)


def _cast(g: Graph, x: Value, dtype: DType) -> str:
    return g.Cast(x, to=dtype)


def _reduction(kind: str) -> Rule:
    def rule(g: Graph, x: Value, axes: tuple[int, ...], keepdim: bool) -> str:
        if not axes:  # ONNX would take that for all of them
            return g.Identity(x)
        return g.node(f"Reduce{kind}", x, g.integers(axes), keepdims=int(keepdim))

    return widened(rule)


def nan_where(g: Graph, total: str, result: str) -> str:
    """onnxruntime's maxima can pass over a NaN. A sum of the same magnitudes never does."""
    return g.Where(g.IsNaN(total), total, result)


def _extreme(g: Graph, x: Value, name: str, **settings: Any) -> str:
    result = _reduction(name.title())(g, x, **settings)
    if x.dtype.kind != "f":
        return result
    return nan_where(g, _reduction("L1")(g, x, **settings), result)


def _ranked(g: Graph, x: Value, nan: float) -> Any:
    """``x`` ready to be put in order, with NaN at the end where we put it."""
    if x.dtype.kind != "f":
        return _wide(g, x)
    # float64 has room beyond every float32, so that even an infinity stays short of the NaN.
    limit = np.finfo(float64).max
    return g.Where(g.IsNaN(x), float64.type(nan), g.Clip(g.Cast(x, to=float64), -limit, limit))


def _arg_extreme(g: Graph, x: Value, name: str, axis: int) -> str:
    kind, nan = ("ArgMax", np.inf) if name == "argmax" else ("ArgMin", -np.inf)
    return g.node(kind, _ranked(g, x, nan), axis=axis, keepdims=1)


def _arg_sort(g: Graph, x: Value, axis: int, descending: bool, start: int, stop: int) -> str:
    count, largest = g.integers([stop]), int(descending)
    _, order = g.several(2, "TopK", _ranked(g, x, np.inf), count, axis=axis, largest=largest)
    return g.Slice(order, g.integers([start]), count, g.integers([axis])) if start else order


def _cumulative_sum(g: Graph, x: Value, axis: int, backwards: bool) -> str:
    return g.CumSum(x, int64.type(axis), reverse=int(backwards))


def _binary_cross_entropy(g: Graph, p: Value, t: Value) -> str:
    one, limit = p.dtype.type(1), p.dtype.type(-100)
    log_p, log_q = g.Max(g.Log(p), limit), g.Max(g.Log(g.Sub(one, p)), limit)
    return g.Neg(g.Add(g.Mul(t, log_p), g.Mul(g.Sub(one, t), log_q)))


_ROUNDING = {"sign": "Sign", "floor": "Floor", "ceil": "Ceil", "rint": "Round"}


def _round(g: Graph, x: Value, name: str) -> str:
    return g.node(_ROUNDING[name] if x.dtype.kind == "f" or name == "sign" else "Identity", x)


RULES: dict[type[Op], Rule] = {
    Abs: widened(node("Abs")),
    Acos: node("Acos"),
    Acosh: node("Acosh"),
    Add: widened(node("Add")),
    ArgExtreme: _arg_extreme,
    ArgSort: _arg_sort,
    Asin: node("Asin"),
    Asinh: node("Asinh"),
    Atan2: _atan2,
    BinaryCrossEntropy: _binary_cross_entropy,
    Cast: _cast,
    Cos: node("Cos"),
    CumSum: _cumulative_sum,
    Div: node("Div"),
    Erf: node("Erf"),
    Exp: node("Exp"),
    Expm1: _expm1,
    Extreme: _extreme,
    Extremum: widened(lambda g, a, b, name: g.node(name[:3].title(), a, b)),
    FloorDivide: widened(_floor_divide),
    Log1p: _log1p,
    Log: node("Log"),
    LogToBase: lambda g, x, base: g.Div(g.Log(x), x.dtype.type(np.log(base))),
    Logic: _logic,
    MatMul: widened(node("MatMul")),
    Mean: _reduction("Mean"),
    Mul: widened(node("Mul")),
    Neg: widened(node("Neg")),
    Pow: widened(node("Pow")),
    Power: widened(_power),
    Remainder: widened(_remainder),
    Round: widened(_round),
    Sigmoid: node("Sigmoid"),
    Sin: node("Sin"),
    Sqrt: node("Sqrt"),
    Sub: widened(node("Sub")),
    Sum: _reduction("Sum"),
    Tanh: node("Tanh"),
    Truncate: _cast,
    Where: where,
}
