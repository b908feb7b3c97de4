"""Distances, and the losses that courses use less often. Each calls a function of its name."""

from __future__ import annotations

from typing import Any

from nanograd import autograd
from nanograd.autograd.tensor import Tensor
from nanograd.layer.core.layer import Layer, refuse_input
from nanograd.layer.loss import Loss, WeightedLoss


class CosineSimilarity(Layer):
    """The cosine of the angle between vectors along ``dim``."""

    def __init__(self, dim: int = 1, eps: float = 1e-8, *, name: str | None = None) -> None:
        refuse_input(self, dim)
        super().__init__(name=name)
        self.dim, self.eps = dim, eps

    def forward(self, x1: Any, x2: Any) -> Tensor:
        return autograd.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Layer):
    """The ``p``-norm of the difference of each pair of rows."""

    def __init__(
        self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False, *, name: str | None = None
    ) -> None:
        refuse_input(self, p)
        super().__init__(name=name)
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def extra_repr(self) -> str:
        return f"p={self.norm}, eps={self.eps}, keepdim={self.keepdim}"

    def forward(self, x1: Any, x2: Any) -> Tensor:
        return autograd.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)


class _WithMargin(Loss):
    """A loss whose one setting is a margin."""

    def __init__(
        self, margin: float = 0.0, *, reduction: str = "mean", name: str | None = None
    ) -> None:
        refuse_input(self, margin)
        super().__init__(reduction=reduction, name=name)
        self.margin = margin


class MarginRankingLoss(_WithMargin):
    """Wants ``input1`` a margin above ``input2`` for a target of 1, and below for -1."""

    def forward(self, input1: Any, input2: Any, target: Any) -> Tensor:
        return autograd.margin_ranking_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class TripletMarginLoss(Loss):
    """Wants the anchor a margin nearer to the positive than to the negative."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        refuse_input(self, margin)
        super().__init__(reduction=reduction, name=name)
        self.margin, self.p, self.eps = margin, p, eps
        self.swap = swap

    def forward(self, anchor: Any, positive: Any, negative: Any) -> Tensor:
        return autograd.triplet_margin_loss(
            anchor,
            positive,
            negative,
            self.margin,
            self.p,
            self.eps,
            self.swap,
            reduction=self.reduction,
        )


class TripletMarginWithDistanceLoss(Loss):
    """:class:`TripletMarginLoss` with a distance of your own."""

    def __init__(
        self,
        *,
        distance_function: Any = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(reduction=reduction, name=name)
        self.distance_function, self.margin, self.swap = distance_function, margin, swap

    def forward(self, anchor: Any, positive: Any, negative: Any) -> Tensor:
        names = "distance_function", "margin", "swap", "reduction"
        settings = {name: getattr(self, name) for name in names}
        return autograd.triplet_margin_with_distance_loss(anchor, positive, negative, **settings)


class CosineEmbeddingLoss(_WithMargin):
    """Wants a cosine of 1 for a target of 1, and at most the margin for -1."""

    def forward(self, input1: Any, input2: Any, target: Any) -> Tensor:
        return autograd.cosine_embedding_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class HingeEmbeddingLoss(Loss):
    """Wants a small distance for a target of 1, and at least the margin for -1."""

    def __init__(
        self, margin: float = 1.0, *, reduction: str = "mean", name: str | None = None
    ) -> None:
        refuse_input(self, margin)
        super().__init__(reduction=reduction, name=name)
        self.margin = margin

    def forward(self, input: Any, target: Any) -> Tensor:
        return autograd.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class SoftMarginLoss(Loss):
    """The logistic loss, for targets of 1 and -1."""

    def forward(self, input: Any, target: Any) -> Tensor:
        return autograd.soft_margin_loss(input, target, reduction=self.reduction)


class MultiMarginLoss(WeightedLoss):
    """The hinge loss of a support vector machine with several classes."""

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Any = None,
        *,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        refuse_input(self, p)
        super().__init__(weight, reduction=reduction, name=name)
        self.p, self.margin = p, margin

    def forward(self, input: Any, target: Any) -> Tensor:
        return autograd.multi_margin_loss(
            input, target, self.p, self.margin, self.weight, reduction=self.reduction
        )


class MultiLabelMarginLoss(Loss):
    """The hinge loss for examples that have several labels."""

    def forward(self, input: Any, target: Any) -> Tensor:
        return autograd.multilabel_margin_loss(input, target, reduction=self.reduction)


class MultiLabelSoftMarginLoss(WeightedLoss):
    """:class:`BCEWithLogitsLoss`, averaged over the classes of each example."""

    def forward(self, input: Any, target: Any) -> Tensor:
        return autograd.multilabel_soft_margin_loss(
            input, target, self.weight, reduction=self.reduction
        )


class PoissonNLLLoss(Loss):
    """Minus the log-likelihood of counts, given their rate or its logarithm."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        eps: float = 1e-8,
        *,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        refuse_input(self, log_input)
        super().__init__(reduction=reduction, name=name)
        self.log_input, self.full, self.eps = log_input, full, eps

    def forward(self, log_input: Any, target: Any) -> Tensor:
        return autograd.poisson_nll_loss(
            log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


class GaussianNLLLoss(Loss):
    """Minus the log-likelihood of targets, given their mean and variance."""

    def __init__(
        self,
        full: bool = False,
        eps: float = 1e-6,
        *,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        refuse_input(self, full)
        super().__init__(reduction=reduction, name=name)
        self.full, self.eps = full, eps

    def forward(self, input: Any, target: Any, var: Any) -> Tensor:
        return autograd.gaussian_nll_loss(
            input, target, var, self.full, self.eps, reduction=self.reduction
        )


class CTCLoss(Loss):
    """Minus the log-probability of a transcript, over all its alignments in time."""

    def __init__(
        self,
        blank: int = 0,
        zero_infinity: bool = False,
        *,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        refuse_input(self, blank)
        super().__init__(reduction=reduction, name=name)
        self.blank, self.zero_infinity = blank, zero_infinity

    def forward(
        self, log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any
    ) -> Tensor:
        return autograd.ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            self.blank,
            self.reduction,
            self.zero_infinity,
        )
