"""Lists of plain values or of records. A list travels as its length, and its items apart."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rulelang.base import limits
from rulelang.values.domain import Domain, plain, quoted, refuse_errors
from rulelang.values.spelling import MISSING, DecimalMark, fold, loosest

_ITEM = r"""\s*("[^"]*"|'[^']*'|[^{0}]+?)\s*(?:[{0}]|$)"""
_ONE_NUMBER = r"^[^,]*\d,\d[^,]*$|\d,\d.*, |, .*\d,\d|^\d{1,3}(,\d{3})+(\.\d+)?$"
_OTHER_SEPARATORS = r"(?i)[/|&+,]|\band\b"


class ItemError(ValueError):
    """A bad item, whose `place` is such as `[2].price`."""

    def __init__(self, place: str, cell: object, reason: object) -> None:
        super().__init__(f"has {quoted(cell)} at {place}, which {reason}")
        self.place, self.words = place, f"{quoted(cell)} {reason}"


@dataclass(frozen=True)
class List(Domain):
    """The domains `list` and `list of ...`.

    >>> from rulelang.values import Category
    >>> allergies = List({"": Category(("penicillin", "sulfa"))})
    >>> [allergies.read(cell) for cell in ("Penicillin; sulfa", '["sulfa"]', "[]", "")]
    [['penicillin', 'sulfa'], ['sulfa'], [], None]
    """

    fields: Mapping[str, Domain] = field(default_factory=dict, hash=False)
    """The domain of each field of an item. That of a plain item is under the empty name."""

    def items(self, cell: Any) -> Sequence[Any] | None:
        """A cell's items, still unread; None if the list is missing."""
        if type(cell) is not list:
            if (cell := plain(cell)) is None or (isinstance(cell, str) and self._is_gap(cell)):
                return None
            cell = self._parsed(cell.strip()) if isinstance(cell, str) else cell
        if type(cell) is not list:
            if isinstance(cell, (Mapping, bytes)) or not hasattr(cell, "__len__"):
                if "" not in self.fields or isinstance(cell, (Mapping, bytes)):
                    raise ValueError('is not a list; write one such as [{"name": "value"}]')
                cell = [cell]
            cell = sorted(cell, key=str) if isinstance(cell, (set, frozenset)) else list(cell)
        if len(cell) > limits.LIST_ITEMS:
            raise ValueError(f"has more than {limits.LIST_ITEMS:,} items")
        return cell  # type: ignore[no-any-return]

    def _is_gap(self, text: str) -> bool:
        item = self.fields.get("")
        is_word = not text.startswith("[") and fold(text) in MISSING
        return is_word and (item is None or item.encode_known(text, {}) is not None)

    def _parsed(self, text: str) -> object:
        refuse_errors(text)
        item = self.fields.get("")
        if item and fold(text) in map(fold, item.by_text):
            return [text]
        if text[:1] + text[-1:] in ("[]", "{}"):
            with suppress(ValueError, RecursionError):
                return [] if text == "{}" and item else json.loads(text)
            if item is None:
                return _as_python_writes(text)
            text = text[1:-1]
        return None if item is None else _split(text, item)

    def read(self, cell: object, mark: DecimalMark | None = None) -> list[Any] | None:
        items = self.items(cell)
        return items and [self._read_item(f"[{i}]", each, mark) for i, each in enumerate(items, 1)]  # type: ignore[return-value]

    def _read_item(self, place: str, item: object, mark: DecimalMark | None) -> Any:
        if "" in self.fields:
            return _read(self.fields[""], place, item, mark)
        if plain(item) is not None and not isinstance(item, Mapping):
            raise ItemError(place, item, "is not a record")
        cells = {loosest(name): cell for name, cell in fields_of(item).items()}
        return {
            name: _read(domain, f"{place}.{name}", cells[loosest(name)], mark)
            for name, domain in self.fields.items()
            if loosest(name) in cells
        }

    def encode(self, value: Any, code_of: Any) -> float:
        return float(len(value))

    def schema(self) -> list[dict[str, Any]]:
        return [{"maxItems": limits.LIST_ITEMS, "type": "array"}]

    def __str__(self) -> str:
        return f"list of {self.fields['']}" if "" in self.fields else "list"


@dataclass(frozen=True)
class Length(Domain):
    """Stands for a list in rules that are written out for `most` items."""

    most: int

    @property
    def values(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(map(float, range(self.most + 1)))

    def read(self, cell: Any, mark: DecimalMark | None = None) -> float | None:
        return None if cell is None else float(cell)

    def __str__(self) -> str:
        return "list"


def fields_of(record: Any, start: str = "") -> dict[str, Any]:
    """A record's cells, with those of the records inside it under dotted names."""
    cells: dict[str, Any] = {}
    for key, cell in record.items() if isinstance(record, Mapping) else ():
        is_inner = isinstance(cell, Mapping) and start.count(".") < limits.NESTING
        cells |= fields_of(cell, f"{start}{key}.") if is_inner else {f"{start}{key}": cell}
    return cells


def _read(domain: Domain, place: str, cell: object, mark: DecimalMark | None) -> Any:
    try:
        return domain.read(cell, mark)
    except ValueError as reason:
        raise ItemError(place, cell, reason) from None


def _as_python_writes(text: str) -> object:
    """pandas saves a list of records in Python's spelling, which this parses but never runs."""
    from ast import literal_eval

    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return literal_eval(text)
    return None


def _split(text: str, item: Domain) -> list[str]:
    """At semicolons or line breaks if there are any, and else at commas."""
    marks = ";\n" if re.search("[;\n]", text) else ","
    if marks == "," and item.numeric and re.search(_ONE_NUMBER, text):
        raise ValueError("could be one number or two; part the items with ; or write [1, 5]")
    parts = [each.strip() for each in re.findall(_ITEM.format(marks), text) if each.strip()]
    listed = set(map(fold, item.by_text)) if item.open else set()
    between = _OTHER_SEPARATORS if getattr(item, "is_text", False) else rf"{_OTHER_SEPARATORS}|\s"
    for part in parts:
        is_plain = part[0] not in "\"'" and fold(part) not in listed
        if listed and is_plain and not listed.isdisjoint(map(fold, re.split(between, part))):
            raise ValueError(
                f"could have one item or several in {quoted(part)};"
                " part them with ; or put one in quotes"
            )
    return [each[1:-1] if each[0] == each[-1] and each[0] in "\"'" else each for each in parts]
