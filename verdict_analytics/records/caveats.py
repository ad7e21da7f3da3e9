"""Warnings about what an answer leaves out. Each is free where the manifest shows nothing to say."""

from verdict_analytics.errors import counted, warn
from verdict_analytics.store.session import Session


def warn_of_gaps(session: Session) -> None:
    """Records that were rejected, and evaluations that came without a trace."""
    warn_of_rejects(session)
    if count := count_untraced(session):
        warn(f"Left out: {counted(count, 'evaluation')} reported without a trace. The `coverage` query lists them.")


def count_untraced(session: Session) -> int:
    return int(session.count("untraced") and session.rows("select count(*) from untraced")[0][0])


def warn_of_rejects(session: Session) -> None:
    if count := session.count("rejects"):
        warn(
            f"Left out: {counted(count, 'record')} rejected at ingest. The `rejects` table gives file, line and "
            "reason; `dismiss_rejects` clears those that will never be mended."
        )


def warn_of_unknown_versions(session: Session, *, lists_rules: bool) -> None:
    held = {version for part in session.manifest.parts if part.table == "models" for version in part.models}
    if all(version in held for part in session.parts("traces") for version in part.models):
        return
    rows = session.rows(
        "select model_id, model_hash, count(*) from traces anti join models using (model_hash) "
        "group by all order by all"
    )
    for model_id, _, count in (row for row in rows if row[1] is None):
        warn(
            f"No model hash in {counted(count, 'trace')} of {model_id}, so their rows may mix versions, and rules "
            "that never fired cannot be listed."
        )
    absent = [f"{model_id} {model_hash[:12]}" for model_id, model_hash, _ in rows if model_hash]
    if absent and lists_rules:
        names = ", ".join(absent[:5]) + (f" and {len(absent) - 5} more versions" if len(absent) > 5 else "")
        warn(
            f"The model is not in the archive for {names}, so rules that never fired cannot be listed, and a count may "
            "be a lower bound. Ingest the model's file."
        )


def warn_of_impossible_values(session: Session) -> None:
    if session.selection.by_trace or not (session.count("statement_copies") or session.count("event_copies")):
        return
    # Looking at the stored copies first spares merging them where nothing is flagged.
    if not session.rows("select count(flags) + (select count(flags) from _event_copies) from _statement_copies")[0][0]:
        return
    [(count,)] = session.rows("select count(flags) + (select count(flags) from session_events) from statements")
    if count:
        warn(
            f"An impossible token count or confidence in {counted(count, 'Treeship record')} counts as unknown. See "
            "`flags` in `statements` and `session_events`."
        )
