"""The flags that ``train`` and ``draw`` share."""

import argparse
import math
from collections.abc import Callable

LEARNING_RATE = 0.1


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DIR", help="a folder of MNIST's IDX files (default: a bundled sample)")
    add("--download", action="store_true", help="fetch all of MNIST, into DIR or your cache")
    add("--epochs", type=integer(1), default=10, metavar="N", help="default: 10")
    add("--batch-size", type=integer(1), metavar="N", help="default: 256, or 32 on the sample")
    rate = f"learning rate (default: {LEARNING_RATE})"
    add("--lr", type=positive_number, default=LEARNING_RATE, metavar="X", help=rate)
    add("--seed", type=integer(0), default=0, metavar="N", help="fixes the run (default: 0)")


def batch_size(args: argparse.Namespace) -> int:
    """The sample is a sixth of MNIST, so it needs smaller batches to get enough steps."""
    return args.batch_size or (32 if args.data is None and not args.download else 256)


def integer(least: int, most: float = math.inf) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            limit = "up" if most == math.inf else f"to {most}"
            raise argparse.ArgumentTypeError(f"{text!r} is not an integer from {least} {limit}")
        return int(text)

    return parse


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number, such as 0.1")
