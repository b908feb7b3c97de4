import math
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import nanograd as ng
from nanograd.diagnostics import (
    GradientMonitor,
    GradientWarning,
    NonFiniteError,
    check_gradient_health,
    clip_gradients,
    gradient_norm,
    gradient_report,
    gradient_stats,
    has_exploding_gradients,
    has_vanishing_gradients,
    suggest_learning_rate,
)
from nanograd.layer import Dense, ReLU, Sequential, value_and_grad

NAN, INF = math.nan, math.inf


def with_gradients(*gradients, dtype=ng.float32):
    parameters = [ng.zeros(np.shape(g), dtype=dtype, requires_grad=True) for g in gradients]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    return parameters


def names(summaries):
    return [each.name for each in summaries]


def loss_of(model):
    return ng.mse_loss(model(ng.ones(2, 3)), ng.full((2, 1), 5.0))


@pytest.fixture
def model():
    model = Sequential(Dense(3, 8, name="hidden"), ReLU(), Sequential(Dense(8, 1)))
    loss_of(model).backward()
    return model


finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
gradient_lists = st.lists(
    arrays(np.float32, array_shapes(min_dims=0, max_side=7), elements=finite),
    min_size=1,
    max_size=3,
)


@given(gradient_lists)
def test_statistics_agree_with_float64(gradients):
    stats = gradient_stats(with_gradients(*gradients))
    flat = [np.abs(g.ravel(), dtype=float) for g in gradients]
    for found, g in zip(stats.parameters, flat, strict=True):
        np.testing.assert_allclose(
            [found.l2_norm, found.inf_norm, found.mean_abs, found.size],
            [np.linalg.norm(g), g.max(), g.mean(), g.size],
            rtol=1e-5,
        )
    whole = np.concatenate(flat)
    np.testing.assert_allclose(stats.global_l2_norm, np.linalg.norm(whole), rtol=1e-5)
    assert stats.global_inf_norm == whole.max()


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_float64_neither_overflows_nor_underflows(scale):
    stats = gradient_stats(with_gradients([3 * scale, 4 * scale], dtype=ng.float64))
    assert stats.global_l2_norm / scale == pytest.approx(5)
    assert stats.layers[0].mean_abs / scale == pytest.approx(3.5)


def test_layers_go_by_name_or_path_and_cover_their_parameters(model):
    stats = gradient_stats(model)
    assert names(stats.layers) == ["hidden", "2.0"]
    assert names(stats.parameters) == [name for name, _ in model.named_parameters()]
    g = np.abs(np.append(model[0].weight.grad, model[0].bias.grad))
    first = stats.layers[0]
    assert [first.l2_norm, first.inf_norm, first.mean_abs, first.size] == pytest.approx(
        [np.linalg.norm(g), g.max(), g.mean(), 32]
    )


@pytest.mark.parametrize(
    "source",
    [
        lambda model: model.parameters(),
        lambda model: iter(model.parameters()),
        lambda model: model.parameters() * 2,
        lambda model: model.named_parameters(),
        lambda model: dict(model.named_parameters()),
        lambda model: [model[0], model[2]],
        lambda model: value_and_grad(model, loss_of)(model)[1],
    ],
)
def test_every_kind_of_source_gives_the_same_layers(model, source):
    expected = [layer.l2_norm for layer in gradient_stats(model).layers]
    assert [layer.l2_norm for layer in gradient_stats(source(model)).layers] == expected


def test_repeated_names_stay_apart_and_shared_weights_count_once():
    model = Sequential(Dense(3, 3, name="fc"), Dense(3, 3, name="fc"), Dense(3, 1))
    model[1].weight = model[0].weight
    loss_of(model).backward()
    layers = gradient_stats(model).layers
    assert [(each.name, each.size) for each in layers] == [("fc (0)", 12), ("fc (1)", 3), ("2", 4)]


def test_unreached_parameters_are_listed_and_frozen_ones_are_not(model):
    model.zero_grad()
    model[0].requires_grad_(False)
    model.spare = ng.layer.Parameter(1.0)
    loss_of(model).backward()
    assert names(gradient_stats(model).layers) == ["2.0"]
    assert "No gradient: spare\n" in gradient_report(model)


