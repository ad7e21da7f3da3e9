import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import minio


@pytest.mark.skipif(sys.platform != "linux", reason="the soak forks")
@pytest.mark.parametrize("storage", ["folder", "bucket"])
@pytest.mark.slow
def test_a_short_soak_loses_and_doubles_nothing(storage):
    if storage == "bucket" and not minio.is_installed():
        pytest.skip(f"object storage is not tested: {minio.ABSENT}")
    command = [sys.executable, "-m", "benchmarks.soak", "--kills", "4", "--storage", storage]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.split(",")[0]) == (0, f"{storage}: 4 kills"), result.stderr
