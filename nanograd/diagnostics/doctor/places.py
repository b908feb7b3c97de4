"""Where in the user's own code something happened."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from pathlib import Path
from types import FrameType
from typing import TypeAlias

#: A file name and a line number.
Place: TypeAlias = tuple[str, int]
NOWHERE: Place = ("", 0)

_PACKAGE = str(Path(__file__).parents[2]) + os.sep
_COMMANDS = _PACKAGE + "app" + os.sep  # `nanograd train` is a user of the library like any other


@functools.lru_cache(256)
def is_ours(filename: str) -> bool:
    return filename.startswith(_PACKAGE) and not filename.startswith(_COMMANDS)


def user_frame() -> FrameType | None:
    """The innermost running function that is not part of the library."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def here() -> Place:
    frame = user_frame()
    return NOWHERE if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def variable_name(value: object) -> str | None:
    """The global variable that holds ``value``. Reading locals would keep them alive."""
    frame = user_frame()
    found = (name for name, each in frame.f_globals.items() if each is value) if frame else ()
    return next((name for name in found if not name.startswith("_")), None)


def location(place: Place) -> str | None:
    """``train.py:12``, relative to the working directory if the file lies under it."""
    return f"{place[0].removeprefix(os.getcwd() + os.sep)}:{place[1]}" if place[1] else None


def source_line(place: Place) -> str | None:
    return linecache.getline(*place).strip() or None
