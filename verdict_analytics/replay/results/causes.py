"""Why a trace came out differently: the first decision that differs on the way to the result, and the edit there."""

from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, mask
from verdict_analytics.engine.columnar.vectors import Coded, combinations
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import Change, describe
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.run.before_side import BeforeSide
from verdict_analytics.replay.run.rerun import Rerun

TEXTS = pl.List(pl.String)
COLUMNS: dict[str, Any] = {
    "cause": pl.String,
    "rules_before": TEXTS,
    "rules_after": TEXTS,
    "edit": pl.String,
    "other_causes": TEXTS,
}

_LISTED = 4

Rules = tuple[str, ...] | None


def attribute(
    run: Rerun, before: BeforeSide, after: BeforeSide, differs: dict[str, Mask], rows: Mask
) -> tuple[pl.DataFrame, np.ndarray]:
    """A frame of `COLUMNS`, and each trace's row in it. Its first row, of nulls, is for those not among `rows`."""
    chain = _chain(run, before, after, differs, rows)
    chosen, places = np.flatnonzero(rows), np.zeros(len(rows), np.int32)
    found: list[tuple[object, ...]] = [(None,) * len(COLUMNS)]
    left = np.ones(len(chosen), np.bool_)
    changes = {name: _changes(before, run.route.steps.by_id[name]) for name in chain}
    edited = [name for name in chain if changes[name]]
    for name, on_chain in chain.items():
        own = chosen[left & on_chain[chosen]]
        left &= ~on_chain[chosen]
        if not len(own):
            continue
        step, others = run.route.steps.by_id[name], [other for other in edited if other != name]
        sides = [side.results[name].rules if name in side.results else Coded([None]) for side in (before, after)]
        columns = [(rules.codes[own], len(rules.values)) for rules in sides if rules.codes is not None]
        codes, examples = combinations([*columns, *((chain[other][own], 2) for other in others)], len(own))
        places[own] = codes + len(found)
        for row in own[examples]:
            old, new = (rules.values[0 if rules.codes is None else rules.codes[row]] for rules in sides)
            found.append(
                (name, old, new, _edit(run, changes[name], step, old, new), [o for o in others if chain[o][row]])
            )
    places[chosen[left]] = len(found)
    found.append((None, None, None, "the entry's outputs have other names", []))
    return pl.DataFrame(found, COLUMNS, orient="row"), places


def _chain(run: Rerun, before: BeforeSide, after: BeforeSide, differs: dict[str, Mask], rows: Mask) -> dict[str, Mask]:
    """For each decision, in order, the rows where it differs and that difference is passed on to the result."""
    chain: dict[str, Mask] = {}
    for name in reversed(run.route.steps.by_id):
        result, old = after.results[name], before.results.get(name)
        decisive = mask(result.errors.is_not_null()) | (old is not None and mask(old.errors.is_not_null()))
        matters = np.full(len(rows), result.is_output) & ~before.failed & ~after.failed
        for reader, on_chain in chain.items():
            if any(source.id == name for source in run.route.steps.by_id[reader].reads.values()):
                matters = matters | on_chain
        is_new = result.is_output and not (old and old.is_output)
        chain[name] = rows & (decisive | (matters & (differs[name] | is_new)))
    return dict(reversed(chain.items()))


def _changes(before: BeforeSide, step: Step) -> list[Change]:
    """Edits to the decision and its BKMs. An agent's fallback differs only where it stood in, so it counts too."""
    return (
        [change for change in before.versions.changes if change.decision_id in step.owners] if before.versions else []
    )


def _edit(run: Rerun, changes: list[Change], step: Step, old: Rules, new: Rules) -> str | None:
    involved = [
        c for c in changes if not c.rule_id or c.rule_id in (new or ()) or (c.old_rule_id or c.rule_id) in (old or ())
    ]
    shown = [describe(c) if c.decision_id == step.decision.id else str(c) for c in involved or changes]
    if step.needs.agents and run.options.agents == "fallback":
        shown.insert(0, "no agent answers")
    elif step.needs.agents and callable(run.options.agents):
        shown.insert(0, "the agent was asked again")
    if not shown and run.columns and any(isinstance(source, el.InputData) for source in step.reads.values()):
        shown.append("none; it reads a supplied input")
    more = f"; and {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return "; ".join(shown[:_LISTED]) + more or None
