import gc
import subprocess
import sys
import uuid
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import verdict_analytics as va
from benchmarks import minio

SHARED = Path(__file__).resolve().parents[2] / "shared"

# With JupyterLab installed, jsonschema spends seconds on importing this grammar of IRIs, which no test checks.
sys.modules.setdefault("rfc3987_syntax", None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # What has been imported lives to the end, so the garbage collector need not keep going through it.
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout. CI fails when a test skips for the lack of it."""
    if not (SHARED / "design.md").is_file():
        pytest.skip("the reference material in ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def loan(shared, tmp_path_factory):
    """The folder that the loan reference writes: traces in every container, models and expected.json."""
    folder = tmp_path_factory.mktemp("loan")
    subprocess.run([sys.executable, "-B", shared / "loan/reference.py", folder], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def demo_lake(tmp_path_factory):
    """The folder of an archive of the demo data. Copy it before changing it."""
    demo, folder = va.demo_data(), tmp_path_factory.mktemp("demo") / "lake"
    with warnings.catch_warnings(action="ignore", category=va.VerdictAnalyticsWarning):
        va.Archive(folder).ingest(demo / "models", demo / "traces", demo / "treeship")
    return folder


@pytest.fixture(scope="session")
def minio_settings(tmp_path_factory):
    if not minio.is_installed():
        pytest.skip(f"object storage is not tested: {minio.ABSENT}")
    with minio.minio(tmp_path_factory.mktemp("minio")) as settings:
        yield settings


@pytest.fixture
def bucket(minio_settings, monkeypatch, tmp_path):
    """The URL of an empty prefix on MinIO. The test has its own cache, in `tmp_path / "cache"`."""
    for name in minio.other_settings():
        monkeypatch.delenv(name)
    for name, value in (minio_settings | {"VERDICT_ANALYTICS_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    return f"s3://{minio.BUCKET}/{uuid.uuid4().hex}"
