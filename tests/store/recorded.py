"""Comparing an archive with the answers that were recorded when a release wrote it."""

import json


def assert_recorded_answers(archive, fixture):
    """Later releases may add columns, but not lose or change these."""
    for question, rows in json.loads((fixture / "answers.json").read_text(encoding="utf-8")).items():
        kind, name = question.split()
        frame = archive.query(name) if kind == "query" else archive.sql(f"from {name}")
        columns = ", ".join(f'"{column}"::varchar as "{column}"' for column in rows[0])
        assert archive.sql(f"select {columns} from answer order by all", answer=frame).to_dicts() == rows, question
