import gc
import itertools
import json
import pickle
import random
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import nanograd as ng
from nanograd.autograd.modes import state
from nanograd.autograd.observer import Observer
from nanograd.diagnostics import Finding, Report, watch
from nanograd.diagnostics.doctor.diagnoses import all_diagnoses
from nanograd.diagnostics.doctor.recording.history import Curve
from nanograd.diagnostics.doctor.recording.program import Program
from nanograd.layer import BatchNorm2d, Conv2d, Dense, Dropout, Flatten, ReLU, Sequential
from nanograd.optimizer import SGD, Adam
from tests.diagnostics import corpus
from tests.diagnostics.corpus.common import batches, blobs, fit, mlp

PROGRAMS = corpus.programs()
FIRST_OF_EACH_CODE = {each.code: each for each in reversed(PROGRAMS) if each.code}


def codes(run):
    return [each.code for each in run.report().findings]


def squashed_loss(scores, labels):
    return ng.cross_entropy(scores.softmax(1), labels)


def train(model, loss_fn=ng.cross_entropy, lr=0.1, steps=20):
    fit(model, SGD(model.parameters(), lr=lr), batches(*blobs(), steps), loss_fn)


def test_the_corpus_plants_every_code():
    assert FIRST_OF_EACH_CODE.keys() == {each.code for each in all_diagnoses()}
    assert sum(each.code is not None for each in PROGRAMS) >= 60


@pytest.mark.parametrize("code", FIRST_OF_EACH_CODE)
def test_each_code_comes_first_and_alone(code):
    (found,) = corpus.examine(FIRST_OF_EACH_CODE[code])[1].findings
    assert found.tested is not False and found.hint.endswith("?")
    assert found.code == code
    assert "corpus" in found.location
    assert found.source and found.evidence and found.advice


@pytest.mark.parametrize(
    "program", [each for each in PROGRAMS if each.group == "lookalikes"][::3], ids=lambda x: x.name
)
def test_lookalikes_get_no_finding(program):
    assert corpus.examine(program)[1].findings == []


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda each: each.name)
def test_the_whole_corpus(program):
    report = corpus.examine(program)[1]
    assert corpus.is_right(program, report) != (program.name in corpus.KNOWN_MISSES)
    assert not any("itself failed" in each for each in report.unchecked)


class Jitter(ng.Op):
    """Draws from every global stream, in a replay too."""

    def forward(self, x):
        return x + 1e-3 * (np.random.rand() + random.random() + ng.rand(1).item())

    def backward(self, grad, x):
        return grad


class OpLog(Observer):
    def __init__(self):
        self.names = []

    def op_ran(self, op, inputs, output):
        self.names.append(repr(op))


@pytest.mark.parametrize("lr", [0.01, 30.0, 1e-8])
def test_watching_changes_nothing(lr):
    def run(doctor):
        ng.manual_seed(1), np.random.seed(1), random.seed(1)
        pool = ng.layer.MaxPool2d(2)
        model = Sequential(
            Conv2d(1, 4, 3), BatchNorm2d(4), ReLU(), pool, Flatten(), Dropout(0.2), Dense(16, 2)
        )
        optimizer, reports = Adam(model.parameters(), lr=lr), []
        with OpLog() as log, doctor or Observer():
            for step in range(1, 31):
                x = ng.randn(16, 1, 6, 6)
                optimizer.zero_grad()
                ng.cross_entropy(Jitter.apply(model(x)), (x.mean((1, 2, 3)) > 0).long()).backward()
                if doctor and step % 15 == 0:
                    reports.append(doctor.report())
                optimizer.step()
        arrays = [*model.state_dict().values(), *(p.grad.numpy() for p in model.parameters())]
        arrays += [x for slots in optimizer.state.values() for x in slots.values()]
        draws = ng.rand(1).item(), np.random.rand(), random.random()
        return ([np.asarray(x).tobytes() for x in arrays], optimizer.lr, draws, log.names), reports

    (plain, _), (watched, reports) = run(None), run(watch())
    assert watched == plain
    assert any(each.tested for each in reports[-1].findings) == (lr != 0.01)  # trials did run


