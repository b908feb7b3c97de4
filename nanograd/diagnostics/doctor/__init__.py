"""The doctor: watch a training loop, then say why it fails.

While the loop runs, ``notes`` and ``recorder`` fill in the ``records``. On request, ``examine``
puts a ``case`` together for each loss and runs the checks: first those with exact evidence
(``crashes``, ``loop_checks``, ``graph_checks``, ``mixing``, ``order``, ``accidents``), then, if
these find nothing, the ``experiments``, which try fixes on a copy of the network.
"""

from nanograd.diagnostics.doctor.examine import Watch, watch
from nanograd.diagnostics.doctor.report import Finding, Report

__all__ = ["Finding", "Report", "Watch", "watch"]
