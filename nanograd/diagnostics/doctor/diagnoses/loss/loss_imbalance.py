"""One term of the loss, or weight decay, drowns the rest."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.tensor import unwrap
from nanograd.diagnostics.doctor.analysis.loss_terms import alone, terms, weakened
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun, finite_mean
from nanograd.diagnostics.doctor.analysis.trials import helps, outcome
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.history import Course, Leaf
from nanograd.diagnostics.doctor.recording.program import Program, variables
from nanograd.diagnostics.doctor.remedies import lines

diagnosis = Diagnosis("loss-imbalance", hint="Which term of the loss has the largest gradient?")

FACTORS = (0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


@diagnosis.check(Stage.LOSS)
def weight_decay(run: TrainingRun) -> Iterator[Suspicion]:
    decay = max((each.settings.get("weight_decay", 0) for each in run.recipe.groups), default=0)
    if decay < 1e-3 or run.remaining < 0.4:
        return
    if helps(run, outcome(run, lambda recipe: recipe.scaled("weight_decay", 0)), 0.7):
        factor = min(1e-4 / decay, 0.01)
        yield Suspicion(
            run.optimizer_place,
            None,
            f"A weight decay of {decay:g} pulls the weights to 0 harder than the data can push "
            f"back. {run.story()}",
            f"Lower weight_decay to about {decay * factor:.2g}.",
            lambda recipe: recipe.scaled("weight_decay", factor),
            "weight_decay",
        )


@diagnosis.check(Stage.LOSS)
def drowned_term(run: TrainingRun) -> Iterator[Suspicion]:
    found = terms(run.anatomy)
    if len(found) < 2 or not run.can_retrain or run.course.updates < 30 or run.course.accident:
        return
    for number, term in enumerate(found[:4]):
        if not term.fits or _share_left(run, number) < 0.7:
            continue
        own, others = _pulls(run, number)
        if others < 2 * own:
            continue
        factor = next((each for each in FACTORS if each * others < own / 3), FACTORS[-1])
        repair = functools.partial(_weaken, number=number, factor=factor)
        steps = run.affordable(run.course.updates)
        without = min(_share_left(x, number) for x in (run, run.retrained(run.recipe, steps)))
        if _share_left(run.retrained(repair(run.recipe), steps), number) < 0.85 * min(without, 1):
            rival, *more = (each.steps[0] for each in found if each is not term)
            which = f"this term, and the others from {lines(more)}," if more else "this term"
            yield Suspicion(
                rival.place,
                rival.layer,
                f"The term from this line pulls on the weights {others / own:.3g} times as hard as "
                f"the one from line {term.steps[0].place[1]}, which has stayed at "
                f"{_share_left(run, number):.0%} of what a constant answer scores.",
                f"Multiply {which} by about {factor:g}. If one term is a sum and the other a "
                "mean, that is the cause.",
                repair,
            )


def _weaken(recipe: Recipe, number: int, factor: float) -> Recipe:
    return recipe.edited(lambda each: weakened(each, number, factor))


def _share_left(run: TrainingRun, number: int) -> float:
    """One term at the end, beside a constant answer's."""
    if number:
        run = run.seen_as(run.recipe.edited(lambda each: alone(each, number)), Course())
    return finite_mean(run.final_losses) / run.chance if run.chance else 0


def _pulls(run: TrainingRun, number: int) -> tuple[float, float]:
    """The first gradient of one term, and that of the others, on the weights that they share."""

    def gradients(program: Program) -> dict[Leaf, Array]:
        tensors = variables(run.start)
        program.replay(tensors)[program.root].sum().backward()
        return {leaf: unwrap(x.grad) for leaf, x in tensors.items() if x.grad is not None}

    own, whole = gradients(alone(run.anatomy, number)), gradients(run.program)
    others = {leaf: float(np.linalg.norm(whole[leaf] - own[leaf])) for leaf in own}
    sizes = {leaf: float(np.linalg.norm(own[leaf])) for leaf in own}
    shared = [leaf for leaf in own if others[leaf] > 1e-3 * sizes[leaf]]
    return math.hypot(*(sizes[x] for x in shared)) or 1, math.hypot(*(others[x] for x in shared))
