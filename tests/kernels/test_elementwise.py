import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nanograd as ng
from nanograd import kernels
from tests.kernels.arrays import arrays, assert_fresh, examples, normal, shapes

inf, nan = np.inf, np.nan
erfc = np.vectorize(math.erfc, otypes=[float])


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
SETTING = 0.25
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "leaky_relu": lambda x: np.where(x > 0, x, SETTING * x),
    "softplus": lambda x: np.logaddexp(0, SETTING * x) / SETTING,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * erfc(-x / 2**0.5) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
}
SPECIAL = np.float32([-inf, -3e38, -104, -1, -1e-45, -0.0, 0, 1e-45, 1, 88.72, 3e38, inf, nan])


@np.errstate(all="ignore")
def exact(function, *inputs):
    return function(*(x.astype(np.float64) for x in inputs))


@np.errstate(all="ignore")
def ulps(result, expected):
    rounded = expected.astype(np.float32)
    agree = (result == rounded) | (np.isnan(result) & np.isnan(expected))
    return np.where(agree, 0, np.abs(result - expected) / np.spacing(np.abs(rounded)))


@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "log1p", "erf", "tanh", "sigmoid"])
def test_within_four_ulps_over_all_magnitudes(compiled, name):
    patterns = np.arange(0, 2**32, 50021, dtype=np.uint64).astype(np.uint32).view(np.float32)
    x = np.concatenate([patterns, SPECIAL, np.linspace(-105, 90, 50001), normal(50000)], dtype="f")
    assert ulps(compiled.unary(name, x), exact(UNARY[name], x)).max() <= 4


@pytest.mark.parametrize("position", [0, 16, 32])
def test_extremes_in_a_lane_and_in_the_tail(instruction_set, position):
    for name, inputs, outputs in [
        ("tanh", [-inf, -60, 1e-6, 60, nan], [-1, -1, 1e-6, 1, nan]),
        ("exp", [-inf, 88.7, 89, nan], [0, 3.32598e38, inf, nan]),
        ("sigmoid", [-inf, -80, inf, nan], [0, 1.804851e-35, 1, nan]),
        ("log", [-1, 0, inf, nan], [nan, -inf, inf, nan]),
    ]:
        for value, expected in zip(inputs, outputs, strict=True):
            x = np.ones(33, np.float32)
            x[position] = value
            np.testing.assert_allclose(kernels.unary(name, x)[position], expected, rtol=3e-6)


@examples(60)
@given(st.sampled_from(list(UNARY)), shapes.flatmap(arrays))
def test_unary_agrees_with_float64(instruction_set, name, x):
    result = kernels.unary(name, x)
    assert_fresh(result, x)
    assert result.shape == x.shape
    np.testing.assert_allclose(result, exact(UNARY[name], x), rtol=1e-6)


@st.composite
def operands(draw, shape):
    """An array that broadcasts to the shape."""
    kept = shape[draw(st.integers(0, len(shape))) * draw(st.booleans()) :]
    return draw(arrays(tuple(draw(st.sampled_from([n, n, 1])) for n in kept)))


@examples(120)
@given(st.data(), st.sampled_from(list(BINARY)), shapes)
def test_binary_agrees_with_float64(instruction_set, data, name, shape):
    a, b = data.draw(operands(shape)), data.draw(operands(shape))
    result, expected = kernels.binary(name, a, b), exact(BINARY[name], a, b)
    assert_fresh(result, a, b)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_maximum_and_minimum_keep_nan(instruction_set, name):
    a, b = SPECIAL[:, None], SPECIAL
    np.testing.assert_array_equal(kernels.binary(name, a, b), BINARY[name](a, b))


def test_shapes_that_do_not_broadcast_are_refused(instruction_set):
    with pytest.raises(ValueError, match=r"\(2, ?3\).*\(2,\)"):
        kernels.binary("add", normal(2, 3), normal(2))


