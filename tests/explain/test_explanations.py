import json
import math

import pytest

import rulelang

from support.cases import ROOT, approximately
from support.command import rulelang as command
from support.generated import CRISP, Model

EXAMPLES = ROOT / "examples"
REFUNDS = rulelang.load(EXAMPLES / "refunds.rules")


def nodes(tree):
    yield tree
    for child in tree["children"]:
        yield from nodes(child)


def test_a_failed_condition_says_by_how_much():
    story = REFUNDS.run({"days": 35, "state": "sealed", "member": False, "faulty": False}).explain(
        "decision"
    )
    assert story.split("\n")[:2] == [
        "decision = refuse",
        "├─ no rule applies, so it is refuse by default",
    ]
    assert "✗ days <= 30 — days = 35, 5 too high" in story
    assert "[refunds.rules:14]" in story
    assert 5 in [node.get("margin") for node in nodes(story.to_dict())]


def test_what_decided_comes_first_and_then_what_it_overrode():
    story = REFUNDS.run({"days": 3, "state": "opened", "faulty": True}).explain("decision")
    decided, overridden = story.to_dict()["children"][:2]
    assert (decided["label"], decided["state"], decided["line"]) == ("warranty", "true", 15)
    assert (overridden["label"], overridden["note"]) == (
        "goodwill",
        "overridden by warranty, of priority 1",
    )


def test_an_undecided_rule_names_what_it_wants():
    story = REFUNDS.run({"days": 3, "state": "opened"}).explain("decision")
    assert "for want of faulty" in story
    assert story.startswith("decision is unknown (missing: faulty)")


def test_why_not():
    result = REFUNDS.run({"days": 3, "state": "opened", "faulty": True})
    assert "overridden by warranty" in result.why_not("decision", "credit")
    assert "an earlier branch holds" in result.why_not("decision", "repair")
    assert "it is the default" in result.why_not("decision", "refuse")
    with pytest.raises(rulelang.CaseError, match="did you mean 'credit'"):
        result.why_not("decision", "credti")


def test_degrees_and_strengths():
    story = (
        rulelang.load(EXAMPLES / "fan.rules")
        .run({"temperature": 28, "humidity": 69})
        .explain("speed")
    )
    strengths = [node["strength"] for node in nodes(story.to_dict()) if "strength" in node]
    assert strengths == pytest.approx([0.24, 0.2, 0.2])
    assert "humidity is damp — humidity = 69, degree 0.4" in story


@pytest.mark.parametrize("seed", range(60))
def test_any_variable_can_be_explained_and_evidence_adds_up(seed):
    model = Model(seed)
    rules = rulelang.loads(model.text)
    for case in [model.case() for _ in range(3)]:
        result = rules.run(case)
        for name, variable in model.variables.items():
            assert result.why_not(name, model.constant(variable.type)).startswith(name)
            for full in (False, True):
                tree = json.loads(json.dumps(result.explain(name, full).to_dict(), allow_nan=False))
                assert (tree["value"], tree["state"]) == (
                    approximately(result[name]),
                    result.status(name),
                )
                if any("belief" in child for child in tree["children"]):
                    assert_adds_up(tree["children"], result.to_dict([name])["probabilities"][name])


def assert_adds_up(parts, beliefs):
    odds = next(part["prior"] for part in parts if "prior" in part)
    for part in parts:
        for value, score in part.get("evidence", {}).items():
            odds[value] *= 0 if score is None else math.exp(score)
    assert {value: each / sum(odds.values()) for value, each in odds.items()} == pytest.approx(
        beliefs, abs=1e-9
    )


def test_fitted_evidence_adds_up_too():
    result = rulelang.loads(
        "prior y p=0.2  if a and b then y evidence=3  if c then y evidence=-1"
    ).run({"a": True, "c": True})
    assert_adds_up(
        result.explain("y").to_dict()["children"], result.to_dict()["probabilities"]["y"]
    )


def test_a_thousand_rules_stay_short():
    chain = "".join(f"if v{i} and x > {i % 7} then v{i + 1}\n" for i in range(500))
    wide = "".join(f"if v500 and x = {i} then y := k{i}\n" for i in range(500))
    result = rulelang.loads(chain + wide).run({"v0": True, "x": 400})
    lines = result.explain("y").split("\n")
    assert len(lines) < 50
    assert "then y := k400" in lines[1]
    assert result.explain("y", full=True).count("then") == 1000


