"""The model that users hold, and the result of evaluating it."""

import datetime as dt
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from verdict_analytics import hints
from verdict_analytics.engine import failures
from verdict_analytics.engine.context import Bridge, NoReply, Question, Reply
from verdict_analytics.engine.evaluation import Evaluation, supplied_key
from verdict_analytics.engine.failures import Failure, diagnostic
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.engine.recording import Recording
from verdict_analytics.errors import VerdictAnalyticsError, unknown, warn
from verdict_analytics.feel import temporal
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.feel.dialects import VERDICT, dialect_named
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.lint import all_findings, faults_at_load
from verdict_analytics.lint.request_keys import request_warning
from verdict_analytics.model import elements as el
from verdict_analytics.model.read import format_named, read_model_file
from verdict_analytics.model.walk import walk
from verdict_analytics.showing import Shown
from verdict_analytics.times import format_instant

_FAULTS_SHOWN = 10
_EPOCH = temporal.Date(1970, 1, 1).ordinal * temporal.DAY


@dataclass(frozen=True)
class Run(Shown):
    """The result of `DecisionModel.evaluate`. In a notebook it shows its trace as a tree.

    Attributes:
        outputs: The results by decision, as a trace writes them: numbers as float64, dates as text. It is empty
            where the run failed.
        error: `None`, or why the run failed, with Verdict's error code.
        trace: The trace in Verdict's format. Saved as JSON, it can be ingested.
        diagnostics: Warnings as text, such as a missing input, a table with no match, or a null condition that took
            `then`. Read them before trusting `outputs`.
    """

    outputs: dict[str, Any]
    error: str | None
    trace: dict[str, Any] = field(repr=False)
    diagnostics: list[str]
    _model: el.Model | None = field(default=None, repr=False, compare=False)  # to draw its tables


