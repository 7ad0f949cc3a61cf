"""The candidate tests of the default learner, as features with a value in each row.

A feature's value is its test's degree. Where the cell is empty it is the test's rate, which is what
the written rules count there. The search sums over bins instead of rows, so each feature also has
one value for each bin; for a ramp that is its degree in the bin's median row.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.bins import RAMPS, Bins, Test
from rulelang.learn.encoding import Attribute
from rulelang.learn.thresholds import (
    class_cuts,
    quantile_cuts,
    readable,
    readable_day,
    rounded_cuts,
)
from rulelang.values import show
from rulelang.values.date import day_of
from rulelang.values.spelling import TRUTHS, fold

_EVEN_CUTS = 12
_CLASS_CUTS = 8
_SLACK = 0.01
MOST_VALUES = 60
_FEW_VALUES = 5
_FEW_NUMBERS = 6
_LARGEST_SET = 8
_KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)
# A rule about a blank also fires when the input is merely not given, so it needs strong evidence.
_BLANK_ODDS = 100.0
_DIGIT_ODDS = 3
_FEWEST_BLANKS = 5
SLOPES = {">=": 1, "up": 1, "<": -1, "down": -1}
_MOST_CACHED, _MOST_DENSE = 25_000_000, 1_000_000


class Feature(NamedTuple):
    test: Test
    choices: float
    """The number of like tests on the attribute that this one was chosen from."""
    luck: float = 1.0
    """The factor by which the evidence for this test must be stronger than for a plain one."""
    rate: float = 0.0
    span: int = 0
    """For a ramp, the number of steps from its first knot to its last."""

    @property
    def graded(self) -> bool:
        return self.test.operator in RAMPS

    @property
    def tests_blank(self) -> bool:
        return self.test.operand is None


class Binned:
    """One attribute's features, and a `table` of their values in each of its bins.

    Args:
        attribute: The column.
        sample: Row numbers, drawn in proportion to the rows' weights.
        classes: Each row's class, or None if the tests must serve any target.
    """

    def __init__(self, attribute: Attribute, sample: Column, classes: Column | None) -> None:
        self.attribute, drawn = attribute, attribute.take(sample)
        labels = None if classes is None else classes[sample]
        bins = Bins(attribute, _cuts(drawn, labels))
        self.bins, self.intervals = bins.of_rows, bins.intervals
        sizes = np.bincount(self.bins[sample], minlength=bins.blank + 1)
        self._occupied = np.flatnonzero(sizes[:-1])
        order = np.lexsort((drawn.data, self.bins[sample]))
        medians = drawn.take(order[(sizes.cumsum() - (sizes + 1) // 2).clip(max=len(order) - 1)])
        proposed = [*_single_tests(bins), *_ramps(bins, drawn), *_value_sets(drawn, labels)]
        table = np.array([each.test.degree(medians) for each in proposed]).reshape(-1, len(sizes))
        rates = table[:, :-1] @ sizes[:-1] / max(1, sizes[:-1].sum())
        self.features, rows = [], []
        for feature, row, rate in zip(proposed, table, rates.tolist(), strict=True):
            if not feature.tests_blank and 1e-9 < rate < 1 - 1e-9:
                row[-1] = rate = rounded_rate(rate)
            elif feature.tests_blank and labels is not None and sizes[-1] >= _FEWEST_BLANKS:
                rate = rounded_rate(float(row @ sizes / sizes.sum()))
            else:
                continue
            self.features.append(feature._replace(rate=rate))
            rows.append(row)
        self.table = np.array(rows, "f4").reshape(-1, len(sizes))

    @cached_property
    def opposites(self) -> Column:
        """For each feature, the one that holds just as far as it does not; or else itself."""
        degrees = np.round(1000 * self.table[:, self._occupied]).astype(np.int16)
        by_degrees = {(f.graded, degrees[i].tobytes()): i for i, f in enumerate(self.features)}
        keys = ((f.graded, (1000 - degrees[i]).tobytes()) for i, f in enumerate(self.features))
        return np.array([by_degrees.get(key, index) for index, key in enumerate(keys)])

    def column(self, index: int) -> Column:
        """The feature's value in each row."""
        feature = self.features[index]
        if not feature.graded:
            return self.table[index].take(self.bins)  # type: ignore[no-any-return]
        degrees = feature.test.degree(self.attribute).astype("f4")
        degrees[self.bins == self.table.shape[1] - 1] = feature.rate
        return degrees

    def sign(self, index: int) -> int:
        """The sign that the attribute's direction demands of the feature's weight, or 0."""
        test, direction = self.features[index].test, self.attribute.direction
        if direction and test.operator == "=" and not self.attribute.numeric:
            return direction if TRUTHS[fold(show(test.operand))] else -direction
        return direction * SLOPES.get(test.operator, 0)


