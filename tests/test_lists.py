"""Lists: rules for each item, and totals, in one case, in tables and in every tool."""

import copy
import datetime
import json
import pickle
import random
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulelang
from rulelang.consult import Dialogue, Session
from rulelang.errors import CaseError, RuleError, RulelangError
from rulelang.report import explanation_page
from rulelang.result import Result
from rulelang.testing import coverage, run_suite

from support.cases import ROOT, approximately, plain
from support.command import rulelang as command
from support.generated import Model
from support.oracle import Oracle, kleene, negated

CLAIM = """
input cap: number
input lines: list
input lines.price: 0..1e6 places=2
input lines.kind: {drug, visit, cosmetic}
input allergies: list of {penicillin, sulfa, ...}
output lines.allowed: number places=2
if lines.kind = cosmetic then lines.allowed := 0 else lines.allowed := min(lines.price, cap)
output total = sum(lines.allowed)
output dearest = max(lines.price where lines.kind != cosmetic)
output lopsided = any(lines.allowed > total / 2)
output refer: bool
if any(lines.kind = drug) and penicillin in allergies then refer
"""
LINES = [{"price": 19.99, "kind": "drug"}, {"price": 250.5, "kind": "visit"}]
CASE = {"cap": 100, "lines": LINES, "allergies": ["penicillin"]}


def table_of(rules, cases):
    return {name: [case.get(name) for case in cases] for name in rules.inputs}


@pytest.mark.parametrize("seed", range(24))
def test_each_item_gets_what_the_oracle_gives_a_case_of_its_own(seed):
    model = Model(seed)
    own = [name for name in (*model.variables, *model.lets) if name not in "ybd"]
    text = re.sub(rf"\b({'|'.join(own)})\b", r"items.\1", model.text)
    rules = rulelang.loads(f"input items: list\n{text}")
    names = [name for name, each in model.variables.items() if each.role == "output"]
    cases = []
    for length in (0, 1, 2, 3, 3):
        items = [{k: v for k, v in model.case().items() if k in own} for _ in range(length)]
        cases.append({k: v for k, v in model.case().items() if k not in own} | {"items": items})
    columns = rules.compile().run(table_of(rules, cases), [f"items.{name}" for name in names])
    for row, case in enumerate(cases):
        result = rules.run(case)
        for i, item in enumerate(case["items"]):
            oracle = Oracle(model, {k: v for k, v in case.items() if k != "items"} | item)
            for name in names:
                value = result[f"items.{name}"][i]
                assert columns[f"items.{name}"][row][i] == approximately(value, 1e-8), text
                if not oracle.is_unsure:
                    assert result.status(f"items[{i + 1}].{name}") == oracle.status[name], text
                    assert value == approximately(oracle.value[name], 1e-3), text


TOTALS = """
input rows: list
input rows.x: -1000..1000 places=2 { big = up(0, 500) }
input rows.on: bool
output total = sum(rows.x where rows.on)
output many = count(rows.x > 19.99)
output least = min(rows.x where rows.on)
output most = max(rows.x)
output average = mean(rows.x where rows.on)
output some = any(rows.x > 19.99 where rows.on)
output every = all(rows.x > 19.99 where rows.on)
output above = count(rows.x > average)
output some_big: number defuzzify=weighted_sum
if any(rows.x is big) then some_big := 1
output all_big: number defuzzify=weighted_sum
if all(rows.x is big) then all_big := 1
output over = total > 100.1
output several = many >= 2
output low = least < 0
output high = most > 250
output dear = average > 0.3
"""
AMOUNTS = (0.1, 0.2, 19.99, -0.3, 100.1, 250.05, -999.99, 500.0)


def by_hand(rows):
    """The totals, in exact fractions and Kleene's logic."""
    xs, ons = ([row.get(key) for row in rows] for key in ("x", "on"))
    big = [None if x is None else int(x > 19.99) for x in xs]
    degrees = [None if x is None else min(max(x / 500, 0), 1) for x in xs]
    chosen = [x for x, on in zip(xs, ons, strict=True) if on is not False]
    exact = None if None in (*ons, *chosen) else [Fraction(str(x)) for x in chosen]
    average = sum(exact) / len(exact) if exact else None
    pairs = list(zip(ons, big, strict=True))
    some = kleene("or", [kleene("and", list(pair)) for pair in pairs])
    every = kleene("and", [kleene("or", [negated(on), hit]) for on, hit in pairs])
    is_counted = not xs or (average is not None and None not in xs)
    return {
        "total": None if exact is None else float(sum(exact)),
        "many": None if None in big else sum(big),
        "least": float(min(exact)) if exact else None,
        "most": None if None in xs else max(xs, default=None),
        "average": average if average is None else pytest.approx(float(average), rel=1e-14),
        "some": some if some is None else bool(some),
        "every": every if every is None else bool(every),
        "above": sum(Fraction(str(x)) > average for x in xs) if is_counted else None,
        "some_big": approximately(kleene("or", degrees) or None, 1e-12),
        "all_big": approximately(kleene("and", degrees) or None, 1e-12),
    }


