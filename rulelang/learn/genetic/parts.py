"""Finds what can evolve: the written numbers that the table's outputs depend on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from rulelang.checker.dependencies import all_nodes, nodes_of, upstream
from rulelang.checker.program import (
    Calculation,
    Constant,
    Expression,
    FuzzySet,
    Kind,
    Membership,
    Program,
    Query,
    Read,
    Rule,
    Variable,
    walk,
)
from rulelang.errors import RulelangError, Source, Span, listing, suggestion
from rulelang.fuzzy.shapes import FORMS
from rulelang.values import Range

CONSTANT, TERM = "constant", "term"
"""The forms of a concluded number, and of a number within a concluded sum."""
WEIGHT, EVIDENCE, BIAS, BACKUP = "weight", "evidence", "bias", "backup"
"""The forms of the options with these names."""
CHANCES, PRIORS = "p", "prior"
"""The forms of the `p=` of the rules with one condition, and of those of a variable's priors."""
FIGURES = (EVIDENCE, BIAS, BACKUP, CHANCES, PRIORS)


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
    rules: tuple[Rule, ...] = ()
    """For options, the rule that each number is written on."""
    free: bool = False
    signs: set[int] = field(default_factory=set)
    """The signs that directions demand of its number, unless that is 0."""

    @property
    def is_set(self) -> bool:
        return self.form in FORMS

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
    weights: bool = False,
) -> list[Part]:
    """Every named part, and those written inside the rules that matter; the rest are not `free`.

    Weights are free if asked for, or if nothing else is.
    """
    parts: dict[Span, Part] = {}

    def register(found: Part) -> Part:
        part = parts.setdefault(found.span, found)
        part.variables += [name for name in found.variables if name not in part.variables]
        return part

    for variable in program.variables.values():
        for label, each in variable.sets.items():
            register(_part(each, variable.name, label))
    used = {each.span for each in _mentioned(program, [*program.variables, *program.lets])}
    unused, grounds = parts.keys() - used, upstream(program, targets)
    variables = [program.variables[name] for name in grounds if name in program.variables]
    options = [part for variable in variables for part in _options(variable)]
    relevant = {register(each).span for each in (*_mentioned(program, grounds), *options)}
    held = {span for name in fixed for span in _named(name, parts.values(), program)}
    figures, judged = [each for each in options if each.form in FIGURES], _judged(program, targets)
    uses = Counter(n.span for each in figures if each.form == CHANCES for n in each.numbers)
    wanted = relevant - held
    reasons = {
        "no rule uses them": unused,
        "they affect no column of the table": used - relevant,
        "they are in another file": {
            span
            for span in wanted
            if any(each.span.as_written.source is not source for each in parts[span].numbers)
        },
        "a rate or another rule repeats their numbers": wanted & _repeated(program),
        "the table has no column for their variable": wanted
        & {each.span for each in figures if judged.isdisjoint(parts[each.span].variables)},
        "one p= serves several conclusions": wanted
        & {each.span for each in figures if any(uses[n.span] > 1 for n in each.numbers)},
    }
    for reason, spans in reasons.items():
        if alone := [part for part in parts.values() if part.span in spans]:
            what = "sets" if all(part.is_set for part in alone) else "numbers"
            names = dict.fromkeys(part.name for part in alone)
            remark(f"{what} left alone, as {reason}: {listing(names)}")
    free = [parts[span] for span in wanted.difference(*reasons.values())]
    others = [part for part in free if part.form != WEIGHT]
    for part in free if weights or not others else others:
        part.free = True
    if not free:
        raise RulelangError(
            "there is nothing to tune: no free fuzzy set, Sugeno constant, weight or probability "
            f"in this file affects {listing(targets)}"
        )
    return sorted(parts.values(), key=lambda part: (part.span.source.name, part.span.start))


def _formulas(program: Program) -> dict[str, Expression]:
    """The lets that only give a name to a conclusion. One that is read elsewhere is a fact."""
    rules = (rule for each in program.variables.values() for rule in each.rules)
    conclusions = {id(rule.conclusion) for rule in rules}
    read = {n.name for n in all_nodes(program) if isinstance(n, Read) and id(n) not in conclusions}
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


def _options(variable: Variable) -> Iterator[Part]:
    """The variable's weights, and the numbers that its beliefs rest on."""

    def part(form: str, key: str, rules: Sequence[Rule]) -> Part:
        numbers = tuple(rule.options[key] for rule in rules)
        return Part(form, numbers, numbers[0].span, None, [variable.name], rules=tuple(rules))

    for rule in variable.rules + variable.prior_rules:
        keys = (key for key in (WEIGHT, EVIDENCE, BIAS, BACKUP) if key in rule.options)
        yield from (part(key, key, [rule]) for key in keys)
    # Beside a bias, a prior is only how common its value is, and is counted.
    if variable.prior_rules and not variable.biases:
        yield part(PRIORS, "p", variable.prior_rules)
    for distribution in variable.distributions:
        if not distribution.weighted:
            yield part(CHANCES, "p", distribution.rules)


def _judged(program: Program, targets: Collection[str]) -> set[str]:
    """The targets, and what they read. Of a belief, that must be more than its likeliest value."""
    pending = [(name, False) for name in targets]
    seen = set(pending)
    for name, is_graded in pending:
        # A let reads beliefs if the variable that reads it does.
        reads_beliefs = is_graded if name in program.lets else bool(program.variables[name].priors)
        for node in nodes_of(program, name):
            if isinstance(node, Read | Query) and (node.name, reads_beliefs) not in seen:
                read = program.variables.get(node.name)
                is_probability = isinstance(node, Query) and node.operator == "probability"
                if is_probability or not (read and read.priors) or (reads_beliefs and read.rules):
                    pending.append((node.name, reads_beliefs))
                    seen.add(pending[-1])
    return {name for name, _ in seen}


def _repeated(program: Program) -> set[Span]:
    """The sets in tests that are written twice and must match: by a rate, or in a distribution."""
    distributions = (d for each in program.variables.values() for d in each.distributions)
    rules = (rule for each in distributions for rule in each.rules if len(each.rules) > 1)
    tests = [*program.rates, *(node for rule in rules for node in walk(rule.condition))]
    return {each.set.span for each in tests if isinstance(each, Membership) and not each.set.label}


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


def _named(name: str, parts: Collection[Part], program: Program) -> list[Span]:
    """The parts that `variable`, `variable.set`, a bare `set` or a rule's label stands for."""
    names = {
        part: [*part.variables, *(f"{each}.{part.label}" for each in part.variables if part.label)]
        for part in parts
        if part.form != WEIGHT
    }
    found = [part.span for part in names if name in names[part]]
    if found or name in program.variables:
        return found
    if found := [part.span for part in parts if part.label == name]:
        return found
    rules = (rule for variable in program.variables.values() for rule in variable.rules)
    if places := [rule.span for rule in rules if rule.label == name]:
        return [
            part.span
            for part in parts
            if any(_is_within(number.span, each) for number in part.numbers for each in places)
        ]
    known = dict.fromkeys(each for own in names.values() for each in own)
    hint = suggestion(name, known, f"choose from {listing(known)}")
    raise RulelangError(f"there is no variable, set or rule '{name}' to hold fixed; {hint}")


def _is_within(inner: Span, outer: Span) -> bool:
    return inner.source is outer.source and outer.start <= inner.start < outer.end
