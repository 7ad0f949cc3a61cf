"""What a FEEL expression stands for while it is converted, and FEEL's logic of `null`.

A value is a rule expression, with the condition under which DMN would not give null. Where that
condition is false the expression is undecided, so in Kleene's logic the two together settle a test:

    FEEL                          node                  known
    debt / income                 debt / income         income != 0
    debt / income < 0.4           debt / income < 0.4   income != 0
    ... as the test of a row      income != 0 and debt / income < 0.4
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import eq, ge, gt, le, lt, ne
from typing import Any, NamedTuple, TypeAlias

from rulelang.errors import Span
from rulelang.importers.trees import walk
from rulelang.syntax import tree
from rulelang.syntax.tree import Expression

NUMBER, TEXT, BOOL, DATE = "number", "text", "bool", "date"
DAYS, MONTHS = "duration in days", "duration in months"
AMOUNTS = (NUMBER, DAYS, MONTHS)
TRUE, FALSE = tree.Literal(True), tree.Literal(False)
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {"=": eq, "!=": ne}
COMPARISONS |= {"<": lt, "<=": le, ">": gt, ">=": ge}


class Refusal(Exception):
    """Something that rules cannot say. Whoever knows the expression adds its place and text."""

    span: Span | None = None
    expression = ""


@dataclass(frozen=True)
class Scalar:
    kind: str
    node: Expression
    known: Expression = TRUE
    values: tuple[Any, ...] | None = None
    """All the values that it can have, if they are few."""
    bounds: tuple[float, float] | None = None
    verdicts: tuple[Expression, Expression] | None = None
    """For a condition, shorter forms of `holds` and `fails`."""
    equals_nothing: bool = False
    """Whether `=` is false without a guard where it is null, as for a category with no rule."""
    recased: Callable[[str], str] | None = None
    """The change of letter case that FEEL made to it, which the node leaves out."""

    @property
    def constant(self) -> Any:
        return self.values[0] if len(self.values or ()) == 1 and self.known == TRUE else None  # type: ignore[index]

    @property
    def holds(self) -> Expression:
        return self.verdicts[0] if self.verdicts else all_of([self.known, self.node])

    @property
    def fails(self) -> Expression:
        return self.verdicts[1] if self.verdicts else all_of([self.known, negated(self.node)])


class Untyped(NamedTuple):
    """An input whose type shows only in how it is used."""

    name: str
    is_item: bool = False


class Part(NamedTuple):
    """An item that a list has if `guard` holds. With `over`, one for each item of that input."""

    item: "Value"
    guard: Expression = TRUE
    over: str = ""


class Items(NamedTuple):
    parts: Sequence[Part]
    known: Expression = TRUE
    collected: tuple[str, "Value"] | None = None
    """The name and the variables under which a table has already collected it."""


class Test(NamedTuple):
    """A range or a unary test, as the comparisons that a value must pass."""

    comparisons: Sequence[tuple[str, "Value"]]


class Function(NamedTuple):
    parameters: Sequence[str]
    call: Callable[[dict[str, "Value"], str], "Value"]
    """From the arguments by name, and a name for the result."""


class Unusable(NamedTuple):
    """An input that rules cannot read. That matters only if something uses it."""

    reason: str


Value: TypeAlias = "Scalar | Untyped | Items | Test | Function | Unusable | dict[str, Value]"
NULL = Scalar("null", tree.Infix(("/",), (tree.Literal(0.0),) * 2), FALSE, ())


def refuse_unusable(value: "Value | None") -> None:
    if isinstance(value, Unusable):
        raise Refusal(value.reason)


def refuse_recased(*values: Scalar) -> None:
    """A text whose letter case FEEL has changed may be tested, but cannot be a result."""
    if any(each.recased for each in values):
        raise Refusal("rules cannot change the letter case of a text")


def described(value: Value) -> str:
    """A value's kind, for a refusal. One that is unusable is refused for that."""
    refuse_unusable(value)
    nouns = {dict: "a record", Items: "a list", Test: "a range", Function: "a function"}
    return f"a {value.kind}" if isinstance(value, Scalar) else nouns.get(type(value), "an input")


def literal(value: float | str | bool | date, kind: str = "") -> Scalar:
    node = tree.Literal(value)
    kinds = {float: NUMBER, str: TEXT, bool: BOOL, date: DATE}
    return Scalar(kind or kinds[type(value)], node, values=(value,))


