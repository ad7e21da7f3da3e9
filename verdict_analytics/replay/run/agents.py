"""Agent decisions: feed the recorded answer back in, say where it is stale, and find where that matters."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from verdict_analytics.engine import agents, failures
from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.convert import decoded, value_text
from verdict_analytics.engine.columnar.documents import Mask, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import NULL, distinct
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.failures import Failure, quoted
from verdict_analytics.engine.recording import NodeWriter
from verdict_analytics.engine.template_values import TemplateError
from verdict_analytics.feel import syntax
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.recorded import Recorded
from verdict_analytics.replay.inputs.requests import MARKER
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.outcomes import NO_ANSWER, Gap, Outcome, among, rows_of
from verdict_analytics.replay.run import by_interpreter
from verdict_analytics.replay.run.nested_agents import consult, no_agent, same_prompt

if TYPE_CHECKING:
    from verdict_analytics.replay.run.rerun import Rerun

_SAMPLE = 100


def decide(rerun: "Rerun", step: Step, own: Step | None, rows: Mask) -> Outcome:
    return _Agent(rerun, step, own).decide(rows)


class _Agent:
    def __init__(self, rerun: "Rerun", step: Step, own: Step | None) -> None:
        assert step.agent is not None
        self.rerun, self.step, self.agent = rerun, step, step.agent
        self.own = own if own and own.agent else None
        self.size = rerun.cases.size
        self.recorded: Recorded = rerun.cases[rerun.route.recorded_id(step.decision)]
        self.outcome = Outcome(self.size)
        self.refusals = Outcome(self.size)  # the agent's own failures, before its policy applies

    def decide(self, rows: Mask) -> Outcome:
        recorded, outcome = self.recorded, self.outcome
        errors = recorded.agent_errors
        refused = rows & mask(errors.is_not_null())
        answered = rows & recorded.is_agent & recorded.finished & ~refused
        if refused.any() and not self.rerun.route.same_logic(self.step, self.own):
            # Such an agent was never asked, and the candidate's might be.
            refused &= ~mask(errors.str.contains(f"^.error. (?:{failures.BAD_EXPRESSION}|{failures.BAD_TEMPLATE})"))
        self.refusals.fail(refused, errors)
        if self.rerun.options.agents == "fallback" or self._is_broken():
            self.refusals.fail(rows & ~refused, repeated(self._is_broken() or no_agent(self.agent), self.size))
        else:
            outcome.asked.append((rows, self.step.decision.id))
            self._answer(answered, rows & ~answered & ~refused)
        if self.refusals.failed.any():
            self._apply_policy(self.refusals.failed, self.refusals.errors)
        return outcome

    def _is_broken(self) -> str | None:
        """The error of an agent that can never be asked."""
        program = self.step.program
        if error := next(filter(None, (program.parsed.error(binding.feel) for binding in self.agent.bindings)), None):
            return str(Failure(failures.BAD_EXPRESSION, f"agent input binding: {error}", self.agent.id))
        if isinstance(template := program.template(self.agent), TemplateError):
            return str(Failure(failures.BAD_TEMPLATE, f"rendering agent prompt: {template}", self.agent.id))
        return None

    def _answer(self, answered: Mask, unasked: Mask) -> None:
        rerun, outcome, decision = self.rerun, self.outcome, self.step.decision
        answers, fresh = self.recorded.texts, self.rerun.cases.none()
        stale = self._stale(answered)
        if (
            stale.any()
            and not self._same_template()
            and self._ask(stale & (np.cumsum(stale) == 1), consulting=False).failed.any()
        ):
            unrendered = self._ask(stale, consulting=False)  # the new template fails on real values
            self.refusals.fail(unrendered.failed, unrendered.errors)
            answered, stale = answered & ~unrendered.failed, stale & ~unrendered.failed
        outcome.stale = stale
        if callable(rerun.options.agents):
            asked = self._ask(stale | unasked, consulting=True)
            self.refusals.fail(asked.failed, asked.errors)
            outcome.gaps += asked.gaps
            answers, answered, fresh = (
                where(asked.done, asked.texts, answers),
                (answered & ~stale) | asked.done,
                asked.done,
            )
        else:
            outcome.gaps += among([Gap(unasked, NO_ANSWER, f"no answer of {decision.title} was recorded")], unasked)
            outcome.open += [(stale, decision.id)] if stale.any() else []
            if decision.id in rerun.options.forced:
                forced = repeated(value_text(rerun.options.forced[decision.id]), self.size)
                answers, fresh = where(stale, forced, answers), stale
        self._accept(answered, answers, fresh)

    def _ask(self, rows: Mask, *, consulting: bool) -> Outcome:
        """Render each row's prompt, and put it to the user's function if `consulting`."""
        step = self.step.question
        assert step is not None

        def ask(evaluation: Evaluation, scope: Variables, row: int, _: NodeWriter) -> Value:
            bindings = agents.bind(evaluation, self.agent, scope)
            prompt = agents.render(step.program, self.agent, bindings)
            return (
                consult(self.rerun, row, step.decision, prompt, bindings, self.recorded.texts[row])
                if consulting
                else None
            )

        asked = Outcome(self.size, gaps=self.rerun.scope.gaps(step, rows))
        if (rows := rows & ~rows_of(asked.gaps, self.size)).any():
            asked.include(by_interpreter.interpret(self.rerun, step, rows, ask, [pl.int_range(self.size, eager=True)]))
        return asked

    def _accept(self, rows: Mask, answers: pl.Series, fresh: Mask) -> None:
        rerun, outcome, strict = self.rerun, self.outcome, self.step.acceptance
        assert strict is not None and self.step.coercion is not None
        # An answer that passed the same validator on the same values needs none of those values.
        passed = rerun.unchanged(strict, self.own and self.own.acceptance)[1] & ~fresh
        gaps = rerun.scope.gaps(strict, rows & ~passed)
        outcome.gaps += gaps
        for step, chosen in ((self.step.coercion, rows & passed), (strict, rows & ~passed & ~rows_of(gaps, self.size))):

            def accept(evaluation: Evaluation, scope: Variables, row: int, _: NodeWriter, step: Step = step) -> Value:
                assert step.agent is not None
                return agents.accept(evaluation, step.agent, decoded(answers[row], as_written=True), scope)

            if chosen.any():
                accepted = by_interpreter.interpret(rerun, step, chosen, accept, [answers])
                self.refusals.fail(accepted.failed, accepted.errors)
                outcome.gaps += accepted.gaps
                for piece in accepted.pieces:
                    outcome.give(piece.rows, accepted.texts, piece.vector, None)
        outcome.paths.append((outcome.done, "agent", None))
        outcome.alike = outcome.same = same_texts(self.recorded.texts, outcome.texts)
        if self.own and self.own.agent and base_type(self.own.agent.output_type) != base_type(self.agent.output_type):
            outcome.same = rerun.cases.none()

    def _apply_policy(self, rows: Mask, errors: pl.Series) -> None:
        policy, recorded, applied = self.agent.policy, self.recorded, Outcome(self.size)
        fallback = self.step.program.fallback(self.agent)
        if policy.on_failure == "null":
            applied.give(rows, repeated("null", self.size), NULL, None)
            applied.alike = applied.same = same_texts(recorded.texts, applied.texts)
        elif policy.on_failure != "fallback":
            codes, few = distinct(errors)
            placed = [text and str(Failure.from_text(text).inside(self.step.decision.title)) for text in few]
            applied.fail(rows, pl.Series(placed, dtype=pl.String).gather(codes))
        elif self.step.fallback is None or fallback is None:
            applied.fail(rows, self._wrapped(errors, f"{quoted(policy.fallback_decision)} does not exist"))
        else:
            stood_in = recorded.finished & mask(recorded.column("fallback_used"))
            applied = self.rerun.settle(self.step.fallback, self.own and self.own.fallback, rows, stood_in)
            if applied.failed.any():
                applied.errors = self._wrapped(errors, f"{quoted(fallback.name)} also failed: " + applied.errors)
        applied.paths = applied.paths or [(applied.done | applied.failed, "agent", None)]
        self.outcome.include(applied)

    def _wrapped(self, errors: pl.Series, sequel: pl.Series | str) -> pl.Series:
        place = f" ({self.agent.id})" if self.agent.id else ""
        return (
            f"[error] {failures.AGENT_FAILED}: agent decision failed ("
            + errors
            + ") and its fallback "
            + sequel
            + place
        )

    def _same_template(self) -> bool:
        own = self.own
        same_names = own is not None and own.bindings.keys() == self.step.bindings.keys()
        return same_names and getattr(own and own.agent, "prompt_template", None) == self.agent.prompt_template

    def _stale(self, rows: Mask) -> Mask:
        """Where the question is no longer the one that was answered, or may not be."""
        rerun, own = self.rerun, self.own
        if not rows.any() or (own and not self._same_template()):
            return rows
        stale = rerun.cases.none() if own else self._other_prompt(rows)
        for name, binding in self.step.bindings.items():
            old = own.bindings[name] if own else None
            doubtful = rows & ~stale & ~rerun.unchanged(binding, old)[1]
            if not doubtful.any():
                continue
            tree = binding.program.parsed.expression(getattr(binding.decision.logic, "text", ""))
            if isinstance(tree, syntax.Name) and rerun.route.same_logic(binding, old):
                stale |= doubtful
                continue
            now, then = rerun.compute(binding, doubtful).texts, self._recorded_binding(name, old, doubtful)
            if own is None:
                self.outcome.unchecked = self.outcome.unchecked | (doubtful & mask(now.is_null() | then.is_null()))
                doubtful &= mask(now.is_not_null() & then.is_not_null())
            stale |= doubtful & ~same_texts(then, now)
        return stale

    def _recorded_binding(self, name: str, old: Step | None, rows: Mask) -> pl.Series:
        self.recorded.inputs.expect((each,) for each in self.step.bindings)
        texts = self.recorded.inputs.member((name,))
        texts = where(~mask(texts == MARKER), texts)
        if old and (lacking := rows & mask(texts.is_null())).any() and (recording := self.rerun.recording):
            lacking &= recording.outcomes[old.decision.id].done
            texts = where(lacking, recording.compute(old, lacking).texts, texts)
        return texts

    def _other_prompt(self, rows: Mask) -> Mask:
        """Without the old model, only the recorded prompts show what its template was."""
        inputs, prompts = self.recorded.inputs.texts, self.recorded.column("agent_prompt")
        shown = rows & mask(prompts.is_not_null())

        def verdicts(places: Any) -> list[bool | None]:
            pairs = zip(inputs.gather(places), prompts.gather(places), strict=True)
            return [same_prompt(self.step.program, self.agent, *pair) for pair in pairs]

        other, unchecked, places = self.rerun.cases.none(), rows & ~shown, np.flatnonzero(shown)
        # One hash means one template, and one without branches shows itself in any few prompts.
        is_plain = self.rerun.cases.model_hash and getattr(self.step.program.template(self.agent), "is_plain", False)
        if not (is_plain and all(verdicts(places[:: len(places) // _SAMPLE + 1]))):
            found = verdicts(places)
            other[places], unchecked[places] = [each is False for each in found], [each is None for each in found]
        self.outcome.unchecked = unchecked
        return other
