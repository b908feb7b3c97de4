"""Several layers with no activation between them are one linear map."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nanograd.autograd.graph.traits import Trait
from nanograd.autograd.ops.math.arithmetic import Add, Div, Mul
from nanograd.autograd.ops.math.products import MatMul
from nanograd.autograd.ops.nn.activation import relu
from nanograd.autograd.ops.nn.batch_norm import FrozenBatchNorm
from nanograd.autograd.ops.nn.image.adaptive_pool import AdaptiveMaxPool
from nanograd.autograd.ops.nn.image.pool import MaxPool
from nanograd.diagnostics.doctor.analysis.anatomy import (
    Anatomy,
    Weight,
    activation,
    is_step,
    through,
)
from nanograd.diagnostics.doctor.analysis.edits import Change, graft
from nanograd.diagnostics.doctor.analysis.training_run import TrainingRun
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Stage, Suspicion
from nanograd.diagnostics.doctor.recording.history import Step, listed
from nanograd.diagnostics.doctor.recording.program import earlier

diagnosis = Diagnosis(
    "no-nonlinearity",
    hint="What kind of function is one linear map after another?",
    explains=("not-learning",),
    side_issue=True,
)


@diagnosis.check(Stage.GRAPH)
def linear_throughout(run: TrainingRun) -> Iterator[Suspicion]:
    anatomy, chain = run.anatomy, _linear_chain(run.anatomy)
    comparison = anatomy.comparison
    if len(chain) < 2 or comparison is None or not run.program.complete:
        return
    if is_step(through(comparison.prediction), Add) and not np.any(run.start[chain[-1].leaf]):
        return  # a low-rank correction to a frozen layer, which starts at zero
    if comparison.kind == "values":  # a linear autoencoder, or a linear law, is meant that way
        if any(np.array_equal(x.ravel(), comparison.target.ravel()) for x in anatomy.inputs):
            return
    if run.chance and run.remaining < 0.05:
        return
    yield Suspicion(
        chain[1].step.place,
        chain[0].leaf.layer,
        f"The data goes through {len(chain)} layers ({listed([w.leaf for w in chain])}) with no "
        "activation between them. Together they can do no more than one linear layer.",
        "Put a ReLU after each hidden layer, and use what it returns.",
        lambda recipe: recipe.changed(_with_relus),
    )


def _with_relus(anatomy: Anatomy) -> dict[Step, Change]:
    inputs = [weight.input for weight in _linear_chain(anatomy)[1:]]
    return dict.fromkeys(inputs, lambda step: graft(relu, step, like=step))


def _linear_chain(anatomy: Anatomy) -> list[Weight]:
    """The longest row of layers, if there is no activation anywhere."""
    weights = {weight.step: weight for weight in anatomy.weights}
    depth: dict[Step, list[Weight]] = {}
    for step in anatomy.program.steps:
        if step not in anatomy.from_data or (step in anatomy.tail and step not in anatomy.heads):
            continue
        varying = [x for x in earlier(step) if x in anatomy.from_data and anatomy.is_tracked(x)]
        product = step.kind in (Mul, Div, MatMul) or step.has(Trait.APPLIES_WEIGHTS)
        product &= len(varying) < 2
        product &= not (step.kind is Div and any(x is step.operands[1] for x in varying))
        # A batch norm or a max-pool is not meant to stand in for an activation.
        linear = step.has(Trait.LINEAR | Trait.MIXES_BATCH) or step.kind in (
            AdaptiveMaxPool,
            FrozenBatchNorm,
            MaxPool,
        )
        if step in anatomy.from_leaves and not (product or linear):
            return []
        if activation(step) and step not in anatomy.heads:
            return []
        depth[step] = max((depth.get(x, []) for x in earlier(step)), key=len, default=[])
        depth[step] = depth[step] + ([weights[step]] if step in weights else [])
    return max(depth.values(), key=len, default=[])
