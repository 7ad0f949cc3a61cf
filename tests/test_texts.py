"""Tests of text, and joined texts."""

import datetime
import random
import re
import time

import pyarrow as pa
import pytest

import rulelang
from rulelang.errors import RuleError, RulelangError
from rulelang.testing import run_suite

from support.cases import plain

CODES = r"""
input code: text
input spare: text default="E10.1"
input first: bool
var chosen: text
if first then chosen := code else chosen := spare
output diabetes = starts_with(chosen, "E10", "e11")
output unspecified = ends_with(code, ".9")
output company = contains(code, " ltd")
output formed = matches(code, "[A-Z]\d\d(\.\d+)?", "\d{5}")
output size = length(code)
"""
TEXTS = ["E11.9", " e10 ", "00501", "NA", "Acme  LTD", "Altd", "E11.9x", "É10", "x" * 40, "", None]


def by_hand(case):
    code = (case["code"] or "").strip() or None
    chosen = code if case["first"] else (case["spare"] or "E10.1").strip()
    return {
        "diabetes": chosen and chosen.upper()[:3] in ("E10", "E11"),
        "unspecified": code and code[-2:] == ".9",
        "company": code and "ltd" in code.lower().split()[1:],
        "formed": code and bool(re.fullmatch(r"(?i)[a-z][0-9]{2}(\.[0-9]+)?|[0-9]{5}", code)),
        "size": code and len(code),
    }


@pytest.mark.parametrize("repeats", [1, 300])
def test_text_tests_agree_with_python(repeats):
    draw, rules = random.Random(0), rulelang.loads(CODES)
    cases = [
        {"code": code, "spare": draw.choice(TEXTS), "first": first}
        for code in TEXTS
        for first in (True, True, False, False)
    ]
    rows = rules.compile().run(pa.Table.from_pylist(cases * repeats)).to_pylist()
    assert [dict(rules.run(case)) for case in cases] == list(map(by_hand, cases)) == rows[:44]
    assert rules.run({"first": True}).missing("diabetes") == ["code"]
    assert rules.run({}).next_question("diabetes") in ("first", "code")


def test_a_pattern_cannot_blow_up():
    rules, start = rulelang.loads('input t: text  output hit = matches(t, "(a+)+b")'), time.time()
    assert rules.run({"t": "a" * 100_000})["hit"] is False
    assert time.time() - start < 30


def test_codes_keep_their_zeros_beside_a_test_of_their_text():
    rules = rulelang.loads('input zip: {00501, 10001}  output east = starts_with(zip, "00")')
    assert [rules.run({"zip": each})["east"] for each in ("00501", 10001)] == [True, False]


NOTES = """
input name: text  input due: date  input net: number places=2
var greeting = "Dear " + name
output note: text
if net > 0 then note := greeting + ", pay " + net + " by " + (due + 14) else note := "Nothing due"
output sum = net + 1 + " in all"
test "words" given name = "Ng", due = 2024-02-15, net = 19.9
  expect note = "dear Ng, pay 19.90 by 2024-02-29" and sum != "x"
"""


def test_a_joined_text_writes_each_part_as_its_domain_does():
    rules = rulelang.loads(NOTES)
    table = {
        "name": ["=1+1", None, None],
        "due": [datetime.date(2024, 2, 15)] * 3,
        "net": [19.9, 0, 5],
    }
    expected = ["Dear =1+1, pay 19.90 by 2024-02-29", "Nothing due", None]
    cases = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    assert [rules.run(case)["note"] for case in cases] == expected
    assert list(map(plain, rules.compile().run(table)["note"])) == expected
    assert rules.run(cases[0])["sum"] == "20.9 in all"
    assert rules.run(cases[2]).missing("note") == ["name"]
    assert "name = =1+1" in rules.run(cases[0]).explain("note")
    assert [each.passed for each in run_suite(rules)] == [True]
    assert rulelang.review(rules) == []


@pytest.mark.parametrize(("old", "new"), [("+ 14", "+ 15"), ("Dear", "Hello"), ("Nothing", "None")])
def test_diff_sees_into_a_joined_text(old, new):
    rules = rulelang.loads(NOTES)
    (change,) = rulelang.diff(rules, rulelang.loads(NOTES.replace(old, new, 1)))
    assert change.variable == "note" and change.old.value != change.new.value
    assert rulelang.diff(rules, rulelang.loads(NOTES)) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('if note = "x" then odd  output odd: bool', "no rule can test"),
        ('output hit = matches(name, "(a")', "is no pattern"),
        ("output hit = contains(name, name)", "takes written texts"),
        ('output hit = contains(net, "1")', "a variable that is a text"),
        ('output odd: {a, b} = "x" + name', "cannot be a joined text"),
    ],
)
def test_a_mistake_gets_a_hint(text, words):
    with pytest.raises(RuleError, match=words):
        rulelang.loads(NOTES + text)


GROUPS = """
input code: text  output group: {a, b, c}
if starts_with(code, "E10") then group := a
if starts_with(code, "E11") then group := b
if not starts_with(code, "E1") then group := c
"""


def test_check_builds_a_text_for_a_gap_and_invents_no_conflict():
    (gap,) = rulelang.review(rulelang.loads(GROUPS))
    assert gap.code == "gap" and gap.witness["code"].lower().startswith("e1")
    more = 'if ends_with(code, ".9") and length(code) = 7 then group := a'
    found = rulelang.review(rulelang.loads(GROUPS.replace('"E1"', '"E10", "E11"') + more))
    assert {each.code for each in found} == {"conflict"}


def test_diff_builds_a_text_that_a_changed_test_tells_apart():
    old = rulelang.loads(GROUPS)
    assert rulelang.diff(old, rulelang.loads(GROUPS.replace('"E11"', '"e11", "E110"'))) == []
    (change,) = rulelang.diff(old, rulelang.loads(GROUPS.replace('"E11"', '"E11."')))
    assert (change.old.value, change.new.status) == ("b", "no rule")


def test_onnx_refuses_text_by_name():
    with pytest.raises(RulelangError, match=r"cannot take starts_with\(code\)"):
        rulelang.loads(GROUPS).to_onnx()


def test_a_joined_text_may_be_read_before_it_is_defined():
    text = 'input x: number  output c = b + x  var b = a  var a = "Pay " + x + " or "'
    assert rulelang.loads(text).run({"x": 19.99})["c"] == "Pay 19.99 or 19.99"
