"""Replaces large decision tables in a graph by lookups, so that a case costs log(rules).

A unit is a *step* of some sources if it sees them only through comparisons with constants. The
constants cut each source into regions, and the unit has one value for each combination of them. So
it is run once on a sample of each, and then looked up:

    select(x < 10, 1, select(x < 20, 2, ... 99))   becomes   lookup([1, 2, ... 99], rank(x))
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.ir.operations import COMPARISONS, Op
from rulelang.ir.units import Graph, LookupTable, Subgraph, Unit, by_id, toposort
from rulelang.passes.rewrite import fresh_leaves, rewrite
from rulelang.passes.thresholds import tested_by, turns

Evaluate: TypeAlias = Callable[[Subgraph, Sequence[Column]], Sequence[Column]]
Sources = frozenset[Unit]
_NEVER_STEPS = (Op.LEAF, Op.LOOKUP, Op.RANK, Op.LOOP, Op.ITEM)
_MOST_SOURCES, _MOST_ENTRIES = 6, 250_000
# A search, and a lookup, cost about as much as this many units.
_UNITS_A_SOURCE, _UNITS_A_LOOKUP = 200, 10


class Axis(NamedTuple):
    source: Unit
    edges: list[float]
    """Where each region but the first starts."""
    classes: list[int]
    """For each region, the sample that behaves as it does."""
    samples: list[float]
    """The last is NaN."""


def tabulate(old: Subgraph, evaluate: Evaluate, most_work: float) -> Subgraph:
    """The same function, with lookups wherever they pay.

    Args:
        old: The function.
        evaluate: Runs a subgraph on a column for each leaf, to fill the tables.
        most_work: A table is not filled if its entries times its units come to more.
    """
    tables = _tables(*old, most_work)
    if not tables:
        return old
    graph, copies = fresh_leaves(old)
    # A table's sources may lie behind another table, so the earlier ones go first.
    for units, axes in sorted(tables, key=lambda table: table[1][-1].source.id):
        sources = rewrite((axis.source for axis in axes), copies, graph, lambda *_: None)
        copies |= _looked_up(graph, units, axes, sources, evaluate)
    roots = rewrite(old.roots, copies, graph, lambda *_: None)
    return Subgraph(roots, [copies[each] for each in old.leaves])


def _tables(
    roots: Sequence[Unit], leaves: Sequence[Unit], most_work: float
) -> list[tuple[list[Unit], list[Axis]]]:
    """The steps that are worth looking up, in groups that have the same sources."""
    units = toposort(roots, set(leaves))
    if len(units) < _UNITS_A_SOURCE:
        return []
    steps = _steps(units)
    members: dict[Sources, list[Unit]] = defaultdict(list)
    for unit, sources in steps.items():
        members[sources].append(unit)
    wanted = {*roots, *(each for unit in units if unit not in steps for each in unit.operands)}
    tables = []
    for sources in sorted(filter(None, members), key=len, reverse=True):
        own = [unit for unit in members[sources] if unit in wanted]
        # Steps of fewer sources are not counted, as many groups may share them.
        saved = set(own)
        for unit in reversed(members[sources]):
            if unit in saved:
                saved.update(unit.operands)
        if len(saved) > _UNITS_A_SOURCE * len(sources) + _UNITS_A_LOOKUP * len(own):
            inside = toposort(own, sources)
            axes = [_axis(source, inside) for source in sorted(sources, key=by_id)]
            if math.prod(len(axis.samples) for axis in axes) <= min(
                _MOST_ENTRIES, most_work / len(inside)
            ):
                tables.append((own, axes))
                continue
        wanted |= saved
    return tables


def _steps(units: Sequence[Unit]) -> dict[Unit, Sources]:
    """Each step's sources."""
    steps: dict[Unit, Sources] = {}
    for unit in units:
        operands = unit.operands
        if unit.kind in _NEVER_STEPS:
            continue
        if all(map(steps.__contains__, operands)):
            sources = frozenset().union(*map(steps.__getitem__, operands))
            if len(sources) <= _MOST_SOURCES:
                steps[unit] = sources
        elif (source := tested_by(unit)) is not None:
            steps[unit] = frozenset([source])
    return steps


def _axis(source: Unit, inside: Sequence[Unit]) -> Axis:
    cuts: set[float] = set()
    points: set[float] = set()
    starts_of_regions: set[float] = set()
    for unit in inside:
        if unit.kind in COMPARISONS and source in unit.operands:
            own = turns(unit, source)
            starts_of_regions.update(own)
            (points if unit.kind is Op.EQUAL else cuts).update(own[:1])
    edges = sorted(starts_of_regions)
    samples: dict[tuple[float, bool], int] = {}
    starts: list[float] = []
    classes, last_cut = [], -math.inf
    for start in (-math.inf, *edges):
        last_cut = start if start in cuts else last_cut
        # Between two cuts, all but the values that are named behave alike.
        key = (start, True) if start in points else (last_cut, False)
        if key not in samples:
            samples[key] = len(starts)
            starts.append(start)
        classes.append(samples[key])
    return Axis(source, edges, classes, [*starts, math.nan])


def _looked_up(
    graph: Graph,
    units: Sequence[Unit],
    axes: Sequence[Axis],
    sources: Sequence[Unit],
    evaluate: Evaluate,
) -> dict[Unit, Unit]:
    grid = [each.ravel() for each in np.meshgrid(*(axis.samples for axis in axes), indexing="ij")]
    columns = evaluate(Subgraph(units, [axis.source for axis in axes]), grid)
    place = graph.zero
    for axis, source in zip(axes, sources, strict=True):
        region = graph.rank(LookupTable(axis.edges), source)
        sample = graph.lookup(LookupTable(axis.classes), region)
        place = place * len(axis.samples) + graph.where(source.known, sample, len(axis.samples) - 1)
    found = {}
    for unit, column in zip(units, columns, strict=True):
        value = graph.lookup(LookupTable(column), place)
        value.sort = "degree" if unit.sort == "degree" else "number"
        found[unit] = value > 0.0 if unit.sort == "bit" else value
    return found
