"""Writes a graph as LLVM IR: a function for each stage, and `@block`, which calls them in turn.

No flag allows LLVM to reorder arithmetic, so the results have the same bits as the interpreter's.
A bit in a lane is a mask of 64 equal bits, which is what vector comparisons give.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rulelang.backends.llvm import elementary
from rulelang.backends.llvm.jit import BITS, INTEGERS, LANES, NUMBER_SLOT, NUMBERS, Function, splat
from rulelang.backends.llvm.schedule import Stage, depth_first, schedule
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Subgraph, Unit
from rulelang.passes.expand import decimal_subgraph, in_pairs
from rulelang.passes.simplify import simplify

_SLICE_BYTES = 32
_SLICE = f"<{_SLICE_BYTES // 8} x i64>"
_POSITIONS = f"<{LANES} x i32>"
_WEIGHTS = f"<{', '.join(f'i64 {1 << lane}' for lane in range(LANES))}>"
_ARITHMETIC = {Op.ADD: "fadd", Op.SUBTRACT: "fsub", Op.MULTIPLY: "fmul", Op.WEIGH: "fmul"}
_ARITHMETIC |= {Op.DIVIDE: "fdiv"}
_COMPARISONS = {Op.LESS: "olt", Op.LESS_EQUAL: "ole", Op.EQUAL: "oeq"}
_INTRINSICS = {Op.ABSOLUTE: "fabs", Op.FLOOR: "floor", Op.SQRT: "sqrt", Op.POWER: "pow"}
_INTRINSICS |= {Op.SIN: "sin", Op.COS: "cos"}
_ELEMENTARY = {Op.EXP: elementary.exp, Op.LOG: elementary.log}
_FEW_EDGES = 24


class Module:
    """The functions for one graph, and the arrays whose addresses they hold."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.functions: list[Function] = []
        self.arrays: list[Any] = []
        self._subroutines: dict[object, str] = {}
        self._subgraph = subgraph = in_pairs(subgraph)
        stages, self._slots, self.scratch_bytes = schedule(subgraph)
        self._unwritten: dict[Unit, list[int]] = {}
        for place, root in enumerate(subgraph.roots, len(subgraph.leaves)):
            self._unwritten.setdefault(root, []).append(place * NUMBER_SLOT)
        block = Function("void @block(ptr %scratch, i64 %vectors)")
        for position, stage in enumerate(stages):
            f = Function(f"internal void @stage{position}(ptr %scratch, i64 %vectors)")
            if stage.is_sliced:
                self._sliced(f, stage)
            else:
                self._in_lanes(f, stage, is_last=position == len(stages) - 1)
            f.give()
            self.functions.append(f)
            block.do(f"call void @stage{position}(ptr %scratch, i64 %vectors)")
        block.give()
        self.functions.append(block)

    def subroutine(self, key: object, define: Callable[[str], Function], name: str = "") -> str:
        """The name of a function that is defined when it is first called."""
        if key not in self._subroutines:
            self._subroutines[key] = name = name or f"@shared{len(self._subroutines)}"
            self.functions.append(define(name))
        return self._subroutines[key]

    def _sliced(self, f: Function, stage: Stage) -> None:
        with f.loop("%vectors", _SLICE_BYTES) as first:
            base, values = f.at("%scratch", first), dict[Unit, str]()
            for unit in stage.units:
                operands = [
                    values.get(each)
                    or (_mask(each) if each.kind is Op.CONSTANT else None)
                    or f.load(_SLICE, f.at(base, self._slots[each]))
                    for each in unit.operands
                ]
                values[unit] = _gate(f, _SLICE, unit.kind, operands)
                if unit in self._slots:
                    f.store(_SLICE, values[unit], f.at(base, self._slots[unit]))

    def _in_lanes(self, f: Function, stage: Stage, is_last: bool) -> None:
        with f.loop("%vectors") as vector:
            bytes_ = f.at("%scratch", vector)
            numbers = f.at("%scratch", f(f"mul i64 {vector}, {LANES * 8}"))

            def fetch(unit: Unit) -> str:
                if unit.sort != "bit":
                    return f.load(NUMBERS, f.at(numbers, self._slots[unit]))
                if unit.kind is Op.LEAF:
                    number = f.load(NUMBERS, f.at(numbers, self._slots[unit]))
                    return lanes.mask(f"ogt {NUMBERS} {number}, zeroinitializer")
                return _unpacked(f, f.load("i8", f.at(bytes_, self._slots[unit])))

            def write(root: Unit) -> None:
                for slot in self._unwritten.pop(root, ()):
                    f.store(NUMBERS, lanes.as_number(root), f.at(numbers, slot))

            lanes = _Lanes(self, f, fetch)
            for unit in stage.units:
                value = lanes.compute(unit)
                if unit in self._slots and unit.sort == "bit":
                    f.store("i8", _packed(f, value), f.at(bytes_, self._slots[unit]))
                elif unit in self._slots:
                    f.store(NUMBERS, value, f.at(numbers, self._slots[unit]))
                write(unit)
            for root in list(self._unwritten) if is_last else ():
                write(root)


