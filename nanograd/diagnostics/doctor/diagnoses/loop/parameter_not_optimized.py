"""What the optimizer holds is not what needs to learn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from nanograd.autograd.tensor import snapshot
from nanograd.diagnostics.doctor.analysis.edits import replacing
from nanograd.diagnostics.doctor.analysis.recipe import Recipe
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion, from_crash
from nanograd.diagnostics.doctor.measurements.updates import idle_parameters, look_pretrained
from nanograd.diagnostics.doctor.recording.history import HABIT, listed
from nanograd.errors import ErrorCode

diagnosis = Diagnosis(
    "parameter-not-optimized",
    hint="Which parameters does the update know about?",
    explains=("missing-step",),
)


@diagnosis.check(Stage.EVENTS)
def stopped_the_run(run: TrainingRun) -> Iterator[Suspicion]:
    return from_crash(run, ErrorCode.FOREIGN_GRADIENTS)


@diagnosis.check(Stage.EVENTS)
def all_frozen(run: TrainingRun) -> Iterator[Suspicion]:
    optimizers, crash = run.events.optimizers, run.events.crash
    stopped = crash is not None and crash.code is ErrorCode.UNTRACKED_LOSS
    if not optimizers or not all(x.is_frozen and (x.steps >= HABIT or stopped) for x in optimizers):
        return
    record, idle = optimizers[0], idle_parameters(run)
    frozen = {leaf: snapshot(x) for leaf in record.leaves if (x := leaf.tensor()) is not None}

    def thaw(recipe: Recipe) -> Recipe:
        thawed = replacing([(array, leaf) for leaf, array in frozen.items()])
        recipe = replace(recipe.with_data(lambda _: thawed), start={**recipe.start, **frozen})
        return recipe.training([*frozen, *idle])

    yield Suspicion(
        record.built_at,
        record.leaves[0].layer or None,
        f"Everything in the optimizer built here is frozen: {listed(record.leaves)} all have "
        "requires_grad=False."
        + (f" Only {listed(idle)} get gradients, and it does not hold them." if idle else ""),
        f"Set requires_grad=True on all that it holds ({listed(record.leaves)}), after any line "
        "that freezes them." + f" Give the optimizer {listed(idle)} as well." * bool(idle),
        thaw,
    )


@diagnosis.check(Stage.EVENTS)
def made_anew(run: TrainingRun) -> Iterator[Suspicion]:
    objective, leaf = run.objective, run.objective.newcomer
    if leaf and objective.newcomers >= max(HABIT, objective.passes / 2) and objective.trained:
        yield Suspicion(
            leaf.place,
            leaf.layer,
            f"In {objective.newcomers} of {objective.passes} steps this line used a parameter that "
            "had just been made, so nothing it learns is kept.",
            "Make the layer once, in __init__, and only call it in forward.",
        )


@diagnosis.check(Stage.EVENTS)
def whole_model_made_anew(run: TrainingRun) -> Iterator[Suspicion]:
    alike = [each for each in run.events.objectives if each.place == run.objective.place]
    if len(alike) >= 10 and all(each.course.updates == each.passes == 1 for each in alike):
        weights = [leaf for each in alike for leaf in each.start if len(leaf.shape) > 1]
        if weights and all(leaf.model and leaf.looks_new for leaf in weights):
            yield Suspicion(
                run.optimizer_place,
                None,
                f"Each of the last {len(alike)} steps trained a new model, so nothing is kept.",
                "Make the model and its optimizer once, before the loop.",
            )


@diagnosis.check(Stage.EVENTS)
def left_out(run: TrainingRun) -> Iterator[Suspicion]:
    idle = idle_parameters(run)
    if not idle or any(leaf.optimizer for leaf in idle):
        return
    moving = any(leaf.updates for leaf in run.program.leaves)
    stepping = [record for record in run.events.recorder.optimizers.values() if record.steps]
    if not (moving or stepping) or (moving and look_pretrained(idle)):
        return
    evidence = f"{listed(idle)} got {idle[0].gradients} gradients and never changed."
    place, advice = idle[0].place, "Add them to your update."
    if stepping:
        record = max(stepping, key=lambda each: len(set(each.leaves) & set(run.program.leaves)))
        place = record.built_at
        evidence += " The optimizer built here was not given them."
        if unused := [leaf for leaf in record.leaves if not leaf.gradients]:
            evidence += f" It holds {len(unused)} parameters that never took part in training."
        advice = (
            "Build the optimizer from the finished model's parameters(), after any change to it."
        )
        models = dict.fromkeys(leaf.model.name for leaf in run.program.leaves if leaf.model)
        if len(models) > 1 and all(name.isidentifier() for name in models):
            parts = ", ".join(f"*{name}.parameters()" for name in models)
            advice = f"Build the optimizer from all the finished parts: [{parts}]."
        if not idle[0].model:
            advice += " A tensor is among them only as a Parameter that the model holds."
    if moving:
        advice += " To freeze a layer on purpose, call requires_grad_(False) on it."
    yield Suspicion(place, idle[0].layer, evidence, advice, lambda recipe: recipe.training(idle))
