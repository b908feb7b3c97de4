"""torch's top-level functions, linalg and special give PyTorch's results."""

import inspect
import math
import pickle
import re

import numpy as np
import pytest

import nanograd as ng
import nanograd.torch as ours
from nanograd.autograd.methods.conventions.keywords import LEADING, SYNONYMS
from nanograd.autograd.methods.conventions.lacking import Lacking
from nanograd.torch import _functions
from tests.table import mathematics, primitives
from tests.table.row import Row, flattened
from tests.torch_names.signatures import public_names, signature_difference

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:__array_wrap__")

CREATION = [
    "[T.tensor(d) for d in (np.ones(2), [np.float64(1), 2], [np.ones(2)], [[1.5], [2]], [])]",
    "[T.tensor(d) for d in ([np.float32(1), 2.5], np.int32(3), 3, [True], range(3), [s.double()])]",
    "a = np.ones(2); T.as_tensor(a).add_(1); T.asarray(a)",
    "a = np.ones(2); T.as_tensor(a).add_(1); T.as_tensor([s, s]), T.as_tensor(x, dtype=int)",
    "a = np.ones(2); T.from_dlpack(a).add_(1); T.from_numpy(a)",
    "T.zeros(2, 3), T.ones(size=(2,), dtype=T.short), T.empty((2, 0), device='cpu'), T.zeros([])",
    "T.full((2,), 3), T.eye(2, 3, dtype=T.int8), T.arange(end=3), T.arange(1, 2, 0.25)",
    "T.range(0, 3), T.range(1, 2, 0.3), T.range(3, 0, -1, dtype=T.long), T.logspace(0, 2, 3)",
    "T.linspace(0, 9, steps=4, dtype=T.long), T.full_like(n, fill_value=2), T.ones_like(input=x)",
    "T.zeros_like(x, memory_format=T.preserve_format), T.empty_like(nothing)",
    "0 * T.rand(2, 3), 0 * T.randn(size=(2,))",
    "0 * T.rand_like(x), 0 * T.randn_like(n, dtype=float)",
    "T.randint(3, 4, (2,)), T.randint(1, size=(2,)), T.randint_like(x, 1), T.randint_like(n, 2, 3)",
    "T.randperm(4).sort()[0], T.bernoulli(mask.float())",
    "T.poisson(0 * x), T.multinomial(T.eye(3), 1)",
    "T.normal(x, 0.0), T.normal(2, 0, size=(2,)), T.normal(0.1, 0, (2,), dtype=T.double)",
    "T.Tensor(3).fill_(1), T.Tensor(2, 3).zero_()",
    "T.Tensor([1, 2]), T.ByteTensor([1]), T.LongTensor()",
    "[f([1]) for f in (T.FloatTensor, T.DoubleTensor, T.IntTensor, T.ShortTensor, T.CharTensor)]",
    "x.new(2, 3).zero_(), n.new([1])",
    "n.new_full((2,), 3), x.new_tensor([1]), x.new_ones(size=(2,))",
]  # fmt: skip

