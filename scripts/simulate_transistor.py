"""Simulate the operating points that ``nanograd.data.load_transistor`` returns.

Needs ngspice on the PATH (on Debian, ``apt install ngspice``). From the repository's root::

    python scripts/simulate_transistor.py nanograd/data/transistor.csv
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROWS = 4000
ROWS_PER_CIRCUIT = 100
RANGES = {"L": (0.18, 2.0), "vds": (0.1, 1.8), "vgs": (0.2, 1.8), "vbs": (-1.0, 0.0)}
OUTPUTS = ("id", "gm", "gds")

# BSIM3 (level 8) with a 4 nm gate oxide; every other parameter keeps its default.
MODEL = ".model nch nmos level=8 version=3.3.0 tox=4n vth0=0.45"


def netlist(points: np.ndarray) -> str:
    """One transistor per point, each with its source grounded and three supplies of its own."""
    devices, prints = [], []
    for i, (length, vds, vgs, vbs) in enumerate(points):
        devices += [
            f"m{i} d{i} g{i} 0 b{i} nch w=10u l={length}u",
            f"vd{i} d{i} 0 {vds}",
            f"vg{i} g{i} 0 {vgs}",
            f"vb{i} b{i} 0 {vbs}",
        ]
        prints += [f"print @m{i}[{name}]" for name in OUTPUTS]
    control = [".control", "set numdgt=8", "op", *prints, "quit", ".endc"]
    return "\n".join(["NMOS operating points", MODEL, *devices, *control, ".end", ""])


def simulate(points: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nmos.cir").write_text(netlist(points))
        command = ["ngspice", "--batch", "--no-spiceinit", "nmos.cir"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    values = re.findall(r"^@m\d+\[\w+\] = (\S+)$", done.stdout, re.MULTILINE)
    return np.array(values, dtype=float).reshape(len(points), len(OUTPUTS))


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate an NMOS transistor with ngspice.")
    parser.add_argument("output", help="the CSV file to write")
    output = parser.parse_args().output

    low, high = np.array(list(RANGES.values())).T
    # Rounded first, so that the file holds exactly the inputs that were simulated.
    points = np.random.default_rng(0).uniform(low, high, (ROWS, len(RANGES))).round(4)
    results = np.vstack([simulate(part) for part in np.split(points, ROWS // ROWS_PER_CIRCUIT)])
    np.savetxt(
        output,
        np.hstack([points, results]),
        fmt=["%.4f"] * len(RANGES) + ["%.6e"] * len(OUTPUTS),
        delimiter=",",
        header=",".join([*RANGES, *OUTPUTS]),
        comments="",
    )


if __name__ == "__main__":
    main()
