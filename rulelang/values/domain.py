"""The base of all domains, and what they share: values as text, and cells as plain objects."""

import json
import math
import re
import sys
from collections.abc import Callable, Mapping
from datetime import date
from enum import Enum
from numbers import Number
from types import MappingProxyType
from typing import Any, TypeAlias

from rulelang.errors import printable
from rulelang.values.spelling import SPREADSHEET_ERROR, UNCALCULATED, DecimalMark, number_text

Value: TypeAlias = str | float | bool
"""A date is a `datetime.date` where users meet it, and elsewhere its day number."""


class Domain:
    """The values that a variable may hold, and every way in which one enters or leaves.

    Inside the graph a value is one float. A domain reads cells into values, encodes values as
    floats and decodes them again, so that no back end needs to know what the floats stand for.
    """

    values: tuple[Any, ...] = ()
    """The values that it lists."""
    open = False
    """Whether it admits values beside those that it lists."""
    clamp = False
    places: int | None = None
    """The most decimal places that its floats have."""
    is_measure = False
    """Whether its values are amounts on a scale, and not a choice."""

    @property
    def numeric(self) -> bool:
        """Whether its values are numbers, which arithmetic may use."""
        return self.is_measure

    @property
    def is_coded(self) -> bool:
        """Whether a value travels as the code of its text. All variables share the codes."""
        return False

    @property
    def bounded(self) -> bool:
        return False

    @property
    def by_text(self) -> Mapping[str, str | float]:
        """The values that it names, by their texts."""
        return MappingProxyType({})

    @property
    def widened(self) -> "Domain":
        """The domain for a table's actual results, where an unforeseen value is no bad cell."""
        return self

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest float that a given value may be encoded as."""
        return -sys.float_info.max, sys.float_info.max

    @property
    def takes_any_number(self) -> bool:
        """Whether every number within `limits` and `places` is a value, encoded as itself."""
        return self.is_measure or (self.numeric and self.open)

    def read(self, cell: object, mark: DecimalMark | None = None) -> Any:
        """The value that a cell or an answer stands for, or None if it is missing.

        Raises ValueError, with the end of a sentence about the cell, if it is no value.
        """
        raise NotImplementedError

    def spellings(self) -> list[Any]:
        """The usual texts and whole numbers for the values that it lists, to read in advance."""
        return []

    def could_hold(self, text: str) -> bool:
        """Whether a word that is read as missing might have been meant as a value."""
        return False

    def encode(self, value: Any, code_of: Callable[[str], float]) -> float:
        """The float for a value. `code_of` gives the code of a text."""
        return float(value)

    def decode(self, number: float, text_of: Callable[[int], str]) -> Any:
        """The value for a float that is not NaN. `text_of` gives the text of a code."""
        return number

    def encode_known(self, cell: object, codes: Mapping[str, float]) -> float | None:
        """The float for a cell, NaN if it is missing; None if it is bad, new or in doubt."""
        try:
            if (value := self.read(cell)) is not None:
                return self.encode(value, codes.__getitem__)
        except (ValueError, KeyError):
            return None
        return None if isinstance(cell, str) and self.could_hold(cell) else math.nan

    def show(self, value: Value) -> str:
        """A result as it is written."""
        return show(value)

    def choices(self, code_count: int) -> int | None:
        """If its floats are the whole numbers from 0, how many there are."""
        return None

    def schema(self) -> list[dict[str, Any]]:
        """The JSON Schemas of the forms that a value can take."""
        raise NotImplementedError


def show(value: object) -> str:
    """A value as a person would type it."""
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        if any(isinstance(each, dict) for each in value):
            return json.dumps(for_json(value), ensure_ascii=False)
        return f"[{', '.join('unknown' if each is None else _as_item(each) for each in value)}]"
    return number_text(float(value)) if isinstance(value, float) else str(value)


def _as_item(value: object) -> str:
    is_odd = isinstance(value, str) and re.search("[,;\n]", value)
    return json.dumps(value, ensure_ascii=False) if is_odd else show(value)


def for_json(value: Any) -> Any:
    """A value, or a list or a dict of them, with each date as ISO text."""
    if isinstance(value, list):
        return list(map(for_json, value))
    if isinstance(value, dict):
        return {key: for_json(each) for key, each in value.items()}
    return str(value) if isinstance(value, date) else value


def quoted(cell: object) -> str:
    """A cell or an answer as a message shows it."""
    text = printable(show(plain(cell)))
    text = text if len(text) <= 60 else text[:60] + "…"
    return f"'{text}'" if isinstance(cell, str) else text


def plain(cell: Any) -> Any:
    """NumPy scalars as Python's own, and every library's "not available" as None."""
    if type(cell) is str:
        return cell
    if isinstance(cell, Enum):
        cell = cell.value
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if getattr(cell, "shape", None) == ():
        kind = getattr(getattr(cell, "dtype", None), "kind", "")
        if kind in ("m", "M"):  # A time is not its count of nanoseconds.
            return None if cell != cell else str(cell)
        # A float32 is the decimal that it stands for.
        cell = float(str(cell)) if kind == "f" else cell.item()
    if hasattr(cell, "is_snan"):  # A Decimal, which may not even be compared.
        return None if cell.is_nan() else cell
    return None if isinstance(cell, Number) and cell != cell else cell


def is_gap(cell: object) -> bool:
    return plain(cell) is None


def refuse_errors(cell: object) -> None:
    if isinstance(cell, str) and cell == UNCALCULATED:
        raise ValueError("is a formula with no result; open the workbook and save it")
    if isinstance(cell, str) and "#" in cell and re.fullmatch(SPREADSHEET_ERROR, cell.strip()):
        raise ValueError("is a spreadsheet's error; mend or empty the cell")
