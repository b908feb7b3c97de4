"""Settings shared by the tests and the doctests."""

import os
import signal

import numpy as np
import pytest
from hypothesis import settings

import nanograd as ng

collect_ignore = ["nanograd/as_torch.py"]  # importing it would take PyTorch's place
os.environ["MPLBACKEND"] = "Agg"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts a background job with Ctrl-C ignored, which the tests that send one must undo.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unless_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unless_skipped((yield), collector.config)


def _unless_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def seeded(doctest_namespace):
    doctest_namespace.update(ng=ng, np=np)
    ng.manual_seed(0)


@pytest.fixture(autouse=True)
def onnxruntime_for_doctests(request):
    if request.node.nodeid.startswith("nanograd/export/"):
        pytest.importorskip("onnxruntime")  # it comes out late for a new Python
