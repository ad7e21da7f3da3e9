import doctest

import verdict_analytics as va
from tests.model.documents import DATA, VDJ

PAGE = DATA.parent / "docs/concepts/models.md"


def test_the_examples_are_what_the_product_prints(monkeypatch):
    monkeypatch.chdir(DATA.parent)
    assert doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8") == (0, 4)
    assert str(va.diff_models(VDJ, DATA / "candidates/working_capital-1.2.dmn")) in PAGE.read_text("utf-8")
