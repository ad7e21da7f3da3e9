"""Arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def switch(name: str, meaning: str) -> Any:
    """A flag that takes no value. With no metavar, the help would show `<bool>` as if it took one."""
    return typer.Option(name, metavar="", help=meaning)


_FILTERS = "Filters"

ArchivePath = Annotated[str, typer.Argument(metavar="ARCHIVE", help="A folder or an s3:// URL.", show_default=False)]
FormatFlag = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
ModelId = Annotated[
    str | None, typer.Option("--model-id", metavar="ID", help="Only this decision model.", rich_help_panel=_FILTERS)
]
ModelHash = Annotated[
    str | None,
    typer.Option(
        "--model-hash", metavar="HASH", help="Only this version; a prefix is enough.", rich_help_panel=_FILTERS
    ),
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="From this time, or a span ago: 7d.", rich_help_panel=_FILTERS),
]
Until = Annotated[
    str | None, typer.Option("--until", metavar="TIME", help="Before this date or time.", rich_help_panel=_FILTERS)
]
Where = Annotated[
    str | None,
    typer.Option("--where", metavar="SQL", help="Only cases that meet this condition.", rich_help_panel=_FILTERS),
]
Prices = Annotated[Path | None, typer.Option("--prices", metavar="FILE", help="A CSV that overrides list prices.")]
Zone = Annotated[str, typer.Option("--tz", metavar="ZONE", help="The time zone of days, such as Asia/Kolkata.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, not on this machine.")
]

_SIDE = "A month (2026-09), a day, a period (2026-09-01..2026-10-01), a span (7d) or the start of a model hash."
Before = Annotated[str | None, typer.Option("--before", metavar="SIDE", help=f"One side. {_SIDE}")]
After = Annotated[str | None, typer.Option("--after", metavar="SIDE", help="The other side, written the same way.")]
At = Annotated[str | None, typer.Option("--at", metavar="DATE", help="Compare what came before this with the rest.")]
Decision = Annotated[str | None, typer.Argument(metavar="[DECISION]", help="Only this decision: its id or name.")]
