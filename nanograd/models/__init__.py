"""Small, complete models to train and to read."""

from nanograd.models.gpt import GPT
from nanograd.models.lenet import LeNet
from nanograd.models.opnet import OpNet

__all__ = [
    "GPT",
    "LeNet",
    "OpNet",
]
