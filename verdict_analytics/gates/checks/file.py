"""Reads a checks file, and refuses a faulty one by check and key before anything runs."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from verdict_analytics.analysis.compare.sides import require_side
from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.paths import read_bytes
from verdict_analytics.store.backends.address import Bucket, parse
from verdict_analytics.store.locations import locate
from verdict_analytics.times import bound, span_nanoseconds

_Names = str | list[str]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e300)]
_Number = Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]  # TOML has nan, against which nothing ever fails
_Count = Annotated[int, msgspec.Meta(ge=0)]
_Waiver = Literal["unreplayable", "depends_on_agent"]

_FILTERS = {"model_id": _Names, "model_hash": _Names, "since": str, "until": str, "where": str}
# Each kind of check is named after its own key. These are the keys that it takes, and their types.
_KEYS: dict[str, dict[str, Any]] = {
    "fresh": {"fresh": str},
    "metric": {"metric": str, "min": _Number, "max": _Number},
    "drift": {"drift": dict[str, Any], "max": _Amount},
    "budget": {"budget": Literal["month"], "max": _Amount, "max_unpriced": _Count, "forecast": bool},
    "replay": {
        "replay": str,
        "baseline": str,
        "inputs": str,
        "waive": _Waiver | list[_Waiver],
        "max": _Share,
        "max_failed": _Count,
        "max_lint_errors": _Count,
        "max_changed": dict[str, Any],
    },
}
_DRIFT_KEYS = {"before": str, "after": str, "at": str, "ignore": _Names}
_HASH = re.compile(r"[0-9a-f]{4,64}")


@dataclass(frozen=True)
class Check:
    name: str
    kind: str
    settings: Mapping[str, Any]  # its own keys, with paths made absolute
    filters: Mapping[str, Any]


def read_checks(path: Path) -> list[Check]:
    try:
        document = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise VerdictAnalyticsError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
    tables = document.pop("check", None)
    if document:
        raise VerdictAnalyticsError(
            f"{path}: {unknown('key', next(iter(document)), ['check'])} Keys go in a [[check]]."
        )
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise VerdictAnalyticsError(f"{path} has no checks. Start each with [[check]], in double brackets.")
    checks: dict[str, Check] = {}
    for number, table in enumerate(tables, 1):
        try:
            check = _check(table, f"check {number}", Path(str(locate(path))).parent)
            if checks.setdefault(check.name, check) is not check:
                raise VerdictAnalyticsError("`name`: an earlier check has this name. Give each its own.")
        except VerdictAnalyticsError as error:
            title = f" ({table['name']!r})" if "name" in table else ""
            raise VerdictAnalyticsError(f"{path}, check {number}{title}: {error}") from None
    return list(checks.values())


def _check(table: dict[str, Any], default_name: str, folder: Path) -> Check:
    kinds = [kind for kind in _KEYS if kind in table]
    own = _KEYS[kinds[0]] if len(kinds) == 1 else {key: Any for keys in _KEYS.values() for key in keys}
    settings = _typed(table, {"name": str} | _FILTERS | own)
    if len(kinds) != 1:
        found = f"It has {' and '.join(kinds)}" if kinds else "It has none"
        raise VerdictAnalyticsError(f"a check has exactly one of the keys {', '.join(_KEYS)}. {found}.")
    kind, name = kinds[0], settings.pop("name", default_name)
    filters = {key: settings.pop(key) for key in _FILTERS if key in settings}
    for key in filters.keys() & {"since", "until"}:
        bound(key, filters[key], "UTC")
    if kind in ("metric", "drift", "budget") and not settings.keys() & {"min", "max"}:
        raise VerdictAnalyticsError("`max` is missing, so this check could never fail. Give it a limit.")
    if settings.get("min", float("-inf")) > settings.get("max", float("inf")):
        raise VerdictAnalyticsError("`min` is above `max`, so this check could never pass. Swap them.")
    if kind == "fresh":
        _under("fresh", _require_span, settings["fresh"])
    if kind == "drift":
        settings["drift"] = _under("drift", _drift, settings["drift"])
    if kind == "replay":
        settings |= _replay_settings(settings, folder)
    return Check(name, kind, settings, filters)


def _typed(table: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    typed = {}
    for key, value in table.items():
        if key not in types:
            raise unknown("key", key, types)
        try:
            # TOML reads 2026-10-01 without quotes as a date.
            typed[key] = msgspec.convert(value.isoformat() if isinstance(value, date) else value, types[key])
        except msgspec.ValidationError as error:
            hint = " It is a share, such as 0.02 for 2%." if types[key] is _Share else ""
            raise VerdictAnalyticsError(f"`{key}` cannot be {value!r}: {error}.{hint}") from None
    return typed


def _under(key: str, read: Callable[[Any], Any], value: object) -> Any:
    try:
        return read(value)
    except VerdictAnalyticsError as error:
        raise VerdictAnalyticsError(f"`{key}`: {error}") from None


def _require_span(text: str) -> None:
    if span_nanoseconds(text) is None:
        raise VerdictAnalyticsError(f"{text!r} is not a span of time. Write it like 26h, 90min or 2d.")


def _drift(table: Mapping[str, Any]) -> dict[str, Any]:
    sides = _typed(table, _DRIFT_KEYS)
    if sides.keys() - {"ignore"} not in ({"before", "after"}, {"at"}):
        raise VerdictAnalyticsError("give both `before` and `after`, or else `at`.")
    for key in sides.keys() - {"ignore"}:
        _under(key, require_side, sides[key])
    return sides


def _replay_settings(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    limits = dict(_flattened(settings.get("max_changed", {})))
    read: dict[str, Any] = {"max_changed": _under("max_changed", lambda t: _typed(t, dict.fromkeys(t, _Share)), limits)}
    for key in settings.keys() & {"replay", "baseline", "inputs"}:
        named = Path(settings[key]).expanduser()
        if _is_readable(file := named if isinstance(parse(named), Bucket) else folder / named):
            read[key] = file
        elif key == "inputs" or not _HASH.fullmatch(settings[key]):
            raise VerdictAnalyticsError(f"`{key}`: there is no file {file}. Paths are relative to the checks file.")
    return read


def _is_readable(file: Path) -> bool:
    try:
        read_bytes(file, 1)
    except OSError:
        return False
    return True


def _flattened(table: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """TOML reads the key offer.status as a table within a table."""
    return [
        item
        for key, value in table.items()
        for item in (_flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)])
    ]
