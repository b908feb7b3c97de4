"""Options that PyTorch gives to many functions, and nanograd to few or none."""

import inspect
from collections.abc import Callable
from typing import Any

P = inspect.Parameter


def extending(native: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """Describe ``call``, which passes its arguments on, as ``native`` plus its own keywords."""
    theirs = inspect.signature(native).parameters
    own = inspect.signature(call).parameters.values()
    added = [each for each in own if each.kind is P.KEYWORD_ONLY and each.name not in theirs]
    vars(call)["__signature__"] = inspect.Signature([*theirs.values(), *added])
    call.__doc__ = native.__doc__
    return call


def with_inplace(native: Callable[..., Any], always: bool = False) -> Callable[..., Any]:
    """``native``, with the option to write the result into its input."""

    def call(x: Any, *args: Any, inplace: bool = always, **kwargs: Any) -> Any:
        y = native(x, *args, **kwargs)
        return x._take(y) if inplace and y is not x else y

    return extending(native, call)
