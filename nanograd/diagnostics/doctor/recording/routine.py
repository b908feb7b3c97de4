"""A round that a loop keeps repeating, and how the records make up for those that were skimmed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.op import Op
from nanograd.diagnostics.doctor.recording import passes
from nanograd.diagnostics.doctor.recording.evaluation import MOST_ROUNDS
from nanograd.diagnostics.doctor.recording.history import Site, Step
from nanograd.diagnostics.doctor.recording.program import Derived, comes_from_graph, ordered
from nanograd.diagnostics.doctor.recording.recorder import Recorder

MOST_WEIGHTS = 5_000_000  # an event that is put off may keep a gradient alive

#: Numbers, by the record that holds each and its name there.
Counts: TypeAlias = dict[tuple[object, str], int]
#: Each tracked op of a round, the shape of its result, the calls of models that had begun by then,
#: and the id of the innermost layer or, outside a model, the user's line.
Jottings: TypeAlias = list[tuple[Op, tuple[int, ...], int, Any]]


def can_skim(recorder: Recorder, ops: Sequence[Op], grads: dict[Any, Any]) -> bool:
    """Whether nothing is lost by skimming rounds like the one that this pass is about to end."""
    objective, steps = recorder.latest, {vars(op).get(recorder.key) for op in ops}
    if not (objective and objective.latest and objective.size < MOST_WEIGHTS and ops):
        return False
    plain = all(id(x) in recorder.leaves and type(grad) is np.ndarray for x, grad in grads.items())
    if not plain or None in steps or any(op.saved for op in ops):  # the graph may be used again
        return False
    for sample in recorder.evaluations.samples.values():
        if sample.round == recorder.round:  # the loop scores the model in every round
            on_batch = any(x.differentiated or x in steps for x in ordered(sample.passes[-1].root))
            if not on_batch or len(sample.passes) < MOST_ROUNDS:
                return False
    # Skimming loses the origins of untracked values. Those of a carried state or a mask always
    # matter. In a remembered pass so do those of the data, and whether two copies are of one batch.
    operands = [x for step in steps if step for x in step.operands]
    derived, uses = [x for x in operands if type(x) is Derived], Counter(map(id, operands))
    if passes.is_remembering(objective):
        return not derived and all(uses[id(copy)] < 2 for copy in recorder.copies.values())
    return not any(comes_from_graph(each.origin) for each in derived)


def census(recorder: Recorder) -> Counts:
    models, objectives = list(recorder.models.values()), list(recorder.objectives.values())
    records: list[Any] = [recorder, *recorder.leaves.values(), *recorder.optimizers.values()]
    records += [*models, *(site for model in models for site in model.sites.values())]
    records += [*objectives, *(objective.course for objective in objectives)]
    return {(each, name): getattr(each, name) for each in records for name in each.COUNTS}


class Routine:
    """A round's signs, the sites of its calls of models, and what it adds to each count."""

    def __init__(
        self, recorder: Recorder, signs: list[Any], sites: list[Site], gains: Counts
    ) -> None:
        assert recorder.latest
        self.recorder, self.objective, self.signs = recorder, recorder.latest, signs
        self.sites, self.gains = sites, gains
        self.rounds = 0  # skimmed, and not yet counted
        #: Those of the remembered passes, by the ids of their data and settings.
        self.roots: dict[tuple[int, ...], Step] = {}
        self.targets_at: int | None = None  # among the data of a pass, once that is known

    def add_pass(self, jottings: Jottings, data: list[Array], ops: Sequence[Op], root: Op) -> None:
        """``data`` are the ops' untracked inputs, and ``ops`` those that backward went through."""
        objective = self.objective
        if passes.is_remembering(objective):
            given: list[object] = [*data]
            for op in ops:
                given += op.settings.values()
            if known := self.roots.get(batch := tuple(map(id, given))):  # the same pass again
                objective.roots.append(known)
                objective.held_steps += len(ops)
            else:
                steps = self._steps(jottings, data, ops)
                passes.remember(objective, steps[root], [steps[op] for op in steps.keys() & ops])
                self.roots[batch] = steps[root]
        elif objective.passes % objective.label_spacing == 0:
            if self.targets_at is None:
                targets = passes.targets_of(self._steps(jottings, data, ops)[root])
                self.targets_at = next((i for i, x in enumerate(data) if x is targets), None)
            else:
                targets = data[self.targets_at]
            passes.remember_labels(objective, targets)
        objective.passes += 1
        self.recorder.round += 1
        self.rounds += 1

    def count_rounds(self) -> None:
        rounds, self.rounds = self.rounds, 0
        for (record, name), gain in self.gains.items():
            setattr(record, name, getattr(record, name) + rounds * gain)
        self.recorder.evaluations.round = self.recorder.round

    def write_out_latest(
        self, jottings: Jottings, data: list[Array], ops: Sequence[Op], root: Op
    ) -> None:
        """Give the latest pass its notes, as the loop may yet score it."""
        self.recorder.release_notes()
        self.recorder.spent, steps = ops, self._hung(self._steps(jottings, data, ops))
        passes.set_latest(self.objective, steps[root])

    def write_out_unfinished(self, jottings: Jottings, data: list[Array], calls: int) -> None:
        """Let the recorder take over in the middle of a round, and perhaps of a model."""
        recorder = self.recorder
        for site in self.sites[:calls]:
            recorder.count_call(site, ())
        if recorder.calls.layers:
            recorder.calls.site = self.sites[calls - 1]
        self._hung(self._steps(jottings, data, ()))

    def _steps(self, jottings: Jottings, data: list[Array], walked: Sequence[Op]) -> dict[Op, Step]:
        """The notes that these ops would have got as they ran."""
        recorder, constants, steps = self.recorder, iter(data), dict[Op, Step]()
        leaf_of = recorder.leaf if walked else recorder.used  # a whole round's uses are counted
        for op, shape, calls, where in jottings:
            operands: list[Any] = []
            for parent in op.parents:
                if isinstance(parent, Op):
                    operands.append(steps.get(parent) or vars(parent).get(recorder.key))
                else:
                    operands.append(next(constants) if parent is None else leaf_of(parent))
            site = self.sites[calls - 1] if type(where) is int else None
            step = steps[op] = Step(op, operands, shape, site.place if site else where)
            if site:
                step.site, step.layer = site, site.model.names.get(where)
        for op in steps.keys() & walked:
            steps[op].differentiated = True
        return steps

    def _hung(self, steps: dict[Op, Step]) -> dict[Op, Step]:
        for op, step in steps.items():
            vars(op)[self.recorder.key] = step
        return steps
