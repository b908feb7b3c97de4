"""The workloads in JAX: the whole step under one ``jit``, buffers donated, channels last."""

from functools import partial
from itertools import cycle

import jax
import jax.numpy as jnp

from benchmarks.workloads import LEARNING_RATE, batches, initial_weights


def dense(p, name, x):
    # Flat rows spare XLA a transposed copy for the weight's gradient.
    out = x.reshape(-1, x.shape[-1]) @ p[f"{name}.weight"] + p[f"{name}.bias"]
    return out.reshape(*x.shape[:-1], -1)


def normalise(p, name, x, axis):
    mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
    out = (x - mean) * jax.lax.rsqrt(variance + 1e-5) * p[f"{name}.weight"] + p[f"{name}.bias"]
    return out, (mean.ravel(), variance.ravel())


def block(p, i, x, heads):
    qkv = dense(p, f"{i}.qkv", normalise(p, f"{i}.norm1", x, -1)[0])
    q, k, v = (part.reshape(*x.shape[:2], heads, -1) for part in jnp.split(qkv, 3, axis=2))
    seen = jax.nn.dot_product_attention(q, k, v, is_causal=True)
    x = x + dense(p, f"{i}.mix", seen.reshape(x.shape))
    hidden = dense(p, f"{i}.mlp.0", normalise(p, f"{i}.norm2", x, -1)[0])
    return x + dense(p, f"{i}.mlp.2", jax.nn.gelu(hidden, approximate=False))


def forward(layers, p, x):
    """The model's output, and the batch statistics of its batch norms."""
    statistics = {}
    for i, layer in enumerate(layers):
        match layer:
            case "Dense", _, _:
                x = dense(p, i, x)
            case "Conv2d", _, _, _, stride, padding:
                geometry = (stride, stride), [(padding, padding)] * 2
                x = jax.lax.conv_general_dilated(
                    x, p[f"{i}.weight"], *geometry, dimension_numbers=("NHWC", "HWIO", "NHWC")
                )
                x = x + p[f"{i}.bias"]
            case "MaxPool2d", size:
                n, height, width, channels = x.shape
                x = x.reshape(n, height // size, size, width // size, size, channels).max((2, 4))
            case "BatchNorm2d", _:
                x, statistics[i] = normalise(p, i, x, (0, 1, 2))
            case "LayerNorm", _:
                x, _ = normalise(p, i, x, -1)
            case "Tokens", _, _, _:
                x = p[f"{i}.token.weight"][x] + p[f"{i}.position.weight"]
            case "Block", _, heads:
                x = block(p, i, x, heads)
            case ("Flatten",):
                x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
            case (name,):
                x = {"ReLU": jax.nn.relu, "Tanh": jnp.tanh}[name](x)
    return x, statistics


def compute_loss(workload, p, x, y):
    out, statistics = forward(workload.layers, p, x)
    if workload.loss == "mse_loss":
        return jnp.mean((out - y) ** 2), statistics
    log_probabilities = jax.nn.log_softmax(out.reshape(len(y), -1))
    return -jnp.take_along_axis(log_probabilities, y[:, None], axis=1).mean(), statistics


def sgd(p, grads, state):
    return jax.tree.map(lambda w, g: w - LEARNING_RATE["SGD"] * g, p, grads), state


def adam(p, grads, state):
    t, m, v = state
    t = t + 1
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
    rate, correction = LEARNING_RATE["Adam"] / (1 - 0.9**t), 1 / (1 - 0.999**t)
    p = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v * correction) + 1e-8), p, m, v)
    return p, (t, m, v)


def jax_layout(name, array):
    """A PyTorch weight with its axes in the order JAX libraries keep them."""
    if array.ndim == 4:
        return array.transpose(2, 3, 1, 0)
    return array if "token" in name or "position" in name else array.T


def training_step(workload):
    """A function that does forward, backward and update, and returns the loss as a float."""
    p = {name: jnp.array(jax_layout(name, w)) for name, w in initial_weights(workload).items()}
    running = {
        i: (jnp.zeros(args[0]), jnp.ones(args[0]))
        for i, (name, *args) in enumerate(workload.layers)
        if name == "BatchNorm2d"
    }
    update, moments = sgd, ()
    if workload.optimizer == "Adam":
        update = adam
        moments = (jnp.zeros(()), *(jax.tree.map(jnp.zeros_like, p) for _ in "mv"))
    stream = cycle(
        (jnp.array(x.transpose(0, 2, 3, 1) if workload.has_images else x), jnp.array(y))
        for x, y in batches(workload)
    )

    @partial(jax.jit, donate_argnums=0)
    def train(state, x, y):
        p, moments, running = state
        differentiate = jax.value_and_grad(partial(compute_loss, workload), has_aux=True)
        (loss, statistics), grads = differentiate(p, x, y)
        running = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, running, statistics)
        return (*update(p, grads, moments), running), loss

    state = (p, moments, running)

    def step():
        nonlocal state
        state, loss = train(state, *next(stream))
        return float(loss)

    return step
