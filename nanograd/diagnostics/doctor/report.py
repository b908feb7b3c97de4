"""What the doctor tells you, as text, HTML or JSON."""

from __future__ import annotations

import html
import json
import os
import textwrap
from dataclasses import asdict, dataclass, field, replace

from nanograd.autograd.checking.record import source_line
from nanograd.diagnostics.doctor.diagnosis import Diagnosis, Suspicion


@dataclass(frozen=True)
class Finding:
    """One fault: what it is, where, how the doctor knows, and what to do."""

    code: str  #: Such as ``"double-softmax"``.
    layer: str | None  #: The layer's name or path, or a bare tensor's variable.
    location: str | None  #: ``file:line`` in your code.
    evidence: str  #: What was observed, with the numbers.
    advice: str  #: The whole repair, and what it gained on a copy of the model if that was tried.
    source: str | None = None  #: The text of that line.
    #: Whether a copy that followed the advice was cured. None if that could not be tried.
    tested: bool | None = None
    hint: str = ""  #: A question that leads to the fault.

    def heading(self) -> str:
        if not self.layer:
            return self.code
        return f"{self.code} in {'layer ' * self.layer[0].isdigit()}{self.layer!r}"

    def __str__(self) -> str:
        lines = [self.heading() + (f" at {self.location}" if self.location else "")]
        lines += [f"   | {self.source}"] if self.source else []
        for text in self.evidence, self.advice:
            lines += textwrap.wrap(text, 88, initial_indent="   ", subsequent_indent="   ")
        return "\n".join(lines)


def finding(
    diagnosis: Diagnosis, suspicion: Suspicion, advice: str, tested: bool | None
) -> Finding:
    place, layer, evidence = suspicion[:3]
    file, line = place
    location = f"{file.removeprefix(os.getcwd() + os.sep)}:{line}" if line else None
    return Finding(
        diagnosis.code,
        layer,
        location,
        evidence,
        advice,
        source_line(place) or None,
        tested,
        diagnosis.hint,
    )


@dataclass(frozen=True)
class Report:
    """The doctor's verdict on a run. Print it, or show it in a notebook."""

    findings: list[Finding] = field(default_factory=list)  #: The likeliest cause first.
    steps: int = 0  #: The optimizer's steps, or the updates that the loop made by hand.
    first_loss: float | None = None
    last_loss: float | None = None  #: The last one that was finite.
    error: str | None = None  #: The exception that ended the run, if one did.
    #: Whether the loss beat a constant answer's, or, where there is none to beat, fell. False if
    #: every evaluation on new examples was far worse than training.
    learnt: bool = False
    constant_loss: float | None = None  #: The loss of the best answer that ignores the input.
    final_loss: float | None = None  #: The loss at the end, free of the noise of one batch.
    non_finite_step: int | None = None  #: The first whose loss or gradient was NaN or infinite.
    measure: str | None = None  #: What the next two are: ``"accuracy"`` or ``"R^2"``.
    training_score: float | None = None  #: Of the last weights, on some of the first batches.
    evaluation_score: float | None = None  #: Of the last weights, on some of the last evaluation.
    unchecked: list[str] = field(default_factory=list)  #: What the doctor could not examine.

    @property
    def healthy(self) -> bool:
        """Whether the run was seen to learn, with no finding and no exception."""
        return self.learnt and not (self.findings or self.error)

    def hints(self) -> Report:
        """The same report with a question in place of each fix."""
        asked = [replace(each, advice=f"Hint: {each.hint}") for each in self.findings]
        return replace(self, findings=asked, error=self.error and self.error.partition(":")[0])

    def to_json(self) -> str:
        """Every field, and ``healthy``, as a JSON object."""
        return json.dumps({"healthy": self.healthy, **asdict(self)}, indent=2, allow_nan=False)

    def _summary(self) -> str:
        count = len(self.findings)
        steps = f"{self.steps:,} step{'s' * (self.steps != 1)}"
        if count or self.learnt:
            text = f"Doctor: {count or 'no'} problem{'s' * (count > 1)} found in {steps}"
        elif self.steps:
            text = f"Doctor: no verdict. In {steps} it saw neither a fault nor clear learning"
        else:
            text = "Doctor: no verdict, as no training step ran"
        ending = f" The run ended with {self.error.partition(':')[0]}." if self.error else ""
        return f"{text}.{ending}"

    def _facts(self) -> list[str]:
        lines, last = [], self.last_loss if self.final_loss is None else self.final_loss
        if self.first_loss is not None:
            lines.append(f"Loss: {self.first_loss:.3g} -> {last:.3g}")
            if self.non_finite_step:
                lines[-1] += f", then NaN or infinity in step {self.non_finite_step:,}"
            if self.constant_loss is not None:
                lines[-1] += f"; the best constant answer scores {self.constant_loss:.3g}"
        scores = {"training": self.training_score, "evaluation": self.evaluation_score}
        form = ".1%" if self.measure == "accuracy" else ".3g"
        if parts := [f"{x:{form}} in {name}" for name, x in scores.items() if x is not None]:
            lines.append(f"{str(self.measure).capitalize()}, on a sample: {', '.join(parts)}")
        return [f"{line}." for line in lines + [f"Not checked: {x}" for x in self.unchecked]]

    def __str__(self) -> str:
        facts = [textwrap.fill(line, 88, subsequent_indent="   ") for line in self._facts()]
        numbered = (f"{i}. {each}" for i, each in enumerate(self.findings, 1))
        return "\n\n".join(["\n".join([self._summary(), *facts]), *numbered])

    def _repr_html_(self) -> str:
        def tag(name: str, text: str | None) -> str:
            return f"<{name}>{html.escape(text)}</{name}>" if text else ""

        items = "".join(
            f"<li>{tag('b', each.heading())} {tag('code', each.location)}{tag('pre', each.source)}"
            f"{tag('p', each.evidence)}{tag('p', each.advice)}</li>"
            for each in self.findings
        )
        colour = "#2e8b57" if self.healthy else "#c0392b" if self.findings else "#888"
        facts = "".join(tag("div", line) for line in self._facts())
        return (
            f'<div style="border-left: 4px solid {colour}; padding-left: 1em">'
            f"{tag('p', self._summary())}{facts}{items and f'<ol>{items}</ol>'}</div>"
        )
