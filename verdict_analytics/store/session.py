"""One consistent reading of an archive through DuckDB.

A table is defined when SQL first names it, so a query pays only for the parts that it needs. `nodes` is the
selection's nodes; `_all_nodes` ignores the selection. The same holds for every table.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import duckdb
import pyarrow as pa

from verdict_analytics.errors import warn
from verdict_analytics.store import database, table_runs
from verdict_analytics.store.database import instant, literal
from verdict_analytics.store.locations import leased
from verdict_analytics.store.manifest import Manifest, Part
from verdict_analytics.store.parts import read_part, require_sound
from verdict_analytics.store.schemas import TABLES
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.times import EARLIEST, LATEST

if TYPE_CHECKING:
    import polars as pl

FEW_IDS = 100  # up to this many are written into SQL, where DuckDB can skip rows by them
_VIEWS = Path(__file__).with_name("views")
# Comments, strings and aliases. A quoted name is matched only to be kept, because it can hold ' or --.
_NOT_A_TABLE = re.compile(r"""("[^"]*")|--.*|/\*[\s\S]*?\*/|'[^']*'|\bas\s+(?!from\b)\w+""")
_OF_TRACES = ("traces", "nodes", "table_runs", "trace_refs")
_OF_MODELS = ("models", "decisions", "rules")
_OF_TREESHIP = ("statements", "artifacts", "session_events")
_LOGS = ("rejects", "ingests")
STORE_TABLES = (*_OF_TRACES, *_OF_MODELS, *_OF_TREESHIP, "untraced", "agent_events", *_LOGS)
_TREESHIP_COPIES = {"statements": "statement_copies", "artifacts": "artifact_copies", "session_events": "event_copies"}


