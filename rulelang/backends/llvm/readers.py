"""The machine code that reads a block of a column into floats, and that writes a block of results.

Each is a function of a *descriptor*, the data's address, the first row, the count of rows, and a
slot. A reader fills the slot, or else returns the address at which the floats lie already. No cell
is trusted: positions and lengths are held to the sizes of what they point into.
"""

import struct
from collections.abc import Callable

import numpy as np

from rulelang.backends.columns import MULTIPLIERS, PIECE, TEXT_ENTRY, UNLISTED
from rulelang.backends.llvm.jit import BITS, BLOCK, LANES, NUMBERS, Function, double, splat
from rulelang.backends.llvm.library import Library, compiled_once

FIELDS = {"function": "ptr", "data": "ptr", "slot": "i64", "member_stride": "i64", "high": "double"}
FIELDS |= {"low": "double", "offset": "i64", "stride": "i64", "is_needed": "i64", "validity": "ptr"}
FIELDS |= {"table": "ptr", "entries": "i64", "texts": "ptr", "buffers": "i64"}
DESCRIPTOR = struct.Struct("=2Q2q2d3q5Q")
RESULT_DESCRIPTOR = struct.Struct("=2Q2qd72x")
"""A result has only the first five fields. The rest are zero."""
_SIGNATURE = "ptr @transfer(ptr %descriptor, ptr %data, i64 %first, i64 %count, ptr %slot)"
_PAIR = "<2 x i64>"
_SEEN_BITS = 7
_INLINE_VIEW = 12
"""Arrow keeps a text of up to this many bytes inside its view."""


def field(f: Function, descriptor: str, name: str) -> str:
    return f.load(FIELDS[name], f.at(descriptor, 8 * list(FIELDS).index(name)))


def copy(f: Function, target: str, source: str, size: str) -> None:
    f.do(f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)")


@compiled_once
def reader(form: str, has_table: bool) -> Library:
    f = Function(_SIGNATURE)
    stride = field(f, "%descriptor", "stride")
    if form == "float64":
        _pass_floats(f, stride)
    read = _text_reader(f, form, stride) if "text" in form else _number_reader(f, form, has_table)
    if form == "text view":
        read = _remembering(f, read)
    with f.loop("%count") as i:
        row = f(f"add i64 %first, {i}")
        number = read(row, f.at("%data", f(f"mul i64 {row}, {stride}")))
        f.store("double", number, f(f"getelementptr double, ptr %slot, i64 {i}"))
    f.give("ptr %slot")
    return Library(has_variables=True).compiled(f)


@compiled_once
def writer(width: int) -> Library:
    """Cells narrower than a float are whole numbers up to the descriptor's `high`, which is NaN."""
    f = Function(_SIGNATURE)
    if width < 8:
        high, wholes = spread(f, field(f, "%descriptor", "high")), f"<{LANES} x i{width * 8}>"
        with f.loop("%count", LANES) as i:
            numbers = f.load(NUMBERS, f(f"getelementptr double, ptr %slot, i64 {i}"))
            is_below = f(f"fcmp olt {NUMBERS} {numbers}, {high}")
            numbers = f(f"select {BITS} {is_below}, {NUMBERS} {numbers}, {NUMBERS} {high}")
            codes = f(f"fptosi {NUMBERS} {numbers} to <{LANES} x i32>")
            codes = codes if width == 4 else f(f"trunc <{LANES} x i32> {codes} to {wholes}")
            f.store(wholes, codes, f.at("%slot", f(f"mul i64 {i}, {width}")))
    copy(f, f.at("%data", f(f"mul i64 %first, {width}")), "%slot", f(f"mul i64 %count, {width}"))
    f.give("ptr %slot")
    return Library().compiled(f)


def spread(f: Function, number: str) -> str:
    """A vector with one float in every lane."""
    first = f(f"insertelement {NUMBERS} {splat(0)}, double {number}, i32 0")
    return f(f"shufflevector {NUMBERS} {first}, {NUMBERS} poison, <{LANES} x i32> zeroinitializer")


def _pass_floats(f: Function, stride: str) -> None:
    is_whole_block = f(
        f"and i1 {f(f'icmp eq i64 {stride}, 8')}, {f(f'icmp eq i64 %count, {BLOCK}')}"
    )
    with f.when(is_whole_block):
        f.give(f"ptr {f('getelementptr double, ptr %data, i64 %first')}")
    with f.when(f(f"icmp eq i64 {stride}, 0")):
        numbers = spread(f, f.load("double", "%data"))
        with f.loop("%count", LANES) as i:
            f.store(NUMBERS, numbers, f(f"getelementptr double, ptr %slot, i64 {i}"))
        f.give("ptr %slot")


