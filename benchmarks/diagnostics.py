"""Measure what the diagnostics add to a training step, in time and in memory."""

import argparse
import multiprocessing
import sys
import time
import tracemalloc
from contextlib import contextmanager, nullcontext
from itertools import count, cycle, islice
from statistics import median

import nanograd as ng
from benchmarks import programs
from benchmarks.workloads import LEARNING_RATE, WORKLOADS, batches

#: The most that a tool may add to a step.
TARGETS = {"record_step": {"mlp": 0.25, "lenet": 0.10}, "watch": {"mlp": 0.15, "lenet": 0.10}}
PARTS = ["time", "report", "large", "memory"]
ROUNDS, SECONDS = 15, 0.2
REPORT_TARGET = 5  # seconds
LONG_RUN, GROWTH_TARGET = 100_000, 50_000  # steps; bytes


@contextmanager
def nothing(model):
    yield lambda: None


@contextmanager
def record_step(model):
    monitor, steps = ng.diagnostics.GradientMonitor(), count()
    yield lambda: monitor.record_step(next(steps), model)


@contextmanager
def watch(model):
    with ng.diagnostics.watch(model):
        yield lambda: None


#: Each is entered around the loop, and gives a function to call after every backward pass.
TOOLS = [record_step, watch]


class Training:
    """One of the benchmark workloads, ready to take steps."""

    def __init__(self, name):
        workload = WORKLOADS[name]
        ng.manual_seed(0)
        self.model = programs.build_model(programs.library("nanograd"), workload.layers)
        self.data = cycle([(ng.tensor(x), ng.tensor(y)) for x, y in batches(workload)])
        self.loss = getattr(ng, workload.loss)
        rule = getattr(ng.optimizer, workload.optimizer)
        self.optimizer = rule(self.model.parameters(), lr=LEARNING_RATE[workload.optimizer])

    def run(self, steps, after_backward):
        """Train, and return the mean time of a step."""
        start = time.perf_counter()
        for x, y in islice(self.data, steps):
            loss = self.loss(self.model(x), y)
            self.optimizer.zero_grad()
            loss.backward()
            after_backward()
            self.optimizer.step()
            loss.item()
        return (time.perf_counter() - start) / steps


def overhead(name, tool):
    """The time of a plain step, and the median share that the tool adds over alternate turns."""
    training, times = Training(name), {nothing: [], tool: []}
    steps = max(1, round(SECONDS / training.run(20, lambda: None)))
    for _ in range(ROUNDS):
        for each, rounds in times.items():
            start = time.perf_counter()  # a tool may leave some of its work until it stops
            with each(training.model) as after_backward:
                training.run(steps, after_backward)
            rounds.append((time.perf_counter() - start) / steps)
    ratios = [b / a for a, b in zip(times[nothing], times[tool], strict=True)]
    return median(times[nothing]), median(ratios) - 1


def growth(tool):
    """The bytes that a long run holds at its end, beyond those it held after its first tenth."""
    training = Training("tiny")
    tracemalloc.start()
    with tool(training.model) as after_backward:
        training.run(LONG_RUN // 10, after_backward)
        early = tracemalloc.get_traced_memory()[0]
        training.run(LONG_RUN - LONG_RUN // 10, after_backward)
        late = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return late - early


def report_time(name, rate_factor):
    """How long the doctor thinks about a run of 100 steps. A bad rate sets off its trials."""
    training = Training(name)
    training.optimizer.lr *= rate_factor
    with ng.diagnostics.watch(training.model) as run:
        training.run(100, lambda: None)
    start = time.perf_counter()
    run.report()
    return time.perf_counter() - start


def full_batch():
    """60,000 digits in every pass, at a rate so low that it sets off the trials."""
    x, y = ng.data.load_mnist()[0]
    x, y = (ng.tensor(each.repeat(60_000 // len(each), 0)) for each in (x.reshape(-1, 784), y))
    model = ng.layer.Sequential(ng.layer.Dense(784, 128), ng.layer.ReLU(), ng.layer.Dense(128, 10))
    optimizer = ng.optimizer.SGD(model.parameters(), lr=1e-6)
    for _ in range(12):
        optimizer.zero_grad()
        ng.cross_entropy(model(x), y).backward()
        optimizer.step()


def unrolled():
    """A recurrent network written out over 200 time steps, with nothing to learn."""
    read, carry, answer = ng.layer.Dense(8, 32), ng.layer.Dense(32, 32), ng.layer.Dense(32, 4)
    optimizer = ng.optimizer.SGD(ng.layer.ModuleList([read, carry, answer]).parameters(), lr=0.1)
    for _ in range(100):
        x, h = ng.randn(16, 200, 8), ng.zeros(16, 32)
        for t in range(200):
            h = (read(x[:, t]) + carry(h)).tanh()
        optimizer.zero_grad()
        ng.cross_entropy(answer(h), ng.randint(4, (16,))).backward()
        optimizer.step()


def cost(program, examined):
    """The processor seconds of a run and of its report, and the peak of memory in MB."""
    import resource

    ng.manual_seed(0)
    start = time.process_time()
    with ng.diagnostics.watch() if examined else nullcontext() as run:
        program()
    middle = time.process_time()
    if examined:
        run.report()
    unit = 2**20 if sys.platform == "darwin" else 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit
    return middle - start, time.process_time() - middle, peak


def in_a_new_process(program, examined):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(cost, (program, examined))


def verdicts(parts):
    """(text, met) for each target."""
    for name in TARGETS["watch"] if "report" in parts else ():
        seconds = max(report_time(name, factor) for factor in (1, 1e4, 1e-5))
        text = f"report() takes up to {seconds:.2f} s for {name}, target under {REPORT_TARGET}"
        yield text, seconds < REPORT_TARGET
    for program in (full_batch, unrolled) if "large" in parts else ():
        (own, _, plain), (_, seconds, peak) = (in_a_new_process(program, x) for x in (False, True))
        text = f"report() takes {seconds:.1f} s for {program.__name__}, whose run takes {own:.1f} s"
        yield text, seconds < max(REPORT_TARGET, own)
        text = f"{program.__name__} peaks at {peak} MB when examined, and at {plain} MB when not"
        yield text, peak < 1.5 * plain + 100
    for tool in TOOLS:
        for name, target in TARGETS[tool.__name__].items() if "time" in parts else ():
            seconds, share = overhead(name, tool)
            text = f"adds {share:.1%} to a {seconds * 1e3:.2f} ms {name} step"
            yield f"{tool.__name__} {text}, target at most {target:.0%}", share <= target
        if "memory" in parts:
            grown = growth(tool)
            text = f"grows by {grown:,} bytes from step {LONG_RUN // 10:,} to {LONG_RUN:,}"
            yield (
                f"{tool.__name__} {text}, target at most {GROWTH_TARGET:,}",
                grown <= GROWTH_TARGET,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    part, missed = parser.parse_args().part, False
    for text, met in verdicts([part] if part else PARTS):
        print(f"{'met' if met else 'MISSED'}: {text}", flush=True)
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
