"""Finds an input such as `policy.excess` inside a column of records called `policy`.

>>> locate_inputs(["amount", "policy.excess"], ["Policy", "amount"])
{'amount': 1, 'policy.excess': 0}
>>> policies = [{"excess": 250}, None, '{"Excess": 19.99}']
>>> cells_by_input({"policy.excess": 0}, ["Policy"], lambda _: policies)
{'policy.excess': [250, None, 19.99]}
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rulelang.errors import CaseError
from rulelang.tables.headers import locate, resembles
from rulelang.values import quoted
from rulelang.values.domain import plain
from rulelang.values.listed import fields_of

_GLANCE = 100


def locate_inputs(
    names: Collection[str], headers: Sequence[object], absent: Collection[str] = ()
) -> dict[str, int]:
    """Each name's own column, or else its record's, unless the user has said it is `absent`."""
    found = locate(names, headers)
    taken = set(found.values())
    for name in names:
        if "." in name and name not in found and name not in absent:
            position, path = _place(name, headers)
            if path and position not in taken:
                found[name] = position
    return found


def cells_by_input(
    positions: Mapping[str, int], headers: Sequence[object], column: Callable[[int], Any]
) -> dict[str, Any]:
    """Each input's cells, given what `locate_inputs` found and the column at each position."""
    cells = {}
    for name, i in positions.items():
        path = _place(name, [headers[i]])[1] if "." in name else ""
        cells[name] = field_in(column(i), path, name, positions) if path else column(i)
    return cells


def field_in(column: Any, path: str, name: str, inputs: Collection[str]) -> Any:
    """The field `path` of a column of records, for the input `name`.

    If no record has it, but one has a field like it that no other input reads, that is an error.
    """
    from rulelang.tables.texts import cells_of

    cells = _inside(column, path, name)
    is_arrow = hasattr(cells, "null_count")
    if cells.null_count == len(cells) if is_arrow else all(cell is None for cell in cells):
        records = cells_of(column[:_GLANCE]) if hasattr(column, "type") else column[:_GLANCE]
        keys = list({key: None for each in records for key in fields_of(_parsed(each))})
        start = name.removesuffix(path)
        read = locate({path, *(each.removeprefix(start) for each in inputs)}, keys)
        spare = (key for i, key in enumerate(keys) if i not in read.values())
        if path not in read and (alike := [key for key in spare if resembles(key, path)]):
            raise CaseError(
                f"nothing gives '{name}'; did you mean the field '{alike[0]}'?"
                f" Rename it, or add '{path}' as null"
            )
    return cells


def _place(name: str, keys: Sequence[object]) -> tuple[int, str]:
    """The position of the key that is the longest start of a name, or -1; and the name's rest."""
    parts = name.split(".")
    for count in range(len(parts), 0, -1):
        for position in locate([".".join(parts[:count])], keys).values():
            return position, ".".join(parts[count:])
    return -1, ""


def _inside(column: Any, path: str, name: str) -> Any:
    import pyarrow as pa

    from rulelang.tables.texts import cells_of

    if not isinstance(column, (pa.Array, pa.ChunkedArray)):
        places: dict[tuple[object, ...], tuple[int, str]] = {}
        return [
            cell[path]
            if type(cell) is dict and path in cell
            else _in_cell(cell, path, name, places)
            for cell in column
        ]
    if not pa.types.is_struct(column.type):
        return _inside(cells_of(column), path, name)
    position, rest = _place(path, column.type.names)
    field = pa.nulls(len(column)) if position < 0 else column.flatten()[position]
    return _inside(field, rest, name) if rest else field


def _in_cell(cell: Any, path: str, name: str, places: dict[Any, tuple[int, str]]) -> Any:
    while path:
        if not isinstance(cell := _parsed(cell), Mapping):
            if plain(cell) is None:
                return None
            raise CaseError(f"'{name}' has no column, and {quoted(cell)} is no record to hold it")
        if path in cell:
            return cell[path]
        if (key := (path, *cell)) not in places:
            places[key] = _place(path, key[1:])
        position, path = places[key]
        cell = None if position < 0 else cell[key[1 + position]]
    return cell


def _parsed(cell: Any) -> Any:
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            return json.loads(cell.strip() or "null")
    return cell
