"""Healthy programs that resemble broken ones. The doctor must have nothing to say."""

import copy

import numpy as np

import nanograd as ng
from nanograd.layer import (
    LSTM,
    BatchNorm1d,
    Dense,
    Dropout,
    Embedding,
    Flatten,
    LogSoftmax,
    ReLU,
    Sequential,
    Tanh,
)  # fmt: skip
from nanograd.optimizer import SGD, Adam, CosineDecay
from tests.diagnostics.corpus import healthy
from tests.diagnostics.corpus.by_hand import descend, weights
from tests.diagnostics.corpus.common import (
    batches,
    blobs,
    error,
    fit,
    flat_digits,
    majority,
    mlp,
    moons,
    rings,
    surface,
    text,
    waves,
)  # fmt: skip


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


@healthy
def gradient_accumulation():
    model = mlp(196, 32, 10)
    optimizer = Adam(model.parameters(), lr=0.01)
    for i, (x, y) in enumerate(batches(*flat_digits(), 165, 8), 1):
        (ng.cross_entropy(model(x), y) / 8).backward()
        if i % 8 == 0:
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)


@healthy
def gradients_clipped_one_example_at_a_time():
    model = mlp(8, 16, 4)
    optimizer = SGD(model.parameters(), lr=0.05)
    for x, y in batches(*blobs(), 15, 8):
        totals = [0] * 4
        for i in range(len(x)):
            optimizer.zero_grad()
            ng.cross_entropy(model(x[i]), y[i]).backward()
            ng.diagnostics.clip_gradients(model, 1)
            totals = [total + p.grad for total, p in zip(totals, model.parameters(), strict=True)]
        for p, total in zip(model.parameters(), totals, strict=True):
            p.grad = total
        optimizer.step()


@healthy
def hand_written_adam():
    model = mlp(2, 32, 3)
    moments = [[0, 0] for _ in model.parameters()]
    for t, (x, y) in enumerate(batches(*rings(), 60), 1):
        ng.cross_entropy(model(x), y).backward()
        for p, m in zip(model.parameters(), moments, strict=True):
            m[:] = 0.9 * m[0] + 0.1 * p.grad, 0.99 * m[1] + 0.01 * p.grad**2
            p.data = p.data - 0.02 * m[0] / (1 - 0.9**t) / ((m[1] / (1 - 0.99**t)).sqrt() + 1e-8)
            p.grad.data.zero_()


@healthy
def frozen_trunk():
    trunk = Sequential(Dense(196, 64), BatchNorm1d(64), ReLU()).requires_grad_(False).eval()
    model = Sequential(trunk, Dense(64, 10))
    fit(model, Adam(model.parameters(), lr=0.03), batches(*flat_digits(), 80))


@healthy
def trunk_under_no_grad():
    trunk, head = mlp(8, 32, 32), Dense(32, 4)
    optimizer = Adam(head.parameters(), lr=0.03)
    for x, y in batches(*blobs(), 40):
        with ng.no_grad():
            features = trunk(x)
        step(optimizer, ng.cross_entropy(head(features), y))


@healthy
def pretrained_trunk_left_out_of_the_optimizer():
    x, y = flat_digits()
    model = mlp(196, 32, 10)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 60))
    tuned = Sequential(copy.deepcopy(model[0]), ReLU(), Dense(32, 2))
    fit(tuned, Adam(tuned[2].parameters(), lr=0.01), batches(x, y % 2, 40))


@healthy
def two_optimizers():
    body, head = mlp(2, 32, 16), Dense(16, 3)
    optimizers = Adam(body.parameters(), lr=0.02), SGD(head.parameters(), lr=0.1)
    for x, y in batches(*rings(), 80):
        ng.cross_entropy(head(body(x).relu()), y).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


@healthy
def converged_on_noisy_labels():
    x, y = blobs(3000)
    y = np.where(np.random.rand(len(y)) < 0.5, np.random.randint(4, size=len(y)), y)
    model = mlp(8, 16, 4)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 100))
    optimizer = SGD(model.parameters(), lr=1e-5)
    for xb, yb in batches(x, y, 100):
        step(optimizer, ng.cross_entropy(model(xb), yb))


