"""Machine code that repeats a loop's body, which is compiled as any graph is.

The body has scratch memory of its own, for a few vectors. They go round together until none of
their states moves, so few rows wait for a slow one.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rulelang.backends.llvm.abreast import ABREAST, TABLED, call_tabled, read_line
from rulelang.backends.llvm.jit import CACHE_LINE, INTEGERS, LANES, NUMBERS, Function
from rulelang.backends.llvm.library import Library, compiled_once
from rulelang.backends.llvm.readers import spread
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit

BODY_SLOT = ABREAST * LANES * 8 + CACHE_LINE
_NO_SLOT = -1


def call_loop(
    library: Library,
    f: Function,
    items: Sequence[Unit],
    slots: Mapping[Unit, int],
    body: str,
    offset: int,
) -> None:
    """Compute the items of one loop. The function `body` gets the scratch memory from `offset` on.

    The table has a line for each operand: its slot, or else its constant, and its item's slot.
    """
    loop, results = items[0].operands[0], {item.payload: slots[item] for item in items}
    constants = np.array([x.payload if x.kind is Op.CONSTANT else 0.0 for x in loop.operands])
    table = [
        [slots.get(loop.operands[place], _NO_SLOT), bits, results.get(place, _NO_SLOT)]
        for place, bits in enumerate(constants.view(np.int64).tolist())
    ]
    numbers = offset, len(loop.payload.states), loop.payload.rounds
    call_tabled(library, f, _repeater(), table, f"ptr {body}", *(f"i64 {x}" for x in numbers))


@compiled_once
def _repeater() -> Library:
    f = Function(f"void @repeat({TABLED}, ptr %body, i64 %offset, i64 %states, i64 %rounds)")
    inner = f.at("%scratch", "%offset")

    def own(line: str, vector: str) -> str:
        return f.vector(f.at(inner, f(f"mul i64 {line}, {BODY_SLOT}")), vector)

    def outer(slot: str, vector: str) -> str:
        return f.vector(f.at("%scratch", slot), f(f"add i64 {first}, {vector}"))

    with f.loop("%vectors", ABREAST) as first:
        count = f.least(f(f"sub i64 %vectors, {first}"), ABREAST)
        with f.loop("%lines") as line:
            slot, bits, _ = read_line(f, line)
            constant = spread(f, f(f"bitcast i64 {bits} to double"))
            with f.when(f(f"icmp eq i64 {slot}, {_NO_SLOT}")), f.loop(count) as vector:
                f.store(NUMBERS, constant, own(line, vector))
            with f.when(f(f"icmp ne i64 {slot}, {_NO_SLOT}")), f.loop(count) as vector:
                f.store(NUMBERS, f.load(NUMBERS, outer(slot, vector)), own(line, vector))
        with f.loop("%rounds") as rounds_done:
            f.do(f"call void %body(ptr {inner}, i64 {count})")
            moved = f.variable(INTEGERS, "zeroinitializer")
            with f.loop("%states") as line, f.loop(count) as vector:
                new = f.load(INTEGERS, own(f(f"add i64 {line}, %lines"), vector))
                change = f(f"xor {INTEGERS} {f.load(INTEGERS, own(line, vector))}, {new}")
                f.store(INTEGERS, f(f"or {INTEGERS} {f.load(INTEGERS, moved)}, {change}"), moved)
                f.store(INTEGERS, new, own(line, vector))
            is_moving = f.any(f(f"icmp ne {INTEGERS} {f.load(INTEGERS, moved)}, zeroinitializer"))
            with f.when(f(f"xor i1 {is_moving}, true")):
                f.leave(rounds_done)
        with f.loop("%states") as line:
            *_, slot = read_line(f, line)
            with f.when(f(f"icmp ne i64 {slot}, {_NO_SLOT}")), f.loop(count) as vector:
                f.store(NUMBERS, f.load(NUMBERS, own(line, vector)), outer(slot, vector))
    f.give()
    return Library(has_variables=True).compiled(f)
