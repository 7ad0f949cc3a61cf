"""Cuts the outline of a variable's concluded sets into cells, from left to right, in a loop.

The outline is the join of what each rule implies. It is smooth between *edges*, which are the sets'
corners and the places where they are clipped, unless the lead passes from one set to another. Each
round of the loop tries a cell from the last one's end, and knows it by its heights at Lobatto's
nodes (Abramowitz and Stegun, 25.4.32). The cell is taken, or else a shorter one is tried next: up
to where the lead changes, or half as wide while its area is in doubt.

    tri(0, 20, 40) and tri(20, 40, 60), both at full strength
    tried: 0..20, 20..40 (the lead changes), 20..30, 30..40, 40..60

Straight sets need only the two ends of a cell, and every step is then exact.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from rulelang.checker.program import Variable
from rulelang.compiler.defuzzify.clipped import Concluded
from rulelang.fuzzy.operators import CLASSIC_IMPLICATIONS, OPERATORS
from rulelang.fuzzy.outline import Shape
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Operand, Unit
from rulelang.values import Range

_INNER = [math.sqrt(5 / 11 + sign * 2 / 11 * math.sqrt(5 / 3)) for sign in (1, -1)]
_ROOTS = [-1.0, -_INNER[0], -_INNER[1], 0.0, _INNER[1], _INNER[0], 1.0]
_NODES = [(root + 1) / 2 for root in _ROOTS]
_MOST_COMPARED = 40
_FAINTEST = 1e-280
SHOULDERS = 0.5, 1e-3, 1e-10
"""A curve has edges at these shares of its peak, so that no cell can step over a narrow one."""
_STRAIGHT_ERROR, _CURVED_ERROR = 1e-13, 5e-8
"""What one cell's area may be out by, as a share of the least that the whole can be."""


def legendre(degree: int, x: float) -> float:
    before, value = 0.0, 1.0
    for k in range(degree):
        before, value = value, ((2 * k + 1) * x * value - k * before) / (k + 1)
    return value


_WEIGHTS = [1 / (42 * legendre(6, root) ** 2) for root in _ROOTS]


class Place(NamedTuple):
    """The states of the loop that say where the next cell is."""

    left: Unit
    step: Unit
    """The greatest width whose area is likely to be beyond doubt."""
    limit: Unit
    """Where a cell that was not taken should have ended."""


class Cell(NamedTuple):
    place: Place
    right: Unit
    heights: list[Unit]
    mean: Unit
    moment: Unit
    """Of the heights about the left end, with the width as 1."""
    is_rough: Unit
    is_easy: Unit
    share: Unit
    """How much of it to try next, if that is less than 1 for another reason than doubt."""

    @property
    def width(self) -> Unit:
        return self.right - self.place.left