def drawn_rows(draw, gaps):
    cells = (
        {"x": draw.choice(AMOUNTS), "on": draw.random() < 0.7} for _ in range(draw.randrange(6))
    )
    return [{k: v for k, v in each.items() if draw.random() > gaps} for each in cells]


@pytest.mark.parametrize("repeats", [1, 40])
def test_totals_agree_with_exact_arithmetic_in_one_case_and_in_tables(repeats):
    draw, rules = random.Random(repeats), rulelang.loads(TOTALS)
    lists = [drawn_rows(draw, gaps) for gaps in (0, 0.15) for _ in range(150)]
    columns = rules.compile().run(pa.table({"rows": [*lists, None] * repeats}))
    for rows, in_table in zip([*lists, None], columns.to_pylist()[-301:], strict=True):
        result = dict(rules.run({"rows": rows}))
        assert in_table == result, rows
        expected = dict.fromkeys(result) if rows is None else by_hand(rows)
        assert {name: result[name] for name in expected} == expected, rows


def test_a_test_of_a_total_is_decided_only_if_every_completion_agrees():
    draw, rules, decided = random.Random(5), rulelang.loads(TOTALS), 0
    for rows in (drawn_rows(draw, 0.2)[:3] for _ in range(120)):
        result = dict(rules.run({"rows": rows}))
        gaps = [(i, key) for i, row in enumerate(rows) for key in ("x", "on") if key not in row]
        for filling in product(*((-1000, 1000) if key == "x" else (0, 1) for _, key in gaps)):
            full = copy.deepcopy(rows)
            for (i, key), value in zip(gaps, filling, strict=True):
                full[i][key] = value
            completed = rules.run({"rows": full})
            for name in ("over", "several", "low", "high", "dear"):
                assert result[name] in (None, completed[name]), (name, rows)
                decided += bool(gaps) and result[name] is not None
    assert decided > 100
    assert rules.run({"rows": [{"x": 300}, {}]})["high"] is True
    assert rules.run({"rows": [{"x": -5, "on": True}, {}]}).missing("low") == []


@pytest.mark.parametrize("length", [3, 64, 65, 30_000])
def test_a_long_list_loses_no_cent(length):
    draw = random.Random(length)
    amounts = [
        Decimal(draw.choice([10, 1999, draw.randrange(-(10**7), 10**7)])) / 100
        for _ in range(length)
    ]
    rules = rulelang.loads("input xs: list of number  output total = sum(xs)")
    assert rules.run({"xs": list(map(float, amounts))})["total"] == float(sum(amounts))
    assert rules.run({"xs": [0.1] * length})["total"] == length / 10


@pytest.mark.parametrize("left_out", [None, "region", "billed"])
def test_a_long_list_gives_the_same_document_with_and_without_unrolling(left_out):
    rules = rulelang.load(ROOT / "examples/claim.rules")
    line = {"day": "2024-02-29", "code": "00501", "billed": 19.99}
    case = {"policy": {"start": "2023-03-01", "excess": 50}, "region": "south"}
    case |= {"reported": "2024-03-20", "lines": [line] * 69 + [last := line | {"code": "D210"}]}
    case.pop(left_out, None)
    last.pop(left_out, None)
    result = rules.run(case)
    document = result.to_dict()
    assert document == Result.to_dict(result)
    assert bool(document["missing"]["payable"]) == bool(left_out)
    if left_out is None:
        assert (
            rules.run(case | {"lines": [line] * 20_000}).to_dict()["values"]["payable"] == 399_750
        )


