"""Compiles a graph: a loop for each stage, in a function that takes a block through them all."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np

from rulelang.backends.llvm.abreast import routine
from rulelang.backends.llvm.jit import (
    BITS,
    CACHE_LINE,
    INTEGERS,
    LANES,
    NUMBER_SLOT,
    NUMBERS,
    Function,
    Library,
)
from rulelang.backends.llvm.lanes import Lanes, Shared, constant_mask, gate
from rulelang.backends.llvm.schedule import Stage, schedule
from rulelang.base.arrays import Column
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph, Unit
from rulelang.passes.expand import in_pairs

_PARAMETERS = "(ptr %scratch, i64 %vectors)"
_UNITS_A_MODULE, _UNITS_A_LOOP = 12_000, 30
_SHORT_STAGE = 100
"""Giving such a stage a function of its own would double the time that it takes to compile."""
_SLICE_BYTES = 32
_SLICE = f"<{_SLICE_BYTES // 8} x i64>"
_WEIGHTS = f"<{', '.join(f'i64 {1 << lane}' for lane in range(LANES))}>"


class Code:
    """A compiled function of the scratch memory and of the count of vectors in a block."""

    def __init__(self, subgraph: Subgraph) -> None:
        subgraph = in_pairs(subgraph)
        stages, self._slots, self.scratch_bytes = schedule(subgraph)
        self._unwritten: dict[Unit, list[int]] = {}
        for place, root in enumerate(subgraph.roots, len(subgraph.leaves)):
            self._unwritten.setdefault(root, []).append(place * NUMBER_SLOT)
        self._libraries: list[Library] = []
        self.address = 0
        # LLVM's form of a graph is many times its size, so only a part is held at a time.
        sizes = accumulate(len(stage.units) + _UNITS_A_LOOP for stage in stages)
        for _, part in groupby(zip(stages, sizes, strict=True), lambda x: x[1] // _UNITS_A_MODULE):
            self._compile([stage for stage, _ in part], stages[-1])
        del self._slots

    def scratch(self) -> Column:
        """Memory that starts on a cache line."""
        memory = np.empty(self.scratch_bytes + CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % CACHE_LINE :]

    def _compile(self, stages: Sequence[Stage], last: Stage) -> None:
        """Compile these stages as a function that first calls the one for the stages before."""
        shared, block = Shared(), Function(f"void @block{_PARAMETERS}")
        if self.address:
            block.do(f"call void inttoptr (i64 {self.address} to ptr){_PARAMETERS}")
        for position, stage in enumerate(stages):
            f = block
            if stage.way == "sliced" or len(stage.units) > _SHORT_STAGE:
                # LLVM would spend ten times as long on pure logic, in search of a shorter form.
                attributes = "noinline optnone" * (stage.way == "sliced")
                f = Function(f"internal void @stage{position}{_PARAMETERS}", attributes)
                shared.functions.append(f)
                block.do(f"call void @stage{position}{_PARAMETERS}")
            if stage.way == "lanes":
                self._in_lanes(f, stage, shared, is_last=stage is last)
            elif stage.way == "sliced":
                self._sliced(f, stage)
            else:
                self._abreast(f, stage)
            if f is not block:
                f.give()
        block.give()
        self._libraries.append(shared.compiled(block))
        self.address = self._libraries[-1].address

    def _abreast(self, f: Function, stage: Stage) -> None:
        for unit in stage.units:
            ends, address = (unit.operands[0], unit.operands[-1], unit), routine(unit.kind).address
            slots = "".join(f"ptr {f.at('%scratch', self._slots[each])}, " for each in ends)
            f.do(f"call void inttoptr (i64 {address} to ptr)({slots}i64 %vectors)")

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

    def _in_lanes(self, f: Function, stage: Stage, shared: Shared, is_last: bool) -> None:
        with f.loop("%vectors") as vector:
            bytes_ = f.at("%scratch", vector)
            numbers = f.at("%scratch", f(f"mul i64 {vector}, {LANES * 8}"))

            def fetch(unit: Unit) -> str:
                if unit.sort != "bit":
                    return f.load(NUMBERS, f.at(numbers, self._slots[unit]))
                if unit.kind is Op.LEAF:
                    number = f.load(NUMBERS, f.at(numbers, self._slots[unit]))
                    return lanes.mask("ogt", number, "zeroinitializer")
                return _unpacked(f, f.load("i8", f.at(bytes_, self._slots[unit])))

            def write(root: Unit) -> None:
                for slot in self._unwritten.pop(root, ()):
                    f.store_apart(NUMBERS, lanes.as_number(root), f.at(numbers, slot))

            lanes = Lanes(shared, f, fetch)
            kept = {unit for unit in stage.units if unit in self._slots or unit in self._unwritten}
            for unit in lanes.compute(stage.units, kept):
                value = lanes.value(unit)
                if unit in self._slots and unit.sort == "bit":
                    f.store_apart("i8", _packed(f, value), f.at(bytes_, self._slots[unit]))
                elif unit in self._slots:
                    f.store_apart(NUMBERS, value, f.at(numbers, self._slots[unit]))
                write(unit)
            for root in list(self._unwritten) if is_last else ():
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
