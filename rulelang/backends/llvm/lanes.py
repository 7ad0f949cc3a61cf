"""Writes each kind of unit as instructions on vectors, with a row in each lane.

No flag allows LLVM to reorder arithmetic, so the results have the same bits as the interpreter's.
A bit in a lane is a mask of 64 equal bits, which is what vector comparisons give.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from rulelang.backends.llvm import elementary
from rulelang.backends.llvm.jit import Function, splat
from rulelang.backends.llvm.library import Library
from rulelang.backends.llvm.schedule import Choice, costly_arms, depth_first
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph, Unit
from rulelang.passes.expand import decimal_subgraph, expanded

_ARITHMETIC = {Op.ADD: "fadd", Op.SUBTRACT: "fsub", Op.MULTIPLY: "fmul", Op.WEIGH: "fmul"}
_ARITHMETIC |= {Op.DIVIDE: "fdiv"}
_COMPARISONS = {Op.LESS: "olt", Op.LESS_EQUAL: "ole", Op.EQUAL: "oeq"}
_INTRINSICS = {Op.ABSOLUTE: "fabs", Op.FLOOR: "floor", Op.SQRT: "sqrt", Op.POWER: "pow"}
_INTRINSICS |= {Op.SIN: "sin", Op.COS: "cos"}
_FEW_EDGES = 24
_DEEPEST_ARM = 4


class Lanes:
    """Writes units as instructions on vectors. `fetch` loads those that were computed elsewhere."""

    def __init__(self, library: Library, f: Function, fetch: Callable[[Unit], str]) -> None:
        self._library, self._f, self._fetch = library, f, fetch
        self._values: dict[Unit, str] = {}

    def value(self, unit: Unit) -> str:
        if unit.kind is Op.CONSTANT:
            return constant_mask(unit) if unit.sort == "bit" else splat(unit.payload)
        return self._values.get(unit) or self._fetch(unit)

    def as_number(self, unit: Unit) -> str:
        value = self.value(unit)
        return self._select(value, splat(1.0), splat(0.0)) if unit.sort == "bit" else value

    def _mask(self, order: str, a: str, b: str) -> str:
        f = self._f
        return f(f"sext {f.bits} {f(f'fcmp {order} {f.numbers} {a}, {b}')} to {f.integers}")

    def compute(
        self, units: Sequence[Unit], kept: Container[Unit], depth: int = 0
    ) -> Iterator[Unit]:
        """Write the units, and give each as its value is ready. The `kept` ones are among those.

        A costly arm of a select is skipped where no lane takes it.
        """
        arms = costly_arms(units, kept) if depth < _DEEPEST_ARM else {}
        deferred = {unit for arm in arms.values() for unit in arm}
        choices = {select: choice for choice, _ in arms for select in choice}
        for unit in (each for each in units if each not in deferred):
            for side in (1, 2) if unit in choices else ():
                if own := arms.pop((choices[unit], side), None):
                    self._write_if_taken(choices[unit], side, own, depth)
            self._write(unit)
            yield unit

    def compute_roots(self, subgraph: Subgraph) -> list[str]:
        list(self.compute(depth_first(subgraph), set(subgraph.roots)))
        return list(map(self.value, subgraph.roots))

    def _write_if_taken(self, choice: Choice, side: int, units: Sequence[Unit], depth: int) -> None:
        f, mask, own = self._f, self.value(choice[0].operands[0]), set(units)
        values = dict.fromkeys(each.operands[side] for each in choice if each.operands[side] in own)
        cells = {each: f.variable(f.numbers, "zeroinitializer") for each in values}
        is_taken = f(f"icmp {'slt' if side == 1 else 'sge'} {f.integers} {mask}, zeroinitializer")
        with f.when(f.any(is_taken)):
            list(self.compute(units, cells, depth + 1))
            for each, cell in cells.items():
                f.store(f.numbers, self.value(each), cell)
        self._values |= {each: f.load(f.numbers, cell) for each, cell in cells.items()}

    def _write(self, unit: Unit) -> None:
        self._values[unit] = self._instruction(unit, [self.value(each) for each in unit.operands])

    def _instruction(self, unit: Unit, operands: list[str]) -> str:
        f, kind, a, b = self._f, unit.kind, operands[0], operands[-1]
        if kind in _ARITHMETIC:
            return f(f"{_ARITHMETIC[kind]} {f.numbers} {a}, {b}")
        if kind in _COMPARISONS:
            return self._mask(_COMPARISONS[kind], a, b)
        if unit.sort == "bit":
            return gate(f, f.integers, kind, operands)
        match kind:
            case Op.SELECT:
                return self._select(*operands)
            case Op.MINIMUM | Op.MAXIMUM:
                return self._extreme(unit, a, b)
            case Op.FINITE:
                size = self._call(f"@llvm.fabs.v{f.lanes}f64", a)
                return f.where("olt", size, splat(math.inf), a, splat(math.nan))
            case Op.EXP | Op.LOG | Op.DECIMAL:
                define = partial(self._define_routine, kind, len(operands))
                return self._call(self._library.subroutine(kind, define), *operands)
            case Op.LOOKUP:
                return self._look_up(unit.payload.values, a)
            case Op.RANK:
                return self._rank(unit.payload.values, a)
        return self._call(f"@llvm.{_INTRINSICS[kind]}.v{f.lanes}f64", *operands)

    def _call(self, name: str, *arguments: str) -> str:
        f, convention = self._f, "" if name.startswith("@llvm") else "fastcc "
        return f(f"call {convention}{f.numbers} {name}({f.listed(*arguments)})")

    def _select(self, mask: str, then: str, otherwise: str) -> str:
        f = self._f
        bits = f(f"icmp slt {f.integers} {mask}, zeroinitializer")
        return f(f"select {f.bits} {bits}, {f.listed(then, otherwise)}")

    def _extreme(self, unit: Unit, a: str, b: str) -> str:
        """NaN if either is. The processor's own instruction sees to that for the second."""
        chosen = self._f.where("olt" if unit.kind is Op.MINIMUM else "ogt", a, b, a, b)
        is_degree = unit.operands[0].sort == "degree"
        return chosen if is_degree else self._f.where("uno", a, a, a, chosen)

    def _look_up(self, table: Any, position: str) -> str:
        """The position is first brought inside the table, whatever it is."""
        f, first, last = self._f, splat(0), splat(len(table) - 1)
        position = f.where("ogt", position, first, position, first)
        position = f.where("olt", position, last, position, last)
        return self._gather(table, f(f"fptosi {f.numbers} {position} to {f.positions}"))

    def _gather(self, table: Any, positions: str) -> str:
        f, (side, width) = self._f, _place_among_neighbours(table)
        assert 0 <= len(table) * table.strides[0] < 2**34, "an offset must fit in 31 bits"
        self._library.arrays.append(table)
        base = f"inttoptr (i64 {table.ctypes.data - 8 * side} to ptr)"
        offsets = f(f"mul {f.positions} {positions}, splat (i32 {table.strides[0] // 8})")
        parts = []
        for lane in range(f.lanes):
            offset = f(f"extractelement {f.positions} {offsets}, i32 {lane}")
            entry = f(f"getelementptr double, ptr {base}, i64 {f(f'zext i32 {offset} to i64')}")
            parts.append(f.load(f"<{width} x double>", entry))
        size = width
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts, size = [_shuffled(f, size, *pair, range(2 * size)) for pair in pairs], 2 * size
        return _shuffled(f, size, parts[0], "poison", range(side, size, width))

    def _rank(self, edges: Any, number: str) -> str:
        """A search by halves, in a table that is padded so that no step passes its end."""
        f, rank = self._f, splat(0)
        steps = 0 if len(edges) <= _FEW_EDGES else len(edges).bit_length()
        if not steps:
            for count, edge in enumerate(edges.tolist(), 1):
                rank = f.where("ole", splat(edge), number, splat(count), rank)
            return rank
        padded, found = (
            np.concatenate([[np.nan], edges, np.full(2**steps, np.nan)]),
            "zeroinitializer",
        )
        for step in reversed(range(steps)):
            trial = f(f"add {f.positions} {found}, splat (i32 {2**step})")
            reached = f(f"fcmp ole {f.numbers} {self._gather(padded, trial)}, {number}")
            found = f(f"select {f.bits} {reached}, {f.positions} {trial}, {f.positions} {found}")
        return f(f"sitofp {f.positions} {found} to {f.numbers}")

    def _define_routine(self, kind: Op, count: int, name: str) -> Function:
        numbers, operands = self._f.numbers, ["%a", "%b"][:count]
        f = Function(f"fastcc {numbers} {name}({self._f.listed(*operands)})")
        f.give(f"{numbers} {write_routine(self._library, f, kind, operands)}")
        return f


