"""The words of a report must be enough: each test reads them, and does only what they say."""

import re

import numpy as np
import pytest

import nanograd as ng
from nanograd.diagnostics import watch
from nanograd.layer import Dense, Sequential, Sigmoid
from nanograd.optimizer import SGD, Adam, StepDecay
from tests.diagnostics.corpus.common import batches, blobs, fit, mlp, moons


def examine(program, *args, **kwargs):
    ng.manual_seed(0), np.random.seed(0)
    run = watch()
    try:
        with run:
            program(*args, **kwargs)
    except ng.RangeError:
        pass
    return run.report()


def only_finding(program, *args, **kwargs):
    (found,) = examine(program, *args, **kwargs).findings
    return found


def squashed_loss(scores, labels):
    return ng.cross_entropy(scores.softmax(1), labels)


@pytest.mark.parametrize("squashed", [True, False])
def test_the_rule_for_a_single_output_can_be_pasted(squashed):
    accuracies = []

    def program(rule):
        (x, y), model = moons(), mlp(2, 16, 1)
        loss_fn = ng.binary_cross_entropy_with_logits
        fit(model, Adam(model.parameters(), lr=0.05), batches(x, 1.0 * y[:, None], 100), loss_fn)
        with ng.no_grad():
            output, labels = model(x).sigmoid() if squashed else model(x), ng.tensor(y)
            names = {"probabilities" if squashed else "scores": output, "labels": labels}
            accuracies.append((eval(rule, names | {"output": output}) == labels).sum().item() / 512)

    found = only_finding(program, "output.argmax(1)")
    assert examine(program, re.search(r"\(\w+ > .*shape\)", found.advice)[0]).healthy
    assert accuracies[0] < 0.6 and 0.9 < accuracies[1] <= 1
    threshold = "probabilities > 0.5" if squashed else "scores > 0"
    found = only_finding(program, threshold)  # a column meets a row
    assert found.tested and f"{accuracies[1]:.1%}" in found.advice


def test_an_argmax_of_one_number_is_not_told_to_take_an_argmax():
    def program():
        (x, y), model = blobs(), mlp(8, 16, 1)
        fit(model, Adam(model.parameters(), lr=0.02), batches(x, 1.0 * y[:, None], 80), ng.mse_loss)
        (model(x).argmax(1) == y).sum().item()

    found = only_finding(program)
    assert found.code == "wrong-metric" and "argmax" not in found.advice


def test_new_outputs_come_with_a_new_rule_for_predictions():
    def program():
        x, y = blobs()
        ng.binary_cross_entropy_with_logits(Dense(8, 1)(x)[:, 0], 1.0 * y)

    assert re.search(r"cross_entropy.*argmax\(dim=1\)", only_finding(program).advice)


@pytest.mark.parametrize("squashed", [True, False])
def test_a_loss_for_raw_scores_comes_with_removing_the_sigmoid(squashed):
    def program():
        y = 1.0 * (np.random.rand(3000, 1) < 0.04)
        x = np.random.randn(3000, 6) + 0.6 * y
        model = Sequential(mlp(6, 8, 1), *[Sigmoid()] * squashed)
        loss_fn = ng.binary_cross_entropy if squashed else ng.binary_cross_entropy_with_logits
        fit(model, Adam(model.parameters(), lr=0.005), batches(x, y, 150, 64), loss_fn)

    found = only_finding(program)
    assert found.code == "class-imbalance" and "pos_weight=tensor(" in found.advice
    assert ("Remove the last sigmoid" in found.advice) == squashed
    assert ("take its sigmoid first" in found.advice) == squashed


@pytest.mark.parametrize("brake", [None, "schedule", "clipping"])
def test_what_the_copy_left_out_of_the_loop_is_in_the_advice(brake):
    def program():
        model = mlp(8, 16, 4)
        optimizer = SGD(model.parameters(), lr=0.1)
        schedule = StepDecay(optimizer, 2, 0.1)
        for x, y in batches(*blobs(), 100):
            optimizer.zero_grad()
            squashed_loss(model(x), y).backward()
            ng.diagnostics.clip_gradients(model, 1e-4 if brake == "clipping" else 5)
            optimizer.step()
            if brake == "schedule":
                schedule.step()

    found = only_finding(program)
    assert found.code == "double-softmax" and found.tested
    assert [x for x in ("schedule", "clipping") if x in found.advice] == [brake] * bool(brake)


