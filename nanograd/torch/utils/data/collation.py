"""Samples to a batch by PyTorch's rules, which keep every dtype and transpose every list."""

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from nanograd.autograd import Tensor, from_numpy, stack, tensor
from nanograd.data.dataset import shape_of
from nanograd.errors import DTypeError, ShapeError


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples field by field. Python's floats become float64, and tuples lists."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        try:
            return stack(batch) if isinstance(first, Tensor) else _keeping_dtype(np.stack(batch))
        except ValueError:
            _check_alike(set(map(shape_of, batch)))
            raise
    if isinstance(first, np.generic | int | float):
        if isinstance(first, int | float):  # NumPy's float64 is a float too
            return tensor(batch, dtype=np.float64 if isinstance(first, float) else None)
        return _keeping_dtype(np.array(batch))
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([each[key] for each in batch]) for key in first})
    if isinstance(first, Sequence):
        _check_alike(set(map(len, batch)))
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise DTypeError(
        f"A batch cannot be made of samples that hold a {type(first).__name__}. Return tensors, "
        "arrays, numbers, or lists or dicts of them. For an image, add the transform ToTensor()."
    )


def default_convert(data: Any) -> Any:
    """One sample, with tensors in place of its arrays."""
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "buif":
        return from_numpy(np.asarray(data))
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [default_convert(each) for each in data])
    return data


def _keeping_dtype(array: np.ndarray) -> Tensor:
    return tensor(array, dtype=array.dtype if array.dtype.kind == "f" else None)


def _like(sample: Any, fields: Any) -> Any:
    """``fields`` in the kind of container that ``sample`` is."""
    if hasattr(sample, "_fields"):
        return type(sample)(*fields)
    if isinstance(sample, MutableMapping):
        (result := copy.copy(sample)).update(fields)
        return result
    return fields


def _check_alike(sizes: set[Any]) -> None:
    if len(sizes) > 1:
        raise ShapeError(
            f"Samples of different sizes cannot be stacked into a batch: {sorted(sizes)[:5]}. "
            "Resize them in the dataset, or pad them in a collate_fn."
        ) from None
