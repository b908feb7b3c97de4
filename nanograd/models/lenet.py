"""LeNet, the classic network for reading digits."""

from nanograd.layer import Conv2d, Dense, Flatten, MaxPool2d, Sequential, Tanh


class LeNet(Sequential):
    """Two convolutions and three dense layers: images (N, 1, 28, 28) to scores (N, 10).

    >>> ng.models.LeNet()(ng.zeros(2, 1, 28, 28)).shape
    (2, 10)
    """

    def __init__(self, *, name: str | None = None) -> None:
        super().__init__(
            Conv2d(1, 6, 5, padding=2, name="conv1"),
            Tanh(),
            MaxPool2d(2),  # 6 x 14 x 14
            Conv2d(6, 16, 5, name="conv2"),
            Tanh(),
            MaxPool2d(2),  # 16 x 5 x 5
            Flatten(),
            Dense(400, 120, name="dense1"),
            Tanh(),
            Dense(120, 84, name="dense2"),
            Tanh(),
            Dense(84, 10, name="output"),
            name=name,
        )
