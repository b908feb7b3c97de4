"""
Gradient clipping
=================

One step that is too long can wreck a network for good, and the loss may never show it. What
does that damage look like, and how does clipping prevent it?
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.diagnostics import (
    GradientMonitor,
    check_gradient_health,
    clip_gradients,
    gradient_norm,
)
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import SGD

# %%
# A rate that is too high on purpose
# ----------------------------------
# The network should map the input 1, 2, 3, 4, 5 to 10. SGD moves the weights by the rate times
# the gradient, so the length of a step is the rate times the gradient norm.


def new_model():
    ng.manual_seed(0)
    return Sequential(Dense(5, 10, name="hidden"), ReLU(), Dense(10, 1, name="output"))


def live_units(model):
    """How many hidden units pass anything on for our input. The others get no gradient."""
    return int((model[0](x) > 0).sum())


x, target = ng.tensor([1.0, 2.0, 3.0, 4.0, 5.0]), ng.tensor([10.0])

model = new_model()
(0.5 * ng.mse_loss(model(x), target)).backward()
weights = ng.cat([parameter.flatten() for parameter in model.parameters()])
print(f"length of the first step at rate 0.1: {0.1 * gradient_norm(model):.1f}")
print(f"length of all the weights together:   {weights.norm():.1f}")
assert 0.1 * gradient_norm(model) > 2 * weights.norm()

# %%
# The first step would be more than twice as long as the weights themselves. A gradient describes
# the loss only near the point where it was taken, so such a step is a leap in the dark.
#
# Keep the direction, limit the length
# ------------------------------------
# Clipping to a limit :math:`c` multiplies all the gradients by one factor:
#
# .. math:: g \leftarrow g \cdot \min\left(1, \frac{c}{\|g\|}\right)
#
# We do that from scratch, then with ``clip_gradients``, which returns the norm that it found.

by_hand = model[0].weight.grad * min(1, 1.0 / gradient_norm(model))
before = clip_gradients(model, max_norm=1.0)
print(f"norm before {before:.1f}, after {gradient_norm(model):.1f}")
assert ng.allclose(model[0].weight.grad, by_hand)

# %%
# Train with clipping
# -------------------
# Each step checks the gradients, clips them, records them and updates the weights.

clipped = new_model()
optimizer, monitor = SGD(clipped.parameters(), lr=0.1), GradientMonitor()
clipped_losses, clipped_live, flagged = [], [], 0

for step in range(30):
    loss = 0.5 * ng.mse_loss(clipped(x), target)
    clipped_losses.append(loss.item())
    clipped_live.append(live_units(clipped))
    if step % 10 == 0:
        print(f"step {step}: loss {loss:.3f}")
    optimizer.zero_grad()
    loss.backward()

    health = check_gradient_health(clipped, warn=False)
    if not health.healthy:
        print(f"    step {step}: {health}")
        flagged += 1
    clip_gradients(clipped, max_norm=1.0)
    monitor.record_step(step, clipped)
    optimizer.step()

diagnosis = monitor.diagnose()
print(f"mean norm {diagnosis.mean_gradient_norm:.3f}, max norm {diagnosis.max_gradient_norm:.3f}")
print("warnings:", diagnosis.warning_count)
assert flagged >= 10 and diagnosis.warning_count == 0
assert np.allclose([diagnosis.min_gradient_norm, diagnosis.max_gradient_norm], 1)

# %%
# The check complains about the early steps, yet the monitor has no warnings and saw a norm of 1
# every time. Both are right: the check ran before the clip and the monitor after it.
#
# Train without it
# ----------------
# **Predict:** with no clipping, will the loss after 30 steps be NaN, huge, or about the same?

unclipped = new_model()
optimizer = SGD(unclipped.parameters(), lr=0.1)
unclipped_losses, unclipped_live = [], []

for _ in range(30):
    loss = 0.5 * ng.mse_loss(unclipped(x), target)
    unclipped_losses.append(loss.item())
    unclipped_live.append(live_units(unclipped))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"last loss: {clipped_losses[-1]:.2f} clipped, {unclipped_losses[-1]:.2f} unclipped")
assert clipped_losses[-1] < 0.5 and unclipped_losses[-1] < 0.5

# %%
# About the same: both fell from over 50 to under 0.5. Going by the last loss, clipping was hardly
# needed. So look at the whole run, and at the units.

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.2), layout="constrained")
left.semilogy(clipped_losses, marker=".", label="clipped")
left.semilogy(unclipped_losses, marker=".", label="unclipped")
left.set(xlabel="step", ylabel="loss")
left.legend()
right.plot(clipped_live, marker=".")
right.plot(unclipped_live, marker=".")
right.set(xlabel="step", ylabel="live hidden units, of 10", ylim=(-0.5, 10))
plt.show()

print("           peak loss  live units  output for x  output for x / 2  output bias")
for name, model, losses in [
    ("clipped", clipped, clipped_losses),
    ("unclipped", unclipped, unclipped_losses),
]:
    print(
        f"{name:<10}{max(losses):10.1f}{live_units(model):12}{model(x).item():14.2f}"
        f"{model(x / 2).item():18.2f}{model[2].bias.item():13.2f}"
    )

assert max(clipped_losses) == clipped_losses[0] > 50
assert unclipped_losses[1] > 5 * unclipped_losses[0]
assert max(unclipped_live[2:]) == 0 and min(clipped_live) == clipped_live[0] > 0
assert unclipped(x).item() == unclipped(x / 2).item() == unclipped[2].bias.item()
assert clipped(x / 2) < 0.6 * clipped(x)

# %%
# Unclipped, the first step overshoots and the loss jumps more than fivefold. The second step
# pulls back so hard that every hidden unit ends up below zero. A ReLU has no slope there, so this
# input will never give those units a gradient again: they are **dead**.
#
# One parameter can still learn, the output bias, and it creeps towards 10 on its own. That fits
# our single example, so the loss looks fine. But the network now ignores its input: halve it, and
# the answer is the same to the last digit. The clipped network kept the units it began with, and
# its answer follows the input.
#
# Exercises
# ---------
# **1.** The unclipped loss is a straight line on the log plot from step 2 on. By what factor does
# it fall in each step? Work it out before you look.

# Solution 1
# The output is the bias b, and the gradient of (b - 10)^2 / 2 is b - 10. A step at rate 0.1 leaves
# 0.9 of that error, and so 0.81 of the loss.
factors = np.divide(unclipped_losses[3:], unclipped_losses[2:-1])
print(factors[:5].round(3))
assert np.allclose(factors, 0.81, atol=1e-3)

# %%
# **2.** The clipped loss never settles, but hops between two values. Why? Make it converge.

# Solution 2
# The norm stays above 1, so every step has the same length, 0.1, and jumps across the minimum.
# Clipping made the rate survivable, not right. Lower the rate once the output is close.
assert np.isclose(clipped_losses[-1], clipped_losses[-3], rtol=0.05)
optimizer = SGD(clipped.parameters(), lr=0.005)
for _ in range(30):
    loss = 0.5 * ng.mse_loss(clipped(x), target)
    optimizer.zero_grad()
    loss.backward()
    clip_gradients(clipped, max_norm=1.0)
    optimizer.step()
print(f"loss {loss:.1e}")
assert loss < 1e-4

# %%
# **3.** Another way to clip is to clamp each element to the range from -1 to 1. What does that
# lose? Try both on the gradient (30, 2).

# Solution 3
# The direction. Clamping makes the two components equal, where clipping keeps them at 15 to 1.
w = ng.zeros(2, requires_grad=True)
w.grad = ng.tensor([30.0, 2.0])
clamped = w.grad.clamp(-1, 1)
clip_gradients([w], max_norm=1.0)
print("clamped:", clamped, " clipped:", w.grad)
assert clamped[0] == clamped[1] and np.isclose((w.grad[0] / w.grad[1]).item(), 15)
