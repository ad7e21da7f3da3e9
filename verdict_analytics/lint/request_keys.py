"""Finds the keys of a request that do not do what the caller is likely to expect."""

from collections.abc import Iterator, Mapping
from typing import Any

from verdict_analytics.engine.evaluation import supplied_key
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.lint.findings import listed

_REMEDY = "To evaluate a recorded case again, pass archive.trace(trace_id).request(), not a row of cases()."


def request_warning(program: Program, plan: Plan, request: Mapping[str, Any]) -> str | None:
    """Supplying an intermediate decision is a feature, so by itself it draws no warning."""
    sentences = list(_sentences(program, plan, request))
    return " ".join([*sentences, _REMEDY]) if sentences else None


def _sentences(program: Program, plan: Plan, request: Mapping[str, Any]) -> Iterator[str]:
    required = {needed for requirements in program.graph.requires.values() for needed in requirements}
    inputs = [data for data in program.model.inputs if data.id in required]
    read = {supplied_key(request, element) for element in (*inputs, *program.decisions)}
    unread = [key for key in request if key not in read]
    if unread:
        yield f"Nothing in the model reads the request's {_keys(unread)}."
        yield f"Its inputs are {listed([repr(data.binding) for data in inputs], 8)}." if inputs else "It has no inputs."
        names = {data.binding for data in inputs}
        if dotted := next((key for key in map(str, unread) if "." in key and key.partition(".")[0] in names), None):
            outer, _, inner = dotted.partition(".")
            yield f"A dotted key is not a path: write {{{outer!r}: {{{inner!r}: ...}}}}."
    # A key that is also an input's name is there for that input.
    input_keys = {supplied_key(request, data) for data in inputs}
    suspects = plan.decisions if unread else plan.returns
    overriding = [key for d in suspects if (key := supplied_key(request, d)) is not None and key not in input_keys]
    if overriding:
        yield f"The {_keys(overriding)} will stand in for the decision of that name, which is then not evaluated."


def _keys(keys: list[str]) -> str:
    return f"{'key' if len(keys) == 1 else 'keys'} {listed(list(map(repr, keys)), 8)}"
