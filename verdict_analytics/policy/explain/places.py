"""A place inside a decision's logic, and the names that contexts and calls have bound there."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import sources
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import walk
from verdict_analytics.replay.inputs.steps import Step

Path = tuple[str, ...]


class Local(NamedTuple):
    """A context's entry or a call's argument, and where its logic runs."""

    logic: el.Expression | None
    place: "Place"


@dataclass(frozen=True, eq=False)
class Place:
    step: Step
    owner: el.Owner  # the decision or BKM whose logic this is
    locals: Mapping[str, Local] = field(default_factory=dict)
    entries: tuple[el.Entry, ...] = ()  # those of a context that would bind the same names to the same values
    calls: tuple[str, ...] = ()  # the ids of the BKMs that lead here
    is_traced: bool = True  # false inside a BKM that FEEL text calls, which has no node in a trace

    @property
    def program(self) -> Program:
        return self.step.program

    def literal(self, tree: syntax.Tree) -> el.LiteralExpression:
        return el.LiteralExpression("", self.program.parsed.stand_in(tree))

    def binding(self, name: str, logic: el.Expression | None) -> "Place":
        """The place after a context's entry."""
        known = {**self.locals, name: Local(logic, self)}
        return replace(self, locals=known, entries=(*self.entries, el.Entry(name, logic)))

    def inside(self, bkm: el.Bkm, arguments: Mapping[str, el.Expression | None], *, from_text: bool) -> "Place":
        """The place of a BKM's body. One that FEEL text calls sees nothing but its arguments."""
        functions = (element.name for element in (*self.step.plan.bkms, *self.program.services))
        hidden = {*self.step.visible, *self.locals, *functions} if from_text else set()
        given = {**dict.fromkeys([*sorted(hidden), *bkm.parameters]), **arguments}
        # An argument must not see the parameters before it, so all of them are evaluated under other names first.
        held = [el.Entry(f"\0{name}", logic) for name, logic in given.items()]
        bound = [el.Entry(name, self.literal(syntax.Name(f"\0{name}"))) for name in given]
        known = {**self.locals, **{name: Local(logic, self) for name, logic in given.items()}}
        entries = (*self.entries, *held, *bound)
        return Place(self.step, bkm, known, entries, (*self.calls, bkm.id), self.is_traced and not from_text)

    def as_step(self, logic: el.Expression) -> Step:
        """A step of this decision that gives what the logic would give here. It runs only the entries that it needs."""
        needed, kept = {path[0] for path in paths_read(self.program, logic)}, [el.Entry("", logic)]
        for entry in reversed(self.entries):
            if entry.name in needed:
                needed = needed - {entry.name} | {path[0] for path in paths_read(self.program, entry.value)}
                kept.insert(0, entry)
        whole = el.Context("", tuple(kept)) if len(kept) > 1 else logic
        return replace(self.step, decision=replace(self.step.decision, logic=whole))


def with_invoked(program: Program, logic: el.Expression | None, callers: Path = ()) -> Iterator[el.Expression]:
    """The logic's boxed expressions, and those of each BKM that it invokes, once for each invocation."""
    for _, node in walk(logic):
        yield node
        bkm = program.graph.find(node.called, el.Bkm) if isinstance(node, el.Invocation) else None
        if bkm and callers.count(bkm.id) < 2:  # twice shows a recursive BKM's table as running more than once
            yield from with_invoked(program, bkm.logic, (*callers, bkm.id))


def trees_of(program: Program, nodes: Iterable[el.Expression]) -> Iterator[syntax.Tree]:
    return filter(None, (program.parsed.tree(text) for node in nodes for text in sources(node)))


def paths_read(program: Program, logic: el.Expression | None) -> set[Path]:
    """All that the logic may read from its scope."""
    return {path for tree in trees_of(program, with_invoked(program, logic)) for path in syntax.free_paths(tree)}
