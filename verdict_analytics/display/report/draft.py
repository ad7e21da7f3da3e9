"""A report in the making: sections of blocks, each with its source and with what it left out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.catalogue import By
from verdict_analytics.analysis.snapshot import Snapshot, query_sql
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.privacy import Screen


@dataclass
class Block:
    html: Markup = field(default_factory=Markup)
    notes: list[str] = field(default_factory=list)
    queries: dict[str, str] = field(default_factory=dict)  # SQL by name
    call: str = ""  # for a figure that no single query gives


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


class Draft:
    def __init__(self, snapshot: Snapshot, screen: Screen | None) -> None:
        """With no `screen`, input values and prompts are shown."""
        self.snapshot, self.source, self.screen = snapshot, snapshot.source, screen
        self.sections: list[Section] = []
        self.findings: list[tuple[str, str, str]] = []  # topic, tone and text
        self.caveats: list[str] = []  # of the whole report
        self._warned: set[str] = set()
        self._block = Block()

    @property
    def queries(self) -> dict[str, str]:
        return {k: sql for each in self.sections for block in each.blocks for k, sql in block.queries.items()}

    def section(self, title: str) -> None:
        self.sections.append(Section(title))

    @contextmanager
    def block(self, call: str = "", *, topic: str = "") -> Iterator[Block]:
        """A figure of the current section. A warning stands beside the first figure that it concerns."""
        self._block = block = Block(call=call)
        with collected() as notes:
            yield block
        block.notes += [note for note in notes if note not in self._warned]
        self._warned.update(block.notes)
        self.caveats += [f"{topic or self.sections[-1].title}: {note}" for note in block.notes]
        if block.html or block.notes:
            self.sections[-1].blocks.append(block)

    def add(self, title: str, html: Markup, about: str = "") -> None:
        self._block.html += render("parts", "titled", title, html, about)

    def cite(self, name: str, by: By = None) -> None:
        """Name a query as a source of the current figure."""
        key = name + (f" by {by if isinstance(by, str) else ' and '.join(by)}" if by else "")
        self._block.queries[key] = query_sql(name, by)

    def ask(self, name: str, by: By = None) -> pl.DataFrame:
        self.cite(name, by)
        return self.snapshot.query(name, by)
