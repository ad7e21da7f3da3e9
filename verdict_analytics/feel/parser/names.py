"""Finding where a name ends, given that names may hold spaces, keywords and operator symbols."""

from collections.abc import Iterable, Iterator, Sequence

from verdict_analytics.feel.errors import FeelSyntaxError
from verdict_analytics.feel.parser.tokens import Token, tokenize

_INFIX_WORDS = frozenset({"and", "or", "in", "between", "then", "else", "return", "satisfies"})
_NAME_SYMBOLS = frozenset("./-'’+*")


class Names:
    """The names that a text may use. Build it once per model.

    `fields` are keys of contexts rather than variables: a field `Debt/Income` does not hide that division.
    A name that is not listed still parses if it is a run of words with no operator or keyword among them.
    """

    def __init__(self, names: Iterable[str] = (), fields: Iterable[str] = ()) -> None:
        self.fields = Names(fields) if fields else None
        self._by_first_token: dict[str, dict[str, list[Token]]] = {}
        for name in sorted(names):
            self.add(name)

    def add(self, name: str) -> None:
        try:
            tokens = tokenize(name)[:-1]
        except FeelSyntaxError:
            return  # no text can spell it
        # A label such as "1", "18-25" or "-1" must not hide the numbers that it looks like.
        if tokens and tokens[0].kind in ("word", "number") and any(token.kind == "word" for token in tokens):
            self._by_first_token.setdefault(tokens[0].text, {})[name] = tokens

    def matches(self, tokens: Sequence[Token], at: int) -> Iterator[tuple[int, bool, str]]:
        """For each name that starts at a token: where it ends, whether it is spaced as declared, and the name."""
        for name, wanted in self._by_first_token.get(tokens[at].text, {}).items():
            found = tokens[at : at + len(wanted)]
            if [token.text for token in found] == [token.text for token in wanted]:
                yield at + len(wanted), spelling(found) == spelling(wanted), name


def known_name(tables: Iterable[Names], tokens: Sequence[Token], at: int) -> tuple[int, str] | None:
    """The longest known name that starts at a token, and where it ends.

    Where `a` is a name as well, `a.b` is a path, and `a - b` is a subtraction even if `a-b` is a name.
    """
    best = None
    matches = (match for table in tables for match in table.matches(tokens, at))
    for end, as_declared, name in sorted(matches):
        if best is None or (as_declared and tokens[best[0]].text != "."):
            best = end, name
    return best


def is_infix_word(tokens: Sequence[Token], at: int) -> bool:
    return tokens[at].text in _INFIX_WORDS or (tokens[at].text == "instance" and tokens[at + 1].text == "of")


def end_of_words(tokens: Sequence[Token], at: int) -> int:
    """Where a name ends that has run up to this token. Words side by side can only be one name."""
    while (tokens[at].kind in ("word", "number") and not is_infix_word(tokens, at)) or tokens[at].text in ("'", "’"):
        at += 1
    return at


def end_of_declaration(tokens: Sequence[Token], at: int) -> int:
    """Where a name ends at a place that admits no expression, so that keywords and symbols are part of it."""
    if tokens[at].kind == "word":
        while tokens[at].kind in ("word", "number") or tokens[at].text in _NAME_SYMBOLS:
            at += 1
    return at


def spelling(tokens: Sequence[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).lstrip()
