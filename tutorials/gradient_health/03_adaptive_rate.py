"""
Steering the rate by the gradient
=================================

Large gradients suggest that the learning rate is too high, and tiny ones that it is too low. Can
the gradient norm set the rate for us? We try it, and find that only half of the rule is sound.
"""

import matplotlib.pyplot as plt
import numpy as np

import nanograd as ng
from nanograd.diagnostics import (
    activation_stats,
    clip_gradients,
    gradient_norm,
    suggest_learning_rate,
    sweep_learning_rate,
)
from nanograd.layer import Dense, ReLU, Sequential
from nanograd.optimizer import SGD

# %%
# The rule
# --------
# The three one-hot inputs should give 1, 2 and 3. SGD starts at a rate of 1, which is far too
# high, and sees one example at a time. After each backward pass:
#
# - if the norm is above 5, halve the rate;
# - if it is below 1e-5, multiply the rate by 1.5;
# - clip the gradients to a norm of 5, and step.
#
# We will run this loop several times, so it is a function, with the two factors as arguments.

inputs, targets = ng.eye(3), ng.tensor([[1.0], [2.0], [3.0]])


def new_model(seed=1, output_bias=True):
    ng.manual_seed(seed)
    return Sequential(Dense(3, 10, name="hidden"), ReLU(), Dense(10, 1, bias=output_bias))


def train(model, epochs, lr=1.0, down=0.5, up=1.5, max_norm=5.0):
    """Returns the rate at the end of each epoch, and each epoch's mean loss."""
    optimizer = SGD(model.parameters(), lr=lr)
    rates, losses = [], []
    for _ in range(epochs):
        total = 0.0
        for x, target in zip(inputs, targets, strict=True):
            loss = 0.5 * ng.mse_loss(model(x), target)
            optimizer.zero_grad()
            loss.backward()

            norm = gradient_norm(model)
            if norm > 5:
                optimizer.lr *= down
            elif norm < 1e-5:
                optimizer.lr *= up
            clip_gradients(model, max_norm)
            optimizer.step()
            total += loss.item()
        rates.append(optimizer.lr)
        losses.append(total / len(inputs))
    return np.array(rates), np.array(losses)


rates, losses = train(new_model(), epochs=10)
for epoch in range(10):
    print(f"epoch {epoch + 1:2}: rate {rates[epoch]:.3f}, mean loss {losses[epoch]:.5f}")
assert losses[1] > 5 * losses[0] and rates[1] == rates[-1] == 0.25 and losses[-1] < 1e-3

# %%
# The loss leaps in the second epoch, the rule halves the rate twice, and from there the network
# converges. Compare the same run with the rule and the clipping switched off.

model = new_model()
_, fixed_losses = train(model, epochs=10, down=1, up=1, max_norm=float("inf"))
print(f"at a fixed rate of 1: mean loss {fixed_losses[-1]:.2f}")
print(activation_stats(model, inputs)[0])
assert fixed_losses[-1] > 0.5 and activation_stats(model, inputs)[0].dead == 1

# %%
# Every hidden unit died. So braking on large gradients was worth it. What about the other half of
# the rule, which has not been used yet?
#
# A small gradient can mean "converged"
# -------------------------------------
# **Predict:** the loss is tiny after 10 epochs. Where will it be if we let the rule run for 30?

rates, losses = train(new_model(), epochs=30)
braking_rates, braking_losses = train(new_model(), epochs=30, up=1)

fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
epochs = np.arange(1, 31)
top.semilogy(epochs, losses, marker=".", label="the whole rule")
top.semilogy(epochs, np.maximum(braking_losses, 1e-12), "--", label="never raise the rate")
top.set(ylabel="mean loss (at least 1e-12)")
top.legend(loc="lower left")
bottom.plot(epochs, rates, marker=".", drawstyle="steps-post")
bottom.plot(epochs, braking_rates, "--", drawstyle="steps-post")
bottom.set(xlabel="epoch", ylabel="learning rate", ylim=(0, 1.1))
plt.show()

