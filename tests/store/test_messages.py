import io
import logging
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest

import verdict_analytics as va
from verdict_analytics import messages, progress
from verdict_analytics.errors import warn

LOOP = """
import logging, warnings
from verdict_analytics.errors import warn
for _ in range(3):
    with warnings.catch_warnings():  # as pandas and Polars do, which makes Python forget what it has shown
        warn("2 traces were left out.")
logging.basicConfig(format="%(levelname)s %(name)s %(message)s")
warn("A price is missing.")
warnings.filterwarnings("ignore", "A price")
warn("A price is old.")
"""


def test_a_warning_shows_once_with_no_path_and_obeys_logging_and_filters():
    printed = subprocess.run([sys.executable, "-c", LOOP], capture_output=True, text=True, check=True).stderr
    assert printed == "Warning: 2 traces were left out.\nWARNING verdict_analytics A price is missing.\n"


def test_a_warning_can_still_be_recorded_or_raised(capsys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            warn("Left out.")
    assert [(each.category, each.filename) for each in caught] == [(va.VerdictAnalyticsWarning, __file__)] * 2
    with pytest.raises(va.VerdictAnalyticsWarning):
        warn("Left out.")
    assert capsys.readouterr().err == ""


def test_a_notebook_gets_an_escaped_note_and_nothing_on_stderr(monkeypatch, capsys):
    shown = []
    monkeypatch.setattr(messages, "notebook", lambda: SimpleNamespace(execution_count=1))
    monkeypatch.setattr(messages.LOGGER, "propagate", False)
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
    messages.tell("<b>x</b>\x1b was left out.", logging.WARNING)
    assert shown[0]["text/plain"] == r"Warning: <b>x</b>\x1b was left out."
    assert "&lt;b&gt;x" in shown[0]["text/html"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_drawn_on_a_terminal_and_only_logged_elsewhere(monkeypatch, caplog, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    caplog.set_level(logging.INFO, "verdict_analytics")
    job = progress.Progress("Reading", 4)
    for _ in range(4):
        job.advance()
    job.close()
    assert ("Reading: 25%" in screen.getvalue()) is is_terminal
    assert [message[:12] for message in caplog.messages] == ([] if is_terminal else ["Reading: 25%"])
