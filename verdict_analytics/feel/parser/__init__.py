"""Text to syntax tree. Each parser class adds a layer to the one before: `Cursor`, `NameParser`, `ExpressionParser`,
`TextParser`."""

from verdict_analytics.feel.parser.names import Names
from verdict_analytics.feel.parser.texts import parse, parse_cell, parse_type

__all__ = ["Names", "parse", "parse_cell", "parse_type"]
