"""Answers "can this bit be set?" with a case that was run, a proof, or "could not tell".

The cheapest method goes first. Seeded samples find most cases that exist. One case from each cell
between the thresholds settles a decision table. The solver takes the rest. A case that is found is
then moved toward usual and round values for as long as it still sets the bit, so that a gap between
`age < 18` and `age > 18` is shown as `age = 18`, with every other input as usual.
"""

import math
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import cached_property
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rulelang.analysis.cells import every_case
from rulelang.analysis.joint_graph import JointGraph
from rulelang.analysis.samples import Samples, first_cases
from rulelang.analysis.space import Axis, Point, Witness, rounder
from rulelang.backends.evaluator import size_and_work
from rulelang.backends.trace import Trace
from rulelang.base.arrays import Column
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit, by_id, toposort
from rulelang.values import show

if TYPE_CHECKING:
    from rulelang.analysis.solver.proving import LocalProver, Prover

_LARGE = 2000
# Polishing is bounded by work and not by time, so that a witness does not depend on the load.
_POLISH_STEPS = 200_000
_POLISH_EFFORT = 200_000
_POLISH_QUESTIONS = 24
_MOST_CHOICES = 64
_FIRST_SLICE = 0.03
_FEW_INPUTS = 12
_ROUND = [0.0, *(first * 10.0**zeros for first in (-5, -2, -1, 1, 2, 5) for zeros in range(16))]
_FEW_CELLS, _MOST_CELLS = 1 << 16, 1 << 21


class Verdict(StrEnum):
    PROVED = "proved"
    FOUND = "found"
    UNTOLD = "could not tell"


class Answer(NamedTuple):
    verdict: Verdict
    point: Point = {}  # noqa: RUF012