def test_other_dtypes_are_kept_and_give_no_warning(instruction_set):
    assert kernels.binary("add", np.array(2), np.array(3)).dtype == np.int64
    result = kernels.unary("log", np.array(0.0))
    assert (type(result), result.dtype, result) == (np.ndarray, np.float64, -inf)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_their_gradients(compiled, name):
    function = ACTIVATIONS[name]
    x = np.linspace(-30, 30, 4000, dtype=np.float32)
    y, grad = compiled.unary(name, x, SETTING), normal(4000)
    np.testing.assert_allclose(y, exact(function, x), rtol=3e-6, atol=2e-8)
    slope = exact(lambda x: (function(x + 1e-6) - function(x - 1e-6)) / 2e-6, x)
    saved = y if name in ("relu", "tanh", "sigmoid") else x
    dx = compiled.binary(f"{name}_backward", saved, grad, SETTING)
    np.testing.assert_allclose(dx, grad * slope, rtol=1e-5, atol=5e-6)


KINKED = {
    "clamp": lambda a, b: a.clamp(-1, 1),
    "clamp from below": lambda a, b: a.clamp(min=0),
    "clamp with crossed limits": lambda a, b: a.clamp(1, -1),
    "hardtanh": lambda a, b: ng.hardtanh(a),
    "hardsigmoid": lambda a, b: ng.hardsigmoid(3 * a),
    "hardswish": lambda a, b: ng.hardswish(3 * a.clamp(-9, 9)),
    "elu": lambda a, b: ng.elu(a, 2),
    "celu": lambda a, b: ng.celu(a, 0.5),
    "abs": lambda a, b: a.abs(),
    "maximum": ng.maximum,
    "minimum": ng.minimum,
    "amax": lambda a, b: ng.stack([a, b]).amax(0),
    "where": lambda a, b: ng.where(a[:1] < b[:, 3:4], a, b),
    "where, transposed": lambda a, b: ng.where((a < b).T, a, b),
    "smooth_l1": lambda a, b: ng.smooth_l1_loss(
        a.clamp(-99, 99), b.clamp(-99, 99), reduction="none", beta=2
    ),
}


@pytest.mark.parametrize("name", KINKED)
def test_ties_limits_and_nan_go_as_in_float64(instruction_set, name):
    def results(dtype):
        grid = np.meshgrid(*[np.tile(SPECIAL[abs(SPECIAL) != SPECIAL[-3]], 4)] * 2)
        a, b = (ng.tensor(x, dtype, requires_grad=True) for x in grid)
        y = KINKED[name](a, b) + 0 * b.nan_to_num().clamp(-1, 1)
        return y, *ng.grad(y, [a, b], normal(*y.shape))

    for ours, theirs in zip(results(ng.float32), results(ng.float64), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-5, 1e-30)


@pytest.mark.parametrize("dtype", [ng.float32, ng.float64])
@pytest.mark.parametrize("function", [ng.gelu, ng.elu, lambda x: x * x.detach().exp()])
def test_a_transposed_input_gets_the_gradient_of_a_straight_one(instruction_set, function, dtype):
    x, seed = ng.tensor(normal(17, 17, 17), dtype, requires_grad=True), normal(17, 17, 17, seed=1)
    (ours,) = ng.grad(function(x.permute(1, 2, 0)), x, seed)
    (straight,) = ng.grad(function(x.permute(1, 2, 0).contiguous()), x, seed)
    np.testing.assert_allclose(ours.numpy(), straight.numpy(), 1e-6, 1e-6)


def test_erf_in_float64_keeps_every_digit():
    x = np.concatenate([np.linspace(-7, 7, 20_001), 10.0 ** np.arange(-300, 3), SPECIAL])
    np.testing.assert_allclose(kernels.unary("erf", x), UNARY["erf"](x), rtol=1e-15)


