"""The models that an archive holds, ready to be read."""

from collections.abc import Iterable

from verdict_analytics.engine.program import Program
from verdict_analytics.model.read import read_model
from verdict_analytics.store.session import Session


def programs(session: Session, hashes: Iterable[str | None]) -> dict[str | None, Program]:
    """Those of these versions that are in the archive."""
    sql = (
        "select model_hash, source, model_id || '.' || format from _all_models where list_contains($hashes, model_hash)"
    )
    wanted = [each for each in set(hashes) if each]
    rows = session.rows(sql, {"hashes": wanted}) if wanted else []
    return {model_hash: Program(read_model(source, filename)) for model_hash, source, filename in rows}
