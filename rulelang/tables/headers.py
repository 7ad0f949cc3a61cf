"""Finds each input's column, whatever its letter case and spacing, where that is unambiguous."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from rulelang.checker.program import Variable
from rulelang.errors import CaseError, MissingColumnError, counted, listing, remark
from rulelang.values import show
from rulelang.values.spelling import fold, loose, loosest

_SHORT, _ALIKE = 4, 0.8


def locate(names: Collection[str], headers: Sequence[object]) -> dict[str, int]:
    """The position of each name that has a column. A closer spelling wins over a looser one."""
    found: dict[str, int] = {}
    for spelling in (str, fold, loose, loosest):
        if len(found) == len(names):
            break
        taken = set(found.values())
        columns, wanted = defaultdict(list), defaultdict(list)
        for position, header in enumerate(headers):
            if position not in taken:
                columns[spelling(str(header))].append(position)
        for name in names:
            if name not in found:
                wanted[spelling(name)].append(name)
        for key in wanted.keys() & columns.keys():
            if len(columns[key]) > 1:
                rivals = listing(f"'{headers[i]}' (column {i + 1})" for i in columns[key])
                raise CaseError(
                    f"several columns could be '{wanted[key][0]}': {rivals}; rename one"
                )
            if len(wanted[key]) > 1:
                header = headers[columns[key][0]]
                raise CaseError(
                    f"the column '{header}' could be any of {listing(wanted[key])}; rename it"
                )
            found[wanted[key][0]] = columns[key][0]
    return found


def resembles(header: str, name: str) -> bool:
    """Whether a column is probably meant for a name: it has the name's words, or a typing slip."""
    words, own = (
        set(re.findall(r"[^\W_]+", fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", each))))
        for each in (header, name)
    )
    header, name = loosest(header), loosest(name)
    is_inside = own <= words or (len(name) > _SHORT and name in header)
    return is_inside or SequenceMatcher(None, header, name).ratio() >= _ALIKE


def account_for_default(variable: Variable, unused_headers: Iterable[str]) -> None:
    """For an input with no column: a default is remarked on, or refused if a column is like it."""
    if variable.default is None:
        return
    if alike := [header for header in unused_headers if resembles(header, variable.name)]:
        raise MissingColumnError([variable.name], alike, has_default=True)
    remark(f"no column is the input '{variable.name}', so default={show(variable.default)} applies")


def remark_on_doubtful(name: str, counts: Mapping[str, int | None]) -> None:
    """For each word that was taken as missing and could be a value, with its count if known."""
    for word, count in counts.items():
        cells = "cells" if count is None else counted(count, "cell")
        advice = f"if it is a value, declare it, and otherwise say so with --na {word}"
        if count != 0:
            remark(f"'{word}' was taken as missing in {cells} of '{name}'; {advice}")
