"""Choose few cases that meet every goal. A goal is a rule to hit, a result to show or a change to notice."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller

import numpy as np
from msgspec.structs import replace

from verdict_analytics.engine.columnar.arrays import Mask, combinations
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.engine.program import Program
from verdict_analytics.gates.regression import mutations
from verdict_analytics.gates.regression.case_file import Case
from verdict_analytics.gates.regression.from_traces import cases_of, unusable
from verdict_analytics.gates.regression.running import Runner, error_code
from verdict_analytics.gates.regression.trials import Trial
from verdict_analytics.replay.run.batch import CaseBatch

Goals = Iterator[tuple[str, Mask]]

# A result with more values than this is an amount or free text, and not a set of outcomes.
MAX_LABELS, MAX_NUMBERS = 50, 12
_CANDIDATES = 512  # of the rows that meet a goal, so many are compared by the other goals that they meet


@dataclass(eq=False)
class _Pick:
    case: Case
    goals: list[str]  # the most telling first


class Picker:
    """Takes the batches of one model version in turn, and keeps nothing of them but the cases that it picks."""

    def __init__(self, program: Program, keep: list[Path]) -> None:
        self._runner, self._keep = Runner(program), keep
        self._thresholds, self._swaps = mutations.thresholds(program), mutations.swaps(program)
        self._picks: list[_Pick] = []
        self._met: set[str] = set()
        self._unnoticed: dict[str, int] = {}  # by threshold, the largest move that no case notices
        self._outcomes: dict[str, set[str]] = defaultdict(set)  # the goals of each decision or field
        self._not_outcomes: set[str] = set()  # the decisions and fields that have too many values
        self.traces = self.unverified = 0
        self.left_out: Counter[str] = Counter()
        self.kept_fields_seen: set[Path] = set()

    def add(self, batch: CaseBatch) -> None:
        self.traces += batch.size
        if batch.plan is None:
            self.left_out["the model has no such entry"] += batch.size
            return
        trial, paths = Trial(batch), [*self._runner.fields_read(batch.plan).paths, *self._keep]
        for reason, rows in unusable(trial, paths).items():
            self.left_out[reason] += int(rows.sum())
            trial.rows = trial.rows & ~rows
        if not trial.rows.any():
            return
        goals = dict(_packed(self._boundaries(trial)))
        for pick in self._picks:
            pick.goals = [goal for goal in pick.goals if goal not in goals]
        others = chain(self._recorded(trial), self._requests(trial, paths))
        goals |= _packed((goal, rows & trial.rows) for goal, rows in others if goal not in self._met)
        goals |= _packed(each for each in self._swapped(trial) if each[0] not in self._met)
        if goals:
            self._pick(trial, goals)

    def cases(self) -> list[Case]:
        """The picks, without those whose goals other picks meet as well."""
        dropped = {goal for name in self._not_outcomes for goal in self._outcomes[name]}
        picks = [_Pick(pick.case, [goal for goal in pick.goals if goal not in dropped]) for pick in self._picks]
        counts = Counter(goal for pick in picks for goal in pick.goals)
        for pick in sorted(picks, key=lambda each: len(each.goals)):
            if all(counts[goal] > 1 for goal in pick.goals):
                counts.subtract(pick.goals)
                picks.remove(pick)
        cases = (replace(pick.case, why=next(goal for goal in pick.goals if counts[goal] == 1)) for pick in picks)
        return sorted(cases, key=lambda case: case.why)

    def _pick(self, trial: Trial, goals: dict[str, np.ndarray]) -> None:
        """The rarest goal is served first, by the row that meets most of the goals that are left."""
        names, bits = list(goals), np.stack(list(goals.values()))
        left, met = np.ones(len(names), np.bool_), {}
        for goal in np.argsort([np.count_nonzero(np.unpackbits(each)) for each in bits], kind="stable"):
            if left[goal]:
                rows = np.flatnonzero(np.unpackbits(bits[goal]))[:_CANDIDATES]
                meets = (bits[:, rows // 8] >> (7 - rows % 8).astype(np.uint8) & 1).astype(np.bool_)
                best = int(meets[left].sum(axis=0).argmax())
                met[int(rows[best])] = [names[each] for each in np.flatnonzero(meets[:, best])]
                left &= ~meets[:, best]
        rows = np.array(sorted(met))
        for row, case in zip(rows.tolist(), cases_of(trial, rows, self._runner, self._keep), strict=True):
            if case is None:
                self.unverified += 1
            else:
                self._picks.append(_Pick(case, met[row]))
                self._met.update(met[row])

    def _boundaries(self, trial: Trial) -> Goals:
        """The rows that notice a smaller move of a threshold than any earlier batch did."""
        for threshold in self._thresholds:
            within = self._unnoticed.get(threshold.name)
            if found := trial.nearest(threshold, within):
                self._unnoticed[threshold.name] = found[0]
                yield f"first to notice {threshold.name}", found[1]

    def _swapped(self, trial: Trial) -> Goals:
        for swap in self._swaps:
            if (goal := f"notices {swap.name}") not in self._met:
                rows = trial.noticing(swap.texts, trial.rows)
                column = trial.column(next(iter(swap.texts))) if swap.opens_cell else None
                labels = None if column is None else _by_value(column, rows)
                yield from ((f"{goal} to {text}", own) for text, own in labels.items()) if labels else [(goal, rows)]

    def _recorded(self, trial: Trial) -> Goals:
        run = trial.run
        yield f"enters by {run.route.steps.plan.entry!r}", trial.rows
        for name, step in run.route.steps.by_id.items():
            outcome, recorded, title = run.outcomes[name], trial.batch.cases[name], repr(step.decision.title)
            ran = trial.rows & (recorded.finished | recorded.failed)
            rules = outcome.rules.only(ran)
            table = f"the fallback of {title}" if step.agent else title
            for rule_id in sorted({rule_id for matched in rules.values for rule_id in matched or ()}):
                yield f"hits rule {rule_id} of {table}", rules.where(methodcaller("count", rule_id))
            yield f"matches no rule of {table}", rules.where(lambda matched: not matched)
            codes = recorded.errors.map(error_code)
            yield from ((f"{title} fails with {code}", codes.where(code.__eq__)) for code, _ in codes.counts(ran))
            yield f"the caller supplies {title}", outcome.supplied
            if step.agent:
                yield f"the agent {title} fails", recorded.agent_errors.present
            yield from self._results(title, recorded.written.only(ran & recorded.finished))

    def _results(self, name: str, results: Documents) -> Goals:
        """An object has the outcomes of its fields."""
        yield f"{name} is null", results.is_null
        for key in results.all_keys(results.is_object)[:MAX_LABELS]:
            yield from self._results(f"{name}.{key}", results.member(key))
        if name not in self._not_outcomes:
            values = _by_value(results, results.present & ~results.is_object & ~results.is_null)
            goals = {f"{name} is {text}": rows for text, rows in (values or {}).items()}
            self._outcomes[name].update(goals)
            if values is None or len(self._outcomes[name]) > (MAX_NUMBERS if results.numbers[0].any() else MAX_LABELS):
                self._not_outcomes.add(name)
            else:
                yield from goals.items()

    def _requests(self, trial: Trial, paths: list[Path]) -> Goals:
        for data in trial.run.route.steps.plan.inputs:
            for path in (path for path in paths if path[0] == data.binding):
                given = trial.run.context.input(data).written
                values, in_lists = given.at(path[1:]), given.lists_above(path[1:])
                if (values.present | in_lists).any():
                    self.kept_fields_seen.add(path)
                yield f"{'.'.join(path)} is missing", (~values.present & ~in_lists) | values.is_null


def _by_value(values: Documents, rows: Mask) -> dict[str, Mask] | None:
    """These rows by their value's JSON text, or None if there are too many values."""
    positions = np.flatnonzero(rows)
    if not len(positions):
        return {}
    codes, examples = combinations(values.only(rows).key_columns(), len(rows))
    if len(used := np.unique(codes[positions])) > MAX_LABELS:
        return None
    found: dict[str, Mask] = {}
    for code, text in zip(used, values.only(rows).take(examples[used]).listed(), strict=True):
        found[text or "null"] = (rows & (codes == code)) | found.get(text or "null", False)
    return found


def _packed(goals: Goals) -> Iterator[tuple[str, np.ndarray]]:
    """A bit for each row, since a large table has thousands of goals."""
    return ((goal, np.packbits(rows)) for goal, rows in goals if rows.any())
