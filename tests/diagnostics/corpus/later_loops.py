"""Written after the checks were finished: faults in loops and data, in other people's styles."""

import dataclasses

import numpy as np

import nanograd as ng
from nanograd import layer as nn
from nanograd import optimizer as optim
from nanograd.data import DataLoader, TensorDataset
from tests.diagnostics.corpus import planted
from tests.diagnostics.corpus.common import (
    batches,
    blobs,
    digits,
    error,
    flat_digits,
    majority,
    mlp,
    moons,
    rings,
    surface,
    text,
    waves,
)  # fmt: skip


def spirals(count=600):
    y, t = np.arange(count) % 2, np.random.uniform(0.5, 5, count)
    return np.c_[t * np.cos(t + np.pi * y), t * np.sin(t + np.pi * y)] / 2.5, y


@dataclasses.dataclass
class Experiment:
    net: nn.Layer
    criterion: nn.Layer
    optimizer: optim.Optimizer

    def epoch(self, loader):
        running = 0.0
        for inputs, targets in loader:

            def closure(inputs=inputs, targets=targets):
                self.optimizer.zero_grad()
                loss = self.criterion(self.net(inputs), targets)
                loss.backward()
                return loss

            running += self.optimizer.step(closure).item()
        return running / len(loader)


def experiment(net, criterion, optimizer, x, y, epochs, size=32, shuffle=True):
    run, loader = (
        Experiment(net, criterion, optimizer),
        DataLoader(TensorDataset(x, y), size, shuffle),
    )
    return [run.epoch(loader) for _ in range(epochs)]


@planted("double-softmax")
def sigmoid_before_a_logits_loss(fault):
    x, y = spirals()
    net = nn.Sequential(mlp(2, 32, 32, 1), *[nn.Sigmoid()] * fault, nn.Flatten(0))
    optimizer = optim.AdamW(net.parameters(), lr=0.01)
    experiment(net, nn.BCEWithLogitsLoss(), optimizer, x, y.astype("f"), 8)
    return error(net, x, y)


@planted("missing-step")
def step_indented_one_level_too_little(fault):
    x, y = digits()
    net = nn.Sequential(nn.Conv2d(1, 6, 5, stride=2), nn.GELU(), nn.Flatten(), nn.Dense(150, 10))
    optimizer = optim.SGD(net.parameters(), lr=0.1, momentum=0.8, nesterov=True)
    for _ in range(3):
        for images, labels in DataLoader((x, y), 64, shuffle=True):
            optimizer.zero_grad()
            ng.cross_entropy(net(images), labels).backward()
            if not fault:
                optimizer.step()
        if fault:
            optimizer.step()
    return error(net, x, y)


@planted("missing-step")
def update_rebinds_the_loop_variable(fault):
    x, y = surface()
    net = mlp(4, 24, 1, activation=nn.SiLU)
    for xb, yb in batches(x, y, 300):
        net.zero_grad()
        ng.huber_loss(net(xb), yb).backward()
        with ng.no_grad():
            for param in net.parameters():
                if fault:
                    param = param - 0.3 * param.grad
                else:
                    param.sub_(param.grad, alpha=0.3)
    return error(net, x, y)


@planted("stale-gradients")
def decoder_optimizer_never_cleared(fault):
    x, _ = flat_digits()
    encoder, decoder = nn.Dense(196, 24, activation=nn.ELU()), nn.Dense(24, 196)
    first, second = (optim.SGD(part.parameters(), lr=8) for part in (encoder, decoder))
    for xb, _ in batches(x, x, 200):
        first.zero_grad()
        if not fault:
            second.zero_grad()
        nn.MSELoss()(decoder(encoder(xb)), xb).backward()
        first.step(), second.step()
    return error(lambda x: decoder(encoder(x)), x, x)


@planted("parameter-not-optimized")
def embedding_missing_from_the_groups(fault):
    x, y, size = text(3)
    table, body = nn.Embedding(size, 2), nn.Sequential(nn.Flatten(), nn.Dense(6, size))
    groups = [{"params": body.parameters(), "weight_decay": 1e-4}]
    if not fault:
        groups.append({"params": table.parameters()})
    optimizer = optim.Adagrad(groups, lr=0.4)
    for context, following in batches(x, y[:, -1], 250):
        loss = ng.cross_entropy(body(table(context)), following)
        table.zero_grad(), body.zero_grad()
        loss.backward()
        optimizer.step()
    return error(lambda ids: body(table(ids)), x, y[:, -1])


@planted("detached-graph")
def last_state_taken_with_data(fault):
    class Classifier(nn.Layer):
        def __init__(self):
            super().__init__()
            self.parts = {
                "lstm": nn.LSTM(1, 8, num_layers=2, batch_first=True),
                "fc": nn.Dense(8, 3),
            }

        def forward(self, x):
            _, (h, _) = self.parts["lstm"](x)
            return self.parts["fc"](h[-1].data if fault else h[-1])

    x, y = waves()
    net = Classifier()
    experiment(net, nn.CrossEntropyLoss(), optim.Adam(net.parameters(), 0.02), x, y, 6)
    return error(net, x, y)