def infix(left: Expression, sign: str, right: Expression | float) -> Expression:
    right = tree.Literal(float(right)) if isinstance(right, int | float) else right
    if isinstance(left, tree.Literal) and isinstance(right, tree.Literal):
        if compare := COMPARISONS.get(sign):
            return tree.Literal(compare(left.value, right.value))
    elif isinstance(left, tree.Infix) and any(
        {sign, *left.operators} <= {*s} for s in ("+-", "*/")
    ):
        return tree.Infix((*left.operators, sign), (*left.operands, right))
    return tree.Infix((sign,), (left, right))


def operands(word: str, node: Expression) -> tuple[Expression, ...]:
    """What `and` or `or` joins in a condition."""
    return node.operands if isinstance(node, tree.Infix) and word in node.operators else (node,)


def _joined(word: str, nodes: Iterable[Expression], neutral: tree.Literal) -> Expression:
    kept = dict.fromkeys(each for node in nodes for each in operands(word, node) if each != neutral)
    if negated(neutral) in kept:
        return negated(neutral)
    return tree.Infix((word,) * (len(kept) - 1), (*kept,)) if len(kept) > 1 else [*kept, neutral][0]


def all_of(nodes: Iterable[Expression]) -> Expression:
    return _joined("and", nodes, TRUE)


def any_of(nodes: Iterable[Expression]) -> Expression:
    return _joined("or", nodes, FALSE)


def negated(node: Expression) -> Expression:
    match node:
        case tree.Literal(truth):
            return tree.Literal(not truth)
        case tree.Prefix("not", operand):
            return operand
        case tree.Infix(("=" | "!=" as sign,), sides):
            return tree.Infix(("!=" if sign == "=" else "=",), sides)
    return tree.Prefix("not", node)


def factored(test: Expression, subject: Value) -> Expression:
    """`(known and a) or (known and b)` with its guard once, or not at all beside its opposite."""
    known = subject.known if isinstance(subject, Scalar) else TRUE
    options = [operands("and", each) for each in operands("or", test)]
    bare = any_of(all_of(part for part in each if part != known) for each in options)
    if (negated(known),) in options:
        return bare
    return all_of([known, bare]) if all(known in each for each in options) else test


def domain(test: Expression) -> tuple[Any, Any]:
    """The values that a test lists, and the ends of the range that it is. Either may be None."""
    parts = [*walk(test)][::-1]
    constants = tuple(dict.fromkeys(e.value for e in parts if isinstance(e, tree.Literal)))
    signs = [sign for each in parts if isinstance(each, tree.Infix) for sign in each.operators]
    if test in (TRUE, FALSE) or any(isinstance(each, tree.Prefix | tree.Call) for each in parts):
        return None, None
    is_range = len(constants) == 2 == len(signs) and {*signs} <= {"<", "<="}
    return constants if {*signs} <= {"=", "or"} else None, constants if is_range else None


def negation(value: Scalar) -> Scalar:
    return Scalar(BOOL, negated(value.node), value.known, verdicts=(value.fails, value.holds))


def connected(is_and: bool, values: Sequence[Scalar]) -> Scalar:
    """FEEL's `and` or `or`, which one operand can settle though another is null."""
    join, dual = (all_of, any_of) if is_and else (any_of, all_of)
    node = join(each.node for each in values)
    if all(each.known == TRUE for each in values):
        return Scalar(BOOL, node)
    verdicts = join(each.holds for each in values), dual(each.fails for each in values)
    return Scalar(BOOL, node, any_of(verdicts), verdicts=verdicts)


def computed(kind: str, node: Expression, *needs: Scalar | Expression) -> Scalar:
    """A result that is null unless these operands have values and these conditions hold."""
    known = all_of(each.known if isinstance(each, Scalar) else each for each in needs)
    return NULL if known == FALSE else Scalar(kind, node, known)


def applied(function: str, kind: str, *arguments: Scalar, needs: Expression = TRUE) -> Scalar:
    node = tree.Call(function, tuple(each.node for each in arguments))
    return computed(kind, node, *arguments, needs)


def total(nodes: Iterable[Expression]) -> Expression:
    first, *later = [*nodes] or [tree.Literal(0.0)]
    return reduce(lambda left, right: infix(left, "+", right), later, first)


def names_in(*nodes: Expression) -> set[str]:
    return {each.text for each in walk(*nodes) if isinstance(each, tree.Name)}
