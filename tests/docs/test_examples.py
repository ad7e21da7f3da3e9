"""Runs the code blocks of each page from top to bottom, in one folder. docs/contributing.md describes the fences."""

import contextlib
import doctest
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.docs import pages
from verdict_analytics.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
# These install software, start servers or run the tests and benchmarks themselves, which a test cannot do cheaply.
NOT_RUN = (
    "pip install ",
    "python3 run.py ",
    "python3 -m venv ",
    ". .venv/",
    "python -m benchmarks",
    "dask ",
    "jupyter ",
)
# The examples of these pages come from docstrings, and tests/public/test_help.py runs them.
FROM_DOCSTRINGS = pages.DOCS / "reference/python"
# Each of these draws a report or exports tests, which takes seconds. .ci/run runs them after the test command.
LONG = ("start.md", "monthly-review.md", "signing-off.md", "ci-gate.md")
SET_UP = pages.DOCS / "recipes/demo-data.md"


def examples(page):
    blocks = [token for token in pages.tokens(page) if token.type in ("fence", "code_block")]
    return [block for block in blocks if block.info != "text"]


@pytest.fixture(scope="module")
def practice(tmp_path_factory):
    """The folder that a reader gets by following the page on the demo data."""
    with contextlib.chdir(tmp_path_factory.mktemp("empty")):
        for block in examples(SET_UP):
            run_block(block, {}, SET_UP)
        return Path.cwd()


@pytest.fixture
def folder(practice, tmp_path, monkeypatch):
    """The practice folder, which is put back afterwards. It keeps its path, so that ingest knows its files again."""
    monkeypatch.chdir(practice)
    given = set(practice.iterdir()) - {practice / "lake"}
    shutil.copytree("lake", tmp_path / "lake")
    yield practice
    for made in set(practice.iterdir()) - given:
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    shutil.move(tmp_path / "lake", practice / "lake")


def run_command(line):
    """Run one line of shell in this process, and return its standard output."""
    program, *arguments = shlex.split(line, comments=True)
    assert program == "verdict-analytics", f"cannot run: {line}"
    saved_as = None
    if arguments[-2:-1] == [">"]:
        *arguments, _, saved_as = arguments
    result = CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "120"})
    expected_code = re.search(r"# exits (\d)", line)
    assert result.exit_code == (int(expected_code[1]) if expected_code else 0), f"{line}\n{result.output}"
    if saved_as:
        Path(saved_as).write_text(result.stdout, encoding="utf-8")
    return result.stdout


def run_block(block, names, page):
    language, text, line = block.info.partition(" ")[0], block.content, block.map[0] + 1
    if title := re.search(r'title="(.+?)"', block.info):
        Path(title[1]).write_text(text, encoding="utf-8")
    elif language == "python":
        exec(compile("\n" * line + text, str(page), "exec"), names)
    elif language == "pycon":
        test, report = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), line), []
        failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
        assert tried and not failed, "".join(report)
        names.update(test.globs)
    elif language == "sh":
        for command in text.replace("\\\n", " ").splitlines():
            if command.strip() and not command.startswith(("#", *NOT_RUN)):
                run_command(command)
    elif language == "console":
        for session in re.split(r"(?m)^\$ ", text.replace("\\\n", " "))[1:]:
            command, _, expected = session.partition("\n")
            printed = run_command(command)
            assert doctest.OutputChecker().check_output(expected, printed, FLAGS), f"{command} printed\n{printed}"
    else:
        pytest.fail(f"{page}:{line}: a block must be python, pycon, sh, console or text, or have a title")


def runnable_pages():
    for page in pages.PAGES:
        if page != SET_UP and page.parent != FROM_DOCSTRINGS and examples(page):
            yield pytest.param(page, id=pages.name(page), marks=[pytest.mark.slow] if page.name in LONG else [])


@pytest.mark.parametrize("page", list(runnable_pages()))
def test_examples(page, folder, request):
    blocks = examples(page)
    if any("s3://" in block.content for block in blocks):
        request.getfixturevalue("bucket")
    names = {"va": va, "pl": pl, "demo": va.demo_data(), "archive": va.Archive("lake")}
    for block in blocks:
        run_block(block, names, page)


@pytest.mark.parametrize(
    "markdown",
    [
        "```python\narchive.no_such_method()\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
        "```sh\nverdict-analytics lint old.dmn\n```",
        "```sh\nverdict-analytics --version  # exits 3\n```",
        "```sh\nls\n```",
        "```console\n$ verdict-analytics --version\nsomething else\n```",
        "    verdict-analytics --version",
    ],
)
def test_a_wrong_example_fails(markdown, folder):
    (page := folder / "page.md").write_text(markdown)
    with pytest.raises((AssertionError, AttributeError, pytest.fail.Exception)):
        run_block(*examples(page), {"archive": va.Archive("lake")}, page)
