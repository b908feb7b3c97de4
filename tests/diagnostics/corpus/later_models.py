"""Written after the checks were finished: faults in models, in other people's styles."""

import functools

import numpy as np

import nanograd as ng
from nanograd import layer as nn
from nanograd import optimizer as optim
from tests.diagnostics.corpus import planted
from tests.diagnostics.corpus.common import blobs, digits, error, majority, text, transistor, waves
from tests.diagnostics.corpus.later_loops import spirals


def train(forward, optimizer, x, y, steps, loss_fn=ng.cross_entropy):
    inputs, targets, history = ng.tensor(x), ng.tensor(y), []
    while len(history) < steps:
        picked = ng.randint(0, len(inputs), (32,))
        history.append(loss_fn(forward(inputs[picked]), targets[picked]))
        history[-1].backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
    return error(forward, x, y)


class Block(nn.Layer):
    def __init__(self, width, split):
        super().__init__()
        self.qkv, self.mix, self.split = nn.Dense(width, 3 * width), nn.Dense(width, width), split
        self.norm = nn.RMSNorm(width)

    def forward(self, h):
        q, k, v = map(self.split, self.qkv(self.norm(h)).chunk(3, dim=-1))
        y = ng.scaled_dot_product_attention(q, k, v, is_causal=True)
        return h + self.mix(y.transpose(1, 2).reshape(h.shape))


def heads(x):
    return x.view(len(x), -1, 2, 8).transpose(1, 2)


@planted("batch-mixing")
def sequence_first_by_view(fault):
    x, y = waves(length=10)
    rnn, head = nn.GRU(1, 12), nn.Dense(12, 3)

    def forward(x):
        x = x.view(10, -1, 1) if fault else x.permute(1, 0, 2)
        return head(rnn(x)[1].squeeze(0))

    return train(forward, optim.Adam([*rnn.parameters(), *head.parameters()], 0.02), x, y, 100)


@planted("batch-mixing")
def pooling_weights_normalised_over_the_batch(fault):
    x, y = majority()
    table, gate, head = nn.Embedding(3, 8), nn.Dense(8, 1), nn.Dense(8, 3)

    def forward(ids):
        h = table(ids)
        return head((ng.softmax(gate(h), dim=0 if fault else 1) * h).sum(dim=1))

    parameters = nn.ModuleList([table, gate, head]).parameters()
    return train(forward, optim.Adam(parameters, 0.02), x, y, 120)


@planted("learning-rate-high")
def transformer_with_rmsprop_at_a_half(fault):
    x, y, size = text(8)
    net = nn.Sequential(nn.Embedding(size, 16), Block(16, heads), nn.Dense(16, size))
    optimizer = optim.RMSprop(net.parameters(), 0.5 if fault else 0.01)
    return train(
        net, optimizer, x, y, 80, lambda z, t: ng.cross_entropy(z.flatten(0, 1), t.flatten())
    )


@planted("no-nonlinearity")
def activations_forgotten_in_a_loop(fault):
    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.hidden = [nn.Dense(2, 32), nn.Dense(32, 32)]
            self.drop, self.last = nn.Dropout(0.05), nn.Dense(32, 2)

        def forward(self, x):
            for each in self.hidden:
                x = self.drop(each(x) if fault else ng.gelu(each(x)))
            return ng.log_softmax(self.last(x), dim=1)

    net = Net()
    return train(net, optim.Adam(net.parameters(), 0.02), *spirals(), 200, nn.NLLLoss())


@planted("symmetric-init")
def ones_for_weights_by_hand(fault):
    make = (lambda *shape: ng.ones(*shape) / 10) if fault else (lambda *shape: ng.randn(*shape) / 3)
    w = [make(*shape).requires_grad_() for shape in [(24, 2), (24, 24), (2, 24)]]
    b = [ng.zeros(len(each), requires_grad=True) for each in w]

    def forward(x):
        for i in range(2):
            x = ng.relu(x @ w[i].T + b[i])
        return x @ w[2].T + b[2]

    return train(forward, optim.Adam(w + b, 0.02), *spirals(), 250)


@planted("dead-units")
def filters_drawn_below_zero(fault):
    stem = nn.Conv2d(1, 8, 3, padding=1, bias=False)
    nn.init.uniform_(stem.weight, -0.5, 0.0 if fault else 0.5)
    net = nn.Sequential(stem, nn.ReLU(), nn.AvgPool2d(2), nn.Flatten(), nn.Dense(392, 10))
    return train(net, optim.Adam(net.parameters(), 0.01), *digits(), 80)


@planted("saturated-units")
def sigmoids_with_biases_of_twelve(fault):
    net = nn.Sequential(nn.Dense(4, 24, activation=nn.Sigmoid()), nn.Dense(24, 1))
    net[0].bias.data += 12 * fault
    optimizer = optim.SGD(net.parameters(), 0.03, momentum=0.9)
    return train(net, optimizer, *transistor(), 200, ng.mse_loss)


@planted("vanishing-gradients")
def twenty_layers_without_shortcuts(fault):
    stem, head = nn.Dense(8, 16), nn.Dense(16, 4)
    tower = nn.ModuleList([nn.Dense(16, 16, activation=ng.relu) for _ in range(20)])

    def forward(x):
        step = (lambda h, f: f(h)) if fault else (lambda h, f: h + 0.2 * f(h))
        return head(functools.reduce(step, tower, stem(x)))

    parameters = stem.parameters() + tower.parameters() + head.parameters()
    return train(forward, optim.SGD(parameters, 0.05), *blobs(), 120)


@planted("exploding-gradients")
def residual_convolutions_drawn_too_large(fault):
    convs = [nn.Conv1d(1 if i == 0 else 8, 8, 3, padding=1) for i in range(7)]
    head = nn.Dense(8, 3)
    for conv in convs:
        nn.init.normal_(conv.weight, std=1.0 if fault else 0.15)

    def forward(x):
        h = convs[0](x.transpose(1, 2))
        for conv in convs[1:]:
            h = h + conv(h.relu())
        return head(h.amax(-1))

    optimizer = optim.SGD(nn.ModuleList([*convs, head]).parameters(), 0.01, momentum=0.9)
    return train(forward, optimizer, *waves(), 150)


@planted("non-finite")
def gaussian_likelihood_with_a_raw_variance(fault):
    net = nn.Sequential(nn.Dense(4, 24), nn.Tanh(), nn.Dense(24, 2))

    def likelihood(_, y):
        mean, raw = outputs.pop().split(1, dim=1)
        variance = raw if fault else ng.softplus(raw) + 0.01
        return (variance.log() + (y - mean) ** 2 / variance).mean()

    def forward(x):
        outputs.append(net(x))
        return outputs[-1][:, :1]

    outputs = []
    return train(forward, optim.Adam(net.parameters(), 0.01), *transistor(), 120, likelihood)


@planted("double-softmax")
def probabilities_into_a_hand_written_loss(fault):
    def cross_entropy(scores, labels):
        return (ng.logsumexp(scores, 1) - scores[np.arange(len(labels)), labels]).mean()

    pool = nn.MaxPool2d(3)
    net = nn.Sequential(
        nn.Conv2d(1, 6, 3), nn.GroupNorm(2, 6), pool, nn.Flatten(), nn.Dense(96, 10)
    )

    def forward(x):
        return ng.softmax(net(x), dim=1) if fault else net(x)

    return train(forward, optim.SGD(net.parameters(), 0.1), *digits(), 120, cross_entropy)
