"""The cases that reasoning ranges over: those that every rule base under study accepts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import count, islice
from statistics import median_high
from typing import Any, NamedTuple, TypeAlias

from rulelang.analysis.long_tables import with_chosen_rows
from rulelang.base import limits
from rulelang.checker.dependencies import nodes_of, upstream
from rulelang.checker.program import (
    Calculation,
    Comparison,
    Constant,
    Program,
    Query,
    Read,
    item_name,
    place_of,
)
from rulelang.checker.spelling_out import sheets_of
from rulelang.checker.unrolling import unroll
from rulelang.ir.units import Unit
from rulelang.rulebase import RuleBase
from rulelang.runtime.answers import landmarks, middle_of
from rulelang.values import Bool, Date, Domain, Length, Range, Value, show
from rulelang.values.date import day_number, day_of
from rulelang.values.spelling import fold

Point: TypeAlias = dict[Unit, float]
"""A case, as the value of each input's leaf; NaN is missing."""
Witness: TypeAlias = dict[str, Value | int]
_MOST_COUNTED = 25


class Axis(NamedTuple):
    """One input: its `choices` by code, or if there are none, the numbers from `low` to `high`."""

    name: str
    choices: Mapping[float, Value] | None
    low: float = -math.inf
    high: float = math.inf
    places: int | None = None
    is_date: bool = False

    def on_grid(self, number: float, upward: bool = False) -> float:
        """The nearest number, or the next, that has no more than the axis's places."""
        if self.places is None or not abs(number) < 1e15:
            return number
        near = round(number, self.places)
        return round(near + 10.0**-self.places, self.places) if upward and near < number else near

    def nearest(self, value: Value | None) -> float:
        """The code of this value if the axis has it, and else of one that it has."""
        if self.choices is None:
            value = day_number(value) if isinstance(value, date) else value
            number = value if isinstance(value, float) and math.isfinite(value) else 1.0
            return min(max(self.on_grid(number), self.low), self.high)
        same = (code for code, each in self.choices.items() if show(each) == show(value))
        return next(same, next(iter(self.choices), math.nan))

    def decode(self, number: float) -> Any:
        if self.is_date:
            return day_of(number)
        return plain(number if self.choices is None else self.choices[number])


def for_reasoning(*versions: RuleBase) -> tuple[list[RuleBase], bool]:
    """The rules with a few items for each list, and ordinary rules for the rows of their sheets.

    The flag is set if there were too many kinds of row to keep one of each.
    """
    size = items_tried(*(each.program for each in versions))
    programs, is_cut = [_unrolled(each.program, size) for each in versions], False
    if any(map(sheets_of, programs)):
        programs, is_cut = with_chosen_rows(programs)
    pairs = zip(versions, programs, strict=True)
    return [r if p is r.program else RuleBase(r.file, p, r.folder) for r, p in pairs], is_cut


def _unrolled(program: Program, size: int) -> Program:
    """Of its tests only the facts are kept, which show what is usual."""
    if not program.list_names:
        return program
    tests = [replace(each, expect=Constant(True, each.span)) for each in program.tests]
    return unroll(program, dict.fromkeys(program.list_names, size), tests)


def items_tried(*programs: Program) -> int:
    """The longest list to reason about: a few items, or one more than a rule counts to."""
    marks = [x for each in programs if each.list_names for x in _counted_to(each)]
    return max([limits.REASONED_ITEMS, *(int(x) + 1 for x in marks if x <= _MOST_COUNTED)])


def _counted_to(program: Program) -> Iterator[float]:
    """The written numbers that a count of items is compared with."""

    def is_count(node: object) -> bool:
        if isinstance(node, Read):
            return node.name in counts
        is_length = isinstance(node, Query) and node.name in program.list_names
        word = getattr(node, "operator" if is_length else "function", "")
        return word == "count" or (
            isinstance(node, Calculation) and any(map(is_count, node.operands))
        )

    counts: set[str] = set()
    for name in (name for step in program.steps for name in step.names):
        let = program.lets.get(name)
        values = [let.value] if let else [rule.conclusion for rule in program.variables[name].rules]
        counts.update(name for each in values if is_count(each))
        for node in nodes_of(program, name):
            if isinstance(node, Comparison) and any(map(is_count, node.operands)):
                yield from (float(x.value) for x in node.operands if isinstance(x, Constant))


def is_later_item(program: Program, name: str) -> bool:
    """Items have no order that rules can see, so what holds of the first holds of any."""
    return program.items.get(name, ("", 1))[1] > 1


