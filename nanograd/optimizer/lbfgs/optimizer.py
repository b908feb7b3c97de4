"""L-BFGS: Newton's method, with the curvature estimated from the last few steps."""

from collections.abc import Callable, Iterable
from typing import Any

from nanograd.autograd import Tensor, cat, enable_grad, no_grad, zeros_like
from nanograd.errors import ArgumentError, RangeError
from nanograd.optimizer.base import Optimizer
from nanograd.optimizer.gathering import State
from nanograd.optimizer.lbfgs.line_search import Point, strong_wolfe


class LBFGS(Optimizer):
    """Step to the bottom of a bowl fitted to how the gradient changed over the last steps.

    It suits small, smooth problems whose loss is the same function at every call: no minibatches.
    One :meth:`step` takes up to ``max_iter`` steps, and so needs a closure that computes the loss
    and its gradients. ``line_search_fn="strong_wolfe"`` chooses their lengths, starting at ``lr``.

    >>> w = ng.tensor([5.0, 5.0], requires_grad=True)
    >>> optimizer = ng.optimizer.LBFGS([w])
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (w[0] - 1) ** 2 + 100 * (w[1] - 2) ** 2
    ...     loss.backward()
    ...     return loss
    >>> first_loss = optimizer.step(closure)
    >>> [round(value, 3) for value in w.tolist()]
    [1.0, 2.0]
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise RangeError(f"line_search_fn is {line_search_fn!r}. Use 'strong_wolfe' or None.")
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        settings: dict[str, Any] = {"lr": lr, "max_iter": max_iter, "max_eval": max_eval}
        settings |= {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        settings |= {"history_size": history_size, "line_search_fn": line_search_fn}
        super().__init__(params, settings)

    @no_grad
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Step until the parameters settle or a limit is reached. Returns the first loss."""
        if closure is None or len(self.param_groups) != 1:
            raise ArgumentError(
                "LBFGS takes one group of parameters, and is called as step(closure), where "
                "closure() clears the gradients, calls backward() and returns the loss."
            )
        (group,), closure = self.param_groups, enable_grad(closure)
        state, tolerance = self.state[group["params"][0]], group["tolerance_change"]
        last_evaluation = state.setdefault("func_evals", 0) + group["max_eval"]

        def evaluate() -> tuple[Any, Tensor]:
            state["func_evals"] += 1
            loss = closure()
            parts = [zeros_like(p) if p.grad is None else p.grad for p in group["params"]]
            return loss, cat([part.reshape(-1) for part in parts])

        def probe(length: float) -> Point:
            weights = [p.clone() for p in group["params"]]
            self._move(length * direction)
            loss, gradient = evaluate()
            for parameter, values in zip(group["params"], weights, strict=True):
                parameter.copy_(values)
            return Point(length, float(loss), float(gradient @ direction), gradient)

        first_loss, gradient = evaluate()
        loss = float(first_loss)
        for remaining in reversed(range(group["max_iter"])):
            if gradient.abs().max() <= group["tolerance_grad"]:
                break
            direction, length = _direction(state, gradient, group["history_size"]), group["lr"]
            if state["n_iter"] == 1:  # nothing is known of the curvature yet
                length *= min(1, 1 / float(gradient.abs().sum()))
            state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=loss)
            slope = float(gradient @ direction)
            if slope > -tolerance:
                break
            size = float(direction.abs().max())
            if group["line_search_fn"]:
                start, tries = (
                    Point(0, loss, slope, gradient),
                    last_evaluation - state["func_evals"],
                )
                state["t"], loss, _, gradient = strong_wolfe(
                    probe, start, length, 1e-9 / size, tries
                )
            self._move(state["t"] * direction)
            if remaining and not group["line_search_fn"]:
                loss, gradient = evaluate()
                loss = float(loss)
            settled = state["t"] * size <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if settled or state["func_evals"] >= last_evaluation:
                break
        return first_loss

    def _move(self, change: Tensor) -> None:
        parameters = self.param_groups[0]["params"]
        for p, part in zip(parameters, change.split([p.numel() for p in parameters]), strict=True):
            p.add_(part.reshape(p.shape))


def _direction(state: State, gradient: Tensor, history_size: int) -> Tensor:
    """Minus the gradient, divided by the estimated curvature (the "two-loop recursion").

    The state has PyTorch's keys: ``old_stps`` are earlier steps s, ``old_dirs`` the changes y
    that they made to the gradient, and ``ro`` is 1 / (y . s) for each.
    """
    state["n_iter"] = state.get("n_iter", 0) + 1
    if state["n_iter"] == 1:
        state.update(old_stps=[], old_dirs=[], ro=[], H_diag=1)
    else:
        s, y = state["t"] * state["d"], gradient - state["prev_flat_grad"]
        if (curvature := float(y @ s)) > 1e-10:  # otherwise the bowl would be upside down
            for key, newest in {"old_stps": s, "old_dirs": y, "ro": 1 / curvature}.items():
                state[key] = [*state[key], newest][-history_size:]
            state["H_diag"] = curvature / float(y @ y)
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    direction, shares = -gradient, []
    for s, y, ro in reversed(history):
        shares.append(ro * float(s @ direction))
        direction = direction - shares[-1] * y
    direction = direction * state["H_diag"]
    for s, y, ro in history:
        direction = direction + (shares.pop() - ro * float(y @ direction)) * s
    return direction
