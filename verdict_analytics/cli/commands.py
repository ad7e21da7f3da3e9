"""The Typer application, and the one way in which a function becomes a command of it."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from verdict_analytics.cli import options
from verdict_analytics.cli.output import print_frame

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Task(StrEnum):
    """The headings of `--help`, in the order in which it shows them."""

    START = "Get data in"
    LOOK_UP = "Count and look up"
    EXPLAIN = "Explain outcomes"
    CHANGE = "Sign off a model change"
    TUNE = "Tune rules and thresholds"
    BILL = "Explain the LLM bill"
    AUDIT = "Audit"
    GATE = "Check every night, or in CI"
    UPKEEP = "Maintain an archive"


class _PlainHelpFlag:
    """Typer would list `--help <bool>`, as if the flag took a value."""

    def get_help_option(self, ctx: Any) -> Any:
        flag = super().get_help_option(ctx)  # type: ignore[misc]
        flag.metavar = ""
        return flag


class _Group(_PlainHelpFlag, TyperGroup):
    pass


class _Command(_PlainHelpFlag, TyperCommand):
    pass


app = typer.Typer(
    cls=_Group,
    name="verdict-analytics",
    help="Query, replay and explain archives of Verdict decision traces and Treeship statements. "
    "Start with `demo`, or `ingest` your own traces.",
    epilog="Exit codes: 0 success, 1 an error, 2 bad usage, 3 a check that failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"verdict-analytics {version('verdict-analytics')}")
        raise typer.Exit


@app.callback()
def _common_flags(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


# Each shared flag's declaration and default, under the name of the Python argument that it fills.
_FILTERS = {
    "model_id": (options.ModelId, None),
    "model_hash": (options.ModelHash, None),
    "since": (options.Since, None),
    "until": (options.Until, None),
    "condition": (options.Where, None),
}
_SETTINGS = {"prices": (options.Prices, None), "tz": (options.Zone, "UTC")}
_FORMAT = {"format": (options.FormatFlag, options.Format.table)}


def command(task: Task, *, priced: bool = False, free_text: bool = False) -> Callable[[_Function], _Function]:
    """Make a function a command, named after it with hyphens for underscores. Its signature chooses the shared flags.

    - A first parameter named `view` becomes ARCHIVE, the filters and `--tz`, and receives the filtered archive.
    - A first parameter named `archive` becomes ARCHIVE alone, and receives the whole archive.
    - A function that is declared to return a frame gets `--format`, and the frame is printed.

    `priced` adds `--prices`. `free_text` lets an argument start with a minus sign, as SQL and negative numbers do.
    """

    def register(function: _Function) -> _Function:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())
        first = own[0].name if own else None
        takes_archive, gives_frame = first in ("view", "archive"), signature.return_annotation == "pl.DataFrame"
        shared: dict[str, Any] = _FILTERS | _SETTINGS if first == "view" else {}
        if not priced:
            shared.pop("prices", None)

        @wraps(function)
        def run(**given: Any) -> None:
            format = given.pop("format") if gives_frame else None
            leading = [open_archive(given.pop("path"), **{n: given.pop(n) for n in shared})] if takes_archive else []
            answer = function(*leading, **given)
            if format is not None:
                print_frame(answer, format)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        if takes_archive:
            own[0] = inspect.Parameter("path", kind, annotation=options.ArchivePath)
        for name, (flag, default) in (shared | _FORMAT if gives_frame else shared).items():
            own.append(inspect.Parameter(name, kind, annotation=flag, default=default))
        run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        settings = {"ignore_unknown_options": free_text}
        app.command(cls=_Command, rich_help_panel=task.value, context_settings=settings)(run)
        app.registered_commands.sort(key=lambda each: list(Task).index(Task(str(each.rich_help_panel))))
        return function

    return register


def open_archive(path: str, *, prices: Any = None, tz: str = "UTC", **filters: Any) -> "Archive":
    # Imported here, so that --help does not wait for DuckDB.
    from verdict_analytics.archive import Archive

    return Archive(path, prices=prices, tz=tz).where(**filters)


def shapes_tables(context: typer.Context) -> bool:
    """Whether the command was given a filter, a price file or a time zone."""
    return any(context.params.get(name, default) != default for name, (_, default) in (_FILTERS | _SETTINGS).items())
