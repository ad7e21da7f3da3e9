"""One decision's results per period, for what the `outcomes` query cannot give: bands of numbers, and fields."""

import polars as pl
import pyarrow as pa

from verdict_analytics.analysis.explore.outcomes import NOT_RUN, outcomes_of
from verdict_analytics.analysis.explore.trace_index import case_rows, local_days
from verdict_analytics.errors import unknown
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.store.session import Session

_STEPS = {"day": "1d", "week": "1w", "month": "1mo"}


def outcome_trend(session: Session, model_id: str, field: DecisionField, by: str) -> pl.DataFrame:
    """The columns of the `outcomes` query by this period, and `band`: a band's place from the lowest, else null."""
    own = [rows for rows in case_rows(session) if rows.model_id == model_id]
    recorded = [rows.decision(field.decision_id) for rows in own]
    [outcome] = outcomes_of(model_id, field.decision_id, recorded, field.path)
    if field.path and all(group.kind in ("absent", "failed") for group in outcome.groups):
        fields = outcomes_of(model_id, field.decision_id, recorded)
        raise unknown("field", field.name, (DecisionField(each.decision_id, each.path).name for each in fields))
    days = local_days(pa.concat_arrays([rows.trace("started_at") for rows in own]), session.source.tz)
    counts = pl.DataFrame({by: days.dt.truncate(_STEPS[by]), "code": outcome.codes}).filter(pl.col("code") != NOT_RUN)
    groups = pl.DataFrame(
        [
            (n, each.text or None, each.label, n if each.kind == "band" else None)
            for n, each in enumerate(outcome.groups)
        ],
        {"code": pl.Int8, "output": pl.String, "outcome": pl.String, "band": pl.Int64},
        orient="row",
    )
    frame = (
        counts.group_by(by, "code").agg(evaluations=pl.len().cast(pl.Int64)).join(groups, on="code").sort(by, "code")
    )
    return frame.select(
        by,
        pl.lit(model_id).alias("model_id"),
        pl.lit(field.decision_id).alias("decision_id"),
        "output",
        "outcome",
        "evaluations",
        (pl.col("evaluations") / pl.col("evaluations").sum().over(by)).alias("share"),
        "band",
    )
