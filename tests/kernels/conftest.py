import pytest

from nanograd import kernels
from nanograd.kernels import loading


def use(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "name", name)
        patch.setattr(kernels, "compiled", loading.load(name))
        yield


@pytest.fixture(scope="module", params=kernels.available())
def instruction_set(request):
    """Runs a test on each instruction set that the processor has, and on NumPy."""
    for _ in use(request.param):
        yield request.param


@pytest.fixture(scope="module", params=kernels.available()[:-1])
def compiled(request):
    """The compiled kernels of each instruction set in turn."""
    return loading.load(request.param)
