import uuid

import pytest

from benchmarks import minio
from tests.store.proxy import Proxy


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


@pytest.fixture
def proxy(bucket, minio_settings, monkeypatch):
    """Sends the test's requests through a `Proxy`, with no retries to wait for."""
    with Proxy(minio_settings["AWS_ENDPOINT_URL"]) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        monkeypatch.setattr("verdict_analytics.store.backends.client.RETRIES", 0)
        yield running
