"""OpNet, a network that learns a transistor's operating points."""

from itertools import pairwise

from nanograd.layer import Dense, Layer, ReLU, Sequential


class OpNet(Sequential):
    """Dense layers of width 32, 128, 512, 128, 64 and 32, with ReLU between them.

    >>> ng.models.OpNet(4, 3)(ng.zeros(5, 4)).shape
    (5, 3)
    """

    def __init__(self, num_inputs: int, num_outputs: int, *, name: str | None = None) -> None:
        layers: list[Layer] = []
        for inputs, outputs in pairwise([num_inputs, 32, 128, 512, 128, 64, 32]):
            layers += [Dense(inputs, outputs), ReLU()]
        super().__init__(*layers, Dense(32, num_outputs), name=name)
