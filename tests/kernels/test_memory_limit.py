"""Near a limit on the address space a kernel raises MemoryError or works, and never aborts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nanograd import kernels


def limit_holds():
    """qemu-user accepts a limit and drops it, and FULL_HEAP would then take all the memory."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    if before[0] != resource.RLIM_INFINITY:
        return True
    resource.setrlimit(resource.RLIMIT_AS, (2**60, before[1]))
    holds = resource.getrlimit(resource.RLIMIT_AS) != before
    resource.setrlimit(resource.RLIMIT_AS, before)
    return holds


pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or not limit_holds(), reason="no limit can be set"),
    pytest.mark.skipif(kernels.compiled is None, reason="NumPy's BLAS has its own threads"),
    pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer maps memory itself"),
]

# Each limit is tried in a forked child that has never run a kernel, and gives one word.
LIMITS = """
import os, resource, sys, threading
import numpy as np
from nanograd import kernels
from nanograd.kernels.runtime import loading

name, threads, caller = sys.argv[1], int(sys.argv[2]), sys.argv[3]
compiled = kernels.compiled
x = np.random.default_rng(0).random((8, 16, 24, 24), np.float32)
matrix, filters, ones = x.reshape(-1, 288), x[0, :, :3, :3] * x[1, :, None, :1, :1], x[0, :, 0, 0]
square = np.ones((288, 288), np.float32)
sliding = (1, 1), (0, 0), (1, 1), 1
kernel = {
    "matmul": lambda: compiled.matmul(matrix, matrix.T),
    "dense": lambda: compiled.dense_backward(matrix, matrix, square, None, 0, [1, 1])[1],
    "conv": lambda: compiled.conv2d_forward(x, filters, None, (22, 22), *sliding),
    "unfolded": lambda: compiled.conv2d_forward(x, filters[..., :1, :1], None, (24, 24), *sliding),
    "norm": lambda: compiled.batch_norm_forward(x, ones, ones, None, None, 1e-5)[0],
    "elementwise": lambda: compiled.unary("exp", x),
}[name]


def attempt(room):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    loading.runtime().set_num_threads(threads, True)
    resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
    try:
        result = kernel()
    except MemoryError:
        result = None
    # Ample, but still a limit: with none, the baseline kernels round as the BLAS does.
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, limits[1]))
    again = kernel()  # the failure must leave the kernels usable
    outcome = "MemoryError" if result is None else "right" if (result == again).all() else "wrong"
    print(outcome, flush=True)


for room in [0, *(int(2 ** (exponent / 2)) for exponent in range(32, 57))]:
    if os.fork() == 0:
        if caller == "main":
            attempt(room)
        else:
            thread = threading.Thread(target=attempt, args=[room])
            thread.start()
            thread.join()
        os._exit(0)
    if status := os.wait()[1]:
        print(f"died:{status}", flush=True)
"""


FULL_HEAP = """
import ctypes, os, resource
import numpy as np
import nanograd as ng

x, ones = np.ones((4, 4, 2, 2), np.float32), np.ones(4, np.float32)
compiled, malloc, one = ng.kernels.compiled, ctypes.CDLL(None).malloc, (1, 1)
malloc.restype = ctypes.c_void_p
for kernel, *arguments in [
    (compiled.batch_norm_forward, x, ones, ones, None, None, 1e-5),
    (compiled.layer_norm_forward, x, None, None, 1, 1e-5, True),
    (compiled.max_pool2d_forward, x, one, (2, 2), one, (0, 0), one),
    (compiled.conv2d_forward, x, x, None, one, one, (0, 0), one, 1),
]:
    if os.fork() == 0:
        resource.setrlimit(resource.RLIMIT_AS, (0, resource.getrlimit(resource.RLIMIT_AS)[1]))
        while malloc(1024):
            pass
        try:
            kernel(*arguments)
        except MemoryError:
            os.write(1, b"MemoryError ")
        os._exit(0)
    if status := os.wait()[1]:
        print(f"died:{status}", flush=True)
"""


def outcomes(program, *arguments, **variables):
    finished = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)],
        # A fixed threshold keeps malloc from holding on to room that the limit would not see.
        env={**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536", **variables},
        cwd=Path(kernels.__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert not finished.stderr
    return set(finished.stdout.split())


@pytest.mark.parametrize("name", ["matmul", "dense", "conv", "unfolded", "norm", "elementwise"])
def test_on_several_threads(name):
    assert outcomes(LIMITS, name, 3, "main") == {"MemoryError", "right"}


def test_on_one_thread():
    assert outcomes(LIMITS, "matmul", 1, "main") == {"MemoryError", "right"}


def test_with_larger_stacks():
    found = outcomes(LIMITS, "matmul", 3, "main", OMP_STACKSIZE="40 m")
    assert found == {"MemoryError", "right"}


def test_from_another_python_thread():
    assert outcomes(LIMITS, "matmul", 3, "thread") - {"MemoryError"} == {"right"}


def test_with_no_room_for_even_a_small_allocation():
    assert outcomes(FULL_HEAP) == {"MemoryError"}
