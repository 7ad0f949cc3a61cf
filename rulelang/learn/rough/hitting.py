"""Reducts at precision 1, as the minimal hitting sets of the discernibility sets.

The hitting sets are listed by Murakami and Uno's MMCS. The discernibility sets are never all
made: each candidate is checked against the table, and the pairs of rows that it fails to separate
give new ones. A candidate that passes is a reduct, as each of its attributes is the only one to
separate some pair; and when a whole listing passes, there is no other reduct.

Here the class is the first attribute, and also the exclusive or of the other two:

>>> import numpy as np
>>> columns = [np.array(each) for each in ([0, 1, 1, 0], [0, 0, 1, 1], [0, 1, 0, 1])]
>>> search = HittingSearch(Partitions(columns, columns[0]), 0, 1000)
>>> sorted(map(members, search.reducts(3)))
[[0], [1, 2]]
"""

from collections.abc import Iterator

from rulelang.learn.progress import Progress, silent
from rulelang.learn.rough.partitions import Partitions, members

_SETS_AT_ONCE = 24
_CHOICES_OF_SET = 12


class OutOfSteps(Exception):
    """A search used up its budget."""


class HittingSearch:
    """Lists reducts. A set of discernibility sets is an int, with bit i for `sets[i]`."""

    def __init__(self, partitions: Partitions, core: int, steps: int) -> None:
        self._partitions = partitions
        self._core = core
        self._steps = steps
        self._step_of_check = min(5 + len(partitions.labels) // 500, 40)
        self._sets: list[int] = []
        self._tidy = 0
        self._hit_by = [0] * len(partitions.widths)
        self._found: set[int] = set()

    def reducts(self, longest: int, progress: Progress = silent) -> Iterator[int]:
        """Every reduct of up to `longest` attributes, once. Raises OutOfSteps."""
        learned = True
        while learned:
            if len(self._sets) > self._tidy:
                self._keep_minimal_sets()
            known = self._tidy = len(self._sets)
            for candidate in self._hitting_sets(longest - self._core.bit_count(), progress):
                if candidate not in self._found and self._passes(candidate):
                    self._found.add(candidate)
                    yield candidate
                elif len(self._sets) > 2 * known + 8 * _SETS_AT_ONCE:
                    break  # Sorted again, the sets make a much smaller tree.
            learned = len(self._sets) > known

    def _passes(self, candidate: int) -> bool:
        self._spend(self._step_of_check)
        if self._partitions.suffices(candidate):
            return True
        for each in _minimal(self._partitions.discernibility_sets(candidate, _SETS_AT_ONCE)):
            self._add(each)
        self._spend(4 * self._step_of_check)
        return False

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise OutOfSteps

    def _add(self, attributes: int) -> None:
        bit = 1 << len(self._sets)
        for attribute in members(attributes):
            self._hit_by[attribute] |= bit
        self._sets.append(attributes)

    def _keep_minimal_sets(self) -> None:
        sets, self._sets, self._hit_by = self._sets, [], [0] * len(self._hit_by)
        for each in sorted(sets, key=int.bit_count):
            not_within = 0
            for attribute in members(self._partitions.everything & ~each):
                not_within |= self._hit_by[attribute]
            if not_within == (1 << len(self._sets)) - 1:
                self._add(each)
        self._spend(len(sets))

    def _hitting_sets(self, room: int, progress: Progress) -> Iterator[int]:
        """Sets that the caller adds take effect at once, so a failed candidate is extended."""
        sets, hit_by = self._sets, self._hit_by
        # The attributes chosen beside the core, those still free, and the share of the tree.
        pending: list[tuple[tuple[int, ...], int, float]] = [((), self._partitions.everything, 1.0)]
        done = 0.0
        while pending and room >= 0:
            chosen, free, share = pending.pop()
            self._spend(1)
            hit = twice = 0
            subset = self._core
            for attribute in chosen:
                twice |= hit & hit_by[attribute]
                hit |= hit_by[attribute]
                subset |= 1 << attribute
            if hit == (1 << len(sets)) - 1:
                progress(done)
                yield subset
            missed = (1 << len(sets)) - 1 & ~hit
            branches = []
            if missed and len(chosen) < room:
                own = [hit_by[attribute] & ~twice for attribute in chosen]
                is_last = len(chosen) + 1 == room
                for attribute in members(self._fewest_choices(missed, free)):
                    free &= ~(1 << attribute)
                    rest = ~hit_by[attribute]
                    if not (is_last and missed & rest) and all(each & rest for each in own):
                        branches.append(((*chosen, attribute), free))
            pending += [(*branch, share / len(branches)) for branch in reversed(branches)]
            done += 0 if branches else share

    def _fewest_choices(self, missed: int, free: int) -> int:
        best = free
        for _ in range(_CHOICES_OF_SET):
            choices = self._sets[(missed & -missed).bit_length() - 1] & free
            if choices.bit_count() < best.bit_count():
                best = choices
            if best.bit_count() < 2 or not (missed := missed & missed - 1):
                break
        return best


def _minimal(sets: list[int]) -> list[int]:
    """The sets that contain no other. They must come in order of size."""
    kept: list[int] = []
    for each in sets:
        if all(other & ~each for other in kept):
            kept.append(each)
    return kept
