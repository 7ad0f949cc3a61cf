"""Tuning probabilistic rules, against counts, logistic regression and the rules behind the rows."""

import re

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import rulelang
from rulelang import learn
from rulelang.learn.genetic import evolve
from rulelang.scoring import score

from support.cases import ROOT

RANDOM = np.random.default_rng(0)
A, B, C = RANDOM.random((3, 4000)) < [[0.3], [0.5], [0.2]]
X, LUCK = RANDOM.uniform(0, 10, 4000), RANDOM.random(4000)
FLU = "prior flu p={}  if a then flu p={}  if b and not c then flu p={}"
ROWS = {"a": A, "b": B, "c": C, "flu": 1 / (1 + 4 / 6.0**A / 0.25 ** (B & ~C)) > LUCK}


def numbers(text, option="p"):
    return [float(each) for each in re.findall(rf"\b{option}=([-\d.e]+)", text)]


def tuned(text, table, **options):
    return evolve(rulelang.loads(text), table, **options).text


def log_loss(rules, table, name):
    return score(rules, table)["outputs"][name]["log_loss"]


def test_the_fit_is_logistic_regression_whatever_the_placeholders():
    tests, signs = np.array([A | True, A, B & ~C], float), np.where(ROWS["flu"], -1, 1)
    weights = minimize(lambda w: np.logaddexp(0, signs * (w @ tests)).mean(), np.zeros(3)).x
    expected = expit(weights[0] + np.array([0, *weights[1:]]))
    starts = (0.5, 0.5, 0.5), (0.01, 0.99, 0.99), (0.9, 0, 1)
    (text,) = {tuned(FLU.format(*each), ROWS) for each in starts}
    assert numbers(text) == pytest.approx(expected, abs=0.003)
    assert evolve(rulelang.loads(text), ROWS).changed == 0


def test_rules_that_exclude_each_other_get_their_frequencies_and_still_add_up():
    text = """output sky: {sun, rain, snow}  prior sky = sun p=0.5
        if a then sky := sun p=0.3  if a then sky := rain p=0.3  if a then sky := snow p=0.4
        if not a then sky := rain p=0.1  if not a then sky := snow p=0.1"""
    sky = np.array(["sun", "rain", "snow"])[(LUCK > 0.2 + 0.5 * A) * 1 + (LUCK > 0.97)]
    prior, *found = numbers(tuned(text, {"a": A, "sky": sky.tolist()}))
    counted = [(sky[A] == each).mean() for each in ("sun", "rain", "snow")]
    counted += [(sky[~A] == each).mean() for each in ("rain", "snow")]
    assert found == pytest.approx(counted, abs=0.003) and sum(found[:3]) == pytest.approx(1)
    assert prior == pytest.approx((sky == "sun").mean(), abs=0.03)


def test_what_the_rows_cannot_judge_stays_as_written():
    text = """prior flu p=0.5  if a then flu p=0.5  rule kept: if b then flu p=0.333
        if c then flu p=0  if x > 99 then flu p=0.77"""
    table, remarks = ROWS | {"x": X, "flu": ROWS["flu"] & ~C}, []
    found = numbers(tuned(text, table, fixed=["kept"], remark=remarks.append))
    assert found[2:] == [0.333, 0, 0.77] and found[1] > found[0] + 0.1
    assert "no row contradicts" in remarks[0] and "apply to no row" in remarks[1]


