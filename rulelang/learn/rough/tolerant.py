"""Reducts below precision 1.

Dropping an attribute can then enlarge the positive region, so hitting sets do not apply, and that
no single attribute can go proves nothing. Subsets are tried in order of size instead.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

from rulelang.learn.progress import Progress
from rulelang.learn.rough.hitting import OutOfSteps
from rulelang.learn.rough.partitions import Partitions, members, reaches, subset_of

# Trying a subset takes about as long as this many rows, besides its own.
_ROWS_OF_OVERHEAD = 1_500
_SKIPS_PER_TRIAL = 16


class LevelSearch:
    def __init__(self, partitions: Partitions, rows_to_visit: int, progress: Progress) -> None:
        self._partitions = partitions
        self._progress = progress
        self._budget = rows_to_visit / (len(partitions.labels) + _ROWS_OF_OVERHEAD)
        self._spent = 0.0

    def reducts(self, within: int, wanted: Callable[[int], bool] = lambda _: True) -> Iterator[int]:
        """The reducts inside `within`, shortest first. Raises OutOfSteps.

        Subsets that are not `wanted` are skipped, so none of their supersets may be wanted.
        """
        needed = subset_of(each for each in members(within) if self._hopeless(within ^ 1 << each))
        optional = [1 << each for each in members(within & ~needed)]
        found: list[int] = []
        for size in range(len(optional) + 1):
            any_left = False
            for extra in combinations(optional, size):
                subset = needed + sum(extra)
                self._spend((1 + len(found) / 32) / _SKIPS_PER_TRIAL)
                if not wanted(subset) or any(not each & ~subset for each in found):
                    continue
                self._spend(1)
                if self._partitions.suffices(subset):
                    found.append(subset)
                    yield subset
                else:
                    any_left = True
            if not any_left:
                return

    def _hopeless(self, subset: int) -> bool:
        """Whether no subset can suffice, as even the blocks' commonest classes are too few."""
        partitions = self._partitions
        right = int(partitions.tally(subset).tops.sum())
        return not reaches(right, partitions.positive, partitions.precision)

    def _spend(self, trials: float) -> None:
        self._spent += trials
        if self._spent > self._budget:
            raise OutOfSteps
        if trials == 1:
            self._progress(self._spent / self._budget)
