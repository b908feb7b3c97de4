"""Build the kernels in other ways and run their tests on each build. Needs Linux on x86-64.

Each build works on a copy in build/variants/, so the installed kernels are left alone.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
VARIANTS = {
    "sanitize": {"NANOGRAD_CFLAGS": f"-O1 -g1 {SANITIZERS}", "LDFLAGS": SANITIZERS},
    # LLVM's OpenMP ends the process near a limit on the address space, unlike GCC's.
    "clang": {"CC": "clang", "PYTEST_ADDOPTS": "--ignore=tests/kernels/test_memory_limit.py"},
    # Spoiling the function that setup.py's probe calls makes OpenMP look absent.
    "no-openmp": {"NANOGRAD_KERNELS": "baseline", "CFLAGS": "-Domp_get_max_threads=absent"},
    # What Microsoft's compiler gets: one lane, and standard C with no variable-length arrays.
    "scalar": {"NANOGRAD_KERNELS": "baseline", "NANOGRAD_CFLAGS": "-DLANES=1 -Werror=vla"},
    # The tile sizes of AVX-512, on a processor without it.
    "16-lanes": {"NANOGRAD_CFLAGS": "-DLANES=16 -O1"},
}
# No variant concerns the engine, which takes longer to compile than one set of kernels.
BUILD = """
from setup import Build, extensions, setup
kernels = [extension for extension in extensions() if ".kernels." in extension.name]
setup(ext_modules=kernels, cmdclass={"build_ext": Build}, script_name="setup.py")
"""


def check(name):
    folder = ROOT / "build" / "variants" / name
    compiled = shutil.ignore_patterns("*.so", "built", "__pycache__")
    for path in ("nanograd", "scripts", "tests/kernels"):
        shutil.rmtree(folder / path, ignore_errors=True)
        shutil.copytree(ROOT / path, folder / path, ignore=compiled)
    for path in ("setup.py", "pyproject.toml", "conftest.py", "README.md", "LICENSE"):
        shutil.copy2(ROOT / path, folder)

    variables = {"NANOGRAD_KERNELS": "avx2", **os.environ, **VARIANTS[name], "PYTHONPATH": "."}
    build = [sys.executable, "-c", BUILD, "-q", "build_ext", "--inplace"]
    if subprocess.run(build, cwd=folder, env=variables, check=False).returncode:
        return False
    if name == "sanitize":  # Python itself is not instrumented, and frees little when it exits
        found = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
        variables |= {"LD_PRELOAD": found.strip(), "ASAN_OPTIONS": "detect_leaks=0"}
    test = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-k", "not numpy", "tests"]
    return subprocess.run(test, cwd=folder, env=variables, check=False).returncode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="+", choices=VARIANTS)
    results = {name: check(name) for name in parser.parse_args().variants}
    for name, passed in results.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))
