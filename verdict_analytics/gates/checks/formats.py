"""The outcome of checks or test cases as text for a terminal, a pull-request comment and a CI system's test report."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

import polars as pl

from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import counted

_MARKS = {"fail": "❌ Failed", "error": "⚠️ Could not be checked", "pass": "✅ Passed"}
_MARKUP = re.compile(r"[\\`*\[\]<>|~$#!&]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[a-z_]+:)")


def headline(checks: pl.DataFrame, noun: str) -> str:
    counts = Counter(checks["status"])
    if counts["pass"] == len(checks):
        return f"{counted(len(checks), noun)} passed"
    words = {"fail": "failed", "error": "could not be checked", "pass": "passed"}
    listed = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
    return f"{counted(len(checks), noun)}: {listed}"


def as_table(checks: pl.DataFrame, noun: str, notes: Sequence[str]) -> str:
    """Each message is wrapped under its check, since cutting it would hide the cause."""
    lines, indent = [], " " * 7
    for status, name, message in _worth_listing(checks):
        lines.append(f"{status:<7}{plain_text(name)}")
        width = shutil.get_terminal_size((120, 24)).columns
        lines += textwrap.wrap(_one_line(message), width, initial_indent=indent, subsequent_indent=indent)
    return "\n".join([*lines, *([""] if lines else []), f"{headline(checks, noun)}.", *map(_one_line, notes)])


def as_markdown(checks: pl.DataFrame, noun: str, notes: Sequence[str]) -> str:
    """Problems come first."""
    order = list(_MARKS)
    rows = sorted(_worth_listing(checks), key=lambda row: order.index(row[0]))
    worst = min(checks["status"], key=order.index)
    table = [f"| {_MARKS[status]} | {_escaped(name)} | {_escaped(text)} |" for status, name, text in rows]
    if table:
        table[:0] = [f"| Result | {noun.title()} | Details |", "|---|---|---|"]
    blocks = [f"### {_MARKS[worst].split()[0]} {headline(checks, noun)}", *map(_escaped, notes), "\n".join(table)]
    return "\n\n".join(filter(None, blocks))


def as_junit(checks: pl.DataFrame, noun: str, notes: Sequence[str]) -> str:
    counts = Counter(checks["status"])
    totals = {"tests": str(len(checks)), "failures": str(counts["fail"]), "errors": str(counts["error"])}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="verdict-analytics")
    for name, status, message in checks.select("name", "status", "message").rows():
        case = ElementTree.SubElement(suite, "testcase", classname=f"{noun}s", name=plain_text(name))
        tag, text = {"pass": "system-out", "fail": "failure", "error": "error"}[status], _one_line(message)
        ElementTree.SubElement(case, tag, {} if status == "pass" else {"message": text}).text = text
    if notes:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_one_line, notes))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


def _worth_listing(checks: pl.DataFrame) -> list[tuple[str, str, str]]:
    """A test case that passed has nothing to say, and is only counted."""
    rows = checks.select("status", "name", "message").rows()
    return [(status, name, message) for status, name, message in rows if status != "pass" or message]


def _one_line(text: str) -> str:
    return plain_text(" ".join(text.split()))


def _escaped(text: str) -> str:
    """A backslash does not stop a mention, so an invisible joiner follows each @."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(text)).replace("@", "@\u2060")
