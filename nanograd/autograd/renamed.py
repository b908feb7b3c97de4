"""Errors for the names that PyTorch code asks for and nanograd spells differently."""

import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn


def refuse(module: str, name: str, renamed: Mapping[str, str], public: Sequence[str]) -> NoReturn:
    """The ``__getattr__`` of a package, which Python calls for a name that it lacks."""
    import difflib

    close = difflib.get_close_matches(name, public, 1, 0.8)
    hint = renamed.get(name) or (close and f"Did you mean {close[0]}?")
    # `from package import name` would replace an AttributeError's message with its own.
    if name in renamed and sys._getframe(2).f_code.co_name == "_handle_fromlist":
        raise ImportError(f"{module} has no {name}. {hint}")
    raise AttributeError(f"{module} has no {name}. {hint or ''}".strip())