def test_the_command_as_text_and_json():
    arguments = ("explain", EXAMPLES / "spam.rules", "--set", "links=9", "known_sender=no")
    assert "evidence +2.23" in command(*arguments).stdout
    (story,) = json.loads(command(*arguments, "--json").stdout)
    assert (story["name"], story["value"]) == ("spam", True)
    assert "did you mean 'links'" in command(*arguments, "linsk=1", status=2).stderr


def test_why_adds_each_rows_deciding_rules():
    table = "days,state,price,member,faulty\n3,opened,1,no,yes\n99,opened,1,no,no\n3,opened,1,no,\n"
    rows = command(
        "run", EXAMPLES / "refunds.rules", "-", "--why", "--goal", "decision", input=table
    ).stdout
    assert [row.split(",")[5:] for row in rows.splitlines()] == [
        ["decision", "decision.status", "decision.why"],
        ["refund", "decided", "warranty"],
        ["refuse", "decided", "default"],
        ["", "unknown", ""],
    ]


def test_rules_with_one_condition_are_counted_once():
    rules = rulelang.loads("output y: {a, b, c}\nif e then y = a p=0.7\nif e then y = b p=0.2")
    story = rules.run({"e": True}).explain("y")
    assert "✓ if e then y = b p=0.2 — counted with line 2" in story
    assert "?" not in story


DEGREE = "input x: 0..1 { lo = down(0, 1)  hi = up(0, 1) }\n"
BOTH = "if x is lo then y := {}  if x is very hi then y := {}"


@pytest.mark.parametrize(
    ("text", "case", "words"),
    [
        ("let d = a / b  if d > 0.4 then y", {"a": 40001, "b": 100000}, "d = 0.40001"),
        ("if a / 7 <= b / 7 then y", {"a": 1.00002, "b": 1.00001}, "0.14286, b / 7 = 0.142859"),
        ("if a * 0.1 <= 0.3 then y", {"a": 3}, "a * 0.1 = 0.3"),
        ("if a then z p=0.59999  if probability(z) >= 0.6 then y", {"a": True}, ") = 0.59999"),
        ("output y: bool confidence=0.6  if a then y p=0.59999", {"a": True}, "belief 0.59999"),
        (DEGREE + "if x is hi then y", {"x": 0.5001}, "strength 0.5001"),
        (DEGREE + "if x is hi then y", {"x": 0.9999}, "degree 0.9999"),
        ("if a / b > 1 then y", {"a": 4, "b": 0}, "a / b has no finite value"),
        ("if a > 0 then y := a / b", {"a": 4}, "? if a > 0 then y := a / b — for want of b"),
        ("input g: bool default=false  if not g then y", {}, "not g — g = false by default"),
        ("input x: 0..5 clamp=true  if x < 6 then y", {"x": 8}, "x = 8, taken as 5"),
        (
            "output y: 0..5 collect=sum clamp=true  if a then y := 4  if a then y := 3",
            {"a": True},
            "the sum of the rules that hold, kept within 0..5, is 5",
        ),
        (
            DEGREE + "output y: number defuzzify=weighted_sum " + BOTH.format(3, 8),
            {"x": 0.5},
            "the sum of strength times number is 3.5",
        ),
        (DEGREE + BOTH.format("a", "b").replace("very", ""), {"x": 0.5}, "strongest values tie"),
    ],
)
def test_the_words_are_true(text, case, words):
    assert words in rulelang.loads(text).run(case).explain("y")


@pytest.mark.parametrize("seed", range(0, 60, 3))
def test_the_inputs_that_are_named_suffice_for_the_result(seed):
    model = Model(seed, CRISP, guessing=False)
    rules = rulelang.loads(model.text)
    for result in (rules.run(model.case(0)) for _ in range(4)):
        for name in (each for each in rules.outputs if result[each] is not None):
            tree = result.explain(name, full=True).to_dict()
            seen = {each for node in nodes(tree) for each in node.get("values", ())}
            named = {key: value for key, value in result.case.items() if key in seen}
            assert rules.run(named)[name] == result[name], model.text


