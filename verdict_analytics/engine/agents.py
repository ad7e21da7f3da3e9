"""Ask an agent: bind its inputs, render its prompt, and try until an answer fits."""

import math
import re
from decimal import Decimal
from typing import Any

from verdict_analytics.engine import failures
from verdict_analytics.engine.answers import WrongType, coerce
from verdict_analytics.engine.context import Context, NoReply, Question
from verdict_analytics.engine.failures import Failure, Unpredictable, quoted
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import NodeWriter, written
from verdict_analytics.engine.template import Template
from verdict_analytics.engine.template_values import Structure, TemplateError, UnsupportedTemplate
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.values import Value, Variables, spell
from verdict_analytics.model.elements import AgentDecision

MAX_ATTEMPTS = 100  # in Verdict the latency budget ends a longer run of retries

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def ask(context: Context, agent: AgentDecision, scope: Variables, node: NodeWriter) -> Value:
    """The agent's answer, or a Failure for its policy to deal with."""
    if context.bridge is None or context.decision is None:
        raise Failure(failures.AGENT_FAILED, "there is no agent to answer this decision", agent.id)
    bindings = bind(context, agent, scope)
    prompt = render(context.program, agent, bindings)
    node.set_inputs(bindings)
    if prompt is None:
        context.warn("", "the prompt template uses something that is not supported here, so no prompt is recorded")
    elif node.full:
        node.annotate("agent_prompt", prompt)
    for attempt in range(min(agent.policy.max_retries + 1, MAX_ATTEMPTS)):
        try:
            reply = context.bridge(Question(context.decision, agent, bindings, prompt, attempt))
        except NoReply as refusal:
            failure = Failure.from_text(str(refusal))
            if refusal.final:
                break
            continue
        node.annotate("agent_attempts", attempt + 1)
        for key, telemetry in (("agent_session_ref", reply.session_ref), ("agent_tokens", reply.tokens)):
            if telemetry:
                node.annotate(key, telemetry)
        try:
            return accept(context, agent, reply.value, scope)
        except Unpredictable:
            raise
        except Failure as rejection:
            failure = rejection
    node.annotate("agent_attempts", agent.policy.max_retries + 1)
    raise failure


def bind(context: Context, agent: AgentDecision, scope: Variables) -> dict[str, Value]:
    bindings = {}
    for binding in agent.bindings:
        try:
            if error := context.program.parsed.error(binding.feel):
                raise Failure("", str(error))
            bindings[binding.name] = context.feel(binding.feel, scope)
        except Unpredictable:
            raise
        except Failure as failure:
            message = f"agent input binding {quoted(binding.name)}: {failure}"
            raise Failure(failures.BAD_EXPRESSION, message, agent.id) from None
    return bindings


def render(program: Program, agent: AgentDecision, bindings: Variables) -> str | None:
    """The prompt, or None where Go would render it and we cannot."""
    template = program.template(agent)
    try:
        if not isinstance(template, Template):
            raise type(template)(*template.args)
        return template.render({name: _for_template(value, program.dialect) for name, value in bindings.items()})
    except UnsupportedTemplate:
        return None
    except TemplateError as error:
        raise Failure(failures.BAD_TEMPLATE, f"rendering agent prompt: {error}", agent.id) from None


def with_recorded_precision(prompt: str) -> str:
    """The prompt with each long number cut to float64, for comparing it with one rendered from a trace.

    A prompt has a number's 34 digits, and the trace has the binding only as a float64. Rendered again, the result 0.35
    reads 0.3499999999999999777955395074968692.
    """
    return _NUMBER.sub(lambda found: _shortest(found[0]) if len(found[0]) > 16 else found[0], prompt)


def _shortest(number: str) -> str:
    narrowed = float(number)
    return spell(Decimal(repr(narrowed))) if math.isfinite(narrowed) else number


def _for_template(value: Value, dialect: Dialect) -> Any:
    if isinstance(value, list | dict):
        return Structure(written(value))
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Decimal):  # to 34 digits, so in Verdict an input of 0.3 reads 0.29999...
        return spell(value, dialect)
    return "null" if value is None else str(value)


def accept(context: Context, agent: AgentDecision, answer: Any, scope: Variables) -> Value:
    """An answer, coerced to the agent's output type and passed by its validator. Raises Failure otherwise."""
    try:
        value = coerce(from_python(answer, as_written=context.program.dialect.inputs_as_written), agent.output_type)
    except (WrongType, FeelError) as error:
        message = f"agent answered with a value that does not match the declared output type: {error}"
        raise Failure(failures.WRONG_TYPE, message, agent.id) from None
    if context.program.parsed.expression(agent.validator) is None:
        return value
    try:
        verdict = context.feel(agent.validator, {**scope, "value": value})
    except Unpredictable:
        raise
    except Failure as failure:
        raise Failure(failures.REJECTED, f"agent output validator failed to evaluate: {failure}", agent.id) from None
    if verdict is not True:
        message = f"agent answered {spell(value)[:200]}, which the validator {quoted(agent.validator)} rejected"
        raise Failure(failures.REJECTED, message, agent.id)
    return value
