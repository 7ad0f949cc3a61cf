import pytest

import rulelang

from support.cases import ROOT


def diff(text, before, after, **options):
    assert before in text
    return rulelang.diff(
        rulelang.loads(text), rulelang.loads(text.replace(before, after)), **options
    )


def example(name):
    return (ROOT / "examples" / f"{name}.rules").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "refunds",
            "days <= 30 or (member and days <= 90)",
            "days <= 90 and (member or 30 >= days)",
        ),
        ("refunds", "price * 0.85", "0.85 * price"),
        ("refunds", "{refund, credit, repair, refuse}", "{refuse, repair, credit, refund, spare}"),
        ("fan", "temperature is cool", "not not temperature is down(14, 22)"),
        ("fan", "steady", "medium"),
        ("spam", "links > 5", "2 * links > 10"),
        ("pump", "vibration > 15", "not vibration <= 15"),
    ],
)
def test_a_rewrite_is_proved_the_same(name, before, after):
    assert diff(example(name), before, after) == []


def test_the_rules_responsible_reach_back_along_the_chain():
    text = "var v: bool output o: {a, b}\nif x >= 7 then v\nif v then o := a\nelse o := b"
    (change,) = diff(text, ">=", ">")
    assert (change.witness, change.old.value, change.new.value) == ({"x": 7}, "a", "b")
    assert [[r.span.line for r in side.rules] for side in (change.old, change.new)] == [[2, 3], [4]]


def test_a_witness_stays_close_to_the_files_own_tests():
    text = """if debt / income > 0.43 or age < 18 or loan / worth > 0.9 then refused
    test "t" given debt = 9000, income = 90000, age = 35, loan = 2e5, worth = 3e5 expect not refused
    """
    change = diff(text, "0.43", "0.42")[0]
    usual = {"debt": 9000, "income": 90000, "age": 35, "loan": 2e5, "worth": 3e5}
    assert [name for name in usual if change.witness[name] != usual[name]] in (["debt"], ["income"])


def test_a_change_that_needs_an_amount_below_zero_says_so_and_comes_last():
    changes = diff("if debt / income > 0.4 then y", "debt / income > 0.4", "debt > 0.4 * income")
    assert changes[0].witness["income"] == 0
    assert changes[-1].witness["income"] < 0 and "below 0" in changes[-1].note


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x <= 3", "x * 0.1 <= 0.3"),
        ("x * 1.19 > 5", "x + x * 0.19 > 5"),
        ("x / 3 > 1", "x * (1 / 3) > 1"),
    ],
)
def test_binary_rounding_changes_no_decision(old, new):
    changes = diff(f"input x: 0..9 if {old} then y", old, new)
    assert [each for each in changes if each.witness is not None] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min(x, 25000000)", "min(x, 25000000.02)"),
        ("x + 1234567890", "x + 1234567891"),
        ("x * 0.0000000001", "x * 0.0000000002"),
        ("max(x, 999999999999.98)", "max(x, 999999999999.99)"),
    ],
)
def test_a_cent_is_a_change_at_any_size(old, new):
    (change, *_) = diff(f"output pay = {old}", old, new)
    assert change.witness is not None and change.old.value != change.new.value


def test_the_same_amount_by_another_formula_is_proved():
    assert diff("output due = net * 1.19", "net * 1.19", "net + net * 0.19") == []


def test_a_change_only_for_missing_inputs():
    text = "if a and b or a and not b then y"
    edit = "a and b or a and not b", "a or a and b"
    (change,) = diff(text, *edit)
    assert (change.witness, change.old.status, change.new.value) == ({"a": True}, "unknown", True)
    assert diff(text, *edit, complete=True) == []


def test_the_largest_fuzzy_difference_is_searched_for():
    text = "input x: 0..10 if x is down(0, 10) then y := 0 if x is up(0, 10) then y := 10"
    (change,) = diff(text, "y := 10", "y := 14")
    assert change.searched and change.difference == pytest.approx(4, rel=0.03)


def test_a_belief_can_change_while_the_value_stays():
    (change,) = diff("if x then y p=0.9", "0.9", "0.8")
    assert change.searched and change.difference == pytest.approx(0.1)
    assert change.old.value is change.new.value is True


def test_what_cannot_be_proved_is_not_no_change():
    text = "input x: 0..1 output y = sin(x) ^ 2 + cos(x) ^ 2"
    changes = diff(text, "sin(x) ^ 2 + cos(x) ^ 2", "1 + 0 * x", seconds=1)
    assert [each.verdict for each in changes] == ["could not tell"]


def test_declarations():
    old = rulelang.loads("input x: 0..10 input c: {a, b} input g: bool output y = x > 1 and g")
    new = rulelang.loads("input x: 0..20 input c: {b, a} input h: bool output z = x > 1 and h")
    changes = [
        (c.kind, c.variable, c.old.value, c.new.value, c.witness) for c in rulelang.diff(old, new)
    ]
    assert changes == [
        ("input", "x", "0..10", "0..20", {"x": 11}),
        ("input", "g", "bool", None, None),
        ("input", "h", None, "bool", None),
        ("output", "y", "bool", None, None),
        ("output", "z", None, "bool", None),
    ]


def test_a_result_that_now_leaves_its_domain():
    (change,) = diff("input x: 0..10 output y: 0..10 if true then y := x", "y: 0..10", "y: 0..9")
    assert change.witness["x"] > 9 and change.new.status == "error"


