"""The training loop as an object. Read ``_take_step`` first, and then ``_run``."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from nanograd.autograd.creation.random import generator
from nanograd.autograd.modes import enable_grad, no_grad
from nanograd.autograd.tensor import Tensor
from nanograd.data.dataset import whole_number
from nanograd.diagnostics import GradientMonitor, NonFiniteError, clip_gradients
from nanograd.diagnostics.text import shows_progress
from nanograd.errors import ArgumentError
from nanograd.layer.core.layer import Layer
from nanograd.layer.core.mode import in_training, modes_restored
from nanograd.optimizer import Optimizer, ReduceOnPlateau, Schedule
from nanograd.training import arguments, evaluation, guards, resuming
from nanograd.training.checkpoint.atomic_write import FilePath, as_path
from nanograd.training.history import Convergence, History
from nanograd.training.parallel.ranks import Alone, join_ranks

_REQUESTS = (None, "stopped", "interrupted")  # reasons to stop that come from outside the loop


class Trainer:
    """Trains a model on batches of ``(inputs..., target)`` by ``loss(model(*inputs), target)``.

    A NaN or Inf in a loss or gradient raises ``NonFiniteError`` before it reaches the weights,
    the running statistics or the checkpoint. Ctrl-C finishes the step, saves, and then raises
    ``KeyboardInterrupt``. An error in the data, the model, a metric or a callback saves the last
    whole step too. In each case, :attr:`history` holds the run so far.

    :param schedule: is stepped after each batch; a ``ReduceOnPlateau``, after each validation.
    :param validate_every: steps between validations. One more follows the last step.
    :param convergence_threshold: stop once ``patience`` validations in a row have each failed
        to bring the loss down by this much from where it last did.
    :param max_grad_norm: clip the gradients to this norm.
    :param checkpoint: a file to save the run in, every ``checkpoint_every`` steps (by default,
        ``validate_every``) and at the end. If a save before the end fails, that is printed, the
        older file stays and training goes on.
    :param overwrite: let a new run replace an earlier run's checkpoint.
    :param monitor: a ``GradientMonitor``, which records each step before clipping.
    :param metrics: functions of ``(output, target)`` to validate with, in a list or by name.
    :param callbacks: functions that are given the trainer after each step. If one switches the
        whole model to eval or training mode, each layer gets its earlier mode back.
    :param verbose: print each validation, and draw a progress bar on a terminal or notebook.
    :param data_parallel: share each batch between the processes of ``mpiexec -n N``.

    >>> x = ng.randn(64, 3)
    >>> batches = ng.data.DataLoader((x, x.sum(1, keepdim=True)), batch_size=16, shuffle=True)
    >>> model = ng.layer.Dense(3, 1)
    >>> optimizer = ng.optimizer.SGD(model.parameters(), lr=0.1)
    >>> trainer = ng.training.Trainer(model, ng.mse_loss, optimizer, verbose=False)
    >>> history = trainer.fit(batches, epochs=20)
    >>> len(history.loss), history.loss[-1] < 1e-6, history.stop_reason
    (80, True, 'epochs')
    """

    history: History  #: The present run, or the last one.

    def __init__(
        self,
        model: Layer,
        loss: Callable[..., Tensor],
        optimizer: Optimizer,
        *,
        schedule: Schedule | None = None,
        validate_every: int = 100,
        convergence_threshold: float | None = None,
        patience: int = 3,
        max_grad_norm: float | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_every: int | None = None,
        overwrite: bool = False,
        monitor: GradientMonitor | None = None,
        metrics: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]] = (),
        callbacks: Iterable[Callable[[Trainer], object]] = (),
        verbose: bool = True,
        data_parallel: bool = False,
    ) -> None:
        self._ranks = join_ranks() if data_parallel else Alone()
        arguments.check_parts(model, loss, optimizer, schedule, monitor)
        self.model, self.loss, self.optimizer, self.schedule = model, loss, optimizer, schedule
        self.validate_every = whole_number("validate_every", validate_every)
        self.convergence_threshold = arguments.amount(
            "convergence_threshold", convergence_threshold, zero=True
        )
        self.patience = whole_number("patience", patience)
        self.max_grad_norm = arguments.amount("max_grad_norm", max_grad_norm, zero=False)
        self.checkpoint = None if checkpoint is None else as_path(checkpoint)
        every = validate_every if checkpoint_every is None else checkpoint_every
        self.checkpoint_every = whole_number("checkpoint_every", every)
        self.overwrite, self.monitor, self.verbose = overwrite, monitor, verbose
        self.metrics = arguments.metrics(metrics)
        self.callbacks = arguments.functions("callbacks", callbacks)
        self.history, self._request = History(), 0

    @property
    def step(self) -> int:
        """How many steps the run has taken."""
        return len(self.history.loss)

    @property
    def rank(self) -> int:
        """This process's number under ``data_parallel``, or 0. Rank 0 prints and saves."""
        return self._ranks.rank

    def stop(self) -> None:
        """End the run after the present step. For a callback, or another thread."""
        self._request = max(self._request, _REQUESTS.index("stopped"))

    def fit(
        self,
        train: Any,
        validation: Any = None,
        *,
        steps: int | None = None,
        epochs: int | None = None,
        resume: bool = False,
    ) -> History:
        """Train on a DataLoader until ``steps`` or ``epochs`` are done, or the loss converges.

        With ``resume``, go on from the checkpoint, exactly as if the run had never stopped.
        ``steps`` and ``epochs`` count from the start of the run, resumed or not.
        """
        with self._ranks.together(), guards.deferred_interrupt(self._interrupt), enable_grad():
            self._request = 0
            train = arguments.batches("train", train)
            validation = None if validation is None else arguments.batches("validation", validation)
            last, reason = self._limit(steps, epochs, len(train), validation)
            self._prepare(train, resume)
            with self._progress_bar(last) as bar:
                self._run(train, validation, last, bar)
            reason = "converged" if self._convergence.reached else reason
            self.history.stop_reason = self._asked_to_stop() or reason
        if self.history.stop_reason == "interrupted":
            saved = f" Saved in {self.checkpoint}: go on with resume=True." * bool(self.checkpoint)
            raise KeyboardInterrupt(f"Stopped after step {self.step}.{saved}")
        return self.history

    def _take_step(self, batches: Iterator[Any]) -> None:
        """Forward, backward, check, update."""
        with self._this_run.saved_after(Exception), self._buffers.restored_on_error():
            batch = next(batches)
            loss = arguments.checked_loss(self.loss(self._forward(batch, self._ranks), batch[-1]))
            self.optimizer.zero_grad()
            for parameter in self._not_optimized:  # or their gradients would pile up in the monitor
                parameter.grad = None
            loss.backward()
            self._ranks.average(self.optimizer, self._buffers)

            gradients = self.optimizer.gradients()
            value, norm = loss.item(), guards.norm_of(gradients.values())
            if self.monitor is not None:
                self.monitor.record_step(self.step + 1, self.model, value)
            self._check_finite(batch, value, norm)
        if self.max_grad_norm is not None and norm > self.max_grad_norm:
            clip_gradients(list(gradients), self.max_grad_norm)
        self.optimizer.step()

        self.history.loss.append(value)
        self.history.lr.append(self.optimizer.lr)
        self.history.gradient_norm.append(norm)
        if self.schedule is not None and not isinstance(self.schedule, ReduceOnPlateau):
            self.schedule.step()

    def _run(self, train: Any, validation: Any, last: float, bar: Any) -> None:
        """Take steps up to the ``last``, unless there is a reason to stop before."""
        batches = itertools.chain.from_iterable(itertools.repeat(train))
        self._validate_if_due(validation, bar)  # the run may have been saved when that failed
        while self.step < last and not self._convergence.reached and not self._asked_to_stop():
            self._take_step(batches)
            with self._this_run.saved_after(BaseException):
                self._validate_if_due(validation, bar)
                for callback in self.callbacks:
                    with self._this_run.place_kept(), guards.modes_kept(self.model):
                        callback(self)
            if self.step % self.checkpoint_every == 0:
                self._save(last=False)
            bar.set_postfix_str(f"loss {self.history.loss[-1]:.4g}", refresh=False)
            bar.update()
        self._save(last=True)
        # This one stays out of the checkpoint, as a run that went on would not have made it.
        if validation is not None and self.step % self.validate_every:
            if self._asked_to_stop() != "interrupted":
                self._validate(validation, bar)

    def evaluate(self, batches: Any) -> dict[str, float]:
        """The "loss" and each metric, in eval mode, as if all the data were one batch.

        Outputs are joined while their shapes agree, up to 16 million numbers. Beyond that, the
        scores of the parts are added if they are sums, and otherwise averaged by their counted
        targets, with the ``ignore_index`` and class weights that the loss was called with.

        Under ``data_parallel``, a rank does this on its own, so the others need not call it.
        """
        return self._evaluate(batches, Alone())

    def _evaluate(self, batches: Any, ranks: Alone) -> dict[str, float]:
        random_state = generator().bit_generator.state  # put back, so that training never notices
        try:
            with modes_restored(self.model), no_grad():
                self.model.eval()
                outputs = (
                    evaluation.Batch(self._forward(batch, ranks), batch[-1], len(batch[0]))
                    for batch in arguments.rewound(arguments.batches("batches", batches))
                )
                return evaluation.scores(outputs, self.loss, self.metrics)
        finally:
            generator().bit_generator.state = random_state

    def _forward(self, batch: Sequence[Any], ranks: Alone) -> Any:
        arguments.check_batch(batch)
        return ranks.forward(self.model, batch, self.step)

    def _validate_if_due(self, validation: Any, bar: Any) -> None:
        latest = self.history.validation_steps[-1:] or [0]
        if (
            validation is not None
            and self.step % self.validate_every == 0
            and self.step > latest[0]
        ):
            loss = self._validate(validation, bar)
            self._convergence.record(loss)
            if isinstance(self.schedule, ReduceOnPlateau):
                self.schedule.step(loss)

    def _validate(self, validation: Any, bar: Any) -> float:
        history, results = self.history, self._evaluate(validation, self._ranks)
        line = ", ".join(f"{name} {value:.4g}" for name, value in results.items())
        if not math.isfinite(loss := results.pop("loss")):
            self._fail(
                f"The validation loss is {loss} after step {self.step}, when the training loss "
                f"was {history.loss[-1]:.3g}. If that is huge, lower the learning rate. If not, "
                "look for NaN or Inf in the validation data."
            )
        for name in {**history.metrics, **results}:  # a resumed run may have other metrics
            earlier = history.metrics.setdefault(name, [math.nan] * len(history.validation_loss))
            earlier.append(results.get(name, math.nan))
        history.validation_steps.append(self.step)
        history.validation_loss.append(loss)
        if self.verbose and self.rank == 0:
            recent = history.loss[-self.validate_every :]
            training = f"loss {sum(recent) / len(recent):.4g}, rate {history.lr[-1]:.3g}"
            bar.write(f"Step {self.step}: {training}; validation {line}")
        return loss

    def _check_finite(self, batch: Any, loss: float, norm: float) -> None:
        statistic = self._buffers.newly_non_finite()
        if statistic or not math.isfinite(loss) or math.isnan(norm):
            what = "A gradient" if math.isnan(norm) else f"The running statistic {statistic}"
            self._fail(
                f"{f'{what} is not finite' if math.isfinite(loss) else f'The loss is {loss}'} at "
                f"step {self.step + 1}, so that step was not taken. "
                + guards.where_to_look(self.model, batch, loss, self.history.loss)
            )

    def _save(self, last: bool) -> None:
        if name := guards.first_non_finite(dict(self.model.named_parameters())):
            self._fail(f"An update overflowed {name} by step {self.step}. Lower the learning rate.")
        self._this_run.save(last)

    def _prepare(self, train: Any, resume: bool) -> None:
        parts = self.model, self.optimizer, self.schedule, train
        self._this_run = resuming.Run(*parts, self.checkpoint, self._ranks)
        self._this_run.begin(resume, self.overwrite)
        self.history = self._this_run.so_far
        self._convergence = Convergence(self.convergence_threshold, self.patience)
        for loss in self.history.validation_loss:
            self._convergence.record(loss)
        self._buffers = guards.Buffers(self.model)
        self._not_optimized = set(self.model.parameters()) - set(self.optimizer.parameters())
        if not in_training(self.model):  # otherwise a layer that was put in eval mode stays so
            self.model.train()

    def _asked_to_stop(self) -> str | None:
        """The most urgent request on any rank, so that all of them stop at the same step."""
        return _REQUESTS[self._ranks.highest(self._request)]

    def _fail(self, message: str) -> None:
        self.history.stop_reason = "non-finite"
        raise NonFiniteError(message)

    def _interrupt(self) -> None:
        self._request = _REQUESTS.index("interrupted")

    def _limit(self, steps: Any, epochs: Any, length: int, validation: Any) -> tuple[float, str]:
        """The last step, and the name of the limit that sets it."""
        converges = self.convergence_threshold is not None
        if validation is None and (converges or isinstance(self.schedule, ReduceOnPlateau)):
            raise ArgumentError(
                "convergence_threshold and ReduceOnPlateau follow the validation loss, and there "
                "is no validation data. Call fit(train, validation, ...)."
            )
        limits: list[tuple[float, str]] = [(math.inf, "converged")] * converges
        for name, limit, unit in ("steps", steps, 1), ("epochs", epochs, length):
            if limit is not None:
                limits.append((whole_number(name, limit, least=0) * unit, name))
        if not limits:
            raise ArgumentError("fit would never end. Give it steps=... or epochs=....")
        return min(limits)

    def _progress_bar(self, last: float) -> Any:
        from tqdm import tqdm

        hidden = not (self.verbose and self.rank == 0 and shows_progress())
        return tqdm(
            total=last, initial=self.step, unit="step", leave=False, ascii=True, disable=hidden
        )
