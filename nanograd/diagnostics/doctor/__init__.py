"""The doctor: watch a training loop, then say why it fails.

While the loop runs, ``recording`` follows its gradients and remembers some passes, each of which
can be run again as a program. ``analysis`` takes those apart and trains changed copies. On request,
``examine`` runs the checks of the ``diagnoses``, one file for each finding code, which share some
``measurements`` and ``remedies``. It then repairs a copy of the network, and examines that in the
same way until it learns. Start with ``diagnosis.py``.
"""

from nanograd.diagnostics.doctor.report import Finding, Report
from nanograd.diagnostics.doctor.watching import Watch, watch

__all__ = ["Finding", "Report", "Watch", "watch"]
