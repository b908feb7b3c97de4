"""Compile the kernels and the engine. Everything else about the package is in pyproject.toml.

Each ``.pyx`` file under ``nanograd/kernels/`` becomes C once, and that C is compiled once per
instruction set, into ``nanograd/kernels/built/SET/``. ``NANOGRAD_KERNELS=avx2`` builds that set
alone, and ``NANOGRAD_KERNELS=numpy`` builds nothing.

The engine's Python files are compiled as they are, with the C types that
``nanograd/autograd/compiled/`` declares for them.
"""

import os
import runpy
import shutil
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

KERNELS = Path("nanograd/kernels")
RUNTIME = KERNELS / "runtime" / "shared.pyx"  # one build serves every instruction set
ENGINE = SimpleNamespace(**runpy.run_path("nanograd/autograd/compiled/sources.py"))
COMPILERS = SimpleNamespace(**runpy.run_path("scripts/compilers.py"))
PLATFORM = sysconfig.get_platform()
WINDOWS_GCC = COMPILERS.windows_gcc() if PLATFORM == "win-amd64" else None
JOBS = min(os.cpu_count() or 1, 8)

INSTRUCTION_SETS = {"baseline": []}
if PLATFORM.endswith(("x86_64", "universal2")) or WINDOWS_GCC:
    AVX2 = ["-mavx2", "-mfma", "-mprfchw"]
    if WINDOWS_GCC and "clang" not in COMPILERS.output([WINDOWS_GCC], "--version"):
        # There gcc spills registers as if the stack were aligned for them, and it is not.
        AVX2.append("-Wa,-muse-unaligned-vector-move")
    for name, flags in ("avx2", AVX2), ("avx512", [*AVX2, "-mavx512dq", "-mavx512vl"]):
        if PLATFORM.endswith("universal2"):  # one command compiles for Intel and for Arm
            flags = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
        INSTRUCTION_SETS[name] = flags

# Calls into Python's library then skip a jump, which adds up in the smallest steps.
DIRECT_CALLS = ["-fno-plt"] if PLATFORM.startswith("linux") else []
GCC_FLAGS = [
    *DIRECT_CALLS,
    "-O3",
    "-g0",
    "-ffp-contract=fast",  # a * b + c becomes one fused multiply-add
    "-fno-math-errno",
    "-Wno-psabi",
    # A `cdef inline` function called with constant sizes is our template: it must be inlined.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]
EXTRA_FLAGS = os.environ.get("NANOGRAD_CFLAGS", "").split()  # unlike CFLAGS, these override ours
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
}
# The engine must mean in C what it means in Python, so annotations stay mere annotations.
ENGINE_DIRECTIVES = {"language_level": 3, "annotation_typing": False, "auto_pickle": False}
NUMPY_MACROS = [
    (name, "NPY_2_0_API_VERSION") for name in ("NPY_NO_DEPRECATED_API", "NPY_TARGET_VERSION")
]


def extensions():
    choice = os.environ.get("NANOGRAD_KERNELS")
    if choice == "numpy":
        return []
    if choice and choice not in INSTRUCTION_SETS:
        sys.exit(f"NANOGRAD_KERNELS={choice}: choose from {', '.join(INSTRUCTION_SETS)}, numpy.")
    found = [Extension("nanograd.kernels.built.shared", [RUNTIME.as_posix()])]
    for source in sorted(KERNELS.glob("*/*.pyx"), key=lambda path: -path.stat().st_size):
        if source != RUNTIME:
            found += [
                Extension(f"nanograd.kernels.built.{name}.{source.stem}", [source.as_posix()])
                for name in ([choice] if choice else INSTRUCTION_SETS)
            ]
    package = f"nanograd.autograd.compiled.{ENGINE.folder()}"
    for module in ENGINE.MODULES:
        source = ENGINE.to_compile(module)
        found.append(Extension(f"{package}.{source.stem}", [source.as_posix()]))
    return found


