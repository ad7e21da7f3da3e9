"""Whole texts: an expression, a table's cell or a type."""

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.parser.expressions import ExpressionParser
from verdict_analytics.feel.parser.names import Names
from verdict_analytics.feel.parser.references import NO_NAMES
from verdict_analytics.feel.parser.tokens import Token

MAX_DEPTH = 200  # of the tree, where each further `+` or `else if` of a chain adds one

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def parse(text: str, names: Names = NO_NAMES, dialect: Dialect = VERDICT) -> s.Tree:
    """An expression."""
    parser = TextParser(text, names, dialect)
    if parser.token.kind == "end" and dialect.blank_is_null:
        return s.Literal(None)
    return parser.checked(parser.whole(parser.expression if dialect.comparators_are_values else parser.any_test))


def parse_cell(text: str, names: Names = NO_NAMES, dialect: Dialect = VERDICT) -> s.Cell:
    """A table's input entry, or any other comma-separated list of tests or values."""
    if text.strip() in ("", "-", "–", "—"):
        return s.Cell()
    parser = TextParser(text, names, dialect, in_cell=True)
    cell = parser.whole(parser.counted_cell if dialect.cells_split_by_bracket_count else parser.cell)
    parser.checked(cell)
    return cell


def parse_type(text: str, names: Names = NO_NAMES, dialect: Dialect = VERDICT) -> s.Type:
    """A type, as it is written after `instance of`."""
    parser = TextParser(text, names, dialect)
    return parser.whole(parser.type)


def _with_input(node: s.Tree) -> s.Tree:
    """Spell out the input that a cell leaves implicit: `> 1 and < 5` is `? > 1 and ? < 5`."""
    match node:
        case s.Comparator(operator, operand):
            return s.Compare(operator, s.Name(s.INPUT), operand)
        case s.Logic(operator, operands):
            return s.Logic(operator, tuple(map(_with_input, operands)))
        case s.Call(s.Name("not"), (operand,), ()):
            return s.Call(node.function, (_with_input(operand),))
    return node


class TextParser(ExpressionParser):
    def checked(self, tree: s.Tree) -> s.Tree:
        """Keep the tree shallow enough for everything that recurses over it."""
        level = [tree] if len(self.tokens) > MAX_DEPTH else []
        for _ in range(MAX_DEPTH):
            if not (level := [child for node in level for child in s.children(node)]):
                return tree
        raise self.error(f"operations are chained or nested past the limit of {MAX_DEPTH}; split the expression")

    def cell(self) -> s.Cell:
        if self.accept("not") and self.accept("("):
            alternatives = self._alternatives()
            if self.accept(")") and self.token.kind == "end":
                return s.Cell(alternatives, negated=True)
        self.at = 0
        if not (alternatives := self._alternatives()):
            raise self.expected("a test")
        return s.Cell(alternatives)

    def _alternatives(self) -> tuple[s.Tree, ...]:
        found = []
        while True:
            if self.token.text not in (",", ")", ""):  # empty alternatives are skipped
                found.append(_with_input(self.expression()))
            if not self.accept(","):
                return tuple(found)

    def counted_cell(self) -> s.Cell:
        """A cell as Verdict reads it: cut at each comma with as many opening as closing brackets before it."""
        texts, last = [token.text for token in self.tokens], len(self.tokens) - 1
        depths = [0]  # before each token
        for text in texts:
            depths.append(depths[-1] + _BRACKETS.get(text, 0))
        negated = texts[:2] == ["not", "("] and texts[last - 1] == ")" and min(depths[2:last]) == 1 == depths[last - 1]
        first, stop, depth = (2, last - 1, 1) if negated else (0, last, 0)
        ends = [at for at in range(first, stop) if texts[at] == "," and depths[at] == depth] + [stop]
        for at in ends:
            self.tokens[at] = Token("end", "", self.tokens[at].start, False)
        alternatives = []
        for start, end in zip([first, *(at + 1 for at in ends)], ends, strict=False):
            if start < end:
                self.at = start
                alternatives.append(self.any_test())
                if self.at != end:
                    raise self.expected("an operator or the end")
        if not alternatives and not (negated and first == stop):
            raise self.expected("a test")
        self.at = last
        return s.Cell(tuple(alternatives), negated)

    def any_test(self) -> s.Tree:
        """Verdict takes any text for tests between commas. Several are true if any would take an `if` to `then`."""
        tests = [_with_input(self.test())]
        while self.accept(","):
            tests.append(_with_input(self.test()))
        if len(tests) == 1:
            return tests[0]
        tree: s.Tree = s.Literal(False)
        for test in reversed(tests):
            tree = s.If(test, s.Literal(True), tree)
        return tree
