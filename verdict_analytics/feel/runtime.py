"""What all the expressions of one request share: a clock, the limits on their work, and diagnostics."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.errors import FeelLimitError
from verdict_analytics.feel.syntax import If, Type, free_paths
from verdict_analytics.feel.temporal import SECOND, Date, DateTime, Time, add_nanos
from verdict_analytics.feel.values import Callee, Range, Value

MAX_ITERATIONS = 1_000_000  # Verdict's own limit
MAX_STEPS = 10_000_000  # nodes evaluated
MAX_CALL_DEPTH = 500
MAX_NESTED_CALLS = 250_000
MAX_STRING_LENGTH = 10_000_000
MAX_VALUE_SIZE = 4_000_000
MAX_VALUE_DEPTH = 100
MAX_WORK = 15_000_000
CHARACTERS_PER_ITEM = 10  # how a string counts towards size and work

_SHALLOW_CALLS = 16
_V = TypeVar("_V", bound=Value)


def local_time(nanos: int, offset: int) -> DateTime | None:
    """An instant, as a clock so many seconds east of UTC shows it."""
    return add_nanos(DateTime(Date(1970, 1, 1), Time(0, offset)), nanos + offset * SECOND)


class Runtime:
    """`now` is a date and time, or nanoseconds since 1970; `types` are the named types that `instance of` knows."""

    def __init__(
        self, now: DateTime | int | None = None, types: Mapping[str, Type] | None = None, dialect: Dialect = VERDICT
    ) -> None:
        self.dialect = dialect
        self._now = time.time_ns() if now is None else now
        self.types = types or {}
        self.diagnostics: list[str] = []
        self.patterns: set[str] = set()  # regular expressions whose compilation has been counted
        self.null_conditions = 0  # how often an `if` took `then` because its condition was null
        self.last_null_condition: If | None = None
        self.steps = self._iterations = self._work = self._depth = self._nested_calls = 0

    @property
    def now(self) -> DateTime | None:
        return local_time(self._now, 0) if isinstance(self._now, int) else self._now

    def note(self, message: str) -> None:
        if message not in self.diagnostics:
            self.diagnostics.append(message)

    def took_then_on_null(self, conditional: If) -> None:
        self.null_conditions += 1
        self.last_null_condition = conditional

    def null_condition_message(self) -> str:
        """What to tell the user about the latest null condition."""
        paths = free_paths(self.last_null_condition.condition) if self.last_null_condition else ()
        names = ", ".join(sorted(".".join(path) for path in paths))
        return (
            f"an `if` condition{f' that uses {names}' if names else ''} was null, so `then` was taken, as in Verdict; "
            "DMN takes `else`. Test for null first, or write `if (condition) = true`"
        )

    def iterate(self, elements: int) -> None:
        """Count elements that a loop, filter or projection is about to visit."""
        self._iterations += elements
        if self._iterations > MAX_ITERATIONS:
            raise FeelLimitError(f"The iteration exceeds the limit of {MAX_ITERATIONS} elements. Narrow its range.")

    def work(self, items: int) -> None:
        """Count items that an operator or a built-in reads or writes."""
        self._work += items
        if self._work > MAX_WORK:
            raise FeelLimitError(
                f"The evaluation exceeds the limit of {MAX_WORK:,} items read or written. "
                "Move work on large lists and strings out of loops."
            )

    def string(self, length: int) -> None:
        """Count a string that is about to be built."""
        if length > MAX_STRING_LENGTH:
            raise FeelLimitError(f"A string exceeds the limit of {MAX_STRING_LENGTH:,} characters.")
        self.work(length // CHARACTERS_PER_ITEM)

    def join(self, pieces: Iterable[str]) -> str:
        """Build a string whose length is not known beforehand, stopping as soon as it is too long."""
        taken, length = [], 0
        for piece in pieces:
            taken.append(piece)
            length += len(piece)
            if length > MAX_STRING_LENGTH:
                break
        self.string(length)
        return "".join(taken)

    def admit(self, value: _V) -> _V:
        """Check a list or context just built. Sharing makes `[a, a]` cheap to build but not to compare or write."""
        self.weigh(value)
        return value

    def weigh(self, value: Value, beside: int = 0) -> int:
        """Count a value and all that it holds as work, and return its size plus `beside`, which must be in limits."""
        size, level = 0, [value]
        for _ in range(MAX_VALUE_DEPTH + 2):
            size += len(level)
            inner: list[Value] = []
            for item in level:
                if type(item) is str:
                    size += len(item) // CHARACTERS_PER_ITEM
                elif type(item) is list:
                    inner += item
                elif type(item) is dict:
                    inner += item.values()
                elif type(item) is Range:
                    inner += (item.start, item.end)
                else:
                    continue
                if beside + size + len(inner) > MAX_VALUE_SIZE:
                    raise FeelLimitError(f"A list or context exceeds the limit of {MAX_VALUE_SIZE:,} items in all.")
            if not inner:
                self.work(size)
                return beside + size
            level = inner
        raise nested_too_deeply()

    def call(self, body: Callable[[dict[str, Value], Runtime], Value], arguments: dict[str, Value]) -> Value:
        """Run the body of a function that the model defines."""
        if self._depth >= MAX_CALL_DEPTH:
            raise recursed_too_deeply()
        self._nested_calls += self._depth > 0
        if self._nested_calls > MAX_NESTED_CALLS:
            raise FeelLimitError(
                f"Functions called one another more than the limit of {MAX_NESTED_CALLS:,} times. Check the recursion."
            )
        self._depth += 1
        try:
            if self._depth != _SHALLOW_CALLS:
                return body(arguments, self)
            with _deep_stack():
                return body(arguments, self)
        finally:
            self._depth -= 1


@dataclass(frozen=True, slots=True, eq=False)
class Function(Callee):
    """A function that the model defines. `body` gets a fresh dict of every parameter; its errors pass through."""

    parameters: tuple[str, ...]
    body: Callable[[dict[str, Value], Runtime], Value] = field(repr=False)
    types: tuple[Type, ...] = ()  # of the parameters, if any declares one

    def call(self, arguments: Sequence[Value], runtime: Runtime) -> Value:
        if len(arguments) != len(self.parameters):
            return None
        return runtime.call(self.body, dict(zip(self.parameters, arguments, strict=True)))

    def call_named(self, arguments: Mapping[str, Value], runtime: Runtime) -> Value:
        return runtime.call(self.body, dict(arguments)) if arguments.keys() == set(self.parameters) else None

    def takes(self, count: int) -> bool:
        return count == len(self.parameters)

    def __str__(self) -> str:
        return "function"


def nested_too_deeply() -> FeelLimitError:
    return FeelLimitError(f"Lists and contexts are nested past the limit of {MAX_VALUE_DEPTH} levels.")


def too_many_steps() -> FeelLimitError:
    return FeelLimitError(f"The evaluation exceeds the limit of {MAX_STEPS:,} steps. Shorten its loops.")


def recursed_too_deeply() -> FeelLimitError:
    return FeelLimitError(
        f"The recursion is too deep: the limit is {MAX_CALL_DEPTH} calls, or fewer of a deeply nested function. "
        "Check that it has a case that ends it."
    )


_EXTRA_FRAMES = 20 * MAX_CALL_DEPTH
_stack_lock = threading.RLock()


@contextmanager
def _deep_stack() -> Iterator[None]:
    """Python's default of 1,000 frames holds too few FEEL calls. The setting is global, so threads take turns."""
    with _stack_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
