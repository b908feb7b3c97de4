import numpy as np
import pytest

from tests.kernels.arrays import normal

SHAPES = [(), (0, 3), (5,), (33, 17), (256,), (3, 4, 50)]


def sgd(w, g, state, step, momentum, dampening, nesterov, decay):
    g = g + decay * w
    if momentum:
        state[0] = momentum * state[0] + (1 - dampening) * g
        g = g + momentum * state[0] if nesterov else state[0]
    return w - 0.1 * g


def adam(w, g, state, step, decay, decoupled):
    w, g = (w * (1 - 0.1 * decay), g) if decoupled else (w, g + decay * w)
    state[:2] = 0.9 * state[0] + 0.1 * g, 0.999 * state[1] + 0.001 * g**2
    return w - 0.1 * state[0] / (1 - 0.9**step) / (np.sqrt(state[1] / (1 - 0.999**step)) + 1e-3)


def rmsprop(w, g, state, step, centered, momentum, decay):
    g = g + decay * w
    state[:2] = 0.9 * state[0] + 0.1 * g**2, 0.9 * state[1] + 0.1 * g
    state[2] = momentum * state[2] + g / (np.sqrt(state[0] - centered * state[1] ** 2) + 1e-3)
    return w - 0.1 * state[2]


def adagrad(w, g, state, step, lr_decay, decay):
    g = g + decay * w
    state[0] = state[0] + g**2
    return w - 0.1 / (1 + (step - 1) * lr_decay) * g / (np.sqrt(state[0]) + 1e-3)


def adadelta(w, g, state, step, decay):
    g = g + decay * w
    state[0] = 0.9 * state[0] + 0.1 * g**2
    change = g * np.sqrt(state[1] + 1e-3) / np.sqrt(state[0] + 1e-3)
    state[1] = 0.9 * state[1] + 0.1 * change**2
    return w - 0.1 * change


def run_kernel(compiled, rule, w, g, state, steps, *options):
    if rule is sgd:
        compiled.sgd_update(w, g, state[0] if options[0] else None, 0.1, *options)
    elif rule is adam:
        compiled.adam_update(w, g, state[0], state[1], steps, 0.1, 0.9, 0.999, 1e-3, *options)
    elif rule is adadelta:
        compiled.adadelta_update(w, g, state[0], state[1], 0.1, 0.9, 1e-3, *options)
    elif rule is adagrad:
        compiled.adagrad_update(w, g, state[0], steps, 0.1, options[0], 1e-3, options[1])
    else:
        centered, momentum, decay = options
        extra = state[1] if centered else None, state[2] if momentum else None
        compiled.rmsprop_update(w, g, state[0], *extra, 0.1, 0.9, 1e-3, decay, momentum)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (sgd, (0, 0, False, 0)),
        (sgd, (0.9, 0.2, False, 0.1)),
        (sgd, (0.9, 0, True, 0)),
        (adam, (0, False)),
        (adam, (0.1, False)),
        (adam, (0.1, True)),
        (rmsprop, (False, 0, 0)),
        (rmsprop, (True, 0.5, 0.1)),
        (adagrad, (0.3, 0.1)),
        (adadelta, (0.1,)),
    ],
)
def test_agrees_with_float64(compiled, rule, options):
    weights = [normal(*shape) for shape in SHAPES]
    state = [[np.zeros_like(w) for w in weights] for _ in range(3)]
    expected, expected_state = [w.astype(float) for w in weights], [[0, 0, 0] for _ in weights]
    for step in range(1, 6):
        grads = [normal(*shape[::-1], seed=step).T for shape in SHAPES]
        steps = [step + i for i in range(len(SHAPES))]
        run_kernel(compiled, rule, weights, grads, state, steps, *options)
        for i, g in enumerate(grads):
            expected[i] = rule(expected[i], g.astype(float), expected_state[i], steps[i], *options)
            np.testing.assert_allclose(weights[i], expected[i], rtol=1e-5, atol=1e-5)


def test_a_decaying_moment_reaches_zero_and_the_denormal_mode_is_untouched(compiled):
    w, mean, square = np.zeros((3, 19), np.float32)
    for step in range(1, 2000):
        g = np.full(19, 1e-3 * (step == 1), np.float32)
        compiled.adam_update([w], [g], [mean], [square], [step], 1e-3, 0.9, 0.9, 1e-8, 0, False)
    assert not mean.any()
    assert not square.any()
    assert np.float32(1e-38) * np.float32(0.01) > 0


def test_a_nan_gradient_reaches_the_weight(compiled):
    for rule, options in [(sgd, (0.9, 0, 0, 0)), (adam, (0, 0)), (rmsprop, (1, 0.5, 0))]:
        w, state = [normal(3)], [[np.zeros(3, np.float32)] for _ in range(3)]
        run_kernel(compiled, rule, w, [np.float32([1, np.nan, 1])], state, [1], *options)
        assert np.isnan(w[0]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "last",
    [normal(3, 2), normal(3, 2).T, np.ones((2, 3)), np.broadcast_to(normal(2, 3), (2, 3)), None],
    ids=["shape", "strides", "dtype", "read-only", "none"],
)
def test_a_bad_parameter_stops_the_whole_update(compiled, last):
    first = normal(4)
    with pytest.raises((ValueError, TypeError), match=r"parameter 1|None"):
        compiled.sgd_update([first, last], [normal(4), normal(2, 3)], None, 0.1, 0, 0, False, 0)
    np.testing.assert_array_equal(first, normal(4))


def test_lists_of_different_lengths_are_refused(compiled):
    with pytest.raises(ValueError, match="1 parameters, but a list of 0"):
        compiled.sgd_update([normal(4)], [normal(4)], [], 0.1, 0.9, 0, False, 0)
