"""One class is so common that the model has settled on it."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.ops.nn.loss.cross_entropy import cross_entropy
from nanograd.autograd.ops.nn.loss.pairwise import binary_cross_entropy_with_logits
from nanograd.autograd.tensor import Tensor
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.edits import compared_scores, graft
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.diagnostics.doctor.remedies import raw_scores_to

diagnosis = Diagnosis(
    "class-imbalance", hint="What would always giving the commonest answer score?"
)


@diagnosis.check(Stage.OUTCOME)
def settled_on_the_commonest(run: TrainingRun) -> Iterator[Suspicion]:
    comparison, seen = run.anatomy.comparison, run.answers
    if not (comparison and seen and run.can_retrain) or seen.kind == "values":
        return
    if seen.guess < 0.7 or len(seen.shares) < 2 or run.course.updates < 30:
        return
    labels, common = np.unique(seen.right), int(seen.shares.argmax())
    found = float(
        np.average(np.delete(seen.recalls, common), weights=np.delete(seen.shares, common))
    )
    if found > 0.35 or seen.recalls[common] < 0.95:
        return
    weights = np.ones(int(labels.max()) + 1)
    weights[labels.astype(int)] = seen.guess / seen.shares
    repair = functools.partial(Recipe.edited, edit=lambda x: _weighted(x, weights, seen.kind))
    better = run.retrained(repair(run.recipe), run.affordable(run.course.updates)).answers
    if better is None or better.recalls.mean() < seen.recalls.mean() + 0.08:
        return
    loss = f"cross_entropy with weight=tensor({weights.round(1).tolist()})"
    if binary := seen.kind == "yes-no":
        factor = float(f"{weights[1] / weights[0]:.2g}")
        loss = f"binary_cross_entropy_with_logits with pos_weight=tensor({factor})"
    yield Suspicion(
        comparison.step.place,
        None,
        f"{seen.guess:.1%} of the labels are {int(labels[common])}, and the model has settled on "
        f"that answer: despite its {seen}, it finds {found:.0%} of the other cases.",
        f"{raw_scores_to(loss, run.anatomy, binary)} Judge by recall, not by accuracy.",
        tested=f"the mean recall of the classes went from {seen.recalls.mean():.0%} to "
        f"{better.recalls.mean():.0%}.",
    )


def _weighted(anatomy: Anatomy, weights: Array, kind: str) -> Program:
    assert anatomy.comparison
    step, _, target, loss_kind = anatomy.comparison

    def loss(scores: Tensor) -> Tensor:
        if kind == "yes-no":
            labels = (target > 0).reshape(scores.shape).astype(np.float32)
            factor = float(weights[1] / weights[0])
            return binary_cross_entropy_with_logits(scores, labels, pos_weight=factor)
        rows = scores.reshape(-1, scores.shape[-1])
        labels = target.ravel() if loss_kind == "classes" else target.argmax(-1).ravel()
        padded = np.pad(weights, (0, rows.shape[1] - len(weights)), constant_values=1)
        return cross_entropy(rows, np.where(labels < 0, -100, labels), padded)

    return Program(graft(loss, compared_scores(anatomy), like=step))
