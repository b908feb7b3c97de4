"""What each thread is doing: whether it records a graph, and who is watching."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable, Generator
from typing import Any

from nanograd.autograd.compiled.shortcuts import ThreadState
from nanograd.errors import ArgumentError

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]


#: The observers that a thread starts with, when it first uses the library.
in_new_threads: list[Any] = []
#: This thread's ``grad_enabled``, and its ``observers``, each an Observer of observer.py.
state = ThreadState(in_new_threads)
#: Held while adding to ``.grad``, as a kernel lets other threads run in the middle of a sum.
adding_gradients = threading.RLock()


class _GradMode:
    """A context manager and decorator that holds the grad mode at one value."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.earlier: dict[int, list[Any]] = {}  # by thread, so that threads can share one

    def previous(self) -> list[Any]:
        return self.earlier.setdefault(threading.get_ident(), [])

    def __enter__(self) -> None:
        self.previous().append(state.grad_enabled)
        state.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        state.grad_enabled = self.previous().pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(function) or inspect.isasyncgenfunction(function):
            raise ArgumentError(
                f"A grad mode decorates a function, a generator or a coroutine, not {function!r}. "
                "Use `with ng.no_grad():`, or `with ng.set_grad_enabled(mode):` for a choice."
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self.step_through(function(*args, **kwargs)))

        async def wait(*args: Any, **kwargs: Any) -> Any:
            return await self.step_through(function(*args, **kwargs))

        if inspect.isgeneratorfunction(function):
            return functools.wraps(function)(generate)
        return functools.wraps(function)(wait if inspect.iscoroutinefunction(function) else call)

    @types.coroutine
    def step_through(self, generator: Any) -> Generator[Any, Any, Any]:
        """Run a generator in this mode. Between its yields the caller runs, in its own mode."""
        resume, message = generator.send, None
        while True:
            try:
                with self:
                    item = resume(message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield item)
            except BaseException as error:  # from throw(), or the GeneratorExit of close()
                resume, message = generator.throw, error


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record no graph inside a ``with`` block or a decorated function, in this thread.

    >>> w = ng.ones(2, requires_grad=True)
    >>> with ng.no_grad():
    ...     (w * 2).requires_grad
    False
    """
    return _GradMode(False) if function is None else _GradMode(False)(function)


def enable_grad(orig_func: Callable[..., Any] | None = None) -> Any:
    """Record the graph again inside :func:`no_grad`."""
    return _GradMode(True) if orig_func is None else _GradMode(True)(orig_func)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """:func:`no_grad`, or with ``mode=False`` :func:`enable_grad`."""
    return no_grad(mode) if callable(mode) else _GradMode(not mode)


class set_grad_enabled:
    """Switch recording on or off: from now on, or only in a ``with`` or a decorated function."""

    def __init__(self, mode: bool) -> None:
        self.mode, self.previous = bool(mode), state.grad_enabled
        state.grad_enabled = self.mode

    def __enter__(self) -> None:
        state.grad_enabled = self.mode

    def __exit__(self, *exception: object) -> None:
        state.grad_enabled = self.previous

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        state.grad_enabled = self.previous  # defining a function switches nothing
        return _GradMode(self.mode)(function)


def is_grad_enabled() -> bool:
    """Whether ops in this thread record a graph."""
    return state.grad_enabled
