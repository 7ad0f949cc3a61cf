"""Asks z3 for a case, and believes it only once the graph, in floats, agrees."""

import math
import time
from collections.abc import Collection
from fractions import Fraction
from itertools import islice

from rulelang.analysis.cells import dependence
from rulelang.analysis.joint_graph import JointGraph
from rulelang.analysis.solver.terms import Solver, Term, written
from rulelang.analysis.solver.to_smt import SmtTranslation
from rulelang.analysis.space import Point, rounder
from rulelang.analysis.witnesses import Answer, Verdict
from rulelang.backends.trace import Trace
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit, toposort

_ATTEMPTS = 40
_ATTEMPTS_IF_FINITE = 10_000
_ATTEMPTS_AT_TIES = 12
_SECONDS_AT_TIES = 0.3
_LOCAL_SECONDS = 0.2


class LocalProver:
    """Looks at one variable's own rules, with its tests of other variables left free.

    That an `else` leaves no gap is plain here, where the full solver would wander through every
    layer below.
    """

    def __init__(self, joint: JointGraph) -> None:
        self._translation = SmtTranslation(joint, ())
        t, bits = self._translation.terms, self._translation.bits
        pairs = [pair for version in joint.versions for pair in version.opposites()]
        bits |= {u: t.new_bit() for pair in pairs for u in pair if u.kind in (Op.AND, Op.OR)}
        self._free = set(bits)
        self._exclusions = {
            true: t.negated(t.all(bits[true], bits[false]))
            for true, false in pairs
            if true in bits and false in bits
        }

    def refutes(self, goal: Unit, deadline: float) -> bool:
        translation, solver = self._translation, Solver(self._translation.terms)
        solver.add(translation.bit(goal, deadline))
        read = toposort([goal], self._free)
        solver.add(*(self._exclusions[unit] for unit in read if unit in self._exclusions))
        return solver.check(min(deadline - time.monotonic(), _LOCAL_SECONDS)) is False


class Prover:
    """One solver, which keeps what it learns, takes every question in its linear form first."""

    def __init__(self, joint: JointGraph, given: Collection[Unit], effort: int = 0) -> None:
        self._joint, self._effort = joint, effort
        self._translation = SmtTranslation(joint, given)
        self._terms = self._translation.terms
        self._solver = Solver(self._terms, effort)
        self._solver.add(
            *self._translation.domains, self._terms.negated(self._translation.rounding)
        )
        self._told = 0

    def find(self, goal: Unit, deadline: float, at_ties: bool) -> Answer:
        t, solver, term = self._terms, self._solver, self._translation.bit(goal, deadline)
        fresh = self._translation.approximations.within(term.needs & ~self._told)
        solver.add(*(each.fact for each in fresh))
        self._told |= term.needs
        asked = t.new_bit()
        solver.add(t.implies(asked, term))
        possible = solver.check(deadline - time.monotonic(), asked)
        answer = Answer(Verdict.UNTOLD if possible is None else Verdict.PROVED)
        if possible:
            point = self._point(solver, self._joint.leaves_of(goal))
            answer = Answer(Verdict.FOUND, point)
        solver.add(t.negated(asked))
        if possible and not Trace(answer.point)[goal]:
            answer = self._exactly(goal, deadline, False)
        ties = self._translation.ties
        if (
            at_ties
            and answer.verdict is Verdict.PROVED
            and ties
            and ties.intersection(toposort([goal]))
        ):
            probed = self._exactly(goal, time.monotonic() + _SECONDS_AT_TIES, True)
            return probed if probed.verdict is Verdict.FOUND else answer
        return answer

    def _exactly(self, goal: Unit, deadline: float, rounding: bool) -> Answer:
        t, translation = self._terms, self._translation
        term, leaves = translation.bit(goal), self._joint.leaves_of(goal)
        solver = Solver(t, self._effort)
        solver.add(*translation.domains, term)
        solver.add(translation.rounding if rounding else t.negated(translation.rounding))
        for each in translation.approximations.within(term.needs):
            solver.add(each.fact, each.definition)
        # Ruling out a case that was run is sound; ruling out one that floats cannot hold is not.
        sound = True
        tests, direct = dependence([goal], self._joint.axes)
        is_finite = all(self._joint.axes[leaf].choices is not None for leaf in direct)
        attempts = _ATTEMPTS_IF_FINITE if is_finite else _ATTEMPTS
        for _ in range(_ATTEMPTS_AT_TIES if rounding else attempts):
            possible = solver.check(deadline - time.monotonic())
            if not possible:
                return Answer(Verdict.PROVED if possible is False and sound else Verdict.UNTOLD)
            if not Trace(point := self._point(solver, leaves))[goal]:
                self._make_decimal(solver, leaves, deadline)
                point = self._point(solver, leaves)
            if (trace := Trace(point))[goal]:
                return Answer(Verdict.FOUND, point)
            given = [leaf for leaf in direct if point[leaf] == point[leaf]]
            values = {leaf: solver.value(translation.numbers[leaf].value) for leaf in given}
            sound &= all(written(point[leaf]) == value for leaf, value in values.items())
            bits = ((translation.bit(test), trace[test]) for test in tests)
            here = t.all(
                *(self._is(leaf, values.get(leaf)) for leaf in direct),
                *(bit if holds else t.negated(bit) for bit, holds in bits),
            )
            corrections = list(translation.approximations.corrections(term.needs, solver))
            solver.add(t.negated(here), *corrections)
        return Answer(Verdict.UNTOLD)

    def _make_decimal(self, solver: Solver, leaves: list[Unit], deadline: float) -> None:
        """Move the solver's case, one input at a time, from fractions such as 1/3 to decimals."""
        pinned: list[Term] = []
        for leaf in leaves:
            number = self._point(solver, [leaf])[leaf]
            if number != number:
                continue
            if written(number) == solver.value(self._translation.numbers[leaf].value):
                continue
            for candidate in islice(rounder(number), 8):
                pin = self._terms.new_bit()
                solver.add(self._terms.implies(pin, self._is(leaf, written(candidate))))
                if solver.check((deadline - time.monotonic()) / 4, *pinned, pin):
                    pinned.append(pin)
                    break

    def _is(self, leaf: Unit, value: Fraction | None) -> Term:
        t, number = self._terms, self._translation.numbers[leaf]
        if value is None:
            return number.nan
        return t.all(t.negated(number.nan), t.equal(number.value, t.number(value)))

    def _point(self, solver: Solver, leaves: list[Unit]) -> Point:
        numbers = {leaf: self._translation.numbers[leaf] for leaf in leaves}
        return {
            leaf: math.nan if solver.holds(each.nan) else float(solver.value(each.value))
            for leaf, each in numbers.items()
        }
