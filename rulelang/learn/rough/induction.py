"""Certain rules for the positive region, and probable ones for the boundary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import Progress
from rulelang.learn.rough.cover import Condition, Coverer, Covering, too_many
from rulelang.learn.rough.partitions import BOUNDARY, joint_keys, majorities, ranks
from rulelang.learn.rough.table import DecisionTable
from rulelang.learn.rowsets import without_redundant

MOST_RULES = 10_000
_RECENT_RULES = 100
_FEW_BOUNDARY_SETS = 32
_STRONG_MAJORITY = 0.75
_NATS_TO_SPARE = 3.0


class DecisionRule(NamedTuple):
    conditions: list[Condition]
    counts: Column
    """The rows of each class that meet the conditions."""


def boundary_attributes(table: DecisionTable, reduct: Sequence[int], precision: float) -> list[int]:
    """Attributes beyond the reduct that clearly change the odds in the boundary region.

    A reduct keeps only what is certain, so a column that turns 50% into 95% need not be in it.
    """
    blocks = table.blocks(reduct)
    rows = np.flatnonzero(majorities(blocks, table.target.data, precision) == BOUNDARY)
    blocks, classes = blocks[rows], table.target.data[rows]
    added: list[int] = []
    others = [index for index in range(len(table.attributes)) if index not in reduct]
    while len(rows) and others:
        splits = (
            ranks(joint_keys([blocks, table.codes[each][rows]], len(rows))) for each in others
        )
        lengths = [_code_length(each, classes) for each in splits]
        if min(lengths) + np.log(len(others)) + _NATS_TO_SPARE > _code_length(blocks, classes):
            break
        added.append(others.pop(int(np.argmin(lengths))))
        blocks = ranks(joint_keys([blocks, table.codes[added[-1]][rows]], len(rows)))
    return added


def _code_length(blocks: Column, classes: Column) -> float:
    """The nats that the classes take, given the blocks, by the Krichevsky-Trofimov estimator."""

    def log_rising(start: float, keys: Column) -> float:
        sizes = np.bincount(ranks(keys))
        return float(np.log(start + np.arange(sizes.max())).cumsum()[sizes - 1].sum())

    kinds = int(classes.max()) + 1
    return log_rising(kinds / 2, blocks) - log_rising(0.5, blocks * kinds + classes)


def induce(
    table: DecisionTable, attributes: Sequence[int], precision: float, progress: Progress
) -> list[DecisionRule]:
    """A cover of every row, the rules with most support first."""
    classes, kinds = table.target.data, len(table.target.values or ())
    blocks = table.blocks(attributes)
    labels = majorities(blocks, classes, precision)
    coverer, covered = Coverer(table, attributes, blocks), np.zeros(table.rows, bool)
    done = [0]

    def watched(coverings: Iterator[Covering]) -> Iterator[Covering]:
        for each in coverings:
            done.append(done[-1] + int(np.sum(~covered[each.rows])))
            covered[each.rows] = True
            progress(done[-1] / table.rows)
            yield each

    rules: list[Covering] = []
    for label in range(kinds):
        wanted = labels == label
        found = _capped(
            watched(coverer.cover(wanted, classes == label, precision, False)), wanted, len(rules)
        )
        found.sort(key=lambda each: (len(each.rows), -len(each.conditions)))
        rules += reversed(without_redundant(found, wanted))
    covered[:] = False
    for rule in rules:
        covered[rule.rows] = True
    for wanted in _boundary_groups(blocks, classes, kinds, (labels == BOUNDARY) & ~covered):
        rules += _capped(watched(coverer.cover(wanted, wanted, 1.0, True)), wanted, len(rules))
    counted = (
        DecisionRule(each.conditions, np.bincount(classes[each.rows], minlength=kinds))
        for each in rules
    )
    return sorted(counted, key=lambda rule: -rule.counts.max())


def _capped(coverings: Iterator[Covering], wanted: Column, earlier: int) -> list[Covering]:
    """The rules as a list. Raises as soon as their recent coverage shows that they are too many."""
    rules, uncovered, left = [], wanted.copy(), [int(wanted.sum())]
    for rule in coverings:
        rules.append(rule)
        left.append(left[-1] - int(uncovered[rule.rows].sum()))
        uncovered[rule.rows] = False
        to_come = 0.0
        if len(rules) >= _RECENT_RULES:
            to_come = left[-1] * _RECENT_RULES / (left[-1 - _RECENT_RULES] - left[-1])
        if earlier + len(rules) + to_come > MOST_RULES:
            raise too_many(f"more than {MOST_RULES:,} rules")
    return rules


def _boundary_groups(
    blocks: Column, classes: Column, kinds: int, boundary: Column
) -> Iterator[Column]:
    """The groups of boundary rows that may share a rule.

    Elementary sets with the same shares of the classes are a group. When the sets are many, so are
    all those with the same commonest class, apart from whether it is a strong majority.
    """
    if not boundary.any():
        return
    sets, classes = ranks(blocks[boundary]), classes[boundary]
    sizes = np.bincount(sets)
    if len(sizes) <= _FEW_BOUNDARY_SETS:
        counts = np.bincount(sets * kinds + classes, minlength=len(sizes) * kinds).reshape(
            -1, kinds
        )
        groups = np.unique(counts / sizes[:, None], axis=0, return_inverse=True)[1].ravel()[sets]
    else:
        is_strong = majorities(sets, classes, _STRONG_MAJORITY) != BOUNDARY
        groups = 2 * majorities(sets, classes, 0.0) + is_strong
    for group in np.unique(groups):
        wanted = np.zeros(len(blocks), bool)
        wanted[boundary] = groups == group
        yield wanted
