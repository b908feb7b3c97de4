"""Finding, switching, converting, copying and saving a layer's members."""

import copy
import pickle
from collections import OrderedDict, deque

import numpy as np
import pytest

import nanograd as ng
from nanograd.layer import (
    BatchNorm1d,
    Dense,
    Dropout,
    Layer,
    ModuleDict,
    ModuleList,
    Parameter,
    ReLU,
    Sequential,
    Tanh,
)


class Net(Layer):
    def __init__(self, **attributes):
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)


def mlp():
    return Sequential(Dense(3, 4), BatchNorm1d(4), ReLU(), Dropout(), Dense(4, 2))


def keys(model):
    return [name for name, _ in model.named_parameters()]


@pytest.mark.parametrize(
    ("hold", "path"),
    [
        (lambda m: [m], "0"),
        (lambda m: (1, "two", m), "2"),
        (lambda m: {"a": [None, {7: m}]}, "a.1.7"),
        (lambda m: deque([m]), "0"),
        (lambda m: [0.5] * 1000 + [m], "1000"),
        (lambda m: [None] * 500 + [m] + [None] * 500, "500"),
        (lambda m: ModuleList([m]), "0"),
        (lambda m: ModuleDict({"a": m}), "a"),
    ],
)
def test_layers_in_containers_are_trained_saved_and_switched(hold, path):
    inner = BatchNorm1d(2)
    model = Net(held=hold(inner)).eval()
    assert keys(model) == [f"held.{path}.weight", f"held.{path}.bias"]
    assert list(model.state_dict()) == [f"held.{path}.{key}" for key in inner.state_dict()]
    assert not inner.training


def test_a_long_list_of_data_is_not_searched():
    class History(list):
        def __iter__(self):
            for count, item in enumerate(super().__iter__()):
                assert count < 100
                yield item

    assert keys(Net(history=History([(0.5, ng.ones(1))] * 10_000), w=Parameter(1.0))) == ["w"]


def test_a_layer_that_refers_to_its_parent_and_a_list_that_holds_itself():
    model, visited = Net(child=Dense(1, 1), loop=[]), []
    model.child.parent = [model]
    model.loop.append(model.loop)
    model.eval().apply(visited.append)
    assert visited == [model.child, model] and not model.child.training
    assert keys(copy.deepcopy(model)) == list(model.state_dict()) == ["child.weight", "child.bias"]
    assert "Net(...)" in repr(model)


def test_what_would_lose_a_parameter_is_refused():
    layer = Dense(2, 2)
    for value in (layer.weight * 2, np.ones((2, 2)), layer.weight.data):
        with pytest.raises(ng.DTypeError, match="layer.weight.data = "):
            layer.weight = value
    with pytest.raises(ng.DTypeError, match="Use a list"):
        Net(held={layer})
    with ng.no_grad():
        layer.weight -= layer.weight
    layer.bias = None
    assert keys(layer) == ["weight"] and not layer.weight.any()


def test_a_sublayers_own_train_method_is_called():
    class FrozenNorm(Net):
        def train(self, mode=True):
            super().train(mode)
            self.norm.eval()

    model = Net(part=FrozenNorm(norm=BatchNorm1d(2), drop=Dropout())).eval().train()
    assert model.part.drop.training and not model.part.norm.training


def test_a_subclass_may_use_our_attribute_names_for_itself():
    class Named(Layer):
        def __init__(self):
            self.name = Dense(2, 1)
            super().__init__()
            self.modules, self.children, self.describe = [Tanh()], 3, "text"

        def forward(self, x):
            return self.name(x) + ng.ones(2) + ng.ones(3)

    model = Named().eval()
    assert keys(model) == ["name.weight", "name.bias"] and "(name): Dense(2, 1)" in repr(model)
    with pytest.raises(ng.ShapeError, match=r"In layer Named\(\)"):
        model(ng.ones(2))


def test_listings():
    shared = ReLU()
    model = Net(w=Parameter(1.0), a=Sequential(BatchNorm1d(2), shared), b=shared)
    assert [name for name, _ in model.named_modules()] == ["", "a", "a.0", "a.1"]
    assert model.children() == [model.a, shared] and len(model.buffers()) == 3
    assert next(model.parameters()) is model.w and len(model.parameters(recurse=False)) == 1


