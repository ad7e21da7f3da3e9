"""The manual's list of built-ins is the real one."""

import re
from pathlib import Path

from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import DMN

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/feel.md"


def test_builtins_are_listed():
    table = PAGE.read_text(encoding="utf-8").partition("| Family |")[2].partition("\n\n")[0]
    assert set(re.findall("`(.+?)`", table)) == set(builtins_of(DMN))
