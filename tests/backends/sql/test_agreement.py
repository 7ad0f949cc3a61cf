"""On real engines, the query gives what the network gives."""

import os
import random
import unicodedata
from datetime import date, timedelta
from fractions import Fraction

import pytest

import rulelang
from rulelang.backends.sql.dialects import DIALECTS
from rulelang.syntax.words import quote
from rulelang.values import Bool, Date, show

from support.cases import ROOT, approximately, as_table, cases_in, plain
from support.generated import Model

SEEDS = range(int(os.environ.get("RULELANG_SEEDS", "5")))
DOUBLE = "DOUBLE PRECISION"


def column_type(rules, name):
    plain_type = {Bool: "BOOLEAN", Date: "DATE"}.get(type(rules.inputs[name].domain), DOUBLE)
    return "TEXT" if rules.circuit.is_coded(name) else plain_type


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
        if isinstance(rules.program.variables[name].domain, Date):
            assert list(map(str, cells)) == list(map(str, wanted)), name
        elif rules.circuit.is_coded(name):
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
        return not is_long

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


def check_cells(engine, rules, column_types, cases):
    """A row is an error just where `run` refuses it, and otherwise has the same results."""

    def outcome(case):
        try:
            result = rules.run(case)
        except rulelang.CaseError:
            return "error"
        return [str(result[name]) for name in rules.outputs]

    def shown(name, cell):
        is_bool = isinstance(rules.outputs[name].domain, Bool)
        return str(bool(cell) if is_bool and cell is not None else cell)

    engine.load(column_types, cases)
    got = engine.run(rules)
    rows = [
        "error" if error else [shown(name, got[name][row]) for name in rules.outputs]
        for row, error in enumerate(got["error"])
    ]
    assert list(zip(cases, rows, strict=True)) == [(each, outcome(each)) for each in cases]


CODES = ["E10", " e11.9", "E1", "xE10", "Ｅ１１", "100%", "a_b", "ab", "O'Brien  Ltd", "ﬁne", "NA"]
CODES += [
    "STRASSE",
    "Straße 5",
    "CAFÉ",
    "Ünï 😀",
    "two\nlines",
    "00501",
    "٣٣",
    "K",
    "a\\b",
    "",
    None,
]


@pytest.mark.parametrize("domain", ["text", '{"00501", "true", ...}'])
@pytest.mark.filterwarnings("ignore:'NA' was taken as missing")
def test_pieces_of_text_and_its_length(engine, domain):
    rules = rulelang.loads(rf"""
        input c: {domain}
        var copy: text
        if true then copy := c
        output starts = starts_with(c, "E10", "e11", "00", "tr")
        output ends = ends_with(copy, "%", " LTD", "é", "e10000000", "ße")
        output has = contains(c, "_", "n l", "i", "😀", "\\")
        output size = length(c)
    """)
    check_cells(engine, rules, {"c": "TEXT"}, [{"c": each} for each in [*CODES, "501", "yes"]])


PATTERNS = [r"e1[01](\.\d+?)?", r".{3,5}", r"\w+\s+\D*", r"[[:alpha:]]+|\pN{2}", r"[^a-z]+", "k"]
PATTERNS += [r"^(?:caf[é\]]|a[_\\-]b)$", r"two.lines|.*\x{1F600}", r"stra(ß|ss)e.*", r"\d{5}|1.*%"]


def test_patterns_match_as_in_re2_or_are_refused(engine):
    lines = (f"output m{i} = matches(c, {quote(each, chr(34))})" for i, each in enumerate(PATTERNS))
    rules = rulelang.loads("\n".join(["input c: text", *lines]))
    if engine.dialect == "sqlite":
        with pytest.raises(rulelang.RulelangError, match=r"matches\(c\).*no regular expressions"):
            rules.to_sql("t", "sqlite")
    else:
        check_cells(engine, rules, {"c": "TEXT"}, [{"c": each} for each in CODES])


