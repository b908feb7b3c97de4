"""Skimming must lose nothing: the oracle is the same run with every event recorded in full."""

import dataclasses
import threading

import numpy as np
import pytest

import nanograd as ng
from nanograd.diagnostics import watch
from nanograd.diagnostics.doctor.recording import passes, skimming
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.diagnostics.doctor.recording.routine import Routine
from nanograd.layer import BatchNorm1d, Dense, Dropout, Flatten, ReLU, Sequential
from nanograd.optimizer import SGD, CosineDecay
from tests.diagnostics.corpus.common import batches, blobs, fit, mlp


@pytest.fixture
def watched(monkeypatch):
    """Runs a program under a watch, which then also says how many rounds were skimmed."""

    def run(program, *args, skim=True):
        ng.manual_seed(0), np.random.seed(0)
        skimmed, add_pass = [], Routine.add_pass
        with monkeypatch.context() as patch, watch() as doctor:
            patch.setattr(Routine, "add_pass", lambda *x: skimmed.append(add_pass(*x)))
            if not skim:
                patch.setattr(skimming, "can_skim", lambda *_: False)
            doctor.kept = program(*args)
        doctor.skimmed = len(skimmed)
        return doctor

    return run


def numbers(record):
    """Whatever counts and flags a record has, so that a new one cannot be overlooked."""
    values = {each.name: getattr(record, each.name) for each in dataclasses.fields(record)}
    ignored = "serial", "held_bytes"  # a pass that comes again is not held again
    return {k: x for k, x in values.items() if isinstance(x, int | float) and k not in ignored}


def written_out(root):
    steps = Program(root).steps

    def operand(x):
        return (
            x.tobytes() if isinstance(x, np.ndarray) else steps.index(x) if x in steps else x.name
        )

    return [
        (x.kind, x.shape, x.layer, x.site and x.site.place, x.differentiated)
        + (x.settings.get("key"), *map(operand, x.operands))
        for x in steps
    ]


def records(doctor):
    recorder = doctor._recorder
    objectives, models = list(recorder.objectives.values()), list(recorder.models.values())
    found = [*recorder.optimizers.values(), *objectives, *(x.course for x in objectives), *models]
    found += [site for model in models for site in model.sites.values()]
    found += recorder.leaves.values()
    return {
        "rounds": (recorder.round, recorder.written_in),
        "numbers": list(map(numbers, found)),
        "curves": [(vars(x.course.losses), vars(x.course.norms)) for x in objectives],
        "passes": [list(map(written_out, [*x.roots, x.latest])) for x in objectives],
        "labels": [[labels.tolist() for labels in x.labels] for x in objectives],
    }


def training(model, lr=0.1):
    return model, SGD(model.parameters(), lr=lr)


def from_a_loader():
    model, optimizer = training(mlp(8, 16, 4))
    fit(model, optimizer, batches(*blobs(), 140))
    return model


def on_one_batch_in_a_large_model():
    model, optimizer = training(mlp(8, 2000, 4), lr=0.01)
    fit(model, optimizer, [tuple(map(ng.tensor, blobs(16)))] * 70)
    return model


def with_a_schedule_clipping_and_noise():
    model, optimizer = training(Sequential(Dense(8, 16), BatchNorm1d(16), Dropout(), Dense(16, 4)))
    schedule = CosineDecay(optimizer, 200, warmup_steps=100)
    for x, y in batches(*blobs(), 70):
        loss = ng.cross_entropy(model(x), y)
        optimizer.zero_grad(set_to_none=False)
        loss.backward()
        ng.diagnostics.clip_gradients(model, 1e-3)
        optimizer.step()
        schedule.step()
        loss.item()
    return model


def by_hand_with_examples_picked_by_number():
    table, labels = ng.zeros(5, 3, requires_grad=True), [2, 0, 1, 1, 0]
    for step in range(70):
        (-table[step % 5].log_softmax(0)[labels[step % 5]]).backward()
        table.data -= 0.1 * table.grad
        table.grad = None
    return table


def never_cleared_with_a_layer_left_out():
    model = mlp(8, 16, 4)
    optimizer = SGD(model[2].parameters(), lr=0.001)
    for x, y in batches(*blobs(), 70):
        ng.cross_entropy(model(x), y).backward()
        optimizer.step()
    return model


def with_a_layer_cut_off():
    class Cut(Sequential):
        def forward(self, x):
            return self[1](ng.tensor(self[0](x).numpy()))

    model, optimizer = training(Cut(Dense(8, 8), Dense(8, 4)))
    fit(model, optimizer, batches(*blobs(), 70))
    return model


def in_epochs_each_with_a_test_and_a_new_optimizer():
    model, (x, y) = mlp(8, 16, 4), blobs()
    for epoch in range(4):
        fit(model, SGD(model.parameters(), lr=0.1 / (1 + epoch)), batches(x, y, 19))
        with ng.no_grad():
            (model(x).argmax(1) == y).sum().item()
    return model


