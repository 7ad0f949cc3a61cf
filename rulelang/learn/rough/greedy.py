"""The core, and a reduct found by adding attributes one at a time and pruning."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import Progress, silent
from rulelang.learn.rough.partitions import Partitions, members, ranks, subset_of

_CELLS_AT_ONCE = 1 << 16


def indispensable(partitions: Partitions, progress: Progress = silent) -> int:
    """The attributes that the rest cannot do without. At precision 1 they are the core."""
    found, attributes = 0, members(partitions.everything)
    # If a whole group can be dropped, none of it is needed, which saves many tests.
    size = 1 if len(attributes) <= 64 or partitions.precision < 1 else 32
    groups = [attributes[start : start + size] for start in range(0, len(attributes), size)]
    for done, group in enumerate(groups):
        progress(done / len(groups))
        if not partitions.suffices(partitions.everything & ~subset_of(group)):
            found |= subset_of(
                each
                for each in group
                if size == 1 or not partitions.suffices(partitions.everything & ~(1 << each))
            )
    return found


def greedy_order(partitions: Partitions, start: int, progress: Progress = silent) -> list[int]:
    """Attributes to add to `start` until no labels mix; each leaves the least Gini impurity."""
    order: list[int] = []
    candidates = members(partitions.everything & ~start)
    blocks, rows = ranks(partitions.keys(start)), np.arange(len(partitions.labels))
    while True:
        labels = partitions.labels[rows]
        example = np.empty(len(partitions.labels), labels.dtype)
        example[blocks] = labels
        is_mixed = np.zeros(len(example), bool)
        is_mixed[blocks[example[blocks] != labels]] = True
        mixed = is_mixed[blocks]
        if not mixed.any():
            return order
        blocks, rows, labels = ranks(blocks[mixed]), rows[mixed], labels[mixed]
        progress(1 - len(rows) / len(partitions.labels))
        step = max(1, _CELLS_AT_ONCE // len(rows))
        purities = [
            _purities(
                partitions.codes[candidates[at : at + step]].take(rows, axis=1), blocks, labels
            )
            for at in range(0, len(candidates), step)
        ]
        best = candidates.pop(int(np.concatenate(purities).round(6).argmax()))
        order.append(best)
        blocks = ranks(blocks * partitions.widths[best] + partitions.codes[best, rows])


def _purities(codes: Column, blocks: Column, labels: Column) -> Column:
    """For each row of `codes`, Σ count² / size over the blocks that it would make."""
    width, kinds = int(codes.max()) + 1, int(labels.max()) + 1
    span = (int(blocks.max()) + 1) * width
    keys = codes + blocks * width
    keys += np.arange(len(codes))[:, None] * span
    if span * kinds <= 16 * len(blocks):
        keys += labels * (span * len(codes))
        counts = np.bincount(keys.ravel(), minlength=kinds * len(codes) * span).reshape(kinds, -1)
        shares = (counts * counts).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        return shares.reshape(len(codes), span).sum(axis=1)
    parts = ranks(keys.ravel()).reshape(codes.shape)
    cells = ranks((parts * kinds + labels).ravel()).reshape(codes.shape)
    return (np.bincount(cells.ravel())[cells] / np.bincount(parts.ravel())[parts]).sum(axis=1)


def completed(partitions: Partitions, start: int, order: Iterable[int]) -> int:
    """`start` with attributes added in this order until it suffices, then pruned, last first."""
    subset, added = start, []
    for attribute in order:
        if partitions.suffices(subset):
            break
        if not subset >> attribute & 1:
            subset |= 1 << attribute
            added.append(attribute)
    return pruned(partitions, subset, added[::-1])


def pruned(partitions: Partitions, subset: int, order: Sequence[int]) -> int:
    """The subset after dropping, in turn, each of these attributes that it does not need."""
    before = subset
    for attribute in order:
        if subset >> attribute & 1 and partitions.suffices(subset & ~(1 << attribute)):
            subset &= ~(1 << attribute)
    # Below precision 1, dropping one attribute can free another that was needed before.
    again = partitions.precision < 1 and subset != before
    return pruned(partitions, subset, order) if again else subset
