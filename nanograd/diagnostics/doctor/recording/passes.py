"""What is kept of each backward pass: its loss, its gradient's norm, and now and then all of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nanograd import kernels
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.tensor import snapshot
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.recording.history import (
    STEP_BYTES,
    Accident,
    Leaf,
    Objective,
    Step,
)
from nanograd.diagnostics.doctor.recording.program import Derived, Program

# What is remembered of each objective. The first pass always is.
MOST_PASSES, MOST_STEPS, MOST_BYTES = 400, 12_000, 32 << 20
SMALL_MODEL = 20_000  # weights; up to here, measuring every gradient costs next to nothing
MOST_LABELS = 32  # batches of them


def remember(objective: Objective, root: Step, steps: list[Step]) -> None:
    """Keep the first passes whole, and the targets of a thinning sample of the others."""
    set_latest(objective, root)
    if is_remembering(objective):
        operands = [x for step in steps for x in step.operands]
        new = _weights([x for x in operands if type(x) is Leaf and x not in objective.start])
        size = STEP_BYTES * len(steps)
        for x in *operands, *new.values():
            x = x.value if type(x) is Derived else x
            if type(x) is np.ndarray:
                owner = x.base if type(x.base) is np.ndarray else x  # a slice holds the whole
                if id(owner) not in objective.held:
                    objective.held.add(id(owner))
                    size += owner.nbytes if objective.passes else 0
        if objective.held_bytes + size < MOST_BYTES or not objective.passes:
            objective.roots.append(root)
            objective.start.update(new)
            objective.held_bytes += size
            objective.held_steps += len(steps)
        elif size > MOST_BYTES / 2:
            objective.latest = None  # too large to keep another, now or later
    elif objective.passes % objective.label_spacing == 0:
        remember_labels(objective, targets_of(root))


def set_latest(objective: Objective, root: Step) -> None:
    before, accident = objective.latest, objective.course.accident
    if before and before is not root and before not in objective.roots:
        if not (accident and accident.root is before):
            before.operands = [None]  # or `total += loss` would keep every batch
    objective.latest = root if before or not objective.passes else None


def is_remembering(objective: Objective) -> bool:
    """Whether every pass so far was kept, and another may be."""
    kept = len(objective.roots)
    return objective.passes == kept < MOST_PASSES and objective.held_steps < MOST_STEPS


def targets_of(root: Step) -> Array | None:
    comparison = Anatomy(Program(root)).comparison
    return comparison.target if comparison else None


def remember_labels(objective: Objective, targets: Array | None) -> None:
    if targets is not None and targets.size <= 4096:
        objective.labels.append(targets.copy())
    if not objective.labels or len(objective.labels) == MOST_LABELS:
        objective.labels = objective.labels[::2]
        objective.label_spacing *= 2


def measure(objective: Objective, loss: Array, grads: list[Array]) -> bool:
    """Add a pass to the curves. False if it is the first that is not finite."""
    course, passes = objective.course, objective.passes
    if course.accident:
        return True
    value = loss.item() if loss.size == 1 else float(loss.sum())
    whole = passes < 4 or passes % 32 == 0 or not abs(value) < 2 * abs(course.losses.first[0])
    if whole or objective.size < SMALL_MODEL:
        objective.size = sum([each.size for each in grads])
        squares, _, _, nans, infinities = zip(*kernels.statistics(grads).tolist(), strict=True)
        if any(nans) or any(infinities) or not math.isfinite(value):
            return False
        course.norms.add(math.sqrt(sum(squares)))
    else:
        # A NaN spreads to the layers before it, so the first one's bias shows it too.
        probe = grads[-1] if grads[-1].size <= SMALL_MODEL else grads[-1][0]
        # Both find a NaN, and one of them any infinity, in a fraction of np.isfinite's time.
        spread = probe.item(probe.argmax()) - probe.item(probe.argmin()) if probe.size else 0
        if not math.isfinite(spread):
            return False
    course.losses.add(value)
    return True


def record_accident(objective: Objective, program: Program) -> None:
    if objective.course.accident is None:
        number = max(leaf.updates for leaf in program.leaves) + 1
        objective.course.accident = Accident(program.root, _weights(program.leaves), number)
        lines = defaultdict(list)  # only a model's first calls know their exact lines
        for step in Program(objective.roots[0]).steps if objective.roots else ():
            lines[step.site, step.layer, step.kind].append(step.place)
        for step in program.steps:
            if step.site and (known := lines[step.site, step.layer, step.kind]):
                step.place = known.pop(0)


def _weights(leaves: Sequence[Leaf]) -> dict[Leaf, Array]:
    return {leaf: snapshot(x) for leaf in leaves if (x := leaf.tensor()) is not None}
