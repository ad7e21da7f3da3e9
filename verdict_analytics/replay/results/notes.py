"""The one list of what a replay left out, assumed or found amiss. Its summary, screens and report all draw on it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from verdict_analytics.errors import counted
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.lint.findings import listed
from verdict_analytics.replay.inputs import gaps
from verdict_analytics.replay.kept.state import State

# "setting": the two sides differ in more than the candidate's edits. "limit": what could not be judged.
Topic = Literal["setting", "limit", "lint"]

_MAX_FINDINGS = 6
_REASONS = {
    gaps.NOT_RECORDED: "an input that the candidate needs was not recorded",
    gaps.REDACTED: "an input that the candidate needs was redacted",
    gaps.NO_ANSWER: "an agent has no recorded answer",
    gaps.ENTRY_GONE: "the model lacks the entry that was called",
    gaps.NOT_REPRODUCED: "the trace's own model does not give the recorded result",
    gaps.UNSUPPORTED: "the logic cannot be evaluated here",
}


class Caveat(NamedTuple):
    topic: Topic
    text: str  # holds no value from a trace or from the user's `inputs`
    detail: str = ""  # may hold such values, so a report shows it only on request

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".rstrip()


def caveats(state: State) -> list[Caveat]:
    return [*_to_act_on(state), *_remarks(state)]


def all_notes(state: State) -> list[str]:
    return list(map(str, caveats(state)))


def warnings(state: State) -> list[str]:
    """The caveats that the user should act on, which a replay warns of at once."""
    return list(map(str, _to_act_on(state)))


def remarks(state: State) -> list[str]:
    """The other caveats."""
    return list(map(str, _remarks(state)))


def inner_changes(state: State) -> str:
    """A sentence on the changed decisions that no entry returns, which no status shows. Empty if there are none."""
    changed: dict[tuple[str, str], int] = {}
    for decision_id, title, is_output, what, count in state.tally.rows("decision"):
        if what == "changed" and count and not is_output:
            changed[decision_id, title] = changed.get((decision_id, title), 0) + count
    ranked = sorted(changed.items(), key=lambda item: (-item[1], item[0]))
    parts = [f"{title} in {counted(count, 'trace')}" for (_, title), count in ranked]
    return f"Inner decisions change, whether or not the result does: {listed(parts)}." if parts else ""


def _remarks(state: State) -> Iterator[Caveat]:
    yield from _settings(state)
    yield from _left_out(state)
    yield from _lint(state)
    yield from _doubts(state)


def _to_act_on(state: State) -> Iterator[Caveat]:
    tally, source = state.tally, state.job.source
    versions = sorted(tally.rows("version"), key=lambda row: row[0] or "")
    if not versions:
        yield Caveat("limit", f"There are no traces to replay: none is of {source.selection.describe(source.tz)}.")
    if len(versions) > 1 and state.job.baseline is None:
        names = ", ".join(full[:12] if full else "no hash" for full, _, _ in versions[:5])
        yield Caveat(
            "setting",
            f"These traces are of {len(versions)} model versions ({names}), so what earlier releases changed counts "
            "against the candidate. Pass the current model as `baseline` (--baseline), or choose one `model_hash`.",
        )
    if absent := [(full, count) for full, known, count in versions if not known]:
        names = ", ".join(full[:12] if full else "no hash" for full, _ in absent[:5])
        yield Caveat(
            "limit",
            f"The archive lacks the model that recorded {counted(sum(n for _, n in absent), 'trace')} ({names}). They "
            "were recomputed from their inputs, with no self-check, so a difference may not be the candidate's doing, "
            "and no edit can be named. Ingest that model's file.",
        )
    for change, count in sorted(tally.rows("outputs")):
        yield Caveat("setting", f"The candidate returns {change}, so {counted(count, 'trace')} cannot be unchanged.")
    fields = {(name, what): count for name, what, count in tally.rows("field")}
    if never := sorted(
        name for (name, what), n in fields.items() if what == "absent" and n and n == fields[name, "traces"]
    ):
        yield Caveat(
            "limit",
            f"No trace has a value for {', '.join(never[:8])}, which the candidate reads, so it was null throughout. "
            "Check the spelling, or supply it with `inputs` (--inputs).",
        )
    flags = dict(tally.rows("flag"))
    if count := flags.get("conflict"):
        yield Caveat(
            "setting",
            f"In {counted(count, 'trace')}, `inputs` conflicts with a recorded value, and the recorded one was used. "
            "To replace recorded values, use `overrides` (--set).",
            f"The conflicts are in {listed(sorted(name for name, _ in tally.rows('conflict')))}.",
        )
    if count := flags.get("runaway"):
        yield Caveat(
            "limit",
            f"The replay stopped early, and left {counted(count, 'trace')} untried, because a decision runs away: it "
            "reaches FEEL's limits, or gives a huge result. `detail` in `traces` names it. Correct its loop.",
        )


def _settings(state: State) -> Iterator[Caveat]:
    job = state.job
    wanted, chosen = job.candidate.model.id, sorted(job.source.selection.model_ids or ())
    if wanted not in chosen:
        yield Caveat("setting", f"The traces are of the model id {', '.join(chosen)}, and the candidate's is {wanted}.")
    for side, program in (("candidate", job.candidate), ("baseline", job.baseline)):
        if program and program.dialect is not VERDICT:
            yield Caveat(
                "setting", f"The {side} ran in the {program.dialect.name} dialect, which Verdict does not follow."
            )
    if job.overrides:
        texts = "; ".join(f"{override.title} = {override.text}" for override in job.overrides)
        yield Caveat(
            "setting", f"The candidate was given overridden inputs, and not those of the real requests: {texts}."
        )
    if job.options.agents == "fallback":
        yield Caveat(
            "setting",
            "The candidate's agents were off, and each one's failure policy stood in for its answer. The counts "
            "include the effect of that, and do not describe the candidate with its agents on.",
        )
    elif callable(job.options.agents):
        yield Caveat("setting", "A function, not the agents themselves, answered their stale and new questions.")
    if job.supplement:
        yield Caveat("setting", "Inputs that the traces lack were supplied from a table (`inputs`).")


def _left_out(state: State) -> Iterator[Caveat]:
    counts, flags = state.tally.statuses(), dict(state.tally.rows("flag"))
    if count := counts["unreplayable"]:
        reasons = sorted(state.tally.rows("reason"), key=lambda row: (-row[1], row[0]))
        why = "; ".join(f"{_REASONS.get(reason, reason)} ({n:,})" for reason, n in reasons)
        total = counted(counts["traces"], "trace")
        yield Caveat("limit", f"{count:,} of {total} could not be replayed, and may change or fail too: {why}.")
    if count := counts["depends_on_agent"]:
        yield Caveat(
            "limit",
            f"In {counted(count, 'trace')} an agent would now be asked something else, and another answer would give "
            "another result. They are counted with the recorded answer, so an edit may move more than its share.",
        )
    if count := flags.get("rejected", 0):
        yield Caveat("limit", f"The archive rejected {counted(count, 'record')} at ingest. No count includes those.")
    if count := flags.get("untraced", 0):
        yield Caveat("limit", f"No count includes {counted(count, 'evaluation')} reported without a trace.")
    if count := flags.get("supplied", 0):
        text = f"In {counted(count, 'trace')} the caller supplied a decision's value, which stays as supplied."
        yield Caveat("limit", text)


def _lint(state: State) -> Iterator[Caveat]:
    findings = state.added_findings
    lead = "New lint" if state.earlier_programs else "Lint"
    for finding in findings[:_MAX_FINDINGS]:
        yield Caveat("lint", f"{lead} {finding.severity} `{finding.code}`: {finding.message}")
    if rest := findings[_MAX_FINDINGS:]:
        errors = counted(sum(finding.severity == "error" for finding in rest), "error")
        yield Caveat("lint", f"And {counted(len(rest), 'more lint finding')}, with {errors}. `lint` lists them all.")


def _doubts(state: State) -> Iterator[Caveat]:
    flags = dict(state.tally.rows("flag"))
    if count := flags.get("null_condition"):
        yield Caveat(
            "lint",
            f"In {counted(count, 'trace')} the condition of an `if` is null, and Verdict takes `then` where the DMN "
            "specification takes `else`.",
        )
    if count := flags.get("unchecked"):
        yield Caveat(
            "limit",
            f"In {counted(count, 'trace')} an agent's question could not be compared with the recorded one, so its "
            "answer may be stale without being counted so.",
        )
