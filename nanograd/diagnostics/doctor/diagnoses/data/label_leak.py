"""The model can see its answer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.nn.attention import Attention
from nanograd.autograd.ops.nn.recurrent import Recurrence
from nanograd.autograd.ops.nn.softmax import Softmax
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import Change, graft
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.measurements.dependence import Probe, alignment
from nanograd.diagnostics.doctor.recording.history import Step

diagnosis = Diagnosis(
    "label-leak", hint="Could the model get this right without learning anything about the task?"
)


@diagnosis.check(Stage.GRAPH)
def sees_the_token_that_it_predicts(run: TrainingRun) -> Iterator[Suspicion]:
    aligned, comparison = alignment(run.anatomy), run.anatomy.comparison
    if not (aligned and comparison and run.replayable and run.supervised):
        return
    batch, _, axis, shift, places = aligned
    probe, output = Probe(run, batch, comparison.prediction), comparison.prediction
    half, inner = (
        batch.shape[axis] // 2,
        [x for x in probe.program.steps if x in run.anatomy.from_data],
    )

    def early_answers_notice(part: Array) -> bool:
        changed: Any = probe.noticed(part, [output])[output].reshape(places.size, -1).any(1)
        return bool(np.take(changed[places], half - 1, axis).mean() > 0.5)

    later = probe.positions(axis) >= half
    if math.prod(output.shape) % places.size or half < 2:
        return
    if shift and early_answers_notice(later):
        first, second = probe.noticed(later, inner), probe.noticed(~later, inner)
        mixers = [x for x in inner if (first[x] & second[x]).any() and not x.has(Trait.REDUCES)]
        if not mixers or mixers[0].has(Trait.ELEMENTWISE):
            return  # a batch norm that is written out
        mixer = mixers[0]
        yield Suspicion(
            mixer.place,
            mixer.layer,
            "Each target is the next input, and changing the later inputs changed the earlier "
            "predictions. The model can copy its answer, which it cannot when it has to generate.",
            f"{_hiding_the_future(mixer)} The training loss will be higher, as the task is real.",
            (lambda recipe: recipe.changed(_causal)) if _causal(run.anatomy) else None,
        )
    if not shift and run.task and run.task.kind == "classes":
        # An autoencoder reads the whole sequence first. This model reads up to its answer.
        if early_answers_notice(~later) and not early_answers_notice(later):
            yield Suspicion(
                comparison.step.place,
                None,
                "The targets are the inputs themselves, so the model learns to repeat the token "
                "that it has just been given.",
                "Shift them by one: take tokens[:, :-1] as inputs and tokens[:, 1:] as targets.",
            )


def _hiding_the_future(mixer: Step) -> str:
    if mixer.has(Trait.CONVOLVES):
        return "Pad each convolution on the left only, by dilation * (kernel_size - 1)."
    if mixer.kind is Recurrence:
        return "Use no bidirectional layer."
    return (
        "Give every attention over this sequence a causal mask, in evaluation too: is_causal=True, "
        "or add full((n, n), -inf).triu(1) to its scores, or pass that as its mask."
    )


def _causal(anatomy: Anatomy) -> dict[Step, Change]:
    def masked(step: Step) -> Step:
        hidden = np.triu(np.full(step.shape[-2:], -np.inf, np.float32), 1)
        return step.but([graft(lambda x: x + hidden, step.operands[0], like=step)])

    changes: dict[Step, Change] = {}
    for step in set(anatomy.program.steps) - anatomy.tail:
        if step.kind is Attention and step.operands[0].shape == step.operands[1].shape:
            changes[step] = lambda step: step.but(causal=True)
        elif step.kind is Softmax and len(step.shape) > 2 and step.shape[-1] == step.shape[-2]:
            changes[step] = masked
    return changes


@diagnosis.check(Stage.OUTCOME)
def target_among_the_features(run: TrainingRun) -> Iterator[Suspicion]:
    pairs = [
        (x.inputs[0], x.comparison.target) for x in run.batches.sample if x.inputs and x.comparison
    ]
    pairs = [
        (x.reshape(len(x), -1), y.ravel()) for x, y in pairs if x.ndim > 1 and len(x) == y.size
    ]
    if not pairs or run.remaining > 0.5 or len({x.shape[1] for x, _ in pairs}) > 1:
        return
    features, targets = (np.concatenate(each) for each in zip(*pairs, strict=True))
    if len(targets) < 50 or not 3 <= features.shape[1] <= 1000 or features.dtype.kind != "f":
        return
    # Scaling the table does not hide a column of labels. For values, it might be a linear law.
    if run.task and run.task.kind != "values" and run.anatomy.inputs[0].ndim == 2:
        scaled = [(x - x.mean(0)) / x.std(0) for x in (features, targets[:, None].astype(float))]
        same = np.isclose(scaled[0], scaled[1], atol=1e-3).all(0)
    else:
        same = (features == targets[:, None]).all(0)
    if same.any() and not same.all():
        yield Suspicion(
            run.anatomy.takes_leaf[0].place,
            run.anatomy.takes_leaf[0].layer,
            f"In all {len(targets)} examples that were compared, feature {same.argmax()} of the "
            "inputs is the target itself, so the model only has to pass it on.",
            "Leave that column out of the inputs. For a series, end each window before its target.",
        )