@healthy
def unfinished_warm_up():
    model = mlp(196, 32, 10)
    optimizer = SGD(model.parameters(), lr=0.1)
    schedule = CosineDecay(optimizer, 50_000, warmup_steps=5000)
    for batch in batches(*flat_digits(), 70):
        fit(model, optimizer, [batch])
        schedule.step()


@healthy
def short_and_slow():
    model = mlp(196, 32, 32, 10)
    fit(model, SGD(model.parameters(), lr=0.01), batches(*flat_digits(), 30))


@healthy
def log_softmax_before_cross_entropy():
    model = Sequential(mlp(8, 16, 4), LogSoftmax(1))
    fit(model, SGD(model.parameters(), lr=0.1), batches(*blobs(), 40))


@healthy
def bias_before_batch_norm_on_raw_inputs():
    x, y = rings()
    model = Sequential(Dense(2, 32), BatchNorm1d(32), ReLU(), Dense(32, 3))
    fit(model, Adam(model.parameters(), lr=0.02), batches(100 * x, y, 100))


@healthy
def zero_initialised_head():
    model = mlp(196, 32, 32, 10)
    for parameter in model[-1].parameters():
        parameter.data.zero_()
    fit(model, SGD(model.parameters(), lr=0.3), batches(*flat_digits(), 80))


@healthy
def sparse_relus():
    model = mlp(4, 64, 64, 64, 1)
    for layer in model[:-1:2]:
        layer.bias.data.fill_(-0.1)
    fit(model, Adam(model.parameters(), lr=0.02), batches(*surface(), 100), ng.mse_loss)


@healthy
def large_token_ids():
    x, y = majority()
    model = Sequential(Embedding(3000, 4), Flatten(), mlp(28, 16, 3))
    fit(model, Adam(model.parameters(), lr=0.01), batches(x * 1400, y, 40))


@healthy
def causal_transformer():
    x, y, size = text(8)
    embed, attention = Embedding(size, 16), ng.layer.MultiheadAttention(16, 2, batch_first=True)
    out, mask = Dense(16, size), ng.full((8, 8), -ng.inf).triu(1)
    optimizer = Adam([*embed.parameters(), *attention.parameters(), *out.parameters()], lr=0.01)
    for ids, following in batches(x, y, 50, 8):
        h = embed(ids)
        scores = out(h + attention(h, h, h, attn_mask=mask)[0])
        step(optimizer, ng.cross_entropy(scores.flatten(0, 1), following.flatten()))


@healthy
def validation_passes():
    x, y = flat_digits()
    model = Sequential(Dense(196, 32), BatchNorm1d(32), ReLU(), Dropout(0.2), Dense(32, 10))
    optimizer = Adam(model.parameters(), lr=0.01)
    model(x[:8])
    for _ in range(4):
        fit(model.train(), optimizer, batches(x, y, 15))
        error(model, x, y)
        ng.cross_entropy(model(x[:100]), y[:100]).item()  # tracked, and never differentiated


@healthy
def monte_carlo_dropout():
    x, y = surface()
    model = Sequential(Dense(4, 32), ReLU(), Dropout(0.1), Dense(32, 1))
    fit(model, Adam(model.parameters(), lr=0.02), batches(x, y, 80), ng.mse_loss)
    with ng.no_grad():
        ng.stack([model(x) for _ in range(10)]).std(0)


@healthy
def hand_written_batch_norm():
    w1, b1, w2, b2 = parameters = weights(2, 32, 3)
    gain, running = ng.ones(32, requires_grad=True), ng.zeros(32)
    for x, y in batches(*rings(), 120):
        h = x @ w1
        mean = h.mean(0, keepdim=True)
        running = 0.9 * running + 0.1 * mean.detach()
        h = gain * (h - mean) / (h.var(0, keepdim=True) + 1e-5).sqrt() + b1
        ng.cross_entropy(h.relu() @ w2 + b2, y).backward()
        descend([*parameters, gain], 0.3)


