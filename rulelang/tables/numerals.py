"""Reads the usual numbers in a column of text all at once, as `read_number` would one by one."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulelang.tables.texts import bytes_of
from rulelang.values.spelling import DIGITS, GROUP_MARKS, DecimalMark

_PROBED_CELLS = 64


def plain_numbers(texts: Any, mark: DecimalMark | None) -> Any:
    """The numbers, if every cell is empty or as plain as -1234.5; otherwise None."""
    if mark == "?" or (mark == "," and b"." in bytes_of(texts)):
        return None
    with suppress(pa.ArrowInvalid):
        # Each cell that fails is slow, so a column of words is found out on a few.
        for part in (texts[:_PROBED_CELLS], texts):
            numbers = _parsed(_with_points(part) if mark == "," else part)
        return numbers.to_numpy(zero_copy_only=False)
    return None


def _with_points(texts: Any) -> Any:
    """Commas as points, in one pass over the bytes."""
    *layout, data = texts.buffers()
    changed = data and pa.py_buffer(data.to_pybytes().replace(b",", b"."))
    return pa.Array.from_buffers(texts.type, len(texts), [*layout, changed], offset=texts.offset)


def _parsed(texts: Any) -> Any:
    """Whole numbers parse twice as fast as such. Arrow would read 0x10 as one, so look first."""
    if len(texts) > _PROBED_CELLS and (data := texts.buffers()[2]):
        characters = np.frombuffer(data, np.uint8)
        if characters.min() >= ord("0") and characters.max() <= ord("9"):
            with suppress(pa.ArrowInvalid):
                return texts.cast(pa.int64()).cast(pa.float64())
    return texts.cast(pa.float64())


def dressed_numbers(texts: Any, mark: DecimalMark | None, currency: str) -> tuple[Any, Any]:
    """The numbers that have only spaces, thousands or this currency; and which cells are others."""
    point = "," if mark == "," else "."
    # Where the mark is not known, only whole numbers are beyond doubt.
    digits = "[0-9]+" if mark == "?" or (not mark and b"," in bytes_of(texts)) else DIGITS[point]
    sign = re.escape(currency)
    shapes = f"[-+]?(?:{sign}[ \xa0]?)?{digits}|[-+]?{digits}[ \xa0]?{sign}"
    is_usual = pc.match_substring_regex(
        texts, f"^ *(?:{shapes}) *$" if sign else f"^ *[-+]?{digits} *$"
    )
    usual = pc.if_else(is_usual, texts, None)
    data = bytes_of(usual)
    for dress in (currency, *GROUP_MARKS[point]):
        if dress and dress.encode() in data:
            usual = pc.replace_substring(usual, dress, "")
    usual = _with_points(usual) if point == "," else usual
    numbers = usual.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    return numbers, pc.invert(is_usual).fill_null(False).to_numpy(zero_copy_only=False)
