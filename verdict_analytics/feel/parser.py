"""Text to syntax tree, by precedence climbing."""

from decimal import Decimal

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.cursor import MAX_NESTING, Cursor
from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.errors import FeelLimitError
from verdict_analytics.feel.names import Names, end_of_declaration, end_of_words, is_infix_word, known_name, spelling
from verdict_analytics.feel.numbers import read_number
from verdict_analytics.feel.temporal import parse_temporal
from verdict_analytics.feel.tokens import string_value

MAX_DEPTH = 200  # of the tree, where each further `+` or `else if` of a chain adds one

_OR, _AND, _COMPARISON, _INSTANCE, _SUM, _PRODUCT, _POWER, _UNARY = range(1, 9)
_COMPARATORS = ("=", "!=", *s.ORDERINGS)
_PRECEDENCE = {
    "or": _OR,
    "and": _AND,
    **dict.fromkeys((*_COMPARATORS, "between", "in"), _COMPARISON),
    "instance": _INSTANCE,
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "**": _POWER,
}
_CONSTANTS = {"true": True, "false": False, "null": None}
_WITH_AND = Names(["date and time", "years and months duration", "days and time duration"])
_ANY = s.Type("Any")
_NO_NAMES = Names()


def parse(text: str, names: Names = _NO_NAMES, dialect: Dialect = VERDICT) -> s.Tree:
    """An expression."""
    parser = _Parser(text, names, dialect)
    return parser.checked(parser.whole(parser.expression))


def parse_cell(text: str, names: Names = _NO_NAMES, dialect: Dialect = VERDICT) -> s.Cell:
    """A table's input entry, or any other comma-separated list of tests or values."""
    if text.strip() in ("", "-", "–", "—"):
        return s.Cell()
    parser = _Parser(text, names, dialect, in_cell=True)
    cell = parser.whole(parser.cell)
    parser.checked(cell)
    return cell


def parse_type(text: str, names: Names = _NO_NAMES, dialect: Dialect = VERDICT) -> s.Type:
    """A type, as it is written after `instance of`."""
    parser = _Parser(text, names, dialect)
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


