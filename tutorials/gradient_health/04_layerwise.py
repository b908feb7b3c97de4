"""
Gradients layer by layer
========================

The global norm can look healthy while most of a network learns nothing. Which layers get the
gradient, and when does an uneven share matter?
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.data import DataLoader, load_mnist
from nanograd.diagnostics import gradient_stats, plot_gradient_flow
from nanograd.layer import BatchNorm1d, Dense, Layer, LayerNorm, ReLU, Sequential
from nanograd.optimizer import SGD, Adam

# %%
# Split the norm by layer
# -----------------------
# Give layers names, and ``gradient_stats`` reports by them. We take five steps on one example and
# then look at the last gradients. For each layer, the L2 norm is the length of its gradient, the
# inf norm its largest element, and the mean what a typical weight gets.


def five_steps(seed):
    ng.manual_seed(seed)
    model = Sequential(
        Dense(10, 20, activation=ReLU(), name="L1"),
        Dense(20, 20, activation=ReLU(), name="L2"),
        Dense(20, 10, activation=ReLU(), name="L3"),
        Dense(10, 1, name="Output"),
    )
    optimizer = Adam(model.parameters(), lr=0.01)
    for _ in range(5):
        loss = 0.5 * ng.mse_loss(model(ng.full((10,), 0.5)), ng.tensor([5.0]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return gradient_stats(model)


stats = five_steps(seed=0)
print(f"global norm {stats.global_l2_norm:.3f}")
for layer in stats.layers:
    print(
        f"{layer.name:>6}: L2 norm {layer.l2_norm:.3f}, inf norm {layer.inf_norm:.3f}, "
        f"mean |gradient| {layer.mean_abs:.4f}"
    )

norms = [layer.l2_norm for layer in stats.layers]
ratio = max(norms) / min(norms)
if ratio > 10:
    print(f"Warning: the layers' gradients differ by {ratio:.0f} to 1.")
    print("Consider batch norm, skip connections or layer norm.")
assert ratio == stats.layer_ratio and 10 < ratio < 15 and norms == sorted(norms)

# %%
# The gradient shrinks on its way back from the output, and the warning fires. Before we act on
# it, we should know how much of that is chance.

ratios = np.array([five_steps(seed).layer_ratio for seed in range(200)])
print(f"the warning fires for {np.mean(ratios > 10):.0%} of 200 seeds")
assert 0.35 < np.mean(ratios > 10) < 0.65

# %%
# For about half of all seeds: in so small a network, 10 to 1 is ordinary. The trend is real,
# though. Each layer shrinks the gradient by some factor, and factors multiply.
#
# A deeper network, on real batches
# ---------------------------------
# We put ten hidden blocks between a first and a last layer, and classify digits. ``new_block``
# makes one block, so that we can swap in other kinds. We measure the dense layers only.

(train_x, train_y), (test_x, test_y) = load_mnist()
mean, std = train_x.mean(), train_x.std()
train_x, test_x = (((x - mean) / std).reshape(-1, 784) for x in (train_x, test_x))


def train(new_block, rule=SGD, lr=0.02, epochs=2):
    """Returns the first step's gradient statistics, the losses, and the test accuracy."""
    ng.manual_seed(0)
    model = Sequential(Dense(784, 64), *[new_block() for _ in range(10)], Dense(64, 10))
    dense = [layer for _, layer in model.named_modules() if isinstance(layer, Dense)]
    optimizer = rule(model.parameters(), lr=lr)
    loader = DataLoader((train_x, train_y), batch_size=64, shuffle=True, drop_last=True, seed=0)
    losses = []
    for _ in range(epochs):
        for x, y in loader:
            loss = ng.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            if not losses:
                first = gradient_stats({f"{i + 1}": layer for i, layer in enumerate(dense)})
            optimizer.step()
            losses.append(loss.item())
    model.eval()
    accuracy = (model(test_x).argmax(1) == test_y).float().mean().item()
    return first, losses, accuracy


def plain():
    return Sequential(Dense(64, 64), ReLU())


# %%
# **Predict:** four layers gave about 10 to 1. What will twelve give, and will they learn?

