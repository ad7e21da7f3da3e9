"""Counts the values in the user's `inputs` that were passed over, because the trace records another."""

import json
from typing import Any

import numpy as np

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.replay.compare import same_value, same_values
from verdict_analytics.replay.inputs.supplied import Columns
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.run.rerun import Rerun


def count_conflicts(run: Rerun, columns: Columns, tally: ReplayCounts) -> None:
    model, route, anywhere = run.route.steps.program.model, run.route, run.cases.no_rows()
    for (name, *fields), texts in columns.items():
        used = [run.context.requests.input(data).written for data in model.inputs if data.binding == name]
        used += [run.cases[route.recorded_id(each)].written for each in model.decisions if each.binding == name]
        if used and (rows := _conflicting(used[0].at(tuple(fields)), Documents(texts))).any():
            tally.add(np.count_nonzero(rows), "conflict", ".".join((name, *fields)))
            anywhere |= rows
    tally.add(np.count_nonzero(anywhere), "flag", "conflict")


def _conflicting(used: Documents, supplied: Documents) -> Mask:
    """An empty cell claims nothing, and an object may give just some of the fields."""
    rows = used.present & supplied.present & ~supplied.is_null & ~same_values(used, supplied)
    positions = np.flatnonzero(rows)
    pairs = list(zip(used.take(positions).listed(), supplied.take(positions).listed(), strict=True))
    verdicts = {pair: _contradicts(*(json.loads(text or "null") for text in pair)) for pair in set(pairs)}
    rows[positions] = [verdicts[pair] for pair in pairs]
    return rows


def _contradicts(used: Any, supplied: Any) -> bool:
    if isinstance(used, dict) and isinstance(supplied, dict):
        return any(_contradicts(used[key], supplied[key]) for key in used.keys() & supplied.keys())
    return supplied not in (None, MARKER) and not same_value(used, supplied)
