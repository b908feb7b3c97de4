"""Ways to see why a network does not train.

A ``source`` of gradients is a Layer, its parameters, or the dict that ``value_and_grad`` returns.
"""

from nanograd.diagnostics.clipping import clip_gradients
from nanograd.diagnostics.health import (
    GradientHealth,
    GradientWarning,
    check_gradient_health,
    gradient_report,
    has_exploding_gradients,
    has_vanishing_gradients,
    suggest_learning_rate,
)
from nanograd.diagnostics.monitor import Diagnosis, GradientMonitor, StepRecord
from nanograd.diagnostics.statistics import (
    GradientStats,
    NonFiniteError,
    Summary,
    gradient_norm,
    gradient_stats,
)

__all__ = [
    "Diagnosis",
    "GradientHealth",
    "GradientMonitor",
    "GradientStats",
    "GradientWarning",
    "NonFiniteError",
    "StepRecord",
    "Summary",
    "check_gradient_health",
    "clip_gradients",
    "gradient_norm",
    "gradient_report",
    "gradient_stats",
    "has_exploding_gradients",
    "has_vanishing_gradients",
    "suggest_learning_rate",
]
