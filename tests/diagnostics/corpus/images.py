"""Faults in convolutional networks."""

import numpy as np

import nanograd as ng
from nanograd.layer import (
    BatchNorm2d,
    Conv2d,
    Dense,
    Dropout,
    Flatten,
    Layer,
    MaxPool2d,
    ReLU,
    Sequential,
)  # fmt: skip
from nanograd.optimizer import SGD, Adam
from tests.diagnostics.corpus import planted
from tests.diagnostics.corpus.common import batches, digits, error, fit


def convnet(*extra):
    return Sequential(Conv2d(1, 8, 3), *extra, ReLU(), MaxPool2d(2), Flatten(), Dense(288, 10))


@planted("unshuffled-data")
def digits_sorted_by_label(fault):
    x, y = digits(3000)
    order = np.argsort(y)
    model = convnet()
    optimizer = SGD(model.parameters(), lr=0.2)
    fit(model, optimizer, batches(x[order], y[order], 94, shuffle=not fault))
    return error(model, x, y)


@planted("unscaled-input")
def pixels_up_to_255(fault):
    x, y = digits()
    x = x * 255 if fault else x
    model = convnet()
    fit(model, SGD(model.parameters(), lr=0.05, momentum=0.9), batches(x, y, 80))
    return error(model, x, y)


@planted("wrong-mode")
def left_in_eval_mode(fault):
    x, y = digits()
    model = convnet(BatchNorm2d(8), Dropout(0.1))
    optimizer = SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _ in range(4):
        error(model, x, y)
        if not fault:
            model.train()
        fit(model, optimizer, batches(x, y, 15))
    return error(model, x, y)


@planted("parameter-not-optimized")
def head_replaced_late(fault):
    x, y = digits()
    body, head = Sequential(Conv2d(1, 4, 5, stride=3), ReLU(), Flatten()), Dense(64, 10)
    parameters = body.parameters() + ([] if fault else head.parameters())
    model = Sequential(body, head)
    fit(model, Adam(parameters, lr=0.01), batches(x, y, 100))
    return error(model, x, y)


@planted("batch-mixing")
def flattened_with_the_batch_last(fault):
    class Net(Layer):
        def __init__(self):
            self.conv, self.out = Conv2d(1, 4, 3, stride=2), Dense(144, 10)

        def forward(self, x):
            h = self.conv(x).relu()
            return self.out(h.view(144, -1).T if fault else h.view(-1, 144))

    x, y = digits()
    model = Net()
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 80))
    return error(model, x, y)


@planted("learning-rate-high")
def lenet_at_ten(fault):
    x, y = digits(1000, 28)
    model = ng.models.LeNet()
    fit(model, SGD(model.parameters(), lr=10 if fault else 0.2), batches(x, y, 60))
    return error(model, x, y)


@planted("symmetric-init")
def filters_of_zeros(fault):
    x, y = digits()
    model = convnet()
    if fault:
        ng.layer.init.zeros_(model[0].weight)
        ng.layer.init.zeros_(model[0].bias)
    fit(model, Adam(model.parameters(), lr=0.01), batches(x, y, 50))
    return error(model, x, y)


@planted("vanishing-gradients")
def filters_drawn_too_small(fault):
    x, y = digits()
    convs = [Conv2d(1 if i == 0 else 6, 6, 3, activation=ReLU()) for i in range(4)]
    model = Sequential(*convs, Flatten(), Dense(216, 10))
    for conv in convs:
        conv.weight.data.normal_(0, 0.01 if fault else 0.2)
        conv.bias.data.zero_()
    fit(model, SGD(model.parameters(), lr=0.1), batches(x, y, 100))
    return error(model, x, y)
