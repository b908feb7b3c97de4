"""Train LeNet to read handwritten digits."""

import argparse
import math
import time
from collections.abc import Iterable, Iterator

import nanograd as ng
from nanograd.app import options, saved_run
from nanograd.data import DataLoader, load_mnist
from nanograd.layer import Layer, value_and_grad
from nanograd.models import LeNet
from nanograd.optimizer import SGD

Batches = Iterable[tuple[ng.Tensor, ng.Tensor]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training_options(parser)
    saved_run.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    train, test = load_batches(args)
    ng.manual_seed(args.seed)  # before the weights are drawn
    model = LeNet()
    optimizer = SGD(model.parameters(), lr=args.lr or args.usual_lr)
    saved = saved_run.SavedRun(args, model, optimizer, train)
    print(f"Training LeNet on {len(train.dataset):,} digits in batches of {train.batch_size}")

    doctor = ng.diagnostics.watch(model)
    try:
        with doctor:
            for epoch in range(saved.step // len(train) + 1, args.epochs + 1):
                start = time.perf_counter()
                # disable=None draws the bar on a terminal only.
                with tqdm(train, f"Epoch {epoch}", leave=False, ascii=True, disable=None) as bar:
                    for loss in saved.saving(train_epoch(model, optimizer, bar)):
                        bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                score = accuracy(model, test)
                print(
                    f"Epoch {epoch}: test accuracy {score:.4f}, {time.perf_counter() - start:.1f} s"
                )
    except FloatingPointError:
        print(doctor.report())
        raise
    if (report := doctor.report()).steps:  # a resumed run may have had nothing left to do
        print(report)


def load_batches(args: argparse.Namespace) -> tuple[DataLoader, DataLoader]:
    train, test = load_mnist(args.data, args.download)
    shuffled = DataLoader(train, options.batch_size(args), shuffle=True, seed=args.seed)
    return shuffled, DataLoader(test, batch_size=256)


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
