"""The inputs, one column of them, or the targets are far from size 1."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import replacing
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import put_to_trial
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion

diagnosis = Diagnosis(
    "unscaled-input",
    hint="How large are the numbers in the data?",
)


class Scale(NamedTuple):
    mean: Array
    deviation: Array
    evidence: str
    extreme: bool

    def remove(self, x: Array) -> Array:
        divisor = np.where(self.deviation > 0, self.deviation, 1)
        return np.asarray((x - self.mean.astype(x.dtype)) / divisor.astype(x.dtype))


@diagnosis.check(Stage.DATA)
def far_from_size_one(run: TrainingRun) -> Iterator[Suspicion]:
    sample, first = run.batches.sample, next(iter(_inputs(run.anatomy)), None)
    scales: dict[Callable[[Anatomy], list[Array]], Scale | None] = {}
    if first is not None and len(sample) * first.size > first.shape[-1] * (first.ndim > 1):
        like = [x for each in sample for x in _inputs(each) if x.shape[1:] == first.shape[1:]]
        one_row = first.ndim == 1 and all(x.shape == first.shape for x in like) and len(like) > 1
        tabular = (first.ndim == 2 or one_row) and first.shape[-1] <= 100
        by_column = tabular and len(like) * first.size > 8 * first.shape[-1]
        scales[_inputs] = _scale(like, by_column, "inputs", 8)
    if run.chance and (targets := [x for each in sample for x in _targets(each)]):
        if max(np.abs(x).max(initial=0) for x in targets) > 1:
            scales[_targets] = _scale(targets, False, "targets", 50)
    odd = {find: scale for find, scale in scales.items() if scale}
    if not odd:
        return

    def standardised(anatomy: Anatomy) -> Callable[[Array], Array]:
        return replacing([(x, odd[find].remove(x)) for find in odd for x in find(anatomy)])

    weights, extreme = run.anatomy.weights, any(each.extreme for each in odd.values())
    which = " and ".join("the inputs" if find is _inputs else "the targets" for find in odd)
    found = Suspicion(
        (run.anatomy.takes_leaf or [run.program.root])[0].place,
        weights[0].leaf.layer if weights else None,
        " ".join(each.evidence for each in odd.values())
        + " Starting weights and learning rates suit values of about 1.",
        f"Standardise {which}: subtract the training set's mean and divide by its standard "
        f"deviation{_how(odd.values())}. Use the same numbers for the test set."
        + " To get predictions in the old units, multiply and add them back."
        * (_targets in odd),
        lambda recipe: recipe.with_data(standardised),
    )
    yield from put_to_trial(run, found, blatant=extreme, stands_alone=extreme)


def _how(scales: Iterable[Scale]) -> str:
    table = next((each for each in scales if len(each.mean) > 1), None)
    if table is None:
        return ", each taken over all the values"
    return ", for each column on its own" + ", or by 1 where that is 0" * (
        not table.deviation.all()
    )


def _inputs(anatomy: Anatomy) -> list[Array]:
    """The largest input, or all the time steps of one."""
    found = [x for x in anatomy.inputs if x.dtype.kind == "f"]
    return [x for x in found if x.shape == found[0].shape]


def _targets(anatomy: Anatomy) -> list[Array]:
    found = anatomy.comparison
    return anatomy.target_arrays(found) if found and found.kind == "values" else []


def _scale(arrays: list[Array], by_column: bool, noun: str, large: float) -> Scale | None:
    width = arrays[0].shape[-1] if by_column else 1
    rows = np.concatenate([x.reshape(-1, width)[:: x.size // 50_021 + 1] for x in arrays[:256]])
    mean, deviation = rows.mean(0, dtype=float), rows.std(0, dtype=float)
    sizes = np.hypot(mean, deviation)
    if sizes.max() > large:
        i = int(sizes.argmax())
    elif 0 < np.abs(rows - mean).max() < 0.05:
        i = int(deviation.argmax())
    else:
        return None
    evidence = (
        (f"Column {i} of the {noun} has" if width > 1 else f"The {noun} have")
        + f" mean {mean[i]:.3g} and standard deviation {deviation[i]:.3g}, from "
        f"{rows[:, i].min():.3g} to {rows[:, i].max():.3g}."
    )
    return Scale(mean, deviation, evidence, bool(sizes.max() > 3 * large))