def test_a_long_list_is_explained_up_to_a_limit():
    rules = rulelang.loads(CLAIM)
    result = rules.run(CASE | {"lines": [*LINES * 50, {"kind": "drug"}]})
    assert (result["refer"], result.missing("total")) == (True, ["lines[101].price"])
    with pytest.raises(CaseError, match="more than 10,000 items has its outputs, but no details"):
        rules.run(CASE | {"lines": LINES * 6000}).explain("total")
    with pytest.raises(CaseError, match="more than 100,000 items"):
        rules.run({"allergies": ["sulfa"] * 100_001})


def test_batches_of_items_join_up():
    rules, lengths = rulelang.loads(CLAIM), [i % 7 for i in range(90_000)]
    lines = pa.array([[LINES[0]] * n for n in range(7)]).take(lengths)
    found = rules.compile().run(pa.table({"lines": lines, "cap": [5.25] * len(lines)}), ["total"])
    assert found["total"].to_pylist() == [n * 5.25 for n in lengths]


@pytest.mark.parametrize(
    "cell",
    [
        "Penicillin, Sulfa",
        "penicillin;sulfa;",
        "penicillin\nsulfa",
        '["penicillin", "sulfa"]',
        "['penicillin', 'sulfa']",
        "[penicillin, sulfa]",
        "{penicillin,sulfa}",
        ("penicillin", "SULFA "),
    ],
)
def test_a_cell_of_plain_values_is_read_as_people_write_it(cell):
    rules = rulelang.loads(CLAIM)
    assert rules.run({"allergies": cell})["allergies"] == ["penicillin", "sulfa"]
    assert rules.compile().run(table_of(rules, [CASE | {"allergies": cell}]))["refer"][0] is True


@pytest.mark.parametrize(
    "cell", ["penicillin/nuts", "Nuts and penicillin", "a; penicillin, b", "latex penicillin"]
)
def test_two_allergies_never_pass_for_one(cell):
    with pytest.raises(CaseError, match="one item or several"):
        rulelang.loads(CLAIM).run({"allergies": cell})


def test_a_comma_between_digits_is_not_guessed_at():
    rules = rulelang.loads("input xs: list of number  output total = sum(xs)")
    assert [rules.run({"xs": cell})["total"] for cell in ("1,5; 2,25", "1, 5", "1,2,3", 7)] == [
        3.75,
        6,
        6,
        7,
    ]
    for cell in ("1,5", "1,250.50, 300"):
        with pytest.raises(CaseError, match="one number or two"):
            rules.run({"xs": cell})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_data_frames_give_and_get_lists(make):
    found = rulelang.loads(CLAIM).compile().run(make([CASE, CASE | {"lines": []}]))
    found = pa.table(found) if not isinstance(found, pa.Table) else found
    assert found["lines.allowed"].to_pylist() == [[19.99, 100], []]
    assert found["total"].to_pylist() == [119.99, 0]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_files_carry_lists_both_ways(tmp_path, suffix):
    rules, source = rulelang.loads(CLAIM), tmp_path / "in.jsonl"
    source.write_text("\n".join(map(json.dumps, [CASE, CASE | {"lines": None}])))
    rulelang.run_file(rules, source, tmp_path / f"once.{suffix}", why=True)
    rulelang.run_file(rules, tmp_path / f"once.{suffix}", tmp_path / "twice.jsonl")
    first, second = map(json.loads, (tmp_path / "twice.jsonl").read_text().splitlines())
    assert (first["lines.allowed.inferred"], first["refer.inferred"]) == ([19.99, 100], True)
    assert second["total.inferred"] is second["lines.allowed.inferred"] is None


def test_a_bad_item_names_its_place():
    rules, bad = rulelang.loads(CLAIM), [LINES[0], {"price": 1.005, "kind": "dental"}]
    for lines in (bad, bad + LINES * 40):
        with pytest.raises(CaseError) as caught:
            rules.run({"lines": lines})
        assert list(caught.value.fields) == ["lines[2].price", "lines[2].kind"]
    with pytest.raises(
        CaseError, match=r"row 2 .*, column 'lines': lines\[2\].price: 1.005 has more"
    ):
        rules.compile().run(table_of(rules, [CASE, CASE | {"lines": bad}]))
    with pytest.raises(CaseError, match=r"did you mean 'lines\[1\].price'"):
        rules.run({"lines": [{"prise": 5}]})
    with pytest.raises(CaseError, match="give it inside 'lines'"):
        rules.run({"lines.price": 5})


