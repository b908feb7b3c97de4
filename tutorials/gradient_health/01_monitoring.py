"""
Monitoring gradients
====================

The loss tells you how wrong a network is. The gradient tells you how hard training is pushing on
it. If the loss falls, does the push weaken too? We watch both for twenty steps.
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.diagnostics import GradientMonitor, gradient_norm
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import Adam

# %%
# The smallest problem there is
# -----------------------------
# One input, ten ones, should give one output, 5. With a single example there is no noise from
# batches, so whatever we see is the work of the network and the optimizer.


def new_model():
    ng.manual_seed(0)  # the same weights each time, so that runs can be compared
    return Sequential(
        Dense(10, 20, activation=ReLU(), name="hidden1"),
        Dense(20, 10, activation=ReLU(), name="hidden2"),
        Dense(10, 1, name="output"),
    )


x, target = ng.ones(10), ng.tensor([5.0])

# %%
# One number for all the gradients
# --------------------------------
# ``backward`` gives a gradient for each of the 441 weights and biases. Line them up as one long
# vector, and its length is the **gradient norm**:
#
# .. math:: \|g\| = \sqrt{g_1^2 + g_2^2 + \cdots + g_{441}^2}
#
# We compute it from scratch, then with the library.

model = new_model()
loss = 0.5 * ng.mse_loss(model(x), target)
loss.backward()

g = ng.cat([parameter.grad.flatten() for parameter in model.parameters()])
by_hand = (g**2).sum().sqrt().item()
print(f"{len(g)} gradients, norm {by_hand:.3f} by hand, {gradient_norm(model):.3f} by the library")
assert len(g) == 441 and np.isclose(by_hand, gradient_norm(model))

# %%
# Watch it at every step
# ----------------------
# A ``GradientMonitor`` takes that norm at each step and compares it with two thresholds. It calls
# a norm above the first *exploding* and one below the second *vanishing*. Record after
# ``backward``, when the gradients exist, and before the next ``zero_grad``.
#
# **Predict:** the output starts below 1 and has to climb to 5. While it climbs, will the gradient
# norm fall, stay level or rise?

model = new_model()
optimizer = Adam(model.parameters(), lr=0.01)
monitor = GradientMonitor(exploding_threshold=10, vanishing_threshold=1e-7)
outputs = []

for step in range(20):
    output = model(x)
    loss = 0.5 * ng.mse_loss(output, target)
    optimizer.zero_grad()
    loss.backward()
    health = monitor.record_step(step, model, loss)
    optimizer.step()
    outputs.append(output.item())
    print(f"output {output.item():.2f}  loss {loss:7.4f}  {health}")

monitor.plot()
plt.show()

# %%
# It rises at first: for five steps the loss falls while the norm grows past the threshold. The
# norm collapses only as the output passes 5. Then Adam's momentum carries the output on to about
# 6.6, and the norm is larger than ever. ``diagnose`` sums up the run.

diagnosis = monitor.diagnose()
print("total steps:", diagnosis.total_steps)
print(f"mean gradient norm: {diagnosis.mean_gradient_norm:.2f}")
print("unhealthy steps:", diagnosis.unhealthy_steps)
for recommendation in diagnosis.recommendations:
    print("recommendation:", recommendation.replace(". ", ".\n  "))

norms = np.array([record.gradient_norm for record in monitor.history])
losses = np.array([record.loss for record in monitor.history])
assert (np.diff(losses[:6]) < 0).all() and (np.diff(norms[:6]) > 0).all() and norms[5] > 10
assert abs(outputs[norms.argmin()] - 5) < 0.2 and norms.argmax() > norms.argmin()
assert outputs[0] < 1 and 6.5 < max(outputs) < 6.7
assert diagnosis.total_steps == 20 and diagnosis.unhealthy_steps > 10

# %%
# Why it rises
# ------------
# For an output :math:`y` and the loss :math:`L = \frac{1}{2}(y - 5)^2`, the chain rule gives
#
# .. math:: \|\nabla L\| = |y - 5| \cdot \|\nabla y\|
#
# The first factor is the **error**. The second is the **sensitivity**: how much the output moves
# when the weights do. To reach 5 the weights have to grow, and each layer's larger weights
# magnify a change in the others. We can recover the sensitivity by dividing.

error = np.abs(np.array(outputs) - 5)
sensitivity = norms / error

fig, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
ax.plot(error, marker=".", label="error")
ax.plot(sensitivity, marker=".", label="sensitivity")
ax.plot(norms, marker=".", color="black", label="gradient norm (their product)")
ax.set(xlabel="step", ylabel="size", xticks=range(0, 20, 2), ylim=(0, 22))
ax.legend(loc="upper left")
plt.show()

print(f"sensitivity: {sensitivity[0]:.1f} at first, {sensitivity[-1]:.1f} at the end")
assert sensitivity[-1] > 4 * sensitivity[0]

# %%
# Follow the advice
# -----------------
# Both factors are large because 5 is far from what a new network puts out. So ask the network
# for a fifth of the target, and multiply by 5 when you use it. This is what scaling the targets
# means.

model = new_model()
optimizer = Adam(model.parameters(), lr=0.01)
scaled = GradientMonitor(exploding_threshold=10, vanishing_threshold=1e-7)

for step in range(20):
    loss = 0.5 * ng.mse_loss(model(x), target / 5)
    optimizer.zero_grad()
    loss.backward()
    scaled.record_step(step, model)
    optimizer.step()

print(scaled.diagnose())
print(f"prediction: {5 * model(x).item():.2f}")
assert scaled.diagnose().unhealthy_steps == 0 and abs(5 * model(x).item() - 5) < 0.5

# %%
# No step is flagged now, and the prediction is within 0.5 of the target. But notice that the first
# run was never in danger. A threshold is a reason to look, and the curve over time says more
# than any one step.
#
# Exercises
# ---------
# **1.** Train on the unscaled target for 200 steps. Does the trouble last?

# Solution 1
# No. The swings around 5 die down, and the error takes the norm down with it. The monitor still
# reports the early steps, though they have left its history of 100.
model, monitor = new_model(), GradientMonitor()
optimizer = Adam(model.parameters(), lr=0.01)
for step in range(200):
    optimizer.zero_grad()
    (0.5 * ng.mse_loss(model(x), target)).backward()
    monitor.record_step(step, model)
    optimizer.step()
print(monitor.diagnose())
assert monitor.diagnose().max_gradient_norm < 1 and monitor.diagnose().unhealthy_steps > 10

# %%
# **2.** Multiply the loss by 1,000. What happens to the warnings, and what to the training?

# Solution 2
# Every step is flagged, and the training is the same: Adam divides each gradient by its own
# running size, so the factor cancels. Thresholds make sense only for a given scale of loss.
model, monitor = new_model(), GradientMonitor()
optimizer = Adam(model.parameters(), lr=0.01)
for step in range(20):
    output = model(x)
    optimizer.zero_grad()
    (1000 * 0.5 * ng.mse_loss(output, target)).backward()
    monitor.record_step(step, model)
    optimizer.step()
print("unhealthy steps:", monitor.diagnose().unhealthy_steps)
print(f"last output {output.item():.3f}, and {outputs[-1]:.3f} without the factor")
assert monitor.diagnose().unhealthy_steps == 20 and abs(output.item() - outputs[-1]) < 0.01

# %%
# **3.** What does the monitor say if you record just after ``zero_grad``?

# Solution 3
# It raises an error. There are no gradients then, and to call that a norm of 0 would send you
# looking for vanishing gradients.
optimizer.zero_grad()
try:
    monitor.record_step(20, model)
except ng.GraphError as refusal:
    print(refusal)
assert monitor.diagnose().total_steps == 20