def test_a_finding_names_the_layer_and_the_line():
    model = Sequential(Dense(8, 16, name="hidden"), ReLU(), Dense(16, 4))
    model[0].bias.data.fill_(-50)
    optimizer = Adam(model.parameters(), lr=0.01)
    with watch(model) as run:
        for x, y in batches(*blobs(), 40):
            scores, line = model(x), sys._getframe().f_lineno
            optimizer.zero_grad()
            ng.cross_entropy(scores, y).backward()
            optimizer.step()
    (found,) = run.report().findings
    assert (found.code, found.layer, found.tested) == ("dead-units", "hidden", True)
    assert found.location.endswith(f"test_doctor.py:{line}")
    assert "100%" in found.evidence
    assert run.report() == run.report()


def test_the_suggested_rate_works():
    def attempt(lr):
        ng.manual_seed(0), np.random.seed(0)
        with watch() as run:
            train(mlp(8, 16, 4), lr=lr, steps=60)
        return run.report()

    for lr in 50, 1e-6:
        advice = attempt(lr).findings[0].advice
        report = attempt(float(advice.split("about ")[1].split(". ")[0]))
        assert report.healthy and report.last_loss < 0.5


def test_a_late_nan_keeps_its_line_in_a_large_model():
    class Net(ng.layer.Layer):
        def __init__(self):
            self.body, self.floor = mlp(8, 2000, 4), 1.0

        def forward(self, x):
            scores = self.body(x)
            return scores + (0 * scores + self.floor).sqrt()

    model = Net()
    with watch() as run:
        optimizer = SGD(model.parameters(), lr=0.01)
        for i, batch in enumerate(batches(*blobs(), 55, 4), 1):
            model.floor = float(i < 50)
            fit(model, optimizer, [batch])
    (found,) = run.report().findings
    assert found.evidence.startswith("In step 50, Sqrt had a derivative")
    assert ".sqrt()" in found.source


def test_sources_choose_what_is_examined():
    good, bad = mlp(8, 8, 4), mlp(8, 8, 4)
    runs = watch(good), watch(bad.parameters()), watch(good, bad), watch()
    for run in runs:
        run.start()
    train(good)
    train(bad, squashed_loss)
    for run in runs:
        run.stop()
    assert list(map(codes, runs)) == [[]] + [["double-softmax"]] * 3
    assert state.observers == ()


def test_a_plain_tensor_inside_a_watched_model_counts():
    class Net(ng.layer.Layer):
        def __init__(self):
            self.dense, self.shift = Dense(8, 4), ng.zeros(4, requires_grad=True)

        def forward(self, x):
            return self.dense(x) + self.shift

    with watch(model := Net()) as run:
        train(model)
    assert codes(run) == ["parameter-not-optimized"]


@pytest.mark.parametrize("source", [3, "model", Dense(2, 2).parameters])
def test_a_bad_source_is_refused(source):
    with pytest.raises(TypeError, match="A source is a model"):
        watch(source)


def test_an_exception_passes_on_and_is_examined():
    model = mlp(8, 8, 4)
    with pytest.raises(ng.ShapeError), watch() as run:
        ng.mse_loss(model(ng.ones(5, 8))[:, :1], ng.ones(5))
    assert codes(run) == ["broadcast-loss"]
    with pytest.raises(KeyError), watch() as run:
        train(model, squashed_loss)
        raise KeyError("unrelated")
    assert codes(run) == ["double-softmax"]
    assert run.report().error == "KeyError: 'unrelated'"
    assert state.observers == ()


def test_stop_sees_an_exception_on_its_way():
    run = watch().start()
    try:
        ng.cross_entropy(Dense(2, 3)(ng.ones(1, 2)), [3])
    except ng.RangeError:
        run.stop()
        with watch() as later:
            pass
    assert (codes(run), later.report().error) == (["target-out-of-range"], None)


def test_a_tracked_input_hides_nothing():
    model, (x, y) = mlp(8, 8, 4), blobs()
    batch = ng.tensor(x, requires_grad=True), y
    with watch() as run:
        fit(model, SGD(model.parameters(), lr=1e-7), [batch] * 20)
    assert codes(run) == ["learning-rate-low"]


def test_an_empty_run_is_not_called_healthy():
    with watch() as run:
        pass
    report = run.report()
    assert not report.healthy and "no training step ran" in str(report)


def in_a_thread(function, *args):
    thread = threading.Thread(target=function, args=args)
    thread.start()
    thread.join()


