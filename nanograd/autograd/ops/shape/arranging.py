"""Named arrangements of one tensor or several, each a few reshapes, flips or joins."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nanograd.autograd.creation.convert import promote, to_tensor
from nanograd.autograd.creation.dtypes import Size
from nanograd.autograd.ops.arguments import Shape, axis, numpy_spelling
from nanograd.autograd.ops.math.choice import where
from nanograd.autograd.ops.shape.join import along, cat, hstack, meshgrid, stack
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor, method
from nanograd.errors import RangeError, ShapeError

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "block_diag", "broadcast_shapes", "cartesian_prod",
    "column_stack", "combinations", "diag_embed", "diagflat", "dstack", "fliplr", "flipud",
    "hsplit", "ravel", "rot90", "tensor_split", "vsplit",
]  # fmt: skip


def broadcast_shapes(*shapes: Any) -> Size:
    """The shape to which tensors of all these shapes broadcast."""
    try:
        return Size(np.broadcast_shapes(*shapes))
    except ValueError:
        raise ShapeError(
            f"The shapes {shapes} do not broadcast. Read from the right, the sizes must be equal "
            "or 1."
        ) from None


def _at_least(rank: int) -> Callable[..., Any]:
    def function(*tensors: Any) -> Any:
        several = len(tensors) != 1 or isinstance(tensors[0], list | tuple)
        parts = list(map(to_tensor, tensors[0] if several and len(tensors) == 1 else tensors))
        for n, new_dim in enumerate((0, 0, 2)[:rank]):  # a number, a vector, a row, an image
            parts = [x.unsqueeze(new_dim) if x.ndim == n else x for x in parts]
        return tuple(parts) if several else parts[0]

    function.__name__ = function.__qualname__ = f"atleast_{rank}d"
    function.__doc__ = f"Each tensor with sizes of 1 added, until it is {rank}-dimensional."
    return function


atleast_1d, atleast_2d, atleast_3d = _at_least(1), _at_least(2), _at_least(3)


@method
def ravel(x: Any) -> Tensor:
    """All the elements as one contiguous vector."""
    return to_tensor(to_tensor(x).contiguous().flatten())


@method
def fliplr(x: Any) -> Tensor:
    """The columns in reverse order."""
    return to_tensor(to_tensor(x).flip(1))


@method
def flipud(x: Any) -> Tensor:
    """The rows in reverse order."""
    return to_tensor(to_tensor(x).flip(0))


@method
def rot90(x: Any, k: int = 1, dims: Shape = (0, 1)) -> Tensor:
    """``k`` quarter turns, from the first of ``dims`` towards the second."""
    result = to_tensor(x).clone()
    for _ in range(k % 4):
        result = result.flip(dims[1]).transpose(*dims)
    return to_tensor(result)


def column_stack(tensors: Sequence[Any]) -> Tensor:
    """Join vectors as columns, or matrices side by side."""
    return hstack([x if x.ndim > 1 else x.reshape(-1, 1) for x in map(to_tensor, tensors)])


def dstack(tensors: Sequence[Any]) -> Tensor:
    """Join tensors along their third dimension."""
    return cat(atleast_3d(list(tensors)), 2)


@method
@numpy_spelling
def tensor_split(x: Any, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along ``dim`` at the given indices, or into so many pieces of nearly one size."""
    x, cuts = to_tensor(x), to_tensor(indices_or_sections).tolist()
    i = axis(dim, x.shape, "tensor_split")
    if not isinstance(cuts, list):
        if cuts < 1:
            raise RangeError(f"tensor_split needs at least 1 piece, not {cuts}.")
        size, longer = divmod(x.shape[i], operator.index(cuts))
        cuts = [n * size + min(n, longer) for n in range(1, cuts)]
    return tuple(x[along(i, slice(*span))] for span in itertools.pairwise([0, *cuts, None]))


@method
def hsplit(x: Any, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """:func:`tensor_split` between columns."""
    return tensor_split(x, indices_or_sections, min(to_tensor(x).ndim - 1, 1))


@method
def vsplit(x: Any, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """:func:`tensor_split` between rows."""
    return tensor_split(x, indices_or_sections, 0)


@method
def diag_embed(x: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """For each vector along the last dimension, the matrix that has it on a diagonal."""
    columns = pad(x, (max(offset, 0), max(-offset, 0))).unsqueeze(-2)
    matrices = where(np.eye(columns.shape[-1], k=offset, dtype=bool), columns, False)
    return to_tensor(matrices.movedim((-2, -1), (dim1, dim2)))


@method
def diagflat(x: Any, offset: int = 0) -> Tensor:
    """The matrix that has all the elements of ``x`` on a diagonal."""
    return diag_embed(to_tensor(x).flatten(), offset)


def combinations(x: Any, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every choice of ``r`` elements from a vector, as rows."""
    x = to_tensor(x)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return to_tensor(x[np.array(list(choose(range(len(x)), r)), int).reshape(-1, r)])


def block_diag(*tensors: Any) -> Tensor:
    """The matrix with these blocks along its diagonal, and zeros elsewhere."""
    blocks = atleast_2d(promote(*map(to_tensor, tensors)))
    edges = list(itertools.accumulate((x.shape[1] for x in blocks), initial=0))
    return cat([pad(x, (edges[i], edges[-1] - edges[i + 1])) for i, x in enumerate(blocks)])


def cartesian_prod(*tensors: Any) -> Tensor:
    """Every way to take one element from each vector, as rows."""
    grids = [grid.flatten() for grid in meshgrid(list(tensors))]
    return stack(grids, 1) if len(grids) > 1 else to_tensor(grids[0])