def test_each_concluded_input_is_fitted_from_the_others():
    text = """input a: bool  input flu: bool  prior a p=0.5  prior flu p=0.5
        if a then flu p=0.5  if not a then flu p=0.5"""
    flu, found = ROWS["flu"], numbers(tuned(text, ROWS))
    expected = [A.mean(), flu[A].mean(), flu[~A].mean()]
    assert [found[0], *found[2:]] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(
    ("text", "true", "placeholders"),
    [
        (
            "prior flu p={}  if x is up({}, {}) then flu p={}  if a then flu p={}",
            (0.1, 4, 7, 0.8, 0.3),
            (0.5, 0, 10, 0.5, 0.5),
        ),
        (
            """var hidden: bool  output flu: bool  prior hidden p=0.2  prior flu p={}
            if a then hidden p={}  if b then hidden p={}  if hidden then flu p={}""",
            (0.1, 0.8, 0.6, 0.9),
            (0.5, 0.2, 0.2, 0.5),
        ),
    ],
)
def test_sets_and_unseen_beliefs_are_fitted_with_the_probabilities(text, true, placeholders):
    truth, table = rulelang.loads(text.format(*true)), {"x": X[:1500], "a": A[:1500], "b": B[:1500]}
    cases = ({name: table[name][i].item() for name in truth.inputs} for i in range(1500))
    table["flu"] = (
        np.array([truth.run(each).probabilities("flu")[True] for each in cases]) > LUCK[:1500]
    )
    start = rulelang.loads(text.format(*placeholders))
    rules = learn.tune(start, table, population=20, generations=12)
    assert log_loss(rules, table, "flu") < log_loss(truth, table, "flu") + 0.002


def test_an_edited_itrule_file_is_refitted_and_recounted():
    table = ROWS | {"x": X, "flu": ROWS["flu"] | (X > 9)}
    learned = rulelang.dumps(learn.itrule({n: table[n] for n in ("a", "b", "c", "flu")}, "flu"))
    edited = learned + "input x: number\nif x > 9 then flu evidence=0 p=0.5\nrate x > 9 p=0.5\n"
    blank = re.sub(r"(evidence|backup|bias)=[-\d.]+", r"\1=1", edited)
    text, other = tuned(edited, table), tuned(blank, table)
    assert numbers(text, "evidence") == pytest.approx(numbers(other, "evidence"), abs=0.05)
    assert numbers(text, "evidence")[-1] > 5 and numbers(text)[-2:] == [1, round((X > 9).mean(), 3)]
    assert re.sub(r"[-\d.]+", "", text) == re.sub(r"[-\d.]+", "", edited)
    rules = rulelang.loads(text)
    assert rules.run({}).probabilities("flu")[True] == pytest.approx(table["flu"].mean(), abs=0.001)
    whole = learn.itrule(table, "flu")
    assert log_loss(rules, table, "flu") < log_loss(whole, table, "flu") + 0.003


def test_backups_stand_in_for_missing_inputs_and_get_no_evidence():
    text = """prior flu p=0.5 bias=0  if a then flu evidence=1
        if echo then flu evidence=0 backup=0.01  rate a p=0.5  rate echo p=0.5"""
    table = {"a": A, "echo": A ^ (X < 0.5), "flu": ROWS["flu"]}
    rules = learn.tune(rulelang.loads(text), table)
    assert numbers(rulelang.dumps(rules), "evidence")[1] == 0
    for echo in (False, True):
        share = table["flu"][table["echo"] == echo].mean()
        assert rules.run({"echo": echo}).probabilities("flu")[True] == pytest.approx(
            share, abs=0.06
        )


def test_a_file_with_no_target_is_refitted(tmp_path):
    path = ROOT / "examples" / "funds.csv"
    learned = learn.itrule(path, k=12)
    zeros = re.sub(r"(evidence|backup|bias)=[-\d.]+", r"\1=0", rulelang.dumps(learned))
    refitted = evolve(rulelang.loads(zeros), path, report=tmp_path / "page.html")
    assert refitted.after < 1.03 * evolve(learned, path).before < 0.9 * refitted.before
    assert "log-loss" in (tmp_path / "page.html").read_text().lower()


def test_tests_of_text_are_conditions_like_any_other():
    text = """input code: text  output flu: bool  output note = "code " + code
        if starts_with(code, "J1") then flu p=0.5 else flu p=0.5"""
    codes = np.where(A, np.where(B, "J10.1", "j11"), "00501").tolist()
    found = numbers(tuned(text, {"code": codes, "note": codes, "flu": ROWS["flu"]}))
    assert found == pytest.approx([ROWS["flu"][A].mean(), ROWS["flu"][~A].mean()], abs=0.003)


