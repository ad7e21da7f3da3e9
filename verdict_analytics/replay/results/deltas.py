"""How the numbers in a replay's results moved."""

import json
from typing import Any

import polars as pl

from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.kept.state import State

_OF_DELTAS = ("mean", "min", "median", "max")
_SAMPLED_OBJECTS = 1000  # on each side, to find the fields that hold numbers

SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("decision_id", "field"), pl.String),
    **dict.fromkeys(("traces", "changed", "increased", "decreased", "not_numeric"), pl.Int64),
    **dict.fromkeys(("sum_before", "sum_after", "sum_delta", *(f"{name}_delta" for name in _OF_DELTAS)), pl.Float64),
    **dict.fromkeys(("to_null", "from_null"), pl.Int64),
}


def deltas(state: State, fields: list[DecisionField]) -> pl.DataFrame:
    """A row for each of these results, and each field within one, that is ever a number."""
    frames = [pl.DataFrame(schema=SCHEMA)]
    for field in fields:
        rows = state.scan("decisions", pl.col("changed").is_not_null(), [field.decision_id])
        frame = rows.select("before", "after", "changed").collect()
        sides = [Documents(frame[side]) for side in ("before", "after")]
        inside = sorted({path for side in ("before", "after") for path in _numeric_fields(frame[side])} - {field.path})
        for path in (field.path, *(path for path in inside if path[: len(field.path)] == field.path)):
            before, after = (side.at(path).texts.cast(pl.Float64, strict=False) for side in sides)
            if before.count() or after.count():
                numbers = pl.DataFrame({"before": before, "after": after, "changed": frame["changed"]})
                frames.append(_measured(numbers, field.decision_id, path))
    return pl.concat(frames)


def _measured(numbers: pl.DataFrame, decision_id: str, path: Path) -> pl.DataFrame:
    """Totals take in every number of their side, so that an amount that becomes null is seen to leave the total."""
    before, after = pl.col("before"), pl.col("after")
    # The numbers of an unchanged result may differ in their last digits, which is no change.
    delta, to_total = (after - before) * pl.col("changed"), after.fill_null(0) - before.fill_null(0)
    measures = numbers.select(
        decision_id=pl.lit(decision_id),
        field=pl.lit(".".join(path) or None, pl.String),
        traces=delta.count(),
        changed=(delta != 0).sum() + (before.is_null() != after.is_null()).sum(),
        increased=(delta > 0).sum(),
        decreased=(delta < 0).sum(),
        not_numeric=delta.null_count(),
        sum_before=before.sum(),
        sum_after=after.sum(),
        sum_delta=(to_total * pl.col("changed")).sum() + 0.0,
        **{f"{name}_delta": getattr(delta, name)() + 0.0 for name in _OF_DELTAS},
        to_null=(before.is_not_null() & after.is_null()).sum(),
        from_null=(before.is_null() & after.is_not_null()).sum(),
    )
    return measures.cast(SCHEMA)  # type: ignore[arg-type]


def _numeric_fields(texts: pl.Series) -> set[Path]:
    objects = texts.filter(texts.str.starts_with("{"))
    # One object of each layout is enough, and finds a field that only a few traces have.
    layouts = pl.DataFrame({"text": objects, "layout": objects.str.replace_all(r"[0-9.]+", "0")})
    samples = layouts.unique("layout", maintain_order=True)["text"]
    samples = samples.gather_every(len(samples) // _SAMPLED_OBJECTS + 1)
    return {path for text in samples for path in _numeric_paths(json.loads(text))}


def _numeric_paths(value: Any, path: Path = ()) -> list[Path]:
    if isinstance(value, dict):
        return [found for key, item in value.items() for found in _numeric_paths(item, (*path, key))]
    return [path] if type(value) in (int, float) else []
