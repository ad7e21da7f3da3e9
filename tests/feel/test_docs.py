"""The manual's examples run, and its list of built-ins is the real one."""

import doctest
import re
from pathlib import Path

from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import DMN

PAGE = Path(__file__).resolve().parents[2] / "docs/concepts/feel.md"


def test_examples():
    result = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed


def test_builtins_are_listed():
    table = PAGE.read_text(encoding="utf-8").partition("| Family |")[2].partition("\n\n")[0]
    assert set(re.findall("`(.+?)`", table)) == set(builtins_of(DMN))
