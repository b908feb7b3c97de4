"""Arithmetic at the edges: NaN, overflow, large integers, and sums of very many terms."""

from math import inf, nan

import numpy as np
import pytest

import nanograd as ng
from nanograd import tensor

ODD = 2**24 + 1  # the first integer that float32 cannot hold


@pytest.mark.parametrize(
    ("expression", "right"),
    [
        ("tensor([1.0, 5]).clamp(max=tensor([nan, 2]))", [nan, 2]),
        ("tensor([1.0, 5]).clamp(tensor([nan, 7]))", [nan, 7]),
        ("tensor([1.0, 5]).clamp_(0, nan)", [nan, nan]),
        ("ng.lerp(1e8, 1.0, 1.0)", 1),
        ("(ng.log10([1000.0, 1e-3, 0]) == tensor([3, -3, -inf])).float()", [1, 1, 1]),
        ("ng.lerp([1e8, 1], [1, 1e8], tensor([1.0, 0]))", [1, 1]),
        ("ng.cosh([89.0, -89, 0, 90, -inf])", [2.2448064e38, 2.2448064e38, 1, inf, inf]),
        ("ng.sinh([89.0, -89, 1e-30, -inf])", [2.2448064e38, -2.2448064e38, 1e-30, -inf]),
        ("ng.div(tensor([1.0, 7, -7, inf]), 0.1, rounding_mode='trunc')", [10, 70, -70, inf]),
        ("ng.adaptive_avg_pool2d([[[inf, 1, 1, 1, 1]]], (1, 2))", [[[inf, 1]]]),
        ("ng.adaptive_avg_pool1d([[1, 1, 1, 1, nan]], 2)", [[1, nan]]),
        ("ng.pad(ng.arange(4.0).view(1, 1, 4), (-1, 1), 'circular')", [[[1, 2, 3, 1]]]),
        ("ng.pad(ng.arange(4.0).view(1, 1, 4), (1, -2), 'circular')", [[[1, 0, 1]]]),
        ("ng.pad(ng.arange(4.0).view(1, 1, 4), (-2, 2), 'reflect')", [[[2, 3, 2, 1]]]),
        ("ng.unique([nan, nan, 1])", [1, nan, nan]),
    ],
)
def test_floats(expression, right):
    result = eval(expression)
    assert result.dtype == ng.float32
    np.testing.assert_allclose(result, right, rtol=1e-6)


@pytest.mark.parametrize(
    ("expression", "right"),
    [
        ("x.relu()", [ODD, 0]),
        ("x.relu_()", [ODD, 0]),
        ("ng.layer.ReLU()(x)", [ODD, 0]),
        ("x.nan_to_num()", [ODD, -ODD]),
        ("ng.hardtanh(x, -1.0, 2.0**25)", [ODD, -1]),
        ("ng.relu6(x)", [6, 0]),
        ("ng.identity(x)", [ODD, -ODD]),
        ("ng.dropout(x, training=False)", [ODD, -ODD]),
        ("ng.max_pool2d(x[None, None], (1, 2))", [ODD]),
        ("ng.max_pool1d(-x.abs()[None], 2, 1, 1, dilation=2)", [-ODD, -ODD]),
        ("ng.max_pool1d(x[None, [0, 0, 1]], 2, ceil_mode=True)", [ODD, -ODD]),
        ("ng.adaptive_max_pool1d(x[None], 1)", [ODD]),
        ("ng.div(x, -2, rounding_mode='trunc')", [-(2**23), 2**23]),
        ("ng.div(x * 0 + -(2**63), -3, rounding_mode='trunc')", [2**63 // 3] * 2),
        ("(x > 0) ** 2 + (x > 0)", [2, 0]),
    ],
)
def test_integers_stay_exact(expression, right):
    result = eval(expression, globals(), {"x": tensor([ODD, -ODD])})
    assert result.dtype == ng.int64 and result.flatten().tolist() == right


@pytest.mark.parametrize(
    "expression", ["ng.hardtanh([1], -0.5, 0.5)", "ng.pad([1], (1, 0), value=-inf)"]
)
def test_integers_refuse_a_value_that_they_cannot_take(expression):
    with pytest.raises((ng.DTypeError, ng.RangeError), match="cannot"):
        eval(expression)


def test_the_gradients_of_sinh_and_cosh_overflow_no_sooner_than_they_must():
    x = tensor([89.0, -89], requires_grad=True)
    np.testing.assert_allclose(ng.grad(x.sinh().sum(), x)[0], x.detach().cosh(), rtol=1e-6)
    np.testing.assert_allclose(ng.grad(x.cosh().sum(), x)[0], x.detach().sinh(), rtol=1e-6)


def test_python_integers_are_int64_where_numpy_would_choose_int32(monkeypatch):
    def as_on_32_bits(data, *args, **kwargs):
        array = np.array(data, *args, **kwargs)
        return (
            array.astype(np.int32) if array.dtype == int and not hasattr(data, "dtype") else array
        )

    monkeypatch.setattr(np, "asarray", as_on_32_bits)
    for x in tensor([50000]), tensor(50000), tensor(range(50000, 50001)), ng.full((1,), 50000):
        assert (x * x).item() == 2_500_000_000


@pytest.mark.parametrize(
    "normalise",
    [
        lambda x: ng.batch_norm(x[:, None], None, None, training=True),
        lambda x: ng.group_norm(x[None], 1),
        lambda x: ng.layer_norm(x, 2),
        lambda x: ng.rms_norm(x + 1e30, 2),
    ],
)
def test_a_norm_by_its_definition_does_not_overflow(normalise, monkeypatch):
    monkeypatch.setattr(ng.kernels, "compiled", None)
    y = normalise(tensor([1e30, -3e30]))
    assert y.dtype == ng.float32 and y.flatten().tolist() == pytest.approx([1, -1])


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    "expression",
    [
        "x[index]",
        "x.gather(0, index)",
        "x.index_select(0, index)",
        "x.repeat_interleave(len(index))",
        "x.expand(len(index))",
        "ng.embedding(index, x[:, None])",
    ],
)
def test_the_gradient_of_an_element_that_is_used_very_often(expression, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(ng.kernels, "compiled", None)
    count = 2_000_000 if expression == "x[index]" else 200_000
    x, index = ng.ones(1, requires_grad=True), ng.zeros(count, dtype=ng.long)
    (eval(expression, globals(), {"x": x, "index": index}) * 0.3).sum().backward()
    assert x.grad.item() == pytest.approx(0.3 * count, rel=1e-6)


@pytest.mark.parametrize("name", ["index_add", "index_add_", "scatter_add", "scatter_add_"])
def test_very_many_terms_added_to_one_element(name):
    index, terms = ng.zeros(200_000, dtype=ng.long), ng.full((200_000,), 0.3)
    assert getattr(ng.ones(1), name)(0, index, terms).item() == pytest.approx(60_001, rel=1e-6)
