"""A fuzzy system as the readers give it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from rulelang.errors import Span, listing, suggestion
from rulelang.importers.messages import Notes, broken
from rulelang.syntax import tree

FUZZYLITE, MATLAB, OCTAVE = "fuzzylite", "matlab", "octave"
IEC, JFUZZYLOGIC = "iec", "jfuzzylogic"

Hedge: TypeAlias = str | float
"""One of the language's hedges, `any`, or a power for which it has no word."""


class Names:
    """Hands out names that nothing else has."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(taken, 1)

    def new(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return name


class Word(NamedTuple):
    text: str
    span: Span


@dataclass(frozen=True)
class Term:
    """`kind` is fuzzylite's name for the shape, and the numbers are in fuzzylite's order."""

    name: str
    span: Span
    kind: str
    numbers: tuple[float | str, ...] = ()
    """A string is the name of a variable."""
    formula: tree.Expression | None = None


@dataclass(eq=False)
class Variable:
    name: str
    span: Span
    role: str
    range: tuple[float, float] | None = None
    terms: dict[str, Term] = field(default_factory=dict)
    description: str = ""
    enabled: bool = True
    clamped: bool = False
    keeps_previous: Span | None = None
    default: float | None = None
    defuzzifier: Word | None = None
    aggregation: Word | None = None

    @cached_property
    def labels(self) -> list[str]:
        """The terms' names, once all are read."""
        return list(self.terms)

    def add(self, term: Term, notes: Notes) -> None:
        if earlier := self.terms.pop(term.name, None):
            message = f"a later term is also called '{term.name}', so this one is left out"
            notes.add(
                earlier.span, message, "pyfuzzylite and jFuzzyLogic take the last; rename one"
            )
        self.terms[term.name] = term


class Proposition(NamedTuple):
    """With no term it is `x is any`, or FCL's bare `x`, a variable that holds a degree."""

    variable: str
    hedges: tuple[Hedge, ...]
    term: str | None
    span: Span
    weight: float | str | None = None
    """A conclusion's own, in place of its rule's."""


class Connective(NamedTuple):
    operator: str
    operands: tuple["Condition", ...]


Condition: TypeAlias = Proposition | Connective


def parts_of(condition: Condition) -> Iterator[Condition]:
    yield condition
    if isinstance(condition, Connective):
        for operand in condition.operands:
            yield from parts_of(operand)


class Rule(NamedTuple):
    condition: Condition
    conclusions: tuple[Proposition, ...]
    span: Span
    label: str | None = None
    weight: float | str = 1.0


@dataclass(eq=False)
class Block:
    name: str
    span: Span
    description: str = ""
    enabled: bool = True
    operators: dict[str, Word] = field(default_factory=dict)
    """By option: `and`, `or` and `implication`."""
    threshold: tuple[str, float] | None = None
    """A comparison that a rule's strength must pass for the rule to count."""
    rules: list[Rule] = field(default_factory=list)


@dataclass(eq=False)
class System:
    span: Span
    dialect: str
    comments: list[Word]
    name: str = ""
    description: str = ""
    variables: dict[str, Variable] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def add(self, variable: Variable, hint: str = "rename one of them") -> Variable:
        first = self.variables.setdefault(variable.name, variable)
        if first is not variable:
            message = f"'{variable.name}' is already declared on line {first.span.line}"
            raise broken(variable.span, message, hint)
        return variable

    def variable(self, name: str, span: Span) -> Variable:
        if name not in self.variables:
            hint = suggestion(name, self.variables, f"the variables are {listing(self.variables)}")
            raise broken(span, f"no variable is called '{name}'", hint)
        return self.variables[name]
