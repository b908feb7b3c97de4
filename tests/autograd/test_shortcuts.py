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
