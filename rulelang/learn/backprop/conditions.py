"""A table as the network sees it: named conditions going in, and yes-or-no decisions coming out."""

from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.encoding import Attribute, Dataset
from rulelang.learn.thresholds import class_cuts, quantile_cuts
from rulelang.learn.writing import Test
from rulelang.values import Value

_MOST_VALUES = 100
_QUANTILES = 6
_FEWEST_BLANKS_TO_TEST = 5


class Inputs(NamedTuple):
    tests: list[Test]
    truth: Column
    """Rows by tests, 0 or 1."""
    defaults: dict[str, Value]
    """What stands in for an empty cell, in the columns that have some."""


class Decisions(NamedTuple):
    """Each target is a chain, rarest class first: is it this class, if it is no earlier one?

    There is an output unit for each link. The commonest class ends the chain, and needs none.
    """

    chains: list[list[int]]
    """For each target, its classes in order."""
    wanted: Column
    """Output units by rows: 1 for yes, −1 for no, and 0 where the row does not get that far."""

    def links(self) -> list[slice]:
        """Each target's output units."""
        ends = np.cumsum([0, *(len(chain) - 1 for chain in self.chains)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def wrong(self, fired: Column) -> Column:
        """Targets by rows, for one network or a stack of them."""
        slips = np.where(fired, self.wanted < 0, self.wanted > 0)
        return np.stack([slips[..., link, :].any(axis=-2) for link in self.links()], axis=-2)


def inputs_of(data: Dataset, rows: Column | slice = slice(None)) -> Inputs:
    """The conditions come from the whole table, and their truth from these rows of it."""
    tests: list[Test] = []
    columns: list[Column] = []
    defaults: dict[str, Value] = {}
    for attribute in data.attributes:
        filled, blanks = attribute, int(np.sum(~attribute.known))
        if blanks and (filled := attribute.filled()).default is not None:
            defaults[attribute.name] = filled.default
        found = [(test, test.holds(filled)) for test in _tests(filled, attribute, data)]
        if blanks >= _FEWEST_BLANKS_TO_TEST:
            found.append((Test(attribute.name, "unknown"), ~attribute.known))
        tests += [test for test, _ in found]
        columns += [column[rows] for _, column in found]
    truth = np.array(columns, bool).reshape(len(tests), len(data.targets[0].data[rows]))
    return Inputs(tests, np.ascontiguousarray(truth.T, np.float32), defaults)


def _tests(filled: Attribute, attribute: Attribute, data: Dataset) -> list[Test]:
    if filled.values is None:
        return [Test(filled.name, ">=", cut) for cut in _cuts(attribute.data, data)]
    common = filled.commonest(_MOST_VALUES)
    # Of two values, one is just the absence of the other.
    codes = common[1:] if len(common) <= 2 else np.sort(common)
    return [Test(filled.name, "=", filled.values[code]) for code in codes]


def _cuts(numbers: Column, data: Dataset) -> list[float]:
    """Where the classes change; and evenly too, for a column that matters only with others."""
    cuts = {cut for target in data.targets for cut in class_cuts(numbers, target.data, fewest=1)}
    ordered = np.sort(numbers[~np.isnan(numbers)])
    taken = np.searchsorted(ordered, sorted(cuts))
    few = np.count_nonzero(ordered[1:] > ordered[:-1]) <= 2 * _QUANTILES
    gap = 0 if few else len(ordered) / (4 * _QUANTILES)
    for cut in quantile_cuts(numbers, 2 * _QUANTILES if few else _QUANTILES):
        if np.all(np.abs(taken - np.searchsorted(ordered, cut)) > gap):
            cuts.add(cut)
            taken = np.append(taken, np.searchsorted(ordered, cut))
    return sorted(cuts)


def decisions_of(data: Dataset) -> Decisions:
    chains, wanted = [], []
    for target in data.targets:
        chain = np.argsort(target.counts(), kind="stable").tolist()
        reaching = target.known
        for code in chain[:-1]:
            wanted.append(np.where(target.data == code, 1, -1) * reaching)
            reaching = reaching & (target.data != code)
        chains.append(chain)
    return Decisions(chains, np.array(wanted, np.float32))
