"""Importing the compiled engine, in such a way that its source can still be read and debugged."""

import importlib
import os
import sys
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    ModuleSpec,
    SourceFileLoader,
)
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numpy import ndarray

from nanograd.autograd.compiled import sources

#: The calls at which a debugger is led into the plain Python.
ENTRANCES = ("Op.apply", "Tensor.backward", "chain_rule", "run_in_order")

_FOLDER = sources.HERE / sources.folder()
_MODULES = {f"nanograd.{module}": module for module in sources.MODULES}
_classes: dict[str, type] = {"ndarray": ndarray}
_plain: dict[int, FunctionType] = {}  # for each compiled function, by id


def _extension(module: str) -> Path:
    return _FOLDER / (module.rpartition(".")[2] + EXTENSION_SUFFIXES[0])


def why_not_compiled() -> str | None:
    """The reason that the engine runs as plain Python, if it does."""
    choice = os.environ.get("NANOGRAD_ENGINE")
    if choice == "python":
        return "NANOGRAD_ENGINE=python"
    if choice:
        raise ImportError(f"NANOGRAD_ENGINE is {choice!r}. Unset it, or use python.")
    if not all(_extension(module).exists() for module in sources.MODULES):
        return "it has not been built from these sources"
    return None


class Loader(ExtensionFileLoader):
    """Finds and loads the compiled form of each of the engine's files."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        file = str(_extension(_MODULES[name]))
        return ModuleSpec(name, cls(name, file), origin=file)

    def source(self) -> SourceFileLoader:
        return SourceFileLoader(self.name, str(sources.source(_MODULES[self.name])))

    def get_source(self, name: str) -> Any:  # for the lines of a traceback
        return self.source().get_source(name)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.__file__ = self.source().path
        names: dict[str, Any] = {}  # the globals of the plain functions, which call each other
        _add_plain_functions(module, self.source().get_code(self.name), names)
        names.update(_classes)  # a compiled module does not list the structs that it imports
        names.update({name: _plain.get(id(value), value) for name, value in vars(module).items()})


def _add_plain_functions(owner: Any, body: Any, names: dict[str, Any]) -> None:
    """Give each function of a module or class a plain twin, where ``inspect`` looks for one."""
    for code in body.co_consts:
        if not isinstance(code, CodeType) or code.co_name not in vars(owner):
            continue
        member = vars(owner)[code.co_name]
        if isinstance(member, type):
            _classes[code.co_name] = member
            if "__dict__" in dir(member):  # a C struct takes no new attribute
                member.__firstlineno__ = code.co_firstlineno  # type: ignore[attr-defined]
            _add_plain_functions(member, code, names)
            continue
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if code.co_freevars or not hasattr(function, "__code__"):
            continue
        twin = _plain[id(function)] = FunctionType(code, names, None, function.__defaults__)
        twin.__kwdefaults__ = function.__kwdefaults__
        twin.__annotations__ = function.__annotations__
        function.__wrapped__ = twin
        if code.co_qualname in ENTRANCES:
            shortcuts = importlib.import_module("nanograd.autograd.compiled.shortcuts")
            entrance = shortcuts.either(function, twin)
            setattr(owner, code.co_name, entrance if member is function else classmethod(entrance))


if why_not_compiled() is None:
    sys.meta_path.insert(0, Loader)