first, losses, accuracy = train(plain)
print(f"global norm {first.global_l2_norm:.2f}, ratio {first.layer_ratio:,.0f} to 1")
print(f"last loss {losses[-1]:.2f}, test accuracy {accuracy:.0%}")
assert 0.01 < first.global_l2_norm < 1 and first.layer_ratio > 1000 and accuracy < 0.15

# %%
# The global norm is unremarkable, but it comes from the last layers, and the first ones get less
# than a thousandth as much. The loss stays at :math:`\ln 10 \approx 2.3`, that of a blind guess.
#
# Three remedies
# --------------
# - **Batch norm** rescales each unit to mean 0 and variance 1 across the examples of the batch.
# - **Layer norm** does that to each example, across its units.
# - A **skip connection** adds a block's input to its output. The derivative of :math:`x + f(x)` is
#   :math:`1 + f'(x)`, so the gradient has a way back that no weight can shrink.


class Skip(Layer):
    def __init__(self):
        super().__init__()
        self.block = plain()

    def forward(self, x):
        return x + self.block(x)


def batch_norm():
    return Sequential(Dense(64, 64), BatchNorm1d(64), ReLU())


def layer_norm():
    return Sequential(Dense(64, 64), LayerNorm(64), ReLU())


runs = {
    "plain": (first, losses, accuracy),
    "batch norm": train(batch_norm),
    "layer norm": train(layer_norm),
    "skip connections": train(Skip),
}
for name, (first, _, accuracy) in runs.items():
    print(f"{name:>16}: ratio {first.layer_ratio:7,.1f} to 1, test accuracy {accuracy:.0%}")
    assert name == "plain" or (first.layer_ratio < 30 and accuracy > 0.55)
assert runs["batch norm"][0].layer_ratio > 10

plot_gradient_flow({name: run[0] for name, run in runs.items()})
plt.show()

# %%
# All three remove the steep slope, and all three learn.

fig, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
for name, (_, losses, _) in runs.items():
    ax.plot(range(10, len(losses) + 1), np.convolve(losses, np.ones(10) / 10, "valid"), label=name)
ax.set(xlabel="step", ylabel="loss, mean of 10 steps")
ax.legend(loc="center right")
plt.show()

# %%
# With batch norm the ratio is still above 10, now in favour of the early layers, and it trains
# well. So treat 10 to 1 as a hint. The trouble to look for is a steady slope over several powers
# of ten, which is why ``check_gradient_health`` reports an imbalance only above 1000 to 1.

assert runs["batch norm"][0].layers[0].l2_norm > runs["batch norm"][0].layers[-1].l2_norm

# %%
# Exercises
# ---------
# **1.** ``Dense`` draws weights of variance :math:`1 / (3n)` for :math:`n` inputs, and a ReLU
# blocks about half of the units. By what factor should each plain block shrink the gradient?

# Solution 1
# The squared length is multiplied by n * 1 / (3n) for the weights and by 1 / 2 for the ReLU. So
# the length shrinks by the square root of 6, about 2.4. We measure it over the later blocks.
norms = [layer.l2_norm for layer in runs["plain"][0].layers]
factor = (norms[10] / norms[5]) ** (1 / 5)
print(f"measured {factor:.2f}, predicted {6**0.5:.2f}")
assert 2 < factor < 3

# %%
# **2.** Train the plain network with Adam at a rate of 0.001. Why does it do better than SGD?

# Solution 2
# Adam divides each weight's gradient by its own running size, so a layer with tiny gradients
# still takes full steps. The imbalance is the same, but it no longer decides the step.
first, _, accuracy = train(plain, rule=Adam, lr=0.001)
print(f"ratio {first.layer_ratio:,.0f} to 1, test accuracy {accuracy:.0%}")
assert first.layer_ratio > 1000 and accuracy > 0.5

# %%
# **3.** Look at ``.parameters`` in place of ``.layers`` for a dense layer that feeds a batch norm.
# One parameter gets almost no gradient. Which, and is that a fault?

# Solution 3
# The bias. Batch norm subtracts the mean over the batch, and the bias with it, so the bias cannot
# change the loss, and what is left is rounding error. It is harmless; bias=False saves the work.
weight, bias = runs["batch norm"][0].parameters[2:4]
print(f"weight {weight.l2_norm:.1e}, bias {bias.l2_norm:.1e}")
assert bias.name.endswith("bias") and bias.l2_norm < 1e-4 * weight.l2_norm
