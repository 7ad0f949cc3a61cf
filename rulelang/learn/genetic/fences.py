"""Keeps a step from taking a computed result out of its range, where it would be an error.

Least squares knows nothing of ranges, and its formulas run wild away from the rows. So each result,
at the rows and at made-up cases, gives two linear limits on the step. The step then becomes the
nearest one within them (least distance programming; Lawson and Hanson, 1974):

>>> nearest(np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([-2.0, 5.0])).round(6).tolist()
[-1.0, -1.0]
"""

from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import Constant
from rulelang.fuzzy.operators import WEIGHTED
from rulelang.ir.circuit import Circuit, Fault
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.observations import Observations, stretch
from rulelang.learn.genetic.readout import Readout
from rulelang.values import Range

_LEAST_MARGIN, _MOST_MARGIN = 0.001, 0.04
"""As shares of the range. A margin covers rounding, and the cases that are not tried."""
_WIDEST = 10
"""For the margins, a range counts as at most so many times the stretch that the rows cover."""
_MOST_ROUNDS, _ADDED_A_ROUND = 12, 60
_SLACK = _LEAST_MARGIN / 4


class Limits(NamedTuple):
    """A step may be taken if `step @ slopes` is from `least` to `most`."""

    slopes: Column
    least: Column
    most: Column
    slack: Column
    """How far beyond a limit is not worth mending."""


class Fences:
    """`cases` are those at which the results are held in range."""

    def __init__(self, circuit: Circuit, genome: Genome, table: Observations) -> None:
        self.cases: list[Observations] = []
        roots, self._ends = [], []
        for fault in possible_faults(circuit):
            domain = circuit.program.variables[fault.name].domain
            if isinstance(domain, Range):
                seen = table.actual.get(fault.name, np.array([np.nan]))
                span = min(domain.high - domain.low, _WIDEST * stretch(seen) or np.inf)
                spare = np.fmin.reduce(seen) - domain.low, domain.high - np.fmax.reduce(seen)
                margins = np.fmin(np.fmax(np.divide(spare, 2 * span), _LEAST_MARGIN), _MOST_MARGIN)
                roots.append(fault.value)
                ends = np.add((domain.low, domain.high), margins * (span, -span))
                self._ends.append((*ends, _SLACK * span))
        self._readout = Readout(circuit, genome, roots)

    def __bool__(self) -> bool:
        return bool(self._ends)

    def limits(self, member: Column, genes: Column) -> Limits:
        """The limits on a step from this member, in the genes at these positions."""
        found = [Limits(np.empty((len(genes), 0)), *np.empty((3, 0)))]
        if not self.cases:
            return found[0]
        _, wanted, own = np.intersect1d(genes, self._readout.genes, return_indices=True)
        for table in self.cases if len(own) else ():
            for _, values, slopes in self._readout.slopes(table, member):
                lines = np.zeros((len(genes), values.size))
                lines[wanted] = slopes.reshape(len(slopes), -1)[own]
                low, high, slack = np.array(self._ends).repeat(values.shape[1], axis=0).T
                found.append(Limits(lines, low - values.ravel(), high - values.ravel(), slack))
        return Limits(*map(np.hstack, zip(*found, strict=True)))


def possible_faults(circuit: Circuit) -> list[Fault]:
    """The faults but those of a mean of constants, which stay within the range."""

    def can_happen(fault: Fault) -> bool:
        variable = circuit.program.variables[fault.name]
        conclusions = (rule.conclusion for rule in variable.rules + variable.overrides)
        is_mean = variable.choice("defuzzify") not in WEIGHTED and not variable.binding
        return not (is_mean and all(isinstance(each, Constant) for each in conclusions))

    return list(filter(can_happen, circuit.faults))


def within(limits: Limits, step: Column, spread: Column) -> Column:
    """The nearest step within the limits, where `spread @ z` is as far as `z` is long.

    Few limits bind, so the worst broken ones are added until none is left.
    """
    slopes, least, most, slack = limits
    normals, room, best = np.empty((0, len(step))), np.empty(0), step
    for _ in range(_MOST_ROUNDS):
        moves = best @ slopes
        excess = np.maximum(moves - most, least - moves)
        # Where there is no result the excess is NaN, and no limit holds.
        broken = np.flatnonzero(excess > slack)
        broken = broken[slopes[:, broken].any(axis=0)]
        if not len(broken):
            break
        worst = broken[np.argsort(-excess[broken])[:_ADDED_A_ROUND]]
        is_above = moves[worst] > most[worst]
        added = slopes[:, worst].T * np.where(is_above, 1.0, -1.0)[:, None]
        normals = np.concatenate([normals, added @ spread])
        room = np.append(room, np.where(is_above, most[worst], -least[worst]) - added @ step)
        if not (shift := nearest(normals, room)).any():
            break
        best = step + spread @ shift
    return best


def nearest(slopes: Column, room: Column) -> Column:
    """The shortest `z` with `slopes @ z <= room`, or 0 if there is none."""
    from scipy.optimize import nnls

    lengths = np.linalg.norm(slopes, axis=1)
    distances = room / lengths
    size = max(-distances.min(), 1e-300)
    system = -np.vstack([slopes.T / lengths, distances / size])
    target = np.eye(len(system))[-1]
    try:
        misfit = system @ nnls(system, target)[0] - target
    except (RuntimeError, ValueError):  # It did not converge, or a slope is too faint to scale.
        return np.zeros(slopes.shape[1])
    return -misfit[:-1] / misfit[-1] * size if misfit[-1] < -1e-12 else np.zeros(slopes.shape[1])
