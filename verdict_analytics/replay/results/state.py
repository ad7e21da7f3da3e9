"""Running a replay, and what is kept of it: in memory, in a temporary folder, or saved."""

import hashlib
import json
import shutil
import tempfile
import uuid
import weakref
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.read import read_model
from verdict_analytics.replay.inputs.supplied import Supplement
from verdict_analytics.replay.results import counting, rows
from verdict_analytics.replay.results.rows import View
from verdict_analytics.replay.run import job
from verdict_analytics.replay.run.job import Job, Task, writing
from verdict_analytics.replay.run.judge import Judgement
from verdict_analytics.replay.run.rerun import Options
from verdict_analytics.replay.tally import Tally
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection, Source

FORMAT_VERSION = 1
INDEX = "replay.json"
SCHEMAS = rows.SCHEMAS | {"transitions": counting.TRANSITIONS}

_IN_MEMORY = 5  # the results of more tasks than this go to disk

Pieces = dict[str, list[View | pl.DataFrame | Path]]


class Scratch:
    """A temporary folder that lasts as long as this object."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=".verdict-replay-" if parent else "verdict-replay-", dir=parent))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class State:
    job: Job
    tally: Tally
    pieces: Pieces
    scratch: Scratch | None = field(default=None, repr=False)

    def scan(self, table: str) -> pl.LazyFrame:
        for source in (piece.packed if isinstance(piece, View) else piece for piece in self.pieces[table]):
            if isinstance(source, Path) and not source.exists():
                raise VerdictAnalyticsError(f"{source} is missing or was replaced. Load or run the replay again.")
        return _scan(self.pieces[table]) if self.pieces[table] else pl.LazyFrame(schema=SCHEMAS[table])


def _scan(pieces: list[View | pl.DataFrame | Path]) -> pl.LazyFrame:
    return pl.concat([piece.scan() if isinstance(piece, View) else rows.scan(piece) for piece in pieces])


def _as_tables(folder: Path, asked: Job, task: Task) -> tuple[Tally, Pieces]:
    """As they are saved, so that the coordinator has only files to move."""
    tally, pieces = _replay(None, asked, task)
    with writing(folder):
        return tally, {
            table: [_write(_scan(each), folder / f"{table}-{task.number:05}.parquet")] if each else []
            for table, each in pieces.items()
        }


def _replay(folder: Path | None, asked: Job, task: Task) -> tuple[Tally, Pieces]:
    """With a folder, the packed rows go there."""
    tally, pieces = Tally(), Pieces({table: [] for table in SCHEMAS})
    for number, group in enumerate(asked.groups(task.parts)):
        judged = Judgement(group, asked.candidate, asked.baseline, asked.options)
        counting.count_statuses(judged, tally)
        counting.count_details(judged, tally)
        views = rows.views(judged, asked.candidate.model.hash, asked.baseline.model.hash if asked.baseline else None)
        if folder:
            with writing(folder):
                path = _write(rows.scan(views[0].packed), folder / f"packed-{task.number:05}-{number}.parquet")
            views = [replace(view, packed=path) for view in views]
        for view in views:
            pieces[view.table].append(view)
        pieces["transitions"] += counting.transitions(judged)
    return tally, pieces


def _write(frame: pl.LazyFrame, path: Path) -> Path:
    """A task may run twice, so each run writes its own file and then takes the name."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    frame.collect().write_parquet(draft, compression_level=1)
    return draft.replace(path)


def shared(asked: Job, scratch: Scratch | None) -> Job:
    """The job with the user's inputs in a file, from which each worker takes its own."""
    if scratch is None or asked.supplement is None or not isinstance(asked.supplement.table, pl.DataFrame):
        return asked
    with writing(scratch.path):
        path = _write(asked.supplement.table.lazy(), scratch.path / "inputs.parquet")
    return replace(asked, supplement=replace(asked.supplement, table=path))


def replay(session: Session, asked: Job, executor: Executor | None = None, out: Path | None = None) -> State:
    tasks, scratch = job.plan_tasks(session), None
    if out is not None:
        _require_free(out)
    if executor is not None or len(tasks) > _IN_MEMORY:
        with writing(out or Path(tempfile.gettempdir())):
            scratch = Scratch(out)
    state = State(asked, Tally(), {table: [] for table in SCHEMAS}, scratch)
    if scratch and (executor or out):
        work = partial(_as_tables, scratch.path)
    else:
        work = partial(_replay, scratch.path if scratch else None)
    for tally, pieces in job.run(work, shared(asked, scratch), tasks, executor, "Replay"):
        state.tally.counts.update(tally.counts)
        for table, each in pieces.items():
            state.pieces[table] += each
    return state if out is None else save(state, out, move=True)


def _require_free(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / INDEX).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise VerdictAnalyticsError(f"{folder} holds other files. Save the replay to a new or empty folder.")


