"""Small runs for the tests, which also start this file as a program."""

import argparse
import os
import signal
import sys

import numpy as np

import nanograd as ng
from nanograd.data import DataLoader
from nanograd.layer import BatchNorm1d, Dense, Dropout, Layer, ReLU, Sequential
from nanograd.optimizer import SGD, Adam, CosineDecay
from nanograd.training import Trainer, accuracy


def data(rows=50, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 4)).astype("float32")
    return x, x[:, :3].argmax(1)


def jitter(x):
    return x + 0.1 * ng.randn_like(x)


def build(seed=0, **options):
    """A run with every kind of state, 7 batches an epoch: a trainer and its two loaders."""
    ng.manual_seed(seed)
    model = Sequential(Dense(4, 16), BatchNorm1d(16), ReLU(), Dropout(0.3), Dense(16, 3))
    optimizer = Adam(model.parameters(), lr=0.02)
    schedule = CosineDecay(optimizer, 40, warmup_steps=3)
    options = {"schedule": schedule, "validate_every": 5, "metrics": [accuracy]} | options
    trainer = Trainer(model, ng.cross_entropy, optimizer, **{"verbose": False} | options)
    train = DataLoader(data(), 8, shuffle=True, transform=jitter)
    return trainer, train, DataLoader(data(21, seed=1), 8, shuffle=True)


class Awkward(Layer):
    """It has a tuple for an output, a layer that few rows use, and one that none do."""

    def __init__(self):
        super().__init__()
        self.body = Sequential(Dense(4, 8), ReLU(), Dense(8, 3))
        self.rare, self.unused = Dense(4, 3), Dense(1, 1)

    def forward(self, x):
        scores, rare = self.body(x), x[:, :1] > 1.5
        return scores + self.rare(x) * rare if rare.any() else scores, (scores**2).mean()


def compare_ranks(folder, parallel):
    """Train on batches of 16 whose last has 1, 5 or 16 rows, and save what each rank ends with."""
    for rows, options in {
        33: {},
        37: {"ignore_index": 1, "weight": ng.tensor([1.0, 2.0, 5.0])},
        48: {"reduction": "sum"},
    }.items():
        ng.manual_seed(int(os.environ.get("PMI_RANK", 0)))  # rank 0's start must win
        model = Awkward()

        def loss(output, labels, model=model, options=options):
            decay = sum((p**2).sum() for p in model.body.parameters())
            return ng.cross_entropy(output[0], labels, **options) + 0.1 * output[1] + 0.01 * decay

        optimizer = SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=0.01)
        trainer = Trainer(
            model, loss, optimizer, validate_every=6, max_grad_norm=2, data_parallel=parallel
        )
        train = DataLoader(data(rows), 16, shuffle=True, transform=jitter)
        history = trainer.fit(train, DataLoader(data(21, seed=1), 16), epochs=4)
        losses = history.loss + history.validation_loss
        np.savez(f"{folder}/{rows}-{parallel}-{trainer.rank}", **model.state_dict(), losses=losses)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at-10", choices=["interrupt", "raise", "exit"])
    parser.add_argument("--early", choices=["before", "raise", "exit"])
    for flag in ("--resume", "--parallel", "--compare", "--own-data"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    if args.compare:
        return compare_ranks(args.path, args.parallel)

    def trouble(trainer):
        if trainer.step == 10 and trainer.rank == args.parallel:
            if args.at_10 == "interrupt":
                signal.raise_signal(signal.SIGINT)
            elif args.at_10 == "exit":
                sys.exit(3)
            elif args.at_10:
                raise RuntimeError("this rank alone")

    if args.early == "before" and os.environ["PMI_RANK"] == "1":
        raise RuntimeError("this rank alone")
    options = {"checkpoint": args.path, "checkpoint_every": 7, "data_parallel": args.parallel}
    trainer, train, validation = build(args.seed, callbacks=[trouble], **options)
    if args.early and trainer.rank == 1:
        raise SystemExit(2) if args.early == "exit" else RuntimeError("this rank alone")
    if args.own_data:
        train = DataLoader(data(seed=trainer.rank), 8)
    trainer.fit(train, validation, epochs=4, resume=args.resume)
    if trainer.rank == 0:
        trainer.evaluate(validation)
    np.savez(f"{args.path}-{trainer.rank}", **trainer.model.state_dict())
    print(f"threads: {ng.get_num_threads()}")


if __name__ == "__main__":
    main()