def write_routine(library: Library, f: Function, kind: Op, operands: Sequence[str]) -> str:
    """The many instructions of `exp`, `log` or `decimal`."""
    if kind is not Op.DECIMAL:
        return elementary.write(f, kind, operands[0])
    subgraph = expanded(decimal_subgraph(has_slow_lookups=True))
    values = dict(zip(subgraph.leaves, operands, strict=True))
    return Lanes(library, f, values.__getitem__).compute_roots(subgraph)[0]


def _place_among_neighbours(table: Any) -> tuple[int, int]:
    """Views of one array may have their entries side by side, and one load then serves them all.

    This gives the table's place in such a run of entries, and the length of the run.
    """
    if not isinstance(whole := table.base, np.ndarray) or not whole.flags.owndata:
        return 0, 1
    width = (whole.nbytes - (len(table) - 1) * table.strides[0]) // 8
    return ((table.ctypes.data - whole.ctypes.data) // 8, width) if width in (2, 4) else (0, 1)


def _shuffled(f: Function, size: int, a: str, b: str, picks: range) -> str:
    vector, listed = f"<{size} x double>", ", ".join(f"i32 {each}" for each in picks)
    return f(f"shufflevector {vector} {a}, {vector} {b}, <{len(picks)} x i32> <{listed}>")


def constant_mask(constant: Unit) -> str:
    return f"splat (i64 {-constant.payload})"


def gate(
    f: Function, vector: str, kind: Op, operands: list[str], ones: str = "splat (i64 -1)"
) -> str:
    if kind is Op.NOT:
        return f(f"xor {vector} {operands[0]}, {ones}")
    if kind is Op.SELECT:
        condition, then, otherwise = operands
        change = f(f"and {vector} {f(f'xor {vector} {then}, {otherwise}')}, {condition}")
        return f(f"xor {vector} {otherwise}, {change}")
    return f(f"{kind} {vector} {operands[0]}, {operands[1]}")
