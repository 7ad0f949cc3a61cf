"""A case with lists, in the two forms that it takes.

    nested   {"lines": [{"price": 5}, {}]}              as users give it
    flat     {"lines": 2, "lines[1].price": 5}          as unrolled rules read it

Users may give single items by their flat names too, and a list's length as `count(lines)`.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rulelang.base import limits
from rulelang.checker.program import Program, Variable, place_of
from rulelang.errors import CaseError, counted
from rulelang.runtime.cases import bad_fields, fields_in
from rulelang.values import Length, List, Range, quoted
from rulelang.values.listed import fields_of

LENGTH = Range(0, limits.LIST_ITEMS, places=0)


def length_name(listed: str) -> str:
    return f"count({listed})"


def flattened(program: Program, case: Mapping[str, object]) -> dict[str, Any]:
    """The flat form, whose cells are still unread. Raises CaseError."""
    flat: dict[str, Any] = {}
    variables, named = program.variables, []
    for name, cell in fields_in(program, case):
        variable = variables.get(name)
        if variable is None or name in program.lists:
            named.append((name, cell))
        elif type(variable.domain) is List:
            _add_items(flat, name, variable.domain, cell)
        else:
            flat[name] = cell
    if named:
        _add_named(flat, program, dict(named))
    return flat


def _add_items(flat: dict[str, Any], name: str, domain: List, cell: object) -> None:
    try:
        items = domain.items(cell)
    except ValueError as reason:
        raise _error(name, f"'{name}': {quoted(cell)} {reason}") from None
    flat[name] = None if items is None else len(items)
    if items and "" in domain.fields:
        flat |= {f"{name}[{i}]": item for i, item in enumerate(items, 1)}
        return
    for position, item in enumerate(items or (), 1):
        names = _names(name, position, tuple(domain.fields))
        if type(item) is dict and item.keys() <= names.keys():
            for field, own in item.items():
                flat[names[field]] = own
        elif item is None:
            flat |= dict.fromkeys(names.values())
        elif isinstance(item, Mapping):
            flat |= fields_of(item, f"{name}[{position}].")
        else:
            place = f"{name}[{position}]"
            raise _error(place, f"'{place}': {quoted(item)} is not a record")


@lru_cache(1024)
def _names(listed: str, position: int, fields: tuple[str, ...]) -> dict[str, str]:
    return {field: f"{listed}[{position}].{field}" for field in fields}


def _add_named(flat: dict[str, Any], program: Program, named: dict[str, Any]) -> None:
    """Add single items and lengths. Where no length is given, the last item shows it."""
    for listed in program.list_names:
        if (name := length_name(listed)) in named:
            if listed in flat:
                raise _error(name, f"'{listed}' is given twice")
            try:
                length = LENGTH.read(cell := named.pop(name))
            except ValueError as reason:
                raise _error(name, f"'{name}': {quoted(cell)} {reason}") from None
            flat[listed] = None if length is None else int(length)
    stated = flat.keys() & program.list_names
    for name, cell in named.items():
        if name in program.lists and program.variables[name].is_input:
            listed = program.lists[name]
            raise _error(name, f"'{name}' belongs to each item, so give it inside '{listed}'")
        if (place := place_of(name)) and program.variable(name):
            _, listed, position = place
            if position > (length := flat.get(listed) or 0) and listed in stated:
                raise _error(
                    name, f"'{name}' is given, but '{listed}' has {counted(length, 'item')}"
                )
            flat[listed] = max(length, position)
        flat[name] = cell


def is_complete(program: Program, flat: Mapping[str, Any]) -> bool:
    """Whether a flat case, with no other names in it, has every input of every item."""
    inputs = (name for name, each in program.variables.items() if each.is_input)
    wanted = sum(flat.get(program.lists[n]) or 0 if n in program.lists else 1 for n in inputs)
    return sum(cell is not None for cell in flat.values()) == wanted


def nested(variables: Mapping[str, Variable], flat: Mapping[str, Any]) -> dict[str, Any]:
    """The nested form, by the variables of the rules, unrolled or not."""
    listed = (n for n, v in variables.items() if isinstance(v.domain, (List, Length)))
    lists = {name: not variables.keys().isdisjoint((f"{name}[]", f"{name}[1]")) for name in listed}
    case = {name: cell for name, cell in flat.items() if not _is_of(lists, name)}
    for name, is_plain in lists.items():
        if case.get(name) is not None:
            case[name] = [None if is_plain else {} for _ in range(int(case[name]))]
    for name, cell in flat.items():
        if (place := _is_of(lists, name)) and place[2] <= len(items := case.get(place[1]) or ()):
            if lists[place[1]]:
                items[place[2] - 1] = cell  # type: ignore[index]
            else:
                items[place[2] - 1][place[0][len(place[1]) + 1 :]] = cell
    return case


def _is_of(lists: Mapping[str, bool], name: str) -> tuple[str, str, int] | None:
    return place if (place := place_of(name)) and place[1] in lists else None


def _error(name: str, message: str) -> CaseError:
    return bad_fields({name: message})
