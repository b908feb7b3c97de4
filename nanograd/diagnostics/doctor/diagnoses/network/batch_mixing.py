"""One example's prediction depends on the other examples in its batch."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nanograd.autograd.creation.constants import zeros
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.arithmetic import Add, Sub
from nanograd.autograd.ops.math.elementary import Exp
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.math.reduce import Extreme, Mean, Sum
from nanograd.autograd.ops.math.running import CumSum
from nanograd.autograd.ops.nn.attention import Attention
from nanograd.autograd.ops.nn.recurrent import Recurrence
from nanograd.autograd.ops.nn.softmax import LogSoftmax, Softmax
from nanograd.autograd.ops.shape.join import cat
from nanograd.autograd.ops.shape.rearrange import Reshape
from nanograd.autograd.tensor import Tensor
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy, is_step
from nanograd.diagnostics.doctor.analysis.edits import graft
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.dependence import Probe, alignment
from nanograd.diagnostics.doctor.recording.history import Step
from nanograd.diagnostics.doctor.recording.program import earlier

diagnosis = Diagnosis(
    "batch-mixing",
    hint="Should one example's result depend on the others in its batch?",
    explains=("loss-mismatch", "label-leak", "double-softmax"),
)


@diagnosis.check(Stage.GRAPH)
def softmax_over_the_batch(run: TrainingRun) -> Iterator[Suspicion]:
    def turn(step: Step) -> Step:
        return step.but(axis=len(step.shape) - 1)

    def repair(recipe: Recipe) -> Recipe:
        return recipe.changed(lambda each: dict.fromkeys(_softmaxes_down(each), turn))

    for step, scores in _softmaxes_down(run.anatomy).items():
        yield Suspicion(
            step.place,
            step.layer,
            f"This softmax of shape {scores.shape} runs along dim 0, the batch: the examples "
            "compete with each other, and an example's classes do not.",
            "Use dim=-1.",
            None if step.kind is Sum else repair,
        )


def _softmaxes_down(anatomy: Anatomy) -> dict[Step, Step]:
    """Each softmax of a layer's scores along dim 0, with those scores."""
    found = {}
    for step in anatomy.program.steps:
        if step.kind in (Softmax, LogSoftmax) and step.settings["axis"] == 0:
            scores = step.operands[0]
        elif step.kind is Sum and step.settings["axes"] == (0,) and is_step(step.operands[0], Exp):
            scores = step.operands[0].operands[0]  # a softmax written out
        else:
            continue
        layer = scores  # before any bias, shift or copy
        while is_step(layer, Add, Sub) or _is_copy(layer):
            layer = layer.operands[0]
        weight = next((each for each in anatomy.weights if each.step is layer), None)
        # One score a row is attention over time, or a ranking. In W @ x, the rows are classes.
        if weight and weight.input is layer.operands[0] and min(scores.shape[1:], default=1) > 1:
            found[step] = scores
    return found


def _is_copy(step: object) -> bool:
    """Of the ops that rearrange, one that is told no new shape or order."""
    return isinstance(step, Step) and step.has(Trait.REARRANGES) and not step.settings


