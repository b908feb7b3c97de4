"""Attention, recurrent, layer-norm and embedding layers: beside PyTorch's, and on bad input."""

import numpy as np
import pytest

import nanograd as ng
from nanograd import layer

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def flat(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in flat(part)]
    return [] if value is None else [value]


def run(library, model, args, kwargs):
    """Outputs, then gradients of the floating inputs and of the parameters."""
    made = {}

    def convert(value):
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        if not isinstance(value, np.ndarray):
            return value
        tensor = library.tensor(value, requires_grad=value.dtype.kind == "f")
        return made.setdefault(id(value), tensor)

    outputs = flat(model(*convert(args), **{k: convert(v) for k, v in kwargs.items()}))
    sum((out + i).sin().sum() for i, out in enumerate(outputs)).backward()
    leaves = [*made.values(), *(p for _, p in sorted(model.named_parameters()))]
    return [x.detach().numpy() for x in outputs + [x.grad for x in leaves if x.requires_grad]]


def assert_as_pytorch(name, settings, *args, **kwargs):
    torch = pytest.importorskip("torch")
    ours, theirs = getattr(layer, name)(**settings), getattr(torch.nn, name)(**settings)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    weights = {key: 0.4 * normal(*value.shape) for key, value in ours.state_dict().items()}
    ours.load_state_dict(weights)
    theirs.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
    for a, b in zip(run(ng, ours, args, kwargs), run(torch, theirs, args, kwargs), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4, strict=True, equal_nan=False)


@pytest.mark.parametrize("name", ["RNN", "LSTM", "GRU"])
@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"num_layers": 3, "bias": False},
        {"num_layers": 2, "bidirectional": True, "batch_first": True},
    ],
)
def test_recurrent_layers(name, batch, with_state, settings):
    x = normal(*batch, 6, 3) if settings.get("batch_first") else normal(6, *batch, 3)
    shape = settings.get("num_layers", 1) * (1 + settings.get("bidirectional", 0)), *batch, 5
    state = (normal(*shape), normal(*shape)) if name == "LSTM" else normal(*shape)
    settings = {"input_size": 3, "hidden_size": 5, **settings}
    assert_as_pytorch(name, settings, x, state if with_state else None)


@pytest.mark.parametrize("name", ["RNNCell", "LSTMCell", "GRUCell"])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_cells(name, batch):
    state = (normal(*batch, 5), normal(*batch, 5)) if name == "LSTMCell" else normal(*batch, 5)
    assert_as_pytorch(name, {"input_size": 3, "hidden_size": 5}, normal(*batch, 3), state)


@pytest.mark.parametrize("name", ["RNN", "RNNCell"])
def test_relu_recurrence(name):
    settings = {"input_size": 3, "hidden_size": 5, "nonlinearity": "relu"}
    assert_as_pytorch(name, settings, normal(4, 3))


PADDING = np.arange(4) >= np.array([[4], [2]])


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"average_attn_weights": False},
        {"key_padding_mask": PADDING},
        {"attn_mask": ~np.tri(4, dtype=bool), "is_causal": True},
        {"attn_mask": ~np.tri(4, dtype=bool), "key_padding_mask": PADDING},
        {"attn_mask": normal(6, 4, 4), "key_padding_mask": normal(2, 4)},
    ],
)
def test_self_attention(need_weights, batch_first, options):
    x = normal(2, 4, 6) if batch_first else normal(4, 2, 6)
    settings = {"embed_dim": 6, "num_heads": 3, "batch_first": batch_first}
    assert_as_pytorch("MultiheadAttention", settings, x, x, x, need_weights=need_weights, **options)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("settings", [{}, {"kdim": 3, "vdim": 7}, {"bias": False}])
def test_cross_attention(batch, settings):
    key, value = (normal(4, *batch, settings.get(name, 6)) for name in ("kdim", "vdim"))
    settings = {"embed_dim": 6, "num_heads": 2, **settings}
    padding = PADDING if batch else PADDING[1]
    assert_as_pytorch("MultiheadAttention", settings, normal(5, *batch, 6), key, value, padding)


@pytest.mark.parametrize(
    "options",
    [{"is_causal": True}, {"scale": 0.3}, {"attn_mask": ~PADDING[:, None, None]}, {}],
)
def test_attention_function_with_shared_heads(options):
    torch = pytest.importorskip("torch")
    inputs = normal(2, 6, 3, 5), normal(2, 2, 4, 5), normal(2, 2, 4, 7)
    ours = ng.scaled_dot_product_attention(*inputs, enable_gqa=True, **options)
    options = {k: torch.tensor(v) if k == "attn_mask" else v for k, v in options.items()}
    attend = torch.nn.functional.scaled_dot_product_attention
    theirs = attend(*map(torch.tensor, inputs), enable_gqa=True, **options)
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


