"""What the help of a public function must hold. Run this module to list what is missing."""

import doctest
import inspect
import re
import typing

from docs.tools.public import public


def lacks(function, called):
    """What is missing from one function's help or signature."""
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    if not text:
        yield "a docstring"
    try:
        typing.get_type_hints(function)
    except NameError as error:
        yield f"hints that resolve ({error})"
    if re.search(r"(?<![\w.])_[A-Za-z]|verdict_analytics[\w.]*\._", str(signature)):
        yield "a signature with no private name"
    if not called:
        return
    described = text.partition("Args:")[2]
    for name in signature.parameters:
        if name != "self" and not re.search(rf"(?m)^\s+(?:[*\w]+, )*\**{name}(?:, [*\w]+)*:", described):
            yield f"`{name}` under Args"
    if signature.return_annotation not in (None, "None") and "Returns:" not in text:
        yield "Returns"
    if not any(not example.options.get(doctest.SKIP) for example in doctest.DocTestParser().get_examples(text)):
        yield "an example"


if __name__ == "__main__":
    for name, (function, called) in public().items():
        if missing := list(lacks(function, called)):
            print(f"{name} lacks {', '.join(missing)}")
