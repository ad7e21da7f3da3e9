"""Add a judgement to a tally."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask, code_counts
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import rule_text
from verdict_analytics.model.logic import result_key
from verdict_analytics.model.walk import tables
from verdict_analytics.replay.decide.by_interpreter import RUNAWAY
from verdict_analytics.replay.decide.compute import null_conditions
from verdict_analytics.replay.inputs.gaps import rows_of
from verdict_analytics.replay.inputs.steps import Steps
from verdict_analytics.replay.inputs.versions import RuleKey, rule_key
from verdict_analytics.replay.kept.conflicts import count_conflicts
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.run.judge import CHANGED, STATUSES, Judgement
from verdict_analytics.replay.run.rerun import Rerun
from verdict_analytics.replay.run.sides import EntryResults

TRANSITIONS = {"decision_id": pl.String, "before": pl.String, "after": pl.String, "traces": pl.Int64}


def count_statuses(judged: Judgement, tally: ReplayCounts) -> None:
    codes = judged.status * 4 + judged.stale.view(np.uint8) * 2 + judged.depends_on_agent.view(np.uint8)
    for code, count in enumerate(code_counts(codes, int(codes.max()) + 1)):
        if count:
            tally.add(count, "status", STATUSES[code // 4], bool(code & 2), bool(code & 1))
    for (reason, detail), count in judged.reasons.counts(~judged.known):
        tally.add(count, "reason", reason)
        if RUNAWAY in detail:
            tally.add(count, "flag", "runaway")
    tally.add(judged.cases.size, "version", judged.cases.model_hash, judged.batch.recorded_program is not None)
    if judged.run and judged.batch.user_columns:
        count_conflicts(judged.run, judged.batch.user_columns, tally)


def count_details(judged: Judgement, tally: ReplayCounts) -> None:
    run, known = judged.run, judged.known
    if not (run and judged.sides and known.any()):
        return
    before, after = judged.sides
    for name in judged.differs:
        step = next((side.decisions[name].step for side in (after, before) if name in side.decisions), None)
        for what, rows in zip(("traces", "changed"), judged.compared(name), strict=True):
            tally.add(
                np.count_nonzero(rows),
                "decision",
                name,
                step.decision.title if step else name,
                judged.is_output(name),
                what,
            )
    for name, outcome in run.outcomes.items():
        for rows, path, reason in outcome.paths:
            tally.add(np.count_nonzero(rows & known), "path", name, path, reason)
    tally.add(np.count_nonzero(run.flagged("supplied") & known), "flag", "supplied")
    tally.add(np.count_nonzero(run.flagged("unchecked") & known & ~judged.stale), "flag", "unchecked")
    tally.add(np.count_nonzero(_null_conditions(judged, run) & known), "flag", "null_condition")
    old, new = (
        sorted(map(result_key, steps.plan.returns)) for steps in (before.steps or run.route.steps, run.route.steps)
    )
    if old != new:
        tally.add(np.count_nonzero(known), "outputs", f"{', '.join(new)} in place of {', '.join(old)}")
    _count_hits(before, after, run.route.steps, known, tally)
    _count_calls(judged, run, tally)
    _count_fields(run, known, tally)


def transitions(judged: Judgement) -> Iterator[pl.DataFrame]:
    """For each of the entry's outputs, how many traces went from one value to another."""
    for name in filter(judged.is_output, judged.differs):
        if len(rows := np.flatnonzero(judged.compared(name)[1] & (judged.status == CHANGED))):
            before, after = judged.before(name).take(rows), judged.after(name).take(rows)
            moves = pl.DataFrame({"before": before.texts, "after": after.texts})
            moves = moves.fill_null("null").group_by("before", "after").len("traces")
            yield moves.select(pl.lit(name).alias("decision_id"), pl.all()).cast(TRANSITIONS)  # type: ignore[arg-type]


def _null_conditions(judged: Judgement, run: Rerun) -> Mask:
    """The rows in which a null condition took `then`. Under another dialect, they are those of the side before."""
    in_verdict = (
        run if run.route.steps.program.dialect is VERDICT else judged.baseline or judged.batch.run_as_recorded()
    )
    found = run.cases.no_rows()
    for outcome in in_verdict.outcomes.values() if in_verdict else ():
        assert in_verdict is not None
        found |= null_conditions(in_verdict.context, outcome)
    return found


def _hits(side: EntryResults, candidate: Steps, rows: Mask) -> Counter[RuleKey]:
    found: Counter[RuleKey] = Counter()
    for name, result in side.decisions.items():
        step = result.step or (None if side.steps else candidate.by_id.get(name))
        fallback = step.program.fallback(step.agent) if step and step.agent else None
        if step and fallback and fallback in step.plan.decisions:
            continue  # a fallback's re-run is not a second evaluation
        for rule_ids, count in result.rules.counts(rows):
            for rule_id in rule_ids:
                found[(step and rule_key(step.program, step.owners, rule_id)) or (name, rule_id)] += count
    return found


