"""Function literals and calls."""

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins import Builtin, builtins_of
from verdict_analytics.feel.dialects import DMN
from verdict_analytics.feel.errors import HostFunctionError
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.interpreter.formulas import operand
from verdict_analytics.feel.interpreter.selection import look_up
from verdict_analytics.feel.runtime import (
    Function,
    Runtime,
)
from verdict_analytics.feel.type_checks import as_argument
from verdict_analytics.feel.values import Callee, Value, Variables, kind


@rule(s.Lambda)
def _lambda(node: s.Lambda, scope: Variables, runtime: Runtime) -> Value:
    def body(arguments: dict[str, Value], runtime: Runtime) -> Value:
        if node.external:
            runtime.note("An external (Java or PMML) function was called; Verdict does not run those, and gives null.")
            return None
        for name, type_ in zip(node.parameters, node.types, strict=False):
            fits, arguments[name] = as_argument(runtime.admit(arguments[name]), type_, runtime)
            if not fits:
                return None
        return evaluate(node.body, {**scope, **arguments}, runtime)

    return Function(node.parameters, body, node.types)


@rule(s.Call)
def _call(node: s.Call, scope: Variables, runtime: Runtime) -> Value:
    function = evaluate(node.function, scope, runtime)
    if not isinstance(function, Callee):
        _report_uncallable(node.function, function, scope, runtime)
        return None
    if type(function) is Builtin and function.name == "is defined" and node.names in ((), ("value",)):
        return look_up(node.arguments[0], scope, runtime)[0] if len(node.arguments) == 1 else None
    if type(function) is Builtin and function.takes_formula and node.arguments and not node.names:
        first = operand(node.arguments[0], scope, runtime)
        return function.call([first, *(evaluate(other, scope, runtime) for other in node.arguments[1:])], runtime)
    arguments = [evaluate(argument, scope, runtime) for argument in node.arguments]
    if not node.names:
        return function.call(arguments, runtime)
    named = dict(zip(node.names, arguments, strict=True))
    return (
        function.call_named(named, runtime)
        if len(named) == len(arguments) or runtime.dialect.repeated_key_keeps_last
        else None
    )


def _report_uncallable(node: s.Tree, value: Value, scope: Variables, runtime: Runtime) -> None:
    if not (path := s.dotted(node)):
        return
    name = ".".join(path)
    if path[0] in scope and value is None:
        runtime.note(f"{name!r} was called where no such function can be reached, so the call is null.")
    elif path[0] in scope:
        runtime.note(f"{name!r} was called, but its value is of type {kind(value)}, so the call is null.")
    elif name in builtins_of(DMN):
        runtime.note(f"Verdict lacks DMN's function {name!r}, so the call is null.")
    else:
        raise HostFunctionError(name)
