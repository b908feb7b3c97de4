"""One run of a learner's file: what it may import, what it prints, and how it fails."""

from __future__ import annotations

import functools
import hashlib
import io
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from nanograd.course.catalogue import Assignment
from nanograd.course.results import Failure, Result

FRAMEWORKS = {"nanograd", "torch", "jax", "tensorflow", "keras", "autograd", "sklearn"}
FRAMEWORKS |= {"micrograd", "tinygrad", "mygrad"}
SECONDS = 5  # for one small example


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Borrowed(ImportError):
    """The learner's code asked a framework to do the work."""


@dataclass
class Attempt:
    assignment: Assignment
    folder: Path
    scratch: Path
    result: Result
    hints: int = 0
    #: Told what is about to run, and for how long it may, in case it never comes back.
    announce: Callable[[Failure, float], None] = lambda running, seconds: None

    @property
    def path(self) -> Path:
        return self.folder / self.assignment.file

    @property
    def seed(self) -> int:
        """The same file always gets the same examples, and one that lists their answers others."""
        return int.from_bytes(hashlib.sha256(self.path.read_bytes()).digest()[:4])

    @contextmanager
    def running(self, task: str, code: str, seconds: float = SECONDS) -> Iterator[Failure]:
        """Run the learner's code. Any error becomes ``Failed``, with the yielded failure."""
        failure, output = Failure(task, code), Tail()
        self.announce(failure, seconds)
        try:
            with redirect_stdout(output), redirect_stderr(output), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # an overflow shows in the result
                yield failure
        except (Exception, SystemExit) as error:
            self._explain(error, failure)
            raise Failed(failure) from error
        finally:
            failure.printed = "\n".join(output.text.splitlines()[-10:])

    def _explain(self, error: BaseException, failure: Failure) -> None:
        failure.got = traceback.format_exception_only(error)[-1].strip()[:600]
        frames = traceback.extract_tb(error.__traceback__)
        if own := [frame for frame in frames if Path(frame.filename).parent == self.folder]:
            file, line, function, text = own[-1]
            failure.location = f"{Path(file).name}, line {line}, in {function}\n{text}"
        if isinstance(error, SyntaxError):
            file = Path(error.filename or self.path).name
            failure.location = f"{file}, line {error.lineno}\n{(error.text or '').strip()}"
        elif isinstance(error, NotImplementedError):
            failure.mistake = "not written yet"
            failure.advice = "Put your code in place of 'raise NotImplementedError'."
        elif isinstance(error, Borrowed):
            failure.mistake = "used a ready-made framework"
            failure.advice = "Use only Python's own modules, NumPy and your earlier steps."
        elif isinstance(error, RecursionError):
            failure.mistake = "endless recursion"
            failure.advice = "A function keeps calling itself. Inside __mul__, * on self does so."


class Tail(io.StringIO):
    """Keeps the end of what is printed, so that printing for ever fills no memory."""

    text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-1000:]
        return len(text)


def load(name: str, source: str | bytes, path: object) -> ModuleType:
    spec = ModuleSpec(name, SourceFileLoader(name, str(path)))  # tracebacks ask for a loader
    module = sys.modules[name] = module_from_spec(spec)
    module.__file__ = str(path)
    exec(_compiled(source, str(path)), vars(module))
    return module


@functools.cache  # each mistaken solution loads the steps below it again
def _compiled(source: str | bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


@contextmanager
def importing(modules: dict[str, ModuleType], names: Sequence[str]) -> Iterator[None]:
    """In this block, an import finds these modules under ``names``, and finds no framework."""
    hidden = {
        name: sys.modules.pop(name)
        for name in list(sys.modules)
        if name.partition(".")[0] in FRAMEWORKS or name in names
    }
    sys.modules.update(modules)
    sys.meta_path.insert(0, NoFrameworks)
    try:
        yield
    finally:
        sys.meta_path.remove(NoFrameworks)
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


class NoFrameworks:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name in FRAMEWORKS:
            raise Borrowed(f"{name} cannot be imported here: this is the part that you build.")
