"""The SQL files in views/."""

from pathlib import Path


def view(name: str, **slots: str) -> str:
    """A file's SQL, with each `{slot}` filled in."""
    sql = (Path(__file__).with_name("views") / f"{name}.sql").read_text(encoding="utf-8")
    # Last to first, so that text in one slot is never taken for another.
    for slot in sorted(slots, key=lambda slot: -sql.index(f"{{{slot}}}")):
        sql = sql.replace(f"{{{slot}}}", slots[slot], 1)
    return sql
