"""A row of the table, and how to run it under either library."""

import ast
import math
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import nanograd as ng
from tests.table.inputs import INPUTS


@dataclass(frozen=True)
class Row:
    source: str  # statements separated by "; ", of which the last is the result
    layer: str = ""  # builds the `layer` that the source calls
    pytorch: str = ""  # the source for PyTorch, where it has to differ
    smooth: bool = True  # False at a kink, or where a gradient is cut on purpose

    def __str__(self):
        return f"{self.layer}: {self.source}" if self.layer else self.source

    @cached_property
    def names(self):
        """The inputs that this row reads."""
        used = {n.id for n in ast.walk(ast.parse(self.source)) if isinstance(n, ast.Name)}
        return [name for name in INPUTS if name in used]

    def arrays(self, dtype="float32"):
        """Fresh copies of the inputs. Floating ones have the same values in either dtype."""
        arrays = [INPUTS[name] for name in self.names]
        return [
            a.astype("float32").astype(dtype) if a.dtype.kind == "f" else a.copy() for a in arrays
        ]

    def build(self, library=ng, dtype="float32"):
        """A function from the input tensors to a list of tensors, and the layer it uses, if any."""
        ours = library is ng
        names = {"T": library, "F": ng if ours else library.nn.functional, "inf": math.inf}
        layer = self._layer(library, dtype) if self.layer else None
        *steps, result = (self.source if ours else self.pytorch or self.source).split("; ")
        code = compile("\n".join([*steps, f"result = {result}"]), str(self), "exec")

        def function(*tensors):
            scope = {**names, "layer": layer, **dict(zip(self.names, tensors, strict=True))}
            exec(code, scope)
            return flattened(scope["result"])

        return function, layer

    def _layer(self, library, dtype):
        names = dict(vars(ng.layer if library is ng else library.nn), T=library)
        names.setdefault("Dense", names.get("Linear"))
        layer = eval(self.layer, names).to(getattr(library, dtype))
        values = {}
        for key, old in layer.state_dict().items():
            draws = np.random.default_rng(zlib.crc32(key.encode())).uniform(-1, 1, old.shape)
            trained = key in dict(layer.named_parameters())
            new = np.asarray(draws if trained else 1 + draws / 2, "float32")
            values[key] = old if "num_batches" in key else library.tensor(new)
        layer.load_state_dict(values)
        return layer


def flattened(result):
    if isinstance(result, tuple | list):
        return [tensor for part in result for tensor in flattened(part)]
    return [] if result is None else [result]


def kinks(*sources):
    return [Row(source, smooth=False) for source in sources]