def rounded_rate(rate: float) -> float:
    """Round a share to two digits of its distance from 0 or 1."""
    distance = max(min(rate, 1 - rate), 1e-9)
    return round(rate, 1 - math.floor(math.log10(distance)))


def _cuts(attribute: Attribute, classes: Column | None) -> list[float]:
    if not attribute.numeric:
        return []
    numbers = attribute.quantities
    by_class = [] if classes is None else class_cuts(numbers, classes, 1, _CLASS_CUTS)
    # A cut reads better as a round number, so each may pass a few rows to reach one.
    rounded = rounded_cuts(attribute, [*by_class, *quantile_cuts(numbers, _EVEN_CUTS)], _SLACK)
    cuts, ordered = rounded + rounded_cuts(attribute, by_class), np.sort(numbers)
    # Of the cuts that divide the same rows, one is enough.
    return sorted({int(ordered.searchsorted(cut)): cut for cut in cuts}.values())


def _single_tests(bins: Bins) -> Iterator[Feature]:
    values = min(len(bins.values), MOST_VALUES)
    for test in bins.tests(MOST_VALUES):
        if test.operand is None:
            yield from (Feature(each, 1, _BLANK_ODDS) for each in (test, test.opposite()))
        elif isinstance(test.operand, float) and bins.attribute.numeric:
            # A threshold reads worse with each digit after the second, so each must pay for itself.
            digits = len(f"{abs(test.operand):.14e}".partition("e")[0].rstrip("0")) - 1
            if bins.attribute.is_date:
                digits = 2 if day_of(test.operand).day == 1 else 3
            choices = 1 if test.operator == "=" else len(bins.cuts)
            yield Feature(test, choices, _DIGIT_ODDS ** min(max(digits - 2, 0), 3))
        elif values <= 2:
            yield Feature(test, 1)
        else:
            yield from (Feature(each, values) for each in (test, test.opposite()))


def _ramps(bins: Bins, drawn: Attribute) -> Iterator[Feature]:
    """A steady trend would take many thresholds, but one ramp between two quantiles states it."""
    if bins.intervals <= _FEW_NUMBERS:
        return
    numbers = np.sort(drawn.quantities)
    numbers = numbers[~np.isnan(numbers)]
    quantiles = sorted(
        {*numbers[np.round(np.multiply(_KNOTS, len(numbers) - 1)).astype(int)].tolist()}
    )
    if not math.isfinite(2 * (quantiles[-1] - quantiles[0])):
        return
    # Each knot moves a little towards a round number, but never past its neighbour.
    gaps = np.diff(quantiles).tolist()
    slacks = (min(pair) / 8 for pair in zip(gaps[:1] + gaps, gaps + gaps[-1:], strict=False))
    roundest = readable_day if drawn.is_date else readable
    knots = [
        roundest(q - s, q + s) if q - s < q else q for q, s in zip(quantiles, slacks, strict=False)
    ]
    for (first, low), (last, high) in combinations(enumerate(knots), 2):
        # A ramp with no number between its ends would only be a threshold.
        if numbers.searchsorted(low, "right") < numbers.searchsorted(high):
            for ramp in RAMPS:
                yield Feature(bins.of_quantities(ramp, (low, high)), 1, span=last - first)


def _value_sets(attribute: Attribute, classes: Column | None) -> Iterator[Feature]:
    """Tests for several of a category's values at once."""
    if len(values := attribute.values or ()) <= 3:
        return
    named = np.sort(attribute.commonest(MOST_VALUES))
    many = len(named) > _FEW_VALUES
    if many and classes is not None:
        known, width = attribute.known, int(classes.max()) + 1
        cells = attribute.data[known] * width + classes[known]
        counts = np.bincount(cells, minlength=len(values) * width).reshape(-1, width)
        sets = list(dict.fromkeys(_extreme_sets(counts[named])))
    else:
        sets = [] if many else list(combinations(range(len(named)), 2))
    for members in sets:
        test = Test(attribute.name, "in", tuple(values[named[member]] for member in members))
        choices = math.comb(len(named), len(members))
        luck = choices / len(named) if many else 1.0
        yield Feature(test, choices / luck, luck)
        if many or 2 * len(members) < len(named):
            yield Feature(test.opposite(), choices / luck, luck)


