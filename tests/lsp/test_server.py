"""Each feature of the language server, through a real client."""

import pytest
from lsprotocol import types

RULES = """\
type share: 0..100 { small = down(10, 40)  "very 😀" = up(10, 90) }
input margin: share cost=2 "What is the 𝒎argin?"
input `😀 mood`: {good, "so so"}
input policy.excess: number default=0
output lend: bool
let half(a) = a / 2
rule main: if `😀 mood` = good and margin is small and half(policy.excess) < 5 then lend
test "😀" given `😀 mood` = "so so" expect not lend
"""


def test_a_mistake_shows_as_it_is_typed_and_goes_when_mended(editor):
    editor.type("a.rules", RULES.replace("and margin", "and margn"))
    (found,) = editor.shows("a.rules", "unknown-name")
    assert editor.covered("a.rules", found.range) == "margn"
    assert "did you mean 'margin'?" in found.message
    editor.type("a.rules", RULES)
    editor.shows("a.rules", "unused-set")


def test_lines_are_counted_as_the_editor_counts_them(editor):
    editor.type("a.rules", "\ufeff# a\x0cb\u2028c\r\ninput x: bool\r\nif x and 𝒚 then z\r\n")
    (found,) = editor.shows("a.rules", "unknown-name")
    assert (found.range.start.line, editor.covered("a.rules", found.range)) == (2, "𝒚")


def test_an_unsaved_used_file_counts_until_it_is_closed(editor):
    editor.write("lib.rules", "input age: 0..120\n")
    editor.type("a.rules", 'use "./lib"\ninput rich: bool\nif age > 65 and rich then old\n')
    editor.shows("a.rules")
    editor.type("lib.rules", "input years: 0..120\n")
    assert "'age'" in editor.shows("a.rules", "unknown-name")[0].message
    editor.close("lib.rules")
    editor.shows("a.rules")


def test_a_mistake_in_a_closed_file_shows_there_and_at_its_use(editor):
    editor.type("a.rules", 'use "./lib"\nif x then y\n')
    editor.shows("a.rules", "use-not-found")
    editor.write("lib.rules", "\ninput x: boool\n")
    editor.notice("lib.rules")
    assert (
        editor.covered("lib.rules", editor.shows("lib.rules", "unknown-name")[0].range) == "boool"
    )
    (pointer,) = editor.shows("a.rules", "unknown-name")
    assert editor.covered("a.rules", pointer.range) == '"./lib"'
    assert pointer.message.startswith("lib.rules:2: ")
    editor.close("a.rules")
    editor.shows("lib.rules")


def test_a_bad_cell_of_a_table_file_shows_at_the_table(editor):
    editor.write("fees.csv", "code,fee\n00501,19.99\n00502,dear\n")
    text = 'input code: text\noutput fee: number\ntable fees: "./fees.csv" if code then fee\n'
    editor.type("a.rules", text)
    (found,) = editor.shows("a.rules", "outside-domain")
    assert editor.covered("a.rules", found.range) == '"./fees.csv"'
    assert "fees.csv:3" in found.message


def test_saving_shows_gaps_with_witnesses_and_failed_tests(editor):
    text = """\
input age: 0..120 places=0
output fare: number
table fares:
| if age | then fare |
| < 18   | 4.5       |
| > 18   | 9         |
| > 119  | 0         |
test "😀 child" given age = 3 expect fare = 5
"""
    editor.write("a.test.csv", "age,fare\n30,9\n40,8\n")
    editor.type("a.rules", "if")
    editor.shows("a.rules", "syntax")
    editor.type("a.rules", text)
    editor.shows("a.rules")
    editor.save("a.rules")
    gap, conflict, test, row = editor.shows("a.rules", "gap", "conflict", *["failed-test"] * 2)
    assert "age = 18" in gap.message and editor.covered("a.rules", gap.range) == "fare"
    assert editor.covered("a.rules", conflict.range) == "| > 119  | 0         |"
    assert "4.5" in test.message and editor.covered("a.rules", test.range) == "fare = 5"
    assert row.message.startswith("a.test.csv:3: ")
    editor.type("a.rules", text + " ")
    editor.shows("a.rules")


@pytest.mark.parametrize(
    "marked, parts",
    [
        ("and mar‸gin", ["input margin: 0..100", "cost=2", "small = down(10, 40)", "𝒎argin?"]),
        ("is sm‸all", ["type share: 0..100", '"very 😀" = up(10, 90)']),
        ("if `😀 mood‸`", ["{good, so so}"]),
        ("then ‸lend", ["output lend: bool", "fuzzy, concluded by 1 rule"]),
        ("and ha‸lf(", ["let half(a) = a / 2"]),
        ("(policy.ex‸cess", ["input policy.excess: number default=0"]),
    ],
)
def test_hover_gives_the_domain_and_the_sets(editor, marked, parts):
    editor.type("a.rules", RULES + "if")
    editor.type("a.rules", RULES)
    text = editor.ask("hover", "a.rules", marked).contents.value
    assert [each for each in parts if each not in text] == []


def test_hover_works_in_an_unfinished_rule_and_not_on_a_keyword(editor):
    editor.type("a.rules", RULES + "if margin >")
    assert "0..100" in editor.ask("hover", "a.rules", "if m‸argin >").contents.value
    assert editor.ask("hover", "a.rules", "ru‸le main") is None


