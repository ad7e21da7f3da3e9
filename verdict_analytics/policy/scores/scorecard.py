"""A row of counts and metrics for each variant, and what must be said beside those rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.engine.columnar.arrays import Mask, mask
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown
from verdict_analytics.policy.scores.metrics import Metric, MetricError, read_metrics
from verdict_analytics.policy.scores.replays import Replayed, VariantReplays
from verdict_analytics.policy.scores.variant_cases import VariantCases, results_read
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.run import start
from verdict_analytics.replay.variants import Job, Variant
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection

COUNTS = ("traces", "changed", "failed", "unreplayable", "agent_stale", "depends_on_agent")
OWN_COLUMNS = (*COUNTS, "unlabelled_changed", "measured", "labelled_share", "newly_null", "live")


@dataclass(frozen=True)
class Contenders:
    """The variants to score. Each program is made when it is needed, so that they are not all in memory."""

    keys: pl.DataFrame  # a row for each, with the columns that tell them apart
    titles: list[str]
    program: Callable[[int], Program]  # by its row

    def named(self, wanted: Mapping[str, object]) -> Program:
        for name in wanted.keys() - set(self.keys.columns):
            raise unknown("column", name, self.keys.columns)
        rows = enumerate(self.keys.iter_rows(named=True))
        found = [place for place, row in rows if all(row[name] == value for name, value in wanted.items())]
        if len(found) != 1:
            raise VerdictAnalyticsError(
                f"That fits {counted(len(found), 'row')}. Give one row's {' and '.join(self.keys.columns)}."
            )
        return self.program(found[0])


@dataclass(frozen=True)
class Scorecard:
    frame: pl.DataFrame
    contenders: Contenders
    metrics: list[str]
    live: dict[str, object] | None  # the live model's metrics, if they could be computed
    # For each row, whether it fails on a trace that the live model answers, and whether it can replay other traces.
    fails_more: list[bool]
    on_other_traces: list[bool]
    # For each row, the metrics that read a result that has become null, and do not say what null means.
    skipping_nulls: list[set[str]]
    warnings: list[str]


class Scoring:
    """One question's session, job and metrics."""

    def __init__(self, session: PricedSession, job: Job, metrics: list[Metric], executor: Executor | None) -> None:
        self.session, self.job, self.metrics, self.executor = session, job, metrics, executor

    @staticmethod
    @contextmanager
    def open(session: Session, job: Job, metrics: object, executor: Executor | None) -> Iterator["Scoring"]:
        with PricedSession.of_manifest(session.source, session.manifest) as own:
            yield Scoring(own, job, read_metrics(own, metrics), executor)

    def live_program(self, given: Sequence[Program]) -> Program | None:
        """The baseline, or else the version that decided the model's newest trace, whatever the view's filters."""
        if self.job.baseline:
            return self.job.baseline
        whole = replace(self.session.source, selection=Selection(model_ids=self.session.selection.model_ids))
        with Session.of_manifest(whole, self.session.manifest) as everything:
            [(newest,)] = everything.rows("select arg_max_null(model_hash, started_at) from traces")
        known = {program.model.hash: program for program in given} | self.job.versions
        stored = start.stored_models(self.session)
        return known.get(newest) or (start.program_from(newest, stored) if newest in stored else None)

    def score(
        self, contenders: Contenders, live: Program | None, label: str, *, same_traces: bool, changes: bool = False
    ) -> Scorecard:
        """With `changes`, each metric is followed by its difference from that of the live model."""
        self._require_distinct_names(contenders.keys.columns, changes)
        wanted = partial(results_read, self.metrics, self.session.label_names)
        replays = VariantReplays(self.session, self.job, wanted, self.executor, label)
        cases = VariantCases(self.session, self.metrics, replays.trace_ids)
        live_variant = replace(self.job, baseline=live).baseline_variant

        def replayed() -> Iterator[Replayed]:
            programs = map(contenders.program, range(len(contenders.titles)))
            variants = (replace(self.job.variant, program=program) for program in programs)
            return replays.of(chain(filter(None, [live_variant]), variants), len(contenders.titles) + bool(live))

        shared = np.ones(len(replays.trace_ids), np.bool_)
        for each in replayed() if same_traces else ():
            shared &= each.known
        stream = replayed()
        reference = _Reference(cases, next(stream), shared) if live else None
        rows, findings = [], _Findings(self.job, len(shared) - int(shared.sum()))
        for title, each in zip(contenders.titles, stream, strict=True):
            measured = each.answered & shared
            row = _counts(each, measured, cases) | {"live": _same_variant(each.variant, live_variant)}
            rows.append(pl.DataFrame([row], schema_overrides={"labelled_share": pl.Float64} if cases.labels else None))
            if self.metrics:
                frame = cases.frame(each)
                values = cases.measure(frame, measured, f"for {title}")
                if changes and reference:
                    values = reference.with_changes(values, frame, measured, f"for {title}")
                newly_null, lost = reference.newly_null(frame, each.results, measured) if reference else (None, [])
                findings.note_nulls(
                    title, newly_null, {m.name for m in self.metrics if any(map(m.ignores_nulls, lost))}
                )
                rows[-1] = rows[-1].with_columns(newly_null=pl.lit(newly_null, pl.Int64)).hstack(values)
            findings.add(each, shared, reference)
        table = pl.concat(rows, how="diagonal_relaxed", rechunk=True).cast({pl.Null: pl.Float64})
        table = table.select(pl.exclude("live"), "live")
        said = findings.warnings(bool(self.metrics)) + _label_notes(cases, self.metrics) + cases.texts_never_given()
        return Scorecard(
            contenders.keys.hstack(table),
            contenders,
            [metric.name for metric in self.metrics],
            reference.values.row(0, named=True)
            if self.metrics and reference and reference.values is not None
            else None,
            findings.fails_more,
            findings.on_other_traces,
            findings.skipping_nulls,
            said,
        )

    def _require_distinct_names(self, keys: Sequence[str], changes: bool) -> None:
        names = [metric.name for metric in self.metrics]
        names = [*OWN_COLUMNS, *keys, *names, *(f"{name}_change" for name in names if changes)]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise VerdictAnalyticsError(
                f"The answer would have two columns named {repeated!r}. Give that metric or knob another name."
            )