class DecisionModel(Shown):
    """A decision model, ready to evaluate. `load_model` makes one."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @property
    def id(self) -> str:
        """The `model_id` that Verdict writes in this model's traces."""
        return self._program.model.id

    @property
    def hash(self) -> str:
        """The `model_hash` that Verdict writes in this model's traces."""
        return self._program.model.hash

    @property
    def dialect(self) -> str:
        """`"verdict"` or `"dmn"`: how this model's FEEL is read and evaluated."""
        return self._program.dialect.name

    def evaluate(
        self,
        inputs: Mapping[str, Any],
        decision: str | Sequence[str] | None = None,
        service: str | None = None,
        agent_answers: Mapping[str, Any] | None = None,
        *,
        at: dt.datetime | dt.date | str | None = None,
    ) -> Run:
        """Evaluate a service, or one or more decisions, or by default every decision that nothing requires.

        Args:
            inputs: Values by variable name, element name or id. A missing input is null. A key that names a decision
                supplies its result, and that decision is skipped. A key that nothing reads draws a warning.
            decision: A decision's id or name, or a list of them.
            service: A decision service's id or name. It outranks `decision`.
            agent_answers: Answers by decision id or name. No language model is called: an agent without an answer
                fails, and its policy applies.
            at: The time that `now()` and `today()` read and that the trace starts at, in UTC unless it has a zone.
                By default it is the present.

        Returns:
            A `Run`, with `outputs`, `error`, `trace` and `diagnostics`. A model that fails sets `error`, and does not
            raise.

        Example:
            >>> model = va.load_model(demo / "models/working_capital-1.1.vdj")
            >>> request = {"Business": {"sector": "e-commerce"}}
            >>> model.evaluate(request, decision="sector_band").outputs
            {'Sector Band': 'volatile'}
        """
        program = self._program
        if not isinstance(service, str | None) or not _is_names(decision):
            raise VerdictAnalyticsError("`decision` and `service` are ids or names. Pass them as text.")
        plan = program.plan(decision, service)
        payload = _payload(program, _mapping("inputs", inputs))
        if message := request_warning(program, plan, inputs):
            warn(message)
        bridge = _bridge(program, _mapping("agent_answers", agent_answers or {}))
        return traced_run(program, plan, payload, bridge, time.time_ns() if at is None else clock(at))

    def lint(self) -> "hints.DataFrame":
        """Find where the model does not do what its author meant. No traces are needed.

        It reports text that Verdict cannot parse, names that nothing binds, content that Verdict ignores or reads
        differently from DMN, values outside the declared ones, and each table's gaps, overlaps and unreachable rules.
        The findings describe what Verdict does, whichever dialect the model was loaded in.

        Returns:
            A row per finding, errors first, which shows in a notebook with the findings marked on the tables.
            `severity` is `error`, `warning` or `note`. `code` is `unparsable`, `unbound_name`, `unsupported`,
            `dialect`, `value_not_allowed`, `gap`, `overlap`, `unreachable_rule`, or `not_analysed` where a check is
            incomplete. `decision_id` and `rule_id` say where, `message` gives the cause and the remedy, and `example`
            is an input that shows the finding, as a JSON object of column labels and values.

        Example:
            >>> findings = va.load_model(demo / "models/working_capital-1.0.dmn").lint()
            >>> findings.select("code", "rule_id", "example").row(0)
            ('overlap', 'record_clean', '{"Months trading": 12, "Late payments": 0}')
        """
        from verdict_analytics.lint.frame import LintFrame  # Evaluating a model does not need Polars.

        return LintFrame.of(self._program.model, all_findings(self._program))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's document, in the format that it was read in.

        Args:
            path: The file to write, which is replaced if it exists. Its suffix must not name the other format.

        Example:
            >>> model = va.load_model(demo / "models/working_capital-1.0.dmn")
            >>> model.save("copy.dmn")
            >>> va.load_model("copy.dmn").hash == model.hash
            True
        """
        from verdict_analytics.store.overwriting import refuse_to_overwrite  # Evaluating a model does not need Arrow.

        file, model = Path(path).expanduser(), self._program.model
        if format_named(file.name) not in (None, model.format):
            raise VerdictAnalyticsError(
                f"This model is in another format than {file.name} says. End it in .{model.format}."
            )
        refuse_to_overwrite(file, replaces_model=True)
        try:
            file.write_bytes(model.source)
        except OSError as error:
            raise VerdictAnalyticsError(f"Cannot write {file}: {error.strerror}. Check the folder.") from None

    def __repr__(self) -> str:
        model = self._program.model
        decisions = ", ".join(decision.title for decision in model.decisions)
        version = f" {model.version}" if model.version else ""
        return f"<DecisionModel {model.id}{version} ({model.hash[:12]}): {decisions}>"


def program_of(model: DecisionModel) -> Program:
    """The parsed program behind a loaded model. It is a function so that users are not offered it as an attribute."""
    return model._program


def model_of(run: Run) -> el.Model | None:
    """The document of the model that made a run."""
    return run._model


ModelSource: TypeAlias = str | os.PathLike[str] | DecisionModel | el.Model


def load_model(path: ModelSource, *, dialect: str | None = None) -> DecisionModel:
    """Load a DMN XML or VDJ file. As in Verdict, a model with faults still loads; a warning lists them.

    Args:
        path: The file, or a model that is loaded already.
        dialect: How its FEEL is read and evaluated. `"verdict"` answers as Verdict does, faults included, and
            `"dmn"` follows the specification. By default a file is loaded as `"verdict"`, and a loaded model keeps
            its own.

    Returns:
        A `DecisionModel`, to evaluate, lint, or replay an archive against.

    Raises:
        VerdictAnalyticsError: If the file cannot be read as a model, or the dialect is unknown.

    Example:
        >>> model = va.load_model(demo / "models/working_capital-1.0.dmn")
        >>> model.id, model.dialect
        ('working_capital', 'verdict')
        >>> va.load_model(model, dialect="dmn").dialect
        'dmn'
    """
    wanted = None if dialect is None else dialect_named(dialect)
    if isinstance(path, DecisionModel):
        if wanted in (None, path._program.dialect):
            return path
        path = path._program.model
    if not isinstance(path, str | os.PathLike | el.Model):
        raise VerdictAnalyticsError(f"A model is given by its path, not by a {type(path).__name__}.")
    program = Program(path if isinstance(path, el.Model) else read_model_file(Path(path)), wanted or VERDICT)
    warn_of_faults(program)
    return DecisionModel(program)


def warn_of_faults(program: Program) -> None:
    if faults := faults_at_load(program):
        lines = [f"- [{fault.code}] {fault.message}" for fault in faults[:_FAULTS_SHOWN]]
        if len(faults) > _FAULTS_SHOWN:
            lines.append(f"- and {len(faults) - _FAULTS_SHOWN:,} more, which lint() lists.")
        warn("\n".join([f"{program.model.filename} loads, but has faults to correct:", *lines]))


def traced_run(
    program: Program,
    plan: Plan,
    payload: Variables,
    bridge: Bridge | None,
    now: temporal.DateTime | int,
    full: bool = True,
) -> Run:
    """Evaluate FEEL values, with a trace in full or in summary mode."""
    started = now if isinstance(now, int) else _nanos(now)
    evaluation = Evaluation(program, bridge, now)
    root = Recording(plan.entry, plan.entry, "evaluation", started, full)
    try:
        values = evaluation.results(plan, payload, root)
        outputs, error = {program.output_name(d): to_wire(v) for d, v in zip(plan.returns, values, strict=True)}, None
    except (Failure, FeelError) as failure:
        root.fail(failure)
        outputs, error = {}, str(failure)
    trace = {"model_id": program.model.id, "model_hash": program.model.hash, "entry": plan.entry, "root": root.data}
    # With the clock's offset, as Verdict writes it, so that a replay finds the same `today()`.
    offset = 0 if isinstance(now, int) else temporal.utc_offset(now) or 0
    trace |= {"started_at": format_instant(started, offset), "duration_ns": root.data["duration_ns"]}
    problems = [diagnostic("warning", "", problem) for problem in program.problems]
    return Run(outputs, error, trace, problems + evaluation.diagnostics, program.model)


def clock(at: object) -> temporal.DateTime:
    moment = temporal.parse_date_time(at.strip().replace(" ", "T", 1)) if isinstance(at, str) else from_python(at)
    if isinstance(moment, temporal.Date):
        moment = temporal.DateTime(moment, temporal.UTC_MIDNIGHT)
    if not isinstance(moment, temporal.DateTime) or not 1 < moment.date.year < 9999:
        raise VerdictAnalyticsError(f"at={at!r} is not a time. Pass a datetime, or text like '2026-03-05T10:00:00Z'.")
    if temporal.utc_offset(moment) is None:
        return temporal.DateTime(moment.date, temporal.Time(moment.time.nanos, 0))
    return moment


def _nanos(moment: temporal.DateTime) -> int:
    return moment.wall_nanos - (temporal.utc_offset(moment) or 0) * temporal.SECOND - _EPOCH


def _is_names(decision: object) -> bool:
    several = isinstance(decision, list | tuple) and all(isinstance(name, str) for name in decision)
    return several or isinstance(decision, str | None)


def _mapping(name: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise VerdictAnalyticsError(f"`{name}` is a dict of names and values, not a {type(value).__name__}.")
    return value


def _payload(program: Program, inputs: Mapping[str, Any]) -> dict[str, Value]:
    """Only the keys that the model knows: Verdict ignores the rest, whatever they hold."""
    payload = {}
    for element in (*program.model.inputs, *program.decisions):
        if (key := supplied_key(inputs, element)) is not None:
            try:
                payload[key] = from_python(inputs[key], as_written=program.dialect.inputs_as_written)
            except FeelError as error:
                raise VerdictAnalyticsError(f"Input {key!r}: {error}") from None
    return payload


def _bridge(program: Program, answers: Mapping[str, Any]) -> Bridge:
    if answers:
        askers = [(d, n) for d in program.decisions for _, n in walk(d.logic) if isinstance(n, el.AgentDecision)]
        known = {key for decision, agent in askers for key in (decision.id, decision.name, agent.id) if key}
        for key in (key for key in answers if key not in known):
            warn(f"An answer in agent_answers is not used. {unknown('agent decision', key, known)}")

    def answer(question: Question) -> Reply:
        for key in (question.decision.id, question.decision.name, question.agent.id):
            if key in answers:
                return Reply(answers[key])
        message = f"agent_answers has no answer for {question.decision.id!r}"
        raise NoReply(diagnostic("error", failures.AGENT_FAILED, message, question.agent.id))

    return answer
