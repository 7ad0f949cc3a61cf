"""On real engines, the query gives what the network gives."""

import os
import random
from fractions import Fraction

import pytest

import rulelang
from rulelang.values import Bool, show

from support.cases import ROOT, approximately, as_table, cases_in, plain
from support.generated import Model

SEEDS = range(int(os.environ.get("RULELANG_SEEDS", "5")))
DOUBLE = "DOUBLE PRECISION"


def column_type(rules, name):
    is_bool = isinstance(rules.inputs[name].domain, Bool)
    return "BOOLEAN" if is_bool else "TEXT" if rules.circuit.is_coded(name) else DOUBLE


def check_agreement(engine, rules, cases, names=None, types=None, tolerance=1e-9):
    names = names or [name for name, each in rules.program.variables.items() if each.concluded]
    types = types or {name: column_type(rules, name) for name in rules.inputs}
    engine.load(types, cases)
    got, net, table = engine.run(rules, goals=names), rules.compile(), as_table(rules, cases)
    assert got["error"] == [None] * len(cases)
    assert list(got)[: len(types) + 1] == ["row", *types]
    expected = net.run(table, goals=names)
    for name in names:
        wanted = list(map(plain, expected[name]))
        cells = got[f"{name}_inferred" if name in rules.inputs else name]
        if rules.circuit.is_coded(name):
            assert cells == [each if each is None else show(each) for each in wanted], name
        else:
            assert cells == [approximately(each, tolerance) for each in wanted], name
        assert got[f"{name}_status"] == list(net.status(table, name)), name
        if rules.program.variables[name].priors:
            beliefs = net.probabilities(table, name)
            chosen = [beliefs[v][row] if v in beliefs else None for row, v in enumerate(wanted)]
            assert got[f"{name}_p"] == [approximately(each, 1e-9) for each in chosen], name
    return got


