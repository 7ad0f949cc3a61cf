"""Cells and columns of any type as text."""

import datetime
import json
from collections.abc import Container
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from rulelang.errors import FileError
from rulelang.values import show
from rulelang.values.spelling import Percent, fold

_PLAIN_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_PERIOD = "pandas.period"
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}
_PERIOD_UNITS |= {"s": "s", "S": "s", "ms": "ms", "us": "us", "ns": "ns"}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def bytes_of(texts: Any) -> bytes:
    """An Arrow array's texts, end to end. They are searched far sooner than its cells."""
    _, ends, data = texts.buffers()
    if not data or not len(texts):
        return b""
    offsets = np.frombuffer(ends, np.int32 if texts.type == pa.string() else np.int64)
    return data[int(offsets[texts.offset]) : int(offsets[texts.offset + len(texts)])].to_pybytes()  # type: ignore[no-any-return]


def cell_text(cell: object) -> str | None:
    if isinstance(cell, (dict, list)):
        return json_text(cell, ", ", ": ")
    if isinstance(cell, datetime.timedelta):
        return _duration_text(cell // datetime.timedelta(microseconds=1), 6)
    if isinstance(cell, Percent):  # As 0.25, it would be misread on a scale to 100.
        return f"{cell * 100:.15g}%"
    return None if cell is None else show(cell)


def json_text(cell: Any, comma: str = ",", colon: str = ":") -> str:
    """A cell as JSON, in which a decimal is a number with all its digits."""
    if isinstance(cell, Decimal) and cell.is_finite():
        return str(cell)
    if isinstance(cell, (dict, list)):
        with suppress(TypeError, ValueError):  # It holds more than plain JSON.
            return _encoder(comma, colon).encode(cell)
    if isinstance(cell, dict):
        pairs = (f"{json_text(str(k))}{colon}{json_text(v, comma, colon)}" for k, v in cell.items())
        return f"{{{comma.join(pairs)}}}"
    if isinstance(cell, (list, tuple)):
        return f"[{comma.join(json_text(each, comma, colon) for each in cell)}]"
    cell = None if cell != cell else cell
    return _to_json(cell).decode()


def json_texts(column: Any) -> list[str]:
    """The `json_text` of each cell."""
    if not isinstance(column, list) and pa.types.is_decimal(column.type):
        return column.cast(pa.string()).fill_null("null").to_pylist()  # type: ignore[no-any-return]
    cells = cells_of(column)
    if not cells or not set(map(type, cells)) <= {*_PLAIN_TYPES, datetime.date, type(None)}:
        return list(map(json_text, cells))
    # With an indent each cell has a line, as a text's own line breaks are escaped.
    lines = _to_json([None if cell != cell else cell for cell in cells], indent=0)
    return lines.decode()[2:-2].split(",\n")


def _to_json(cells: Any, indent: int | None = None) -> bytes:
    from pydantic_core import to_json

    return to_json(cells, indent=indent, bytes_mode="base64", inf_nan_mode="strings", fallback=str)


@cache
def _encoder(comma: str, colon: str) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(comma, colon))


def _duration_text(ticks: int, places: int) -> str:
    """Hours, minutes and seconds, from a count of seconds with so many decimal places."""
    seconds, fraction = divmod(abs(ticks), 10**places)
    text = f"{'-' * (ticks < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:0{places}}" if fraction else text


def cells_of(column: Any) -> list[Any]:
    """Python's own values, or texts for the times that are too fine or too far for those."""
    if isinstance(column, list):
        return column
    with suppress(OverflowError, pa.ArrowInvalid):
        is_fine = getattr(column.type, "unit", None) == "ns"
        return (column.cast(_in_microseconds(column.type)) if is_fine else column).to_pylist()  # type: ignore[no-any-return]
    return column_text(column).to_pylist()  # type: ignore[no-any-return]


def _in_microseconds(kind: Any) -> Any:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def column_text(column: Any) -> Any:
    if isinstance(column, pa.StringArray):
        return column
    if not isinstance(column, list) and pa.types.is_duration(column.type):
        places, ticks = _PLACES[column.type.unit], column.cast(pa.int64()).to_pylist()
        return pa.array([n if n is None else _duration_text(n, places) for n in ticks], pa.string())
    with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid, OverflowError):
        typed = _typed(column) if isinstance(column, list) else column
        if typed is not None:
            texts = typed.cast(pa.string())
            # Arrow would write 12000000000 as 1.2e+10.
            if typed.type != pa.float64() or b"e+" not in bytes_of(texts):
                return texts
    cells = column if isinstance(column, list) else column.to_pylist()
    return pa.array(list(map(cell_text, cells)), pa.string())


def as_shown(column: Any, field: Any) -> Any:
    """A column of pandas's periods as the texts that pandas writes; any other as it is."""
    if getattr(field.type, "extension_name", "") == _PERIOD:
        column, described = column.storage, field.type.__arrow_ext_serialize__()
    elif (field.metadata or {}).get(b"ARROW:extension:name") == _PERIOD.encode():
        described = field.metadata[b"ARROW:extension:metadata"]
    else:
        return column
    frequency, coded = json.loads(described)["freq"], column.dictionary_encode()
    texts = [_period_text(ordinal, frequency) for ordinal in coded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(coded.indices)


def _period_text(ordinal: int, frequency: str) -> str:
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "W":
        last = np.datetime64(7 * ordinal + (_WEEKDAYS.index(anchor or "SUN") + 1) % 7 - 4, "D")
        return f"{last - np.timedelta64(6, 'D')}/{last}"
    if unit not in _PERIOD_UNITS:
        raise FileError(f"periods of the frequency {frequency} cannot be read; save them as text")
    text = str(np.datetime64(ordinal, _PERIOD_UNITS[unit])).replace("T", " ")  # type: ignore[call-overload]
    return text + ":00" * (_PERIOD_UNITS[unit] == "h")


def without_words(column: Any, words: Container[str]) -> Any:
    """The column, with an empty cell for each whose folded text is one of the words."""
    if isinstance(column, list):
        return [None if fold(cell_text(cell) or "") in words else cell for cell in column]
    coded = column_text(column).dictionary_encode()
    is_word = pa.array([fold(each) in words for each in coded.dictionary.to_pylist()], pa.bool_())
    is_empty = is_word.take(coded.indices).fill_null(False).to_numpy(zero_copy_only=False)
    return (
        column.take(pa.array(np.arange(len(column)), mask=is_empty)) if is_empty.any() else column
    )


def _typed(cells: list[Any]) -> Any:
    types = set(map(type, cells)) - {type(None)}
    kind = float if types == {int, float} else types.pop() if len(types) == 1 else None
    return pa.array(cells, _PLAIN_TYPES[kind]) if kind in _PLAIN_TYPES else None