def test_an_item_outside_its_domain_is_a_fault_only_where_there_is_one():
    rules = rulelang.loads("input xs: list  input y: number  output xs.z: 0..10 = y * 2")
    assert rules.run({"xs": [], "y": 6})["xs.z"] == []
    assert rules.compile().run({"xs": [[]], "y": [6]})["xs.z"][0] == []
    with pytest.raises(CaseError, match=r"'xs\[1\].z' the value 12"):
        rules.run({"xs": [{}], "y": 6})
    with pytest.raises(CaseError, match=r"row 2 .* the value 12"):
        rules.compile().run({"xs": [[{}], [{}]], "y": [1, 6]})


def test_dates_and_two_lists():
    rules = rulelang.loads("""
        input claim.visits: list  input claim.visits.day: date  input holidays: list of date
        output first = min(claim.visits.day)
        output claim.visits.due = claim.visits.day + 30
        output closed = first in holidays
    """)
    case = {"claim": {"visits": [{"day": "29 Feb 2024"}]}, "holidays": "2024-02-29; 2024-12-25"}
    expected = {
        "first": datetime.date(2024, 2, 29),
        "claim.visits.due": [datetime.date(2024, 3, 30)],
        "closed": True,
    }
    assert dict(rules.run(case)) == expected
    assert {
        k: v[0] for k, v in rules.compile().run({k: [v] for k, v in case.items()}).items()
    } == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("output dear = lines.price > 100", "about each item of 'lines'"),
        ("output n = count(lines.price > 1 and allergies = sulfa)", "together"),
        ("output n = sum(cap)", "no item of a list"),
        ("output n = lines", "'lines' is a list"),
        ("output n = sulpha in allergies", "did you mean 'sulfa'"),
        ("input lines.parts: list", "do not nest"),
        ("var others: list", "only an input"),
        ("var lines.share = lines.price / sum(lines.share)", "a total cannot depend on itself"),
        ("output n = abs(lines.price where cap > 1)", "'where' belongs in a total"),
        ('test "t" given lines.price = 3 expect refer', r"lines\[1\].FIELD"),
    ],
)
def test_a_mistake_gets_a_hint(text, words):
    with pytest.raises(RuleError, match=words):
        rulelang.loads(CLAIM + text)


def test_the_new_words_are_still_names():
    rules = rulelang.loads("type list: 0..9  input where: list  output sum = max(where) + 1")
    assert rules.run({"where": 3})["sum"] == 4


def test_explanations_name_the_item():
    rules = rulelang.loads(CLAIM)
    result = rules.run(CASE)
    assert "lines[2].allowed = 100, total = 119.99" in result.explain("lopsided")
    assert "lines[1]" not in result.explain("lopsided").splitlines()[3]
    assert pickle.loads(pickle.dumps(result)).case == result.case == CASE
    assert "has no items" in rules.run({"lines": []}).describe("dearest")
    assert rules.run({"cap": 1}).missing("total") == ["lines"]
    assert "lines[2].price" in explanation_page(result)


def test_a_consultation_asks_how_many_and_then_only_what_matters(tmp_path):
    (path := tmp_path / "claim.rules").write_text(CLAIM)
    dialogue, asked = Dialogue(Session(path, "total")), []
    answers = {"count(lines)": "2", "lines[1].kind": "cosmetic", "lines[2].kind": "drug"}
    while question := dialogue.session.question:
        asked.append(question.name)
        assert dialogue.reply("why")
        said = dialogue.reply(answers.get(question.name, "19.99"))
    assert asked[0] == "count(lines)" and "total = 19.99" in said
    assert "then total = 0" in dialogue.reply("what if lines[2].kind = cosmetic")
    assert "then total = 0" in dialogue.reply("what if lines = []")
    dialogue.reply("allergies = [sulfa, penicillin]")
    dialogue.reply(f"save {tmp_path / 'case.json'}")
    dialogue.reply("save test")
    assert [each.passed for each in run_suite(rulelang.load(path))] == [True]
    dialogue.reply("forget lines")
    assert dialogue.question() == "how many lines? [0 or more]"
    assert "total = 19.99" in dialogue.reply(f"load {tmp_path / 'case.json'}")


