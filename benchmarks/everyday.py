"""Everyday operations beside PyTorch on one thread, forward and backward: time, growth and memory.

"speed" is PyTorch's processor time over nanograd's. "growth" is the time that ten times the work
takes, as a multiple, both starting from an empty cache. "memory" is the rise in the process's peak
during that larger step, which only Linux reports. The exit status is 1 if a target is missed or a
result differs.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import everyday_operations, timing

SMALL, LARGE = 10, 100  # values of n
MEAN_SPEED, LEAST_SPEED, LEAST_SPEED_ON_NUMPY = 1.6, 0.7, 0.4
MOST_GROWTH = 15  # for ten times the work
NOISE_MEGABYTES = 4
CACHE_BYTES = 2**27
KEEP_FREED_MEMORY = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000"
RETURN_FREED_MEMORY = "glibc.malloc.mmap_threshold=65536"


def build(library, expression, inputs, n):
    """A function that takes one step, and returns the forward result."""
    if library == "torch":
        import torch as package

        functions = package.nn.functional
    else:
        import nanograd as package

        functions = package
    everyday_operations.rng.bit_generator.state = np.random.PCG64(0).state
    tensors = [
        package.tensor(x, dtype=getattr(package, x.dtype.name), requires_grad=x.dtype.kind == "f")
        for x in eval(f"[{inputs}]", {**everyday_operations.MAKERS, "n": n})
    ]
    forward = eval(f"lambda a, b=None, c=None: {expression}", {"T": package, "F": functions})
    seeds = []

    def step():
        result = forward(*tensors)
        if result.requires_grad:
            seeds[:] = seeds or [package.ones(result.shape, dtype=result.dtype)]
            result.backward(seeds[0])
            for tensor in tensors:
                tensor.grad = None
        return result

    return step


_steps = []  # in a worker: the operation being timed, at both sizes


def load(library, operation):
    _steps[:] = [build(library, *operation, n) for n in (SMALL, LARGE)]
    return _steps[0]().detach().numpy()


def seconds_a_step(seconds):
    """The best time of the small step, and then that of each step with the cache emptied.

    Otherwise only the small one would fit the cache, which alone can make it three times as quick.
    """
    ticks = [time.process_time()]
    while len(ticks) <= 2 or ticks[-1] - ticks[0] < seconds:
        _steps[0]()
        ticks.append(time.process_time())
    return np.diff(ticks).min(), *(min(_cold(step), _cold(step)) for step in _steps)


def _cold(step):
    np.ones(CACHE_BYTES, np.uint8).max()
    start = time.process_time()
    step()
    return time.process_time() - start


def megabytes_a_step(library, operation):
    """Measured in a fork, which has the library loaded but no freed memory to use again."""
    build(library, "a", "normal(1)", 1)()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
        return fork.submit(_rise_in_peak, library, operation).result()


def _rise_in_peak(library, operation):
    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    build(library, *operation, 1)()  # brings in the code
    step = build(library, *operation, LARGE)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    step()
    return peak() - before


def start_workers(malloc):
    os.environ["GLIBC_TUNABLES"] = malloc
    workers = {library: timing.Worker() for library in ("torch", "nanograd")}
    for worker in workers.values():
        worker.submit(os.getpid).result()  # it starts now, under this setting
    return workers


def compare(operation, timers, meters, options):
    """Print the operation's line. Returns its speed, and whether it missed a target."""
    theirs, ours = (w.submit(load, name, operation).result() for name, w in timers.items())
    rounds = [
        [worker.submit(seconds_a_step, options.seconds).result() for worker in timers.values()]
        for _ in range(options.rounds)
    ]
    (peer, peer_small, peer_large), (own, own_small, own_large) = np.min(rounds, 0)
    memory = [w.submit(megabytes_a_step, name, operation).result() for name, w in meters.items()]
    peer_memory, own_memory = memory or (np.nan, np.nan)
    expression, inputs = operation
    on_numpy = inputs.startswith(("doubles", "below"))
    is_random = re.search("rand|dropout|multinomial", expression)
    misses = {
        "SLOW": peer / own < (LEAST_SPEED_ON_NUMPY if on_numpy else LEAST_SPEED),
        "GROWTH": own_large / own_small > MOST_GROWTH,
        "MEMORY": own_memory > 2 * peer_memory + NOISE_MEGABYTES,
        "DIFFERS": not (is_random or np.allclose(ours, theirs, 1e-3, 1e-3)),
    }
    label = f"{expression} [{ours.dtype}]" if on_numpy else expression
    print(
        f"{label[:50]:<51}{own * 1e3:7.2f}{peer / own:7.2f}{own_large / own_small:9.0f}"
        f"{peer_large / peer_small:8.0f}{own_memory:9.0f}{peer_memory:8.0f}",
        *(name for name, missed in misses.items() if missed),
        flush=True,
    )
    return peer / own, any(misses.values())


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.everyday", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the expressions that hold one of these")
    parser.add_argument("--rounds", type=timing.positive, default=2, help="turns each takes")
    parser.add_argument("--seconds", type=float, default=0.02, help="length of a turn")
    options = parser.parse_args()
    operations = [
        operation
        for operation in everyday_operations.OPERATIONS
        if any(word in operation[0] for word in options.words or [""])
    ]
    if not operations:
        parser.error(f"no expression holds any of {options.words}")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = "1"
    timers = start_workers(KEEP_FREED_MEMORY)
    meters = start_workers(RETURN_FREED_MEMORY) if sys.platform == "linux" else {}
    print(f"{'':<51}{'ms':>7}{'speed':>7}{'growth':>9}{'PyTorch':>8}{'MB':>9}{'PyTorch':>8}")
    speeds, missed = zip(*(compare(op, timers, meters, options) for op in operations), strict=True)
    mean = geometric_mean(speeds)
    print(f"geometric mean {mean:.2f}, target {MEAN_SPEED}; {sum(missed)} of {len(missed)} missed")
    sys.exit(any(missed) or mean < MEAN_SPEED)


if __name__ == "__main__":
    main()