@pytest.mark.parametrize(
    "ask",
    [
        gradient_norm,
        check_gradient_health,
        has_vanishing_gradients,
        clip_gradients,
        gradient_report,
        lambda source: GradientMonitor().record_step(0, source),
    ],
)
def test_asking_before_backward_says_so(ask):
    layer = Dense(2, 2)
    for source in layer, layer.parameters(), dict(layer.named_parameters()), [], {}:
        with pytest.raises(ng.GraphError, match=r"no gradients.*backward"):
            ask(source)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: gradient_norm(m.parameters), r"model.parameters\(\)"),
        (lambda m: gradient_norm(m.state_dict()), "ndarray"),
        (lambda m: gradient_norm([p.grad for p in m.parameters()]), "rather than their .grad"),
        (lambda m: gradient_norm(m, 3), "norm_type"),
        (lambda m: has_exploding_gradients(m, NAN), "threshold"),
        (lambda m: check_gradient_health(m, 1e-7, 10), "between them"),
        (lambda m: suggest_learning_rate(0.1, NAN), "non-finite"),
        (lambda m: GradientMonitor(history_size=0), "history_size"),
        (lambda m: GradientMonitor().record_step(m, 0), r"record_step\(step, model\)"),
        (lambda m: GradientMonitor().diagnose(), "No step"),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises(ng.NanogradError, match=message):
        call(model)


@pytest.mark.parametrize(
    ("gradients", "issues"),
    [
        ([[6], [8]], []),
        ([[6], [8.1]], ["exploding"]),
        ([[3e38], [3e38]], ["exploding"]),
        ([[1e-8], [1e-8]], ["vanishing"]),
        ([[0], [0]], ["vanishing"]),
        ([[1], [0.002]], []),
        ([[1], [0.0009]], ["imbalance"]),
        ([[20], [0]], ["exploding", "imbalance"]),
        ([[1], []], []),
        ([[[1, 1]], [0]], []),  # a bias before batch norm gets no gradient
        ([[1], [NAN]], ["non-finite"]),
        ([[NAN], [1e20]], ["non-finite"]),
        ([[0], [-INF]], ["non-finite"]),
    ],
)
def test_issues(gradients, issues):
    health = check_gradient_health(with_gradients(*gradients), warn=False)
    assert (health.issues, health.healthy) == (issues, not issues)
    assert all(issue in str(health) for issue in issues)


@pytest.mark.parametrize("gradients", [([NAN], [INF]), ([INF], [NAN]), ([1, NAN], [2])])
@pytest.mark.parametrize("norm_type", [2, INF])
def test_a_nan_is_never_lost(gradients, norm_type):
    source = with_gradients(*gradients)
    assert math.isnan(gradient_norm(source, norm_type))
    assert has_exploding_gradients(source, INF, norm_type)
    assert not has_vanishing_gradients(source, INF, norm_type)
    assert "non-finite (1 NaN" in gradient_report(source)


def test_the_two_checks_take_a_norm_type():
    source = with_gradients([3, 4])
    assert has_exploding_gradients(source, 4.5) and not has_exploding_gradients(source, 4.5, INF)
    assert has_vanishing_gradients(source, 4.5, INF) and not has_vanishing_gradients(source, 4.5)


def test_only_warn_warns_and_nothing_prints(capsys):
    source = with_gradients([100])
    with pytest.warns(GradientWarning, match="exploding.*100") as caught:
        check_gradient_health(source)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        check_gradient_health(source, warn=False)
        GradientMonitor().record_step(0, source)
        gradient_report(source)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("norm", "factor"),
    [(11, 0.1), (10, 0.5), (5.1, 0.5), (5, 1), (1e-4, 1), (9e-5, 2), (1e-6, 2), (0, 10)],
)
def test_suggested_rates(norm, factor):
    assert suggest_learning_rate(0.3, norm) == 0.3 * factor


