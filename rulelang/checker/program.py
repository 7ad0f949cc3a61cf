"""A checked rule base: every name resolved, every expression typed, every variable of one kind."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from rulelang.checker.sheets import Column, Sheet
from rulelang.errors import Diagnostic, Span
from rulelang.fuzzy import shapes
from rulelang.fuzzy.operators import CHOICES
from rulelang.syntax.tree import record
from rulelang.values import Domain, List, Value


@record(eq=False, repr=False)
class Constant:
    value: Value
    span: Span


@record(eq=False, repr=False)
class Read:
    """The value of a variable or a `let`; of a bool, its truth."""

    name: str
    span: Span


@record(eq=False, repr=False)
class Calculation:
    """A function of its operands, or a run of arithmetic with an operator between each two.

    The first operand of the function `if` is a condition. The function `join` makes a text.
    """

    operators: tuple[str, ...]
    operands: tuple["Expression", ...]
    span: Span


@record(eq=False, repr=False)
class Comparison:
    """`<`, `<=`, `>`, `>=` or `=` on numbers; `same` on two categories, `iff` on two truths, and
    `has` on a `collect=all` variable and a value."""

    operator: str
    operands: tuple["Expression", "Expression"]
    span: Span

    @property
    def is_of_numbers(self) -> bool:
        return self.operator not in ("same", "iff", "has")


@record(eq=False, repr=False)
class Logic:
    """`and`, `or` or `not`."""

    operator: str
    operands: tuple["Expression", ...]
    span: Span


@record(eq=False, repr=False)
class AtLeast:
    count: float
    weights: tuple[float, ...]
    operands: tuple["Expression", ...]
    span: Span


@record(eq=False, repr=False)
class Query:
    """A question about one variable.

    `in`: is it one of `values`? `probability`: how likely is that? `absent`: did the case leave
    it out? `undecided`: is its status unknown? `length`, and each of `TEXT_TESTS`, ask of its text.
    `count`: how many items or collected values has it?
    """

    operator: str
    name: str
    values: tuple[Value, ...]
    span: Span


@record(eq=False, repr=False)
class FuzzySet:
    form: str
    numbers: tuple[Constant, ...]
    hedges: tuple[str, ...]
    label: str | None
    span: Span

    @property
    def shape(self) -> shapes.Shape:
        return shapes.build(self.form, [number.value for number in self.numbers], self.hedges)


@record(eq=False, repr=False)
class Membership:
    operands: tuple["Expression"]
    set: FuzzySet
    span: Span


@record(eq=False, repr=False)
class Total:
    """`any`, `all`, `count`, `sum`, `mean`, `min` or `max` of the items of a list.

    The operands are a `Read` of the list, and then the `where` condition and the term. Once the
    rules are unrolled, there is such a pair for each item.
    """

    function: str
    operands: tuple["Expression", ...]
    span: Span

    @property
    def list(self) -> str:
        assert isinstance(self.operands[0], Read)
        return self.operands[0].name

    @property
    def terms(self) -> tuple[tuple["Expression", "Expression"], ...]:
        return tuple(zip(self.operands[1::2], self.operands[2::2], strict=True))


@record(eq=False, repr=False)
class Lookup:
    """Whether a sheet has a row for its keys, which are the operands; or that row's `column`."""

    sheet: Sheet
    column: Column | None
    operands: tuple[Read, ...]
    span: Span


Expression: TypeAlias = (
    Constant
    | Read
    | Calculation
    | Comparison
    | Logic
    | AtLeast
    | Query
    | Membership
    | Total
    | Lookup
)


def operands(expression: Expression) -> tuple[Expression, ...]:
    return getattr(expression, "operands", ())


def walk(expression: Expression) -> list[Expression]:
    """The expression and everything in it; a `let` is not entered."""
    found = [expression]
    for each in found:
        found += getattr(each, "operands", ())
    return found


def tests_in(condition: Expression) -> list[Expression]:
    """What a condition's `and`, `or` and `not` join; a `let` is not entered."""
    if isinstance(condition, Logic):
        return [test for operand in condition.operands for test in tests_in(operand)]
    return [condition]


