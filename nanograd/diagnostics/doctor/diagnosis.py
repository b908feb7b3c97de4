"""What a diagnosis is. Each file in ``diagnoses`` makes one, and needs no entry anywhere else."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from nanograd.autograd.checking.record import Place
from nanograd.diagnostics.doctor.analysis.anatomy import Weight
from nanograd.diagnostics.doctor.analysis.recipe import Repair
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.errors import ErrorCode


class Stage(IntEnum):
    """When a check runs. Causes come before their symptoms, so this is also its rank.

    The data and the starting weights are suspected before the learning rate, since a smaller rate
    also hides an input that is a thousand times too large, and the reverse does not hold.
    """

    EVENTS = auto()  # exact: what the user's loop did. There may be no recorded pass at all.
    GRAPH = auto()  # exact: what a pass computes, and from which data
    DATA = auto()  # From here on, the evidence is statistical, and the first cause ends the search.
    START = auto()  # the starting weights
    LOSS = auto()  # what the loss rewards
    STEPS = auto()  # the learning rate
    OUTCOME = auto()  # what has become of the model
    EVALUATION = auto()  # the training went well, and yet the test does not
    LAST_RESORT = auto()

    @property
    def is_exact(self) -> bool:
        return self <= Stage.GRAPH


class Suspicion(NamedTuple):
    """What a check reports."""

    place: Place
    layer: str | None
    evidence: str
    advice: str
    repair: Repair | None = None  # the advice, as a change to a copy's recipe
    setting: str = ""  # what the repair sets, so that a later repair of the same replaces it
    proven: bool = True  # if not, it is reported only if no trial finds a better cause
    tested: str = ""  # what the check's own test of the advice showed, if it needs no training


Check = Callable[[TrainingRun], Iterator[Suspicion]]


@dataclass(eq=False)
class Diagnosis:
    code: str
    hint: str  # a question that leads to the fault
    #: The codes whose findings would be its symptoms, as all the statistical ones after it are.
    explains: tuple[str, ...] = ()
    side_issue: bool = False  # it spoils a run without explaining why it fails altogether
    checks: list[tuple[Stage, Check]] = field(default_factory=list)

    def check(self, stage: Stage) -> Callable[[Check], Check]:
        """A decorator that adds a check."""

        def add(function: Check) -> Check:
            self.checks.append((stage, function))
            return function

        return add


def from_crash(run: TrainingRun, code: ErrorCode) -> Iterator[Suspicion]:
    """The error that ended the run, if it has this code. Our messages end with the repair."""
    crash = run.events.crash
    if crash and crash.code is code:
        evidence, _, advice = " ".join(crash.message.split()).partition(". ")
        yield Suspicion(crash.place, None, f"The run stopped here: {evidence}.", advice)


def at_weight(
    weight: Weight, evidence: str, advice: str, repair: Repair | None, setting: str = ""
) -> Suspicion:
    return Suspicion(weight.step.place, weight.leaf.layer, evidence, advice, repair, setting)
