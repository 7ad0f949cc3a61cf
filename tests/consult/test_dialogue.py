import shutil

import pytest

import rulelang
from rulelang import CaseError
from rulelang.consult import Dialogue, Session

from support.cases import ROOT
from support.command import rulelang as command

TWO = """input a: 0..9 "How many?"
input b: {help, undo, other} cost=5
output y: bool
if a > 5 and b = undo then y
"""


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.rules").write_text(TWO)
    return Dialogue(Session("two.rules"))


def test_saving_keeps_line_ends_and_finds_used_files(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "two.rules").write_text(TWO)
    (path := tmp_path / "old" / "top.rules").write_bytes(b'use "./two.rules"\r\n')
    talk = Dialogue(Session(path))
    for line in ("2", "save test", f"save {tmp_path / 'moved.rules'}"):
        talk.reply(line)
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n") > 1
    assert rulelang.load(tmp_path / "moved.rules").run({"a": 2})["y"] is False


def test_why_not_finds_the_output_that_has_the_value(tmp_path):
    (tmp_path / "a.rules").write_text("if x > 1 then size := big, lend := never")
    assert "lend" in Dialogue(Session(tmp_path / "a.rules")).reply("why not never")[:4]


def test_it_stops_as_soon_as_the_goal_is_decided(talk):
    assert talk.question() == "How many? [0..9]"
    assert talk.reply("2") == "Decided: y = false\n  no rule applies, so it is false by default"
    assert talk.question() is None


def test_it_says_which_answers_would_help(talk):
    talk.reply("unknown")
    assert talk.reply("undo").endswith("these answers would help: a")


def test_a_value_spelt_like_a_command(talk):
    talk.reply("7")
    assert "this list" in talk.reply("/help")
    talk.reply("/undo")
    talk.reply("8")
    assert talk.reply("undo").startswith("Decided: y = true\n  because if a > 5")


def test_quotes_make_any_word_an_answer():
    talk = Dialogue(Session())
    for line in ("if word = x then y", "goal y", '"why"'):
        talk.reply(line)
    assert talk.reply("facts") == "word = why"
    talk.reply("undo")
    with pytest.raises(CaseError, match="not a listed value"):
        talk.reply("quit smoking")
    talk.reply("quit smoking")
    assert talk.reply("facts") == "word = quit smoking"


def test_what_if_changes_nothing_and_answers_can_be_changed(talk):
    talk.reply("2")
    assert talk.reply("what if a = 9, b = undo") == "then y = true"
    assert talk.reply("facts") == "a = 2"
    talk.reply("a = 6")
    assert talk.question() == "b? [help, undo, other]"
    assert "reads b" in talk.reply("why")
    talk.reply("forget a")
    assert talk.question() == "How many? [0..9]"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("12", "outside 0..9"),
        ("no", "if you do not know"),
        ("hlep", "did you mean 'help'"),
        ("how z", "no variable 'z'"),
        ("what if", "the form is"),
        ("aa = 1", "did you mean 'a'"),
        ("if aa > 1 then y", "did you mean 'a'"),
        ("if a > then y", "unexpected 'then'"),
        ("load nothing.json", "cannot read"),
        ("load two.rules", "not a saved case"),
    ],
)
def test_a_mistake_gets_a_hint_and_the_same_question(talk, line, hint):
    with pytest.raises(rulelang.RulelangError, match=hint):
        talk.reply(line)
    assert (talk.question(), talk.reply("rules")) == ("How many? [0..9]", TWO.strip())


def test_reload_keeps_the_answers_and_survives_a_broken_file(talk, tmp_path):
    talk.reply("7")
    (tmp_path / "two.rules").write_text("if a >")
    with pytest.raises(rulelang.RuleError):
        talk.reply("reload")
    (tmp_path / "two.rules").write_text(TWO.replace("a > 5", "a > 8"))
    assert "Decided: y = false" in talk.reply("reload")


def test_a_case_is_saved_and_loaded_and_becomes_a_test(talk, tmp_path):
    for line in ("7", "undo", "save case.json", 'save test "both hold"'):
        talk.reply(line)
    assert "Decided: y = true" in Dialogue(Session("two.rules")).reply("load case.json")
    assert (tmp_path / "two.rules").read_text().startswith(TWO)
    ((test, passed, _),) = rulelang.run_tests(rulelang.load("two.rules"))
    assert (test.title, dict(test.given), passed) == ("both hold", {"a": 7, "b": "undo"}, True)