def _number_reader(f: Function, form: str, has_table: bool) -> Callable[[str, str], str]:
    table, entries = (field(f, "%descriptor", name) for name in ("table", "entries"))

    def read(row: str, cell: str) -> str:
        if form == "float64":
            return f.load("double", cell)
        if form == "bit":
            byte = f(f"zext i8 {f.load('i8', f.at('%data', f(f'lshr i64 {row}, 3')))} to i64")
            shift = f(f"and i64 {row}, 7")
            whole = f(f"and i64 {f(f'lshr i64 {byte}, {shift}')}, 1")
        else:
            kind = f"i{np.dtype(form).itemsize * 8}"
            whole, extend = f.load(kind, cell), "sext" if form.startswith("int") else "zext"
            whole = whole if kind == "i64" else f(f"{extend} {kind} {whole} to i64")
        if not has_table:
            return f(f"{'uitofp' if form == 'uint64' else 'sitofp'} i64 {whole} to double")
        # The last entry stands for every number that the table lacks.
        position = f.least(whole, f(f"sub i64 {entries}, 1"))
        return f.load("double", f(f"getelementptr double, ptr {table}, i64 {position}"))

    return read


def _remembering(f: Function, read: Callable[[str, str], str]) -> Callable[[str, str], str]:
    """Equal views are equal texts, so a view that this block has had need not be looked up."""
    seen = f.variable(f"[{1 << _SEEN_BITS} x [4 x i64]]")
    with f.loop(32 << _SEEN_BITS, 32) as at:
        f.store(_PAIR, "splat (i64 -1)", f.at(seen, at))
        f.store("double", double(UNLISTED), f.at(f.at(seen, at), 16))

    def remembered(row: str, cell: str) -> str:
        words = [f.load("i64", f.at(cell, at)) for at in (0, 8)]
        mixed = f(f"mul i64 {f(f'add i64 {words[0]}, {words[1]}')}, {MULTIPLIERS[0] - 2**64}")
        entry = f(
            f"getelementptr [4 x i64], ptr {seen}, i64 {f(f'lshr i64 {mixed}, {64 - _SEEN_BITS}')}"
        )
        first, second = (
            f(f"xor i64 {word}, {f.load('i64', f.at(entry, 8 * i))}")
            for i, word in enumerate(words)
        )
        with f.when(f(f"icmp ne i64 {f(f'or i64 {first}, {second}')}, 0")):
            f.store(_PAIR, f.load(_PAIR, cell), entry)
            f.store("double", read(row, cell), f.at(entry, 16))
        return f.load("double", f.at(entry, 16))

    return remembered


