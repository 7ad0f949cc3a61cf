"""Covers rows with minimal rules. A set of rows is an array of words, with a bit for each row.

A rule grows by the test with the best information gain, loses each test that it can do without,
and is then widened to further values and looser thresholds.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError
from rulelang.learn.bins import Bins
from rulelang.learn.rough.partitions import reaches
from rulelang.learn.rough.table import DecisionTable
from rulelang.learn.rowsets import count, packed

_MOST_BITS = 4_000_000_000


class Condition(NamedTuple):
    """An attribute's code is one of `codes`, which for a number are neighbours."""

    attribute: int
    codes: Sequence[int]


class Covering(NamedTuple):
    conditions: list[Condition]
    rows: Column
    """Their positions."""


class Coverer:
    """Every single test, and its rows. The tests of a family can stand in for each other."""

    def __init__(self, table: DecisionTable, attributes: Sequence[int], blocks: Column) -> None:
        # Similar rows are put in the same words, so that a growing rule soon empties most words.
        self._order = np.argsort(blocks, kind="stable")
        self._everything = self.packed(np.ones(table.rows, bool))
        self._tests: list[Condition] = []
        self._families: list[range] = []
        self._is_named = [not each.numeric for each in table.attributes]
        for attribute in attributes:
            for family in _families(table.bins[attribute]):
                start = len(self._tests)
                self._tests += [Condition(attribute, codes) for codes in family]
                self._families += [range(start, len(self._tests))] * len(family)
        if len(self._tests) * table.rows > _MOST_BITS:
            raise too_many(f"{len(self._tests):,} different tests on {table.rows:,} rows")
        codes = {each: table.bins[each].of_rows[self._order] for each in attributes}
        self.rows = np.empty((len(self._tests), len(self._everything)), np.uint64)
        for rows, (attribute, among) in zip(self.rows, self._tests, strict=True):
            rows[:] = packed((codes[attribute] >= among[0]) & (codes[attribute] <= among[-1]))

    def packed(self, holds: Column) -> Column:
        return packed(holds[self._order])

    def cover(
        self, wanted: Column, good: Column, precision: float, apart: bool
    ) -> Iterator[Covering]:
        """Rules for all the `wanted` rows. At least `precision` of each rule's rows are `good`.

        With `apart`, no two of the rules have a row in common.
        """
        wanted, good = self.packed(wanted), self.packed(good)
        while wanted.any():
            goal = _Goal(wanted, good, precision)
            chosen = [[t] for t in self.grow(wanted, good, self._everything & ~good, precision)]
            # Widening one test can make another needless, and that can make room for more.
            chosen = self._widened(self._pruned(chosen, goal), goal)
            while len(shorter := self._pruned(chosen, goal)) < len(chosen):
                chosen = self._widened(shorter, goal)
            rows = self._all_of(chosen)
            positions = np.flatnonzero(np.unpackbits(rows.view(np.uint8)).view(bool))
            yield Covering(self.conditions(chosen), self._order[positions])
            wanted = wanted & ~rows
            good = good & ~rows if apart else good

    def grow(self, wanted: Column, good: Column, bad: Column, precision: float) -> list[int]:
        """Tests that keep many `wanted` rows, added until few `bad` ones pass or none helps."""
        chosen: list[int] = []
        tests, rows = np.arange(len(self._tests)), self.rows
        while not reaches(right := int(count(good)), right + (wrong := int(count(bad))), precision):
            live = np.flatnonzero(wanted)
            kept, errors = count(rows.take(live, axis=1) & wanted[live]), count(rows & bad)
            useful = np.flatnonzero((kept > 0) & (errors < wrong))
            if not len(useful):
                break
            kept, errors = kept[useful], errors[useful]
            gains = kept * (np.log(kept / (kept + errors)) + np.log1p(wrong / count(wanted)))
            best = useful[gains.argmax()]
            chosen.append(int(tests[best]))
            wanted, good, bad = wanted & rows[best], good & rows[best], bad & rows[best]
            live = np.flatnonzero(good | bad)
            tests, rows = tests[useful], rows.take(live, axis=1)[useful]
            wanted, good, bad = wanted[live], good[live], bad[live]
        return chosen

    def _all_of(self, chosen: Sequence[list[int]]) -> Column:
        """The rows that pass, from each list, one of its tests."""
        rows = self._everything
        for tests in chosen:
            either = (
                self.rows[tests[0]] if len(tests) == 1 else np.bitwise_or.reduce(self.rows[tests])
            )
            rows = rows & either
        return rows

    def _without_each(self, chosen: Sequence[list[int]]) -> Column:
        """For each of the lists, the rows that pass all the others."""
        rows = np.array(
            [self._everything, *(self._all_of([each]) for each in chosen), self._everything]
        )
        before = np.bitwise_and.accumulate(rows)
        after = np.bitwise_and.accumulate(rows[::-1])[::-1]
        return before[:-2] & after[2:]

    def _pruned(self, chosen: list[list[int]], goal: "_Goal") -> list[list[int]]:
        while chosen and (merits := goal.merits(self._without_each(chosen))).max() >= 0:
            needless = int(merits.argmax())
            chosen = chosen[:needless] + chosen[needless + 1 :]
        return chosen

    def _widened(self, chosen: list[list[int]], goal: "_Goal") -> list[list[int]]:
        chosen = list(chosen)
        for position, tests in enumerate(chosen):
            others = self._all_of(chosen[:position] + chosen[position + 1 :])
            live, family = np.flatnonzero(others), self._families[tests[0]]
            options = self.rows[family.start : family.stop].take(live, axis=1) & others[live]
            near = _Goal(goal.wanted[live], goal.good[live], goal.precision)
            merits = near.merits(options)
            if self._is_named[self._tests[tests[0]].attribute]:
                added = np.flatnonzero((merits >= 0) & options.any(axis=1)) + family.start
                chosen[position] = sorted({*tests, *added.tolist()})
            elif merits.max() > merits[tests[0] - family.start]:
                chosen[position] = [family[merits.argmax()]]
        return chosen

    def conditions(self, chosen: Sequence[list[int]]) -> list[Condition]:
        """One condition for each attribute of the tests, so two thresholds become a range."""
        among: dict[int, Sequence[int]] = {}
        for tests in chosen:
            attribute, codes = self._tests[tests[0]]
            if self._is_named[attribute]:
                codes = [self._tests[test].codes[0] for test in tests]
            elif other := among.get(attribute):
                codes = range(max(codes[0], other[0]), min(codes[-1], other[-1]) + 1)
            among[attribute] = codes
        return [Condition(*each) for each in sorted(among.items())]


class _Goal(NamedTuple):
    wanted: Column
    good: Column
    precision: float

    def merits(self, rows: Column) -> Column:
        """Each set's score: -1 if it is not precise enough, or else about its wanted rows."""
        sizes = count(rows)
        merits = count(rows & self.wanted) + sizes / (sizes.max() + 1)
        return np.where(reaches(count(rows & self.good), sizes, self.precision), merits, -1)  # type: ignore[no-any-return]


def _families(bins: Bins) -> list[list[range]]:
    """The attribute's tests as ranges of bins, in groups whose members can replace each other."""
    occurring = np.flatnonzero(np.bincount(bins.of_rows)).tolist()
    singles = [range(code, code + 1) for code in occurring if code >= bins.intervals]
    if not bins.intervals:
        return [singles]
    below = [range(end) for end in range(1, bins.intervals)]
    above = [range(start, bins.intervals) for start in range(1, bins.intervals)]
    quantities = [range(bins.intervals)] if singles else []
    return [below + quantities, above + quantities, *([each] for each in singles)]


def too_many(need: str) -> CaseError:
    return CaseError(
        f"exact rules for this table would need {need}, which is a sign of noise; try coarse cuts,"
        " a lower precision or fewer columns, or learn probabilistic rules with itrule"
    )
