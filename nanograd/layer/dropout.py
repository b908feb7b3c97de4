"""Dropout: training with a random part of the network switched off."""

from __future__ import annotations

from typing import Any

from nanograd.autograd.creation.convert import as_float
from nanograd.autograd.ops.nn.dropout import alpha_dropout, dropout, dropout1d, dropout2d, dropout3d
from nanograd.autograd.tensor import Tensor
from nanograd.errors import RangeError
from nanograd.layer.core.layer import Layer, refuse_input


class Dropout(Layer):
    """In training, zeroes each element with probability ``p`` and scales the rest up to match.

    After ``eval()`` it passes its input through. With ``inplace=True`` it writes into its input.

    >>> ng.layer.Dropout(0.9).eval()(ng.ones(3))
    tensor([1., 1., 1.])
    """

    def __init__(self, p: float = 0.5, inplace: bool = False, *, name: str | None = None) -> None:
        refuse_input(self, p)
        super().__init__(name=name)
        if not 0 <= p <= 1:
            raise RangeError(
                f"{type(self).__name__} got p={p}. It is the probability of dropping an element: "
                "use 0 to 1, such as 0.2 for 20%."
            )
        self.p, self.inplace = p, inplace

    def forward(self, x: Any) -> Tensor:
        return dropout(x, self.p, self.p != 0 and self.training, self.inplace)


class DropoutVariant(Dropout):
    """The base of the layers that drop in another way, which is their ``drop``."""

    drop: Any

    def forward(self, x: Any) -> Tensor:
        dropping = self.p != 0 and self.training
        y = type(self).drop(x, self.p, dropping)
        return as_float(x)._take(y) if self.inplace and dropping else y


class Dropout1d(DropoutVariant):
    """Drops whole channels of sequences (N, C, L)."""

    drop = dropout1d


class Dropout2d(DropoutVariant):
    """Drops whole channels of (N, C, H, W), since a pixel's neighbours would give it away.

    >>> ng.layer.Dropout2d()(ng.ones(1, 1, 4, 4)).unique().numel()
    1
    """

    drop = dropout2d


class Dropout3d(DropoutVariant):
    """Drops whole channels of volumes (N, C, D, H, W)."""

    drop = dropout3d


class AlphaDropout(Dropout):
    """Dropout for :class:`SELU`, which keeps the mean and variance. It never works in place."""

    whole_channels = False

    def forward(self, x: Any) -> Tensor:
        return alpha_dropout(
            x, self.p, self.p != 0 and self.training, whole_channels=self.whole_channels
        )


class FeatureAlphaDropout(AlphaDropout):
    """:class:`AlphaDropout` of whole channels."""

    whole_channels = True
