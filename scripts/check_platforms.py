"""Build a wheel for another platform, install it there, train LeNet and run the quick tests.

Needs Linux on x86-64, micromamba for conda-forge's Pythons, and these Debian packages:

    windows   wine wine64 gcc-mingw-w64-x86-64-posix
    aarch64   qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

Nothing here can run a Mac's code, so "macos" stops at the wheel, which Zig's clang builds.
Everything goes in build/platforms/. Arguments after the platform's name are given to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIRED = [*PROJECT["project"]["dependencies"], *PROJECT["build-system"]["requires"]]
FOR_TESTS = ["pip", *PROJECT["project"]["optional-dependencies"]["test"]]


def run(*command, cwd=None, **variables):
    print("+", *command, flush=True)
    # Only the wheel may be found, and an emulator should not compile each import anew.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | variables
    # Python under Wine 8 starts only if its standard streams are pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, env=environment, **pipes) as process:
        process.stdin.close()
        while text := process.stdout.read1():
            os.write(1, text)
    if process.returncode:
        sys.exit(f"FAILED: {command[0]} ended with status {process.returncode}.")


class Linux:
    """This machine, with another Python."""

    conda = "linux-64"
    programs = ("gcc",)
    needed = [*REQUIRED, *FOR_TESTS]

    def __init__(self, name, version):
        self.folder, self.version = ROOT / "build" / "platforms" / name, version
        self.prefix, self.source = self.folder / "python", self.folder / "source"
        self.tag = "cp" + version.replace(".", "")
        self.site = self.prefix / f"lib/python{version}/site-packages"

    def python(self, *arguments, **options):
        run(self.prefix / "bin/python", *arguments, **options)

    def fetch_python(self):
        where = "-p", self.prefix, "--platform", self.conda, "-c", "conda-forge"
        run("micromamba", "create", "-qy", *where, f"python={self.version}")

    def prepare(self):
        options = "-q", "--no-compile", "--only-binary=:all:"
        self.python("-m", "pip", "install", *options, *self.needed)

    def build(self):
        self.python("setup.py", "-q", "bdist_wheel", cwd=self.source)

    def copy_source(self):
        """The working tree with its times, so that the compiler's earlier work still counts."""
        for earlier in self.source.glob("*"):
            if earlier.is_symlink() or earlier.is_file():
                earlier.unlink()
            elif earlier.name != "build":
                shutil.rmtree(earlier)
        for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, self.source / name)

    def check(self, pytest_arguments):
        if missing := [name for name in ("micromamba", *self.programs) if not shutil.which(name)]:
            sys.exit(f"Cannot find {', '.join(missing)}.\n\n{__doc__}")
        if not self.prefix.exists():
            self.fetch_python()
        stamp = self.folder / "prepared"
        if not stamp.exists() or stamp.read_text() != str(self.needed):
            self.prepare()
            stamp.write_text(str(self.needed))
        self.copy_source()
        self.build()
        (wheel,) = self.source.glob("dist/*.whl")
        self.test(wheel, pytest_arguments)

    def test(self, wheel, pytest_arguments):
        install = "-m", "pip", "install", "--no-index", "--force-reinstall", "--no-deps"
        self.python(*install, wheel.relative_to(self.source), cwd=self.source)
        # From here on there is only the installed package, whose doctests are run too.
        shutil.rmtree(self.source / "nanograd")
        self.python("scripts/check_wheel.py", cwd=self.source)
        (self.source / "nanograd").symlink_to(self.site / "nanograd")
        self.python("-m", "pytest", "-q", "-m", "not slow", *pytest_arguments, cwd=self.source)


class Oldest(Linux):
    """With the oldest releases that pyproject.toml allows, to build nanograd and to run it."""

    needed = [*(name.replace(">=", "==") for name in REQUIRED), *FOR_TESTS]


class Foreign(Linux):
    """A platform whose wheel is cross-compiled here, and whose Python runs in an emulator."""

    link_flags = "-shared"

    @property
    def compiler(self):
        return self.programs[0]

    def download(self, tags, *more):
        options = [f"--platform={tag}" for tag in tags] + [f"--python-version={self.version}"]
        options += ["--only-binary=:all:", "--no-compile", "--upgrade", f"--target={self.site}"]
        run(sys.executable, "-m", "pip", "install", "-q", *options, *self.needed, *more)

    def cross_compile(self, platform, suffix, headers, *link):
        run(
            *(sys.executable, "setup.py", "-q", "build_ext", *link, "build"),
            *("bdist_wheel", "--skip-build", "-p", platform),
            cwd=self.source,
            CC=self.compiler,
            CFLAGS=f"-fwrapv -DNDEBUG -I{headers} -I{self.site}/numpy/_core/include",
            LDSHARED=f"{self.compiler} {self.link_flags}",
            SETUPTOOLS_EXT_SUFFIX=suffix,
            _PYTHON_HOST_PLATFORM=platform,
        )


