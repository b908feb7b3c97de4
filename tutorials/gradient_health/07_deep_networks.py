"""
Initialisation, batch norm and residual blocks
==============================================

A deeper network can do all that a shallow one can, yet stack enough layers and it learns nothing.
What does it take to train fifty? We make three repairs, and see how far each one carries.
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.data import DataLoader, load_mnist
from nanograd.diagnostics import (
    activation_stats,
    gradient_stats,
    plot_activations,
    plot_gradient_flow,
)
from nanograd.layer import BatchNorm1d, Dense, Layer, ReLU, Sequential, Tanh, init
from nanograd.optimizer import SGD

# %%
# One experiment, many networks
# -----------------------------
# Each network is a first layer, some blocks of width 64, and a last layer. It gets one epoch of
# SGD on 10,000 digits. We keep the dense layers' gradients from the first step.

(train_x, train_y), (test_x, test_y) = load_mnist()
mean, std = train_x.mean(), train_x.std()
train_x, test_x = (((x - mean) / std).reshape(-1, 784) for x in (train_x, test_x))
batch = train_x[:256]


def dense_layers(model):
    return [layer for _, layer in model.named_modules() if isinstance(layer, Dense)]


def network(new_block, depth):
    ng.manual_seed(0)
    blocks = [new_block() for _ in range(depth)]
    model = Sequential(Dense(784, 64), *blocks, Dense(64, 10))
    for i, layer in enumerate(dense_layers(model)):
        layer.name = f"dense{i}"
    return model


def train(model):
    """Returns the first step's gradient statistics, and the test accuracy."""
    optimizer = SGD(model.parameters(), lr=0.03)
    loader = DataLoader((train_x, train_y), batch_size=64, shuffle=True, drop_last=True, seed=0)
    for step, (x, y) in enumerate(loader):
        loss = ng.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        if step == 0:
            first = gradient_stats(dense_layers(model))
        optimizer.step()
    model.eval()
    with ng.no_grad():
        return first, (model(test_x).argmax(1) == test_y).float().mean().item()


# %%
# The signal fades
# ----------------
# Draw a layer's weights with variance :math:`v / n`, where :math:`n` is its number of inputs. Each
# output is a sum of :math:`n` terms, so its mean square is :math:`v` times that of an input. The
# ReLU then zeroes half of the outputs. In all, a block multiplies the mean square by :math:`v / 2`.
#
# ``Dense`` starts with :math:`v = 1/3`, as PyTorch does, and that is fine for a few layers. We set
# the biases to zero, to see the weights' effect alone.
#
# **Predict:** how much of the signal is left after ten blocks?


def dense(v):
    layer = Dense(64, 64)
    layer.weight.data.normal_(std=(v / 64) ** 0.5)
    layer.bias.data.zero_()
    return layer


def plain(v):
    return lambda: Sequential(dense(v), ReLU())


model = network(plain(1 / 3), depth=10)
plot_activations(model, batch)
plt.show()

spreads = [row.std for row in activation_stats(model, batch)]
_, accuracy = train(model)
print(f"the spread falls {spreads[0] / spreads[-1]:,.0f}-fold; test accuracy {accuracy:.0%}")
assert spreads[0] > 1000 * spreads[-1] and accuracy < 0.15

# %%
# Less than a thousandth: the histograms collapse onto zero. The last layer sees almost the same
# thing for every image, and the network stays at the level of a guess.
#
# First repair: initialisation
# ----------------------------
# The factor :math:`v / 2` is 1 for :math:`v = 2`. This is **He initialisation**, which the library
# has as ``init.kaiming_normal_``.

model = network(plain(2), depth=10)
plot_activations(model, batch)
plt.show()

spreads = [row.std for row in activation_stats(model, batch)]
_, accuracy = train(model)
print(f"spread {spreads[0]:.2f} first, {spreads[-1]:.2f} last; test accuracy {accuracy:.0%}")
assert 1 / 3 < spreads[-1] / spreads[0] < 3 and accuracy > 0.55
assert abs(init.kaiming_normal_(ng.zeros(64, 64)).var() * 64 - 2) < 0.2

# %%
# The signal keeps its size, and the same layers now learn.
#
# Second repair: batch norm
# -------------------------
# He initialisation sets the scale once, and has to be right. **Batch norm** sets it at every step:
# it subtracts each unit's mean over the batch and divides by its standard deviation. Try both
# kinds of block with weights that are too small, right, and too large.


