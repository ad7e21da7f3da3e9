"""The first page of a report on a model change: all that its signer must know, and nothing else.

Every figure is over the replay's own traces, which need not be those of the rest of the report.
"""

from collections import Counter

import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.attribution_view import attribution_tables
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.privacy import Screen, error_code
from verdict_analytics.engine.failures import Failure
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.lint.findings import listed
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.policy.attribution.overview import Overview
from verdict_analytics.replay.inputs.gaps import NO_ANSWER
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.breakdown import compared_rows
from verdict_analytics.replay.results.plain_values import holds
from verdict_analytics.replay.results.result import Replay, state_of

_MAX_FAILURES = 4
_STATUSES = ("failed", "unreplayable", "changed", "unchanged")


def first_page(result: Replay, overview: Overview | str, screen: Screen | None) -> Markup:
    state = state_of(result)
    counts, figures = state.tally.statuses(), replay_views.statuses(result)
    texts: dict[notes.Topic, list[str]] = {"setting": [], "limit": [], "lint": []}
    for caveat in notes.caveats(state):
        texts[caveat.topic].append(caveat.text if screen else str(caveat))
    texts["limit"] += [] if isinstance(overview, str) else overview.notes
    lines = {
        "What could not be judged": texts["limit"] or ["Every trace was replayed."],
        "What lint found": _lint(state, texts["lint"]),
    }
    changes = Markup()
    if counts["traces"] > counts["unreplayable"]:
        changes = _changes(result, overview, screen)
        lines = {"What newly fails": _failures(state), **lines, "The LLM bill": _bill(result)}
    shown = [(formats.count(counts["traces"]), "traces in all", ""), *(figures[key] for key in _STATUSES)]
    leads = _leads(state, texts["setting"])
    return render("report", "first_page", _scope(result), leads, shown, changes, lines, result.model.hash)


def _sentences(texts: list[str]) -> Markup:
    return render("report", "sentences", texts)


def _scope(result: Replay) -> list[str]:
    state, started = state_of(result), pl.col("started_at")
    source = state.job.source
    ends = state.scan("traces").select(first=started.min(), last=started.max()).collect().row(0)
    period = " to ".join(formats.moment(end, source.tz)[:10] for end in ends)
    recorded = f"Traces from {period} ({source.tz}). " if ends[0] else ""
    return [f"{replay_views.about(result)}.", f"{recorded}Filters: {formats.filters(source)}."]


def _leads(state: State, settings: list[str]) -> list[tuple[str, str]]:
    """A tone and a text each, the gravest first."""
    counts, found = state.tally.statuses(), []

    def of_all(key: str) -> str:
        share = formats.percent(counts[key] / counts["traces"])
        return f"{counts[key]:,} of {counted(counts['traces'], 'trace')} ({share})"

    is_judged = counts["traces"] > counts["unreplayable"]
    # Where more than the model differs, the counts are not the candidate's alone.
    subject = "With the settings below, the candidate" if settings else "The candidate"
    if not is_judged:
        none = f"None of the {counted(counts['traces'], 'trace')}" if counts["traces"] > 1 else "No trace"
        found.append(("bad", f"{none} could be replayed, so nothing is known of what the candidate would change."))
    if counts["failed"]:
        found.append(("bad", f"{subject} newly fails on {of_all('failed')}."))
    if errors := sum(finding.severity == "error" for finding in state.added_findings):
        kind = "new error" if state.earlier_programs else "error"
        found.append(("bad", f"Lint finds {counted(errors, kind)} in the candidate."))
    if is_judged:
        sentences = [f"{of_all('unreplayable')} could not be replayed."] if counts["unreplayable"] else []
        if counts["changed"]:
            sentences.append(f"{subject} changes the result of {of_all('changed')}.")
        else:
            others = "other " if counts["failed"] or counts["unreplayable"] else ""
            sentences.append(f"{subject} changes the result of no {others}trace.")
            sentences.append(notes.inner_changes(state))
        if counts["depends_on_agent"]:
            sentences.append(f"In {of_all('depends_on_agent')} the result depends on what an agent would now answer.")
        found.append(("warn" if counts["unreplayable"] else "info", " ".join(sentences).strip()))
    return found + [("warn", text) for text in settings]


