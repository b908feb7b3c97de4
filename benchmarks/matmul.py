"""Time float32 matrix multiplication beside NumPy's BLAS, in all four transpositions.

Each cell is NumPy's time over nanograd's, so above 1 nanograd is the faster. "nt" means that
the second operand is transposed. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, median

import numpy as np

from benchmarks import timing

SQUARE = [(n, n, n) for n in (16, 32, 64, 128, 256, 512, 1024, 2048)]
ODD = [(17, 23, 19), (100, 100, 100), (127, 129, 255), (333, 777, 555)]
SKINNY = [
    *[(1, 1024, 1024), (1024, 1, 1024), (1024, 1024, 1), (4, 512, 512), (16, 2048, 256)],
    *[(2048, 16, 256), (256, 10, 784), (5000, 32, 4), (5000, 4, 32), (32, 32, 5000)],
]
SHAPES = SQUARE + ODD + SKINNY  # (m, n, k): m x k times k x n
ORDERS = {"nn": "CC", "nt": "CF", "tn": "FC", "tt": "FF"}


def fma_peak():
    """GFLOP/s of multiply-adds that never leave the registers, on all of nanograd's threads."""
    from nanograd import kernels

    threads, best = kernels.get_num_threads(), 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(12):
            start = time.perf_counter()
            results = list(pool.map(kernels.compiled.multiply_adds, [10_000_000] * threads))
            best = max(best, sum(count for count, _ in results) / (time.perf_counter() - start))
    return 2 * best / 1e9


def seconds_a_call(function, arguments, seconds):
    """The median time of calls that take about this long together."""
    times = []
    while sum(times) < seconds:
        repeats = 1 + int(seconds / 20 / times[0]) if times else 1
        start = time.perf_counter()
        for _ in range(repeats):
            function(*arguments)
        times += [(time.perf_counter() - start) / repeats] * repeats
    return median(times)


def time_products(library, shapes, seconds):
    from nanograd import kernels

    matmul = kernels.matmul if library == "nanograd" else np.matmul
    rng = np.random.default_rng(0)
    seconds_a_call(matmul, [np.ones((256, 256), np.float32)] * 2, 0.15)  # the other pool dozes off
    times = {}
    for m, n, k in shapes:
        a, b = rng.random((m, k), np.float32), rng.random((k, n), np.float32)
        for name, (a_order, b_order) in ORDERS.items():
            operands = np.asarray(a, order=a_order), np.asarray(b, order=b_order)
            times[m, n, k, name] = seconds_a_call(matmul, operands, seconds)
    return times


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.matmul", description=__doc__)
    timing.add_options(parser, rounds=5, seconds=0.004)
    options = parser.parse_args()
    timing.configure(options)
    with timing.Worker() as ours, timing.Worker() as theirs:
        rounds = [
            [
                worker.submit(time_products, library, SHAPES, options.seconds).result()
                for library, worker in [("nanograd", ours), ("numpy", theirs)]
            ]
            for _ in range(options.rounds)
        ]
    ratios = {case: median(b[case] / a[case] for a, b in rounds) for case in rounds[0][0]}

    print(f"{'matmul m, n, k':<20}{'GFLOP/s':>8}" + "".join(f"{name:>7}" for name in ORDERS))
    for m, n, k in SHAPES:
        gflops = 2e-9 * m * n * k / median(a[m, n, k, "nn"] for a, _ in rounds)
        cells = "".join(f"{ratios[m, n, k, name]:7.2f}" for name in ORDERS)
        print(f"  {f'{m}, {n}, {k}':<18}{gflops:8.0f}{cells}")
    square = min(ratios[n, n, n, "nn"] for n, _, _ in SQUARE if 64 <= n <= 1024)
    verdicts = [
        ("geometric mean", geometric_mean(ratios.values()), 1.0),
        ("slowest shape", min(ratios.values()), 0.75),
        ("slowest square from 64 to 1024", square, 0.8),
    ]
    for label, ratio, target in verdicts:
        print(
            f"  {'met' if ratio >= target else 'MISSED':<7}{ratio:.2f}x {label}, target {target}x"
        )
    sys.exit(any(ratio < target for _, ratio, target in verdicts))


if __name__ == "__main__":
    main()
