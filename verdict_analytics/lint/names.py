"""Finds the names that nothing binds, which Verdict reads as null without a word."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache

from verdict_analytics.feel import syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import DMN
from verdict_analytics.lint.constants import called_name
from verdict_analytics.lint.declared import Declarations
from verdict_analytics.lint.findings import Code, Finding, Severity, listed
from verdict_analytics.lint.scopes import ScopedText, Scopes
from verdict_analytics.model import elements as el

_OPERATIONS = (syntax.Arithmetic, syntax.Compare, syntax.Between, syntax.Path)
_TABLE_ROLES = ("input", "when", "then", "default_value")
_CELL_ROLES = ("when", "then", "default_value", "output_values")


class NameCheck:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes, self._program = scopes, scopes.program
        self._declarations = Declarations(scopes)
        self._builtins = builtins_of(self._program.dialect)
        self._nearest = cache(_nearest)  # a table can repeat one mistake in thousands of cells

    def findings(self) -> Iterator[Finding]:
        for text in self._scopes.texts:
            if paths := self._scopes.free_paths(text):
                unbound = [name for name in sorted({p[0] for p in paths}) if not self._scopes.binds(text.scope, name)]
                # The parts of one name that Verdict splits make one finding.
                yield from {f.subject: f for name in unbound for f in self._unbound(text, name)}.values()
                for path in sorted(paths):
                    yield from self._unknown_field(text, path)

    def _unbound(self, text: ScopedText, name: str) -> Iterator[Finding]:
        def finding(severity: Severity, code: Code, message: str) -> Finding:
            return Finding(severity, code, text.place, message, subject=name)

        if name in self._builtins:
            if _is_used_as_data(text, name):
                cause = f"nothing binds {name!r}, so it is the built-in function of that name."
                yield finding("error", "unbound_name", f"{cause} {self._remedy(text, name)}")
            return
        if _may_be_unbound(text.tree, name):
            return
        calls = [called_name(node) for node in syntax.walk(text.tree) if isinstance(node, syntax.Call)]
        element = self._scopes.bindings.get(name)
        if whole := self._split_name(text, name):
            message = f"Verdict ends a name at a keyword or an operator, so it cannot read {whole!r}. Rename that."
            yield Finding("error", "unbound_name", text.place, message, subject=whole)
        elif text.scope.sees_only_arguments and isinstance(element, el.Bkm | el.Service):
            cause = f"a BKM that is called from FEEL text cannot call {name!r} in Verdict, so that call is null."
            yield finding(
                "warning", "unsupported", f"{cause} Use boxed invocations, or pass the result as an argument."
            )
        elif name == "partial" and any(isinstance(node, syntax.For) for node in syntax.walk(text.tree)):
            yield finding("warning", "unsupported", "Verdict's `for` has no `partial`, so that is null.")
        elif name in calls and name in builtins_of(DMN):
            yield finding("warning", "unsupported", f"Verdict lacks the function {name!r}, so the call is null.")
        elif function := next((call for call in calls if call.startswith(f"{name}.")), None):
            cause = f"{function!r} is not defined in this model, and Verdict reads no imports."
            yield finding("warning", "unsupported", f"{cause} The call is null unless the host provides the function.")
        else:
            remedy = self._remedy(text, name, is_called=name in calls)
            yield finding("error", "unbound_name", f"nothing binds {name!r}, so it is null. {remedy}")

    def _split_name(self, text: ScopedText, part: str) -> str | None:
        """The longest name in scope that the text spells, but of which the parser has read only this part."""
        spelled = (name for name in self._scopes.names(text.scope) if part in name and name in text.source.text)
        read = {path[0] for path in self._scopes.free_paths(text)}
        return max((name for name in spelled if name not in read), key=len, default=None)

    def _remedy(self, text: ScopedText, name: str, *, is_called: bool = False) -> str:
        element = self._scopes.bindings.get(name) or self._element_known_as(name)
        if element is not None:
            return self._remedy_for_element(text, name, element)
        visible = self._scopes.names(text.scope)
        for ignored in self._program.model.ignored:
            if ignored.name.endswith("inputVariable") and (ignored.owner_id, ignored.text) == (
                text.logic.owner.id,
                name,
            ):
                return f"Verdict ignores {ignored.name}. Write `?` for the column's value."
            if ignored.kind == "import" and ignored.name == f"import {name}":
                return "Verdict ignores imports. Copy what is needed into this model."
        candidates = frozenset([*visible, *self._builtins] if is_called else visible)
        advice = f"Did you mean {near!r}? " if (near := self._nearest(name, candidates)) else ""
        if is_called:
            return advice.strip() or "Define it as a BKM."
        if text.source.role in _CELL_ROLES and _is_whole_value(text.tree, name):
            if name.lower() in ("true", "false", "null"):
                return f"FEEL writes it {name.lower()}."
            return f'{advice}If it is text, write "{name}" with its quotes.'
        return advice.strip() or "Add input data of that name, and make the decision require it."

    def _element_known_as(self, name: str) -> el.Element | None:
        elements = self._program.graph.by_id.values()
        known = (e for e in elements if name in (e.id, e.name, e.binding) and not isinstance(e, el.KnowledgeSource))
        return next(known, None)

    def _remedy_for_element(self, text: ScopedText, name: str, element: el.Element) -> str:
        spelling = element.name if isinstance(element, el.Bkm | el.Service) else element.binding
        if text.scope.sees_only_arguments:
            return "A BKM that is called from FEEL text sees only its arguments. Pass the value as one."
        if element is text.logic.owner:
            return "A decision cannot read its own result."
        if name != spelling and self._scopes.bindings.get(name) is not element:
            what = "id" if name == element.id else "name"
            return f"That is the {what} of an element which FEEL knows as {spelling!r}. Did you mean {spelling!r}?"
        if any(self._program.graph.resolve(reference) is element for reference in text.logic.owner.references):
            return f"This logic runs in the scope of the decision that uses it. Make that decision require {name!r}."
        return f"Make {text.logic.owner.title!r} require {element.title!r}."

    def _unknown_field(self, text: ScopedText, path: tuple[str, ...]) -> Iterator[Finding]:
        for length in range(1, len(path)):
            declared, key = self._declarations.of_path(path[:length], text.scope), path[length]
            if not declared.fields or key in declared.fields or _may_be_unbound(text.tree, path[0]):
                continue
            base, near = ".".join(path[:length]), self._nearest(key, frozenset(declared.fields))
            advice = f"Did you mean {near!r}?" if near else f"Its fields are {listed(list(declared.fields))}."
            if declared.has_no_other_fields:
                message = f"{base!r} has no field {key!r}, so that is null. {advice}"
                yield Finding("error", "unbound_name", text.place, message, subject=".".join(path))
            elif near:  # Types are not enforced, so only a likely slip of the pen is reported.
                message = f"the type of {base!r} has no field {key!r}, so that is null unless it is sent. {advice}"
                yield Finding("warning", "unbound_name", text.place, message, subject=".".join(path))


def _nearest(name: str, candidates: Iterable[str]) -> str | None:
    spellings = {candidate.lower(): candidate for candidate in sorted(candidates)}
    return next((spellings[near] for near in get_close_matches(name.lower(), spellings, n=1, cutoff=0.75)), None)


def _may_be_unbound(tree: syntax.Tree, name: str) -> bool:
    """Whether the name may be a field of the items that a filter goes through, or is tested by `is defined`."""
    for node in syntax.walk(tree):
        if isinstance(node, syntax.Filter) and name in syntax.free_names(node.selector):
            return True
        if isinstance(node, syntax.Call) and called_name(node) == "is defined" and name in syntax.free_names(node):
            return True
    return False


def _is_whole_value(tree: syntax.Tree, name: str) -> bool:
    return syntax.Name(name) in (tree.alternatives if isinstance(tree, syntax.Cell) else (tree,))


def _is_used_as_data(text: ScopedText, name: str) -> bool:
    """Whether a built-in's name, such as `date` or `product`, stands where no function makes sense."""
    operands = (child for n in syntax.walk(text.tree) if isinstance(n, _OPERATIONS) for child in syntax.children(n))
    is_cell = text.source.role in _TABLE_ROLES and _is_whole_value(text.tree, name)
    return (is_cell or syntax.Name(name) in operands) and not _may_be_unbound(text.tree, name)
