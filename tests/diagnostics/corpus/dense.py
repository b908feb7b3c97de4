"""Faults in dense networks."""

import numpy as np

import nanograd as ng
from nanograd.layer import (
    BatchNorm1d,
    Dense,
    Dropout,
    Layer,
    ReLU,
    Sequential,
    Sigmoid,
    Softmax,
    Tanh,
    value_and_grad,
)  # fmt: skip
from nanograd.optimizer import SGD, Adam, RMSprop, StepDecay
from tests.diagnostics.corpus import planted
from tests.diagnostics.corpus.common import (
    batches,
    blobs,
    error,
    fit,
    flat_digits,
    mlp,
    moons,
    rings,
    surface,
    transistor,
)  # fmt: skip


@planted("double-softmax")
def softmax_layer_before_the_loss(fault):
    x, y = flat_digits()
    model = Sequential(Dense(196, 32), ReLU(), Dense(32, 10), *[Softmax(1)] * fault)
    fit(model, SGD(model.parameters(), lr=0.2), batches(x, y, 150))
    return error(model, x, y)


@planted("broadcast-loss")
def column_against_vector(fault):
    x, y = transistor()
    model = mlp(4, 32, 1)
    optimizer = Adam(model.parameters(), lr=0.01)
    fit(
        model,
        optimizer,
        batches(x, y[:, 0] if fault else y, 150),
        lambda p, t: ((p - t) ** 2).mean(),
    )
    return error(model, x, y)


@planted("target-out-of-range")
def labels_from_one(fault):
    x, y = blobs()
    model = mlp(8, 16, 4)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y + fault, 60))
    return error(model, x, y)


@planted("target-out-of-range")
def sigmoid_on_a_regression(fault):
    x, y = surface()
    model = Sequential(mlp(4, 32, 1), *[Sigmoid()] * fault)
    fit(model, Adam(model.parameters(), lr=0.02), batches(x, y, 200), ng.mse_loss)
    return error(model, x, y)


@planted("stale-gradients")
def zero_grad_once_an_epoch(fault):
    x, y = surface()
    model = mlp(4, 32, 1, activation=Tanh)
    optimizer = SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _ in range(15):
        optimizer.zero_grad()
        for xb, yb in batches(x, y, 16):
            if not fault:
                optimizer.zero_grad()
            ng.mse_loss(model(xb), yb).backward()
            optimizer.step()
    return error(model, x, y)


@planted("missing-step")
def gradients_computed_and_dropped(fault):
    x, y = moons()
    model = mlp(2, 16, 2)
    optimizer = Adam(model.parameters(), lr=0.03)
    step = value_and_grad(model, lambda m, x, y: ng.cross_entropy(m(x), y))
    for xb, yb in batches(x, y, 100):
        _, grads = step(model, xb, yb)
        if not fault:
            optimizer.update(model, grads)
    return error(model, x, y)


@planted("missing-step")
def cleared_before_the_step(fault):
    x, y = blobs()
    model = mlp(8, 16, 4)
    optimizer = RMSprop(model.parameters(), lr=0.01)
    for xb, yb in batches(x, y, 40):
        model.zero_grad()
        ng.cross_entropy(model(xb), yb).backward()
        if fault:
            optimizer.zero_grad()
        optimizer.step()
    return error(model, x, y)


@planted("parameter-not-optimized")
def model_rebuilt_after_the_optimizer(fault):
    x, y = rings()
    model = mlp(2, 32, 3)
    optimizer = Adam(model.parameters(), lr=0.03)
    if fault:
        model = mlp(2, 32, 3)
    fit(model, optimizer, batches(x, y, 150))
    return error(model, x, y)


@planted("detached-graph")
def features_through_numpy(fault):
    class Net(Layer):
        def __init__(self):
            self.body, self.head = mlp(196, 32, 4), Dense(4, 10)

        def forward(self, x):
            features = self.body(x)
            return self.head(ng.tensor(features.numpy()) if fault else features)

    x, y = flat_digits()
    model = Net()
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 150))
    return error(model, x, y)


@planted("wrong-mode")
def validation_with_dropout_on(fault):
    x, y = flat_digits()
    model = Sequential(Dense(196, 48), ReLU(), Dropout(0.6), Dense(48, 10))
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 150))
    return error(model, x, y, switch=not fault)


@planted("non-finite-input")
def one_missing_value(fault):
    x, y = transistor()
    dirty = x.copy()
    dirty[1234, 2] = np.nan if fault else 0
    model = mlp(4, 24, 1)
    fit(model, Adam(model.parameters(), lr=0.01), batches(dirty, y, 200), ng.l1_loss)
    return error(model, x, y)