class Kind(StrEnum):
    CRISP = "crisp"
    FUZZY = "fuzzy"
    PROBABILISTIC = "probabilistic"


@record(eq=False, repr=False)
class Rule:
    """One conclusion of one branch. The condition includes what `else` implies."""

    variable: str
    condition: Expression
    conclusion: Expression | FuzzySet
    span: Span
    conclusion_span: Span
    options: Mapping[str, Constant]
    label: str | None = None
    chain: Span | None = None
    """The statement's span, where it has several branches, which then exclude each other."""
    is_exhaustive: bool = False
    """Whether its statement ends in an `else`, and concludes this variable in every branch."""

    ref: str | None = None
    """Its source in law or in a policy."""
    lookup: Lookup | None = None
    """If it stands for many rows of a table, the part of its condition that finds the row."""

    @property
    def place(self) -> tuple[str, int, int]:
        """Its file, line and offset, which order the rules as they are written."""
        return self.span.source.name, self.span.line, self.span.start

    @property
    def expressions(self) -> list[Expression]:
        """Its condition, and its conclusion unless that is a set."""
        said = self.conclusion
        return [self.condition] if isinstance(said, FuzzySet) else [self.condition, said]

    def option(self, name: str, default: float = 0.0) -> float:
        return float(self.options[name].value) if name in self.options else default

    @property
    def is_probabilistic(self) -> bool:
        return "p" in self.options or "evidence" in self.options


@record(eq=False, repr=False)
class Distribution:
    """What the rules with one condition say of a variable: a probability for each value."""

    condition: Expression
    stated: Mapping[Value, float]
    probabilities: tuple[float, ...]
    rules: tuple[Rule, ...]

    @property
    def weighted(self) -> bool:
        """Whether it is one `evidence=` rule, whose probabilities only describe it."""
        return "evidence" in self.rules[0].options


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Variable:
    """A declaration, written or inferred, with the rules that conclude it."""

    name: str
    role: str
    domain: Domain
    span: Span
    options: Mapping[str, Value] = field(default_factory=dict)
    question: str | None = None
    sets: Mapping[str, FuzzySet | Constant] = field(default_factory=dict)
    binding: Expression | None = None
    """For an input of a used file, what `with` gives it in place of the case."""
    kind: Kind = Kind.CRISP
    rules: tuple[Rule, ...] = ()
    overrides: tuple[Rule, ...] = ()
    priors: tuple[float, ...] = ()
    prior_rules: tuple[Rule, ...] = ()
    """Its `prior` statements, whose numbers can be parameters."""
    distributions: tuple[Distribution, ...] = ()
    biases: Mapping[Value, float] = field(default_factory=dict)
    only_affirmed: bool = False
    """Whether it is a bool that its rules only ever conclude true, and so is false without them."""
    as_given: Mapping[str, bool] = field(default_factory=dict)
    """The inputs that it reads only as the case gives them, and whether each has priors."""

    @property
    def default(self) -> Value | None:
        return self.options.get("default")

    @property
    def fallback(self) -> Value | None:
        """Its value when no rule applies: its default, or false if it is `only_affirmed`."""
        return False if self.default is None and self.only_affirmed else self.default

    @property
    def cost(self) -> float:
        return float(self.options.get("cost", 1.0))

    @property
    def is_input(self) -> bool:
        """Whether the case gives it."""
        return self.role == "input" and self.binding is None

    @property
    def is_collected(self) -> bool:
        """Whether its value is the list of all that its true rules conclude."""
        return self.options.get("collect") == "all"

    @property
    def concluded(self) -> bool:
        return not self.is_input or bool(self.rules or self.priors)

    def choice(self, option: str) -> str:
        return str(self.options.get(option, CHOICES[option][0]))

    def __repr__(self) -> str:
        return f"<{self.role} {self.name}: {self.domain}>"


