"""Why a trace came out differently: the first decision that differs on the way to the result, and the edit there."""

from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Integers, Mask, combinations
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import Change, describe
from verdict_analytics.replay.inputs.recorded import Rules
from verdict_analytics.replay.inputs.steps import Step, Steps
from verdict_analytics.replay.run.judge import Judgement
from verdict_analytics.replay.run.sides import EntryResults

TEXTS = pl.List(pl.String)
COLUMNS: dict[str, Any] = {
    "cause": pl.String,
    "rules_before": TEXTS,
    "rules_after": TEXTS,
    "edit": pl.String,
    "other_causes": TEXTS,
}

_LISTED = 4
_RENAMED = "the entry's outputs have other names"


def first_differences(judged: Judgement, rows: Mask) -> tuple[pl.DataFrame, Integers]:
    """A frame of `COLUMNS`, and each trace's row in it. Its first row, of nulls, is for those not among `rows`."""
    assert judged.sides is not None and judged.run is not None
    steps, chosen = judged.run.route.steps, np.flatnonzero(rows)
    chain = _chain(judged, steps, chosen)
    changes = {name: _changes(judged.sides[0], steps.by_id[name]) for name in chain}
    edited = [name for name in chain if changes[name]]
    found: list[tuple[object, ...]] = [(None,) * len(COLUMNS), (None, None, None, _RENAMED, [])]
    places, left = rows.astype(np.int32), np.ones(len(chosen), np.bool_)
    for name, on_chain in chain.items():
        if not len(own := np.flatnonzero(left & on_chain)):
            continue
        left &= ~on_chain
        others = [other for other in edited if other != name]
        old, new = (_rules(side, name, chosen[own]) for side in judged.sides)
        columns = [(old.codes, len(old.values)), (new.codes, len(new.values))]
        codes, examples = combinations([*columns, *((chain[other][own], 2) for other in others)], len(own))
        places[chosen[own]] = codes + np.int32(len(found))
        for row in examples.tolist():
            edit = _edit(judged, changes[name], steps.by_id[name], old[row], new[row])
            found.append((name, old[row], new[row], edit, [other for other in others if chain[other][own[row]]]))
    return pl.DataFrame(found, COLUMNS, orient="row"), places


def _rules(side: EntryResults, name: str, rows: Integers) -> Categories[Rules]:
    return side.decisions[name].rules.take(rows) if name in side.decisions else Categories.repeat(None, len(rows))


def _chain(judged: Judgement, steps: Steps, rows: Integers) -> dict[str, Mask]:
    """For each decision, in order: in which of these rows it differs, and that difference reaches the result."""
    assert judged.sides is not None
    before, after = judged.sides
    chain: dict[str, Mask] = {}
    passed_on: dict[str, Mask] = {}  # by decision, the rows in which one of its readers is on the chain
    both_answer = (~before.failed & ~after.failed).take(rows)
    for name, step in reversed(steps.by_id.items()):
        new, old = after.decisions[name], before.decisions.get(name)
        raised = new.errors.present | (old.errors.present if old else False)
        matters = (both_answer & new.is_output) | passed_on.get(name, False)
        is_new_output = new.is_output and not (old and old.is_output)
        chain[name] = raised.take(rows) | (matters & (judged.differs[name].take(rows) | is_new_output))
        for source in step.reads.values():
            passed_on[source.id] = chain[name] | passed_on.get(source.id, False)
    return dict(reversed(chain.items()))


def _changes(before: EntryResults, step: Step) -> list[Change]:
    """Edits to the decision and its BKMs. An agent's fallback differs only where it stood in, so it counts too."""
    changes = before.versions.changes if before.versions else []
    return [change for change in changes if change.decision_id in step.owners]


def _edit(judged: Judgement, changes: list[Change], step: Step, old: Rules | None, new: Rules | None) -> str | None:
    involved = [
        c for c in changes if not c.rule_id or c.rule_id in (new or ()) or (c.old_rule_id or c.rule_id) in (old or ())
    ]
    shown = _settings(judged, step)
    shown += [describe(c) if c.decision_id == step.decision.id else str(c) for c in involved or changes]
    if not shown and judged.batch.user_columns and any(isinstance(each, el.InputData) for each in step.reads.values()):
        shown.append("none; it reads a supplied input")
    more = f"; and {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return "; ".join(shown[:_LISTED]) + more or None


def _settings(judged: Judgement, step: Step) -> list[str]:
    """What the variant changes for this step, apart from the model's text."""
    assert judged.sides is not None
    variant, before, found = judged.variant, judged.sides[0].steps, []
    if step.needs.agents and variant.agents != "recorded":
        found.append("no agent answers" if variant.agents == "fallback" else "the agent was asked again")
    for override in variant.overrides:
        if override.input_name in step.reads and any(map(override.overlaps, step.paths(override.input_name))):
            found.append(f"{override.title} set to {override.text}")
    if step.program.dialect is not (before.program.dialect if before else VERDICT):
        found.append(f"the {step.program.dialect.name} dialect")
    return found
