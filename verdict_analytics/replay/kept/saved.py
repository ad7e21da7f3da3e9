"""A replay saved in a folder: its tables as Parquet, its models, and an index."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import polars as pl

from verdict_analytics.analysis.explore.conditions import SqlCondition
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.feel.dialects import dialect_named
from verdict_analytics.model.read import read_model
from verdict_analytics.replay.decide.context import Options
from verdict_analytics.replay.inputs.supplied import Supplement
from verdict_analytics.replay.kept.state import SCHEMAS, Pieces, State
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.run.job import Job
from verdict_analytics.replay.run.overrides import Override
from verdict_analytics.replay.scratch import Scratch, writing
from verdict_analytics.store.locations import locate
from verdict_analytics.store.source import Selection, Source

FORMAT_VERSION = 2  # format 1 has no dialects, overrides or conditions
INDEX = "replay.json"


def require_free(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / INDEX).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise VerdictAnalyticsError(f"{folder} holds other files. Save the replay to a new or empty folder.")


def save(state: State, folder: Path, *, move: bool = False) -> State:
    """Replaces an earlier replay in the folder. The index is written last, so half a replay never loads."""
    require_free(folder)
    job, pieces, index = state.job, Pieces(), _index(state)
    programs = {p.model.hash: p.model for p in (job.candidate, job.baseline, *job.versions.values()) if p}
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
        if job.supplement:
            (draft.path / "inputs").mkdir()
            job.supplement.scan().sink_parquet(draft.path / "inputs/part-00000.parquet")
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
    return State(job, state.tally, pieces)


def _part(name: str, number: int) -> str:
    return f"{name}-{number:05}.parquet"


def _index(state: State) -> dict[str, Any]:
    job = state.job
    programs = (job.candidate, job.baseline, *job.versions.values())
    index = {
        "format_version": FORMAT_VERSION,
        "model_hash": job.candidate.model.hash,
        "baseline_hash": job.baseline and job.baseline.model.hash,
        "recorded_hashes": sorted(full for full, _, _ in state.tally.rows("version") if full),
        "dialect": job.candidate.dialect.name,
        "baseline_dialect": job.baseline and job.baseline.dialect.name,
        "overrides": job.overrides,
        "known_hashes": sorted(job.versions),
        "models": {p.model.hash: [p.model.format, p.model.filename] for p in programs if p},
        **_saved_source(job.source),
        "reuse": job.options.reuse,
        "agents": job.options.agents if isinstance(job.options.agents, str) else "function",
        "inputs": job.supplement and job.supplement.paths,
        "counts": [[*key, count] for key, count in state.tally.counts.items()],
    }
    # Parts are named after their replay, so that a result still in use cannot read those of one that replaced it.
    return index | {"name": hashlib.sha256(json.dumps(index).encode()).hexdigest()[:12]}


def _saved_source(source: Source) -> dict[str, Any]:
    filters = {
        key: sorted(each) if isinstance(each, frozenset) else each for key, each in vars(source.selection).items()
    }
    del filters["matches"]  # which is worked out afresh from the conditions
    filters["conditions"] = [
        {"text": each.text, **_saved_source(each.scope)}
        for each in source.selection.conditions
        if isinstance(each, SqlCondition)
    ]
    prices = source.prices and str(source.prices)
    return {"archive": str(source.root), "tz": source.tz, "prices": prices, "selection": filters}


def _loaded_source(saved: dict[str, Any]) -> Source:
    filters = dict(saved["selection"])
    conditions = tuple(SqlCondition(each["text"], _loaded_source(each)) for each in filters.pop("conditions", ()))
    times = tuple(filters.pop("trace_times"))
    filters = {key: frozenset(each) if isinstance(each, list) else each for key, each in filters.items()}
    selection = Selection(**filters, trace_times=times, conditions=conditions)
    return Source(locate(saved["archive"]), selection, saved["tz"], saved["prices"] and Path(saved["prices"]))


def load(folder: Path) -> State:
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        if index["format_version"] > FORMAT_VERSION:
            raise VerdictAnalyticsError(f"{folder} was saved by a newer release. Upgrade verdict-analytics.")
        programs = {
            full: Program(read_model((folder / "models" / f"{full}.{suffix}").read_bytes(), filename))
            for full, (suffix, filename) in index["models"].items()
        }
        source = _loaded_source(index)
        inputs = index["inputs"] and Supplement(
            pl.read_parquet(folder / "inputs/part-00000.parquet", glob=False), tuple(map(tuple, index["inputs"]))
        )
        options = Options(index["reuse"], lost_function if index["agents"] == "function" else index["agents"])
        versions = {full: programs[full] for full in index["known_hashes"]}
        candidate, baseline = (
            full and Program(programs[full].model, dialect_named(index.get(dialect) or "verdict"))
            for full, dialect in ((index["model_hash"], "dialect"), (index["baseline_hash"], "baseline_dialect"))
        )
        overrides = tuple(Override(name, tuple(fields), text) for name, fields, text in index.get("overrides", ()))
        job = Job(source, candidate, baseline, versions, options, inputs, overrides, kept={})
        pieces: Pieces = {t: [folder / t / _part(index["name"], n) for n in range(index["parts"][t])] for t in SCHEMAS}
        state = State(job, ReplayCounts((tuple(key), count) for *key, count in index["counts"]), pieces)
        for table in SCHEMAS:
            state.scan(table).select(pl.len()).collect()
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise VerdictAnalyticsError(
            f"{folder} is not a whole saved replay ({error}). Give the folder that `out` or `save` wrote."
        ) from None
    return state


def lost_function(_: object) -> None:
    raise VerdictAnalyticsError("a saved replay does not keep that function")
