"""Compiles a graph: a loop for each stage, in a function that takes a block through them all."""

from collections import defaultdict
from functools import partial
from itertools import accumulate, groupby

import numpy as np

from rulelang.backends.llvm.abreast import call_routine
from rulelang.backends.llvm.jit import (
    BITS,
    CACHE_LINE,
    INTEGERS,
    LANES,
    NUMBER_SLOT,
    NUMBERS,
    Function,
)
from rulelang.backends.llvm.lanes import Lanes, constant_mask, gate
from rulelang.backends.llvm.library import Library
from rulelang.backends.llvm.loops import BODY_SLOT, call_loop
from rulelang.backends.llvm.schedule import Stage, schedule
from rulelang.base.arrays import Column
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Subgraph, Unit
from rulelang.passes.expand import expanded
from rulelang.passes.simplify import simplify

_PARAMETERS = "(ptr %scratch, i64 %vectors)"
_UNITS_A_FUNCTION, _UNITS_A_LOOP = 1000, 30
"""Short stages share a function, as one of its own would double a stage's time to compile."""
_SLICE_BYTES = 32
_SLICE = f"<{_SLICE_BYTES // 8} x i64>"
_WEIGHTS = f"<{', '.join(f'i64 {1 << lane}' for lane in range(LANES))}>"


class Code:
    """A compiled function of the scratch memory and of the count of vectors in a block."""

    def __init__(self, subgraph: Subgraph) -> None:
        self._library = Library()
        block = _Block(self._library, subgraph, "@block", NUMBER_SLOT, {})
        self.address = self._library.compiled(block.function).address
        self.scratch_bytes = block.scratch_bytes

    def scratch(self) -> Column:
        """Memory that starts on a cache line."""
        memory = np.empty(self.scratch_bytes + CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % CACHE_LINE :]


class _Block:
    """Writes the function of a graph, with `slot` bytes for a number.

    `needs` has the bytes of scratch memory for each loop's body that is in the library.
    """

    def __init__(
        self, library: Library, subgraph: Subgraph, name: str, slot: int, needs: dict[Body, int]
    ) -> None:
        self._library, self._needs, subgraph = library, needs, expanded(subgraph)
        stages, self._slots, self._own_bytes = schedule(subgraph, slot)
        self._results: dict[Unit, list[int]] = defaultdict(list)
        for place, root in enumerate(subgraph.roots, len(subgraph.leaves)):
            self._results[root].append(place * slot)
        self.function, self.scratch_bytes = Function(f"void {name}{_PARAMETERS}"), self._own_bytes
        ends = accumulate(len(each.units) + len(each.roots) + _UNITS_A_LOOP for each in stages)
        groups = groupby(
            zip(stages, ends, strict=True),
            lambda pair: (pair[0].way == "sliced", pair[1] // _UNITS_A_FUNCTION),
        )
        parts = [[stage for stage, _ in group] for _, group in groups]
        for position, part in enumerate(parts[:-1]):
            # LLVM would spend ten times as long on pure logic, in search of a shorter form.
            attributes = "noinline optnone" * (part[0].way == "sliced")
            f = Function(f"void {name}_{position}{_PARAMETERS}", attributes)
            self._write(f, part)
            library.add(f)
            self.function.do(f"call {f.signature}")
        self._write(self.function, parts[-1] if parts else [])

    def _write(self, f: Function, stages: list[Stage]) -> None:
        ways = {"lanes": self._in_lanes, "sliced": self._sliced, "abreast": self._abreast}
        for stage in stages:
            ways[stage.way](f, stage)
        f.give()

    def _abreast(self, f: Function, stage: Stage) -> None:
        loops, kinds = defaultdict[Unit, list[Unit]](list), defaultdict[Op, list[Unit]](list)
        for unit in stage.units:
            if unit.kind is Op.ITEM:
                loops[unit.operands[0]].append(unit)
            elif unit.kind is not Op.LOOP:
                kinds[unit.kind].append(unit)
        for units in kinds.values():
            call_routine(self._library, f, units, self._slots)
        for loop, items in loops.items():
            body, offset = loop.payload, self._own_bytes
            name = self._library.subroutine(body, partial(self._define_body, body))
            self.scratch_bytes = max(self.scratch_bytes, offset + self._needs[body])
            call_loop(self._library, f, items, self._slots, name, offset)

    def _define_body(self, body: Body, name: str) -> Function:
        subgraph = simplify(Subgraph(body.following, body.leaves))
        block = _Block(self._library, subgraph, name, BODY_SLOT, self._needs)
        self._needs[body] = block.scratch_bytes
        return block.function

    def _sliced(self, f: Function, stage: Stage) -> None:
        # Seen as a constant, this would send LLVM back to its slow way of choosing instructions.
        ones = f(f"load volatile {_SLICE}, ptr {f.variable(_SLICE, 'splat (i64 -1)')}")
        with f.loop("%vectors", _SLICE_BYTES) as first:
            base, values = f.at("%scratch", first), dict[Unit, str]()
            for unit in stage.units:
                operands = [
                    values.get(each)
                    or (constant_mask(each) if each.kind is Op.CONSTANT else None)
                    or f.load(_SLICE, f.at(base, self._slots[each]))
                    for each in unit.operands
                ]
                values[unit] = gate(f, _SLICE, unit.kind, operands, ones)
                if unit in self._slots:
                    f.store_apart(_SLICE, values[unit], f.at(base, self._slots[unit]))

    def _in_lanes(self, f: Function, stage: Stage) -> None:
        with f.loop("%vectors") as vector:
            bytes_ = f.at("%scratch", vector)
            numbers = f.vector("%scratch", vector)

            def fetch(unit: Unit) -> str:
                if unit.sort != "bit":
                    return f.load(NUMBERS, f.at(numbers, self._slots[unit]))
                return _unpacked(f, f.load("i8", f.at(bytes_, self._slots[unit])))

            def write(root: Unit) -> None:
                for slot in self._results[root]:
                    f.store_apart(NUMBERS, lanes.as_number(root), f.at(numbers, slot))

            lanes = Lanes(self._library, f, fetch)
            kept = {unit for unit in stage.units if unit in self._slots}.union(stage.roots)
            for unit in lanes.compute(stage.units, kept):
                value = lanes.value(unit)
                if unit in self._slots and unit.sort == "bit":
                    f.store_apart("i8", _packed(f, value), f.at(bytes_, self._slots[unit]))
                elif unit in self._slots:
                    f.store_apart(NUMBERS, value, f.at(numbers, self._slots[unit]))
                if unit in self._results:
                    write(unit)
            for root in () if stage.units else stage.roots:
                write(root)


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