class _Lanes:
    """Writes units as instructions on vectors. `fetch` loads those that were computed elsewhere."""

    def __init__(self, module: Module, f: Function, fetch: Callable[[Unit], str]) -> None:
        self._module, self._f, self._fetch = module, f, fetch
        self._values: dict[Unit, str] = {}

    def value(self, unit: Unit) -> str:
        if unit.kind is Op.CONSTANT:
            return _mask(unit) if unit.sort == "bit" else splat(unit.payload)
        return self._values.get(unit) or self._fetch(unit)

    def as_number(self, unit: Unit) -> str:
        value = self.value(unit)
        return self._select(value, splat(1.0), splat(0.0)) if unit.sort == "bit" else value

    def mask(self, comparison: str) -> str:
        return self._f(f"sext {BITS} {self._f(f'fcmp {comparison}')} to {INTEGERS}")

    def compute(self, unit: Unit) -> str:
        self._values[unit] = self._instruction(unit, [self.value(each) for each in unit.operands])
        return self._values[unit]

    def _instruction(self, unit: Unit, operands: list[str]) -> str:
        f, kind, a, b = self._f, unit.kind, operands[0], operands[-1]
        if kind in _ARITHMETIC:
            return f(f"{_ARITHMETIC[kind]} {NUMBERS} {a}, {b}")
        if kind in _COMPARISONS:
            return self.mask(f"{_COMPARISONS[kind]} {NUMBERS} {a}, {b}")
        if unit.sort == "bit":
            return _gate(f, INTEGERS, kind, operands)
        match kind:
            case Op.SELECT:
                return self._select(*operands)
            case Op.MINIMUM | Op.MAXIMUM:
                return self._extreme(unit, a, b)
            case Op.FINITE:
                size = self._call(f"@llvm.fabs.v{LANES}f64", a)
                return self._where(f"olt {NUMBERS} {size}, {splat(math.inf)}", a, splat(math.nan))
            case Op.EXP | Op.LOG:
                name = self._module.subroutine(
                    kind, lambda _: _ELEMENTARY[kind](), f"@vector.{kind}"
                )
                return self._call(name, a)
            case Op.DECIMAL:
                return self._call(self._module.subroutine(kind, self._define_decimal), a, b)
            case Op.LOOKUP:
                return self._look_up(unit.payload.values, a)
            case Op.RANK:
                return self._rank(unit.payload.values, a)
            case Op.LOOP:
                return self._loop(unit, operands)
            case Op.ITEM:
                return f.load(NUMBERS, f.at(a, unit.payload * LANES * 8))
        return self._call(f"@llvm.{_INTRINSICS[kind]}.v{LANES}f64", *operands)

    def _call(self, name: str, *arguments: str) -> str:
        convention = "" if name.startswith("@llvm") else "fastcc "
        listed = ", ".join(f"{NUMBERS} {each}" for each in arguments)
        return self._f(f"call {convention}{NUMBERS} {name}({listed})")

    def _select(self, mask: str, then: str, otherwise: str) -> str:
        bits = self._f(f"icmp slt {INTEGERS} {mask}, zeroinitializer")
        return self._f(f"select {BITS} {bits}, {NUMBERS} {then}, {NUMBERS} {otherwise}")

    def _where(self, comparison: str, then: str, otherwise: str) -> str:
        bits = self._f(f"fcmp {comparison}")
        return self._f(f"select {BITS} {bits}, {NUMBERS} {then}, {NUMBERS} {otherwise}")

    def _extreme(self, unit: Unit, a: str, b: str) -> str:
        """NaN if either is. The processor's own instruction sees to that for the second."""
        order = "olt" if unit.kind is Op.MINIMUM else "ogt"
        chosen, first = self._where(f"{order} {NUMBERS} {a}, {b}", a, b), unit.operands[0]
        return (
            chosen if first.sort == "degree" else self._where(f"uno {NUMBERS} {a}, {a}", a, chosen)
        )

    def _look_up(self, table: Any, position: str) -> str:
        """The position is first brought inside the table, whatever it is."""
        last = splat(len(table) - 1)
        position = self._where(f"ogt {NUMBERS} {position}, {splat(0)}", position, splat(0))
        position = self._where(f"olt {NUMBERS} {position}, {last}", position, last)
        return self._gather(table, self._f(f"fptosi {NUMBERS} {position} to {_POSITIONS}"))

    def _gather(self, table: Any, positions: str) -> str:
        f, vector = self._f, "poison"
        self._module.arrays.append(table)
        entry, base = f"[{table.strides[0]} x i8]", f"inttoptr (i64 {table.ctypes.data} to ptr)"
        for lane in range(LANES):
            position = f(f"extractelement {_POSITIONS} {positions}, i32 {lane}")
            value = f.load("double", f(f"getelementptr {entry}, ptr {base}, i32 {position}"))
            vector = f(f"insertelement {NUMBERS} {vector}, double {value}, i32 {lane}")
        return vector

    def _rank(self, edges: Any, number: str) -> str:
        """A search by halves, in a table that is padded so that no step passes its end."""
        f, rank = self._f, splat(0)
        steps = 0 if len(edges) <= _FEW_EDGES else len(edges).bit_length()
        if not steps:
            for count, edge in enumerate(edges.tolist(), 1):
                rank = self._where(f"ole {NUMBERS} {splat(edge)}, {number}", splat(count), rank)
            return rank
        if edges[0] > 0 and np.diff(np.frexp(edges)[1]).min() > 0:
            return self._rank_by_exponent(edges, number)
        padded, found = (
            np.concatenate([[np.nan], edges, np.full(2**steps, np.nan)]),
            "zeroinitializer",
        )
        for step in reversed(range(steps)):
            trial = f(f"add {_POSITIONS} {found}, splat (i32 {2**step})")
            reached = f(f"fcmp ole {NUMBERS} {self._gather(padded, trial)}, {number}")
            found = f(f"select {BITS} {reached}, {_POSITIONS} {trial}, {_POSITIONS} {found}")
        return f(f"sitofp {_POSITIONS} {found} to {NUMBERS}")

    def _rank_by_exponent(self, edges: Any, number: str) -> str:
        """Where no two edges have the same binary exponent, a number's own leaves one to test."""
        f = self._f
        number = self._where(f"ogt {NUMBERS} {number}, {splat(0)}", number, splat(0))
        below = np.searchsorted(edges, (np.arange(2048) << 52).view(np.float64))
        bits = f(
            f"lshr {INTEGERS} {f(f'bitcast {NUMBERS} {number} to {INTEGERS}')}, splat (i64 52)"
        )
        exponent = f(f"trunc {INTEGERS} {bits} to {_POSITIONS}")
        edge = self._gather(np.append(edges, np.nan)[below], exponent)
        reached = self._where(f"ole {NUMBERS} {edge}, {number}", splat(1), splat(0))
        return f(f"fadd {NUMBERS} {self._gather(below.astype(np.float64), exponent)}, {reached}")

    def _define_decimal(self, name: str) -> Function:
        f = Function(f"internal fastcc {NUMBERS} {name}({NUMBERS} %number, {NUMBERS} %size)")
        subgraph = in_pairs(decimal_subgraph())
        lanes = _Lanes(self._module, f, lambda leaf: f"%{leaf.payload}")
        for unit in depth_first(subgraph):
            lanes.compute(unit)
        f.give(f"{NUMBERS} {lanes.value(subgraph.roots[0])}")
        return f

    def _loop(self, unit: Unit, operands: list[str]) -> str:
        """The address of the operands on the stack, where the loop leaves its last states."""
        f, body = self._f, unit.payload
        cells = f.variable(f"[{len(operands)} x {NUMBERS}]")
        for place, (each, value) in enumerate(zip(unit.operands, operands, strict=True)):
            f.store(_type_of(each), value, f.at(cells, place * LANES * 8))
        name = self._module.subroutine(body, lambda name: self._define_loop(name, body))
        f.do(f"call void {name}(ptr {cells})")
        return cells

    def _define_loop(self, name: str, body: Body) -> Function:
        f = Function(f"internal void {name}(ptr noalias %cells)")
        subgraph = in_pairs(simplify(Subgraph(body.following, body.leaves)))
        places = {leaf: place * LANES * 8 for place, leaf in enumerate(subgraph.leaves)}
        lanes = _Lanes(
            self._module, f, lambda leaf: f.load(_type_of(leaf), f.at("%cells", places[leaf]))
        )
        with f.loop(body.rounds):
            for unit in depth_first(subgraph):
                lanes.compute(unit)
            moved = "zeroinitializer"
            following = [lanes.value(root) for root in subgraph.roots]
            for place, new in zip(places.values(), following, strict=False):
                old = f.load(INTEGERS, cell := f.at("%cells", place))
                change = f(f"xor {INTEGERS} {old}, {f(f'bitcast {NUMBERS} {new} to {INTEGERS}')}")
                moved = f(f"or {INTEGERS} {moved}, {change}")
                f.store(NUMBERS, new, cell)
            is_moving = f.any(f(f"icmp ne {INTEGERS} {moved}, zeroinitializer"))
            with f.when(f(f"xor i1 {is_moving}, true")):
                f.give()
        f.give()
        return f


