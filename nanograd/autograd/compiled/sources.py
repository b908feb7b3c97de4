"""Which files the build compiles, and where it puts them. setup.py runs this file too."""

import zlib
from pathlib import Path

HERE = Path(__file__).parent
_IN_AUTOGRAD = """
    compiled.shortcuts creation.dtypes storage tensor graph.layout op graph.second_order
    graph.pruning walk backward ops.arguments creation.convert methods.aliases methods.gradient
    methods.writes methods.in_place methods.brackets fused
"""
MODULES = (
    *(f"autograd.{name}" for name in _IN_AUTOGRAD.split()),
    *("layer.core.fusion", "optimizer.gathering"),  # these too run many times in every step
)


def source(module: str) -> Path:
    return HERE.parents[1] / f"{module.replace('.', '/')}.py"


def to_compile(module: str) -> Path:
    """The source itself, unless a Cython file of its name stands in for it."""
    stand_in = source(module).with_suffix(".pyx")
    return stand_in if stand_in.exists() else source(module)


def declarations(module: str) -> Path:
    """The file of C types, which a module can do without."""
    return HERE / "types" / f"{module.rpartition('.')[2]}.pxd"


def folder() -> str:
    """A name that changes with the sources, so that an edited file never runs as its old build."""
    files = [*map(source, MODULES), *HERE.glob("*.pyx"), *sorted(HERE.glob("types/*.pxd"))]
    text = b"".join(map(Path.read_bytes, files)).replace(b"\r\n", b"\n")  # as Windows may save it
    return f"built_{zlib.crc32(text):08x}"
