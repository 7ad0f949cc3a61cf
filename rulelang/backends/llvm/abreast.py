"""Machine code that takes a whole block through one slow kind of unit, several vectors abreast.

Each step of such a unit waits for the one before, so the processor has time for more vectors.
"""

from rulelang.backends.llvm.jit import LANES, Function, Library, compiled_once
from rulelang.backends.llvm.lanes import Shared, write_routine
from rulelang.ir.operations import Op

_ABREAST = 4
_SLOTS = "ptr %a, ptr %b, ptr %to"


@compiled_once
def routine(kind: Op) -> Library:
    """From the slots of its first and last operands to its own."""
    f, shared = Function(f"void @routine({_SLOTS}, i64 %vectors)"), Shared()
    most = f(f"and i64 %vectors, {-_ABREAST}")
    for abreast, start, stop in ((_ABREAST, 0, most), (1, most, "%vectors")):
        shared.functions.append(part := _part(shared, kind, abreast))
        with f.when(f(f"icmp slt i64 {start}, {stop}")):
            f.do(f"call void @{part.name}({_SLOTS}, i64 {start}, i64 {stop})")
    f.give()
    return shared.compiled(f)


def _part(shared: Shared, kind: Op, abreast: int) -> Function:
    signature = f"internal void @part{abreast}({_SLOTS}, i64 %start, i64 %stop)"
    f = Function(signature, lanes=LANES * abreast)
    with f.loop("%stop", abreast, "%start") as vector:
        offset = f(f"mul i64 {vector}, {LANES * 8}")
        operands = [f.load(f.numbers, f.at(slot, offset)) for slot in ("%a", "%b")]
        f.store(f.numbers, write_routine(shared, f, kind, operands), f.at("%to", offset))
    f.give()
    return f
