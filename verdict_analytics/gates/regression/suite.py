"""A file of cases run on a model: the row of each case, and what must be said beside them."""

from dataclasses import dataclass

import polars as pl

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import counted
from verdict_analytics.gates.regression.case_file import Case
from verdict_analytics.gates.regression.running import CaseRun, Runner
from verdict_analytics.model.walk import tables

_RULES_LISTED = 10


@dataclass(frozen=True)
class SuiteRun:
    program: Program
    cases: dict[int, Case]  # by line
    runs: dict[int, CaseRun]

    @staticmethod
    def of(program: Program, cases: dict[int, Case]) -> "SuiteRun":
        runner = Runner(program)
        return SuiteRun(program, cases, {line: runner.run(case) for line, case in cases.items()})

    def frame(self) -> pl.DataFrame:
        """`name`, `status` and `message`, as checks have them."""
        rows = [
            (f"line {line}", run.status, run.obstacle or " ".join(run.differences)) for line, run in self.runs.items()
        ]
        return pl.DataFrame(rows, {"name": pl.String, "status": pl.String, "message": pl.String}, orient="row")

    def accepted(self) -> list[Case]:
        """The cases, with this model's results in those that differ."""
        runs = ((self.cases[line], run) for line, run in self.runs.items())
        return [run.as_expectation(case) if run.status == "fail" else case for case, run in runs]

    def coverage(self) -> str:
        hits = {hit for run in self.runs.values() for hit in run.rules}
        rules = [(owned, rule) for owned in tables(self.program.model) for rule in owned.table.rules]
        missed = [
            f"{owned.owner.title} rule {rule.position} ({rule.id})"
            for owned, rule in rules
            if (id(owned.table), rule.id) not in hits
        ]
        text = f"Rule coverage: {len(rules) - len(missed):,} of {counted(len(rules), 'rule')}."
        more = f" and {len(missed) - _RULES_LISTED:,} more" if len(missed) > _RULES_LISTED else ""
        return f"{text} No case hits {', '.join(missed[:_RULES_LISTED])}{more}." if missed else text

    def caveats(self) -> list[str]:
        stale = sorted({name for run in self.runs.values() for name in run.stale})
        return [
            f"Not tested: the prompt or the bindings of the agent {name!r} have changed. The cases replay its answers "
            "to the old question, and it may now answer differently."
            for name in stale
        ]
