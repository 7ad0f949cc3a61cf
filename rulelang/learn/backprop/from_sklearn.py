"""Reads a fitted scikit-learn MLPClassifier, alone or at the end of a Pipeline."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.backprop.perceptron import Layer, Model, ModelError, Slot, is_blank

_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_SELECTORS = ("VarianceThreshold", "SelectKBest", "SelectPercentile")
_PROJECTIONS = ("PCA", "TruncatedSVD")

Sources = list[int | None]
"""For each column on the way, the slot whose cells it still holds; None once it is derived."""


def read_sklearn(model: Any) -> Model:
    *front, network = _flattened(model)
    if _kind(network) != "MLPClassifier":
        raise ModelError(
            f"{type(network).__name__} is not supported; rules are extracted from an"
            " MLPClassifier, a Pipeline that ends in one, or an ONNX file"
        )
    if not hasattr(network, "coefs_"):
        raise ModelError("the MLPClassifier has not been fitted")
    if network.out_activation_ == "logistic" and network.n_outputs_ > 1:
        raise ModelError("a multilabel MLPClassifier is not supported")
    entry = next(step for step in (*front, network) if hasattr(step, "n_features_in_"))
    names = list(getattr(entry, "feature_names_in_", [None] * entry.n_features_in_))
    walk = _Walk()
    walk.through(front, list(range(len(names))))
    unread = walk.dropped - walk.kept
    slots = [Slot(name, walk.categories.get(i), i not in unread) for i, name in enumerate(names)]
    weights = [np.asarray(each, float) for each in network.coefs_]
    biases = [np.asarray(each, float) for each in network.intercepts_]

    def first_sums(cells: Sequence[Sequence[Any]]) -> Column:
        rows = _rows(slots, cells)
        with warnings.catch_warnings(action="ignore"):
            for step in front:
                rows = step.transform(rows)
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        return np.asarray(rows, float) @ weights[0] + biases[0]  # type: ignore[no-any-return]

    activation = "sigmoid" if network.activation == "logistic" else network.activation
    layers = [Layer(activation, *pair) for pair in zip(weights[1:], biases[1:], strict=True)]  # type: ignore[arg-type]
    return Model(slots, first_sums, layers, network.classes_.tolist())


def _kind(step: Any) -> str:
    """The step's class name, if scikit-learn defines it. Any other class may compute anything."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _flattened(step: Any) -> list[Any]:
    if _kind(step) != "Pipeline":
        return [step]
    inner = (each for _, each in step.steps if each not in (None, "passthrough"))
    return [leaf for each in inner for leaf in _flattened(each)]


class _Walk:
    """Checks that each step is linear, or works on single cells; and finds the categories."""

    def __init__(self) -> None:
        self.categories: dict[int, list[Any]] = {}
        self.dropped: set[int | None] = set()
        self.kept: set[int | None] = set()

    def through(self, steps: Sequence[Any], sources: Sources) -> Sources:
        for step in steps:
            sources = self._step(step, sources)
        return sources

    def _step(self, step: Any, sources: Sources) -> Sources:
        kind = _kind(step)
        if step == "passthrough" or (kind == "FunctionTransformer" and step.func is None):
            return sources
        if kind == "ColumnTransformer":
            return self._columns(step, sources)
        for option in ("clip", "add_indicator"):
            if kind in (*_SCALERS, "SimpleImputer") and getattr(step, option, False):
                raise ModelError(f"{kind} with {option}=True is not supported")
        if kind == "SimpleImputer":
            if not is_blank(step.missing_values) and repr(step.missing_values) != "<NA>":
                raise ModelError(
                    f"SimpleImputer with missing_values={step.missing_values!r} is not supported"
                )
            filled = zip(sources, step.statistics_, strict=True)
            return [s for s, fill in filled if step.keep_empty_features or fill == fill]
        if kind in _SELECTORS:
            return [sources[i] for i in step.get_support(indices=True)]
        if kind in _ENCODERS:
            for source, categories in zip(sources, step.categories_, strict=True):
                if source is None:
                    raise ModelError(f"{kind} of a column that is already changed is not supported")
                self.categories[source] = categories.tolist()
        elif kind not in (*_SCALERS, *_PROJECTIONS):
            raise ModelError(
                f"the pipeline step {type(step).__name__} is not supported; the steps may be"
                f" ColumnTransformer, SimpleImputer, {', '.join(_ENCODERS + _SCALERS)} and PCA"
            )
        return [None] * len(step.get_feature_names_out())

    def _columns(self, step: Any, sources: Sources) -> Sources:
        results: Sources = []
        read: set[int | None] = set()
        for name, part, _ in step.transformers_:
            taken = [sources[i] for i in step._transformer_to_input_indices[name]]
            if part != "drop" and taken:
                read.update(taken)
                made = self.through(_flattened(part), taken)
                weighted = name in (step.transformer_weights or {})
                results += [None] * len(made) if weighted else made
        self.dropped |= set(sources) - read
        self.kept |= read
        return results


def _rows(slots: Sequence[Slot], cells: Sequence[Sequence[Any]]) -> Any:
    """The rows in the form that the model was fitted on."""
    numeric = (all(type(c) in (float, int) for c in slot.categories or ()) for slot in slots)
    columns = [
        np.array(each, float if is_numeric else object)
        for each, is_numeric in zip(cells, numeric, strict=True)
    ]
    if slots[0].name is None:
        return np.column_stack(columns)
    named = {slot.name: column for slot, column in zip(slots, columns, strict=True)}
    try:
        pandas = import_module("pandas")
    except ImportError:
        return import_module("polars").DataFrame({n: each.tolist() for n, each in named.items()})
    return pandas.DataFrame({name: pandas.Series(c, dtype=c.dtype) for name, c in named.items()})
