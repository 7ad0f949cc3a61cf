"""Long lists of rules with one key, and gaps in steps."""

import random
import signal
import subprocess
import sys
import time

import pytest

import rulelang
from rulelang.analysis import slices
from rulelang.analysis.solver import terms


def price_list(draw, count, key, joint):
    rules = [
        f"if sku = {key}{draw.randrange(count)} and qty {draw.choice('<>')} {draw.choice([2, 5])}"
        f" then price := {draw.choice([19.99, 5.25, 0.07])}\n"
        for _ in range(count)
    ]
    domain = draw.choice(["{s0, ...}", "{" + ", ".join(f"s{i}" for i in range(count)) + "}"])
    return [
        f"input sku: {domain if key else '0..99'}  input qty: 0..9\n",
        f"var price: number {draw.choice(['', 'default=0'])}\n",
        "output dear = price > 5\n",
        "if qty = 9 then price := 1 priority=1\n",
        rules[0],
        *(joint + each for each in rules[1:]),
    ]


def whole_and_sliced(monkeypatch, job):
    whole = job()
    monkeypatch.setattr(slices, "_FEWEST_RULES", 1)
    monkeypatch.setattr(slices, "_VALUES_A_SLICE", 2)
    return whole, job()


@pytest.mark.parametrize("joint", ["", "else "])
@pytest.mark.parametrize("key", ["s", ""])
@pytest.mark.parametrize("seed", range(3))
def test_slices_find_what_the_whole_program_shows(monkeypatch, seed, key, joint):
    draw = random.Random(seed)
    lines = price_list(draw, 9, key, joint)
    old, at = rulelang.loads("".join(lines)), draw.choice([2, 5, 6, 7, 8])
    lines[at] = lines[at].replace(*draw.choice([("5", "6"), ("19.99", "19.98"), ("<", ">")]))
    new = rulelang.loads("".join(lines))

    def job():
        findings = {(each.code, each.line) for each in rulelang.review(old, 60)}
        changes = [each.verdict for each in rulelang.diff(old, new, 60)]
        return {code if code == "conflict" else (code, line) for code, line in findings}, set(
            changes
        )

    whole, sliced = whole_and_sliced(monkeypatch, job)
    assert len(list(slices.slices_of(old.program))) > 3
    assert sliced == whole


def test_one_changed_price_in_a_long_list_needs_no_solver(monkeypatch):
    monkeypatch.delattr(terms.Solver, "check")
    text = "input sku: {s0, ...}  input qty: 0..1000  output price: number default=0\n" + "".join(
        f"if sku = s{i} and qty > {i % 50} then price := {i}.99\n" for i in range(600)
    )
    old, new = rulelang.loads(text), rulelang.loads(text.replace(":= 417.99", ":= 417.98"))
    (change,) = rulelang.diff(old, new)
    assert (change.witness["sku"], change.old.value, change.new.value) == ("s417", 417.99, 417.98)
    assert rulelang.diff(old, old) == rulelang.review(old, 60) == []


BANDS = """input score: 0..200  input age: 0..120  var risk: {high, low}
if score < 130 %s then risk := high
if score %s then risk := low
output decision: {accept, decline}
if age < 18 or risk = high then decision := decline else decision := accept
"""


def test_a_gap_in_a_step_is_reported_where_it_reaches_an_output():
    (gap,) = rulelang.review(rulelang.loads(BANDS % ("", "> 140")))
    assert 130 <= gap.witness["score"] <= 140 and gap.witness["age"] >= 18
    assert "'risk'" in gap.message and "decision = accept" in gap.message
    assert rulelang.review(rulelang.loads(BANDS % ("and age >= 18", ">= 130"))) == []


def pigeonholes(holes):
    """One more pigeon than holes: no solver shows quickly that two must share."""
    names = [f"p{i}" for i in range(holes + 1)]
    apart = " and ".join(f"{a} != {b}" for i, a in enumerate(names) for b in names[:i])
    values = ", ".join(map(str, range(holes)))
    return "".join(f"input {name}: {{{values}}}\n" for name in names) + f"if {apart} then y"


def test_ctrl_c_stops_the_solver(tmp_path):
    (tmp_path / "a.rules").write_text(pigeonholes(14))
    arguments = [sys.executable, "-m", "rulelang", "check", "--seconds", "900", "a.rules"]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_a_solver_that_does_not_stop_is_left_behind(monkeypatch):
    monkeypatch.setattr(terms.z3.Solver, "check", lambda *_: time.sleep(3))
    (doubt,) = rulelang.review(rulelang.loads(pigeonholes(14)), 1)
    assert doubt.code == "could-not-tell"
