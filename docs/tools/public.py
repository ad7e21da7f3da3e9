"""Everything that a user can reach from `verdict_analytics.__all__`."""

import functools
import inspect
import typing

import verdict_analytics as va


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("verdict_analytics")


def _classes_in(hint):
    if inspect.isclass(hint) and _is_ours(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from _classes_in(argument)


def members(kind):
    """A class's public methods and properties: each one's name, its function, and whether users call it."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        if not name.startswith("_") and inspect.isfunction(function) and _is_ours(function):
            yield name, function, function is member


def _exported():
    exported = {name: getattr(va, name) for name in va.__all__ if name != "feel"}
    return exported | {f"feel.{name}": getattr(va.feel, name) for name in va.feel.__all__}


def functions():
    """The exported functions, by name."""
    return {name: each for name, each in _exported().items() if inspect.isfunction(each)}


@functools.cache
def classes():
    """The exported classes, and those that a public function or method returns."""
    found, waiting = [], [*_exported().values()]
    for each in waiting:
        if inspect.isclass(each) and each not in found:
            found.append(each)
            waiting += [function for _, function, _ in members(each)]
        elif inspect.isfunction(each):
            try:
                waiting += _classes_in(typing.get_type_hints(each).get("return"))
            except NameError:
                continue  # tests/public/surface.py reports it
    return found


def public():
    """By name: each function, method or property, and whether users call it."""
    found = {name: (function, True) for name, function in functions().items()}
    for kind in classes():
        found |= {f"{kind.__name__}.{name}": (function, called) for name, function, called in members(kind)}
    return found
