"""The one model type. Absent text is "", and FEEL is kept as it was written."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

# Where a node sits in its document: keys and indexes in VDJ, child-element indexes in XML. Edits are made there.
Place: TypeAlias = tuple[str | int, ...]
Format: TypeAlias = Literal["dmn", "vdj"]


@dataclass(frozen=True, slots=True)
class LiteralExpression:
    kind: ClassVar[str] = "literalExpression"
    id: str
    text: str
    at: Place = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class InputColumn:
    label: str
    expression: str
    type_ref: str
    values: str
    key: str  # in a trace's input_values: the label, else the expression, else input_N
    at: Place = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class OutputColumn:
    label: str
    name: str
    type_ref: str
    values: str
    default: str
    key: str  # in the result of a table with several outputs: the name, else the label, else output_N
    at: Place = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Rule:
    """A table row. `when` and `then` have exactly one text per column."""

    id: str
    position: int  # counted from 1
    description: str
    when: tuple[str, ...]
    then: tuple[str, ...]
    annotations: tuple[str, ...]
    at: Place = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class DecisionTable:
    kind: ClassVar[str] = "decisionTable"
    id: str
    hit_policy: str  # as a trace writes it: U A P F C C+ C< C> C# R O
    inputs: tuple[InputColumn, ...]
    outputs: tuple[OutputColumn, ...]
    annotations: tuple[str, ...]  # column headers
    rules: tuple[Rule, ...]

    @property
    def has_default(self) -> bool:
        return any(column.default for column in self.outputs)


@dataclass(frozen=True, slots=True)
class Entry:
    """A context entry or an invocation's argument. Either may be unnamed."""

    name: str
    value: Expression | None


@dataclass(frozen=True, slots=True)
class Invocation:
    kind: ClassVar[str] = "invocation"
    id: str
    called: str
    bindings: tuple[Entry, ...]


@dataclass(frozen=True, slots=True)
class Context:
    kind: ClassVar[str] = "context"
    id: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True, slots=True)
class ListExpression:
    kind: ClassVar[str] = "list"
    id: str
    elements: tuple[Expression | None, ...]


@dataclass(frozen=True, slots=True)
class Relation:
    """Every column has a name, and every row one cell per column."""

    kind: ClassVar[str] = "relation"
    id: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Expression | None, ...], ...]


@dataclass(frozen=True, slots=True)
class FunctionDefinition:
    kind: ClassVar[str] = "functionDefinition"
    id: str
    parameters: tuple[str, ...]
    body: Expression | None
    language: str  # FEEL, Java or PMML


@dataclass(frozen=True, slots=True)
class AnswerType:
    type_ref: str = ""
    enumeration: tuple[str, ...] = ()
    collection: bool = False
    components: tuple[tuple[str, AnswerType], ...] = ()  # sorted by name


@dataclass(frozen=True, slots=True)
class AgentPolicy:
    max_latency: str = ""
    max_retries: int = 0
    on_failure: str = "error"  # or "null" or "fallback"
    fallback_decision: str = ""
    session_hint: str = ""


@dataclass(frozen=True, slots=True)
class AgentBinding:
    name: str
    feel: str


@dataclass(frozen=True, slots=True)
class AgentDecision:
    kind: ClassVar[str] = "agentDecision"
    id: str
    prompt_template: str
    bindings: tuple[AgentBinding, ...]
    output_type: AnswerType
    validator: str
    policy: AgentPolicy


@dataclass(frozen=True, slots=True)
class Unknown:
    """Logic that Verdict does not implement. It yields null."""

    kind: ClassVar[str] = "unknown"
    id: str
    detail: str


Expression: TypeAlias = (
    LiteralExpression
    | DecisionTable
    | Invocation
    | Context
    | ListExpression
    | Relation
    | FunctionDefinition
    | AgentDecision
    | Unknown
)


@dataclass(frozen=True, slots=True)
class ItemDefinition:
    name: str
    type_ref: str
    is_collection: bool
    allowed_values: str
    components: tuple[ItemDefinition, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Element:
    """A node of the requirements graph. References to other elements are kept as written: an id or a name."""

    id: str
    name: str
    description: str = ""
    variable: str = ""
    type_ref: str = ""

    @property
    def binding(self) -> str:
        """The name under which FEEL sees this element's value."""
        return self.variable or self.name or self.id

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def references(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True, slots=True, kw_only=True)
class InputData(Element):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class KnowledgeSource(Element):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Owner(Element):
    """An element that has logic of its own."""

    logic: Expression | None = None
    required_inputs: tuple[str, ...] = ()
    required_decisions: tuple[str, ...] = ()
    required_knowledge: tuple[str, ...] = ()

    @property
    def references(self) -> tuple[str, ...]:
        return self.required_inputs + self.required_decisions + self.required_knowledge

    @property
    def kind(self) -> str:
        """The logic's kind, as a trace's `node_kind` writes it."""
        return self.logic.kind if self.logic else "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision(Owner):
    question: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Bkm(Owner):
    """A business knowledge model. Its `logic` is the body of its function."""

    parameters: tuple[str, ...] = ()
    language: str = "FEEL"


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Element):
    output_decisions: tuple[str, ...] = ()
    encapsulated_decisions: tuple[str, ...] = ()
    input_decisions: tuple[str, ...] = ()
    input_data: tuple[str, ...] = ()

    @property
    def references(self) -> tuple[str, ...]:
        return self.output_decisions + self.encapsulated_decisions + self.input_decisions + self.input_data


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault that does not stop a model from loading."""

    text: str
    owner_id: str = ""  # the element that has the fault, or "" for the document
    owner_title: str = ""
    is_error: bool = False  # the logic cannot do what its author wrote

    def __str__(self) -> str:
        return f"{self.owner_title!r}: {self.text}" if self.owner_title else self.text


@dataclass(frozen=True, slots=True)
class IgnoredContent:
    """Part of a document that Verdict does not act on, though another engine may."""

    kind: Literal["import", "extension", "logic", "field"]
    owner_id: str  # the element that holds it, or "" for the document
    column: str  # the expression or name of the table column that holds it, or ""
    name: str  # such as camunda:inputVariable
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    id: str
    name: str
    version: str
    description: str
    namespace: str
    simple_feel: bool  # the document declares S-FEEL
    item_definitions: tuple[ItemDefinition, ...] = field(repr=False)
    inputs: tuple[InputData, ...] = field(repr=False)
    decisions: tuple[Decision, ...] = field(repr=False)
    bkms: tuple[Bkm, ...] = field(repr=False)
    knowledge_sources: tuple[KnowledgeSource, ...] = field(repr=False)
    services: tuple[Service, ...] = field(repr=False)
    hash: str
    format: Format
    filename: str = field(compare=False)
    source: bytes = field(repr=False)
    problems: tuple[Problem, ...] = field(repr=False)  # faults that the reader tolerates, as Verdict's does
    ignored: tuple[IgnoredContent, ...] = field(repr=False)
