"""The DMN XML reader. Elements and attributes match by local name, in any namespace."""

import re
from collections.abc import Iterator
from typing import get_args

from lxml import etree

from verdict_analytics.model import build
from verdict_analytics.model import elements as el
from verdict_analytics.model.build import BOM, MAX_NESTING, Builder, ModelError, first
from verdict_analytics.model.ignored import ignored_content

# Children that describe their parent. Any other child in an expression's slot is that expression.
_DESCRIPTIVE = {
    "description", "extensionElements", "variable", "parameter", "formalParameter", "question", "allowedAnswers",
    "informationRequirement", "knowledgeRequirement", "authorityRequirement", "supportedObjective", "decisionMaker",
    "impactedPerformanceIndicator", "decisionOwner", "usingProcess", "usingTask",
}  # fmt: skip
_IMPLEMENTED = {kind.kind for kind in get_args(el.Expression) if kind is not el.Unknown}


def _local(name: object) -> str:
    return str(name).rpartition("}")[2]


class _Node:
    """An element with its place in the document. A missing element reads as an empty one."""

    def __init__(self, element: etree._Element | None, at: el.Place = ()) -> None:
        self.element, self.at = element, at
        self.tag = "" if element is None else _local(element.tag)
        self._attributes = {} if element is None else {_local(key): str(value) for key, value in element.items()}
        if element is not None:  # a plain attribute outranks a vendor's of the same name
            self._attributes |= {str(key): str(value) for key, value in element.items() if "}" not in str(key)}
        self.children = [] if element is None else [_Node(child, (*at, n)) for n, child in enumerate(element)]

    def __bool__(self) -> bool:
        return self.element is not None

    def __getitem__(self, attribute: str) -> str:
        return self._attributes.get(attribute, "")

    def flag(self, attribute: str) -> bool:
        return self[attribute].strip().lower() in ("true", "1")

    def all(self, tag: str) -> list["_Node"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "_Node":
        return next((child for child in self.children if child.tag == tag), _MISSING)

    def expressions(self) -> list["_Node"]:
        return [child for child in self.children if child.tag not in _DESCRIPTIVE]

    @property
    def text(self) -> str:
        if self.element is None:
            return ""
        return "".join([self.element.text or "", *(child.tail or "" for child in self.element)]).strip()

    @property
    def cell(self) -> str:
        return self.one("text").text or self.text

    def hrefs(self, *path: str) -> tuple[str, ...]:
        nodes = [self]
        for tag in path:
            nodes = [child for node in nodes for child in node.all(tag)]
        return tuple(ref for node in nodes if (ref := node["href"].strip().rpartition("#")[2]))


_MISSING = _Node(None)


def read_dmn(data: bytes, filename: str) -> el.Model:
    document = _parse(data, filename)
    root = _Node(document)
    builder = Builder(filename)
    reader = _Reader(builder)
    builder.check_language(root["expressionLanguage"])
    return el.Model(
        id=builder.model_id(root["id"], root["name"]),
        name=root["name"],
        version=root["version"],
        description=root.one("description").text,
        namespace=root["namespace"],
        simple_feel=builder.is_simple_feel(root["conformanceLevel"]),
        item_definitions=tuple(map(_item_definition, root.all("itemDefinition"))),
        inputs=tuple(el.InputData(**_common(node)) for node in root.all("inputData")),
        decisions=tuple(map(reader.decision, root.all("decision"))),
        bkms=tuple(map(reader.bkm, root.all("businessKnowledgeModel"))),
        knowledge_sources=tuple(el.KnowledgeSource(**_common(node)) for node in root.all("knowledgeSource")),
        services=tuple(map(_service, root.all("decisionService"))),
        hash=build.digest(data),
        format="dmn",
        filename=filename,
        source=data,
        problems=tuple(builder.problems),
        ignored=tuple(ignored_content(document, reader.unknown_logic)),
    )


def markup_start(data: bytes) -> int:
    """Where the markup begins. Verdict lets blank lines precede the XML declaration, which XML parsers do not."""
    return len(data) - len(data.removeprefix(BOM).lstrip())


def _parse(data: bytes, filename: str) -> etree._Element:
    start = markup_start(data)
    skipped = data.count(b"\n", 0, start)
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data[start:], parser)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? line \d+, column \d+$", "", str(error.msg).strip()).strip()
        if "depth" in cause.lower():
            raise ModelError(filename, skipped + (error.lineno or 1), build.TOO_DEEP) from None
        reason = f"not well-formed XML ({cause}). Correct the markup, or export the model again."
        raise ModelError(filename, skipped + (error.lineno or 1), reason) from None
    for element, reason in _faults(root):
        raise ModelError(filename, skipped + (element.sourceline or 1), reason)  # type: ignore[operator]
    return root


