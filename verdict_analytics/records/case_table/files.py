"""One part of the case table, whether it is stored or has to be derived from a part that an earlier release wrote."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.records.case_table.layout import FOOTER_KEY, REPEATED_TEXT, TRACE_COLUMNS, Layout, Section
from verdict_analytics.records.case_table.values import one_array
from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import read_part, require_sound

_REMEMBERED_BYTES = 256 * 2**20
_SECTIONS = msgspec.json.Decoder(list[Section])


class _Footer:
    """What is known of a part without reading its rows. A derived part's bytes are kept with it."""

    def __init__(self, source: Path | pa.Buffer) -> None:
        self.content = None if isinstance(source, Path) else source
        self.metadata = pq.read_metadata(source)
        self.positions = {name: position for position, name in enumerate(self.metadata.schema.names)}
        self.sections = _SECTIONS.decode(self.metadata.metadata[FOOTER_KEY.encode()])
        # A parsed footer takes about ten times its stored size.
        self.bytes: int = 10 * self.metadata.serialized_size + (0 if self.content is None else self.content.size)


# Parts never change, so these hold for as long as the process lives. The key is the checksums of the parts read.
_remembered: dict[tuple[str, ...], _Footer] = {}
_remembering = Lock()


@lru_cache(maxsize=256)
def decoded_layout(text: bytes) -> Layout:
    return msgspec.json.decode(text, type=Layout)


def _read_column(source: Path | pa.Buffer, name: str, coded: bool, footer: _Footer | None) -> pa.Array:
    """Opening a `ParquetFile` takes as long as reading one of its columns, so this uses the reader beneath it."""
    with pa.OSFile(str(source)) if isinstance(source, Path) else pa.BufferReader(source) as file:
        metadata = footer.metadata if footer else pq.read_metadata(file)
        position = footer.positions[name] if footer else metadata.schema.names.index(name)
        reader = pq.ParquetReader()
        reader.open(file, metadata=metadata, read_dictionary=[position] if coded else None)
        return one_array(reader.read_column(position))


class CaseFile:
    def __init__(self, root: Location, family: Sequence[Part]) -> None:
        self.root = root
        self.traces, self.nodes = (next(p for p in family if p.table == table) for table in ("traces", "nodes"))
        self.stored = CASES.stored_in(family)
        self._footer = self._read_footer()
        self.sections = self._footer.sections
        self._source: Path | pa.Buffer | None = None

    @property
    def content(self) -> pa.Buffer | None:
        """The Parquet bytes of a part that is not stored."""
        return self._footer.content

    def column(self, name: str, *, coded: bool = False) -> pa.Array:
        """With `coded`, text comes as a DictionaryArray, as that of a column of repeated text always does."""
        # A bucket's cache can drop a file at any time, so only a folder's path is remembered.
        if self._source is None or not isinstance(self.root, Path):
            self._source = local_paths(self.root, [self.stored])[0] if self.stored else self.content
        try:
            return _read_column(self._source, name, coded or name.startswith(REPEATED_TEXT), self._footer)
        except (OSError, pa.ArrowException):
            require_sound(self.root, [self.stored] if self.stored else [], thorough=True)
            raise

    def trace_column(self, name: str, *, coded: bool = False) -> pa.Array:
        if name in TRACE_COLUMNS:
            return self.column(name, coded=coded)
        return _read_column(local_paths(self.root, [self.traces])[0], name, coded, None)

    def _read_footer(self) -> _Footer:
        parts = [self.stored] if self.stored else [self.traces, self.nodes]
        key = tuple(part.sha256 for part in parts)
        if (footer := _remembered.get(key)) is not None:
            return footer
        try:
            footer = _Footer(local_paths(self.root, parts)[0] if self.stored else self._derived())
        except (OSError, pa.ArrowException, msgspec.DecodeError):
            require_sound(self.root, parts, thorough=True)
            raise
        with _remembering:
            if footer.bytes + sum(each.bytes for each in _remembered.values()) > _REMEMBERED_BYTES:
                _remembered.clear()
            _remembered[key] = footer
        return footer

    def _derived(self) -> pa.Buffer:
        traces = read_part(self.root, self.traces, list(CASES.trace_columns))
        return CASES.build(traces, read_part(self.root, self.nodes, list(CASES.node_columns)))
