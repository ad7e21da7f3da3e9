"""The two dialects of FEEL.

Every difference between them is a field of `Dialect`, or a built-in that is declared for one dialect `only`.
"""

from dataclasses import dataclass

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.feel.numbers import BinaryNumbers, DecimalNumbers, NumberSystem


@dataclass(frozen=True, slots=True, eq=False, repr=False, kw_only=True)
class Dialect:
    """Each default is the specification's. There are two instances, `VERDICT` and `DMN`, so compare them with `is`."""

    name: str

    # Numbers
    numbers: NumberSystem
    inputs_as_written: bool = True
    """An input of 0.95 is 0.95. Otherwise it is the nearest float64, which is a little less."""

    # Conditions
    truthy_conditions: bool = False
    """`if` takes `then` for null, and for anything else but false, zero and an empty string, list or context."""
    nested_mismatch_is_null: bool = False
    """Items of different kinds make `=` and `in` null, and not false: `[1] = ["a"]`, `"a" in [1, 2]`."""
    range_start_decides: bool = False
    """A value below a range's start is outside it, and one at a closed start is inside, whatever the end is."""

    # Syntax and names
    restricted_tokens: bool = False
    """No `.5`, `1e3`, non-ASCII space or final `//` comment, and a block comment runs to the last `*/`."""
    declared_names: bool = True
    """A declared name may hold keywords, numbers and operators. Otherwise each of those ends a name."""
    comparators_are_values: bool = True
    """`< 5` and `?` may stand anywhere. Otherwise `< 5` only opens a test, and `?` only stands in a cell."""
    cells_split_by_bracket_count: bool = False
    """A cell's commas and its `not(...)` are found by counting brackets, which `]1..2]` and `[1..2[` upset."""
    instance_of_outranks_arithmetic: bool = False
    selectors_in_range_ends: bool = True
    """`[1..xs[1]]` and `[]1..2]]` are read by looking ahead. Otherwise they do not parse."""
    trailing_commas: bool = False
    """Arguments, parameters and a context's entries may end in a comma."""
    external_functions: bool = True
    blank_is_null: bool = False
    """A text of nothing but spaces and comments is null. Otherwise it does not parse."""

    # Dates and durations
    go_time: bool = False
    """Text is read, and wall clocks are placed in zones, as Go's `time` package does. A malformed `@"..."` does not
    parse. An unknown zone, a fraction finer than a nanosecond and a duration over about 292 years are errors."""
    date_is_midnight: bool = False
    """A date compares with, and subtracts from, any date and time as UTC midnight."""
    local_time_borrows_offset: bool = False
    """`<` and `>` read a local time at the other side's offset. Otherwise the two need to be 14 hours apart."""
    clock_tick: int = 1_000_000
    """Times are compared to this many nanoseconds."""

    # Lists, contexts, loops and functions
    unwraps_single_items: bool = True
    """A built-in takes a list of one for its item."""
    whole_positions: bool = False
    """A position or length with a fraction makes the call null. Otherwise the fraction is dropped."""
    omitted_arguments_are_null: bool = True
    """A call by name may leave out an argument that can be null."""
    selector_is_tried_outside: bool = False
    """A filter that gives a number without any item is an index, and one that never gives a boolean is null."""
    repeated_key_keeps_last: bool = False
    """A context literal or a call by name may repeat a key. Otherwise that makes it null."""
    sorted_entries: bool = False
    """`get entries` lists keys in sorted order, and not as they were written."""
    put_creates_levels: bool = False
    """`context put` creates the contexts that are missing along its keys."""
    iterates_ranges_and_dates: bool = True
    """A loop steps through a range value or `a..b` of dates. Otherwise a range value is one item."""
    has_partial: bool = True
    knows_model_types: bool = True
    """`instance of` knows the model's item definitions, XML Schema's type names, and a bare `list` or `context`."""
    functions_see_each_other: bool = True
    """A BKM called from FEEL text can call BKMs and services, and a boxed function can call itself."""

    def __repr__(self) -> str:
        return f"<Dialect {self.name}>"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return dialect_named, (self.name,)


DMN = Dialect(name="dmn", numbers=DecimalNumbers())
VERDICT = Dialect(
    name="verdict",
    numbers=BinaryNumbers(),
    inputs_as_written=False,
    truthy_conditions=True,
    nested_mismatch_is_null=True,
    range_start_decides=True,
    restricted_tokens=True,
    declared_names=False,
    comparators_are_values=False,
    cells_split_by_bracket_count=True,
    instance_of_outranks_arithmetic=True,
    selectors_in_range_ends=False,
    trailing_commas=True,
    external_functions=False,
    blank_is_null=True,
    go_time=True,
    date_is_midnight=True,
    local_time_borrows_offset=True,
    clock_tick=1,
    unwraps_single_items=False,
    whole_positions=True,
    omitted_arguments_are_null=False,
    selector_is_tried_outside=True,
    repeated_key_keeps_last=True,
    sorted_entries=True,
    put_creates_levels=True,
    iterates_ranges_and_dates=False,
    has_partial=False,
    knows_model_types=False,
    functions_see_each_other=False,
)


def dialect_named(name: str | Dialect) -> Dialect:
    """The dialect that a user names, in any letter case."""
    if isinstance(name, Dialect):
        return name
    for dialect in (VERDICT, DMN):
        if isinstance(name, str) and name.strip().lower() == dialect.name:
            return dialect
    raise VerdictAnalyticsError(
        f"Unknown dialect {name!r}. Use 'verdict', which answers as Verdict does, or 'dmn', which follows the "
        "DMN specification."
    )