def _text_reader(f: Function, form: str, stride: str) -> Callable[[str, str], str]:
    table, entries, texts, buffers = (
        field(f, "%descriptor", name) for name in ("table", "entries", "texts", "buffers")
    )
    masks = f.variable(f"[{2 * PIECE} x i8]")
    f.store(_PAIR, "splat (i64 -1)", masks)
    f.store(_PAIR, "zeroinitializer", f.at(masks, PIECE))

    def choose(condition: str, kind: str, then: str | int, otherwise: str | int) -> str:
        return f(f"select i1 {condition}, {kind} {then}, {kind} {otherwise}")

    def whole(kind: str, address: str) -> str:
        loaded = f.load(kind, address)
        return loaded if kind == "i64" else f(f"zext {kind} {loaded} to i64")

    def in_buffer(buffer: str | int, start: str) -> tuple[str, str]:
        """An address, and the bytes from there to the end of the buffer."""
        entry = f(f"getelementptr {_PAIR}, ptr {texts}, i64 {buffer}")
        size = f.load("i64", f.at(entry, 8))
        start = f.least(start, size)
        return f.at(f.load("ptr", entry), start), f(f"sub i64 {size}, {start}")

    def locate(row: str, cell: str) -> tuple[str, str, str]:
        """The text's address and length, and how many bytes may be read there."""
        if form == "fixed text":
            width = f.load("i64", texts)
            return cell, width, width
        if form != "text view":
            kind = f"i{form[-2:]}"
            start, end = whole(kind, cell), whole(kind, f.at(cell, stride))
            address, room = in_buffer(0, start)
            return address, f.least(f(f"sub i64 {end}, {start}"), room), room
        length = whole("i32", cell)
        buffer = f.least(whole("i32", f.at(cell, 8)), f(f"sub i64 {buffers}, 1"))
        address, room = in_buffer(buffer, whole("i32", f.at(cell, 12)))
        is_inline = f(f"icmp ule i64 {length}, {_INLINE_VIEW}")
        # The next view may be read too, unless this is the block's last.
        following = f(f"sub i64 {f('add i64 %first, %count')}, {row}")
        own = f(f"sub i64 {f(f'mul i64 {following}, 16')}, 4")
        room = choose(is_inline, "i64", own, room)
        return choose(is_inline, "ptr", f.at(cell, 4), address), f.least(length, room), room

    def piece(address: str, length: str, room: str) -> tuple[str, str]:
        """The first 16 bytes as two words, with zeros after the text's end."""
        kept, source = f.least(length, PIECE), f.variable("ptr", address)
        if form == "fixed text":
            # Cells of one word, such as the addresses of objects, need no copy.
            with f.when(f(f"icmp eq i64 {length}, 8")):
                f.store(
                    "i64", f.load("i64", address), spare := f.variable(_PAIR, "zeroinitializer")
                )
                f.store("ptr", spare, source)
            room = choose(f(f"icmp eq i64 {length}, 8"), "i64", PIECE, room)
        with f.when(f(f"icmp ult i64 {room}, {PIECE}")):
            copy(f, spare := f.variable(_PAIR, "zeroinitializer"), address, kept)
            f.store("ptr", spare, source)
        start, mask = f.load("ptr", source), f.at(masks, f(f"sub i64 {PIECE}, {kept}"))
        first, second = (
            f(f"and i64 {f.load('i64', f.at(start, at))}, {f.load('i64', f.at(mask, at))}")
            for at in (0, 8)
        )
        return first, second

    def mix(mixed: str, words: tuple[str, str]) -> str:
        """As `columns.text_table` does."""
        first, second = (each - 2**64 for each in MULTIPLIERS)
        product = f(f"mul i64 {f(f'xor i64 {mixed}, {words[0]}')}, {first}")
        mixed = f(f"mul i64 {f(f'add i64 {product}, {words[1]}')}, {second}")
        return f(f"xor i64 {mixed}, {f(f'lshr i64 {mixed}, 32')}")

    def read(row: str, cell: str) -> str:
        address, length, room = locate(row, cell)
        words = piece(address, length, room)
        mixed = f.variable("i64", mix(length, words))
        with f.loop(length, PIECE, PIECE) as at:
            rest = piece(
                f.at(address, at), *(f(f"sub i64 {each}, {at}") for each in (length, room))
            )
            f.store("i64", mix(f.load("i64", mixed), rest), mixed)
        start, number = f.load("i64", mixed), f.variable("double", double(UNLISTED))
        with f.loop(entries) as look:
            place = f(f"and i64 {f(f'add i64 {start}, {look}')}, {f(f'sub i64 {entries}, 1')}")
            entry = f.at(table, f(f"mul i64 {place}, {TEXT_ENTRY.itemsize}"))
            own = [f.load("i64", f.at(entry, at)) for at in (0, 8, 16)]
            first, second, third = (
                f(f"xor i64 {a}, {b}") for a, b in zip(own, (*words, length), strict=True)
            )
            change = f.variable("i64", f(f"or i64 {f(f'or i64 {first}, {second}')}, {third}"))
            is_long = f(f"icmp ugt i64 {length}, {PIECE}")
            with f.when(f(f"and i1 {is_long}, {f(f'icmp eq i64 {third}, 0')}")):
                stored = f.load("ptr", f.at(entry, 24))
                order = f(f"call i32 @memcmp(ptr {stored}, ptr {address}, i64 {length})")
                f.store("i64", f(f"zext i32 {order} to i64"), change)
            with f.when(f(f"icmp eq i64 {f.load('i64', change)}, 0")):
                f.store("double", f.load("double", f.at(entry, 32)), number)
                f.leave(look)
            with f.when(f(f"icmp slt i64 {own[2]}, 0")):
                f.leave(look)
        return f.load("double", number)

    return read
