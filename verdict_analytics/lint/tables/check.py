"""The findings of one decision table."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

from verdict_analytics.engine.tables import has_default
from verdict_analytics.errors import counted
from verdict_analytics.feel import syntax
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.operators import equal
from verdict_analytics.feel.values import Value, spell
from verdict_analytics.lint.constants import Constants, NotConstant
from verdict_analytics.lint.declared import SINGLE_HIT, Declarations
from verdict_analytics.lint.findings import Finding, Severity, listed
from verdict_analytics.lint.scopes import ScopedLogic, Scopes
from verdict_analytics.lint.tables.boxes import Box, OutOfSteps, Search, bits, intersection, runs
from verdict_analytics.lint.tables.layout import Layout, TooLarge
from verdict_analytics.lint.tables.reach import Unreachable, find_unreachable
from verdict_analytics.model import elements as el
from verdict_analytics.model.position import Position, Role, rule_name

# The budget of one table. It is counted in steps, so that the findings are the same on every machine.
GAP_STEPS = 200_000
MAX_GAPS = 20
MAX_OVERLAPS = 10_000

CUT_SHORT = "cut short"  # the `subject` of a finding that says that a check is incomplete


class TableCheck:
    def __init__(self, scopes: Scopes, logic: ScopedLogic) -> None:
        assert isinstance(logic.node, el.DecisionTable)
        self.logic, self.table = logic, logic.node
        self._parsed, self._constants = scopes.program.parsed, Constants(scopes.program)
        declarations = Declarations(scopes)
        self.declared_inputs = [declarations.of_input_column(column, logic.scope) for column in self.table.inputs]
        self.declared_outputs = [declarations.of_field(column) for column in self.table.outputs]
        self._needs_a_match = self.table.hit_policy in SINGLE_HIT and not has_default(self._parsed, self.table)

    def findings(self) -> Iterator[Finding]:
        yield from self.rule_findings()
        yield from self.overlaps()
        yield from self.gaps()

    def rule_findings(self) -> Iterator[Finding]:
        """Everything but gaps and overlaps."""
        yield from self._undeclared_outputs()
        if isinstance(layout := self._layout, TooLarge):
            may_overlap = self.table.hit_policy in ("U", "A")
            checks = ["gaps"] * self._needs_a_match + ["overlaps"] * may_overlap + ["unreachable rules"]
            text = f"the checks for {', '.join(checks)} and undeclared values in conditions were not run: {layout}."
            yield self._cut_short(f"{text} Split the table.", "error" if may_overlap else "warning")
            return
        for dimension, columns in zip(layout.dimensions, layout.columns_of, strict=True):
            if dimension.tested_instead:
                text = (
                    f"its type is declared as {dimension.type}, but its cells test {listed(dimension.tested_instead)} "
                    "values, which are therefore not analysed. Verdict does not enforce the type. Correct it."
                )
                yield Finding("warning", "not_analysed", self._place(None, "input", columns[0]), text)
        yield from self._undeclared_conditions(layout)
        yield from self._unreachable_rules(layout)
        for number, column in sorted(layout.skipped_cells):
            rule = self.table.rules[number]
            text = (
                f"{rule.when[column]!r} is not a constant test of a number, string, boolean, date or duration, so it "
                "is not analysed. It may hide a gap, an overlap or an unreachable rule."
            )
            yield Finding("note", "not_analysed", self._place(rule, "when", column), text, subject="cell")

    @cached_property
    def _layout(self) -> Layout | TooLarge:
        return self._lay_out(self.table)

    def _lay_out(self, table: el.DecisionTable) -> Layout | TooLarge:
        try:
            return Layout(self._parsed, self._constants, table, self.declared_inputs)
        except TooLarge as limit:
            return limit

    def _place(self, rule: el.Rule | None = None, role: Role | None = None, index: int = 0) -> Position:
        columns = self.table.inputs if role in ("when", "input") else self.table.outputs
        return Position(self.logic.owner, self.logic.path, rule, role, columns[index].key if role else "", index)

    def _cut_short(self, text: str, severity: Severity = "warning") -> Finding:
        return Finding(severity, "not_analysed", self._place(), text, subject=CUT_SHORT)

    # Declared values

    def _undeclared_outputs(self) -> Iterator[Finding]:
        for index, (column, declared) in enumerate(zip(self.table.outputs, self.declared_outputs, strict=True)):
            if (
                not (allowed := self._parsed.cell(declared.values)).alternatives
                or syntax.free_names(allowed) - self._constants.functions
            ):
                continue
            cells: list[tuple[el.Rule | None, str]] = [(rule, rule.then[index]) for rule in self.table.rules]
            for rule, text in [*cells, (None, column.default)]:
                try:
                    value = self._constants.value(tree) if (tree := self._parsed.expression(text)) else None
                    items = value if isinstance(value, list) else [value]
                    if all(item is None or self._constants.matches(allowed, item) for item in items):
                        continue
                except (NotConstant, FeelError):
                    continue
                yield _not_allowed(self._place(rule, "then" if rule else "default_value", index), text, declared.values)

    def _undeclared_conditions(self, layout: Layout) -> Iterator[Finding]:
        for dimension, columns in zip(layout.dimensions, layout.columns_of, strict=True):
            for index in (n for n in columns if self.declared_inputs[n].values):
                for rule in self.table.rules:
                    if outside := list(dimension.undeclared_bounds(self._parsed.cell(rule.when[index]))):
                        has_others = len(self._parsed.cell(rule.when[index]).alternatives) > 1
                        text = listed([spell(value) for value in outside]) if has_others else rule.when[index]
                        yield _not_allowed(self._place(rule, "when", index), text, self.declared_inputs[index].values)

    # Overlaps

    @cached_property
    def conflicts(self) -> list[int]:
        """For each rule, the earlier rules that must not match together with it, but do."""
        if self.table.hit_policy not in ("U", "A") or isinstance(layout := self._layout, TooLarge):
            return [0] * len(self.table.rules)
        agreeing: dict[Hashable, int] = {}
        found = []
        for number, box in enumerate(layout.rules.boxes):
            result = self._results[number] if self.table.hit_policy == "A" else number
            earlier = layout.exact_rules & ((1 << number) - 1) & ~agreeing.get(result, 0)
            is_exact = layout.exact_rules >> number & 1
            found.append(layout.rules.meeting(intersection(box, layout.domain)) & earlier if is_exact else 0)
            agreeing[result] = agreeing.get(result, 0) | 1 << number
        return found

    @cached_property
    def _results(self) -> list[tuple[Hashable, ...]]:
        """Each rule's outputs: the value of a constant, and the syntax tree of anything else."""

        others: list[Value] = []  # Only FEEL's `=` can compare these, so each is known by its place in this list.

        def result(text: str) -> Hashable:
            tree = self._parsed.expression(text)
            try:
                value = self._constants.value(tree) if tree else None
            except NotConstant:
                return tree
            if isinstance(value, Decimal | str):
                return value
            number = next((n for n, other in enumerate(others) if equal(other, value)), len(others))
            others[number : number + 1] = [value]
            return "other", number

        return [tuple(map(result, rule.then)) for rule in self.table.rules]

    def is_certain(self, first: int, second: int) -> bool:
        """Whether two rules in `conflicts` fail whenever both match. Computed outputs may agree, which ANY allows."""
        return self.table.hit_policy == "U" or any(
            left != right and not isinstance(left, syntax.Tree) and not isinstance(right, syntax.Tree)
            for left, right in zip(self._results[first], self._results[second], strict=True)
        )

    def overlaps(self, is_known: Callable[[int, int], bool] | None = None) -> Iterator[Finding]:
        """A finding for each pair of rules. `is_known` leaves pairs out, by their positions counted from 0."""
        if isinstance(layout := self._layout, TooLarge):
            return
        pairs = ((first, second) for second, earlier in enumerate(self.conflicts) for first in bits(earlier))
        for count, (first, second) in enumerate(pair for pair in pairs if not (is_known and is_known(*pair))):
            if count == MAX_OVERLAPS:
                total = sum(earlier.bit_count() for earlier in self.conflicts)
                text = f"the list of overlaps stops at {MAX_OVERLAPS:,} of {total:,} pairs. Correct those first."
                yield self._cut_short(text, "error")
                return
            yield self._overlap(layout, first, second)

    def _overlap(self, layout: Layout, first: int, second: int) -> Finding:
        box = intersection(intersection(layout.rules.boxes[first], layout.rules.boxes[second]), layout.domain)
        example, other = layout.example(box), self.table.rules[first]
        place, both = (
            self._place(self.table.rules[second]),
            f"it and {rule_name(other)} both match {layout.describe(box)}",
        )
        if self.table.hit_policy == "U":
            text = f"{both}. Under UNIQUE that fails the whole evaluation."
        elif self.is_certain(first, second):
            text = f"{both}, with different outputs. Under ANY that fails the whole evaluation."
        else:
            text = f"{both}. Their outputs are computed, so whether they agree, as ANY demands, is not analysed."
            return Finding("note", "not_analysed", place, text, example.values, other.id, other)
        return Finding("error", "overlap", place, text + example.caveat, example.values, other.id, other)

    # Gaps

    def gaps(self) -> Iterator[Finding]:
        if self._needs_a_match and isinstance(layout := self._layout, Layout):
            yield from self._gaps_in(layout, [layout.domain])

    def gaps_within(self, rules: Sequence[el.Rule]) -> Iterator[Finding]:
        """The gaps among the inputs that some other rules match. Those have a condition for each column."""
        if isinstance(layout := self._lay_out(replace(self.table, rules=(*self.table.rules, *rules))), TooLarge):
            yield self._cut_short(f"the check for new gaps was not run: counting both versions, {layout}.")
        elif self._needs_a_match:
            boxes = (intersection(box, layout.domain) for box in layout.rules.boxes[len(self.table.rules) :])
            yield from self._gaps_in(layout, [box for box in boxes if all(box)])

    def _gaps_in(self, layout: Layout, boxes: list[Box]) -> Iterator[Finding]:
        rules, search = (1 << len(self.table.rules)) - 1, Search(list(boxes))
        found: list[Box] = []
        layout.rules.divide(search, rules, GAP_STEPS // 2)
        try:
            while (point := layout.rules.unmatched_point(search, rules, GAP_STEPS, found)) is not None:
                limit = next(box for box in boxes if all(intersection(box, point)))
                found.append(gap := _widened(layout, point, limit, rules))
                example = layout.example(gap)
                text = f"no rule matches {layout.describe(gap)}, so the result is null. Add a rule or a default."
                text += example.caveat
                if len(found) == MAX_GAPS:
                    text += f" The list of gaps stops at {MAX_GAPS}, and there may be more."
                yield Finding("warning", "gap", self._place(), text, example.values, subject="")
                if len(found) == MAX_GAPS:
                    return
        except OutOfSteps:
            yield self._cut_short(f"the check for gaps was cut short after {GAP_STEPS:,} steps, so it may miss some.")

    # Unreachable rules

    def _unreachable_rules(self, layout: Layout) -> Iterator[Finding]:
        reach = find_unreachable(layout, first_hit=self.table.hit_policy == "F")
        yield from (self._unreachable(layout, each) for each in reach.unreachable)
        if reach.unchecked:
            numbers = listed([str(number + 1) for number in reach.unchecked])
            yield self._cut_short(
                f"the check for unreachable rules was cut short after {reach.steps:,} steps, with "
                f"{counted(len(reach.unchecked), 'rule')} left to check: {numbers}."
            )

    def _unreachable(self, layout: Layout, found: Unreachable) -> Finding:
        number, null_point = found.number, found.null_point
        rule, box = self.table.rules[number], intersection(layout.rules.boxes[number], layout.domain)
        if all(box):
            place, example = self._place(rule), layout.example(box).values
            above = [rule_name(self.table.rules[n]) for n in bits(found.taken_by & layout.rules.meeting(box))]
            declared = any(dimension.has_declared_values for dimension in layout.dimensions)
            inputs = "every input with declared values" if declared else "every input"
            cause = f"{inputs} that it matches goes to an earlier rule: {listed(above, 3)}"
        else:
            axis = box.index(0)
            dimension, place, example = (
                layout.dimensions[axis],
                self._place(rule, "when", layout.columns_of[axis][0]),
                None,
            )
            values = "declared value" if dimension.has_declared_values else dimension.type or "value"
            cause = f"it matches no {values} in this column"
        if null_point is None:
            return Finding("warning", "unreachable_rule", place, f"no input reaches it: {cause}.", example, subject="")
        text = f"only an input with a null reaches it. Otherwise {cause}."
        # The search stops at a corner, such as the empty string. The box around that corner has plainer values.
        limit = tuple(every if one & every else one for one, every in zip(null_point, box, strict=True))
        earlier = layout.exact_rules & ((1 << number) - 1) if self.table.hit_policy == "F" else 0
        example = layout.example(_widened(layout, null_point, limit, earlier)).values
        return Finding("note", "unreachable_rule", place, text, example, subject="")


def _widened(layout: Layout, point: Box, limit: Box, rules: int) -> Box:
    """A large box around an unmatched input, inside `limit`, in which no rule matches."""
    box = list(point)
    for whole_axes_only in (True, False):  # A column that can be left out altogether makes the clearest description.
        for axis, dimension in enumerate(layout.dimensions):
            free = layout.rules.free_segments(tuple(box), axis, rules) & limit[axis]
            if free == limit[axis] or not (whole_axes_only or dimension.axis.has_order):
                box[axis] = free
            elif not whole_axes_only:
                stretches = (
                    (1 << end) - (1 << start) for start, end in runs(free | dimension.axis.non_null & ~dimension.domain)
                )
                box[axis] = free & next(stretch for stretch in stretches if stretch & point[axis])
    return tuple(box)


def _not_allowed(place: Position, text: str, values: str) -> Finding:
    shown = values if len(values) <= 200 else f"{values[:200]}..."
    message = f"{text} is outside the declared values: {shown}. Verdict does not enforce them."
    return Finding("warning", "value_not_allowed", place, message, subject=text)