@diagnosis.check(Stage.GRAPH)
def examples_affect_each_other(run: TrainingRun) -> Iterator[Suspicion]:
    """Change the first half of the batch, then the second. No output should notice both."""
    anatomy = run.anatomy
    if not (run.replayable and anatomy.inputs and len(anatomy.heads) == 1):
        return
    batch, head = anatomy.inputs[0], anatomy.heads[0]
    rows = len(batch)
    if batch.ndim < 2 or rows < 4 or not head.shape:
        return
    if rows not in head.shape[:2] and head.shape[0] != rows * batch.shape[1]:
        return
    probe = Probe(run, batch, head)
    noticed, mixer = _mixer(probe, 0, head)
    if mixer is None:  # a reshape may put only neighbours together
        noticed, mixer = _mixer(probe, 0, head, alternate=True)
    if mixer is None or not noticed:
        return
    # The batch may lie along another dimension, as a recurrent layer has it by default. But not
    # along the one in which each target is the next input: that is time.
    aligned = alignment(anatomy)
    time_axis = aligned.time_axis if aligned and aligned.shift and aligned.batch is batch else None
    for axis in range(1, batch.ndim):
        if batch.shape[axis] == 1 and head.shape[1:2] == (1,) and len(head.shape) > 2:
            return
        fits = batch.shape[axis] in head.shape or head.shape[0] % batch.shape[axis] == 0
        if fits and axis != time_axis and _mixer(probe, axis, head) == (True, None):
            return

    culprit, repair = _scramble(anatomy, mixer, rows), None
    over_sequence = batch.ndim >= (3 if batch.dtype.kind == "f" else 2)
    if culprit:
        cause = (
            f"The reshape from {culprit.operands[0].shape} to {culprit.shape} deals the elements "
            "out in their old order, so it puts parts of different examples together."
        )
        advice = (
            "To swap dimensions use transpose or permute. To flatten, use x.reshape(len(x), -1)."
        )
    elif over_sequence and (mixer.kind is Recurrence or _is_attention(anatomy, mixer)):
        culprit, cause = mixer, "This layer takes the batch for the sequence."
        advice = "Pass batch_first=True, or transpose the input to (sequence, batch, features)."
        repair = _batch_first if mixer.kind is Recurrence else None
    elif mixer.kind in (Softmax, LogSoftmax, CumSum, Extreme) and over_sequence:
        culprit, cause = mixer, f"This {mixer.name} of shape {mixer.shape} runs across examples."
        advice = "Check its dim: dim 0 is the batch."
    else:
        return  # the rows may be one sequence, or the nodes of a graph
    evidence = (
        f"On a copy of the model, changing half of a batch of {rows} changed the predictions for "
        f"the other half. {cause}"
    )
    yield Suspicion(culprit.place, culprit.layer or mixer.layer, evidence, advice, repair)


def _mixer(
    probe: Probe, axis: int, head: Step, alternate: bool = False
) -> tuple[bool, Step | None]:
    """Whether the head notices each half along ``axis``, and the first step to notice both."""
    run, positions = probe.run, probe.positions(axis)
    half = positions % 2 == 0 if alternate else positions < probe.batch.shape[axis] // 2
    skipped = {*run.anatomy.tail, *run.program.overwritten}
    inner = [step for step in probe.program.steps if step is head or step not in skipped]
    probe.held = set()
    for _ in range(40):
        first, second = probe.noticed(half, inner), probe.noticed(~half, inner)
        mixer = next((step for step in inner if (first[step] & second[step]).any()), None)
        if not is_step(mixer, Mean, Sum) or mixer is None:
            mixed = (first[head] & second[head]).any()
            return bool(first[head].any() and second[head].any()), mixer if mixed else None
        probe.held.add(mixer)  # an average over the batch is a batch norm that is written out
    return False, None


def _batch_first(recipe: Recipe) -> Recipe:
    def turn(step: Step) -> Step:
        def along_dim_1(x: Tensor, *weights: Tensor) -> Tensor:
            states = [zeros(len(x), step.shape[-1])] * len(step.operands[5:])
            out = step.run(x.transpose(0, 1), *weights, *states)[: x.shape[1]].transpose(0, 1)
            return cat([out, out[: len(states) - 1]])  # an LSTM's last c counts as one more step

        return graft(along_dim_1, *step.operands[:5], like=step)

    return recipe.changed(
        lambda each: {x: turn for x in each.program.steps if x.kind is Recurrence}
    )


def _is_attention(anatomy: Anatomy, step: Step) -> bool:
    between_results = all(x in anatomy.from_data for x in earlier(step))
    product = step.kind is MatMul and len(list(earlier(step))) == 2 and between_results
    return product or step.kind is Attention


def _scramble(anatomy: Anatomy, mixer: Step, rows: int) -> Step | None:
    """A reshape on the way into ``mixer`` that moves the batch dimension, which it cannot do."""

    def positions(shape: tuple[int, ...]) -> set[int]:
        return {math.prod(shape[:i]) for i, size in enumerate(shape) if size == rows}

    behind = anatomy.behind(mixer)
    for step in anatomy.program.steps:
        if step.kind is Reshape and step in behind and step in anatomy.from_data:
            before, after = positions(step.operands[0].shape), positions(step.shape)
            if before and after and before.isdisjoint(after):
                return step
    return None
