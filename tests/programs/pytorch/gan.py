"""A convolutional GAN learns to draw one bright blob somewhere in an 8 x 8 image."""

import torch
import torch.nn as nn
import torch.optim as optim

torch.manual_seed(0)
NOISE, BATCH = 8, 32


def blobs(count):
    row, column = 2 + 3 * torch.rand(2, count, 1, 1, 1)
    i, j = torch.meshgrid(torch.arange(8.0), torch.arange(8.0), indexing="ij")
    return 1.8 * torch.exp(-((i - row) ** 2 + (j - column) ** 2) / 4) - 0.9


def initialise(module):
    kind = module.__class__.__name__
    if kind.find("Conv") != -1:
        nn.init.normal_(module.weight.data, 0.0, 0.02)
    elif kind.find("BatchNorm") != -1:
        module.weight.data.normal_(1.0, 0.02)
        module.bias.data.fill_(0)


generator = nn.Sequential(
    nn.ConvTranspose2d(NOISE, 16, 2, 1, 0, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 16, 4, 2, 1, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.Upsample(scale_factor=2),
    nn.Conv2d(16, 1, 3, padding=1),
    nn.Tanh(),
).apply(initialise)
critic = nn.Sequential(
    nn.Conv2d(1, 16, 4, 2, 1, bias=False),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(16, 16, 4, 2, 1, bias=False),
    nn.BatchNorm2d(16),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(16, 1, 2, 1, 0, bias=False),
    nn.Sigmoid(),
).apply(initialise)
criterion = nn.BCELoss()
generator_optimizer = optim.Adam(generator.parameters(), lr=2e-3, betas=(0.5, 0.999))
critic_optimizer = optim.Adam(critic.parameters(), lr=2e-3, betas=(0.5, 0.999))


def judge():
    """The mean squared distance from a drawing to the nearest real one, and their variety."""
    with torch.no_grad():
        drawings, real = generator(torch.randn(64, NOISE, 1, 1)).flatten(1), blobs(200).flatten(1)
        nearest = torch.cdist(drawings, real).min(dim=1).values
        return (nearest**2).mean().item() / 64, (drawings.std(0).mean() / real.std(0).mean()).item()


first_error, _ = judge()
for _ in range(250):
    critic.zero_grad()
    label = torch.full((BATCH,), 1.0, dtype=torch.float)
    criterion(critic(blobs(BATCH)).view(-1), label).backward()
    fake = generator(torch.randn(BATCH, NOISE, 1, 1))
    label.fill_(0.0)
    criterion(critic(fake.detach()).view(-1), label).backward()
    critic_optimizer.step()

    generator.zero_grad()
    label.fill_(1.0)
    criterion(critic(fake).view(-1), label).backward()
    generator_optimizer.step()

error, variety = judge()
print(f"error from {first_error:.3f} to {error:.3f}, variety {variety:.2f}")
