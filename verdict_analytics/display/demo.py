"""The demo's files, for notebooks that run from a checkout or from an installed wheel."""

from pathlib import Path

from verdict_analytics.paths import shipped


def demo_data() -> Path:
    """The folder of synthetic demo data: three months of a lender's decisions.

    Returns:
        The folder. Ingest its `models`, `traces` and `treeship`, and replay its `candidates`.

    Example:
        >>> [path.name for path in (va.demo_data() / "candidates").iterdir()]
        ['working_capital-1.2.dmn']
    """
    return shipped("data")
