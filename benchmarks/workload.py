"""Synthetic traces of the demo's lending model, in any number.

One day of requests is evaluated, and then written again for each further day. A day is larger than a part, so the
repetition helps neither compression nor any cache.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import chain, islice
from pathlib import Path

from data import generate
from verdict_analytics.engine.program import Program
from verdict_analytics.model.read import read_model_file

MODEL = generate.HERE / "models/working_capital-1.1.vdj"
CANDIDATE = generate.HERE / "candidates/working_capital-1.2.dmn"
PER_DAY = 40_000
_FIRST_DAY = date(2026, 9, 1)
_DAY_NS = 86_400 * generate.SECOND


@dataclass
class Workload:
    cases: list[generate.Case]
    lines: list[str]

    @classmethod
    def evaluated(cls, count: int) -> "Workload":
        rng, program, cases = random.Random(1), Program(read_model_file(MODEL)), []
        morning = int(datetime(*_FIRST_DAY.timetuple()[:3], 1, tzinfo=UTC).timestamp()) * generate.SECOND
        for number in range(min(count, PER_DAY)):
            inputs, truth = generate.application(rng, generate.SWITCH)
            inputs["Request"]["channel"] = rng.choice(["web", "web", "broker"])  # these are traced in full
            at = morning + number * 2 * generate.SECOND + rng.randrange(generate.SECOND)
            cases.append(generate.Case(f"r{number}", at, generate.SWITCH - timedelta(number % 2), inputs, truth))
            generate.evaluate(rng, program, cases[-1])
        return cls(cases, [generate.compact(case.trace) + "\n" for case in cases])

    def traces(self, count: int, first_day: int = 0) -> Iterator[str]:
        days = (str(_FIRST_DAY + timedelta(day)) for day in range(first_day, first_day + count // len(self.lines) + 1))
        moved = ([line.replace(f'"{_FIRST_DAY}T', f'"{day}T') for line in self.lines] for day in days)
        return islice(chain.from_iterable(moved), count)

    def write_traces(self, path: Path, count: int, first_day: int = 0) -> Path:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(self.traces(count, first_day))
        return path

    def write_annotated(self, path: Path, count: int) -> Path:
        """The same traces, each with one annotation that ingest does not know."""
        with path.open("w", encoding="utf-8") as file:
            for line in self.traces(count):
                file.write(line.replace('"hit_policy":', '"region":"eu-west-1","hit_policy":', 1))
        return path

    def write_files(self, folder: Path, count: int) -> Path:
        folder.mkdir()
        for number, line in enumerate(self.traces(count)):
            (folder / f"{number}.json").write_text(line, encoding="utf-8")
        return folder

    def write_statements(self, path: Path, count: int) -> Path:
        """A signed statement for each answered broker call: about one trace in three."""
        rng, ship = random.Random(2), generate.Ship()
        with path.open("wb") as file:
            for start in range(0, count, len(self.cases)):
                parent, shift = None, start // len(self.cases) * _DAY_NS
                for case in self.cases[: count - start]:
                    if case.channel == "broker" and "error" not in case.agent_node["annotations"]:
                        at, fields = case.at + shift + case.trace["duration_ns"], generate.review_statement(rng, case)
                        parent = ship.sign("decision", at, fields, parent if rng.random() < 0.95 else None)
                file.write(generate.lines(ship.records))
                ship.records.clear()
        return path

    def write_requests(self, path: Path) -> Path:
        """What a rules engine needs for one day: the inputs, the agent's answer and the recorded outcome."""
        rows = []
        for case in self.cases:
            answer = None if "error" in case.agent_node["annotations"] else case.agent_node["output"]
            inputs = {"business": case.inputs["Business"], "request": case.inputs["Request"]}
            context = inputs | {"letter": case.inputs["Cover Letter"], "answer": answer}
            rows.append({"context": context, "recorded": case.trace["root"]["output"]})
        path.write_bytes(generate.lines(rows))
        return path
