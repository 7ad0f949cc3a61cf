"""Where inputs are only compared with written numbers, a few cases stand for all the others.

The thresholds cut each input's range into cells, and a case from each combination of cells settles
a question exactly. On a decision table that is far quicker than the solver. A formula that is only
compared with written numbers can be cut up too; as no case may reach some of its cells, that can
show that a bit is never set, but not that it is.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence

import numpy as np

from rulelang.analysis.space import Axis
from rulelang.base.arrays import Column
from rulelang.ir.units import Unit, toposort
from rulelang.passes.thresholds import one_of_each_region, tested_by, turns

_MOST_STEPS = 1 << 33


def dependence(goals: Sequence[Unit], inputs: Collection[Unit]) -> tuple[list[Unit], list[Unit]]:
    """The tests of one input against a constant, and the inputs that the goals read otherwise.

    One run speaks for all the cases that agree with it on these.
    """
    tests = [unit for unit in toposort(goals, inputs) if tested_by(unit) in inputs]
    return tests, [unit for unit in toposort(goals, {*tests, *inputs}) if unit in inputs]


def every_case(
    axes: Mapping[Unit, Axis], goals: Sequence[Unit], given: Container[Unit], most: int
) -> dict[Unit, Column] | None:
    """A column for each input, or None if the cases are too many. `given` are never missing."""
    tests, direct = dependence(goals, axes)
    if any(axes[leaf].choices is None for leaf in direct):
        return None
    starts: dict[Unit, set[float]] = defaultdict(set)
    for test in tests:
        for leaf in test.operands:
            if leaf in axes:
                starts[leaf].update(turns(test, leaf))
    units, cells = toposort(goals, axes), {}
    for leaf in (unit for unit in units if unit in axes):
        axis = axes[leaf]
        regions = one_of_each_region(starts[leaf], axis.low, axis.high)
        if axis.places is not None:
            firsts = [
                -axis.on_grid(-regions[0], True),
                *(axis.on_grid(x, True) for x in regions[1:]),
            ]
            regions = [x for x in dict.fromkeys(firsts) if axis.low <= x <= axis.high]
        values = regions if axis.choices is None else list(axis.choices)
        cells[leaf] = values + [math.nan] * (leaf not in given or not values)
    count = math.prod(map(len, cells.values()))
    if count > most or count * len(units) > _MOST_STEPS:
        return None
    varying = [leaf for leaf in cells if len(cells[leaf]) > 1]
    meshed = np.meshgrid(*(np.array(cells[leaf]) for leaf in varying), copy=False)
    grids: dict[Unit, Column] = dict(zip(varying, meshed, strict=True))
    return {u: grids[u].ravel() if u in grids else np.full(count, cells[u][0]) for u in cells}
