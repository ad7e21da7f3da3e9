"""Which fields of a request the logic reads. A case keeps only those, so it cannot test a model that reads others."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from verdict_analytics.engine.columnar.documents import Path
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.feel import syntax
from verdict_analytics.gates.regression.case_file import Case
from verdict_analytics.gates.regression.model_texts import deciding_texts, without_questions
from verdict_analytics.model import elements as el
from verdict_analytics.replay.inputs.steps import steps_of
from verdict_analytics.replay.inputs.versions import versions

_READ_ANY_KEY = {"get value", "get entries"}


@dataclass(frozen=True)
class FieldsRead:
    paths: list[Path]  # each stands for all beneath it
    members: frozenset[str] | None  # every name by which the logic looks inside a value; None if it may use any

    @staticmethod
    def by_logic(program: Program, plan: Plan) -> "FieldsRead":
        silent = without_questions(program)
        silent_plan = versions(program, silent).plan_for(plan)
        assert silent_plan is not None
        return FieldsRead(input_paths(silent, silent_plan), _members(program))

    def lacking_in(self, case: Case) -> list[str]:
        """What the logic reads and the case may have been stripped of."""
        if case.fields is None:
            return []
        kept = case.fields
        paths = (path for path in self.paths if not _is_given(case.inputs, path))
        names = [".".join(path) for path in paths]
        lacking = [name for name in names if not any(f"{name}.".startswith(f"{field}.") for field in kept)]
        if case.members is not None:
            lacking += ["any key"] if self.members is None else sorted(self.members.difference(case.members))
        return lacking


def input_paths(program: Program, plan: Plan) -> list[Path]:
    """What the entry reads of its inputs, its agents' bindings included."""
    found: set[Path] = set()
    for step in steps_of(program, plan).by_id.values():
        found.update(path for path in step.needs.paths if isinstance(step.visible.get(path[0]), el.InputData))
    return sorted(path for path in found if not any(path[:end] in found for end in range(1, len(path))))


def cut_down(value: Any, paths: Collection[Path], members: Collection[str] | None, whole: Collection[Path] = ()) -> Any:
    """The value with only what lies on `paths`, and beneath their ends only the keys among `members`.

    What lies at the end of one of `whole` is left as it is.
    """
    if () in whole or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        return [cut_down(item, paths, members, whole) for item in value]
    kept = {}
    for key, item in value.items():
        beneath, whole_beneath = ([path[1:] for path in each if path[:1] == (key,)] for each in (paths, whole))
        if () in paths and (members is None or key in members):
            beneath.append(())
        if beneath:
            kept[key] = cut_down(item, beneath, members, whole_beneath)
    return kept


def _members(program: Program) -> frozenset[str] | None:
    """A whole object is read where it is passed to a function or filtered, though only some of its keys are used."""
    found: set[str] = set()
    for tree in filter(None, (program.parsed.tree(placed.source) for placed in deciding_texts(program.model))):
        for node in syntax.walk(tree):
            if isinstance(node, syntax.Name) and node.name in _READ_ANY_KEY:
                return None
            if isinstance(node, syntax.Path):
                found.add(node.key)
            elif isinstance(node, syntax.Filter):
                found |= syntax.free_names(node.selector)
                if isinstance(node.selector, syntax.Literal) and isinstance(node.selector.value, str):
                    found.add(node.selector.value)
    return frozenset(found)


def _is_given(value: Any, path: Path) -> bool:
    """Whether the path leads to a plain value, which cannot have been cut down."""
    if isinstance(value, dict):
        return bool(path) and path[0] in value and _is_given(value[path[0]], path[1:])
    return not isinstance(value, list)
