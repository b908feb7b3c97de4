"""Residual networks, in which each block learns a correction to its input."""

from collections.abc import Sequence

from nanograd.autograd.tensor import Tensor
from nanograd.layer import (
    AdaptiveAvgPool2d,
    BatchNorm2d,
    Conv2d,
    Dense,
    Flatten,
    Identity,
    Layer,
    MaxPool2d,
    ReLU,
    Sequential,
    init,
)


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> Conv2d:
    # No bias: the batch norm that follows would subtract it again.
    layer = Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer


class ResidualBlock(Layer):
    """Two convolutions and a shortcut around them, along which gradients pass undiminished."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), BatchNorm2d(outputs)
        self.relu = ReLU()
        self.downsample: Layer = Identity()
        if stride != 1 or inputs != outputs:  # the shortcut has to change shape too
            self.downsample = Sequential(conv(inputs, outputs, 1, stride), BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        correction = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(correction + self.downsample(x))


class ResNet(Sequential):
    """Images (N, in_channels, H, W) of any size to scores (N, num_classes).

    There is a stage of ``blocks`` residual blocks for each of the ``widths``, and each stage
    after the first halves the image. The defaults suit MNIST or CIFAR. ``large_images`` starts
    by shrinking the image fourfold.

    >>> ng.models.ResNet(in_channels=1)(ng.randn(2, 1, 28, 28)).shape
    (2, 10)
    """

    def __init__(
        self,
        num_classes: int = 10,
        in_channels: int = 3,
        *,
        widths: Sequence[int] = (16, 32, 64),
        blocks: int = 1,
        large_images: bool = False,
        name: str | None = None,
    ) -> None:
        width = widths[0]
        stem = (
            conv(in_channels, width, 7, stride=2) if large_images else conv(in_channels, width, 3)
        )
        layers: dict[str, Layer] = {"conv1": stem, "bn1": BatchNorm2d(width), "relu": ReLU()}
        if large_images:
            layers["maxpool"] = MaxPool2d(3, stride=2, padding=1)
        for stage, wider in enumerate(widths):
            first = ResidualBlock(width, wider, stride=2 if stage else 1)
            rest = [ResidualBlock(wider, wider) for _ in range(blocks - 1)]
            layers[f"layer{stage + 1}"], width = Sequential(first, *rest), wider
        layers |= {"avgpool": AdaptiveAvgPool2d(1), "flatten": Flatten()}
        super().__init__({**layers, "fc": Dense(width, num_classes)}, name=name)


class ResNet18(ResNet):
    """The 18-layer network for ImageNet, with the ``state_dict`` keys of torchvision and timm.

    >>> sum(p.numel() for p in ng.models.ResNet18().parameters())
    11689512
    """

    def __init__(self, num_classes: int = 1000, *, name: str | None = None) -> None:
        super().__init__(
            num_classes, widths=(64, 128, 256, 512), blocks=2, large_images=True, name=name
        )
