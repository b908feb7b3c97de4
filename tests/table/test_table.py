"""Every row, against finite differences, against float64 and against PyTorch."""

import inspect
import re

import numpy as np
import pytest

import nanograd as ng
from nanograd import kernels
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import OPS
from nanograd.autograd.tensor import unwrap, wrap
from nanograd.torch import nn
from tests.table import ROWS

TOLERANCE = {"float32": 2e-5, "float64": 1e-9}


class Run:
    """A row under one library and dtype. The leaves are its floating inputs and its weights."""

    def __init__(self, row, library=ng, dtype="float64", arrange=None):
        self.library, (self.function, self.layer) = library, row.build(library, dtype)
        make = library.tensor if library is not ng else lambda a: wrap(arrange(a) if arrange else a)
        self.inputs = [make(array) for array in row.arrays(dtype)]
        named = zip(row.names, self.inputs, strict=True)
        self.leaves = [
            x.requires_grad_() for n, x in named if x.is_floating_point() and n.islower()
        ]
        if self.layer is not None:
            self.leaves += [parameter for _, parameter in sorted(self.layer.named_parameters())]

    def outputs(self):
        return self.function(*self.inputs)

    def slopes(self, outputs, create_graph=False):
        """The gradient of a fixed random mixture of the outputs. A plain sum would hide swaps."""
        weights = draws(outputs, seed=1)
        pairs = [
            (y, self.library.tensor(weight, dtype=y.dtype))
            for y, weight in zip(outputs, weights, strict=True)
            if y.requires_grad
        ]
        found = [None] * len(self.leaves)
        if pairs:
            tracked, seeds = zip(*pairs, strict=True)
            found = self.library.autograd.grad(
                tracked, self.leaves, seeds, create_graph=create_graph, allow_unused=True
            )
        return [
            self.library.zeros_like(leaf) if slope is None else slope
            for leaf, slope in zip(self.leaves, found, strict=True)
        ]

    def results(self):
        outputs = self.outputs()
        state = {} if self.layer is None else self.layer.state_dict()
        return [*outputs, *self.slopes(outputs), *(state[key] for key in sorted(state))]

    def derivative(self, order):
        """Order 0 is the outputs, and each later order the slopes of the one before."""
        return self.slopes(self.derivative(order - 1), True) if order else self.outputs()


def draws(tensors, seed):
    rng = np.random.default_rng(seed)
    return [rng.uniform(-1, 1, tuple(tensor.shape)) for tensor in tensors]


def array(value):
    return value if isinstance(value, np.ndarray) else value.detach().numpy()


def assert_same(ours, theirs, tolerance, dtypes=True):
    assert len(ours) == len(theirs)
    for i, (a, b) in enumerate(zip(map(array, ours), map(array, theirs), strict=True)):
        assert a.shape == b.shape and (a.dtype == b.dtype or not dtypes), f"result {i}"
        if "float32" in (a.dtype, b.dtype):
            tolerance = max(tolerance, TOLERANCE["float32"])
        a, b = a.astype(float), b.astype(float)
        size = abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, tolerance, tolerance * size, err_msg=f"result {i}")


def inner_product(tensors, weights):
    return sum((array(x) * weight).sum() for x, weight in zip(tensors, weights, strict=True))


def differentiable(row):
    return row.smooth and (row.layer or any(a.dtype.kind == "f" for a in row.arrays()))


@pytest.mark.parametrize("row", list(filter(differentiable, ROWS)), ids=str)
def test_first_and_second_derivatives_match_finite_differences(row):
    run, step = Run(row), 1e-6
    centres, direction = [array(leaf) for leaf in run.leaves], draws(run.leaves, seed=2)

    def moved(distance, order):
        for leaf, centre, towards in zip(run.leaves, centres, direction, strict=True):
            leaf.data = centre + distance * towards
        return [y.clone() for y in run.derivative(order)]  # an output may be a leaf itself

    for order in (0, 1):
        ahead, behind, here = moved(step, order), moved(-step, order), moved(0, order)
        weights = [
            w * y.is_floating_point() for y, w in zip(here, draws(here, seed=1), strict=True)
        ]
        changes = [
            np.where(array(a) == array(b), 0, array(a.double() - b.double()))
            for a, b in zip(ahead, behind, strict=True)
        ]
        measured = np.nan_to_num(inner_product(changes, weights) / (2 * step))
        claimed = inner_product(run.slopes(here), direction)
        assert claimed == pytest.approx(measured, rel=1e-5, abs=1e-6), f"derivative {order + 1}"


def strided(array):
    """The same values, stored backwards and column by column."""
    return np.flip(np.flip(array).copy(order="F")) if array.ndim else array


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_float32_matches_float64(row, monkeypatch):
    exact, tolerance = Run(row).results(), TOLERANCE["float32"]
    run = Run(row, dtype="float32")
    results = run.results()
    assert_same(results, exact, tolerance, dtypes=False)
    assert_same(run.inputs, row.arrays(), 0)  # nothing wrote to them
    assert_same(Run(row, dtype="float32", arrange=strided).results(), results, tolerance)
    if differentiable(row):
        second = Run(row, dtype="float32").derivative(2)
        assert_same(second, Run(row).derivative(2), 10 * tolerance, dtypes=False)
    monkeypatch.setattr(kernels, "compiled", None)
    assert_same(Run(row, dtype="float32").results(), results, tolerance)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_values_gradients_and_dtypes_match_pytorch(row):
    torch = pytest.importorskip("torch")
    for dtype, tolerance in TOLERANCE.items():
        assert_same(Run(row, ng, dtype).results(), Run(row, torch, dtype).results(), tolerance)


@pytest.mark.parametrize("row", [row for row in ROWS if not row.pytorch], ids=str)
def test_results_share_memory_with_inputs_where_pytorchs_do(row):
    def shared(library):
        run = Run(row, library, "float32")
        memory = unwrap if library is ng else array
        return [[np.shares_memory(memory(y), memory(x)) for x in run.inputs] for y in run.outputs()]

    assert shared(ng) == shared(pytest.importorskip("torch"))


def test_every_op_has_a_row():
    class Seen(Observer):
        names = set()

        def op_ran(self, op, inputs, output):
            self.names.add(type(op).__name__)

    with Seen() as seen:
        for row in ROWS:
            Run(row, dtype="float32").outputs()
    assert OPS.keys() - seen.names == {"Identity"}  # which only second derivatives use


def test_every_function_of_an_op_file_has_a_row():
    called = set(re.findall(r"\.(\w+)", " ".join(row.source for row in ROWS)))
    functions = {
        name
        for name, value in vars(ng).items()
        if inspect.isroutine(value) and value.__module__.startswith("nanograd.autograd.ops.")
    }
    assert functions and functions - called == set()


def test_every_layer_has_a_row():
    built = set(re.findall(r"(\w+)\(", " ".join(row.layer for row in ROWS)))
    compared = set(dir(nn))  # tests/torch_names sets each of these beside PyTorch's
    classes = {name for name in ng.layer.__all__ if inspect.isclass(getattr(ng.layer, name))}
    assert classes - built - compared == {"Layer", "LazyDense", "PackedSequence"}
