"""The arrays that rows refer to by name."""

import numpy as np

_rng = np.random.default_rng(7)


def normal(*shape):
    return np.asarray(_rng.standard_normal(shape))


def uniform(low, high, *shape):
    return _rng.uniform(low, high, shape)


INPUTS = {
    # Floating: these get gradients.
    "s": np.array(0.7),
    "u": normal(3),
    "v": normal(4),
    "w": normal(4),
    "x": normal(3, 4),
    "y": normal(3, 4),
    "column": normal(3, 1),
    "matrix": normal(4, 5),
    "square": normal(4, 4),
    "cube": normal(2, 3, 4),
    "cube2": normal(2, 4, 5),
    "deep": normal(3, 1, 2, 4),
    "positive": uniform(0.5, 2, 3, 4),
    "scale": uniform(0.5, 2, 4),
    "p": uniform(0.1, 0.9, 3, 4),
    "q": uniform(0.1, 0.9, 3, 4),
    "nothing": normal(0, 4),
    "signal": normal(2, 4, 9),
    "images": normal(2, 4, 7, 6),
    "filters": normal(6, 4, 3, 2) / 4,
    "grouped": normal(4, 2, 3, 3) / 4,
    "bias": normal(6),
    "ties": np.array([[1.0, 0, 1, -1], [0, 0, 0, 0], [2, -1, -1, 0.5]]),
    "extreme": np.array([-120.0, -30, 0.5, 30, 120]),
    "special": np.array([-np.inf, -1, 0, 2, np.inf, np.nan]),
    # Capitals: floating, with no gradient.
    "WEIGHTS": np.array([0.5, 2, 1, 1.25]),
    # Integers and booleans.
    "n": np.array([[3, -7, 0, 5], [2, 2, -1, 9], [-4, 6, 1, 8]]),
    "m": np.array([2, -3, 4, 1]),
    "labels": np.array([2, 0, 3]),
    "ignored": np.array([2, -100, 3]),
    "repeats": np.array([2, 0, 2, 2]),
    "index": np.array([[3, 0], [1, 1], [2, 3]]),
    "distinct": np.array([[3, 0], [1, 2], [2, 3]]),
    "pixels": _rng.integers(0, 4, (2, 7, 6)),
    "mask": np.array([[1, 0, 0, 1], [0, 1, 1, 1], [1, 1, 0, 0]], bool),
    "rows": np.array([True, False, True]),
}
