"""Time ``import nanograd`` beside ``import numpy``, each in a fresh interpreter."""

import os
import subprocess
import sys
from statistics import median

from benchmarks.timing import speedup

TARGET = 1.5
ROUNDS = 11


def import_seconds(module):
    program = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    return float(subprocess.check_output([sys.executable, "-c", program]))


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # NumPy's modules are compiled already
    times = {"numpy": [], "nanograd": []}
    for _ in range(ROUNDS):
        for module, rounds in times.items():
            rounds.append(import_seconds(module))
    for module, rounds in times.items():
        print(f"import {module:<9}{median(rounds) * 1e3:6.1f} ms")
    ratio = 1 / speedup(times, "numpy")
    print(f"{'met' if ratio <= TARGET else 'MISSED'}: {ratio:.2f}x, target at most {TARGET}x")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
