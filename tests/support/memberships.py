"""Memberships straight from their definitions, sharing nothing with the product."""

from itertools import pairwise

import numpy as np


def membership(form, numbers, x):
    x = np.asarray(x, dtype=float)
    match form, numbers:
        case "gauss", (mean, sd):
            return np.exp(-((x - mean) ** 2) / (2 * sd**2))
        case "gauss2", (left, left_sd, right, right_sd):
            rising = membership("gauss", (left, left_sd), np.minimum(x, left))
            return rising * membership("gauss", (right, right_sd), np.maximum(x, right))
        case "bell", (centre, width, slope):
            return 1 / (1 + np.abs((x - centre) / width) ** (2 * slope))
        case "sigmoid", (centre, slope):
            return 1 / (1 + np.exp(np.minimum(-slope * (x - centre), 700)))
    heights = {"tri": (0, 1, 0), "trap": (0, 1, 1, 0), "down": (1, 0), "up": (0, 1)}.get(form)
    points = list(
        zip(numbers, heights, strict=True)
        if heights
        else zip(numbers[::2], numbers[1::2], strict=True)
    )
    result = np.where(
        x < points[0][0], points[0][1], np.where(x > points[-1][0], points[-1][1], 0.0)
    )
    for (x0, m0), (x1, m1) in pairwise(points):
        line = max(m0, m1) if x0 == x1 else m0 + (m1 - m0) * (x - x0) / (x1 - x0)
        result = np.maximum(result, np.where((x0 <= x) & (x <= x1), line, 0.0))
    return result


def hedged(hedge, degree):
    return {"": degree, "very": degree**2, "somewhat": degree**0.5, "not": 1 - degree}[hedge]


OPERATORS = {
    "min": np.minimum,
    "max": np.maximum,
    "product": lambda a, b: a * b,
    "sum": lambda a, b: a + b,
    "probor": lambda a, b: a + b - a * b,
    "bounded_sum": lambda a, b: np.minimum(a + b, 1),
    "einstein_sum": lambda a, b: (a + b) / (1 + a * b),
    "bounded_difference": lambda a, b: np.maximum(a + b - 1, 0),
    "einstein_product": lambda a, b: a * b / (2 - (a + b - a * b)),
    "hamacher_product": lambda a, b: a * b / np.maximum(a + b - a * b, 1e-300),
}
