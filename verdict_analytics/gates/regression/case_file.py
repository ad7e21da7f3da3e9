"""The file of test cases, which is JSON Lines. docs/concepts/regression-tests.md describes it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.paths import draft_of
from verdict_analytics.user_files.json_files import json_records


class AgentReply(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    answer: Any = None
    error: str | None = None  # the code with which the agent failed, in place of an answer
    question: str | None = None  # a hash of the prompt template and the bindings that it answered


class Case(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One request, and what it must give. Decisions are keyed by name, or by id where the name is ambiguous."""

    why: str = ""
    service: str | None = None  # the entry is a service, some decisions, or by default the whole model
    decisions: list[str] = []
    at: str | None = None
    inputs: dict[str, Any]
    agents: dict[str, list[AgentReply]] = {}
    results: dict[str, Any] = {}
    errors: dict[str, str] = {}  # the code of each decision that fails
    outputs: dict[str, Any] | None = None  # what the caller gets
    fields: list[str] | None = None  # `inputs` was cut down to these paths; None if it is the whole request
    members: list[str] | None = None  # and beneath those paths, to the keys that have these names


def read_cases(path: Path) -> dict[int, Case]:
    """The cases by line. A file in which any case could pass without checking anything is refused."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise VerdictAnalyticsError(f"{path} is not UTF-8 text. Give the file that export-tests wrote.") from None
    cases: dict[int, Case] = {}
    for line, record in json_records(str(path), text):
        try:
            if line in cases:
                raise VerdictAnalyticsError("A second case starts here. Give each its own line.")
            cases[line] = _case(record)
        except VerdictAnalyticsError as error:
            raise VerdictAnalyticsError(f"{path}, line {line}: {error}") from None
    if not cases:
        raise VerdictAnalyticsError(f"{path} has no test cases, so nothing was tested. Write some with export-tests.")
    return cases


def _case(record: object) -> Case:
    if not isinstance(record, dict):
        raise VerdictAnalyticsError("This is not a test case. Give one JSON object on each line.")
    if strange := [key for key in record if key not in Case.__struct_fields__]:
        raise unknown("key", strange[0], Case.__struct_fields__)
    try:
        json.dumps(record, allow_nan=False)  # every number would be close to an expected infinity
        case = msgspec.convert(record, Case)
    except (ValueError, msgspec.ValidationError) as error:
        raise VerdictAnalyticsError(f"This is not a test case ({error}). Correct it.") from None
    if not (case.results or case.errors or case.outputs):
        raise VerdictAnalyticsError("The case expects nothing. Give it `results`, `errors` or `outputs`.")
    return case


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    """An earlier file is replaced only once the new one is whole."""
    lines = (json.dumps(msgspec.to_builtins(case), ensure_ascii=False) + "\n" for case in cases)
    try:
        with draft_of(path) as draft:
            draft.write_bytes("".join(lines).encode(errors="backslashreplace"))
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
