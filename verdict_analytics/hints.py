"""The classes that public signatures name but that are slow to import, loaded on first use.

An annotation such as "hints.Chart" lets `typing.get_type_hints` resolve it, while opening an archive still loads no
notebook library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polars import DataFrame as DataFrame

    from verdict_analytics.archive import Archive as Archive
    from verdict_analytics.display.answers.fairness_frame import FairnessFrame as FairnessFrame
    from verdict_analytics.display.answers.policy_frames import OutcomeChangeFrame as OutcomeChangeFrame
    from verdict_analytics.display.answers.policy_frames import ScoreFrame as ScoreFrame
    from verdict_analytics.display.answers.replay_result import ReplayResult as ReplayResult
    from verdict_analytics.display.answers.replay_result import SweepResult as SweepResult
    from verdict_analytics.display.charts.chart import Chart as Chart
    from verdict_analytics.display.html import View as View
    from verdict_analytics.display.trace.stored_trace import Trace as Trace
    from verdict_analytics.display.widgets.explorer import Explorer as Explorer
    from verdict_analytics.display.widgets.replay_explorer import ReplayExplorer as ReplayExplorer
    from verdict_analytics.ingest.run import IngestReport as IngestReport
    from verdict_analytics.loaded.model import ModelSource as ModelSource
    from verdict_analytics.replay.decide.context import Agents as Agents

_HOMES = {
    "Agents": ".replay.decide.context",
    "Archive": ".archive",
    "Chart": ".display.charts.chart",
    "DataFrame": "polars",
    "Explorer": ".display.widgets.explorer",
    "FairnessFrame": ".display.answers.fairness_frame",
    "IngestReport": ".ingest.run",
    "ModelSource": ".loaded.model",
    "OutcomeChangeFrame": ".display.answers.policy_frames",
    "ReplayExplorer": ".display.widgets.replay_explorer",
    "ReplayResult": ".display.answers.replay_result",
    "ScoreFrame": ".display.answers.policy_frames",
    "SweepResult": ".display.answers.replay_result",
    "Trace": ".display.trace.stored_trace",
    "View": ".display.html",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __package__), name)
