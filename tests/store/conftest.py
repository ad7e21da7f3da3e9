import pytest

from tests.store.proxy import Proxy


@pytest.fixture
def proxy(bucket, minio_settings, monkeypatch):
    """Sends the test's requests through a `Proxy`, with no retries to wait for."""
    with Proxy(minio_settings["AWS_ENDPOINT_URL"]) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        monkeypatch.setattr("verdict_analytics.store.backends.client.RETRIES", 0)
        yield running
