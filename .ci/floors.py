"""Prints pip constraints that hold each dependency at the oldest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    floor = re.match(r"([\w.-]+)>=([\w.]+)", requirement)
    if floor is None:
        raise SystemExit(f"{requirement} has no floor. Give it one, as in name>=1.2.")
    print(f"{floor[1]}=={floor[2]}")
