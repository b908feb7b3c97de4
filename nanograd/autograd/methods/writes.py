"""Writing to a tensor: item assignment, and what ``+=`` and the ``_`` methods end in.

Without gradients a write goes straight into the memory. With them it is an op as well: the tensor
that owns the memory becomes the output of a SetItem, and its views follow when next used.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nanograd.autograd.creation.convert import to_tensor
from nanograd.autograd.graph import hooks
from nanograd.autograd.graph.paths import Steps, follow
from nanograd.autograd.methods.aliases import base_of, replace, whole_of, writable
from nanograd.autograd.methods.brackets import plain_key
from nanograd.autograd.modes import state
from nanograd.autograd.observer import every_op_wanted
from nanograd.autograd.ops.shape.indexing import Key, SetItem, filled, parse, write
from nanograd.autograd.tensor import Tensor, TensorFields, is_tracked, method, unwrap
from nanograd.errors import GraphError


def is_recorded(x: Tensor, operands: Sequence[Any] = ()) -> bool:
    """Whether this write belongs in a graph. One that would belong to a leaf is refused."""
    if not state.grad_enabled:
        return False
    base = x if x._base is None or not x._base.requires_grad else base_of(x)[0]
    if is_tracked(base) and base._node is None:
        what = "a leaf" if base is x else "a view of a leaf"
        raise GraphError(
            f"This tensor (shape {x.shape}) is {what} that requires gradients, so a change in "
            "place cannot be recorded. Update it inside `with ng.no_grad():`, or change a .clone()."
        )
    return is_tracked(x) or _any_tracked(operands)


def _any_tracked(value: Any, depth: int = 0) -> bool:
    if isinstance(value, (list, tuple)):  # one that is nested too deep is refused as an operand
        for each in value:
            if depth > 64 or _any_tracked(each, depth + 1):
                return True
    return isinstance(value, TensorFields) and is_tracked(value)  # type: ignore[arg-type]


def refuse_overlap(x: Tensor, path: Steps = (), key: Key = (...,)) -> None:
    """The elements of an expanded tensor cannot be given different values."""
    if x._view is None or 0 not in x._array.strides:
        return
    part = follow(path, x._array)[key]
    if part.size and any(n > 1 and not s for n, s in zip(part.shape, part.strides, strict=True)):
        raise GraphError(
            f"This tensor (shape {x.shape}) was expanded, so several of its elements are one place "
            "in memory. Call .clone() before you write to it."
        )


def overwrite(x: Tensor, result: Tensor, recorded: bool) -> None:
    """Give ``x`` the values of a fresh result of its shape and dtype, and its node."""
    if recorded and x._base is None:
        replace(x, result._array)
        _become(x, result)
    else:
        _set_item(x, (), (...,), [], result, recorded)


@method
def __setitem__(self: Tensor, key: Any, value: Any) -> None:
    value, main = to_tensor(value, unwrap(self).dtype), plain_key(key)
    path, main, indices = parse(key) if main is None else ((), main, [])
    if not indices and unwrap(value).size > 1:
        refuse_overlap(self, path, main)
    _set_item(self, path, main, indices, value, is_recorded(self, [value]))


def _set_item(
    x: Tensor, path: Steps, key: Key, indices: list[Tensor], value: Tensor, recorded: bool
) -> None:
    if not (recorded or (state.observers and every_op_wanted())):
        array = writable(x)  # first, or a value on the same memory would count as sharing it
        key = filled(key, [unwrap(index) for index in indices]) if indices else key
        write(array, path, key, unwrap(value))
        return
    base, route = base_of(x) if recorded else whole_of(x)
    if in_place := not any(observer.keeps_old_values(base) for observer in state.observers):
        writable(x)
    settings = {"key": key, "path": (*route, *path), "in_place": in_place}
    result = SetItem.apply(base, value, *indices, **settings)
    if not in_place:
        replace(base, result._array)
    if recorded:
        _become(base, result)


def _become(base: Tensor, result: Tensor) -> None:
    hooks.move_to(base, result._node)
    base._storage.version += 1
