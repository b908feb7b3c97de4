"""Ops that choose their way by size, layout or values, each way against PyTorch."""

import numpy as np
import pytest

import nanograd.torch

torch = pytest.importorskip("torch")

#: x is (6, 10, 21, 37), and has many ties. y holds a class of 10 for each of its pixels.
EXPRESSIONS = [
    "x.roll((2, -3), (2, 3))", "x.roll((19, 40, 1), (2, 3, -1))", "x.mT.roll(-30, 2)",
    "x.roll((0, 21, 5), (0, 2, 1))", "x[:0].roll(1, 0)",
    "T.cat([x, x[:, :1] * 2, x.flip(0)], 1)", "T.stack([x, -x], 4)",
    "T.cat([x, x]).chunk(3, 3)[1] + T.cat([x, x])[..., 2:15]",
    "F.pad(x, (3, 1, 20, 0), 'reflect')", "F.pad(x, (2, 50, 1, 1), 'replicate')",
    "F.pad(x, (37, 2, 0, 4), 'circular')", "F.pad(x.mT, (1, 2, 3, 0), value=2.0)",
    "F.adaptive_max_pool2d(x, (4, 5))", "F.adaptive_max_pool2d(x[0].mT, (50, 2))",
    "F.adaptive_max_pool1d(x[0], 6)",
    "F.cross_entropy(x, y)", "F.cross_entropy(x, y, reduction='none')",
    "F.cross_entropy(x, y, ignore_index=3)", "F.cross_entropy(x.mT, y.mT, reduction='sum')",
    "F.cross_entropy(x, y, T.arange(10.0), label_smoothing=0.1)",
    "F.nll_loss(x, y)", "F.nll_loss(x[0, :, 0, 0], y[0, 0, 0], reduction='none')",
    "F.nll_loss(x[..., 0, 0], y[:, 0, 0], ignore_index=int(y[0, 0, 0]))",
    "x[0, 0] @ x[1, 1].T", "x[0] @ x[1, 1].T", "x[0] @ x[1].mT",
    "(F.leaky_relu(z := x * 2, 0.1, inplace=True), z * z)[1]",
    "(F.elu((z := x * 2)[1:], inplace=True), z)[1]",
]  # fmt: skip


def value_and_gradient(package, expression):
    rng = np.random.default_rng(0)
    x = package.tensor(rng.integers(-9, 9, (6, 10, 21, 37)).astype("f") / 4, requires_grad=True)
    names = {"T": package, "F": package.nn.functional, "x": x}
    result = eval(expression, names | {"y": package.tensor(rng.integers(0, 10, (6, 21, 37)))})
    result.backward(package.tensor(rng.standard_normal(tuple(result.shape), np.float32)))
    return result.detach().numpy(), x.grad.numpy()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_agrees_with_pytorch(expression):
    ours, theirs = (value_and_gradient(package, expression) for package in (nanograd.torch, torch))
    for found, expected in zip(ours, theirs, strict=True):
        scale = np.abs(expected).max(initial=0)
        np.testing.assert_allclose(found, expected, 1e-4, 1e-5 * scale, strict=True)


def test_a_nan_wins_an_adaptive_window_and_opposite_infinities_do_not_make_one():
    x = np.float32([[[1, np.inf, -np.inf, 0, 2, np.nan, 7]]])
    ours = nanograd.adaptive_max_pool1d(x, 3).numpy()
    np.testing.assert_array_equal(ours, torch.adaptive_max_pool1d(torch.tensor(x), 3)[0])


def test_huge_float64_gradients_are_clipped():
    w = nanograd.zeros(2, dtype=nanograd.float64, requires_grad=True)
    w.grad = nanograd.tensor([3e200, 4e200], nanograd.float64)
    assert nanograd.torch.nn.utils.clip_grad_norm_([w], 1.0).item() == pytest.approx(5e200)
    assert w.grad.tolist() == pytest.approx([0.6, 0.8])
