"""Sets of a table's rows: packed with a bit for each row, or as the rows that a rule covers."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

import numpy as np

from rulelang.base.arrays import Column


class _Covers(Protocol):
    @property
    def rows(self) -> Column: ...


Rule = TypeVar("Rule", bound=_Covers)


def packed(truths: Column) -> Column:
    words = np.zeros(-(-len(truths) // 64), np.uint64)
    words.view(np.uint8)[: -(-len(truths) // 8)] = np.packbits(truths)
    return words


def count(words: Column) -> Column:
    """The rows in each packed set."""
    return np.bitwise_count(words).sum(axis=-1, dtype=np.uint32)


def without_redundant(rules: Iterable[Rule], wanted: Column) -> list[Rule]:
    """Drops, in this order, each rule whose `wanted` rows all have another."""
    rules = list(rules)
    times = np.where(wanted, 0, len(rules) + 1)
    for rule in rules:
        times[rule.rows] += 1
    kept = []
    for rule in rules:
        if times[rule.rows].min() > 1:
            times[rule.rows] -= 1
        else:
            kept.append(rule)
    return kept
