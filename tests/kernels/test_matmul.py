import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from nanograd import kernels
from tests.kernels.arrays import arrays, assert_fresh, examples, normal, sizes

ACTIVATIONS = [
    (lambda z: z, lambda y: 1),
    (lambda z: np.maximum(z, 0), lambda y: y > 0),
    (np.tanh, lambda y: 1 - y**2),
    (lambda z: 1 / (1 + np.exp(-z)), lambda y: y * (1 - y)),
]


def assert_product(result, a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert result.shape == (a @ b).shape
    assert np.all(np.abs(result - a @ b) <= 2e-6 * (np.abs(a) @ np.abs(b)))


@examples(120)
@given(st.data(), sizes, sizes, sizes, mutually_broadcastable_shapes(num_shapes=2, max_side=3))
def test_matmul_agrees_with_float64(instruction_set, data, m, n, k, batches):
    a = data.draw(arrays((*batches.input_shapes[0], m, k)))
    b = data.draw(arrays((*batches.input_shapes[1], k, n)))
    result = kernels.matmul(a, b)
    assert_fresh(result, a, b)
    assert_product(result, a, b)


#: Large enough, in one way each, to need several blocks or to take a path for thin products.
LARGE = [
    (61, 401, 331), (13, 2100, 50), (1, 300, 2500), (1, 4200, 20), (4, 70, 2100), (12, 200, 130),
    (1100, 1, 70),
    (600, 2, 33), (530, 4, 400), (1, 1, 5000), (110, 130, 700), (700, 40, 1), (30, 100, 500),
]  # fmt: skip


@pytest.mark.parametrize(("m", "n", "k"), LARGE)
def test_large_products_in_every_transposition(compiled, m, n, k):
    for a_order, b_order in itertools.product("CF", repeat=2):
        a, b = normal(m, k).copy(a_order), normal(k, n, seed=1).copy(b_order)
        assert_product(compiled.matmul(a, b), a, b)


def test_every_small_edge(compiled):
    a, b = normal(20, 9), normal(9, 70, seed=1)
    for m, n in itertools.product(range(1, 21), range(1, 71, 3)):
        assert_product(compiled.matmul(a[:m], b[:, :n]), a[:m], b[:, :n])


def test_zero_times_infinity_is_nan(instruction_set):
    assert np.isnan(kernels.matmul(np.float32([[0, 1]]), np.float32([[np.inf], [1]])))


def test_an_infinity_stays_in_its_row_and_column(compiled):
    a, b = normal(7, 19), normal(19, 21).copy("F")
    a[2, 18] = b[0, 20] = np.inf
    assert np.array_equal(np.isfinite(compiled.matmul(a, b)), np.outer(*finite_lines(a, b)))


def finite_lines(a, b):
    return np.isfinite(a).all(1), np.isfinite(b).all(0)


def test_empty_products(instruction_set):
    assert kernels.matmul(normal(2, 0), normal(0, 3)).tolist() == [[0, 0, 0], [0, 0, 0]]
    assert kernels.matmul(normal(0, 4, 2), normal(2, 3)).shape == (0, 4, 3)


@pytest.mark.parametrize(("a", "b"), [((2, 3), (4, 5)), ((2, 2, 3), (3, 3, 5))])
def test_mismatched_shapes_are_refused(instruction_set, a, b):
    with pytest.raises(ValueError, match="3"):
        kernels.matmul(normal(*a), normal(*b))


def check_dense(compiled, x, weight, bias, grad, activation):
    function, slope = ACTIVATIONS[activation]
    y = compiled.dense_forward(x, weight, bias, activation)
    dx, dweight, dbias = compiled.dense_backward(grad, x, weight, y, activation, (True,) * 3)
    x, weight = x.astype(np.float64), weight.astype(np.float64)
    inner = grad * slope(y.astype(np.float64))
    rows = tuple(range(x.ndim - 1))
    for result, expected in [
        (y, function(x @ weight.T + (0 if bias is None else bias))),
        (dx, inner @ weight),
        (dweight, np.tensordot(inner, x, (rows, rows))),
        (dbias, inner.sum(rows)),
    ]:
        assert_fresh(result, grad)
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=3e-4)


@examples(60)
@given(st.data(), st.lists(sizes, max_size=2), sizes, sizes, st.integers(0, 3))
def test_dense_agrees_with_float64(compiled, data, batch, inputs, outputs, activation):
    x, grad = data.draw(arrays((*batch, inputs))), data.draw(arrays((*batch, outputs)))
    weight, bias = data.draw(arrays((outputs, inputs))), data.draw(st.none() | arrays((outputs,)))
    check_dense(compiled, x, weight, bias, grad, activation)


@pytest.mark.parametrize(("m", "n", "k"), LARGE)
def test_bias_and_activation_are_applied_once(compiled, m, n, k):
    weight = normal(n, k, seed=1) / np.float32(k**0.5)
    for activation in (1, 2):
        check_dense(compiled, normal(m, k), weight, normal(n), normal(m, n, seed=2), activation)


#: Rows, inputs and outputs for which the backward pass has 2, 4 and 16 parts of several blocks.
TALL = [(129, 40, 64), (2100, 70, 33), (8300, 9, 128), (700, 130, 3)]


@pytest.mark.parametrize(("rows", "inputs", "outputs"), TALL)
@pytest.mark.parametrize("activation", [0, 2])
def test_a_tall_batch_gives_the_same_bits_on_any_number_of_threads(
    compiled, on_threads, rows, inputs, outputs, activation
):
    x, weight = normal(rows, inputs), normal(outputs, inputs, seed=1) / np.float32(inputs**0.5)
    grad = normal(rows, outputs, seed=2)
    check_dense(compiled, x, weight, normal(outputs), grad, activation)
    assert_product(compiled.matmul(grad.T, x), grad.T, x)
    y = compiled.dense_forward(x, weight, None, activation)

    def results():
        grads = compiled.dense_backward(grad, x, weight, y, activation, (True,) * 3)
        return [each.tobytes() for each in (*grads, compiled.matmul(grad.T, x))]

    assert all(on_threads(count, results) == on_threads(1, results) for count in (2, 3, 5))


def test_dense_passes_nan_through_relu(compiled):
    x = np.full((20, 3), np.nan, np.float32)
    assert np.isnan(compiled.dense_forward(x, normal(20, 3), None, 1)).all()


def test_dense_computes_only_what_is_needed(compiled):
    needs = (False, True, False)
    grads = compiled.dense_backward(normal(2, 4), normal(2, 3), normal(4, 3), None, 0, needs)
    assert tuple(grad is not None for grad in grads) == needs


def test_dense_checks_its_arguments(compiled):
    x, weight, y, needs = normal(2, 3), normal(4, 3), normal(2, 4), (True,) * 3
    with pytest.raises(ValueError, match=r"\(2, 3\) does not fit weight of shape \(3, 4\)"):
        compiled.dense_forward(x, weight.T, None, 0)
    with pytest.raises(ValueError, match=r"bias must have shape \(4,\)"):
        compiled.dense_forward(x, weight, normal(3), 0)
    with pytest.raises(TypeError, match="float32, not float64"):
        compiled.dense_forward(x.astype(float), weight, None, 0)
    with pytest.raises(ValueError, match=r"grad must have shape \(2, 4\)"):
        compiled.dense_backward(y[:1], x, weight, y, 1, needs)
    with pytest.raises(ValueError, match=r"y must have shape \(2, 4\)"):
        compiled.dense_backward(y, x, weight, y[:1], 1, needs)