@planted("unscaled-input")
def one_column_in_other_units(fault):
    x, y = blobs()
    x[:, 3] = x[:, 3] * 2000 + 5000
    if not fault:
        x = (x - x.mean(0)) / x.std(0)
    model = mlp(8, 16, 4, activation=Tanh)
    fit(model, SGD(model.parameters(), lr=0.1), batches(x, y, 100))
    return error(model, x, y)


@planted("unscaled-input")
def divided_by_255_twice(fault):
    x, y = flat_digits()
    x = x / 255 if fault else x
    model = mlp(196, 32, 10)
    fit(model, SGD(model.parameters(), lr=0.2), batches(x, y, 150))
    return error(model, x, y)


@planted("learning-rate-high")
def adam_at_one(fault):
    x, y = flat_digits()
    model = mlp(196, 48, 32, 10)
    fit(model, Adam(model.parameters(), lr=1.0 if fault else 0.005), batches(x, y, 120))
    return error(model, x, y)


@planted("learning-rate-high")
def trainer_that_diverges(fault):
    x, y = surface()
    model = mlp(4, 32, 1)
    optimizer = SGD(model.parameters(), lr=1.5 if fault else 0.03, momentum=0.9)
    trainer = ng.training.Trainer(model, ng.mse_loss, optimizer)
    trainer.fit(ng.data.DataLoader((x, y), 32, shuffle=True), steps=200)
    return error(model, x, y)


@planted("learning-rate-low")
def sgd_at_a_hundred_thousandth(fault):
    x, y = blobs()
    model = mlp(8, 16, 4)
    fit(model, SGD(model.parameters(), lr=1e-5 if fault else 0.1), batches(x, y, 80))
    return error(model, x, y)


@planted("learning-rate-low")
def schedule_stepped_every_batch(fault):
    x, y = rings()
    model = mlp(2, 32, 32, 3)
    optimizer = Adam(model.parameters(), lr=0.01)
    schedule = StepDecay(optimizer, step_size=4, gamma=0.3)
    for _ in range(8):
        for batch in batches(x, y, 20):
            fit(model, optimizer, [batch])
            if fault:
                schedule.step()
        schedule.step()
    return error(model, x, y)


@planted("vanishing-gradients")
def eight_sigmoids(fault):
    x, y = blobs()
    model = mlp(8, *[24] * 8, 4, activation=Sigmoid if fault else Tanh)
    fit(model, SGD(model.parameters(), lr=0.1, momentum=0.9), batches(x, y, 200))
    return error(model, x, y)


@planted("exploding-gradients")
def deep_with_unit_normal_weights(fault):
    x, y = blobs()
    model = mlp(8, *[32] * 7, 4)
    for layer in model[::2]:
        layer.weight.data.normal_(0, 1 if fault else 0.25)
    fit(model, SGD(model.parameters(), lr=0.02), batches(x, y, 100))
    return error(model, x, y)


@planted("dead-units")
def negative_biases(fault):
    x, y = rings()
    model = mlp(2, 32, 32, 3)
    ng.layer.init.constant_(model[2].bias, -5 if fault else 0)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 150))
    return error(model, x, y)


@planted("saturated-units")
def wide_tanh_weights(fault):
    x, y = flat_digits()
    model = mlp(196, 32, 32, 10, activation=Tanh)
    for layer in model[0], model[2]:
        ng.layer.init.uniform_(layer.weight, *((-8, 8) if fault else (-0.15, 0.15)))
    fit(model, SGD(model.parameters(), lr=0.1), batches(x, y, 150))
    return error(model, x, y)


@planted("symmetric-init")
def every_weight_the_same(fault):
    x, y = rings()
    model = mlp(2, 24, 3, activation=Tanh)
    for parameter in model.parameters() if fault else ():
        parameter.data.fill_(0.1)
    fit(model, SGD(model.parameters(), lr=0.3, momentum=0.9), batches(x, y, 200))
    return error(model, x, y)


@planted("no-nonlinearity")
def dense_and_batch_norm_alone(fault):
    x, y = rings()
    hidden = [Dense(2, 32), BatchNorm1d(32), *[ReLU()] * (not fault)]
    model = Sequential(*hidden, Dense(32, 3))
    fit(model, Adam(model.parameters(), lr=0.02), batches(x, y, 150, 64))
    return error(model, x, y)


@planted("batch-mixing")
def log_softmax_down_the_batch(fault):
    x, y = flat_digits()
    model = mlp(196, 32, 10)

    def loss(scores, labels):
        return ng.nll_loss(scores.log_softmax(0 if fault else 1), labels)

    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 200, 4), loss)
    return error(model, x, y)


@planted("not-learning")
def inputs_shuffled_without_labels(fault):
    x, y = blobs(4000)
    order = np.random.permutation(len(x))
    model = mlp(8, 16, 4)
    optimizer = SGD(model.parameters(), lr=0.1)
    fit(model, optimizer, batches(x[order], y if fault else y[order], 150))
    return error(model, x, y)