def _type_of(unit: Unit) -> str:
    return INTEGERS if unit.sort == "bit" else NUMBERS


def _mask(constant: Unit) -> str:
    return f"splat (i64 {-constant.payload})"


def _gate(f: Function, vector: str, kind: Op, operands: list[str]) -> str:
    if kind is Op.NOT:
        return f(f"xor {vector} {operands[0]}, splat (i64 -1)")
    if kind is Op.SELECT:
        condition, then, otherwise = operands
        change = f(f"and {vector} {f(f'xor {vector} {then}, {otherwise}')}, {condition}")
        return f(f"xor {vector} {otherwise}, {change}")
    return f(f"{kind} {vector} {operands[0]}, {operands[1]}")


def _packed(f: Function, mask: str) -> str:
    bits = f(f"bitcast {BITS} {f(f'icmp slt {INTEGERS} {mask}, zeroinitializer')} to i{LANES}")
    return bits if LANES == 8 else f(f"zext i{LANES} {bits} to i8")


def _unpacked(f: Function, byte: str) -> str:
    first = f(f"insertelement <{LANES * 8} x i8> poison, i8 {byte}, i32 0")
    every = f(
        f"shufflevector <{LANES * 8} x i8> {first}, <{LANES * 8} x i8> poison,"
        f" <{LANES * 8} x i32> zeroinitializer"
    )
    own = f(f"and {INTEGERS} {f(f'bitcast <{LANES * 8} x i8> {every} to {INTEGERS}')}, {_WEIGHTS}")
    return f(f"sext {BITS} {f(f'icmp eq {INTEGERS} {own}, {_WEIGHTS}')} to {INTEGERS}")
