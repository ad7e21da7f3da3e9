"""The reasons why a trace's result cannot be known."""

from collections.abc import Iterable
from typing import NamedTuple

from verdict_analytics.engine.columnar.arrays import Mask, no_rows

NOT_RECORDED, REDACTED, NO_ANSWER = "input_not_recorded", "input_redacted", "no_agent_answer"
ENTRY_GONE, NOT_REPRODUCED, UNSUPPORTED = "entry_gone", "not_reproduced", "unsupported"


class Gap(NamedTuple):
    """Rows whose result cannot be known, and why."""

    rows: Mask
    reason: str
    detail: str


def rows_of(gaps: Iterable[Gap], size: int) -> Mask:
    """The rows that are in any of the gaps."""
    found = no_rows(size)
    for gap in gaps:
        found |= gap.rows
    return found


def among(gaps: Iterable[Gap], rows: Mask) -> list[Gap]:
    """The gaps cut down to these rows, without those that are then empty."""
    return [gap._replace(rows=left) for gap in gaps if (left := gap.rows & rows).any()]