def with_rearranged_data():
    (model, optimizer), (x, y) = training(Sequential(Flatten(), Dense(8, 4))), blobs()
    fit(model, optimizer, batches(x.reshape(-1, 2, 4), y, 90))
    return model


def with_a_branch_that_is_seldom_taken():
    class Net(ng.layer.Layer):
        def __init__(self):
            self.body, self.usual, self.rare = Dense(8, 8), Dense(8, 4), Dense(8, 4)

        def forward(self, x):
            return (self.rare if step % 30 == 29 else self.usual)(self.body(x).relu_())

    model, optimizer = training(Net())
    for step, batch in enumerate(batches(*blobs(), 70)):  # noqa: B007
        fit(model, optimizer, [batch])
    return model


@pytest.mark.parametrize(
    "program",
    [
        from_a_loader,
        on_one_batch_in_a_large_model,
        with_a_schedule_clipping_and_noise,
        by_hand_with_examples_picked_by_number,
        never_cleared_with_a_layer_left_out,
        with_a_layer_cut_off,
        in_epochs_each_with_a_test_and_a_new_optimizer,
        with_rearranged_data,
        with_a_branch_that_is_seldom_taken,
    ],
)
def test_the_records_are_those_of_a_run_that_was_not_skimmed(watched, monkeypatch, program):
    monkeypatch.setattr(passes, "MOST_PASSES", 40)
    skimmed, whole = watched(program), watched(program, skim=False)
    assert skimmed.skimmed > 40 and not whole.skimmed
    ours, theirs = records(skimmed), records(whole)
    if program is with_rearranged_data:  # its latest pass starts from the flattened batch
        ours["passes"][0].pop(), theirs["passes"][0].pop()
    for name in theirs:
        assert ours[name] == theirs[name], name


def with_a_carried_state():
    cell, state = Dense(8, 8), ng.zeros(32, 8)
    optimizer = SGD(cell.parameters(), lr=0.1)
    for _ in range(30):
        state = cell(state.detach() + ng.randn(32, 8)).tanh()
        fit(lambda x: x, optimizer, [(state, ng.randn(32, 8))], ng.mse_loss)
    return cell


def with_a_test_in_every_round():
    (model, optimizer), (x, y) = training(mlp(8, 16, 4)), blobs()
    for batch in batches(x, y, 30):
        fit(model, optimizer, [batch])
        ng.cross_entropy(model(x), y).item()
    return model


def with_each_backward_pass_a_round_late():
    (model, optimizer), loss = training(mlp(8, 16, 4)), None
    for x, y in batches(*blobs(), 30):
        earlier, loss = loss, ng.cross_entropy(model(x), y)
        if earlier is not None:
            optimizer.zero_grad()
            earlier.backward()
            optimizer.step()
    return model


def with_one_graph_for_all_rounds():
    w = ng.ones(3, requires_grad=True)
    loss = (w + 1).sum()
    for _ in range(30):
        loss.backward(retain_graph=True)
    return w


@pytest.mark.parametrize(
    "program",
    [
        with_a_carried_state,
        with_a_test_in_every_round,
        with_each_backward_pass_a_round_late,
        with_one_graph_for_all_rounds,
    ],
)
def test_rounds_that_would_lose_by_it_are_not_skimmed(watched, monkeypatch, program):
    monkeypatch.setattr(passes, "MOST_PASSES", 10)
    doctor = watched(program)
    assert not doctor.skimmed
    assert records(doctor)["numbers"] == records(watched(program, skim=False))["numbers"]


def test_layers_that_are_made_in_every_round_do_no_harm(watched):
    def program():
        model, optimizer = training(mlp(8, 16, 4))
        fit(model, optimizer, batches(*blobs(), 60), lambda *x: ng.layer.CrossEntropyLoss()(*x))

    assert watched(program).report() == watched(program, skim=False).report()


# Faults that begin after many sound steps

LATE = passes.MOST_PASSES + 50  # no pass is remembered by then


class Net(ng.layer.Layer):
    def __init__(self, width):
        self.body = Sequential(Dense(8, width), ReLU(), Dropout(0.1), Dense(width, 4))
        self.floor = 1.0

    def forward(self, x):
        scores = self.body(x)
        return scores + (0 * scores + self.floor).sqrt()  # the root


def sound_and_then(fault, width=16, steps=LATE):
    model, optimizer = training(Net(width), lr=1 / width)
    data = batches(*blobs(), 10 * steps, 8)
    for step, (x, y) in enumerate(data, 1):
        optimizer.zero_grad()
        loss = ng.cross_entropy(model(x), y)  # the step
        if loss.item() != loss.item():
            break
        loss.backward()  # the backward pass
        optimizer.step()
        if step == steps - 1:
            last = fault(model, optimizer, data) or steps
        if step >= steps and step >= last:
            break
    return model


def first_finding(doctor, skimmed=LATE - 20):
    assert doctor.skimmed >= skimmed
    report = doctor.report()
    assert not report.healthy
    return report.findings[0]


