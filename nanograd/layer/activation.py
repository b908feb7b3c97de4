"""Activation functions as layers.

With ``inplace=True``, a layer writes its result into its input.
"""

from __future__ import annotations

from typing import Any

from nanograd.autograd.creation.constants import full
from nanograd.autograd.creation.convert import as_float, to_tensor
from nanograd.autograd.ops.math.elementary import sigmoid, tanh
from nanograd.autograd.ops.nn.activation import (
    elu,
    gelu,
    leaky_relu,
    logsigmoid,
    relu,
    silu,
    softplus,
)
from nanograd.autograd.ops.nn.composed_activations import prelu
from nanograd.autograd.ops.nn.softmax import log_softmax, softmax
from nanograd.autograd.tensor import Tensor
from nanograd.layer.core.layer import Layer, refuse_input
from nanograd.layer.core.parameter import Parameter


class Identity(Layer):
    """Returns its input. It takes any arguments, so it can stand in for any layer.

    >>> ng.layer.Identity()(ng.ones(2))
    tensor([1., 1.])
    """

    def __init__(self, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name=name)

    def forward(self, x: Any) -> Any:
        return x


class Elementwise(Layer):
    """The base of activations that can work in place."""

    inplace = False

    def __init__(self, inplace: bool = False, *, name: str | None = None) -> None:
        refuse_input(self, inplace)
        super().__init__(name=name)
        self.inplace = inplace

    def _result(self, x: Any, y: Tensor) -> Tensor:
        """``y``, or else ``x`` with those values."""
        return as_float(x)._take(y) if self.inplace else y


class ReLU(Elementwise):
    """``max(x, 0)``.

    >>> ng.layer.ReLU()([-1.0, 2.0])
    tensor([0., 2.])
    """

    def forward(self, x: Any) -> Tensor:
        return relu(to_tensor(x), inplace=True) if self.inplace else relu(x)


class Tanh(Elementwise):
    """The hyperbolic tangent, which squashes to (-1, 1).

    >>> ng.layer.Tanh()([-20.0, 0.0])
    tensor([-1.,  0.])
    """

    def forward(self, x: Any) -> Tensor:
        return self._result(x, tanh(x))


class Sigmoid(Elementwise):
    """``1 / (1 + exp(-x))``, which squashes to (0, 1).

    >>> ng.layer.Sigmoid()([0.0])
    tensor([0.5])
    """

    def forward(self, x: Any) -> Tensor:
        return self._result(x, sigmoid(x))


class LogSigmoid(Elementwise):
    """``log(sigmoid(x))``, which stays finite for very negative ``x``.

    >>> ng.layer.LogSigmoid()([-200.0])
    tensor([-200.])
    """

    def forward(self, x: Any) -> Tensor:
        return self._result(x, logsigmoid(x))


class SiLU(Elementwise):
    """``x * sigmoid(x)``.

    >>> ng.layer.SiLU()([1.0])
    tensor([0.7311])
    """

    def forward(self, x: Any) -> Tensor:
        return silu(as_float(x), self.inplace)


class LeakyReLU(Elementwise):
    """``x`` where it is positive, else ``negative_slope * x``, so a unit never quite dies.

    >>> ng.layer.LeakyReLU(0.5)([-1.0, 2.0])
    tensor([-0.5,  2. ])
    """

    def __init__(
        self, negative_slope: float = 0.01, inplace: bool = False, *, name: str | None = None
    ) -> None:
        refuse_input(self, negative_slope)
        super().__init__(inplace, name=name)
        self.negative_slope = negative_slope

    def forward(self, x: Any) -> Tensor:
        return leaky_relu(as_float(x), self.negative_slope, self.inplace)


class ELU(Elementwise):
    """``x`` where it is positive, else ``alpha * (exp(x) - 1)``.

    >>> ng.layer.ELU()([-50.0, 2.0])
    tensor([-1.,  2.])
    """

    def __init__(
        self, alpha: float = 1.0, inplace: bool = False, *, name: str | None = None
    ) -> None:
        refuse_input(self, alpha)
        super().__init__(inplace, name=name)
        self.alpha = alpha

    def forward(self, x: Any) -> Tensor:
        return elu(x, self.alpha, self.inplace)


class PReLU(Layer):
    """:class:`LeakyReLU` with a learned slope: one, or one for each channel in dimension 1.

    >>> ng.layer.PReLU()([-1.0, 2.0]).tolist()
    [-0.25, 2.0]
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        *,
        name: str | None = None,
        dtype: Any = None,
        device: Any = None,
    ) -> None:
        refuse_input(self, num_parameters)
        super().__init__(name=name)
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(full((num_parameters,), float(init), dtype=dtype, device=device))

    def reset_parameters(self) -> None:
        """Go back to the first slope."""
        self.weight.data.fill_(self.init)

    def forward(self, x: Any) -> Tensor:
        return prelu(x, self.weight)


class Softplus(Layer):
    """``log(1 + exp(beta * x)) / beta``, a smooth ReLU.

    >>> ng.layer.Softplus()([0.0])
    tensor([0.6931])
    """

    def __init__(
        self, beta: float = 1.0, threshold: float = 20.0, *, name: str | None = None
    ) -> None:
        refuse_input(self, beta)
        super().__init__(name=name)
        self.beta, self.threshold = beta, threshold

    def forward(self, x: Any) -> Tensor:
        return softplus(x, self.beta, self.threshold)


class GELU(Layer):
    """``x`` times the normal distribution function of ``x``. GPT-2 has ``approximate="tanh"``.

    >>> ng.layer.GELU()([1.0])
    tensor([0.8413])
    """

    def __init__(self, approximate: str = "none", *, name: str | None = None) -> None:
        refuse_input(self, approximate)
        super().__init__(name=name)
        self.approximate = approximate

    def forward(self, x: Any) -> Tensor:
        return gelu(x, self.approximate)


class AlongDim(Layer):
    """The base of activations that compare the elements along one dimension."""

    def __init__(self, dim: int | None = None, *, name: str | None = None) -> None:
        refuse_input(self, dim)
        super().__init__(name=name)
        self.dim = dim


class Softmax(AlongDim):
    """Probabilities that sum to 1 along ``dim``. Leave it out before ``cross_entropy``.

    >>> ng.layer.Softmax(dim=0)([3.0, 3.0])
    tensor([0.5, 0.5])
    """

    def forward(self, x: Any) -> Tensor:
        return softmax(x, self.dim)


class LogSoftmax(AlongDim):
    """The logarithm of :class:`Softmax`, as ``nll_loss`` expects.

    >>> ng.layer.LogSoftmax(dim=0)([3.0, 3.0])
    tensor([-0.6931, -0.6931])
    """

    def forward(self, x: Any) -> Tensor:
        return log_softmax(x, self.dim)
