import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lark import Lark, UnexpectedInput

import rulelang
from rulelang.errors import Source
from rulelang.syntax import tree
from rulelang.syntax.lexer import ContextualLexer
from rulelang.syntax.parser import parse
from rulelang.syntax.printer import print_file

from support.cases import ROOT

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
names = st.builds(tree.Name, st.sampled_from(["a", "very", "input", "p", "least", "é"]))
leaves = names | st.builds(
    tree.Literal, st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
OPERATORS = ["and", "or", "+", "-", "*", "/", "^", "<", "=", "!=", "is"]
expressions = st.recursive(
    leaves | st.builds(tree.Name, st.text(), st.just(True)),
    lambda inner: (
        st.builds(tree.Infix, st.tuples(st.sampled_from(OPERATORS)), st.tuples(inner, inner))
        | st.builds(tree.Prefix, st.just("not"), inner)
        | st.builds(tree.Prefix, st.just("-"), names)
        | st.builds(tree.Call, st.just("min"), st.tuples(inner, inner))
    ),
    max_leaves=8,
)


@quick
@given(expressions)
def test_any_tree_is_printed_so_that_it_parses_back(expression):
    file = tree.File((tree.Definition("let", tree.Name("x"), expression),) * 2)
    parsed = parse(Source("printed", print_file(file)))
    assert (parsed.errors, parsed.file) == ([], file)


@quick
@given(st.sampled_from(["refunds", "fan", "pump"]), st.data())
def test_damaged_text_gives_only_our_own_errors(name, data):
    words = (ROOT / "examples" / f"{name}.rules").read_text("utf-8").split(" ")
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(
            st.sampled_from([*words, "", "(", '"', "\n"])
        )
    with suppress(rulelang.RuleError):
        assert rulelang.loads(" ".join(words)).run({}).to_dict()["status"]


def test_a_comment_may_stand_between_any_two_words():
    words = "input x : 0..9 { s = up ( 0 , 9 ) } if x is very s then y := very weight = 1"
    rules = rulelang.loads(words.replace(" ", " # note\n"))
    assert rules.run({"x": 3})["y"] == "very"


def test_comments_and_paragraphs_are_kept():
    text = """# Top.

input x: 0..10 {  # the level
  # Above a set.
  low = down(0, 10)  # beside it
}

# Above a rule.
if x > 1 then y := "a # b"  # first
else y := c
# Last.
"""
    assert rulelang.dumps(rulelang.loads(text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "saved.rules"
    path.write_text('# €\nif größe > 1 then y := "é"\n', encoding, newline=newline)
    assert rulelang.load(path).run({"größe": 2})["y"] == "é"


def test_surrogates_are_paired_or_replaced():
    rules = rulelang.loads(r'if `a\ud800` then y := "\ud83d\ude00"')
    assert rules.run({"a\ufffd": True})["y"] == "😀"


def test_the_lexer_cuts_text_as_larks_own_does():
    grammar = (ROOT / "grammars" / "rules.lark").read_text("utf-8")
    parsers = [Lark(grammar, parser="lalr", lexer=each) for each in (ContextualLexer, "contextual")]

    def outcome(parser, text):
        try:
            tokens = parser.parse(text).scan_values(bool)
            return [(each.type, each.start_pos, each.end_pos) for each in tokens]
        except UnexpectedInput as failure:
            return failure.pos_in_stream

    draw = random.Random(1)
    for path in sorted((ROOT / "examples").glob("*.rules")):
        for text in path.read_text("utf-8").split("\n\n"):
            cuts = draw.sample(range(len(text)), 5)
            for each in (text, text.upper(), *(text[:cut] + text[cut + 1 :] for cut in cuts)):
                assert outcome(parsers[0], each) == outcome(parsers[1], each)