def _same_variant(one: Variant, other: Variant | None) -> bool:
    if other is None or one.agents != other.agents:
        return False
    return one.program.model.hash == other.program.model.hash and one.program.dialect is other.program.dialect


def _counts(replayed: Replayed, measured: Mask, cases: VariantCases) -> dict[str, object]:
    statuses, size = replayed.tally.statuses(), int(np.count_nonzero(measured))
    row: dict[str, object] = {name: statuses[name] for name in COUNTS}
    row |= {"unlabelled_changed": int(np.count_nonzero(replayed.changed & ~cases.labelled)), "measured": size}
    if cases.labels:
        row["labelled_share"] = np.count_nonzero(measured & cases.labelled) / size if size else None
    return row


class _Reference:
    """The live model's cases and metrics."""

    def __init__(self, cases: VariantCases, replayed: Replayed, shared: Mask) -> None:
        self._cases, self._frame = cases, cases.frame(replayed)
        self.known, self.measured = replayed.known & shared, replayed.answered & shared
        self.values: pl.DataFrame | None = None
        # A metric may read a decision that only the challengers have.
        with suppress(MetricError):
            self.values = cases.measure(self._frame, self.measured, "")

    def newly_null(self, frame: pl.DataFrame, results: Iterable[str], measured: Mask) -> tuple[int, list[str]]:
        """How many measured traces have a null result where the live model gives a value, and which results do."""
        lost, names = np.zeros(len(measured), np.bool_), []
        for name in set(results) & set(frame.columns) & set(self._frame.columns):
            if (rows := measured & mask(frame[name].is_null() & self._frame[name].is_not_null())).any():
                lost |= rows
                names.append(name)
        return int(np.count_nonzero(lost)), names

    def with_changes(self, values: pl.DataFrame, frame: pl.DataFrame, measured: Mask, where: str) -> pl.DataFrame:
        """Each difference is taken on the traces that both models answer, so that leaving some out changes nothing."""
        both = measured & self.measured
        new = values if np.array_equal(both, measured) else self._cases.measure(frame, both, where)
        old = self.values
        if old is None or not np.array_equal(both, self.measured):
            old = self._cases.measure(self._frame, both, "for the model as it is")
        columns = []
        for name in values.columns:
            are_numbers = new[name].dtype.is_numeric() and old[name].dtype.is_numeric()
            change = pl.Series([_difference(new[name][0], old[name][0]) if are_numbers else None])
            columns += [values[name], change.alias(f"{name}_change")]
        return pl.DataFrame(columns)


