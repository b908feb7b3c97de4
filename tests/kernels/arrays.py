"""Hypothesis strategies for float32 arrays in every memory layout."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

LAYOUTS = ["plain", "plain", "permuted", "reversed", "gaps", "broadcast", "unaligned", "big-endian"]


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def laid_out(x, layout, rng):
    """A read-only array of x's shape, and of its values too unless it is broadcast."""
    axis = rng.integers(max(x.ndim, 1))
    if layout == "unaligned":
        x = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    elif layout == "big-endian":
        x = x.astype(">f4")
    elif x.ndim == 0 or layout == "plain":
        x = x.copy()
    elif layout == "permuted":
        order = rng.permutation(x.ndim)
        x = x.transpose(order).copy().transpose(np.argsort(order))
    elif layout == "reversed":
        x = np.flip(np.flip(x, axis).copy(), axis)
    elif layout == "gaps":
        x = np.repeat(x, 2, axis)[(slice(None),) * axis + (slice(None, None, 2),)]
    else:
        x = np.broadcast_to(x[(slice(None),) * axis + (slice(1),)], x.shape)
    x.flags.writeable = False
    return x


@st.composite
def arrays(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = np.asarray(rng.standard_normal(shape), np.float32)
    return laid_out(x, draw(st.sampled_from(LAYOUTS)), rng)


#: Lengths on both sides of every vector width and tile size.
sizes = st.one_of(st.integers(0, 9), st.integers(1, 70))
shapes = st.lists(sizes, max_size=4).map(tuple).filter(lambda shape: np.prod(shape) < 40_000)


def assert_fresh(result, *inputs):
    assert type(result) is np.ndarray
    assert result.dtype == np.float32
    assert result.base is None
    assert result.flags.writeable
    assert not any(np.may_share_memory(result, x) for x in inputs)