def test_tests_give_and_expect_lists(tmp_path):
    text = (
        CLAIM
        + """
test "one" given cap = 9, lines[1].price = 19.99, lines[1].kind = drug, allergies = [penicillin]
  expect refer and lines[1].allowed = 9 and lines.allowed = [9]
test "none" given lines = [] expect total = 0 and dearest is unknown
test "wrong" given lines[2].kind = cosmetic expect lines.allowed = [0, 0]
"""
    )
    rules = rulelang.loads(text)
    assert rulelang.dumps(rulelang.loads(rulelang.dumps(rules))) == rulelang.dumps(rules)
    cell = json.dumps(LINES).replace('"', '""')
    (table := tmp_path / "cases.csv").write_text(
        f'cap,lines,lines.allowed\n20,"{cell}",19.99; 20\n20,"{cell}",20; 19.99\n'
    )
    trials = run_suite(rules, [table])
    assert [each.passed for each in trials] == [True, True, False, True, False]
    assert list(coverage(rules, trials[:2]).values()) == [False, True, True]


def test_check_finds_an_items_gap_and_blames_no_rule_that_waits_for_more_items():
    rules = rulelang.loads("""
        input lines: list  input lines.qty: 0..99 places=0
        output lines.rate: number  output bulk: bool
        if lines.qty < 10 then lines.rate := 1.  if lines.qty > 10 then lines.rate := 0.9
        if lines.qty > 100 - 1 then lines.rate := 0.9
        if count(lines) > 5 then bulk
    """)
    gap, dead = rulelang.review(rules)
    assert (gap.code, gap.witness) == ("gap", {"lines": [{"qty": 10}]})
    assert (dead.code, dead.line) == ("never-holds", 5)


def test_diff_shows_a_list_that_changes_and_says_what_it_did_not_try():
    old = rulelang.loads(CLAIM + "output bulk = count(lines) > 5")
    assert rulelang.diff(old, old) == []
    new = rulelang.loads(CLAIM.replace("/ 2", "/ 3") + "output bulk = count(lines) > 6")
    changes = {each.variable: each for each in rulelang.diff(old, new, seconds=3)[::-1]}
    witness = changes["lopsided"].witness
    assert {old.run(witness)["lopsided"], new.run(witness)["lopsided"]} == {False, True}
    assert len(changes["bulk"].witness["lines"]) == 6
    many = (rulelang.loads(CLAIM + f"output bulk = count(lines) > {n}") for n in (500, 600))
    assert "up to 3 items" in rulelang.diff(*many)[0].note
    capped = rulelang.loads(CLAIM.replace("price, cap)", "price, cap, 500)"))
    assert "lines[1].allowed" in {each.variable for each in rulelang.diff(old, capped, seconds=2)}
    rows = rulelang.diff_table(
        old,
        capped,
        table_of(old, [CASE, CASE | {"cap": 900, "lines": [{"price": 501, "kind": "drug"}]}]),
    )
    assert {(each.row, each.variable) for each in rows.listed} == {
        (2, "lines.allowed"),
        (2, "total"),
    }


def test_the_schema_describes_items_and_exports_refuse_lists_by_name():
    jsonschema, rules = pytest.importorskip("jsonschema"), rulelang.loads(CLAIM)
    validator = jsonschema.Draft202012Validator(rules.json_schema())
    assert validator.is_valid(CASE) and not validator.is_valid({"lines": [{"kind": "dental"}]})
    with pytest.raises(RulelangError, match="ONNX model cannot take the list 'lines'"):
        rules.to_onnx()


def test_a_result_that_rests_on_no_list_is_exported():
    runtime = pytest.importorskip("onnxruntime")
    rules = rulelang.loads("""
        input price: 0..1000  input code: text  input lines: list  input lines.net: 0..100
        var lines.gross: 0..50 = lines.net * 1.19
        output total = sum(lines.gross) + price
        output is_dental = starts_with(code, "D")
        output taxed: number places=2 = price * 1.19
    """)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE t AS SELECT 19.99 AS price")
        query = rules.to_sql("t", "sqlite", "taxed", missing=["code"])
        assert db.execute(f"SELECT taxed, error FROM ({query})").fetchall() == [(23.79, None)]
    model = runtime.InferenceSession(rules.to_onnx(goals="taxed"))
    assert model.run(["taxed"], {"price": np.array([19.99])})[0].tolist() == [23.79]
    for goal in ("total", "lines.gross"):
        with pytest.raises(RulelangError, match="SQL cannot take the list 'lines'"):
            rules.to_sql("t", "sqlite", goal)


