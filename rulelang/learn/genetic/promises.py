"""Keeps true what a learner's comment says of a file's numbers, or takes it out of the comment.

The comment is the only record of `--rising` and `--falling`, so a refit reads them from there.
"""

import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np

from rulelang.checker.program import Distribution, Program
from rulelang.errors import Span, printable
from rulelang.learn.directions import ON_CODES
from rulelang.learn.genetic.chances import rounded_together
from rulelang.learn.genetic.counting import degrees_of
from rulelang.learn.genetic.directions import Direction, Unproven
from rulelang.learn.genetic.editing import source_of
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import Part
from rulelang.rulebase import RuleBase
from rulelang.syntax.printer import WIDTH
from rulelang.values import Range, show
from rulelang.values.spelling import number_text


def _comment(pattern: str) -> re.Pattern[str]:
    """A comment that may be wrapped at any space. `...` stands for any words."""
    wrapped = pattern.replace(" ", r"[\s#]+").replace("...", r"(?:.|\n[ \t]*#)+?")
    return re.compile(rf"(?m)^[ \t]*# {wrapped}[ \t]*\n?")


_DIRECTIONS = _comment(
    r"(?P<title>Rising|Falling): (?P<names>...)\."
    r" (?P<claim>A higher value never \w+ (?P<result>...), whatever else is known or missing\.)"
)
_WEIGHTING = _comment(r"The (classes were balanced|rows were weighted by)...\.$")
_FIRM, _FAINT = 1e15, 1e-6
"""The weight in rows of a band that is held fixed, and the least weight of any other."""


def directions_of(rules: RuleBase) -> list[Direction]:
    """The directions that the comments state, and that the right numbers would keep."""
    found = []
    for promise in _DIRECTIONS.finditer(source_of(rules).text):
        for name in _inputs(rules.program, promise):
            with suppress(Unproven):
                found.append(_direction(rules.program, promise, name))
    return found


def amends(rules: RuleBase, table: Observations, parts: Sequence[Part]) -> dict[Span, str]:
    """The nearest values that keep the directions, for the free numbers that go against them."""
    free = {number.span for part in parts if part.free for number in part.numbers}
    directions = directions_of(rules)
    signs = (pair for each in directions for pair in each.signs)
    numbers = {n.span: 0.0 for n, sign in signs if float(n.value) * sign < 0}
    for bands in {tuple(each.bands) for each in directions if each.bands and each.broken_at()}:
        numbers |= _pooled(rules, table, bands, free)
    return {span: number_text(number) for span, number in numbers.items() if span in free}


def restated(rules: RuleBase, is_refitted: bool, remark: Callable[[str], None]) -> str:
    """The rules' text, without what its comments say that is not so."""
    text = source_of(rules).text
    explains_codes = ON_CODES in text

    def true_part(promise: re.Match[str]) -> str:
        nonlocal explains_codes
        names, kept, has_codes = _inputs(rules.program, promise), [], False
        for name in names:
            try:
                direction = _direction(rules.program, promise, name)
                span = direction.broken_at()
            except Unproven as error:
                span = error.span
            if span:
                line = span.source.text.split("\n")[span.line - 1].strip()
                remark(
                    f"warning: the comment no longer says that {name} is "
                    f"{promise['title'].lower()}, as this could turn it: {printable(line)}"
                )
            else:
                kept.append(name)
                has_codes |= direction.has_codes
        sentence = f"{promise['title']}: {', '.join(kept)}. {_unwrapped(promise['claim'])}"
        lines = textwrap.wrap(printable(sentence), WIDTH - 2, subsequent_indent="  ") * bool(kept)
        comment = promise[0] if kept == names else "".join(f"# {line}\n" for line in lines)
        comment += f"# {ON_CODES}\n" * (has_codes and not explains_codes)
        explains_codes |= has_codes
        return comment

    text = _DIRECTIONS.sub(true_part, text)
    if is_refitted and _WEIGHTING.search(text):
        remark("warning: every row counted once, so the comment no longer speaks of weighting")
        text = _WEIGHTING.sub("", text)
    return text


def _unwrapped(words: str) -> str:
    return re.sub(r"\s*\n[ \t]*#?[ \t]*", " ", words)


def _squeezed(words: str) -> str:
    """Without spaces, so that it does not matter where a line was broken."""
    return "".join(printable(_unwrapped(words)).split())


def _inputs(program: Program, promise: re.Match[str]) -> list[str]:
    listed = f",{_squeezed(promise['names'])},"
    inputs = (name for name, variable in program.variables.items() if variable.is_input)
    return sorted(name for name in inputs if f",{_squeezed(name)}," in listed)


def _direction(program: Program, promise: re.Match[str], name: str) -> Direction:
    sign = 1 if promise["title"] == "Rising" else -1
    for words, result, side in _results(program):
        if _squeezed(words) == _squeezed(promise["result"]):
            return Direction(program, name, result, sign * side)
    raise Unproven(program.variables[name].span)


def _results(program: Program) -> Iterator[tuple[str, str, int]]:
    """Each result as a comment words it, its variable, and -1 for the first of two values."""
    for name, variable in program.variables.items():
        if len(variable.priors) == 2:
            for value, side in zip(variable.domain.values, (-1, 1), strict=True):
                yield f"the probability of {name} = {show(value)}", name, side
        elif isinstance(variable.domain, Range):
            yield name, name, 1


def _pooled(
    rules: RuleBase, table: Observations, bands: Sequence[Distribution], free: Collection[Span]
) -> dict[Span, float]:
    """Neighbouring bands that are out of order get the mean belief of their rows."""
    from scipy.optimize import isotonic_regression

    name, numbers = bands[0].rules[0].variable, {}
    spans = [each.rules[0].options["p"].span for each in bands]
    degrees = degrees_of(rules, table, name, bands) if name in table.actual else {}
    rows = [np.sum(degrees.get(each, 0)) + _FAINT for each in bands]
    weights = [count if span in free else _FIRM for span, count in zip(spans, rows, strict=True)]
    beliefs = isotonic_regression([each.probabilities[1] for each in bands], weights=weights).x
    second = rules.program.variables[name].domain.values[1]
    for band, span, belief in zip(bands, spans, beliefs.tolist(), strict=True):
        if abs(belief - band.probabilities[1]) > 1e-12:
            p = belief if second in band.stated else 1 - belief
            numbers[span] = rounded_together({True: p}, 2)[True]
    return numbers