def _count_hits(before: EntryResults, after: EntryResults, steps: Steps, rows: Mask, tally: ReplayCounts) -> None:
    old, new, pairing = _hits(before, steps, rows), _hits(after, steps, rows), before.versions
    moved = pairing.rules if pairing else {}
    kept = Counter({moved[key]: count for key, count in old.items() if key in moved}) if pairing else old
    edited = {(c.decision_id, c.rule_id) for c in pairing.changes} if pairing else set()
    survivors, listed = set(moved.values()), set()
    for key, rule, text in _rules(steps, set(new)):
        change = "added" if pairing and key not in survivors else "edited" if key in edited else None
        listed.add(key)
        for what, counts in (("before", kept), ("after", new)):
            tally.add(counts[key], "hits", *key, rule.position, text, change, what)
    if pairing and before.steps:
        for key, rule, text in _rules(before.steps, set(old)):
            if key not in moved:
                owner = pairing.new_of[key[0]].id if key[0] in pairing.new_of else key[0]
                tally.add(old[key], "hits", owner, key[1], rule.position, text, "removed", "before")
    else:
        for key in sorted(old.keys() - listed):
            tally.add(old[key], "hits", *key, None, None, "removed", "before")


def _rules(steps: Steps, hit: set[RuleKey]) -> Iterator[tuple[RuleKey, el.Rule, str]]:
    """The rules whose hits a decision's node shows. Those of a table that only FEEL text calls are not among them."""
    owners = {owner for owner, _ in hit}.union(steps.by_id)
    for owned in tables(steps.program.model):
        if owned.owner.id in owners:
            yield from (((owned.owner.id, rule.id), rule, rule_text(owned.table, rule)) for rule in owned.table.rules)


def _count_calls(judged: Judgement, run: Rerun, tally: ReplayCounts) -> None:
    known, route = judged.known, run.route
    owners = (*route.steps.program.decisions, *route.steps.program.graph.all(el.Bkm))
    current = {route.recorded_id(owner): owner.id for owner in owners}
    recorded = Counter[str]()
    for recorded_id, count in judged.cases.agent_calls(known).items():
        name = current.get(recorded_id, recorded_id)
        recorded[name] += count
        tally.add(count, "calls", name, "recorded")
        tally.add(count, "recorded_as", judged.cases.model_hash, recorded_id, name)
    before = recorded
    if judged.baseline and judged.sides and (pairing := judged.sides[0].versions):
        calls = _calls(judged.baseline, known)
        before = Counter({pairing.new_of[n].id if n in pairing.new_of else n: count for n, count in calls.items()})
    elif judged.baseline:
        before = _calls(judged.baseline, known)
    for what, counts in (("before", before), ("after", _calls(run, known))):
        for name, count in counts.items():
            tally.add(count, "calls", name, what)
    for outcome in run.outcomes.values():
        for name in sorted({name for _, name in outcome.agent_calls}):
            asked = [rows for rows, owner_id in outcome.agent_calls if owner_id == name]
            tally.add(np.count_nonzero(np.any(asked, axis=0) & outcome.stale & known), "calls", name, "stale")


def _calls(run: Rerun, known: Mask) -> Counter[str]:
    calls, repeated = Counter[str](), dict[str, Mask]()
    for name, outcome in run.outcomes.items():
        step = run.route.steps.by_id[name]
        for rows, owner_id in outcome.agent_calls:
            calls[owner_id] += int(np.count_nonzero(rows & known))
        # A reused decision asks the agents inside it just as it did.
        for rows, path, _ in outcome.paths if step.needs.agents else ():
            for owner_id in step.owners[bool(step.agent) :] if path == "reused" else ():
                repeated[owner_id] = rows | repeated.get(owner_id, False)
    for owner_id, rows in repeated.items():
        recorded_id = run.route.recorded_id(run.route.steps.program.graph.by_id[owner_id])
        inside = run.cases.agent_calls(rows & known).get(recorded_id or "", 0)
        calls[owner_id] += inside - int(np.count_nonzero(run.cases[recorded_id].is_agent & rows & known))
    return +calls


def _count_fields(run: Rerun, known: Mask, tally: ReplayCounts) -> None:
    read = {
        (source.id, path): source
        for step in run.route.steps.by_id.values()
        for name, source in step.reads.items()
        if isinstance(source, el.InputData)
        for path in step.paths(name)
    }
    for (_, path), data in sorted(read.items()):
        value = run.context.input(data)
        rows = known & ~rows_of(value.gaps([path]), len(known))
        if rows.any():
            rows &= ~value.written.lists_above(path)
            absent = rows & (~value.written.at(path).present | value.written.at(path).is_null)
            for what, counted in (("traces", rows), ("absent", absent)):
                tally.add(np.count_nonzero(counted), "field", value.title(path), what)