@healthy
def gan():
    maker = Sequential(Dense(4, 16), BatchNorm1d(16), ReLU(), Dense(16, 2))
    judge = mlp(2, 16, 1, activation=ng.layer.LeakyReLU)
    making, judging = Adam(maker.parameters(), lr=2e-3), Adam(judge.parameters(), lr=2e-3)
    loss, real, fake = ng.binary_cross_entropy_with_logits, ng.ones(32, 1), ng.zeros(32, 1)
    for x, _ in batches(*moons(), 150):
        made = maker(ng.randn(32, 4))
        judging.zero_grad()
        loss(judge(x), real).backward()
        loss(judge(made.detach()), fake).backward()
        judging.step()
        step(making, loss(judge(made), real))
    with ng.no_grad():
        maker(ng.randn(100, 4))


@healthy
def wasserstein_gan():
    maker, critic = mlp(4, 16, 2), mlp(2, 16, 1)
    making, judging = Adam(maker.parameters(), lr=1e-3), Adam(critic.parameters(), lr=1e-3)
    for i, (x, _) in enumerate(batches(*moons(), 150)):
        step(judging, critic(maker(ng.randn(32, 4))).mean() - critic(x).mean())
        for p in critic.parameters():
            p.data.clamp_(-0.1, 0.1)
        if i % 5 == 4:
            step(making, -critic(maker(ng.randn(32, 4))).mean())


@healthy
def noisy_reinforce():
    policy = mlp(8, 16, 4, activation=Tanh)
    optimizer = Adam(policy.parameters(), lr=1e-3)
    for x, best in batches(*blobs(), 150, 8):
        choice = ng.distributions.Categorical(policy(x).softmax(-1))
        action = choice.sample()
        reward = (action == best).float() + 2 * ng.randn(len(x))
        step(optimizer, -(choice.log_prob(action) * reward).mean())


@healthy
def q_learning_with_a_target_network():
    q = mlp(4, 16, 2)
    target, optimizer = copy.deepcopy(q), Adam(q.parameters(), lr=3e-3)
    for i in range(150):
        state, action = ng.randn(32, 4), ng.randint(2, (32, 1))
        goal = 1 + ng.randn(32) + 0.95 * target(state + 0.1).max(1).values.detach()
        step(optimizer, ng.smooth_l1_loss(q(state).gather(1, action).squeeze(1), goal))
        if i % 10 == 0:
            target.load_state_dict(q.state_dict())


@healthy
def truncated_backpropagation_time_first():
    series = ng.tensor(np.sin(0.3 * np.arange(801)[:, None] + np.arange(8)))[..., None]
    lstm, out, state = LSTM(1, 12), Dense(12, 1), None
    optimizer = Adam(lstm.parameters() + out.parameters(), lr=0.02)
    for t in range(0, 800, 8):
        h, state = lstm(series[t : t + 8], state)
        state = tuple(each.detach() for each in state)
        step(optimizer, ng.mse_loss(out(h), series[t + 1 : t + 9]))


@healthy
def one_sequence_at_a_time():
    x, y = waves()
    gru, out = ng.layer.GRU(1, 12), Dense(12, 3)
    optimizer = Adam(gru.parameters() + out.parameters(), lr=0.01)
    for sequence, label in zip(x[:150], y, strict=False):
        step(optimizer, ng.cross_entropy(out(gru(ng.tensor(sequence))[0]), np.full(12, label)))


@healthy
def differential_equation():
    model, x = mlp(1, 16, 1, activation=Tanh), ng.linspace(0, 2, 20)[:, None].requires_grad_()
    optimizer = Adam(model.parameters(), lr=0.02)
    for _ in range(80):
        u = model(x)
        (slope,) = ng.grad(u.sum(), x, create_graph=True)
        step(optimizer, ((slope + u) ** 2).mean() + (u[0, 0] - 1) ** 2)