SPELLINGS = [
    "T.sum(x, axis=0, keepdims=True), T.cat([x, y], axis=1), T.argmax(input=x, axis=1)",
    "T.softmax(x, axis=1), T.log_softmax(n, 0, dtype=T.float), T.unsqueeze(x, axis=0), T.relu(x)",
    "T.max(x, other=y), T.min(input=x, dim=0), T.where(condition=mask, input=x, other=y)",
    "T.add(input=x, other=y), T.mm(x, mat2=matrix), T.eq(input=n, other=2), T.isnan(input=x)",
    "x.add(other=y), x.mul(other=y), x.mm(mat2=matrix), x.squeeze(axis=0), x.clone().sub_(other=y)",
    "x.expand(size=(2, 3, 4)), x.repeat(repeats=(1, 2)), x.chunk(2, axis=1), x.view(size=(4, 3))",
    "x.split(split_size=2), T.split(x, split_size_or_sections=[1, 2]), T.tile(v, dims=(2,))",
    "z = T.empty(0); T.add(x, y, out=z).mul_(2); z", "z = T.zeros(3, 5); T.mm(x, matrix, out=z); z",
    "z = T.empty(0), T.empty(0).long(); T.max(x, 1, out=z).indices, z",
    "T.broadcast_to(v, (2, 4)), T.swapaxes(x, axis0=0, axis1=1), T.repeat_interleave(labels)",
    "T.bitwise_and(n, m), T.bitwise_or(n, m), T.bitwise_xor(n, m), T.bitwise_not(n)",
    "T.cosine_similarity(x, y), T.masked_fill(x, mask, 2), T.clamp_min(x, 0), T.clamp_max(x, 0)",
    "T.numel(x), T.is_tensor(x), T.is_floating_point(n), T.is_complex(x), T.histogram(x, 3)",
    "T.nonzero(n), T.unique(n), T.masked_select(x, mask), T.meshgrid(u, v), T.unbind(x)",
    "T.norm(x), T.norm(x, dim=1, p=None), T.std(x, unbiased=False), T.var(x, 0, correction=0)",
    "T.cumsum(n, 0, dtype=T.int32), n.sum(dtype=T.int32)",
    "n.prod(0, dtype=T.float), x.sum(axis=(0, 1))",
    "T.inverse(square), T.det(square)",
    "T.slogdet(square), T.logdet(square @ square.T), T.pinverse(x)",
    "T.matrix_power(square, 2), T.matrix_exp(square), T.qr(x), [z**2 for z in T.svd(x)]",
    "z = T.cholesky(x @ x.T); z, T.cholesky_solve(y, z)",
    "z = T.cholesky(x @ x.T); T.linalg.matmul(x, v), T.linalg.diagonal(cube)",
    "T.special.expit(x), T.special.gammaln(p), T.special.psi(p), T.special.logsumexp(x, 0)",
    "[getattr(T.special, f)(p) for f in 'digamma erf erfc erfinv exp2 expm1'.split()]",
    "[getattr(T.special, f)(p) for f in 'log1p logit round sinc'.split()]",
    "T.special.softmax(x, 0), T.special.log_softmax(x, 1)",
    "T.special.polygamma(1, p), T.special.xlogy(x, p)",
    "T.relu_(x), T.sigmoid_(y), T.tanh_(v), T.exp_(w), T.zero_(u), T.fill_(n, 2), T.clamp_(p, 0.5)",
    "x.add(2, y), x.sub_(0.5, y)",
    "x.addcmul_(2, y, y), x.addcdiv(-1, y, positive), x.copy_(other=y)",
    "T.norm(x, 'nuc'), x.softmax(1, dtype=T.double), T.normal(0.1, 0 * x.double()), x.resize(4, 3)",
    "T.histogram(x, 2).bin_edges, x.numpy(force=True), T.conv2d(images, filters)",
    "T.t(x), T.diag(v), T.diagonal(x)",
    "T.narrow(x, 0, 1, 2), T.chunk(x, 2), T.clone(x), T.roll(x, 1)",
    "T.index_select(x, 1, labels), T.index_add(x, 1, repeats, y), T.scatter(x, 1, index, 2.0)",
    "T.scatter_add(x, 1, index, y), T.unflatten(x, 1, (2, 2)), T.movedim(cube, 0, 2), T.diff(x)",
]  # fmt: skip

ATTRIBUTES = [
    "x.stride(), x.T.stride(0), x[1:, 2].storage_offset(), n.element_size(), x.nbytes, x.itemsize",
    "x.data_ptr() == x.view(-1).data_ptr(), x.data_ptr() == x.clone().data_ptr()",
    "z = x.data_ptr(); x.exp_(); x.data_ptr() - z, x[1].data_ptr() - z",
    "x.type(), n.type(), n.type('torch.FloatTensor'), x.type(T.LongTensor), n.short(), n.char()",
    "isinstance(x, T.FloatTensor), isinstance(x, T.BoolTensor), isinstance(x.dtype, T.dtype)",
    "x.is_cuda, x.is_cpu, x.is_sparse",
    "x.get_device(), x.is_signed(), x.real, x.layout == T.strided",
    "x.to(x, copy=True) is x, images.to(memory_format=T.channels_last), x.dtype == T.float16",
    "d = T.device('cuda', 1); d.type, d.index",
    "d = T.device('cuda', 1); str(d), d == x.device, isinstance(x.device, T.device)",
    "x.device == T.device('cpu'), x.device.index",
    "T.get_default_device().type, T.Size([2, 3]).numel()",
    "f = T.finfo(T.float32); f.eps, f.min, f.tiny, f.bits, T.finfo().max, T.iinfo(T.uint8).max",
    "T.e, T.pi, T.inf, T.nan, x[T.newaxis]",
    "n.random_(3, 4), x.random_(1), y.uniform_(2, to=2), v.normal_(3, 0), w.log_normal_(0, 1e-9)",
    "x.clone().resize_(4, 3), x.clone().resize_(5)",
    "x.clone().resize_as_(y.T), n << 2, n >> m.abs()",
    "x.apply_(lambda e: e * 2), y.clip_(0, 1), n.eq_(2), v.sign_(), p.log1p_(), w.multiply_(2)",
    "x + np.ones(4), n + np.ones(4, int), n.byte().abs() * np.full(4, 3)",
]  # fmt: skip