def _faults(root: etree._Element) -> Iterator[tuple[etree._Element, str]]:
    no_entities = "XML entities are not read, by Verdict or here. Remove the DOCTYPE and write their text in place."
    if _local(root.tag) != "definitions":
        yield root, f"the root element is <{_local(root.tag)}>, but a DMN model's is <definitions>. Name a DMN file."
    subset = root.getroottree().docinfo.internalDTD
    if subset is not None and subset.entities():  # type: ignore[attr-defined]
        yield root, no_entities
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for element in level for child in element]
        yield from ((child, no_entities) for child in level if not isinstance(child.tag, str))
    yield from ((element, build.TOO_DEEP) for element in level)


def _common(node: _Node) -> dict[str, str]:
    variable = node.one("variable")
    return {
        "id": first(node["id"], node["name"]),
        "name": node["name"],
        "description": node.one("description").text,
        "variable": variable["name"],
        "type_ref": variable["typeRef"],
    }


def _item_definition(node: _Node) -> el.ItemDefinition:
    return el.ItemDefinition(
        node["name"],
        first(node["typeRef"], node.one("typeRef").text),
        node.flag("isCollection"),
        node.one("allowedValues").cell,
        tuple(map(_item_definition, node.all("itemComponent"))),
    )


def _service(node: _Node) -> el.Service:
    return el.Service(
        **_common(node),
        output_decisions=node.hrefs("outputDecision"),
        encapsulated_decisions=node.hrefs("encapsulatedDecision"),
        input_decisions=node.hrefs("inputDecision"),
        input_data=node.hrefs("inputData"),
    )


def _answer_type(node: _Node) -> el.AnswerType:
    components = {child["name"]: _answer_type(child) for child in node.all("component")}
    values = tuple(value.text for value in node.one("enumeration").all("value"))
    return el.AnswerType(node["typeRef"], values, node.flag("isCollection"), tuple(sorted(components.items())))


