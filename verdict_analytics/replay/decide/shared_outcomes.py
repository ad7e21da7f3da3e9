"""The outcomes that one batch has computed, kept so that other variants need compute only what they change."""

from collections.abc import Callable, Hashable
from itertools import count

import numpy as np

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.model import elements as el
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.inputs.steps import Step

WHILE_RUNNING_BYTES = 160 * 2**20
# Estimates. A computed number also keeps its error bounds, and the floats that a trace would write.
_BYTES_PER_OUTCOME, _BYTES_PER_CODED_ROW, _BYTES_PER_OTHER_ROW = 20_000, 12, 32


class SharedOutcomes:
    """When they outgrow their room, those that were used longest ago are dropped, and computed again if needed."""

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, tuple[Outcome, int]] = {}  # with their sizes, the last used last
        self._bytes = 0
        self._tokens = count()

    def get(self, context: RunContext, step: Step, rows: Mask, decide: Callable[[], Outcome]) -> Outcome:
        """The step's outcome in these rows, from `decide` unless it was computed before on the same values."""
        key = _key(context, step, rows)
        if key in self._outcomes:
            self._outcomes[key] = self._outcomes.pop(key)
            return self._outcomes[key][0]
        outcome = decide()
        # A function value belongs to the evaluation that made it.
        if key is not None and not outcome.may_hold_functions:
            outcome.token = next(self._tokens)
            self._outcomes[key] = outcome, (size := _estimated_bytes(outcome))
            self._bytes += size
            self.shrink_to(WHILE_RUNNING_BYTES)
        return outcome

    def shrink_to(self, limit: int) -> None:
        while self._bytes > limit:
            self._bytes -= self._outcomes.pop(next(iter(self._outcomes)))[1]


def _key(context: RunContext, step: Step, rows: Mask) -> Hashable | None:
    """All that the step's outcome depends on. None if it reads an outcome that is not shared."""
    options, values_read = context.options, list[Hashable]()
    for name, source in step.reads.items():
        if isinstance(source, el.InputData):
            values_read.append(context.input(source).overrides_of(step.paths(name)))
        elif (token := context.outcomes[source.id].token) is None:
            return None
        else:
            values_read.append(token)
    answers: Hashable = None
    if step.needs.agents:
        forced = tuple((owner, repr(options.forced[owner])) for owner in step.owners if owner in options.forced)
        answers = options.agents if isinstance(options.agents, str) else id(options.agents), forced
    how = options.reuse, options.columnar, options.fill, answers
    which_rows = None if rows.all() else np.packbits(rows).tobytes()
    return step.identity, context.route.pairing, how, tuple(values_read), which_rows


def _estimated_bytes(outcome: Outcome) -> int:
    texts = sum(len(text) + 150 for text in outcome.written.coded.values if text)
    per_row = _BYTES_PER_CODED_ROW + _BYTES_PER_OTHER_ROW * sum(
        len(getattr(form, "keys", "-")) for _, form in outcome.written.forms
    )
    return _BYTES_PER_OUTCOME + texts + per_row * outcome.size
