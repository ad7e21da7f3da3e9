"""What edits and variants compute again, and that sharing never changes an answer."""

import random
from unittest import mock

import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import decision
from tests.replay import generated
from tests.replay.recording import outputs, quietly, recorded, saved, statuses, traces
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.feel import runtime
from verdict_analytics.loaded.model import program_of
from verdict_analytics.records.case_table.files import CaseFile
from verdict_analytics.replay.decide import by_interpreter, shared_outcomes
from verdict_analytics.replay.results.result import job_of
from verdict_analytics.replay.run import job
from verdict_analytics.replay.run.rerun import Rerun
from verdict_analytics.replay.variants import STATUSES, Variant, for_each_batch
from verdict_analytics.store.session import Session


def spying(kind, name):
    return mock.patch.object(kind, name, autospec=True, side_effect=getattr(kind, name))


def test_an_edit_reads_nothing_and_computes_only_what_lies_downstream(scores):
    result = scores.archive.replay(scores.new)
    with spying(Rerun, "_decide") as decided, spying(CaseFile, "column") as read:
        edited = result.edit("offer", '"no"', rule=2, column=1)
    assert [call.args[1].decision.id for call in decided.call_args_list if call.args[0].cases.size == 8] == ["offer"]
    assert not read.called and edited.summary()["changed"] == 5


def test_an_edit_is_right_when_nothing_can_be_kept(scores, monkeypatch):
    monkeypatch.setattr(job, "KEPT_TASKS", 0)
    monkeypatch.setattr(shared_outcomes, "WHILE_RUNNING_BYTES", 0)
    result = scores.archive.replay(scores.new)
    assert result.edit("band", ">= 710", rule=1).edit("band", "< 710", rule=2).summary()["changed"] == 1
    assert not job_of(result).kept


@pytest.mark.parametrize("seed", [7, 29])
def test_variants_that_share_a_batch_agree_with_separate_replays(tmp_path, seed):
    rng = random.Random(seed)
    old, new = (saved(tmp_path, each) for each in generated.model_pair(rng))
    requests = [generated.request(rng) for _ in range(25)]
    settings = [(new, "verdict", "recorded"), (new, "dmn", "recorded"), (old, "verdict", "fallback")]
    with quietly():
        archive = recorded(tmp_path, old, requests, answers=[{"d2": "a"}] * 25)
        apart = [archive.replay(model, dialect=dialect, agents=agents) for model, dialect, agents in settings]
    variants = [Variant(program_of(each.model), agents) for each, (_, _, agents) in zip(apart, settings, strict=True)]

    def work(shared, batch):
        judgements = [shared.judge(batch, variant) for variant in variants * 2]
        return [
            sorted(
                zip(batch.trace_ids, (STATUSES[code] for code in each.status), each.after("out").listed(), strict=True)
            )
            for each in judgements
        ]

    with Session.open(job_of(apart[0]).source) as session:
        [together] = for_each_batch(work, session, job_of(apart[0]))
    for rows, result in zip(together, apart * 2, strict=True):
        expected = result.traces.sort("trace_id").select("trace_id", "status", "after").rows()
        assert [(key, status, text and f'{{"out":{text}}}') for key, status, text in rows] == expected


def test_the_interpreter_evaluates_each_distinct_input_once(tmp_path):
    old, new = (saved(tmp_path, decision("d", text)) for text in ("0", "sum(for i in 1..x.n return i)"))
    archive = recorded(tmp_path, old, [{"x": {"n": 1 + n % 3, "unread": n}} for n in range(12)])
    with spying(Evaluation, "decide") as decided:
        assert outputs(archive.replay(new)) == [{"d": 1}, {"d": 3}, {"d": 6}] * 4
    assert decided.call_count == 3


def test_a_runaway_loop_stops_early_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "MAX_ITERATIONS", 200)
    monkeypatch.setattr(by_interpreter, "_RUNAWAY_STEPS", 200)
    old, new = (saved(tmp_path, decision("d", text)) for text in ("x", "for i in 1..50, j in 1..50 return x + i"))
    archive = builders.archive_of(tmp_path, *traces(old, range(6)), models=[old])
    with pytest.warns(va.VerdictAnalyticsWarning, match="stopped early, and left 4 traces untried"):
        result = archive.replay(new)
    assert statuses(result) == ["failed"] * 2 + ["unsupported"] * 4