SHARED = [row if isinstance(row, Row) else Row(row) for row in primitives.ROWS + mathematics.ROWS]
SOURCES = [row.pytorch or row.source for row in SHARED if "T." in row.source]
SOURCES += CREATION + SPELLINGS + ATTRIBUTES
for synonym, meaning in SYNONYMS.items():
    example = next(source for source in SOURCES if f"T.{meaning}(" in source or meaning == "expand")
    SOURCES.append(example.replace(f"T.{meaning}(", f"T.{synonym}("))


def results(source, library):
    row, (*steps, last) = Row(source), source.split("; ")
    scope = dict(zip(row.names, map(library.tensor, row.arrays()), strict=True))
    scope.update(T=library, np=np, inf=math.inf)
    exec("\n".join([*steps, f"result = {last}"]), scope)
    return flattened(scope["result"])


@pytest.mark.parametrize("source", dict.fromkeys(SOURCES))
def test_results(source):
    for a, b in zip(results(source, ours), results(source, torch), strict=True):
        if not torch.is_tensor(b):
            np.testing.assert_equal(a, b)
            continue
        a, b = a.numpy(), b.detach().numpy()
        if "+ np.ones(4)," in source:  # a float64 array follows the tensor, where PyTorch widens
            b = b.astype(a.dtype)
        np.testing.assert_allclose(a, b, 2e-4, 2e-5, strict=True)


def test_every_function_is_compared():
    text = " ".join(SOURCES)
    assert _functions.NAMES - set(re.findall(r"\bT\.(\w+)", text)) == set()
    assert set(public_names(ours.linalg)) - set(re.findall(r"linalg\.(\w+)", text)) == {
        "LinAlgError"
    }
    special = " ".join(source for source in SOURCES if "T.special" in source)
    assert set(public_names(ours.special)) <= set(re.findall(r"\w+", special))


def test_a_function_kept_in_a_model_can_be_pickled():
    for function in ours.relu, ours.linalg.norm, ours.special.expit, ours.special.erf:
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    "source, message",
    [
        ("x.half()", "lacks float16"),
        ("x.to('cpu', T.bfloat16)", "lacks bfloat16"),
        ("T.randn(2, dtype=T.half)", "lacks float16"),
        ("T.tensor([1], dtype=T.cfloat)", "lacks complex64"),
        ("T.as_tensor(np.ones(2), dtype=T.half)", "lacks float16"),
        ("x.type('torch.cuda.FloatTensor')", "lacks the type"),
        ("x.to(T.device('cuda'))", "runs on the CPU"),
        ("T.set_default_device('mps')", "runs on the CPU"),
        ("x.to_sparse_csr()", "nanograd lacks Tensor.to_sparse_csr"),
        ("T.add(x, y, out=n)", "cannot hold"),
        ("T.exp(x.requires_grad_(), out=y)", "out="),
        ("T.cov(x, fweights=labels)", "lacks the option"),
        ("T.linalg.inv(T.ones(2, 2))", "singular"),
        ("T.linalg.cholesky(-T.eye(2))", "positive definite"),
        ("T.linalg.solve(square, u)", "as many rows"),
        ("x.resize_(100)", "cannot grow"),
    ],
)
def test_refusals(source, message):
    with pytest.raises((ng.NanogradError, ValueError, AttributeError), match=message):
        results(source, ours)


