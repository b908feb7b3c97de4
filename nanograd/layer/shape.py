"""Layers that change only the shape."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.ops.shape import flatten
from nanograd.autograd.tensor import Tensor
from nanograd.layer.base import Layer


class Flatten(Layer):
    """Make each example of a batch one vector."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1, *, name: str | None = None) -> None:
        super().__init__(name=name)
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Any) -> Tensor:
        return flatten(x, self.start_dim, self.end_dim)
