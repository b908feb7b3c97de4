"""Time one workload's training step in several frameworks and judge it against its targets."""

from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

import numpy as np

from benchmarks import by_hand, programs
from benchmarks.timing import Worker, keep_freed_memory, speedup, take_turns
from benchmarks.workloads import WORKLOADS, multiply_adds

#: Each peer's package. "channels-last" is eager with that memory format, for images only.
PEERS = {"eager": "torch", "channels-last": "torch", "compile": "torch", "jax": "jax"}


@dataclass(frozen=True)
class Measurement:
    """One workload's results, by framework."""

    name: str
    times: dict[str, list[float]]  # seconds a step, one for each round
    megabytes: dict[str, float]
    kernels: str
    peak_gflops: float  # measured beside the times, since a shared machine's peak drifts

    @property
    def speedups(self):
        return {peer: speedup(self.times, peer) for peer in self.times if peer != "nanograd"}


def kernels_and_peak():
    from benchmarks.matmul import fma_peak
    from nanograd import kernels

    return kernels.name, fma_peak() if kernels.compiled else np.nan


def training_step(framework, name):
    if framework != "nanograd":
        keep_freed_memory()
    if name in by_hand.TARGETS:
        return by_hand.training_step(framework, name)
    if framework == "jax":
        from benchmarks import jax_program

        return jax_program.training_step(WORKLOADS[name])
    return programs.training_step(framework, WORKLOADS[name])


def measure(name, peers, options):
    if name in by_hand.TARGETS:
        peers = [peer for peer in peers if peer == "eager"]
    images = name in WORKLOADS and WORKLOADS[name].has_images
    frameworks = ["nanograd", *(peer for peer in peers if images or peer != "channels-last")]
    with ExitStack() as stack:
        workers = {framework: stack.enter_context(Worker()) for framework in frameworks}
        loading = {f: worker.load(training_step, f, name) for f, worker in workers.items()}
        check_same_work(name, {f: future.result() for f, future in loading.items()})
        times = take_turns(workers, options)
        megabytes = {framework: worker.peak_megabytes() for framework, worker in workers.items()}
        kernels, peak = workers["nanograd"].submit(kernels_and_peak).result()
    return Measurement(name, times, megabytes, kernels, peak)


def check_same_work(name, losses):
    """From equal weights and data, equal programs give equal losses, step after step."""
    for peer, theirs in losses.items():
        if not np.allclose(losses["nanograd"], theirs, rtol=1e-3, atol=0):
            raise SystemExit(
                f"{name}: nanograd's first losses are {losses['nanograd']} but {peer}'s are "
                f"{theirs}. They do not do the same work, so their times cannot be compared."
            )


def table(result):
    """A line for each framework."""
    flops = 2 * multiply_adds(WORKLOADS[result.name]) if result.name in WORKLOADS else 0
    lines = [
        f"{result.name}: {result.kernels} kernels, FMA peak {result.peak_gflops:.0f} GFLOP/s",
        f"{'ms/step':>25}{'ratio':>8}{'of peak':>9}{'peak MB':>9}",
    ]
    for framework, rounds in result.times.items():
        seconds = median(rounds)
        share = f"{flops / seconds / (result.peak_gflops * 1e9):.0%}" if flops else ""
        lines.append(
            f"  {framework:<14}{seconds * 1e3:9.3f}{speedup(result.times, framework):7.2f}x"
            f"{share:>9}{result.megabytes[framework]:9.0f}"
        )
    return "\n".join(lines)


def verdicts(result, options):
    """(text, met) for each target that applies to these peers and settings."""
    workload, speedups = WORKLOADS.get(result.name), result.speedups
    standard = options.threads == 2 and not (options.avx2 or options.baseline or options.busy)
    targets = []
    if workload and standard and speedups:
        fastest = min(speedups, key=speedups.get)
        targets.append((f"the fastest peer run ({fastest})", fastest, workload.over_fastest))
    elif "eager" in speedups and not options.baseline:
        targets.append(("eager", "eager", by_hand.TARGETS[result.name] if standard else 1))
    for label, peer, target in targets:
        yield f"{speedups[peer]:.2f}x {label}, target {target:g}x", speedups[peer] >= target
    if "eager" in speedups:
        ours, theirs = result.megabytes["nanograd"], result.megabytes["eager"]
        yield f"{ours:.0f} MB, target below eager's {theirs:.0f} MB", ours < theirs
