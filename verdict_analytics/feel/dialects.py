"""The two dialects of FEEL. Every difference between them is a field of `Dialect`, or a built-in's declaration."""

from dataclasses import dataclass

from verdict_analytics.errors import VerdictAnalyticsError


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Dialect:
    """There are two instances, `VERDICT` and `DMN`, so compare them with `is`."""

    name: str

    def __repr__(self) -> str:
        return f"<Dialect {self.name}>"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return dialect_named, (self.name,)


VERDICT = Dialect("verdict")
DMN = Dialect("dmn")


def dialect_named(name: str | Dialect) -> Dialect:
    """The dialect that a user names, in any letter case."""
    if isinstance(name, Dialect):
        return name
    for dialect in (VERDICT, DMN):
        if isinstance(name, str) and name.strip().lower() == dialect.name:
            return dialect
    raise VerdictAnalyticsError(
        f"Unknown dialect {name!r}. Use 'verdict', which answers as Verdict does, or 'dmn', which follows the "
        "DMN specification."
    )
