"""A private MinIO on 127.0.0.1, for the tests and benchmarks of object storage."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

BUCKET = "bucket"
KEY, SECRET = "dummy-access-key", "dummy-secret-key"
ABSENT = "there is no `minio` on the PATH. conda-forge's minio-server package has it"


def is_installed() -> bool:
    return shutil.which("minio") is not None


@contextmanager
def minio(folder: Path) -> Iterator[dict[str, str]]:
    """Serve one empty bucket from `folder`. Gives the environment variables that a client needs."""
    (folder / "data" / BUCKET).mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "data"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 60
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("MinIO did not start")
                time.sleep(0.05)
            # A client with no keys would look for a cloud's metadata address, so every client gets these.
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ALLOW_HTTP": "true",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_REGION": "us-east-1",
                "NO_PROXY": "127.0.0.1",
                "VERDICT_ANALYTICS_CACHE": str(folder / "cache"),
            }
        finally:
            server.kill()


def other_settings() -> list[str]:
    """The user's own variables, which must be removed so that no request can go to their real store."""
    return [name for name in os.environ if name.startswith("AWS_") and name != "AWS_CA_BUNDLE"]


@contextmanager
def serving(folder: Path) -> Iterator[None]:
    """For a script: start MinIO, and point this process at it for good."""
    if not is_installed():
        raise SystemExit(f"Cannot run: {ABSENT}.")
    with minio(folder) as settings:
        for name in other_settings():
            del os.environ[name]
        os.environ.update(settings)
        yield


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False
