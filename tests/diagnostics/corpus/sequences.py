"""Faults in recurrent and attention networks."""

import numpy as np

import nanograd as ng
from nanograd.layer import (
    GRU,
    LSTM,
    RNN,
    Dense,
    Embedding,
    Layer,
    LayerNorm,
    MultiheadAttention,
)  # fmt: skip
from nanograd.optimizer import SGD, Adam
from tests.diagnostics.corpus import planted
from tests.diagnostics.corpus.common import batches, error, fit, majority, text, waves


class Reader(Layer):
    def __init__(self, recurrent, classes=3):
        self.recurrent, self.out = recurrent, Dense(recurrent.hidden_size, classes)

    def forward(self, x):
        return self.out(self.recurrent(x)[0][:, -1])


class Attender(Layer):
    def __init__(self, batch_first=True):
        self.embed, self.norm, self.out = Embedding(3, 16), LayerNorm(16), Dense(16, 3)
        self.attention = MultiheadAttention(16, 2, batch_first=batch_first)

    def forward(self, ids):
        h = self.embed(ids)
        return self.out(self.norm(h + self.attention(h, h, h)[0])[:, 0])


@planted("batch-mixing")
def lstm_without_batch_first(fault):
    x, y = waves()
    model = Reader(LSTM(1, 16, batch_first=not fault))
    fit(model, Adam(model.parameters(), lr=0.02), batches(x, y, 100))
    return error(model, x, y)


@planted("batch-mixing")
def attention_without_batch_first(fault):
    x, y = majority()
    model = Attender(batch_first=not fault)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 80))
    return error(model, x, y)


@planted("exploding-gradients")
def relu_recurrence_that_grows(fault):
    x, y = waves(length=20)
    model = Reader(RNN(1, 24, nonlinearity="relu", batch_first=True))
    model.recurrent.weight_hh_l0.data.normal_(0, 0.6 if fault else 0.2)
    fit(model, Adam(model.parameters(), lr=0.005), batches(x, y, 150))
    return error(model, x, y)


@planted("vanishing-gradients")
def cue_sixty_steps_back(fault):
    y = np.random.randint(2, size=2000)
    x = 0.3 * np.random.randn(2000, 60, 1)
    x[:, 0 if fault else -3, 0] = 4 * y - 2
    model = Reader(RNN(1, 12, batch_first=True), classes=2)
    fit(model, SGD(model.parameters(), lr=0.1), batches(x, y, 120))
    return error(model, x, y)


@planted("learning-rate-low")
def gru_with_a_tiny_adam_rate(fault):
    x, y = waves()
    model = Reader(GRU(1, 16, batch_first=True))
    fit(model, Adam(model.parameters(), lr=1e-6 if fault else 0.02), batches(x, y, 100))
    return error(model, x, y)


@planted("double-softmax")
def language_model_returns_probabilities(fault):
    x, y, size = text()
    embed, gru, out = Embedding(size, 12), GRU(12, 24, batch_first=True), Dense(24, size)

    def model(ids):
        scores = out(gru(embed(ids))[0])
        return scores.softmax(-1) if fault else scores

    optimizer = Adam([*embed.parameters(), *gru.parameters(), *out.parameters()], lr=0.02)
    for ids, following in batches(x, y, 50, 16):
        optimizer.zero_grad()
        ng.cross_entropy(model(ids).reshape(-1, size), following.reshape(-1)).backward()
        optimizer.step()
    return error(model, x, y)


@planted("non-finite")
def mask_that_hides_a_whole_row(fault):
    x, y, size = text(8)
    embed, qkv, out = Embedding(size, 16), Dense(16, 48), Dense(16, size)
    hidden = ng.ones(8, 8).triu(0 if fault else 1).bool()

    def model(ids):
        q, k, v = qkv(h := embed(ids)).chunk(3, -1)
        scores = (q @ k.transpose(1, 2) / 4).masked_fill(hidden, -ng.inf)
        return out(h + scores.softmax(-1) @ v)

    optimizer = Adam([*embed.parameters(), *qkv.parameters(), *out.parameters()], lr=0.02)
    fit(
        model, optimizer, batches(x, y, 80, 16), lambda s, t: ng.cross_entropy(s.transpose(1, 2), t)
    )
    return error(model, x, y)
