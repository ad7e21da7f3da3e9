"""Writing, reading and checking single Parquet parts."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verdict_analytics.store.agent_calls import agent_calls
from verdict_analytics.store.backends.interface import damaged_parts
from verdict_analytics.store.locations import Location, local_paths, storage_at
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.schemas import DEPENDENTS, INT, TABLES, TIME
from verdict_analytics.store.table_runs import table_runs

_ROW_GROUP = 150_000
# Nearly every value of these differs, so a dictionary would only cost time.
_UNIQUE = {
    "inputs", "agent_prompt", "agent_session_ref", "prompt_digest", "statement", "duration_ns", "id_prefix", "span_key",
    "parent_key", "node_key", "prompt_key",
}  # fmt: skip
# Kept apart from the values themselves: statistics would copy users' data into footers, and prune nothing.
_WITH_STATISTICS = {"trace_id", "model_id", "model_hash", "node_kind", "decision_id", "depth", "id_prefix", "file"}


@dataclass(frozen=True)
class Derivation:
    """How the `cases` part of a family is made. A higher layer supplies it, because it knows what a trace means."""

    version: int
    trace_columns: tuple[str, ...]
    node_columns: tuple[str, ...]
    build: Callable[[pa.Table, pa.Table], pa.Buffer]  # from traces and their nodes to a Parquet file's bytes

    def stored_in(self, family: Sequence[Part]) -> Part | None:
        """The family's `cases` part, unless it has none or another release laid it out differently."""
        return next((part for part in family if part.table == "cases" and part.version == self.version), None)


def new_name() -> str:
    return f"{uuid.uuid4().hex}.parquet"


def write_part(root: Location, table: str, rows: pa.Table, name: str | None = None) -> Part:
    """Write a part under `root`, which is a transaction's `staging`."""
    spec = TABLES[table]
    # Parquet stores a dictionary of text as it does any text, and sooner.
    coded = {field.name: field for field in rows.schema if pa.types.is_dictionary(field.type)}
    rows = rows.cast(pa.schema(coded.get(field.name, field) for field in spec.schema))
    if spec.sorted_by:
        rows = rows.sort_by(spec.sorted_by)
    rising = [field.name for field in spec.schema if field.type == TIME or field.name == "line"]
    leaves = [f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name for f in spec.schema]
    buffer = pa.BufferOutputStream()
    pq.write_table(
        rows,
        buffer,
        compression="zstd",
        row_group_size=_ROW_GROUP,
        use_dictionary=[leaf for leaf in leaves if leaf not in _UNIQUE and leaf not in rising],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=[leaf for leaf in leaves if leaf in _WITH_STATISTICS or leaf in rising],
        store_schema=False,
        write_batch_size=2**14,  # values; the default of 1,024 spends more time between batches
    )
    span = pc.min_max(rows[spec.time].cast(INT)).as_py() if spec.time and not rows[spec.time].null_count else {}
    part = _write_file(root, table, name or new_name(), buffer.getvalue(), rows.num_rows)
    return msgspec.structs.replace(part, min_time=span.get("min"), max_time=span.get("max"), models=_models(rows))


def _write_file(root: Location, table: str, name: str, content: pa.Buffer, rows: int) -> Part:
    relative = f"parts/{table}/{name}"
    mtime_ns = storage_at(root).write(relative, content.to_pybytes())
    return Part(table, relative, rows, content.size, hashlib.sha256(content).hexdigest(), mtime_ns)


def write_family(root: Location, tables: Mapping[str, pa.Table], derive: Derivation) -> list[Part]:
    """Parts that share a name. Traces and their nodes bring their table runs, agent calls and cases."""
    name, nodes = new_name(), tables.get("nodes")
    derived = {} if nodes is None else {"table_runs": table_runs(nodes), "agent_calls": agent_calls(nodes)}
    filled = {table: rows for table, rows in {**tables, **derived}.items() if rows.num_rows}
    # Compressing and waiting for the disk need no interpreter, so the case table is made meanwhile.
    with ThreadPoolExecutor(1) as writer:
        written = writer.map(lambda table: write_part(root, table, filled[table], name), filled)
        content = derive.build(tables["traces"], tables["nodes"]) if "traces" in filled else None
        parts = list(written)
    if traces := next((part for part in parts if part.table == "traces"), None):
        cases = _write_file(root, "cases", name, content, traces.rows)
        described = {"min_time": traces.min_time, "max_time": traces.max_time, "models": traces.models}
        parts.append(msgspec.structs.replace(cases, version=derive.version, **described))
    return parts


def _models(rows: pa.Table) -> tuple[tuple[str, str | None], ...]:
    if "model_hash" not in rows.column_names:
        return ()
    if "node_id" in rows.column_names:
        rows = rows.select(["model_id", "model_hash"]).filter(pc.equal(rows["node_id"], 0))
    versions = rows.group_by(["model_id", "model_hash"], use_threads=False).aggregate([])
    return tuple(zip(versions["model_id"].to_pylist(), versions["model_hash"].to_pylist(), strict=True))


def read_part(root: Location, part: Part, columns: list[str] | None = None) -> pa.Table:
    return _read_file(local_paths(root, [part])[0], columns)


def _read_file(path: Path, columns: list[str] | None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns)


def read_parts(root: Location, table: str, parts: Iterable[Part], columns: list[str] | None = None) -> pa.Table:
    nothing = TABLES[table].schema.empty_table()
    nothing = nothing.select(columns) if columns else nothing
    tables = (_read_file(path, columns).cast(nothing.schema) for path in local_paths(root, parts))
    return pa.concat_tables([nothing, *tables])


def families(parts: Iterable[Part], table: str) -> list[list[Part]]:
    """Each part of `table`, followed by the parts of its dependent rows."""
    by_name = {(part.table, part.name): part for part in parts}
    members = (table, *DEPENDENTS.get(table, ()))
    names = [name for kind, name in by_name if kind == table]
    return [[by_name[member, name] for member in members if (member, name) in by_name] for name in names]


def copy_rows(
    source: Location, target: Location, family: list[Part], keep: npt.NDArray[np.bool_], derive: Derivation
) -> list[Part]:
    """New parts with only the chosen rows of a family's first part, and the nodes of those where they are traces.

    What is derived from them is derived again, so that nothing of the other rows remains, not even a key's name.
    """
    kept = {}
    for part in family[:2] if keep.any() else ():
        rows = read_part(source, part)
        mask = keep[np.cumsum(rows["node_id"].to_numpy() == 0) - 1] if part.table == "nodes" else keep
        kept[part.table] = rows.filter(mask)
    return write_family(target, kept, derive)


def damage(root: Location, parts: Iterable[Part], *, thorough: bool = False) -> dict[Part, str | None]:
    """What is wrong with each part, if anything. Unless `thorough`, a file that nobody has touched is not read."""
    parts = list(parts)
    return dict(zip(parts, storage_at(root).damage(parts, thorough=thorough), strict=True))


def require_sound(root: Location, parts: Iterable[Part], *, thorough: bool = False) -> None:
    found = damage(root, parts, thorough=thorough)
    if faults := [f"{root}/{part.path} {fault}" for part, fault in found.items() if fault]:
        raise damaged_parts(faults)
