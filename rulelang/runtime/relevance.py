"""Finds which open inputs can still change a unit.

An input is *open* while it has not been asked, or for `missing`, while it is unknown. A unit is
*settled* if no open input reaches it. This is taint propagation: each unit gets a mask of the open
inputs that reach its operands, unless a settled operand fixes its value. A false fixes an `and`, a
zero a minimum, a condition the arm of a select, and an input that stays unknown any arithmetic.

>>> graph = Graph()
>>> age, income = graph.leaf("age"), graph.leaf("income")
>>> eligible = (age >= 18.0) & (income > 9000.0)
>>> for given in (16.0, 30.0):
...     trace = Trace({age: given, income: math.nan})
...     print(Relevance(trace, {"income": income}, SideTable()).inputs(eligible))
[]
['income']
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from rulelang.backends.trace import Trace
from rulelang.ir.circuit import SideTable
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, Unit, toposort

_ABSORBING = {Op.AND: False, Op.OR: True, Op.MINIMUM: 0, Op.WEIGH: 0, Op.MAXIMUM: 1, Op.GREATEST: 1}
_LOOP_TRIES = 3


class Relevance:
    def __init__(self, trace: Trace, open_inputs: Mapping[str, Unit], side: SideTable) -> None:
        self._trace, self._side = trace, side
        self.names = list(open_inputs)
        # A bit for each open input; 0 is settled.
        self._masks = {unit: 1 << i for i, unit in enumerate(open_inputs.values())}

    def inputs(self, *units: Unit) -> list[str]:
        """The open inputs that can still change any of the units."""
        mask = self._mask(units) if self.names else 0
        return [self.names[found.start()] for found in re.finditer("1", f"{mask:b}"[::-1])]

    def _mask(self, roots: Sequence[Unit]) -> int:
        masks = self._masks
        units = [unit for unit in toposort(roots, masks) if unit not in masks]
        self._trace.evaluate(units)
        for unit in units:
            mask = 0
            for operand in unit.operands:
                mask |= masks[operand]
            masks[unit] = mask and self._past(unit, mask)
        return reduce(or_, [masks[root] for root in roots], 0)

    def _past(self, unit: Unit, mask: int) -> int:
        """The part of its operands' mask that gets through a unit."""
        masks, values, kind = self._masks, self._trace, unit.kind
        if kind is Op.LOOP:
            return self._past_loop(unit)
        if unit in self._side.settling and self._is_settled(unit):
            return 0
        if kind is Op.SELECT:
            condition, then, otherwise = unit.operands
            if not masks[condition]:
                return masks[then if values[condition] else otherwise]
            agree = not masks[then] and not masks[otherwise] and values[then] == values[otherwise]
            return 0 if agree else mask
        if kind in (Op.LESS, Op.LESS_EQUAL):
            (lowest, highest), (least, most) = map(self._bounds, unit.operands)
            if highest < least or lowest > most:
                return 0
        absorbing = _ABSORBING.get(kind) if unit.sort != "number" or kind is Op.WEIGH else None
        for operand in unit.operands:
            if not masks[operand] and ((value := values[operand]) == absorbing or value != value):
                return 0
        return mask

    def _is_settled(self, test: Unit) -> bool:
        """Whether bounds decide a test of a total, even with all that can change as unknown."""
        scratch = Graph()

        def read(unit: Unit) -> Unit:
            if self._mask([unit]):
                return scratch.false if unit.sort == "bit" else scratch.nan
            return scratch.unit(self._trace[unit])

        return bool(Trace()[self._side.settling[test](scratch, read)])

    def _bounds(self, unit: Unit) -> tuple[float, float]:
        """Where a number must end up; enough to see that an `at least` is settled."""
        if not self._masks[unit]:
            return self._trace[unit], self._trace[unit]
        if unit.kind is Op.SUM and all(each.kind is Op.SELECT for each in unit.operands):
            lows, highs = zip(*map(self._bounds, unit.operands), strict=True)
            return sum(lows), sum(highs)
        if unit.kind is Op.SELECT and all(each.kind is Op.CONSTANT for each in unit.operands[1:]):
            arms = [each.payload for each in unit.operands[1:]]
            return (min(arms), max(arms)) if not math.isnan(sum(arms)) else (-math.inf, math.inf)
        return -math.inf, math.inf

    def _past_loop(self, loop: Unit) -> int:
        """A state is settled if nothing can move it from its start; the others share one mask."""
        body: Body = loop.payload
        values = Trace({each: self._trace[each] for each in body.captures})
        values.update(zip(body.states, self._trace[loop], strict=True))
        starts = dict(zip(body.states, loop.operands, strict=False))
        following = dict(zip(body.states, body.following, strict=True))
        stuck = {
            s
            for s, start in starts.items()
            if not self._masks[start] and values[s] == self._trace[start]
        }
        state_bit = 1 << len(self.names)
        for tries_left in reversed(range(_LOOP_TRIES)):
            inner = Relevance(values, {}, self._side)
            inner.names = [*self.names, "a state"]
            inner._masks = {each: self._masks[each] for each in body.captures}
            inner._masks |= {state: 0 if state in stuck else state_bit for state in body.states}
            mask = inner._mask(body.following)
            freed = {state for state in stuck if inner._masks[following[state]]}
            if not freed:
                break
            stuck = stuck - freed if tries_left > 1 else set()
        return reduce(or_, [self._masks[start] for start in starts.values()], mask & ~state_bit)
