"""Train LeNet to read handwritten digits.

``train_epoch`` is where the learning happens, and ``run`` is the whole program.
"""

import argparse
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import nanograd as ng
from nanograd.app import options, saved_run
from nanograd.data import DataLoader, load_mnist
from nanograd.layer import Layer, value_and_grad
from nanograd.models import LeNet
from nanograd.optimizer import SGD

Batches = Iterable[tuple[ng.Tensor, ng.Tensor]]


def loss_fn(model: Layer, images: ng.Tensor, labels: ng.Tensor) -> ng.Tensor:
    return ng.cross_entropy(model(images), labels)


def train_epoch(model: Layer, optimizer: SGD, batches: Batches) -> Iterator[float]:
    """Take one step of gradient descent per batch, and yield each step's loss."""
    loss_and_grads = value_and_grad(model, loss_fn)
    for images, labels in batches:
        loss, grads = loss_and_grads(model, images, labels)
        if not math.isfinite(loss.item()):
            raise FloatingPointError(f"The loss became {loss.item()}. Try a smaller --lr.")
        optimizer.update(model, grads)
        yield loss.item()


def accuracy(model: Layer, batches: Batches) -> float:
    """Return the fraction of digits whose highest score is for the right label."""
    right = total = 0
    with ng.no_grad():
        for images, labels in batches:
            right += int((model(images).argmax(dim=1) == labels).sum().item())
            total += len(labels)
    return right / total


def load_batches(args: argparse.Namespace) -> tuple[DataLoader, DataLoader]:
    train, test = load_mnist(args.data, args.download)
    shuffled = DataLoader(train, options.batch_size(args), shuffle=True, seed=args.seed)
    return shuffled, DataLoader(test, batch_size=256)


def run(args: argparse.Namespace) -> None:
    train, test = load_batches(args)
    ng.manual_seed(args.seed)  # before the weights are drawn
    model = LeNet()
    optimizer = SGD(model.parameters(), lr=args.lr or options.LEARNING_RATE)
    saved = saved_run.SavedRun(args, model, optimizer, train)
    print(f"Training LeNet on {len(train.dataset):,} digits in batches of {train.batch_size}")

    with doctors_verdict(model):
        for epoch in range(saved.epochs + 1, args.epochs + 1):
            start = time.perf_counter()
            losses = saved.saving(train_epoch(model, optimizer, train))
            show_progress(losses, f"Epoch {epoch}", saved.step % len(train), len(train))
            score = accuracy(model, test)
            print(f"Epoch {epoch}: test accuracy {score:.4f}, {time.perf_counter() - start:.1f} s")


def show_progress(losses: Iterable[float], title: str, done: int, total: int) -> None:
    """Ask for each loss in turn, which takes the steps. On a terminal, draw a bar meanwhile."""
    from tqdm import tqdm

    with tqdm(losses, title, total, initial=done, leave=False, ascii=True, disable=None) as bar:
        for loss in bar:
            bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)


@contextmanager
def doctors_verdict(model: Layer) -> Iterator[None]:
    """Watch the training, and print the doctor's report when it ends or blows up."""
    doctor = ng.diagnostics.watch(model)
    try:
        with doctor:
            yield
    except FloatingPointError:
        print(doctor.report())
        raise
    if (report := doctor.report()).steps:  # a resumed run may have had nothing left to do
        print(report)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training_options(parser)
    saved_run.add_arguments(parser)
