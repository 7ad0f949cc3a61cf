"""Machine code that takes a whole block through one slow kind of unit, several vectors abreast.

Each step of such a unit waits for the one before, so the processor has time for more vectors.
The code is the same for all rules, and a table gives it the units' slots.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rulelang.backends.llvm.jit import LANES, Function
from rulelang.backends.llvm.lanes import write_routine
from rulelang.backends.llvm.library import Library, compiled_once
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit

ABREAST = 4
TABLED = "ptr %scratch, i64 %vectors, ptr %table, i64 %lines"
"""The first parameters of a function that is led by a table, with three numbers to a line."""


def call_routine(
    library: Library, f: Function, units: Sequence[Unit], slots: Mapping[Unit, int]
) -> None:
    """Compute units of one kind, from the slots of their first and last operands to their own."""
    table = [[slots[x] for x in (unit.operands[0], unit.operands[-1], unit)] for unit in units]
    call_tabled(library, f, _routine(units[0].kind), table)


def call_tabled(
    library: Library, f: Function, callee: Library, table: Sequence[Sequence[int]], *more: str
) -> None:
    library.arrays.append(array := np.array(table, np.int64))
    given = ", ".join([f"ptr inttoptr (i64 {array.ctypes.data} to ptr), i64 {len(table)}", *more])
    f.do(f"call void inttoptr (i64 {callee.address} to ptr)(ptr %scratch, i64 %vectors, {given})")


def read_line(f: Function, line: str) -> list[str]:
    cells = (f(f"getelementptr [3 x i64], ptr %table, i64 {line}, i64 {i}") for i in range(3))
    return [f.load("i64", each) for each in cells]


@compiled_once
def _routine(kind: Op) -> Library:
    f, library = Function(f"void @routine({TABLED})"), Library()
    most = f(f"and i64 %vectors, {-ABREAST}")
    with f.loop("%lines") as line:
        slots = "".join(f"ptr {f.at('%scratch', each)}, " for each in read_line(f, line))
        for abreast, start, stop in ((ABREAST, 0, most), (1, most, "%vectors")):
            library.add(part := _part(library, kind, abreast))
            with f.when(f(f"icmp slt i64 {start}, {stop}")):
                f.do(f"call void @{part.name}({slots}i64 {start}, i64 {stop})")
    f.give()
    return library.compiled(f)


def _part(library: Library, kind: Op, abreast: int) -> Function:
    signature = f"void @part{abreast}(ptr %a, ptr %b, ptr %to, i64 %start, i64 %stop)"
    f = Function(signature, lanes=LANES * abreast)
    with f.loop("%stop", abreast, "%start") as vector:
        operands = [f.load(f.numbers, f.vector(slot, vector)) for slot in ("%a", "%b")]
        f.store(f.numbers, write_routine(library, f, kind, operands), f.vector("%to", vector))
    f.give()
    return f
