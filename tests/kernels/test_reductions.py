import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nanograd import kernels
from tests.kernels.arrays import arrays, assert_fresh, examples, normal, shapes

NAMES = ["sum", "max", "min"]


def check(name, x, axes, keepdims):
    result = kernels.reduce(name, x, axes, keepdims)
    expected = getattr(x.astype(np.float64), name)(axes, keepdims=keepdims)
    assert_fresh(result, x)
    assert result.shape == expected.shape
    allowed = 1e-6 * np.abs(x).sum(axes, keepdims=keepdims) if name == "sum" else 0
    assert np.all(np.abs(result - expected) <= allowed)


@examples(150)
@given(st.data(), st.sampled_from(NAMES), shapes.flatmap(arrays), st.booleans())
def test_agrees_with_float64(instruction_set, data, name, x, keepdims):
    axes = tuple(axis for axis in range(x.ndim) if data.draw(st.booleans()))
    assume(name == "sum" or all(x.shape[axis] for axis in axes))
    check(name, x, axes, keepdims)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(3, 9001, 1), (2, 4200, 3), (2, 130, 1030)])
def test_axes_that_take_several_passes(instruction_set, name, shape):
    for axes in [(1,), (0, 2), (0, 1, 2)]:
        check(name, normal(*shape), axes, False)


def test_long_sums_keep_their_digits(instruction_set):
    tenths = np.full((1_000_000, 2), 0.1, np.float32)
    np.testing.assert_allclose(kernels.reduce("sum", tenths, (0,), False), 100_000, rtol=1e-5)
    np.testing.assert_allclose(kernels.reduce("sum", tenths, (0, 1), False), 200_000, rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_nan_is_never_lost(instruction_set, name):
    x = np.where(np.eye(75), np.nan, normal(75, 75))
    for axis in (0, 1):
        assert np.isnan(kernels.reduce(name, x, (axis,), False)).all()


def test_the_maximum_of_nothing_is_refused(instruction_set):
    with pytest.raises(ValueError, match=r"empty|zero-size"):
        kernels.reduce("max", normal(3, 0), (1,), False)


@pytest.mark.parametrize("axes", [(2,), (0, 0)])
def test_bad_axes_are_refused(instruction_set, axes):
    with pytest.raises(ValueError, match="ax"):
        kernels.reduce("sum", normal(3, 2), axes, False)


@examples(40)
@given(st.lists(shapes.flatmap(arrays), max_size=3), st.sampled_from([1e-40, 1e-20, 1, 1e37]))
def test_statistics_at_any_scale(instruction_set, inputs, scale):
    inputs = [x if scale == 1 else np.asarray(x * np.float32(scale)) for x in inputs]
    sizes = [np.abs(x.astype(np.float64)) for x in inputs]
    expected = [[np.sum(x**2), x.sum(), x.max(initial=0), 0, 0] for x in sizes]
    np.testing.assert_allclose(kernels.statistics(inputs), np.reshape(expected, (-1, 5)), rtol=2e-6)


def test_statistics_count_what_is_not_finite(instruction_set):
    x = np.full(5001, -2, np.float32)
    x[[0, 1500, 5000]], x[[7, 3000]] = np.nan, [np.inf, -np.inf]
    assert kernels.statistics([x]).tolist() == [[4 * 4996, 2 * 4996, 2, 3, 2]]


def test_the_norm_of_four_million_tenths(instruction_set):
    squares = kernels.statistics([np.full(4_000_000, 0.1, np.float32)])[0, 0]
    assert squares**0.5 == pytest.approx(200, rel=1e-5)
