"""Try something on a model and leave no trace."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from nanograd.autograd.errors import DTypeError
from nanograd.autograd.observer import unobserved
from nanograd.autograd.random import generator
from nanograd.layer.base import Layer


@contextmanager
def trial(model: Layer) -> Iterator[Layer]:
    """A copy of the model. No observer sees the block, and the random stream is put back."""
    if not isinstance(model, Layer):
        raise DTypeError(f"The first argument must be the model, not a {type(model).__name__}.")
    stream = generator().bit_generator
    saved = stream.state
    try:
        with unobserved():
            yield copy.deepcopy(model)
    finally:
        stream.state = saved