def test_rules_typed_in_any_order_are_checked_and_saved(talk, tmp_path):
    talk = Dialogue(Session())
    assert "no rule reads 'age' yet" in talk.reply("age = 12")
    talk.reply("input age: 0..120")
    assert "cannot run until" in talk.reply("if age < 18 and keen then go")
    assert talk.reply("input keen: bool") == "go is unknown (missing: keen)"
    assert talk.reply("keen") == "go = true"
    talk.reply("if age > 1 then other")
    talk.reply("undo")
    with pytest.raises(rulelang.FileError, match="exists"):
        talk.reply("save two.rules")
    talk.reply("save new.rules")
    assert list(rulelang.load(tmp_path / "new.rules").outputs) == ["go"]


def test_confidence_ends_the_questions(tmp_path):
    (tmp_path / "a.rules").write_text(
        "output y: bool confidence=0.9  if a then y p=0.95  if b then y p=0.6"
    )
    talk = Dialogue(Session(tmp_path / "a.rules"))
    assert talk.reply("yes").endswith("which reaches the confidence of 0.9")
    assert talk.reply("beliefs") == "y = true (p=0.95) (missing: b)  [false 0.05, true 0.95]"


def test_piped_lines_end_with_the_result(tmp_path):
    path = shutil.copy(ROOT / "examples" / "refunds.rules", tmp_path)
    lines = "state = sealed\r\n\r\nwhy\r\nsoon\r\n3\r\nhow decision\r\nspare\r\n"
    out = command("consult", path, "--goal", "decision", input=lines).stdout
    assert out.count("How many days since delivery? [0..3650]") >= 3
    assert out.splitlines()[-1] == "decision = refund"
    assert (
        command("consult", path, "--goal", "decision", input="")
        .stdout.splitlines()[-1]
        .startswith("decision is unknown")
    )


def test_a_default_does_not_make_an_early_answer_wrong(tmp_path):
    text = """input a: number  input b: number default=1  output y: 0..10
    let r = a / b  if a > 0 then y := r"""
    (tmp_path / "a.rules").write_text(text)
    talk = Dialogue(Session(tmp_path / "a.rules"))
    talk.reply("a = 50")
    with pytest.raises(rulelang.CaseError, match="the value 25"):
        talk.reply("2")
    assert talk.reply("10").startswith("Decided: y = 5")
    assert talk.reply("how r").startswith("let r = a / b — a = 50, b = 10")


def test_saving_does_not_replace_another_programs_file(talk, tmp_path):
    (tmp_path / "package.json").write_text('{"name": "app"}')
    with pytest.raises(rulelang.FileError, match="is not a case"):
        talk.reply("save package.json")


def talking(tmp_path, text, *lines):
    (tmp_path / "a.rules").write_text(text)
    talk = Dialogue(Session(tmp_path / "a.rules"))
    return talk, list(map(talk.reply, lines))


@pytest.mark.parametrize("answer", ["#1234", "He fell then left"])
def test_a_text_that_looks_a_little_like_a_statement_is_an_answer(tmp_path, answer):
    talk, _ = talking(tmp_path, "input note: text  output long = length(note) > 9", answer)
    assert (talk.session.answers, talk.session.draft.typed) == ({"note": answer}, [])


def test_unknown_is_a_value_only_in_quotes_or_where_it_is_listed(tmp_path):
    text = 'input a: text  input b: text  input c: {"unknown", x}  output y = a = b and c = x'
    talk, _ = talking(tmp_path, text, 'set a = unknown, b = "unknown", c = unknown')
    assert talk.session.answers == {"a": None, "b": "unknown", "c": "unknown"}


def test_a_new_rule_takes_back_only_the_answer_that_breaks_it_and_says_so(tmp_path):
    talk, said = talking(tmp_path, "output y = a + b", "a = 500", "b = 1", "output z: 0..100 = a")
    assert talk.session.answers == {"b": 1} and "the answer to 'a' is taken back" in said[-1]
    talk.reply("undo")
    assert talk.session.answers == {"a": 500, "b": 1}


def test_rules_that_are_saved_in_another_folder_keep_their_table_file(tmp_path):
    (tmp_path / "fees.csv").write_text("code,fee\n00501,19.99\n")
    (moved := tmp_path / "other" / "b.rules").parent.mkdir()
    text = 'input code: text  output fee: number  table t: "./fees.csv" if code then fee'
    talking(tmp_path, text, f"save {moved}")
    assert rulelang.load(moved).run({"code": "00501"})["fee"] == 19.99
