"""A shift in a decision's outcomes, split into what the policy, the traffic and the agent did."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import polars as pl

from verdict_analytics.analysis.compare.sides import SideSpec, described, rows_among, two_sides
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.policy.named_results import recorded_field
from verdict_analytics.policy.outcome_change.counting import SideCounts, count_batch, count_recorded, require_few, share
from verdict_analytics.policy.outcome_change.notes import doubts, left_out, missing_model
from verdict_analytics.records.cases.columns import ModelCases
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.records.decision_names import DecisionField, resolve_decision
from verdict_analytics.replay.results.plain_values import plain
from verdict_analytics.replay.run import start
from verdict_analytics.replay.variants import for_each_batch
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

CAUSES = ("policy", "traffic", "agent")


@dataclass(frozen=True)
class OutcomeChange:
    frame: pl.DataFrame
    results: list[str]  # each row's `output`, as JSON text
    field: DecisionField
    title: str  # the decision's name, with the field if there is one
    sides: tuple[Source, Source]
    old_hash: str | None
    has_agent: bool  # whether the earlier traces asked one
    warnings: list[str]


def outcome_change(
    source: Source,
    decision: str,
    before: SideSpec | None,
    after: SideSpec | None,
    at: str | date | None = None,
    executor: Executor | None = None,
) -> OutcomeChange:
    sides = two_sides(source, before, after, at)
    with CaseSession.open(sides[0]) as session:
        _require_traces(session, "before")
        earlier, shown = recorded_field(session, decision)
        sides = narrowed(sides[0], earlier.model_id), narrowed(sides[1], earlier.model_id)
        with CaseSession.of_manifest(sides[1], session.manifest) as later_session:
            _require_traces(later_session, "after")
            later = later_session.models[0]
        in_both = int(rows_among(earlier.pieces, later.pieces).sum())
        versions, later_versions = _versions(earlier), _versions(later)
        old_hash = max(sorted(versions, key=str), key=versions.__getitem__)
        if old_hash is not None and old_hash in start.stored_models(session):
            shown, counts, has_fallback = _replayed(source, sides, old_hash, decision, executor)
            said = doubts(counts, versions, old_hash, has_fallback)
            causes = partial(_causes, *counts, has_fallback)
        else:
            warn_of_gaps(session)
            counts = count_recorded(earlier, shown), count_recorded(later, shown)
            one_version = old_hash is not None and later_versions.keys() == {old_hash}
            said, causes = [missing_model(old_hash, versions)], partial(_no_causes, one_version)
    for name, side, own in zip(("before", "after"), sides, counts, strict=True):
        if not own.recorded:
            raise VerdictAnalyticsError(
                f"No trace of {described(name, side)} has a result of {shown.name}. Choose another decision or side."
            )
    results = sorted({text for own in counts for each in (own.recorded, own.on_old, own.on_fallback) for text in each})
    require_few(len(results), shown, results[0])
    frame = _frame(results, *counts).hstack(
        pl.DataFrame(map(causes, results), dict.fromkeys(CAUSES, pl.Float64), orient="row")
    )
    change = (pl.col("share_after") - pl.col("share_before")).round(12)
    frame = frame.with_columns(text=pl.Series(results)).sort(change.abs(), change, descending=True, maintain_order=True)
    first = ["output", "share_before", "share_after", *CAUSES]
    title = ".".join((earlier.decision_names.get(shown.decision_id) or shown.decision_id, *shown.path))
    if in_both:
        said.append(f"The two sides share {counted(in_both, 'trace')}, which makes the change look smaller.")
    has_agent = any(piece.layout.agent_calls for piece in earlier.pieces)
    shaped = frame.select(*first, pl.exclude(*first, "text"))
    return OutcomeChange(
        shaped, frame["text"].to_list(), shown, title, sides, old_hash, has_agent, said + left_out(counts)
    )


def _require_traces(session: CaseSession, name: str) -> None:
    if not session.models:
        raise VerdictAnalyticsError(f"There are no traces in {described(name, session.source)}. Choose another side.")


def _versions(cases: ModelCases) -> Counter[str | None]:
    found = Counter[str | None]()
    for piece in cases.pieces:
        found[piece.section.model_hash] += piece.size
    return found


def _replayed(
    source: Source, sides: tuple[Source, Source], old_hash: str, decision: str, executor: Executor | None
) -> tuple[DecisionField, tuple[SideCounts, SideCounts], bool]:
    both = replace(source, selection=replace(source.selection, model_ids=sides[0].selection.model_ids))
    with start.started(both, old_hash, None, None, start.options("recorded", False), True) as (session, job):
        shown = resolve_decision(decision, {each.id: each.name for each in job.candidate.decisions})
        has_fallback, counts = _has_fallback(job.candidate), (SideCounts(), SideCounts())
        for side, total, is_later in zip(sides, counts, (False, True), strict=True):
            work = partial(count_batch, shown, has_fallback, is_later)
            with Session.of_manifest(side, session.manifest) as own:
                for each in for_each_batch(work, own, replace(job, kept=None), executor, "Outcome change"):
                    total.add(each)
    return shown, counts, has_fallback


def _has_fallback(program: Program) -> bool:
    """Whether the model has agents, and can answer with all of them off."""
    nodes = (node for owner in owners(program.model) for _, node in walk(owner.logic))
    agents = [node for node in nodes if isinstance(node, el.AgentDecision)]
    return bool(agents) and all(map(program.fallback, agents))


def _causes(before: SideCounts, after: SideCounts, has_fallback: bool, result: str) -> tuple[float | None, ...]:
    if not (before.kept and after.kept):
        return None, None, None
    policy = share(after.kept, result) - share(after.on_old, result)
    if not has_fallback:
        return policy, share(after.on_old, result) - share(before.kept, result), None
    traffic = share(after.on_fallback, result) - share(before.on_fallback, result)
    # This is the rest. Written as two differences it is exactly 0 where the agent agrees with its fallback.
    later_effect = share(after.on_old, result) - share(after.on_fallback, result)
    return policy, traffic, later_effect - (share(before.kept, result) - share(before.on_fallback, result))


def _no_causes(one_version: bool, _: str) -> tuple[float | None, ...]:
    return 0.0 if one_version else None, None, None


def _frame(results: list[str], before: SideCounts, after: SideCounts) -> pl.DataFrame:
    """Where no split can be made, the shares are those of all the recorded results."""
    sides, is_split = {"before": before, "after": after}, bool(before.kept and after.kept)
    used = {name: side.kept if is_split else side.recorded for name, side in sides.items()}
    columns = {f"share_{name}": [share(counts, each) for each in results] for name, counts in used.items()}
    columns |= {f"recorded_{name}": [share(side.recorded, each) for each in results] for name, side in sides.items()}
    is_known = is_split and after.own_fallback.total() == after.kept.total()
    alone = [share(after.own_fallback, each) - share(after.on_fallback, each) if is_known else None for each in results]
    totals = {f"traces_{name}": counts.total() for name, counts in used.items()}
    totals["left_out"] = before.left_out.total() + after.left_out.total()
    totals |= {name: after.flags[name] for name in ("agent_stale", "depends_on_agent")}
    [output] = plain(pl.Series("output", results))
    constants = {name: pl.lit(total, pl.Int64) for name, total in totals.items()}
    return pl.DataFrame({"output": output, **columns}).with_columns(
        policy_agent_off=pl.Series(alone, dtype=pl.Float64), **constants
    )
