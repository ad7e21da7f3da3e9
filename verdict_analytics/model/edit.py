"""Replace one FEEL text or take out one rule in a model's document, leaving every other byte as it was."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from xml.parsers import expat
from xml.sax.saxutils import escape

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.model import elements as el
from verdict_analytics.model import json_text
from verdict_analytics.model.dmn import markup_start
from verdict_analytics.model.read import read_model
from verdict_analytics.model.walk import Slots, owners, walk

_START_TAG = re.compile(rb"""<([^\s/>]+)(?:"[^"]*"|'[^']*'|[^>"'])*>""")
_XML_TAGS = {"when": "inputEntry", "then": "outputEntry", "default_value": "defaultOutputEntry"}


@dataclass(frozen=True, slots=True)
class Cell:
    """A FEEL text that can be replaced: a rule's cell, a table default or a literal expression."""

    owner: el.Owner = field(repr=False)
    path: Slots  # where the table or literal sits in the owner's logic; () for the logic itself
    rule: el.Rule | None
    column: str  # its key; "" for a literal expression
    text: str
    role: Literal["when", "then", "default_value", "text"]
    index: int  # of the column, among the inputs or among the outputs
    at: el.Place = field(repr=False)  # of the rule, the output column or the literal
    aliases: tuple[str, ...] = field(default=(), repr=False)  # the column's other names


def cells(owner: el.Owner) -> list[Cell]:
    """Every replaceable text in a decision or BKM."""
    found = []
    for path, node in walk(owner.logic):
        if isinstance(node, el.LiteralExpression):
            found.append(Cell(owner, path, None, "", node.text, "text", 0, node.at))
        elif isinstance(node, el.DecisionTable):
            for rule in node.rules:
                for n, i in enumerate(node.inputs):
                    found.append(Cell(owner, path, rule, i.key, rule.when[n], "when", n, rule.at, (i.expression,)))
                for n, o in enumerate(node.outputs):
                    found.append(Cell(owner, path, rule, o.key, rule.then[n], "then", n, rule.at, (o.label,)))
            for n, o in enumerate(node.outputs):
                found.append(Cell(owner, path, None, o.key, o.default, "default_value", n, o.at, (o.label,)))
    return found


def find_cell(
    model: el.Model, decision: str, rule: str | int | None = None, column: str | int | None = None, entry: str = ""
) -> Cell:
    """The one cell that a person means.

    `decision` is a decision's or BKM's id or name. `rule` is an id, a row number or "default". `column` is a label,
    name or expression, or a number from 1 that counts inputs and then outputs. `entry` names a context entry or an
    argument, as "outer/inner" where nested. Whatever is left out must make no difference.
    """
    found = find_cells(model, decision, rule, column, entry)
    if column is None and rule is not None and sum(c.role == "when" for c in found) == 1:
        found = [c for c in found if c.role == "when"]  # a rule's only condition
    if len(found) != 1:
        raise VerdictAnalyticsError(_ambiguity(decision, found))
    return found[0]


def find_cells(
    model: el.Model, decision: str, rule: str | int | None, column: str | int | None, entry: str
) -> list[Cell]:
    """All the cells that fit as much as is given."""
    known = {o.name: o for o in reversed(owners(model))} | {o.id: o for o in reversed(owners(model))}
    if decision not in known:
        raise unknown("decision", decision, filter(None, known))
    found = cells(known[decision])
    if entry:
        found = _narrowed(found, "entry", entry, [("/".join(c.path), *c.path[-1:]) for c in found])
    if rule is not None:
        found = _narrowed(found, "rule", rule, [_rule_names(c) for c in found])
    if column is not None:
        found = _narrowed(found, "column", column, [(c.column, *c.aliases, _number(c)) for c in found])
    return found


def _rule_names(cell: Cell) -> tuple[str | int, ...]:
    if cell.rule:
        return cell.rule.id, cell.rule.position, str(cell.rule.position)
    return ("default",) if cell.role == "default_value" else ()


def _number(cell: Cell) -> int:
    return cell.index + 1 + (len(cell.rule.when) if cell.rule and cell.role == "then" else 0)


def _narrowed(found: list[Cell], what: str, wanted: str | int, names: list[tuple[str | int, ...]]) -> list[Cell]:
    kept = [cell for cell, own in zip(found, names, strict=True) if wanted in own]
    if not kept:
        raise unknown(what, wanted, (str(own[0]) for own in names if own and own[0]))
    return kept


def _ambiguity(decision: str, found: list[Cell]) -> str:
    if not found:
        return f"{decision!r} has no table cell or literal expression to replace. Name another decision."
    choices = {
        "entry": ["/".join(cell.path) for cell in found],
        "rule": [str(name) for cell in found for name in _rule_names(cell)[:1]],
        "column": [cell.column for cell in found],
        "column number": [str(_number(cell)) for cell in found],
    }
    what = next((what for what, names in choices.items() if len(set(names)) > 1), "entry")
    listed = ", ".join(list(dict.fromkeys(choices[what]))[:12])
    return f"That names {len(found)} cells of {decision!r}. Give the {what} too, one of: {listed}."