def normalised(v):
    return lambda: Sequential(dense(v), BatchNorm1d(64), ReLU())


print("   v   plain  batch norm")
for v in 1 / 3, 2, 8:
    without, with_norm = (train(network(kind(v), depth=10))[1] for kind in (plain, normalised))
    print(f"{v:4.2g}{without:8.0%}{with_norm:12.0%}")
    assert with_norm > 0.35 and (without > 0.55 if v == 2 else without < 0.15)

# %%
# The plain network needs the right scale. With batch norm, every scale learns something.
#
# Third repair: residual blocks
# -----------------------------
# **Predict:** will either repair be enough for fifty blocks?
#
# We also try a **residual block**, which computes :math:`x + f(x)`. It passes its input on
# untouched, and has only to learn a correction.


class Residual(Layer):
    def __init__(self, *layers):
        super().__init__()
        self.branch = Sequential(*layers)

    def forward(self, x):
        return x + self.branch(x)


runs = {
    "He initialisation": train(network(plain(2), depth=50)),
    "batch norm": train(network(normalised(2), depth=50)),
    "residual, batch norm": train(
        network(lambda: Residual(BatchNorm1d(64), ReLU(), dense(2)), depth=50)
    ),
}
for name, (first, accuracy) in runs.items():
    print(f"{name:>20}: layers' ratio {first.layer_ratio:8,.0f} to 1, accuracy {accuracy:.0%}")
plot_gradient_flow({name: first for name, (first, _) in runs.items()})
plt.show()

he, norm, residual = runs.values()
assert he[0].layer_ratio < 100 and he[1] < 0.5
assert norm[0].layers[0].l2_norm > 1000 * norm[0].layers[-1].l2_norm and norm[1] < 0.3
assert residual[0].layer_ratio < 200 and residual[1] > 0.75

# %%
# Only the residual network learns well, and the other two fail in different ways.
#
# With batch norm alone the activations are in order, but the gradient grows on its way back, more
# than a thousandfold. No one rate suits both ends of that network.
#
# With He initialisation alone the gradients are nearly level, so their size is not the trouble.
# Fifty random layers keep the length of the signal and lose its content, as the first exercise
# shows. In the residual network, the image and the gradient have a direct path past every block.
#
# Exercises
# ---------
# **1.** Measure how alike the network finds different images: the mean cosine between their
# activations after 1, 10 and 50 plain blocks with He initialisation.

# Solution 1
# It climbs towards 1. After fifty blocks all images point nearly the same way, so the last layer
# has little to tell them apart by.
model, cosines = network(plain(2), depth=50), []
for depth in 1, 10, 50:
    h = model[: depth + 1](batch)
    h = h / h.norm(dim=1, keepdim=True)
    cosines.append((h @ h.T).mean().item())
    print(f"after {depth:2} blocks: {cosines[-1]:.3f}")
assert cosines == sorted(cosines) and cosines[0] < 0.6 and cosines[-1] > 0.95

# %%
# **2.** Take the batch norm out of the residual blocks. What goes wrong, and which value of
# :math:`v` repairs it?

# Solution 2
# With v = 2 each block adds a branch as large as its input, so the mean square doubles fifty times.
# With v = 0 each block starts as the identity. Zeros are safe here, since the branch's input is not
# zero and so its weights get a gradient.
exploding = network(lambda: Residual(ReLU(), dense(2)), depth=50)
spread = activation_stats(exploding, batch)[-1].std
_, accuracy = train(network(lambda: Residual(ReLU(), dense(0)), depth=50))
print(f"v = 2: spread {spread:.0e} in the last block.  v = 0: test accuracy {accuracy:.0%}")
assert spread > 1e5 and accuracy > 0.75

# %%
# **3.** With tanh in place of ReLU, activations cannot grow beyond 1. Does that make large weights
# safe? Look at five blocks with :math:`v = 25`.

# Solution 3
# No. The outputs pile up at -1 and 1, where tanh is flat. They are saturated: they hardly respond
# to a small change in their weights.
model = network(lambda: Sequential(dense(25), Tanh()), depth=5)
plot_activations(model, batch)
plt.show()
assert np.mean([row.saturated for row in activation_stats(model, batch)[1:]]) > 0.5
