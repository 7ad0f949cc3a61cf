import math

import numpy as np
import pytest

import rulelang
from rulelang import learn
from rulelang.errors import CaseError
from rulelang.scoring import cross_validate, score

BELIEF = rulelang.loads("""
    output y: {no, yes}
    if a then y := yes p=0.8
    if b and not a then y := no p=0.9
""")
TABLE = {
    "a": [True, True, False, True],
    "b": [False, False, True, True],
    "y": ["yes", "no", "no", None],
}


def test_a_category_has_accuracy_log_loss_and_confusion():
    scores = score(BELIEF, TABLE)
    assert (scores["rules"], scores["conditions"]) == (2, 3)
    assert scores["outputs"]["y"] == {
        "rows": 3,
        "accuracy": pytest.approx(2 / 3),
        "log_loss": pytest.approx(-math.log(0.8 * 0.2 * 0.9) / 3),
        "auc": 0.75,
        "calibration_error": pytest.approx((2 * 0.3 + 0.1) / 3),
        "confusion": {"no": {"no": 1, "yes": 1}, "yes": {"yes": 1}},
        "coverage": 1,
        "classes": {
            "no": {"share": 2 / 3, "recall": 0.5, "precision": 1},
            "yes": {"share": 1 / 3, "recall": 1, "precision": 0.5},
        },
        "baseline": {
            "accuracy": 2 / 3,
            "log_loss": pytest.approx(-math.log(4 / 27) / 3),
            "auc": 0.5,
            "calibration_error": 0,
        },
    }


def test_a_number_has_rmse_over_the_decided_rows():
    scores = score(rulelang.loads("output y = 2 * x"), {"x": [1, 2, None], "y": [5, 8, 1]})
    expected = {"rows": 3, "rmse": math.sqrt(12.5), "coverage": 2 / 3}
    assert scores["outputs"]["y"].pop("baseline") == pytest.approx({"rmse": 1.5})
    assert scores["outputs"]["y"] == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_figures_match_scikit_learns(classes):
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(classes)
    x = random.integers(0, 8, 400)
    y = np.array(list("abcd"))[(x + random.integers(0, 8, 400)) * classes // 15]
    table = {"x": x, "y": y, "w": random.choice([0, 0.5, 19.99], 400)}
    rules, weights = learn.itrule(table, "y", ignore="w"), {"sample_weight": table["w"]}
    ours = score(rules, table, weight="w")["outputs"]["y"]
    beliefs = np.column_stack(list(rules.compile().probabilities(table, "y").values()))
    answers = list(rules.compile().run(table)["y"])
    ranked = beliefs[:, 1] if classes == 2 else beliefs
    assert ours["auc"] == pytest.approx(
        metrics.roc_auc_score(y, ranked, multi_class="ovr", **weights)
    )
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(y, beliefs, **weights))
    precisions, recalls, *_ = metrics.precision_recall_fscore_support(
        y, answers, zero_division=0, **weights
    )
    assert [each["recall"] for each in ours["classes"].values()] == pytest.approx(recalls)
    assert [each["precision"] or 0 for each in ours["classes"].values()] == pytest.approx(
        precisions
    )


@pytest.mark.parametrize(("given", "coverage"), [(0, 0), (1, 1 / 3), (2, 2 / 3), (9, 1)])
def test_given_leaves_that_many_inputs_known(given, coverage):
    rules = rulelang.loads("input a: bool input b: bool input c: bool if a then y")
    table = dict.fromkeys("abcy", [True] * 2000)
    scores = score(rules, table, given=given)["outputs"]["y"]
    assert scores["coverage"] == pytest.approx(coverage, abs=0.04)


def test_a_goal_never_sees_its_own_column():
    rules = rulelang.loads("input y: bool prior y p=0.9")
    assert score(rules, {"y": [False, False]})["outputs"]["y"]["accuracy"] == 0


def test_folds_hold_each_row_out_once():
    sizes = []

    def learner(part):
        sizes.append(part.rows)
        return BELIEF

    pooled = cross_validate(learner, TABLE, 4)["outputs"]["y"]
    assert sizes == [3] * 4
    assert pooled["confusion"] == score(BELIEF, TABLE)["outputs"]["y"]["confusion"]


def test_bad_requests_are_refused():
    with pytest.raises(CaseError, match="no column to score"):
        score(BELIEF, {"a": [True], "b": [True]})
    with pytest.raises(CaseError, match="folds"):
        cross_validate(lambda _: BELIEF, TABLE, 5)
    with pytest.raises(CaseError, match="given"):
        score(BELIEF, TABLE, given=-1)


def test_a_fault_that_only_a_fold_has_names_the_fold():
    table = {"x": [*"pq" * 5], "y": [*"aaaaaaaaab"]}
    with pytest.raises(CaseError, match=r"in fold \d of 5: .* only the value a"):
        cross_validate(lambda part: learn.rough(part, "y"), table, 5)


def test_a_result_outside_its_range_is_undecided_and_not_cut_to_fit():
    rules = rulelang.loads("input x: number  output y: 0..10 = 2 * x")
    scores = score(rules, {"x": [1, 7], "y": [2.5, 10]})["outputs"]["y"]
    assert (scores["rmse"], scores["coverage"]) == (0.5, 0.5)