def test_a_new_thread_is_watched_until_the_watch_ends():
    with watch() as run:
        in_a_thread(train, mlp(8, 8, 4), squashed_loss)
    in_a_thread(train, mlp(8, 8, 4))
    assert (codes(run), run.report().steps) == (["double-softmax"], 20)


def test_threads_that_train_at_once_are_told_apart():
    models = [mlp(8, 8, 4) for _ in range(3)]
    threads = [threading.Thread(target=train, args=(each,)) for each in models[1:]]
    with watch() as run:
        for thread in threads:
            thread.start()
        train(models[0])
        for thread in threads:
            thread.join()
    assert run.report().healthy
    assert [each.passes for each in run._recorder.objectives.values()] == [20] * 3


def test_backward_passes_that_overlap_in_two_threads_are_both_heard():
    models, both_inside = [mlp(8, 8, 4) for _ in range(2)], threading.Barrier(2, timeout=30)

    def wait_for_the_other(grad):
        both_inside.wait()

    for model in models:
        next(iter(model.parameters())).register_hook(wait_for_the_other)
    thread = threading.Thread(target=train, args=(models[1],))
    with watch() as run:
        thread.start()
        train(models[0])
        thread.join()
    assert [each.passes for each in run._recorder.objectives.values()] == [20] * 2


def test_the_advice_is_the_whole_repair():
    def attempt(loss_fn, lr):
        ng.manual_seed(0), np.random.seed(0)
        with watch() as run:
            train(mlp(8, 16, 4), loss_fn, lr, steps=60)
        return run.report()

    (found,) = attempt(squashed_loss, 1e-5).findings
    assert (found.code, found.tested) == ("double-softmax", True)
    rate = float(found.advice.split("learning rate to about ")[1].split(". ")[0])
    assert not attempt(ng.cross_entropy, 1e-5).healthy
    assert attempt(ng.cross_entropy, rate).training_score > 0.9


def test_a_report_gives_the_facts():
    model, (x, y) = mlp(8, 16, 4), blobs(400)
    with watch() as run:
        fit(model, SGD(model.parameters(), lr=0.1), [(x[:200], y[:200])] * 10)
        unevaluated = run.report()
        accuracy = (model(x[200:]).argmax(1) == y[200:]).float().mean().item()
    report, shares = run.report(), np.bincount(y[:200]) / 200
    assert report.healthy and report.measure == "accuracy" and not report.unchecked
    assert report.constant_loss == pytest.approx(-shares @ np.log(shares), rel=1e-3)
    assert report.training_score == (model(x[:200]).numpy().argmax(1) == y[:200]).mean()
    assert report.evaluation_score == pytest.approx(accuracy)
    assert unevaluated.evaluation_score is None and "evaluation" in unevaluated.unchecked[0]


def test_steps_are_those_of_the_optimizer():
    with watch() as run:
        corpus.run(next(each for each in PROGRAMS if each.name == "gradient_accumulation"))
    assert run.report().steps == 165 // 8


def test_a_frozen_optimizer_is_named_by_its_line_and_a_layer_by_its_path():
    class Net(ng.layer.Layer):
        def __init__(self):
            self.body = Dense(8, 8)
            self.head = Dense(self.body(ng.ones(8)).numel(), 4).requires_grad_(False)

        def forward(self, x):
            return self.head(self.body(x).relu())

    with watch() as run:
        model = Net()
        optimizer = Adam(model.head.parameters(), lr=0.03)
        fit(model, optimizer, batches(*blobs(), 30))
    (found,) = run.report().findings
    assert "is frozen: head.weight" in found.evidence and "body.weight" in found.advice
    assert "Adam(" in found.source and found.tested


def test_an_empty_selection_is_called_that():
    def loss_fn(scores, labels):
        unsure = scores[scores.softmax(1).amax(1) < 0.45]
        return ng.cross_entropy(scores, labels) + 0.01 * (unsure**2).mean()

    with watch() as run:
        train(mlp(8, 16, 4), loss_fn, lr=0.3, steps=60)
    assert "selection" in run.report().findings[0].evidence


@pytest.mark.parametrize(("divisor", "expected"), [(600, []), (6, []), (7200, ["wrong-metric"])])
def test_a_printed_accuracy_is_checked(divisor, expected):
    model, (x, y) = mlp(8, 16, 4), blobs()
    with watch() as run:
        train(model, steps=60)
        right = (model(x).argmax(1) == y).sum().item()
        run.printed(f"Test accuracy: {right / divisor:.3f}")
    assert codes(run) == expected


