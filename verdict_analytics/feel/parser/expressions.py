"""Expressions, by precedence climbing."""

from decimal import Decimal

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.errors import FeelError, FeelLimitError, FeelSyntaxError
from verdict_analytics.feel.numbers import read_number
from verdict_analytics.feel.parser.cursor import MAX_NESTING
from verdict_analytics.feel.parser.names import (
    Names,
    end_of_declaration,
    end_of_words,
    is_infix_word,
    known_name,
    spelling,
)
from verdict_analytics.feel.parser.references import NameParser
from verdict_analytics.feel.parser.tokens import string_value
from verdict_analytics.feel.temporal import go_time, parse_temporal

_OR, _AND, _COMPARISON, _INSTANCE, _SUM, _PRODUCT, _POWER, _TIGHT_INSTANCE, _UNARY = range(1, 10)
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
_ANY = s.Type("Any")


class ExpressionParser(NameParser):
    def __init__(self, text: str, names: Names, dialect: Dialect, in_cell: bool = False) -> None:
        super().__init__(text, names, dialect)
        self.in_cell = in_cell
        self.precedence = (
            _PRECEDENCE | {"instance": _TIGHT_INSTANCE} if dialect.instance_of_outranks_arithmetic else _PRECEDENCE
        )
        self.tests_at = -1  # where a comparator, or a parenthesis with a list of tests, may follow `in`
        self.tests: s.ListOf | None = None  # the latest such list
        self.bracket_closes_range = False  # so it cannot open a selector
        self._between_operators: dict[int, bool] = {}  # by token, since each answer takes a trial parse

    # Operators

    def expression(self, weakest: int = _OR) -> s.Tree:
        self.descend()
        left = self.postfix(self.operand())
        while (precedence := self.precedence.get(self.token.text, 0)) >= weakest:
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

    def is_between_operator(self, at: int) -> bool:
        """It is, if a sum and then `and` follow."""
        if at not in self._between_operators:
            before = self.at, self.nesting, self.filters, self.tests_at, self.tests, self.bracket_closes_range
            self.at = at + 1
            try:
                self.expression(_SUM)
                self._between_operators[at] = self.token.text == "and"
            except FeelSyntaxError:
                if self.nesting > MAX_NESTING:
                    raise
                self._between_operators[at] = False
            self.at, self.nesting, self.filters, self.tests_at, self.tests, self.bracket_closes_range = before
        return self._between_operators[at]

    def test(self) -> s.Tree:
        """An expression that may open with a comparator. In Verdict that takes all the rest: `> (1 and x)`."""
        if self.token.text in _COMPARATORS and not self.dialect.comparators_are_values:
            return s.Comparator(self.take().text, self.expression())
        return self.expression()

    def enclosed(self, is_test: bool = False, closes_range: bool = False) -> s.Tree:
        """An expression that stands directly inside brackets."""
        outer, self.bracket_closes_range = self.bracket_closes_range, closes_range
        tree = self.test() if is_test else self.expression()
        self.bracket_closes_range = outer
        return tree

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
                node = s.Filter(node, self.enclosed())
                self.filters -= 1
                self.expect("]")
            else:
                break
        return node

    def starts_selector(self, at: int) -> bool:
        """Otherwise the bracket before it closes a range, as in `[1..10[`."""
        if not self.dialect.selectors_in_range_ends:
            return not self.bracket_closes_range
        token = self.tokens[at]
        if token.kind == "symbol":
            return token.text in ("(", "[", "{", "-", "@")
        if is_infix_word(self.tokens, at):  # `x[or(...)]` or `x[in stock]`, but not `[1..10[ or (...)`
            return not token.spaced
        return token.kind != "end"

    def call(self, function: s.Tree) -> s.Tree:
        if self.tokens[self.declaration_end()].text != ":":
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
        if token.kind == "end":
            raise self.expected("a value")
        return self.among_declared_names() if self.dialect.declared_names else self.among_keywords()

    def among_keywords(self) -> s.Tree:
        """A number or a word, where a keyword always means itself."""
        text = self.token.text
        if self.token.kind == "number":
            return self.number()
        if text in _CONSTANTS:
            return s.Literal(_CONSTANTS[self.take().text])
        if text == s.INPUT and (self.in_cell or self.dialect.comparators_are_values):
            return s.Name(self.take().text)
        if text == "if":
            return self.conditional()
        if text in ("for", "some", "every"):
            return self.loop()
        return self.function() if self.accept("function") else self.reference()

    def among_declared_names(self) -> s.Tree:
        """A number or a word, either of which may be the start of a name that the model declares."""
        token, known = self.token, known_name(self.names, self.tokens, self.at)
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
        if token.text in ("function", "and", "or") and self.next_text() == "(":
            return self.function() if self.take().text == "function" else s.Name(token.text)
        if is_infix_word(self.tokens, self.at) and not known:
            raise self.expected("a value")
        return self.reference()

    def punctuated(self) -> s.Tree:
        symbol = self.token.text
        if symbol not in ("-", "(", "[", "]", "{", "@", *_COMPARATORS):
            raise self.expected("a value")
        if symbol in _COMPARATORS and self.tokens[self.at - 1].text in _COMPARATORS:
            raise self.error(f"FEEL's comparisons are {' '.join(_COMPARATORS)}")
        holds_tests = self.at == self.tests_at
        if symbol in _COMPARATORS and not (holds_tests or self.dialect.comparators_are_values):
            raise self.error(
                f"Verdict takes {symbol!r} only at the start of a test; write a range, or `? {symbol} ...`"
            )
        self.take()
        if symbol == "-":
            operand = self.expression(_UNARY)
            if isinstance(operand, s.Literal) and isinstance(operand.value, Decimal):
                return s.Literal(operand.value.copy_negate() if operand.value else operand.value)
            return s.Negate(operand)
        if symbol == "@":
            return self.temporal()
        if symbol == "{":
            entries = self.separated(self.entry, "}")
            return s.ContextOf(tuple(key for key, _ in entries), tuple(value for _, value in entries))
        if symbol in _COMPARATORS:
            return s.Comparator(symbol, self.expression(_SUM))
        return self.bracketed(symbol, holds_tests)

    def temporal(self) -> s.Tree:
        if self.token.kind != "string" or (self.token.spaced and self.dialect.restricted_tokens):
            raise self.expected("a string directly after '@'")
        if not self.dialect.go_time:
            return s.Literal(parse_temporal(string_value(self.take())))
        try:
            value = go_time.parse_temporal(string_value(self.token))
        except FeelError as error:
            raise self.error(str(error)) from None
        if value is None:
            raise self.error("Verdict cannot read this as a date, a time, a date and time or a duration")
        self.take()
        return s.Literal(value)

    def bracketed(self, opener: str, holds_tests: bool) -> s.Tree:
        if opener == "[" and self.token.text == "]" and not self.opens_range(self.at + 1):
            self.take()
            return s.ListOf(())
        holds_tests &= opener == "("
        items = [self.enclosed(holds_tests)]
        if opener == "]" or self.token.text == "..":
            self.expect("..")
            end = self.enclosed(closes_range=True)
            if self.token.text not in ("]", ")", "["):
                raise self.expected("']', ')' or '[' to close the range")
            return s.Interval(items[0], end, opener == "[", self.take().text == "]")
        while (opener == "[" or holds_tests) and self.accept(","):
            items.append(self.enclosed(holds_tests))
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
        starts_value = token.text == "@" or (token.kind != "symbol" and self.starts_selector(at))
        return starts_value and self.dialect.selectors_in_range_ends

    def number(self) -> s.Tree:
        try:
            value = read_number(self.token.text)
        except FeelLimitError:
            raise self.error("this number is past the limit of 1e6145") from None
        self.take()
        return s.Literal(value)

    def entry(self) -> tuple[str, s.Tree]:
        key = self.key()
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
            return s.For(tuple(iterations), body, self.dialect.has_partial and self.mentions("partial", start))
        return s.Quantified(keyword, tuple(iterations), body)

    def loop_variable_end(self, at: int) -> int | None:
        ends = range(at + 1, end_of_declaration(self.tokens, at))
        return next((end for end in ends if self.tokens[end].text == "in"), None)

    def iteration(self) -> s.Iteration:
        if not self.dialect.declared_names:
            name = self.words()
        elif end := self.loop_variable_end(self.at):
            self.declared.add(name := spelling(self.tokens[self.at : end]))
            self.at = end
        else:
            raise self.expected("a name and 'in'")
        self.expect("in")
        domain = self.expression()
        return s.Iteration(name, domain, self.expression() if self.accept("..") else None)

    def function(self) -> s.Tree:
        self.expect("(")
        parameters = self.separated(self.parameter, ")")
        external = self.dialect.external_functions and self.token.text == "external" and self.next_text() == "{"
        self.at += external
        names, types = tuple(name for name, _ in parameters), tuple(type_ for _, type_ in parameters)
        if len(set(names)) < len(names):
            raise self.error("two parameters of this function have the same name")
        return s.Lambda(names, self.expression(), external, types if set(types) - {_ANY} else ())

    def parameter(self) -> tuple[str, s.Type]:
        self.declared.add(name := self.declaration())
        return name, self.type() if self.accept(":") else _ANY
