"""A report in the making: sections of blocks, each with its source and with what it left out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.catalogue import By
from verdict_analytics.analysis.snapshot import Snapshot, query_sql
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.privacy import Screen

Finding = tuple[str, str, str]  # a topic, a tone and a text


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


def screen_for(snapshot: Snapshot, hashes: Iterable[str | None]) -> Screen:
    programs = snapshot.programs()
    return Screen(map(programs.get, hashes), snapshot.decision_names()["decision_id"])


class Draft:
    def __init__(self, snapshot: Snapshot, screen: Screen | None) -> None:
        """With no `screen`, input values and prompts are shown."""
        self.snapshot, self.source, self.screen = snapshot, snapshot.source, screen
        self.sections: list[Section] = []
        self.leading: list[Finding] = []  # findings that stand before all the others
        self.findings: list[Finding] = []
        self.caveats: list[str] = []  # of the whole report
        self._warned: set[str] = set()
        self._block = Block()

    @property
    def queries(self) -> dict[str, str]:
        return {k: sql for each in self.sections for block in each.blocks for k, sql in block.queries.items()}

    def section(self, title: str) -> None:
        self.sections.append(Section(title))

    @contextmanager
    def about_one_model(self, hashes: Iterable[str | None], prefix: str) -> Iterator[None]:
        """Values are screened by these versions alone, and each new finding starts with `prefix`."""
        of_all, known = self.screen, [len(self.leading), len(self.findings)]
        self.screen = of_all and screen_for(self.snapshot, hashes)
        yield
        self.screen = of_all
        for findings, start in zip((self.leading, self.findings), known, strict=True):
            findings[start:] = [(topic, tone, prefix + text) for topic, tone, text in findings[start:]]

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
