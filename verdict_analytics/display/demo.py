"""The demo's files, for notebooks that run from a checkout or from an installed wheel."""

from pathlib import Path

from verdict_analytics.paths import shipped


def demo_data() -> Path:
    """The folder of synthetic demo data. Ingest its `models`, `traces` and `treeship`; replay its `candidates`."""
    return shipped("data")
