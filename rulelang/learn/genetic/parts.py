"""Finds what can evolve: the sets and Sugeno constants that the table's outputs depend on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from rulelang.checker.dependencies import nodes_of, upstream
from rulelang.checker.program import (
    Calculation,
    Constant,
    Expression,
    FuzzySet,
    Kind,
    Membership,
    Program,
    Read,
    Variable,
)
from rulelang.errors import RulelangError, Source, Span, listing, suggestion
from rulelang.values import Range

CONSTANT, TERM = "constant", "term"
"""The forms of a concluded number, and of a number within a concluded sum."""


@dataclass(eq=False)
class Part:
    """A set or a number as written once in the file, however many rules and variables share it."""

    form: str
    numbers: tuple[Constant, ...]
    span: Span
    label: str | None = None
    variables: list[str] = field(default_factory=list)
    factors: tuple[str, ...] = ()
    """The variables that a term multiplies."""
    free: bool = False

    @property
    def values(self) -> list[float]:
        return [float(number.value) for number in self.numbers]

    @property
    def name(self) -> str:
        owner = self.variables[0] if self.variables else "a test"
        return f"{owner}.{self.label}" if self.label else f"{owner} (line {self.span.line})"


def find_parts(
    program: Program,
    source: Source,
    targets: Collection[str],
    fixed: Iterable[str],
    remark: Callable[[str], None],
) -> list[Part]:
    """Every named part, and those written inside the rules that matter; the rest are not `free`."""
    parts: dict[Span, Part] = {}

    def register(found: Part) -> Part:
        part = parts.setdefault(found.span, found)
        part.variables += [name for name in found.variables if name not in part.variables]
        return part

    for variable in program.variables.values():
        for label, each in variable.sets.items():
            register(_part(each, variable.name, label))
    used = {each.span for each in _mentioned(program, [*program.variables, *program.lets])}
    relevant = {register(each).span for each in _mentioned(program, upstream(program, targets))}
    held = {part.span for name in fixed for part in _named(name, parts.values(), program)}
    reasons = {
        "no rule uses them": parts.keys() - used,
        "they affect no column of the table": used - relevant,
        "they are in another file": {span for span in relevant - held if span.source is not source},
    }
    for reason, spans in reasons.items():
        if names := [part.name for part in parts.values() if part.span in spans]:
            remark(f"sets left alone, as {reason}: {listing(names)}")
    for span in relevant - held:
        parts[span].free = span.source is source
    if not any(part.free for part in parts.values()):
        raise RulelangError(
            "there is nothing to tune: no free fuzzy set or Sugeno constant in this file "
            f"affects {listing(targets)}"
        )
    return sorted(parts.values(), key=lambda part: (part.span.source.name, part.span.start))


def spliced(text: str, numbers: Mapping[Span, str]) -> str:
    """The text with new numbers at these spans, and every other character as it was."""
    pieces, done = [], 0
    for span in sorted(numbers, key=lambda span: span.start):
        pieces += [text[done : span.start], numbers[span]]
        done = span.end
    return "".join([*pieces, text[done:]])


def _formulas(program: Program) -> dict[str, Expression]:
    """The lets that only give a name to a conclusion. One that is read elsewhere is a fact."""
    rules = (rule for each in program.variables.values() for rule in each.rules)
    conclusions = {id(rule.conclusion) for rule in rules}
    nodes = (
        node for name in (*program.variables, *program.lets) for node in nodes_of(program, name)
    )
    read = {n.name for n in nodes if isinstance(n, Read) and id(n) not in conclusions}
    return {name: each.value for name, each in program.lets.items() if name not in read}


def _mentioned(program: Program, names: Iterable[str]) -> Iterator[Part]:
    formulas = _formulas(program)
    for name in names:
        for node in nodes_of(program, name):
            if isinstance(node, Membership):
                subject = node.operands[0]
                yield _part(node.set, subject.name if isinstance(subject, Read) else None)
        variable = program.variables.get(name)
        if variable and variable.kind is Kind.FUZZY and isinstance(variable.domain, Range):
            for rule in variable.rules:
                if isinstance(rule.conclusion, FuzzySet | Constant):
                    yield _part(rule.conclusion, name)
                elif isinstance(rule.conclusion, Read) and rule.conclusion.name in formulas:
                    yield from _terms(formulas[rule.conclusion.name], variable)
                else:
                    yield from _terms(rule.conclusion, variable)


def _part(written: FuzzySet | Constant, variable: str | None, label: str | None = None) -> Part:
    variables = [] if variable is None else [variable]
    if isinstance(written, Constant):
        return Part(CONSTANT, (written,), written.span, label, variables)
    return Part(written.form, written.numbers, written.span, written.label, variables)


def _terms(expression: Expression, variable: Variable) -> Iterator[Part]:
    """The intercept and coefficients of a concluded sum, such as `2 + 0.5 * x`."""
    pending = [expression]
    for node in pending:
        if isinstance(node, Constant):
            yield Part(TERM, (node,), node.span, None, [variable.name])
        elif isinstance(node, Calculation) and {*node.operators} <= {"+", "-", "negate"}:
            pending += node.operands
        elif isinstance(node, Calculation) and {*node.operators} == {"*"}:
            factors = tuple(each.name for each in node.operands if isinstance(each, Read))
            for number in [each for each in node.operands if isinstance(each, Constant)][:1]:
                yield Part(TERM, (number,), number.span, None, [variable.name], factors)


def _named(name: str, parts: Collection[Part], program: Program) -> list[Part]:
    """What `variable`, `variable.set` or a bare `set` stands for."""
    names = {
        part: [*part.variables, *(f"{each}.{part.label}" for each in part.variables if part.label)]
        for part in parts
    }
    found = [part for part in parts if name in names[part]]
    if found or name in program.variables:
        return found
    if found := [part for part in parts if part.label == name]:
        return found
    known = dict.fromkeys(each for own in names.values() for each in own)
    hint = suggestion(name, known, f"choose from {listing(known)}")
    raise RulelangError(f"there is no variable or set '{name}' to hold fixed; {hint}")
