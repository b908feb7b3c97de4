"""An LSTM reads a sequence of tokens and says whether the first marker came before the second."""

import torch
import torch.nn as nn
import torch.optim as optim
from torch.utils.data import DataLoader, TensorDataset, random_split

torch.manual_seed(0)
COUNT, LENGTH = 1200, 12
tokens = torch.randint(3, 10, (COUNT, LENGTH))
places = torch.stack([torch.randperm(LENGTH)[:2] for _ in range(COUNT)])
tokens[torch.arange(COUNT), places[:, 0]] = 1
tokens[torch.arange(COUNT), places[:, 1]] = 2
labels = (places[:, 0] < places[:, 1]).long()
train, test = random_split(TensorDataset(tokens, labels), [960, 240])


class Classifier(nn.Module):
    def __init__(self, hidden=24, layers=2):
        super().__init__()
        self.hidden, self.layers = hidden, layers
        self.embedding = nn.Embedding(10, 8, padding_idx=0)
        self.lstm = nn.LSTM(8, hidden, num_layers=layers, batch_first=True, dropout=0.1)
        self.fc = nn.Linear(hidden, 2)
        for name, parameter in self.lstm.named_parameters():
            if "weight_hh" in name:
                nn.init.orthogonal_(parameter)
            elif "bias_ih" in name:
                parameter.data[hidden : 2 * hidden] = 1.0  # remember by default

    def forward(self, x):
        zeros = next(self.parameters()).new_zeros(self.layers, x.size(0), self.hidden)
        output, (h, c) = self.lstm(self.embedding(x), (zeros, zeros.clone()))
        return self.fc(output[:, -1, :])


model, criterion = Classifier(), nn.CrossEntropyLoss()
optimizer = optim.Adam(model.parameters(), lr=0.01)
for epoch in range(5):
    model.train()
    total = 0.0
    for x, y in DataLoader(train, batch_size=32, shuffle=True):
        model.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        for parameter in model.parameters():
            parameter.grad.data.clamp_(-1, 1)
        optimizer.step()
        total += loss.item() * len(x)
    print(f"epoch {epoch}: loss {total / len(train):.4f}")

model.eval()
correct = 0
with torch.no_grad():
    for x, y in DataLoader(test, batch_size=100):
        _, predicted = torch.max(model(x).data, 1)
        correct += predicted.eq(y.view_as(predicted)).sum().item()
accuracy = correct / len(test)
