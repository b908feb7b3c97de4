"""Small data sets, and the measures of how well a program did."""

import functools
import itertools

import numpy as np

import nanograd as ng
from nanograd.layer import Dense, ReLU, Sequential


@functools.cache
def _mnist():
    return ng.data.load_mnist()[0]


def digits(count=2000, side=14):
    """MNIST images, averaged down to `side` pixels a side."""
    x, y = (each[:count] for each in _mnist())
    return x.reshape(count, 1, side, 28 // side, side, 28 // side).mean((3, 5)), y


def flat_digits(count=2000, side=14):
    x, y = digits(count, side)
    return x.reshape(count, -1), y


def moons(count=512):
    y, angle = np.random.randint(2, size=count), np.random.rand(count) * np.pi
    x = np.stack([np.cos(angle) + y, np.sin(angle) * (1 - 2 * y) + 0.5 * y], 1)
    return x + 0.1 * np.random.randn(count, 2), y


def rings(count=512):
    y, angle = np.random.randint(3, size=count), np.random.rand(count) * 2 * np.pi
    radius = 0.3 + 0.7 * y + 0.08 * np.random.randn(count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), y


def blobs(count=600, features=8, classes=4):
    y = np.random.randint(classes, size=count)
    centres = np.random.default_rng(5).normal(size=(classes, features))
    return 1.2 * centres[y] + 0.6 * np.random.randn(count, features), y


def surface(count=512):
    x = np.random.randn(count, 4)
    return x, (np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.5 * x[:, 3])[:, None]


def transistor():
    """Standardised voltages, and the standardised logarithm of the current."""
    data = ng.data.load_transistor()
    x, y = data.inputs, np.log(data.outputs[:, :1])
    return (x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std()


def waves(count=512, length=12):
    """Noisy sine waves of three frequencies."""
    y, phase = np.random.randint(3, size=count), np.random.rand(count, 1) * 6.3
    x = np.sin((0.4 + 0.6 * y[:, None]) * np.arange(length) + phase)
    return (x + 0.1 * np.random.randn(count, length))[..., None], y


def majority(count=1024, length=7, tokens=3):
    """Token ids, labelled by the commonest."""
    x = np.random.randint(tokens, size=(count, length))
    return x, np.eye(tokens)[x].sum(1).argmax(1)


def text(length=12):
    """Windows of a repeated sentence, the next characters, and the size of the alphabet."""
    alphabet, ids = np.unique(list("the quick brown fox jumps over a lazy dog. " * 12), False, True)
    windows = np.lib.stride_tricks.sliding_window_view(ids, length + 1)
    return windows[:, :-1], windows[:, 1:], len(alphabet)


def batches(x, y, steps, size=32, shuffle=True):
    loader = ng.data.DataLoader((x, y), size, shuffle=shuffle)
    return itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps)


def mlp(*sizes, activation=ReLU):
    layers = [each for pair in itertools.pairwise(sizes) for each in (Dense(*pair), activation())]
    return Sequential(*layers[:-1])


def fit(model, optimizer, data, loss_fn=ng.cross_entropy):
    for x, y in data:
        optimizer.zero_grad()
        loss_fn(model(x), y).backward()
        optimizer.step()


def error(model, x, y, switch=True):
    """The error rate or the squared error, over that of the best constant guess."""
    if switch and isinstance(model, ng.layer.Layer):
        model.eval()
    with ng.no_grad():
        out, y = model(ng.tensor(x[:500])).numpy(), np.asarray(y)[:500]
    if not np.isfinite(out).all():
        return float("nan")
    if y.dtype.kind == "f":
        return float(((out.reshape(y.shape) - y) ** 2).mean() / y.var())
    guess = out.reshape(y.shape) > 0 if out.size == y.size else out.argmax(-1)
    return float((guess != y).mean() / (1 - np.bincount(y.ravel()).max() / y.size))
