"""What every group of Archive's methods has to work with."""

from verdict_analytics.store.source import Source


class Base:
    _source: Source
