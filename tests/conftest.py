import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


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