@pytest.mark.parametrize("name", ["LayerNorm", "RMSNorm"])
@pytest.mark.parametrize("settings", [{}, {"elementwise_affine": False}, {"eps": 0.5}])
@pytest.mark.parametrize("shape", [5, (3, 5)])
def test_norms(name, settings, shape):
    assert_as_pytorch(name, {"normalized_shape": shape, **settings}, normal(2, 3, 5))


@pytest.mark.parametrize("padding_idx", [None, 0, -1])
def test_embedding(padding_idx):
    settings = {"num_embeddings": 4, "embedding_dim": 3, "padding_idx": padding_idx}
    assert_as_pytorch("Embedding", settings, np.array([[0, 3, 3], [1, 0, 1]]))


@pytest.mark.parametrize(
    ("name", "args"),
    [("LSTM", (50, 100, 2)), ("MultiheadAttention", (64, 4)), ("Embedding", (90, 50, 3))],
)
def test_initial_weights_are_spread_like_pytorchs(name, args):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    ours, theirs = getattr(layer, name)(*args), getattr(torch.nn, name)(*args).state_dict()
    for key, value in ours.state_dict().items():
        assert value.std() == pytest.approx(theirs[key].std().item(), rel=0.1), key
        np.testing.assert_array_equal(value == 0, theirs[key].numpy() == 0)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *[(name, (40, 30)) for name in ("RNN", "GRUCell", "Embedding")],
        *[(name, (40,)) for name in ("LayerNorm", "RMSNorm")],
        ("MultiheadAttention", (40, 2)),
    ],
)
def test_reset_parameters_forgets_training(name, args):
    model = getattr(layer, name)(*args, device="cpu")
    fresh = model.state_dict()
    model.load_state_dict({key: value + 5 for key, value in fresh.items()})
    model.reset_parameters()
    for key, value in model.state_dict().items():
        assert value.mean() == pytest.approx(fresh[key].mean(), abs=0.15), key
        assert value.std() == pytest.approx(fresh[key].std(), rel=0.3), key


def test_pretrained_embeddings_are_frozen():
    table = normal(4, 3)
    embedding = layer.Embedding.from_pretrained(table, padding_idx=2)
    assert not embedding.weight.requires_grad
    np.testing.assert_array_equal(embedding([2, 0]).numpy(), table[[2, 0]])


SECOND_ORDER = {
    "LSTM": lambda: (layer.LSTM(2, 2, bidirectional=True), lambda f, x: f(x)),
    "GRU": lambda: (layer.GRU(2, 2), lambda f, x: f(x, x[:1])),
    "RNN": lambda: (layer.RNN(2, 2, 2), lambda f, x: f(x)),
    "attention": lambda: (
        layer.MultiheadAttention(2, 1),
        lambda f, x: f(x, x, x, [True, False, False], need_weights=False, is_causal=True),
    ),
    "LayerNorm": lambda: (layer.LayerNorm((3, 2)), lambda f, x: f(x)),
    "RMSNorm": lambda: (layer.RMSNorm(2), lambda f, x: f(x)),
    "Embedding": lambda: (layer.Embedding(4, 2), lambda f, x: f([3, 1, 3]) * x),
}


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_second_derivatives(name):
    model, call = SECOND_ORDER[name]()
    inputs = [ng.randn(3, 2, requires_grad=True), model.parameters()[-1]]

    def loss(x, *_):
        return sum(out.sin().sum() for out in flat(call(model, x)))

    assert ng.gradcheck(loss, inputs, order=2)


def test_attention_dropout_keeps_the_mean_and_is_replayed():
    q, v = ng.zeros(500, 4), ng.ones(500, 1, requires_grad=True)
    out = ng.scaled_dot_product_attention(q, q, v, dropout_p=0.5)
    assert out.mean().item() == pytest.approx(1, abs=0.01)
    assert out.std().item() == pytest.approx(500**-0.5, rel=0.2)
    (replayed,) = ng.grad(out.sum(), [v], create_graph=True)
    out.sum().backward()
    np.testing.assert_allclose(replayed.numpy(), v.grad.numpy(), rtol=1e-5)


@pytest.mark.parametrize("name", ["LSTM", "fused", "with weights"])
def test_dropout_acts_in_training_only(name):
    x = ng.randn(5, 2, 4)
    model, args = layer.MultiheadAttention(4, 2, 0.5), (x, x, x, None, name != "fused")
    if name == "LSTM":
        model, args = layer.LSTM(4, 4, 2, dropout=0.5), (x,)
    assert not ng.equal(model(*args)[0], model(*args)[0])
    model.eval()
    assert ng.equal(model(*args)[0], model(*args)[0])


