"""A regression data set: a simulated transistor's current and gains."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """Rows of inputs and outputs, with the names of their columns."""

    inputs: np.ndarray
    outputs: np.ndarray
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]

    def __str__(self) -> str:
        inputs, outputs = ", ".join(self.input_names), ", ".join(self.output_names)
        return f"{len(self.inputs)} rows: {inputs} -> {outputs}"


def load_transistor() -> Table:
    """Return 4,000 random operating points of an NMOS transistor, as float32 arrays.

    ======= ====================================== ==========================
    column  meaning                                unit and range
    ======= ====================================== ==========================
    ``L``   channel length                         0.18 to 2 micrometres
    ``vds`` drain-source voltage                   0.1 to 1.8 V
    ``vgs`` gate-source voltage                    0.2 to 1.8 V
    ``vbs`` body-source voltage                    -1 to 0 V
    ``id``  drain current                          amperes
    ``gm``  transconductance, d(id)/d(vgs)         siemens
    ``gds`` output conductance, d(id)/d(vds)       siemens
    ======= ====================================== ==========================

    The outputs are positive and span many decades, so fit their logarithms. The rows are
    independent draws: any slice is a fair test set. ``scripts/simulate_transistor.py`` made them
    with ngspice's BSIM3 model (width 10 micrometres, oxide 4 nm, threshold 0.45 V).

    >>> data = ng.data.load_transistor()
    >>> print(data)
    4000 rows: L, vds, vgs, vbs -> id, gm, gds
    >>> data.inputs.shape, data.outputs.shape
    ((4000, 4), (4000, 3))
    """
    header, *lines = Path(__file__).with_name("transistor.csv").read_text("ascii").splitlines()
    names = tuple(header.split(","))
    rows = np.loadtxt(lines, delimiter=",", dtype=np.float32)
    return Table(rows[:, :4].copy(), rows[:, 4:].copy(), names[:4], names[4:])
