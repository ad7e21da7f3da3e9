"""Measures a page in headless Firefox, which Playwright cannot drive without a build of its own."""

import html
import json
import shutil
import subprocess

import pytest

_PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    "ui.systemUsesDarkTheme": 1,
    # Firefox has no need of the network here.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
_HOST = """<!doctype html><meta charset="utf-8"><body style="margin:0">
<iframe style="border:0;width:1366px;height:768px" srcdoc="{page}"></iframe>
<script>onload = () => dump("\\nMEASURED " + JSON.stringify(({script})(frames[0].document)) + "\\n")</script>"""


def measured_in_firefox(page, script, folder):
    """What `script`, a function of a document, gives for a page that is 1366 by 768, in the dark theme."""
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if firefox is None:
        pytest.skip("no Firefox: install firefox-esr to check the report in it")
    (profile := folder / "profile").mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    (host := folder / "host.html").write_text(_HOST.format(page=html.escape(page), script=script), encoding="utf-8")
    command = [firefox, "--headless", "--no-remote", "--profile", profile, "--screenshot", folder / "firefox.png"]
    done = subprocess.run([*command, host.as_uri()], capture_output=True, text=True, timeout=180, check=True)
    assert "MEASURED " in done.stdout, done.stdout + done.stderr
    return json.loads(done.stdout.partition("MEASURED ")[2].partition("\n")[0])
