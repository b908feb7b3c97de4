"""Find the compiled kernels for an instruction set and gather them in one namespace."""

import importlib
import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

HERE = os.path.dirname(__file__)
NAMES = ("avx512", "avx2", "baseline", "numpy")
NOT_BUILT = (
    "nanograd's kernels are not compiled. In the folder that holds setup.py, run\n"
    "    python -m pip install -e .\n"
    "With no C compiler, set the environment variable NANOGRAD_KERNELS=numpy to run, "
    "more slowly, on NumPy."
)


@cache
def runtime() -> Any:
    """The extension that holds the thread count and the memory pool."""
    try:
        return importlib.import_module("nanograd.kernels.runtime")
    except ModuleNotFoundError:
        raise ImportError(NOT_BUILT) from None


def available() -> list[str]:
    """Names of the kernels that are built and that this processor can run, fastest first.

    >>> ng.kernels.available()[-1]
    'numpy'
    """
    try:
        supported = runtime().instruction_sets()
    except ImportError:
        supported = []
    return [name for name in supported if os.path.isdir(_folder(name))] + ["numpy"]


def choose() -> str:
    """The kernels that ``NANOGRAD_KERNELS`` names, or else the fastest compiled ones."""
    name = os.environ.get("NANOGRAD_KERNELS")
    if name == "numpy":
        return name
    if name and name not in NAMES:
        raise ImportError(f"NANOGRAD_KERNELS is {name!r}. Unset it, or use {', '.join(NAMES)}.")
    runtime()
    usable = available()
    if usable == ["numpy"]:
        raise ImportError(NOT_BUILT)
    if name and name not in usable:
        supported = name in runtime().instruction_sets()
        cause = "those kernels were not built" if supported else "this processor cannot run them"
        raise ImportError(
            f"NANOGRAD_KERNELS asks for {name} kernels, but {cause}. "
            f"Unset it, or use {', '.join(usable)}."
        )
    return name or usable[0]


@cache
def load(name: str) -> Any:
    """Every compiled kernel of one instruction set as a module, or None for ``"numpy"``."""
    if name == "numpy":
        return None
    sources = [file.removesuffix(".pyx") for file in os.listdir(HERE) if file.endswith(".pyx")]
    families = [f"nanograd.kernels.{family}" for family in sorted(sources) if family != "runtime"]
    kernels = ModuleType(f"nanograd.kernels.{name}")
    # The families import each other by one name whatever the instruction set, so the package
    # looks in this set's folder while they load, and forgets them afterwards.
    package = sys.modules["nanograd.kernels"]
    package.__path__.insert(0, _folder(name))
    try:
        for family in families:
            members = vars(importlib.import_module(family))
            vars(kernels).update({key: members[key] for key in members if key[0] != "_"})
    except ModuleNotFoundError:
        raise ImportError(NOT_BUILT) from None
    finally:
        package.__path__.pop(0)
        for family in families:
            if sys.modules.pop(family, None):
                delattr(package, family.rpartition(".")[2])
    return kernels


def _folder(name: str) -> str:
    return os.path.join(HERE, "built", name)
