"""The outcome of checks as text for a terminal, a pull-request comment and a CI system's test report."""

import re
import shutil
import textwrap
from collections import Counter
from xml.etree import ElementTree

import polars as pl

from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import counted

_MARKS = {"fail": "❌ Failed", "error": "⚠️ Could not be checked", "pass": "✅ Passed"}
_MARKUP = re.compile(r"[\\`*\[\]<>|~$#!&]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[a-z_]+:)")


def headline(checks: pl.DataFrame) -> str:
    counts = Counter(checks["status"])
    if counts["pass"] == len(checks):
        return f"{counted(len(checks), 'check')} passed"
    words = {"fail": "failed", "error": "could not be checked", "pass": "passed"}
    listed = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
    return f"{counted(len(checks), 'check')}: {listed}"


def as_table(checks: pl.DataFrame) -> str:
    """Each message is wrapped under its check, since cutting it would hide the cause."""
    lines, indent = [], " " * 7
    for name, status, message in checks.select("name", "status", "message").rows():
        lines.append(f"{status:<7}{plain_text(name)}")
        width = shutil.get_terminal_size((120, 24)).columns
        lines += textwrap.wrap(_one_line(message), width, initial_indent=indent, subsequent_indent=indent)
    return "\n".join([*lines, "", f"{headline(checks)}."])


def as_markdown(checks: pl.DataFrame) -> str:
    """Problems come first."""
    rows = sorted(checks.select("status", "name", "message").rows(), key=lambda row: list(_MARKS).index(row[0]))
    lines = [
        f"### {_MARKS[rows[0][0]].split()[0]} {headline(checks)}",
        "",
        "| Result | Check | Details |",
        "|---|---|---|",
    ]
    return "\n".join(
        lines + [f"| {_MARKS[status]} | {_escaped(name)} | {_escaped(text)} |" for status, name, text in rows]
    )


def as_junit(checks: pl.DataFrame) -> str:
    counts = Counter(checks["status"])
    totals = {"tests": str(len(checks)), "failures": str(counts["fail"]), "errors": str(counts["error"])}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="verdict-analytics")
    for name, status, message in checks.select("name", "status", "message").rows():
        case = ElementTree.SubElement(suite, "testcase", classname="checks", name=plain_text(name))
        tag, text = {"pass": "system-out", "fail": "failure", "error": "error"}[status], _one_line(message)
        ElementTree.SubElement(case, tag, {} if status == "pass" else {"message": text}).text = text
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


def _one_line(text: str) -> str:
    return plain_text(" ".join(text.split()))


def _escaped(text: str) -> str:
    """A backslash does not stop a mention, so an invisible joiner follows each @."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(text)).replace("@", "@\u2060")