class Outline:
    def __init__(
        self,
        graph: Graph,
        variable: Variable,
        firings: Sequence[tuple[Concluded, Unit]],
        ends: tuple[float, float],
    ) -> None:
        self.graph = graph
        self._implication, self.aggregation = map(variable.choice, ("implication", "aggregation"))
        self._imply, self._join = (
            partial(OPERATORS[each], graph) for each in (self._implication, self.aggregation)
        )
        shapes = {each: each.shape for each, _ in firings}
        strengths = lifted(graph, [strength for _, strength in firings])
        self._sets = [(shapes[each], h) for (each, _), h in zip(firings, strengths, strict=True)]
        self.low, self.high = self._ends(variable, shapes, ends)
        self.is_straight = all(shape.straight for shape in shapes.values())
        self.is_polygon = (
            self.is_straight
            and self._implication in (*CLASSIC_IMPLICATIONS, "bounded_difference")
            and self.aggregation in ("max", "sum", "bounded_sum")
        )
        self._nudge = graph.maximum(abs(self.low), abs(self.high)) * 4e-16
        self._edges = [*self._corners(), *self._clips()]
        error = (
            _STRAIGHT_ERROR
            if self.is_polygon
            else _CURVED_ERROR / 1e3
            if self.is_straight
            else _CURVED_ERROR
        )
        self._error = error
        middles = [self._middle(shape, strength) for shape, strength in self._sets]
        self._least_area = reduce(graph.maximum, (height * width for height, width in middles))
        widths = (graph.where(width > 0.0, width, self.high - self.low) for _, width in middles)
        self.narrowest = reduce(graph.minimum, widths)

    @property
    def start(self) -> Place:
        return Place(self.low, self.high - self.low, self.high)

    @property
    def rounds(self) -> tuple[int, int]:
        """A bound that no outline reaches, and about how many one takes."""
        return 10_000 + 1_000 * len(self._edges), 4 + len(self._edges)

    def height(self, x: Unit) -> Unit:
        return reduce(self._join, self._implied(x))

    def cell(self, place: Place, goes_on: Operand = True, exact_corners: bool = False) -> Cell:
        """The next cell to try. It has no width at the end, or where `goes_on` is false."""
        graph, left = self.graph, place.left
        right = _least(graph, left + place.step, place.limit)
        for edge in self._edges:
            right = _least(graph, graph.where(left < edge, edge, self.high), right)
        right = graph.where(goes_on, right, left)
        width = right - left
        # Just inside, so that a vertical edge counts only on its own side.
        nudge = _least(graph, self._nudge, width * 0.5)
        inner = [] if self.is_polygon else [left + width * node for node in _NODES[1:-1]]
        implied = [self._implied(x) for x in (left + nudge, *inner, right - nudge)]
        heights = [reduce(self._join, each) for each in implied]
        if self.is_polygon:
            mean, moment = _dot([0.5, 0.5], heights), _dot([1 / 6, 1 / 3], heights)
        else:
            mean = _dot(_WEIGHTS, heights)
            moment = _dot(map(float.__mul__, _WEIGHTS, _NODES), heights)
        allowed = graph.maximum(self._least_area / graph.maximum(width, 1e-300), mean) * self._error
        doubt, share = (
            graph.zero if self.is_polygon else self._doubt(heights, implied[len(inner) // 2 + 1]),
            graph.one,
        )
        if self.aggregation in ("max", "bounded_sum") and len(self._sets) > 1:
            capped = ([-graph.sum(each), graph.unit(-1.0)] for each in implied)
            rivals = implied if self.aggregation == "max" else list(capped)
            share, peeking = self._change_of_lead(
                rivals, graph.unit(1e-13) if exact_corners else allowed
            )
            doubt = graph.where(share < 1.0, 0.0, doubt + peeking)
        return Cell(
            place, right, heights, mean, moment, doubt > allowed, doubt * 100.0 < allowed, share
        )

    def settle(self, cell: Cell, share: Operand = 1.0) -> tuple[Unit, Place]:
        """Whether a cell is taken, and the next place. A `share` below 1 asks for a shorter one."""
        graph, (left, step, _) = self.graph, cell.place
        share, least = _least(graph, graph.unit(share), cell.share), self._nudge * 4.0
        shorter = left + graph.maximum(cell.width * share, least)
        is_cut = shorter < cell.right
        is_halved = cell.is_rough & ~is_cut & (cell.width > least * 2.0)
        is_taken = ~is_cut & ~is_halved
        grows = is_taken & cell.is_easy & (step < cell.width * 2.0)
        step = graph.where(is_halved, cell.width * 0.5, graph.where(grows, step * 2.0, step))
        if not self.is_polygon:
            # A chord can creep up on a curve for ever, unless its far end is made to move too.
            is_creeping = is_cut & (abs(share - 0.5) > 0.4)
            narrower = graph.maximum(_least(graph, step, cell.width * 2.0) * 0.7, least)
            step = graph.where(is_creeping, narrower, step)
        return is_taken, Place(
            graph.where(is_taken, cell.right, left), step, graph.where(is_cut, shorter, self.high)
        )

    def _implied(self, x: Unit) -> list[Unit]:
        return [
            self._imply(
                strength, self.graph.unit(shape.membership(self.graph, x)).as_degree()
            ).as_degree()
            for shape, strength in self._sets
        ]

    def _doubt(self, heights: list[Unit], middle: list[Unit]) -> Unit:
        """How far out the mean may be, from the last terms of the heights' Legendre series."""

        def size(*degrees: int) -> Unit:
            pairs = list(zip(_WEIGHTS, _ROOTS, strict=True))
            terms = ([(2 * k + 1) * w * legendre(k, x) for w, x in pairs] for k in degrees)
            return self.graph.sum(abs(_dot(each, heights)) for each in terms)

        graph, last = self.graph, size(5, 6)
        least = reduce(graph.maximum, middle) if self.aggregation == "max" else 0.0
        is_wild = graph.any(
            (height >= least) & (height > 0.0)
            for (shape, _), height in zip(self._sets, middle, strict=True)
            if not shape.analytic
        ) | ("hamacher" in self._implication + self.aggregation)
        # The terms of a smooth curve fall steadily, and the nodes are exact up to the eleventh.
        fall = _least(graph, last / size(3, 4), graph.one)
        return last * graph.where(is_wild, 0.1, fall * fall)

    def _change_of_lead(self, rivals: list[list[Unit]], allowed: Unit) -> tuple[Unit, Unit]:
        """The share of a cell at which its first leader is passed, or 1; and how far another may
        rise above the leader between two nodes."""
        graph = self.graph
        leaders = [_first_highest(graph, each) for each in (rivals[0], rivals[-1])]
        (first, first_later), (last_before, last) = (
            [_chosen(graph, leader, each) for each in (rivals[0], rivals[-1])] for leader in leaders
        )
        lead, lag = first - last_before, last - first_later
        share = lead / (lead + lag)
        is_passed = share * lag > allowed
        if not self.is_straight and self.aggregation == "max":
            # The tails of curves are nearer to straight in logarithms.
            ahead, behind = graph.log(first / last_before), graph.log(last / first_later)
            in_logarithms = ahead / (ahead + behind)
            share = graph.where((in_logarithms > 0.0) & (in_logarithms < 1.0), in_logarithms, share)
        if self.is_polygon:
            return graph.where(is_passed, share, 1.0), graph.zero
        # A chord closes in on a curve from one side, so a short step goes a little further.
        share = graph.where(is_passed, graph.where(share < 0.01, share * 2.0, share), 1.0)
        leader, beaten = _first_highest(graph, rivals[len(rivals) // 2]), -2.0 * len(self._sets)
        gaps = [
            _chosen(graph, leader, each)
            - reduce(graph.maximum, map(graph.where, leader, [beaten] * len(each), each))
            for each in rivals
        ]
        peeking = graph.zero
        for before, own, after, start, node, end in zip(
            gaps, gaps[1:], gaps[2:], _NODES, _NODES[1:], _NODES[2:], strict=False
        ):
            bend = before + (after - before) * ((node - start) / (end - start)) - own
            peeking = graph.maximum(peeking, bend * 0.5 - own)
        return share, peeking * 0.1

    def _ends(
        self, variable: Variable, shapes: dict[Concluded, Shape], ends: tuple[float, float]
    ) -> tuple[Unit, Unit]:
        graph, domain = self.graph, variable.domain
        assert isinstance(domain, Range)
        low, high = map(graph.unit, ends)
        if not all(each.constant for each in shapes):
            cuts = [
                cut for shape in shapes.values() for cut in shape.cut(graph, graph.unit(1e-300))
            ]
            low = reduce(graph.minimum, (left for left, _ in cuts), graph.unit(domain.high))
            high = reduce(graph.maximum, (right for _, right in cuts), graph.unit(domain.low))
        # A single spike still has a maximum.
        spare = graph.where(low < high, 0.0, 1.0)
        return graph.maximum(low - spare, domain.low), graph.minimum(high + spare, domain.high)

    def _middle(self, shape: Shape, strength: Unit) -> tuple[Unit, Unit]:
        """The least height of the outline where a set is above half its peak, and that width."""
        graph = self.graph
        level = graph.unit(shape.peak(graph, self.low, self.high)) * 0.5
        widths = (
            graph.minimum(right, self.high) - graph.maximum(left, self.low)
            for left, right in shape.cut(graph, level)
        )
        width = reduce(graph.maximum, (graph.where(each > 0.0, each, 0.0) for each in widths))
        return self._imply(strength, level), width

    def _corners(self) -> list[Unit]:
        """The edges that no strength moves. Each counts only while one of its sets can show."""
        graph, owners = self.graph, defaultdict[Unit, list[int]](list)
        for position, (shape, _) in enumerate(self._sets):
            for x in shape.landmarks():
                owners[graph.unit(x)].append(position)
        for share in SHOULDERS:
            for position, (shape, _) in enumerate(self._sets):
                if not shape.straight:
                    level = graph.unit(shape.peak(graph, self.low, self.high)) * share
                    for x in (graph.unit(x) for cut in shape.cut(graph, level) for x in cut):
                        owners[_nearby(x, shape, owners)].append(position)
        return [
            graph.where(self._shows(x, positions), x, self.high)
            for x, positions in owners.items()
            if (x <= self.low) is not graph.true and (x >= self.high) is not graph.true
        ]

    def _shows(self, x: Unit, positions: Sequence[int]) -> Unit:
        """Whether any of these sets fires, and is not hidden under another at x."""
        fires = self.graph.any(self._sets[each][1] > 0.0 for each in positions)
        is_cheap = x.kind is Op.CONSTANT and len(self._sets) <= _MOST_COMPARED
        if self.is_polygon or self.aggregation != "max" or not is_cheap:
            return fires
        implied = self._implied(x)
        own = reduce(self.graph.maximum, (implied[each] for each in positions))
        return fires & (own >= reduce(self.graph.maximum, implied) * 0.9)

    def _clips(self) -> list[Unit]:
        if self._implication not in ("min", "bounded_difference"):
            return []
        graph = self.graph
        return [
            graph.where(strength > 0.0, x, self.high)
            for shape, strength in self._sets
            for cut in shape.cut(graph, strength if self._implication == "min" else 1.0 - strength)
            for x in map(graph.unit, cut)
            if x.kind is not Op.CONSTANT
        ]


def lifted(graph: Graph, strengths: Sequence[Unit]) -> list[Unit]:
    """Very faint rules would lose their digits, and only their ratios matter."""
    strongest = reduce(graph.maximum, strengths)
    lift = graph.maximum(_FAINTEST / graph.maximum(strongest, 1e-320), 1.0)
    return [(each * lift).as_degree() for each in strengths]


def _nearby(x: Unit, shape: Shape, edges: Iterable[Unit]) -> Unit:
    """An edge that is there already, if it serves as well as a smooth curve's own shoulder."""
    marks = shape.landmarks()
    if x.kind is not Op.CONSTANT or not shape.analytic or not isinstance(marks[0], float):
        return x
    reach = min(abs(x.payload - mark) for mark in marks) * 0.4
    near = (
        each for each in edges if each.kind is Op.CONSTANT and abs(each.payload - x.payload) < reach
    )
    return next(near, x)


def _least(graph: Graph, a: Unit, b: Unit) -> Unit:
    """The minimum, in one instruction: b if a is NaN."""
    return graph.where(a < b, a, b)


def _dot(weights: Iterable[float], heights: Sequence[Unit]) -> Unit:
    return heights[0].graph.sum(
        each * weight for weight, each in zip(weights, heights, strict=True)
    )


def _first_highest(graph: Graph, heights: Sequence[Unit]) -> list[Unit]:
    """A bit for each, which is set for the first of the highest."""
    top, found, bits = reduce(graph.maximum, heights), graph.false, []
    for height in heights:
        bits.append((height >= top) & ~found)
        found |= bits[-1]
    return bits


def _chosen(graph: Graph, bits: Sequence[Unit], heights: Sequence[Unit]) -> Unit:
    chosen = heights[0]
    for bit, height in zip(bits[1:], heights[1:], strict=True):
        chosen = graph.where(bit, height, chosen)
    return chosen
