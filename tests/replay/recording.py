"""Archives whose traces the evaluator wrote, and a way to replay them without the columnar path."""

import json
import warnings
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from unittest import mock

import verdict_analytics as va
from tests import builders
from tests.model.documents import document
from verdict_analytics.replay.run import start

_names = count()


def saved(folder, *decisions, **parts):
    """The path of a model, given as a document or as its parts."""
    path = folder / f"model{next(_names)}.vdj"
    path.write_text(json.dumps(decisions[0] if "input_data" in decisions[0] else document(*decisions, **parts)))
    return path


def traces(model, requests, *, first=0, answers=None, **entry):
    """A trace per request, a second apart. A request that is no dict is the value of `x`."""
    with quietly():
        loaded = va.load_model(model)
    answers = answers or [None] * len(requests)
    return [
        loaded.evaluate(r if isinstance(r, dict) else {"x": r}, agent_answers=a, at=builders.at(n), **entry).trace
        for n, (r, a) in enumerate(zip(requests, answers, strict=True), first)
    ]


def recorded(folder, model, requests, *, mode=lambda trace: trace, with_model=True, **options):
    with quietly():
        return builders.archive_of(folder, *map(mode, traces(model, requests, **options)), models=[model] * with_model)


def nodes(trace):
    waiting = [trace["root"]]
    for node in waiting:
        waiting += node.get("children", ())
    return waiting


def summary_mode(trace):
    for node in nodes(trace):
        node.pop("inputs", None)
        for key in ("input_values", "agent_prompt"):
            node.get("annotations", {}).pop(key, None)
    return trace


def redacting(*names):
    def redacted(trace):
        for node in nodes(trace):
            node.get("inputs", {}).update({name: "[redacted]" for name in names if name in node.get("inputs", ())})
        return trace

    return redacted


@contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
        yield


@contextmanager
def interpreter_only():
    options = start.options
    with mock.patch.object(start, "options", lambda *arguments: replace(options(*arguments), columnar=False)):
        yield


def statuses(result):
    """In time order, with the reason in place of "unreplayable"."""
    return [reason or status for status, reason in result.traces.select("status", "reason").rows()]


def outputs(result, side="after"):
    return [text and json.loads(text) for text in result.traces[side]]
