"""The `verify` command."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, switch
from verdict_analytics.cli.output import print_frame, print_record
from verdict_analytics.errors import counted, warn

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive

_SIGNATURES = ("valid", "invalid", "unknown_key", "unsigned")
_SHOWN = 50


@command(Task.AUDIT)
def verify(
    archive: "Archive",
    keys: Annotated[
        list[Path] | None,
        typer.Option("--keys", metavar="FILE", help="A Treeship key export or trust_roots.json; repeatable."),
    ] = None,
    strict: Annotated[bool, switch("--strict", "Also fail on an unknown key or no signature.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Check files against the manifest, and signatures against the keys given. Exit 3 on damage or a bad signature."""
    import polars as pl

    checked = archive.verify(keys or ())
    counts = Counter(checked.select("kind", "status").rows())
    files = checked.filter(kind="file")
    unread = files.filter(status="damaged")["id"].str.starts_with("parts/artifact_copies/").any()
    others = checked.filter(~pl.col("kind").is_in(["file", "decision"]))["status"]
    signatures = {status: counts["decision", status] for status in _SIGNATURES}
    signatures |= {f"other_{status}": int((others == status).sum()) for status in (*_SIGNATURES, "unchecked")}
    summary: dict[str, object] = {"files": len(files), "damaged_files": counts["file", "damaged"]}
    summary |= dict.fromkeys(signatures) if unread else signatures

    doubtful = ["unknown_key", "unsigned"]
    problems = checked.filter(pl.col("status").is_in(["damaged", "invalid", *doubtful * strict]))
    print_record(summary | ({"problems": problems.to_dicts()} if format is Format.json else {}), format)
    if format is Format.table and len(problems):
        print()
        print_frame(problems.head(_SHOWN), format)
        if len(problems) > _SHOWN:
            print(f"and {len(problems) - _SHOWN:,} more, which --format json lists")
    if keys and not strict and len(unproven := checked.filter(pl.col("status").is_in(doubtful))):
        ids = ", ".join(unproven["key_id"].drop_nulls().unique().sort().head(5))
        warn(
            f"Not verified: {counted(len(unproven), 'statement')} with no signature, or one by a key that was not given"
            f"{f' ({ids})' if ids else ''}. With --strict that fails the check."
        )
    if len(problems):
        raise typer.Exit(3)