def _difference(new: float | None, old: float | None) -> float | None:
    """Floats that are added in another order differ in their last digits, which is no change."""
    if new is None or old is None:
        return None
    return 0.0 if isinstance(new, float) and abs(new - old) <= 1e-12 * abs(old) else new - old


class _Findings:
    """What the rows leave out."""

    def __init__(self, job: Job, not_shared: int) -> None:
        self._job, self._not_shared = job, not_shared
        self._notes: dict[str, None] = {}
        self._reasons: set[str] = set()
        self._unreplayable = self._failing = self._traces = 0
        self._first: Mask | None = None
        self._with_new_nulls: list[str] = []
        self.fails_more: list[bool] = []
        self.on_other_traces: list[bool] = []
        self.skipping_nulls: list[set[str]] = []

    def add(self, replayed: Replayed, shared: Mask, live: _Reference | None) -> None:
        known = replayed.known & shared
        self._notes |= dict.fromkeys(notes.warnings(State(self._job, replayed.tally, {})))
        self._reasons.update(reason for reason, count in replayed.tally.rows("reason") if count)
        self._traces = len(known)
        self._unreplayable = max(self._unreplayable, int(np.count_nonzero(~replayed.known)))
        self._failing = max(self._failing, int(np.count_nonzero(replayed.known & ~replayed.answered)))
        if self._first is None:
            self._first = live.known if live else known
        failing = known & ~replayed.answered
        self.fails_more.append(bool((failing & live.measured).any() if live else replayed.tally.statuses()["failed"]))
        self.on_other_traces.append(not np.array_equal(known, self._first))

    def note_nulls(self, title: str, newly_null: int | None, skipping: set[str]) -> None:
        self.skipping_nulls.append(skipping)
        if newly_null:
            self._with_new_nulls.append(title)

    def warnings(self, has_metrics: bool) -> list[str]:
        said, total = list(self._notes), counted(self._traces, "trace")
        left_out = " They are left out of the metrics." if has_metrics else ""
        if self._unreplayable:
            reasons = ", ".join(sorted(self._reasons))
            said.append(f"In a row, up to {self._unreplayable:,} of {total} cannot be replayed ({reasons}).{left_out}")
        if has_metrics and self._not_shared:
            said.append(f"Every row's metrics leave out the {self._not_shared:,} that some model cannot replay.")
        if has_metrics and any(self.on_other_traces):
            said.append(
                "The models' metrics rest on different traces, which alone can move a total or a rate. To measure "
                "them all on the same ones, pass same_traces=True (--same-traces)."
            )
        if self._failing:
            said.append(
                f"In a row, up to {self._failing:,} of {total} fail, and `failed` counts those that newly do.{left_out}"
            )
        if self._with_new_nulls:
            said.append(
                f"In {counted(len(self._with_new_nulls), 'row')}, first for {self._with_new_nulls[0]}, a result that a "
                "metric reads becomes null. An average skips those traces, which alone can move a rate. `newly_null` "
                "counts them."
            )
        return said


def _label_notes(cases: VariantCases, metrics: Sequence[Metric]) -> list[str]:
    said = []
    for metric in metrics:
        labels, share = cases.labelled_share(metric)
        if share < 1:
            said.append(
                f"The metric {metric.name!r} reads {' and '.join(labels)}, which {np.floor(share * 1000) / 1000:.1%} "
                "of the traces have. It cannot see the changed traces that `unlabelled_changed` counts."
            )
    return said
