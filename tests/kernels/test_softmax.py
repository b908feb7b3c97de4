import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nanograd as ng
from tests.kernels.arrays import arrays, assert_fresh, examples, normal, sizes

inf, nan = np.inf, np.nan


def log_softmax(x):
    x = x.astype(np.float64)
    return x - np.logaddexp.reduce(x, -1, keepdims=True, initial=-inf)


def check_softmax(compiled, x, grad, log):
    y = compiled.softmax_forward(x, log)
    dx = compiled.softmax_backward(grad, y, log)
    p, grad = np.exp(log_softmax(x)), grad.astype(np.float64)
    expected = (
        grad - p * grad.sum(-1)[..., None] if log else p * (grad - (p * grad).sum(-1)[..., None])
    )
    assert_fresh(y, x)
    np.testing.assert_allclose(y, log_softmax(x) if log else p, rtol=3e-6, atol=1e-6 * log)
    np.testing.assert_allclose(dx, expected, rtol=1e-5, atol=3e-6)


@examples(50)
@given(st.data(), st.lists(sizes, min_size=1, max_size=2).map(tuple), st.booleans())
def test_softmax_agrees_with_float64(compiled, data, shape, log):
    check_softmax(compiled, data.draw(arrays(shape)), data.draw(arrays(shape)), log)


@pytest.mark.parametrize("log", [False, True])
def test_long_rows_far_from_zero(compiled, log):
    x = normal(2, 100_003) + np.float32([[3000], [-3000]])
    y = compiled.softmax_forward(x, log)
    np.testing.assert_allclose(y, log_softmax(x) if log else np.exp(log_softmax(x)), rtol=3e-6)


def test_masked_scores_get_nothing_and_nan_spoils_only_its_row(instruction_set):
    x = np.where(np.eye(20, 19), nan, normal(20, 19))
    x[19] = [0, 0, *[-inf] * 17]
    y = ng.softmax(x, 1).numpy()
    assert np.isnan(y[:19]).all()
    assert y[19].tolist() == [0.5, 0.5, *[0] * 17]


@examples(50)
@given(st.data(), sizes, st.integers(1, 40), st.sampled_from(["none", "sum", "mean"]))
def test_cross_entropy_agrees_with_float64(compiled, data, rows, classes, reduction):
    z, grad = data.draw(arrays((rows, classes))), data.draw(arrays((rows,) * (reduction == "none")))
    labels = np.random.default_rng(rows).integers(-1, classes, 2 * rows, np.int32)[::2]
    loss, normalizers = compiled.cross_entropy_forward(z, labels, -1, reduction)
    dz = compiled.cross_entropy_backward(grad, z, labels, normalizers, -1, reduction)

    one_hot, counted = labels[:, None] == np.arange(classes), labels != -1
    losses = -(log_softmax(z) * one_hot).sum(1)
    count = counted.sum() if reduction == "mean" else 1
    expected = losses if reduction == "none" else losses.sum() / count if count else nan
    np.testing.assert_allclose(loss, expected, rtol=1e-5, atol=1e-6)
    weights = grad * counted / max(count, 1)
    np.testing.assert_allclose(dz, (np.exp(log_softmax(z)) - one_hot) * weights[:, None], atol=2e-6)


@pytest.mark.parametrize("label", [-1, 3, 2**40])
def test_a_label_out_of_range_is_refused(compiled, label):
    with pytest.raises(ValueError, match=f"Label {label} is outside the range 0 to 2"):
        compiled.cross_entropy_forward(normal(2, 3), np.array([0, label]), -100, "mean")


def test_mismatched_arguments_are_refused(compiled):
    z, labels = normal(2, 3), np.array([0, 1])
    with pytest.raises(ValueError, match=r"labels must have shape \(2,\)"):
        compiled.cross_entropy_forward(z, labels[:1], -100, "mean")
    with pytest.raises(TypeError, match="labels must hold integers"):
        compiled.cross_entropy_forward(z, normal(2), -100, "mean")
    with pytest.raises(ValueError, match=r"grad must have shape \(2,\)"):
        compiled.cross_entropy_backward(normal(), z, labels, normal(4), -100, "none")
    with pytest.raises(ValueError, match=r"grad must have shape \(2, 3\)"):
        compiled.softmax_backward(z.T, z, False)


def test_logistic_loss_at_the_extremes(instruction_set):
    z = ng.tensor([0.0, 40, -120, 30], requires_grad=True)
    loss = ng.binary_cross_entropy_with_logits(z, [0, 0, 1, 1], reduction="none")
    loss.sum().backward()
    np.testing.assert_allclose(loss.numpy(), [0.693147, 40, 120, np.exp(-30)], rtol=1e-6)
    np.testing.assert_allclose(z.grad.numpy(), [0.5, 1, -1, -np.exp(-30)], rtol=1e-6)


FUSED = {
    "softmax": lambda x, t: ng.softmax(x, 1),
    "log_softmax": lambda x, t: ng.log_softmax(x, 0),
    "cross_entropy": lambda x, t: ng.cross_entropy(x, np.arange(27).reshape(3, 9) % 5),
    "mse": ng.mse_loss,
    "mse sum": lambda x, t: ng.mse_loss(x, t, reduction="sum"),
    "mse none": lambda x, t: ng.mse_loss(x, t, reduction="none"),
    "bce": lambda x, t: ng.binary_cross_entropy_with_logits(x, t.sigmoid()),
    "linear": lambda x, t: ng.linear(x, t[0], t[1, :, 0], activation="tanh"),
    "linear without bias": lambda x, t: ng.linear(x, t[0]),
    "rectifiers": lambda x, t: ng.relu(x) * ng.leaky_relu(t, 0.3) + ng.silu(x),
    "softplus": lambda x, t: ng.softplus(x, beta=2) + ng.softplus(t, threshold=0.5),
    "gelu": lambda x, t: ng.gelu(x) + ng.gelu(t, approximate="tanh"),
}


@pytest.mark.parametrize("name", FUSED)
def test_ops_on_kernels_agree_with_their_definitions(instruction_set, name):
    results = []
    for dtype in (ng.float32, ng.float64):
        inputs = [ng.tensor(normal(3, 5, 9, seed=i), dtype, requires_grad=True) for i in (0, 1)]
        y = FUSED[name](*inputs)
        grads = ng.grad(y, inputs, normal(*y.shape, seed=2), allow_unused=True)
        results.append([each.numpy() for each in (y, *grads) if each is not None])
    for ours, exact in zip(*results, strict=True):
        np.testing.assert_allclose(ours, exact, rtol=1e-5, atol=3e-6)
