"""Predict the next letter of made-up words, with hand-made weights, batch norm and updates."""

import random

import torch
import torch.nn.functional as F

# The second syllable repeats the first one's vowel, which lies two letters back.
random.seed(0)
words = []
for _ in range(600):
    vowel = random.choice("aeiou")
    words.append(random.choice("bdkm") + vowel + random.choice("lnrs") + vowel)
letters = ["."] + sorted(set("".join(words)))
number = {letter: i for i, letter in enumerate(letters)}

contexts, following = [], []
for word in words:
    context = [0, 0, 0]
    for letter in word + ".":
        contexts.append(context)
        following.append(number[letter])
        context = context[1:] + [number[letter]]
X, Y = torch.tensor(contexts), torch.tensor(following)

g = torch.Generator().manual_seed(1)
table = torch.randn((len(letters), 6), generator=g)
W1 = torch.randn((18, 48), generator=g) * (5 / 3) / 18**0.5
W2 = torch.randn((48, len(letters)), generator=g) * 0.01
b2 = torch.zeros(len(letters))
gain, shift = torch.ones((1, 48)), torch.zeros((1, 48))
running_mean, running_std = torch.zeros((1, 48)), torch.ones((1, 48))
parameters = [table, W1, W2, b2, gain, shift]
for p in parameters:
    p.requires_grad = True

for step in range(500):
    batch = torch.randint(0, X.shape[0], (64,), generator=g)
    embedded = table[X[batch]]
    before = embedded.view(embedded.shape[0], -1) @ W1
    mean, std = before.mean(0, keepdim=True), before.std(0, keepdim=True)
    hidden = torch.tanh(gain * (before - mean) / std + shift)
    with torch.no_grad():
        running_mean = 0.95 * running_mean + 0.05 * mean
        running_std = 0.95 * running_std + 0.05 * std
    loss = F.cross_entropy(hidden @ W2 + b2, Y[batch])

    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -(0.5 if step < 400 else 0.05) * p.grad


@torch.no_grad()
def scores(x):
    before = table[x].view(len(x), -1) @ W1
    return torch.tanh(gain * (before - running_mean) / running_std + shift) @ W2 + b2


final_loss = F.cross_entropy(scores(X), Y).item()
samples = []
for _ in range(40):
    context, word = [0, 0, 0], ""
    while not word.endswith(".") and len(word) < 10:
        probabilities = F.softmax(scores(torch.tensor([context])), dim=1)
        i = torch.multinomial(probabilities, num_samples=1, generator=g).item()
        context, word = context[1:] + [i], word + letters[i]
    samples.append(word)
print(f"loss {final_loss:.3f}:", *samples[:8])
