"""The hand-written accelerator and the plain Python that it stands in for mean the same."""

import runpy
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from nanograd.autograd.compiled import shortcuts as in_use
from nanograd.autograd.compiled import sources

PLAIN = SimpleNamespace(**runpy.run_path(str(sources.HERE / "shortcuts.py")))
pytestmark = pytest.mark.parametrize("shortcuts", [in_use, PLAIN], ids=["in use", "plain"])


def in_a_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def test_no_thread_sees_the_modes_of_another_even_after_it_has_ended(shortcuts):
    first_observers, seen = [], []
    state = shortcuts.ThreadState(first_observers)
    state.grad_enabled, state.observers = False, ("main",)
    first_observers.append("everywhere")

    def look_and_change():
        seen.append((state.grad_enabled, state.observers))
        state.grad_enabled, state.observers = False, ()

    for _ in range(5):  # the system gives a new thread the ident of one that has ended
        in_a_thread(look_and_change)
    assert seen == [(True, ("everywhere",))] * 5
    assert (state.grad_enabled, state.observers) == (False, ("main",))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
def test_a_number_is_numpys(shortcuts, dtype):
    for value in (0, 7, -0.0, 0.1, 1e-50):
        for ndim in (0, 2):
            ours = shortcuts.number(value, np.dtype(dtype), ndim)
            theirs = np.array(value, dtype, ndmin=ndim)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            assert ours.tobytes() == theirs.tobytes()


def test_shapes_are_compared_whole(shortcuts):
    shapes = [(), (1,), (2,), (2, 1), (2, 3), (3, 2), (0, 3)]
    for own in shapes:
        for value in np.empty(own), SimpleNamespace(shape=own):
            assert [shape for shape in shapes if shortcuts.has_shape(value, shape)] == [own]


def test_shared_tuples_never_stand_in_for_others(shortcuts):
    rng = np.random.default_rng(0)
    for _ in range(3000):
        shapes = tuple(tuple(rng.integers(0, 4, rng.integers(4))) for _ in range(rng.integers(10)))
        flags = [len(shape) > 1 for shape in shapes]
        assert shortcuts.shapes_of([np.empty(shape) for shape in shapes]) == shapes
        assert shortcuts.frozen(flags) == tuple(flags)


@pytest.mark.parametrize("size", [1, 6, 9000])
def test_indices_are_checked_at_both_ends(shortcuts, size):
    for last, fits in (0, True), (4, True), (5, False), (-1, False), (-(2**63), False):
        indices = np.zeros((size, 2), np.int64)
        indices[:, 1], indices[-1, 0] = 99, last
        assert shortcuts.all_below(indices[:, 0], 5) == fits
    assert shortcuts.all_below(indices[:0], 0)
