"""The decimal mark and the currency of each column of text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rulelang.tables.texts import bytes_of, is_text
from rulelang.values.date import EITHER_WAY, DateOrder, order_of
from rulelang.values.spelling import CURRENCY, DIGITS, DecimalMark, currency_of

_GLANCE = 16
_USUAL: dict[str, DecimalMark] = {";": ",", ",": "."}
"""Semicolons are what spreadsheets write where the decimal mark is a comma."""


class _Evidence(NamedTuple):
    shown: frozenset[DecimalMark] = frozenset()
    """The marks that some cell shows beyond doubt."""
    doubtful: frozenset[str] = frozenset()
    """The marks in cells such as 1,234."""
    is_numeric: bool = False
    doubt: float = 0.0
    """The share of the marked numbers that are such as 1,234."""


def own_mark(column: Any) -> DecimalMark | None:
    """The mark that a column's own cells show; "?" if they show both."""
    return _agreed(_evidence(column).shown)


class Marks(Mapping[int, DecimalMark | None]):
    """The decimal marks, by position: as a column shows its own, or else as the separator implies.
    For a column of dates, the mark is the order of the day and the month.

    A mark or a currency is settled, when asked for, by the first batch whose cells have one. It
    then holds for the whole column, so that a later cell cannot be read another way.
    """

    def __init__(self, separator: str = "") -> None:
        self.separator = separator
        self.stated: DecimalMark | None = None
        self.stated_order: DateOrder | None = None
        self._settled: dict[int, DecimalMark] = {}
        self._currencies: dict[int, str] = {}
        self._columns: Sequence[Any] = []

    def look_at(self, columns: Sequence[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, position: int) -> DecimalMark | None:
        if position not in self._settled and position < len(self):
            if dates := _dates_either_way(self._columns[position]):
                if order := self.stated_order or order_of(dates):
                    self._settled[position] = order
                return order
            shown, doubtful, _, doubt = _evidence(self._columns[position])
            own, usual = _agreed(shown), _USUAL.get(self.separator)
            # One 3.5 typed among many such as 1,250 must not make thousands of them.
            if own and own != usual and doubtful - shown and doubt > (0.5 if usual else 0.8):
                own = "?"
            if own in (".", ","):
                self._settled[position] = own
            elif own or doubtful:
                self._settled[position] = self.stated or own or self._implied(doubtful)
        # A list may have dates in its items. A number takes no notice of their order.
        return self._settled.get(position) or self.stated_order

    def _implied(self, doubtful: frozenset[str]) -> DecimalMark:
        """For cells such as 1,234: the separator's mark, unless other columns contradict it."""
        usual = _USUAL.get(self.separator, "?" if "," in doubtful else ".")
        if self.separator == "," and "," not in doubtful:
            return "."
        numeric = (each for each in map(_evidence, self._columns) if each.is_numeric)
        others = frozenset().union(*(each.shown for each in numeric))
        # Programs write decimal points whatever the separator, so that alone makes no thousands.
        is_unsupported = usual == "," and "." in doubtful and not others
        return "?" if others - {usual} or is_unsupported else usual

    def currency(self, position: int) -> str:
        if not self._currencies.get(position):
            texts = _texts(self._columns[position])
            data = bytes_of(texts) if is_text(texts) else b""
            # Of the characters up to the digits, only $ is a currency.
            has_signs = b"$" in data or np.frombuffer(data, np.uint8).max(initial=0) > ord("9")
            self._currencies[position] = _first_currency(texts) if has_signs else ""
        return self._currencies[position]


def _dates_either_way(column: Any) -> list[str]:
    """The distinct cells such as 1/2/2027, if the first that are filled include a date."""
    texts = _texts(column)
    first = texts.drop_null()[:_GLANCE].to_pylist() if is_text(texts) else []
    if not any(re.match(r"\s*\d+[-/]\d+[-/]\d", each) for each in first):
        return []
    import pyarrow.compute as pc

    return texts.filter(pc.match_substring_regex(texts, f"^{EITHER_WAY}")).unique().to_pylist()  # type: ignore[no-any-return]


def _agreed(marks: frozenset[DecimalMark]) -> DecimalMark | None:
    return "?" if len(marks) > 1 else next(iter(marks), None)


def _first_currency(texts: Any) -> str:
    import pyarrow.compute as pc

    amounts = pc.match_substring_regex(
        texts, f"(?i)(?:{CURRENCY})[^a-z]*[0-9]|[0-9][^a-z]*(?:{CURRENCY})"
    )
    first = texts.filter(amounts)[:1].to_pylist()
    return currency_of(first[0]) if first else ""


def _texts(column: Any) -> Any:
    """The texts of a column of any kind, as one Arrow array."""
    if isinstance(column, list):
        texts = [cell for cell in column if isinstance(cell, str)]
        column = pa.array([cell.encode(errors="replace") for cell in texts], pa.string())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary
    return column


def _evidence(column: Any) -> _Evidence:
    column = _texts(column)
    data = bytes_of(column) if is_text(column) else b""
    present: list[DecimalMark] = [mark for mark in (".", ",") if mark.encode() in data]
    if not present:
        return _Evidence()
    if len(present) == 1 and any(_shows(present[0], x) for x in column[:_GLANCE].to_pylist()):
        return _Evidence(frozenset(present), is_numeric=True)
    import pyarrow.compute as pc

    marked = column.filter(pc.match_substring_regex(column, "[0-9][.,]|[.,][0-9]"))
    point, comma = (pc.match_substring_regex(marked, _dressed(mark)) for mark in ".,")
    either = marked.filter(pc.and_(point, comma))
    fitting: dict[DecimalMark, int] = {".": point.true_count, ",": comma.true_count}
    numbers = sum(fitting.values()) - len(either)
    return _Evidence(
        frozenset(mark for mark, count in fitting.items() if count > len(either)),
        frozenset(mark for mark in ".," if mark.encode() in bytes_of(either)),
        is_numeric=numbers >= 0.75 * len(marked),
        doubt=len(either) / max(numbers, 1),
    )


def _shows(mark: str, cell: str | None) -> bool:
    """The usual case, which is known sooner than Arrow can be asked."""
    whole, _, fraction = (cell or "").partition(mark)
    return whole.isdigit() and fraction.isdigit() and (len(fraction) != 3 or whole == "0")


def _dressed(mark: str) -> str:
    dress = rf"(?:[-−+()%\s\xa0\x{{202f}}]|{CURRENCY})*"
    return f"^{dress}{DIGITS[mark]}{dress}$"
