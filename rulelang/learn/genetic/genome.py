"""A rule base's tunable numbers as one vector, and the repair that makes any vector valid.

A population is an array of members × genes. Validity is a set of bounds and of pairs that must stay
in order, within a set and between neighbouring sets. Repair sorts instead of rejecting, so no
operator needs to know what a valid set is. Fixed sets have genes too, whose bounds are equal.
A gene is the written number itself, except for a probability; see `chances`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np

from rulelang.base import arithmetic
from rulelang.base.arithmetic import Arithmetic
from rulelang.base.arrays import Column
from rulelang.checker.program import Program
from rulelang.errors import Span
from rulelang.learn.genetic.axes import Axis, Gene, axis_of, corners, genes_of, middle, positions
from rulelang.learn.genetic.chances import Chances
from rulelang.learn.genetic.distinctness import Distinctness
from rulelang.learn.genetic.parts import CHANCES, CONSTANT, FIGURES, PRIORS, TERM, Part
from rulelang.values.spelling import number_text

_STEPS = 200
"""A number is rounded to the power of ten that gives its scale at least this many steps."""
_GAP = 0.01
_NEIGHBOURS = 3


class Genome:
    def __init__(
        self,
        parts: Sequence[Part],
        program: Program,
        columns: Mapping[str, Column],
        shares: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """`shares` says how common each value is, for the probabilistic variables with a column."""
        self.parts, self._chances = parts, Chances(parts, program, shares or {})
        ends = [0, *accumulate(len(part.numbers) for part in parts)]
        self.genes = {part: slice(*own) for part, own in zip(parts, pairwise(ends), strict=True)}
        self.part_of = np.repeat(np.arange(len(parts)), np.diff(ends))
        self.spans = [number.span for part in parts for number in part.numbers]
        self.start = np.array([gene for part in parts for gene in self._chances.genes_of(part)])
        self.is_position = np.array(
            [index in positions(part) for part in parts for index in range(len(part.numbers))]
        )
        self.axes: dict[Part, Axis] = {}
        self.families = _families(parts)
        bounds = self._bounds(program, columns)
        self.low, self.high, self.scale = np.array(bounds).T.copy()
        self.is_free = self.low < self.high
        self._step = 10.0 ** np.floor(np.log10(self.scale / _STEPS))
        self._step[self.of_forms(CHANCES, PRIORS)] = 1e-6
        # A number that ends on a bound should read as well as any other.
        low, high = np.ceil(self.low / self._step - 1e-6), np.floor(self.high / self._step + 1e-6)
        self.low = np.clip(low * self._step, self.low, self.start)
        self.high = np.clip(high * self._step, self.start, self.high)
        self._settle(dict(self._orderings()))
        self.is_linear = self.of_forms(CONSTANT, TERM, *FIGURES)
        """The genes that a result, or its score, is a weighted sum of."""
        self.alike = Distinctness(self.families, self.genes, self.axes, self.start)

    @property
    def free_spans(self) -> list[Span]:
        return [span for span, free in zip(self.spans, self.is_free, strict=True) if free]

    def of_parts(self, chosen: Callable[[Part], object]) -> Column:
        """For each gene, whether it is a free one of a chosen part."""
        return np.array([bool(chosen(part)) for part in self.parts])[self.part_of] & self.is_free  # type: ignore[no-any-return]

    def of_forms(self, *forms: str) -> Column:
        return self.of_parts(lambda part: part.form in forms)

    def numbers(self, xp: Arithmetic, genes: Sequence[Any], rounded: bool = False) -> list[Any]:
        """The number at each span, from one member's genes as floats or as units."""
        own = self._chances.numbers(xp, {p: genes[s] for p, s in self.genes.items()}, rounded)
        return [number for part in self.parts for number in own[part]]

    def shown(self, member: Column) -> Column:
        """A member's numbers, short enough to read."""
        return np.array(self.numbers(arithmetic, self.repaired(member[None])[0].tolist(), True))

    def repaired(self, members: Column, finer: int | Column = 0) -> Column:
        """The members within bounds and in order, and rounded to so many more places than usual."""
        step = self._step / 10.0**finer
        rounded = np.round(members / step) * step
        genes = np.clip(np.where(members == self.start, members, rounded), self.low, self.high).T
        genes = genes.copy()
        while (genes[self._lesser] > genes[self._greater]).any():
            for lesser, greater, _ in self._layers:
                pair = genes[lesser], genes[greater]
                genes[lesser], genes[greater] = np.minimum(*pair), np.maximum(*pair)
        for lesser, greater, gaps in self._layers:
            genes[greater] = np.maximum(genes[greater], genes[lesser] + gaps[:, None])
        return np.minimum(genes.T, self.high)  # type: ignore[no-any-return]

    def in_order(self, member: Column) -> bool:
        """Whether numbers that must differ do, and the rest are not reversed."""
        rises = member[self._greater] - member[self._lesser]
        return bool((rises >= self._gaps / 2).all())

    def changes(self, member: Column) -> dict[Span, str]:
        """The text of each number that is no longer as written."""
        # Fourteen digits, and none far below the step, drop the noise of the arithmetic.
        places = (6 - np.log10(self._step)).round().astype(int).tolist()
        numbers, changes = self.numbers(arithmetic, member.tolist(), rounded=True), {}
        for part, own in self.genes.items():
            if (member[own] != self.start[own]).any():
                for old, new, n in zip(part.numbers, numbers[own], places[own], strict=True):
                    if abs(new - old.value) > 10.0**-n:
                        changes[old.span] = number_text(float(f"{round(new, n):.14g}"))
        return changes

    def _bounds(self, program: Program, columns: Mapping[str, Column]) -> list[Gene]:
        sharing: dict[object, list[Part]] = defaultdict(list)
        for part in self.parts:
            sharing[tuple(part.variables) or part].append(part)
        for own in sharing.values():
            self.axes |= dict.fromkeys(own, axis_of(own[0].variables, own, program, columns))
        factors = {name for part in self.parts for name in part.factors}
        self.factors = {name: axis_of([name], [], program, columns) for name in factors}
        return [
            Gene(
                0.0 if 1 in part.signs else min(gene.low, value),
                0.0 if -1 in part.signs else max(gene.high, value),
                gene.scale,
            )
            if part.free
            else Gene(value, value, gene.scale)
            for part in self.parts
            for value, gene in zip(
                self.start[self.genes[part]],
                genes_of(part, self.axes[part], [self.factors[name] for name in part.factors]),
                strict=True,
            )
        ]

    def _orderings(self) -> Iterator[tuple[tuple[int, int], bool]]:
        """Pairs of genes that stay in order, and whether they must also stay apart."""
        for part, own in self.genes.items():
            places = [own.start + index for index in positions(part)]
            yield from ((pair, False) for pair in pairwise(places))
            if len(places) > 1:
                yield (places[0], places[-1]), True
        for family in self.families:
            for (i, one), (j, other) in combinations(enumerate(family), 2):
                if j - i > _NEIGHBOURS:
                    continue
                left, right = corners(one), corners(other)
                pairs = [(a, b, False) for a, b in zip(left, right, strict=True)]
                pairs += [(a, b, True) for a in left[1:3] for b in right[1:3]]
                for a, b, apart in pairs:
                    if a is not None and b is not None and one.values[a] <= other.values[b]:
                        yield (self.genes[one].start + a, self.genes[other].start + b), apart

    def _settle(self, orderings: Mapping[tuple[int, int], bool]) -> None:
        """Narrow the bounds to what the order allows, and group the pairs for repair."""
        before: dict[int, list[int]] = defaultdict(list)
        for lesser, greater in orderings:
            if self.is_free[lesser] or self.is_free[greater]:
                before[greater].append(lesser)
        order = TopologicalSorter(before).static_order()
        pairs = [(lesser, greater) for greater in order for lesser in before.get(greater, ())]
        self._lesser, self._greater = np.array(pairs, np.intp).reshape(-1, 2).T
        step = np.maximum(self._step[self._lesser], self._step[self._greater])
        room = np.minimum(self.scale[self._lesser], self.scale[self._greater]) * _GAP
        self._gaps = np.ceil(room / step) * step * [orderings[pair] for pair in pairs]
        written = self.start[self._greater] - self.start[self._lesser]
        self._gaps = np.where(written > 0, np.minimum(self._gaps, written), self._gaps)
        while True:
            low, high = self.low.copy(), self.high.copy()
            for (lesser, greater), gap in zip(pairs, self._gaps, strict=True):
                low[greater] = max(low[greater], low[lesser] + gap)
            for (lesser, greater), gap in zip(pairs[::-1], self._gaps[::-1], strict=True):
                high[lesser] = min(high[lesser], high[greater] - gap)
            # Between fixed sets that touch there is no room for a gap.
            cramped = low > high + self._step * 1e-7
            tight = (cramped[self._lesser] | cramped[self._greater]) & (self._gaps > written)
            if not tight.any():
                break
            self._gaps[tight] = 0.0
        self.low = np.where(self.is_free, np.minimum(low, high), self.start)
        self.high = np.where(self.is_free, high, self.start)
        self._layers = [
            (self._lesser[own], self._greater[own], self._gaps[own]) for own in _layered(pairs)
        ]


def _families(parts: Sequence[Part]) -> list[list[Part]]:
    """Each variable's named sets from left to right, as declared where they tie; others alone."""
    named: dict[str, list[Part]] = defaultdict(list)
    ranks = {"down": -1, "up": 1}
    for part in sorted(
        (part for part in parts if part.label),
        key=lambda part: (middle(part), ranks.get(part.form, 0)),
    ):
        for name in part.variables:
            named[name].append(part)
    families = dict.fromkeys(map(tuple, named.values()))
    return [*map(list, families), *([part] for part in parts if not part.label)]


def _layered(pairs: Sequence[tuple[int, int]]) -> list[list[int]]:
    """The pairs' positions, in groups that share no gene, keeping the order of those that do."""
    layers: dict[int, list[int]] = defaultdict(list)
    busy_until: dict[int, int] = defaultdict(int)
    for position, (lesser, greater) in enumerate(pairs):
        layer = max(busy_until[lesser], busy_until[greater])
        layers[layer].append(position)
        busy_until[lesser] = busy_until[greater] = layer + 1
    return list(layers.values())
