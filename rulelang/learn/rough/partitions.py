"""Groups rows that look alike, by sorting whole-number keys. Nothing compares all pairs of rows.

The first attribute decides the class here, and the second does not:

>>> partitions = Partitions([np.array([0, 0, 1]), np.array([0, 1, 1])], np.array([0, 0, 1]))
>>> partitions.suffices(subset_of([0])), partitions.suffices(subset_of([1]))
(True, False)
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column

BOUNDARY = -1
_KEY_BITS = 63
_SLACK = 1e-9


class Tally(NamedTuple):
    """For each elementary set, its rows and the rows of its commonest class."""

    sizes: Column
    tops: Column


def reaches(part: Column | int, whole: Column | int, precision: float) -> Column:
    """Whether the degree of membership `part / whole` is at least `precision`."""
    return np.asarray(part >= precision * whole - _SLACK)


def members(subset: int) -> list[int]:
    """The attributes in a set, which is an int with bit i for attribute i."""
    found = []
    while subset:
        found.append((subset & -subset).bit_length() - 1)
        subset &= subset - 1
    return found


def subset_of(attributes: Iterable[int]) -> int:
    return sum(1 << attribute for attribute in attributes)


def ranks(keys: Column) -> Column:
    """The same grouping, numbered from 0 in the order of the keys."""
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    used = np.zeros(int(keys.max()) + 1, bool)
    used[keys] = True
    return (np.cumsum(used) - 1)[keys]


def joint_keys(columns: Iterable[Column], rows: int, bits: int = _KEY_BITS) -> Column:
    """Numbers below 2^bits that are equal for two rows exactly when all their codes are."""
    keys, span = np.zeros(rows, np.int64), 1
    for codes in columns:
        width = int(codes.max()) + 1
        if span * width >> bits:
            keys = ranks(keys)
            span = int(keys.max()) + 1
        keys *= width
        keys += codes
        span *= width
    return keys


def starts_of(ordered: Column) -> Column:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))


def majorities(blocks: Column, classes: Column, precision: float) -> Column:
    """For each row, its block's commonest class, or BOUNDARY if that is short of `precision`."""
    width = int(classes.max()) + 1
    cells, counts = np.unique(blocks * width + classes, return_counts=True)
    starts = starts_of(cells // width)
    # Each count is packed with its class, so that the first class wins a tie.
    tops, complement = np.divmod(
        np.maximum.reduceat(counts * width + ~cells % width, starts), width
    )
    enough = reaches(tops, np.add.reduceat(counts, starts), precision)
    return np.where(enough, width - 1 - complement, BOUNDARY)[blocks]  # type: ignore[no-any-return]


def clashes(keys: Column, labels: Column) -> tuple[Column, Column]:
    """Pairs of rows with one key and two labels: fewer than the rows, some for each such key."""
    order = np.argsort(keys, kind="stable")
    keys, labels = keys[order], labels[order]
    at = np.flatnonzero((keys[1:] == keys[:-1]) & (labels[1:] != labels[:-1]))
    return order[at], order[at + 1]


def spread(count: int, most: int) -> Column:
    """Up to `most` positions, evenly over `count`."""
    return np.arange(min(count, most)) * count // min(count, most)


class Partitions:
    """Answers, for any set of attributes, whether it decides as well as all of them do.

    It keeps one copy of each distinct row. A row's label is its class, or one more label for the
    whole boundary region: a set keeps the positive region exactly when it tells all labels apart.
    """

    def __init__(self, columns: Sequence[Column], classes: Column, precision: float = 1.0) -> None:
        self.precision = precision
        self.rows = len(classes)
        self.everything = (1 << len(columns)) - 1
        self._label_bits = (int(classes.max()) + 1).bit_length()
        blocks = ranks(joint_keys(columns, self.rows))
        copies = ranks(blocks << self._label_bits | classes)
        kept = np.empty(int(copies.max()) + 1, np.intp)
        kept[copies] = np.arange(self.rows)
        self.weights = np.bincount(copies)
        self.classes = classes[kept]
        self.labels = majorities(blocks, classes, precision)[kept] + 1
        self.codes = np.array([each[kept] for each in columns]).reshape(len(columns), len(kept))
        self.widths = [int(each.max()) + 1 for each in self.codes]
        self.positive = int(self.weights[self.labels > 0].sum())

    @cached_property
    def _packed(self) -> tuple[Column, list[int]] | None:
        """Each row as one word, if it fits, and each attribute's bits: a key is then one mask."""
        sizes = [(width - 1).bit_length() for width in self.widths]
        if sum(sizes) + self._label_bits > _KEY_BITS:
            return None
        words, fields, shift = np.zeros(len(self.labels), np.int64), [], self._label_bits
        for codes, size in zip(self.codes, sizes, strict=True):
            words |= codes.astype(np.int64) << shift
            fields.append((1 << size) - 1 << shift)
            shift += size
        return words, fields

    def keys(self, subset: int) -> Column:
        """Equal for rows that these attributes cannot tell apart, with room below for a label."""
        if self._packed:
            words, fields = self._packed
            return words & sum(fields[each] for each in members(subset))
        columns = (self.codes[each] for each in members(subset))
        bits = _KEY_BITS - self._label_bits
        return joint_keys(columns, len(self.labels), bits) << self._label_bits

    def tally(self, subset: int) -> Tally:
        keys = self.keys(subset) | self.classes
        order = np.argsort(keys)
        keys = keys[order]
        cells = starts_of(keys)
        counts = np.add.reduceat(self.weights[order], cells)
        starts = starts_of(keys[cells] >> self._label_bits)
        return Tally(np.add.reduceat(counts, starts), np.maximum.reduceat(counts, starts))

    def suffices(self, subset: int) -> bool:
        """Whether its positive region is as large as that of all the attributes."""
        if self.precision < 1:
            sizes, tops = self.tally(subset)
            return int(sizes @ reaches(tops, sizes, self.precision)) >= self.positive
        keys = self.keys(subset) | self.labels
        keys.sort()
        # Look for neighbours that differ only in the label. Equal keys wrap to a huge number.
        gaps = ((keys[1:] ^ keys[:-1]) - 1).view(np.uint64)
        return not len(gaps) or int(gaps.min()) >= (1 << self._label_bits) - 1

    def discernibility_sets(self, subset: int, most: int) -> list[int]:
        """For up to `most` pairs of rows that `subset` cannot separate, the attributes that do."""
        one, other = clashes(self.keys(subset), self.labels)
        if not len(one):
            return []
        chosen = spread(len(one), 16 * most)
        differs = self.codes[:, one[chosen]] != self.codes[:, other[chosen]]
        smallest = np.argsort(differs.sum(axis=0), kind="stable")[:most]
        packed = np.packbits(differs.T[smallest], axis=1, bitorder="little")
        return [int.from_bytes(each.tobytes(), "little") for each in packed]
