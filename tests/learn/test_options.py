"""Blanks, codes, weights and column order, which all the learners treat alike."""

import re

import numpy as np
import pytest

import rulelang
from rulelang import learn
from rulelang.errors import CaseError
from rulelang.scoring import score

LEARNERS = [learn.itrule, learn.scorecard, learn.bp, learn.rough]
each_learner = pytest.mark.parametrize("learner", LEARNERS)


def accuracy(rules, table):
    return score(rules, table)["outputs"]["y"]["accuracy"]


def loans(rows=240, seed=0):
    random = np.random.default_rng(seed)
    debt, flag = random.integers(0, 60, rows) + 0.99, random.integers(0, 2, rows)
    y = np.where(debt / 10 + 3 * flag + random.logistic(size=rows) / 2 > 5, "bad", "good")
    return {
        "debt": debt,
        "same": debt * 2,
        "flag": flag,
        "job": random.choice([*"abc"], rows),
        "y": y,
    }


@each_learner
def test_the_order_of_rows_and_columns_does_not_matter(learner):
    table = loans()
    turned = {name: column[::-1] for name, column in reversed(table.items())}
    rules = learner(table, "y")
    assert rulelang.dumps(rules) == rulelang.dumps(learner(turned, "y"))
    assert re.search(r"flag = [01]", rulelang.dumps(rules))
    assert not re.search(r"flag (<|>=)", rulelang.dumps(rules))
    assert not rules.warnings and not rulelang.review(rules)


@each_learner
def test_a_count_is_the_same_as_copies(learner):
    table, counts = loans(80), np.arange(80) % 4
    copies = {name: np.repeat(column, counts) for name, column in table.items()}
    weighted = learner(table | {"n": counts}, "y", weight="n")
    assert rulelang.dumps(weighted) == rulelang.dumps(learner(copies, "y"))


@pytest.mark.parametrize("learner", [learn.itrule, learn.scorecard, learn.rough])
def test_a_cross_tabulation_gives_its_own_shares(learner):
    table = {"x": [*"aabb"], "y": [*"nyny"], "n": [400, 100, 150, 350]}
    rules = learner(table, "y", weight="n")
    beliefs = [rules.run({"x": each}).probabilities("y")["y"] for each in "ab"]
    assert beliefs == pytest.approx([0.2, 0.7], abs=0.02)


def test_survey_weights_do_not_make_noise_significant():
    random = np.random.default_rng(0)
    table = {f"x{i}": random.normal(size=300) for i in range(4)} | {"y": random.random(300) < 0.5}
    weights = random.integers(20_000, 90_000, 300)
    rules = learn.itrule(table | {"w": weights}, "y", weight="w")
    assert len(rules.inputs) <= 2
    share = np.average(table["y"], weights=weights)
    assert rules.run({}).probabilities("y")[True] == pytest.approx(share, abs=1e-3)


@pytest.mark.parametrize("learner", [learn.itrule, learn.scorecard, learn.bp])
def test_a_rare_class_is_predicted_only_when_balanced(learner):
    table = {"x": [*"aabb"], "y": ["no", "yes"] * 2, "n": [1600, 10, 360, 50]}
    remarks = []
    plain = learner(table, "y", weight="n", remark=remarks.append)
    assert plain.run({"x": "b"}, extra="ignore")["y"] == "no" and "never predict yes" in remarks[-1]
    balanced = learner(table, "y", weight="n", balanced=True, remark=remarks.append)
    assert [balanced.run({"x": each})["y"] for each in "ab"] == ["no", "yes"]
    assert "balanced" in rulelang.dumps(balanced) and "never" not in remarks[-1]


@each_learner
@pytest.mark.parametrize("low_is_bad", [True, False])
def test_no_threshold_crosses_a_special_code(learner, low_is_bad):
    months = np.tile([*range(0, 60, 2), -7, -7, -7, -8, -8, -8, 999, 999, 999], 8)
    is_bad = np.where(np.isin(months, (-7, -8, 999)), months == -8, (months < 30) == low_is_bad)
    table = {"months": months, "y": is_bad}
    rules = learner(table, "y", special={"months": [-7, -8, 999]})
    assert accuracy(rules, table) == 1 and not rules.warnings and not rulelang.review(rules)
    bounds = re.findall(r"(?:<|>=|up\(|down\() ?(-?[\d.]+)", rulelang.dumps(rules))
    assert all(0 <= float(each) <= 60 for each in bounds if "points" not in rules.outputs)


@each_learner
@pytest.mark.parametrize("word", ["-", "NA", "Unknown"])
def test_a_word_for_missing_is_a_value_in_text(learner, word):
    table = {"dip": [word, "+", "++", None] * 30, "y": ["no", "yes", "yes", "yes"] * 30}
    rules = learner(table, "y")
    assert word in rules.inputs["dip"].domain.values and accuracy(rules, table) == 1


@each_learner
def test_it_is_a_gap_if_the_numbers_use_it_so(learner):
    ages = ["NA" if row % 7 == 0 else str(row % 30) for row in range(120)]
    table = {"dip": ["NA", "+", "++"] * 40, "age": ages, "y": ["no", "yes", "yes"] * 40}
    rules = learner(table, "y")
    assert rules.run({})["y"] == "no" and accuracy(rules, table) == 1


@each_learner
@pytest.mark.parametrize(
    "codes", [("007", "010"), ("00501", "501"), ("12345678901234567891", "12345678901234567892")]
)
def test_codes_keep_every_digit(learner, codes):
    rules = learner({"x": [*codes] * 30, "y": [*reversed(codes)] * 30}, "y")
    assert [rules.run({"x": each})["y"] for each in codes] == [*reversed(codes)]


@each_learner
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "job"}, "row 1, column 'job'"),
        ({"weight": "minus"}, "must be a number from 0"),
        ({"weight": "nothing"}, "no column 'nothing'"),
        ({"special": {"job": [1]}}, "not a column of numbers"),
        ({"special": {"debt": ["x"]}}, "list of numbers"),
    ],
)
def test_bad_options_are_refused(learner, options, message):
    with pytest.raises(CaseError, match=message):
        learner(loans(20) | {"minus": [-1] * 20}, "y", **options)


def test_a_learner_that_counts_rows_refuses_fractions():
    with pytest.raises(CaseError, match="whole numbers"):
        learn.rough(loans(20), "y", weight="debt")
