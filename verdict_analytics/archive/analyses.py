"""Methods that explain the numbers."""

from verdict_analytics.archive.base import Base


class Analyses(Base):
    pass
