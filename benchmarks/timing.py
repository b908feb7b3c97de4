"""Timing that survives a noisy machine: a process per framework, turns, and median ratios."""

import ctypes
import multiprocessing
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from statistics import median

AVX2_ALONE = {
    "NANOGRAD_KERNELS": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def positive(text):
    """An argparse type: a whole number of at least 1."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_options(parser, rounds, seconds):
    """The options that every comparison shares."""
    add = parser.add_argument
    add("--threads", type=positive, default=2, help="threads for every framework (default 2)")
    add("--rounds", type=positive, default=rounds, help=f"turns each takes (default {rounds})")
    if seconds:
        add("--seconds", type=float, default=seconds, help=f"length of a turn (default {seconds})")
    add("--busy", action="store_true", help="run beside a process that keeps one core busy")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--avx2", action="store_true", help="hold every framework to AVX2")
    add("--baseline", action="store_true", help="hold nanograd, alone, to its baseline kernels")


def configure(options):
    """Set the environment that the workers will inherit, and keep a core busy if asked to."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"):
        os.environ[name] = str(options.threads)
    if options.avx2:
        os.environ.update(AVX2_ALONE)
    if options.baseline:
        os.environ["NANOGRAD_KERNELS"] = "baseline"
    if options.busy:
        multiprocessing.get_context("spawn").Process(target=_spin, daemon=True).start()


def keep_freed_memory():
    """Give this process a malloc that keeps what is freed, as nanograd's kernels do.

    glibc returns large blocks to the system, and a peer would pay for page faults on every step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # the settings' numbers in malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _spin():
    while multiprocessing.parent_process().is_alive():
        sum(range(1_000_000))


def describe_machine(options, packages):
    """Two lines on the hardware, the settings and the versions."""
    processor = platform.processor()
    if sys.platform == "linux":
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        fields = dict(map(str.strip, line.split(":", 1)) for line in lines if ":" in line)
        if "model name" in fields:
            processor = "{model name} (family {cpu family}, model {model})".format_map(fields)
    settings = [f"--{name}" for name in ("avx2", "baseline", "busy") if getattr(options, name)]
    versions = "".join(f", {name} {metadata.version(name)}" for name in ["numpy", *packages])
    return (
        f"{processor}, {os.cpu_count()} logical cores, {platform.system()} {platform.machine()}\n"
        f"Python {platform.python_version()}{versions}; "
        + " ".join([f"--threads {options.threads} --rounds {options.rounds}", *settings])
    )


class Worker(ProcessPoolExecutor):
    """A fresh process that holds one step function and sleeps between its turns."""

    def __init__(self):
        super().__init__(1, mp_context=multiprocessing.get_context("spawn"))

    def load(self, build, *args):
        """Start on ``step = build(*args)``; the future gives the results of its first 3 calls."""
        return self.submit(_load, build, args)

    def time(self, seconds):
        """The median time of a step, over a turn of about this length."""
        return self.submit(_time, seconds).result()

    def peak_megabytes(self):
        """The most resident memory that the process has ever held."""
        return self.submit(_peak_megabytes).result()


_step = None  # in a worker: the function being timed


def _load(build, args):
    global _step
    _step = build(*args)
    return [_step() for _ in range(3)]


def _time(seconds):
    ticks = [time.perf_counter()]
    while len(ticks) <= 3 or ticks[-1] - ticks[0] < seconds:
        _step()
        ticks.append(time.perf_counter())
    return median(end - start for start, end in pairwise(ticks))


def _peak_megabytes():
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def take_turns(workers, options):
    """Each worker's step time in every round, after one round of warm-up."""
    times = {name: [] for name in workers}
    for _ in range(options.rounds + 1):
        for name, worker in workers.items():
            times[name].append(worker.time(options.seconds))
            time.sleep(0.025)  # OpenMP's threads spin for about 10 ms after their last job
    return {name: rounds[1:] for name, rounds in times.items()}


def speedup(times, peer):
    """The median over rounds of the peer's time over nanograd's, which cancels slow spells."""
    return median(p / n for p, n in zip(times[peer], times["nanograd"], strict=True))
