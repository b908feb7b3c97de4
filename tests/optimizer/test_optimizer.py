"""What every optimizer shares: groups, the rate, update, and saving."""

import copy
import json
import pickle

import numpy as np
import pytest

import nanograd as ng
from nanograd.autograd.observer import Observer
from nanograd.layer import Dense, Sequential, Tanh, value_and_grad
from nanograd.optimizer import SGD, Adam, AdamW, Optimizer


def weight(*values):
    w = ng.tensor(values, requires_grad=True)
    w.grad = ng.ones_like(w)
    return w


def loss_of(model):
    return (model(ng.arange(6.0).reshape(2, 3)) ** 2).mean()


def trained(steps=2):
    model = Sequential(Dense(3, 4), Tanh(), Dense(4, 1))
    optimizer = Adam(model.parameters(), lr=0.1)
    for _ in range(steps):
        take_step(model, optimizer)
    return model, optimizer


def take_step(model, optimizer):
    optimizer.zero_grad()
    loss_of(model).backward()
    optimizer.step()


def test_a_shared_weight_gets_both_gradients_and_one_step():
    first, second = Dense(1, 1, bias=False), Dense(1, 1, bias=False)
    first.weight.data.fill_(3)
    second.weight = first.weight
    second(first([1.0])).backward()
    SGD(first.parameters() + second.parameters(), lr=0.25).step()
    assert first.weight.grad.item() == 6 and second.weight.item() == 1.5


def test_setting_the_rate_keeps_the_ratio_between_groups():
    a, b = weight(1.0), weight(1.0)
    optimizer = SGD([{"params": a}, {"params": [b], "lr": 0.25, "name": "head"}], lr=1)
    optimizer.lr *= 0.5
    optimizer.step()
    assert (a.item(), b.item()) == (0.5, 0.875)
    optimizer.param_groups[0]["lr"] = ng.tensor(0.25)
    optimizer.step()
    assert a.item() == 0.25


