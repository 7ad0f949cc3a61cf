"""Defuzzifies concluded sets: by a closed form if there is one, and otherwise by the sweep."""

from collections import defaultdict
from collections.abc import Sequence

from rulelang.base import arithmetic
from rulelang.checker.program import FuzzySet, Variable
from rulelang.compiler.defuzzify import ordered
from rulelang.compiler.defuzzify.bisector import bisector
from rulelang.compiler.defuzzify.clipped import Concluded, union_terms
from rulelang.compiler.defuzzify.in_turn import in_turn
from rulelang.compiler.defuzzify.maxima import maxima, within
from rulelang.compiler.defuzzify.scaled import overlap_terms
from rulelang.compiler.defuzzify.smooth import smooth_centroid
from rulelang.compiler.defuzzify.sweep import sweep
from rulelang.compiler.degrees import aggregate
from rulelang.compiler.numbers import tidy
from rulelang.compiler.scope import Scope
from rulelang.fuzzy import shapes
from rulelang.fuzzy.layers import TooIntricate
from rulelang.fuzzy.operators import CLASSIC_IMPLICATIONS
from rulelang.fuzzy.outline import hull
from rulelang.ir.units import Graph, Unit
from rulelang.values import Range


def defuzzify(
    scope: Scope, variable: Variable, firings: Sequence[tuple[FuzzySet, Unit]]
) -> tuple[Unit, Unit]:
    """The value, and whether any rule fires."""
    graph, domain = scope.graph, variable.domain
    assert isinstance(domain, Range)
    groups: dict[Concluded, list[Unit]] = defaultdict(list)
    written: dict[Concluded, shapes.Shape] = {}
    for fuzzy_set, strength in firings:
        concluded = Concluded(*scope.set_key(fuzzy_set), fuzzy_set.hedges)
        groups[concluded].append(strength)
        if concluded not in written:
            written[concluded] = fuzzy_set.shape
    # The terms of the area stay few when the sets are taken from left to right.
    order = sorted(groups, key=lambda each: _position(written[each], domain))
    strengths = {each: aggregate(graph, variable, groups[each]) for each in order}
    low, high = hull(written.values(), domain.low, domain.high)
    scale = scope.circuit.scales[variable.name] = max(abs(low), abs(high))
    method = variable.choice("defuzzify")
    joined_by_max = variable.choice("aggregation") == "max"

    def pairs(sets: Sequence[Concluded]) -> list[tuple[Concluded, Unit]]:
        return [
            (each, h)
            for each in sets
            for h in ([strengths[each]] if joined_by_max else groups[each])
        ]

    if method in ("mom", "som", "lom"):
        if variable.choice("implication") not in CLASSIC_IMPLICATIONS:
            # A rule that fires may yet leave nothing of a low set.
            value = sweep(graph, variable, pairs(order), low, high)
            return tidy(value, scale), value.known
        found = maxima(graph, variable, pairs(order)) if joined_by_max else None
        value = found or sweep(graph, variable, pairs(order), low, high)
        fires = graph.any(strength > 0.0 for strength in strengths.values())
        return tidy(value, scale), fires
    solid = [each for each in order if not each.constant or shapes.has_area(each.shape, low, high)]
    closed_form = _centroid if method == "centroid" else bisector
    found = closed_form(graph, variable, pairs(solid), low, high) if solid else graph.nan
    found = found or in_turn(graph, variable, pairs(solid), low, high)
    found = found or smooth_centroid(graph, variable, pairs(solid), low, high)
    value = found or sweep(graph, variable, pairs(solid), low, high)
    if not found and (trapezoids := _tuned_trapezoids(variable, pairs(solid))):
        quick, is_ordered = ordered.ordered_centroid(graph, trapezoids, domain)
        value = graph.where(is_ordered, quick, value)
    fires = value.known
    if spikes := [each for each in order if each not in solid or not each.constant]:
        weight = graph.sum(strengths[each] for each in spikes)
        moment = graph.sum(
            strengths[each] * within(graph, each.shape.landmarks()[0], domain) for each in spikes
        )
        value, fires = graph.where(fires, value, moment / weight), fires | (weight > 0.0)
    return tidy(value, scale), fires


def _position(shape: shapes.Shape, domain: Range) -> list[float]:
    level = shape.peak(arithmetic, max(domain.low, -1e300), min(domain.high, 1e300)) / 2
    ends = [end for cut in shape.cut(arithmetic, level) if cut[0] <= cut[1] for end in cut]
    return [min(max(end, domain.low), domain.high) for end in ends]


def _tuned_trapezoids(
    variable: Variable, firings: Sequence[tuple[Concluded, Unit]]
) -> list[tuple[shapes.Trapezoid, Unit]]:
    """The firings, if they suit the closed form for sets whose numbers are parameters."""
    options = tuple(map(variable.choice, ("defuzzify", "implication", "aggregation")))
    found = [(each.shape, h) for each, h in firings if isinstance(each.shape, shapes.Trapezoid)]
    suits = (
        options == ("centroid", "min", "max") and len(found) == len(firings) <= ordered.MOST_SETS
    )
    return found if suits else []


def _centroid(
    graph: Graph,
    variable: Variable,
    firings: Sequence[tuple[Concluded, Unit]],
    low: float,
    high: float,
) -> Unit | None:
    """NaN where nothing fires; None if there is no closed form."""
    clipped = variable.choice("implication") == "min"
    if not all(each.constant for each, _ in firings):
        return None
    aggregation = "sum" if len(firings) == 1 else variable.choice("aggregation")
    if (
        aggregation not in ("max", "sum")
        or variable.choice("implication") not in CLASSIC_IMPLICATIONS
    ):
        return None
    sets, strengths = zip(*firings, strict=True)
    try:
        if clipped and aggregation == "max":
            terms = union_terms(graph, sets, strengths, low, high)
        else:
            built = [each.shape for each in sets]
            terms = (
                overlap_terms(graph, built, strengths, low, high) if aggregation == "max" else []
            )
            terms += [
                term if clipped else [graph.weigh(strength, part) for part in term]
                for each, strength in firings
                for term in union_terms(
                    graph, (each,), [strength if clipped else graph.one], low, high
                )
            ]
    except TooIntricate:
        return None
    area, moment = (graph.sum(term[part] for term in terms) for part in (0, 1))
    return moment / area * (high - low) + (low + high) / 2
