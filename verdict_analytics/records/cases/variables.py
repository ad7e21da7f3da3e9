"""Which of the names in nodes' inputs are the variables of upstream decisions, and so not part of the request.

It is worked out when asked, because a model can arrive in the archive after its traces.
"""

from collections.abc import Sequence

from verdict_analytics.records.case_table.kinds import Kind, kinds_in
from verdict_analytics.records.case_table.layout import Layout
from verdict_analytics.records.case_table.reader import Piece
from verdict_analytics.records.decision_names import plain
from verdict_analytics.store.parts import read_part
from verdict_analytics.store.session import Session

Variables = dict[str, str]  # the decision id behind each name


def decision_variables(session: Session, pieces: Sequence[Piece]) -> tuple[dict[str | None, Variables], Variables]:
    """The variables of each model version among the pieces, and those that were guessed from values alone."""
    layouts: dict[str | None, dict[int, Layout]] = {}
    for piece in pieces:
        layouts.setdefault(piece.section.model_hash, {})[id(piece.layout)] = piece.layout
    variables, guessed = declared_variables(session, set(layouts)), Variables()
    for model_hash in layouts.keys() - variables.keys():
        by_name, by_values = _inferred(list(layouts[model_hash].values()))
        variables[model_hash] = by_name | by_values
        guessed |= by_values
    return variables, guessed


def declared_variables(session: Session, hashes: set[str | None]) -> dict[str | None, Variables]:
    """The variables of those of these versions whose models are in the archive."""
    parts = [p for p in session.parts("decisions", selected=False) if any(each in hashes for _, each in p.models)]
    columns = ["model_hash", "variable", "decision_id", "element"]
    found: dict[str | None, Variables] = {}
    for row in (row for part in parts for row in read_part(session.source.root, part, columns).to_pylist()):
        if row["element"] == "decision":
            found.setdefault(row["model_hash"], {})[row["variable"]] = row["decision_id"]
    return found


def _inferred(layouts: list[Layout]) -> tuple[Variables, Variables]:
    """Without the model, a variable is a name that only later nodes read, and always with the decision's value.

    Gives those whose names also resemble their decision's, and then the others.
    """
    titles = {key: {plain(key), plain(each.name)} for layout in layouts for key, each in layout.decisions.items()}
    candidates: list[tuple[bool, str, str]] = []
    for name in {name for layout in layouts for name in layout.inputs}:
        stored = [(layout, layout.inputs[name]) for layout in layouts if name in layout.inputs]
        equal = {address[1] for _, each in stored for address in each.equals}
        redacted = any(Kind.REDACTED in kinds_in(each.seen) for _, each in stored)
        for key in equal | {key for key in titles if redacted and plain(name) in titles[key]}:
            having = [each for layout, each in stored if key in layout.decisions]
            if having and all(("output", key) in (*each.equals, *each.not_compared) for each in having):
                candidates.append((plain(name) not in titles[key], key, name))
    found: Variables = {}
    for _, key, name in sorted(candidates):
        if name not in found and key not in found.values():
            found[name] = key
    by_name = {name: key for name, key in found.items() if plain(name) in titles[key]}
    return by_name, {name: key for name, key in found.items() if name not in by_name}
