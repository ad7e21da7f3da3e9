"""Count one side's results: as recorded, on the old model, and on the old model with its agents off."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask, code_counts, combinations
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.policy.named_results import recorded_results
from verdict_analytics.records.cases.columns import ModelCases
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.versions import versions
from verdict_analytics.replay.variants import CaseBatch, Job, Judgement, Variant

MAX_VALUES = 1000

Counts = Counter[str]  # traces by result, as JSON text

_FAILED, _NO_RESULT = "failed as recorded", "did not run the decision"
_NO_FALLBACK = "on the old model with its agent off"


@dataclass
class SideCounts:
    """`recorded` has every trace with a result. The four after it have only the traces that the split rests on."""

    recorded: Counts = field(default_factory=Counter)
    kept: Counts = field(default_factory=Counter)
    on_old: Counts = field(default_factory=Counter)
    on_fallback: Counts = field(default_factory=Counter)
    own_fallback: Counts = field(default_factory=Counter)  # each trace's own version with its agents off
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    flags: Counter[str] = field(default_factory=Counter)  # "agent_stale", "depends_on_agent" and "unchecked"

    def add(self, other: "SideCounts") -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)


def share(counts: Counts, result: str) -> float:
    return counts[result] / counts.total()


def count_recorded(cases: ModelCases, shown: DecisionField) -> SideCounts:
    results = recorded_results(cases, shown).alias("result")
    failed = pl.Series(cases.trace("error")).is_not_null()
    counts = Counter(dict(results.filter(~failed).drop_nulls().value_counts().rows()))
    left_out = Counter({_FAILED: int(failed.sum()), _NO_RESULT: results.filter(~failed).null_count()})
    return SideCounts(counts, counts, left_out=left_out)


def count_batch(shown: DecisionField, has_fallback: bool, is_later: bool, job: Job, batch: CaseBatch) -> SideCounts:
    """A trace that one term of the split cannot use is left out of all, so that no term absorbs it."""
    counts, name, on_old = SideCounts(), shown.decision_id, job.judge(batch)
    whole = (on_old.before(name) if on_old.sides else batch.cases[name].written).only(~batch.cases.failed)
    recorded = whole.at(shown.path).or_null(whole.present)
    counts.left_out[_FAILED] = int(np.count_nonzero(batch.cases.failed))
    counts.left_out[_NO_RESULT] = int(np.count_nonzero(~batch.cases.failed & ~recorded.present))

    def results(judged: Judgement, decision_id: str = name) -> Documents:
        found = judged.after(decision_id)
        found = found.at(shown.path).or_null(found.present)
        # A number that is computed again can differ from the recorded one in its last digit.
        return found.overlaid(same_values(recorded, found), recorded)

    kept, old, without_agent = recorded.present, results(on_old), None
    if is_later:
        kept = _usable(kept, on_old, old, "on the old model", counts)
    if has_fallback:
        judged = job.judge(batch, Variant(job.candidate, "fallback"))
        kept = _usable(kept, judged, without_agent := results(judged), _NO_FALLBACK, counts)
    counts.recorded, counts.kept = _tally(recorded, recorded.present, shown), _tally(recorded, kept, shown)
    counts.on_old = _tally(old.overlaid(~old.present, recorded), kept, shown)
    if without_agent is not None:
        counts.on_fallback = _tally(without_agent, kept, shown)
    if has_fallback and is_later and (own := batch.recorded_program):
        paired = versions(job.candidate, own).new_of.get(name)
        alone = results(job.judge(batch, Variant(own, "fallback")), paired.id if paired else name)
        counts.own_fallback = _tally(alone, kept & alone.present, shown)
    if is_later:
        # Trials show only whether the entry's result hangs on an answer, so for an inner decision any stale one may.
        depends = on_old.depends_on_agent if on_old.is_output(name) else on_old.stale & _follows_agent(on_old, name)
        counts.flags["agent_stale"] = int(np.count_nonzero(on_old.stale & kept))
        counts.flags["depends_on_agent"] = int(np.count_nonzero(depends & kept))
        counts.flags["unchecked"] = int(np.count_nonzero(kept)) if batch.recorded_program is None else 0
    return counts


def require_few(count: int, shown: DecisionField, example: str | None) -> None:
    if count > MAX_VALUES:
        is_object = (example or "").startswith("{")
        remedy = f"Name a field of it, as in {shown.name}.FIELD" if is_object else "`drift` compares it in bands"
        raise VerdictAnalyticsError(f"{shown.name} has over {MAX_VALUES:,} different results. {remedy}.")


def _follows_agent(judged: Judgement, name: str) -> bool:
    steps = judged.run.route.steps if judged.run else None
    return bool(steps and name in steps.by_id and any(s.needs.agents for s in steps.upstream(steps.by_id[name])))


def _usable(rows: Mask, judged: Judgement, results: Documents, where: str, counts: SideCounts) -> Mask:
    for (reason, _), count in judged.reasons.counts(rows & ~judged.known):
        counts.left_out[f"cannot be replayed {where} ({reason})"] += count
    counts.left_out[f"would fail {where}"] += int(np.count_nonzero(rows & judged.known & ~results.present))
    return rows & results.present


def _tally(results: Documents, rows: Mask, shown: DecisionField) -> Counts:
    if not rows.any():
        return Counter()
    chosen = results.take(np.flatnonzero(rows))
    codes, examples = combinations(chosen.key_columns(), len(chosen))
    require_few(len(examples), shown, chosen[0])
    found = Counter[str]()
    for text, count in zip(chosen.take(examples).listed(), code_counts(codes, len(examples)).tolist(), strict=True):
        found[text or "null"] += count
    return found
