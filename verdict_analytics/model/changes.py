"""One difference between two model versions, and how it reads."""

from dataclasses import dataclass

from verdict_analytics.model import elements as el

IGNORED = "ignored_content"  # the `part` of a change to content that Verdict does not act on

POLICY_NAMES = {
    "U": "UNIQUE",
    "A": "ANY",
    "P": "PRIORITY",
    "F": "FIRST",
    "R": "RULE ORDER",
    "O": "OUTPUT ORDER",
    "C": "COLLECT",
    "C+": "COLLECT SUM",
    "C<": "COLLECT MIN",
    "C>": "COLLECT MAX",
    "C#": "COLLECT COUNT",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """Ids and positions are the new model's, or the old model's for something that was removed."""

    element: str  # decision, bkm, input, service or model
    decision_id: str  # the id of that element
    decision_name: str
    change: str  # added, removed, edited or reordered
    part: str  # what changed: the element itself, rule, cell, hit_policy, prompt, ...
    path: str | None = None  # the context entries or arguments that lead there, joined by "/"
    rule_id: str | None = None
    position: int | None = None
    column: str | None = None  # a table column, an agent binding or a policy setting
    before: str | None = None
    after: str | None = None
    old_rule_id: str | None = None
    old_position: int | None = None
    affects_logic: bool = True

    def __str__(self) -> str:
        return f"{self.decision_name}: {describe(self)}"


def describe(change: Change) -> str:
    """The change in one line, without the element's name."""
    place = [change.path or ""]
    if change.rule_id:
        place.append(f"rule {change.position} ({change.rule_id})")
    if change.part not in ("rule", "cell"):
        place.append(change.part.replace("_", " "))
    place.append(repr(change.column) if change.column else "")
    before, after = shortened_pair(change.before, change.after)
    if change.change == "edited":
        what = f": {before or '(none)'} -> {after or '(none)'}"
    elif change.change == "reordered":
        what = f" moved from row {change.old_position}" if change.rule_id else f" reordered: {before} -> {after}"
    else:
        what = f" {change.change}: {before or after}".removesuffix(": ")
    if not change.affects_logic:
        what += " (no effect in Verdict)" if change.part == IGNORED else " (no effect on results)"
    return " ".join(filter(None, place)) + what


def shortened_pair(before: str | None, after: str | None, context: int = 40) -> tuple[str, str]:
    """Both texts on one line each. Long ones are cut to the stretch where they differ."""
    old, new = ((text or "").replace("\n", "\\n") for text in (before, after))
    if not (old and new) or max(len(old), len(new)) <= 2 * context:
        return old, new
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    start, end = max(0, start - context // 2), max(0, end - context // 2)
    old, new = ("..." * bool(start) + text[start : len(text) - end] + "..." * bool(end) for text in (old, new))
    return old, new


def _common(left: str, right: str) -> int:
    return next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))


def rule_text(table: el.DecisionTable, rule: el.Rule) -> str:
    tests = [f"{c.key} {text}" for c, text in zip(table.inputs, rule.when, strict=True) if text.strip("-–—")]
    return f"{'when ' + ' and '.join(tests) if tests else 'always'} then {', '.join(t or 'null' for t in rule.then)}"


def expression_text(node: el.Expression | None) -> str:
    match node:
        case el.LiteralExpression():
            return node.text
        case el.DecisionTable():
            return f"a {POLICY_NAMES[node.hit_policy]} table of {len(node.rules)} rules"
        case el.Invocation():
            return f"a call of {node.called}"
    return node.kind if node else ""


def answer_type_text(answer: el.AnswerType) -> str:
    if answer.components:
        text = "{" + ", ".join(f"{name}: {answer_type_text(inner)}" for name, inner in answer.components) + "}"
    else:
        text = f"one of {', '.join(answer.enumeration)}" if answer.enumeration else answer.type_ref or "any"
    return f"list of {text}" if answer.collection else text
