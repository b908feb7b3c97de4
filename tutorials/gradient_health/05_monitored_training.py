"""
A complete monitored run
========================

A safeguard should cost nothing while all is well and save the run when it is not. We put the
monitor and clipping together in one loop, and then spoil a single example. Does the guard earn
its place?
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.diagnostics import (
    GradientMonitor,
    NonFiniteError,
    UpdateMonitor,
    clip_gradients,
    gradient_report,
)
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import Adam

# %%
# Six examples
# ------------
# The first four are the exclusive or of two bits, which no network without a hidden layer can fit.

samples = [
    (ng.tensor([0.0, 0.0, 0.0, 0.0]), ng.tensor([0.0])),
    (ng.tensor([1.0, 0.0, 0.0, 0.0]), ng.tensor([1.0])),
    (ng.tensor([0.0, 1.0, 0.0, 0.0]), ng.tensor([1.0])),
    (ng.tensor([1.0, 1.0, 0.0, 0.0]), ng.tensor([0.0])),
    (ng.tensor([0.0, 0.0, 1.0, 0.0]), ng.tensor([2.0])),
    (ng.tensor([0.0, 0.0, 0.0, 1.0]), ng.tensor([3.0])),
]


def new_model():
    ng.manual_seed(3)
    return Sequential(
        Dense(4, 16, activation=ReLU(), name="hidden1"),
        Dense(16, 8, activation=ReLU(), name="hidden2"),
        Dense(8, 1, name="output"),
    )


# %%
# The loop
# --------
# ``record_step`` returns the step's health, so one call both keeps the record and decides whether
# to clip. We record before we clip, so that the monitor sees the gradients as they really were.

model = new_model()
optimizer = Adam(model.parameters(), lr=0.01)
monitor = GradientMonitor(exploding_threshold=5, vanishing_threshold=1e-6, history_size=50)
losses, norms, step = [], [], 0

for epoch in range(1, 51):
    for x, target in samples:
        loss = 0.5 * ng.mse_loss(model(x), target)
        optimizer.zero_grad()
        loss.backward()
        health = monitor.record_step(step, model, loss)
        if not health.healthy:
            clip_gradients(model, max_norm=5)
        optimizer.step()
        losses.append(loss.item())
        norms.append(health.gradient_norm)
        step += 1
    if epoch % 10 == 0:
        print(f"epoch {epoch}: loss {np.mean(losses[-6:]):.5f}, norm {np.mean(norms[-6:]):.3f}")

print(monitor.diagnose())
print()
print(gradient_report(model, "Final State"))

diagnosis = monitor.diagnose()
assert np.mean(losses[-6:]) < 0.01 and diagnosis.total_steps == 300
assert 1 <= diagnosis.unhealthy_steps <= 5 and max(norms) < 6 and max(norms[60:]) < 5
assert diagnosis.max_gradient_norm < 1 and len(diagnosis.recommendations) == 1

# %%
# Read the diagnosis
# ------------------
# It reports norms above 5, and yet a maximum below 1. The two cover different spans. Counts and
# recommendations are for the whole run, and the mean, minimum and maximum for the last 50 steps,
# which is all the history that this monitor keeps. A few early steps went just over the
# threshold and were trimmed, so here the guard did next to nothing.
#
# One bad example
# ---------------
# Real data has slips in it. Suppose that just once, in epoch 11, the target 3 is read as 3000.
#
# **Predict:** Adam's steps have a bounded length however large the gradient is. So does one bad
# step in 300 matter, with no guard?


def train(model, guard, slip=None, epochs=50, after_step=None):
    """The same loop. Returns the optimizer, and the loss on the true data after each epoch."""
    optimizer = Adam(model.parameters(), lr=0.01)
    monitor = GradientMonitor(exploding_threshold=5, vanishing_threshold=1e-6, history_size=50)
    inputs, targets = (ng.stack(column) for column in zip(*samples, strict=True))
    true_losses = []
    for step, (x, target) in enumerate(samples * epochs):
        if step == 65 and slip is not None:
            target = ng.tensor([slip])
        loss = 0.5 * ng.mse_loss(model(x), target)
        optimizer.zero_grad()
        loss.backward()
        health = monitor.record_step(step, model, loss)
        if guard and not health.healthy:
            clip_gradients(model, max_norm=5)
        optimizer.step()
        if after_step:
            after_step(step)
        if step % 6 == 5:
            true_losses.append(0.5 * ng.mse_loss(model(inputs), targets).item())
    return optimizer, true_losses


runs = {
    "clean data": train(new_model(), guard=True)[1],
    "one slip, no guard": train(new_model(), guard=False, slip=3000.0)[1],
    "one slip, guarded": train(new_model(), guard=True, slip=3000.0)[1],
}

fig, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
for (name, true_losses), style in zip(runs.items(), ["-", "-", "--"], strict=True):
    ax.semilogy(range(1, 51), true_losses, style, label=name)
    print(f"{name:>18}: final loss {true_losses[-1]:.5f}")
ax.axvline(11, color="grey", linestyle=":", label="the slip")
ax.set(xlabel="epoch", ylabel="loss on the true data")
ax.legend()
plt.show()

clean, unguarded, guarded = runs.values()
assert unguarded[-1] > 10 * max(clean[-1], guarded[-1]) and guarded[-1] < 0.01
assert max(unguarded[11:]) > 3 * unguarded[9]

# %%
# It does matter. Unguarded, the loss jumps, and nearly forty epochs later it is still more than ten
# times that of the other runs. Adam remembers the bad gradient twice. Its running mean keeps
# pushing the wrong way for dozens of steps. Then its running mean of squares, which fades over
# about a thousand steps, shortens the later steps of every weight that was hit. Clipping acts
# before Adam sees the gradient, so there is little to remember.
#
# Exercises
# ---------
# **1.** Check that explanation. ``UpdateMonitor`` records how far each step moves a layer, as a
# share of its weights. Plot that for the unguarded run.

# Solution 1
# After step 65 the output layer's line jumps, and then is straight for about forty steps. Each step
# is 0.9 of the one before: Adam is replaying the bad gradient, and the new ones hardly count. At
# the end, the number that it divides the output bias's gradient by is still far too large.
model = new_model()
updates = UpdateMonitor(model)
optimizer, _ = train(model, guard=False, slip=3000.0, after_step=updates.record_step)
updates.plot()
plt.show()
moves = np.array([ratios["output"] for _, ratios in updates.history])
assert moves[65] > 2 * moves[64] and np.allclose(moves[67:100] / moves[66:99], 0.9, atol=0.03)

divisors = [
    each.state[each.parameters()[-1]]["exp_avg_sq"].item() ** 0.5
    for each in (optimizer, train(new_model(), guard=True, slip=3000.0)[0])
]
print(f"root of the mean square: {divisors[0]:.1f} unguarded, {divisors[1]:.1f} guarded")
assert divisors[0] > 100 * divisors[1]

# %%
# **2.** Make the slip a NaN. Can clipping repair that?

# Solution 2
# No: a NaN gradient has no direction to keep. Clipping refuses it before the optimizer can step,
# so the weights are unharmed. To carry on, skip any step with "non-finite" in health.issues.
model, refused = new_model(), False
try:
    train(model, guard=True, slip=float("nan"))
except NonFiniteError as error:
    refused = True
    print(str(error).replace(". ", ".\n"))
assert refused and all(parameter.isfinite().all() for parameter in model.parameters())

# %%
# **3.** Suppose that the first run's vanishing threshold had been 0.01. Would the steps that it
# flagged be a problem?

# Solution 3
# No. The steps below that threshold come late, on examples that are already fitted. A small
# gradient with a small loss is convergence.
small = [step for step, norm in enumerate(norms) if norm < 0.01]
print(f"{len(small)} steps, with a loss of at most {max(losses[step] for step in small):.0e}")
assert np.median(small) > 150 and max(losses[step] for step in small) < 1e-3