def test_rows():
    text = "input x: 0..10 if x >= 5 then o := high else o := low"
    old, new = rulelang.loads(text), rulelang.loads(text.replace(">= 5", "> 6").replace("10", "9"))
    real = rulelang.diff_table(old, new, {"x": [1, 5, 6, 7, 10, None, 11]})
    assert (real.rows, real.changed, real.refused) == (7, 3, 1)
    assert real.first_refusal == "row 7, column 'x': 11 is outside 0..9"
    assert real.counts == {("o", "high → low"): 2, ("o", "high → error"): 1}
    assert [(each.row, each.witness) for each in real.listed] == [
        (2, {"x": 5}),
        (3, {"x": 6}),
        (5, {"x": 10}),
    ]
    assert rulelang.diff_table(old, old, {"x": [1, 5]}).changed == 0


@pytest.mark.parametrize("domain", ["{retail, ...}", "{retail, VALUE}"])
def test_a_change_is_seen_though_the_value_is_now_spelt_another_way(domain):
    text = f"input job: {domain}\nif job = VALUE then rate := RATE else rate := 9"
    old, new = (
        rulelang.loads(text.replace("VALUE", value).replace("RATE", rate))
        for value, rate in (("civil", "4"), ("Civil", "5"))
    )
    (change,) = [each for each in rulelang.diff(old, new) if each.kind == "behaviour"]
    assert (change.witness, change.old.value, change.new.value) == ({"job": "civil"}, 4, 5)


def test_unlisted_values_that_are_passed_on_are_one_kind_of_change():
    text = "input city: {paris, ...}\nif big then size := large else size := small\n"
    text = text.replace("\n", "\ninput big: bool\n", 1)
    old = rulelang.loads(text + "if big then depot := city else depot := paris")
    new = rulelang.loads(text + "if big then depot := paris else depot := paris")
    assert [(each.old.value, each.new.value) for each in rulelang.diff(old, new)] == [
        ("other", "paris")
    ]


def test_bands_of_a_formula_are_compared_without_the_solver(monkeypatch):
    def bands(test):
        branches = (f"if {test.format(10 * n)} then band := {n}" for n in range(30))
        return rulelang.loads(" else ".join(branches) + " else band := 30")

    monkeypatch.setattr("rulelang.analysis.solver.proving.Prover", None)
    assert rulelang.diff(bands("pay - costs < {}"), bands("not pay - costs >= {}")) == []


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("output y = x * 1.19", "1.19", "1.2"),
        ("if x <= z then y := z * 2 else y := 1000", "* 2", "* 1.19"),
        ("if w < 0.43 then y := z + z * 100 else y := 12000.5", "0.43", "0.45"),
        ("if w * 19.99 < 0 then y := max(z * w, 12000.5) else y := 0.43", "19.99", "-5"),
    ],
)
def test_a_witness_of_numbers_with_no_range_is_one_that_a_person_would_type(text, before, after):
    cases = [each.witness for each in diff(text, before, after, complete=True)]
    assert cases and all(abs(x) <= 10_000 for case in cases for x in case.values())


@pytest.mark.parametrize("test", ["d < 2024-01-31", "d - e > 90", "years(d, e) < 0"])
def test_a_witness_of_dates_stays_near_those_in_the_rules(test):
    (change,) = diff(f"input d: date input e: date if {test} then y := a else y := b", "= a", "= c")
    assert all(2023 <= day.year <= 2026 for day in change.witness.values())


def test_a_date_that_rests_on_fuzzy_rules_differs_by_days():
    text = """input start: date  input size: 0..10 { small = down(0, 10)  large = up(0, 10) }
    if size is small then wait := 3.  if size is large then wait := 30.
    output due = start + round(wait)"""
    assert diff(text, "30", "40", complete=True, seconds=2)[0].difference == 10


@pytest.mark.parametrize("count", ["count(l)", "count(l.p > 19.99)", "n"])
def test_lists_are_tried_with_as_many_items_as_the_rules_count(count):
    text = f"""input l: list  input l.p: 0..1000 places=2  let n = count(l)
    if {count} < 10 then rate := 0.  if {count} > 10 then rate := 0.05"""
    (gap,) = rulelang.review(rulelang.loads(text))
    (change,) = diff(text, "> 10", ">= 10", complete=True)
    assert len(gap.witness["l"]) >= 10 <= len(change.witness["l"]) and change.new.value == 0.05


def test_a_letter_that_a_change_does_not_reach_is_not_in_doubt_and_items_are_as_in_the_tests():
    text = example("claim")
    old, new = (
        rulelang.loads(each, ROOT / "examples")
        for each in (text, text.replace("if payable > 2000", "if payable > 2100"))
    )
    assert rulelang.diff(old, old) == []
    changes = rulelang.diff(old, new, complete=True, seconds=3)
    assert {each.variable for each in changes} == {"review"}
    assert all(line["billed"] < 10_000 for line in changes[0].witness["lines"])


def test_a_list_in_another_order_and_a_result_that_becomes_a_list_are_changes():
    text = "output r: {a, b} collect=all  if x > 1 then r := a.  if x > 2 then r := b"
    assert list(map(str, diff(text, "a, b", "b, a"))) == ["output r: {a, b} → {b, a}"]
    changes = diff("input l.p: 0..10  output l.y = l.p", "input", "input l: list  input")
    assert ("output", "l.y") in [(each.kind, each.variable) for each in changes]


def test_a_limit_on_a_long_text_is_reasoned_about():
    (change,) = diff("input note: text  output fits = length(note) <= 10000", "10000", "12000")
    assert 10_000 < len(change.witness["note"]) <= 12_000
