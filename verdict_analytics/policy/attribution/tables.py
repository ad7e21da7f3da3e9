"""Attribution for a whole replay: each edit's part in each trace, and the table of `attribution()`."""

from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.policy.attribution.moves import PARTS, TRACES, BatchMoves, moves_in_batch, moving_rows
from verdict_analytics.policy.attribution.shapley import MAX_EXACT
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.result_shapes import ResultShapes
from verdict_analytics.replay.kept.saved import lost_function
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.results.plain_values import plain
from verdict_analytics.replay.results.result import Replay, state_of
from verdict_analytics.replay.variants import for_each_batch, joined_rows
from verdict_analytics.store.session import Session

EDIT = ("edited_id", "edited_name", "edit")
MEASURES = ("needed", "alone", "share")

_TRANSITION = ("field", "before", "after", "failed")
_FEW_FLIPS = 120_000  # more are replayed sooner in their own batches, on several threads


@dataclass(frozen=True)
class Attribution:
    traces: pl.DataFrame  # of moves.TRACES
    parts: pl.DataFrame  # of moves.PARTS
    notes: list[str]


_found: WeakKeyDictionary[Replay, dict[object, Attribution]] = WeakKeyDictionary()


def attribute(
    result: Replay, fields: tuple[DecisionField, ...], *, outputs_only: bool, executor: Executor | None = None
) -> Attribution:
    """With `outputs_only`, a field counts only in the traces whose entry returns its decision."""
    known, key = _found.setdefault(result, {}), (fields, outputs_only)
    if key not in known:
        state, batches = state_of(result), list[BatchMoves]()
        counts = state.tally.statuses()
        if fields and (counts["changed"] or counts["failed"] or not outputs_only):
            batches = _replay_mixes(state, fields, outputs_only, executor)
        known[key] = _joined(result, batches)
    return known[key]


def _replay_mixes(
    state: State, fields: tuple[DecisionField, ...], outputs_only: bool, executor: Executor | None
) -> list[BatchMoves]:
    job = state.job
    if job.options.agents is lost_function:
        raise VerdictAnalyticsError(
            "Attribution needs the `agents` function, which a saved replay does not keep. Run the replay again."
        )
    with ExitStack() as stack:
        try:
            session = stack.enter_context(Session.open(job.source))
        except VerdictAnalyticsError as error:
            raise VerdictAnalyticsError(
                f"Attribution replays the traces again, so it needs their archive. {error}"
            ) from None
        work, choose = partial(moves_in_batch, fields, outputs_only), partial(moving_rows, fields, outputs_only)
        may_join = outputs_only and executor is None and _flips_can_be_joined(state)
        if may_join and (found := joined_rows(choose, session, job, "Attribution")):
            batches, unmoved = found
            return [BatchMoves(unmoved, pl.Series(dtype=pl.String), []), *(work(job, batch) for batch in batches)]
        return list(for_each_batch(work, session, job, executor, "Attribution"))


def _flips_can_be_joined(state: State) -> bool:
    """A joined batch would ask an `agents` function again, and pair an unknown model's decisions by other traces."""
    counts, has_every_model = state.tally.statuses(), all(is_known for _, is_known, _ in state.tally.rows("version"))
    are_few = counts["changed"] + counts["failed"] <= _FEW_FLIPS
    return are_few and has_every_model and not callable(state.job.options.agents)


def _joined(result: Replay, batches: list[BatchMoves]) -> Attribution:
    traces, parts, patterns = [pl.DataFrame(schema=TRACES)], [pl.DataFrame(schema=PARTS)], 0
    for own_traces, own_parts in (pair for batch in batches for pair in batch.frames):
        traces.append(own_traces.with_columns(pl.col("pattern") + patterns))
        parts.append(own_parts.with_columns(pl.col("pattern") + patterns))
        patterns += own_traces["pattern"].n_unique()
    frame, notes = _of_the_replayed(result, batches, pl.concat(traces))
    if edits := max((batch.sampled_edits for batch in batches), default=0):
        notes.append(
            f"With {edits} edits, more than {MAX_EXACT}, shares are estimated from sampled orders of the edits. They "
            "still add up, and `needed` and `alone` are exact."
        )
    if doubtful := frame.filter("mix_unreplayable")["trace_id"].n_unique():
        notes.append(
            f"For {counted(doubtful, 'trace')} some mix of the edits cannot be replayed. Such a mix counts as not "
            "moving the trace, so its split between the edits is uncertain."
        )
    return Attribution(frame, pl.concat(parts), notes)


