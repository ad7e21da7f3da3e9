"""Everything that a user can reach from `verdict_analytics.__all__`. Run it to list what its help lacks."""

import doctest
import functools
import inspect
import re
import typing

import verdict_analytics as va


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("verdict_analytics")


def _classes_in(hint):
    if inspect.isclass(hint) and _is_ours(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from _classes_in(argument)


def _members(kind):
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        if not name.startswith("_") and inspect.isfunction(function) and _is_ours(function):
            yield f"{kind.__name__}.{name}", function, function is member


@functools.cache
def public():
    """By name: each function, method or property, and whether users call it. Returned classes are followed."""
    exported = {name: getattr(va, name) for name in va.__all__ if name != "feel"}
    exported |= {f"feel.{name}": getattr(va.feel, name) for name in va.feel.__all__}
    found = {name: (each, True) for name, each in exported.items() if inspect.isfunction(each)}
    kinds, waiting = set(), [*exported.values()]
    for each in waiting:
        if inspect.isclass(each) and each not in kinds:
            kinds.add(each)
            for name, function, called in _members(each):
                found[name] = function, called
                waiting.append(function)
        elif inspect.isfunction(each):
            try:
                waiting += _classes_in(typing.get_type_hints(each).get("return"))
            except NameError:
                continue  # `lacks` reports it
    return found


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
