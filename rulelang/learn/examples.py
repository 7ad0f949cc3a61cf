"""Turns a table and a learner's options into weighted training examples.

The columns are sorted by name, and equal rows are merged into one with their total weight. So the
rules depend on the order of neither, and a weight of 3 gives the same rules as three copies.

>>> table = {"x": ["a", "b", "a"], "n": [2, 1, 3], "y": ["no", "yes", "no"]}
>>> examples = examples_of(table, ["y"], weight="n")
>>> sorted(examples.weights.tolist()), examples.rows
([1.0, 5.0], 6)
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, RulelangError, counted, listing
from rulelang.learn.encoding import Attribute, encode, names_of
from rulelang.learn.progress import Remark, silent
from rulelang.scoring import find_columns, read_weights
from rulelang.tables.columns import Encoder
from rulelang.tables.memory import Columns, columns_of
from rulelang.values import Date, Range, show

_MOST_COPIES = 20_000_000
_MOST_SAMPLED = 100_000


@dataclass(frozen=True)
class Examples:
    """Distinct rows, in an order that looks random, and the number of cases that each is worth."""

    attributes: tuple[Attribute, ...]
    targets: tuple[Attribute, ...]
    weights: Column
    rows: int
    """The number of cases that were observed."""
    notes: tuple[str, ...] = ()
    """Sentences about the weights, for the heading of the rule file."""

    def take(self, rows: Column) -> "Examples":
        """These rows, each with a weight of 1."""
        attributes, targets = (
            tuple(each.take(rows) for each in group) for group in (self.attributes, self.targets)
        )
        return replace(self, attributes=attributes, targets=targets, weights=np.ones(len(rows)))

    def sample(self) -> Column:
        """Row numbers in proportion to the weights, for statistics that cannot take weights."""
        return resample(self.weights, min(self.rows, _MOST_SAMPLED))

    def repeated(self) -> "Examples":
        """Each row as many times as its weight, for a learner that counts rows."""
        total = self.weights.sum()
        if np.any(self.weights % 1) or total > max(_MOST_COPIES, len(self.weights)):
            raise CaseError(
                "this method counts rows, so the weights must be whole numbers that add up to"
                f" at most {_MOST_COPIES:,}; learn itrule, scorecard and bp take any weights"
            )
        return self.take(np.repeat(np.arange(len(self.weights)), self.weights.astype(np.intp)))


def resample(weights: Column, count: int) -> Column:
    """So many row numbers, each row appearing as nearly as possible in proportion to its weight."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))  # type: ignore[no-any-return]


def examples_of(
    table: Any,
    targets: Sequence[str],
    ignore: Collection[str] = (),
    remark: Remark = silent,
    *,
    weight: str | None = None,
    balanced: bool = False,
    special: Mapping[str, Collection[Any]] | None = None,
    constants: bool = False,
    counts: bool = False,
    regression: bool = False,
) -> Examples:
    """Read a table as `encode` does, and apply the options that the learners share.

    Args:
        weight: The column that holds each row's weight. A row of weight 0 is left out.
        balanced: Whether to give every class the same total weight.
        special: For columns of numbers, the values that are codes and not quantities.
        counts: Whether weights are always numbers of cases, instead of only when they look so.
    """
    ignore = [*names_of(ignore), *([] if weight is None else [weight])]
    columns = columns_of(table, [*targets, *ignore])
    weights = read_weights(columns, weight)
    if weight is not None and find_columns([weight], columns.headers)[weight] in (
        find_columns(targets, columns.headers).values()
    ):
        raise CaseError(f"'{weight}' cannot be both the target and the weight")
    if not weights.all():
        remark(f"left out {counted(int(np.sum(weights == 0)), 'row')} with a weight of 0")
        columns, weights = columns.take(np.flatnonzero(weights)), weights[weights > 0]
    data = encode(columns, targets, ignore, remark, constants=constants, regression=regression)
    attributes = _with_special_codes(data.attributes, special or {}, columns)
    attributes.sort(key=lambda each: each.name)
    weights, notes = weights[data.kept], []
    # Weights that only compare the rows must not make a small table pass for a large one.
    are_counts = counts or _are_counts(weights, attributes)
    cases = weights if are_counts else np.ones(len(weights))
    if weight is not None:
        meaning = "how many cases a row stands for" if are_counts else "each row's relative weight"
        remark(f"'{weight}' is read as {meaning}")
        notes += [] if are_counts else [f"The rows were weighted by {weight}."]
    if balanced:
        if len(data.targets) != 1:
            raise CaseError("classes can be balanced only for one target")
        weights = weights / data.targets[0].counts(weights)[data.targets[0].data]
        notes.append("The classes were balanced, so the rules take them to be equally common.")
    if weights is not cases:
        # The total becomes Kish's effective sample size, (Σw)² / Σw².
        weights = weights / weights.max()
        weights *= weights.sum() / (weights**2 / cases).sum()
    rows, merged = _distinct_rows([*attributes, *data.targets], weights)
    whole = Examples(tuple(attributes), data.targets, weights, round(cases.sum()), tuple(notes))
    return replace(whole.take(rows), weights=merged)


