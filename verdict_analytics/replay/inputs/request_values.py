"""One input of a request, in each row of a batch, with what is unknown of it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from verdict_analytics.engine.columnar.arrays import Mask, no_rows
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.engine.columnar.vectors import Json
from verdict_analytics.engine.once import once
from verdict_analytics.records.redaction import MARKER_JSON
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.gaps import NOT_RECORDED, REDACTED, Gap, rows_of

_MARKER = re.escape(MARKER_JSON)


def is_redacted(values: Documents) -> Mask:
    """The rows whose whole value is the marker of redaction."""
    return values.matching(f"^{_MARKER}$")


def differing(before: Documents, after: Documents) -> Mask:
    """The rows in which the two are not the same to the last digit, or only one has a value."""
    return (before.present | after.present) & ~same_values(before, after, exactly=True)


@dataclass(eq=False)
class RequestValue:
    """An input, or the value that a caller supplied for a decision."""

    name: str
    written: Documents  # with no value where the caller sent none
    unrecorded: Mask
    as_written: bool  # whether the dialect reads its numbers as they are written, and not as their floats
    partial: Mask | None = None  # the rows in which only some fields are known
    known_fields: dict[Path, Mask] = field(default_factory=dict)  # each is known, with all beneath it, in these rows
    complete_objects: dict[Path, Mask] = field(default_factory=dict)  # known fields are all that their type declares
    as_recorded: "RequestValue | None" = None  # without what the user's table added
    _gaps: dict[Path, list[Gap]] = field(default_factory=dict, init=False)

    @once
    def vector(self) -> Json:
        return Json(self.written, as_written=self.as_written)

    def gaps(self, paths: list[Path]) -> list[Gap]:
        """The rows in which these fields cannot be known."""
        for path in paths:
            if path not in self._gaps:
                self._gaps[path] = [gap for gap in self._gaps_at(path) if gap.rows.any()]
        return [gap for path in paths for gap in self._gaps[path]]

    def _gaps_at(self, path: Path) -> list[Gap]:
        found = [Gap(self.unrecorded, NOT_RECORDED, f"{self.name} was not recorded")]
        if self.partial is not None:
            unknown = self.partial & ~self.complete_objects.get(path, no_rows(len(self.partial)))
            for known, rows in self.known_fields.items():
                if path[: len(known)] == known:
                    unknown &= ~rows
            found.append(Gap(unknown, NOT_RECORDED, f"{self.title(path)} was neither recorded nor supplied"))
        for end in range(len(path) + 1):
            values = self.written.at(path[:end])
            hidden = values.holding(_MARKER) if end == len(path) else values.matching(rf"^{_MARKER}$|^\[.*{_MARKER}")
            found.append(Gap(hidden, REDACTED, f"{self.title(path[:end])} was redacted"))
        return found

    def title(self, path: Path) -> str:
        return ".".join((self.name, *path))

    def altered(self, paths: list[Path]) -> Mask:
        """The rows in which these fields are not what the recorded evaluation saw.

        The user's table alters a field only by giving a value to one that the request lacked.
        """
        found = no_rows(len(self.unrecorded))
        if (recorded := self.as_recorded) is not None:
            for path in paths:
                found |= differing(recorded.written.at(path), self.written.at(path))
            found &= ~rows_of(recorded.gaps(paths), len(found))
        return found

    def overrides_of(self, paths: list[Path]) -> Hashable:
        """What tells these fields apart from the same fields under other overrides."""
        return ()
