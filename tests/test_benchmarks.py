"""The benchmarks must compare equal work and judge it fairly. Nothing here depends on a time."""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from benchmarks import steps
from benchmarks.workloads import WORKLOADS, multiply_adds

STANDARD = Namespace(threads=2, avx2=False, baseline=False, busy=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WORKLOADS if name != "opnet5000"])
def test_nanograd_and_pytorch_take_the_same_steps(name):
    pytest.importorskip("torch")
    ours, theirs = (steps.training_step(framework, name) for framework in ("nanograd", "eager"))
    for _ in range(3):
        assert ours() == pytest.approx(theirs(), rel=1e-4)


def test_unequal_work_is_not_timed():
    with pytest.raises(SystemExit, match="jax's are"):
        steps.check_same_work("mlp", {"nanograd": [2.3, 2.2], "jax": [2.3, 2.3]})


def test_multiply_adds_leave_out_the_gradient_of_the_data():
    assert multiply_adds(WORKLOADS["tiny"]) == 2 * 200 + 3 * 200 + 3 * 10
    convolutions = 2 * 28 * 28 * 6 * 25 + 3 * 10 * 10 * 16 * 150
    assert multiply_adds(WORKLOADS["lenet"]) == 256 * (convolutions + 3 * (48000 + 10080 + 840))


def test_a_target_is_judged_against_the_fastest_peer_round_by_round():
    times = {"nanograd": [1, 1, 9], "eager": [6, 6, 6], "jax": [1.5, 1.9, 18]}
    result = steps.Measurement("tiny", times, {"nanograd": 40, "eager": 30}, "avx2", 100)
    assert list(steps.verdicts(result, STANDARD)) == [
        ("1.90x the fastest peer run (jax), target 4x", False),
        ("40 MB, target below eager's 30 MB", False),
    ]


@pytest.mark.slow
def test_the_command_runs_without_peers():
    pytest.importorskip("resource")
    command = [sys.executable, "-m", "benchmarks", "tiny", "--rounds", "1", "--peers"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert "ms/step" in output and "1.00x" in output


SCRIPT = """
import sys, torch
w = torch.ones(3, requires_grad=True)
for step in range(int(sys.argv[1])):
    (w * w).sum().backward()
    assert step < int(sys.argv[2])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (("6", "9"), "on PyTorch"),
        (("2", "9"), "no step to time"),
        (("9", "5"), "failed"),
    ],
)
def test_any_script_can_be_timed(tmp_path, arguments, text):
    pytest.importorskip("torch")
    (script := tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "benchmarks.script", script, *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], text=True, capture_output=True)
    assert text in done.stdout + done.stderr
    assert (done.returncode == 0) == ("PyTorch" in text)