def _extreme_sets(counts: Column) -> Iterator[tuple[int, ...]]:
    """For each class, the sets of the values that most favour it, and that most oppose it."""
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    for lift in ((counts - expected) / (counts.sum(axis=1, keepdims=True) + 20)).T:
        for order in (np.argsort(lift, kind="stable"), np.argsort(-lift, kind="stable")):
            for size in range(2, min(len(counts) // 2, _LARGEST_SET) + 1):
                yield tuple(sorted(order[:size].tolist()))


def _membership(bins: Column, count: int) -> Any:
    """A matrix of bins by rows, with a 1 for each row's bin in each attribute."""
    if len(bins) * count <= _MOST_DENSE:
        # Importing SciPy would take longer than learning from a table this small.
        matrix = np.zeros((count, len(bins)), "f4")
        matrix[bins.T, np.arange(len(bins))] = 1
        return matrix
    from scipy import sparse

    starts = np.arange(0, bins.size + 1, bins.shape[1])
    return sparse.csc_matrix((np.ones(bins.size, "f4"), bins.ravel(), starts), (count, len(bins)))


class Features(Sequence[Feature]):
    """The features of several attributes, numbered in one sequence, on some of the rows."""

    def __init__(self, binned: Sequence[Binned], rows: Column, signs: Column | None = None) -> None:
        self.binned, self.rows = binned, rows
        self._all = [feature for each in binned for feature in each.features]
        sizes = [len(each.features) for each in binned]
        self.starts = np.cumsum([0, *sizes]).tolist()
        """The number of each attribute's first feature."""
        self.owners = np.repeat(np.arange(len(binned)), sizes)
        """Each feature's attribute."""
        directed = (each.sign(i) for each in binned for i in range(len(each.features)))
        self.signs = np.array(list(directed)) if signs is None else signs
        """The sign that a rule's weight must have if it has this test, or 0 for either."""
        self.blanks = np.array([each.tests_blank for each in self._all])
        self.graded = np.array([each.graded for each in self._all])
        self.opposites = np.concatenate([each.opposites for each in binned])
        self.opposites += np.repeat(self.starts[:-1], sizes)
        rates = np.array([each.rate for each in self._all]) * ~(self.graded | self.blanks)
        ranks, own = rates.argsort(kind="stable").argsort(), np.arange(len(rates))
        self.plainer = np.where(ranks[self.opposites] < ranks, self.opposites, own).tolist()
        """Of each feature and its opposite, the one to use alone: the rarer, or the rising ramp."""
        self._columns: dict[int, Column] = {}
        self._edges = np.cumsum([0, *(each.table.shape[1] for each in binned)], dtype=np.int32)
        bins = np.array([each.bins[rows] for each in binned], np.int32).T + self._edges[:-1]
        self._membership = _membership(bins, int(self._edges[-1]))

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: int) -> Feature:  # type: ignore[override]
        return self._all[index]

    def locate(self, index: int) -> tuple[Binned, int]:
        """The feature's attribute, and its number within that attribute."""
        owner = int(self.owners[index])
        return self.binned[owner], index - self.starts[owner]

    def column(self, index: int) -> Column:
        """The feature's value in each row. The caller must not change it."""
        if index not in self._columns:
            if len(self._columns) * len(self.rows) > _MOST_CACHED:
                self._columns.clear()
            binned, own = self.locate(index)
            self._columns[index] = binned.column(own)[self.rows]
        return self._columns[index]

    def is_blank(self, indices: Sequence[int]) -> bool:
        """Whether a conjunction tests for blanks. If so, it tests nothing else."""
        return bool(indices and self.blanks[indices[0]])

    def sign(self, indices: Sequence[int]) -> int:
        """The sign that a conjunction's weight must have. No two of its tests disagree on that."""
        return next((int(self.signs[index]) for index in indices if self.signs[index]), 0)

    def rate(self, indices: Sequence[int]) -> float:
        """The rate of a conjunction, whose tests count as independent."""
        return math.prod(self._all[index].rate for index in indices)

    def conjunction(self, indices: Sequence[int]) -> Column:
        product = self.column(indices[0]) if indices else np.ones(len(self.rows), "f4")
        for index in indices[1:]:
            product = product * self.column(index)
        return product

    def associations(self, labels: Column, weights: Column, count: int) -> Column:
        """For each class and feature, how many standard errors the two are from independence."""
        classes = (np.arange(count)[:, None] == labels) * weights
        shares = classes.sum(axis=1, keepdims=True) / weights.sum()
        sums, squares = self.totals(np.vstack([classes - shares * weights, weights], dtype="f4"))
        spreads = (squares[-1] - sums[-1] ** 2 / weights.sum()) * shares * (1 - shares)
        return sums[:-1] / np.sqrt(np.maximum(spreads, 1e-9))  # type: ignore[no-any-return]

    def totals(self, weights: Column) -> tuple[Column, Column]:
        """For each row of `weights`, its products with each feature and with each one's square."""
        by_bin = (self._membership @ weights.T).T
        parts = list(zip(np.split(by_bin, self._edges[1:-1], axis=1), self.binned, strict=True))
        return (
            np.hstack([sums @ each.table.T for sums, each in parts]),
            np.hstack([sums @ np.square(each.table.T) for sums, each in parts]),
        )
