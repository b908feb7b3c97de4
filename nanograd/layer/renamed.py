"""Errors for the names that PyTorch code asks for and nanograd spells differently."""

import difflib
from collections.abc import Mapping, Sequence
from typing import NoReturn


def refuse(module: str, name: str, renamed: Mapping[str, str], public: Sequence[str]) -> NoReturn:
    """The ``__getattr__`` of a package, which Python calls for a name that it lacks."""
    if name in renamed:
        # `from package import name` would replace an AttributeError's message with its own.
        raise ImportError(f"{module} has no {name}. {renamed[name]}")
    close = difflib.get_close_matches(name, public, 1, 0.8)
    raise AttributeError(
        f"{module} has no {name}." + (f" Did you mean {close[0]}?" if close else "")
    )
