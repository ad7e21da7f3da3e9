"""Reading names and types."""

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.parser.cursor import Cursor
from verdict_analytics.feel.parser.names import Names, end_of_declaration, end_of_words, known_name, spelling
from verdict_analytics.feel.parser.tokens import KEYWORDS, string_value

NO_NAMES = Names()
_WITH_AND = Names(["date and time", "years and months duration", "days and time duration"])


class NameParser(Cursor):
    """A dialect with `declared_names` looks for the longest name that it knows. The other reads words alone."""

    def __init__(self, text: str, names: Names, dialect: Dialect) -> None:
        super().__init__(text, dialect)
        self.declared = Names()
        self.variables = (names, self.declared)
        self.names = (*self.variables, names.fields or NO_NAMES)
        self.filters = 0  # inside a filter, fields are variables too

    def is_between_operator(self, at: int) -> bool:
        """Whether the word `between` at this token is the operator, and not part of a name."""
        raise NotImplementedError

    def reference(self) -> s.Tree:
        if not self.dialect.declared_names:
            return s.Name(self.words())
        builtin = known_name([_WITH_AND], self.tokens, self.at)
        if builtin and (self.tokens[builtin[0]].text == "(" or not known_name(self.names, self.tokens, self.at)):
            self.at = builtin[0]
            return s.Name(builtin[1])
        is_variable = not self.filters and known_name(self.variables, self.tokens, self.at)
        return s.Name(self.name(self.variables if is_variable else self.names))

    def name(self, tables: tuple[Names, ...]) -> str:
        if not self.dialect.declared_names:
            return self.words()
        start, known = self.at, known_name(tables, self.tokens, self.at)
        if not known and self.token.kind != "word":
            raise self.expected("a name")
        self.at = end_of_words(self.tokens, known[0] if known else start + 1)
        return known[1] if known and known[0] == self.at else spelling(self.tokens[start : self.at])

    def words(self) -> str:
        """A name as Verdict reads it. The first word may be a keyword."""
        if self.token.kind != "word" or self.token.text == s.INPUT:
            raise self.expected("a name")
        start, self.at = self.at, self._end_of_plain_words(self.at)
        return " ".join(token.text for token in self.tokens[start : self.at])

    def _end_of_plain_words(self, start: int) -> int:
        at = start + 1
        if self.tokens[start].text in ("date", "days", "years") and self.tokens[at].text == "and":
            at += 1  # meant for `date and time` and the durations, but taken whatever follows
        while (token := self.tokens[at]).kind == "word" and token.text not in KEYWORDS and token.text != s.INPUT:
            if token.text == "instance" and self.tokens[at + 1].text == "of":
                break
            if token.text == "between" and self.is_between_operator(at):
                break
            at += 1
        return at

    def declaration_end(self) -> int:
        """Where a name ends that starts here, at a place that admits no expression."""
        if self.dialect.declared_names:
            return end_of_declaration(self.tokens, self.at)
        return self._end_of_plain_words(self.at) if self.token.kind == "word" else self.at

    def declaration(self) -> str:
        if not self.dialect.declared_names:
            return self.words()
        start, self.at = self.at, self.declaration_end()
        if self.at == start:
            raise self.expected("a name")
        return spelling(self.tokens[start : self.at])

    def key(self) -> str:
        """A context's key, and the colon after it."""
        if self.token.text in KEYWORDS and not self.dialect.declared_names:
            raise self.expected("a name or a string")
        key = string_value(self.take()) if self.token.kind == "string" else self.declaration()
        self.expect(":")
        return key

    def type(self) -> s.Type:
        self.descend()
        name = self._type_name()
        while self.accept("."):
            name += "." + self._type_name()
        found = s.Type(name)
        if name in ("list", "range") and self.accept("<"):
            found = s.Type(name, (self.type(),))
            self.expect(">")
        elif name == "context" and self.accept("<"):
            fields = self.separated(lambda: (self.key(), self.type()), ">")
            found = s.Type(name, tuple(type_ for _, type_ in fields), tuple(key for key, _ in fields))
        elif name == "function" and self.accept("<"):
            parameters = self.separated(self.type, ">")
            if not (self.accept("-") and self.accept(">")):
                self.expect("->")
            found = s.Type(name, (*parameters, self.type()))
        self.nesting -= 1
        return found

    def _type_name(self) -> str:
        if self.dialect.declared_names:
            return self.name((*self.names, _WITH_AND))
        if standard := known_name([_WITH_AND], self.tokens, self.at):
            self.at = standard[0]
            return standard[1]
        # Here `and` is given back: `x instance of date and y` is a conjunction.
        return self.take().text if self.token.kind == "word" and self.next_text() == "and" else self.words()
