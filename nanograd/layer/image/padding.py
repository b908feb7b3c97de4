"""Padding as layers. ``padding`` is one number, or a pair for each side, last side first."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.ops.arguments import sizes
from nanograd.autograd.ops.shape.padding import pad
from nanograd.autograd.tensor import Tensor
from nanograd.layer.core.layer import Layer, refuse_input


class Pad(Layer):
    """The base of these layers, which pad the last ``sides`` dimensions."""

    sides: int
    mode = "constant"
    value: float | None = None

    def __init__(self, padding: Any, *, name: str | None = None) -> None:
        refuse_input(self, padding)
        super().__init__(name=name)
        margins = sizes((padding,), "padding")
        self.padding = margins * 2 * self.sides if len(margins) == 1 else margins

    def forward(self, x: Any) -> Tensor:
        return pad(x, self.padding, self.mode, self.value)


class ConstantPad(Pad):
    """The base of the layers that pad with a given value."""

    def __init__(self, padding: Any, value: float, *, name: str | None = None) -> None:
        super().__init__(padding, name=name)
        self.value = value


class ZeroPad1d(Pad):
    """Pads sequences with zeros."""

    sides = 1


class ZeroPad2d(Pad):
    """Pads images with zeros."""

    sides = 2


class ZeroPad3d(Pad):
    """Pads volumes with zeros."""

    sides = 3


class ConstantPad1d(ConstantPad):
    """Pads sequences with ``value``."""

    sides = 1


class ConstantPad2d(ConstantPad):
    """Pads images with ``value``."""

    sides = 2


class ConstantPad3d(ConstantPad):
    """Pads volumes with ``value``."""

    sides = 3


class ReflectionPad1d(Pad):
    """Pads sequences with their mirror image.

    >>> ng.layer.ReflectionPad1d(1)([[1.0, 2.0, 3.0]])
    tensor([[2., 1., 2., 3., 2.]])
    """

    sides, mode = 1, "reflect"


class ReflectionPad2d(Pad):
    """Pads images with their mirror image."""

    sides, mode = 2, "reflect"


class ReflectionPad3d(Pad):
    """Pads volumes with their mirror image."""

    sides, mode = 3, "reflect"


class ReplicationPad1d(Pad):
    """Pads sequences by repeating their edges."""

    sides, mode = 1, "replicate"


class ReplicationPad2d(Pad):
    """Pads images by repeating their edges."""

    sides, mode = 2, "replicate"


class ReplicationPad3d(Pad):
    """Pads volumes by repeating their edges."""

    sides, mode = 3, "replicate"


class CircularPad1d(Pad):
    """Pads sequences with their opposite ends."""

    sides, mode = 1, "circular"


class CircularPad2d(Pad):
    """Pads images with their opposite ends."""

    sides, mode = 2, "circular"


class CircularPad3d(Pad):
    """Pads volumes with their opposite ends."""

    sides, mode = 3, "circular"
