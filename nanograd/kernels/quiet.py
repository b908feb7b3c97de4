"""Running NumPy without its warnings about overflow and NaN, as the compiled kernels run.

NumPy keeps its error state in a context variable. These functions change it in a copy of the
context, so that not even Ctrl-C at the wrong moment can leave it changed for the caller. Where
NumPy gets its memory is another such variable.
"""

import functools
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

_QUIET = Context()
_SETTINGS: list[tuple[ContextVar[Any], Any]] = []
quiet_context, run_in = _QUIET.copy, Context.run  # looked up once, as every op needs them


def configure(change: Callable[[], object]) -> None:
    """Keep what ``change`` does to NumPy's context variables, for the library's own arithmetic."""
    _QUIET.run(change)
    _SETTINGS[:] = _QUIET.items()


configure(lambda: np.seterr(all="ignore"))


def quietly(function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """``function(*args, **kwargs)``, for the library's own arithmetic."""
    return run_in(quiet_context(), function, *args, **kwargs)


def quiet(function: Callable[..., Result]) -> Callable[..., Result]:
    """A decorator: every call runs :func:`quietly`."""
    return functools.wraps(function)(functools.partial(quietly, function))


def quietly_here(function: Callable[..., Result], *args: Any) -> Result:
    """The same, keeping the caller's other context variables, as a user's code may need them."""
    context = copy_context()
    if not context:
        return run_in(quiet_context(), function, *args)
    for variable, value in _SETTINGS:
        context.run(variable.set, value)
    return context.run(function, *args)
