"""A row per trace, with a typed column for each input and each decision."""

import polars as pl

from verdict_analytics.records.cases.caveats import warn_of_mixed_types, warn_of_unseen_inputs
from verdict_analytics.records.cases.columns import require_one_model
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source


def cases(source: Source, model_id: str | None, *, flat: bool = False) -> pl.DataFrame:
    with CaseSession.open(narrowed(source, model_id)) as session:
        return cases_frame(session, flat=flat)


def cases_frame(session: CaseSession, *, flat: bool) -> pl.DataFrame:
    require_one_model(model.model_id for model in session.models)
    warn_of_gaps(session)
    columns = session.case_columns(flat=flat)
    for model in session.models:
        warn_of_unseen_inputs(model)
        warn_of_mixed_types(column.of_model[model] for column in columns.values())
    frame = session.frame(session.cases_sql(flat=flat))
    # Logs are mostly in order already. Others are sorted a column at a time, which needs no second copy of them all.
    if not (frame["started_at"].to_physical().diff() > 0).all():
        order = frame.select(pl.arg_sort_by("started_at", "trace_id")).to_series()
        for index in range(frame.width):
            frame.replace_column(index, frame.to_series(index).gather(order))
    return frame.rename({name: column.name for name, column in columns.items()})
