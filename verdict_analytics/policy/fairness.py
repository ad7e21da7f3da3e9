"""How often each group gets the favourable result, as recorded or under a replay."""

from dataclasses import dataclass
from statistics import NormalDist

import duckdb
import polars as pl

from verdict_analytics.analysis.explore.case_queries import cause_of, column_hint, leave_out_unused_joins, on_cases
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.policy.named_results import (
    never_given,
    recorded_field,
    recorded_results,
    results_ever_given,
    texts_meant,
)
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.results.plain_values import at_field
from verdict_analytics.store.database import identifier
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source

SMALLEST_REFERENCE = 30  # a smaller group is never taken as the one with the highest rate
HIGHEST, SMALL, NO_GROUP = "highest rate", f"under {SMALLEST_REFERENCE} traces", "no group"

_Z = NormalDist().inv_cdf(0.975)
_COLUMNS = ("group", "traces", "favourable", "rate", "rate_low", "rate_high", "impact_ratio")


@dataclass(frozen=True)
class GroupRates:
    """An answer, with what a chart of it needs to say."""

    frame: pl.DataFrame
    question: str
    notes: list[str]


def recorded_fairness(source: Source, group: str, decision: str, favourable: object) -> GroupRates:
    with CaseSession.open(source) as session:
        model, field = recorded_field(session, decision)
        results = pl.DataFrame({"trace_id": model.trace("trace_id"), "after": recorded_results(model, field)})
        warn_of_gaps(session)
    source = narrowed(source, model.model_id)
    wanted = _favourable_texts(source, model.model_id, field, favourable, results["after"])
    frame = _rates(_with_groups(results, source, group), wanted)
    notes = []
    if left_out := frame["left_out"].sum():
        notes.append(
            f"Left out: {counted(int(left_out), 'trace')} with no result of {field.decision_id}, because the "
            "evaluation failed or did not run it. `left_out` counts them by group."
        )
    return _answer(frame.select(*_COLUMNS, "left_out", "note"), group, field, wanted, notes)


def replayed_fairness(state: State, group: str, decision: str, favourable: object) -> GroupRates:
    field, source = state.decision_field(decision), state.job.source
    traces = state.scan("traces").select("trace_id", "status", "agent_stale", "depends_on_agent").collect()
    # `changed` is null where the candidate fails, and an unreplayable trace has no row.
    rows = state.scan("decisions", pl.col("changed").is_not_null(), [field.decision_id])
    sides = rows.select("trace_id", "before", "after").collect()
    before, after = at_field([sides["before"], sides["after"]], field)
    results = traces.join(sides.with_columns(before=before.texts, after=after.texts), on="trace_id", how="left")
    given = pl.concat([results["before"], results["after"]])
    wanted = _favourable_texts(source, next(iter(source.selection.model_ids or ())), field, favourable, given)
    results = _with_groups(results, source, group)
    frame, kept = _rates(results, wanted), results.filter(pl.col("after").is_not_null())
    earlier = _rates(kept.with_columns(after="before"), wanted)
    earlier = earlier.select("group", rate_before="rate", impact_ratio_before="impact_ratio")
    unsure = results.group_by("group").agg((pl.col("depends_on_agent") & pl.col("after").is_not_null()).sum())
    for other in (earlier, unsure.cast({"depends_on_agent": pl.Int64})):
        frame = frame.join(other, on="group", how="left", nulls_equal=True, maintain_order="left")
    frame = frame.select(*_COLUMNS, "rate_before", "impact_ratio_before", "left_out", "depends_on_agent", "note")
    return _answer(frame, group, field, wanted, _replay_notes(results, kept, field))


def _replay_notes(results: pl.DataFrame, kept: pl.DataFrame, field: DecisionField) -> list[str]:
    notes = []
    if left_out := results.height - kept.height:
        statuses = results.filter(pl.col("after").is_null())["status"]
        failed, unreplayable = (int((statuses == each).sum()) for each in ("failed", "unreplayable"))
        causes = {"newly failing": failed, "unreplayable": unreplayable}
        causes[f"with no result of {field.decision_id} for another reason"] = left_out - failed - unreplayable
        listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        notes.append(
            f"Left out of both sides: {counted(left_out, 'trace')} ({listed}). `left_out` counts them by group."
        )
    if new := kept["before"].null_count():
        notes.append(
            f"{counted(new, 'trace')} had no result of {field.decision_id} before, so `rate_before` omits them."
        )
    if stale := int(kept["agent_stale"].sum()):
        notes.append(
            f"An agent's recorded answer is stale in {counted(stale, 'trace')}, and another answer could change the "
            f"outcome of {int(kept['depends_on_agent'].sum()):,}. `depends_on_agent` counts those by group."
        )
    return notes


