import subprocess
import sys
from functools import partial
from itertools import count

import pytest

import rulelang

from support.cases import ROOT, SHARED, needs_shared


def found(text, seconds=30, **options):
    return rulelang.review(rulelang.loads(text, **options), seconds)


def codes(text):
    return [(each.code, each.line) for each in found(text)]


def test_a_gap_a_thousandth_wide_behind_a_chain():
    (gap,) = found("""input a: 0..1000 input b: 0..1000 output o: {p, q}
    let s = a * 3 + b / 7
    if s < 512.3 then band := low
    if s >= 512.301 then band := high
    if band = low then o := p
    if band = high then o := q""")
    assert 512.3 <= gap.witness["a"] * 3 + gap.witness["b"] / 7 < 512.301


@pytest.mark.parametrize(
    ("text", "witness"),
    [
        ("if x < 18 then o := p if x > 18 then o := q", {"x": 18}),
        ("if x <= 8 then o := p if x >= 10 then o := q", {"x": 9}),
        ("if x < 5 then o := p if x >= 5 then o := q if x is unknown and y then z", None),
        ("if c = a then o := p if c = b then o := q", {"c": "other"}),
        (
            "if x is unknown then o := p else if x > 0 then o := q else if x < 0 then o := q",
            {"x": 0},
        ),
        ("if not x is unknown then o := p", {}),
        ("if x * x < 49 then o := p if x * x > 49 or x < 0 and x * x >= 49 then o := q", {"x": 7}),
        (
            "if x is down(0, 5) then o := tri(0, 1, 2) if x is up(5, 9) then o := tri(1, 2, 3)",
            {"x": 5},
        ),
        ("if x is down(0, 6) then o := 1 if x is up(5, 9) then o := 2", None),
        ("if 1 / x > 0 then o := p if 1 / x <= 0 then o := q", None),
    ],
)
def test_witnesses_are_round(text, witness):
    assert [d.witness for d in found(text) if d.code == "gap"] == [witness] * (witness is not None)


@pytest.mark.parametrize("function", ["exp(x)", "log(x)", "sqrt(x)", "x ^ 1.5", "x ^ 3", "2 ^ x"])
def test_narrow_gaps_behind_curves(function):
    text = f"if {function} < 3.3 then o := p if {function} > 3.3001 then o := q"
    assert codes(text) == [("gap", 1)]
    assert codes(text.replace("> 3.3001", ">= 3.3")) == []


def test_binary_rounding_opens_no_gap():
    text = "input x: 0..10 if x <= 3 and x * 0.1 <= 0.3 then o := p if x > 3 then o := q"
    assert found(text) == []


def test_a_gap_at_an_irrational_number_is_found_at_the_float_beside_it():
    text = "input x: 0..2 if x * x < 2 then o := p if x * x > 2 then o := q"
    assert [each.witness for each in found(text)] == [{"x": pytest.approx(2**0.5, rel=1e-14)}]


def test_the_far_tail_of_a_gaussian_is_a_gap():
    text = "input x: 0..{} output o: 0..9 if x is gauss(0, 1) then o := tri(1, 2, 3)"
    assert (codes(text.format(10)), codes(text.format(100))) == ([], [("gap", 1)])


def test_a_rule_that_fires_may_leave_nothing_of_its_set():
    text = "input x: 0..1 output o: 0..5 implication={} if x is up(-1, 1) then o := up(0, 20)"
    assert (codes(text.format("min")), codes(text.format("bounded_difference"))) == (
        [],
        [("gap", 1)],
    )


def test_a_centroid_stays_within_its_sets():
    text = """input x: 0..10 var v: 0..100 output o: bool
    if x is down(0, 8) then v := tri(10, 20, 30) if x is up(2, 9) then v := tri(20, 40, 50)
    if v > 60 then o"""
    assert codes(text) == [("never-holds", 3)]


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [("<", ">=", []), ("<=", ">", []), ("<", ">", ["gap"]), ("<=", ">=", ["conflict"])],
)
def test_a_table_of_thresholds_needs_no_solver(low, high, codes, monkeypatch):
    monkeypatch.setattr("rulelang.analysis.witnesses.WitnessFinder._prover", None)
    monkeypatch.setattr("rulelang.analysis.witnesses.WitnessFinder.prepare", lambda *_: None)
    text = f"""input x: 0..9 input y: 0..9 input c: {{a, b}}
    if c = a and y = 2.5 and x {low} 4.5 then o := p
    if c = a and y = 2.5 and 4.5 {high.translate({60: 62, 62: 60})} x then o := q
    if c = b or y != 2.5 then o := r"""
    witness = {"x": 4.5, "y": 2.5, "c": "a"}
    assert [(d.code, d.witness) for d in found(text)] == [(code, witness) for code in codes]


def test_each_pair_of_conflicting_rules_is_named():
    text = "if x < 5 then o := p\nif 4 < x < 9 then o := q\nif x > 8 then o := r"
    assert codes(text) == [("conflict", 2), ("conflict", 3)]
    assert codes(text.replace("q", "q priority=1")) == []


