"""nanograd.torch.vision beside the recorded answers of torchvision."""

import enum
import importlib
import json
import pickle
import re

import numpy as np
import pytest

import nanograd as ng
from nanograd.errors import ArgumentError
from nanograd.torch import nn
from tests.torch_names.signatures import public_names
from tests.torch_names.vision import cases

RECORDED = dict(np.load(cases.RECORD))
FACTS = json.loads(RECORDED["facts"].tobytes())
NUMBERS = np.split(RECORDED["numbers"], np.cumsum(FACTS["sizes"])[:-1])
EXPECTED = dict(zip(FACTS["cases"], zip(FACTS["kinds"], NUMBERS, strict=True), strict=True))


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    return cases.scope(ng, nn, "nanograd.torch.vision", tmp_path_factory.mktemp("images"))


@pytest.mark.parametrize("case", cases.CASES)
def test_results(case, names):
    kind, numbers = cases.described(eval(case, names))
    if re.search(r"\b[TF]\.", case) and "gradient" not in case:
        in_v2 = cases.described(eval(case, names | {"T": names["V"], "F": names["G"]}))
        np.testing.assert_equal(in_v2, (kind, numbers))
    wanted_kind, wanted = EXPECTED[case]
    assert kind == wanted_kind
    if "float" in kind:
        np.testing.assert_allclose(numbers, wanted, rtol=1e-4, atol=2e-5)
    else:  # a few bytes may be rounded the other way, by Pillow itself too on Arm
        np.testing.assert_allclose(numbers, wanted, rtol=0, atol=1)
        assert np.mean(numbers != wanted) < 0.04 or re.search("V.Resize|GRAY|hue", case)


@pytest.mark.parametrize("case", cases.listed(cases.RANDOM))
def test_random_transforms_have_the_same_distribution(case, names):
    (mean, _), (wanted, spread) = cases.moments(case, names, draws := 400), RECORDED[case]
    assert (abs(mean - wanted) <= 5 * spread / draws**0.5 + 1e-3 * abs(wanted)).all()


@pytest.mark.parametrize(
    "name",
    [*cases.MODELS[:1], *(pytest.param(x, marks=pytest.mark.slow) for x in cases.MODELS[1:])],
)
def test_models_print_alike_and_have_the_same_keys(name, names):
    assert cases.outline(getattr(names["N"], name)()) == FACTS["models"][name]


def test_weights_name_the_same_files(names):
    assert {key: eval(key, vars(names["N"])).url for key in FACTS["urls"]} == FACTS["urls"]


@pytest.mark.parametrize("module", cases.MODULES)
def test_every_name_has_the_same_signature_and_a_comparison(module):
    ours = importlib.import_module(f"nanograd.torch.vision.{module}")
    compared = " ".join([*cases.CASES, cases.RANDOM, *cases.MODELS, *FACTS["urls"]])
    for name in public_names(ours):
        theirs, value = FACTS["signatures"][f"{module}.{name}"], getattr(ours, name)
        if isinstance(value, enum.EnumType):
            continue
        found = [each for each in cases.parameters(value) if each[0] != "pretrained"]
        assert [each[:2] for each in found[: len(theirs)]] == [
            each[:2] for each in theirs if each[0] != "coefficients"
        ], name
        for (parameter, _, optional, default), their in zip(found, theirs, strict=False):
            assert optional >= their[2] and their[3] in (None, default), (name, parameter)
        assert module == "datasets" or re.search(rf"\b{name}\b", compared), name


def test_transforms_can_be_pickled_for_other_processes(names):
    for T in names["T"], names["V"]:
        steps = T.Compose([T.Resize(4), T.RandomVerticalFlip(1), T.ToTensor()])
        assert pickle.loads(pickle.dumps(steps))(names["rgb"]).equal(steps(names["rgb"]))


def test_a_sample_with_two_images_is_refused(names):
    with pytest.raises(ArgumentError, match="2 images"):
        names["V"].RandomCrop(3)(names["rgb"], names["grey"])


def test_long_import_paths():
    for path, name in ("datasets.folder", "default_loader"), ("io.image", "read_image"):
        assert callable(getattr(importlib.import_module(f"nanograd.torch.vision.{path}"), name))
