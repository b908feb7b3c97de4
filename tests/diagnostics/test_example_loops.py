"""Whole training loops that use the diagnostics, each over several seeds."""

from itertools import pairwise

import numpy as np
import pytest

import nanograd as ng
from nanograd import diagnostics as d
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import SGD, Adam


@pytest.fixture(autouse=True, params=range(3))
def seed(request, seeded):
    ng.manual_seed(request.param)


def mlp(*widths, names=(None,) * 4):
    layers = [Dense(a, b, name=name) for (a, b), name in zip(pairwise(widths), names, strict=False)]
    return Sequential(*[each for layer in layers for each in (layer, ReLU())][:-1])


def backward(model, x, target):
    loss = 0.5 * ng.mse_loss(model(x), [target])
    model.zero_grad()
    loss.backward()
    return loss.item()


def test_basic_monitoring():
    model, monitor, norms = mlp(10, 20, 10, 1), d.GradientMonitor(10, 1e-7), []
    optimizer = Adam(model.parameters(), lr=0.01)
    for step in range(20):
        backward(model, ng.ones(10), 5.0)
        monitor.record_step(step, model)
        norms.append(np.linalg.norm(np.concatenate([np.ravel(p.grad) for p in model.parameters()])))
        optimizer.step()
    found = monitor.diagnose()
    assert found.total_steps == 20 and found.mean_gradient_norm == pytest.approx(np.mean(norms))
    assert found.unhealthy_steps == sum(norm > 10 for norm in norms) > 0
    assert found.recommendations[0].startswith("Exploding")


def test_clipping_bounds_every_recorded_norm():
    model, monitor, x = mlp(5, 10, 1), d.GradientMonitor(), ng.arange(1.0, 6.0)
    optimizer, losses, issues = SGD(model.parameters(), lr=0.1), [], []
    for step in range(30):
        losses.append(backward(model, x, 10.0))
        issues += d.check_gradient_health(model, warn=False).issues
        d.clip_gradients(model, 1)
        monitor.record_step(step, model)
        optimizer.step()
    found = monitor.diagnose()
    assert "exploding" in issues and found.warning_count == 0
    assert found.max_gradient_norm == pytest.approx(1)
    assert max(losses) == losses[0] > 20 * losses[-1]


def test_the_adaptive_rate_comes_down_from_one():
    model, rates = mlp(3, 10, 1), []
    optimizer = SGD(model.parameters(), lr=1.0)
    for _ in range(10):
        for x, target in zip(ng.eye(3), [1.0, 2.0, 3.0], strict=True):
            backward(model, x, target)
            norm = d.gradient_norm(model)
            optimizer.lr *= 0.5 if norm > 5 else 1.5 if norm < 1e-5 else 1
            assert d.clip_gradients(model, 5) == norm and d.gradient_norm(model) < 5.0001
            optimizer.step()
            rates.append(optimizer.lr)
    assert min(rates) < 1


def test_layerwise_analysis():
    names = ["L1", "L2", "L3", "Output"]
    model = mlp(10, 20, 20, 10, 1, names=names)
    optimizer = Adam(model.parameters(), lr=0.01)
    for _ in range(5):
        backward(model, ng.full((10,), 0.5), 5.0)
        optimizer.step()
    stats = d.gradient_stats(model)
    norms = [layer.l2_norm for layer in stats.layers]
    assert [layer.name for layer in stats.layers] == names
    assert [layer.size for layer in stats.layers] == [220, 420, 210, 11]
    assert stats.global_l2_norm == pytest.approx(np.linalg.norm(norms))
    assert stats.layer_ratio == max(norms) / min(norms) > 1


def test_complete_monitored_training():
    model, monitor = mlp(4, 16, 8, 1), d.GradientMonitor(5, 1e-6, history_size=50)
    optimizer, losses = Adam(model.parameters(), lr=0.01), []
    samples = {"0000": 0.0, "1000": 1.0, "0100": 1.0, "1100": 0.0, "0010": 2.0, "0001": 3.0}
    for step, (bits, target) in enumerate([*samples.items()] * 50):
        losses.append(backward(model, [float(bit) for bit in bits], target))
        if not monitor.record_step(step, model).healthy:
            d.clip_gradients(model, 5)
        optimizer.step()
    assert monitor.diagnose().total_steps == 300 and len(monitor.history) == 50
    assert np.mean(losses[-6:]) < 0.1 * np.mean(losses[:6])
    assert d.gradient_report(model, "Final State").startswith("Gradient report: Final State\n")


def test_hunting_a_nan():
    model = mlp(2, 4, 1)
    with pytest.raises(ng.AnomalyError, match="distance = "), ng.detect_anomaly():
        outputs = model(ng.ones(2)), model(ng.ones(2))
        distance = ((outputs[0] - outputs[1]) ** 2).sum().sqrt()
        distance.backward()
    assert all(parameter.grad is None for parameter in model.parameters())
