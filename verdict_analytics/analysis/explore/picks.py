"""What a filter or a click picks: a mask over the index, and the Python that gives the same traces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from verdict_analytics.analysis.explore.outcomes import Group, Outcome
from verdict_analytics.analysis.explore.trace_index import Version
from verdict_analytics.records.case_table.values import Mask
from verdict_analytics.records.node_status import STARTED
from verdict_analytics.store.database import connect, identifier, literal
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.times import format_instant

_MAX_IDS_SHOWN = 5
_START_OF_DAY = re.compile(r"T00:00:00(Z|[-+]\d\d:\d\d)$")


@dataclass(frozen=True, eq=False)
class Pick:
    traces: Mask
    where: str  # the arguments of `Archive.where` that select them


def python_text(text: str) -> str:
    """A string literal that leaves SQL's two kinds of quotes readable."""
    if "\\" in text or '"""' in text or not text.isprintable():
        return repr(text)
    if '"' not in text:
        return f'"{text}"'
    return repr(text) if "'" not in text or text.endswith('"') else f'"""{text}"""'


def python_of(view: Source, picks: Sequence[Pick]) -> str:
    """An expression for the traces of a view that pass every pick.

    It repeats the view's own filters, so that it is right whether `archive` is that view or the whole archive.
    """
    steps = [f".where({where})" for where in (*_filters_of(view), *(pick.where for pick in picks)) if where]
    start = "archive"
    if (ids := view.selection.trace_ids) is not None and len(ids) > _MAX_IDS_SHOWN:
        start += f"  # must be the view of {len(ids):,} chosen traces that explore() was called on"
    elif len(steps) < 2:
        return start + "".join(steps)
    return "\n".join(["(", *(f"    {line}" for line in (start, *steps)), ")"])


def _filters_of(view: Source) -> list[str]:
    chosen, arguments = view.selection, []
    names = {"model_id": chosen.model_ids, "model_hash": chosen.model_hashes, "trace_ids": chosen.trace_ids}
    for name, values in names.items():
        if values is not None and (name != "trace_ids" or len(values) <= _MAX_IDS_SHOWN):
            arguments.append(f"{name}=[{', '.join(map(python_text, sorted(values)))}]")
    ends = [
        f'{name}="{_START_OF_DAY.sub("", format_instant(instant, view.tz))}"'
        for name, instant in (("since", chosen.since), ("until", chosen.until))
        if instant is not None
    ]
    return [", ".join(arguments + ends), *(f"condition={python_text(each.text)}" for each in chosen.conditions)]


def ids_from(table: str, condition: str) -> str:
    """The `trace_ids` argument for the traces that have a row of this table that passes the condition."""
    sql = f"select distinct trace_id from {table} where {' '.join(line.strip() for line in condition.splitlines())}"
    return f'trace_ids=archive.sql({python_text(sql)})["trace_id"]'


def equals(column: str, value: str | None) -> str:
    return f"{column} is null" if value is None else f"{column} = {literal(value)}"


def table_condition(session: Session, version: Version, decision_id: str, kind: str, rule_id: str) -> str:
    """SQL on `nodes` or `_patterns` for a table's runs of one `kind`: "rule", "defaulted" or "unmatched"."""
    of_version = f"{equals('model_id', version[0])} and {equals('model_hash', version[1])}"
    # Users' SQL cannot ask who owns a table, so the condition lists the kinds of node that this one annotates.
    nodes = session.rows(f"""
        select distinct decision_id, node_kind, called_from_feel, hit_policy, rule_count, matched_rules[1]
        from _patterns as p,
          lateral _table_owner(p.model_hash, p.node_kind, p.decision_id, p.hit_policy, p.rule_count, p.matched_rules[1])
        where {of_version} and {equals("owner", decision_id)} order by all""")
    tests = []
    for annotated, node_kind, called_from_feel, policy, size, a_rule in nodes:
        test = f"{equals('decision_id', annotated)} and {equals('node_kind', node_kind)}"
        if called_from_feel:
            test += f" and {equals('hit_policy', policy)} and {equals('matched_rules[1]', a_rule)}"
            test += f" and rule_count {'is null' if size is None else f'= {size}'}"
        tests.append(test)
    tests = list(dict.fromkeys(tests)) or ["false"]
    owner = tests[0] if len(tests) == 1 else f"({' or '.join(tests)})"
    matched = {
        "rule": f"list_contains(matched_rules, {literal(rule_id)})",
        "defaulted": "defaulted and coalesce(len(matched_rules), 0) = 0",
        "unmatched": "not defaulted and len(matched_rules) = 0",
    }
    return f"{matched[kind]} and {owner} and {of_version}"


def outcome_where(outcome: Outcome, group: Group, *, names_model: bool, has_own_column: bool) -> str:
    """A condition on `cases` where that says it exactly. Only `nodes` tells null from a failure or from no run."""
    is_plain = group.kind == "band" or (group.kind == "value" and group.text != "null")
    if is_plain and outcome.has_one_type and has_own_column:
        column = ".".join(map(_column_name, (outcome.decision_id, *outcome.path)))
        value = literal(group.label) if group.text.startswith('"') else group.text
        test = _in_band(column, group) if group.kind == "band" else f"{column} = {value}"
        model = f"model_id={python_text(outcome.model_id)}, " if names_model else ""
        return f"{model}condition={python_text(test)}"
    own = f"{equals('model_id', outcome.model_id)} and {equals('decision_id', outcome.decision_id)} and depth = 1"
    if group.kind == "failed":
        return ids_from("nodes", f"{own} and error is not null")
    return ids_from("nodes", f"{own} and error is null and {STARTED} and {_in_group(outcome, group)}")


@cache
def _keywords() -> frozenset[str]:
    with connect() as connection:
        return frozenset(row[0] for row in connection.execute("select keyword_name from duckdb_keywords()").fetchall())


def _column_name(name: str) -> str:
    """In quotes only where SQL needs them, since people read this."""
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in _keywords() else identifier(name)


def _in_band(number: str, band: Group) -> str:
    ends = [(">=", band.low), ("<", band.high)]
    return " and ".join(f"{number} {sign} {end:.15g}" for sign, end in ends if end is not None)


def _in_group(outcome: Outcome, group: Group) -> str:
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in outcome.path)
    value = f"(output -> {literal(pointer)})::varchar" if pointer else "coalesce(output, 'null')"
    if group.kind == "band":
        return _in_band(f"try_cast({value} as double)", group)
    if group.kind == "other":
        listed = [_in_group(outcome, each) for each in outcome.groups if each.kind not in ("other", "failed")]
        return f"({' or '.join(listed)}) is not true"
    return equals(value, None if group.kind == "absent" else group.text)
