"""Time the training steps of any PyTorch script, on PyTorch and on nanograd.

The script runs unchanged in two processes, which take turns of a few steps, so that a slow spell
of the machine hits both. A step lasts from one ``backward`` to the next, data loading included.
The script's own output is dropped, and it is stopped after the last round. Where cores differ in
speed, as a virtual machine's can, hold ``--threads 1`` to one of them, as with ``taskset -c 0``.
"""

import argparse
import importlib
import multiprocessing
import os
import runpy
import sys
import time
from itertools import pairwise
from statistics import median

from benchmarks import timing

FEWEST_STEPS, SHORTEST_TURN = 8, 0.01  # seconds


def run_in_turns(framework, command, parent):
    """In a child: run the script, and after each turn report its steps and wait for the next."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if framework == "nanograd":
        importlib.import_module("nanograd.as_torch")
    else:
        timing.keep_freed_memory()
    tensor = importlib.import_module("torch").Tensor
    backward, ticks = tensor.backward, []

    def timed(self, *args, **kwargs):
        nonlocal steps
        ticks.append(time.perf_counter())
        if len(ticks) > steps:
            parent.send(ticks)
            if not (steps := parent.recv()):
                os._exit(0)  # the script may catch anything gentler
            ticks[:] = [time.perf_counter()]
        return backward(self, *args, **kwargs)

    tensor.backward = timed
    sys.argv, sys.path[0] = command, os.path.dirname(os.path.abspath(command[0]))
    multiprocessing.set_start_method(None, force=True)  # as in a process of the script's own
    parent.send(None)
    steps = parent.recv()
    try:
        runpy.run_path(command[0], run_name="__main__")
    finally:
        parent.send(ticks)
        parent.recv()  # ending takes time too, which must not fall in the other's turn


def step_time(ticks):
    """The median over pairs of steps, as a loop may alternate between two models."""
    steps = [end - start for start, end in pairwise(ticks)]
    return median(a + b for a, b in pairwise(steps)) / 2


def measure(command, rounds):
    """Each framework's time for a step, in every round that the script was long enough for."""
    context = multiprocessing.get_context("spawn")
    pipes, processes = {}, []
    for framework in ("nanograd", "eager"):
        pipes[framework], theirs = context.Pipe()
        processes.append(context.Process(target=run_in_turns, args=(framework, command, theirs)))
        processes[-1].start()
        theirs.close()
        pipes[framework].recv()  # it has imported its framework
    times = {framework: [] for framework in pipes}
    steps, running = FEWEST_STEPS, True
    while running and len(times["eager"]) <= rounds:
        ticks = {}
        for framework, pipe in pipes.items():
            pipe.send(steps)
            ticks[framework] = pipe.recv()
            time.sleep(0.025)  # OpenMP's threads spin for about 10 ms after their last job
        shortest = min(map(len, ticks.values()))
        running = shortest > steps
        if shortest > 3:
            for framework in pipes:
                times[framework].append(step_time(ticks[framework]))
            steps = max(FEWEST_STEPS, round(SHORTEST_TURN / times["eager"][-1]))
    for pipe in pipes.values():
        pipe.send(0)
    for process in processes:
        process.join()
        if process.exitcode:
            sys.exit(f"{command[0]} failed, with the error above.")
    return {name: found[1:] or found for name, found in times.items()}  # the first is a warm-up


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.script", description=__doc__)
    timing.add_options(parser, rounds=9, seconds=None)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script")
    timing.configure(options)
    times = measure(options.command, options.rounds)
    if not times["eager"]:
        sys.exit("The script calls Tensor.backward fewer than 4 times, so it has no step to time.")
    ours, theirs = (median(times[name]) * 1e3 for name in ("nanograd", "eager"))
    ratio, rounds = timing.speedup(times, "eager"), len(times["eager"])
    print(f"{ratio:.2f}x: {ours:.3g} ms a step, and {theirs:.3g} on PyTorch (rounds: {rounds})")


if __name__ == "__main__":
    main()