def test_a_chain_of_beliefs_is_fitted_from_even_odds():
    text = """prior flu p=0.5  prior absent p=0.5  if a then flu p=0.5  if not a then flu p=0.5
        if flu then absent p=0.5"""
    table = ROWS | {"absent": np.where(ROWS["flu"], X < 9, X < 1)}
    rules = learn.tune(rulelang.loads(text), table)
    found = rules.run({"a": True}).probabilities("absent")[True]
    assert found == pytest.approx(table["absent"][A].mean(), abs=0.01)


def test_the_numbers_in_a_decision_table_are_fitted():
    rules = rulelang.loads("""
        prior bad p=0.5
        table risk:
        | if points | then bad | p   |
        | 0.5       | true     | 0.5 |
        | > 0.5     | true     | 0.5 |
    """)
    table = {"points": [0.5] * 4000 + [5] * 4000, "bad": [i % 8 == 0 for i in range(4000)]}
    table["bad"] += [i % 4 > 0 for i in range(4000)]
    tuned = learn.tune(rules, table)
    beliefs = [tuned.run({"points": x}).probabilities("bad")[True] for x in (0.5, 5, 0)]
    # No row is left to the prior, so it is the share of all the rows.
    assert beliefs == pytest.approx([1 / 8, 3 / 4, 7 / 16], abs=0.002)


@pytest.mark.parametrize("rest", ["", "input   points: number\n"])
def test_a_table_that_was_aligned_stays_aligned(rest):
    text = """prior bad p=0.5
table risk:
| if points | then bad | p   |
| < 3       | true     | 0.5 |  # few
# many
| >= 3      | true     | 0.5 |
"""
    table = {"points": [1, 5] * 4000, "bad": [True, True] + [False, True] * 5 + [False] * 4}
    table["bad"] *= 500
    expected = """prior bad p=0.438
table risk:
| if points | then bad | p     |
| < 3       | true     | 0.125 |  # few
# many
| >= 3      | true     | 0.75  |
"""
    assert tuned(text + rest, table) == expected + rest
    assert "| 0.75 |" in tuned(text.replace("| p   |", "| p |"), table)


def test_the_page_about_a_refit_shows_the_changed_lines_and_no_search(tmp_path):
    rules = rulelang.loads("prior flu p=0.5\n\nif a then flu p=0.5\nif x > 99 then flu p=0.7\n")
    lines = evolve(rules, ROWS | {"x": X}, report=tmp_path / "page.html").text.split("\n")
    page = (tmp_path / "page.html").read_text()
    shown = re.findall(r"<tr><td>(\d)</td><td><code>(.*?)</code></td><td><code>(.*?)<", page)
    assert shown == [("1", "prior flu p=0.5", lines[0]), ("3", "if a then flu p=0.5", lines[2])]
    assert "generation" not in page.lower()


def test_a_refit_keeps_what_blanks_say():
    random = np.random.default_rng(3)
    table = {name: random.normal(size=3000).round(2) for name in ("debt", "late", "age", "loan")}
    is_blank = random.random(3000) < 0.2
    odds = 2.5 * is_blank + 1.5 * (table["late"] > 0.5) + (table["age"] < 0) + table["loan"] - 2
    table["bad"] = random.logistic(size=3000) < odds
    table["debt"][is_blank] = np.nan
    text = rulelang.dumps(learn.itrule(table, "bad"))
    halved = re.sub(r"(debt is unknown.*evidence=)[\d.]+", r"\g<1>1.25", text)
    refitted = rulelang.dumps(learn.tune(rulelang.loads(halved), table))
    evidence = re.search(r"debt is unknown.*evidence=([\d.]+)", refitted)[1]
    assert "backup=" in text and float(evidence) == pytest.approx(2.5, abs=0.25)