@pytest.mark.parametrize(
    ("gradient", "limit", "norm_type", "norm", "expected"),
    [
        ([3e20, 4e20], 1, 2, 5e20, [0.6, 0.8]),
        ([2.4e38, 3.2e38], 1e-20, 2, 4e38, [0.6e-20, 0.8e-20]),
        ([3e-30, 4e-30], 1e-30, 2, 5e-30, [0.6e-30, 0.8e-30]),
        ([3, -4], 1, INF, 4, [0.75, -1]),
        ([3, 4], 5, 2, 5, [3, 4]),
        ([3, 4], INF, 2, 5, [3, 4]),
        ([3, 4], 0, 2, 5, [0, 0]),
        ([0, 0], 0, 2, 0, [0, 0]),
    ],
)
def test_clipping(gradient, limit, norm_type, norm, expected):
    (w,) = with_gradients(gradient)
    np.testing.assert_allclose(clip_gradients([w], limit, norm_type), norm, rtol=1e-6)
    np.testing.assert_allclose(w.grad, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("last", "limit", "error"),
    [
        (NAN, 1, NonFiniteError),
        (INF, 1, NonFiniteError),
        (1, -1, ng.RangeError),
        (1, NAN, ng.RangeError),
    ],
)
def test_a_refused_clip_changes_nothing(last, limit, error):
    source = with_gradients([30], [last])
    with pytest.raises(error):
        clip_gradients(source, limit)
    np.testing.assert_array_equal([w.grad.item() for w in source], [30, last])


def test_gradients_that_share_an_array_are_each_clipped_once():
    a, b = ng.zeros(2, requires_grad=True), ng.zeros(2, requires_grad=True)
    ((a + b) * 3).sum().backward()
    before = a.grad.numpy()
    assert clip_gradients([a, b, a], 1) == pytest.approx(6)
    assert a.grad.tolist() == b.grad.tolist() == [0.5, 0.5] and before.tolist() == [3, 3]


def test_a_gradient_dict_is_clipped_and_grad_is_left_alone(model):
    norm, grads = gradient_norm(model), value_and_grad(model, loss_of)(model)[1]
    assert clip_gradients(grads, 0.1) == norm == gradient_norm(model)
    assert gradient_norm(grads) == pytest.approx(0.1)


def test_clipping_scales_the_graph_of_a_tracked_gradient():
    w = ng.tensor(2.0, requires_grad=True)
    (w * w).backward(create_graph=True)
    clip_gradients(w, 1)
    assert (w.grad.item(), ng.grad(w.grad, w)[0].item()) == (1, 0.5)


def test_clipping_agrees_with_pytorch(model):
    torch = pytest.importorskip("torch")
    theirs = [torch.zeros(p.shape, requires_grad=True) for p in model.parameters()]
    for t, p in zip(theirs, model.parameters(), strict=True):
        t.grad = torch.tensor(p.grad.tolist())
    assert clip_gradients(model, 0.5) == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, 0.5))
    for t, p in zip(theirs, model.parameters(), strict=True):
        np.testing.assert_allclose(p.grad, t.grad, rtol=1e-5)


def monitored(norms, **settings):
    monitor = GradientMonitor(**settings)
    for step, norm in enumerate(norms):
        monitor.record_step(step, with_gradients([norm]))
    return monitor


def test_early_trouble_is_counted_and_advised_on_after_it_leaves_the_history():
    monitor = monitored([50, 70, NAN, 0, 1, 1, 2, 4], history_size=3)
    found = monitor.diagnose()
    assert [record.step for record in monitor.history] == [5, 6, 7]
    assert (found.total_steps, found.unhealthy_steps, found.warning_count) == (8, 4, 4)
    assert (found.min_gradient_norm, found.max_gradient_norm) == (1, 4)
    assert (found.mean_gradient_norm, found.gradient_stability) == (7 / 3, 0.25)
    exploding, non_finite, vanishing = found.recommendations
    assert "2 of 8 steps, first at step 0 (norm 50) and last at step 1" in exploding
    assert "clip_gradients" in exploding and "detect_anomaly" in non_finite and "dead" in vanishing


def test_a_step_with_two_issues_is_two_warnings():
    monitor = GradientMonitor()
    monitor.record_step(0, with_gradients([20], [0]))
    assert (monitor.diagnose().unhealthy_steps, monitor.diagnose().warning_count) == (1, 2)


def test_healthy_flat_and_nan_histories():
    assert monitored([1, 2]).diagnose().recommendations == []
    assert monitored([0, 0]).diagnose().gradient_stability == 1
    assert math.isnan(monitored([1, NAN, 2]).diagnose().max_gradient_norm)


def test_memory_is_bounded_when_every_step_is_unhealthy():
    monitor, source, held = GradientMonitor(history_size=10), with_gradients([99]), []
    tracemalloc.start()
    for step in range(1500):
        monitor.record_step(step, source, loss=source[0].sum())
        if step in (499, 1499):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 8000