def test_redundant_rules():
    text = """if x > 5 then o := p priority=1
    if x > 7 then o := q
    if x <= 5 then o := r
    if 5 >= x then o := r"""
    assert [(each.line, each.message[-6:]) for each in found(text) if each.line == 2] == [
        (2, "line 1")
    ]
    assert codes(text.replace("5 >= x", "2 * x <= 10")) == [
        ("redundant-rule", 2),
        ("redundant-rule", 4),
    ]


def test_a_branch_that_keeps_its_else_out_is_needed():
    chain = "if x > 5 then o := p else o := q\n"
    assert codes(chain + "if x > 4 + 1 then o := p") == [("redundant-rule", 2)]
    assert codes("if x > 4 + 1 then o := p\n" + chain) == [("redundant-rule", 1)]


def test_easy_questions_do_not_wait_for_a_hard_one():
    pigeons = range(11)
    apart = " and ".join(f"p{i} != p{j}" for i in pigeons for j in range(i))
    holes = "".join(f"input p{i}: {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}} " for i in pigeons)
    hard = "".join(f"\nif {apart} and x > {i} then h{i}" for i in range(5))
    result = found(f"input x: number {holes}{hard}\nif x > 2 and x < 1 then easy", seconds=1.5)
    assert ("never-holds", 7) in [(each.code, each.line) for each in result]


def test_a_rule_that_starts_a_cycle_or_adds_to_a_sum_is_needed():
    assert codes("if a then x\nif x then y\nif y then x") == []
    assert codes("output s: number collect=sum if x > 1 then s := 1 if x > 2 then s := 1") == []
    assert codes("if a and not a then x\nif x then y\nif y then x") == [
        ("never-holds", n) for n in (1, 2, 3)
    ]


def test_allow_silences_each_code(tmp_path):
    text = """output o: {p, q}  # allow: gap
    if x > 5 then o := p
    if x > 9 then o := q  # allow: conflict
    # allow: never-holds
    if x > 2 and x < 1 then o := p
    if x > 6 then o := p  # allow: redundant-rule"""
    assert codes(text) == []
    assert len({code for code, _ in codes(text.replace("allow", "note"))}) == 4
    (tmp_path / "used.rules").write_text(text)
    assert found('use "./used.rules"', folder=tmp_path) == []


def test_reasoning_crosses_use(tmp_path):
    (tmp_path / "band.rules").write_text("if t < 10 then b := low if t > 10 then b := high")
    (gap,) = found('use "./band.rules" as k with t = f / 2', folder=tmp_path)
    assert gap.witness == {"f": 20} and gap.file.endswith("band.rules")


def test_no_time_is_not_no_problem():
    (doubt,) = found("if x < 5 then o := p if x >= 5 then o := q", seconds=0)
    assert doubt.code == "could-not-tell" and "gap in 'o'" in doubt.message


def test_a_run_does_not_pay_for_reasoning():
    script = f"""import sys, rulelang
rulelang.load({str(ROOT / "examples" / "refunds.rules")!r}).run({{}})
assert not any(name.startswith(("z3", "rulelang.analysis")) for name in sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@needs_shared
def test_loan():
    text = (SHARED / "cases" / "loan.rules").read_text()
    loan = rulelang.loads(text)
    assert rulelang.review(loan, 30) == []
    stricter = rulelang.loads(text.replace("score >= 740", "score > 740"))
    change = rulelang.diff(loan, stricter)[0]
    assert change.witness["score"] == 740 and change.witness["income"] > 0
    assert [each.run(change.witness)["decision"] for each in (loan, stricter)] == [
        "approve",
        "refer",
    ]
    assert (
        rulelang.diff(loan, rulelang.loads(text.replace("burden <= 0.28", "not 0.28 < burden")))
        == []
    )
    multiplied = rulelang.loads(text.replace("burden <= 0.28", "debt <= 0.28 * income"))
    assert 0 in [each.witness["income"] for each in rulelang.diff(loan, multiplied)]


@pytest.mark.parametrize("method", ["centroid", "bisector", "mom", "som", "lom"])
def test_every_defuzzifier_has_its_proofs(method):
    text = f"""input b: 0..1 {{ lo = down(0.1, 0.7)  hi = up(0.3, 0.9) }}
    output m: 0..10 defuzzify={method} {{ p = tri(0, 2, 4)  r = tri(3, 8, 10) }}
    if b is hi then m := r
    if b is lo then m := p"""
    assert rulelang.review(rulelang.loads(text)) == []
    assert rulelang.diff(rulelang.loads(text), rulelang.loads(text.replace(" r", " big"))) == []


def test_a_witness_is_as_plain_on_a_slow_machine(monkeypatch):
    rules = rulelang.loads("if pay / debt > 3.7 or debt * 1.3 > 41000.5 then offer := yes")
    quick = [each.witness for each in rulelang.review(rules, seconds=1e5)]
    monkeypatch.setattr("time.monotonic", partial(next, count(0.0, 5.0)))
    assert [each.witness for each in rulelang.review(rules, seconds=1e5)] == quick != []
