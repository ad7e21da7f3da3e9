"""Sets up .venv as far as a task needs, then runs it: python run.py demo|test|lint|lab|docs|bench [ARGUMENT...]"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

# Each task's extra, and its commands.
TASKS = {
    "demo": ("", ["verdict-analytics demo"]),
    "test": ("dev", ["pytest -q -rs --numprocesses logical --maxprocesses 4 --dist loadfile"]),
    "lint": ("dev", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "lab": ("lab", ["jupyter-lab --ip 127.0.0.1 notebooks"]),
    "docs": ("docs", ["python -m docs.tools.reference", "sphinx-build -q -W -a -E -c docs/tools docs site"]),
    "bench": ("bench", ["python -m benchmarks"]),
}


def run(command: str, *arguments: str, cwd: Path = ROOT) -> None:
    program, *flags = command.split()
    path = f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"
    if code := subprocess.call([BIN / program, *flags, *arguments], cwd=cwd, env=os.environ | {"PATH": path}):
        sys.exit(code)


def set_up(extra: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
    if (stamp := VENV / f"installed-{extra or 'base'}-{wanted}").exists():
        return
    print(f"Installing into {VENV}. This takes a minute or two, once.", file=sys.stderr, flush=True)
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run("python -m pip install -q --disable-pip-version-check -e", f".[{extra}]" if extra else ".")
    stamp.touch()


def main(task: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before pip can check
        sys.exit("verdict-analytics needs Python 3.11 or later.")
    if task not in TASKS:
        sys.exit(__doc__)
    extra, commands = TASKS[task]
    set_up(extra)
    for command in commands:
        run(command, *arguments, cwd=Path.cwd() if task == "demo" else ROOT)
    if task == "docs":
        print(f"Open {(ROOT / 'site' / 'index.html').as_uri()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