def test_the_advised_starting_weights_are_all_that_it_takes():
    def program(deviations, bias):
        model = mlp(8, 32, 32, 32, 4)
        for layer, deviation in zip(model[::2], deviations, strict=True):
            layer.weight.data.normal_(0, deviation / layer.weight.shape[1] ** 0.5)
            layer.bias.data.fill_(bias)
        fit(model, SGD(model.parameters(), lr=0.1), batches(*blobs(), 60))

    found = only_finding(program, [30] * 4, -20)
    hidden, last = map(float, re.findall(r"([\d.]+) / sqrt", found.advice))
    assert found.tested and "biases at 0" in found.advice and "Also" not in found.advice
    assert examine(program, [hidden] * 3 + [last], 0).training_score > 0.9


def test_a_root_is_named_as_it_is_written_on_each_of_its_lines():
    def loss_fn(scores, labels):
        above = (scores * (scores > 0)) ** 0.5
        below = (-scores * (scores < 0)) ** 0.5
        return ng.cross_entropy(scores, labels) + 0.01 * ((above - below) ** 2).mean()

    def program():
        fit(model := mlp(8, 4), SGD(model.parameters(), lr=0.1), batches(*blobs(), 30), loss_fn)

    first, report = loss_fn.__code__.co_firstlineno, examine(program)
    assert f"`** 0.5` on lines {first + 1}, {first + 2} " in report.findings[0].advice


@pytest.mark.parametrize("whole_loss", [True, False])
def test_an_empty_selection_is_left_out_or_skipped(whole_loss):
    def loss_fn(scores, labels):
        unsure = scores.softmax(1).amax(1) < 0.45
        own = ng.cross_entropy(scores[unsure], labels[unsure], reduction="none").mean()
        return own if whole_loss else ng.cross_entropy(scores, labels) + 0.1 * own

    def program():
        model = mlp(8, 16, 4)
        fit(model, SGD(model.parameters(), lr=0.3), batches(*blobs(), 80), loss_fn)

    report = examine(program)
    found = report.findings[0]
    assert found.advice.startswith("Skip a batch" if whole_loss else "Leave this term out")
    assert found.tested == (None if whole_loss else True)
    assert f"NaN or infinity in step {report.non_finite_step}" in str(report)
    assert f"step {report.non_finite_step}," in found.evidence


@pytest.mark.parametrize("steps", [60, 200])
def test_a_test_set_with_its_columns_in_another_order_is_no_overfitting(steps):
    def program(columns):
        (x, y), model = blobs(2300, 24, 8), mlp(24, 16, 8)
        fit(model, Adam(model.parameters(), lr=0.02), batches(x[:2000], y[:2000], steps))
        (model(x[2000:, columns]).argmax(1) == y[2000:]).sum().item()

    assert only_finding(program, np.roll(range(24), 1)).code == "train-test-mismatch"
    assert examine(program, np.arange(24)).healthy


def test_overfitting_counts_the_examples_and_notices_a_single_batch():
    def program(size):
        x = np.random.randn(524, 30)
        y, model = 1 * (x.sum(1) > 0), mlp(30, 32, 2)
        fit(model, Adam(model.parameters(), lr=0.02), batches(x[:24], y[:24], 60, size))
        (model(x[24:]).argmax(1) == y[24:]).sum().item()

    few, one = only_finding(program, 8), only_finding(program, 24)
    assert "the same 24 examples 20 times" in few.evidence and "same batch" not in few.advice
    assert "same batch" in one.advice


def test_a_score_that_is_minimised_is_turned_round():
    def program(as_loss):
        def loss_fn(scores, labels):
            p = scores.sigmoid()
            return as_loss(2 * (p * labels).sum() / (p.sum() + labels.sum()))

        (x, y), model = blobs(), mlp(8, 16, 4)
        fit(model, Adam(model.parameters(), lr=0.02), batches(x, np.eye(4)[y] == 0, 60), loss_fn)

    found = only_finding(program, lambda overlap: overlap)
    assert found.tested and found.advice.startswith("Use 1 minus this value")
    assert examine(program, lambda overlap: 1 - overlap).healthy


