"""Writing, reading and checking single Parquet parts."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.schemas import DEPENDENTS, INT, TABLES, TIME
from verdict_analytics.store.table_runs import table_runs

_ROW_GROUP = 150_000
# Nearly every value of these differs, so a dictionary would only cost time.
_UNIQUE = {
    "inputs", "agent_prompt", "agent_session_ref", "prompt_digest", "statement", "duration_ns", "id_prefix",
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


def write_part(root: Path, table: str, rows: pa.Table, name: str | None = None) -> Part:
    """Write a part under `root`, which is a staging folder laid out like an archive."""
    spec = TABLES[table]
    rows = rows.cast(spec.schema)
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
    )
    span = pc.min_max(rows[spec.time].cast(INT)).as_py() if spec.time and not rows[spec.time].null_count else {}
    part = _write_file(root, table, name or new_name(), buffer.getvalue(), rows.num_rows)
    return msgspec.structs.replace(part, min_time=span.get("min"), max_time=span.get("max"), models=_models(rows))


def _write_file(root: Path, table: str, name: str, content: pa.Buffer, rows: int) -> Part:
    relative = f"parts/{table}/{name}"
    path = root / relative
    # Never the staging folder itself: a task that outlives its coordinator must not bring that back.
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Part(table, relative, rows, content.size, hashlib.sha256(content).hexdigest(), path.stat().st_mtime_ns)


def write_family(root: Path, tables: Mapping[str, pa.Table], derive: Derivation) -> list[Part]:
    """Parts that share a name. Traces and their nodes bring their counts of table runs, and their cases."""
    name, counts = new_name(), {"table_runs": table_runs(tables["nodes"])} if "nodes" in tables else {}
    parts = [write_part(root, table, rows, name) for table, rows in {**tables, **counts}.items() if rows.num_rows]
    if traces := next((part for part in parts if part.table == "traces"), None):
        cases = _write_file(root, "cases", name, derive.build(tables["traces"], tables["nodes"]), traces.rows)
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


def read_part(root: Path, part: Part, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(root / part.path) as file:
        return file.read(columns)


def read_parts(root: Path, table: str, parts: Iterable[Part], columns: list[str] | None = None) -> pa.Table:
    nothing = TABLES[table].schema.empty_table()
    nothing = nothing.select(columns) if columns else nothing
    return pa.concat_tables([nothing, *(read_part(root, part, columns).cast(nothing.schema) for part in parts)])


def families(parts: Iterable[Part], table: str) -> list[list[Part]]:
    """Each part of `table`, followed by the parts of its dependent rows."""
    by_name = {(part.table, part.name): part for part in parts}
    members = (table, *DEPENDENTS.get(table, ()))
    names = [name for kind, name in by_name if kind == table]
    return [[by_name[member, name] for member in members if (member, name) in by_name] for name in names]


def copy_rows(
    source: Path, target: Path, family: list[Part], keep: npt.NDArray[np.bool_], derive: Derivation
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


def damage(root: Path, part: Part, *, thorough: bool = False) -> str | None:
    """What is wrong with a part, if anything. Unless `thorough`, a file that nobody has touched is not read."""
    path = root / part.path
    try:
        found = path.stat()
        if found.st_size != part.bytes:
            return f"is damaged: {found.st_size:,} bytes, not {part.bytes:,}"
        if thorough:
            digest = _digest(path)
        elif found.st_mtime_ns != part.mtime_ns:
            digest = _remembered_digest(path, found.st_mtime_ns, found.st_ctime_ns)
        else:
            return None
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return None if digest == part.sha256 else "is damaged: its checksum is not the manifest's"


def require_sound(root: Path, parts: Iterable[Part], *, thorough: bool = False) -> None:
    faults = [f"{root / part.path} {fault}" for part in parts if (fault := damage(root, part, thorough=thorough))]
    if faults:
        more = f", and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise VerdictAnalyticsError(
            f"The archive's part {'; '.join(faults[:5])}{more}. No answer is given without it. Restore it from a "
            "backup, or ingest the source files into a new archive."
        )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=100_000)
def _remembered_digest(path: Path, *_stamps: int) -> str:
    """Every part of a copied archive has a new modification time; it is checked once per process."""
    return _digest(path)
