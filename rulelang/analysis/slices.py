"""Cuts a long list of rules that test one key, such as a price list, into small programs.

A rule `if sku = s7 and qty > 7 then ...` is false for every other `sku`. So for a few values of the
key, the program without the rules for all the others gives the same results, and is small enough to
try case by case. The slices cover every case between them: those with a listed value of the key,
those with any other, and those that lack it.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from rulelang.checker.keys import Keys
from rulelang.checker.program import (
    Comparison,
    Constant,
    Expression,
    Kind,
    Let,
    Logic,
    Program,
    Query,
    Read,
    Rule,
    Step,
    Variable,
    expressions_of,
    walk,
)
from rulelang.values import Category, Date, Domain, Range, Value, show
from rulelang.values.spelling import fold

_FEWEST_RULES = 300
_VALUES_A_SLICE = 128


class Slice(NamedTuple):
    programs: tuple[Program, ...]
    key: str | None = None
    """The input that its cases give, unless it `lacks_key`; None if the programs are whole."""
    lacks_key: bool = False
    excluded: Collection[float] = ()
    """The numbers that the key is not, though its range has them."""


def slices_of(*programs: Program) -> Iterator[Slice]:
    """Slices that cover every case; of two programs, every case in which they could differ."""
    key = _key_of(programs)
    if key is None:
        yield Slice(programs)
        return
    lists = [_KeyedProgram(program, key) for program in programs]
    keyed = list(dict.fromkeys(value for each in lists for value in each.rules_for))
    values = [value for value in keyed if all(each.accepts(value) for each in lists)]
    alike = len(lists) == 2 and lists[0].common_part() == lists[1].common_part()
    if len(lists) == 2:
        differing = {v: None for v in values if lists[0].own_part(v) != lists[1].own_part(v)}
        values = list(differing if alike else differing | dict.fromkeys(values))
    for start in range(0, len(values), _VALUES_A_SLICE):
        some = values[start : start + _VALUES_A_SLICE]
        yield Slice(tuple(each.for_values(some) for each in lists), key)
    if not alike:
        numbers = [] if programs[0].variables[key].domain.is_coded else list(map(float, keyed))
        yield Slice(tuple(each.for_others(set(keyed)) for each in lists), key, False, numbers)
    if not alike or values or len(keyed) > min(len(each.rules_for) for each in lists):
        yield Slice(programs, key, lacks_key=True)


def _conjuncts(condition: Expression) -> list[Expression]:
    if isinstance(condition, Logic) and condition.operator == "and":
        return [each for operand in condition.operands for each in _conjuncts(operand)]
    return [condition]


def _required(condition: Expression) -> dict[str, tuple[Value, ...]]:
    """For each variable that a condition needs to have one of some written values, those values."""
    required = {}
    for test in _conjuncts(condition):
        match test:
            case Query("in", name, values):
                required[name] = values
            case Comparison("=", (Read(name), Constant(value))):
                required[name] = (value,)
    return required


def _key_of(programs: Sequence[Program]) -> str | None:
    """The input whose values part the most rules, if they part enough."""
    values: dict[str, set[Value]] = defaultdict(set)
    counts: Counter[str] = Counter()
    for variable in (each for program in programs for each in program.variables.values()):
        for rule in variable.rules if variable.kind is Kind.CRISP else ():
            for name, own in _required(rule.condition).items():
                values[name].update(own)
                counts[name] += 1
    for name in sorted(values, key=lambda name: -len(values[name])):
        inputs = [program.variables.get(name) for program in programs]
        is_plain = all(
            each and not (each.concluded or each.domain.clamp or isinstance(each.domain, Date))
            for each in inputs
        )
        spellings = {fold(show(each)) for each in values[name]}
        is_long = counts[name] >= _FEWEST_RULES * len(programs) and len(spellings) > _VALUES_A_SLICE
        if is_plain and is_long and len(spellings) == len(values[name]):
            return name
    return None


class _KeyedProgram:
    def __init__(self, program: Program, key: str) -> None:
        self._program, self._key = program, program.variables[key]
        self.rules_for: dict[Value, list[Rule]] = defaultdict(list)
        self._unkeyed: dict[str, list[Rule]] = defaultdict(list)
        self._lets_for: dict[Value | None, list[Let]] = defaultdict(list)
        """The lets of `else` chains, by the values that their last branch needs; None for any."""
        self._places: dict[str, tuple[str, int]] = {}
        """For each of those lets, its chain's first one and its position in the chain."""
        for variable in program.variables.values():
            for rule in variable.rules:
                values = _required(rule.condition).get(key) if variable.kind is Kind.CRISP else None
                for value in values or ():
                    self.rules_for[value].append(rule)
                if not values:
                    self._unkeyed[variable.name].append(rule)
        for let in (each for each in program.lets.values() if each.implied):
            earlier, condition = let.last_branch
            first, position = self._places[earlier.name] if earlier else (let.name, -1)
            self._places[let.name] = first, position + 1
            for needed in _required(condition).get(key, [None]):
                self._lets_for[needed].append(let)

    def accepts(self, value: Value) -> bool:
        domain = self._key.domain
        if isinstance(domain, Range):
            is_short = isinstance(value, float) and round(value, domain.places or 0) == value
            return (
                isinstance(value, float)
                and domain.low <= value <= domain.high
                and (domain.places is None or is_short)
            )
        return domain.open or show(value) in domain.by_text

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self._program.lets)

    def _signature(self, rules: Sequence[Rule]) -> list[tuple[str, object]]:
        return [(rule.variable, self._keys.of_rule(rule)) for rule in rules]

    def own_part(self, value: Value) -> object:
        """Equal in two programs if their rules for this value of the key are."""
        return sorted(self._signature(self.rules_for.get(value, ())))

    def common_part(self) -> object:
        """Equal in two programs if they differ at most in their keyed rules."""
        variables = []
        for name, each in sorted(self._program.variables.items()):
            rules = self._signature([*self._unkeyed[name], *each.overrides])
            listed = set(each.domain.values) - self.rules_for.keys()
            domain = (
                (listed, each.domain.open)
                if each is self._key and not isinstance(each.domain, Range)
                else each.domain
            )
            binding = each.binding and self._keys.of(each.binding)
            beliefs = each.priors, each.biases, each.as_given
            variables.append(
                (name, each.role, domain, each.options, rules, binding, beliefs, each.only_affirmed)
            )
        rates = sorted((self._keys.of(test), rate) for test, rate in self._program.rates.items())
        return variables, rates

    def for_values(self, values: Sequence[Value]) -> Program:
        # As texts, numbers among a category's words keep their codes.
        own = tuple(show(x) if self._key.domain.is_coded else float(x) for x in values)
        return self._sliced(values, Category(own))

    def for_others(self, keyed: Collection[Value]) -> Program:
        domain = self._key.domain
        if isinstance(domain, Category) and domain.is_coded:
            domain = replace(domain, values=tuple(show(v) for v in domain.values if v not in keyed))
        return self._sliced((), domain)

    def _sliced(self, values: Sequence[Value], domain: Domain) -> Program:
        program = self._program
        rules = defaultdict(list, {name: list(each) for name, each in self._unkeyed.items()})
        for rule in dict.fromkeys(
            rule for value in values for rule in self.rules_for.get(value, ())
        ):
            rules[rule.variable].append(rule)
        variables = {n: replace(v, rules=tuple(rules[n])) for n, v in program.variables.items()}
        variables[self._key.name] = replace(self._key, domain=domain, options={})
        lets = self._lets(values, variables)
        steps = (
            Step(tuple(n for n in s.names if n in lets or n in variables), s.cyclic)
            for s in program.steps
            if s.cyclic or s.names[0] in lets or s.names[0] in variables
        )
        return replace(program, variables=variables, lets=lets, steps=tuple(steps))

    def _lets(self, values: Sequence[Value], variables: Mapping[str, Variable]) -> dict[str, Let]:
        """Each `else` that is still read, as that of the last branch before it that is kept."""
        kept: dict[str, dict[int, Let]] = defaultdict(dict)
        for let in (each for value in (*values, None) for each in self._lets_for.get(value, ())):
            first, position = self._places[let.name]
            kept[first][position] = let
        order = {first: sorted(each) for first, each in kept.items()}
        lets = {name: let for name, let in self._program.lets.items() if not let.implied}
        pending = [each for variable in variables.values() for each in expressions_of(variable)]
        for expression in pending:
            names = (node.name for node in walk(expression) if isinstance(node, Read))
            for name in (each for each in names if each in self._places and each not in lets):
                let, (first, position) = self._program.lets[name], self._places[name]
                earlier = bisect_right(order.get(first, []), position)
                value = (
                    kept[first][order[first][earlier - 1]].value
                    if earlier
                    else Constant(True, let.span)
                )
                lets[name] = replace(let, value=value)
                pending.append(value)
        return lets
