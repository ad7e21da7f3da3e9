"""Query, replay and explain archives of Verdict decision traces and Treeship statements.

The names below are the whole public surface. Every submodule but `feel` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verdict_analytics import paths, showing
from verdict_analytics.errors import VerdictAnalyticsError, VerdictAnalyticsWarning

if TYPE_CHECKING:
    from verdict_analytics import feel
    from verdict_analytics.archive import Archive
    from verdict_analytics.archive.replays import load_replay
    from verdict_analytics.display.demo import demo_data
    from verdict_analytics.display.outputs.frames import show_table
    from verdict_analytics.loaded import diff_models, load_model

__all__ = [
    "Archive",
    "VerdictAnalyticsError",
    "VerdictAnalyticsWarning",
    "demo_data",
    "diff_models",
    "feel",
    "load_model",
    "load_replay",
    "show_table",
]

# Loaded on first use: an ingest worker should not pay for the evaluator, nor the evaluator for DuckDB.
_HOMES = {
    "Archive": "archive",
    "demo_data": "display.demo",
    "load_model": "loaded",
    "diff_models": "loaded",
    "load_replay": "archive.replays",
    "show_table": "display.outputs.frames",
}


def __getattr__(name: str) -> Any:
    if name == "feel":
        return import_module(f"{__name__}.feel")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _as_html(shown: object) -> str:
    from verdict_analytics.display.reprs import as_html

    return as_html(shown)


def _publish(html: str, text: str) -> None:
    from verdict_analytics.display.outputs.publish import new_key, outputs, publish

    publish(outputs(html, text, new_key()))


def _open_file(given: object) -> Any:
    from verdict_analytics.store.locations import open_source

    return open_source(str(given))


paths.open_file = _open_file
showing.renderer, showing.publisher = _as_html, _publish
