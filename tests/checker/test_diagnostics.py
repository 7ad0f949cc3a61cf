"""Each mistake gives one message, with its code, on its line."""

import pickle

import pytest

import rulelang

X = "input x: 0..10 { low = down(0, 10)  high = up(0, 10) }\n"
ERRORS = [
    ("syntax", "if a > then y\nif b then z\nif c and then w\nif d then v", [1, 3]),
    ("syntax", "if a then y\nif b and\n\n# more\nif c then z", [2]),
    ("syntax", "inptu a: bool\noutptu y: bool\nif a then y", [1, 2]),
    ("syntax", "input a: bool\ninput b bool\nif a and b then y", [2]),
    ("syntax", 'if a = "open then y\nif b then z', [1]),
    ("syntax", "if a then x := 1 and y := 2", [1]),
    ("syntax", "if a == 1 then x := one\nelse x := two\nif x = one then y", [1]),
    ("stray-option", "if x then y, p=0.03", [1]),
    ("unknown-name", "input size: number\nif Size < 2 then y\nif sise > 4 then z", [2, 3]),
    ("unknown-name", "input a: bool\nif a and other then y\nif other then z", [2]),
    ("unknown-name", "input a: nubmer\nif a > 1 then y", [1]),
    ("unknown-name", X + "if x is lwo then y := 1", [2]),
    ("unknown-name", 'if a then y\ntest "t" given b expect y', [2]),
    ("unknown-name", "input x: {a, b}\nif x = a then y\nif a then z", [3]),
    ("unknown-name", "input a: {b, ...}\nif a = self-employed then y", [2]),
    ("unknown-function", "if sqr(a) > 1 then y", [1]),
    ("never-read", "output way: {l, r}\nif a then way := l\nif b then wey := r", [3]),
    ("duplicate-name", "input a: bool\ninput a: number\nif a then y", [2]),
    ("duplicate-name", "let m = a\nif a then m", [2]),
    ("duplicate-name", "rule r: if a then y\nrule r: if b then y", [2]),
    ("duplicate-name", "input x: 0..1 {\n s = up(0, 1)\n s = down(0, 1) }\nif x is s then y", [3]),
    ("ambiguous-name", "input c: {red, blue}\ninput red: bool\nif c = red then y", [3]),
    ("syntax", "input a: 0...100\nif a > 1 then y", [1]),
    ("ambiguous-number", "if a > 2020-11 then y\nif a < 31/12/2020 then z", [1, 2]),
    ("ambiguous-number", "output y = min(a, 12,500)\noutput z = max(a,1,000)", [1, 2]),
    ("ambiguous-number", "output a: {1,500, 2,500}\nif b in {5,000} then a := 1", [1, 2]),
    ("wrong-type", "input a: bool\nif a > 1 then y", [2]),
    ("wrong-type", "if a then y := 1\nif b then y := 2\nif c then y := high", [3]),
    ("wrong-type", "input c: {m, n}\nif c then y", [2]),
    ("wrong-type", "if a then y\nif y is unknown then z", [2]),
    ("wrong-type", "if a then y\nif probability(y) > 0.5 then z", [2]),
    ("wrong-type", "input c: {m, n}\nif c is very m then y", [2]),
    ("outside-domain", "input tier: {basic, gold}\nif tier = glod then y", [2]),
    ("outside-domain", "if a then k := poor else k := good\nif k is por then y", [2]),
    ("outside-domain", "output y: 0..10\nif a then y := 11", [2]),
    ("outside-domain", "output y: {m, n} default=k\nif a then y := m", [1]),
    ("bad-domain", "input a: 5..1\nif a > 2 then y", [1]),
    ("bad-set", "input x: 0..99 {\n s = tri(3, 9, 5)\n}\nif x is s then y := 1", [2]),
    ("bad-set", "if x is gauss(1, 0) then y\nif x is tri(1, 2) then z", [1, 2]),
    ("bad-set", "if x is points(0, 0, 1, 2) then y", [1]),
    ("not-finite", "if x is up(0, 1e999) then y", [1]),
    ("set-outside-range", "input x: 0..9 {\n s = tri(9, 12, 15)\n}\nif x is s then y", [2]),
    ("unbounded-set", "if a then y := up(1, 2)\nif b then y := gauss(1, 2)", [1]),
    ("out-of-range", "if a then y p=97\nif b then z weight=2", [1, 2]),
    ("out-of-range", "prior y p=1\nif a then y p=0.5", [1]),
    ("out-of-range", "if at least 1 of (a: 0, b) then y", [1]),
    ("needs-domain", "if a then k = high p=0.9\nif b then k = low p=0.8", [1]),
    ("contradiction", "if a and b then y p=0.9\nif b and a then not y p=0.3", [2]),
    ("contradiction", "output k: {a, b, c}\nprior k = a p=0.6\nprior k = b p=0.6", [3]),
    ("mixed-kinds", "if a then y p=0.9\nif b then y\nif c then y p=0.2", [2]),
    ("mixed-kinds", X + "if x is low then y := tri(0, 1, 2)\nif x is high then y := 5", [3]),
    ("mixed-kinds", X + "if x is low then y := 1 priority=1", [2]),
    ("not-crisp", X + "if x is low then y := 1 else y := 2", [2]),
    ("not-crisp", X + "let l = x is low\nif at least 1 of (l, x > 2) then y", [3]),
    ("bad-option", "if a then y wieght=0.5", [1]),
    ("bad-option", "output y: bool confidence=0.9\nif a then y", [1]),
    ("bad-option", "output y: 0..1 defuzzify=centre\nif a then y := up(0, 1)", [1]),
    ("bad-test", 'if a then y\ntest "t" given y expect y', [2]),
    ("cycle", "if not m then n\nif n then m", [2]),
    ("cycle", "let m = n + 1\nlet n = m\nif m > 1 then y", [1]),
    ("cycle", "if m then n p=0.9\nif n then m", [2]),
    ("use-not-found", 'use "std/bni"\ninput a: bool\nif a and bmi > 1 then y', [1]),
    ("limit", "if " + "not " * 50_000 + "a then y", [1]),
]
WARNINGS = [
    ("no-area", "if a then y := tri(3, 3, 3)", "tri(3, 3, 3)"),
    ("uncovered-range", "input x: 0..9 { s = down(1, 4) }\nif x is s then y", "4..9"),
    ("threshold-outside-range", "input x: 0..1\nif x > 40 then y", "40"),
    ("unused-set", X + "if x is low then y", "high"),
    ("unused-input", "input a: bool\ninput b: bool\nif a then y", "'b'"),
    ("no-rules", "output y: bool", "'y'"),
    ("similar-values", "if a then k := medium\nif b then k := meduim", "meduim"),
    ("duplicate-rule", "if a and b then y\nif b and a then y", ":1"),
]


