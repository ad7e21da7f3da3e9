"""Agent decisions: feed the recorded answer back in, and say where it is stale."""

from collections.abc import Callable

import numpy as np

from verdict_analytics.engine import agents, failures
from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.arrays import Integers, Mask
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.convert import decoded, value_text
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.vectors import NULL
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.failures import Failure, quoted
from verdict_analytics.engine.recording import NodeWriter
from verdict_analytics.engine.template_values import TemplateError
from verdict_analytics.feel import syntax
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide.by_interpreter import interpret
from verdict_analytics.replay.decide.compute import compute, input_gaps, reuse_or_compute
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.nested_agents import consult, no_agent, same_prompt
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.decide.step_inputs import as_written, exact_values, holds_times
from verdict_analytics.replay.inputs.gaps import NO_ANSWER, Gap, among, rows_of
from verdict_analytics.replay.inputs.request_values import is_redacted
from verdict_analytics.replay.inputs.steps import Step

_PROMPTS_SAMPLED = 100
_NEVER_ASKED = (f"[error] {failures.BAD_EXPRESSION}", f"[error] {failures.BAD_TEMPLATE}")


def decide(
    context: RunContext,
    step: Step,
    recorded_step: Step | None,
    rows: Mask,
    recording: Callable[[], RunContext | None],
) -> Outcome:
    """`recording` gives the batch as its own version ran it, for bindings that the traces hide."""
    return _AgentStep(context, step, recorded_step, recording).decide(rows)


