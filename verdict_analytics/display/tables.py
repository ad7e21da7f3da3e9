"""A decision table, drawn as itself: with one trace's matches, with an archive's hits, or to edit."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from verdict_analytics.display import formats
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import POLICY_NAMES
from verdict_analytics.model.walk import tables
from verdict_analytics.model.wording import annotation_text
from verdict_analytics.records.table_owners import COLLECTING

Object = dict[str, Any]

_ROWS_IN_A_TRACE = 40  # a longer table shows its matched rows and their neighbours
_WIDEST = 760  # pixels that a table can have, both in a laptop's notebook and on paper
_HEADING_LETTER, _CODE_LETTER, _PADDING = 7.5, 7, 12  # pixels, in the widest of the usual fonts
_POSITION_COLUMN, _HITS_COLUMN, _REMARKS_COLUMN = 36, 112, 90
_WIDEST_MATRIX, _MATRIX_CORNER, _MATRIX_CELL, _MATRIX_PADDING = 650, 130, 64, 22
_BETWEEN_WORDS = re.compile(r'\s+|(?<=",)(?=")')
_NOTHING_COLLECTED = "No rule applied, so nothing was collected"


@dataclass
class Row:
    position: str
    rule_id: str = ""
    when: tuple[str, ...] = ()
    then: tuple[str, ...] = ()
    remark: str = ""
    wide: str = ""  # text in place of the conditions
    state: str = ""
    tags: list[tuple[str, str]] = field(default_factory=list)  # text and tone
    hits: int | None = None
    share: float | None = None
    action: tuple[object, ...] = ()


@dataclass
class Sheet:
    """A table ready for its template."""

    policy: str
    inputs: list[str]
    outputs: list[str]
    rows: list[Row]
    given: list[Any] | None = None  # a trace's value for each input column
    lower_bound: bool = False

    @property
    def is_too_wide(self) -> bool:
        """Whether the columns cannot stand side by side with every word whole. Each rule then lists its cells."""
        rows = [(*row.when, *row.then) for row in self.rows if not row.wide]
        rows += [tuple(formats.value(item, 80) for item in self.given)] if self.given else []
        widths = [_longest_word(text) * _HEADING_LETTER for text in (*self.inputs, *self.outputs)]
        for texts in rows:
            for place, text in enumerate(texts[: len(widths)]):
                widths[place] = max(widths[place], _longest_word(text) * _CODE_LETTER)
        others = _POSITION_COLUMN
        others += _HITS_COLUMN if any(row.hits is not None for row in self.rows) else 0
        others += _REMARKS_COLUMN if any(row.remark or row.tags for row in self.rows) else 0
        return len(widths) > 2 and others + sum(widths) + _PADDING * len(widths) > _WIDEST


def fits_as_a_matrix(names: list[str]) -> bool:
    """Whether these names can head both the rows and the columns of a table, with every word whole."""
    widths = [max(_longest_word(name) * _HEADING_LETTER + _MATRIX_PADDING, _MATRIX_CELL) for name in names]
    return max([_MATRIX_CORNER, *widths]) + sum(widths) <= _WIDEST_MATRIX


def _longest_word(text: str) -> int:
    return max(map(len, _BETWEEN_WORDS.split(text)))


def sheet_of(table: el.DecisionTable) -> Sheet:
    rows = [Row(str(rule.position), rule.id, rule.when, rule.then, annotation_text(rule)) for rule in table.rules]
    if table.has_default:
        rows.append(Row("", wide="Table default", then=tuple(column.default for column in table.outputs)))
    inputs, outputs = ([column.key for column in columns] for columns in (table.inputs, table.outputs))
    return Sheet(POLICY_NAMES[table.hit_policy], inputs, outputs, rows)


def table_of(model: el.Model, node: Object) -> el.DecisionTable | None:
    """The table that annotated a node. Of several in one decision the last did, having overwritten the others."""
    notes = node["annotations"]
    anywhere = node["node_kind"] in ("evaluation", "decisionService")  # called from FEEL text
    fitting = [
        owned
        for owned in tables(model)
        if (anywhere or owned.owner.id == node["decision_id"])
        and owned.table.hit_policy == notes["hit_policy"]
        and notes.get("rule_count") in (None, len(owned.table.rules))
        and {rule.id for rule in owned.table.rules}.issuperset(notes.get("matched_rules") or ())
    ]
    return fitting[-1].table if len({owned.owner.id for owned in fitting}) == 1 else None


def matched_sheet(table: el.DecisionTable, node: Object, *, brief: bool = False) -> Sheet:
    """The table as one trace ran it. `brief` keeps only the rows that matched."""
    sheet, notes = sheet_of(table), node["annotations"]
    if isinstance(given := notes.get("input_values"), dict):
        sheet.given = [given.get(key) for key in sheet.inputs]
    matched = [row for row in sheet.rows if row.rule_id and row.rule_id in (notes.get("matched_rules") or ())]
    for row in matched:
        row.state = "conflict" if node.get("error") and len(matched) > 1 else "matched"
    if table.hit_policy == "P" and node["node_kind"] == "decisionTable":
        _mark_outranked(sheet, matched, node.get("output"))
    if table.hit_policy == "F" and matched:
        for row in sheet.rows[int(matched[0].position) :]:
            row.state = "untested"
    if notes.get("matched_rules") == [] and not node.get("error"):
        if table.has_default:
            sheet.rows.pop()
        defaults = tuple(column.default for column in table.outputs) if table.has_default else ()
        text = "No rule matched: table default used" if notes.get("defaulted") else "No rule matched, and no default"
        if table.hit_policy in COLLECTING:
            sheet.rows.append(Row("", wide=_NOTHING_COLLECTED, then=defaults, state="nothing"))
        else:
            sheet.rows.append(Row("", wide=text, then=defaults, state="fell-through"))
    if brief or len(sheet.rows) > _ROWS_IN_A_TRACE:
        sheet.rows = _around_matches(sheet.rows, 0 if brief else 2)
    return sheet


def _mark_outranked(sheet: Sheet, matched: list[Row], output: object) -> None:
    """Only where every matched output is a literal: the trace does not name the winner."""
    try:
        results = [[json.loads(text) for text in row.then] for row in matched]
    except ValueError:
        return
    won = [output.get(key) for key in sheet.outputs] if isinstance(output, dict) else [output]
    for row, result in zip(matched, results, strict=True):
        if won in results and result != won:
            row.state = "outranked"
            row.tags.append(("matched, but outranked", ""))


def _around_matches(rows: list[Row], margin: int) -> list[Row]:
    marked = [index for index, row in enumerate(rows) if row.state not in ("", "untested")][:_ROWS_IN_A_TRACE]
    near = {index + step for index in marked for step in range(-margin, margin + 1)}
    kept, last = [], -1
    for index in [*sorted(near.intersection(range(len(rows)))), len(rows)]:
        if index > last + 1:
            kept.append(Row("…", wide=f"{index - last - 1:,} more not shown", state="untested"))
        kept += rows[index : index + 1]
        last = index
    return kept


def hits_sheet(table: el.DecisionTable | None, hits: list[Object], misses: Mapping[str, Any] | None) -> Sheet:
    """The table with its rows of `default_rates` and of `rule_hits`, each of which has a `flag` or None.

    With no model, it has only the rules that fired.
    """
    if table is None:
        sheet = Sheet("", ["Rule id"], [], [Row("", hit["rule_id"], (hit["rule_id"],)) for hit in hits])
    else:
        sheet = sheet_of(table)
    by_id = {hit["rule_id"]: hit for hit in hits}
    sheet.lower_bound = any(hit["lower_bound"] for hit in hits) or bool(misses and misses["lower_bound"])
    default = sheet.rows.pop() if table and table.has_default else None
    for row in sheet.rows:
        hit = by_id.get(row.rule_id, {})
        row.hits, row.share = hit.get("hits", 0), hit.get("hit_rate")
        row.action = ("rule", row.rule_id, row.position) if row.hits else ()
        row.tags += [hit["flag"]] if hit.get("flag") else []
    for key, text in (("defaulted", "Table default used"), ("unmatched", "No rule matched, and no default")):
        if misses and (misses[key] or (key == "defaulted" and default)):
            row = Row("", wide=text, then=default.then if default else (), hits=misses[key])
            row.share, row.action = misses[key] / misses["evaluations"], (key, "", "") if misses[key] else ()
            if misses[key] and not misses["gaps"]:
                row.wide, row.state = _NOTHING_COLLECTED, "nothing"
            sheet.rows.append(row)
    return sheet