class Arm(Foreign):
    conda = "linux-aarch64"
    programs = ("aarch64-linux-gnu-gcc", "qemu-aarch64")
    CORTEX_A72 = "Features: fp asimd\nCPU implementer: 0x41\nCPU architecture: 8\nCPU part: 0xd08\n"

    def python(self, *arguments, **options):
        run(self.prefix / "bin/emulated", *arguments, **options)

    def prepare(self):
        self.download([f"manylinux_2_{minor}_aarch64" for minor in range(17, 37)])
        # qemu looks for each file here first. onnxruntime crashes on an x86's list of processors.
        root = self.folder / "root"
        shutil.copytree("/usr/aarch64-linux-gnu/lib", root / "lib", dirs_exist_ok=True)
        (root / "proc").mkdir(exist_ok=True)
        cores = [f"processor: {i}\n{self.CORTEX_A72}\n" for i in range(os.cpu_count())]
        (root / "proc/cpuinfo").write_text("".join(cores))
        # Python takes this script for its own program, so the processes it starts are emulated too.
        script, python = self.prefix / "bin/emulated", self.prefix / "bin/python"
        qemu = f'qemu-aarch64 -cpu cortex-a72 -L "{root}"'
        script.write_text(f'#!/bin/sh\nexec {qemu} -0 "$0" "{python}" "$@"\n')
        script.chmod(0o755)

    def build(self):
        suffix = f".cpython-{self.tag[2:]}-aarch64-linux-gnu.so"
        headers = self.prefix / f"include/python{self.version}"
        self.cross_compile("linux-aarch64", suffix, headers)


class Windows(Foreign):
    conda = "win-64"
    programs = ("x86_64-w64-mingw32-gcc-posix", "wine")
    # Rust's libraries, such as safetensors, import this function, which Wine 8 lacks.
    PROCESS_PRNG = """
        unsigned char SystemFunction036(void *bytes, unsigned long n);
        int ProcessPrng(void *bytes, unsigned long n) { return SystemFunction036(bytes, n); }
    """

    def __init__(self, name, version):
        super().__init__(name, version)
        self.site = self.prefix / "Lib/site-packages"

    def python(self, *arguments, **options):
        wine = {"WINEPREFIX": str(self.folder / "wine"), "WINEDEBUG": "-all"}
        wine["WINEDLLOVERRIDES"] = "ucrtbase=n,b;mscoree,mshtml="  # Python's C library; no .NET
        run("wine", self.prefix / "python.exe", *arguments, **options, **wine)

    def prepare(self):
        self.download(["win_amd64"], "colorama", "tzdata")  # pip reads markers as for Linux
        (self.prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # it crashes Wine 8
        source, library = self.folder / "prng.c", self.prefix / "bcryptprimitives.dll"
        source.write_text(self.PROCESS_PRNG)
        run(self.compiler, "-shared", source, "-o", library, "-ladvapi32")

    def build(self):
        link = f"--libraries=python{self.tag[2:]}", f"--library-dirs={self.prefix}"
        suffix = f".{self.tag}-win_amd64.pyd"
        self.cross_compile("win-amd64", suffix, self.prefix / "include", *link)


class Mac(Foreign):
    conda = "osx-arm64"
    programs = ()
    link_flags = "-shared -undefined dynamic_lookup"  # Python's functions are found on loading

    @property
    def compiler(self):
        return f"{self.folder}/ziglang/zig cc -target aarch64-macos -mcpu=apple_m1"

    def prepare(self):
        self.download(["macosx_14_0_arm64"])
        run(sys.executable, "-m", "pip", "install", "-q", f"--target={self.folder}", "ziglang")

    def build(self):
        suffix = f".cpython-{self.tag[2:]}-darwin.so"
        headers = self.prefix / f"include/python{self.version}"
        self.cross_compile("macosx-11.0-arm64", suffix, headers)

    def test(self, wheel, pytest_arguments):
        print(f"Built {wheel}. It has not been run.")


OURS = "{}.{}".format(*sys.version_info)  # a cross-built wheel is named for the building Python
PLATFORMS = {
    "windows": (Windows, OURS),
    "aarch64": (Arm, OURS),
    "macos": (Mac, OURS),
    "oldest": (Oldest, PROJECT["project"]["requires-python"].removeprefix(">=")),
    "newest": (Linux, "3.15"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("platform", choices=PLATFORMS)
    options, for_pytest = parser.parse_known_args()
    kind, version = PLATFORMS[options.platform]
    kind(options.platform, version).check(for_pytest)
