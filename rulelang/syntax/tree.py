"""The syntax tree: what was written and where. Spans never count in equality."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, TypeAlias, TypeVar, dataclass_transform

from rulelang.errors import NOWHERE, Span

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(**options: bool) -> Callable[[Class], Class]:
    """A dataclass that only the type checker keeps frozen: `frozen=True` is slow to build."""
    return dataclass(slots=True, **options)  # type: ignore[return-value]


@record(eq=False, repr=False)
class Node:
    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@record(unsafe_hash=True)
class Name(Node):
    text: str
    backticked: bool = False


@record(unsafe_hash=True)
class Literal(Node):
    """A number, a date, a quoted string, `true`, `false`, or `unknown` (None)."""

    value: float | date | str | bool | None
    spelling: str = ""
    """A number as it was written, where its value alone would lose zeros or digits."""


@record(unsafe_hash=True)
class Call(Node):
    """A function or a set's shape. `x in a..b`, `x in NAME` and `(if c then a else b)` are calls
    too, of `in` and `if`. So are the forms `ITEMS`, `WHERE` and `JOIN`. No user can name these."""

    function: str
    arguments: tuple["Expression", ...]


@record(unsafe_hash=True)
class Prefix(Node):
    """`-`, `not` or a hedge such as `very` before an operand."""

    operator: str
    operand: "Expression"


@record(unsafe_hash=True)
class Infix(Node):
    """A run of operators of one precedence: `a + b - c`, `a < b <= c`, `a and b`, `x is low`."""

    operators: tuple[str, ...]
    operands: tuple["Expression", ...]


@record(unsafe_hash=True)
class Values(Node):
    members: tuple[Name | Literal, ...]
    open: bool = False


@record(unsafe_hash=True)
class In(Node):
    subject: "Expression"
    values: Values
    negated: bool = False


@record(unsafe_hash=True)
class AtLeast(Node):
    count: Literal
    terms: tuple["Expression", ...]
    weights: tuple[Literal | None, ...]


Expression: TypeAlias = Name | Literal | Call | Prefix | Infix | In | AtLeast


@record(unsafe_hash=True)
class Assignment(Node):
    """A conclusion, a fact, an option, a named set or a binding: a name and what it gets."""

    name: Name
    value: Expression
    with_equals: bool = field(default=False, compare=False)


@record(unsafe_hash=True)
class Declaration(Node):
    role: str
    name: Name
    domain: Name | Values | tuple[Literal, Literal]
    options: tuple[Assignment, ...] = ()
    questions: tuple[Literal, ...] = ()
    sets: tuple[Assignment, ...] = ()
    value: Expression | None = None
    is_list: bool = False
    """Whether it says `list of` before the domain."""


@record(unsafe_hash=True)
class Definition(Node):
    """A `let`, or a computed `output` or `var`."""

    role: str
    name: Name
    value: Expression


@record(unsafe_hash=True)
class Function(Node):
    name: str
    parameters: tuple[Name, ...]
    value: Expression


@record(unsafe_hash=True)
class Row(Node):
    cells: tuple[Name, ...]
    """Each with its text as it was written."""
    is_dashes: bool = False
    """Whether it is the line under a header, as in Markdown. Its cells are then empty."""


@record(unsafe_hash=True)
class Table(Node):
    """Its rows, the header first; or else the file that has them, and the columns to read there."""

    label: Name
    options: tuple[Assignment, ...]
    rows: tuple[Row, ...] = ()
    path: Literal | None = None
    tested: tuple[Name, ...] = ()
    concluded: tuple[Name, ...] = ()


@record(unsafe_hash=True)
class Use(Node):
    path: Literal
    alias: Name | None = None
    bindings: tuple[Assignment, ...] = ()


@record(unsafe_hash=True)
class Branch(Node):
    """One `if ... then ...`; a final `else` has no condition."""

    condition: Expression | None
    conclusions: tuple[Assignment, ...]
    options: tuple[Assignment, ...] = ()
    label: str | None = None
    """Only a row of a table has one of its own."""
    sheet: Any = None
    """If it stands for many rows of a table file, the checker's `Sheet` of them."""


@record(unsafe_hash=True)
class Rule(Node):
    branches: tuple[Branch, ...]
    label: Name | None = None


@record(unsafe_hash=True)
class Prior(Node):
    conclusion: Assignment
    options: tuple[Assignment, ...]


@record(unsafe_hash=True)
class Rate(Node):
    """How often a test holds."""

    condition: Expression
    options: tuple[Assignment, ...]


@record(unsafe_hash=True)
class Test(Node):
    title: str
    given: tuple[Assignment, ...]
    expect: Expression


Statement: TypeAlias = (
    Declaration | Definition | Function | Use | Rule | Table | Prior | Rate | Test
)


@record(unsafe_hash=True)
class File:
    statements: tuple[Statement, ...]
    comments: tuple[Span, ...] = field(default=(), compare=False)


EQUALITIES = ("is", "=", "!=")
ORDERINGS = ("<", "<=", ">", ">=")
ITEMS, WHERE, JOIN = "[a, b]", "a where b", "text + text"


def children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Infix():
            return node.operands
        case Prefix():
            return (node.operand,)
        case Call():
            return node.arguments
        case In():
            return (node.subject, *node.values.members)
        case AtLeast():
            return node.terms
    return ()


def replaced(node: Any, by_span: Mapping[Span, Expression]) -> Any:
    """A node or a tuple of them, with each expression that has one of these spans replaced."""
    if isinstance(node, Literal | Infix) and node.span in by_span:
        return by_span[node.span]
    if isinstance(node, Node):
        parts = {each.name: getattr(node, each.name) for each in fields(node)}
        return type(node)(**{name: replaced(part, by_span) for name, part in parts.items()})
    return tuple(replaced(each, by_span) for each in node) if type(node) is tuple else node
