import json

import pytest

import nanograd as ng
from nanograd.optimizer import SGD, CosineDecay, ExponentialDecay, ReduceOnPlateau, StepDecay

METRICS = [5, 4, 4.1, 4, 3.9999, 4, 3, 3, 3, float("nan"), 3, 3, 3, 3, 6, 6, 6, 6, 6, 6]


def two_groups(library=ng):
    a, b = (library.ones(1, requires_grad=True) for _ in range(2))
    kind = SGD if library is ng else library.optim.SGD
    return kind([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=2.0)


def rates(schedule, metrics=METRICS):
    seen = []
    for metric in metrics:
        seen += [group["lr"] for group in schedule.optimizer.param_groups]
        schedule.optimizer.step()
        schedule.step(*[metric] * ("Plateau" in type(schedule).__name__))
    return seen


@pytest.mark.parametrize(
    ("ours", "theirs", "arguments"),
    [
        (StepDecay, "StepLR", (3, 0.5)),
        (ExponentialDecay, "ExponentialLR", (0.9,)),
        (CosineDecay, "CosineAnnealingLR", (19, 0.1)),
        (ReduceOnPlateau, "ReduceLROnPlateau", ("min", 0.5, 2)),
        (ReduceOnPlateau, "ReduceLROnPlateau", ("max", 0.5, 1, 0.5, "abs", 2, 0.2)),
    ],
)
def test_against_pytorch(ours, theirs, arguments):
    torch = pytest.importorskip("torch")
    expected = rates(getattr(torch.optim.lr_scheduler, theirs)(two_groups(torch), *arguments))
    assert rates(ours(two_groups(), *arguments)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda o: ExponentialDecay(o, 0.25, 2), [2, 1, 0.5, 0.25, 0.125]),
        (lambda o: ExponentialDecay(o, 0.25, 2, staircase=True), [2, 2, 0.5, 0.5, 0.125]),
        (lambda o: CosineDecay(o, 5, 1, warmup_steps=3), [0.5, 1, 1.5, 2, 1.5, 1, 1, 1]),
    ],
)
def test_curves(build, expected):
    assert rates(build(two_groups()), expected)[::2] == pytest.approx(expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda o: StepDecay(o, 3),
        lambda o: CosineDecay(o, 15, warmup_steps=4),
        lambda o: ReduceOnPlateau(o, patience=2, cooldown=1),
    ],
)
def test_resumes_through_json(build):
    schedule, resumed = build(two_groups()), build(two_groups())
    rates(schedule, METRICS[:8])
    schedule.optimizer.lr /= 2
    resumed.load_state_dict(json.loads(json.dumps(schedule.state_dict(), allow_nan=False)))
    assert rates(resumed, METRICS[8:]) == rates(schedule, METRICS[8:])


def test_schedules_and_changes_by_hand_multiply():
    optimizer = two_groups()
    halving, quartering = StepDecay(optimizer, 1, 0.5), StepDecay(optimizer, 1, 0.25)
    for _ in range(2):
        optimizer.lr *= 4
        halving.step()
        quartering.step()
    assert optimizer.lr == 0.5


def test_a_group_added_later_joins_the_curve_at_its_own_rate():
    schedule = StepDecay(two_groups(), 1, 0.5)
    schedule.step()
    schedule.optimizer.add_param_group({"params": ng.ones(1, requires_grad=True), "lr": 8.0})
    schedule.step()
    assert schedule.get_last_lr() == [0.5, 0.125, 4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda o: StepDecay(0.1, 3), "optimizer first"),
        (lambda o: StepDecay(o, 0.5, 10), "whole number"),
        (lambda o: ExponentialDecay(o, 100, 0.9), "factor comes first"),
        (lambda o: CosineDecay(o, 10, warmup_steps=10), "warm-up included"),
        (lambda o: CosineDecay(o, 100, 10), "warmup_steps=10"),
        (lambda o: ReduceOnPlateau(o, 0.5), "'min' or 'max'"),
        (lambda o: ReduceOnPlateau(o).step(), "validation_loss"),
        (lambda o: StepDecay(o, 3).load_state_dict(CosineDecay(o, 3).state_dict()), "CosineDecay"),
    ],
)
def test_mistakes(mistake, message):
    optimizer = two_groups()
    with pytest.raises(ng.NanogradError, match=message):
        mistake(optimizer)
    assert optimizer.lr == 2