class Budget:
    """The time for reasoning, which starts once the first graph to reason about is built."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    @cached_property
    def deadline(self) -> float:
        return time.monotonic() + self.seconds

    @property
    def is_spent(self) -> bool:
        return "deadline" in vars(self) and time.monotonic() >= self.deadline


class WitnessFinder:
    """All questions share the budget, and the solver may spend a quarter of it on one."""

    def __init__(self, joint: JointGraph, budget: Budget, seed: int = 0) -> None:
        self.joint = joint
        self.samples = Samples(joint, seed)
        self._deadline, self._share = budget.deadline, budget.seconds / 4
        self._sampled: dict[Unit, Point | None] = {}
        self._refuted: set[tuple[Unit, bool]] = set()
        self._solutions: list[Point] = []
        self._provers: dict[bool, Prover] = {}
        self._has_lost_solver = False

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def _prover(self, complete: bool) -> "Prover":
        """Where no input can be missing, "false" is "not true", which makes proofs far shorter."""
        if complete not in self._provers:
            from rulelang.analysis.solver.proving import Prover

            self._provers[complete] = Prover(
                self.joint, set(self.joint.required if complete else ())
            )
        return self._provers[complete]

    @cached_property
    def _local(self) -> "LocalProver":
        from rulelang.analysis.solver.proving import LocalProver

        return LocalProver(self.joint)

    @cached_property
    def _polisher(self) -> "Prover":
        from rulelang.analysis.solver.proving import Prover

        return Prover(self.joint, (), _POLISH_EFFORT)

    def prepare(self, goals: Sequence[Unit]) -> None:
        """Try the samples on many goals at once, which is far quicker than one by one."""
        new = [
            g for g in dict.fromkeys(goals) if g not in self._sampled and g.kind is not Op.CONSTANT
        ]
        if new and not self.out_of_time:
            self._sampled |= zip(new, self.samples.first(new, self._deadline), strict=True)

    def find(self, goal: Unit, at_ties: bool = False, complete: bool = False) -> Answer:
        """With `at_ties`, a proof over the reals is followed by runs where rounding could tell.

        With `complete`, a proof need only cover the cases that give every required input.
        """
        if len(self.joint.axes) <= _FEW_INPUTS:
            self.exhaust([goal], complete, _FEW_CELLS)
        # Where the solver answers at all, it mostly does so before many cells could be run.
        is_large = len(self.joint.graph.units) > _LARGE
        seconds = min(3 * _FIRST_SLICE, self._share) if is_large else self._share
        answer = self._within(seconds, goal, at_ties, complete)
        if answer.verdict is not Verdict.UNTOLD:
            return answer
        self.exhaust([goal], complete)
        return self._within(self._share * is_large, goal, at_ties, complete)

    def verdicts(self, goals: Iterable[Unit], complete: bool) -> dict[Unit, Verdict]:
        """In rounds of growing patience, so that a hard question does not starve the easy ones."""
        verdicts = dict.fromkeys(sorted(goals, key=by_id), Verdict.UNTOLD)
        waiting, seconds = list(verdicts), _FIRST_SLICE
        self._try_solutions(waiting)
        self.exhaust(waiting, complete)
        while waiting:
            seconds = min(seconds, self._share)
            for goal in waiting:
                verdicts[goal] = self._within(seconds, goal, False, complete).verdict
            if seconds == self._share or self.out_of_time:
                break
            waiting = [goal for goal in waiting if verdicts[goal] is Verdict.UNTOLD]
            seconds *= 8
        return verdicts

    def exhaust(self, goals: Sequence[Unit], complete: bool, most: int = _MOST_CELLS) -> None:
        """Settle the open goals by running every case that differs, if those are few enough."""
        goals = [goal for goal in self._open(goals) if (goal, complete) not in self._refuted]
        given = set(self.joint.required if complete else ())
        if not goals or self.out_of_time:
            return
        columns = cases = every_case(self.joint.axes, goals, given, most)
        if not cases:
            formulas = {unit: Axis("", None) for unit in toposort(goals) if unit.kind is Op.FINITE}
            columns = every_case(self.joint.axes | formulas, goals, given, most)
        if not columns:
            return
        deadline = min(self._deadline, time.monotonic() + 2 * self._share)
        found = first_cases(goals, columns, len(next(iter(columns.values()))), deadline)
        points = dict(zip(goals, found, strict=True))
        self._sampled |= points if cases else {}
        if time.monotonic() <= deadline:
            self._refuted |= {(goal, complete) for goal in goals if points[goal] is None}

    def _try_solutions(self, goals: Sequence[Unit]) -> None:
        """The rare cases that the solver found for earlier questions often answer later ones."""
        if self._solutions and (goals := self._open(goals)) and not self.out_of_time:
            columns: dict[Unit, Column] = {
                leaf: np.array([point.get(leaf, usual) for point in self._solutions])
                for leaf, usual in self.joint.usual.items()
            }
            found = first_cases(goals, columns, len(self._solutions), self._deadline)
            self._sampled |= zip(goals, found, strict=True)

    def _open(self, goals: Sequence[Unit]) -> list[Unit]:
        return [g for g in goals if g.kind is not Op.CONSTANT and self._sampled.get(g) is None]

    def _within(self, seconds: float, goal: Unit, at_ties: bool, complete: bool) -> Answer:
        if goal.kind is Op.CONSTANT:
            return Answer(Verdict.FOUND if goal.payload else Verdict.PROVED)
        if (point := self._sampled.get(goal)) is not None:
            return Answer(Verdict.FOUND, point)
        if (goal, complete) in self._refuted:
            return Answer(Verdict.PROVED)
        if self.out_of_time or not seconds:
            return Answer(Verdict.UNTOLD)
        answer = Answer(Verdict.UNTOLD)
        with self._solving() as is_usable:
            is_large = len(self.joint.graph.units) > _LARGE
            if is_usable and is_large and self._local.refutes(goal, self._deadline):
                return Answer(Verdict.PROVED)
            if is_usable:
                # Time is left for the samples of later questions, which settle most of them.
                now = time.monotonic()
                deadline = now + min(seconds, (self._deadline - now) / 2)
                answer = self._prover(complete).find(goal, deadline, at_ties)
        if any(abs(x) > 1e100 for x in answer.point.values()):
            # The solver likes the ends of a range, where an overflow would pass for the finding.
            answer = Answer(answer.verdict, self._plausible(goal, answer.point))
        self._solutions += [answer.point] * (answer.verdict is Verdict.FOUND)
        return answer

    @contextmanager
    def _solving(self) -> Iterator[bool]:
        """Whether the solver may be used. Once it has run out of memory or hung, it is not."""
        from z3 import Z3Exception

        try:
            yield not self._has_lost_solver
        except TimeoutError:
            pass
        except Z3Exception:
            self._has_lost_solver = True

    def largest(self, size: Unit, start: Point) -> tuple[float, Point]:
        deadline = min(self._deadline, time.monotonic() + self._share)
        return self.samples.largest(size, [start] if start else [], deadline)

    def polished(self, goal: Unit, point: Point, *shown: Unit) -> Point:
        """A case that also sets the bit, in round numbers, with the inputs that `shown` read."""
        axes, units = self.joint.axes, toposort([goal])
        point = self.samples.nearest_usual(goal, point)
        if (better := self._plausible(goal, point)) is not point:
            point = self.samples.nearest_usual(goal, better)
        point = {leaf: point.get(leaf, math.nan) for leaf in self.joint.leaves_of(goal, *shown)}
        trace, steps = Trace(point), 0
        trace.evaluate(units)
        for leaf in list(point) * 2:
            axis, reached = axes[leaf], _downstream(leaf, units)
            for value in _plainer(axis, point[leaf], self.joint.usual[leaf]):
                if steps > _POLISH_STEPS:
                    return point
                if math.isfinite(value) and axis.low <= value == axis.on_grid(value) <= axis.high:
                    steps += size_and_work(reached)[1]
                    trial = Trace(trace)
                    for unit in reached:
                        del trial[unit]
                    trial[leaf] = value
                    trial.evaluate(reached)
                    if trial[goal]:
                        trace, point[leaf] = trial, value
                        break
        return point

    def _plausible(self, goal: Unit, point: Point) -> Point:
        """Each number and date is brought into the first of its `_sizes` that has such a case."""
        questions = 0
        for leaf in self.joint.leaves_of(goal):
            for low, high in _sizes(self.joint.axes[leaf], self.joint.usual[leaf]):
                nicer = goal & ~(leaf < low) & ~(leaf > high)
                now = point.get(leaf, math.nan)
                if not (now < low or now > high):
                    goal = nicer
                    break
                if (questions := questions + 1) > _POLISH_QUESTIONS or self.out_of_time:
                    return point
                found: Point = {}
                with self._solving() as is_usable:
                    if is_usable:
                        found = self._polisher.find(nicer, self._deadline, False).point
                if found:
                    goal, point = nicer, found
                    break
        return point


def _plainer(axis: Axis, now: float, usual: float) -> Iterable[float]:
    """What an input had better be: usual, or at least given, and rounder or earlier in its list."""
    if now == usual:
        return ()
    if axis.choices is not None:
        return [usual, *islice(takewhile(lambda code: code != now, axis.choices), _MOST_CHOICES)]
    if now != now:
        return usual, axis.low, axis.high
    if axis.is_date:
        return (usual + days for days in _round_numbers(0.0, now - usual))
    return [usual, *_round_numbers(usual, now), *rounder(now)]


def _round_numbers(start: float, end: float) -> list[float]:
    """Those from `start` toward `end` among 0, and 1, 2 and 5 times a power of ten.

    >>> _round_numbers(10.0, -3.0)
    [10.0, 5.0, 2.0, 1.0, 0.0, -1.0, -2.0]
    """
    between = (x for x in _ROUND if start <= x <= end or end <= x <= start)
    return sorted(between, reverse=end < start)


def _sizes(axis: Axis, usual: float) -> list[tuple[float, float]]:
    """Ever wider ranges for an input that has none of its own. An amount is rather not below 0."""
    if axis.is_date:
        return [(usual - 365 * years, usual + 365 * years) for years in (2, 30, 120)]
    if axis.choices is not None or axis.high < math.inf:
        return []
    size = abs(usual) or 1.0
    positive = [(size / 30, size * 30), (size / 1e4, size * 1e6), (0.0, size * 1e12)]
    return positive * (usual > 0) + [(-size * times, size * times) for times in (30, 1e6, 1e12)]


def _downstream(leaf: Unit, units: Sequence[Unit]) -> list[Unit]:
    reached = {leaf: None}
    for unit in units:
        if not reached.keys().isdisjoint(unit.operands):
            reached[unit] = None
    return list(reached)[1:]


def command(file: str, witness: Witness, *options: str) -> str:
    """The command that runs a case, quoted for a POSIX shell."""
    facts: list[str] = []
    for name, value in witness.items():
        facts += ["--set"] * (not facts or name.startswith("-")) + [f"{name}={show(value)}"]
    return shlex.join(["rulelang", "run", "-" if file == "<stdin>" else file, *facts, *options])