def test_why_not_gives_the_reasons_of_the_rule_that_won():
    rules = rulelang.loads("if a then y := ok  if b > 3 then y := refused priority=1")
    assert "✓ b > 3 — b = 4" in rules.run({"a": True, "b": 4}).why_not("y", "ok")


def test_a_row_of_a_spreadsheet_and_each_thing_told_once(tmp_path):
    (tmp_path / "a.rules").write_text(
        "let share = debt / income\nif share > 0.4 then lend := no, reason := debts\n"
    )
    (tmp_path / "a.csv").write_text("Name;Debt;Income\nA;1;10\n\nB;4,5;10\n")
    arguments = ("explain", tmp_path / "a.rules", "--table", tmp_path / "a.csv", "--row")
    story = command(*arguments, 2).stdout
    assert "reason = debts" in story
    assert story.count("debt = 4.5, income = 10") == 1
    assert "has 2 rows" in command(*arguments, 3, status=2).stderr


CHAINED = """input a: 0..1 { lo = down(0, 1)  hi = up(0, 1) }
var m: 0..10 chain=strength { p = tri(0, 2, 4)  r = tri(5, 8, 10) }
output o: {x, y} and=bounded_difference
if a is hi then m := p.  if a is lo then m := r
if m is p and a is lo then o := x.  if m is r then o := y"""
OPEN = """input c: {red, blue, ...}  prior c = red p=0.3
output t = probability(c != green) * 0.1 + 0.2
output u = probability(c = red) - probability(c = blue)"""


def test_degrees_that_fail_only_together_are_all_shown():
    story = rulelang.loads(CHAINED).run({"a": 0.3}).why_not("o", "x")
    assert "degree 0.3, by chain=strength" in story and "a = 0.3, degree 0.7" in story


def test_each_probability_is_shown_once_as_it_was_written():
    result = rulelang.loads(OPEN).run({})
    assert result.explain("t").tree.children[0].note == "probability(c != green) = 1"
    assert "probability(c = red) = 0.3, probability(c = blue) = 0.7" in result.explain("u")
    assert "but it is 0.3" in result.why_not("t", 0.3)
    assert "green has no prior" in result.why_not("c", "green")


@pytest.mark.parametrize(
    ("domain", "concluded", "wanted"),
    [
        ("date", "2024-02-29", "29 Feb 2024"),
        ("number places=2", "2.555", 2.56),
        ("0..100 clamp=true", "150", 100),
        ("number collect=sum default=3\nif x > 0 then y := 3", "2", 5),
    ],
)
def test_why_not_finds_the_rule_whose_conclusion_becomes_the_value(domain, concluded, wanted):
    rules = rulelang.loads(f"output y: {domain}\nif x > 9 then y := {concluded}")
    story = rules.run({"x": 1}).why_not("y", wanted)
    assert f"✗ if x > 9 then y := {concluded}" in story and "no rule concludes" not in story


@pytest.mark.parametrize("total", ["count(l where l.p > 1)", "sum(l.q where l.p > 99)"])
def test_a_total_shows_what_its_where_saw(total):
    rules = rulelang.loads(
        f"input l: list  input l.p: number  input l.q: number  output t = {total}"
    )
    assert "l[1].p = 19.99" in rules.run({"l": [{"p": 19.99, "q": 1}]}).explain("t")


def test_a_range_is_one_test_that_names_the_end_that_is_missed():
    rules = rulelang.loads("if age in 18..65 then y")
    stories = [rules.run({"age": age}).explain("y") for age in (16, 30, 70)]
    assert [each.rpartition("─ ")[2] for each in stories] == [
        "✗ age in 18..65 — age = 16, 2 too low",
        "✓ age in 18..65 — age = 30",
        "✗ age in 18..65 — age = 70, 5 too high",
    ]


def test_a_sum_is_explained_by_its_largest_amounts():
    amounts = ["1.5", "2", "0.99", "3", "price * 3", "-45"]
    rules = [f"if x > {i} then fee := {each}" for i, each in enumerate(amounts)]
    result = rulelang.loads("output fee: number collect=sum\n" + "\n".join(rules)).run(
        {"x": 7, "price": 19.99}
    )
    shown = [each.text for each in result.explain("fee").tree.children if each.kind == "rule"]
    assert [each.partition(":= ")[2] for each in shown] == ["price * 3", "-45", "3", "2"]
