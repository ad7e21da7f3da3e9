"""The models that an archive holds, ready to be read."""

from collections.abc import Iterable
from functools import lru_cache

from verdict_analytics.engine.program import Program
from verdict_analytics.model.elements import Model
from verdict_analytics.model.read import read_model
from verdict_analytics.store.session import Session

_KEPT = 16  # models that stay parsed, since a widget asks for the same one at every click


def programs(session: Session, hashes: Iterable[str | None]) -> dict[str | None, Program]:
    """Those of these versions that are in the archive."""
    sql = (
        "select model_hash, source, model_id || '.' || format from _all_models where list_contains($hashes, model_hash)"
    )
    wanted = [each for each in set(hashes) if each]
    rows = session.rows(sql, {"hashes": wanted}) if wanted else []
    return {model_hash: program_of_document(_document(source, name)) for model_hash, source, name in rows}


@lru_cache(maxsize=_KEPT)
def program_of_document(model: Model) -> Program:
    return Program(model)


_document = lru_cache(maxsize=_KEPT)(read_model)
