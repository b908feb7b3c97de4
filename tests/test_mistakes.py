"""Common mistakes. Each error shows the values, the layer if there is one, and the repair."""

import pytest

import nanograd as ng

SETUP = """
import nanograd as ng
from nanograd.layer import *
from nanograd.models import LeNet
from nanograd.optimizer import SGD
mlp = Sequential(Dense(784, 32, name="hidden"), ReLU(), Dense(32, 10))
w, scores = ng.ones(3, requires_grad=True), ng.ones(3, 4)
"""

MISTAKES = {
    "Sequential(Dense(4, 8), ReLU(), Dense(6, 2))(ng.ones(5, 4))":
        ["(5, 8)", "layer '2', Dense(6, 2)", "in_features=8"],
    "mlp(ng.ones(5, 1, 28, 28))": ["(5, 1, 28, 28)", "layer 'hidden'", "Flatten()"],
    "LeNet()(ng.ones(5, 28, 28))": ["(5, 28, 28)", "layer 'conv1'", "x.unsqueeze(1)"],
    "LeNet()(ng.ones(1, 28, 28))": ["(16, 25)", "layer 'dense1'", "x.unsqueeze(0)"],
    "LeNet()(ng.ones(5, 1, 8, 8))": ["(5, 6, 4, 4)", "layer 'conv2'", "Add padding"],
    "Conv2d(3, 4, 3)(ng.ones(5, 32, 32, 3))": ["(5, 32, 32, 3)", "Conv2d(3, 4", "movedim(-1, -3)"],
    "BatchNorm1d(3)(ng.ones(1, 3))": ["(1, 3)", "BatchNorm1d(3)", "model.eval()"],
    "BatchNorm2d(4)(scores)": ["(3, 4)", "BatchNorm2d(4)", "Use BatchNorm1d"],
    "Embedding(5, 2)([1, 5])": ["id 5", "0 to 4", "Embedding(5, 2)", "num_embeddings"],
    "Sequential(GRU(3, 4), Dense(4, 2))(ng.ones(1, 2, 3))":
        ["(1, 2, 4)", "layer '1'", "output, _ = lstm(x)"],
    "CrossEntropyLoss()(scores, [0.0, 1.0, 2.0])": ["float32", "CrossEntropyLoss", ".long()"],
    "ng.cross_entropy(scores, [1, 2, 4])": ["label 4", "0 to 3", "count labels from 0"],
    "ng.cross_entropy(scores, [[0], [1], [2]])": ["(3, 4)", "(3, 1)", "squeeze(-1)"],
    "ng.cross_entropy(ng.ones(3, 1), [0, 1, 0])": ["(3, 1)", "binary_cross_entropy_with_logits"],
    "MSELoss()(ng.ones(3, 1), w)": ["(3, 1)", "(3,)", "MSELoss", "targets.reshape(3, 1)"],
    "BCELoss()([2.5], [1])": ["2.5", "BCELoss", "with_logits"],
    "MSELoss(w, w)": ["(3,)", "layer = MSELoss()"],
    "ReLU(w)": ["(3,)", "layer = ReLU()"],
    "(2 * w).backward()": ["(3,)", "loss.mean().backward()"],
    "loss = w.sum(); loss.backward(); loss.backward()": ["Sum", ".detach()", "retain_graph=True"],
    "ng.tensor(w.sum().item()).backward()": ["not tracked", ".item()", "Compute the loss from"],
    "w -= 0.1": ["(3,)", "with ng.no_grad():"],
    "w - w.grad": ["None", "until backward()"],
    "ng.tensor([1, 2], requires_grad=True)": ["int64", "1.0"],
    "scores @ scores": ["(3, 4) and (3, 4)", "a @ b.mT"],
    "(w > 0) @ (w > 0)": ["booleans", ".float()"],
    "scores + w": ["(3, 4) and (3,)", "unsqueeze"],
    "scores.view(5, -1)": ["(3, 4)", "12 elements", "reshape(3, -1)"],
    "scores.item()": ["(3, 4)", ".tolist()"],
    "SGD(ReLU().parameters(), lr=0.1)": ["empty list", "Parameter("],
    "SGD(mlp, lr=0.1)": ["Sequential", "model.parameters()"],
    "SGD([0.01 * w], lr=0.1)": ["(3,)", "Mul", "requires_grad_()"],
    "Sequential(Dense(2, 2), ReLU)": ["ReLU() with its brackets"],
    "Sequential([Dense(2, 2), ReLU()])": ["Dense(2, 2)", "Sequential(*layers)"],
    "Dense(784 / 2, 10)": ["392.0", "//"],
    "Dropout(20)": ["p=20", "0.2"],
    "mlp[2].bias = ng.zeros(10)": ["Dense.bias", "layer.bias.data = "],
    "mlp.load_state_dict(LeNet().state_dict())": ["0.weight", "(6, 1, 5, 5)", "Build the model"],
    "mlp.to('cuda')": ['"cuda"', 'Use "cpu"'],
    "class Net(Layer):\n  def foward(self, x): return x\nNet()(w)": ["Net", "spelling"],
    "class Net(Layer):\n  def forward(self, x): x + 1\nMSELoss()(Net()(w), w)": ["None", "return"],
    "from nanograd.layer import Linear": ["Linear", "Dense(in_features, out_features)"],
    "ng.layer.Linear(2, 3)": ["Linear", "Dense(in_features, out_features)"],
    "class Net(ng.layer.Module): pass": ["Module", "class Net(Layer)"],
    "ng.layer.Conv2D(1, 2, 3)": ["Conv2D", "Conv2d"],
    "from nanograd.optimizer import StepLR": ["StepLR", "optimizer.lr_scheduler"],
    "ng.nn": ["no nn", "nanograd.layer"],
    "from nanograd import optim": ["no optim", "nanograd.optimizer"],
    "ng.randon(3)": ["randon", "randn?"],
    "from nanograd.autograd import Variable": ["Variable", "requires_grad_()"],
}  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_error_teaches(mistake):
    variables = {}
    exec(SETUP, variables)
    with pytest.raises(Exception) as caught:
        exec(mistake, variables)
    assert [part for part in MISTAKES[mistake] if part not in str(caught.value)] == []


def test_hasattr_is_false_for_a_renamed_name():
    assert not hasattr(ng.layer, "Linear")


@pytest.mark.parametrize(
    ("shape", "repair"),
    [((3, 4), "come first"), ((3,), "row of scores"), ((3, 1), "row of scores")],
)
def test_labels_in_the_place_of_scores(shape, repair):
    with pytest.raises(ng.ShapeError, match=repair):
        ng.cross_entropy(ng.tensor([1, 0, 2]), ng.zeros(shape, dtype=ng.int64))


@pytest.mark.parametrize("use", [ng.tensor, ng.ones(2).add, ng.ones(2).add_])
def test_a_list_that_contains_itself(use):
    endless = []
    endless += [endless, endless]
    with pytest.raises(ng.ShapeError, match="contain itself"):
        use(endless)
