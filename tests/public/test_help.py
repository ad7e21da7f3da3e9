"""Every public function has help, and the examples in docstrings print what they say."""

import doctest
import importlib
import shutil
from pathlib import Path

import polars as pl
import pytest

import verdict_analytics as va
from docs.tools.public import public
from tests.public.surface import lacks

PACKAGE = Path(va.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")


@pytest.fixture(scope="module")
def archive(demo_lake, tmp_path_factory):
    return va.Archive(shutil.copytree(demo_lake, tmp_path_factory.mktemp("examples") / "lake"))


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples(module, archive, tmp_path, monkeypatch):
    names = {"va": va, "pl": pl, "demo": va.demo_data(), "archive": archive}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(importlib.import_module(module), extraglobs=names):
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        runner.run(test)
    assert runner.tries and not runner.failures


def test_no_public_help_has_a_gap():
    assert {"Archive.replay", "ReplayResult.transitions", "load_model"} <= set(public())
    gaps = {name: list(lacks(function, called)) for name, (function, called) in public().items()}
    assert {name: missing for name, missing in gaps.items() if missing} == {}


def test_gaps_are_seen():
    def bare(rows: "_Private") -> int:  # noqa: F821
        """Count."""

    assert len(list(lacks(bare, called=True))) == 5
