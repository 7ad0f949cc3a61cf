"""The loop over blocks of rows: read and check each column, run the stages, write each result."""

import ctypes
import math
import struct
from collections.abc import Callable

from rulelang.backends.llvm.jit import BITS, BLOCK, CACHE_LINE, LANES, NUMBERS, Function, splat
from rulelang.backends.llvm.library import Library, compiled_once
from rulelang.backends.llvm.readers import DESCRIPTOR, field, spread

DONE, WANTS_COMPLETE, WANTS_GAPS, NO_MEMORY = 0, -1, -2, -3
"""What the driver returns. A number above 0 is the place, from 1, of a column that it refused."""
ENTRIES = struct.Struct("=q2Q")
"""The bytes of scratch memory, and the two functions for a block, of which either may be null."""
JOB = struct.Struct("=5q")
"""The numbers of inputs and of all columns, the rows' start and stop, and the number of members."""
_GIVEN = ["ptr %complete", "ptr %gaps"]
_GIVEN += (f"i64 %{name}" for name in ("inputs", "columns", "start", "stop", "members"))


@compiled_once
def driver() -> Callable[[bytes], int]:
    """It takes the entries, the job and each column's descriptor, one after another."""
    f = Function("i64 @drive(ptr %given)")
    size = f(f"add i64 {f.load('i64', '%given')}, {CACHE_LINE}")
    memory = f(f"call ptr @malloc(i64 {size})")
    with f.when(f(f"icmp eq ptr {memory}, null")):
        f.give(f"i64 {NO_MEMORY}")
    past = f(f"and i64 {f(f'ptrtoint ptr {memory} to i64')}, {CACHE_LINE - 1}")
    scratch = f.at(memory, f(f"sub i64 {CACHE_LINE}, {past}"))
    arguments = [f"ptr {scratch}", f"ptr {f.at('%given', ENTRIES.size + JOB.size)}"]
    for place, (kind, _) in enumerate(map(str.split, _GIVEN), 1):
        arguments.append(f"{kind} {f.load(kind, f.at('%given', 8 * place))}")
    outcome = f(f"call i64 @blocks({', '.join(arguments)})")
    f.do(f"call void @free(ptr {memory})")
    f.give(f"i64 {outcome}")
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
    return Library(has_variables=True).compiled(_blocks(), f).callable(prototype)


def _blocks() -> Function:
    f = Function(f"i64 @blocks(ptr %scratch, ptr %descriptors, {', '.join(_GIVEN)})")
    with f.loop("%members") as member, f.loop("%stop", BLOCK, "%start") as row:
        count = f.least(f(f"sub i64 %stop, {row}"), BLOCK)
        vectors = f(f"udiv i64 {f(f'add i64 {count}, {LANES - 1}')}, {LANES}")

        def transfer(column: str) -> tuple[str, str, str, str]:
            descriptor = f.at("%descriptors", f(f"mul i64 {column}, {DESCRIPTOR.size}"))
            function, data, slot, offset, member_stride = (
                field(f, descriptor, name)
                for name in ("function", "data", "slot", "offset", "member_stride")
            )
            data, slot = f.at(data, f(f"mul i64 {member}, {member_stride}")), f.at("%scratch", slot)
            first = f(f"add i64 {row}, {offset}")
            arguments = f"ptr {descriptor}, ptr {data}, i64 {first}, i64 {count}, ptr {slot}"
            return descriptor, first, f(f"call ptr {function}({arguments})"), slot

        has_gaps = f.variable("i1", "false")
        with f.loop("%inputs") as column:
            descriptor, first, source, slot = transfer(column)
            is_bad, has_gap = _check(f, descriptor, first, count, vectors, source, slot)
            with f.when(is_bad):
                f.give(f"i64 {f(f'add i64 {column}, 1')}")
            is_needed = f(f"trunc i64 {field(f, descriptor, 'is_needed')} to i1")
            matters = f(f"and i1 {has_gap}, {is_needed}")
            f.store("i1", f(f"or i1 {f.load('i1', has_gaps)}, {matters}"), has_gaps)
        has_gaps = f.load("i1", has_gaps)
        block = f(f"select i1 {has_gaps}, ptr %gaps, ptr %complete")
        with f.when(f(f"icmp eq ptr {block}, null")):
            f.give(f"i64 {f(f'select i1 {has_gaps}, i64 {WANTS_GAPS}, i64 {WANTS_COMPLETE}')}")
        f.do(f"call void {block}(ptr %scratch, i64 {vectors})")
        with f.loop("%columns", 1, "%inputs") as column:
            transfer(column)
    f.give(f"i64 {DONE}")
    return f