REASONS = """
input debt: number  input age: 0..120
output reasons: {young, indebted, new} collect=all
if debt > 5000 then reasons := indebted.  if debt > 9000 then reasons := indebted
if age < 21 then reasons := young
output fees: number places=2 collect=all
if debt > 0 then fees := debt / 1000.  if age > 0 then fees := 9.5
output hits: number collect=count
if debt > 5000 then hits := 7.  if debt > 9000 then hits := 7
output minor = young in reasons
output both = count(reasons) = 2
"""


def test_collected_values_come_once_each_and_in_order():
    rules = rulelang.loads(REASONS)
    cases = [{"debt": 9500, "age": 19}, {"debt": 1234, "age": 40}, {"age": 19}]
    expected = [
        [["young", "indebted"], [9.5], 2, True, True],
        [[], [1.23, 9.5], 0, False, False],
        [None, None, None, True, None],
    ]
    columns = rules.compile().run(table_of(rules, cases))
    for row, (case, values) in enumerate(zip(cases, expected, strict=True)):
        assert list(dict(rules.run(case)).values()) == values
        assert [plain(each[row]) for each in columns.values()] == values
    assert "debt > 5000" in rules.run(cases[1]).why_not("reasons", "indebted")
    assert rulelang.review(rules) == []


def test_diff_sees_a_changed_member_of_a_list_of_the_same_length():
    old, new = map(rulelang.loads, (REASONS, REASONS.replace("fees := 9.5", "fees := 9.75")))
    assert {each.variable for each in rulelang.diff(old, new)} == {"fees"}
    assert rulelang.diff(old, old) == []


def test_the_claim_example_passes_its_tests_and_draws_no_warning():
    rules = rulelang.load(ROOT / "examples" / "claim.rules")
    assert [each.passed for each in run_suite(rules)] == [True] * 4
    assert rules.warnings == rulelang.review(rules, seconds=60) == []


def test_the_stated_order_of_dates_holds_inside_lists(tmp_path):
    rules = rulelang.loads("input xs: list  input xs.day: date  output m = month(min(xs.day))")
    (tmp_path / "in.csv").write_text('xs\n"[{""day"": ""01/12/2026""}]"\n')
    with pytest.raises(CaseError, match="--dates"):
        rulelang.run_file(rules, tmp_path / "in.csv", tmp_path / "out.csv")
    rulelang.run_file(rules, tmp_path / "in.csv", tmp_path / "out.csv", dates="dmy")
    assert (tmp_path / "out.csv").read_text().endswith(",12\n")


def test_a_document_has_each_items_beliefs():
    rules = rulelang.loads("""
        input parts: list  input parts.worn: bool  output parts.fails: bool
        prior parts.fails p=0.2
        if parts.worn then parts.fails p=0.7
    """)
    beliefs = rules.run({"parts": [{"worn": True}, {"worn": False}, {"worn": True}]}).to_dict()
    found = {name: each["true"] for name, each in beliefs["probabilities"].items()}
    expected = {"parts[1].fails": 0.7, "parts[2].fails": 0.2, "parts[3].fails": 0.7}
    assert found == pytest.approx(expected)


def test_score_reads_the_items(tmp_path):
    rules = rulelang.load(ROOT / "examples/claim.rules")
    text = (ROOT / "examples/claims.jsonl").read_text("utf-8")
    cases = [json.loads(line) for line in text.splitlines()]
    paid = [rules.run(case, "ignore")["payable"] for case in cases]
    errors = [(-1) ** i * 19.99 for i in range(len(cases))]
    rows = [
        case | {"payable": None if i == 1 or own is None else own + error, "letter": "Dear Sir"}
        for i, (case, own, error) in enumerate(zip(cases, paid, errors, strict=True))
    ]
    (table := tmp_path / "paid.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (scores,) = rulelang.score(rules, table)["outputs"].values()
    assert (scores["coverage"], scores["rmse"]) == (1, pytest.approx(19.99))
    page = tmp_path / "page.html"
    command("score", ROOT / "examples/claim.rules", table, "-o", page)
    assert "policy.excess" in page.read_text("utf-8")
    with pytest.raises(CaseError, match="cannot hide inputs from rules with a list"):
        rulelang.score(rules, table, given=2)


def test_diff_names_a_new_field_as_it_is_declared():
    text = "input lines: list  input lines.net: number  output total = sum(lines.net)"
    old, new = rulelang.loads(text), rulelang.loads(f"{text}  input lines.day: date")
    assert [(each.kind, each.variable) for each in rulelang.diff(old, new)] == [
        ("input", "lines.day")
    ]