best = losses.argmin()
print(f"lowest loss {losses[best]:.0e} in epoch {best + 1}, then up to {losses[best:].max():.2f}")
print(f"never raising the rate: {braking_losses[-1]:.0e}")
assert losses[best] < 1e-8 and losses[best:].max() > 0.05 and rates[best:].max() > 0.5
assert braking_losses[-1] < 1e-9

# %%
# The rule threw a solved problem away. At a minimum the gradient is zero whatever the rate, so
# the rule took success for slowness and raised the rate until the minimum was no longer stable.
# The error then grew in every epoch, and the brake came on only when the norm was back above 5.
#
# A small gradient can mean "dead"
# --------------------------------
# Now we kill every hidden unit by hand, as one bad step might. This network has no output bias,
# which would otherwise go on learning alone.

dead = new_model(output_bias=False)
dead[0].bias.data.fill_(-1.0)
rates, losses = train(dead, epochs=10)
for epoch in 0, 4, 9:
    print(f"epoch {epoch + 1:2}: rate {rates[epoch]:9,.1f}, mean loss {losses[epoch]:.5f}")
assert rates[-1] > 100_000 and losses[0] == losses[-1] > 2

# %%
# The gradient is exactly zero. The rate passes 100,000 and the loss does not move, because any
# rate times zero is zero.
#
# Tell the two apart
# ------------------
# The norm looks the same in both cases, and a higher rate cures neither. The loss and the units
# show which one you have.

converged = new_model()
train(converged, epochs=30, up=1)
for name, model in ("converged", converged), ("dead", dead):
    model.zero_grad()
    loss = 0.5 * ng.mse_loss(model(inputs), targets)
    loss.backward()
    share = activation_stats(model, inputs)[0].dead
    print(f"{name:>9}: norm {gradient_norm(model):.0e}, loss {loss:.1e}, {share:.0%} of units dead")
    assert gradient_norm(model) < 1e-5
    assert (loss > 2 and share == 1) if model is dead else (loss < 1e-9 and share < 1)

# %%
# If the loss is low, stop. If it is high, repair the network. Here it is enough to lift the biases
# so that the units fire again, and to go on at a modest rate.

dead[0].bias.data.fill_(0.1)
_, losses = train(dead, epochs=30, lr=0.25, up=1)
print(f"revived: mean loss {losses[-1]:.0e}")
assert losses[-1] < 1e-3

# %%
# Exercises
# ---------
# **1.** Was our seed lucky? Run the first ten epochs for 30 seeds, and compare with a fixed rate
# of 0.1.

# Solution 1
# It was. The brake acts only on a norm above 5, and a rate of 0.5 can keep the loss bouncing with
# norms below that. In the median, a sensible fixed rate beats the rule.
ruled = [train(new_model(seed), 10)[1][-1] for seed in range(30)]
fixed = [train(new_model(seed), 10, lr=0.1, down=1, up=1)[1][-1] for seed in range(30)]
print(f"median last loss: {np.median(ruled):.3f} by the rule, {np.median(fixed):.3f} at rate 0.1")
assert np.median(fixed) < np.median(ruled) and np.median(ruled) > 0.01

# %%
# **2.** ``suggest_learning_rate(lr, norm)`` is the library's rule of this kind. What does it say
# for norms of 20, 7, 1 and 0? Which answer should you distrust?

# Solution 2
# The last one, for the reasons above: look at the loss before you raise the rate.
suggestions = [suggest_learning_rate(0.1, norm) for norm in (20, 7, 1, 0)]
print(np.round(suggestions, 3))
assert np.allclose(suggestions, [0.01, 0.05, 0.1, 1])

# %%
# **3.** Instead of guessing from the norm, measure. ``sweep_learning_rate`` trains a copy of the
# model briefly at each of many rates. Where does it put the rate of 1 that we began with?

# Solution 3
# Past the bottom of the valley. The suggestion is a third of the best rate, to leave a margin.
sweep = sweep_learning_rate(
    new_model(),
    lambda output, target: 0.5 * ng.mse_loss(output, target),
    list(zip(inputs, targets, strict=True)),
    steps=30,
)
sweep.plot()
plt.show()
print(f"best rate {sweep.best_rate:.2f}, suggestion {sweep.suggestion:.2f}")
assert 0.05 < sweep.best_rate < 0.6
