"""Terms of z3, built through its C interface, which is many times quicker than its operators."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from threading import Thread
from typing import Any, NamedTuple

import z3

_INFINITY = Fraction(10) ** 1000
"""Beyond even a product of three floats, or the solver would offer cases that reach it."""
_GRACE, _LONGEST_TELLING = 0.25, 4.0
_MEGABYTES = 1000
# A solver gives up at its own limit where it looks; past this one any allocation fails.
z3.set_param("memory_max_size", _MEGABYTES * 3 // 2)


class SolverLost(z3.Z3Exception):  # type: ignore[misc]
    """The solver did not stop in time, so nothing of its context may be used again."""

    def __init__(self) -> None:
        super().__init__("it did not stop")


class Term(NamedTuple):
    ast: Any
    needs: int = 0
    """A bit for each approximation in it, whose facts the solver must be told."""


def written(number: float) -> Fraction:
    """A float as the decimal that was written for it. Infinity is a number beyond all floats."""
    if math.isinf(number):
        return _INFINITY if number > 0 else -_INFINITY
    return Fraction(repr(number))


class Terms:
    """Each instance has its own context, so that threads do not meet."""

    def __init__(self) -> None:
        self.context = z3.Context()
        self._ref = self.context.ref()
        self._real, self._bool = z3.RealSort(self.context), z3.BoolSort(self.context)
        self._functions: dict[object, Any] = {}
        self.true = self._kept(z3.Z3_mk_true(self._ref))
        self.false = self._kept(z3.Z3_mk_false(self._ref))
        self.zero, self.one = self.number(0.0), self.number(1.0)

    def _kept(self, ast: Any, parts: Sequence[Term] = ()) -> Term:
        z3.Z3_inc_ref(self._ref, ast)
        needs = 0
        for part in parts:
            needs |= part.needs
        return Term(ast, needs)

    def _fixed(self, make: Callable[..., Any], *parts: Term) -> Term:
        return self._kept(make(self._ref, *[part.ast for part in parts]), parts)

    def _variadic(self, make: Callable[..., Any], parts: Sequence[Term], *head: Any) -> Term:
        array = (z3.Ast * len(parts))(*[part.ast for part in parts])
        return self._kept(make(self._ref, *head, len(parts), array), parts)

    def _joined(self, make: Any, given: Sequence[Term], neutral: Term, absorbing: Term) -> Term:
        if any(part is absorbing for part in given):
            return absorbing
        parts = [part for part in given if part is not neutral]
        return self._variadic(make, parts) if len(parts) > 1 else parts[0] if parts else neutral

    def number(self, value: float | Fraction) -> Term:
        exact = written(value) if isinstance(value, float) else value
        return self._kept(z3.Z3_mk_numeral(self._ref, str(exact), self._real.ast))

    def new_number(self) -> Term:
        return self._kept(z3.Z3_mk_fresh_const(self._ref, "x", self._real.ast))

    def new_bit(self) -> Term:
        return self._kept(z3.Z3_mk_fresh_const(self._ref, "b", self._bool.ast))

    def function(self, key: object, *arguments: Term) -> Term:
        """A number of which nothing is known but that the key and the arguments determine it."""
        key = key, len(arguments)
        if key not in self._functions:
            sorts = [self._real] * (len(arguments) + 1)
            self._functions[key] = z3.Function(f"f{len(self._functions)}", *sorts)
        return self._variadic(z3.Z3_mk_app, arguments, self._functions[key].ast)

    def all(self, *parts: Term) -> Term:
        return self._joined(z3.Z3_mk_and, parts, self.true, self.false)

    def any(self, *parts: Term) -> Term:
        return self._joined(z3.Z3_mk_or, parts, self.false, self.true)

    def negated(self, part: Term) -> Term:
        if part is self.true or part is self.false:
            return self.false if part is self.true else self.true
        return self._fixed(z3.Z3_mk_not, part)

    def implies(self, condition: Term, consequence: Term) -> Term:
        return self.any(self.negated(condition), consequence)

    def where(self, condition: Term, then: Term, otherwise: Term) -> Term:
        if condition is self.true or then is otherwise:
            return then
        if condition is self.false:
            return otherwise
        return self._fixed(z3.Z3_mk_ite, condition, then, otherwise)

    def less(self, a: Term, b: Term) -> Term:
        return self._fixed(z3.Z3_mk_lt, a, b)

    def at_most(self, a: Term, b: Term) -> Term:
        return self._fixed(z3.Z3_mk_le, a, b)

    def equal(self, a: Term, b: Term) -> Term:
        return self._fixed(z3.Z3_mk_eq, a, b)

    def is_whole(self, a: Term) -> Term:
        return self._fixed(z3.Z3_mk_is_int, a)

    def sum(self, *parts: Term) -> Term:
        return self._variadic(z3.Z3_mk_add, parts)

    def difference(self, a: Term, b: Term) -> Term:
        return self._variadic(z3.Z3_mk_sub, (a, b))

    def product(self, *parts: Term) -> Term:
        return self._variadic(z3.Z3_mk_mul, parts)

    def minimum(self, a: Term, b: Term) -> Term:
        return self.where(self.at_most(a, b), a, b)

    def maximum(self, a: Term, b: Term) -> Term:
        return self.where(self.at_most(a, b), b, a)


class Solver:
    def __init__(self, terms: Terms, effort: int = 0) -> None:
        """An `effort` bounds each check by z3's count of its steps, which load does not change."""
        self._context = terms.context
        self._solver = z3.SimpleSolver(ctx=terms.context)
        self._solver.set(ctrl_c=False, rlimit=effort, max_memory=_MEGABYTES)
        self._model: Any = None

    def add(self, *facts: Term) -> None:
        """z3 rewrites a fact as it takes it, which for a very large one may not end."""

        def tell() -> bool:
            for fact in facts:
                z3.Z3_solver_assert(self._context.ref(), self._solver.solver, fact.ast)
            return True

        if facts and not self._awaited(tell, _LONGEST_TELLING):
            raise SolverLost

    def check(self, seconds: float, *assumed: Term) -> bool | None:
        """Whether the facts can hold; None if the solver could not tell in time."""
        if not seconds > 0:
            return None
        self._solver.set("timeout", int(min(seconds, 1e6) * 1000) + 1)
        assumptions = [z3.BoolRef(each.ast, self._context) for each in assumed]
        answer = self._awaited(lambda: self._solver.check(*assumptions), min(seconds, 1e6) + _GRACE)
        if answer == z3.sat:
            self._model = self._solver.model()
        return None if answer in (None, z3.unknown) else bool(answer == z3.sat)

    def _awaited(self, job: Callable[[], Any], seconds: float) -> Any:
        """None if it failed. z3 overruns its timeout in some phases, and does not see Ctrl-C."""
        answers: list[Any] = [None]

        def work() -> None:
            with suppress(z3.Z3Exception):
                answers.append(job())

        worker = Thread(target=work, daemon=True)
        worker.start()
        try:
            worker.join(seconds)
        finally:
            if worker.is_alive():
                self._context.interrupt()
                worker.join(_GRACE)
        if worker.is_alive():
            raise SolverLost
        return answers[-1]

    def holds(self, bit: Term) -> bool:
        return bool(z3.is_true(self._model.eval(z3.BoolRef(bit.ast, self._context), True)))

    def value(self, number: Term) -> Fraction:
        """In the last model that was found; an irrational number is cut at 30 places."""
        value = self._model.eval(z3.ArithRef(number.ast, self._context), True)
        if z3.is_algebraic_value(value):
            value = value.approx(30)
        return Fraction(value.as_fraction()) if z3.is_rational_value(value) else Fraction(0)