class Session:
    # Tables that a higher layer derives: each name's function gives its SELECT.
    derived: ClassVar[Mapping[str, Callable[[Any], str]]] = {}

    def __init__(self, source: Source, manifest: Manifest, connect: Callable[[], database.Connection]) -> None:
        self.source, self.manifest, self.connect = source, manifest, connect
        self.resources = ExitStack()  # closed when the session ends
        self.borrowed = database.Borrowed()
        self._defined: set[str] = set()
        self._used: set[Part] = set()

    @classmethod
    @contextmanager
    def open(cls, source: Source) -> Iterator[Self]:
        """The archive as it is now. Later commits do not show, and no part is deleted until the block ends."""
        with leased(source.root) as manifest, cls.of_manifest(source, manifest) as session:
            yield session

    @classmethod
    @contextmanager
    def of_manifest(cls, source: Source, manifest: Manifest) -> Iterator[Self]:
        """A session on a manifest whose parts the caller keeps on disk, as another open session does."""

        @cache  # some readers need only the parts
        def connect() -> database.Connection:
            return session.resources.enter_context(session.borrowed).execute(f"set TimeZone = {literal(source.tz)}")

        session = cls(source, manifest, connect)
        with session.resources:
            yield session

    @cached_property
    def selection(self) -> Selection:
        """The source's selection, with the traces that pass its conditions."""
        chosen = self.source.selection
        if not chosen.conditions:
            return chosen
        matches, *others = (condition.matches(self) for condition in chosen.conditions)
        for other in others:
            matches = {name: bits & other[name] for name, bits in matches.items() if name in other}
        return replace(chosen, matches=matches)

    @property
    def connection(self) -> database.Connection:
        return self.connect()

    def frame(self, sql: str, parameters: Mapping[str, object] | None = None) -> "pl.DataFrame":
        import polars as pl

        frame = pl.DataFrame(self.arrow(sql, parameters))
        return frame.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))

    def arrow(self, sql: str, parameters: Mapping[str, object] | None = None) -> pa.Table:
        with self._running(sql):
            return _whole_numbers(self.connection.sql(sql, params=parameters).to_arrow_table())

    def rows(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[tuple[Any, ...]]:
        """Rows as tuples. Select a time as `epoch_ns(...)`: Python's datetime would drop its nanoseconds."""
        with self._running(sql):
            return self.connection.execute(sql, parameters).fetchall()

    def register(self, name: str, frame: object) -> None:
        """Make a Polars, pandas or Arrow frame a table."""
        self.connection.register(name, frame)
        self._defined.add(name.lower())

    def leave_undefined(self, table: str) -> None:
        """Keep a table's name free for the user's own CREATE."""
        self._defined.add(table)

    def parts(self, table: str, *, selected: bool = True) -> list[Part]:
        """A stored table's parts, checked against the manifest; by default, those that the selection may need."""
        parts = [p for p in self.manifest.parts if p.table == table and (not selected or self.selection.may_need(p))]
        require_sound(self.source.root, parts)
        self._used.update(parts)
        return parts

    def count(self, table: str) -> int:
        """The rows of a stored table, whatever the selection, from the manifest alone."""
        return sum(part.rows for part in self.manifest.parts if part.table == table)

    def scan(self, table: str, parts: list[Part]) -> str:
        if parts:
            return database.scan(self.source.root, parts)
        self.register(f"_no_{table}", pa.Table.from_batches([], TABLES[table].schema))
        return f"_no_{table}"

    def within(self, time: str, *, margin_ns: int = 0) -> str:
        """SQL for `since` and `until` on a time column."""
        return _between(time, self.selection.since, self.selection.until, margin_ns)

    @property
    def picks_traces(self) -> bool:
        """Whether `selects` tests each trace's id."""
        return self.selection.trace_ids is not None or bool(self.selection.conditions)

    def selects(self, time: str) -> str:
        """SQL for the whole selection, on rows that have a trace's id, model and start."""
        tests = [self.within(time), self._of_models()]
        if self.selection.trace_ids is not None:
            self.register("_chosen", pa.table({"trace_id": pa.array(sorted(self.selection.trace_ids), pa.string())}))
            few = len(self.selection.trace_ids) <= FEW_IDS
            tests.append(among("trace_id", self.selection.trace_ids) if few else "trace_id in (from _chosen)")
        if self.selection.conditions:
            tests.append(self._passes_conditions)
        return " and ".join(tests)

    @cached_property
    def _passes_conditions(self) -> str:
        ids = [
            read_part(self.source.root, part, ["trace_id"]).filter(self.selection.matching_rows(part))
            for part in self.parts("traces")
        ]
        self.register("_matching", pa.concat_tables(ids) if ids else pa.table({"trace_id": pa.array([], pa.string())}))
        return "trace_id in (from _matching)"

    def define(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._defined and (sql := self._definition(name)):
                self._defined.add(name)
                self.define(words(sql))
                self.connection.execute(f"create temp view {name} as {sql}")

    @contextmanager
    def _running(self, sql: str) -> Iterator[None]:
        try:
            self.define(words(sql))
            yield
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
            raise
        except (duckdb.Error, OSError):
            require_sound(self.source.root, self._used, thorough=True)
            raise

    def _definition(self, name: str) -> str | None:
        if name in self.derived:
            return self.derived[name](self)
        if name in STORE_TABLES:
            return self._selected(name)
        if name == "_period":
            return self._period()
        bare = name.removeprefix("_all").removeprefix("_")
        if name.startswith("_all_") and bare in _OF_TREESHIP:
            return (_VIEWS / f"{bare}.sql").read_text(encoding="utf-8")
        if name.startswith("_") and bare in TABLES:
            return f"from {self.scan(bare, self.parts(bare, selected=False))}"
        return None

    def _period(self) -> str:
        """The first and the last day that the filters ask about; null where they do not say. Today is not over yet."""
        since, until = self.selection.since, self.selection.until
        first = "null" if since is None else instant(since)
        yesterday = f"{instant(self.source.present())}::date - 1"
        if until is not None:
            last = f"least({instant(max(until - 1, EARLIEST))}::date, {yesterday})"
        else:
            last = "null" if since is None else yesterday
        return f"select {first}::date as first_day, ({last})::date as last_day"

    def _selected(self, name: str) -> str:
        if name in _LOGS:
            return f"from _all_{name}"
        if name in _OF_TREESHIP:
            if not self.selection.by_trace:
                return f"from _all_{name} where {self.within('timestamp')}"
            if self.count(_TREESHIP_COPIES[name]):
                warn(f"`{name}` is empty here: Treeship's records name no decision model or trace to filter by.")
            return f"from _all_{name} where false"
        if name == "agent_events":
            return f"from _all_{name} where {'false' if self.selection.by_trace else self.within('timestamp')}"
        if name == "untraced":
            # Such a report has no hash or trace id, and one with no time or model cannot be ruled out.
            ids = self.selection.model_ids
            tests = [self.within("reported_at"), "true" if ids is None else among("model_id", ids)]
            tests.append("false" if self.selection.trace_ids is not None or self.selection.conditions else "true")
            return f"from _all_{name} where {' and '.join(f'coalesce({test}, true)' for test in tests)}"
        if name == "table_runs":
            return table_runs.from_nodes("nodes") if self.picks_traces else self._counted_table_runs()
        stored = self.scan(name, self.parts(name))
        if name in _OF_MODELS:
            return f"from {stored} where {self._of_models()}"
        if name == "trace_refs":
            chosen = "trace_id in (select trace_id from traces)" if self.selection.by_trace else "true"
            return f"from {stored} where {self.within('started_at')} and {chosen}"
        return f"from {stored} where {self.selects(str(TABLES[name].time))}"

    def _counted_table_runs(self) -> str:
        """Whole quarter hours come from the stored counts, and only the period's two ends from the nodes."""
        whole = table_runs.whole_periods(self.selection)
        counts = self.scan("table_runs", self.parts("table_runs"))
        counted = f"from {counts} where {self._of_models()} and {_between('period_start', whole.since, whole.until)}"
        if whole == self.selection:
            return counted
        at_an_end = [
            part
            for part in self.parts("nodes")
            if (whole.since is not None and part.overlaps(None, whole.since - 1))
            or (whole.until is not None and part.overlaps(whole.until, None))
        ]
        time = "trace_started_at"
        uncounted = f"{self.selects(time)} and not ({_between(time, whole.since, whole.until)})"
        ends = table_runs.from_nodes(f"(from {self.scan('nodes', at_an_end)} where {uncounted})")
        return f"({counted}) union all by name ({ends})"

    def _of_models(self) -> str:
        chosen = {"model_id": self.selection.model_ids, "model_hash": self.selection.model_hashes}
        return " and ".join(among(column, values) for column, values in chosen.items() if values is not None) or "true"


def words(sql: str) -> list[str]:
    """Everything in SQL text that could be a table's name."""
    return list(dict.fromkeys(re.findall(r"\w+", _NOT_A_TABLE.sub(r" \1 ", sql.lower()))))


def among(column: str, values: Collection[str]) -> str:
    return f"{column} in ({', '.join(map(literal, sorted(values)))})" if values else "false"


def _between(time: str, since: int | None, until: int | None, margin_ns: int = 0) -> str:
    tests = [] if since is None else [f"{time} >= {instant(max(since - margin_ns, EARLIEST))}"]
    tests += [] if until is None else [f"{time} < {instant(min(until + margin_ns, LATEST))}"]
    return " and ".join(tests) or "true"


def _whole_numbers(table: pa.Table) -> pa.Table:
    """DuckDB's sums of integers arrive as decimals, which charts and JSON cannot take."""
    for index, field in enumerate(table.schema):
        if field.type == pa.decimal128(38, 0):
            try:
                table = table.set_column(index, field.name, table.column(index).cast(pa.int64()))
            except pa.ArrowInvalid:
                continue  # too large for 64 bits, so it stays exact as it is
    return table
