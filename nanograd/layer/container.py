"""Layers that hold other layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from nanograd.autograd.errors import DTypeError
from nanograd.autograd.observer import every_op_wanted
from nanograd.layer.base import Layer


class Sequential(Layer):
    """Layers applied one after another. Neighbours that share a kernel run as one op.

    >>> from nanograd.layer import Dense, ReLU, Sequential
    >>> Sequential(Dense(4, 8), ReLU(), Dense(8, 2))(ng.ones(5, 4)).shape
    (5, 2)
    """

    def __init__(self, *layers: Layer, name: str | None = None) -> None:
        super().__init__(name=name)
        for i, layer in enumerate(layers):
            if not isinstance(layer, Layer):
                raise DTypeError(
                    f"Sequential takes layers, and argument {i} is {layer!r:.80}. Write ReLU() "
                    "with its brackets, and unpack a list as Sequential(*layers)."
                )
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        layers, i, fusing = self.layers, 0, not every_op_wanted()
        while i < len(layers):
            layer, i = layers[i], i + 1
            # A layer whose output somebody wants to see has to produce it.
            count = layer.absorbs(layers[i : i + 3]) if fusing and not layer._hooks else 0
            if count and is_plain(*(then := layers[i : i + count])):
                x, i = layer(x, then=then), i + count
            else:
                x = layer(x)
        return x

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        yield from ((str(i), layer) for i, layer in enumerate(self.layers))
        yield from (item for item in vars(self).items() if item[0] != "layers")

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]


def is_plain(*layers: Layer) -> bool:
    """Whether these are built-in layers with no hooks, so that skipping their call is safe."""
    for layer in layers:
        if layer._hooks or layer._pre_hooks or "forward" in layer.__dict__:
            return False
        if not type(layer).__module__.startswith("nanograd.layer."):
            return False
    return True
