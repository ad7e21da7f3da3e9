"""List what changed in the logic between two versions of a model."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any, TypeAlias

from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import IGNORED, POLICY_NAMES, Change, answer_type_text, expression_text, rule_text
from verdict_analytics.model.logic import RANKED, Logic, result_key
from verdict_analytics.model.matching import TableMatch, pair_by, pair_elements
from verdict_analytics.model.walk import children

Changes: TypeAlias = Iterator[Change]

_ELEMENTS: dict[str, type[el.Element]] = {
    "input": el.InputData,
    "bkm": el.Bkm,
    "decision": el.Decision,
    "service": el.Service,
}
_ORDERLESS = ("U", "A", "C+", "C<", "C>", "C#")
_SERVICE_PARTS = ("output_decisions", "encapsulated_decisions", "input_data", "input_decisions")


def diff(old: Logic, new: Logic) -> list[Change]:
    changes = []
    site = _Site(old, new, "model", new.model.id, new.model.name or new.model.id)
    if old.model.simple_feel != new.model.simple_feel:
        levels = ["S-FEEL" if side.model.simple_feel else "FEEL" for side in (old, new)]
        changes += list(site.edited("conformance_level", *levels))
    changes += list(_ignored(site, "", ""))
    for label, kind in _ELEMENTS.items():
        for before, after in pair_elements(old, new, kind):
            element = after or before
            assert element is not None
            site = _Site(old, new, label, element.id, element.title)
            if before and after:
                changes += _element(site, before, after)
            else:
                text = expression_text(element.logic) if isinstance(element, el.Owner) else ""
                changes.append(site.added(label, text) if after else site.removed(label, text))
    return changes


@dataclass(frozen=True)
class _Site:
    """The place being compared."""

    old: Logic
    new: Logic
    element: str
    id: str
    name: str
    path: tuple[str, ...] = ()

    def inside(self, slot: str) -> "_Site":
        return replace(self, path=(*self.path, slot))

    def change(self, change: str, part: str, **details: Any) -> Change:
        where: dict[str, Any] = {"element": self.element, "decision_id": self.id, "decision_name": self.name}
        return Change(change=change, part=part, path="/".join(self.path) or None, **where, **details)

    def added(self, part: str, text: str, **details: Any) -> Change:
        return self.change("added", part, after=text or None, **details)

    def removed(self, part: str, text: str, **details: Any) -> Change:
        return self.change("removed", part, before=text or None, **details)

    def edited(self, part: str, before: str, after: str, **details: Any) -> Changes:
        if before != after:
            yield self.change("edited", part, before=before or None, after=after or None, **details)

    def expression(self, part: str, before: str, after: str, **details: Any) -> Changes:
        if self.old.expression(before) != self.new.expression(after):
            yield from self.edited(part, before, after, **details)

    def test(self, part: str, before: str, after: str, **details: Any) -> Changes:
        if self.old.test(before) != self.new.test(after):
            yield from self.edited(part, before, after, **details)

    def references(self, part: str, before: Sequence[str], after: Sequence[str], ordered: bool = False) -> Changes:
        arrange: Callable[[Any], list[str]] = list if ordered else sorted
        was, now = (
            ", ".join(arrange(dict.fromkeys(e.binding for e in side.graph.find_all(references, el.Element))))
            for side, references in ((self.old, before), (self.new, after))
        )
        yield from self.edited(part, was, now)


def _element(site: _Site, before: el.Element, after: el.Element) -> Changes:
    yield from site.edited("name", _feel_names(before), _feel_names(after))
    if isinstance(before, el.Service) and isinstance(after, el.Service):
        for part in _SERVICE_PARTS:  # inputs are a function's parameters, so their order counts
            yield from site.references(part, getattr(before, part), getattr(after, part), part.startswith("input"))
    if isinstance(before, el.Bkm) and isinstance(after, el.Bkm):
        yield from _signature(site, before, after)
    if isinstance(before, el.Owner) and isinstance(after, el.Owner):
        yield from site.references("requirements", before.references, after.references)
        yield from _expression(site, before.logic, after.logic)
    yield from _ignored(site, before.id, after.id)


def _ignored(site: _Site, old_id: str, new_id: str) -> Changes:
    """Changes to what Verdict ignores in one element, or with empty ids in the document outside all elements."""
    was, now = _ignored_texts(site.old.model, old_id), _ignored_texts(site.new.model, new_id)
    for name in now | was:
        if was.get(name) != now.get(name):
            change = "added" if name not in was else "removed" if name not in now else "edited"
            before, after = was.get(name) or None, now.get(name) or None
            yield site.change(change, IGNORED, column=name, before=before, after=after, affects_logic=False)


def _ignored_texts(model: el.Model, owner_id: str) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for content in model.ignored:
        if content.owner_id == owner_id:
            name = f"{content.name} of {content.column}" if content.column else content.name
            texts.setdefault(name, []).append(content.text)
    return {name: "; ".join(found) for name, found in texts.items()}


def _feel_names(element: el.Element) -> str:
    """The names by which FEEL and callers know an element."""
    if isinstance(element, el.Decision):
        return " / ".join(dict.fromkeys((element.binding, result_key(element))))
    return element.binding if isinstance(element, el.InputData) else element.name


def _signature(site: _Site, before: el.Bkm | el.FunctionDefinition, after: el.Bkm | el.FunctionDefinition) -> Changes:
    yield from site.edited("parameters", ", ".join(before.parameters), ", ".join(after.parameters))
    yield from site.edited("language", before.language, after.language)


def _expression(site: _Site, before: el.Expression | None, after: el.Expression | None) -> Changes:
    match before, after:
        case el.LiteralExpression() as was, el.LiteralExpression() as now:
            yield from site.expression("expression", was.text, now.text)
        case el.DecisionTable() as old_table, el.DecisionTable() as new_table:
            yield from _table(site, old_table, new_table)
        case el.AgentDecision() as old_agent, el.AgentDecision() as new_agent:
            yield from _agent(site, old_agent, new_agent)
        case el.Invocation() as old_call, el.Invocation() as new_call:
            yield from site.edited("called", site.old.name_of(old_call.called), site.new.name_of(new_call.called))
            yield from _entries(site, "argument", before, after)
        case el.Context(), el.Context():
            yield from _entries(site, "entry", before, after)
        case el.FunctionDefinition() as old_function, el.FunctionDefinition() as new_function:
            yield from _signature(site, old_function, new_function)
            yield from _expression(site.inside("body"), old_function.body, new_function.body)
        case el.ListExpression() as old_list, el.ListExpression() as new_list:
            yield from _rows(site, "item", [{"": e} for e in old_list.elements], [{"": e} for e in new_list.elements])
        case el.Relation() as old_relation, el.Relation() as new_relation:
            yield from _rows(site, "row", _records(old_relation), _records(new_relation))
        case _ if site.old.key(before) != site.new.key(after):
            texts = expression_text(before) or None, expression_text(after) or None
            yield site.change("edited", "logic", before=texts[0], after=texts[1])


def _entries(site: _Site, part: str, before: el.Expression | None, after: el.Expression | None) -> Changes:
    was, now = children(before), children(after)
    pairing = pair_by(was, now, lambda entry: entry[0])
    for old, new in pairing.pairs():
        yield from _expression(site.inside(now[new][0]), was[old][1], now[new][1])
    yield from (site.added(part, expression_text(now[n][1]), column=now[n][0]) for n in pairing.added)
    yield from (site.removed(part, expression_text(was[n][1]), column=was[n][0]) for n in pairing.removed)
    if part == "entry" and pairing.moved():  # an entry sees only those before it
        orders = [", ".join(name for name, _ in entries) for entries in (was, now)]
        yield site.change("reordered", part, before=orders[0], after=orders[1])


_Row: TypeAlias = dict[str, el.Expression | None]


def _records(relation: el.Relation) -> list[_Row]:
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.rows]


def _rows(site: _Site, part: str, was: list[_Row], now: list[_Row]) -> Changes:
    def keys(side: Logic, rows: list[_Row]) -> list[Hashable]:
        return [frozenset((name, side.key(cell)) for name, cell in row.items()) for row in rows]

    def text(row: _Row) -> str:
        return ", ".join(map(expression_text, row.values()))

    for verb, old, old_end, new, new_end in SequenceMatcher(
        None, keys(site.old, was), keys(site.new, now)
    ).get_opcodes():
        if verb == "replace" and old_end - old == new_end - new:
            for n, (before, after) in enumerate(zip(was[old:old_end], now[new:new_end], strict=True), new + 1):
                for name in before | after:
                    inner = site.inside(f"{part} {n} {name}".strip())
                    yield from _expression(inner, before.get(name), after.get(name))
                    if (name in before) != (name in after) and (before | after)[name] is None:
                        yield (inner.added if name in after else inner.removed)("column", "")
        elif verb != "equal":
            yield from (site.removed(part, text(was[n]), position=n + 1) for n in range(old, old_end))
            yield from (site.added(part, text(now[n]), position=n + 1) for n in range(new, new_end))


def _agent(site: _Site, before: el.AgentDecision, after: el.AgentDecision) -> Changes:
    yield from site.edited("prompt", before.prompt_template, after.prompt_template)
    was, now = ({binding.name: binding.feel for binding in agent.bindings} for agent in (before, after))
    for name in now | was:
        if name in was and name in now:
            yield from site.expression("binding", was[name], now[name], column=name)
        else:
            yield (site.added if name in now else site.removed)("binding", (was | now)[name], column=name)
    yield from site.edited("output_type", answer_type_text(before.output_type), answer_type_text(after.output_type))
    yield from site.expression("validator", before.validator, after.validator)
    for name in ("max_latency", "max_retries", "on_failure"):
        yield from site.edited("policy", *(str(getattr(a.policy, name)) for a in (before, after)), column=name)
    yield from site.edited("policy", site.old.fallback(before), site.new.fallback(after), column="fallback_decision")
    hints = before.policy.session_hint, after.policy.session_hint
    yield from site.edited("policy", *hints, column="session_hint", affects_logic=False)


def _table(site: _Site, before: el.DecisionTable, after: el.DecisionTable) -> Changes:
    match = TableMatch(site.old, site.new, before, after)
    yield from site.edited("hit_policy", POLICY_NAMES[before.hit_policy], POLICY_NAMES[after.hit_policy])
    yield from _input_columns(site, match, before.inputs, after.inputs)
    yield from _output_columns(site, match, before, after)
    moved = match.rules.moved()
    for n, rule in enumerate(after.rules):
        where: dict[str, Any] = {"rule_id": rule.id, "position": rule.position}
        if n not in match.rules.old_of:
            yield site.added("rule", rule_text(after, rule), **where)
            continue
        was = before.rules[match.rules.old_of[n]]
        where |= {"old_rule_id": was.id, "old_position": was.position}
        yield from _cells(site, match, (before, after), (was, rule), where)
        if n in moved:
            yield site.change("reordered", "rule", affects_logic=after.hit_policy not in _ORDERLESS, **where)
    for rule in (before.rules[n] for n in match.rules.removed):
        where = {"rule_id": rule.id, "position": rule.position, "old_rule_id": rule.id, "old_position": rule.position}
        yield site.removed("rule", rule_text(before, rule), **where)


def _input_columns(
    site: _Site, match: TableMatch, was: Sequence[el.InputColumn], now: Sequence[el.InputColumn]
) -> Changes:
    for old, new in match.inputs.pairs():
        yield from site.expression("input_expression", was[old].expression, now[new].expression, column=now[new].key)
    yield from (site.added("input_column", now[n].expression, column=now[n].key) for n in match.inputs.added)
    yield from (site.removed("input_column", was[n].expression, column=was[n].key) for n in match.inputs.removed)


def _output_columns(site: _Site, match: TableMatch, before: el.DecisionTable, after: el.DecisionTable) -> Changes:
    was, now = before.outputs, after.outputs
    for old, new in match.outputs.pairs():
        if len(was) > 1 and len(now) > 1:
            yield from site.edited("output_column", was[old].key, now[new].key)
        yield from site.expression("default", was[old].default, now[new].default, column=now[new].key)
    yield from (site.added("output_column", "", column=now[n].key) for n in match.outputs.added)
    yield from (site.removed("output_column", "", column=was[n].key) for n in match.outputs.removed)
    if after.hit_policy in RANKED:
        old_rank, new_rank = (next((n for n, c in enumerate(cs) if c.values), None) for cs in (was, now))
        texts = ["" if n is None else cs[n].values for cs, n in ((was, old_rank), (now, new_rank))]
        if old_rank is not None and new_rank is not None and match.outputs.old_of.get(new_rank) != old_rank:
            yield from site.edited("ranking", f"{was[old_rank].key}: {texts[0]}", f"{now[new_rank].key}: {texts[1]}")
        else:
            yield from site.test("ranking", *texts)


def _cells(
    site: _Site,
    match: TableMatch,
    tables: tuple[el.DecisionTable, el.DecisionTable],
    rules: tuple[el.Rule, el.Rule],
    where: dict[str, Any],
) -> Changes:
    """A column that only one version has counts as blank in the other."""
    (before, after), (was, now) = tables, rules
    sides = (
        (site.test, match.inputs, before.inputs, after.inputs, was.when, now.when),
        (site.expression, match.outputs, before.outputs, after.outputs, was.then, now.then),
    )
    for compare, columns, old_columns, new_columns, old_cells, new_cells in sides:
        for n, text in enumerate(new_cells):
            old_text = old_cells[columns.old_of[n]] if n in columns.old_of else ""
            yield from compare("cell", old_text, text, column=new_columns[n].key, **where)
        for n in columns.removed:
            yield from compare("cell", old_cells[n], "", column=old_columns[n].key, **where)
