"""What a replay left out or could not check, in sentences."""

from verdict_analytics.errors import counted
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.replay.results.state import State


def warnings(state: State) -> list[str]:
    """Those that the user should act on."""
    tally, notes = state.tally, []
    versions = sorted(tally.rows("version"), key=lambda row: row[0] or "")
    if not versions:
        notes.append(
            f"There are no traces to replay: none is of {state.job.source.selection.describe(state.job.source.tz)}."
        )
    if len(versions) > 1 and state.job.baseline is None:
        names = ", ".join(full[:12] if full else "no hash" for full, _, _ in versions[:5])
        notes.append(
            f"These traces are of {len(versions)} model versions ({names}), so what earlier releases changed counts "
            "against the candidate. Pass the current model as `baseline` (--baseline), or choose one `model_hash`."
        )
    if absent := [(full, count) for full, known, count in versions if not known]:
        names = ", ".join(full[:12] if full else "no hash" for full, _ in absent[:5])
        notes.append(
            f"The archive lacks the model that recorded {counted(sum(n for _, n in absent), 'trace')} ({names}). They "
            "were recomputed from their inputs, with no self-check, so a difference may not be the candidate's doing, "
            "and no edit can be named. Ingest that model's file."
        )
    notes += [
        f"The candidate returns {change}, so {counted(count, 'trace')} cannot be unchanged."
        for change, count in sorted(tally.rows("outputs"))
    ]
    fields = {(name, what): count for name, what, count in tally.rows("field")}
    if never := sorted(
        name for (name, what), n in fields.items() if what == "absent" and n and n == fields[name, "traces"]
    ):
        notes.append(
            f"No trace has a value for {', '.join(never[:8])}, which the candidate reads, so it was null throughout. "
            "Check the spelling, or supply it with `inputs` (--inputs)."
        )
    if count := dict(tally.rows("flag")).get("runaway"):
        notes.append(
            f"The replay stopped early, and left {counted(count, 'trace')} untried, because a decision runs away: it "
            "reaches FEEL's limits, or gives a huge result. `detail` in `traces` names it. Correct its loop."
        )
    return notes


def remarks(state: State) -> list[str]:
    flags, notes = dict(state.tally.rows("flag")), []
    wanted, chosen = state.job.candidate.model.id, sorted(state.job.source.selection.model_ids or ())
    if wanted not in chosen:
        notes.append(f"The traces are of the model id {', '.join(chosen)}, and the candidate's is {wanted}.")
    if count := flags.get("supplied"):
        notes.append(f"In {counted(count, 'trace')} the caller supplied a decision's value, which stays as supplied.")
    if state.job.candidate.dialect is not VERDICT:
        notes.append(
            f"The candidate ran in the {state.job.candidate.dialect.name} dialect, which Verdict does not follow."
        )
    if overrides := state.job.overrides:
        listed = "; ".join(f"{override.title} = {override.text}" for override in overrides)
        notes.append(f"The candidate was given overridden inputs, and not those of the real requests: {listed}.")
    if count := flags.get("null_condition"):
        notes.append(
            f"In {counted(count, 'trace')} the condition of an `if` is null, and Verdict takes `then` where the DMN "
            "specification takes `else`."
        )
    if count := flags.get("unchecked"):
        notes.append(
            f"In {counted(count, 'trace')} an agent's question could not be compared with the recorded one, so its "
            "answer may be stale without being counted so."
        )
    return notes
