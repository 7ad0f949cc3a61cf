"""A decision table: a table in which every cell, an empty one too, is one of a few values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing
from rulelang.learn.encoding import Attribute, Dataset
from rulelang.learn.rough.cuts import codes_of, cut, whole_values
from rulelang.learn.rough.partitions import joint_keys, members, ranks

METHODS = ("exact", "rbf")
CUTS = ("fine", "coarse")


@dataclass(frozen=True)
class DecisionTable:
    attributes: tuple[Attribute, ...]
    target: Attribute
    cuts: list[list[float]]
    codes: list[Column]

    @classmethod
    def of(cls, dataset: Dataset, cuts: str) -> "DecisionTable":
        (target,) = dataset.targets
        thresholds = cut(dataset.attributes, target.data, fine=cuts == "fine")
        codes = list(map(codes_of, dataset.attributes, thresholds))
        return cls(dataset.attributes, target, thresholds, codes)

    @property
    def rows(self) -> int:
        return len(self.target.data)

    def names(self, subset: int) -> list[str]:
        return [self.attributes[index].name for index in members(subset)]

    def blocks(self, attributes: Iterable[int]) -> Column:
        """For each row, the number of its elementary set."""
        return ranks(joint_keys((self.codes[index] for index in attributes), self.rows))

    def shown_cuts(self) -> dict[str, list[float]]:
        """The cuts of the numeric columns that do not simply keep each value."""
        pairs = zip(self.attributes, self.cuts, strict=True)
        return {each.name: cuts for each, cuts in pairs if each.numeric and not whole_values(each)}


def check_options(
    target: Any,
    precision: Any = 1.0,
    cuts: str = "fine",
    method: str = "exact",
    hidden: int | None = None,
) -> None:
    if not isinstance(target, str):
        raise CaseError(f"the target must be the name of one column, not {target!r}")
    if isinstance(precision, str) or precision is None or not 0.5 < precision <= 1:
        raise CaseError(
            f"the precision must be above 0.5 and at most 1, not {precision!r}; it is the share"
            " of an elementary set's rows that must agree, as in 0.9"
        )
    _check_choice("method", method, METHODS)
    _check_choice("cuts", cuts, CUTS)
    if hidden is not None and method != "rbf":
        raise CaseError("hidden units belong to the network, so they need the method 'rbf'")


def _check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise CaseError(f"{option} cannot be {value!r}; the choices are {listing(choices)}")
