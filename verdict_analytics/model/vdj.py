"""The VDJ reader. No field is required; a field of the wrong JSON type is an error."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from verdict_analytics.model import build, json_text
from verdict_analytics.model import elements as el
from verdict_analytics.model.build import BOM, MAX_NESTING, Builder, ModelError, first

T = TypeVar("T")

_KINDS = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a fractional number",
    type(None): "null",
}
# Fields that the format has, and that make no difference to what a model does or to how we show it.
_UNUSED = {
    "$schema", "vdj", "exporter", "exporter_version", "id", "name", "description", "type_ref", "optional", "detail",
    "type_constraint", "function_item", "allowed_answers", "authority_requirements", "orientation", "location_uri",
    "type", "owner",
}  # fmt: skip


class _Fault(Exception):
    """Carries a place and a reason."""


class Fields:
    """A JSON object with its place in the document. As in Go, keys match in any case and null means absent."""

    def __init__(self, value: object, at: el.Place, opened: list["Fields"]) -> None:
        self.at, self._opened = at, opened
        self._values: dict[str, Any] = _checked(value, dict, at)
        self._spelling = {key.lower(): key for key in self._values}
        self._read: set[str] = set()
        self.present = value is not None
        opened.append(self)

    def get(self, name: str, kind: type[T]) -> T:
        self._read.add(name)
        return _checked(self._values.get(self._spelling.get(name, name)), kind, self._place(name))

    def __getitem__(self, name: str) -> str:
        return self.get(name, str)

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(_checked(item, str, (*self._place(name), n)) for n, item in enumerate(self.get(name, list)))

    def references(self, name: str) -> tuple[str, ...]:
        return tuple(text.removeprefix("#") for text in self.texts(name) if text)

    def one(self, name: str) -> "Fields":
        return Fields(self.get(name, dict) or None, self._place(name), self._opened)

    def all(self, name: str) -> list["Fields"]:
        return self._each(self.get(name, list), self._place(name))

    def rows(self, name: str) -> list[list["Fields"]]:
        return [self._each(row, (*self._place(name), n)) for n, row in enumerate(self.get(name, list))]

    def named(self, name: str) -> dict[str, "Fields"]:
        at = self._place(name)
        return {key: Fields(value, (*at, key), self._opened) for key, value in self.get(name, dict).items()}

    def unknown(self) -> dict[str, Any]:
        """The fields that nothing has read, and that the format does not have."""
        known = self._read | _UNUSED
        return {key: self._values[key] for name, key in self._spelling.items() if name not in known}

    def _each(self, items: object, at: el.Place) -> list["Fields"]:
        return [Fields(item, (*at, n), self._opened) for n, item in enumerate(_checked(items, list, at))]

    def _place(self, name: str) -> el.Place:
        return (*self.at, self._spelling.get(name, name))


def _checked(value: Any, kind: type[T], at: el.Place) -> T:
    if value is None:
        return kind()
    if type(value) is not kind:
        hint = "Put it in quotes: FEEL is text too." if kind is str else "Correct that field."
        raise _Fault(at, f"{_spell(at)} is {_KINDS[type(value)]}, but must be {_KINDS[kind]}. {hint}")
    return value


def _spell(at: el.Place) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return path.removeprefix(".") or "the document"


def read_vdj(data: bytes, filename: str) -> el.Model:
    text = data.decode("utf-8-sig")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        reason = f"not valid JSON ({error.msg}, column {error.colno}). Correct it, or export the model again."
        raise ModelError(filename, error.lineno, reason) from None
    except RecursionError:
        raise ModelError(filename, None, build.TOO_DEEP) from None
    except ValueError:
        raise ModelError(filename, None, "a number has thousands of digits. Write it as FEEL text.") from None
    if document is None:
        raise ModelError(filename, 1, "the document is null, but must be an object. Name a VDJ model.")
    try:
        _check_values(document, ())
        return _model(document, data, filename)
    except _Fault as fault:
        at, reason = fault.args
        raise ModelError(filename, text.count("\n", 0, json_text.span(text, at)[0]) + 1, reason) from None


def _check_values(value: object, at: el.Place) -> None:
    if len(at) > MAX_NESTING:
        raise _Fault(at, build.TOO_DEEP)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_values(key, at)
            _check_values(item, (*at, key))
    elif isinstance(value, str) and not value.isascii() and any("\ud800" <= c <= "\udfff" for c in value):
        raise _Fault(at, f"{_spell(at)} holds half of a \\u surrogate pair, which is no character. Remove it.")


def _model(document: object, data: bytes, filename: str) -> el.Model:
    opened: list[Fields] = []
    root = Fields(document, (), opened)
    builder = Builder(filename)
    reader = _Reader(builder)
    builder.check_language(root["expression_language"])
    return el.Model(
        id=builder.model_id(root["id"], root["name"]),
        name=root["name"],
        version=root["version"],
        description=root["description"].strip(),
        namespace=root["namespace"],
        simple_feel=builder.is_simple_feel(root["conformance_level"]),
        item_definitions=tuple(map(_item_definition, root.all("item_definitions"))),
        inputs=tuple(el.InputData(**_common(node)) for node in root.all("input_data")),
        decisions=tuple(map(reader.decision, root.all("decisions"))),
        bkms=tuple(map(reader.bkm, root.all("business_knowledge_models"))),
        knowledge_sources=tuple(el.KnowledgeSource(**_common(node)) for node in root.all("knowledge_sources")),
        services=tuple(map(_service, root.all("decision_services"))),
        hash=build.digest(data.removeprefix(BOM)),
        format="vdj",
        filename=filename,
        source=data,
        # Last, because a field is unknown only once everything has been read.
        problems=(
            *builder.problems,
            *(
                el.Problem(f"{_spell((*node.at, key))} is not a VDJ field and is ignored")
                for node in opened
                for key in node.unknown()
            ),
        ),
        ignored=tuple(_ignored_fields(opened)),
    )


def _ignored_fields(opened: list[Fields]) -> Iterator[el.IgnoredContent]:
    # A graph element is an item of one of the document's arrays, so its place has two steps.
    owner_ids = {node.at: first(node["id"], node["name"]) for node in opened if _is_graph_element(node.at)}
    for node in opened:
        for key, value in node.unknown().items():
            text = json.dumps(value, ensure_ascii=False, sort_keys=True)
            yield el.IgnoredContent("field", owner_ids.get(node.at[:2], ""), "", key, text)


def _is_graph_element(at: el.Place) -> bool:
    return len(at) == 2 and str(at[0]).lower() != "item_definitions"


def _common(node: Fields) -> dict[str, str]:
    variable = node.one("variable")
    return {
        "id": first(node["id"], node["name"]),
        "name": node["name"],
        "description": node["description"].strip(),
        "variable": variable["name"],
        "type_ref": variable["type_ref"],
    }


def _item_definition(node: Fields) -> el.ItemDefinition:
    components = tuple(map(_item_definition, node.all("components")))
    collection = node.get("is_collection", bool)
    return el.ItemDefinition(node["name"], node["type_ref"], collection, node["allowed_values"], components)


def _service(node: Fields) -> el.Service:
    return el.Service(
        **_common(node),
        output_decisions=node.references("output_decisions"),
        encapsulated_decisions=node.references("encapsulated_decisions"),
        input_decisions=node.references("input_decisions"),
        input_data=node.references("input_data"),
    )


def _answer_type(node: Fields) -> el.AnswerType:
    components = tuple((name, _answer_type(child)) for name, child in sorted(node.named("components").items()))
    return el.AnswerType(node["type_ref"], node.texts("enumeration"), node.get("collection", bool), components)


class _Reader:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def decision(self, node: Fields) -> el.Decision:
        common = _common(node)
        self.builder.enter(common["id"], common["name"])
        return el.Decision(
            **common,
            question=node["question"].strip(),
            logic=self.expression(node.one("logic")),
            required_inputs=node.references("required_inputs"),
            required_decisions=node.references("required_decisions"),
            required_knowledge=node.references("required_knowledge"),
        )

    def bkm(self, node: Fields) -> el.Bkm:
        common = _common(node)
        self.builder.enter(common["id"], common["name"])
        function = self.expression(node.one("encapsulated_logic"))
        if not isinstance(function, el.FunctionDefinition):
            self.builder.note("its encapsulated_logic is not a functionDefinition, so calls to it yield null")
            function = el.FunctionDefinition("", (), None, "FEEL")
        return el.Bkm(
            **common,
            logic=function.body,
            parameters=function.parameters,
            language=function.language,
            required_inputs=node.references("required_inputs"),
            required_decisions=node.references("required_decisions"),
            required_knowledge=node.references("required_knowledge"),
        )

    def expression(self, node: Fields) -> el.Expression | None:
        if not node.present:
            return None
        match node["kind"]:
            case "literalExpression":
                self.builder.check_language(node["expression_language"])
                return el.LiteralExpression(node["id"], node["text"].strip(), node.at)
            case "decisionTable":
                return self.table(node)
            case "invocation":
                return el.Invocation(node["id"], node["called"], self.entries(node.all("bindings"), "parameter"))
            case "context":
                return el.Context(node["id"], self.entries(node.all("entries"), "variable"))
            case "list":
                return el.ListExpression(node["id"], tuple(map(self.expression, node.all("elements"))))
            case "relation":
                rows = [list(map(self.expression, row)) for row in node.rows("rows")]
                return self.builder.relation(node["id"], (column["name"] for column in node.all("columns")), rows)
            case "functionDefinition":
                parameters = tuple(parameter["name"] for parameter in node.all("parameters"))
                language = build.function_language(node["function_kind"])
                return el.FunctionDefinition(node["id"], parameters, self.expression(node.one("body")), language)
            case "agentDecision" if (agent := node.one("agent")).present:
                return self.agent(node["id"], agent)
        return self.builder.unknown(node["id"], first(node["detail"], node["kind"]))

    def entries(self, nodes: list[Fields], item: str) -> tuple[el.Entry, ...]:
        return tuple(el.Entry(node.one(item)["name"], self.expression(node.one("value"))) for node in nodes)

    def table(self, node: Fields) -> el.DecisionTable:
        inputs = tuple(
            build.input_column(n, c["label"], c["expression"], c["type_ref"], c["values"], c.at)
            for n, c in enumerate(node.all("inputs"), 1)
        )
        outputs = tuple(
            build.output_column(n, c["label"], c["name"], c["type_ref"], c["values"], c["default_value"], c.at)
            for n, c in enumerate(node.all("outputs"), 1)
        )
        rules = tuple(
            self.builder.rule(
                n,
                rule["id"],
                rule["description"],
                (rule.texts("when"), rule.texts("then")),
                (len(inputs), len(outputs)),
                rule.texts("annotations"),
                rule.at,
            )
            for n, rule in enumerate(node.all("rules"), 1)
        )
        policy = self.builder.hit_policy(node["hit_policy"], node["aggregation"])
        return el.DecisionTable(node["id"], policy, inputs, outputs, node.texts("annotations"), rules)

    def agent(self, agent_id: str, node: Fields) -> el.AgentDecision:
        policy = node.one("policy")
        return el.AgentDecision(
            agent_id,
            node["prompt_template"],
            self.builder.agent_bindings((b["name"], b["feel"]) for b in node.all("input_bindings")),
            _answer_type(node.one("output_type")),
            node["validator"].strip(),
            self.builder.agent_policy(
                policy["max_latency"],
                str(policy.get("max_retries", int)),
                policy["on_failure"],
                policy["fallback_decision"],
                policy["session_hint"],
            ),
        )
