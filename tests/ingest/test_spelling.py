import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import agent_node, archive_of, statement, trace
from verdict_analytics.ingest import spelling, values
from verdict_analytics.ingest.traces import flatten, gathering

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


@given(VALUES)
def test_both_encoders_write_the_same_bytes(value):
    assert spelling.PlainEncoder().encode(value) == values.ENCODER.encode(value)


def test_the_installed_msgspec_is_used():
    assert isinstance(values.ENCODER, msgspec.json.Encoder)


class Respelling:
    """A later msgspec, which writes 1e-7 as Python does."""

    def __init__(self, order):
        self.encode = lambda value: json.dumps(msgspec.to_builtins(value, order=order), separators=(",", ":")).encode()


@pytest.mark.parametrize("upgraded", [Respelling, lambda: None], ids=["another spelling", "another signature"])
def test_an_upgrade_of_msgspec_changes_no_id(tmp_path, monkeypatch, upgraded):
    records = [trace(agent_node(inputs={"b": 1e-7, "a": "é"}, novelty=[1.5])), statement(confidence=0.00002)]
    archive_of(tmp_path, *records)
    monkeypatch.setattr(msgspec.json, "Encoder", upgraded)
    for module in (values, gathering, flatten):
        monkeypatch.setattr(module, "ENCODER", spelling.fastest_exact_encoder())
    assert archive_of(tmp_path, *records).sql("select duplicates from ingests order by ingest").rows() == [(0,), (2,)]