def _of_the_replayed(result: Replay, batches: list[BatchMoves], frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The archive is read again, and may have gained or lost traces since the replay."""
    state = state_of(result)
    counts = state.tally.statuses()
    if not batches and not counts["changed"] + counts["failed"]:
        return frame, []
    flipped = state.flipped["trace_id"]
    again = pl.concat([flipped.clear(), *(batch.flipped for batch in batches)])
    # They come in another order where batches of several versions were joined. Hashes sort sooner than texts.
    are_the_same = again.equals(flipped) or again.hash().sort().equals(flipped.hash().sort())
    if are_the_same and sum(batch.size for batch in batches) == counts["traces"]:
        return frame, []
    replayed = state.scan("traces").select("trace_id").collect()
    lost = len(flipped) - flipped.is_in(again.implode()).sum()
    extra = again.filter(~again.is_in(flipped.implode()))
    kept = frame.join(replayed, on="trace_id", how="semi").filter(~pl.col("trace_id").is_in(extra.implode()))
    text = (
        f"{counted(int(lost), 'changed or failing trace')} could not be attributed, as the archive no longer gives "
        "what this replay found. Run the replay again."
    )
    return kept, [text] if lost else []


def output_ids(result: Replay) -> list[str]:
    """Also where no trace was answered, so that failures have an output to stand under."""
    return result.outputs or [decision.id for decision in state_of(result).job.candidate.graph.top_level()]


def decision_titles(result: Replay) -> dict[str, str]:
    state = state_of(result)
    replayed = {decision_id: title for decision_id, title, *_ in state.tally.rows("decision")}
    return replayed | {decision.id: decision.title for decision in state.job.candidate.decisions}


def sums(traces: pl.DataFrame, parts: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """Each edit's measures over the traces that agree in `keys`."""
    counts = traces.group_by(*keys, "pattern").agg(weight=pl.len().cast(pl.Int64))
    totals = counts.join(parts, on="pattern").group_by(*keys, *EDIT).agg((pl.col(MEASURES) * pl.col("weight")).sum())
    return totals.with_columns(pl.col("share").round(9) + 0.0)


def attribution_table(result: Replay, decision: str | None, executor: Executor | None = None) -> pl.DataFrame:
    fields = tuple(map(DecisionField, output_ids(result))) if decision is None else (_field(result, decision),)
    found = attribute(result, fields, outputs_only=decision is None, executor=executor)
    for note in found.notes:
        warn(note)
    counts = {name: pl.col(name).sum().cast(pl.Int64) for name in ("mix_failed", "mix_unreplayable")}
    transitions = found.traces.group_by(_TRANSITION).agg(traces=pl.len().cast(pl.Int64), **counts)
    frame = (
        transitions.join(found.parts.select(EDIT).unique(), how="cross")
        .join(sums(found.traces, found.parts, _TRANSITION), on=[*_TRANSITION, *EDIT], how="left")
        .with_columns(pl.col(MEASURES).fill_null(0))
    )
    frame = frame.with_columns(plain(frame["before"], frame["after"])).sort(
        pl.col("failed").not_(), "field", "before", "after", -pl.col("share"), *EDIT, nulls_last=True
    )
    status = pl.when("failed").then(pl.lit("failed")).otherwise(pl.lit("changed"))
    return frame.select(
        pl.col("field").alias("decision_id"),
        *("before", "after", "traces", "edited_id", "edit", *MEASURES),
        status.alias("status"),
        *counts,
        "edited_name",
    )


def _field(result: Replay, decision: str) -> DecisionField:
    state = state_of(result)
    field = state.decision_field(decision)
    if field.path and not _is_ever_present(result, field):
        paths = ResultShapes(state.job.candidate).of_id(field.decision_id).field_paths()
        names = [DecisionField(field.decision_id, path).name for path in paths]
        if field.name not in names:
            raise unknown("field", field.name, names)
    return field


def _is_ever_present(result: Replay, field: DecisionField) -> bool:
    """A mistyped field is null on both sides, which would read as a field that never changes."""
    rows = state_of(result).scan("decisions", decisions=[field.decision_id]).select("before", "after")
    has_key = pl.any_horizontal(pl.all().str.contains(f'"{field.path[-1]}":', literal=True))
    return not rows.filter(has_key).head(1).collect().is_empty()