def save(state: State, folder: Path, *, move: bool = False) -> State:
    """Replaces an earlier replay in the folder. The index is written last, so half a replay never loads."""
    _require_free(folder)
    asked, pieces, index = state.job, Pieces(), _index(state)
    programs = {p.model.hash: p.model for p in (asked.candidate, asked.baseline, *asked.versions.values()) if p}
    with writing(folder):
        draft = Scratch(folder)
        for table in (*SCHEMAS, "models"):
            (draft.path / table).mkdir()
        for table in SCHEMAS:
            files = [piece for piece in state.pieces[table] if isinstance(piece, Path)]
            for number, file in enumerate(files):
                (shutil.move if move else shutil.copyfile)(file, draft.path / table / _part(index["name"], number))
            if not files:
                state.scan(table).sink_parquet(draft.path / table / _part(index["name"], 0))
            pieces[table] = [folder / table / path.name for path in sorted((draft.path / table).iterdir())]
        for full, model in programs.items():
            (draft.path / "models" / f"{full}.{model.format}").write_bytes(model.source)
        if asked.supplement:
            (draft.path / "inputs").mkdir()
            asked.supplement.scan().sink_parquet(draft.path / "inputs/part-00000.parquet")
        index["parts"] = {table: len(each) for table, each in pieces.items()}
        (draft.path / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")
        if (folder / INDEX).exists():
            (folder / INDEX).write_text("{}", encoding="utf-8")
        for name in (*SCHEMAS, "models", "inputs"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for path in sorted(draft.path.iterdir(), key=lambda path: path.name == INDEX):
            path.replace(folder / path.name)
        draft.remove()
    if move and state.scratch:
        state.scratch.remove()
    return State(asked, state.tally, pieces)


def _part(name: str, number: int) -> str:
    return f"{name}-{number:05}.parquet"


def _index(state: State) -> dict[str, Any]:
    asked, source = state.job, state.job.source
    programs = (asked.candidate, asked.baseline, *asked.versions.values())
    index = {
        "format_version": FORMAT_VERSION,
        "model_hash": asked.candidate.model.hash,
        "baseline_hash": asked.baseline and asked.baseline.model.hash,
        "recorded_hashes": sorted(full for full, _, _ in state.tally.rows("version") if full),
        "known_hashes": sorted(asked.versions),
        "models": {p.model.hash: [p.model.format, p.model.filename] for p in programs if p},
        "archive": str(source.root),
        "tz": source.tz,
        "prices": source.prices and str(source.prices),
        "selection": {
            k: sorted(v) if isinstance(v, frozenset) else v
            for k, v in vars(source.selection).items()
            if k not in ("conditions", "matches")
        },
        "reuse": asked.options.reuse,
        "agents": asked.options.agents if isinstance(asked.options.agents, str) else "function",
        "inputs": asked.supplement and asked.supplement.paths,
        "counts": [[*key, count] for key, count in state.tally.counts.items()],
    }
    # Parts are named after their replay, so that a result still in use cannot read those of one that replaced it.
    return index | {"name": hashlib.sha256(json.dumps(index).encode()).hexdigest()[:12]}


def load(folder: Path) -> State:
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        if index["format_version"] > FORMAT_VERSION:
            raise VerdictAnalyticsError(f"{folder} was saved by a newer release. Upgrade verdict-analytics.")
        programs = {
            full: Program(read_model((folder / "models" / f"{full}.{suffix}").read_bytes(), filename))
            for full, (suffix, filename) in index["models"].items()
        }
        chosen: dict[str, Any] = {
            k: (tuple if k == "trace_times" else frozenset)(v) if isinstance(v, list) else v
            for k, v in index["selection"].items()
        }
        source = Source(
            Path(index["archive"]), Selection(**chosen), index["tz"], index["prices"] and Path(index["prices"])
        )
        inputs = index["inputs"] and Supplement(
            pl.read_parquet(folder / "inputs/part-00000.parquet", glob=False), tuple(map(tuple, index["inputs"]))
        )
        options = Options(index["reuse"], _lost_function if index["agents"] == "function" else index["agents"])
        versions = {full: programs[full] for full in index["known_hashes"]}
        asked = Job(
            source, programs[index["model_hash"]], programs.get(index["baseline_hash"]), versions, options, inputs, {}
        )
        pieces: Pieces = {t: [folder / t / _part(index["name"], n) for n in range(index["parts"][t])] for t in SCHEMAS}
        state = State(asked, Tally((tuple(key), count) for *key, count in index["counts"]), pieces)
        for table in SCHEMAS:
            state.scan(table).select(pl.len()).collect()
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise VerdictAnalyticsError(
            f"{folder} is not a whole saved replay ({error}). Give the folder that `out` or `save` wrote."
        ) from None
    return state


def _lost_function(_: object) -> None:
    raise VerdictAnalyticsError("a saved replay does not keep that function")
