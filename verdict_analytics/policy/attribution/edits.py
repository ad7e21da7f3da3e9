"""Splits the difference between two ways to decide into edits, each of which can be made without the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations

from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import sources
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import Change, describe
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.policy.attribution.mixing import DOCUMENT, Counterparts, Pair
from verdict_analytics.replay.inputs.versions import versions
from verdict_analytics.replay.run.batch import Variant

_LISTED_CHANGES = 6
# Changes after which an element is named or called differently, so that all its readers must change with it.
_OF_THE_INTERFACE = ("name", "parameters", "input_data", "input_decisions", "output_decisions")
_OF_A_FIELD = ("output_column", "entry")


@dataclass(frozen=True)
class Edit:
    """All the changes within one decision or BKM, or within several that cannot be separated; or one setting."""

    id: str
    title: str  # the names of what it changes
    text: str  # the changes themselves
    elements: frozenset[str] = frozenset()  # the keys of its `Pair`s; none for a setting


class Edits:
    """The edits that lead from `old` to `new`. `old` is None where the archive lacks the recorded model."""

    def __init__(self, old: Variant | None, new: Variant) -> None:
        self._old, self._new = old, new
        self._counterparts = Counterparts(old.program, new.program) if old else None
        self._mixes: dict[frozenset[int], Variant] = {}

    @cached_property
    def all(self) -> list[Edit]:
        old, new = self._old, self._new
        if old is None or self._counterparts is None:
            settings = "".join(f"; {edit.text}" for edit in _settings(Variant(Program(new.program.model)), new))
            text = f"every difference from a recorded version that the archive lacks{settings}"
            return [Edit("(unknown)", "Not separable", text)]
        return [*_model_edits(self._counterparts), *_settings(old, new)]

    def mix(self, chosen: frozenset[int]) -> Variant:
        """The way to decide that has only these edits, given as positions in `all`."""
        if chosen not in self._mixes:
            assert self._old is not None and self._counterparts is not None
            made = [self.all[position] for position in chosen]
            settings = {edit.id for edit in made if not edit.elements}
            undone = {key for edit in self.all if edit not in made for key in edit.elements}
            dialect, agents, overrides = (
                self._new if name in settings else self._old for name in ("dialect", "agents", "overrides")
            )
            program = self._new.program
            if undone or dialect.program.dialect != program.dialect:
                program = _program(self._counterparts.without(undone), dialect.program.dialect)
            mix = replace(self._new, program=program, agents=agents.agents, overrides=overrides.overrides)
            self._mixes.setdefault(chosen, mix)  # threads may race here, and must agree on one program
        return self._mixes[chosen]


edits_between = lru_cache(maxsize=4)(Edits)
# After a further edit of one decision, the mixes that leave that decision as it was are the same as before.
_program = lru_cache(maxsize=32)(Program)


def _settings(old: Variant, new: Variant) -> Iterator[Edit]:
    if old.overrides != new.overrides:
        yield Edit("overrides", "Overrides", "; ".join(f"{each.title} = {each.text}" for each in new.overrides))
    if old.program.dialect != new.program.dialect:
        yield Edit("dialect", "Dialect", f"{old.program.dialect.name} -> {new.program.dialect.name}")
    if old.agents != new.agents:
        text = "agents are off" if new.agents == "fallback" else "a function answers the agents' stale questions"
        yield Edit("agents", "Agents", text)


def _model_edits(counterparts: Counterparts) -> Iterator[Edit]:
    changes = _changes_by_element(counterparts)
    group_of = {key: frozenset([key]) for key in changes}
    for first, second in _inseparable(counterparts, changes):
        joined = group_of[first] | group_of[second]
        group_of.update(dict.fromkeys(joined, joined))
    for group in dict.fromkeys(group_of.values()):
        keys = [key for key in changes if key in group]
        pairs = [counterparts.pairs[key] for key in keys if key != DOCUMENT]
        # The edit is named after a decision or BKM that both versions have, which is where a reader will look for it.
        pairs.sort(key=lambda pair: (not isinstance(pair.element, el.Owner), not (pair.old and pair.new)))
        own = [change for key in keys for change in changes[key]]
        texts = [describe(change) if len(keys) == 1 else str(change) for change in own[:_LISTED_CHANGES]]
        if len(own) > _LISTED_CHANGES:
            texts.append(f"and {len(own) - _LISTED_CHANGES:,} more changes")
        title = " + ".join(pair.element.title for pair in pairs) or "The model's settings"
        yield Edit(pairs[0].element.id if pairs else DOCUMENT, title, "; ".join(texts), group)


def _changes_by_element(counterparts: Counterparts) -> dict[str, list[Change]]:
    """Declaring or dropping an input changes nothing by itself, so it is no edit: every mix has that input."""
    old, new = counterparts.old, counterparts.new
    found: dict[str, list[Change]] = {}
    for change in versions(old, new).changes:
        is_removal = change.change == "removed" and change.part == change.element
        if change.element == "model":
            found.setdefault(DOCUMENT, []).append(change)
        elif change.element != "input" or change.change == "edited":
            key = counterparts.key_of_old[change.decision_id] if is_removal else change.decision_id
            found.setdefault(key, []).append(change)
    trees = (tree for owner in owners(new.model) for tree in _trees(new, owner))
    if old.parsed.types != new.parsed.types and any(map(_tests_a_type, trees)):
        retyped = Change(element="model", decision_id="", decision_name="", change="edited", part="declared_types")
        found.setdefault(DOCUMENT, []).append(replace(retyped, before="the old ones", after="the new ones"))
    return found


def _tests_a_type(tree: syntax.Tree) -> bool:
    return any(isinstance(node, syntax.InstanceOf) for node in syntax.walk(tree))


def _inseparable(counterparts: Counterparts, changes: dict[str, list[Change]]) -> Iterator[tuple[str, str]]:
    """Pairs of changed elements of which neither makes sense without the other."""
    changed = {key: counterparts.pairs[key] for key in changes if key != DOCUMENT}
    paths = {key: _paths_read(counterparts, pair) for key, pair in changed.items()}
    for key, pair in changed.items():
        names = {name for element in (pair.old, pair.new) if element for name in (element.name, element.binding)}
        is_other_element = not (pair.old and pair.new) or any(c.part in _OF_THE_INTERFACE for c in changes[key])
        fields = {name for change in changes[key] if change.part in _OF_A_FIELD for name in _fields_moved(change)}
        for other in changed.keys() - {key}:
            if is_other_element:
                is_tied = key in counterparts.requires[other] or any(path[0] in names for path in paths[other])
            else:
                is_tied = any(path[0] in names and fields.intersection(path[1:]) for path in paths[other])
            if is_tied:
                yield key, other
    rewired = [key for key in changed if any(change.part == "requirements" for change in changes[key])]
    upstream = {key: counterparts.upstream(key) for key in rewired}
    for first, second in combinations(rewired, 2):
        if first in upstream[second] and second in upstream[first]:  # one without the other could close a cycle
            yield first, second


def _fields_moved(change: Change) -> list[str | None]:
    """The fields of an output that only one version has."""
    if change.change == "edited":
        return [change.before, change.after]
    return [change.column] if change.change in ("added", "removed") else []


def _paths_read(counterparts: Counterparts, pair: Pair) -> set[tuple[str, ...]]:
    """The names and fields that either version of an element reads or calls."""
    found: set[tuple[str, ...]] = set()
    for program, element in ((counterparts.old, pair.old), (counterparts.new, pair.new)):
        if not isinstance(element, el.Owner):
            continue
        found.update(path for tree in _trees(program, element) for path in syntax.free_paths(tree))
        for _, node in walk(element.logic):
            if isinstance(node, el.Invocation):
                found.add((program.logic.name_of(node.called),))
            elif isinstance(node, el.AgentDecision) and (fallback := program.logic.fallback(node)):
                found.add((fallback,))
    return found


def _trees(program: Program, owner: el.Owner) -> Iterator[syntax.Tree]:
    texts = (text for _, node in walk(owner.logic) for text in sources(node))
    return filter(None, map(program.parsed.tree, texts))