class _AgentStep:
    def __init__(
        self, context: RunContext, step: Step, recorded_step: Step | None, recording: Callable[[], RunContext | None]
    ) -> None:
        assert step.agent is not None
        self.context, self.step, self.agent, self._recording = context, step, step.agent, recording
        self.recorded_step = recorded_step if recorded_step and recorded_step.agent else None
        self.recorded_agent = self.recorded_step.agent if self.recorded_step else None
        self.size = context.cases.size
        self.recorded = context.cases[context.route.recorded_id(step.decision)]
        self.outcome = Outcome(self.size)
        self.refusals = Outcome(self.size)  # the agent's own failures, before its policy applies

    def decide(self, rows: Mask) -> Outcome:
        recorded, errors = self.recorded, self.recorded.agent_errors
        refused = rows & errors.present
        answered = rows & recorded.is_agent & recorded.finished & ~refused
        if refused.any() and not self.context.route.same_logic(self.step, self.recorded_step):
            # An agent whose bindings or template failed was never asked, and the candidate's might be.
            refused &= ~errors.where(lambda error: error.startswith(_NEVER_ASKED))
        self.refusals.fail(refused, errors)
        fault = self._permanent_fault()
        if fault or self.context.options.agents == "fallback":
            self.refusals.fail(rows & ~refused, Categories.repeat(fault or no_agent(self.agent), self.size))
        else:
            self.outcome.agent_calls.append((rows, self.step.decision.id))
            self._answer(answered, rows & ~answered & ~refused)
        if self.refusals.failed.any():
            self._apply_policy(self.refusals.failed, self.refusals.errors)
        return self.outcome

    def _permanent_fault(self) -> str | None:
        """The error of an agent that can never be asked."""
        program = self.step.program
        if error := next(filter(None, (program.parsed.error(binding.feel) for binding in self.agent.bindings)), None):
            return str(Failure(failures.BAD_EXPRESSION, f"agent input binding: {error}", self.agent.id))
        if isinstance(template := program.template(self.agent), TemplateError):
            return str(Failure(failures.BAD_TEMPLATE, f"rendering agent prompt: {template}", self.agent.id))
        return None

    def _answer(self, answered: Mask, unasked: Mask) -> None:
        options, outcome, decision = self.context.options, self.outcome, self.step.decision
        answers, fresh = self.recorded.written, self.context.cases.no_rows()
        stale = self._stale(answered)
        if stale.any() and not self._same_template() and self._first_prompt_fails(stale):
            unrendered = self._ask(stale, consulting=False)
            self.refusals.fail(unrendered.failed, unrendered.errors)
            answered, stale = answered & ~unrendered.failed, stale & ~unrendered.failed
        outcome.stale = stale
        if callable(options.agents):
            asked = self._ask(stale | unasked, consulting=True)
            self.refusals.fail(asked.failed, asked.errors)
            outcome.gaps += asked.gaps
            answers, fresh = answers.overlaid(asked.done, asked.written), asked.done
            answered = (answered & ~stale) | asked.done
        else:
            outcome.gaps += among([Gap(unasked, NO_ANSWER, f"no answer of {decision.title} was recorded")], unasked)
            if stale.any():
                outcome.stale_calls.append((stale, decision.id))
            if decision.id in options.forced:
                forced = Documents.repeat(value_text(options.forced[decision.id]), self.size)
                answers, fresh = answers.overlaid(stale, forced), stale
        self._accept(answered, answers, fresh)

    def _first_prompt_fails(self, rows: Mask) -> bool:
        """Whether the new template fails on real values. Rendering every prompt would take far longer."""
        first = self.context.cases.no_rows()
        first[rows.argmax()] = True
        return bool(self._ask(first, consulting=False).failed.any())

    def _ask(self, rows: Mask, *, consulting: bool) -> Outcome:
        """Render each row's prompt, and put it to the user's function if `consulting`."""
        context, step = self.context, self.step.question
        assert step is not None

        def ask(evaluation: Evaluation, scope: Variables, row: int, _: NodeWriter) -> Value:
            bindings = agents.bind(evaluation, self.agent, scope)
            prompt = agents.render(step.program, self.agent, bindings)
            if not consulting:
                return None
            return consult(context, row, step.decision, prompt, bindings, self.recorded.written[row])

        asked = Outcome(self.size, gaps=input_gaps(context, step, rows))
        if (rows := rows & ~rows_of(asked.gaps, self.size)).any():
            asked.include(interpret(context, step, exact_values(context, step, rows), rows, ask))
        return asked

    def _accept(self, rows: Mask, answers: Documents, fresh: Mask) -> None:
        """Pass the answers through the output type and the validator. `fresh` ones are not the recorded answers."""
        context, outcome, acceptance = self.context, self.outcome, self.step.acceptance
        assert acceptance is not None and self.step.coercion is not None
        # An answer that passed the same validator on the same values needs none of those values.
        passed = rows & ~fresh & context.unchanged(acceptance, self.recorded_step and self.recorded_step.acceptance)[1]
        if holds_times(self.agent.output_type):  # which the trace has as text
            self._accept_by(self.step.coercion, passed, answers)
        elif passed.any():
            outcome.give(passed, answers, as_written(answers), None)
        gaps = input_gaps(context, acceptance, rows & ~passed)
        outcome.gaps += gaps
        self._accept_by(acceptance, rows & ~passed & ~rows_of(gaps, self.size), answers)
        outcome.paths.append((outcome.done, "agent", None))
        outcome.equal_as_recorded = same_values(self.recorded.written, outcome.written)
        if not self.recorded_agent or base_type(self.recorded_agent.output_type) == base_type(self.agent.output_type):
            outcome.identical = outcome.equal_as_recorded

    def _accept_by(self, step: Step, rows: Mask, answers: Documents) -> None:
        def accept(evaluation: Evaluation, scope: Variables, row: int, _: NodeWriter) -> Value:
            assert step.agent is not None
            return agents.accept(evaluation, step.agent, decoded(answers[row], as_written=True), scope)

        if rows.any():
            accepted = interpret(self.context, step, exact_values(self.context, step, rows), rows, accept, answers)
            self.refusals.fail(accepted.failed, accepted.errors)
            self.outcome.gaps += accepted.gaps
            for piece in accepted.pieces:
                self.outcome.give(piece.rows, accepted.written, piece.vector, None)

    def _apply_policy(self, rows: Mask, errors: Categories[str]) -> None:
        policy, recorded, applied = self.agent.policy, self.recorded, Outcome(self.size)
        fallback = self.step.program.fallback(self.agent)
        if policy.on_failure == "null":
            applied.give(rows, Documents.repeat("null", self.size), NULL, None)
            applied.equal_as_recorded = applied.identical = same_values(recorded.written, applied.written)
        elif policy.on_failure != "fallback":
            applied.fail(rows, errors.map(lambda text: str(Failure.from_text(text).inside(self.step.decision.title))))
        elif self.step.fallback is None or fallback is None:
            missing = f"{quoted(policy.fallback_decision)} does not exist"
            applied.fail(rows, errors.map(lambda error: self._fallback_error(error, missing)))
        else:
            recorded_fallback = self.recorded_step and self.recorded_step.fallback
            stood_in = recorded.finished & recorded.fell_back
            applied = reuse_or_compute(self.context, self.step.fallback, recorded_fallback, rows, stood_in)
            if applied.failed.any():
                also = f"{quoted(fallback.name)} also failed: "
                applied.errors = errors.combine(applied.errors, lambda a, b: self._fallback_error(a, also + b))
        applied.paths = applied.paths or [(applied.done | applied.failed, "agent", None)]
        self.outcome.include(applied)

    def _fallback_error(self, error: str, sequel: str) -> str:
        message = f"agent decision failed ({error}) and its fallback {sequel}"
        return str(Failure(failures.AGENT_FAILED, message, self.agent.id))

    def _same_template(self) -> bool:
        if self.recorded_step is None or self.recorded_agent is None:
            return False
        same_names = self.recorded_step.bindings.keys() == self.step.bindings.keys()
        return same_names and self.recorded_agent.prompt_template == self.agent.prompt_template

    def _stale(self, rows: Mask) -> Mask:
        """The rows in which the question is no longer the one that was answered, or may not be."""
        context, recorded_step = self.context, self.recorded_step
        if not rows.any() or (recorded_step and not self._same_template()):
            return rows
        stale = context.cases.no_rows() if recorded_step else self._other_prompt(rows)
        for name, binding in self.step.bindings.items():
            old = recorded_step.bindings[name] if recorded_step else None
            doubtful = rows & ~stale & ~context.unchanged(binding, old)[1]
            if not doubtful.any():
                continue
            tree = binding.program.parsed.expression(getattr(binding.decision.logic, "text", ""))
            if isinstance(tree, syntax.Name) and context.route.same_logic(binding, old):
                stale |= doubtful
                continue
            now, then = compute(context, binding, doubtful).written, self._recorded_binding(name, old, doubtful)
            if recorded_step is None:
                self.outcome.unchecked = self.outcome.unchecked | (doubtful & ~(now.present & then.present))
                doubtful &= now.present & then.present
            stale |= doubtful & ~same_values(then, now)
        return stale

    def _recorded_binding(self, name: str, old: Step | None, rows: Mask) -> Documents:
        values = self.recorded.bindings.member(name)
        values = values.only(~is_redacted(values))
        if old and (lacking := rows & ~values.present).any() and (recording := self._recording()):
            lacking &= recording.outcomes[old.decision.id].done
            values = values.overlaid(lacking, compute(recording, old, lacking).written)
        return values

    def _other_prompt(self, rows: Mask) -> Mask:
        """Without the old model, only the recorded prompts show what its template was."""
        cases = self.context.cases
        nodes = cases.prompts(self.context.route.recorded_id(self.step.decision))
        shown = rows & nodes["agent_prompt"].is_not_null().to_numpy()

        def fitting(places: Integers) -> list[bool | None]:
            pairs = nodes.select("inputs", "agent_prompt")[places].rows()
            return [same_prompt(self.step.program, self.agent, *pair) for pair in pairs]

        other, unchecked, places = cases.no_rows(), rows & ~shown, np.flatnonzero(shown)
        # One hash means one template, and one without branches shows itself in any few prompts.
        is_plain = cases.model_hash and getattr(self.step.program.template(self.agent), "is_plain", False)
        if not (is_plain and all(fitting(places[:: len(places) // _PROMPTS_SAMPLED + 1]))):
            found = fitting(places)
            other[places], unchecked[places] = [each is False for each in found], [each is None for each in found]
        self.outcome.unchecked = unchecked
        return other