def test_joined_texts(engine):
    rules = rulelang.loads("""
        input name: text
        input fee: number places=2
        input due: date
        input paid: bool
        var greeting: text
        output letter: text
        if name = "x" then greeting := "Hello" else greeting := "Dear " + name
        if fee != 0 then letter := greeting + ", pay " + fee + " by " + (due + 14) + ": " + paid
        else letter := "nothing's due"
    """)
    types = {"name": "TEXT", "fee": DOUBLE, "due": "DATE", "paid": "TEXT"}
    rest = {"due": date(2024, 2, 15), "paid": "no"}
    fees = (19.9, 0, -0.05, 1234567.89, None)
    cases = [{"name": a, "fee": b, **rest} for a in ("O'Brien", "X", None) for b in fees]
    check_cells(engine, rules, types, cases)
    rules = rulelang.loads('input n: number\noutput said = "n is " + n')
    if DIALECTS[engine.dialect].prints_shortest:
        numbers = [5, -0.0, 19.99, 1 / 3, 1e-5, 1.5e-12, 123456789012345]
        check_cells(engine, rules, {"n": DOUBLE}, [{"n": each} for each in numbers])
        engine.load({"n": DOUBLE}, [{"n": 1e20}])
        assert "15 digits" in engine.run(rules)["error"][0]
    else:
        with pytest.raises(rulelang.RulelangError, match=r"'said' cannot be written.*places="):
            rules.to_sql("t", engine.dialect)


def test_the_calendar(engine):
    rules = rulelang.loads("""
        input born: date
        input loss: 2020-01-01..2030-12-31
        input n: number
        output due = add_months(loss, n) + 14
        output later = max(born, loss)
        output first = date(year(born), month(loss), day(born))
        output age = years(born, loss)
        output gap = loss - born + weekday(born)
        output covered = loss >= 2024-02-29
    """)
    draw = random.Random(4)
    days = [date(2008, 2, 29), date(1900, 3, 1), date(1, 1, 1), date(9999, 12, 31), None]
    days += [date(1950, 1, 1) + timedelta(draw.randrange(30_000)) for _ in range(20)]
    losses = [date(2024, 1, 31), date(2024, 2, 29), date(2026, 2, 28), date(2030, 12, 31), None]
    cases = [{"born": a, "loss": b, "n": draw.randint(-30, 30)} for a in days for b in losses]
    check_agreement(engine, rules, cases)


def test_a_table_of_rates_by_date(engine):
    rules = rulelang.load(ROOT / "examples" / "household.rules")
    check_agreement(engine, rules, [dict(each.given) for each in rules.program.tests])


def test_dates_are_read_from_text_and_from_timestamps(engine):
    rules = rulelang.loads("input d: 1900-01-01..2099-12-31\noutput next = d + 1")
    cells = ["2024-02-29", " 2024-02-28 ", "2023-02-29", "2024-04-31", "2024-13-01", "2024-01-00"]
    cells += ["2024-12-31T23:59:59.5+14:00", "2024-12-31 00:00", "2024-12-31 noon", "1899-12-31"]
    cells += ["0000-01-01", "20240229", "45000", "1/2/2027", "today", "infinity", "NA", "", None]
    check_cells(engine, rules, {"d": "TEXT"}, [{"d": each} for each in cells])
    stamps = ["2024-02-29 23:59:59", "1969-12-31 12:00:00.25", None]
    check_cells(engine, rules, {"d": "TIMESTAMP"}, [{"d": each} for each in stamps])
    check_cells(engine, rules, {"d": "INT"}, [{"d": 20240229}, {"d": 2460000}, {}])


@pytest.mark.parametrize("column", ["BIGINT", "TEXT", "DECIMAL(30, 0)"])
def test_a_whole_number_that_no_double_holds_is_a_bad_cell(engine, column):
    rules = rulelang.loads("input n: number\noutput same = max(n, n)")
    numbers = [2**53 - 1, 2**53, 2**53 + 1, 2**53 + 2, -(2**53) - 1, 2**60, 2**60 + 1, 2**63 - 1]
    numbers += [10**18, 1234567890123456789, 123456789012345 * 10**4]
    # SQLite makes a float of a longer number as it stores it.
    numbers += [10**23, 10**23 + 1] * (column == "TEXT")
    check_cells(engine, rules, {"n": column}, [{"n": each} for each in numbers])
    check_cells(engine, rules, {"n": DOUBLE}, [{"n": float(each)} for each in numbers])