def writable(rules):
    """The concluded variables, less those that rest on a search, a long table or a long loop."""
    from rulelang.ir.units import toposort

    def is_plain(unit):
        is_long = unit.kind == "lookup" and len(unit.payload.values) > 256
        is_long |= unit.kind == "loop" and unit.payload.rounds > 11
        return unit.kind != "opaque" and not is_long

    faults = [fault.happens for fault in rules.circuit.faults]
    return [
        name
        for name, port in rules.circuit.ports.items()
        if rules.program.variables[name].concluded
        and all(map(is_plain, toposort([port.value, port.status, *port.beliefs, *faults])))
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_rule_bases(engine, seed):
    model = Model(seed)
    rules = rulelang.loads(model.text)
    if not writable(rules):
        pytest.skip("every variable rests on something that SQL refuses")
    check_agreement(engine, rules, [model.case() for _ in range(40)], writable(rules))


def test_written_cases(engine):
    cases = [each.values[0] for each in cases_in(ROOT / "tests" / "cases")]
    cases = [each for each in cases if not {"error_lines", "case_error"} & each.keys()]
    for case in random.Random(0).sample(cases, min(len(cases), 3 * len(SEEDS))):
        rules = rulelang.loads(case["rules"])
        is_huge = any(isinstance(v, float) and abs(v) >= 1e300 for v in case["given"].values())
        if writable(rules) and not (is_huge and engine.dialect == "postgres"):
            check_agreement(engine, rules, [case["given"]], writable(rules))


def test_amounts_are_the_decimals_that_fractions_give(engine):
    rules = rulelang.loads("""
        output total = price * count + fee
        output change = 100 - price
        output cents = floor(price * 100)
        output rounded = round(price * 0.85, 2)
        output is_exact = price / 3 * 3 = price
    """)
    draw = random.Random(1)
    prices = ["19.99", "99.99", "1.1", "1000", "0.1"]
    prices += [str(draw.randrange(10 ** draw.randint(1, 9)) / 100) for _ in range(60)]
    cases = [{"price": each, "count": draw.randint(1, 12), "fee": "2.2"} for each in prices]
    engine.load({"price": "DECIMAL(12, 2)", "count": "INTEGER", "fee": DOUBLE}, cases)
    got, exact = engine.run(rules), list(map(Fraction, prices))
    counts = [case["count"] for case in cases]
    assert got["total"] == [
        float(a * n + Fraction("2.2")) for a, n in zip(exact, counts, strict=True)
    ]
    assert got["change"] == [float(100 - each) for each in exact]
    assert got["cents"] == [each * 100 for each in exact]
    assert got["rounded"] == [int(each * 85 + Fraction(1, 2)) / 100 for each in exact]
    assert all(got["is_exact"])


def test_arithmetic_with_no_finite_result_is_unknown_and_stops_nothing(engine):
    formulas = ["x / y", "x ^ y", "sqrt(x)", "log(x)", "exp(x) * exp(y)", "min(x, y)", "tan(x)"]
    lines = [f"output f{number} = {formula}" for number, formula in enumerate(formulas)]
    rules = rulelang.loads("\n".join([*lines, "output over = max(x + y + 2 * x, 0) >= 0"]))
    numbers = [0, 1, -1, 0.5, -8, 700, -700, 800, None]
    check_agreement(engine, rules, [{"x": x, "y": y} for x in numbers for y in numbers])


def test_the_far_tails_of_curved_sets_stop_nothing(engine):
    rules = rulelang.loads("""
        output y: number and=product
        if a is gauss(0, 1) and b is very gauss(0, 1) then y := 1
        if a is sigmoid(0, 30) and b is bell(0, 1, 200) then y := 2 * b
        if a is down(-100, 100) then y := 3
    """)
    numbers = [0, 1, 20, -27, 38, -38.5, 99, -99]
    check_agreement(engine, rules, [{"a": a, "b": b} for a in numbers for b in numbers])


@pytest.mark.parametrize(
    ("method", "last_set"),
    [
        ("centroid", "up(6, 9)"),
        ("bisector", "up(6, 9)"),
        ("mom", "gauss(8, 1)"),
        ("som", "sigmoid(5, 20)"),
        ("lom", "bell(8, 1, 2)"),
    ],
)
def test_each_defuzzifier(engine, method, last_set):
    rules = rulelang.loads(f"""
        input x: 0..10
        output y: 0..10 defuzzify={method}
        if x is down(0, 6) then y := tri(0, 2, 6)
        if x is tri(5, 8, 9) then y := {last_set}
    """)
    check_agreement(engine, rules, [{"x": x / 4} for x in range(41)] + [{}])


@pytest.mark.filterwarnings("ignore:'NA' was taken as missing")
def test_open_categories_are_compared_and_copied_as_text(engine):
    rules = rulelang.loads("""
        input home: {north, "00501", a, A, ...}
        input work: {south, "Côte d'Ivoire", ...}
        output site: {none, ...}
        output local: bool
        if home = work then site := home else site := none
        if home in {north, "00501"} or work = "Côte d'Ivoire" then local
    """)
    words = ["north", " NORTH\r", "00501", "501", "a", "A", "O'Brien", "NA", "", None]
    words += ["south", "côte d'ivoire"]
    cases = [{"home": a, "work": b} for a in words for b in words]
    check_agreement(engine, rules, [*cases, {"home": "O'Brien", "work": "o'brien"}])


def test_columns_of_text_are_read_as_run_reads_them(engine):
    rules = rulelang.load(ROOT / "examples" / "refunds.rules")
    draw = random.Random(2)
    cells = {
        "days": ["3", " 45 ", "1e2", "NA", "", None],
        "state": ["sealed", "Opened ", "N/A"],
        "price": ["19.99", "00501", ".5", "NaN"],
        "member": ["yes", "N", "1", "?"],
        "faulty": ["TRUE", "false", "none"],
    }
    cases = [{name: draw.choice(each) for name, each in cells.items()} for _ in range(150)]
    check_agreement(engine, rules, cases, types=dict.fromkeys(cells, "TEXT"))


def test_a_long_chain_of_variables_and_a_long_run_of_terms(engine):
    chain = [f"if v{i} and x != {i} then v{i + 1} else not v{i + 1}" for i in range(60)]
    terms = " or ".join(f"x = {-i}" for i in range(1, 120))
    rules = rulelang.loads("\n".join([*chain, f"if {terms} then listed"]))
    cases = [{"v0": True, "x": x} for x in (5, 59, 60, -119, -120, None)]
    check_agreement(engine, rules, cases, ["v30", "v60", "listed"])


def test_a_long_run_of_else_branches(engine):
    branches = (f"if x < {i} and y > {i % 7} then z := c{i % 5}" for i in range(40))
    rules, draw = rulelang.loads("\nelse ".join(branches)), random.Random(3)
    cases = [{"x": draw.randrange(42), "y": draw.choice([*range(8), None])} for _ in range(150)]
    check_agreement(engine, rules, cases)
