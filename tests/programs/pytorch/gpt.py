"""A small GPT with hand-written attention learns to write four digits backwards."""

import math

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DIGITS, WIDTH, HEADS, LENGTH = 6, 32, 4, 8


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.drop = nn.Dropout(0.05)
        self.register_buffer("seen", torch.tril(torch.ones(LENGTH, LENGTH)).view(1, 1, LENGTH, -1))

    def forward(self, x):
        B, T, C = x.size()
        q, k, v = (z.view(B, T, HEADS, -1).transpose(1, 2) for z in self.qkv(x).split(C, dim=2))
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.seen[:, :, :T, :T] == 0, float("-inf"))
        y = self.drop(F.softmax(scores, dim=-1)) @ v
        return self.out(y.transpose(1, 2).contiguous().view(B, T, C))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH) for _ in range(2)])
        self.attention = SelfAttention()
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x):
        x = x + self.attention(self.norms[0](x))
        return x + self.mlp(self.norms[1](x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.ModuleDict(
            {
                "tokens": nn.Embedding(DIGITS, WIDTH),
                "places": nn.Embedding(LENGTH, WIDTH),
                "blocks": nn.Sequential(*[Block() for _ in range(2)]),
                "norm": nn.LayerNorm(WIDTH),
            }
        )
        self.head = nn.Linear(WIDTH, DIGITS, bias=False)
        self.body.tokens.weight = self.head.weight
        self.apply(self.initialise)

    def initialise(self, module):
        if isinstance(module, (nn.Linear, nn.Embedding)):
            nn.init.normal_(module.weight, mean=0.0, std=0.1)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)

    def forward(self, ids):
        places = torch.arange(0, ids.size(1), dtype=torch.long, device=ids.device)
        x = self.body.tokens(ids) + self.body.places(places)
        return self.head(self.body.norm(self.body.blocks(x)))

    @torch.no_grad()
    def generate(self, ids, count):
        for _ in range(count):
            logits = self(ids[:, -LENGTH:])[:, -1, :] / 0.5
            best, _ = torch.topk(logits, 2)
            logits[logits < best[:, [-1]]] = -float("inf")
            ids = torch.cat((ids, torch.multinomial(F.softmax(logits, dim=-1), 1)), dim=1)
        return ids


model = GPT().to(device)
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.05},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = optim.AdamW(groups, lr=5e-3, betas=(0.9, 0.95))
for step in range(200):
    for group in optimizer.param_groups:
        group["lr"] = 5e-3 * min(1, (step + 1) / 20, (200 - step) / 50)
    digits = torch.randint(DIGITS, (32, 4), device=next(model.parameters()).device)
    text = torch.cat([digits, digits.flip(1)], dim=1)
    targets = text[:, 1:].clone()
    targets[:, :3] = -1  # the prompt is random, so it does not count
    logits = model(text[:, :-1])
    loss = F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=-1)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()

model.eval()
prompts = torch.randint(DIGITS, (200, 4))
answers = model.generate(prompts, 4)[:, 4:]
accuracy = (answers == prompts.flip(1)).all(dim=1).float().mean().item()
print(f"loss {loss.item():.4f}, {accuracy:.0%} reversed")