@pytest.mark.parametrize("width", [16, 2000])
@pytest.mark.parametrize(("floor", "what"), [(-1.0, "gave NaN"), (0.0, "had a derivative")])
def test_a_late_nan_in_the_loss_or_only_in_its_gradient(watched, width, floor, what):
    def fault(model, optimizer, data):
        model.floor = floor

    found = first_finding(watched(sound_and_then, fault, width))
    assert found.code == "non-finite" and found.source.endswith("# the root")
    assert found.evidence.startswith(f"In step {LATE}, Sqrt {what}")


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_the_quick_look_at_a_large_gradient_sees_each_bad_value(watched, bad):
    def fault(model, optimizer, data):
        model.body[0].bias.register_hook(lambda grad: grad.masked_fill(ng.arange(2000) == 7, bad))

    found = first_finding(watched(sound_and_then, fault, 2000, 50), 40)
    assert found.code == "non-finite" and found.evidence.startswith("In step 50")


def test_a_late_nan_in_one_batch(watched):
    def program():
        (model, optimizer), data = training(mlp(8, 16, 4)), list(batches(*blobs(), LATE + 9, 8))
        data[LATE - 1][0][5, 2] = np.nan
        fit(model, optimizer, data)

    found = first_finding(watched(program))
    assert (found.code, found.layer) == ("non-finite-input", "0")
    assert found.evidence.startswith(f"In step {LATE}") and "[5, 2]" in found.evidence


def test_a_nan_from_an_op_that_runs_for_the_first_time(watched):
    def fault(model, optimizer, data):
        model.body[3].register_forward_hook(lambda layer, x, out: (out - 100).log())

    found = first_finding(watched(sound_and_then, fault))
    assert found.evidence.startswith(f"In step {LATE}, Log gave NaN")
    assert found == watched(sound_and_then, fault, skim=False).report().findings[0]


def test_eval_mode_that_is_left_on(watched):
    def fault(model, optimizer, data):
        model.eval()
        return LATE + 99

    found = first_finding(watched(sound_and_then, fault))
    assert (found.code, found.layer) == ("wrong-mode", "body.2")
    assert found.source.endswith("# the step") and found.evidence.startswith("100 updates")


@pytest.mark.parametrize("tracked", [False, True])
def test_one_test_in_training_mode_in_the_middle(watched, tracked):
    def fault(model, optimizer, data):
        x, y = next(data)
        optimizer.zero_grad()  # with a graph, all is as in a step but for the line
        with ng.set_grad_enabled(tracked):
            ng.cross_entropy(model(x), y).item()  # the test
        return LATE + 50

    found = first_finding(watched(sound_and_then, fault))
    assert found.code == "wrong-mode" and found.source.endswith("# the test")


def test_a_test_in_the_middle_or_of_the_last_batch_is_scored(watched):
    def program(at_the_end):
        (model, optimizer), (x, y) = training(mlp(8, 16, 4)), blobs()
        for step, (xb, yb) in enumerate(batches(x, y, 100)):
            scores = model(xb)
            fit(lambda given: given, optimizer, [(scores, yb)])
            if step == 50 and not at_the_end:
                (model(x).argmax(1) == y).sum().item()
        if at_the_end:
            (scores.argmin(1) == yb).sum().item()  # the score

    assert watched(program, False).report().evaluation_score > 0.9
    found = first_finding(watched(program, True), 90)
    assert found.code == "wrong-metric" and found.source.endswith("# the score")


@pytest.mark.parametrize(
    ("lost", "code"), [("zero_grad", "stale-gradients"), ("step", "missing-step")]
)
def test_a_loop_that_changes(watched, lost, code):
    def fault(model, optimizer, data):
        optimizer.lr = 1e-5
        setattr(optimizer, lost, lambda: None)
        return 400

    found = first_finding(watched(sound_and_then, fault, 16, 100), 380)
    assert found.code == code
    assert found == watched(sound_and_then, fault, 16, 100, skim=False).report().findings[0]


def test_a_thread_that_begins_late(watched):
    def fault(model, optimizer, data):
        def test():
            with ng.no_grad():
                model(next(data)[0])  # the test

        thread = threading.Thread(target=test)
        thread.start()
        thread.join()
        return LATE + 20

    doctor = watched(sound_and_then, fault)
    found = first_finding(doctor)
    assert found.code == "wrong-mode" and found.source.endswith("# the test")
    assert doctor.report().steps == LATE + 20


def test_a_late_error():
    (model, optimizer), (x, y) = training(mlp(8, 16, 4)), blobs(32)
    with pytest.raises(ng.RangeError), watch() as doctor:
        fit(model, optimizer, [(x, y)] * 50 + [(x, y + 4)])
    report = doctor.report()
    assert (report.findings[0].code, report.steps) == ("target-out-of-range", 50)


def test_a_report_in_the_middle_counts_every_step():
    (model, optimizer), steps = training(mlp(8, 16, 4)), []
    with watch() as doctor:
        for _ in range(2):
            fit(model, optimizer, batches(*blobs(), 30))
            steps.append(doctor.report().steps)
    assert steps == [30, 60]
