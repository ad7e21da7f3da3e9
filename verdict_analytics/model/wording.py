"""A rule in its own words, as every listing of rules gives it."""

from collections.abc import Container, Sequence

from verdict_analytics.model import elements as el

_ANYTHING = ("", "-", "–", "—")


def conditions_text(table: el.DecisionTable, rule: el.Rule, columns: Container[int] | None = None) -> str:
    """The cells that test something; with `columns`, only those at these indexes."""
    tests = [
        f"{column.key} {cell}" if cell.startswith(("<", ">")) else f"{column.key}: {cell}"
        for index, (column, cell) in enumerate(zip(table.inputs, map(str.strip, rule.when), strict=True))
        if cell not in _ANYTHING and (columns is None or index in columns)
    ]
    return "; ".join(tests) or "anything"


def outputs_text(table: el.DecisionTable, cells: Sequence[str]) -> str:
    if len(cells) == 1:
        return cells[0]
    return "; ".join(f"{column.key}: {cell}" for column, cell in zip(table.outputs, cells, strict=True))


def annotation_text(rule: el.Rule) -> str:
    return "; ".join(text.strip() for text in (*rule.annotations, rule.description) if text.strip())
