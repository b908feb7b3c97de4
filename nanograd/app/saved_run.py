"""``--checkpoint`` and ``--resume``: a run of ``nanograd train`` that can be stopped."""

import argparse
import sys
from collections.abc import Iterable, Iterator

from nanograd.data import DataLoader
from nanograd.layer import Layer
from nanograd.optimizer import Optimizer
from nanograd.training import guards, load_checkpoint, save_checkpoint
from nanograd.training.checkpoint.atomic_write import as_path, check_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--checkpoint", metavar="FILE", help="save the run after each epoch, and on Ctrl-C")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="go on from FILE, at its rate unless --lr is given")
    add("--overwrite", action="store_true", help="start afresh even though FILE exists")
    parser.set_defaults(lr=None)  # to tell whether --lr was given


class SavedRun:
    """Counts the steps of a run, and keeps it in the checkpoint if there is one."""

    def __init__(
        self, args: argparse.Namespace, model: Layer, optimizer: Optimizer, loader: DataLoader
    ) -> None:
        self.model, self.optimizer, self.loader = model, optimizer, loader
        self.path, self.step = args.checkpoint, 0
        self.last_epoch = args.epochs
        if args.resume:
            if self.path is None or not as_path(self.path).exists():
                found = f", and there is no {self.path}" if self.path else ""
                raise ValueError(f"--resume needs --checkpoint FILE from an earlier run{found}.")
            check_writable(self.path)
            self.step = load_checkpoint(self.path, model, optimizer, loader=loader).step
            optimizer.lr = args.lr or optimizer.lr
            done = f"{self.step / len(loader):.3g} of {args.epochs} epochs"
            print(f"Resuming {self.path} after {done}, at rate {optimizer.lr:g}")
        elif self.path is not None:
            if check_writable(self.path).exists() and not args.overwrite:
                raise FileExistsError(f"{self.path} exists. Add --resume, or --overwrite.")

    @property
    def epochs(self) -> int:
        """How many whole epochs are done."""
        return self.step // len(self.loader)

    def saving(self, losses: Iterable[float]) -> Iterator[float]:
        """Pass on an epoch's losses, and save at its end, or between two steps after Ctrl-C."""
        interrupts: list[bool] = []
        with guards.deferred_interrupt(lambda: interrupts.append(True)):
            for loss in losses:
                self.step += 1
                yield loss
                if interrupts:
                    break
            if self.path is not None:
                try:
                    self._save()
                except OSError as error:
                    if interrupts or self.epochs == self.last_epoch:  # no later save will follow
                        raise
                    report = f"Step {self.step} is not saved, and training goes on. {error}"
                    print(report, file=sys.stderr)
        if interrupts:
            if self.path is not None:
                print(f"Saved step {self.step} in {self.path}. Add --resume to go on.")
            raise KeyboardInterrupt

    def _save(self) -> None:
        if name := guards.first_non_finite(dict(self.model.named_parameters())):
            raise FloatingPointError(f"{name} is no longer finite. Try a smaller --lr.")
        save_checkpoint(self.path, self.model, self.optimizer, loader=self.loader, step=self.step)
