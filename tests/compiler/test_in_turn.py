"""Curved sets that lead in turn, against a fine grid."""

import numpy as np
import pytest

import rulelang
from rulelang.ir.operations import Op
from rulelang.ir.units import toposort

from support.memberships import membership

PARTITIONS = {
    "even": [("gauss", x, 12.5) for x in (0, 25, 50, 75, 100)],
    "apart": [("gauss", x, 4.2) for x in (-3, 19.99, 33, 88)],
    "uneven": [("gauss", 10, 14), ("gauss", 47.5, 15), ("gauss", 95, 16.5)],
    "bells": [("bell", x, 15, 2) for x in (5, 50, 90)],
    "mixed": [("down", 10, 45), ("gauss", 50, 9), ("gauss", 80, 9)],
    "nested": [("gauss", 40, 25), ("gauss", 55, 4)],
    "unlike": [("gauss", x, sd) for x, sd in ((5, 12), (28, 7), (50, 9.99), (70, 5), (95, 14))],
    "unlike bells": [("bell", 19.99, 22, 2), ("bell", 48, 7.5, 3), ("bell", 77, 14, 2.5)],
    "a low peak": [("gauss2", 106.64, 7, 65, 7), ("gauss2", 43.31, 10, 60, 5), ("gauss", 100, 10)],
    "shoulders": [("sigmoid", 15, -0.2), ("gauss", 50, 11), ("sigmoid", 82.5, 0.15)],
}
GRID = (np.arange(200_000) + 0.5) / 2_000


def rules_for(sets, method, implication):
    lines = [f"output y: 0..100 defuzzify={method} implication={implication}"]
    for i, (form, *numbers) in enumerate(sets):
        lines.append(f"if h{i} is up(0, 1) then y := {form}({', '.join(map(str, numbers))})")
    return rulelang.loads("\n".join(lines))


@pytest.mark.parametrize("name", PARTITIONS)
@pytest.mark.parametrize(
    ("method", "implication"),
    [("centroid", "product"), ("bisector", "product"), ("bisector", "min")],
)
def test_the_result_is_that_of_a_fine_grid(name, method, implication):
    sets, draw = PARTITIONS[name], np.random.default_rng(3)
    rules = rules_for(sets, method, implication)
    has_sweep = Op.LOOP in {unit.kind for unit in toposort([rules.circuit.port("y").value])}
    assert not has_sweep or name == "mixed"
    strengths = draw.random((60, len(sets))) ** draw.choice([1, 1, 6, 60], (60, 1))
    strengths *= draw.random(strengths.shape) < 0.75
    strengths[0], strengths[1], strengths[2, :2] = 0, 1, 0.4
    found = rules.compile().run({f"h{i}": each for i, each in enumerate(strengths.T)})["y"]
    curves = np.array([membership(form, numbers, GRID) for form, *numbers in sets])
    for heights, value in zip(strengths, found, strict=True):
        outline = (np.minimum if implication == "min" else np.multiply)(
            heights[:, None], curves
        ).max(0)
        if not heights.any():
            assert np.isnan(value)
        elif method == "centroid":
            assert value == pytest.approx(outline @ GRID / outline.sum(), abs=1e-4)
        else:
            areas = np.cumsum(outline) / outline.sum()
            halves = np.interp([0.5 - 2e-7, 0.5 + 2e-7], areas, GRID + GRID[0])
            assert value == pytest.approx(halves.mean(), abs=1e-4)
