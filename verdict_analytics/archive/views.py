"""Methods that draw the archive."""

from verdict_analytics.archive.base import Base


class Views(Base):
    pass
