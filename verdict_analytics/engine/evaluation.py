"""Run one request: decisions layer by layer, and the boxed expressions inside them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from verdict_analytics.engine import agents, failures
from verdict_analytics.engine.context import Context
from verdict_analytics.engine.failures import Failure, Unpredictable, quoted
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.engine.recording import NO_TRACE, NodeWriter
from verdict_analytics.engine.tables import evaluate_table
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.runtime import Function, Runtime, recursed_too_deeply
from verdict_analytics.feel.temporal import DateTime
from verdict_analytics.feel.values import Callee, Value, Variables
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key

MAX_SERVICE_DEPTH = 32  # Verdict's own limit
MAX_INVOCATION_DEPTH = 200  # each is a level of the trace, which JSON writers must manage
MAX_INVOCATIONS = 25_000  # service calls, boxed invocations and fallbacks: each adds trace nodes


def supplied_key(payload: Mapping[str, Any], element: el.Element) -> str | None:
    """The key under which a payload supplies an input or a decision."""
    for key in (element.binding, element.name, element.id):
        if key and key in payload:
            return key
    return None


class Evaluation(Context):
    """Methods raise Failure where Verdict's evaluation would end in an error."""

    _service_depth = 0
    _invocation_depth = 0
    _invocations = 0
    _standing_in: tuple[str, ...] = ()  # the fallbacks now running

    def restart(self, now: DateTime | int | None) -> None:
        """Begin another request, with its own clock and limits. Functions made so far stay usable."""
        self.runtime, self._invocations = Runtime(now, self.program.parsed.types, self.program.dialect), 0
        self._warnings.clear()

    def run(self, plan: Plan, payload: Variables, node: NodeWriter = NO_TRACE) -> dict[str, Value]:
        """The entry's outputs, keyed as in a trace. `node` is the root, or a service's node, and is finished here."""
        return _keyed(plan, self.results(plan, payload, node))

    def results(self, plan: Plan, payload: Variables, node: NodeWriter = NO_TRACE) -> list[Value]:
        """As `run`, but a value for each of `plan.returns`."""
        try:
            scope = self.starting_scope(plan, payload, node)
            values: dict[str, Value] = {}
            for layer in plan.layers:
                due = [(d, self.open(d, scope, node)) for d in layer if d.binding not in scope]
                results = [(decision, self.decide(decision, scope, child)) for decision, child in due]
                values |= {decision.id: value for decision, value in results}
                scope = scope | {name: value for d, value in results for name in self.program.bindings(d)}
        except Failure as failure:
            node.fail(failure)
            raise
        returned = [values[d.id] if d.id in values else scope[d.binding] for d in plan.returns]
        node.finish(_keyed(plan, returned))
        return returned

    def starting_scope(self, plan: Plan, payload: Variables, node: NodeWriter = NO_TRACE) -> dict[str, Value]:
        """What the first layer sees: inputs, BKMs, services, and any decisions that the payload supplies."""
        functions: dict[str, Value] = dict.fromkeys(plan.out_of_scope)
        functions |= {service.name: self._service(service, node) for service in self.program.services}
        # A BKM called from FEEL text sees no data but its arguments, and has no trace node of its own.
        visible = functions
        if plan.bkms and not self.program.dialect.functions_see_each_other:
            visible = dict.fromkeys(unreachable(self.program, [*functions, *(bkm.name for bkm in plan.bkms)]))
        functions |= {bkm.name: self._function(bkm, bkm.logic, visible, node) for bkm in plan.bkms}
        scope = dict(functions)
        for data in plan.inputs:
            if (key := supplied_key(payload, data)) is None:
                message = f"input data {quoted(data.binding)} was not supplied, so it is null"
                self.warn(failures.MISSING_INPUT, message, data.title)
            scope[data.binding] = None if key is None else payload[key]
        for decision in self.program.decisions:
            if (key := supplied_key(payload, decision)) is not None:
                scope[decision.binding] = payload[key]
        return scope

    def open(self, decision: el.Decision, scope: Variables, parent: NodeWriter) -> NodeWriter:
        """Add a decision's node to a trace."""
        node = parent.child(decision.id, decision.name, decision.kind)
        if node.full:
            node.set_inputs({name: scope[name] for name in self.program.requirements(decision) if name in scope})
        return node

    def decide(self, decision: el.Decision, scope: Variables, node: NodeWriter = NO_TRACE) -> Value:
        """One decision's value in this scope. `node` is the decision's own, and is finished here."""
        outer, self.decision = self.decision, decision
        null_conditions = self.runtime.null_conditions
        try:
            return self._into(node, decision.logic, scope)
        except Failure as failure:
            raise failure.inside(decision.title) from None
        finally:
            if self.runtime.null_conditions > null_conditions:
                self.warn("", self.runtime.null_condition_message())
            self.decision = outer

    def _into(self, node: NodeWriter, logic: el.Expression | None, scope: Variables) -> Value:
        try:
            value = self.expression(logic, scope, node)
        except (Failure, FeelError, RecursionError) as error:
            cause = recursed_too_deeply() if isinstance(error, RecursionError) else error
            failure = cause if isinstance(cause, Failure) else Failure(failures.BAD_EXPRESSION, str(cause))
            node.fail(failure)
            raise failure from None
        node.finish(value)
        return value

    def expression(self, logic: el.Expression | None, scope: Variables, node: NodeWriter) -> Value:
        match logic:
            case el.DecisionTable():
                return evaluate_table(self, logic, scope, node)
            case el.LiteralExpression():
                if error := self.program.parsed.error(logic.text):
                    where = f" in decision {self.decision.title!r}" if self.decision and logic.id else ""
                    raise Failure(failures.BAD_EXPRESSION, f"{error}{where}", logic.id)
                return self.feel(logic.text, scope)
            case el.Invocation():
                return self._invoke(logic, scope, node)
            case el.Context():
                return self._context(logic, scope, node)
            case el.AgentDecision():
                return self._agent(logic, scope, node)
            case el.ListExpression():
                return self.runtime.admit([self.expression(item, scope, node) for item in logic.elements])
            case el.Relation():
                rows = ([self.expression(cell, scope, node) for cell in row] for row in logic.rows)
                records: list[Value] = [dict(zip(logic.columns, row, strict=True)) for row in rows]
                return self.runtime.admit(records)
            case el.FunctionDefinition():
                return self._function(logic, logic.body, scope, node)
            case el.Unknown():
                self.warn(failures.STUB_CALLED, f"Verdict does not implement {logic.detail!r}, so it is null")
        return None

    def _context(self, logic: el.Context, scope: Variables, node: NodeWriter) -> Value:
        entries: dict[str, Value] = {}
        for number, entry in enumerate(logic.entries, 1):
            inner = {**scope, **entries}
            value = self.expression(entry.value, inner, node)
            if entry.name:
                entries[entry.name] = value
                if isinstance(entry.value, el.FunctionDefinition):
                    self._show_itself(entry.name, value, inner)
            elif number == len(logic.entries):
                return value
        return self.runtime.admit(entries)

    def _show_itself(self, name: str, function: Value, scope: dict[str, Value]) -> None:
        """Settle what a boxed function finds under its own name, in the scope that it has captured."""
        if self.program.dialect.functions_see_each_other:
            scope[name] = function
        elif unreachable(self.program, [name]):
            scope.setdefault(name, None)

    def _function(
        self, function: el.Bkm | el.FunctionDefinition, body: el.Expression | None, scope: Variables, node: NodeWriter
    ) -> Callee:
        if function.language != "FEEL":
            return _Foreign(self, function.language)
        parameters = tuple(filter(None, function.parameters))
        return Function(parameters, lambda arguments, _: self.expression(body, {**scope, **arguments}, node))

    def _invoke(self, logic: el.Invocation, scope: Variables, parent: NodeWriter) -> Value:
        bkm = self.program.graph.find(logic.called, el.Bkm)
        if bkm is None:
            message = f"invocation calls {quoted(logic.called)}, which is not a business knowledge model in this model"
            raise Failure(failures.NOT_A_BKM, message, logic.id)
        if bkm.logic is None and not bkm.parameters:
            self.warn(failures.STUB_CALLED, "the BKM has no logic, so its invocation is null", bkm.title)
            return None
        if self._invocation_depth >= MAX_INVOCATION_DEPTH:
            message = f"boxed invocations are nested past the limit of {MAX_INVOCATION_DEPTH}; check the recursion"
            raise Failure(failures.BAD_EXPRESSION, message, bkm.title)
        node = self._nested(parent, bkm, "invocation")
        node.annotate("invoked_bkm", bkm.name)
        try:
            arguments = self._arguments(logic, bkm, scope, parent)
        except Failure as failure:
            node.fail(failure)
            raise
        node.set_inputs(arguments)
        if bkm.language != "FEEL":
            node.finish(None)
            return _Foreign(self, bkm.language).call(arguments, self.runtime)
        inner = {**scope, **dict.fromkeys(bkm.parameters), **arguments}
        self._invocation_depth += 1
        try:
            return self.runtime.call(lambda bound, _: self._into(node, bkm.logic, bound), inner)
        finally:
            self._invocation_depth -= 1

    def _arguments(self, logic: el.Invocation, bkm: el.Bkm, scope: Variables, node: NodeWriter) -> dict[str, Value]:
        arguments = {}
        for name, binding in zip(argument_names(logic, bkm), logic.bindings, strict=True):
            if not name:
                message = f"invocation of {quoted(bkm.name)} has a binding with no parameter name"
                raise Failure(failures.BAD_BINDING, message, logic.id)
            arguments[name] = self.expression(binding.value, scope, node)
        return arguments

    def _service(self, service: el.Service, parent: NodeWriter) -> Callee:
        def call(arguments: dict[str, Value], _: Runtime) -> Value:
            if self._service_depth >= MAX_SERVICE_DEPTH:
                message = f"decision service {quoted(service.name)} exceeded the maximum invocation depth of"
                raise Failure(failures.TOO_DEEP, f"{message} {MAX_SERVICE_DEPTH}", service.name)
            node = self._nested(parent, service, "decisionService")
            node.set_inputs(arguments)
            self._service_depth += 1
            try:
                outputs = self.run(self.program.service_plan(service), arguments, node)
            finally:
                self._service_depth -= 1
            return next(iter(outputs.values()), None) if len(service.output_decisions) == 1 else outputs

        return Function(self.program.parameters(service), call)

    def _agent(self, agent: el.AgentDecision, scope: Variables, node: NodeWriter) -> Value:
        try:
            return agents.ask(self, agent, scope, node)
        except Failure as failure:
            if isinstance(failure, Unpredictable) or agent.policy.on_failure == "error":
                raise
            error = str(failure)
        if agent.policy.on_failure == "fallback":
            return self._fall_back(agent, error, scope, node)
        self.warn(failures.AGENT_FAILED, f"agent decision failed ({error}), and its policy makes it null")
        node.annotate("error", error)
        return None

    def _fall_back(self, agent: el.AgentDecision, error: str, scope: Variables, node: NodeWriter) -> Value:
        fallback = self.program.fallback(agent)
        failed = f"agent decision failed ({error}) and its fallback"
        if fallback is None:
            message = f"{failed} {quoted(agent.policy.fallback_decision)} does not exist"
            raise Failure(failures.AGENT_FAILED, message, agent.id)
        self.warn(failures.FALLBACK_USED, f"{failed} {quoted(fallback.title)} stood in")
        node.annotate("error", error)
        node.annotate("fallback_used", True)
        node.annotate("fallback_from", fallback.name)
        if fallback.id in self._standing_in:
            raise Failure(failures.AGENT_FAILED, f"{failed} {quoted(fallback.title)} leads back to it", agent.id)
        child = self._nested(node, fallback, fallback.kind)
        outer, self._standing_in = self._standing_in, (*self._standing_in, fallback.id)
        try:
            return self.decide(fallback, scope, child)
        except Unpredictable:
            raise
        except Failure as failure:
            message = f"{failed} {quoted(fallback.name)} also failed: {failure}"
            raise Failure(failures.AGENT_FAILED, message, agent.id) from None
        finally:
            self._standing_in = outer

    def _nested(self, parent: NodeWriter, element: el.Element, kind: str) -> NodeWriter:
        self._invocations += 1
        if self._invocations > MAX_INVOCATIONS:
            message = f"the request exceeds the limit of {MAX_INVOCATIONS:,} service calls and boxed invocations"
            raise Failure(failures.BAD_EXPRESSION, message, element.title)
        return parent.child(element.id, element.name, kind)


def _keyed(plan: Plan, values: list[Value]) -> dict[str, Value]:
    return dict(zip(map(result_key, plan.returns), values, strict=True))


def unreachable(program: Program, functions: Iterable[str]) -> list[str]:
    """Those of the model's functions whose names are null where they are out of scope: all that hide no built-in.

    Left unbound, such a name would be taken for a function of the host, whose result cannot be known.
    """
    return [name for name in functions if name not in builtins_of(program.dialect)]


def argument_names(invocation: el.Invocation, bkm: el.Bkm) -> list[str]:
    """The parameter that each binding sets: its own name, else the one at its position, else ""."""
    return [b.name or "".join(bkm.parameters[n : n + 1]) for n, b in enumerate(invocation.bindings)]


@dataclass(frozen=True, eq=False)
class _Foreign(Callee):
    """A Java or PMML function, which takes any arguments and which Verdict does not run."""

    context: Context
    language: str

    def call(self, arguments: object, runtime: Runtime) -> Value:
        self.context.warn(failures.STUB_CALLED, f"a {self.language} function was called, for which Verdict gives null")
        return None

    call_named = call

    def takes(self, count: int) -> bool:
        return True

    def __str__(self) -> str:
        return f"external {self.language} function"
