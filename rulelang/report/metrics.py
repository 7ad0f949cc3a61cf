"""The figures that compare predictions with true values. Every one respects the rows' weights.

AUC is the chance that a row of a class gets a higher belief in it than a row of another class, with
a tie counting half. Of the four such pairs here, three are in order and one is tied:

>>> area_under_roc(np.array([0, 0, 1, 1]) == 1, np.array([0.1, 0.4, 0.4, 0.9]), np.ones(4))
0.875
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column

UNDECIDED = "(undecided)"
_LEAST_PROBABILITY = 1e-6
_CALIBRATION_BINS = 10


class Predictions(NamedTuple):
    """One result, in the rows that have a true value. Categories are texts; None is undecided."""

    actual: Column
    predicted: Column
    weights: Column
    beliefs: dict[str, Column]
    """The belief in each class. It is empty unless the result is probabilistic."""

    @classmethod
    def pooled(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """The rows of all the parts. A part has no belief in a class that it does not know."""
        classes = dict.fromkeys(name for part in parts for name in part.beliefs)
        beliefs = {
            name: np.concatenate([p.beliefs.get(name, np.zeros(len(p.actual))) for p in parts])
            for name in (classes if all(part.beliefs for part in parts) else ())
        }
        rows = zip(*(part[:3] for part in parts), strict=True)
        actual, predicted, weights = map(np.concatenate, rows)
        return cls(actual, predicted, weights, beliefs)

    def ranked_classes(self) -> list[str]:
        """The classes that have a ROC curve. Of two, the first adds nothing and is left out."""
        present = set(self.actual.tolist())
        classes = [name for name in self.beliefs if name in present and len(present) > 1]
        return classes[1:] if len(present) == len(classes) == len(self.beliefs) == 2 else classes


class Calibration(NamedTuple):
    """The means in each tenth of the range of beliefs, and each tenth's share of the rows."""

    believed: Column
    observed: Column
    shares: Column


def roc_curve(is_class: Column, beliefs: Column, weights: Column) -> tuple[Column, Column]:
    """The false and the true positive rates at each threshold, from (0, 0) to (1, 1)."""
    ranks = np.unique(-beliefs, return_inverse=True)[1] + 1
    false, true = (np.bincount(ranks, weights * side).cumsum() for side in (~is_class, is_class))
    return false / false[-1], true / true[-1]


def area_under_roc(is_class: Column, beliefs: Column, weights: Column) -> float:
    false, true = roc_curve(is_class, beliefs, weights)
    return float(np.trapezoid(true, false))


def calibration(predictions: Predictions) -> Calibration:
    """Of two classes, for the belief in the second; of more, for each row's likeliest class."""
    classes, beliefs = np.array(list(predictions.beliefs), object), [*predictions.beliefs.values()]
    chosen = np.argmax(beliefs, axis=0) if len(beliefs) != 2 else np.ones(len(beliefs[0]), int)
    believed = np.take_along_axis(np.array(beliefs), chosen[None], 0)[0]
    bins = np.minimum(believed * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
    sizes, sums, hits = (
        np.bincount(bins, predictions.weights * each)
        for each in (1.0, believed, classes[chosen] == predictions.actual)
    )
    used = sizes > 0
    return Calibration(
        sums[used] / sizes[used], hits[used] / sizes[used], sizes[used] / sizes.sum()
    )


def scores_of(predictions: Predictions) -> dict[str, Any]:
    """All the figures for one result, as `rulelang.score` describes them."""
    if not len(predictions.actual):
        return {"rows": 0, "coverage": None}
    scores = _of_classes if predictions.actual.dtype == object else _of_numbers
    return {"rows": len(predictions.actual)} | scores(predictions)


def _of_numbers(predictions: Predictions) -> dict[str, Any]:
    decided = ~np.isnan(predictions.predicted)
    actual, predicted, weights = (each[decided] for each in predictions[:3])
    if not len(actual):
        return {"rmse": None, "coverage": 0.0}
    shares = weights / weights.sum()

    def rmse(answers: Column) -> float:
        return float(np.hypot.reduce((answers - actual) * np.sqrt(shares), initial=0))

    return {
        "rmse": rmse(predicted),
        "coverage": float(weights.sum() / predictions.weights.sum()),
        "baseline": {"rmse": rmse(shares @ actual)},
    }


def _of_classes(predictions: Predictions) -> dict[str, Any]:
    cells: dict[tuple[str, str | None], float] = defaultdict(float)
    for truth, answer, weight in zip(*(each.tolist() for each in predictions[:3]), strict=True):
        cells[truth, answer] += weight
    confusion: dict[str, dict[str, float]] = {}
    sizes: dict[str, float] = defaultdict(float)
    answered: dict[str | None, float] = defaultdict(float)
    for (truth, answer), count in sorted(cells.items(), key=str):
        shown = round(count, 6) if count % 1 else int(count)
        confusion.setdefault(truth, {})[UNDECIDED if answer is None else answer] = shown
        sizes[truth] += count
        answered[answer] += count
    total, right = sum(sizes.values()), {name: cells.get((name, name), 0.0) for name in sizes}
    shares = np.array([*sizes.values()]) / total
    baseline = {"accuracy": float(shares.max()), "log_loss": abs(float(shares @ np.log(shares)))}
    return {
        "accuracy": sum(right.values()) / total,
        **_of_beliefs(predictions),
        "confusion": confusion,
        "coverage": 1 - answered[None] / total,
        "classes": {
            name: {
                "share": size / total,
                "recall": right[name] / size,
                "precision": right[name] / answered[name] if answered[name] else None,
            }
            for name, size in sizes.items()
        },
        "baseline": baseline | {"auc": 0.5, "calibration_error": 0.0},
    }


def _of_beliefs(predictions: Predictions) -> dict[str, float | None]:
    actual, _, weights, beliefs = predictions
    if not beliefs:
        return dict.fromkeys(("log_loss", "auc", "calibration_error"))
    in_actual = np.select([actual == name for name in beliefs], [*beliefs.values()], 0.0)
    surprise = -np.log(np.maximum(in_actual, _LEAST_PROBABILITY))
    areas = [area_under_roc(actual == c, beliefs[c], weights) for c in predictions.ranked_classes()]
    curve = calibration(predictions)
    return {
        "log_loss": float(np.average(surprise, weights=weights)),
        "auc": float(np.mean(areas)) if areas else None,
        "calibration_error": float(curve.shares @ np.abs(curve.believed - curve.observed)),
    }


_FORMATS = {
    "accuracy": ("accuracy", ".1%"),
    "log_loss": ("log-loss", ".3f"),
    "auc": ("AUC", ".3f"),
    "calibration_error": ("calibration error", ".1%"),
    "rmse": ("RMSE", ".4g"),
    "coverage": ("coverage", ".1%"),
}
"""Each overall figure's name for readers, and its format."""


def summary(scores: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The name, the value and the baseline's value of each overall figure that there is."""
    baseline = scores.get("baseline", {})
    return [
        (name, format(scores[key], form), format(baseline[key], form) if key in baseline else "")
        for key, (name, form) in _FORMATS.items()
        if scores.get(key) is not None
    ]