@pytest.mark.parametrize("name", ["relu", "softplus", "silu", "gelu", "gelu_tanh"])
def test_rectifiers_at_the_extremes(compiled, name):
    x = np.float32([-inf, -1e30, 1e30, inf, nan])
    y = compiled.unary(name, x, 1)
    np.testing.assert_array_equal(y, np.maximum(x, 0))
    slopes = compiled.binary(f"{name}_backward", y if name == "relu" else x, np.ones_like(x), 1)
    np.testing.assert_array_equal(slopes[:4], [0, 0, 1, 1])


@examples(100)
@given(shapes.flatmap(arrays))
def test_contiguous(instruction_set, x):
    result = kernels.contiguous(x)
    assert result.flags.c_contiguous
    assert (result is x) == x.flags.c_contiguous
    np.testing.assert_array_equal(result, x)


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1), (2, 1, 0), (2, 0, 1), (1, 2, 0)])
def test_large_permutations(compiled, order):
    x = normal(35, 67, 41).transpose(order)
    np.testing.assert_array_equal(compiled.contiguous(x), x)
    np.testing.assert_array_equal(compiled.binary("add", x, x[0]), x + x[0])


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
@pytest.mark.parametrize(
    "operands",
    [
        lambda x: (x[0], x[1]),
        lambda x: (x[0], x[1, 5, ...]),
        lambda x: (x[0, 1:], x[0, :-1]),
        lambda x: (x[0], x[0, 3, ...]),
        lambda x: (x[:, 0], x[:, 1]),
    ],
)
def test_an_update_in_place_reads_before_it_writes(instruction_set, name, operands):
    a, b = operands(np.random.default_rng(0).uniform(1, 2, (2, 2053)).astype(np.float32))
    expected = kernels.on_numpy.binary(name, a, b)
    kernels.update(name, a, b)
    np.testing.assert_array_equal(a, expected)


@examples(150)
@given(st.data(), shapes, st.sampled_from(["copy", "add", "div"]))
def test_an_update_changes_its_part_of_an_array_and_no_more(instruction_set, data, shape, name):
    whole, key = normal(*shape)[...], (*(data.draw(st.slices(n)) for n in shape), ...)
    whole = whole.T.copy().T if data.draw(st.booleans()) else whole
    expected, b = whole.copy(), data.draw(arrays(whole[key].shape) | arrays(()))
    expected[key] = b if name == "copy" else BINARY[name](expected[key], b)
    kernels.update(name, whole[key], b)
    np.testing.assert_array_equal(whole, expected)


def test_a_copy_between_parts_that_overlap(instruction_set):
    for target, source in (np.s_[1:, 2:], np.s_[:-1, :-2]), (np.s_[:, :50], np.s_[::-1, 50:]):
        x = normal(900, 100)
        expected = x[source].copy()
        kernels.update("copy", x[target], x[source])
        np.testing.assert_array_equal(x[target], expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_arrays_are_concatenated(instruction_set, axis):
    x = normal(40, 50, 60)
    parts = [x, x.T.copy().T[::-1], x.take([3], axis), x.take([], axis)]
    result = kernels.concatenate(parts, axis)
    assert result.flags.c_contiguous
    np.testing.assert_array_equal(result, np.concatenate(parts, axis))
    for misfit in x[0], x[None], x[:1, :1, :1], x[0, 0, 0, ...]:
        with pytest.raises(ValueError, match=r"dimension|differ"):
            kernels.concatenate([x, misfit], axis)


def test_log_loss_stops_at_its_limits(compiled):
    p = np.float32([[0], [1e-45], [1e-20], [1e-4], [0.3], [1 - 1e-7], [1], [nan]])
    t = np.float32([0, 0.25, 1])

    def loss(p, t):
        return -t * np.maximum(np.log(p), -100) - (1 - t) * np.maximum(np.log1p(-p), -100)

    def slope(p, t):
        return (p - t) / np.maximum(p * (1 - p), 1e-12)

    np.testing.assert_allclose(compiled.binary("log_loss", p, t), exact(loss, p, t), 1e-6, 1e-38)
    found = compiled.ternary("log_loss_backward", p, t, np.ones(1, "f"))
    np.testing.assert_allclose(found, exact(slope, p, t), 1e-6)
