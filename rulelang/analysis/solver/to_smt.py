"""Each kind of unit, once, as terms over the reals. A number is a value and whether it is NaN."""

from collections.abc import Collection
from functools import reduce
from math import inf, log
from time import monotonic
from typing import NamedTuple

from rulelang.analysis.joint_graph import Defuzzified, JointGraph
from rulelang.analysis.solver.approximations import Approximations
from rulelang.analysis.solver.terms import Term, Terms, written
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit

_MOST_UNITS = 50_000
"""Past this, z3 takes minutes to take in the terms and to free them, and cannot be stopped."""

_HIGHEST_POWER = 8


class Number(NamedTuple):
    value: Term
    nan: Term
    positive: Term | None = None
    """For what is never negative or NaN, whether it is above 0: a support needs no arithmetic."""
    rounded: bool = False
    """Whether it comes from a rule's arithmetic, so that floats may miss it in the last digit."""


class SmtTranslation:
    def __init__(self, joint: JointGraph, given: Collection[Unit]) -> None:
        self._joint, self._given = joint, given
        self.terms = Terms()
        self.approximations = Approximations(self.terms)
        self.bits: dict[Unit, Term] = {}
        self.numbers: dict[Unit, Number] = {}
        self.domains: list[Term] = []
        self.rounding = self.terms.new_bit()
        """Where set, a computed number that ties with another may fall on either side of it."""
        self.ties: set[Unit] = set()
        self._errors: dict[tuple[Unit, Unit], Term] = {}
        for leaf in joint.axes:
            self.numbers[leaf] = self._input(leaf)

    def bit(self, root: Unit, deadline: float = inf) -> Term:
        """The term for a bit. Raises TimeoutError at the deadline or the limit on size."""
        pending = [root]
        while pending:
            if monotonic() > deadline or len(self.bits) + len(self.numbers) > _MOST_UNITS:
                raise TimeoutError
            unit = pending[-1]
            if unit in self.bits or unit in self.numbers:
                pending.pop()
            elif waiting := [
                each
                for each in self._parts(unit)
                if each not in self.bits and each not in self.numbers
            ]:
                pending += waiting
            elif unit.sort == "bit":
                self.bits[unit] = self._bit(unit)
            else:
                self.numbers[unit] = self._number(unit)
        return self.bits[root]

    def _parts(self, unit: Unit) -> tuple[Unit, ...]:
        if unit in self._joint.defuzzified:
            return self._joint.defuzzified[unit].strengths
        if unit in self._joint.ideals:
            return (self._joint.ideals[unit],)
        if unit.kind is Op.DECIMAL:
            return unit.operands[:1]
        return unit.operands[0].operands if unit.kind is Op.ITEM else unit.operands

    def _input(self, leaf: Unit) -> Number:
        t, axis = self.terms, self._joint.axes[leaf]
        value, nan = t.new_number(), t.false if leaf in self._given else t.new_bit()
        if axis.choices is None:
            low, high = t.number(max(axis.low, -1e308)), t.number(min(axis.high, 1e308))
            self.domains.append(t.all(t.at_most(low, value), t.at_most(value, high)))
            if axis.places is not None:
                self.domains.append(t.is_whole(t.product(value, t.number(10.0**axis.places))))
        elif axis.choices:
            self.domains.append(t.any(*(t.equal(value, t.number(c)) for c in axis.choices)))
        else:
            self.domains.append(nan)
        return Number(value, nan)

    def _bit(self, unit: Unit) -> Term:
        t = self.terms
        if unit in self._joint.ideals:
            if (exact := self._joint.ideals[unit]) in self.ties:
                self.ties.add(unit)
            return self.bits[exact]
        if unit.kind in (Op.LESS, Op.LESS_EQUAL, Op.EQUAL):
            return self._comparison(unit)
        parts = [self.bits[each] for each in unit.operands]
        if unit.kind is Op.CONSTANT:
            return t.true if unit.payload else t.false
        return {Op.AND: t.all, Op.OR: t.any, Op.NOT: t.negated, Op.SELECT: t.where}[unit.kind](  # type: ignore[no-any-return]
            *parts
        )  # type: ignore[operator]

    def _comparison(self, unit: Unit) -> Term:
        t, (left, right), zero = self.terms, unit.operands, self._joint.graph.zero
        a, b = self.numbers[left], self.numbers[right]
        known = t.negated(t.any(a.nan, b.nan))
        if left is right:
            return t.false if unit.kind is Op.LESS else known
        if unit.kind is Op.LESS and left is zero and b.positive:
            return b.positive
        if unit.kind is Op.LESS_EQUAL and right is zero and a.positive:
            return t.negated(a.positive)
        compare = {Op.LESS: t.less, Op.LESS_EQUAL: t.at_most, Op.EQUAL: t.equal}[unit.kind]
        holds = compare(a.value, b.value)
        if (a.rounded or b.rounded) and unit.kind is not Op.EQUAL:
            self.ties.add(unit)
            if (left, right) not in self._errors:
                self._errors[left, right] = error = t.new_number()
                self._errors[right, left] = t.difference(t.zero, error)
            tied = t.all(self.rounding, t.equal(a.value, b.value))
            holds = t.where(tied, compare(self._errors[left, right], t.zero), holds)
        return t.all(known, holds)

    def _number(self, unit: Unit) -> Number:
        t = self.terms
        if unit in self._joint.defuzzified:
            return self._defuzzified(self._joint.defuzzified[unit])
        if unit.kind is Op.CONSTANT:
            if unit.payload != unit.payload:
                return Number(t.zero, t.true)
            positive = None if unit.payload < 0 else t.true if unit.payload else t.false
            return Number(t.number(unit.payload), t.false, positive)
        number = self._select(unit) if unit.kind is Op.SELECT else self._operation(unit)
        if unit.sort != "degree":
            return number
        return Number(number.value, t.false, number.positive or t.less(t.zero, number.value))

    def _select(self, unit: Unit) -> Number:
        t, condition = self.terms, self.bits[unit.operands[0]]
        a, b = (self.numbers[each] for each in unit.operands[1:])
        positive = a.positive and b.positive and t.where(condition, a.positive, b.positive)
        value, nan = t.where(condition, a.value, b.value), t.where(condition, a.nan, b.nan)
        return Number(value, nan, positive, a.rounded or b.rounded)

    def _operation(self, unit: Unit) -> Number:
        t, kind = self.terms, unit.kind
        parts = [self.numbers[each] for each in self._parts(unit)]
        values, nan = [each.value for each in parts], t.any(*(each.nan for each in parts))
        supports = [each.positive for each in parts if each.positive]
        some = t.any(*supports) if len(supports) == len(parts) else None
        every = some and t.all(*supports)
        a, rounded = values[0], any(each.rounded for each in parts)
        match kind:
            case Op.ADD | Op.SUM:
                return Number(t.sum(*values), nan, some)
            case Op.SUBTRACT:
                return Number(t.difference(*values), nan)
            case Op.MULTIPLY | Op.WEIGH:
                if any(each.kind is Op.CONSTANT for each in unit.operands):
                    return Number(t.product(*values), nan, every)
                of_degrees = all(each.sort == "degree" for each in unit.operands)
                return Number(self.approximations.product(a, values[1], of_degrees), nan, every)
            case Op.DIVIDE:
                return self._divided(parts[0], unit.operands[1])
            case Op.MINIMUM:
                return Number(t.minimum(*values), nan, every, rounded)
            case Op.MAXIMUM | Op.GREATEST:
                return Number(reduce(t.maximum, values), nan, some, rounded)
            case Op.ABSOLUTE:
                return Number(t.maximum(a, t.difference(t.zero, a)), nan)
            case Op.DECIMAL:
                return parts[0]
            case Op.FINITE:
                return parts[0]._replace(rounded=True)
            case Op.POWER:
                return self._power(*unit.operands)
            case Op.SQRT:
                nan = nan if some else t.any(nan, t.less(a, t.zero))
                return Number(self.approximations.unary(kind, a), nan, some)
            case Op.LOG:
                return Number(self.approximations.unary(kind, a), t.any(nan, t.at_most(a, t.zero)))
            case Op.FLOOR | Op.EXP | Op.SIN | Op.COS:
                return Number(self.approximations.unary(kind, a), nan)
        assert kind in (Op.RANK, Op.LOOKUP, Op.ITEM), kind
        loop = unit.operands[0].payload if kind is Op.ITEM else None
        return self._unread((kind, unit.payload, loop), parts, unit.sort == "degree")

    def _divided(self, a: Number, divisor: Unit) -> Number:
        """Dividing by 0 gives NaN here, as `finite` follows every division that a rule writes."""
        t, b = self.terms, self.numbers[divisor]
        if divisor.kind is Op.CONSTANT and b.nan is t.false and divisor.payload:
            scale = t.number(1 / written(divisor.payload))
            return Number(t.product(a.value, scale), a.nan, b.positive and a.positive)
        by_zero = t.negated(b.positive) if b.positive else t.equal(b.value, t.zero)
        return Number(self.approximations.quotient(a.value, b.value), t.any(a.nan, b.nan, by_zero))

    def _power(self, root: Unit, exponent: Unit) -> Number:
        t, approximations, base = self.terms, self.approximations, self.numbers[root]
        power, x = self.numbers[exponent], base.value
        n = exponent.payload if exponent.kind is Op.CONSTANT else None
        if n is not None and n % 1 == 0 and abs(n) <= _HIGHEST_POWER:
            value = reduce(approximations.product, [x] * int(abs(n)) or [t.one])
            if n >= 0:
                return Number(value, base.nan)
            return Number(
                approximations.quotient(t.one, value), t.any(base.nan, t.equal(x, t.zero))
            )
        if n is not None and n == n:
            raised = approximations.power(x, abs(n))
            raised = raised if n > 0 else approximations.quotient(t.one, raised)
        elif root.kind is Op.CONSTANT and root.payload > 0:
            raised = approximations.unary(
                Op.EXP, t.product(power.value, t.number(log(root.payload)))
            )
        else:
            logarithm = approximations.unary(Op.LOG, x)
            raised = approximations.unary(Op.EXP, approximations.product(logarithm, power.value))
        other, regular = self._unread("power", [base, power], False), t.less(t.zero, x)
        vanishes = t.all(t.equal(x, t.zero), t.less(t.zero, power.value))
        value = t.where(vanishes, t.zero, other.value)
        value = t.where(regular, raised, value)
        undefined = t.true if n is not None and n % 1 else other.nan
        undefined = t.all(t.negated(t.any(regular, vanishes)), undefined)
        return Number(value, t.any(base.nan, power.nan, undefined))

    def _unread(self, key: object, parts: list[Number], is_degree: bool) -> Number:
        """Any function at all of its operands."""
        t = self.terms
        arguments = [t.where(each.nan, t.number(float("inf")), each.value) for each in parts]
        value = t.function(key, *arguments)
        if is_degree:
            return Number(t.maximum(t.minimum(value, t.one), t.zero), t.false)
        return Number(value, t.less(t.zero, t.function((key, "nan"), *arguments)))

    def _defuzzified(self, known: Defuzzified) -> Number:
        t = self.terms
        strengths = [self.numbers[each] for each in known.strengths]
        firing = [each.positive or t.less(t.zero, each.value) for each in strengths]
        value = t.function(known.method, *(each.value for each in strengths))
        for end, limit in ((0, t.maximum), (1, t.minimum)):
            # The outermost set that fires is the last to overwrite the bound.
            ends = sorted(
                zip((support[end] for support in known.supports), firing, strict=True),
                key=lambda pair: pair[0],
                reverse=not end,
            )
            bound = t.number(ends[0][0])
            for place, fires in ends[1:]:
                bound = t.where(fires, t.number(place), bound)
            value = limit(value, bound)
        return Number(value, t.negated(t.any(*firing)))
