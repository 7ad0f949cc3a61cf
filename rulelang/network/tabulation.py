"""Replaces large decision tables in a graph by lookups, so that a case costs log(rules).

A unit is a *step* of some sources if it sees them only through comparisons with constants. The
constants cut each source into regions, and the unit has one value for each combination of them.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rulelang.rewrite import rebuilt
from rulelang.thresholds import COMPARISONS, tested_by, turns
from rulelang.units import Graph, Table, Unit, by_number, cone

Sources = frozenset[Unit]
_NEVER_STEPS = ("leaf", "index", "lookup", "loop", "item", "opaque")
_MOST_SOURCES, _MOST_ENTRIES = 6, 100_000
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


def tabulated(
    roots: Sequence[Unit], leaves: Sequence[Unit]
) -> tuple[Sequence[Unit], Sequence[Unit]]:
    """The roots and leaves in a new graph, or as they are if no table pays."""
    tables = _tables(roots, leaves)
    if not tables:
        return roots, leaves
    graph = Graph()
    new = {leaf: graph.leaf(leaf.payload, leaf.sort) for leaf in leaves}
    table_of = {unit: table for table in tables for unit in table[0]}
    sources = [axis.source for _, axes in tables for axis in axes]
    for unit in cone([*roots, *sources], {*leaves, *table_of}):
        if unit in new:
            continue
        if unit in table_of:
            units, axes = table_of[unit]
            new |= _looked_up(graph, units, axes, [new[axis.source] for axis in axes])
        else:
            new[unit] = rebuilt(graph, unit, [new[each] for each in unit.operands])
    return [new[root] for root in roots], [new[leaf] for leaf in leaves]


def _tables(roots: Sequence[Unit], leaves: Sequence[Unit]) -> list[tuple[list[Unit], list[Axis]]]:
    """The steps that are worth looking up, in groups that have the same sources."""
    units = cone(roots, set(leaves))
    if len(units) < _UNITS_A_SOURCE:
        return []
    steps, sizes = _steps(units)
    members: dict[Sources, list[Unit]] = defaultdict(list)
    for unit, sources in steps.items():
        members[sources].append(unit)
    wanted = {*roots, *(each for unit in units if unit not in steps for each in unit.operands)}
    tables = []
    for sources in sorted(filter(None, members), key=len, reverse=True):
        own = [unit for unit in members[sources] if unit in wanted]
        price = _UNITS_A_SOURCE * len(sources) + _UNITS_A_LOOKUP * len(own)
        if sum(map(sizes.__getitem__, own)) > price and len(inside := cone(own, sources)) > price:
            axes = [_axis(source, inside) for source in sorted(sources, key=by_number)]
            if math.prod(len(axis.samples) for axis in axes) <= _MOST_ENTRIES:
                tables.append((own, axes))
                continue
        for unit in reversed(members[sources]):
            if unit in wanted:
                wanted.update(unit.operands)
    return tables


def _steps(units: Sequence[Unit]) -> tuple[dict[Unit, Sources], dict[Unit, float]]:
    """Each step's sources, and an upper bound on the number of units behind it."""
    steps: dict[Unit, Sources] = {}
    sizes: dict[Unit, float] = {}
    for unit in units:
        operands = unit.operands
        if unit.kind in _NEVER_STEPS:
            continue
        if all(map(steps.__contains__, operands)):
            sources = frozenset().union(*map(steps.__getitem__, operands))
            if len(sources) <= _MOST_SOURCES:
                steps[unit], sizes[unit] = sources, sum(map(sizes.__getitem__, operands), 1.0)
        elif (source := tested_by(unit)) is not None:
            steps[unit], sizes[unit] = frozenset([source]), 1.0
    return steps, sizes


def _axis(source: Unit, inside: Sequence[Unit]) -> Axis:
    cuts: set[float] = set()
    points: set[float] = set()
    starts_of_regions: set[float] = set()
    for unit in inside:
        if unit.kind in COMPARISONS and source in unit.operands:
            own = turns(unit, source)
            starts_of_regions.update(own)
            (points if unit.kind == "equal" else cuts).update(own[:1])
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
    graph: Graph, units: Sequence[Unit], axes: Sequence[Axis], sources: Sequence[Unit]
) -> dict[Unit, Unit]:
    import numpy as np

    from rulelang.network.machine import evaluate
    from rulelang.network.plan import Plan

    def lookup(index: Unit, values: object) -> Unit:
        return graph.make("lookup", (index,), Table(np.array(values, float)))

    grid = [each.ravel() for each in np.meshgrid(*(axis.samples for axis in axes), indexing="ij")]
    columns = evaluate(Plan(units, [axis.source for axis in axes]), grid, len(grid[0]), 1)
    place = graph.zero
    for axis, source in zip(axes, sources, strict=True):
        region = graph.make("rank", (source,), Table(np.array(axis.edges)), "index")
        sample = graph.where(source.known, lookup(region, axis.classes), len(axis.samples) - 1)
        place = place * len(axis.samples) + sample
    index, found = graph.apply("index", place), {}
    for unit, column in zip(units, columns, strict=True):
        value = lookup(index, column)
        value.sort = "degree" if unit.sort == "degree" else "number"
        found[unit] = value > 0.0 if unit.sort == "bit" else value
    return found