def rests_on_total(program: Program, name: str) -> bool:
    """Whether a longer list than was tried could change what is found of a variable."""
    lists = (each for each in program.wholes if program.variables[each].is_input)
    return bool(program.wholes) and not set(lists).isdisjoint(upstream(program, [name]))


def plain(value: Value) -> Value | int:
    """A whole number without its `.0`."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if whole else value


def category_texts(programs: Sequence[Program]) -> tuple[str, ...]:
    """Every named value, and for each open input one value that no rule names."""
    variables = [each for program in programs for _, each in sorted(program.variables.items())]
    coded = [each for each in variables if encoding(each.domain) == "text"]
    texts = dict.fromkeys(text for each in coded for text in each.domain.by_text)
    taken = set(map(fold, texts))
    spare = (text for n in count(1) if (text := f"other{n if n > 1 else ''}") not in taken)
    opened = {each.name for each in coded if each.is_input and each.domain.open}
    return (*texts, *islice(spare, len(opened)))


def encoding(domain: Domain) -> str:
    if isinstance(domain, Bool):
        return "bool"
    if isinstance(domain, Length):
        return "list"
    return "text" if domain.is_coded else "date" if isinstance(domain, Date) else "number"


def reading(domain: Domain, value: Value) -> str | None:
    """What a case that gives this value is taken to give, such as `green` for `Green`."""
    try:
        read = domain.read(value)
    except ValueError:
        return None
    return None if read is None else show(read)


def accepts(domain: Domain, value: Value) -> bool:
    """Whether a case may give this value, and it then stays itself."""
    return reading(domain, value) == show(value)


def axis_of(name: str, domains: Sequence[Domain], codes: Mapping[str, float]) -> Axis:
    """The values that all the domains, which share one encoding, accept."""
    listed = [each for each in domains if not isinstance(each, Range) and not each.open]
    if encoding(domains[0]) == "text":
        own = [text for each in domains for text in getattr(each, "by_text", ())]
        readings: dict[tuple[str | None, ...], str] = {}
        for text in own if listed else [*own, *reversed(list(codes))]:
            readings.setdefault(tuple(reading(each, text) for each in domains), text)
        return Axis(name, {codes[text]: text for key, text in readings.items() if None not in key})
    if not listed:
        ranges = [each for each in domains if isinstance(each, Range) and not each.clamp]
        low = max((each.low for each in ranges), default=-math.inf)
        high = min((each.high for each in ranges), default=math.inf)
        places = min((each.places for each in domains if each.places is not None), default=None)
        axis = Axis(name, None, low, high, places, isinstance(domains[0], Date))
        low, high = axis.on_grid(low, upward=True), -axis.on_grid(-high, upward=True)
        return axis._replace(low=low, high=high) if low <= high else Axis(name, {})
    return Axis(
        name, {float(v): v for v in listed[0].values if all(accepts(d, v) for d in domains)}
    )


def usual_case(program: Program) -> dict[str, Value]:
    """Values that would surprise nobody: those of the fullest tests, or else middling ones."""
    marks = landmarks(program)
    usual: dict[str, Any] = {}
    for name, variable in program.variables.items():
        if variable.default is not None:
            usual[name] = variable.default
        elif isinstance(variable.domain, Length):
            usual[name] = 1.0
        elif isinstance(variable.domain, Date):
            usual[name] = day_of(median_high(marks[name] or [day_number(date(2025, 1, 1))]))
        elif isinstance(domain := variable.domain, Range):
            middle = (
                middle_of(domain) if domain.bounded else 1.5 * median_high(marks[name] or [7.0])
            )
            near = (x for x in rounder(middle) if domain.low < x < domain.high and x)
            usual[name] = next(near, middle)
    given: dict[str, Any] = {}
    for test in sorted(program.tests, key=lambda test: len(test.given)):
        given |= {n: x for n, x in test.given.items() if not isinstance(x, list | None)}
    # An item that no test gives is like the first.
    firsts = {n: item_name(*place[:2], 1) for n in program.items if (place := place_of(n))}
    return usual | {name: given[first] for name, first in firsts.items() if first in given} | given


def rounder(number: float) -> Iterator[float]:
    """Numbers near this one, from one digit up to its own; fractions come after whole numbers."""
    if not 0 < abs(number) < 1e308:  # Nearer to the greatest float, rounding could overflow.
        return
    seen = set()
    top = max(0, math.floor(math.log10(abs(number))))
    for places in range(-top, 17 - top):
        nearest = round(number, places)
        if nearest == number:
            return
        other = round(nearest + math.copysign(10.0**-places, number - nearest), places)
        for each in (nearest, other):
            if each not in seen and math.isfinite(each):
                seen.add(each)
                yield each + 0.0
