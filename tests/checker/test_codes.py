"""Numerals that are codes, and words and dates that would pass for arithmetic."""

import pytest

import rulelang
from rulelang.consult import Dialogue, Session

from support.cases import as_table

ACCOUNT = "4000123412341234567"


def result(text, name, **case):
    rules = rulelang.loads(text)
    value = rules.run(case)[name]
    assert rules.compile().run(as_table(rules, [case]), [name])[name][0] == value
    return value


def errors(text):
    with pytest.raises(rulelang.RuleError) as raised:
        rulelang.loads(text)
    return raised.value.diagnostics


@pytest.mark.parametrize(
    "test", [f"account = {ACCOUNT}", f"account in {{12, {ACCOUNT}}}", f"not account != {ACCOUNT}"]
)
def test_digits_that_no_float_holds_are_a_code(test):
    text = f"output blocked = {test}"
    for account in (ACCOUNT, int(ACCOUNT), int(ACCOUNT) + 1, "4000123412341234568"):
        assert result(text, "blocked", account=account) is (str(account) == ACCOUNT)
    with pytest.raises(rulelang.CaseError, match="a float has lost"):
        result(text, "blocked", account=float(ACCOUNT))


def test_a_number_cannot_be_such_a_code():
    (error,) = errors(f"input account: number  if account = {ACCOUNT} then blocked")
    assert "is a number" in error.message
    with pytest.raises(rulelang.CaseError, match="more digits than a number can hold"):
        result("output big = amount > 5", "big", amount=int(ACCOUNT))
    assert result(f"output big = amount < {ACCOUNT}", "big", amount=10**18) is True


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("if a then y := 01234 else y := 10115", "01234"),
        ("if not a then y := 01234 else y := 10115", "10115"),
        (f"if a then y := {ACCOUNT}", ACCOUNT),
        ("output y: {007, 010}  if a then y := 7", "007"),
        (
            "type zip: {00501, 10115}  output y: zip default=00501  if not a then y := 10115",
            "00501",
        ),
        ("if a then z := 007  output y = z", "007"),
        ("if a then z := 09  output y = z + 1", 10.0),
        ("output y: 0..23  if a then y := 09", 9.0),
        ("if a then y := 05 weight=0.5", 5.0),
    ],
)
def test_leading_zeros_stay_unless_the_rules_calculate(text, wanted):
    assert result(text, "y", a=True) == wanted


def test_a_cell_may_have_lost_the_zeros_of_a_bare_code_but_not_of_a_quoted_one():
    bare = 'input zip: {01067, 00501}  output y = zip  test "t" given zip = 501 expect y = 00501'
    assert [result(bare, "y", zip=each) for each in ("01067", 1067, "1067.0")] == ["01067"] * 3
    assert rulelang.run_tests(rulelang.loads(bare))[0].passed
    assert result("output y = month = 01", "y", month=1) is True
    assert result('output y = code = "250"', "y", code="250.00") is False


@pytest.mark.parametrize(
    "text",
    [
        f"if zip in {{01067, 00501}} or account = {ACCOUNT} then watch\n",
        "output y = x * 0.1234567890123456789 - 007\n",
        "if job = self-employed then risk := low-grade\n",
    ],
)
def test_fmt_changes_no_value_and_no_code(text):
    assert rulelang.format_text(text) == text


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-be", "utf-8-sig"])
def test_fmt_and_save_test_keep_a_files_encoding(tmp_path, encoding):
    path, mark = tmp_path / "a.rules", "\ufeff" * (encoding == "utf-16-be")
    path.write_bytes(f'{mark}IF a THEN city := "Łódź"\r\n'.encode(encoding))
    rulelang.format_file(path)
    assert path.read_bytes() == f'{mark}if a then city := "Łódź"\r\n'.encode(encoding)
    talk = Dialogue(Session(path))
    talk.reply("yes")
    talk.reply("save test")
    assert path.read_bytes().decode(encoding).count('"Łódź"\r\n') == 2


@pytest.mark.parametrize("date", ["2016-12", "1999-01", "11/16/24", "16-11-24", "(29/2/24)"])
def test_a_short_date_is_no_arithmetic(date):
    assert [each.code for each in errors(f"if period >= {date} then y")] == ["ambiguous-number"]


@pytest.mark.parametrize("formula", ["2016 - 12", "2016-13", "2400/12", "31/31/24", "x*11/16/24"])
def test_what_cannot_be_a_date_is_arithmetic(formula):
    assert rulelang.loads(f"if period >= {formula} then y").warnings == []


def test_hyphenated_and_dotted_values_get_advice():
    (warning,) = rulelang.loads("if job = self-employed then y").warnings
    assert warning.code == "hyphenated-value" and '"self-employed"' in warning.hint
    assert rulelang.loads("if a > 0 and b > 0 then y := a-b").warnings == []
    for text in ("if icd = E11.9 then y", "if y then icd := E11.9", "input icd: {E11.9}"):
        assert '"E11.9"' in errors(text)[0].hint


def test_a_conclusion_may_stand_in_brackets():
    text = "IF (x IS up(0, 1)) THEN (y IS tri(0, 5, 10))"
    assert result(text, "y", x=1) == 5
    assert rulelang.format_text(text) == "if x is up(0, 1) then y := tri(0, 5, 10)\n"


def test_a_consultation_asks_once_before_it_takes_an_unlisted_value(tmp_path):
    (tmp_path / "a.rules").write_text("input job: {salaried, ...}  output y = job = salaried")
    talk = Dialogue(Session(tmp_path / "a.rules"))
    with pytest.raises(rulelang.CaseError, match="did you mean 'salaried'"):
        talk.reply("salared")
    assert talk.session.answers == {} and "y = false" in talk.reply("salared")
