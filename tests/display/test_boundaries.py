"""Display draws what analysis gives it. import-linter holds its imports, and these tests hold the rest."""

import ast
import re
from pathlib import Path

import pytest

from verdict_analytics import display

ROOT = Path(display.__file__).parent
SQL = re.compile(r"\bselect\b.*\bfrom\b|^from \w+( where .*)?$|\b(group|order) by\b|\btemp view\b", re.DOTALL)


def sql_in(source):
    """Text that reads as SQL, and imports of the database. Docstrings are prose, and may quote a query."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    texts = [str(n.value) for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings]
    texts += [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    return [text for text in texts if SQL.search(text)] + [line for line in imports if "duckdb" in line]


def foreign_private_names(sources):
    """Private names that a package's modules read or import, though none of them defines them."""
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute)}
    used |= {alias.name for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}
    defined = {n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
    defined |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    return sorted(name for name in used - defined if name.startswith("_") and not name.endswith("_"))


def test_the_checks_notice_what_they_look_for():
    assert len(sql_in('import duckdb\nask("from llm_calls")\nask(f"select {x} from traces")')) == 3
    assert foreign_private_names(["from a import _b\nx._c, x._d", "x._d = 1"]) == ["_b", "_c"]


@pytest.mark.parametrize("package", sorted({path.parent for path in ROOT.rglob("*.py")}), ids=lambda path: path.name)
def test_a_display_package_holds_no_sql_and_reads_nothing_private_of_another(package):
    sources = {path.name: path.read_text(encoding="utf-8") for path in package.glob("*.py")}
    for name, source in sources.items():
        assert sql_in(source) == [], name
    assert foreign_private_names(sources.values()) == []