class Build(build_ext):
    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or JOBS
        if WINDOWS_GCC and os.name == "nt" and self.compiler is None:
            self.compiler, os.environ["CC"] = "mingw32", WINDOWS_GCC

    def build_extensions(self):
        import numpy

        if problem := COMPILERS.problem():
            sys.exit(problem)
        fresh = [e for e in self.extensions if not e.sources[0].endswith(".c")]  # it may run twice
        self.translate_kernels([e for e in fresh if ".kernels." in e.name])
        self.translate_engine([e for e in fresh if ".autograd." in e.name])
        for extension in self.extensions:
            extension.include_dirs = [str(KERNELS), numpy.get_include()]
            extension.define_macros = NUMPY_MACROS
            if WINDOWS_GCC:
                extension.extra_compile_args.append("-DMS_WIN64=")  # Python 3.11 leaves it to us
                extension.extra_compile_args += ["-DNDEBUG", "-fwrapv"]  # as Python sets elsewhere
                extension.extra_link_args.append("-static-libgcc")
        super().build_extensions()
        self.copy_openmp(Path(self.build_lib, KERNELS, "built"))

    def translate_engine(self, extensions):
        from Cython.Build import cythonize

        # Cython looks for a module's declarations under that module's own path.
        include = Path(self.build_temp, "declarations")
        shutil.rmtree(include, ignore_errors=True)
        for module in ENGINE.MODULES:
            if ENGINE.declarations(module).exists():
                copy = include / ENGINE.source(module).with_suffix(".pxd")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ENGINE.declarations(module), copy)
        translated = cythonize(
            [extension.sources[0] for extension in extensions],
            build_dir=self.build_temp,
            include_path=[str(include), str(ENGINE.HERE / "types")],
            compiler_directives=ENGINE_DIRECTIVES,
            nthreads=JOBS,
            force=True,
        )
        c_files = {module.name.split(".")[-1]: module.sources for module in translated}
        for extension in extensions:
            extension.sources = c_files[extension.name.split(".")[-1]]
            msvc = self.compiler.compiler_type == "msvc"
            extension.extra_compile_args = [] if msvc else ["-O2", "-g0", *DIRECT_CALLS]

    def translate_kernels(self, extensions):
        from Cython.Build import cythonize

        sources = sorted({extension.sources[0] for extension in extensions})
        translated = cythonize(
            [Extension(name.removesuffix(".pyx").replace("/", "."), [name]) for name in sources],
            build_dir=self.build_temp,
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
        )
        c_files = {module.name.split(".")[-1]: Path(module.sources[0]) for module in translated}
        msvc = self.compiler.compiler_type == "msvc"
        openmp = ["/openmp"] if msvc else self.openmp_flags()
        for extension in extensions:
            *_, instruction_set, family = extension.name.split(".")
            # The stub gives each instruction set an object file of its own.
            stub = c_files[family].with_name(f"{family}_{instruction_set}.c")
            if not stub.exists():
                stub.write_text(f'#include "{family}.c"\n')
            extension.sources = [str(stub)]
            extension.depends = [str(path) for path in (c_files[family], *KERNELS.glob("*.h"))]
            flags = [] if msvc else GCC_FLAGS + INSTRUCTION_SETS.get(instruction_set, [])
            extension.extra_compile_args = flags + openmp + EXTRA_FLAGS
            extension.extra_link_args = [] if msvc else [*openmp]

    def copy_extensions_to_source(self):
        for earlier in ENGINE.HERE.glob("built_*"):
            shutil.rmtree(earlier)
        for extension in self.extensions:
            Path(*extension.name.split(".")[:-1]).mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()
        self.copy_openmp(KERNELS / "built")

    def copy_openmp(self, folder):
        """Python on Windows looks for a DLL beside the extension, and never on the PATH.

        shared.pyx is loaded first, from this folder. A copy linked into each extension would give
        each a team of threads of its own.
        """
        if not WINDOWS_GCC or not folder.is_dir():
            return
        beside_compiler = Path(shutil.which(WINDOWS_GCC)).parent
        gcc = "libgomp-1.dll", "libgcc_s_seh-1.dll", "libwinpthread-1.dll", "libdl.dll"
        for name in *gcc, "libomp.dll":
            known = Path(COMPILERS.output([WINDOWS_GCC], f"-print-file-name={name}"))
            for library in filter(Path.is_file, [beside_compiler / name, known]):
                shutil.copyfile(library, folder / name)

    def openmp_flags(self):
        """Apple's compiler has no OpenMP; there the kernels run on one thread."""
        probe = Path(self.build_temp, "openmp_probe.c")
        probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
        flags = ["-fopenmp"]
        try:
            objects = self.compiler.compile([str(probe)], self.build_temp, extra_postargs=flags)
            self.compiler.link_executable(
                objects, probe.stem, self.build_temp, extra_postargs=flags
            )
        except (CompileError, LinkError):
            self.warn("this compiler has no OpenMP, so the kernels will use one thread")
            return []
        return flags


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": Build})
