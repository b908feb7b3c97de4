"""Look for cliffs: sizes where nanograd is slower than PyTorch eager, or grows too fast.

A sweep is a script that passes a list of ``Case`` to ``run``. See ``sweep_dense.py``.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

import numpy as np

from benchmarks import timing
from benchmarks.programs import library
from benchmarks.timing import Worker, speedup, take_turns

SLOWEST = 1.2  # nanograd's time over eager's
STEEPEST = 1.3  # growth in time or memory over growth in work: a larger case may leave the cache


@dataclass(frozen=True)
class Case:
    """``build(lib, **sizes)`` returns the function to time; ``lib`` is a ``programs.library``.

    ``build`` must be a module-level function, because it is sent to other processes.
    """

    build: Callable
    sizes: dict

    def __str__(self):
        return " ".join([self.build.__name__, *(f"{k}={v}" for k, v in self.sizes.items())])


def case(build, **sizes):
    return Case(build, sizes)


def randn(lib, *shape, requires_grad=False):
    """The same standard normal float32 tensor in either library."""
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return lib.tensor(values, requires_grad=requires_grad)


def forward_and_backward(lib, function, leaves):
    """A step that runs ``function()`` and sends a fixed random gradient back to the leaves."""
    leaves = list(leaves)
    gradient = randn(lib, *function().shape)

    def step():
        for leaf in leaves:
            leaf.grad = None
        function().backward(gradient)

    return step


def _build(framework, case):
    return case.build(library(framework), **case.sizes)


def _import_nanograd():
    library("nanograd")


def against_eager(cases, options):
    """Print each case's times, and yield the cases that are too slow."""
    print(f"\n{'':<64}{'ms':>9}{'eager ms':>10}{'ratio':>8}")
    ratios = []
    with Worker() as ours, Worker() as theirs:
        workers = {"nanograd": ours, "eager": theirs}
        for case in cases:
            for future in [worker.load(_build, name, case) for name, worker in workers.items()]:
                future.result()
            times = take_turns(workers, options)
            ratios.append(speedup(times, "eager"))
            slow = ratios[-1] < 1 / SLOWEST
            print(
                f"{case!s:<64}{median(times['nanograd']) * 1e3:9.3f}"
                f"{median(times['eager']) * 1e3:10.3f}{ratios[-1]:7.2f}x{'  MISSED' * slow}",
                flush=True,
            )
            if slow:
                yield case
    print(f"geometric mean {geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")


def tenfold(pairs, options):
    """Print how time and memory grow from each small case to its large one; yield the steep."""
    print(f"\n{'ten times the work':<64}{'time':>9}{'memory':>10}")
    for small, large in pairs:
        with Worker() as first, Worker() as second:
            workers, memory = {"nanograd": first, "large": second}, []
            for worker, case in zip(workers.values(), (small, large), strict=True):
                worker.submit(_import_nanograd).result()
                at_rest = worker.peak_megabytes()
                worker.load(_build, "nanograd", case).result()
                memory.append(max(worker.peak_megabytes() - at_rest, 1))
            growth = speedup(take_turns(workers, options), "large"), memory[1] / memory[0]
        steep = max(growth) > 10 * STEEPEST
        print(f"{large!s:<64}{growth[0]:8.1f}x{growth[1]:9.1f}x{'  MISSED' * steep}", flush=True)
        if steep:
            yield large


def run(description, cases, pairs=()):
    """A sweep's command line. In each (small, large) pair, large is ten times the work."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="run only the cases that have all these words")
    timing.add_options(parser, rounds=3, seconds=0.02)
    options = parser.parse_args()
    words = set(options.words)
    cases = [case for case in cases if words <= set(str(case).split())]
    pairs = [pair for pair in pairs if words <= {"tenfold", *str(pair[1]).split()}]
    if not cases and not pairs:
        parser.error(f"no case has the words {' '.join(options.words)}")
    timing.configure(options)
    print(timing.describe_machine(options, ["torch"]))
    missed = list(against_eager(cases, options)) if cases else []
    missed += tenfold(pairs, options) if pairs else []
    if missed:
        sys.exit(f"\nTargets missed: {len(missed)}")