@pytest.mark.parametrize(
    "typed, first, absent",
    [
        ("if margin is ‸", ["small", '"very 😀"'], "good"),
        ("if margin is not very sm‸", ["small"], "lend"),
        ("if `😀 mood` = ‸", ["good", '"so so"'], "margin"),
        ('if `😀 mood` = "s‸"', ['"good"', '"so so"'], "unknown"),
        ("if `😀 mood` not in {good, ‸", ["good", '"so so"'], "margin"),
        ("if lend then lend := ‸", ["true", "false"], "margin"),
        ("if margin > 1 and policy.‸", ["margin", "`😀 mood`", "policy.excess", "lend"], "small"),
        ("if `😀‸", ["`margin`", "`😀 mood`"], "if"),
        ("input other: ‸", ["share", "bool"], "margin"),
        ("table t:\n| if `😀 mood` | margin | then lend |\n| good | small, ‸", ["small"], "good"),
        ("# margin is ‸", [], "small"),
    ],
)
def test_completion_offers_what_fits(editor, typed, first, absent):
    editor.type("a.rules", RULES + typed.replace("‸", ""))
    labels = [each.label for each in editor.ask("completion", "a.rules", "lend\n" + typed)]
    assert labels[: len(first)] == first and absent not in labels


@pytest.mark.parametrize(
    "typed, label, done",
    [
        ("if 𝒙 or policy.e‸ > 1", "policy.excess", "if 𝒙 or policy.excess > 1"),
        ("if `😀‸` = good", "`😀 mood`", "if `😀 mood` = good"),
        ("if 1 < ha‸", "half", "if 1 < half"),
    ],
)
def test_a_completion_replaces_the_whole_unfinished_name(editor, typed, label, done):
    editor.type("a.rules", RULES + typed.replace("‸", ""))
    (item,) = [e for e in editor.ask("completion", "a.rules", "lend\n" + typed) if e.label == label]
    assert editor.edited("a.rules", [item.text_edit]) == RULES + done


def test_definition_and_references_cross_files(editor):
    editor.write("lib.rules", RULES)
    editor.write("sub/other.rules", 'use "../lib" as o\nif o_margin is small then z\n')
    editor.type("a.rules", 'use "./lib"\nif `😀 mood` = good and margin is small then y\n')

    def places(found):
        named = [(editor.name(each.uri), each.range) for each in found]
        return [(name, at.start.line, editor.covered(name, at)) for name, at in named]

    assert places(editor.ask("definition", "a.rules", "mar‸gin")) == [("lib.rules", 1, "margin")]
    assert places(editor.ask("definition", "a.rules", "sm‸all")) == [("lib.rules", 0, "small")]
    assert places(editor.ask("definition", "a.rules", "go‸od")) == [("lib.rules", 2, "good")]
    assert places(editor.ask("definition", "a.rules", "./l‸ib")) == [("lib.rules", 0, "")]
    context = types.ReferenceContext(include_declaration=False)
    assert places(editor.ask("references", "a.rules", "mar‸gin", context=context)) == [
        ("a.rules", 1, "margin"),
        ("lib.rules", 6, "margin"),
        ("sub/other.rules", 1, "o_margin"),
    ]


def test_formatting_keeps_line_ends_and_leaves_a_broken_file_alone(editor):
    options = types.FormattingOptions(2, True)
    editor.type("a.rules", "IF `😀`>1   THEN y # 𝒙\r\nif b then y #😀")
    edits = editor.ask("formatting", "a.rules", options=options)
    assert editor.edited("a.rules", edits) == "if `😀` > 1 then y  # 𝒙\r\nif b then y  #😀\r\n"
    editor.type("a.rules", "IF x   THEN")
    assert not editor.ask("formatting", "a.rules", options=options)


def test_the_outline_has_every_statement_that_parses(editor):
    editor.type("a.rules", RULES + "if lend and\n")
    found = editor.ask("documentSymbol", "a.rules")
    names = ["share", "margin", "😀 mood", "policy.excess", "lend", "half", "main", "😀"]
    assert [each.name for each in found] == names
    assert [each.name for each in found[0].children] == ["small", "very 😀"]
    assert editor.covered("a.rules", found[2].selection_range) == "`😀 mood`"


@pytest.mark.parametrize(
    "right, wrong",
    [
        ("and margin", "and margn"),
        ("is small", "is smal"),
        ("if `😀 mood`", "if mood"),
        ('= "so so"', "= soso"),
        ("margin: share", "margin: shar"),
        ("5 then", "5 thn"),
        ("cost=2", "cots=2"),
        ("(policy.excess)", "(policy.exces)"),
        ("sqrt(4)", "sqr(4)"),
        ("std/terms", "std/term"),
        ("| small |", "| smal |"),
    ],
)
def test_did_you_mean_is_a_quick_fix(editor, right, wrong):
    text = RULES + 'output two = sqrt(4)\nuse "std/terms"\n'
    text += "table t:\n| if margin | then lend |\n| small | true |\n"
    editor.type("a.rules", text.replace(right, wrong))
    cursor = editor.position("a.rules", wrong[:-3] + "‸" + wrong[-3:])
    line = types.Range(types.Position(cursor.line, 0), types.Position(cursor.line, 999))
    (action,) = editor.ask("codeAction", "a.rules", range=line, context=types.CodeActionContext([]))
    assert editor.edited("a.rules", action.edit.changes[editor.uri("a.rules")]) == text


def test_a_misspelt_heading_is_not_put_in_the_cells_below_it(editor):
    table = 'table t:\n| if margn | then lend |\n| 1 | true |\n| "small" | false |\n'
    editor.type("a.rules", RULES + table)
    whole = types.Range(types.Position(0, 0), types.Position(999, 0))
    actions = editor.ask("codeAction", "a.rules", range=whole, context=types.CodeActionContext([]))
    edits = (edit for each in actions for edit in each.edit.changes[editor.uri("a.rules")])
    assert {editor.covered("a.rules", each.range) for each in edits} <= {"margn"}