class _Reader:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.unknown_logic: set[etree._Element] = set()

    def decision(self, node: _Node) -> el.Decision:
        common = _common(node)
        self.builder.enter(common["id"], common["name"])
        agent = node.one("extensionElements").one("agentDecision")
        return el.Decision(
            **common,
            question=node.one("question").text,
            logic=self.slot(node) or (self.agent(agent) if agent else None),
            required_inputs=node.hrefs("informationRequirement", "requiredInput"),
            required_decisions=node.hrefs("informationRequirement", "requiredDecision"),
            required_knowledge=node.hrefs("knowledgeRequirement", "requiredKnowledge"),
        )

    def bkm(self, node: _Node) -> el.Bkm:
        common = _common(node)
        self.builder.enter(common["id"], common["name"])
        function = self.function(node.one("encapsulatedLogic"))
        return el.Bkm(
            **common,
            logic=function.body,
            parameters=function.parameters,
            language=function.language,
            required_inputs=node.hrefs("informationRequirement", "requiredInput"),
            required_decisions=node.hrefs("informationRequirement", "requiredDecision"),
            required_knowledge=node.hrefs("knowledgeRequirement", "requiredKnowledge"),
        )

    def slot(self, parent: _Node) -> el.Expression | None:
        """The one expression that `parent` holds. A vendor's element beside it does not hide it."""
        found = sorted(parent.expressions(), key=lambda node: node.tag not in _IMPLEMENTED)
        return self.expression(found[0]) if found else None

    def expression(self, node: _Node) -> el.Expression:
        match node.tag:
            case "literalExpression":
                self.builder.check_language(node["expressionLanguage"])
                return el.LiteralExpression(node["id"], node.one("text").text, node.at)
            case "decisionTable":
                return self.table(node)
            case "invocation":
                bindings = (el.Entry(b.one("parameter")["name"], self.slot(b)) for b in node.all("binding"))
                return el.Invocation(node["id"], node.one("literalExpression").one("text").text, tuple(bindings))
            case "context":
                entries = (el.Entry(e.one("variable")["name"], self.slot(e)) for e in node.all("contextEntry"))
                return el.Context(node["id"], tuple(entries))
            case "list":
                return el.ListExpression(node["id"], tuple(map(self.expression, node.expressions())))
            case "relation":
                rows = [list(map(self.expression, row.expressions())) for row in node.all("row")]
                return self.builder.relation(node["id"], (column["name"] for column in node.all("column")), rows)
            case "functionDefinition":
                return self.function(node)
            case "agentDecision":
                return self.agent(node)
        if node.element is not None:
            self.unknown_logic.add(node.element)
        return self.builder.unknown(node["id"], node.tag)

    def function(self, node: _Node) -> el.FunctionDefinition:
        parameters = tuple(parameter["name"] for parameter in node.all("formalParameter"))
        return el.FunctionDefinition(node["id"], parameters, self.slot(node), build.function_language(node["kind"]))

    def table(self, node: _Node) -> el.DecisionTable:
        inputs = tuple(self.input_column(n, column) for n, column in enumerate(node.all("input"), 1))
        outputs = tuple(
            build.output_column(
                n,
                first(column["label"], node["outputLabel"]),
                column["name"],
                column["typeRef"],
                column.one("outputValues").cell,
                column.one("defaultOutputEntry").cell,
                column.at,
            )
            for n, column in enumerate(node.all("output"), 1)
        )
        rules = tuple(
            self.builder.rule(
                n,
                rule["id"],
                rule.one("description").text,
                ([e.cell for e in rule.all("inputEntry")], [e.cell for e in rule.all("outputEntry")]),
                (len(inputs), len(outputs)),
                (entry.cell for entry in rule.all("annotationEntry")),
                rule.at,
            )
            for n, rule in enumerate(node.all("rule"), 1)
        )
        policy = self.builder.hit_policy(node["hitPolicy"], node["aggregation"])
        headers = tuple(header["name"] for header in node.all("annotation"))
        return el.DecisionTable(node["id"], policy, inputs, outputs, headers, rules)

    def input_column(self, number: int, node: _Node) -> el.InputColumn:
        expression, values = node.one("inputExpression"), node.one("inputValues").cell
        text = expression.one("text").text
        return build.input_column(number, node["label"], text, expression["typeRef"], values, node.at)

    def agent(self, node: _Node) -> el.AgentDecision:
        validator, policy = node.one("validator"), node.one("policy")
        settings = ("maxLatency", "maxRetries", "onFailure", "fallbackDecision", "sessionHint")
        return el.AgentDecision(
            node["id"],
            node.one("promptTemplate").text,
            self.builder.agent_bindings((b["name"], first(b["feel"], b.text)) for b in node.all("inputBinding")),
            _answer_type(node.one("outputType")),
            first(validator["feel"], validator.text).strip(),
            self.builder.agent_policy(*(policy[name] for name in settings)),
        )
