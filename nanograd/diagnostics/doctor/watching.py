"""``watch``: recording a run, and putting its report together."""

from __future__ import annotations

import random
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nanograd.autograd.checking.record import NOWHERE, raised_at
from nanograd.autograd.creation.random import generator
from nanograd.autograd.modes import enable_grad
from nanograd.autograd.observer import unobserved
from nanograd.diagnostics.doctor.analysis.retraining import Budget
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.examine import diagnose, findings, noting_failure
from nanograd.diagnostics.doctor.facts import blind_spots, facts
from nanograd.diagnostics.doctor.recording.events import Events, accuracies_in
from nanograd.diagnostics.doctor.recording.history import Crash, Leaf, Objective
from nanograd.diagnostics.doctor.recording.recorder import Recorder
from nanograd.diagnostics.doctor.recording.skimming import Skimmer
from nanograd.diagnostics.doctor.recording.threads import OtherThreads
from nanograd.diagnostics.doctor.report import Finding, Report
from nanograd.diagnostics.sources import named_tensors
from nanograd.diagnostics.text import shows_progress
from nanograd.errors import NanogradError
from nanograd.kernels.quiet import quietly_here
from nanograd.layer.core.layer import Layer
from nanograd.optimizer.base import Optimizer


class Watch:
    """A training run under observation, as :func:`watch` returns it."""

    def __init__(self, *sources: Any) -> None:
        self._recorder = Recorder()
        self._chosen: set[Leaf] | None = set() if sources else None
        self._skimmer = Skimmer(self._recorder)
        self._threads = OtherThreads(self._skimmer)
        self._crash: Crash | None = None
        self._printed: deque[tuple[int, list[float]]] = deque(maxlen=64)
        self._handling = id(None)  # the exception that was being handled at the start
        for source in sources:
            self._add(Optimizer.parameters(source) if isinstance(source, Optimizer) else source)

    def _add(self, source: Any) -> None:
        assert self._chosen is not None
        parts = list(source) if isinstance(source, Iterator) else source
        for part in parts if isinstance(parts, list | tuple) else [parts]:
            if isinstance(part, Layer):
                self._recorder.meet(part)
        for name, layer, tensor in named_tensors(parts):
            leaf = self._recorder.leaf(tensor)
            leaf.declared = True
            if not leaf.name and not name.startswith("parameter "):
                leaf.name, leaf.layer = name, layer
            self._chosen.add(leaf)

    def start(self) -> Self:
        """Begin, or go on, watching this thread and new ones. For loops across notebook cells."""
        self._crash, self._handling = None, id(sys.exception())
        self._skimmer.start()
        self._threads.open()
        return self

    def stop(self) -> None:
        """Stop watching. What was seen is kept for :meth:`report`."""
        self._threads.close()
        self._skimmer.stop()
        self._recorder.release_notes()
        error = sys.exception()  # set in __exit__, and in an except or finally clause
        if isinstance(error, Exception) and id(error) != self._handling:
            code = error.code if isinstance(error, NanogradError) else None
            message = str(error.args[0] if code else error)  # with a code, it ends in the repair
            self._crash = Crash(type(error), code, message, raised_at(error))

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def printed(self, line: str) -> None:
        """Show the doctor a line of the program's output, so that it can check an accuracy."""
        if figures := accuracies_in(line):
            self._skimmer.catch_up()  # a figure is set against the scoring that came last
            self._printed.append((self._recorder.round, figures))

    def report(self, hints: bool = False) -> Report:
        """Examine the run so far. With ``hints``, ask a leading question in place of each fix."""
        events = Events(self._recorder, self._chosen, self._crash, list(self._printed))
        with self._skimmer.lock, _leaving_no_trace(), _progress_line() as progress:
            self._skimmer.catch_up()
            report = quietly_here(_examine, events, Budget(progress))
        return report.hints() if hints else report


def _examine(events: Events, budget: Budget) -> Report:
    found: dict[str, Finding] = {}  # the same fault can show in several losses
    unfinished: dict[str, str] = {}
    report = None
    for objective in events.objectives or [Objective(NOWHERE)]:
        run = TrainingRun.recorded(events, objective, budget)
        report = report or _facts(run, unfinished)
        causes = [each for each in diagnose(run, unfinished) if each.diagnosis.code not in found]
        found |= {each.code: each for each in findings(run, causes, unfinished)}
    assert report
    reasons = dict.fromkeys(unfinished.values())
    unchecked = [
        f"{', '.join(code for code in unfinished if unfinished[code] == reason)}, as {reason}"
        for reason in reasons
    ]
    return replace(report, findings=list(found.values()), unchecked=report.unchecked + unchecked)


def _facts(run: TrainingRun, unfinished: dict[str, str]) -> Report:
    losses, crash = run.course.losses, run.events.crash
    report = Report(
        steps=run.events.steps,
        first_loss=losses.first[0] if losses.count else None,
        last_loss=losses.last[-1] if losses.count else None,
        error=f"{crash.kind.__name__}: {crash.message}" if crash else None,
    )
    with noting_failure("the scores", unfinished):
        report = replace(report, unchecked=blind_spots(run))
        report = replace(report, **facts(run)) if run.batches.count else report
    return report


@contextmanager
def _progress_line() -> Iterator[Callable[[], object]]:
    """It appears after a second and is wiped at the end."""
    from tqdm import tqdm

    form = "The doctor is examining the run: {n} experiments, {elapsed}"
    with tqdm(bar_format=form, delay=1, leave=False, disable=not shows_progress()) as line:
        yield line.update


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """Replays are hidden from observers, and a user's op may draw random numbers in them."""
    stream = generator().bit_generator
    states = stream.state, np.random.get_state(), random.getstate()
    try:
        with unobserved(), enable_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        stream.state = states[0]
        np.random.set_state(states[1])
        random.setstate(states[2])


def watch(*sources: Any) -> Watch:
    """Observe a training loop, and afterwards say why it does not train.

    ``sources`` are the models or tensors to examine; with none, whatever gets trained. Watching
    changes no weight, no optimizer and no random number. If the loop raises an exception, that
    passes on as usual, and the report takes it into account.

    >>> model = ng.layer.Dense(4, 3)
    >>> optimizer = ng.optimizer.SGD(model.parameters(), lr=0.1)
    >>> x, labels = ng.randn(32, 4), ng.randint(3, (32,))
    >>> with ng.diagnostics.watch(model) as run:
    ...     for step in range(10):
    ...         optimizer.zero_grad()
    ...         ng.cross_entropy(model(x).softmax(1), labels).backward()
    ...         optimizer.step()
    >>> [finding.code for finding in run.report().findings]
    ['double-softmax']
    """
    return Watch(*sources)
