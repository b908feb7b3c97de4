"""Five programs written for PyTorch learn here too, with only the imports and two names changed."""

import re
from pathlib import Path

import pytest

IMPORTS = {
    "import torch": "import nanograd as torch",
    "import torch.nn as nn": "import nanograd.layer as nn",
    "import torch.nn.functional as F": "import nanograd as F",
    "import torch.optim as optim": "import nanograd.optimizer as optim",
    "from torch.distributions": "from nanograd",
    "from torch.utils.data": "from nanograd.data",
}
NAMES = {"nn.Module": "nn.Layer", "nn.Linear": "nn.Dense"}


def ported(source):
    source = re.sub(r"^(import torch.*|from torch\S*)", lambda m: IMPORTS[m[0]], source, flags=re.M)
    return re.sub(r"nn\.(Module|Linear)\b", lambda m: NAMES[m[0]], source)


@pytest.fixture(params=["nanograd", pytest.param("torch", marks=pytest.mark.slow)])
def run(request):
    library = pytest.importorskip(request.param)

    def run(name):
        path = Path(__file__).parent / "pytorch" / f"{name}.py"
        source, variables = path.read_text(encoding="utf-8"), {"__name__": "__main__"}
        exec(
            compile(source if request.param == "torch" else ported(source), path, "exec"), variables
        )
        assert variables["torch"] is library
        return variables

    return run


def test_character_mlp(run):
    result = run("character_mlp")
    # The words' own entropy is log(4 * 5 * 4) / 5 = 0.876 a letter. Missing the vowel costs 0.32.
    assert result["final_loss"] < 0.92
    spelled = [re.fullmatch(r"[bdkm]([aeiou])[lnrs]\1\.", word) for word in result["samples"]]
    assert sum(map(bool, spelled)) >= 32


def test_gpt(run):
    assert run("gpt")["accuracy"] > 0.95


def test_lstm(run):
    assert run("lstm")["accuracy"] > 0.95


def test_gan(run):
    result = run("gan")
    assert result["error"] < result["first_error"] / 10
    assert result["variety"] > 0.5  # it has not collapsed to one drawing


def test_reinforce(run):
    assert run("reinforce")["steps_to_goal"] < 4  # the shortest walk is 3
