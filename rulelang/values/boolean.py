"""True and false, which travel as 1 and 0."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rulelang.values.domain import Domain, plain, refuse_errors, show
from rulelang.values.spelling import MISSING_MEASURE, TRUTHS, DecimalMark, fold


@dataclass(frozen=True)
class Bool(Domain):
    """The domain `bool`.

    >>> [Bool().read(cell) for cell in ("Yes", 0, "n/a")]
    [True, False, None]
    """

    values = (False, True)

    def read(self, cell: object, mark: DecimalMark | None = None) -> bool | None:
        cell = plain(cell)
        word = "" if cell is None else fold(show(cell))
        if word not in TRUTHS and word not in MISSING_MEASURE:
            refuse_errors(cell)
            raise ValueError("is not true or false (or yes or no, 1 or 0)")
        return TRUTHS.get(word)

    def spellings(self) -> list[Any]:
        words = ("true", "false", "yes", "no", "y", "n", "1", "0")
        return [1, 0, *words, *map(str.upper, words), *map(str.title, words)]

    def decode(self, number: float, text_of: Callable[[int], str]) -> bool:
        return bool(number)

    def choices(self, code_count: int) -> int:
        return 2

    def schema(self) -> list[dict[str, Any]]:
        return [{"type": "boolean"}]

    def __str__(self) -> str:
        return "bool"
