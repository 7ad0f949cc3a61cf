"""How far the rules' results are from the table's, and which way that falls.

The loss is a mean over the outputs. For a number it is RMSE / range, and for a category the root of
the share that is wrong; a row with no result is an error of 1. For a belief it is the log-loss.

The curvature is that of Gauss and Newton, `JᵀJ` for the slopes `J` of the errors. For beliefs `p`
the errors are `(p − y) / √p`, which makes it Fisher's information.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler import lower
from rulelang.ir.circuit import Circuit
from rulelang.ir.units import Unit
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.readout import Readout
from rulelang.values import Range

_LEAST_BELIEF = 1e-6
_TINY = 1e-12


class Expansion(NamedTuple):
    """A function near one member, to the second order."""

    value: float
    gradient: Column
    curvature: Column


class Loss:
    """`ranges` has the outputs, with the range of each that is a number."""

    def __init__(self, circuit: Circuit, genome: Genome, ranges: Mapping[str, float | None]):
        self._circuit, self._genome, self.ranges = circuit, genome, ranges
        self._groups: dict[str | None, list[str]] = defaultdict(list)
        for name in ranges:
            self._groups[name if name in circuit.inputs else None].append(name)
        self._readouts = {
            hidden: Readout(circuit, genome, [circuit.faulty, *_results(circuit, names)], hidden)
            for hidden, names in self._groups.items()
        }

    def __call__(self, table: Observations, members: Column) -> Column:
        """Each member's loss."""
        results = sum(len(self._circuit.port(name).beliefs) or 1 for name in self.ranges)
        blocks = table.blocks(members, results + 1)
        return np.concatenate([np.mean([*self._losses(table, each)], axis=0) for each in blocks])

    @property
    def is_slow(self) -> bool:
        """Whether it is of numbers alone, and some of them have no closed form."""
        return all(self.ranges.values()) and any(each.has_loop for each in self._readouts.values())

    def expansion(self, table: Observations, member: Column, genes: Column) -> Expansion:
        """The loss, with its gradient and curvature in the genes at these positions."""
        losses = dict(zip(self._scored(table), self._losses(table, member[None]), strict=True))
        gradient, curvature = np.zeros(len(genes)), np.zeros((len(genes),) * 2)
        for readout, names in self._smooth:
            _, wanted, own = np.intersect1d(genes, readout.genes, return_indices=True)
            for rows, values, slopes in readout.slopes(table, member) if len(own) else ():
                errors, factors = np.concatenate(
                    [
                        self._errors(name, table, rows, values[roots], losses.get(name, [1.0])[0])
                        for name, roots in names.items()
                    ],
                    axis=1,
                )
                slopes = np.where(factors > 0, slopes[own] * factors, 0.0).reshape(len(own), -1)
                gradient[wanted] += slopes @ errors.ravel()
                curvature[np.ix_(wanted, wanted)] += slopes @ slopes.T
        value = float(np.mean([*losses.values()]))
        return Expansion(value, gradient / len(losses), curvature / len(losses))

    def _scored(self, table: Observations) -> list[str]:
        names = (name for names in self._groups.values() for name in names)
        return [name for name in names if not np.isnan(table.actual[name]).all()]

    def _losses(self, table: Observations, members: Column) -> Iterator[Column]:
        """For each output that the table has a value of, the members' losses."""
        for hidden, names in self._groups.items():
            results = iter(self._readouts[hidden].values(table, members))
            faults = next(results)
            for name in names:
                actual, span, codes = table.actual[name], self.ranges[name], self._codes(name)
                own, scored = [next(results) for _ in codes or [0]], ~np.isnan(actual)
                if not scored.any():
                    continue
                rows = slice(None) if scored.all() else scored
                if codes:
                    belief = np.select([actual == code for code in codes], own) * ~faults
                    yield -np.log(np.maximum(belief[:, rows], _LEAST_BELIEF)).mean(axis=1)
                else:
                    errors = own[0] - actual if span else np.sign(own[0] - actual)
                    np.putmask(errors, np.isnan(errors) | faults, span or 1.0)
                    errors = errors[:, rows]
                    squares = np.einsum("ij,ij->i", errors, errors)
                    yield np.sqrt(squares / errors.shape[1]) / (span or 1.0)

    def _errors(
        self, name: str, table: Observations, rows: slice, values: Column, loss: float
    ) -> Column:
        """An output's weighted errors, and what turns the slopes of its roots into theirs."""
        actual, count = table.actual[name][rows], int((~np.isnan(table.actual[name])).sum()) or 1
        if codes := self._codes(name):
            errors = values - np.equal.outer(codes, actual)
            factors = (count * np.maximum(values, _TINY)) ** -0.5
        else:
            errors = values - actual
            factors = (count * max(loss, _TINY)) ** -0.5 / (self.ranges[name] or 1.0)
        counts = ~np.isnan(errors + actual)
        return np.array([np.where(counts, errors * factors, 0.0), np.where(counts, factors, 0.0)])

    def _codes(self, name: str) -> list[float]:
        """Those of the values that have beliefs."""
        circuit = self._circuit
        values = circuit.beliefs(name) if circuit.port(name).beliefs else ()
        return [circuit.code(name, value) for value in values]

    @cached_property
    def _smooth(self) -> list[tuple[Readout, dict[str, slice]]]:
        """The outputs that have slopes, before they are rounded or held to their ranges."""
        circuit, program = self._circuit, self._circuit.program
        unrounded = {
            name: replace(each, domain=replace(each.domain, places=None))
            for name, each in program.variables.items()
            if isinstance(each.domain, Range) and each.domain.places is not None
        }
        if unrounded:
            program = replace(program, variables={**program.variables, **unrounded})
            circuit = lower(program, circuit.parameters)
        unbounded, found = {fault.name: fault.value for fault in circuit.faults}, []
        for hidden, names in self._groups.items():
            roots: list[Unit] = []
            places = {}
            for name in names:
                port, start = circuit.port(name), len(roots)
                if port.beliefs or self.ranges[name]:
                    roots += port.beliefs or [unbounded.get(name, port.value)]
                    places[name] = slice(start, len(roots))
            if roots:
                found.append((Readout(circuit, self._genome, roots, hidden), places))
        return found


def _results(circuit: Circuit, names: list[str]) -> list[Unit]:
    ports = map(circuit.port, names)
    return [unit for port in ports for unit in port.beliefs or [port.value]]