@pytest.mark.parametrize("floored", [True, False])
def test_a_loss_that_falls_without_end_is_not_healthy(floored):
    def program():
        model = mlp(8, 16, 4)
        optimizer = Adam(model.parameters(), lr=0.01)
        for x, _ in batches(*blobs(), 100):
            near, far = (model(x) - model(y) for y in (x + 0.1 * ng.randn_like(x), x.roll(1, 0)))
            excess = (near**2).sum(1) - (far**2).sum(1) + 1
            optimizer.zero_grad()
            (excess.relu() if floored else excess).mean().backward()
            optimizer.step()

    report = examine(program)
    assert [each.code for each in report.findings] == ["loss-mismatch"] * (not floored)
    assert report.healthy == floored


@pytest.mark.parametrize(("width", "words"), [(8, "each column"), (144, "all the values")])
def test_only_a_table_is_standardised_by_column(width, words):
    def program():
        (x, y), model = blobs(features=width), mlp(width, 16, 4)
        fit(model, SGD(model.parameters(), lr=0.1), batches(100 * x + 500, y, 40))

    assert words in only_finding(program).advice


def test_a_variance_below_zero_is_not_told_to_add_a_small_number():
    def program(positive):
        def loss_fn(output, y):
            variance = positive(output[:, 1:])
            return (variance.log() + (output[:, :1] - y) ** 2 / variance).mean()

        x, model = np.random.randn(256, 3), mlp(3, 16, 2)
        fit(model, Adam(model.parameters(), lr=0.01), batches(x, x[:, :1] + x[:, 1:2], 60), loss_fn)

    found = only_finding(program, lambda x: x)
    assert "softplus" in found.advice and "1e-" not in found.advice
    assert not examine(program, ng.softplus).findings


def test_saturation_is_laid_at_the_weight_that_causes_it_and_not_at_the_table_before():
    def program():
        ids = np.random.randint(12, size=(600, 3))
        table, first, last = ng.randn(12, 8), 5 * ng.randn(24, 16), 0.1 * ng.randn(16, 12)
        weights = [each.requires_grad_() for each in (table, first, last)]

        def model(x):
            return (table[x].view(-1, 24) @ first).tanh() @ last

        fit(model, SGD(weights, lr=0.05), batches(ids, ids[:, 0], 150))

    found = only_finding(program)
    assert (found.code, found.layer) == ("saturated-units", "tensor (24, 16)")
    assert found.advice.startswith("Draw tensor (24, 16) at random")


def test_biases_alone_are_reset_where_the_weights_are_sound():
    def program():
        model = mlp(8, 16, 4, activation=Sigmoid)
        model[0].bias.data.fill_(15)
        fit(model, SGD(model.parameters(), lr=0.5), batches(*blobs(), 100))

    assert only_finding(program).advice.startswith("Start the biases at 0. Tested")


def test_numbers_decoded_from_predictions_are_not_scored_as_classes():
    def program():
        (x, y), model = blobs(), mlp(8, 16, 4)
        fit(model, SGD(model.parameters(), lr=0.1), batches(x, y, 60))
        with ng.no_grad():
            digits = ng.stack([model(x[:300]).argmax(1), model(x[300:]).argmax(1)], 1)
            ((digits * ng.tensor([10, 1])).sum(1) == 10 * y[:300] + y[300:]).sum().item()

    report = examine(program)
    assert report.healthy and report.evaluation_score is None


@pytest.mark.parametrize("reach", [1, 3])
def test_a_run_that_fails_its_only_test_is_not_healthy(reach):
    def points(count, reach=1):
        x = np.random.uniform(-reach, reach, (count, 1))
        return x, np.sin(3 * x)

    def program():
        model, (x, y) = mlp(1, 32, 1), points(200, reach)
        data = (points(32) for _ in range(200))
        fit(model, Adam(model.parameters(), lr=0.02), data, ng.mse_loss)
        with ng.no_grad():
            ng.mse_loss(model(x), y).item()

    report = examine(program)
    assert report.training_score > 0.9 and not report.findings
    assert report.healthy == (report.evaluation_score > 0) == (reach == 1)
