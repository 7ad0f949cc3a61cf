"""The tests that the default learner may use, and their values on the rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.encoding import Attribute
from rulelang.learn.thresholds import class_cuts, quantile_cuts, readable
from rulelang.learn.writing import Test

_EVEN_CUTS = 12
_CLASS_CUTS = 8
_MOST_VALUES = 60
_FEW_VALUES = 5
_LARGEST_SET = 8
_RAMPS = ((0.02, 0.98), (0.02, 0.5), (0.5, 0.98))


class Word(NamedTuple):
    """A test. `bins` says where it holds, unless it is graded; `choices` is how many it rivals."""

    test: Test
    attribute: int
    bins: Column | None
    choices: float
    rate: float = 0.0
    sets: float = 1.0
    """The rival sets for each value, where a category has many."""


class Vocabulary:
    """Each attribute's rows fall in bins, of which the last is for an empty cell."""

    def __init__(self, attributes: Sequence[Attribute], classes: Column) -> None:
        from scipy import sparse

        self.attributes = attributes
        self.rows = len(classes)
        self.words: list[Word] = []
        self.known = [each.known for each in attributes]
        self._bins: list[Column] = []
        self._tables: list[Column] = []
        self._opposite: dict[int, int] = {}
        self.rarer: dict[int, int] = {}
        """For a word that mostly holds, its opposite, which alone makes the plainer rule."""
        blocks, ramps = [], []
        for index, attribute in enumerate(attributes):
            bins, count, words = (_numeric if attribute.numeric else _categorical)(
                attribute, index, classes
            )
            bins = np.where(self.known[index], bins, count).astype(np.uint8)
            shares = np.bincount(bins, minlength=count + 1)[:count] / max(1, attribute.known.sum())
            first = len(self.words)
            for word in words:
                assert word.bins is not None
                if 0 < (rate := float(shares @ word.bins)) < 1 - 1e-12:
                    self.words.append(word._replace(rate=rounded_rate(rate)))
                    self._tables.append(np.append(word.bins, self.words[-1].rate).astype("f4"))
            self._pair_opposites(first, shares > 0)
            blocks.append(np.array(self._tables[first:], "f4").reshape(-1, count + 1))
            self._bins.append(bins)
            ramps += _ramps(attribute, index) if attribute.numeric else []
        self.crisp = len(self.words)
        """The graded words follow this many crisp ones."""
        self.graded = np.empty((len(ramps), self.rows), "f4")
        for row, word in zip(self.graded, ramps, strict=True):
            known = self.known[word.attribute]
            row[:] = word.test.degree(attributes[word.attribute])
            self.words.append(word._replace(rate=rounded_rate(float(row[known].mean()))))
            row[~known] = self.words[-1].rate
        self.attribute_of = np.array([word.attribute for word in self.words], np.intp)
        self.description = np.log([len(attributes) * word.choices for word in self.words])
        """The nats that it takes to name each word."""
        self.picking = np.log([word.sets for word in self.words])
        """Of those, the nats that pick a set's further members: chance offers many such sets."""
        if self.crisp:
            self._words_of_bins = sparse.block_diag(blocks, "csr", "f4")
            starts = np.cumsum([0, *(block.shape[1] for block in blocks)], dtype=np.int32)
            cells = (np.array(self._bins).T + starts[:-1]).ravel()
            ends = np.arange(0, len(cells) + 1, len(blocks))
            self._rows_of_bins = sparse.csc_matrix(
                (np.ones(len(cells), "f4"), cells, ends), (starts[-1], self.rows)
            )

    def _pair_opposites(self, first: int, occupied: Column) -> None:
        holds = {i: self._tables[i][:-1][occupied] > 0 for i in range(first, len(self.words))}
        by_bins = {each.tobytes(): word for word, each in holds.items()}
        for word, each in holds.items():
            if (opposite := by_bins.get((~each).tobytes())) is not None:
                self._opposite[word] = opposite
                if self.words[word].rate > 0.5:
                    self.rarer[word] = opposite

    def negation(self, word: int) -> Word | None:
        """The word that holds as far as this one does not, if there is one."""
        if word < self.crisp:
            return self.words[self._opposite[word]] if word in self._opposite else None
        up = self.words[word]
        return up._replace(test=up.test._replace(operator="down"), rate=round(1 - up.rate, 12))

    def column(self, word: int) -> Column:
        """The word's degree in each row: its rate, where the cell is empty."""
        if word >= self.crisp:
            return self.graded[word - self.crisp]  # type: ignore[no-any-return]
        return self._tables[word].take(self._bins[self.words[word].attribute])

    def conjunction(self, words: Sequence[int]) -> Column:
        product = np.ones(self.rows, "f4")
        for word in words:
            product *= self.column(word)
        return product

    def totals(self, weights: Column) -> Column:
        """For each row of weights, its total over the rows where each crisp word holds."""
        return (self._words_of_bins @ (self._rows_of_bins @ weights.T)).T  # type: ignore[no-any-return]