@pytest.mark.parametrize("library", [ours, torch])
def test_the_default_dtype(library):
    library.set_default_tensor_type(library.DoubleTensor)
    try:
        source = "T.tensor(0.1), T.zeros(1), T.rand(1), n / 2, n.exp(), T.Tensor([1]), T.eye(1)"
        made = results(source + ", T.nn.Linear(1, 1).weight, T.nn.LayerNorm(1).bias", library)
        assert {x.dtype for x in made} == {library.get_default_dtype()} == {library.float64}
        assert made[0].item() == 0.1
    finally:
        library.set_default_dtype(library.float32)


@pytest.mark.parametrize("library", [ours, torch])
def test_random_state(library):
    with library.random.fork_rng():
        assert library.manual_seed(3).initial_seed() == library.initial_seed() == 3
        library.rand(1)
        state, first = library.get_rng_state(), library.rand(3)
        with library.random.fork_rng():
            assert library.seed() == library.initial_seed() != 3
        assert library.initial_seed() == 3
        library.set_rng_state(state)
        assert library.equal(first, library.rand(3))
        assert library.equal(first, library.rand(3, generator=library.Generator().set_state(state)))


@pytest.mark.parametrize(
    "call",
    ["exponential_(2)", "cauchy_(1, 2)", "geometric_(0.3)", "log_normal_(0, 0.5)", "random_(2, 5)"],
)
def test_draws_have_pytorchs_quartiles(call):
    source = f"T.manual_seed(0); T.empty(20000).{call}.quantile(T.tensor([0.25, 0.55, 0.8]))"
    np.testing.assert_allclose(*(results(source, T)[0].numpy() for T in (ours, torch)), 0.1, 0.05)


@pytest.mark.parametrize(
    "arguments",
    [
        "x, x + 1e-6", "x, x + 1e-4", "x, x + 1e-4, rtol=0, atol=1e-3", "x, x.double()", "n, n + 1",
        "x, x.double(), check_dtype=False", "v, v[None]", "special, special", "[x, y], (x, y)",
        "special, special, equal_nan=True", "[x], [x, y]", "{1: x}, {1: y}", "{1: x}, {2: x}",
        "1.0, 1.0 + 1e-9", "np.ones(2), np.zeros(2)", "x.requires_grad_(), x * 1",
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_assertions_fail_when_pytorchs_do(arguments):
    def fails(name, library):
        try:
            return results(f"T.testing.{name}({arguments})", library)
        except AssertionError:
            return True

    assert fails("assert_close", ours) == fails("assert_close", torch)
    if arguments.startswith("x") and "check" not in arguments:
        assert fails("assert_allclose", ours) == fails("assert_allclose", torch)


def test_a_method_is_said_to_be_missing_only_if_it_is():
    lacking = {name for name, value in vars(ng.Tensor).items() if isinstance(value, Lacking)}
    assert lacking <= set(dir(torch.Tensor)) and not hasattr(ng.ones(1), "values")
    assert not lacking & (_functions.NAMES - {"qr", "svd"})


def as_called(name):
    """A stand-in for a method, whose first parameters have the names that its table gives them."""
    found = list(inspect.signature(getattr(ng.Tensor, name)).parameters.values())
    leading = LEADING.get(SYNONYMS.get(name, name), [])
    for i, (each, new) in enumerate(zip(found, ["self", *leading[1:]], strict=False)):
        found[i] = each if each.kind is each.VAR_POSITIONAL else each.replace(name=new)

    def method():
        pass

    method.__signature__ = inspect.Signature(found)
    return method


def test_methods_take_pytorchs_keywords():
    names = [n for n, f in vars(ng.Tensor).items() if callable(f) and "_" not in n[0] + n[-1]]
    differences = {
        n: signature_difference(as_called(n), getattr(torch.Tensor, n))
        for n in names
        if hasattr(torch.Tensor, n)
    }
    assert {name for name, why in differences.items() if why} == {
        *("cov", "histogram"),  # weights are left out
        *("mul", "floor_divide", "true_divide"),  # the stubs list an out= that PyTorch refuses
        *("transpose", "swapdims"),  # which take swapaxes' keywords as well as their own
        "norm",  # whose default, 2, is "fro"
    }
