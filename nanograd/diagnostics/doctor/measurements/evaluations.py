"""The recorded evaluations of a model, replayed with its last weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.aliases import Detach
from nanograd.autograd.ops.math.arithmetic import Add, Mul, Sub
from nanograd.autograd.ops.math.compare import Logic
from nanograd.autograd.ops.math.elementary import Round
from nanograd.autograd.ops.math.reduce import Sum
from nanograd.autograd.ops.nn.batch_norm import FrozenBatchNorm
from nanograd.diagnostics.doctor.analysis.anatomy import Anatomy
from nanograd.diagnostics.doctor.analysis.answers import Answers, answers_at, answers_of, joined
from nanograd.diagnostics.doctor.analysis.batches import MOST_ELEMENTS, examples, pieces
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.analysis.trials import once
from nanograd.diagnostics.doctor.recording.evaluation import Sample
from nanograd.diagnostics.doctor.recording.history import Loaded, Step
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.errors import NanogradError

SECONDS = 0.15  # the estimated cost of the passes that are used of each


class Evaluation:
    """The passes that ended at one line."""

    def __init__(
        self, run: TrainingRun, sample: Sample, passes: list[tuple[Anatomy, Loaded | None]]
    ) -> None:
        self.run, self.sample, self.passes = run, sample, passes
        self.anatomy = passes[0][0]
        #: Whether it only scores the batches that were trained on.
        self.of_training = any(step.differentiated for step in self.anatomy.program.steps)

    @cached_property
    def answers(self) -> Answers | None:
        return self.answers_with(lambda anatomy: anatomy.program)

    def answers_with(self, edit: Callable[[Anatomy], Program]) -> Answers | None:
        """The answers beside the labels, if those are known, after a change to each pass."""
        try:
            return joined(self._answers(old, Anatomy(edit(old)), x) for old, x in self.passes)
        except NanogradError:
            return None

    def _answers(self, old: Anatomy, new: Anatomy, loaded: Loaded | None) -> Answers | None:
        run, root = self.run, new.program.root
        if run.task is None:
            return None
        if root.kind is Logic and root.settings["name"] == "equal":
            labels = next((x for x in root.operands if isinstance(x, np.ndarray)), None)
            chain = new.lead_up(root)
            decided = chain[: chain.index(scores_behind(new))]
            if run.task.kind == "values" or any(x.kind in (Add, Mul, Sub, Sum) for x in decided):
                return None  # what is compared is no longer a class
        elif new.comparison:
            return answers_of(run.task, new, run.end)
        else:
            labels = loaded.labels if loaded and _came_from(old, loaded) else None
            labels = labels if takes_loaded_labels(run) else None
        if labels is None or not labels.ndim:
            return None
        return answers_at(run.task, new, scores_behind(new), labels, run.end)

    @property
    def inputs(self) -> list[Array]:
        """What goes into the layer that took the training inputs."""
        first = [each.leaf for each in self.run.anatomy.weights[:1]]
        alike = (a for a, _ in self.passes if [each.leaf for each in a.weights[:1]] == first)
        return [each.inputs[0] for each in alike if each.inputs]


def scores_behind(anatomy: Anatomy) -> Step:
    """The last step of a pass before its scores are made into a decision."""
    chain = anatomy.lead_up(anatomy.program.root)
    decisions = [
        i
        for i, step in enumerate(chain[:-1])
        if step.kind is Round or not (step.kind.differentiable or step.kind is Detach)
    ]
    return chain[max(decisions, default=-1) + 1]


def _came_from(anatomy: Anatomy, loaded: Loaded) -> bool:
    return any(np.array_equal(x.ravel(), loaded.inputs.ravel()) for x in anatomy.inputs[:1])


def takes_loaded_labels(run: TrainingRun) -> bool:
    """Whether the training's targets are the second part of a loader's batch, as it gave them."""
    loaded, comparison = run.objective.loaded, run.anatomy.comparison
    if not (loaded and comparison) or loaded.labels is None:
        return False
    return np.array_equal(comparison.target.ravel(), loaded.labels.ravel())


@once
def evaluations(run: TrainingRun) -> list[Evaluation]:
    """Those of this run's model, the latest first."""
    if not run.replayable or run.course.accident:
        return []
    found = []
    last_layer = [each.leaf for each in run.anatomy.weights[-1:]]
    for sample in reversed(list(run.events.recorder.evaluations.samples.values())):
        passes: list[tuple[Anatomy, Loaded | None]] = []
        cost, stream = 0.0, np.random.default_rng(0)
        for i in stream.permutation(len(sample.passes)):  # a test set may be sorted
            root, round, loaded, _ = sample.passes[i]
            program = Program(root)
            if not (program.complete and set(last_layer) <= set(program.leaves) <= run.end.keys()):
                continue
            # Running statistics from before the last steps do not suit the last weights.
            outdated = round < run.events.recorder.written_in
            if outdated and any(step.kind is FrozenBatchNorm for step in program.steps):
                continue
            for anatomy in map(Anatomy, pieces(program)):
                if cost < SECONDS and anatomy.program.elements <= 4 * MOST_ELEMENTS:
                    passes.append((anatomy, loaded))
                    cost += anatomy.seconds
            if cost >= SECONDS:
                break
        found += [Evaluation(run, sample, passes)] if passes else []
    return found


@once
def failed_test(run: TrainingRun) -> Evaluation | None:
    """The latest evaluation on new examples, if all of those are far worse than training."""
    if all(shortfall(run.answers, each.answers) <= 0.25 for each in evaluations(run)):
        return None
    known = set[bytes]().union(*map(examples, run.batches))

    def is_new(evaluation: Evaluation) -> bool:
        rows = set[bytes]().union(*(examples(anatomy) for anatomy, _ in evaluation.passes))
        return not evaluation.of_training and len(rows & known) <= 0.05 * len(rows)

    # One good score on new data clears the model. The others may be attacks, or harder sets.
    tests = [x for x in evaluations(run) if x.answers and len(x.answers.right) >= 20 and is_new(x)]
    failed = tests and all(shortfall(run.answers, each.answers) > 0.25 for each in tests)
    return tests[0] if failed else None


def shortfall(trained: Answers | None, tested: Answers | None) -> float:
    """How much of its lead over a guess the model loses in evaluation, beyond mere luck."""
    if not (trained and tested) or trained.guess == 1 or len(tested.right) < 20:
        return 0
    if tested.kind == "values":  # on the training's scale, as a test set may vary less
        errors = ((tested.given - tested.right) ** 2).mean(1) / trained.right.var(0).mean()
    else:
        errors = (tested.given != tested.right) / (1 - trained.guess)
    before = (1 - trained.score) / (1 - trained.guess)
    after = float(errors.mean() - 2 * errors.std() / len(errors) ** 0.5)
    return after - before if after > 2 * before and before < 0.7 else 0
