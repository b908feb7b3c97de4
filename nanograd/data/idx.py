"""IDX, the file format of MNIST.

A file is two zero bytes, a byte for the element type, a byte for the number of dimensions, one
big-endian 32-bit size per dimension, and then the elements in row-major order.
"""

import gzip
import io
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np

ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 1 << 20
REPAIR = "Download or copy the file again."


def read_idx(path: str | os.PathLike[str]) -> np.ndarray:
    """Read an IDX file, gzipped or not, into an array of the shape that its header gives.

    A damaged file raises :class:`ValueError`.

    >>> from nanograd.data.mnist import SAMPLE
    >>> ng.data.read_idx(SAMPLE / "train-labels-idx1-ubyte.gz")[:5]
    array([5, 0, 4, 1, 9], dtype=uint8)
    """
    path = Path(path)
    try:
        with open_unpacked(path) as file:
            dtype, shape = _read_header(file, path)
            claimed = math.prod(shape) * dtype.itemsize
            # Memory follows what the file holds, so a wild header cannot ask for terabytes.
            body = bytearray()
            while len(body) <= claimed and (chunk := file.read(CHUNK_BYTES)):
                body += chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is a truncated or damaged archive ({error}). {REPAIR}") from None
    if len(body) != claimed:
        held = f"only {len(body):,}" if len(body) < claimed else f"at least {len(body):,}"
        raise ValueError(
            f"The header of {path} claims shape {shape}, which is {claimed:,} bytes, "
            f"but the file holds {held}. {REPAIR}"
        )
    return np.frombuffer(body, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def open_unpacked(path: Path) -> io.BufferedReader | gzip.GzipFile:
    """Open a file, through gzip if need be. Browsers unpack without renaming, so look inside."""
    with path.open("rb") as file:
        packed = file.read(2) == GZIP_MAGIC
    return gzip.open(path) if packed else path.open("rb")


def _read_header(file: io.BufferedIOBase, path: Path) -> tuple[np.dtype, tuple[int, ...]]:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in ELEMENT_TYPES:
        problem = f"it starts with {magic + file.read(12)!r}" if magic else "it is empty"
        raise ValueError(f"{path} is not an IDX file: {problem}. {REPAIR}")
    dimensions = magic[3]
    sizes = file.read(4 * dimensions)
    if len(sizes) < 4 * dimensions:
        raise ValueError(f"{path} ends in the middle of its header. {REPAIR}")
    return np.dtype(ELEMENT_TYPES[magic[2]]), struct.unpack(f">{dimensions}I", sizes)
