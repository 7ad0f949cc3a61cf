"""What is not linear, as functions that the solver knows a few true facts about.

The facts allow more than the real function does, so "impossible" is a proof. When a case that the
solver offers does not survive being run, it is told the exact definition, or for a curve its
values at more points (incremental linearisation).
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from rulelang.analysis.solver.terms import Solver, Term, Terms
from rulelang.base import arithmetic
from rulelang.ir.operations import Op

Curve: TypeAlias = tuple[Callable[[float], float], Callable[[float], float]]
"""A rising function, and its inverse."""
_RISING: dict[str, Curve] = {
    Op.EXP: (arithmetic.exp, arithmetic.log),
    Op.LOG: (arithmetic.log, arithmetic.exp),
}
_LAST_DIGITS = 1e-13
_BESIDE = 1e-9
UNDERFLOW = -745.1332191019412
"""At and below this, `exp` is 0 in floats: so a far tail of a Gaussian set is a real gap."""


class Approximation(NamedTuple):
    curve: Curve | None
    result: Term
    arguments: tuple[Term, ...]
    fact: Term
    definition: Term


def _as_float(number: Fraction) -> float:
    return float(number) if abs(number) < 1e300 else math.nan


class Approximations:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._all: list[Approximation] = []

    def within(self, needs: int) -> Iterator[Approximation]:
        return (each for index, each in enumerate(self._all) if needs >> index & 1)

    def _add(
        self, curve: Curve | None, f: Term, given: tuple[Term, ...], fact: Term, exact: Term
    ) -> Term:
        self._all.append(Approximation(curve, f, given, fact, exact))
        return Term(f.ast, f.needs | 1 << len(self._all) - 1)

    def _signed(self, f: Term, a: Term, b: Term) -> Term:
        """That `f` has the sign of a · b."""
        t = self._terms
        alike = t.equal(t.less(t.zero, a), t.less(t.zero, b))
        nothing = t.any(t.equal(a, t.zero), t.equal(b, t.zero))
        sign = t.where(alike, t.less(t.zero, f), t.less(f, t.zero))
        return t.where(nothing, t.equal(f, t.zero), sign)

    def product(self, a: Term, b: Term, of_degrees: bool = False) -> Term:
        t = self._terms
        f = t.function("product", a, b)
        facts = [self._signed(f, a, b), t.equal(f, t.function("product", b, a))]
        if of_degrees:
            facts += [t.at_most(f, a), t.at_most(f, b), t.at_most(t.sum(a, b), t.sum(f, t.one))]
        return self._add(None, f, (a, b), t.all(*facts), t.equal(f, t.product(a, b)))

    def quotient(self, a: Term, b: Term) -> Term:
        t = self._terms
        f = t.function("quotient", a, b)
        share = t.implies(t.less(t.zero, b), t.equal(t.at_most(a, b), t.at_most(f, t.one)))
        exact = t.any(t.equal(b, t.zero), t.equal(t.product(f, b), a))
        return self._add(None, f, (a, b), t.all(self._signed(f, a, b), share), exact)

    def unary(self, kind: str, a: Term) -> Term:
        t = self._terms
        f, exact = t.function(kind, a), t.true

        if kind is Op.FLOOR:
            fact, exact = t.all(t.at_most(f, a), t.less(a, t.sum(f, t.one))), t.is_whole(f)
        elif kind is Op.SQRT:
            fact = t.all(self._crosses(a, f, t.zero, t.zero), self._crosses(a, f, t.one, t.one))
            exact = t.any(t.less(a, t.zero), t.equal(t.product(f, f), a))
        elif kind is Op.EXP:
            vanishes = t.at_most(a, t.number(UNDERFLOW))
            sign = t.where(vanishes, t.equal(f, t.zero), t.less(t.zero, f))
            fact = t.all(sign, self._crosses(a, f, t.zero, t.one))
        elif kind is Op.LOG:
            fact = self._crosses(a, f, t.one, t.zero)
        else:
            assert kind in (Op.SIN, Op.COS), kind
            fact = t.all(t.at_most(t.number(-1.0), f), t.at_most(f, t.one))
        return self._add(_RISING.get(kind), f, (a,), fact, exact)

    def power(self, a: Term, exponent: float) -> Term:
        """Of a number above 0, to a constant above 0."""
        t = self._terms
        f = t.function(("power", exponent), a)
        fact = t.all(self._crosses(a, f, t.zero, t.zero), self._crosses(a, f, t.one, t.one))
        curve = (
            lambda x: arithmetic.power(x, exponent) if x > 0 else math.nan,
            lambda y: arithmetic.power(y, 1 / exponent),
        )
        return self._add(curve, f, (a,), fact, t.true)

    def _crosses(self, a: Term, f: Term, x: Term, y: Term) -> Term:
        """That `f` rises through the point (x, y)."""
        t = self._terms
        return t.all(t.equal(t.less(a, x), t.less(f, y)), t.equal(t.less(x, a), t.less(y, f)))

    def corrections(self, needs: int, solver: Solver) -> Iterator[Term]:
        """For each curve, its true course at the solver's argument and at the solver's result."""
        t = self._terms
        for curve, f, arguments, _, _ in self.within(needs):
            if curve is None:
                continue
            (a,), (forward, backward) = arguments, curve
            argument, result = (_as_float(solver.value(x)) for x in (a, f))
            source = backward(result)
            step = (abs(source) + 1e-3) * _BESIDE
            for x in (argument, source - step, source + step):
                if math.isfinite(x) and math.isfinite(y := forward(x)):
                    slack = abs(y) * _LAST_DIGITS + math.ulp(0.0)
                    yield t.implies(t.at_most(a, t.number(x)), t.at_most(f, t.number(y + slack)))
                    yield t.implies(t.at_most(t.number(x), a), t.at_most(t.number(y - slack), f))
