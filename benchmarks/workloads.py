"""The seven workloads as plain data, so that every framework trains the same thing."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

#: A small step keeps thousands of updates on random labels from killing units, whose denormal
#: Adam moments would slow the peers down.
LEARNING_RATE = {"Adam": 1e-4, "SGD": 1e-2}


@dataclass(frozen=True)
class Workload:
    """A model, what it is fed, how it is trained, and how much faster nanograd should be."""

    layers: list[tuple]  # each is a class name followed by its arguments
    input_shape: tuple[int, ...]
    loss: str
    optimizer: str
    over_fastest: float

    @property
    def has_images(self):
        return len(self.input_shape) == 4


def dense_stack(*widths, activation="ReLU"):
    layers = []
    for fan_in, fan_out in pairwise(widths):
        layers += [("Dense", fan_in, fan_out), (activation,)]
    return layers[:-1]


def conv_stack(*channels):
    layers = []
    for fan_in, fan_out in pairwise(channels):
        layers += [("Conv2d", fan_in, fan_out, 3, 1, 1), ("BatchNorm2d", fan_out)]
        layers += [("ReLU",), ("MaxPool2d", 2)]
    return layers


OPNET = dense_stack(4, 32, 128, 512, 128, 64, 32, 4)
LENET = [
    *[("Conv2d", 1, 6, 5, 1, 2), ("Tanh",), ("MaxPool2d", 2)],
    *[("Conv2d", 6, 16, 5, 1, 0), ("Tanh",), ("MaxPool2d", 2)],
    ("Flatten",),
    *dense_stack(400, 120, 84, 10, activation="Tanh"),
]
CONVBN = [*conv_stack(3, 32, 64, 64), ("Flatten",), ("Dense", 1024, 10)]
GPT = [
    ("Tokens", 96, 64, 128),
    ("Block", 128, 4),
    ("Block", 128, 4),
    ("LayerNorm", 128),
    ("Dense", 128, 96),
]

WORKLOADS = {
    "tiny": Workload(dense_stack(10, 20, 10, 1), (1, 10), "mse_loss", "Adam", 4),
    "mlp": Workload(dense_stack(784, 128, 64, 10), (128, 784), "cross_entropy", "Adam", 1.7),
    "opnet": Workload(OPNET, (256, 4), "mse_loss", "Adam", 1.8),
    "opnet5000": Workload(OPNET, (5000, 4), "mse_loss", "Adam", 1.4),
    "lenet": Workload(LENET, (256, 1, 28, 28), "cross_entropy", "SGD", 3.6),
    "convbn": Workload(CONVBN, (64, 3, 32, 32), "cross_entropy", "SGD", 1.8),
    "gpt": Workload(GPT, (16, 64), "cross_entropy", "Adam", 1.5),
}


def batches(workload, count=4):
    """Seeded (inputs, targets) pairs, which the steps take in turn."""
    rng = np.random.default_rng(0)
    shape, outputs = workload.input_shape, workload.layers[-1][-1]
    for _ in range(count):
        if workload.layers[0][0] == "Tokens":
            yield rng.integers(outputs, size=shape), rng.integers(outputs, size=math.prod(shape))
        elif workload.loss == "cross_entropy":
            yield rng.standard_normal(shape, np.float32), rng.integers(outputs, size=shape[0])
        else:
            targets = rng.standard_normal((shape[0], outputs), np.float32)
            yield rng.standard_normal(shape, np.float32), targets


def initial_weights(workload):
    """Seeded parameters under PyTorch's names: equal weights make the losses comparable."""
    rng = np.random.default_rng(1)
    weights = {}

    def draw(name, *shape, bias=True):
        bound = math.prod(shape[1:]) ** -0.5
        weights[f"{name}.weight"] = rng.uniform(-bound, bound, shape).astype(np.float32)
        if bias:
            weights[f"{name}.bias"] = rng.uniform(-bound, bound, shape[0]).astype(np.float32)

    def norm(name, width):
        weights[f"{name}.weight"] = np.ones(width, np.float32)
        weights[f"{name}.bias"] = np.zeros(width, np.float32)

    for i, layer in enumerate(workload.layers):
        match layer:
            case "Dense", fan_in, fan_out:
                draw(i, fan_out, fan_in)
            case "Conv2d", fan_in, fan_out, size, _, _:
                draw(i, fan_out, fan_in, size, size)
            case (("BatchNorm2d" | "LayerNorm"), width):
                norm(i, width)
            case "Tokens", vocabulary, length, width:
                draw(f"{i}.token", vocabulary, width, bias=False)
                draw(f"{i}.position", length, width, bias=False)
            case "Block", width, _:
                norm(f"{i}.norm1", width)
                draw(f"{i}.qkv", 3 * width, width)
                draw(f"{i}.mix", width, width)
                norm(f"{i}.norm2", width)
                draw(f"{i}.mlp.0", 4 * width, width)
                draw(f"{i}.mlp.2", width, 4 * width)
    return weights


def multiply_adds(workload):
    """The multiply-adds of one step's matrix products and convolutions, done the textbook way.

    Each product of the forward pass costs two more in the backward pass, except that the data
    needs no gradient. Causal attention is counted as a full square.
    """
    rows, side = workload.input_shape[0], workload.input_shape[-1]
    forward = []
    for layer in workload.layers:
        match layer:
            case "Dense", fan_in, fan_out:
                forward.append(rows * fan_in * fan_out)
            case "Conv2d", fan_in, fan_out, size, stride, padding:
                side = (side + 2 * padding - size) // stride + 1
                forward.append(rows * side**2 * fan_in * fan_out * size**2)
            case "MaxPool2d", size:
                side //= size
            case "Tokens", _, length, _:
                rows *= length
                forward.append(0)
            case "Block", width, _:
                forward.append(rows * (12 * width**2 + 2 * side * width))
    return 3 * sum(forward) - forward[0]