@healthy
def pairs_on_purpose():
    x, y = surface()
    model = mlp(4, 16, 1)
    optimizer = Adam(model.parameters(), lr=0.01)
    for xb, yb in batches(x, y, 60):
        scores = model(xb)
        step(optimizer, ng.softplus(-(scores - scores.squeeze(1)) * (yb - yb.T).sign()).mean())


@healthy
def linear_autoencoder():
    x, _ = flat_digits()
    model = Sequential(Dense(196, 8), Dense(8, 196))
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, x, 80), ng.mse_loss)


@healthy
def variational_autoencoder():
    encoder, decoder = mlp(196, 32, 8), mlp(4, 32, 196)
    optimizer = Adam(encoder.parameters() + decoder.parameters(), lr=3e-3)
    for x, _ in batches(*flat_digits(), 150):
        mean, log_var = encoder(x).chunk(2, 1)
        scores = decoder(mean + ng.randn_like(mean) * (log_var / 2).exp())
        divergence = (mean**2 + log_var.exp() - log_var - 1).sum() / 2
        step(
            optimizer, ng.binary_cross_entropy_with_logits(scores, x, reduction="sum") + divergence
        )


@healthy
def graph_convolution():
    x, y = blobs(60)
    linked = (y[:, None] == y) * (np.random.rand(60, 60) < 0.3) + np.eye(60)
    average, x = ng.tensor(linked / linked.sum(1, keepdims=True)), ng.tensor(x, requires_grad=True)
    first, second = Dense(8, 8), Dense(8, 4)
    optimizer = Adam(first.parameters() + second.parameters(), lr=0.02)
    for _ in range(40):
        step(optimizer, ng.cross_entropy(second(average @ first(x).relu()), y))


@healthy
def adversarial_examples():
    x, y = blobs()
    model = mlp(8, 16, 4)
    for xb, yb in batches(x, y, 15):
        ng.cross_entropy(model(xb.requires_grad_()), yb).backward()
        model(xb + 0.1 * xb.grad.sign())


@healthy
def six_examples_in_a_fixed_order():
    x = [[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    model = mlp(4, 16, 8, 1)
    examples = list(zip(ng.tensor(x), ng.tensor([[0.0], [1], [1], [0], [2], [3]]), strict=True))
    fit(model, Adam(model.parameters(), lr=0.01), examples * 30, ng.mse_loss)


@healthy
def a_valley_with_no_data():
    point = ng.tensor([-1.2, 1.0], requires_grad=True)
    for _ in range(200):
        ((1 - point[0]) ** 2 + 100 * (point[1] - point[0] ** 2) ** 2).backward()
        descend([point], 1e-3)


@healthy
def binary_cross_entropy_with_the_signs_inside():
    model = mlp(2, 16, 1)
    optimizer = SGD(model.parameters(), lr=0.3)
    for x, y in batches(*moons(), 40):
        p, t = model(x).sigmoid().squeeze(1), y.float()
        step(optimizer, (-t * p.log() - (1 - t) * (1 - p).log()).mean())


@healthy
def low_rank_adapter():
    base, down, up = Dense(8, 4).requires_grad_(False), Dense(8, 2, False), Dense(2, 4, False)
    up.weight.data.zero_()
    optimizer = Adam(down.parameters() + up.parameters(), lr=0.02)
    for x, y in batches(*blobs(), 40):
        step(optimizer, ng.cross_entropy(base(x) + up(down(x)), y))


@healthy
def attention_over_time_along_dim_zero():
    gru, score, out = ng.layer.GRU(1, 8), Dense(8, 1), Dense(8, 3)
    optimizer = Adam(gru.parameters() + score.parameters() + out.parameters(), lr=0.02)
    for x, y in batches(*waves(), 40):
        states = gru(x.transpose(0, 1))[0]
        step(optimizer, ng.cross_entropy(out((score(states).softmax(0) * states).sum(0)), y))
