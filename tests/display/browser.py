"""Real Chromium and real JupyterLab, both kept to this machine."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

PATIENCE_MS = 90_000
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
_FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
# Unlike Playwright's routes, this keeps the browser's cache, and sends no request through Python.
_OFFLINE = ("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server")
# Parts of JupyterLab that take time to start and that no test uses.
_UNUSED = ("debugger", "lsp", "terminal", "console", "extensionmanager", "toc", "help", "inspector", "csvviewer")
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
# A function of a document. It gives the text of each table cell that is cut off, or has a word broken over two lines.
CLIPPED_CELLS = """page => [...page.querySelectorAll(".va :is(td, th)")].filter(cell => {
  const box = cell.getBoundingClientRect();
  if (!cell.checkVisibility() || !box.width) return false;
  const frame = cell.closest(".scroll, .va").getBoundingClientRect();
  if (cell.scrollWidth > cell.clientWidth + 1) return true;
  if ([...cell.querySelectorAll("textarea")].some(field => field.scrollHeight > field.clientHeight + 2)) return true;
  if (box.right > Math.min(frame.right, page.defaultView.innerWidth) + 1) return true;
  const texts = page.createTreeWalker(cell, NodeFilter.SHOW_TEXT), range = page.createRange();
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    const lines = [...range.getClientRects()].filter(line => line.width).map(line => Math.round(line.top));
    if (new Set(lines).size > 1) return true;
  }
  return false;
}).map(cell => cell.textContent)"""


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no browser: install Chromium to run the browser tests")
    playwright = pytest.importorskip("playwright.sync_api", reason="no browser: Playwright is not installed")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=[*_FLAGS.split(), "--disable-sync", *_OFFLINE])
        yield browser
        browser.close()


@contextmanager
def offline_page(browser, **options):
    """A page that cannot leave this machine. It lists what it `refused`, and its console's `errors`."""
    context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}, **options})
    page = context.new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.refused, page.errors = [], []

    def note(request):
        address = urlsplit(request.url)
        if address.scheme not in ("file", "blob", "data") and address.hostname != "127.0.0.1":
            page.refused.append(request.url)

    context.on("request", note)
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    try:
        yield page
    finally:
        context.close()


def jupyter_environment(folder):
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "JUPYTERLAB_SETTINGS_DIR")
    own = {name: str(folder / f".{name.lower()}") for name in (*names, "JUPYTERLAB_WORKSPACES_DIR")}
    # The server and its kernels skip the same slow import as tests/conftest.py.
    (hidden := folder / ".hidden_modules").mkdir(exist_ok=True)
    (hidden / "rfc3987_syntax.py").write_text("raise ImportError")
    return own | {"PYTHONPATH": os.pathsep.join(filter(None, (str(hidden), os.environ.get("PYTHONPATH"))))}


@contextmanager
def jupyterlab(folder, *, dark=False):
    """Serves `folder`. Gives a function from a notebook's name to its address."""
    own, token = jupyter_environment(folder), secrets.token_hex(16)
    theme = {"@jupyterlab/apputils-extension/themes": {"theme": "JupyterLab Dark" if dark else "JupyterLab Light"}}
    for name, settings in (_SETTINGS | theme).items():
        path = folder / own["JUPYTERLAB_SETTINGS_DIR"] / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    (config := folder / own["JUPYTER_CONFIG_DIR"] / "labconfig").mkdir(parents=True)
    disabled = {f"@jupyterlab/{name}-extension": True for name in _UNUSED}
    (config / "page_config.json").write_text(json.dumps({"disabledExtensions": disabled}))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--ServerApp.terminals_enabled=False"]
    command += ["--ServerApp.jpserver_extensions=jupyter_lsp=False"]
    log = folder / ".lab.log"
    with log.open("wb") as output:
        environment = os.environ | own | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        port = json.loads((folder / own["JUPYTER_RUNTIME_DIR"] / f"jpserver-{server.pid}.json").read_text())["port"]
        yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?token={token}"
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


def run_notebook(page, address):
    page.goto(address)
    page.add_style_tag(content="* { animation: none !important; transition: none !important }")  # spinners take a core
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.connectionStatus === 'connected'"
        " && jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus === 'idle'"
    )
    page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.expandLeft())")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
