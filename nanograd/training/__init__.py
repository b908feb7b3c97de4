"""A training loop that can be stopped, resumed and spread over processes."""

from nanograd.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from nanograd.training.container import CheckpointError
from nanograd.training.history import History
from nanograd.training.metrics import accuracy
from nanograd.training.trainer import Trainer

__all__ = [
    "Checkpoint",
    "CheckpointError",
    "History",
    "Trainer",
    "accuracy",
    "load_checkpoint",
    "save_checkpoint",
]