def _changes(result: Replay, overview: Overview | str, screen: Screen | None) -> Markup:
    if isinstance(overview, str):
        body = _sentences([overview]) + Markup().join(replay_views.matrices(result, overview, screen).values())
    elif overview.groups:
        body = attribution_tables(overview, brief=True, remarks=_out_of(result, overview))
    else:
        body = _sentences(["No replayed trace has another result. The edits are in the next section."])
    state, sentences = state_of(result), replay_views.totals(result, screen)
    counts = state.tally.statuses()
    if counts["changed"] and (inner := notes.inner_changes(state)):
        sentences.append(inner)
    return body + _sentences(sentences)


def _out_of(result: Replay, overview: Overview) -> dict[int, str]:
    """For each transition of the main field, by its group's number: how many of those who had that result it takes."""
    main, found = next(iter(overview.fields), None), {}
    groups = {
        n: g for n, g in enumerate(overview.groups) if g.transition and g.transition[0] is not None and not g.unchanged
    }
    if main and groups:
        rows = compared_rows(state_of(result), main, per_trace=False, unchanged=True).filter("is_output")
        for number, group in groups.items():
            assert group.transition is not None
            before = group.transition[0]
            if total := int(rows.filter(holds("before", before))["traces"].sum()):
                share = formats.percent(group.traces / total)
                found[number] = f"{share} of the {total:,} answered that were {formats.label(before, 30)}"
    return found


def _failures(state: State) -> list[str]:
    """By error code and decision. A message can quote an input."""
    model, kinds, as_before = state.job.candidate.model, Counter[str](), 0
    # An error names the decision, or else the table or agent within it.
    titles = {node.id: owner.title for owner in owners(model) for _, node in walk(owner.logic) if node.id}
    titles |= {name: owner.title for owner in owners(model) for name in (owner.id, owner.title)}
    errors = state.count("traces", ["status", "error_after"]).drop_nulls().collect()
    for status, error, count in errors.rows():
        if status == "failed":
            title = titles.get(Failure.from_text(error).element)
            kinds[error_code(error) + (f", in {formats.label(title)}" if title else "")] += count
        elif status == "unchanged":
            as_before += count
    ranked = sorted(kinds.items(), key=lambda item: (-item[1], item[0]))
    found = [f"{counted(count, 'trace')} would get no answer: {kind}." for kind, count in ranked[:_MAX_FAILURES]]
    if rest := sum(count for _, count in ranked[_MAX_FAILURES:]):
        found.append(f"{counted(rest, 'trace')} would fail in other ways.")
    still = (
        [f"{counted(as_before, 'trace')} failed before, and would again: counted as unchanged."] if as_before else []
    )
    return (found or ["No replayed trace newly fails."]) + still


def _lint(state: State, texts: list[str]) -> list[str]:
    if state.added_findings:
        return texts
    return ["The candidate adds no lint finding." if state.earlier_programs else "Lint finds nothing.", *texts]


def _bill(result: Replay) -> list[str]:
    tally = state_of(result).tally
    unasked = dict(tally.rows("reason")).get(NO_ANSWER)
    found = [f"The calls in {counted(unasked, 'trace')} with no recorded answer are not counted."] if unasked else []
    if not any(count for *_, count in tally.rows("calls")):
        return ["No replayed trace asks an agent, before or after.", *found]
    try:
        with collected():  # the section on cost has the same warnings
            calls = result.agent_calls()
    except VerdictAnalyticsError as error:
        return [f"The cost cannot be estimated. {error}", *found]
    asked = [formats.count(int(calls[f"calls_{side}"].sum())) for side in ("before", "after")]
    text = f"Calls to agents in the replayed traces: {asked[0]} before and {asked[1]} after."
    priced = calls.drop_nulls("cost_delta_usd")
    if priced.height:
        before, after = (float(priced[f"cost_{side}_usd"].sum()) for side in ("before", "after"))
        text += (
            f" The estimated cost goes from {formats.money(before)} to {formats.money(after)}"
            f" ({formats.signed_money(after - before)}), at each agent's mean recorded cost: a longer prompt or another"
            " LLM would not show."
        )
    if tally.statuses()["failed"] and calls["calls_after"].sum() < calls["calls_before"].sum():
        text += " Calls fall where a trace fails before it reaches the agent, which is no saving."
    if state_of(result).job.options.agents == "fallback":
        text += " There are no calls after because the agents were off."
    if unknown := calls.filter(pl.col("cost_delta_usd").is_null())["decision_id"].to_list():
        found.append(f"The cost of {listed(unknown)} is unknown, as no recorded call has a price.")
    if unpriced := int(priced["unpriced_calls"].sum()):
        found.append(f"{counted(unpriced, 'recorded call')} had no price or token count, and so no part in the cost.")
    return [text, *found]