def test_a_buffer_stays_a_buffer_of_its_own():
    model, source = Net(), ng.zeros(2)
    model.register_buffer("count", source)
    model.register_buffer("scratch", [1.0], persistent=False)
    model.count += 1
    assert model.count.tolist() == [1, 1] and source.tolist() == [0, 0]
    model.count = np.array([5.0, 6.0])
    np.testing.assert_equal(model.double().state_dict(), {"count": [5, 6]})
    assert model.scratch.dtype == ng.float64


def test_conversion_keeps_the_same_parameters_and_their_gradients():
    model = mlp()
    model(ng.randn(5, 3)).sum().backward()
    weight = model[0].weight
    assert model.double()[0].weight is weight and weight.dtype == weight.grad.dtype == ng.float64
    assert [b.dtype for b in model.buffers()] == [ng.float64, ng.float64, ng.int64]
    assert model.to("cpu", ng.float32).cpu()(ng.randn(5, 3)).dtype == ng.float32
    with pytest.raises(ng.DTypeError):
        model.to(ng.int64)


def doubled(layer, inputs, output):
    return 2 * output


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_keeps_ties_and_hooks_and_shares_nothing(duplicate):
    body = Sequential(Dense(3, 3), Dense(3, 3), BatchNorm1d(3))
    body[1].weight = body[0].weight
    handle, x = body[0].register_forward_hook(doubled), ng.randn(4, 3)
    body(x).sum().backward()
    twin = duplicate(Net(held=ModuleDict({"body": body}))).held.body
    expected = body.eval()(x)
    handle.remove()
    body[0].weight.data.zero_()
    assert twin[0].weight is twin[1].weight and twin[0] is twin.layers[0]
    assert ng.equal(twin.eval()(x), expected) and not ng.equal(body(x), expected)


def test_hooks_see_and_replace_values_even_where_layers_would_fuse():
    model, x, seen = Sequential(Dense(3, 4), ReLU()), ng.randn(5, 3), []
    plain = model(x)
    with model[0].register_forward_hook(lambda layer, inputs, output: seen.append(output)):
        assert ng.allclose(model(x), plain) and seen[0].min() < 0
    with model[1].register_forward_pre_hook(lambda layer, inputs: -inputs[0]):
        assert ng.allclose(model(x), ng.relu(-seen[0]))
    assert ng.equal(model(x), plain) and len(seen) == 1


def test_a_subclass_of_an_activation_is_not_fused_away():
    class Capped(ReLU):
        def forward(self, x):
            return super().forward(x).clamp(max=0.01)

    assert Sequential(Dense(3, 9), Capped())(ng.randn(5, 3)).max() <= 0.01


def test_tied_weights_are_still_tied_after_loading():
    def tied():
        model = Sequential(Dense(2, 2, bias=False), Dense(2, 2, bias=False))
        model[1].weight = model[0].weight
        return model

    state, model = tied().state_dict(), tied()
    for given in (state, {"1.weight": state["1.weight"]}):
        model.load_state_dict(given)
        assert model[0].weight is model[1].weight and ng.equal(model[0].weight, state["0.weight"])
    with pytest.raises(ng.ShapeError, match="tied"):
        model.load_state_dict({**state, "1.weight": np.ones((2, 2))})


def test_loading_is_all_or_nothing():
    model, other = mlp(), mlp().state_dict()
    before = model.state_dict()
    for bad in ({**other, "4.bias": np.ones(3)}, {**other, "extra": 1}, {"0.bias": np.ones(4)}):
        with pytest.raises(ng.ShapeError, match="none were loaded"):
            model.load_state_dict(bad)
        np.testing.assert_equal(model.state_dict(), before)
    missing, extra = model.load_state_dict({"0.bias": np.ones(4), "extra": 1}, strict=False)
    assert "4.bias" in missing and extra == ["extra"] and model[0].bias.tolist() == [1] * 4


