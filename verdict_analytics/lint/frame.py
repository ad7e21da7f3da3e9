"""Findings as the frame that users get."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from verdict_analytics import showing
from verdict_analytics.lint.findings import Finding
from verdict_analytics.model import elements as el

COLUMNS = ("severity", "code", "decision_id", "rule_id", "message", "example")


def findings_frame(findings: Sequence[Finding]) -> pl.DataFrame:
    rows = [
        (
            finding.severity,
            finding.code,
            finding.place.decision_id,
            finding.place.rule.id if finding.place.rule else None,
            finding.message,
            None if finding.example is None else json.dumps(finding.example, ensure_ascii=False),
        )
        for finding in findings
    ]
    return pl.DataFrame(rows, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")


class LintFrame(pl.DataFrame):
    """A frame of findings that shows in a notebook as the model's tables, with the findings marked on them.

    A frame derived from it, as by `filter`, has no `model` and shows as any other frame.
    """

    model: el.Model | None = None
    findings: Sequence[Finding] = ()

    @classmethod
    def of(cls, model: el.Model, findings: Sequence[Finding]) -> "LintFrame":
        frame = cls(findings_frame(findings))
        frame.model, frame.findings = model, findings
        return frame

    def _repr_html_(self, **options: Any) -> str:
        return super()._repr_html_(**options) if self.model is None else showing.renderer(self)

    def _ipython_display_(self) -> None:
        if self.model is None:
            raise NotImplementedError  # which tells IPython to show it as any other frame
        showing.publisher(self._repr_html_(), repr(self))
