"""The learners as scikit-learn estimators. These only translate arguments, tables and labels."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from rulelang import learn
from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing
from rulelang.learn.encoding import encode
from rulelang.rulebase import RuleBase, dumps, load
from rulelang.tables.frames import Frame
from rulelang.tables.headers import locate
from rulelang.tables.memory import columns_of
from rulelang.tables.writer import unused_name
from rulelang.values import Range, Value, is_gap, show

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import (
        _safe_indexing,
        check_array,
        check_consistent_length,
        check_random_state,
    )
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'the estimators need scikit-learn: pip install "scikit-learn>=1.6"', name=error.name
    ) from None

__all__ = [
    "BackpropClassifier",
    "FuzzyRegressor",
    "ITRuleClassifier",
    "ReductSelector",
    "RoughSetClassifier",
    "ScorecardClassifier",
]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter is the learner's option of that name; `random_state` is its `seed`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _columns(self, X: Any, fitting: bool = False) -> dict[str, Any]:
        """By name, or else as x0, x1 and so on. A data frame's columns keep their own types."""
        if not fitting:
            check_is_fitted(self)
        if hasattr(X, "columns") and 0 not in X.shape:
            frame = Frame(X)
            columns = [frame.column(i) for i in range(len(frame.headers))]
        else:
            # Through NumPy's own choice of type, numbers beside text would become text.
            X = np.array(X, object) if isinstance(X, list) else X
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            columns = list(X.T)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _training(self, X: Any, y: Any, **checks: Any) -> tuple[dict[str, Any], Column, str]:
        """The columns, the target's values, and a name for them."""
        name = y.name if isinstance(getattr(y, "name", None), str) else ""
        if y is not None and any(map(is_gap, np.asarray(y, object).ravel().tolist())):
            raise CaseError("y has missing values (NaN or None); leave those rows out")
        y = validate_data(self, y=y, **checks)
        table = self._columns(X, fitting=True)
        check_consistent_length(next(iter(table.values())), y)
        if len(y) < 2:
            raise CaseError("learning needs more than 1 sample")
        return table, y, unused_name(name.strip() or "y", [each.strip() for each in table])

    def _options(self, *without: str) -> dict[str, Any]:
        options = {k: v for k, v in self.get_params(deep=False).items() if k not in without}
        seed = options.pop("random_state")
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        self.remarks_: list[str] = []
        return options | {"seed": int(seed), "remark": self.remarks_.append}


class _RuleEstimator(_Estimator):
    rules_: RuleBase
    target_: str

    @property
    def text_(self) -> str:
        return dumps(self.rules_)

    def _weight_column(self, table: dict[str, Any], y: Column, sample_weight: Any) -> str | None:
        """Add the weights, if there are any, to the table. The result is their column's name."""
        if sample_weight is None:
            return None
        weights = _check_sample_weight(sample_weight, y, dtype=np.float64)
        if not weights.any():
            raise CaseError("every sample weight is zero")
        table[name := unused_name("sample_weight", [*table, self.target_])] = weights
        return name


def _labelled(y: Column) -> tuple[Column, Column, list[Value]]:
    """The classes, the column to learn from, and each class's value in the rules.

    Labels that a table would confuse, such as `a` with `A` or `1` with `1.0`, get numbers.
    """
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise CaseError("y has only one class; learning needs at least two")
    with suppress(CaseError):
        if len(set(values := _as_read(classes))) == len(classes):
            return classes, y, values
    labels = [f"class {i}: {show(each)}".strip() for i, each in enumerate(classes.tolist())]
    return classes, np.array(labels, object)[codes], _as_read(np.array(labels, object))


def _as_read(labels: Column) -> list[Value]:
    """The value that each label is read as. A label that is read as empty is left out."""
    (read,) = encode({"y": labels}, ["y"]).targets
    return [(read.values or ())[code] for code in read.data]


