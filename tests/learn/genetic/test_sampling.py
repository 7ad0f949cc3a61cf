"""Sampled tables against the distributions that their sets describe."""

import numpy as np
import pytest
from scipy import stats

import rulelang
from rulelang import learn

from support.cases import ROOT
from support.memberships import hedged, membership

ADVISOR = rulelang.load(ROOT / "examples" / "evolve" / "original.rules")


@pytest.mark.parametrize(
    ("hedge", "form", "numbers"),
    [
        ("", "tri", (10, 20, 70)),
        ("", "tri", (-30, 10, 10)),
        ("", "trap", (5, 5, 40, 90)),
        ("", "down", (20, 60)),
        ("very", "up", (50, 80)),
        ("not", "tri", (20, 50, 60)),
        ("", "gauss", (90, 15)),
        ("somewhat", "bell", (30, 10, 2)),
        ("", "sigmoid", (40, -0.2)),
        ("", "points", (10, 0, 20, 1, 50, 0.1, 80, 0.7)),
    ],
)
def test_each_set_is_a_density(hedge, form, numbers):
    written = f"{hedge} {form}{numbers}"
    rules = rulelang.loads(
        f"input x: 0..100  output y: 0..100  if x is {written} then y := {written}"
    )
    table, edges = learn.sample(rules, 5000), np.linspace(0, 100, 10_001)
    areas = np.append(0, hedged(hedge, membership(form, numbers, edges[1:] - 0.005)).cumsum())
    for column in table.values():
        assert stats.kstest(column, lambda x: np.interp(x, edges, areas / areas[-1])).pvalue > 1e-3
    assert abs(np.corrcoef(table["x"], table["y"])[0, 1]) < 0.06


def test_proportions_by_position_or_label():
    by_position = learn.sample(ADVISOR, 600, proportions=[0, 1, 1, 4])
    by_label = learn.sample(ADVISOR, 600, proportions={"star": 0, "stalled": 4})
    assert all((by_position[name] == by_label[name]).all() for name in by_label)
    only = learn.sample(ADVISOR, 600, proportions=[1, 0, 0, 2])
    assert (only["invest"] > 70).sum() == 200 and (only["invest"] < 30).sum() == 400


def test_rules_with_one_condition_are_one_cluster():
    table = learn.sample(
        rulelang.loads(
            """if x be tri(0, 1, 2) then y := tri(0, 1, 2).
            if x be tri(0, 1, 2) then z := tri(3, 4, 5).
            if x be tri(5, 6, 7) then y := tri(8, 9, 10).
            if x be tri(0, 1, 2) then y := tri(0, 1, 2)."""
        ),
        100,
    )
    first = table["x"] < 2
    assert first.sum() == 50 and (table["z"][first] > 3).all()
    assert np.isnan(table["z"][~first]).all()


def test_categories_thresholds_untested_inputs_and_sugeno():
    rules = rulelang.loads(
        """input x: 0..10  input age: 0..100  input job: {a, b, c}  input vip: bool
        let keen = x is up(5, 10) and vip
        if keen and job != a and age > 60 then y := 2 * x"""
    )
    table = learn.sample(rules, 300)
    assert set(table["job"]) == {"b", "c"} and all(table["vip"]) and table["age"].min() >= 60
    np.testing.assert_allclose(table["y"], 2 * table["x"])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("if x > 1 then y := 2", "only fuzzy rules"),
        ("if x is tri(1, 1, 1) then y := tri(0, 1, 2)", "has no area"),
        ("if x is up(1, 2) then y := tri(0, 1, 2)", "has no end"),
        ("if x is tri(0, 1, 2) or z is tri(0, 1, 2) then y := 1", "two rules"),
        ("if x is tri(0, 1, 2) and x is tri(1, 2, 3) then y := 1", "twice"),
        ("if x is tri(0, 1, 2) then y := 1  if z is tri(0, 1, 2) then y := 2", "no range"),
        ("if x is tri(0, 1, 2) then v := 1  if v is tri(0, 1, 2) then y := 2", "other rules"),
    ],
)
def test_says_what_cannot_be_sampled(text, reason):
    with pytest.raises(rulelang.RulelangError, match=f"cannot sample.*{reason}"):
        learn.sample(rulelang.loads(text), 10)


@pytest.mark.parametrize("proportions", [[1, 2], [0, 0, 0, 0], [1, 1, 1, -1], {"stra": 1}])
def test_bad_proportions(proportions):
    with pytest.raises(rulelang.RulelangError, match=r"proportions|did you mean 'star'"):
        learn.sample(ADVISOR, 10, proportions=proportions)


def test_whole_numbers_amounts_and_dates_are_drawn_as_the_rules_would_read_them():
    text = """input n: 1..4 places=0  input fee: 0..19.99 places=2
        input day: 2024-01-01..2024-03-02  output y: 0..100 places=0
        if fee is tri(0, 0.03, 0.06) and day > 2024-02-28 then y := tri(2, 5, 8)"""
    rules = rulelang.loads(text)
    rows = learn.sample(rules, 4000)
    assert np.bincount(rows["n"].astype(int))[1:] == pytest.approx([1000] * 4, abs=100)
    assert set(rows["fee"]) == {0.01, 0.02, 0.03, 0.04, 0.05} and set(rows["y"]) == {3, 4, 5, 6, 7}
    assert {"2024-02-29", "2024-03-01", "2024-03-02"} == set(map(str, rows["day"]))
    assert rulelang.score(rules, rows)["outputs"]["y"]["coverage"] == 1
    for old, new, message in [
        ("2024-01-01..2024-03-02", "date", "give 'day' a range"),
        ("tri(2, 5, 8)", "tri(2, 2.5, 3)", "between two of its values"),
    ]:
        with pytest.raises(rulelang.RulelangError, match=message):
            learn.sample(rulelang.loads(text.replace(old, new)))
