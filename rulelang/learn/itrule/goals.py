"""The columns that ITRULE concludes, the columns that it may test, and the models that it makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError
from rulelang.learn.bins import Test
from rulelang.learn.cells import MISSING_CODE
from rulelang.learn.encoding import MOST_CLASSES, Attribute, namer
from rulelang.learn.examples import Examples
from rulelang.learn.progress import Remark
from rulelang.learn.thresholds import even_cuts, rounded_cuts
from rulelang.learn.writing import significant
from rulelang.values import Value

DIGITS = 4
_MOST_INFERRED_VALUES = 50
_BANDS = 3


class Goal(NamedTuple):
    """`classes` is what the rules conclude. For a number it is `NAME_band`, divided at `cuts`."""

    classes: Attribute
    predictors: tuple[Attribute, ...]
    number: Attribute | None = None
    cuts: tuple[float, ...] = ()

    @property
    def attribute(self) -> Attribute:
        """The table's own column."""
        return self.number or self.classes


class Limits(NamedTuple):
    rules: int | None
    conditions: int


class Effort(NamedTuple):
    """The default learner's settings. These defaults are for one target."""

    test_worth: float = 0.0002
    """The nats a row that each test must save, beside those that name it."""
    stand_in_worth: float = 0.002
    """The same for a rule that only has a backup."""
    skew: float = 1.0
    """How strongly cases are expected to lean to few known inputs."""
    hidden_rows: int = 6000
    """The number of rows with hidden cells to which the backups are fitted."""
    stand_ins: int = 120
    """About how many tests are tried as stand-ins."""
    trends: bool = True
    """Whether to prefer rules that never go against a number's own trend."""
    beam: int = 10
    """The number of rules that the search extends at each length."""
    rows: int | None = None
    """The most distinct rows that a goal is learned from."""
    predictors: int | None = None
    """The most columns that a goal's rules may test."""

    @classmethod
    def for_goals(cls, count: int) -> "Effort":
        """The more goals there are, the less work each gets."""
        if count == 1:
            return cls()
        return cls(
            test_worth=max(0.003, count / 25_000),
            stand_in_worth=max(0.0005, count**2 / 2e6),
            skew=2.0,
            stand_ins=min(5000 // count, 120),
            trends=False,
            beam=min(max(300 // count, 2), 10),
            hidden_rows=min(max(100_000 // count, 1000), 6000),
            rows=min(max(200_000 // count, 1500), 4000),
            predictors=max(80_000 // count**2, 6),
        )


class LearnedRule(NamedTuple):
    tests: tuple[Test, ...]
    value: Value
    options: dict[str, float]
    worth: float
    """How much the rule matters, beside the model's others."""


class FilledIn(NamedTuple):
    """A blank counts only in a case that gives at least `needed` of these inputs."""

    names: tuple[str, ...]
    needed: int


@dataclass(frozen=True)
class Model:
    goal: Goal
    priors: Sequence[float]
    rules: Sequence[LearnedRule]
    biases: Sequence[float] = ()
    rates: Mapping[Test, float] = field(default_factory=dict)
    overlap: float = 0.0
    filled_in: FilledIn | None = None


def goals_of(data: Examples, top: bool, remark: Remark) -> list[Goal]:
    """The target; or with none, each attribute from all the others."""
    if data.targets:
        prepared = _few_numbers_as_values if top else _with_unticked_value
        return [Goal(data.targets[0], tuple(map(prepared, data.attributes)))]
    if any(each.special for each in data.attributes):
        raise CaseError("special codes need a target")
    if len(data.attributes) < 2:
        raise CaseError("with no target, learning needs at least two columns that vary")
    attributes, goals = [_few_numbers_as_values(each) for each in data.attributes], []
    unused = namer(each.name for each in attributes)
    most = MOST_CLASSES if top else _MOST_INFERRED_VALUES
    for attribute in attributes:
        others = tuple(each for each in attributes if each is not attribute)
        goal = _banded(attribute, others, unused) if attribute.numeric else Goal(attribute, others)
        if 2 <= (count := len(goal.classes.values or ())) <= most:
            goals.append(goal)
        else:
            reason = "only one value" if count < 2 else f"{count:,} values"
            remark(f"'{attribute.name}' has {reason}, so no rule concludes it")
    if not goals:
        raise CaseError("no column of the table can be concluded; name a target")
    return goals


def _with_unticked_value(attribute: Attribute) -> Attribute:
    """In a column that holds one mark or nothing, an empty cell is the other answer, not a gap."""
    known = attribute.known
    marks = attribute.data[known]
    if marks.min() < marks.max() or attribute.special or (attribute.numeric and marks[0] != 1):
        return attribute
    if attribute.numeric:
        return replace(attribute, data=known.astype(np.float64), default=0.0)
    if (named := attribute.as_category()).values == (True,):
        return replace(attribute, data=known.astype(np.intp), values=(False, True), default=False)
    return named.with_empty_value()


def _few_numbers_as_values(attribute: Attribute) -> Attribute:
    if (
        attribute.numeric
        and not attribute.is_date
        and len(np.unique(attribute.data[attribute.known])) <= _BANDS
    ):
        return attribute.as_category()
    return attribute


def _banded(number: Attribute, others: tuple[Attribute, ...], unused: Callable[[str], str]) -> Goal:
    cuts, show = rounded_cuts(number, even_cuts(number.data, _BANDS)), number.show
    if not cuts:
        return Goal(number.as_category(), others)
    labels = [f"under {show(cuts[0])}", *(f"{show(a)} to {show(b)}" for a, b in pairwise(cuts))]
    labels.append(f"{show(cuts[-1])} or more")
    codes = np.where(number.known, np.searchsorted(cuts, number.data, "right"), MISSING_CODE)
    return Goal(
        Attribute(unused(f"{number.name}_band"), codes, tuple(labels)), others, number, tuple(cuts)
    )


def priors_of(classes: Attribute, weights: Column | None = None) -> list[float]:
    """Frequencies to four digits; the commonest value takes what the others leave."""
    counts = classes.counts(weights)
    total = counts.sum()
    priors = [significant(count / total, DIGITS) for count in counts]
    priors[int(counts.argmax())] += 1 - sum(priors)
    return priors
