"""
Hunting a NaN
=============

Training goes well for a while, and then the loss is NaN. By that time the weights are NaN too,
and nothing shows where it began. Which line made the first one?
"""

import math

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.data import load_mnist
from nanograd.diagnostics import gradient_norm, plot_graph, plot_training
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import Adam

# %%
# A run that dies
# ---------------
# The network maps an image to a point, and should put images of the same digit close together.
# Each step draws 32 random pairs. The loss pulls a pair together if its digits match, and
# otherwise pushes it apart until the distance is 1.

(images, labels), _ = load_mnist()
images, labels = ng.tensor(images[:2000]).flatten(1), ng.tensor(labels[:2000])


def pair_loss(a, b, same):
    squared = ((a - b) ** 2).sum(dim=1)
    distance = squared.sqrt()
    return ng.where(same, squared, (1 - distance).relu() ** 2).mean()


def new_model():
    ng.manual_seed(0)
    return Sequential(Dense(784, 32), ReLU(), Dense(32, 8))


def train(model, loss_fn, log, steps=200):
    optimizer = Adam(model.parameters(), lr=0.003)
    for _ in range(steps):
        i, j = ng.randint(0, len(images), (2, 32))
        loss = loss_fn(model(images[i]), model(images[j]), labels[i] == labels[j])
        log.append({"loss": loss.item(), "i": i, "j": j})
        optimizer.zero_grad()
        loss.backward()
        log[-1]["norm"] = gradient_norm(model)
        optimizer.step()


log = []
train(new_model(), pair_loss, log)
losses, norms = [entry["loss"] for entry in log], [entry["norm"] for entry in log]
plot_training(losses, norms)
plt.show()

# %%
# There is no warning sign: neither curve climbs before the end. That speaks against the usual
# suspect, a rate that is too high.
#
# **Predict:** which turned NaN first, the loss or the gradient?

first = int(np.isnan(norms).argmax())
for step in range(first - 1, first + 2):
    print(f"step {step}: loss {losses[step]:.4f}, gradient norm {norms[step]:.4f}")
assert first > 10 and math.isfinite(losses[first]) and math.isnan(losses[first + 1])
assert norms[first - 1] < 2 * np.median(norms[:first])

# %%
# The gradient did, in a step whose loss was fine. The optimizer wrote it into the weights, and
# only the next forward pass showed it. So the first step with a NaN loss is already too late to
# look.
#
# Stop at the first one
# ---------------------
# Inside ``detect_anomaly``, every op remembers the line that called it, and every result is
# checked. Run the same training again, from the same seed.

model, log = new_model(), []
try:
    with ng.detect_anomaly():
        train(model, pair_loss, log)
except ng.AnomalyError as error:
    found = error
    print(f"stopped in step {len(log) - 1}\n{error}")

assert len(log) - 1 == first
assert (found.phase, found.op, found.values) == ("backward", "Sqrt", [0])
assert found.forward_traceback.endswith("distance = squared.sqrt()")
assert all(parameter.isfinite().all() for parameter in model.parameters())

# %%
# Read the message from the top: what went wrong, in which op, for which input, and last the line
# of the *forward* pass that made that op. The backward pass stopped before the update, so the
# weights are still good. A squared distance was exactly 0. How can that be?

i, j = log[-1]["i"], log[-1]["j"]
print("paired with itself: image", i[i == j].tolist())
assert (i == j).any()

# %%
# By chance, an image was paired with itself. The square root of 0 is a harmless 0, but its slope,
# :math:`1 / (2 \sqrt{x})`, is infinite. It does not help that ``where`` ignores the distance for a
# matching pair. The unused branch gets a gradient of 0, and 0 times infinity is NaN.
#
# Here is the same thing for one number. The gradients flow up from the bottom, and turn bad above
# the square root.

a = ng.tensor(2.0, requires_grad=True)
squared = (a - 2.0) ** 2
plot_graph(ng.where(True, squared, squared.sqrt()), {"a": a, "squared": squared})
plt.show()

# %%
# Repair it and check
# -------------------
# Keep the square root away from 0. We leave anomaly mode on to prove the repair, through batches
# that pair an image with itself. After that, switch it off: the checks make training slower.


def safe_pair_loss(a, b, same):
    squared = ((a - b) ** 2).sum(dim=1)
    distance = (squared + 1e-8).sqrt()
    return ng.where(same, squared, (1 - distance).relu() ** 2).mean()


log = []
with ng.detect_anomaly():
    train(new_model(), safe_pair_loss, log)
losses = [entry["loss"] for entry in log]
repeats = sum(bool((entry["i"] == entry["j"]).any()) for entry in log)
print(f"batches with an image paired with itself: {repeats}")
early, late = np.mean(losses[:20]), np.mean(losses[-20:])
print(f"mean loss: {early:.3f} in the first 20 steps, {late:.3f} in the last 20")
assert repeats > 0 and late < 0.7 * early

# %%
# Exercises
# ---------
# **1.** Write softmax as ``e / e.sum()`` with ``e = scores.exp()``, and give it the scores 100 and
# 1. Which op makes the NaN, and which is to blame?

# Solution 1
# The division makes it, from Inf / Inf, and the message traces the Inf back to exp. Subtract the
# largest score first, as ng.softmax does.
scores = ng.tensor([100.0, 1.0])
try:
    with ng.detect_anomaly():
        e = scores.exp()
        e / e.sum()
except ng.AnomalyError as error:
    found = error
    print(error)
assert (found.phase, found.op) == ("forward", "Div") and "dates from Exp" in str(found)
assert ng.softmax(scores).isfinite().all()

# %%
# **2.** Put a NaN in one pixel of a batch. What does anomaly mode blame?

# Solution 2
# No op: it says that the NaN came in with the data, and gives its row and column.
batch = images[:4].clone()
batch[2, 300] = float("nan")
try:
    with ng.detect_anomaly():
        model(batch)
except ng.AnomalyError as error:
    found = error
    print(error)
assert "came in with the data" in str(found) and "first at [2, 300]" in str(found)

# %%
# **3.** Attention hides a position by setting its score to minus infinity. Is that an anomaly?

# Solution 3
# No. An infinity in the forward pass can be meant. Softmax turns it into a probability of 0, and
# every gradient is finite.
scores = ng.tensor([1.0, 2.0, 3.0], requires_grad=True)
with ng.detect_anomaly():
    weights = scores.masked_fill(ng.tensor([False, False, True]), float("-inf")).softmax(0)
    weights[0].backward()
print("weights", weights.detach(), " gradient", scores.grad)
assert weights[2] == 0 and scores.grad.isfinite().all()
