"""Trying a rule's cell on the values that one column of its table was given."""

from bisect import bisect_left, bisect_right
from decimal import Decimal
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.records.case_table.values import Integers, Mask

_TRIED = 2000  # values of one column, where a cell has to be tried on each


class RecordedColumn:
    """Its distinct values are in order: the numbers, then the texts, then the rest."""

    def __init__(self, texts: pl.Series) -> None:
        distinct = texts.unique().sort().to_list()
        values = {text: from_python(msgspec.json.decode(text)) for text in distinct}
        numbers = sorted((value, text) for text, value in values.items() if isinstance(value, Decimal))
        words = sorted((value, text) for text, value in values.items() if isinstance(value, str))
        ordered = [text for _, text in (*numbers, *words)]
        ordered += [text for text, value in values.items() if not isinstance(value, Decimal | str)]
        self._numbers, self._words = [value for value, _ in numbers], [value for value, _ in words]
        self._values, self.size = [values[text] for text in ordered], len(ordered)
        codes = {text: code for code, text in enumerate(ordered)}
        self._codes = np.array([codes[text] for text in texts], np.int64)

    def accepted(self, cell: syntax.Cell, rows: Integers) -> Integers:
        """Those of these rows whose value the cell matches."""
        codes = self._codes[rows]
        constants = _constants(cell)
        accepts = self._tried(cell, np.unique(codes)) if constants is None else self._by_stretch(cell, constants)
        return rows[accepts[codes]]

    def _by_stretch(self, cell: syntax.Cell, constants: list[object]) -> Mask:
        """Between two of its constants a plain cell gives one answer, so one value stands for each stretch."""
        first_word, first_other = len(self._numbers), len(self._numbers) + len(self._words)
        ends = {0, first_word, first_other}
        for constant in constants:
            for bisect in (bisect_left, bisect_right):
                if isinstance(constant, Decimal):
                    ends.add(bisect(self._numbers, constant))
                elif isinstance(constant, str):
                    ends.add(first_word + bisect(self._words, constant))
        accepts = self._tried(cell, np.arange(first_other, self.size))
        for start, end in pairwise(sorted(ends)):
            accepts[start:end] = self._matches(cell, start)
        return accepts

    def _tried(self, cell: syntax.Cell, codes: Integers) -> Mask:
        accepts = np.zeros(self.size, np.bool_)
        for code in {*codes[:: len(codes) // _TRIED + 1].tolist(), *codes[-1:].tolist()}:
            accepts[code] = self._matches(cell, code)
        return accepts

    def _matches(self, cell: syntax.Cell, code: int) -> bool:
        try:
            return interpreter.matches(cell, self._values[code], {}, Runtime())
        except FeelError:
            return False


def _constants(cell: syntax.Cell) -> list[object] | None:
    """The values that a cell compares with, if comparing with literals is all that it does."""
    constants: list[object] = []
    for test in cell.alternatives:
        ends = [test]
        if isinstance(test, syntax.Interval | syntax.Compare):
            ends = [end for end in syntax.children(test) if end != syntax.Name("?")]
        for end in ends:
            if not isinstance(end, syntax.Literal):
                return None
            constants.append(end.value)
    return constants
