"""The user's own table of inputs, as JSON text by trace id."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path as FilePath

import polars as pl

from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.convert import value_text
from verdict_analytics.engine.columnar.documents import Path
from verdict_analytics.engine.columnar.spelling import json_text
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import sources
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.feel import syntax
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import parse_temporal
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.replay.inputs.keyed import by_trace
from verdict_analytics.store.session import Session
from verdict_analytics.user_files import spellings
from verdict_analytics.user_files.keys import ID_COLUMNS, first_row
from verdict_analytics.user_files.table import UserTable

Columns = dict[Path, pl.Series]  # by an element's name and then fields; null in the rows that the table lacks

_NUMBER = re.compile(spellings.PLAIN_NUMBER)
_WRITTEN_NUMBER = re.compile(spellings.WRITTEN_NUMBER)
_GROUPED_NUMBER = re.compile(r"-?\d+,\d+|-?\d{1,3}(?:[,. '\u00a0\u202f]\d{3})+(?:[,.]\d+)|-?\d{1,3}(?:,\d{3})+")
_WRITTEN_DATE = re.compile(spellings.WRITTEN_DATE)
_ON_THE_CLOCK = ("date", "time", "date and time")
# What `cases` and a request to Nexus have beside the inputs.
_TRACE_COLUMNS = ("started_at", "model_id", "model_hash", "version", "entry", "decision", "service", "mode", "error")


@dataclass(frozen=True)
class Supplement:
    table: pl.DataFrame | FilePath  # trace_id, then a column for each path
    paths: tuple[Path, ...]

    def scan(self) -> pl.LazyFrame:
        return self.table.lazy() if isinstance(self.table, pl.DataFrame) else pl.scan_parquet(self.table, glob=False)

    def columns(self, trace_ids: pl.Series) -> Columns:
        table = self.scan()
        joined = trace_ids.to_frame().lazy().join(table, on="trace_id", how="left", maintain_order="left").collect()
        return dict(zip(self.paths, joined.drop("trace_id").rechunk(), strict=True))


def read_supplement(session: Session, inputs: object, programs: Sequence[Program]) -> Supplement:
    """`programs` are all that may read it, the candidate first."""
    models, mentioned = [program.model for program in programs], _fields_read(programs)
    table = by_trace(session, inputs, "inputs")
    if isinstance(table.frame.schema.get("inputs"), pl.Struct) and not _place(
        "inputs", [(m, d) for m in models for d in m.inputs]
    ):
        table = replace(table, frame=table.frame.unnest("inputs"))
    elements = [(model, element) for model in models for element in (*model.inputs, *model.decisions)]
    texts, unused = {}, []
    for column in table.frame.drop(ID_COLUMNS, strict=False):
        if found := _place(column.name, elements, mentioned):
            model, element, fields = found
            if (element.binding, *fields) in texts:
                raise VerdictAnalyticsError(f"`inputs` has two columns for {column.name}. Remove one.")
            declared = base_type(el.AnswerType(_declared(model, element, fields).type_ref))
            texts[element.binding, *fields] = _texts(table, column, declared)
        elif column.name not in _TRACE_COLUMNS:
            unused.append(column.name)
    names = [data.binding for data in models[0].inputs]
    if not texts:
        example = unknown("input", next(iter(unused), ""), names)
        raise VerdictAnalyticsError(f"No column of `inputs` names an input, or a field like Loan.amount. {example}")
    if unused:
        warn(f"Left out: {counted(len(unused), 'column')} of `inputs` naming no input: {', '.join(unused[:8])}.")
    frame = pl.DataFrame(
        {"trace_id": table.frame["trace_id"]} | {str(n): each for n, each in enumerate(texts.values())}
    )
    # A row with nothing in it does not say that every input was null.
    frame = frame.filter(pl.any_horizontal(pl.exclude("trace_id") != "null"))
    return Supplement(frame, tuple(texts))


def _fields_read(programs: Sequence[Program]) -> list[str]:
    trees = {
        program.parsed.tree(source)
        for program in programs
        for owner in owners(program.model)
        for _, node in walk(owner.logic)
        for source in sources(node)
        if "." in source.text
    }
    return sorted({node.key for tree in trees if tree for node in syntax.walk(tree) if isinstance(node, syntax.Path)})


def _place(
    name: str, elements: list[tuple[el.Model, el.Element]], mentioned: Sequence[str] = ()
) -> tuple[el.Model, el.Element, Path] | None:
    """The element and fields that a column names. Letter case matters only where it tells two apart."""
    for fold in (str, str.casefold):
        for model, element in elements:
            for spelling in filter(None, (element.binding, element.name, element.id)):
                if fold(name) == fold(spelling) or fold(name).startswith(fold(spelling) + "."):
                    fields: Path = ()
                    for key in name[len(spelling) :].split(".")[1:]:
                        known = [*declared_fields(model, element, fields), *mentioned]
                        fields += (
                            key if key in known else next((k for k in known if k.casefold() == key.casefold()), key),
                        )
                    return model, element, fields
    return None


def _declared(model: el.Model, element: el.Element, fields: Path) -> el.ItemDefinition:
    named = {item.name: item for item in model.item_definitions}
    item = el.ItemDefinition("", element.type_ref, False, "", ())
    for key in (*fields, None):
        for _ in named:  # bounded, since definitions may go round in a circle
            item = item if item.components or item.is_collection else named.get(item.type_ref, item)
        if key is not None:
            item = next(
                (each for each in item.components if each.name == key), el.ItemDefinition("", "", False, "", ())
            )
    return el.ItemDefinition("", "", True, "", ()) if item.is_collection else item


def declared_fields(model: el.Model, element: el.Element, fields: Path) -> list[str]:
    return [component.name for component in _declared(model, element, fields).components]


def _texts(table: UserTable, column: pl.Series, declared: str | None) -> pl.Series:
    """Each cell as JSON text."""
    if column.dtype.is_numeric() and declared in _ON_THE_CLOCK and (row := first_row(column.is_not_null())) is not None:
        raise table.fault(row, f"{column.name}: {_not_of_type(str(column[row]), declared)}")
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.String).fill_null("null")
    texts, known = [], dict[str, str]()
    for row, value in enumerate(column.to_list()):
        try:
            if isinstance(value, str):
                texts.append(known.get(value) or known.setdefault(value, _read(table, column.name, value, declared)))
            else:
                texts.append(value_text(from_python(value)))
        except (ValueError, FeelError, RecursionError) as error:
            raise table.fault(row, f"{column.name}: {error}") from None
    words = [value for value, text in known.items() if text[0] == '"']
    if column.name in table.untyped_columns and words and any(_NUMBER.fullmatch(text) for text in known.values()):
        if dressed := next(filter(_WRITTEN_NUMBER.fullmatch, words), None):
            raise table.fault(column.index_of(dressed) or 0, f"{column.name}: {_not_of_type(dressed, 'number')}")
        warn(f"The column {column.name} of `inputs` has numbers, and text such as {words[0]!r}, which stays text.")
    return pl.Series(texts, dtype=pl.String)


def _read(table: UserTable, name: str, text: str, declared: str | None) -> str:
    """A cell of text as JSON text. Only a JSON file tells text from an object or a list that is spelt out in it."""
    if table.json_columns is not None:
        return value_text(from_python(json.loads(text) if name in table.json_columns else text))
    if declared != "string" and text.startswith(("{", "[")) and text != "[redacted]":
        try:
            return value_text(from_python(json.loads(text)))
        except json.JSONDecodeError as error:
            if text[:2] in ('{"', "{'", '["', "[{"):
                raise ValueError(f"it is not valid JSON ({error}). Correct it, or give each field a column.") from None
    if table.separator and declared != "string" and (declared or name in table.untyped_columns):
        return _read_untyped(text, declared)
    return json_text(text)


def _read_untyped(text: str, declared: str | None) -> str:
    """A CSV has no types, so its cells are read as the model declares them, or else as they look."""
    if text.casefold() == "null" or (declared in (None, "boolean") and text.casefold() in ("true", "false")):
        return text.casefold()
    if declared in (None, "number") and (_NUMBER.fullmatch(text) or (declared and text.isascii() and text.isdigit())):
        return value_text(from_python(Decimal(text)))
    if declared is None and _GROUPED_NUMBER.fullmatch(text):
        raise ValueError(_not_of_type(text, "number"))
    is_temporal = declared not in ("number", "boolean") and parse_temporal(text) is not None
    if (declared or _WRITTEN_DATE.fullmatch(text)) and not is_temporal:
        raise ValueError(_not_of_type(text, declared or "date"))
    return json_text(text)


def _not_of_type(text: str, wanted: str) -> str:
    if wanted == "number":
        return f"{text!r} is not a plain number. {spellings.HOW_TO_WRITE_NUMBERS}"
    if wanted == "boolean":
        return f"{text!r} is not a boolean. Write true or false."
    return f"{text!r} is not a {wanted} as FEEL writes one, such as 2026-03-05 or P1D."