def misspelt(word, draw):
    """The word as some other system may have saved it, or now and then another word."""

    def letter(own):
        wide = chr(ord(own) + 0xFEE0) if "!" <= own <= "~" else own
        spaces = ["  ", "\t", "\xa0", "\u3000", " \r\n"] * (own == " ")
        return draw.choice([own] * 4 + [own.upper(), own.lower(), wide, own + "\u200b", *spaces])

    word = "".join(map(letter, word + draw.choice(["", "", "", "", "e", "é"])))
    word = draw.choice([word, word, word.replace("fi", "ﬁ"), unicodedata.normalize("NFD", word)])
    return draw.choice(["", " ", "\ufeff", "\u2003"]) + word + draw.choice(["", "\n", "\xa0"])


WORDS = ["north east", "Côte d'Ivoire", "Straße", "İzmir", "ΟΔΟΣ", "Москва", "fine", "Việt", "한국"]


def test_odd_spellings_in_an_open_category_are_read_as_run_reads_them(engine):
    listed = [*WORDS, "a", "A", "true"]
    tests = "\n".join(f'output is_{i} = c = "{each}"' for i, each in enumerate(listed))
    rules = rulelang.loads(f"input c: {{2.5, x, ...}}\noutput half = c = 2.5\n{tests}")
    draw = random.Random(5)
    cells = [misspelt(each, draw) for each in [*listed, "n/a", "other"] * 12]
    cells += ["izmir", "STRASSE", "οδος", " A", "2.50", "02.5", "Yes", "#REF!", "######", "𝐟𝐢𝐧𝐞"]
    cells += ["Acme™", "東京１丁目"]
    check_cells(engine, rules, {"c": "TEXT"}, [{"c": each} for each in cells])


def test_two_texts_are_compared_as_run_compares_them_or_not_at_all(engine):
    rules = rulelang.loads("input a: text\ninput b: text\noutput same = a = b")
    draw = random.Random(6)
    words = [*(each.replace("İ", "I") for each in WORDS), "NA", "Acme™", "Ünïcode"] * 8
    cases = [{"a": misspelt(each, draw), "b": misspelt(each, draw)} for each in words]
    if not DIALECTS[engine.dialect].compose:  # It cannot join an accent to its letter.
        cases = [{k: unicodedata.normalize("NFC", v) for k, v in each.items()} for each in cases]
    check_cells(engine, rules, {"a": "TEXT", "b": "TEXT"}, [*cases, {"a": " ", "b": ""}])
    check_cells(engine, rules, {"a": "TEXT", "b": DOUBLE}, [{"a": "502", "b": 502.0}])
    engine.load({"a": "TEXT", "b": "TEXT"}, [{"a": "㍿", "b": "株式会社"}])
    assert "'a' has a character" in engine.run(rules)["error"][0]


def test_sheets_are_looked_up_by_text_number_and_date(engine, tmp_path):
    count, draw, start = 130, random.Random(1), date(2024, 2, 27)
    zips = [f"{501 + i:05}" for i in range(count)]
    weights = [round(19.99 + 0.35 * i, 2) for i in range(count)]
    fees = {(z, p): draw.randint(-500, 9999) / 100 for z in zips for p in ("plain", "oil & gas")}
    days = [start + timedelta(i % 20) for i in range(count)]
    (tmp_path / "fees.csv").write_text(
        "zip,plan,fee\n" + "".join(f"{z},{p},{fee}\n" for (z, p), fee in fees.items())
    )
    (tmp_path / "zones.csv").write_text(
        "kg,day,zone\n" + "".join(f"{kg},{days[i]},z{i % 17}\n" for i, kg in enumerate(weights))
    )
    (tmp_path / "a.rules").write_text("""
        input zip: text  input plan: {plain, "oil & gas"}  input kg: number  input day: date
        output fee: number places=2  output zone: text
        table fees: "./fees.csv" if zip, plan then fee
        table zones: "./zones.csv" if kg, day then zone
    """)
    rows = [0, 1, count - 1, *(draw.randrange(count) for _ in range(30))]
    cases = [{"zip": zips[i], "plan": "oil & gas", "kg": weights[i], "day": days[i]} for i in rows]
    odd = [("zip", "501"), ("kg", -1), ("kg", 20), ("kg", 1e9), ("day", start + timedelta(5))]
    cases += [cases[0] | {name: x} for name, x in [*odd, *dict.fromkeys(cases[0]).items()]]
    got = check_agreement(engine, rulelang.load(tmp_path / "a.rules"), cases)
    assert got["fee"][: len(rows)] == [fees[zips[i], "oil & gas"] for i in rows]
    assert got["zone"][: len(rows)] == [f"z{i % 17}" for i in rows]