def test_a_large_batch_is_examined_in_pieces():
    x, y = map(ng.tensor, blobs(20_000))
    model = mlp(8, 256, 4)
    with watch() as run:
        fit(model, SGD(model.parameters(), lr=1e-7), [(x, y)] * 10)
    tracemalloc.start()
    found = codes(run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["learning-rate-low"]
    assert peak < 20_000 * 256 * 4  # one whole hidden layer


def test_hints_withhold_the_fix():
    with watch() as run:
        train(mlp(8, 8, 4), lr=1e-7)
    full, hinted = run.report(), run.report(hints=True)
    assert "the learning rate to about" in str(full)
    assert hinted.findings[0].evidence == full.findings[0].evidence
    assert hinted.findings[0].advice.endswith("?")
    assert not any(
        "to about" in text for text in (str(hinted), hinted.to_json(), hinted._repr_html_())
    )


def test_json_is_strict_after_a_nan():
    with watch() as run:
        fit(model := Dense(2, 2), SGD(model.parameters()), [(ng.full((1, 2), ng.nan), [0])] * 3)
    data = json.loads(run.report().to_json(), parse_constant=pytest.fail)
    assert (data["healthy"], data["steps"], data["first_loss"]) == (False, 3, None)
    assert data["findings"][0]["code"] == "non-finite-input"


def test_html_escapes_the_users_text():
    text = "<script>alert(1)</script>"
    page = Report([Finding("non-finite", text, text, text, text, text)], error=text)._repr_html_()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 6


def test_a_curve_keeps_even_stretches():
    curve = Curve()
    for value in range(4096):
        curve.add(value)
    assert curve.means == np.arange(4096).reshape(-1, curve.stretch).mean(1).tolist()
    assert len(curve.means) < Curve.KEPT


def test_memory_stays_flat_with_carried_state_and_kept_losses():
    cell, state, total = Dense(64, 64), ng.zeros(8, 64), ng.zeros(())
    optimizer, sizes, last = SGD(cell.parameters(), lr=0.01), [], None
    tracemalloc.start()
    with watch():
        for step in range(1, 1351):
            x = ng.randn(8, 64).requires_grad_()
            state = cell(state.detach() + x).tanh()
            last = ng.mse_loss(state, ng.randn(8, 64))
            optimizer.zero_grad()
            last.backward()
            optimizer.step()
            total = total + last.detach()
            if step % 450 == 0:
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # A leak shows in both stretches, and one of the interpreter's tables growing in only one.
    assert min(np.diff(sizes)) < 400 * 450  # one batch a step would be 2,048 * 450
    assert not any(name.startswith("_note") for name in vars(last.grad_fn))


def test_a_sweep_lets_old_models_go():
    weights = []
    with watch() as run:
        for _ in range(30):
            train(model := Dense(8, 4), steps=2)
            weights.append(weakref.ref(model.weight))
    gc.collect()
    assert weights[0]() is None
    assert run.report().healthy


def test_anomaly_mode_does_not_hide_the_cause_of_a_divergence():
    model, x = Sequential(Dense(4, 8), ReLU(), Dense(8, 1)), ng.randn(32, 4)
    with pytest.raises(ng.AnomalyError), watch(model) as run, ng.detect_anomaly():
        fit(model, SGD(model.parameters(), lr=100), [(x, x[:, :1])] * 50, ng.mse_loss)
    assert codes(run) == ["learning-rate-high"]


def test_filling_rows_copies_once_and_replays_rightly():
    w, buffers = ng.tensor([0.5, -1.0], requires_grad=True), []
    with watch(w) as run:
        x = ng.zeros(16, 2)
        for i in range(16):
            x[i] = w * i
            buffers.append(x._array.ctypes.data)
        squares = x * x  # it saves x, so the next write must leave that array alone
        x[3] = w
        (squares + x).sum().backward()
    assert len(set(buffers)) == 1
    assert w.grad.tolist() == [2480 * 0.5 + 118, -2480 + 118]

    (objective,) = run._recorder.objectives.values()
    program, twin = Program(objective.roots[0]), w.detach().clone().requires_grad_()
    values = program.replay(dict.fromkeys(program.leaves, twin))
    values[program.root].backward()
    assert ng.equal(twin.grad, w.grad)
    assert values[program.root].item() == (squares + x).sum().item()
    states = [values[step]._array for step in program.steps if step.name == "SetItem"]
    assert sum(array.flags.owndata for array in states) == 2  # as `squares` saw it, and the last


def test_a_recurrence_written_in_place_replays_rightly_and_shows_its_nan():
    w = ng.tensor([0.5, 0.9], requires_grad=True)

    def loss(shift):
        h = ng.ones(4, 2)
        for t in range(1, 4):
            h[t] = (h[t - 1] * w + shift).sqrt()
        return (h * h).sum()

    with watch(w) as run:
        loss(0.1).backward()
    (objective,) = run._recorder.objectives.values()
    program, twin = Program(objective.roots[0]), w.detach().clone().requires_grad_()
    program.replay(dict.fromkeys(program.leaves, twin))[program.root].backward()
    assert program.overwritten and ng.equal(twin.grad, w.grad)
    with watch(w) as run:
        loss(-0.6).backward()
    assert "Sqrt gave NaN" in run.report().findings[-1].evidence


def verdict(model, loss_of, steps=10):
    optimizer = ng.optimizer.SGD(model.parameters(), lr=0.1)
    x, labels = ng.randn(32, 4), ng.randint(3, (32,))
    with ng.diagnostics.watch(model) as run:
        for _ in range(steps):
            optimizer.zero_grad()
            loss_of(model(x), labels).backward()
            optimizer.step()
    return [each.code for each in run.report().findings]


@pytest.mark.parametrize("name", ["Softmax", "Sigmoid", "Round", "Linear", "MatMul", "BatchNorm"])
def test_an_op_of_ones_own_is_not_taken_for_ours_of_the_same_name(name):
    methods = {"forward": lambda self, x: 2 * x, "backward": lambda self, grad, x: 2 * grad}
    double = type(name, (ng.Op,), methods)

    def loss_of(scores, labels):
        return ng.cross_entropy(double.apply(scores, activation="sigmoid"), labels)

    assert verdict(ng.layer.Dense(4, 3), loss_of) == []


@pytest.mark.parametrize(("noisy", "codes"), [(True, ["wrong-mode"]), (False, [])])
def test_the_mode_matters_exactly_if_it_is_read(noisy, codes):
    def noise(layer, x):
        return ng.dropout(x, 0.5, layer.training)

    class Net(ng.layer.Dense):
        def forward(self, x):
            return super().forward(noise(self, x) if noisy else x)

    assert verdict(Net(4, 3).eval(), ng.cross_entropy) == codes


def test_two_sequentials_are_told_apart_by_their_variables(monkeypatch):
    for name in "body", "head":
        monkeypatch.setitem(globals(), name, Sequential(Dense(8, 8), ReLU(), Dense(8, 8)))
    first, second = globals()["body"], globals()["head"]
    with watch() as run:
        fit(lambda x: second(first(x)), Adam(first.parameters()), batches(*blobs(), 10))
    found = run.report().findings[0]
    assert found.layer.startswith("head.") and "head.0.weight" in found.evidence


def test_a_crash_inside_a_layer_leaves_only_the_repair_as_advice():
    with pytest.raises(ng.RangeError, match="In "), watch() as run:
        Sequential(Dense(2, 3), Lambda(lambda x: ng.cross_entropy(x, [3])))(ng.ones(1, 2))
    assert "Lambda" not in run.report().findings[0].advice


class Lambda(ng.layer.Layer):
    def __init__(self, function):
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_a_tensor_that_was_watched_is_saved_without_its_history(tmp_path):
    from nanograd import torch

    model, (x, _) = mlp(8, 8, 4), blobs()
    with watch():
        train(model)
        with ng.no_grad():
            turned = model(x).T
        torch.save(turned, tmp_path / "scores.pt")
        loaded = torch.load(tmp_path / "scores.pt")
        (model(x) * loaded.T).sum().backward()
    assert ng.equal(loaded, turned)
    assert b"doctor" not in pickle.dumps(turned)


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_progress_shows_in_a_notebook_and_not_in_a_log(monkeypatch, capsys, in_a_notebook):
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)  # a slow examination
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if in_a_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with watch() as run:
        train(mlp(8, 8, 4), lr=1e-7)
    run.report()
    assert ("The doctor is examining" in capsys.readouterr().err) == in_a_notebook
