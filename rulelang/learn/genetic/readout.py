"""Some units of a circuit as a function of a table and of the genes: their values, and slopes."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from rulelang.backends.columns import Chunk, InPlace, floats_in_place
from rulelang.backends.evaluator import Evaluator
from rulelang.base.arrays import Column
from rulelang.base.collector import collector_paused
from rulelang.ir.circuit import Circuit, Measure
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Subgraph, Unit, toposort
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.observations import Observations
from rulelang.passes.gradients import gradient
from rulelang.passes.rewrite import rewrite
from rulelang.passes.simplify import simplify

_MOST_SLOPES = 2_000_000
"""At a time, over all the rows, roots and genes."""


class Readout:
    """`hidden` is an input that counts as missing.

    The compiler guards a closed form by a test of the sets alone, and falls back on a loop. That
    loop is slow to compile and seldom needed, so it is left out until some member fails the test.
    """

    def __init__(
        self, circuit: Circuit, genome: Genome, roots: Sequence[Unit], hidden: str | None = None
    ) -> None:
        self._circuit, self._genome, self._roots, self._hidden = circuit, genome, roots, hidden
        self._is_quick = True
        self._copy = cache(self._copied)
        self._forwards = cache(lambda is_quick: Evaluator(self._copy(is_quick)))
        self._backwards = cache(self._differentiated)

    @cached_property
    def _inputs(self) -> list[str | Measure]:
        return [
            each.payload for each in self._copy(True).leaves if not isinstance(each.payload, int)
        ]

    @cached_property
    def genes(self) -> Column:
        """The positions of the genes that the roots depend on."""
        return np.array(
            [each.payload for each in self._copy(True).leaves[len(self._inputs) :]], int
        )

    @property
    def has_loop(self) -> bool:
        """Whether some root has no closed form, which makes a row many times as slow."""
        return any(unit.kind is Op.LOOP for unit in self._copy(True).units())

    def values(self, table: Observations, members: Column) -> list[Column]:
        """Each root as members × rows."""
        evaluator, genes = self._forwards(self._is_quick), members.T[self.genes, :, None]
        if evaluator.is_compiled and genes.size and table.count:
            shape = len(members), table.count
            columns = [floats_in_place(each, shape) for each in self.columns(table)]
            holds, *results = evaluator.kernel.many([*columns, *_in_place(genes)], shape, None)
        else:
            holds, *results = evaluator.many([*self.columns(table), *genes], table.count, None)
        if not holds.all():
            self._is_quick = False
            return self.values(table, members)
        if len(self.genes):
            return results
        return [np.tile(each, (len(members), 1)) for each in results]

    def slopes(self, table: Observations, member: Column) -> Iterator[tuple[slice, Column, Column]]:
        """Some rows at a time: the roots × rows, and their slopes as genes × roots × rows."""
        columns, count = self.columns(table), len(self._roots)
        is_complete = not any(np.isnan(each).any() for each in columns)
        size = max(64, _MOST_SLOPES // (count * (len(self.genes) + 1)))
        # Each root is asked for in turn, as if by one more member of a population.
        numbers = [*member[self.genes, None], *np.eye(count)[:, :, None]]
        for start in range(0, table.count, size):
            rows = slice(start, min(start + size, table.count))
            given = [*(each[rows] if len(each) > 1 else each for each in columns), *numbers]
            while True:
                evaluator = self._backwards(self._is_quick, is_complete)
                holds, values, *slopes = evaluator.many(given, rows.stop - start)
                if holds.all():
                    break
                self._is_quick = False
            yield rows, values, np.array(slopes)

    def columns(self, table: Observations) -> list[Column]:
        """Those of the inputs and tests of text that the roots need; one cell if there is none."""
        return list(map(table.rows.numbers, self._inputs))

    @collector_paused()
    def _copied(self, is_quick: bool) -> Subgraph:
        """A bit that says whether this version holds, and the roots, from inputs and genes."""
        graph, circuit = Graph(), self._circuit
        supplied = circuit.supplied
        shown = (key for key in supplied if getattr(key, "name", key) != self._hidden)
        inputs = {key: graph.leaf(key) for key in shown}
        genes = [graph.leaf(position) for position in range(len(self._genome.spans))]
        numbers = dict(zip(self._genome.spans, self._genome.numbers(graph, genes), strict=True))
        copies = {unit: inputs.get(name, graph.nan) for name, unit in supplied.items()}
        for span, unit in circuit.parameters.items():
            copies[unit] = numbers[span].as_degree() if unit.sort == "degree" else numbers[span]
        units = toposort(self._roots)
        tuned = _downstream(units, set(circuit.parameters.values()))
        shortcuts = _shortcuts(units, _downstream(units, set(circuit.leaves)))
        guards = []

        def rule(unit: Unit, operands: list[Unit]) -> Unit | None:
            if is_quick and unit in shortcuts:
                guards.append(operands[0])
                return operands[1]
            # Tuned numbers are no short decimals, and rounding is the most costly step of a sum.
            return operands[0] if unit.kind is Op.DECIMAL and unit in tuned else None

        roots = rewrite(self._roots, copies, graph, rule)
        originals = {*circuit.leaves, *circuit.parameters.values()}.intersection(units)
        reached = set(toposort(copies[each] for each in originals))
        leaves = [each for each in (*inputs.values(), *genes) if each in reached]
        return Subgraph([graph.all(guards), *roots], leaves)

    @collector_paused()
    def _differentiated(self, is_quick: bool, is_complete: bool) -> Evaluator:
        whole, count = self._copy(is_quick), len(self._inputs)
        (holds, *roots), leaves = simplify(whole, whole.leaves[0 if is_complete else count :])
        graph = holds.graph
        seeds = [graph.leaf("seed") for _ in roots]
        pairs = list(zip(roots, seeds, strict=True))
        value = graph.sum(graph.where(seed > 0.0, root, 0.0) for root, seed in pairs)
        results = [holds, value, *gradient(pairs, leaves[count:])]
        return Evaluator(Subgraph(results, [*leaves, *seeds]), is_reused=False)


def _in_place(genes: Column) -> Iterator[InPlace]:
    """Genes × members × 1 as columns. One address serves all, as finding each is slow."""
    first, (step, member_stride, _) = genes.ctypes.data, genes.strides
    for index in range(len(genes)):
        address = first + index * step
        yield InPlace([Chunk("float64", address, 0, genes, member_stride=member_stride)])


def _downstream(units: Sequence[Unit], sources: set[Unit]) -> set[Unit]:
    for unit in units:
        if not sources.isdisjoint(unit.operands):
            sources.add(unit)
    return sources


def _shortcuts(units: Sequence[Unit], by_row: set[Unit]) -> set[Unit]:
    """The selects that avoid a loop where a bit is set that is the same in every row."""
    last_loop: dict[Unit, int] = {}
    for unit in units:
        behind = max(map(last_loop.__getitem__, unit.operands), default=0)
        last_loop[unit] = unit.id if unit.kind is Op.LOOP else behind
    return {
        unit
        for unit in units
        if unit.kind is Op.SELECT and unit.operands[0] not in by_row
        if last_loop[unit.operands[2]] > last_loop[unit.operands[1]]
    }