class _Classifier(ClassifierMixin, _RuleEstimator):  # type: ignore[misc]
    _learner: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. `sample_weight` is read as the learner reads a column of weights."""
        table, y, self.target_ = self._training(X, y)
        if not self.__sklearn_tags__().classifier_tags.multi_class:
            check_classification_targets(y)
            if len(np.unique(y)) > 2:
                raise CaseError("Only binary classification is supported.")
        weight = self._weight_column(table, y, sample_weight)
        options = self._options() | {"weight": weight}
        weights = table[weight] if weight else np.ones(len(y))
        kept = np.flatnonzero(weights)
        self.classes_, labels, self._values = _labelled(y[kept])
        columns = columns_of(table).take(kept) if len(kept) < len(y) else columns_of(table)
        columns = replace(
            columns, headers=[*table, self.target_], columns=[*columns.columns, labels]
        )
        if options.get("positive") in (classes := self.classes_.tolist()):
            options["positive"] = self._values[classes.index(options["positive"])]
        elif options.get("positive", "") is None and len(classes) == 2:
            options["positive"] = self._values[1]
        self.rules_ = getattr(learn, self._learner)(columns, self.target_, **options)
        self._commonest = np.bincount(self.classes_.searchsorted(y[kept]), weights[kept]).argmax()
        return self

    def predict(self, X: Any) -> Any:
        """A row that the rules leave undecided gets the commonest class."""
        table = self._columns(X)
        values = self.rules_.compile().run(table, [self.target_])[self.target_]
        found = [values == each for each in self._values]
        return self.classes_[np.select(found, list(range(len(found))), self._commonest)]


class _ProbabilisticClassifier(_Classifier):
    def predict_proba(self, X: Any) -> Any:
        """Where certain rules contradict each other, the priors."""
        table = self._columns(X)
        beliefs = self.rules_.compile().probabilities(table, self.target_)
        priors = dict(zip(beliefs, self.rules_.outputs[self.target_].priors, strict=True))
        return np.column_stack([np.nan_to_num(beliefs[v], nan=priors[v]) for v in self._values])

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@dataclass(eq=False, repr=False)
class ITRuleClassifier(_ProbabilisticClassifier):
    """Probabilistic rules, from `learn.itrule`."""

    _learner = "itrule"
    k: int | None = None
    _: KW_ONLY
    max_conditions: int | None = None
    top: bool = False
    rising: Collection[str] = ()
    falling: Collection[str] = ()
    positive: Any = None
    balanced: bool = False
    special: Mapping[str, Collection[float]] | None = None
    random_state: Any = 0


@dataclass(eq=False, repr=False)
class ScorecardClassifier(_ProbabilisticClassifier):
    """A few items with whole points, for two classes, from `learn.scorecard`."""

    _learner = "scorecard"
    k: int = 7
    _: KW_ONLY
    rising: Collection[str] = ()
    falling: Collection[str] = ()
    positive: Any = None
    balanced: bool = False
    special: Mapping[str, Collection[float]] | None = None
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(eq=False, repr=False)
class BackpropClassifier(_Classifier):
    """A network trained by backpropagation and written as rules, from `learn.bp`."""

    _learner = "bp"
    hidden: int | None = None
    _: KW_ONLY
    balanced: bool = False
    special: Mapping[str, Collection[float]] | None = None
    random_state: Any = 0


@dataclass(eq=False, repr=False)
class _ReductOptions:
    method: str = "exact"
    _: KW_ONLY
    precision: float = 1.0
    cuts: str = "fine"
    hidden: int | None = None
    random_state: Any = 0


@dataclass(eq=False, repr=False)
class RoughSetClassifier(_ReductOptions, _Classifier):
    """Minimal rules over a reduct, from `learn.rough`."""

    _learner = "rough"
    _: KW_ONLY
    prune: bool = True
    special: Mapping[str, Collection[float]] | None = None


class ReductSelector(_ReductOptions, SelectorMixin, _Estimator):  # type: ignore[misc]
    """Keeps the columns of one short reduct, from `learn.reducts`."""

    def fit(self, X: Any, y: Any) -> Self:
        table, y, target = self._training(X, y)
        labels = _labelled(y)[1]
        found = learn.reducts(table | {target: labels}, target, **self._options())
        self.reduct_, self.core_, self.dependency_ = found.reducts[0], found.core, found.dependency
        kept = list(locate(self.reduct_, list(table)).values())
        self.support_ = np.isin(np.arange(len(table)), kept)
        return self

    def transform(self, X: Any) -> Any:
        """A data frame stays one, so that the next step has its names and categories."""
        if not hasattr(X, "columns"):
            return super().transform(X)
        self._columns(X)
        return _safe_indexing(X, self.get_support(indices=True), axis=1)

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return self.support_


class FuzzyRegressor(RegressorMixin, _RuleEstimator):  # type: ignore[misc]
    """Fuzzy rules for a number, from `learn.fuzzy`.

    Given `rules`, a rule base or its path, it fits their output `target` with `learn.tune` instead.
    """

    _LEARNING = ("k", "rising", "falling", "special")
    _TUNING = ("fitness", "population", "generations", "fixed", "missing")

    def __init__(
        self,
        rules: RuleBase | str | os.PathLike[str] | None = None,
        *,
        target: str | None = None,
        k: int = 40,
        rising: Collection[str] = (),
        falling: Collection[str] = (),
        special: Mapping[str, Collection[float]] | None = None,
        fitness: str = "error",
        population: int = 100,
        generations: int = 200,
        fixed: Collection[str] = (),
        missing: Collection[str] = (),
        random_state: Any = 0,
    ) -> None:
        self.rules = rules
        self.target = target
        self.k = k
        self.rising = rising
        self.falling = falling
        self.special = special
        self.fitness = fitness
        self.population = population
        self.generations = generations
        self.fixed = fixed
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules, or tune the given ones. Only learning takes `sample_weight`."""
        table, y, name = self._training(X, y, y_numeric=True)
        y, weight = y.astype(np.float64), None
        if self.rules is None:
            self.target_ = unused_name(self.target or name, [each.strip() for each in table])
            table[self.target_] = y
            weight = self._weight_column(table, y, sample_weight)
            options = self._options("rules", "target", *self._TUNING)
            self.rules_ = learn.fuzzy(table, self.target_, weight=weight, **options)
        elif sample_weight is not None or self.rising or self.falling or self.special:
            raise CaseError("weights, directions and special codes are for learning without rules=")
        else:
            start = self.rules if isinstance(self.rules, RuleBase) else load(self.rules)
            numbers = [key for key, each in start.outputs.items() if isinstance(each.domain, Range)]
            self.target_ = self.target or (numbers[0] if len(numbers) == 1 else name)
            if self.target_ not in numbers:
                raise CaseError(f"target= must name an output that is a number: {listing(numbers)}")
            table = self._named(table, start) | {self.target_: y}
            options = self._options("rules", "target", *self._LEARNING)
            self.rules_ = learn.tune(start, table, **options)
        self._mean = np.average(y, weights=table[weight] if weight else None)
        return self

    def predict(self, X: Any) -> Any:
        """A row that the rules leave undecided gets the mean of the training targets."""
        table = self._named(self._columns(X), self.rules_)
        missing = () if self.rules is None else self.missing
        values = self.rules_.compile().run(table, [self.target_], missing=missing)
        return np.nan_to_num(values[self.target_], nan=self._mean)

    def _named(self, table: dict[str, Any], rules: RuleBase) -> dict[str, Any]:
        """Columns without names are the inputs in order, unless those are called x0, x1..."""
        inputs = [name for name in rules.inputs if name not in self.missing]
        if hasattr(self, "feature_names_in_") or table.keys() >= set(inputs):
            return table
        if len(table) != len(inputs):
            raise CaseError(f"X has no names, so it needs one column for each of {listing(inputs)}")
        return dict(zip(inputs, table.values(), strict=True))
