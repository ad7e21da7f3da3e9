"""Finding the decision that a user named: by its id, by its name, or as a field of its output."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from verdict_analytics.errors import VerdictAnalyticsError, unknown


class DecisionField(NamedTuple):
    decision_id: str
    path: tuple[str, ...] = ()  # keys within its output; none for the whole output

    @property
    def name(self) -> str:
        return ".".join((self.decision_id, *self.path))


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def resolve_decision(text: str, names: Mapping[str, str | None], what: str = "decision") -> DecisionField:
    """The decision that `text` names, among `names`, which gives each decision's name by its id.

    An id wins over a name, and either wins over a spelling that differs in letter case or spacing. The caller checks
    that the output has the field.

    Example:
        >>> resolve_decision("Loan Offer.status", {"offer": "Loan Offer"})
        DecisionField(decision_id='offer', path=('status',))
    """
    words = str(text).split(".")
    for exact in (True, False):
        for end in range(len(words), 0, -1):
            found = _called(".".join(words[:end]), names, exact=exact)
            if len(found) > 1:
                raise VerdictAnalyticsError(f"{text!r} names more than one {what}: {', '.join(found)}. Give its id.")
            if found:
                return DecisionField(found[0], tuple(words[end:]))
    raise unknown(what, text, [*names, *filter(None, names.values())])


def _called(text: str, names: Mapping[str, str | None], *, exact: bool) -> list[str]:
    if exact:
        return [text] if text in names else sorted(each for each, name in names.items() if name == text)
    # A dot is not ignored, or `offer.status` would find a decision called "Offer Status".
    wanted = list(map(plain, text.split(".")))
    spellings = ((each, spelling) for each, name in names.items() for spelling in (each, name) if spelling)
    return sorted({each for each, spelling in spellings if list(map(plain, spelling.split("."))) == wanted})
