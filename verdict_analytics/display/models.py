"""The versions of models that an archive has seen, and their tables with the hits on them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.tables import Sheet, hits_sheet
from verdict_analytics.errors import counted
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import tables
from verdict_analytics.records.decision_names import DecisionField, resolve_decision
from verdict_analytics.store.source import Source

Object = dict[str, Any]

_MAX_RULES = 200  # of one table


def versions(snapshot: Snapshot) -> list[Object]:
    """The rows of `model_versions` that have traces, the latest in use first, each with a `label`."""
    rows = snapshot.versions.filter(pl.col("traces") > 0)
    several = rows["model_id"].n_unique() > 1
    found = rows.sort("last_seen", "traces", "model_hash", descending=True).to_dicts()
    for row in found:
        version = formats.version(row["model_hash"], row["version"])
        row["label"] = f"{formats.label(row['model_id'], 40)} {version}" if several else version
    return found


def of_version(frame: pl.DataFrame, version: Object) -> pl.DataFrame:
    return frame.filter(pl.col("model_hash").eq_missing(version["model_hash"]), model_id=version["model_id"])


def others_note(found: list[Object], shown: Object) -> list[str]:
    rest = [each for each in found if each is not shown]
    text = (
        f"Not shown: {counted(sum(each['traces'] for each in rest), 'trace')} of {counted(len(rest), 'other version')}"
        ". Choose one with where(model_hash=...)."
    )
    return [text] if rest else []


def decision_in(frame: pl.DataFrame, decision: str, what: str = "decision") -> DecisionField:
    """What a user means, among a frame's `decision_id` and `decision_name`."""
    names = frame.group_by("decision_id").agg(pl.col("decision_name").drop_nulls().last())
    return resolve_decision(decision, dict(names.iter_rows()), what)


@dataclass
class CountedTable:
    decision_id: str
    title: str
    evaluations: int
    sheet: Sheet
    omitted: int = 0


def no_hit_flag(hit: Object, dead_rules: Collection[object], *, is_filtered: bool = False) -> tuple[str, str] | None:
    """The text and tone for a row of `rule_hits` with no hit. A rule is dead only if no trace of the archive hit it."""
    if not hit["dead"]:
        return None
    if (hit["model_hash"], hit["decision_id"], hit["rule_id"]) not in dead_rules:
        return "No hit in this selection", ""
    return ("No hit in this selection, or in any trace" if is_filtered else "dead: never matched"), "bad"


def counted_tables(
    model: el.Model | None,
    hits: pl.DataFrame,
    misses: pl.DataFrame,
    dead_rules: Collection[object],
    *,
    is_filtered: bool = False,
) -> list[CountedTable]:
    """One version's tables, from its rows of `rule_hits` and `default_rates`."""
    missed = {row["decision_id"]: row for row in misses.iter_rows(named=True)}
    # Rows come table by table, so tables of one decision that share rule ids are told apart by taking them in turn.
    waiting: dict[tuple[str, str], list[Object]] = {}
    for row in hits.iter_rows(named=True):
        row["flag"] = no_hit_flag(row, dead_rules, is_filtered=is_filtered)
        waiting.setdefault((row["decision_id"], row["rule_id"]), []).append(row)
    found, owned = [], tables(model) if model else []
    last = {each.owner.id: each for each in owned}  # whose annotations overwrite the others'
    for each in owned:
        rows = [queue.pop(0) for rule in each.table.rules if (queue := waiting.get((each.owner.id, rule.id)))]
        own = missed.pop(each.owner.id, None) if last[each.owner.id] is each else None
        found.append(_counted(each.owner.id, " / ".join((each.owner.title, *each.path)), each.table, rows, own))
    for decision in dict.fromkeys([key[0] for key, queue in waiting.items() if queue] + list(missed)):
        rows = [row for key, queue in waiting.items() if key[0] == decision for row in queue]
        own = missed.get(decision)
        found.append(_counted(decision, (own and own["decision_name"]) or decision, None, rows, own))
    return found


def _counted(
    decision: str, title: str, table: el.DecisionTable | None, rows: list[Object], misses: Object | None
) -> CountedTable:
    sheet = hits_sheet(table, rows, misses)
    rules = [row for row in sheet.rows if not row.wide]
    kept = {id(row) for row in sorted(rules, key=lambda row: -(row.hits or 0))[:_MAX_RULES]}
    sheet.rows = [row for row in sheet.rows if row.wide or id(row) in kept]
    evaluations = rows[0]["evaluations"] if rows else misses["evaluations"] if misses else 0
    return CountedTable(decision, title, evaluations, sheet, len(rules) - len(kept))


def tables_view(source: Source, decision: str | None) -> Markup:
    """Decision tables with a hit bar on each rule, for the latest version in the view that has them."""
    with collected() as notes, Snapshot.open(source) as snapshot:
        found, hits, misses = versions(snapshot), snapshot.query("rule_hits"), snapshot.query("default_rates")
        if not found:
            return render("parts", "empty", "There are no traces here, and so no hits to show.")
        if decision is not None:
            names = pl.concat(frame.select("decision_id", "decision_name") for frame in (hits, misses))
            wanted = decision_in(names, decision, "decision table").decision_id
            hits, misses = hits.filter(decision_id=wanted), misses.filter(decision_id=wanted)
            found = [each for each in found if of_version(hits, each).height or of_version(misses, each).height]
        shown = found[0]
        model, dead_rules = snapshot.model(shown["model_hash"]), snapshot.dead_rules()
    entries = counted_tables(model, of_version(hits, shown), of_version(misses, shown), dead_rules)
    blocks = [
        render("table", "counted_table", each) for each in entries if decision is None or each.decision_id == wanted
    ]
    blocks = blocks or [render("parts", "empty", "This version ran no decision table.")]
    return render("parts", "card", "Rule hits", about_version(shown), blocks, notes + others_note(found, shown))


def about_version(version: Object) -> str:
    name = formats.version(version["model_hash"], version["version"])
    return f"{version['name'] or version['model_id']}, version {name}: {counted(version['traces'], 'trace')}"