@pytest.mark.parametrize("rate", [-0.1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused_however_it_arrives(rate):
    a, b = weight(1.0), weight(1.0)
    optimizer = SGD([{"params": [a]}, {"params": [b]}], lr=0.1)
    with pytest.raises(ng.RangeError, match=f"lr is {rate}"):
        SGD([a], lr=rate)
    with pytest.raises(ng.RangeError, match=f"lr is {rate}"):
        optimizer.lr = rate
    optimizer.param_groups[1]["lr"] = rate
    with pytest.raises(ng.RangeError, match=f"lr is {rate}"):
        optimizer.step()
    assert a.item() == b.item() == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda w: SGD(w), r"as in \[w\]"),
        (lambda w: SGD({w}), "order"),
        (lambda w: SGD([[w], [w]]), "Parameter 0 is a list"),
        (lambda w: SGD(Dense(1, 1).parameters), "with its brackets"),
        (lambda w: SGD([{"params": [w]}, {"params": [w]}]), "stepped twice"),
        (lambda w: SGD([{"params": [w], "learning_rate": 1}]), "Write 'lr'"),
        (lambda w: SGD([{"params": [w], "weightdecay": 1}]), "Write 'weight_decay'"),
        (lambda w: SGD([w], lr="1e-3"), "a str"),
        (lambda w: SGD([w], nesterov=True), "needs a momentum"),
        (lambda w: Adam([w], betas=(0.9, 1)), "below 1"),
        (lambda w: Adam([w], 0.1, 0.9), "Pass a pair"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ng.NanogradError, match=message):
        build(weight(1.0))


def test_update_is_a_step_that_leaves_grad_alone_and_shows_observers_its_gradients():
    class Listener(Observer):
        def step_started(self, optimizer):
            self.used = list(optimizer.gradients().values())

    model, optimizer = trained()
    twin, twin_optimizer = copy.deepcopy((model, optimizer))
    stale = [p.grad for p in model.parameters()]
    _, grads = value_and_grad(model, loss_of)(model)
    with Listener() as listener:
        optimizer.update(model, grads)
    take_step(twin, twin_optimizer)
    np.testing.assert_equal(model.state_dict(), twin.state_dict())
    assert all(p.grad is old for p, old in zip(model.parameters(), stale, strict=True))
    assert all(a is b for a, b in zip(listener.used, grads.values(), strict=True))


def test_update_refuses_gradients_that_belong_elsewhere():
    model, optimizer = trained()
    before, (_, grads) = model.state_dict(), value_and_grad(model, loss_of)(model)
    for target, given, message in [
        (copy.deepcopy(model), grads, "rebuilt or copied"),
        (model, {**grads, "3.bias": ng.ones(1)}, "'3.bias'"),
        (model, {**grads, "2.bias": ng.ones(2)}, r"shape \(2,\)"),
        (model, (0.5, grads), "loss, grads = "),
    ]:
        with pytest.raises(ng.NanogradError, match=message):
            optimizer.update(target, given)
    np.testing.assert_equal(model.state_dict(), before)


def test_a_state_dict_is_a_snapshot_with_plain_settings():
    model, optimizer = trained()
    state = optimizer.state_dict()
    kept = copy.deepcopy(state)
    take_step(model, optimizer)
    optimizer.load_state_dict(
        {**state, "param_groups": json.loads(json.dumps(state["param_groups"]))}
    )
    np.testing.assert_equal(optimizer.state_dict(), kept)
    take_step(model, optimizer)
    np.testing.assert_equal(state, kept)


def test_loading_an_earlier_state_forgets_later_steps():
    model, optimizer = trained(steps=0)
    fresh = optimizer.state_dict()
    take_step(model, optimizer)
    optimizer.load_state_dict(fresh)
    assert optimizer.state_dict() == fresh


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s["state"][3].update(exp_avg_sq=np.ones(2)), r"\(1,\), its exp_avg_sq \(2,\)"),
        (lambda s: s["state"][3].pop("exp_avg"), "no exp_avg"),
        (lambda s: s["state"][3].pop("step"), "no step"),
        (lambda s: s["state"].update({9: {}}), "in no group"),
        (lambda s: s["param_groups"][0]["params"].pop(), r"\[3\] parameters"),
        (lambda s: s["param_groups"][0].update(lr=-1), "lr is -1"),
        (lambda s: s["param_groups"][0].pop("betas"), "no betas"),
        (lambda s: s.update(type=AdamW.__name__), "saved by AdamW"),
        (lambda s: s.pop("state"), "state_dict"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(spoil, message):
    optimizer, state = trained(1)[1], trained(3)[1].state_dict()
    before = optimizer.state_dict()
    spoil(state)
    with pytest.raises(ng.NanogradError, match=message):
        optimizer.load_state_dict(state)
    np.testing.assert_equal(optimizer.state_dict(), before)


def test_a_pickled_model_and_optimizer_continue_exactly():
    original = trained()
    restored = pickle.loads(pickle.dumps(original))
    for pair in (original, restored) * 5:
        take_step(*pair)
    np.testing.assert_equal(original[0].state_dict(), restored[0].state_dict())


@pytest.mark.parametrize(("first", "then"), [(ng.float32, ng.float64), (ng.float64, ng.float32)])
def test_the_model_may_change_dtype_between_steps(first, then):
    model = Dense(3, 1, dtype=first)
    optimizer = Adam(model.parameters(), lr=0.01)
    take_step(model, optimizer)
    before = loss_of(model.to(then)).item()
    take_step(model, optimizer)
    assert loss_of(model).item() < before and model.weight.dtype == then


def test_an_optimizer_written_as_for_pytorch():
    class Heavy(Optimizer):
        def __init__(self, params, lr=0.5):
            super().__init__(params, {"lr": lr})

        @ng.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    total = self.state[p].setdefault("total", ng.zeros_like(p))
                    p.add_(total.add_(p.grad), alpha=-group["lr"])

    model = ng.layer.ParameterList([ng.tensor([4.0])])
    optimizer = Heavy(model.parameters())
    model[0].grad = [1.0]
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    optimizer.step()
    assert model[0].item() == 2.5
    optimizer.update(model, {"0": ng.tensor([3.0])})
    assert model[0].item() == 0 and model[0].grad.item() == 1


def test_a_closure_and_zeroed_gradients():
    w = ng.tensor([1.0], requires_grad=True)
    optimizer = SGD([w], lr=0.25)
    assert optimizer.step(lambda: (w * w).backward() or "loss") == "loss" and w.item() == 0.5
    optimizer.zero_grad(set_to_none=False)
    assert w.grad.tolist() == [0]
