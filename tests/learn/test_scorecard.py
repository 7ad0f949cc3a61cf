import csv
import io
from itertools import product

import numpy as np
import pytest

import rulelang
from rulelang import learn, scoring

from support.cases import SHARED, needs_shared
from support.command import rulelang as command


def patients(rows=3000):
    """The true score gives 3 points for age, 2 for a missing test and 1 for smoking."""
    random = np.random.default_rng(0)
    age, smokes = random.integers(20, 90, rows), random.random(rows) < 0.4
    urea = np.where(random.random(rows) < 0.3, np.nan, random.integers(2, 12, rows))
    total = 3 * (age >= 65) + 2 * np.isnan(urea) + smokes
    died = np.where(random.logistic(size=rows) < 0.8 * total - 3, "yes", "no")
    return {"age": age, "smokes": smokes, "urea": urea, "died": died}, total


def test_a_planted_score_is_recovered():
    table, total = patients()
    rules = learn.scorecard(table, "died", k=3)
    points = rules.compile().run(table)["points"]
    assert np.corrcoef(points, total)[0, 1] > 0.99 and not (points % 1).any()
    beliefs = rules.compile().probabilities(table, "died")["yes"]
    assert np.abs(beliefs - 1 / (1 + np.exp(3 - 0.8 * total))).mean() < 0.02
    assert not rules.warnings and not rulelang.review(rules)


def test_points_can_count_towards_either_class():
    rules = learn.scorecard(patients()[0], "died", k=1, positive="no")
    young, old = (rules.run({"age": age}) for age in (30, 80))
    assert (young["points"], old["points"]) == (1, 0)
    assert young.probabilities("died")["no"] > old.probabilities("died")["no"]


def test_why_gives_the_costliest_items_first(tmp_path):
    table = patients()[0]
    rows = zip(*table.values(), strict=True)
    lines = [",".join(table), *(",".join(map(str, row)).replace("nan", "") for row in rows)]
    (data := tmp_path / "t.csv").write_text("\n".join(lines))
    card = tmp_path / "card.rules"
    learned = command(
        "learn", "scorecard", data, "--target", "died", "-k", 3, "--folds", 2, "-o", card
    )
    assert "AUC 0.8" in learned.stderr and "baseline: accuracy" in learned.stderr
    results = csv.DictReader(io.StringIO(command("run", card, data, "--why").stdout))
    worst = max(results, key=lambda row: float(row["points"]))
    assert worst["points.why"] == "age 65 or more, urea not given, smokes true"


def test_an_item_never_lowers_the_risk_whatever_is_missing():
    """Items of many points leave rare totals in the middle of the table."""
    random = np.random.default_rng(0)
    ticks = random.random((5, 20_000)) < np.array([[0.1], [0.1], [0.1], [0.2], [0.2]])
    ill = random.logistic(size=20_000) < np.array([1, 1, 1, 4, 5]) @ ticks * 0.7 - 3
    rules = learn.scorecard(dict(zip("abcde", ticks, strict=True)) | {"ill": ill}, "ill")
    cases = dict(
        zip("abcde", zip(*product([False, True, None], repeat=5), strict=True), strict=True)
    )
    beliefs = rules.compile().probabilities(cases, "ill")[True].reshape([3] * 5)
    assert all((beliefs.take(1, axis) >= beliefs.take(0, axis)).all() for axis in range(5))
    assert not rulelang.review(rules)


def test_a_table_that_says_nothing_gives_the_prior():
    rules = learn.scorecard({"x": [*"aabb"] * 10, "y": [*"nyny"] * 10}, "y")
    assert rules.run({}).probabilities("y") == {"n": 0.5, "y": 0.5}


@needs_shared
def test_auc_on_a_public_table():
    table = scoring.columns_of(SHARED / "data" / "risk" / "hmeq.csv")
    scores = scoring.cross_validate(lambda part: learn.scorecard(part, "bad"), table, 5)
    assert scores["outputs"]["bad"]["auc"] >= 0.883 and scores["rules"] <= 7 + 15


@pytest.mark.parametrize("labels", [("-", "a|b"), ("007", "010"), (False, True), (-1, 2.5)])
def test_the_table_of_risks_holds_any_class(labels):
    table = {"risk": [1, 2, 3, 4] * 30, "then | p": [*labels[:1] * 2, *labels[1:] * 2] * 30}
    rules = learn.scorecard(table, "then | p")
    scores = scoring.score(rules, table)
    assert scores["outputs"]["then | p"]["accuracy"] == 1
    assert (scores["rules"], scores["conditions"]) == (3, 3) and not rulelang.review(rules)
