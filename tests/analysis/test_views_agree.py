"""`cases`, the `outcomes` query, the explorer and an unchanged replay all agree with the traces themselves."""

import json
import random
from collections import Counter

from tests import builders
from tests.replay import generated
from tests.replay.recording import quietly, saved, traces
from verdict_analytics.analysis.explore.outcomes import outcomes_of
from verdict_analytics.records.case_table.reader import case_families, read_cases
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.store.source import Source

FAILED = "(failed)"
ROWS = 20  # so few that no view pools or bands a decision's values


def spelled(value):
    """One spelling for each value. In `cases` a missing field is null, and a whole number may be a float."""
    if isinstance(value, dict):
        return str({key: spelled(item) for key, item in sorted(value.items()) if item is not None})
    if isinstance(value, list):
        return str([spelled(item) for item in value])
    return repr(float(value)) if type(value) not in (str, bool, type(None)) else repr(value)


def with_a_coarse_clock(trace):
    """A decision that gives null can finish within one tick, and then its node shows no sign of having run."""
    for node in trace["root"].get("children", ()):
        if node.get("output") is None and not node.get("error"):
            node["duration_ns"] = 0
    return trace


def recorded_results(trace):
    """By decision: its value, or FAILED. In a trace that failed, a node with no sign of having run never started."""
    found = {}
    for node in trace["root"].get("children", ()):
        if node.get("error"):
            found[node["decision_id"]] = FAILED
        elif node.get("output") is not None or not trace["root"].get("error"):
            found[node["decision_id"]] = spelled(node.get("output"))
    return found


def check(folder, seed):
    rng = random.Random(seed)
    model = saved(folder, generated.model_pair(rng)[0])
    requests = [generated.request(rng) for _ in range(ROWS)]
    answers = [{"d2": rng.choice(generated.ANSWERS)} if rng.random() < 0.8 else None for _ in requests]
    made = [with_a_coarse_clock(each) for each in traces(model, requests, answers=answers)]
    builders.archive_of(folder, *made[:7], models=[model])
    archive = builders.archive_of(folder, *made[7:])  # two parts, whose types can differ
    expected = [recorded_results(each) for each in made]
    counts = Counter(item for each in expected for item in each.items())

    outcomes = Counter()
    for decision_id, output, count in archive.query("outcomes").select("decision_id", "output", "evaluations").rows():
        outcomes[decision_id, FAILED if output is None else spelled(json.loads(output))] += count
    assert outcomes == counts, seed

    with CaseSession.open(Source(archive.path)) as session:
        [rows], explored = read_cases(archive.path, case_families(session), session.selection), Counter()
        for decision_id in rows.decision_ids:
            [outcome] = outcomes_of("m", decision_id, [rows.decision(decision_id)], path=())
            for group in (outcome.groups[code] for code in outcome.codes if code >= 0):
                explored[decision_id, FAILED if group.kind == "failed" else spelled(json.loads(group.text))] += 1
        columns = {column.name: column for column in session.models[0].outputs}
    assert explored == counts, seed

    for row, results in zip(archive.cases().iter_rows(named=True), expected, strict=True):
        for name, column in columns.items():
            wanted = "None" if results.get(name, FAILED) == FAILED else results[name]
            assert spelled(untyped(row[name], column)) == wanted, (seed, name)

    for recompute in (False, True):
        assert archive.replay(model, recompute=recompute).summary()["unchanged"] == ROWS, seed
    return counts


def untyped(value, column):
    if value is None or not column.only_members:
        return json.loads(value) if value is not None and column.type in ("JSON", "MIXED") else value
    return {key: untyped(value[key], member) for key, member in column.members.items()}


def test_every_view_agrees_with_the_traces_on_generated_archives(tmp_path_factory):
    with quietly():
        seen = {result for seed in (1, 7, 29) for _, result in check(tmp_path_factory.mktemp("agree"), seed)}
    assert {"None", FAILED} < seen
