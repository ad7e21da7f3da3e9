"""Finds the content of a DMN XML document that another engine may act on, and that Verdict passes over.

Diagrams and the layout settings of modelling tools are left out, because no engine acts on them.
"""

from collections.abc import Collection, Iterator

from lxml import etree

from verdict_analytics.model.build import first
from verdict_analytics.model.elements import IgnoredContent

_GRAPH_ELEMENTS = ("decision", "businessKnowledgeModel", "inputData", "decisionService", "knowledgeSource")
_STANDARD_NAMESPACES = ("omg.org/spec/dmn", "w3.org/", "frankbardon/verdict")
_LAYOUT_NAMESPACES = ("biodi", "/dmndi", "/di/", "/dc/", "layout", "camunda.org/schema/modeler", "trisotech.com")
_LAYOUT_NAMES = ("DMNDI", "ComponentsWidthsExtension", "diagramRelationId")
_READ_IN_ANY_NAMESPACE = ("agentDecision", "version", "conformanceLevel")


def ignored_content(root: etree._Element, unknown_logic: Collection[etree._Element]) -> Iterator[IgnoredContent]:
    """`unknown_logic` holds the elements that stand where logic belongs, but are of no kind that Verdict runs."""
    own_namespace = etree.QName(root).namespace

    def is_vendors(name: etree.QName) -> bool:
        standard = any(part in (name.namespace or "").lower() for part in _STANDARD_NAMESPACES)
        return not standard and name.namespace not in (None, own_namespace)

    def visit(element: etree._Element, owner_id: str, column: str) -> Iterator[IgnoredContent]:
        for key, value in element.items():
            if "}" in str(key) and is_vendors(name := etree.QName(key)) and _may_hold_logic(name):
                yield IgnoredContent("extension", owner_id, column, _prefixed(element, name), str(value))
        in_extensions = etree.QName(element).localname == "extensionElements"
        for child in element:
            name = etree.QName(child)
            if child in unknown_logic:
                yield IgnoredContent("logic", owner_id, column, name.localname, _content(child))
            elif element is root and name.localname == "import":
                yield IgnoredContent("import", "", "", f"import {child.get('name', '')}".strip(), _content(child))
            elif element is root and name.localname in _GRAPH_ELEMENTS:
                yield from visit(child, first(child.get("id", ""), child.get("name", "")), "")
            elif not _may_hold_logic(name):
                continue
            elif in_extensions or is_vendors(name):
                yield IgnoredContent("extension", owner_id, column, _prefixed(child, name), _content(child))
            elif name.localname in ("input", "output"):
                yield from visit(child, owner_id, _column_name(child))
            elif len(child) or child.attrib:
                yield from visit(child, owner_id, column)

    return visit(root, "", "")


def _may_hold_logic(name: etree.QName) -> bool:
    is_layout = any(part in (name.namespace or "").lower() for part in _LAYOUT_NAMESPACES)
    return not is_layout and name.localname not in _LAYOUT_NAMES + _READ_IN_ANY_NAMESPACE


def _column_name(column: etree._Element) -> str:
    """What the column reads or writes, which stays the same when it is only given another label."""
    return first(column.get("name", ""), column.findtext("{*}inputExpression/{*}text") or "").strip()


def _prefixed(element: etree._Element, name: etree.QName) -> str:
    prefix = next((prefix for prefix, namespace in element.nsmap.items() if namespace == name.namespace), None)
    return f"{prefix}:{name.localname}" if prefix else name.localname


def _content(element: etree._Element) -> str:
    """An element's attributes, text and children on one line, without ids, prefixes or spacing."""
    parts = sorted(f'{etree.QName(key).localname}="{value!s}"' for key, value in element.items() if key != "id")
    parts += (element.text or "").split()
    for child in element:
        parts += [f"{etree.QName(child).localname}({_content(child)})", *(child.tail or "").split()]
    return " ".join(parts)