def rounded_rate(rate: float) -> float:
    """To two places, or to two digits of its distance from 0 or 1."""
    distance = max(min(rate, 1 - rate), 1e-9)
    return round(rate, 1 - math.floor(math.log10(distance)))


def _numeric(attribute: Attribute, index: int, classes: Column) -> tuple[Column, int, list[Word]]:
    numbers, name = attribute.data, attribute.name
    cuts = {*class_cuts(numbers, classes, 1, _CLASS_CUTS), *quantile_cuts(numbers, _EVEN_CUTS)}
    ordered, bins = sorted(cuts), np.arange(len(cuts) + 1)
    words = [
        Word(Test(name, operator, cut), index, (bins > i) == (operator == ">="), len(cuts))
        for i, cut in enumerate(ordered)
        for operator in (">=", "<")
    ]
    return np.searchsorted(ordered, numbers, "right"), len(bins), words


def _ramps(attribute: Attribute, index: int) -> list[Word]:
    """A steady trend would take many thresholds; a rising set says it in one test."""
    numbers = attribute.data[attribute.known]
    if len(np.unique(numbers[:10_000])) <= 3:
        return []
    found: dict[tuple[float, float], Word] = {}
    for shares in _RAMPS:
        low, high = map(float, np.quantile(numbers, shares, method="nearest"))
        slack = high / 20 - low / 20
        if low - slack < low and math.isfinite(20 * slack):
            ends = readable(low - slack, low + slack), readable(high - slack, high + slack)
            found[ends] = Word(Test(attribute.name, "up", ends), index, None, 2 if found else 1)
    return list(found.values())


def _categorical(
    attribute: Attribute, index: int, classes: Column
) -> tuple[Column, int, list[Word]]:
    """The rarest values of a column with very many share one bin, which no test names."""
    values, known, width = attribute.values or (), attribute.known, int(classes.max()) + 1
    cells = attribute.data[known] * width + classes[known]
    counts = np.bincount(cells, minlength=len(values) * width).reshape(-1, width)
    named = np.sort(attribute.commonest(_MOST_VALUES))
    bin_of = np.full(len(values), len(named))
    bin_of[named] = np.arange(len(named))
    bins, words = np.arange(len(named) + 1), []
    for members in dict.fromkeys(_sets(counts[named])):
        inside, choices = np.isin(bins, members), math.comb(len(named), len(members))
        listed = tuple(values[named[member]] for member in members)
        if len(members) > 1:
            many = len(named) > _FEW_VALUES
            word = Word(Test(attribute.name, "in", listed), index, inside, choices)
            words.append(word := word._replace(sets=choices / len(named) if many else 1.0))
            if 2 * len(members) < len(named) or many:
                words.append(
                    word._replace(test=word.test._replace(operator="not in"), bins=~inside)
                )
        elif len(named) > 2:
            words.append(Word(Test(attribute.name, "=", listed[0]), index, inside, choices))
            words.append(Word(Test(attribute.name, "!=", listed[0]), index, ~inside, choices))
        else:
            words.append(Word(Test(attribute.name, "=", listed[0]), index, inside, 1))
    return bin_of[attribute.data], len(bins), words


def _sets(counts: Column) -> Iterator[tuple[int, ...]]:
    """Each value; all pairs of a few; and of many, those that most favour or oppose a class."""
    count = len(counts)
    yield from combinations(range(count), 1)
    if count <= _FEW_VALUES:
        yield from combinations(range(count), 2) if count > 3 else ()
        return
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    for lift in ((counts - expected) / (counts.sum(axis=1, keepdims=True) + 20)).T:
        for order in (np.argsort(lift, kind="stable"), np.argsort(-lift, kind="stable")):
            for size in range(2, min(count // 2, _LARGEST_SET) + 1):
                yield tuple(sorted(order[:size].tolist()))
