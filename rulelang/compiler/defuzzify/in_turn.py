"""The centroid and the bisector of curved sets that lead their outline in turn, from left to right.

In each of the zones that `fuzzy.cumulative` finds, any two sets cross only once, whatever their
strengths. So each leads on one stretch, which may be empty. It ends where a later set passes it:

    end of set i = max(end of set i - 1, min over j > i of the place where j passes i)

The area of a stretch is then read from the set's table of areas, with no sweep.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from rulelang.checker.program import Variable
from rulelang.compiler.defuzzify.cells import lifted
from rulelang.compiler.defuzzify.clipped import Concluded
from rulelang.compiler.defuzzify.polylines import Polylines
from rulelang.fuzzy.layers import TooIntricate
from rulelang.fuzzy.outline import CURVED_SLACK
from rulelang.ir.units import Graph, LookupTable, Unit

if TYPE_CHECKING:
    from rulelang.fuzzy.cumulative import Crossing, Cumulative


class _Stretch(NamedTuple):
    """One implied set: a rising side, a plateau from `left` to `right`, and a falling side."""

    position: Unit
    """Of the set among the tables."""
    strength: Unit
    left: Unit
    right: Unit
    rising: Unit
    """The area of the rising side, before any scaling."""
    falling: Unit


def in_turn(
    graph: Graph,
    variable: Variable,
    firings: Sequence[tuple[Concluded, Unit]],
    low: float,
    high: float,
) -> Unit | None:
    """NaN where nothing fires; None if the sets or operators do not suit."""
    implication, sets = variable.choice("implication"), tuple(each for each, _ in firings)
    is_clipped, is_centroid = implication == "min", variable.choice("defuzzify") == "centroid"
    suits = implication == "product" or (is_clipped and not is_centroid)
    if not suits or variable.choice("aggregation") != "max" or not all(x.constant for x in sets):
        return None
    if all(each.shape.straight for each in sets):
        return None
    try:
        outline = _Outline(
            graph, sets, lifted(graph, [h for _, h in firings]), low, high, is_clipped
        )
    except TooIntricate:
        return None
    return outline.centroid() if is_centroid else outline.bisector()


@lru_cache(maxsize=16)
def _tables(sets: tuple[Concluded, ...], low: float, high: float) -> "Cumulative":
    from rulelang.fuzzy.cumulative import Cumulative

    return Cumulative([each.shape for each in sets], low, high)


class _Outline:
    def __init__(
        self,
        graph: Graph,
        sets: tuple[Concluded, ...],
        strengths: Sequence[Unit],
        low: float,
        high: float,
        is_clipped: bool,
    ) -> None:
        import numpy as np

        self._graph, self._low, self._high, self._is_clipped = graph, low, high, is_clipped
        self._shapes, self._tables = [each.shape for each in sets], _tables(sets, low, high)
        self._area_nodes = LookupTable(np.ravel([self._tables.from_left, self._tables.to_right]))
        self._areas = Polylines(self._area_nodes.values[:, None])
        self._strengths, self._ends = strengths, [graph.unit(low)]
        self._stretches: list[_Stretch] = []
        self._places: dict[int, Polylines] = {}
        """One table for each crossing, so that the zones which have it share its units."""
        implied = list(map(self._stretch, range(len(sets)), strengths))
        for end, passes, order in self._tables.zones(is_clipped):
            for turn, i in enumerate(order, 1):
                later = (self._passing(i, j, passes[i, j]) for j in order[turn:])
                first = reduce(graph.minimum, later, graph.unit(end))
                self._ends.append(graph.maximum(self._ends[-1], first))
                self._stretches.append(implied[i])
        ends = self._ends
        self._before = [self._area_to(*pair) for pair in zip(self._stretches, ends, strict=False)]
        after = (self._area_to(*pair) for pair in zip(self._stretches, ends[1:], strict=True))
        self._reached = list(accumulate(b - a for a, b in zip(self._before, after, strict=True)))

    def _cut(self, i: int, level: Unit, otherwise: float) -> list[Unit]:
        """Where a set is at least so high. If it never is, both ends are `otherwise`."""
        graph, peak = self._graph, self._tables.peaks[i]
        ((left, right),) = self._shapes[i].cut(graph, graph.maximum(level, 1e-305))
        is_reached = graph.unit(left) <= right
        left = graph.minimum(graph.maximum(left, self._low), peak)
        right = graph.maximum(graph.minimum(right, self._high), peak)
        return [graph.where(is_reached, end, otherwise) for end in (left, right)]

    def _passing(self, i: int, j: int, where: "Crossing | float") -> Unit:
        """Where the later set j passes i."""
        from rulelang.fuzzy.cumulative import warped

        graph, earlier, later = self._graph, self._strengths[i], self._strengths[j]
        if isinstance(where, float):
            # The stronger set takes over where it reaches the other's plateau, or else its slope.
            return graph.where(
                earlier < later,
                graph.minimum(self._cut(j, earlier, where)[0], where),
                graph.maximum(self._cut(i, later, where)[1], where),
            )
        share = (self._logarithms[i] - self._logarithms[j] - where.first) / (
            where.last - where.first
        )
        share = graph.minimum(graph.maximum(share, 0.0), 1.0)
        share = warped(graph, share) if where.is_warped else share
        places = self._places.setdefault(id(where), Polylines(where.places[:, None]))
        return places.at(share * places.last)[0]

    @cached_property
    def _logarithms(self) -> list[Unit]:
        graph, top = self._graph, reduce(self._graph.maximum, self._strengths)
        return [graph.log(graph.maximum(each / top, 1e-300)) for each in self._strengths]

    def _read(self, table: Polylines, line: Unit, x: Unit) -> Unit:
        steps = self._tables.steps
        step = (x - self._low) * (steps / (self._high - self._low))
        return table.at(self._graph.minimum(step, float(steps)), line * float(steps + 1))[0]

    def _stretch(self, i: int, strength: Unit) -> _Stretch:
        position, peak = self._graph.unit(float(i)), self._graph.unit(self._tables.peaks[i])
        left, right = self._cut(i, strength, peak.payload) if self._is_clipped else (peak, peak)
        rising = self._read(self._areas, position, left)
        falling = self._read(self._areas, position + float(len(self._shapes)), right)
        return _Stretch(position, strength, left, right, rising, falling)

    def _area_to(self, own: _Stretch, x: Unit) -> Unit:
        """Of one implied set, from the left end of the range."""
        graph, is_rising = self._graph, x < own.left
        line = own.position + graph.where(is_rising, 0.0, float(len(self._shapes)))
        side = self._read(self._areas, line, graph.where(is_rising, x, graph.maximum(x, own.right)))
        plateau = (graph.minimum(x, own.right) - own.left) * own.strength
        if not self._is_clipped:
            return graph.where(is_rising, side, own.rising + (side - own.falling)) * own.strength
        area = graph.where(is_rising, side, own.rising + plateau + (side - own.falling))
        return graph.where(own.strength > 0.0, area, 0.0)

    def centroid(self) -> Unit:
        table = Polylines(self._tables.moments.reshape(-1, 1))
        moment = self._graph.sum(
            (self._read(table, own.position, end) - self._read(table, own.position, start))
            * own.strength
            for own, start, end in zip(self._stretches, self._ends, self._ends[1:], strict=False)
        )
        return moment / self._reached[-1] + (self._low + self._high) / 2

    def bisector(self) -> Unit:
        """Where the halves are equal all along a stretch, its middle."""
        total = self._reached[-1]
        short, over = (self._place_of(total * (0.5 + s)) for s in (-CURVED_SLACK, CURVED_SLACK))
        return self._graph.where(total > 0.0, (short + over) * 0.5, self._graph.nan)

    def _place_of(self, area: Unit) -> Unit:
        """Where the outline's area comes to so much."""
        graph, steps = self._graph, self._tables.steps
        own, wanted = self._stretches[0], area + self._before[0]
        for later, before, reached in zip(
            self._stretches[1:], self._before[1:], self._reached, strict=False
        ):
            is_past = reached < area
            own = _Stretch(*map(graph.where, [is_past] * len(own), later, own))
            wanted = graph.where(is_past, area - reached + before, wanted)
        wanted = wanted if self._is_clipped else wanted / own.strength
        beyond = wanted - own.rising - (own.right - own.left) * own.strength
        is_rising = wanted < own.rising
        start = (own.position + graph.where(is_rising, 0.0, float(len(self._shapes)))) * (
            steps + 1.0
        )
        target, step = graph.where(is_rising, wanted, beyond + own.falling), start
        for power in reversed(range(steps.bit_length() - 1)):
            is_short = graph.lookup(self._area_nodes, step + 2.0**power) <= target
            step = graph.where(is_short, step + 2.0**power, step)
        below, above = (graph.lookup(self._area_nodes, step + each) for each in (0.0, 1.0))
        share = graph.where(
            below < above, graph.minimum((target - below) / (above - below), 1.0), 0.0
        )
        on_side = (step - start + share) * ((self._high - self._low) / steps) + self._low
        return graph.where(is_rising | (beyond >= 0.0), on_side, own.right + beyond / own.strength)