def errors_in(text):
    with pytest.raises(rulelang.RuleError) as failure:
        rulelang.loads(text)
    return failure.value.diagnostics


@pytest.mark.parametrize(("code", "text", "lines"), ERRORS, ids=lambda value: str(value)[:40])
def test_error(code, text, lines):
    errors = errors_in(text)
    assert [(each.code, each.line) for each in errors] == [(code, line) for line in lines]
    assert all(each.hint and each.column >= 1 for each in errors)


@pytest.mark.parametrize(("code", "text", "named"), WARNINGS)
def test_warning_and_its_silencing(code, text, named):
    (warning,) = rulelang.loads(text).warnings
    assert warning.code == code
    assert named in warning.message
    lines = text.split("\n")
    lines.insert(warning.line - 1, f"# allow: {code}")
    assert rulelang.loads("\n".join(lines)).warnings == []


HINTS = {
    "input e: {employed, self-employed}": "double quotes",
    "input a: 500..50,000": "no separators",
    "if x < 12 000 then y": "no separators",
    "if x then y := 1,5": "decimal point",
    "if a then y\nelif x then y": "'else if'",
    "if x is between 0 and 3 then y": "x in 0..3",
    "if p in [a, b] then y": "braces",
    "output reason": "NAME: DOMAIN",
    "input age: 0 to 100": "two dots",
    "input name: string": "write text",
    'input b: bool\nif b then y\ntest "t" given b = no expect y': "write false",
    "input x: number\nif x is null then y": "'x is unknown'",
    "input x: {a, b}\nif x = a or b then y": "'x is b'",
    "if credit score > 3 then y": "backticks",
    "if x then y := 1 priority 2": "with '='",
    "if x == 1 then y": "'=' or 'is'",
    "if x thne y": "did you mean 'then'",
    "total = x + 1": "'let'",
}


@pytest.mark.parametrize("text", HINTS)
def test_a_habit_from_elsewhere_gets_the_right_hint(text):
    assert HINTS[text] in errors_in(text)[0].hint


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("output y = max(1,100,200)", 200),
        ("output y = 2020 - 10 - 10", 2000),
        ("output y = 1200/12/100", 1),
        ("output y: 0..9\nif true then y := not points(2, 1, 2, 0, 5, 1)", 3),
        ('output y: {"zürich", b}\nif true then y := "zu\u0308rich"', "zürich"),
        ("output priority: {m, n}\nprior priority = n p=0.9\noutput y = priority", "n"),
    ],
)
def test_what_only_resembles_a_mistake(text, value):
    assert rulelang.loads(text).run({})["y"] == value


def test_another_tools_file_is_sent_to_convert(tmp_path):
    (tmp_path / "boiler.FIS").write_text("[System]")
    with pytest.raises(rulelang.FileError, match=r"rulelang convert boiler\.FIS -o boiler\.rules"):
        rulelang.load(tmp_path / "boiler.FIS")


def test_one_run_finds_mistakes_of_every_stage():
    text = "input a: bool\nif a then\nif b then y\nif a then z p=2\nif not m then m"
    assert [each.code for each in errors_in(text)] == [
        "syntax",
        "unknown-name",
        "out-of-range",
        "cycle",
    ]


def test_a_message_shows_the_line_with_a_caret_and_a_hint():
    (error,) = errors_in("input income: number\nif incme < 9 then poor")
    assert str(error).split("\n") == [
        "<text>:2:4: error[unknown-name]: 'incme' is not declared",
        "  if incme < 9 then poor",
        "     ^^^^^",
        "  hint: did you mean 'income'?",
    ]


def test_a_cycle_is_shown():
    (error,) = errors_in("if a then b else c\nif c then a")
    assert "a → c → a" in error.message or "c → a → c" in error.message


def test_errors_can_cross_processes():
    error = rulelang.RuleError(errors_in("if then"))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