class _Parser(Cursor):
    def __init__(self, text: str, names: Names, dialect: Dialect, in_cell: bool = False) -> None:
        super().__init__(text)
        self.dialect, self.in_cell = dialect, in_cell
        self.declared = Names()
        self.variables = (names, self.declared)
        self.names = (*self.variables, names.fields or _NO_NAMES)
        self.filters = 0  # inside a filter, fields are variables too
        self.tests_at = -1  # where a parenthesis may open a list of tests
        self.tests: s.ListOf | None = None  # the latest such list

    def checked(self, tree: s.Tree) -> s.Tree:
        """Keep the tree shallow enough for everything that recurses over it."""
        level = [tree] if len(self.tokens) > MAX_DEPTH else []
        for _ in range(MAX_DEPTH):
            if not (level := [child for node in level for child in s.children(node)]):
                return tree
        raise self.error(f"operations are chained or nested past the limit of {MAX_DEPTH}; split the expression")

    # Cells

    def cell(self) -> s.Cell:
        if self.accept("not") and self.accept("("):
            alternatives = self.alternatives()
            if self.accept(")") and self.token.kind == "end":
                return s.Cell(alternatives, negated=True)
        self.at = 0
        if not (alternatives := self.alternatives()):
            raise self.expected("a test")
        return s.Cell(alternatives)

    def alternatives(self) -> tuple[s.Tree, ...]:
        found = []
        while True:
            if self.token.text not in (",", ")", ""):  # Verdict skips empty alternatives
                found.append(_with_input(self.expression()))
            if not self.accept(","):
                return tuple(found)

    # Operators

    def expression(self, weakest: int = _OR) -> s.Tree:
        self.descend()
        left = self.postfix(self.operand())
        while (precedence := _PRECEDENCE.get(self.token.text, 0)) >= weakest:
            left = self.infix(left, self.take().text, precedence)
        self.nesting -= 1
        return left

    def infix(self, left: s.Tree, operator: str, precedence: int) -> s.Tree:
        if operator == "instance":
            self.expect("of")
            return s.InstanceOf(left, self.type())
        if operator == "in":
            return self.membership(left)
        right = self.expression(precedence + 1)
        if operator == "between":
            self.expect("and")
            return s.Between(left, right, self.expression(precedence + 1))
        if precedence in (_OR, _AND):
            operands = [*left.operands] if isinstance(left, s.Logic) and left.operator == operator else [left]
            operands.append(right)
            while self.accept(operator):
                operands.append(self.expression(precedence + 1))
            return s.Logic(operator, tuple(operands))
        return (s.Compare if precedence == _COMPARISON else s.Arithmetic)(operator, left, right)

    def membership(self, value: s.Tree) -> s.Tree:
        start = self.tests_at = self.at
        test = self.expression(_SUM)
        binds_input = not self.in_cell and self.mentions(s.INPUT, start)
        return s.In(value, self.tests.items if self.tests is test else (test,), binds_input)

    def postfix(self, node: s.Tree) -> s.Tree:
        while node is not self.tests:
            if self.accept("."):
                node = s.Path(node, self.name(self.names))
            elif self.accept("("):
                node = self.call(node)
            elif self.token.text == "[" and self.starts_selector(self.at + 1):
                self.take()
                self.filters += 1
                node = s.Filter(node, self.expression())
                self.filters -= 1
                self.expect("]")
            else:
                break
        return node

    def starts_selector(self, at: int) -> bool:
        """Otherwise the bracket before it closes a range, as in `[1..10[`."""
        token = self.tokens[at]
        if token.kind == "symbol":
            return token.text in ("(", "[", "{", "-", "@")
        if is_infix_word(self.tokens, at):  # `x[or(...)]` or `x[in stock]`, but not `[1..10[ or (...)`
            return not token.spaced
        return token.kind != "end"

    def call(self, function: s.Tree) -> s.Tree:
        if self.tokens[end_of_declaration(self.tokens, self.at)].text != ":":
            return s.Call(function, self.separated(self.expression, ")"))
        names, arguments = zip(*self.separated(self.named_argument, ")"), strict=True)
        return s.Call(function, arguments, names)

    def named_argument(self) -> tuple[str, s.Tree]:
        name = self.declaration()
        self.expect(":")
        return name, self.expression()

    # Operands

    def operand(self) -> s.Tree:
        token = self.token
        if token.kind == "string":
            return s.Literal(string_value(self.take()))
        if token.kind == "symbol":
            return self.punctuated()
        known = known_name(self.names, self.tokens, self.at)
        if known and known[0] > self.at + 1:
            return self.reference()
        if token.kind == "number":
            return self.number()
        if token.text in _CONSTANTS and end_of_words(self.tokens, self.at + 1) == self.at + 1:
            return s.Literal(_CONSTANTS[self.take().text])
        if token.text == "if":
            return self.conditional()
        if token.text in ("for", "some", "every") and self.loop_variable_end(self.at + 1):
            return self.loop()
        if token.text in ("function", "and", "or") and self.tokens[self.at + 1].text == "(":
            return self.function() if self.take().text == "function" else s.Name(token.text)
        if token.kind == "end" or (is_infix_word(self.tokens, self.at) and not known):
            raise self.expected("a value")
        return self.reference()

    def punctuated(self) -> s.Tree:
        symbol = self.token.text
        if symbol not in ("-", "(", "[", "]", "{", "@", *_COMPARATORS):
            raise self.expected("a value")
        if symbol in _COMPARATORS and self.tokens[self.at - 1].text in _COMPARATORS:
            raise self.error(f"FEEL's comparisons are {' '.join(_COMPARATORS)}")
        holds_tests = self.at == self.tests_at
        self.take()
        if symbol == "-":
            operand = self.expression(_UNARY)
            if isinstance(operand, s.Literal) and isinstance(operand.value, Decimal):
                return s.Literal(operand.value.copy_negate() if operand.value else operand.value)
            return s.Negate(operand)
        if symbol == "@":
            if self.token.kind != "string":
                raise self.expected("a string")
            return s.Literal(parse_temporal(string_value(self.take())))
        if symbol == "{":
            entries = self.separated(self.entry, "}")
            return s.ContextOf(tuple(key for key, _ in entries), tuple(value for _, value in entries))
        if symbol in _COMPARATORS:
            return s.Comparator(symbol, self.expression(_SUM))
        return self.bracketed(symbol, holds_tests)

    def bracketed(self, opener: str, holds_tests: bool) -> s.Tree:
        if opener == "[" and self.token.text == "]" and not self.opens_range(self.at + 1):
            self.take()
            return s.ListOf(())
        items = [self.expression()]
        if opener == "]" or self.token.text == "..":
            self.expect("..")
            end = self.expression()
            if self.token.text not in ("]", ")", "["):
                raise self.expected("']', ')' or '[' to close the range")
            return s.Interval(items[0], end, opener == "[", self.take().text == "]")
        while (opener == "[" or holds_tests) and self.accept(","):
            items.append(self.expression())
        self.expect("]" if opener == "[" else ")")
        if opener == "[":
            return s.ListOf(tuple(items))
        if len(items) == 1:
            return items[0]
        self.tests = s.ListOf(tuple(items))
        return self.tests

    def opens_range(self, at: int) -> bool:
        """Whether `[]` before this token starts a list of ranges, as in `[]1..2]]`."""
        token = self.tokens[at]
        return token.text == "@" or (token.kind != "symbol" and self.starts_selector(at))

    def number(self) -> s.Tree:
        try:
            value = read_number(self.token.text)
        except FeelLimitError:
            raise self.error("this number is past the limit of 1e6145") from None
        self.take()
        return s.Literal(value)

    def entry(self) -> tuple[str, s.Tree]:
        key = string_value(self.take()) if self.token.kind == "string" else self.declaration()
        self.expect(":")
        if self.token.text == "function":  # it may call itself, whereas `{a/b: a/b}` divides
            self.declared.add(key)
        value = self.expression()
        self.declared.add(key)
        return key, value

    def conditional(self) -> s.Tree:
        branches = []
        while self.accept("if"):  # a loop, so that a chain of `else if` does not count as nesting
            condition = self.expression()
            self.expect("then")
            branches.append((condition, self.expression()))
            self.expect("else")
        node = self.expression()
        for condition, then in reversed(branches):
            node = s.If(condition, then, node)
        return node

    def loop(self) -> s.Tree:
        keyword = self.take().text
        iterations = [self.iteration()]
        while self.accept(","):
            iterations.append(self.iteration())
        if len(iterations) > MAX_NESTING:
            raise self.too_nested()
        self.expect("return" if keyword == "for" else "satisfies")
        start, body = self.at, self.expression()
        if keyword == "for":
            return s.For(tuple(iterations), body, self.mentions("partial", start))
        return s.Quantified(keyword, tuple(iterations), body)

    def loop_variable_end(self, at: int) -> int | None:
        ends = range(at + 1, end_of_declaration(self.tokens, at))
        return next((end for end in ends if self.tokens[end].text == "in"), None)

    def iteration(self) -> s.Iteration:
        if (end := self.loop_variable_end(self.at)) is None:
            raise self.expected("a name and 'in'")
        self.declared.add(name := spelling(self.tokens[self.at : end]))
        self.at = end + 1
        domain = self.expression()
        return s.Iteration(name, domain, self.expression() if self.accept("..") else None)

    def function(self) -> s.Tree:
        self.expect("(")
        parameters = self.separated(self.parameter, ")")
        external = self.token.text == "external" and self.tokens[self.at + 1].text == "{"
        self.at += external
        names, types = tuple(name for name, _ in parameters), tuple(type_ for _, type_ in parameters)
        return s.Lambda(names, self.expression(), external, types if set(types) - {_ANY} else ())

    def parameter(self) -> tuple[str, s.Type]:
        self.declared.add(name := self.declaration())
        return name, self.type() if self.accept(":") else _ANY

    # Names and types

    def reference(self) -> s.Tree:
        builtin = known_name([_WITH_AND], self.tokens, self.at)
        if builtin and (self.tokens[builtin[0]].text == "(" or not known_name(self.names, self.tokens, self.at)):
            self.at = builtin[0]
            return s.Name(builtin[1])
        is_variable = not self.filters and known_name(self.variables, self.tokens, self.at)
        return s.Name(self.name(self.variables if is_variable else self.names))

    def name(self, tables: tuple[Names, ...]) -> str:
        start, known = self.at, known_name(tables, self.tokens, self.at)
        if not known and self.token.kind != "word":
            raise self.expected("a name")
        self.at = end_of_words(self.tokens, known[0] if known else start + 1)
        return known[1] if known and known[0] == self.at else spelling(self.tokens[start : self.at])

    def declaration(self) -> str:
        start, self.at = self.at, end_of_declaration(self.tokens, self.at)
        if self.at == start:
            raise self.expected("a name")
        return spelling(self.tokens[start : self.at])

    def type(self) -> s.Type:
        self.descend()
        name = self.name((*self.names, _WITH_AND))
        while self.accept("."):
            name += "." + self.name(self.names)
        found = s.Type(name)
        if name in ("list", "range") and self.accept("<"):
            found = s.Type(name, (self.type(),))
            self.expect(">")
        elif name == "context" and self.accept("<"):
            fields = self.separated(self.field, ">")
            found = s.Type(name, tuple(type_ for _, type_ in fields), tuple(key for key, _ in fields))
        elif name == "function" and self.accept("<"):
            parameters = self.separated(self.type, ">")
            self.expect("->")
            found = s.Type(name, (*parameters, self.type()))
        self.nesting -= 1
        return found

    def field(self) -> tuple[str, s.Type]:
        key = self.declaration()
        self.expect(":")
        return key, self.type()
