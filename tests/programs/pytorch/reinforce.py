"""REINFORCE learns to walk along a corridor to a goal that lies at either end."""

import random

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch.distributions import Categorical

random.seed(0)
torch.manual_seed(0)


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.actions = nn.Linear(2, 16), nn.Linear(16, 2)
        self.log_probs, self.rewards = [], []

    def forward(self, x):
        return F.softmax(self.actions(F.relu(self.hidden(x))), dim=1)


policy = Policy()
optimizer = optim.Adam(policy.parameters(), lr=0.03)


def play():
    position, goal = 0, random.choice([-3, 3])
    for step in range(1, 21):
        state = torch.from_numpy(np.array([position / 3, goal / 3])).float().unsqueeze(0)
        choice = Categorical(policy(state))
        action = choice.sample()
        position = max(-3, min(3, position + 2 * action.item() - 1))
        policy.log_probs.append(choice.log_prob(action))
        policy.rewards.append(1.0 if position == goal else -0.1)
        if position == goal:
            return step
    return 20


lengths = []
for _ in range(40):
    returns = []
    for _ in range(4):
        lengths.append(play())
        future, episode = 0.0, []
        for reward in reversed(policy.rewards):
            future = reward + 0.95 * future
            episode.insert(0, future)
        returns += episode
        del policy.rewards[:]
    returns = torch.FloatTensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + 1e-8)
    losses = [-log_prob * R for log_prob, R in zip(policy.log_probs, returns, strict=True)]
    optimizer.zero_grad()
    torch.cat(losses).sum().backward()
    optimizer.step()
    del policy.log_probs[:]

steps_to_goal = np.mean(lengths[-40:])
print(f"steps to the goal: from {np.mean(lengths[:8]):.1f} to {steps_to_goal:.1f}")
