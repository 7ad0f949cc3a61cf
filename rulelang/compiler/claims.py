"""The bounds of a crisp number, from the claims that its rules make."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

from rulelang.checker.program import Rule
from rulelang.compiler.bounds import Bounder, Bounds
from rulelang.compiler.numbers import sum_where
from rulelang.compiler.outcome import Outcome
from rulelang.compiler.scope import Scope
from rulelang.ir.circuit import Truth
from rulelang.ir.units import Graph, Unit, toposort
from rulelang.passes.rewrite import substituted
from rulelang.passes.thresholds import tested_by

_MOST_STEPS = 50_000


class Claim(NamedTuple):
    """That where `truth` holds, the variable has `value`."""

    truth: Truth
    value: Unit
    priority: float
    rule: Rule | None


def are_exclusive(level: Sequence[Claim]) -> bool:
    """Whether one being true makes the rest false, as in the branches of one `else` chain."""
    rules = [claim.rule for claim in level if claim.rule and claim.rule.chain]
    return (
        len({rule.span for rule in rules}) == len(level)
        and len({rule.chain for rule in rules}) == 1
    )


def several(graph: Graph, bits: Sequence[Unit]) -> Unit:
    """Whether more than one of the bits is set."""
    seen, pairs = bits[0], []
    for bit in bits[1:]:
        pairs.append(seen & bit)
        seen |= bit
    return graph.any(pairs)


def bound_total(scope: Scope, total: Unit, claims: Sequence[Claim], default: Unit | None) -> None:
    """An undecided claim counts toward the low bound if it could lower the sum, and so on."""

    def build(bounder: Bounder) -> Bounds:
        graph, read, ends = bounder.graph, bounder.read, []
        truths = [Truth(*map(read, claim.truth)) for claim in claims]
        for side, extreme in enumerate((graph.minimum, graph.maximum)):
            terms = []
            for (true, false), claim in zip(truths, claims, strict=True):
                amount = bounder[claim.value][side]
                points_inward = amount <= 0.0 if side else amount >= 0.0
                terms.append((true | ~(false | points_inward), amount))
            end = sum_where(graph, terms)
            if default:
                is_summed = graph.any(truth.true for truth in truths)
                end = graph.where(is_summed, end, extreme(end, default.payload))
            ends.append(end)
        return bounder.unless_known(total, *ends)

    parts = [claim.value for claim in claims]
    scope.recipes.add(total, parts, build, is_total=True, is_limited=True)


def bound_choice(
    scope: Scope, outcome: Outcome, levels: Sequence[Sequence[Claim]], beaten_at: Sequence[Unit]
) -> None:
    """The value is that of a claim which is still open, if it can end in no gap or conflict."""
    is_sure = cache(lambda: not _can_be_set(scope, outcome.no_rule | outcome.conflict))

    def build(bounder: Bounder) -> Bounds:
        graph, read = bounder.graph, bounder.read
        lows, highs, trues, clashes = [], [], [], []
        for level, beaten in zip(levels, beaten_at, strict=True):
            open_by_value: dict[Unit, list[Unit]] = defaultdict(list)
            for claim in level:
                open_by_value[claim.value].append(~(read(claim.truth.false) | read(beaten)))
                trues.append(read(claim.truth.true))
            are_open = [graph.any(bits) for bits in open_by_value.values()]
            for value, is_open in zip(open_by_value, are_open, strict=True):
                lows.append(graph.where(is_open, bounder[value].low, math.inf))
                highs.append(graph.where(is_open, bounder[value].high, -math.inf))
            clashes += [] if are_exclusive(level) else [several(graph, are_open)]
        is_covered = graph.any([graph.unit(outcome.no_rule.is_constant(False)), *trues])
        will_decide = is_covered & ~graph.any(clashes) | is_sure()
        ends = reduce(graph.minimum, lows), reduce(graph.maximum, highs)
        return bounder.unless_known(
            outcome.value, *(graph.where(will_decide, end, graph.nan) for end in ends)
        )

    parts = [claim.value for level in levels for claim in level]
    scope.recipes.add(outcome.value, parts, build, is_limited=True)


def _can_be_set(scope: Scope, bit: Unit) -> bool:
    """Tries each region of each number that the bit tests. True also if there are too many."""
    sources = {source for unit in toposort([bit]) if (source := tested_by(unit))}
    units = toposort([bit], sources)
    readers = (u for u in units if u not in sources and not sources.isdisjoint(u.operands))
    if not all(map(tested_by, readers)):
        return True
    samples: Callable[[Unit], list[float]] = cache(lambda source: scope.samples(source, units))
    pending, steps = [bit], 0
    while pending:
        if (bit := pending.pop()).is_constant(False):
            continue
        inside = toposort([bit], sources)
        source = next((unit for unit in inside if unit in sources), None)
        if source is None:
            return True
        if (steps := steps + len(inside) * len(samples(source))) > _MOST_STEPS:
            return True
        cases = ({source: bit.graph.unit(each)} for each in samples(source))
        pending += {substituted([bit], case, sources)[0] for case in cases}
    return False