@record(eq=False, repr=False)
class Let:
    name: str
    value: Expression
    is_condition: bool
    span: Span
    graded: bool = False
    implied: bool = False
    """Whether it stands for an `else`: no earlier condition of its chain holds."""

    @property
    def last_branch(self) -> tuple[Read | None, Expression]:
        """Of an `else`: the `else` before it in its chain, and the condition between the two."""
        match operands(self.value):
            case Read() as earlier, Logic("not", (condition,)):
                return earlier, condition
        return None, operands(self.value)[0]


@record(eq=False, repr=False)
class Test:
    title: str
    given: Mapping[str, Value | None]
    expect: Expression
    span: Span


@record(eq=False, repr=False)
class Step:
    """Names to settle together: one, or a cycle's lets (in order) and then its variables."""

    names: tuple[str, ...]
    cyclic: bool


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """`steps` puts each name after those that it reads, whatever the order of the statements."""

    variables: Mapping[str, Variable]
    lets: Mapping[str, Let]
    steps: tuple[Step, ...]
    tests: tuple[Test, ...]
    warnings: tuple[Diagnostic, ...]
    rates: Mapping[Expression, float] = field(default_factory=dict)
    """For a test in a probabilistic rule or a `let`, how often it holds, if the file says."""
    files: tuple[Path, ...] = ()
    """The files that it was read from."""
    dates: Collection[Expression] = ()
    """The expressions whose numbers are day numbers."""
    lists: Mapping[str, str] = field(default_factory=dict)
    """The list of each variable and let that every item has. Once unrolled, there are none."""
    items: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """Once unrolled: the list and the position, from 1, of each such variable and let."""
    wholes: Mapping[str, Sequence[str | Mapping[str, str]]] = field(default_factory=dict)
    """Once unrolled: for each variable whose value is a list, each item's variable or fields."""
    joined: Collection[str] = ()
    """The variables whose texts may be joined from parts."""

    @cached_property
    def list_names(self) -> list[str]:
        return [name for name, each in self.variables.items() if isinstance(each.domain, List)]

    @cached_property
    def concluded(self) -> list[str]:
        """The variables that a full result has: not those bound by `with`, nor one item's own."""
        found = (n for n, each in self.variables.items() if each.concluded and not each.binding)
        return [name for name in found if name not in self.items]

    def variable(self, name: object) -> Variable | None:
        """The variable of this name. For `lines[2].price`, that is `lines.price`."""
        found = self.variables.get(name)  # type: ignore[call-overload]
        if found is None and self.lists and (place := place_of(name)):
            return self.variables[place[0]] if self.lists.get(place[0]) == place[1] else None
        return found  # type: ignore[no-any-return]

    @cached_property
    def records(self) -> frozenset[str]:
        """The starts of the inputs' dotted names: `policy`, for `policy.excess`."""
        inputs = {name for name, each in self.variables.items() if each.is_input}
        inputs -= {*self.lists, *self.items}
        starts = (name[:i] for name in inputs for i, letter in enumerate(name) if letter == ".")
        return frozenset(starts) - inputs


def item_name(name: str, list_name: str, position: int) -> str:
    """One item's own name for a variable or a let that each item has.

    >>> item_name("lines.price", "lines", 2), item_name("allergies[]", "allergies", 1)
    ('lines[2].price', 'allergies[1]')
    """
    if not name.startswith(list_name):
        return f"{name}[{position}]"
    return f"{list_name}[{position}]{name.removeprefix(list_name).removeprefix('[]')}"


def place_of(name: object) -> tuple[str, str, int] | None:
    """What `item_name` made this name from, if it has that form."""
    found = isinstance(name, str) and re.fullmatch(r"(?s)(.+?)\[([1-9]\d{0,5})\](\..+)?", name)
    return (found[1] + (found[3] or "[]"), found[1], int(found[2])) if found else None


def expressions_of(variable: Variable) -> list[Expression]:
    rules = variable.rules + variable.overrides
    found = [each for rule in rules for each in rule.expressions]
    return [*found, variable.binding] if variable.binding else found
