"""Arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def switch(name: str, meaning: str) -> Any:
    """A flag that takes no value. With no metavar, the help would show `<bool>` as if it took one."""
    return typer.Option(name, metavar="", help=meaning)


_FILTERS = "Filters"

ArchivePath = Annotated[Path, typer.Argument(metavar="ARCHIVE", help="The archive's folder.", show_default=False)]
FormatFlag = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
ModelId = Annotated[str | None, typer.Option("--model-id", help="Only this decision model.", rich_help_panel=_FILTERS)]
ModelHash = Annotated[
    str | None, typer.Option("--model-hash", help="Only this version; a prefix is enough.", rich_help_panel=_FILTERS)
]
Since = Annotated[str | None, typer.Option("--since", help="From this date or time on.", rich_help_panel=_FILTERS)]
Until = Annotated[str | None, typer.Option("--until", help="Before this date or time.", rich_help_panel=_FILTERS)]
Prices = Annotated[Path | None, typer.Option("--prices", metavar="FILE", help="A CSV that overrides list prices.")]
Zone = Annotated[str, typer.Option("--tz", metavar="ZONE", help="The time zone of days, such as Asia/Kolkata.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, not on this machine.")
]


def open_archive(
    path: Path,
    *,
    prices: Path | None = None,
    tz: str = "UTC",
    model_id: str | None = None,
    model_hash: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> "Archive":
    # Imported here, so that --help does not wait for DuckDB.
    from verdict_analytics.archive import Archive

    archive = Archive(path, prices=prices, tz=tz)
    return archive.where(model_id=model_id, model_hash=model_hash, since=since, until=until)
