"""Lints the small models of tests, without the warning that loading gives."""

from tests.model.documents import decision, read
from verdict_analytics.engine.program import Program
from verdict_analytics.lint import all_findings


def findings(*decisions, **parts):
    return all_findings(Program(read(*decisions, **parts)))


def of_table(table, **parts):
    """The findings of a model that has this table, and an input for each of its columns."""
    names = list(dict.fromkeys(column["expression"] for column in table["inputs"]))
    return findings(decision("d", table, inputs=names), **{"inputs": names} | parts)


def brief(found):
    """Each finding as its severity, its code and the number of its rule."""
    return [(each.severity, each.code, each.place.rule and each.place.rule.position) for each in found]


def declaring(table, *columns):
    """The table with more fields in its input columns."""
    return table | {"inputs": [column | more for column, more in zip(table["inputs"], columns, strict=True)]}
