"""Following a result upstream, for a whole batch at once. Each step carries the rows that it holds for."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from verdict_analytics.engine.columnar.arrays import Integers, Mask, combinations
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.evaluation import argument_names
from verdict_analytics.engine.tables import has_default
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import expression_text
from verdict_analytics.model.walk import children
from verdict_analytics.model.wording import annotation_text, conditions_text, outputs_text
from verdict_analytics.policy.explain import findings as kinds
from verdict_analytics.policy.explain.evidence import Evidence, holding
from verdict_analytics.policy.explain.findings import Reason, ReasonRows
from verdict_analytics.policy.explain.places import Path, Place, paths_read, with_invoked
from verdict_analytics.policy.explain.table_run import Positions, TableRun
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.table_owners import COLLECTING
from verdict_analytics.replay.inputs.steps import Step, Steps

_TESTS = (syntax.If, syntax.Compare, syntax.Between, syntax.In, syntax.Logic, syntax.Quantified)
_BINDS_NAMES = (syntax.For, syntax.Quantified, syntax.Lambda, syntax.Filter)
_UNREACHED = 2**30
_NOT_SHOWN = "the trace does not show {}, and it could not be worked out again"


class Follower:
    def __init__(self, steps: Steps, evidence: Evidence, found: ReasonRows, most_passed_over: int | None) -> None:
        """Of one table, only so many rules are listed as passed over. With 0 none is followed either."""
        self._steps, self._evidence, self._found, self._most_passed_over = steps, evidence, found, most_passed_over
        self._cases, self._parsed = evidence.cases, steps.program.parsed
        self._wanted: dict[str, dict[Path, Mask]] = {}  # by decision, the fields that some result rests on
        self._depths: dict[str, Integers] = {}
        self._seen: dict[Hashable, Mask] = {}
        self._depth: Integers = np.full(self._cases.size, -1)  # of the decision that is being followed
        self._note: str | None = None

    def follow(self, fields: Sequence[DecisionField], rows: Mask) -> None:
        for field in fields:
            self._want(field.decision_id, field.path, rows)
        # A decision is reached only from later ones, so all its rows are known when its turn comes.
        for step in reversed(self._steps.by_id.values()):
            for path, wanted in self._wanted.get(step.decision.id, {}).items():
                self._depth = self._depths[step.decision.id]
                self._decision(step, path, wanted)
        self._depth = np.zeros(self._cases.size, np.int64)
        for field in fields:
            decision = self._steps.by_id[field.decision_id].decision
            reason = Reason(decision.id, kinds.EXPRESSION, conditions=expression_text(decision.logic) or None)
            self._add(reason._replace(note="it rests on no rule"), rows & ~self._found.explained)

    def _want(self, decision_id: str, path: Path, rows: Mask) -> None:
        paths = self._wanted.setdefault(decision_id, {})
        paths[path] = paths.get(path, False) | rows
        depths = np.where(rows, self._depth + 1, _UNREACHED)
        self._depths[decision_id] = np.minimum(self._depths.get(decision_id, depths), depths)

    def _new(self, rows: Mask, *key: Hashable) -> Mask:
        """The rows for which this has not been done yet."""
        seen = self._seen.get(key, self._cases.no_rows())
        self._seen[key] = seen | rows
        return rows & ~seen

    def _add(self, reason: Reason, rows: Mask, values: dict[str, Documents] | None = None) -> None:
        note = "; ".join(filter(None, (reason.note, self._note))) or None
        self._found.add(reason._replace(note=note), rows, self._depth, values)

    def _unknown(self, owner: el.Element, note: str, rows: Mask) -> None:
        self._add(Reason(owner.id, kinds.UNKNOWN, note=note), self._new(rows, owner.id, note))

    def _decision(self, step: Step, path: Path, rows: Mask) -> None:
        decision, recorded = step.decision, self._cases[step.decision.id]
        supplied = self._new(rows & ~recorded.present, "supplied", decision.id)
        self._add(Reason(decision.id, kinds.SUPPLIED, note="the caller supplied this result"), supplied)
        try:
            self._logic(Place(step, decision), decision.logic, path, rows & recorded.finished)
        except RecursionError:
            self._note = None
            self._unknown(decision, "its logic is nested too deeply to follow", rows & recorded.finished)

    def _logic(self, place: Place, logic: el.Expression | None, path: Path, rows: Mask) -> None:
        """Follow what the logic's result, or the field of it at `path`, rests on."""
        if logic is None or not (rows := self._new(rows, place.owner.id, place.entries, logic, path)).any():
            return
        match logic:
            case el.DecisionTable():
                self._table(place, logic, path, rows)
            case el.LiteralExpression():
                self._literal(place, logic, path, rows)
            case el.Context():
                self._context(place, logic.entries, path, rows)
            case el.Invocation() if bkm := place.program.graph.find(logic.called, el.Bkm):
                arguments = dict(zip(argument_names(logic, bkm), (each.value for each in logic.bindings), strict=True))
                self._call(place, bkm, arguments, path, rows, from_text=False)
            case el.AgentDecision():
                self._agent(place, logic, path, rows)
            case el.FunctionDefinition():
                self._hidden_runs(place.owner, logic, rows)
                self._names(place, (p for p in paths_read(place.program, logic) if p[0] not in logic.parameters), rows)
            case _:
                for _, child in children(logic):
                    self._logic(place, child, (), rows)

    def _context(self, place: Place, entries: Sequence[el.Entry], path: Path, rows: Mask) -> None:
        for entry in entries:
            place = place.binding(entry.name, entry.value) if entry.name else place
        if entries and not entries[-1].name:
            self._logic(place, entries[-1].value, path, rows)
        else:
            own = [entry.name for entry in entries if entry.name and path[:1] in ((), (entry.name,))]
            self._names(place, ((name, *path[1:]) for name in own), rows)

    def _call(
        self,
        place: Place,
        bkm: el.Bkm,
        arguments: dict[str, el.Expression | None],
        path: Path,
        rows: Mask,
        *,
        from_text: bool,
    ) -> None:
        if bkm.id in place.calls:
            self._hidden_runs(bkm, bkm.logic, rows)
            for argument in arguments.values():
                self._logic(place, argument, (), rows)
        elif bkm.language == "FEEL":
            self._logic(place.inside(bkm, arguments, from_text=from_text), bkm.logic, path, rows)

    def _hidden_runs(self, owner: el.Owner, logic: el.Expression | None, rows: Mask) -> None:
        if any(
            isinstance(node, el.DecisionTable | el.AgentDecision) for node in with_invoked(self._steps.program, logic)
        ):
            self._unknown(owner, "its rules run inside a loop or a function, which is not followed", rows)

    def _agent(self, place: Place, agent: el.AgentDecision, path: Path, rows: Mask) -> None:
        """An answer ends the trail, because nobody knows which of its bindings the agent went by."""
        step, recorded = place.step, self._cases[place.step.decision.id]
        if agent is not step.agent:
            self._unknown(place.owner, "it asks an agent inside other logic, whose answer is not recorded", rows)
            return
        fresh, failed = self._new(rows, "agent", place.owner.id), recorded.agent_errors.present
        self._add(Reason(place.owner.id, kinds.AGENT), fresh & ~failed, {"answer": recorded.written})
        gave_null = Reason(place.owner.id, kinds.AGENT_FAILED, outputs="null", note="its policy made the result null")
        self._add(gave_null, fresh & failed & ~recorded.fell_back)
        if (
            (fallback := place.program.fallback(agent))
            and step.fallback
            and (stood_in := rows & recorded.fell_back).any()
        ):
            depth, self._depth = self._depth, self._depth + 1
            self._note = f"it stood in for the agent of {place.owner.title}, which failed"
            self._logic(Place(step.fallback, fallback), fallback.logic, path, stood_in)
            silent = Reason(fallback.id, kinds.EXPRESSION, conditions=expression_text(fallback.logic) or None)
            if not isinstance(fallback.logic, el.DecisionTable):
                self._add(silent, self._new(stood_in, fallback.id, (), fallback.logic))
            self._depth, self._note = depth, None

    def _literal(self, place: Place, logic: el.LiteralExpression, path: Path, rows: Mask) -> None:
        """An expression that tests something is a reason itself. One that only computes is passed through."""
        if (tree := self._parsed.expression(logic.text)) is None:
            return
        is_written = not self._parsed.is_stand_in(logic.text)
        if is_written and any(isinstance(node, _TESTS) for node in syntax.walk(tree)):
            fresh = self._new(rows, place.owner.id, place.entries, logic)
            reason = Reason(place.owner.id, kinds.EXPRESSION, conditions=" ".join(logic.text.split()))
            self._add(reason, fresh, self._values_read(place, [tree], fresh))
        self._tree(place, tree, path, rows)

    def _values_read(self, place: Place, trees: Iterable[syntax.Tree], rows: Mask) -> dict[str, Documents]:
        paths = sorted({path for tree in trees for path in syntax.free_paths(tree)})
        known = (path for path in paths if path[0] in place.locals or path[0] in place.step.visible)
        return {".".join(path): self._evidence.named(place, path, rows) for path in known}

    def _text(self, place: Place, text: str, path: Path, rows: Mask) -> None:
        if tree := self._parsed.expression(text):
            self._tree(place, tree, path, rows)

    def _tree(self, place: Place, tree: syntax.Tree, path: Path, rows: Mask) -> None:
        if not rows.any() or not self._leads_on(place, tree):
            return
        match tree:
            case syntax.Name(name):
                self._names(place, [(name, *path)], rows)
            case syntax.Path(base, key):
                self._tree(place, base, (key, *path), rows)
            case syntax.If(condition, then, otherwise):
                self._tree(place, condition, (), rows)
                if self._leads_on(place, then) or self._leads_on(place, otherwise):
                    probe = syntax.If(condition, syntax.Literal(True), syntax.Literal(False))
                    taken = self._evidence.choice(place, place.literal(probe), rows)
                    self._unknown(place.owner, _NOT_SHOWN.format("which branch an `if` took"), rows & ~taken.present)
                    self._tree(place, then, path, taken.where("true".__eq__))
                    self._tree(place, otherwise, path, taken.where("false".__eq__))
            case syntax.Logic():
                self._operands(place, tree, rows)
            case syntax.ContextOf(keys, values):
                entries = [el.Entry(key, place.literal(value)) for key, value in zip(keys, values, strict=True)]
                self._context(place, entries, path, rows)
            case syntax.Call(syntax.Name(name), arguments, names) if bkm := self._callable(place, name):
                given = dict(zip(names or filter(None, bkm.parameters), map(place.literal, arguments), strict=False))
                self._call(place, bkm, dict(given), path, rows, from_text=True)
            case _ if isinstance(tree, _BINDS_NAMES):
                self._names(place, syntax.free_paths(tree), rows)
            case _:
                for child in syntax.children(tree):
                    self._tree(place, child, (), rows)

    def _operands(self, place: Place, tree: syntax.Logic, rows: Mask) -> None:
        """A false `and` rests only on its false operands, and a true `or` only on its true ones."""
        decisive = "true" if tree.operator == "or" else "false"
        results = [self._evidence.choice(place, place.literal(operand), rows) for operand in tree.operands]
        settling = [result.where(decisive.__eq__) for result in results]
        known = np.logical_and.reduce([result.present for result in results])
        self._unknown(place.owner, _NOT_SHOWN.format(f"which part of an `{tree.operator}` decided"), rows & ~known)
        all_count = known & ~np.logical_or.reduce(settling)
        for operand, settles in zip(tree.operands, settling, strict=True):
            self._tree(place, operand, (), settles | all_count)

    def _callable(self, place: Place, name: str) -> el.Bkm | None:
        is_hidden = name in place.locals or name in place.step.visible
        return None if is_hidden else next((bkm for bkm in place.step.plan.bkms if bkm.name == name), None)

    def _leads_on(self, place: Place, tree: syntax.Tree) -> bool:
        """Whether it reads anything that can have reasons of its own, which inputs and built-ins cannot."""
        return any(
            name in place.locals
            or isinstance(place.step.visible.get(name), el.Decision)
            or self._callable(place, name)
            or any(service.name == name for service in place.program.services)
            for name in syntax.free_names(tree)
        )

    def _names(self, place: Place, paths: Iterable[Path], rows: Mask) -> None:
        for name, *keys in sorted(paths):
            if local := place.locals.get(name):
                self._logic(local.place, local.logic, tuple(keys), rows)
            elif isinstance(source := place.step.visible.get(name), el.Decision):
                self._want(source.id, tuple(keys), rows)
            elif bkm := self._callable(place, name):
                self._hidden_runs(bkm, bkm.logic, rows)
            elif service := next((each for each in place.program.services if each.name == name), None):
                self._unknown(service, "the decisions inside a service that FEEL text calls are not followed", rows)

    def _table(self, place: Place, table: el.DecisionTable, path: Path, rows: Mask) -> None:
        run, owner = TableRun(self._evidence, place, table, rows), place.owner
        fresh = self._new(rows, owner.id, place.entries, table)
        self._unknown(owner, _NOT_SHOWN.format("which rule of its table won"), rows & ~run.winners.present)
        for position in sorted({position for winners in run.winners.values for position in winners or ()}):
            rule, won = table.rules[position - 1], holding(run.winners, position)
            self._rule(place, table, run, rule, run.tested(rule), won & fresh)
            self._outputs(place, table, rule.then, path, won)
        if (unmatched := run.winners.where(lambda winners: not winners)).any():
            defaults = [column.default for column in table.outputs]
            reason = Reason(owner.id, kinds.EMPTY if table.hit_policy in COLLECTING else kinds.NO_MATCH)
            if has_default(self._parsed, table):
                reason = Reason(owner.id, kinds.DEFAULT, outputs=outputs_text(table, defaults))
                self._outputs(place, table, defaults, path, unmatched)
            values = {column.key: run.values(index) for index, column in enumerate(table.inputs)}
            self._add(reason._replace(conditions="no rule matched"), unmatched & fresh, values)
        caught = fresh & run.winners.where(lambda winners: not any(run.tested(table.rules[n - 1]) for n in winners))
        if self._most_passed_over != 0 and caught.any():
            self._passed_over(place, table, run, caught)

    def _outputs(self, place: Place, table: el.DecisionTable, cells: Sequence[str], path: Path, rows: Mask) -> None:
        for column, cell in zip(table.outputs, cells, strict=True):
            if len(cells) == 1 or path[:1] in ((), (column.key,)):
                self._text(place, cell, path if len(cells) == 1 else path[1:], rows)

    def _rule(
        self,
        place: Place,
        table: el.DecisionTable,
        run: TableRun,
        rule: el.Rule,
        columns: Positions | None,
        rows: Mask,
        *,
        passed_over: bool = False,
    ) -> None:
        """List the rule with these of its cells, and follow them. With None, it is not known which cells failed."""
        if not rows.any():
            return
        words = outputs_text(table, rule.then), annotation_text(rule) or None
        reason = Reason(place.owner.id, kinds.RULE, rule.id, rule.position, passed_over, None, *words)
        if columns is None:
            self._add(reason._replace(note=_NOT_SHOWN.format("which of its cells failed")), rows)
            return
        cells = [self._parsed.cell(rule.when[index]) for index in columns]
        values = self._values_read(place, cells, rows) | {table.inputs[i].key: run.values(i) for i in columns}
        self._add(reason._replace(conditions=conditions_text(table, rule, columns)), rows, values)
        for index, cell in zip(columns, cells, strict=True):
            self._text(place, table.inputs[index].expression, (), rows)
            self._tree(place, cell, (), rows)

    def _passed_over(self, place: Place, table: el.DecisionTable, run: TableRun, rows: Mask) -> None:
        """A rule with one test failed on that one. Only the cells of the others have to be tried again."""
        rules = table.rules[: self._most_passed_over]
        for index in {index for rule in table.rules[len(rules) :] for index in run.tested(rule)}:
            self._text(place, table.inputs[index].expression, (), rows)
        in_doubt = {index for rule in rules if len(tested := run.tested(rule)) > 1 for index in tested}
        accepting = {index: run.accepting(index, rows) for index in sorted(in_doubt)}
        for rule in rules:
            missed = rows & run.missed(rule)
            if len(tested := run.tested(rule)) < 2:
                self._rule(place, table, run, rule, tested or None, missed, passed_over=True)
                continue
            failing = [~holding(accepting[index], rule.when[index]) for index in tested]
            known = np.logical_and.reduce([accepting[index].present for index in tested])
            codes, examples = combinations([(each & known, 2) for each in failing], len(rows))
            for code, row in enumerate(examples):
                failed = tuple(index for index, each in zip(tested, failing, strict=True) if each[row] and known[row])
                self._rule(place, table, run, rule, failed or None, missed & (codes == code), passed_over=True)