@planted("broadcast-loss")
def forecast_error_with_a_spare_dimension(fault):
    series = np.sin(np.arange(400) / 3) + 0.5 * np.sin(np.arange(400) / 7)
    x = np.stack([series[i : i + 10] for i in range(390)])[:, None]
    y = series[10:]
    net = nn.Sequential(nn.Conv1d(1, 8, 3), nn.Tanh(), nn.Flatten(), nn.Dense(64, 1))
    optimizer = optim.RMSprop(net.parameters(), lr=0.003)

    def root_mean_square(net, x, y):
        forecast = net(x) if fault else net(x)[:, 0]
        return ng.sqrt(ng.mean(ng.square(y - forecast)))

    for batch in batches(x, y, 150):
        optimizer.update(net, nn.value_and_grad(net, root_mean_square)(net, *batch)[1])
    return error(net, x, y)


@planted("wrong-mode")
def batch_norm_tested_one_class_at_a_time(fault):
    x, y = blobs()
    net = nn.Sequential(nn.Dense(8, 16), nn.BatchNorm1d(16), nn.LeakyReLU(), nn.Dense(16, 4))
    experiment(net, nn.CrossEntropyLoss(), optim.Adam(net.parameters(), 0.01), x, y, 3)
    net.train(fault)
    wrong = [(net(x[y == k]).argmax(1) != k).float().mean().item() for k in range(4)]
    return np.mean(wrong) / 0.75


@planted("non-finite-input")
def constant_pixels_standardised(fault):
    x, y = flat_digits()
    x = (x - x.mean(0)) / (x.std(0) + (0 if fault else 0.1))
    net = mlp(196, 24, 10)
    trainer = ng.training.Trainer(net, ng.cross_entropy, optim.Adam(net.parameters(), 0.01))
    trainer.fit(DataLoader((x, y), 50, shuffle=True), epochs=2)
    return error(net, x, y)


@planted("non-finite-input")
def logarithm_of_a_zero_count(fault):
    x = np.random.randn(800, 3)
    counts = np.random.poisson(np.exp(2.5 + x @ [0.8, -0.5, 0.3]))[:, None]
    y = np.log(counts + (0.0 if fault else 1.0)) - 2.5
    net = nn.Dense(3, 1)
    experiment(net, nn.MSELoss(), optim.SGD(net.parameters(), 0.1), x, y, 4)
    return error(net, x, np.log(counts + 1.0) - 2.5)


@planted("unshuffled-data")
def classes_concatenated_for_the_trainer(fault):
    x, y = flat_digits(4000)
    x, y = (np.concatenate([each[y == k] for k in (3, 5, 8)]) for each in (x, y))
    net = mlp(196, 32, 10, activation=nn.Tanh)
    optimizer = optim.SGD(net.parameters(), 0.1, momentum=0.9)
    ng.training.Trainer(net, ng.cross_entropy, optimizer).fit(
        DataLoader((x, y), 16, shuffle=not fault), epochs=2
    )
    return error(net, x[::3], y[::3])


@planted("target-out-of-range")
def tanh_decoder_for_grey_levels(fault):
    x, _ = flat_digits()
    target = x * (255 if fault else 1)
    net = nn.Sequential(mlp(196, 32, 196), nn.Tanh())
    experiment(net, nn.L1Loss(), optim.Adam(net.parameters(), 0.01), x, target, 4)
    return error(net, x, target)


@planted("unscaled-input")
def years_and_square_feet(fault):
    x = np.c_[np.random.randint(1900, 2020, 500), np.random.uniform(400, 4000, 500)]
    y = ((x[:, :1] - 1960) / 50 + (x[:, 1:] - 2200) / 1500).astype("f")
    if not fault:
        x = (x - x.min(0)) / np.ptp(x, axis=0) - 0.5
    theta = {"w": ng.zeros(2, 1, requires_grad=True), "b": ng.zeros(1, requires_grad=True)}
    for _ in range(150):
        loss = (ng.tensor(x).matmul(theta["w"]) + theta["b"] - y).square().mean()
        for value, slope in zip(theta.values(), ng.grad(loss, list(theta.values())), strict=True):
            value.data = value.data - 0.2 * slope
    return error(lambda x: x @ theta["w"] + theta["b"], x, y)


@planted("learning-rate-high")
def hand_written_momentum_overshoots(fault):
    x, y = moons()
    net = mlp(2, 24, 24, 2, activation=nn.GELU)
    velocity = {p: ng.zeros_like(p) for p in net.parameters()}
    for xb, yb in batches(x, y, 150):
        ng.nll_loss(net(xb).log_softmax(-1), yb).backward()
        for p, v in velocity.items():
            v.mul_(0.9).add_(p.grad)
            p.data.add_(v, alpha=-(3 if fault else 0.05))
            p.grad.zero_()
    return error(net, x, y)


@planted("learning-rate-low")
def rate_typed_with_an_extra_minus_digit(fault):
    x, y = majority()
    net = nn.Sequential(nn.Embedding(3, 6), nn.Flatten(), nn.LayerNorm(42), mlp(42, 16, 3))
    optimizer = optim.AdamW(net.parameters(), lr=3e-33 if fault else 3e-3)
    experiment(net, nn.CrossEntropyLoss(label_smoothing=0.1), optimizer, x, y, 4)
    return error(net, x, y)


@planted("not-learning")
def labels_from_the_previous_batch(fault):
    x, y = rings(3000)
    net, previous = mlp(2, 32, 3), None
    optimizer = optim.Adam(net.parameters(), 0.02)
    for xb, yb in batches(x, y, 200, 30):
        labels, previous = previous if fault and previous is not None else yb, yb
        optimizer.zero_grad()
        ng.cross_entropy(net(xb), ng.one_hot(labels, 3).float()).backward()
        optimizer.step()
    return error(net, x, y)
