"""Rules for the fused ops that ONNX has nodes for."""

from __future__ import annotations

from typing import Any

import numpy as np

from nanograd.autograd.ops.windows import Pair
from nanograd.export.graph import Graph, Value
from nanograd.export.rules.arithmetic import Rule, node


def _activated(g: Graph, x: str, activation: str | None) -> str:
    return g.node(activation.title(), x) if activation else x


def _linear(
    g: Graph, x: Value, weight: Value, bias: Value | None = None, *, activation: str | None
) -> str:
    if x.ndim == 2:
        return _activated(g, g.Gemm(x, weight, bias, transB=1), activation)
    product = g.MatMul(x, g.Transpose(weight))
    return _activated(g, product if bias is None else g.Add(product, bias), activation)


def _convolution(kind: str) -> Rule:
    def rule(
        g: Graph,
        *operands: Value,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        groups: int,
        activation: str | None = None,
        **more: Any,
    ) -> str:
        more.update(strides=stride, pads=padding * 2, dilations=dilation, group=groups)
        return _activated(g, g.node(kind, *operands, **more), activation)

    return rule


def _pool(kind: str, **more: Any) -> Rule:
    def rule(
        g: Graph, x: Value, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair = (1, 1)
    ) -> str:
        window = more | {"kernel_shape": kernel, "strides": stride, "dilations": dilation}
        return g.node(kind, x, **window, pads=padding * 2)

    return rule


def _batch_norm(g: Graph, *operands: Value, eps: float) -> str:
    return g.BatchNormalization(*operands, epsilon=float(eps))


def _group_norm(g: Graph, x: Value, weight: Value, bias: Value, groups: int, eps: float) -> str:
    # ONNX withdrew the GroupNormalization of opset 20. Each group is an "instance" instead.
    rows, ones = g.Reshape(x, g.integers([0, groups, -1])), np.ones(groups, x.dtype)
    z = g.Reshape(g.InstanceNormalization(rows, ones, 0 * ones, epsilon=float(eps)), g.Shape(x))
    by_channel = g.integers([-1] + [1] * (x.ndim - 2))
    return g.Add(g.Mul(z, g.Reshape(weight, by_channel)), g.Reshape(bias, by_channel))


RULES: dict[str, Rule] = {
    "AveragePool": _pool("AveragePool", count_include_pad=1),
    "Convolution": _convolution("Conv"),
    "FrozenBatchNorm": _batch_norm,
    "Gelu": node("Gelu"),
    "GroupNormalization": _group_norm,
    "LeakyRelu": lambda g, x, slope: g.LeakyRelu(x, alpha=slope),
    "Linear": _linear,
    "LogSoftmax": node("LogSoftmax"),
    "MaxPool": _pool("MaxPool"),
    "Relu": node("Relu"),
    "Softmax": node("Softmax"),
    "TransposedConvolution": _convolution("ConvTranspose"),
}
