"""Tables of `expression => JSON` lines."""

import json

import pytest

import verdict_analytics as va
from verdict_analytics.feel.convert import to_wire


def wire(text, variables=None, dialect="dmn"):
    """As JSON text, which unlike Python tells `true` from `1`."""
    return json.dumps(to_wire(va.feel.evaluate(text, variables, dialect=dialect)))


def cases(table):
    rows = [line.rsplit(" => ", 1) for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("text", "expected"), [(text, json.dumps(json.loads(out))) for text, out in rows])