def test_a_state_dict_is_a_snapshot():
    model = mlp()
    state = model.state_dict()
    kept = copy.deepcopy(state)
    model(ng.randn(5, 3)).sum().backward()
    ng.optimizer.SGD(model.parameters(), lr=1).step()
    np.testing.assert_equal(state, kept)
    assert model.state_dict()["1.num_batches_tracked"] == 1


def test_sequential_changes_like_a_list():
    a, b, c, d = (Dense(2, 2, bias=False) for _ in range(4))
    model, x = Sequential(a).append(c).insert(1, b), ng.ones(2)
    assert keys(model[1:]) == ["1.weight", "2.weight"]
    assert list(model[1:].append(d)) == [b, c, d]
    model[-1] = d
    del model[0]
    assert keys(model) == ["0.weight", "1.weight"] and ng.equal(model(x), d(b(x)))
    with pytest.raises(ng.DTypeError):
        model.append(ng.relu)
    assert list(model) == [b, d]


def test_sequential_with_names():
    model = Sequential(OrderedDict(body=Dense(2, 3), squash=Tanh(), head=Dense(3, 1)))
    model.squash = ReLU()
    model.add_module("last", Tanh())
    x = ng.ones(2)
    assert keys(model)[::2] == ["body.weight", "head.weight"]
    assert ng.allclose(model(x), model.head(model.body(x).relu()).tanh())


def test_holders_change_like_a_list_and_a_dict():
    layers, named = ModuleList(), ModuleDict([("a", ReLU())])
    layers += [Dense(1, 1, bias=False), Tanh()]
    layers.insert(0, layers.pop())
    named.b = layers
    assert keys(named) == ["b.1.weight"] and list(named) == ["a", "b"] and named in {named}
    assert named.pop("b") is layers and not keys(named)


def test_repr_reads_like_the_code_that_built_it():
    inner = Sequential(ng.layer.Conv2d(1, 6, 5, padding=[2, 2], bias=False), Dropout(0.1))
    assert repr(Net(inner=inner, heads=[Dense(6, 2, name="out")])).splitlines() == [
        "Net(",
        "  (inner): Sequential(",
        "    (0): Conv2d(1, 6, kernel_size=5, padding=2, bias=False)",
        "    (1): Dropout(p=0.1)",
        "  )",
        "  (heads.0): Dense(6, 2, name='out')",
        ")",
    ]


def test_summary_counts_each_weight_once_and_changes_nothing():
    class Twice(Net):
        def forward(self, x):
            return self.norm(self.step(self.step(x)))

    model = Twice(step=Dense(3, 3), norm=BatchNorm1d(3), spare=Dense(3, 1).requires_grad_(False))
    before, summary = model.state_dict(), model.summary(ng.ones(1, 3))
    rows = [(row.name, row.output_shape, row.parameters) for row in summary.rows]
    assert rows == [
        ("step", (1, 3), 12),
        ("step", (1, 3), 0),
        ("norm", (1, 3), 6),
        ("spare", None, 4),
    ]
    assert (summary.total_parameters, summary.trainable_parameters) == (22, 18)
    np.testing.assert_equal(model.state_dict(), before)
    assert model.norm.training


@pytest.mark.parametrize("kind", [Dropout, ng.layer.Dropout2d])
def test_dropout_drops_its_share_and_backward_uses_the_same_mask(kind):
    x = ng.ones(100, 100, 2, 2, requires_grad=True)
    y = kind(0.2)(x)
    y.sum().backward()
    assert y.unique().tolist() == [0, 1.25] and ng.equal(x.grad, y)
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert ng.equal(y[..., 0, 0], y[..., 1, 1]) == (kind is not Dropout)


def test_reset_parameters():
    model = mlp()
    model(ng.randn(5, 3))
    model[1].weight.data.zero_()
    before = model.state_dict()
    model.apply(lambda layer: hasattr(layer, "reset_parameters") and layer.reset_parameters())
    assert not ng.equal(model[0].weight, before["0.weight"])
    np.testing.assert_equal(model[1].state_dict(), BatchNorm1d(4).state_dict())