def _favourable_texts(
    source: Source, model_id: str, field: DecisionField, favourable: object, results: pl.Series
) -> set[str]:
    """A result that only traces outside the view have is no mistake: the view's rates are then 0."""
    given = results.drop_nulls().unique().to_list()
    if wanted := texts_meant(favourable, given):
        return wanted
    given += results_ever_given(source, model_id, field)
    if wanted := texts_meant(favourable, given):
        return wanted
    raise never_given(field, favourable, given)


def _with_groups(results: pl.DataFrame, source: Source, group: str) -> pl.DataFrame:
    """Adds each trace's `group`: a column of `cases`, or else a SQL expression on its columns."""
    if not isinstance(group, str) or not group.strip():
        raise VerdictAnalyticsError("`group` is a column of `cases`, such as a label. Pass its name as text.")
    with CaseSession.open(source) as session:
        columns = (*session.case_columns(), *session.case_columns(flat=True), *session.label_names, *TRACE_COLUMNS)
        text = identifier(group) if group.lower() in map(str.lower, columns) or group.isidentifier() else group
        sql = f'select trace_id, (\n{text}\n) as "group" from cases'
        try:
            if len(session.connection.extract_statements(sql)) != 1:
                raise VerdictAnalyticsError(f"The group `{group}` is more than one statement. Give one expression.")
            leave_out_unused_joins(session, sql)
            groups = on_cases(session, text, lambda: session.frame(sql))
        except duckdb.Error as error:
            cause = cause_of(error)
            hint = column_hint(session, text, cause)
            raise VerdictAnalyticsError(f"The group `{group}` cannot be used: {cause}. {hint}") from None
    if groups["group"].dtype.is_nested() or groups["trace_id"].n_unique() < groups.height:
        raise VerdictAnalyticsError(f"The group `{group}` is a list or a context. Give one value for each trace.")
    if gone := results.join(groups, on="trace_id", how="anti").height:
        warn(f"{counted(gone, 'replayed trace')} that the archive no longer has count as having no group.")
    return results.join(groups, on="trace_id", how="left")


def _rates(results: pl.DataFrame, wanted: set[str]) -> pl.DataFrame:
    """A row per `group`, from each trace's result in `after`."""
    after, size, rate = pl.col("after"), pl.col("traces"), pl.col("rate")
    counts = {"traces": after.count(), "favourable": after.is_in(list(wanted)).sum(), "left_out": after.null_count()}
    frame = results.group_by("group").agg(**counts).cast(dict.fromkeys(counts, pl.Int64))
    frame = frame.with_columns(rate=pl.when(size > 0).then(pl.col("favourable") / size))
    # Wilson's score interval.
    shrink = 1 + _Z**2 / size
    centre = (rate + _Z**2 / (2 * size)) / shrink
    reach = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)).sqrt() / shrink
    grouped, large = pl.col("group").is_not_null(), size >= SMALLEST_REFERENCE
    highest = rate.filter(grouped & large).max()
    note = pl.when(~grouped).then(pl.lit(NO_GROUP)).when(~large).then(pl.lit(SMALL))
    return frame.with_columns(
        rate_low=pl.when(rate == 0).then(0.0).otherwise(centre - reach),
        rate_high=pl.when(rate == 1).then(1.0).otherwise(centre + reach),
        impact_ratio=pl.when(grouped & (highest > 0)).then(rate / highest),
        note=note.when((rate == highest) & (highest > 0)).then(pl.lit(HIGHEST)),
    ).sort("group", nulls_last=True)


def _answer(frame: pl.DataFrame, group: str, field: DecisionField, wanted: set[str], notes: list[str]) -> GroupRates:
    if ungrouped := int(frame.filter(note=NO_GROUP)["traces"].sum()):
        share = f"{ungrouped:,} of {int(frame['traces'].sum()):,} traces"
        notes.append(f"{share} have no value of `{group}`. They are listed apart, and are in no ratio.")
    if frame["traces"].sum() and not frame["impact_ratio"].count():
        notes.append(
            f"There is no impact ratio, because no group of {SMALLEST_REFERENCE} traces or more ever gets the "
            "favourable result. To put a number into bands, give a SQL expression as the group."
        )
    for note in notes:
        warn(note)
    return GroupRates(frame, f"{field.name} is {' or '.join(sorted(wanted))}, by {group}", notes)
