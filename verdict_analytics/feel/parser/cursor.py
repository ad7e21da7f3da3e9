"""Moving through a text's tokens, and saying where it went wrong."""

from collections.abc import Callable
from typing import TypeVar

from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.errors import FeelSyntaxError
from verdict_analytics.feel.parser.tokens import Token, tokenize

MAX_NESTING = 100  # each bracket, and each right-hand operand, is a level

_T = TypeVar("_T")


class Cursor:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect
        self.tokens = tokenize(text, dialect)
        self.at = self.nesting = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.at]

    def next_text(self) -> str:
        """The text of the token after this one, which must not be the end."""
        return self.tokens[self.at + 1].text

    def take(self) -> Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, text: str) -> bool:
        found = self.tokens[self.at].text == text
        self.at += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.expected(repr(text))

    def error(self, reason: str) -> FeelSyntaxError:
        return FeelSyntaxError(reason, self.text, self.token.start + 1)

    def expected(self, what: str) -> FeelSyntaxError:
        text = self.token.text or self.text[self.token.start : self.token.start + 1]  # a cell's comma is an end too
        found = f"found {text[:30]!r}" if text else "the text ends"
        return self.error(f"expected {what}, but {found}")

    def separated(self, item: Callable[[], _T], closer: str) -> tuple[_T, ...]:
        items: list[_T] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                raise self.expected(f"',' or {closer!r}")
            if items and self.dialect.trailing_commas and self.accept(closer):
                break
            items.append(item())
        return tuple(items)

    def whole(self, rule: Callable[[], _T]) -> _T:
        try:
            result = rule()
        except RecursionError:
            raise self.too_nested() from None
        if self.token.kind != "end":
            raise self.expected("an operator or the end")
        return result

    def descend(self) -> None:
        self.nesting += 1
        if self.nesting > MAX_NESTING + 1:
            raise self.too_nested()

    def too_nested(self) -> FeelSyntaxError:
        return self.error(f"the expression is nested past the limit of {MAX_NESTING} levels")

    def mentions(self, word: str, since: int) -> bool:
        return any(token.text == word for token in self.tokens[since : self.at])
