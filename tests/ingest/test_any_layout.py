import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import record, statement, table_node, trace
from verdict_analytics.ingest.files.split import Broken, Malformed, Splitter
from verdict_analytics.ingest.sources import formats
from verdict_analytics.ingest.sources.record import Record

TEXT = st.text('{}[]",\\\n é', max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | TEXT
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3), max_leaves=8
)
OBJECTS = st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=6)


def parse(data):
    try:
        return json.loads(data)
    except ValueError as error:
        raise Malformed(str(error)) from None


def split(data, reader=parse, chunk=2**20):
    stream = io.BytesIO(data)
    return list(Splitter(lambda size: stream.read(min(size, chunk)), reader, 0, 1, None))


@given(
    OBJECTS, st.sampled_from([None, 0, 2, "\t"]), st.sampled_from(["\n", "\r\n", "\n\n", "", " ", ",\n"]), st.booleans()
)
def test_any_layout_gives_each_object_with_its_line(objects, indent, gap, in_array):
    text, lines = "\ufeff" + "[" * in_array, []
    for each in objects:
        lines.append(text.count("\n") + 1)
        text += json.dumps(each, indent=indent, ensure_ascii=False) + gap
    found = split((text + "]" * in_array).encode(), chunk=7)
    assert [(line, value) for line, _, value in found] == list(zip(lines, objects, strict=True))


@given(OBJECTS, st.integers(0, 6), st.integers(1, 400))
def test_a_line_cut_anywhere_costs_only_itself(objects, place, length):
    whole = json.dumps(trace(table_node("t", "r1")))
    lines = [json.dumps({"k": each}) for each in objects]
    lines.insert(place, whole[:length])
    found = [value for _, _, value in split(("\n".join(lines) + "\n").encode())]
    assert [value for value in found if not isinstance(value, Broken)] == [{"k": each} for each in objects]
    assert len(found) == len(lines)


SAMPLES = [trace(table_node("t", "r1")), record(statement()), statement(), record(statement())["envelope"]]


def paths(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(value, key) for key, _ in children] + [each for child in _inner(value) for each in paths(child)]


def _inner(value):
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.integers(0, 1000), VALUES)
def test_any_value_in_any_place_is_kept_or_refused_without_a_crash(sample, choice, value):
    changed = json.loads(json.dumps(sample))
    places = paths(changed)
    owner, key = places[choice % len(places)]
    owner[key] = value
    [(_, _, found)] = split(json.dumps(changed).encode() + b"\n", formats.parse)
    assert not isinstance(found, Broken)
    if isinstance(found, Record):
        formats.read(found)