def test_dropout_with_one_recurrent_layer_warns():
    with pytest.warns(UserWarning, match="num_layers=1"):
        layer.GRU(3, 4, dropout=0.5)


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_sequence_of_nothing_but_padding_stays_finite(need_weights):
    x, model = ng.randn(3, 2, 4, requires_grad=True), layer.MultiheadAttention(4, 2)
    with ng.detect_anomaly():
        out, _ = model(x, x, x, [[False] * 3, [True] * 3], need_weights, is_causal=True)
        out.sum().backward()
    assert not out[:, 1].any() and out[:, 0].all()
    assert np.isfinite(x.grad.numpy()).all()


def test_backward_twice_through_one_recurrence():
    x = ng.randn(4, 2, 3, requires_grad=True)
    loss = layer.LSTM(3, 5)(x)[0].sum()
    loss.backward(retain_graph=True)
    once = x.grad.numpy()
    loss.backward()
    np.testing.assert_array_equal(x.grad.numpy(), 2 * once)


def test_repr_shows_the_settings_that_were_changed():
    assert "3, 4, num_layers=2, batch_first=True)" in layer.GRU(3, 4, 2, True, True).describe()


X = np.zeros((5, 2, 4), np.float32)


def attend(*args, **kwargs):
    return ng.scaled_dot_product_attention(*args, **kwargs)


def multihead(*args, **kwargs):
    return layer.MultiheadAttention(4, 2)(*args, **kwargs)


MISTAKES = {
    "zeros and ones.*True marks the keys to attend": lambda: attend(X, X, X, np.tri(2)),
    "zeros and ones.*True marks the keys to block": lambda: multihead(X, X, X, attn_mask=np.tri(5)),
    "int64, and must be boolean": lambda: attend(X, X, X, np.eye(2, dtype=int)),
    r"\(5, 2\).*mask\[:, None, :\]": lambda: attend(X, X, X, np.ones((5, 2), bool)),
    "do not transpose the keys": lambda: attend(X, X.transpose(0, 2, 1), X),
    "2 keys but 1 values": lambda: attend(X, X, X[:, :1]),
    "equal or 1": lambda: attend(X, X[:3], X[:3]),
    "a length and a width": lambda: attend(X[0, 0], X, X),
    "between 0 and 1, not -1": lambda: attend(X, X, X, dropout_p=-1),
    "6 cannot be shared equally among 4": lambda: layer.MultiheadAttention(6, 4),
    "embed_dim=4": lambda: multihead(X[..., :3], X, X),
    "Is batch_first right": lambda: multihead(X[:, :1], X, X),
    "makes the heads itself": lambda: multihead(X[None], X, X),
    r"\(2, 5\).*batch_first=True": lambda: multihead(X, X, X, np.ones((5, 2), bool)),
    "token id 7, outside the range 0 to 6": lambda: layer.Embedding(7, 2)([0, 7]),
    "token id -1, outside": lambda: layer.Embedding(7, 2)([-1]),
    "integer token ids.*long": lambda: layer.Embedding(7, 2)([1.5]),
    "padding_idx is 7": lambda: layer.Embedding(7, 2, 7),
    r"normalized_shape=\(4,\)": lambda: layer.LayerNorm(3)(X),
    "movedim": lambda: layer.LayerNorm(2)(X),
    r"bias of shape \(4,\)": lambda: ng.layer_norm(X, 4, bias=[1.0]),
    "0 or more": lambda: ng.rms_norm(X, 4, eps=-1),
    "input_size=3.*Embedding": lambda: layer.GRU(3, 6)(X),
    "unsqueeze": lambda: layer.GRU(1, 6)(X[0]),
    "length 0": lambda: layer.GRU(4, 6)(X[:0]),
    r"\(h, c\)": lambda: layer.LSTM(4, 6)(X, ng.zeros(1, 2, 6)),
    "no c": lambda: layer.GRU(4, 6)(X, (ng.zeros(1, 2, 6),) * 2),
    r"\(1, 5, 6\), and its input needs \(1, 2, 6\)": lambda: layer.RNN(4, 6)(X, ng.zeros(1, 5, 6)),
    "not 'sigmoid'": lambda: layer.RNN(4, 6, nonlinearity="sigmoid"),
    "num_layers must be": lambda: layer.RNN(4, 6, 0),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_explained(message):
    with pytest.raises(ng.NanogradError, match=message):
        MISTAKES[message]()