def replace(model: el.Model, cell: Cell, text: str) -> el.Model:
    """The model with `text` in that cell. Its `source` is the document to save."""
    return replace_all(model, {cell: text})


def replace_all(model: el.Model, texts: Mapping[Cell, str]) -> el.Model:
    """The same for several cells. No edit moves another cell's place, so the document is read only once."""
    source, edit = model.source, _edit_vdj if model.format == "vdj" else _edit_dmn
    for cell, text in texts.items():
        _refuse_control_characters(text)
        source = edit(source, cell, text)
    return read_model(source, model.filename)


def _refuse_control_characters(text: str) -> None:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", text):
        raise VerdictAnalyticsError(f"{text!r} holds a control character. Write it as a FEEL escape, such as \\u0007.")


def without_rule(model: el.Model, rule: el.Rule) -> el.Model:
    """The model with that rule taken out of its table."""
    source = model.source
    if model.format == "vdj":
        head = source[: markup_start(source)]
        document = source[len(head) :].decode()
        start, end = json_text.span(document, rule.at[:-1])
        kept = [document[left:right] for n, left, right in json_text.members(document, start) if n != rule.at[-1]]
        return read_model(head + f"{document[:start]}[{', '.join(kept)}]{document[end:]}".encode(), model.filename)
    span = _span_at(source, rule.at)
    tag = _START_TAG.match(source, span.start)
    assert tag is not None
    end = tag.end() if tag[0].endswith(b"/>") else source.index(b">", span.close) + 1
    return read_model(source[: span.start] + source[end:], model.filename)


def _edit_vdj(source: bytes, cell: Cell, text: str) -> bytes:
    head = source[: markup_start(source)]
    document = source[len(head) :].decode()
    start, end = json_text.span(document, cell.at)
    if document[start:end] == "null":  # which reads as an empty object
        document = document[:start] + "{}" + document[end:]
    fields = {str(key).lower(): (left, right) for key, left, right in json_text.members(document, start)}
    value = json.dumps(text, ensure_ascii=False)
    present = cell.role in fields
    start, end = fields.get(cell.role, (start + 1, start + 1))
    if cell.rule:
        items = list(json_text.members(document, start)) if present and document[start] == "[" else []
        if cell.index < len(items):
            _, start, end = items[cell.index]
        else:  # the rule is short of cells
            value = json.dumps([*getattr(cell.rule, cell.role)[: cell.index], text], ensure_ascii=False)
    if not present:
        value = f'"{cell.role}": {value}{", " if fields else ""}'
    return head + (document[:start] + value + document[end:]).encode()


@dataclass
class _Span:
    """An XML element's bytes: its start tag is at `start`, and its end tag, if it has one, at `close`."""

    tag: str
    start: int
    close: int = 0
    children: list["_Span"] = field(default_factory=list)

    def all(self, tag: str) -> list["_Span"]:
        return [child for child in self.children if child.tag.rpartition(":")[2] == tag]


def _spans(source: bytes) -> _Span:
    """Expat, because lxml gives no byte offsets and writes a document back in a layout of its own."""
    offset, stack = markup_start(source), [_Span("", 0)]
    parser = expat.ParserCreate("utf-8")

    def opened(tag: str, _: object) -> None:
        stack[-1].children.append(span := _Span(tag, offset + parser.CurrentByteIndex))
        stack.append(span)

    def closed(_: str) -> None:
        stack.pop().close = offset + parser.CurrentByteIndex

    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.Parse(source[offset:], True)
    return stack[0].children[0]


def _span_at(source: bytes, place: el.Place) -> _Span:
    span = _spans(source)
    for step in place:
        span = span.children[int(step)]
    return span


def _edit_dmn(source: bytes, cell: Cell, text: str) -> bytes:
    holder = _span_at(source, cell.at)
    prefix = holder.tag[: holder.tag.find(":") + 1]

    def element(tag: str, content: str) -> str:
        return f"<{prefix}{tag}>{content}</{prefix}{tag}>"

    if cell.role != "text":
        tag, index = _XML_TAGS[cell.role], cell.index if cell.rule else 0
        present = holder.all(tag)
        if index >= len(present):
            texts = [""] * (index - len(present)) + [escape(text)]
            return _write(source, holder, "".join(element(tag, element("text", t)) for t in texts), append=True)
        holder = present[index]
    if existing := holder.all("text"):
        return _write(source, existing[0], escape(text), append=False)
    return _write(source, holder, element("text", escape(text)), append=bool(holder.children))


def _write(source: bytes, span: _Span, content: str, append: bool) -> bytes:
    tag = _START_TAG.match(source, span.start)
    assert tag is not None
    if tag[0].endswith(b"/>"):
        return source[: tag.end() - 2] + b">" + content.encode() + b"</" + tag[1] + b">" + source[tag.end() :]
    return source[: span.close if append else tag.end()] + content.encode() + source[span.close :]
