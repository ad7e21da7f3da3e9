"""Going through the records and lines of one file, and staging what they hold."""

from pathlib import PurePath

from verdict_analytics.ingest.files import split, streams
from verdict_analytics.ingest.files.split import Broken, Splitter, TextLine
from verdict_analytics.ingest.sources import marks
from verdict_analytics.ingest.sources.file_kinds import Kind
from verdict_analytics.ingest.sources.formats import MARKERS, Parsed
from verdict_analytics.ingest.sources.record import Found, Rows, Sighting
from verdict_analytics.ingest.staging import Stage
from verdict_analytics.ingest.values import BadRecord, content_id
from verdict_analytics.ingest.wrappers.fragments import Place
from verdict_analytics.ingest.wrappers.unwrap import Unwrapper


class Scanner:
    """With no `stage`, it only follows the file, to learn where a split line ends."""

    def __init__(self, stage: Stage | None, file: str, kind: Kind) -> None:
        self._stage, self._file, self._kind = stage, file, kind
        self._mid_line = False  # the file ends within the line at hand
        self.recognised = False
        self.skipped = 0

    def scan(self, splitter: Splitter[Parsed]) -> None:
        stage, unwrapper = self._stage, Unwrapper(self._keep, self._reject)
        hints = marks.HINTS_IN_TEXT if self._kind == "text" else marks.HINTS
        last_stray_line = strays_in_a_row = 0
        for line, offset, found in splitter:
            if isinstance(found, Sighting) and stage and not unwrapper.open:  # the common case, kept short
                self.recognised = True
                stage.traces.append((found, self._file, line, offset))
                stage.passed(splitter.offset - offset)
                continue
            place = Place(line, offset)
            if isinstance(found, Broken):
                self._mid_line = found.unfinished
                unwrapper.give_up(at_end=False)  # the broken record may have been a piece of an open line
                self._reject(found.reason, place, found.unfinished, is_ours=bool(MARKERS.search(found.start)))
            elif isinstance(found, TextLine):
                self._mid_line = not found.is_whole
                is_stray = not unwrapper.line(found.text, place)
                if is_stray and self._kind == "json":
                    strays_in_a_row = strays_in_a_row + 1 if line == last_stray_line + 1 else 1
                    last_stray_line = line
                    reason = "the line is not JSON. Remove it, or mend it" if found.is_whole else split.UNFINISHED
                    self._reject(reason, place, False, is_ours=bool(MARKERS.search(found.text)))
                    if strays_in_a_row == split.MAX_BROKEN_IN_A_ROW:
                        self._reject(split.TOO_MANY_BROKEN, place, False, is_ours=False)
                        break
                elif is_stray:
                    self.skipped += 1 + (0 if unwrapper.open else splitter.pass_lines_without(hints))
            elif not unwrapper.value(found, place):
                self.skipped += 1 + (0 if unwrapper.open else splitter.pass_lines_without(hints))
            splitter.mid_message = bool(unwrapper.open)
            if stage:
                stage.passed(splitter.offset - offset)
        unwrapper.give_up(at_end=True)

    def _keep(self, found: Found, place: Place) -> None:
        self.recognised |= bool(found)
        self.skipped += not found
        if self._stage is None:
            return
        for item in found:
            if isinstance(item, Sighting):
                self._stage.traces.append((item, self._file, *place))
            elif isinstance(item, BadRecord):
                self._stage.reject(self._file, *place, str(item))
            elif isinstance(item, Rows):
                self._stage.add_all(item)
            else:
                if item.table == "untraced":
                    item.values["file"] = self._file
                    if item.values["reported_at"] is None:  # two such replies can be equal, so their place counts too
                        where = (PurePath(streams.plain_name(self._file)).name, place.offset)
                        item.values["report_id"] = content_id(item.values["report_id"], where)
                self._stage.add(item)

    def _reject(self, reason: str, place: Place, unfinished: bool, *, is_ours: bool = True) -> None:
        self.recognised |= is_ours
        if self._stage:
            self._stage.reject(self._file, *place, reason, unfinished=unfinished or self._mid_line)