def _check(
    f: Function, descriptor: str, first: str, count: str, vectors: str, source: str, slot: str
) -> tuple[str, str]:
    """Copy a block's floats to their slot, with NaN for a null. Is any bad, and is any NaN?"""
    # The lanes past the last row repeat it, so that they bring nothing new.
    last = f(f"sub i64 {count}, 1")
    with f.loop(f(f"mul i64 {vectors}, {LANES}"), 1, count) as spare:
        number = f.load("double", f(f"getelementptr double, ptr {slot}, i64 {last}"))
        f.store("double", number, f(f"getelementptr double, ptr {slot}, i64 {spare}"))
    validity = field(f, descriptor, "validity")
    low, high = (spread(f, field(f, descriptor, name)) for name in ("low", "high"))
    least, most = f.variable(NUMBERS, low), f.variable(NUMBERS, high)
    gaps = f.variable(NUMBERS, splat(0))

    def copy(has_nulls: bool) -> None:
        with f.loop(count, LANES) as i:
            address = f(f"getelementptr double, ptr {source}, i64 {i}")
            f.do(
                f"call void @llvm.prefetch.p0(ptr {f.at(address, BLOCK * 8)}, i32 0, i32 2, i32 1)"
            )
            numbers = f.load(NUMBERS, address)
            if has_nulls:
                is_valid = _valid(
                    f, validity, f(f"add i64 {first}, {i}"), f(f"sub i64 {last}, {i}")
                )
                numbers = f(
                    f"select {BITS} {is_valid}, {NUMBERS} {numbers}, {NUMBERS} {splat(math.nan)}"
                )
            f.store(NUMBERS, numbers, f(f"getelementptr double, ptr {slot}, i64 {i}"))
            for extreme, order in ((least, "olt"), (most, "ogt"), (gaps, "uno")):
                old = f.load(NUMBERS, extreme)
                passes = f(
                    f"fcmp {order} {NUMBERS} {numbers}, {numbers if order == 'uno' else old}"
                )
                f.store(
                    NUMBERS,
                    f(f"select {BITS} {passes}, {NUMBERS} {numbers}, {NUMBERS} {old}"),
                    extreme,
                )

    for has_nulls in (False, True):
        with f.when(f(f"icmp {'ne' if has_nulls else 'eq'} ptr {validity}, null")):
            copy(has_nulls)
    too_low = f(f"fcmp olt {NUMBERS} {f.load(NUMBERS, least)}, {low}")
    too_high = f(f"fcmp ogt {NUMBERS} {f.load(NUMBERS, most)}, {high}")
    is_nan = f(f"fcmp uno {NUMBERS} {f.load(NUMBERS, gaps)}, {splat(0)}")
    return f.any(f(f"or {BITS} {too_low}, {too_high}")), f.any(is_nan)


def _valid(f: Function, bitmap: str, row: str, rows_after: str) -> str:
    """A vector's bits of Arrow's bitmap, which may straddle two bytes. Spare lanes are null."""
    final = f.least(rows_after, LANES - 1)
    low, high = (
        f(f"zext i8 {f.load('i8', f.at(bitmap, f(f'lshr i64 {each}, 3')))} to i64")
        for each in (row, f(f"add i64 {row}, {final}"))
    )
    both = f(f"or i64 {low}, {f(f'shl i64 {high}, 8')}")
    bits = f(f"lshr i64 {both}, {f(f'and i64 {row}, 7')}")
    power = f(f"shl i64 2, {final}")
    kept = f(f"and i64 {bits}, {f(f'sub i64 {power}, 1')}")
    return f(f"bitcast i{LANES} {f(f'trunc i64 {kept} to i{LANES}')} to {BITS}")
