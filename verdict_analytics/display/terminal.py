"""Text for a terminal: a trace as a tree, laid out like `verdict trace`."""

import json
import re
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_VALUE_BYTES = 160


def plain_text(text: str) -> str:
    """Users' text on one line, unable to move the cursor or change colours."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def duration(nanoseconds: int) -> str:
    """Rounded to microseconds and written as Go does: 630µs, 1.204ms, 1m2.5s."""
    micros = (nanoseconds + 500) // 1000
    if micros < 1000:
        return f"{micros}µs" if micros else "0s"
    if micros < 10**6:
        return f"{micros / 1000:.3f}".rstrip("0").rstrip(".") + "ms"
    minutes, micros = divmod(micros, 60 * 10**6)
    hours, minutes = divmod(minutes, 60)
    seconds = f"{micros / 10**6:.6f}".rstrip("0").rstrip(".")
    return f"{hours}h{minutes}m{seconds}s" if hours else f"{minutes}m{seconds}s" if minutes else f"{seconds}s"


def tree_text(trace: Object, *, values: bool = False) -> str:
    title = " — ".join(filter(None, (trace["model_id"], trace.get("entry"))))
    version = f", version {trace['model_hash'][:12]}" if trace.get("model_hash") else ""
    lines = [title, f"started {trace['started_at']}, took {duration(trace['duration_ns'])}{version}", ""]
    pending: list[tuple[Object, str, str]] = [(trace["root"], "", "")]
    while pending:
        node, branch, indent = pending.pop()
        name = node.get("decision_name") or node["decision_id"]
        failure = f"  ✗ {_first_line(node['error'])}" if node.get("error") else ""
        lines.append(f"{branch}{name}  [{node['node_kind']}]  {duration(node['duration_ns'])}{failure}")
        children = node.get("children") or []
        lines += [f"{indent}{'│' if children else ' '}   {detail}" for detail in _details(node, values=values)]
        for position, child in enumerate(reversed(children)):
            fork, rail = ("├── ", "│   ") if position else ("└── ", "    ")
            pending.append((child, indent + fork, indent + rail))
    return "\n".join(map(plain_text, lines))


def _details(node: Object, *, values: bool) -> Iterator[str]:
    notes = node.get("annotations") or {}
    if notes.get("hit_policy") and notes.get("matched_rules") is not None:
        nothing = "no rule; table default used" if notes.get("defaulted") else "no rule"
        yield f"matched ({notes['hit_policy']}): {', '.join(notes['matched_rules']) or nothing}"
    if notes.get("cache_hit"):
        yield "answered from the cache"
    if isinstance(tokens := notes.get("agent_tokens"), dict):
        counts = f"{tokens.get('input', '?')} tokens in, {tokens.get('output', '?')} out"
        yield f"{tokens.get('model', 'unnamed model')}: {counts}"
    if notes.get("agent_attempts") not in (None, 1):
        yield f"attempts: {notes['agent_attempts']}"
    if notes.get("error"):
        yield f"agent failed: {_first_line(notes['error'])}"
    if notes.get("fallback_used"):
        yield f"fell back to {notes.get('fallback_from', 'another decision')}"
    if values:
        yield from (f"in  {name} = {_value(value)}" for name, value in (node.get("inputs") or {}).items())
        if not node.get("error"):
            yield f"out {_value(node.get('output'))}"


def _first_line(text: object) -> str:
    return str(text).partition("\n")[0]


def _value(value: object) -> str:
    """Cut at the same length as Verdict's, but never inside a number, which would then read as another."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text.encode()) <= _VALUE_BYTES:
        return text
    return text.encode()[:_VALUE_BYTES].decode(errors="ignore").rstrip("0123456789.") + "…"
