import errno
import os
import signal

import numpy as np
import pytest
from safetensors.numpy import load_file

import nanograd as ng
from nanograd.app import train
from nanograd.app.cli import main


@pytest.fixture
def run(few_digits, tmp_path):
    def run(name, *flags):
        return main(["train", *few_digits, "--checkpoint", str(tmp_path / name), *flags])

    return run


def test_ctrl_c_then_resume_ends_as_an_unbroken_run(run, tmp_path, monkeypatch, capsys):
    assert run("whole", "--epochs", "2", "--lr", "0.05") == 0
    steps, loss_fn = iter(range(1, 100)), train.loss_fn

    def interrupted_in_step_27(*args):
        if next(steps) == 27:
            signal.raise_signal(signal.SIGINT)
        return loss_fn(*args)

    monkeypatch.setattr(train, "loss_fn", interrupted_in_step_27)
    assert run("broken", "--epochs", "2", "--lr", "0.05") == 130
    assert "Saved step 27" in capsys.readouterr().out
    assert run("broken", "--epochs", "2", "--resume") == 0
    output = capsys.readouterr().out
    assert "1.35 of 2 epochs, at rate 0.05" in output
    assert "Epoch 2:" in output
    assert "Epoch 1:" not in output
    np.testing.assert_equal(load_file(tmp_path / "broken"), load_file(tmp_path / "whole"))
    assert ng.training.load_checkpoint(tmp_path / "broken", ng.models.LeNet()).step == 40


def test_an_earlier_run_is_kept_unless_told_otherwise(run, tmp_path, capsys):
    assert run("file", "--epochs", "1") == 0
    earlier = (tmp_path / "file").read_bytes()
    for flags, words in [
        ([], "Add --resume, or --overwrite"),
        (["--resume", "--batch-size", "8"], "batch_size=16"),
        (["--resume", "--lr", "1e38"], "smaller --lr"),
    ]:
        assert run("file", *flags) == 1
        assert words in capsys.readouterr().err
        assert (tmp_path / "file").read_bytes() == earlier
    assert run("file", "--epochs", "1", "--seed", "1", "--overwrite") == 0
    assert (tmp_path / "file").read_bytes() != earlier


def test_resume_needs_a_file(run, few_digits, capsys):
    assert run("missing", "--resume") == main(["train", *few_digits, "--resume"]) == 1
    assert capsys.readouterr().err.count("--resume needs --checkpoint FILE") == 2


def test_a_read_only_checkpoint_is_refused_before_training(run, tmp_path, monkeypatch, capsys):
    assert run("file", "--epochs", "1") == 0
    # chmod would not stop root.
    monkeypatch.setattr("os.access", lambda path, mode: path != tmp_path / "file")
    monkeypatch.delattr(train, "train_epoch")
    assert run("file", "--epochs", "2", "--resume") == 1
    assert "read-only" in capsys.readouterr().err


@pytest.mark.parametrize(("refused", "status", "kept"), [(1, 0, 40), (2, 1, 20)])
def test_only_the_last_save_has_to_work(run, tmp_path, monkeypatch, capsys, refused, status, kept):
    saves, replace = iter([1, 2]), os.replace

    def refusing_once(*paths):
        if next(saves) == refused:
            raise OSError(errno.EBUSY, "In use")
        replace(*paths)

    monkeypatch.setattr(os, "replace", refusing_once)
    assert run("file", "--epochs", "2") == status
    errors = capsys.readouterr().err
    assert "In use" in errors
    assert ("Step 20 is not saved, and training goes on" in errors) == (status == 0)
    assert ng.training.load_checkpoint(tmp_path / "file", ng.models.LeNet()).step == kept
