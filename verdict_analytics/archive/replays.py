"""Methods that re-evaluate the archive."""

from verdict_analytics.archive.base import Base


class Replays(Base):
    pass
