"""A model's requirements graph as SVG, from its inputs on the left to its results on the right."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean
from typing import Any

from markupsafe import Markup

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.models import about_version, others_note, versions
from verdict_analytics.display.trace.nodes import KINDS
from verdict_analytics.errors import counted
from verdict_analytics.model import elements as el
from verdict_analytics.model.graph import Graph
from verdict_analytics.store.source import Source

_FLAGS = {
    "failed": "failed",
    "fallbacks": "fell back",
    "defaulted": "table default used",
    "unmatched": "no rule matched",
}
_WIDTH, _ACROSS, _DOWN, _LINE = 160, 40, 14, 15
_MAX_ELEMENTS = 150


@dataclass(eq=False)
class Box:
    """An element; with no title, a gap that lets a long edge pass a column."""

    column: int
    title: str = ""
    style: str = ""
    lines: list[tuple[str, str]] = field(default_factory=list)  # text and style
    neighbours: list["Box"] = field(default_factory=list)
    y: float = 0  # of its middle
    width = _WIDTH

    @property
    def x(self) -> int:
        return 2 + self.column * (_WIDTH + _ACROSS)

    @property
    def height(self) -> int:
        return 14 + _LINE * len(self.lines) if self.title else 0


def graph(model: el.Model, traffic: Mapping[str, Mapping[str, int]] | None = None) -> Markup:
    """`traffic` has the rows of the "traffic" query by decision id."""
    resolved = Graph(model)
    elements = [each for each in resolved.by_id.values() if isinstance(each, el.Owner | el.InputData)]
    if not elements or len(elements) > _MAX_ELEMENTS:
        text = f"The model has {len(elements):,} elements. A graph is drawn for 1 to {_MAX_ELEMENTS}."
        return render("parts", "empty", text)
    boxes = {each.id: _box(each, resolved.depth(each), traffic) for each in elements}
    links = [(needed, each.id) for each in elements for needed in resolved.requires[each.id] if needed in boxes]
    for each in elements:  # whatever requires nothing stands just before its first user
        if not resolved.requires[each.id] and (users := [boxes[to].column for start, to in links if start == each.id]):
            boxes[each.id].column = min(users) - 1
    gaps: dict[tuple[str, int], Box] = {}
    routes = []
    for start, to in links:
        between = range(boxes[start].column + 1, boxes[to].column)
        routes.append([boxes[start], *(gaps.setdefault((start, c), Box(c)) for c in between), boxes[to]])
    for left, right in {pair: None for route in routes for pair in pairwise(route)}:
        left.neighbours.append(right)
        right.neighbours.append(left)
    height = _arrange([*boxes.values(), *gaps.values()])
    busiest = max((row["runs"] for row in (traffic or {}).values()), default=0)
    edges = []
    for (start, to), route in zip(links, routes, strict=True):
        runs = (traffic or {}).get(to, {}).get("runs", 0)
        edges.append((_path(route), 1 + 2.5 * runs / (busiest or 1), isinstance(resolved.by_id[start], el.Bkm)))
    width = max(box.x for box in boxes.values()) + _WIDTH + 2
    return render("model", "graph", width, height, list(boxes.values()), edges, _LINE, traffic is not None)


def _box(element: el.Element, column: int, traffic: Mapping[str, Mapping[str, int]] | None) -> Box:
    lines = [(formats.label(element.title, 21), "name")]
    if not isinstance(element, el.Owner):
        return Box(column, element.title, "input", lines)
    is_bkm = isinstance(element, el.Bkm)
    kind = "BKM" if is_bkm else KINDS.get(element.kind, element.kind)
    style = "knowledge" if is_bkm else "agent" if kind == "agent" else ""
    if traffic is None:
        return Box(column, element.title, style, [*lines, (kind, "sub")])
    if not (row := traffic.get(element.id)):
        return Box(column, element.title, f"{style} idle", [*lines, (f"{kind} · no run recorded", "sub")])
    lines.append((f"{kind} · {counted(row['runs'], 'run')}", "sub"))
    lines += [(f"{formats.percent(row[key] / row['runs'])} {text}", "flag") for key, text in _FLAGS.items() if row[key]]
    return Box(column, element.title, style, lines)


def _arrange(boxes: list[Box]) -> int:
    """Order each column by where its neighbours are, which untangles most edges. Gives the height."""
    columns = [[box for box in boxes if box.column == index] for index in sorted({box.column for box in boxes})]
    height = max(sum(box.height + _DOWN for box in column) for column in columns)
    for sweep in range(8):
        for column in columns[:: -1 if sweep % 2 else 1]:
            if sweep:
                column.sort(key=lambda box: mean([other.y for other in box.neighbours] or [box.y]))
            spare = (height - sum(box.height for box in column)) / len(column)
            top = spare / 2
            for box in column:
                box.y, top = top + box.height / 2, top + box.height + spare
    return height


def _path(route: list[Box]) -> str:
    steps = [f"M{route[0].x + _WIDTH},{route[0].y:.0f}"]
    for left, right in pairwise(route):
        middle, end = right.x - _ACROSS // 2, right.x - 8 if right.title else right.x
        steps.append(f"C{middle},{left.y:.0f} {middle - 4},{right.y:.0f} {end},{right.y:.0f}")
        steps.append("" if right.title else f"h{_WIDTH}")
    return "".join(steps)


def traffic_graph(snapshot: Snapshot, version: dict[str, Any]) -> Markup:
    model = snapshot.model(version["model_hash"])
    if model is None:
        return render("parts", "empty", "This version is not in the archive, so it has no graph. Ingest its file.")
    rows = snapshot.query("traffic").filter(model_hash=model.hash)
    return graph(model, {row["decision_id"]: row for row in rows.iter_rows(named=True)})


def graph_view(source: Source) -> Markup:
    with collected() as notes, Snapshot.open(source) as snapshot:
        found = versions(snapshot)
        if not found:
            return render("parts", "empty", "There are no traces here, and so no traffic to show.")
        snapshot.warn_of_gaps()
        drawn = traffic_graph(snapshot, found[0])
    notes += others_note(found, found[0])
    return render("parts", "card", "Requirements and traffic", about_version(found[0]), [drawn], notes)