def _are_counts(weights: Column, attributes: Sequence[Attribute]) -> bool:
    """Whole numbers are counts if the least is 1, or if the table is a cross-tabulation."""
    if np.any(weights % 1):
        return False
    if weights.min() == 1:
        return True
    combinations = math.prod(len(np.unique(each.data)) for each in attributes)
    return bool(combinations <= len(weights) and weights.min() < weights.max())


def _distinct_rows(attributes: Sequence[Attribute], weights: Column) -> tuple[Column, Column]:
    """One of each set of equal rows, in the order of their hashes, and each set's weight."""
    words = [np.where(a.known, a.data + 0.0, np.nan).view(np.uint64) for a in attributes]
    hashes = np.zeros(len(weights), np.uint64)
    for each in words:
        hashes = (hashes ^ each ^ (each >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    order = np.argsort(hashes, kind="stable")
    is_first = np.arange(len(order)) == 0
    for each in words:
        is_first[1:] |= np.diff(each[order]) != 0
    return order[is_first], np.add.reduceat(weights[order], np.flatnonzero(is_first))


def named_attributes(
    names: Collection[str], attributes: Sequence[Attribute], columns: Columns
) -> dict[str, Attribute]:
    """The attribute for each name in an option. A column that was left out has none."""
    by_header = {each.name: each for each in attributes}
    headers = {
        n: columns.headers[i].strip() for n, i in find_columns(names, columns.headers).items()
    }
    return {name: by_header[header] for name, header in headers.items() if header in by_header}


def _with_special_codes(
    attributes: Sequence[Attribute], special: Mapping[str, Collection[Any]], columns: Columns
) -> list[Attribute]:
    changed = {each.name: each for each in attributes}
    for name, attribute in named_attributes(special, attributes, columns).items():
        if not attribute.numeric:
            raise CaseError(f"'{name}' is not a column of numbers, so it has no special codes")
        domain, kind = (Date(), "dates") if attribute.is_date else (Range(), "numbers")
        given = np.array(special[name], object, ndmin=1).tolist()
        codes = np.unique(Encoder(domain, {}, ".").encode(given, 0).numbers)
        if np.isnan(codes).any():
            raise CaseError(f"the special codes of '{name}' must be a list of {kind}")
        changed[attribute.name] = replace(attribute, special=tuple(codes.tolist()))
    return list(changed.values())


def remark_on_unpredicted(
    classes: Attribute, predicted: Collection[object], remark: Remark
) -> None:
    """Say which classes are not among those `predicted` for the training rows, as texts."""
    if never := [show(value) for value in classes.values or () if show(value) not in predicted]:
        remark(f"{classes.name}: the rules never predict {listing(never)} on this table")


def require_cap(name: str, cap: int | None) -> None:
    """Raise unless the option is absent or a whole number from 1."""
    if cap is not None and not (hasattr(cap, "__index__") and cap >= 1):
        raise RulelangError(f"{name} must be a whole number from 1, not {cap!r}")
