import difflib
import random
import re

import pytest

import rulelang
from rulelang.errors import Source
from rulelang.syntax.parser import parse

from support.generated import Model

LONG = "a_rather_long_name_"
WIDE = f"""
input {LONG}c: {{{", ".join(f"value_{i}" for i in range(20))}}} "A question that is long too?"
input x: 0..9 cost=2 "{"Why? " * 20}" {{ low = down(0, 9) }}
{" ".join(f"input {LONG}{i}: 0..9" for i in range(7))}
use "std/bmi" as body with weight_kg = {LONG}0 + {LONG}1 + 1 , height_m = {LONG}2 + {LONG}3 + 1
let total = {" + ".join(f"{LONG}{i}" for i in range(7))}
let several = at least 2 of ( {" , ".join(f"{LONG}{i} > 1" for i in range(7))} )
output y: bool output {LONG}y: number output {LONG}z: number
if x is low and several then y
if total > 1 or ( {" and ".join(f"{LONG}{i} > 1" for i in range(7))} )
  or not ( {LONG}c in {{{", ".join(f"value_{i}" for i in range(15))}}} )
then {LONG}y := {LONG}0 + {LONG}1 , {LONG}z := {LONG}2 + {LONG}3
test "long" given {" , ".join(f"{LONG}{i} = 1" for i in range(7))} expect total = 7
"""


def scattered(text, chance):
    """Comments and line breaks between any two words."""
    gaps = [" "] * 12 + ["\n", "\n\n", "  # note {}\n", "\n# note {} \n", "\n\n#{}\n\n"]
    words = re.findall(r'(?:"[^"]*"|at least|very |somewhat | = |\S)+', text)
    return "".join(word + chance.choice(gaps).format(i) for i, word in enumerate(words))


@pytest.mark.parametrize("seed", range(42))
def test_formatting_is_stable_and_keeps_meaning_and_comments(seed):
    model = Model(seed)
    text = scattered(model.text if seed % 3 else WIDE, random.Random(seed))
    once = rulelang.format_text(text)
    assert rulelang.format_text(once) == once
    assert parse(Source("", once)).file == parse(Source("", text)).file
    assert re.findall(r"#.*\d", once) == re.findall(r"#.*\d", text)
    old, new = rulelang.loads(text), rulelang.loads(once)
    for case in (model.case() for _ in range(3 * bool(seed % 3))):
        # A cause quotes the rule as it is written.
        before, after = (each.run(case).to_dict() | {"causes": None} for each in (old, new))
        assert before == after


def test_long_lines_are_wrapped():
    lines = rulelang.format_text(WIDE).splitlines()
    assert [line for line in lines if len(line) > 100 and "Why?" not in line] == []


def test_one_changed_condition_is_one_changed_line():
    old, new = (rulelang.format_text(WIDE.replace("3 > 1 and", f"3 > {n} and")) for n in (1, 2))
    lines = difflib.ndiff(old.splitlines(), new.splitlines())
    assert [line for line in lines if line[0] in "+-"] == [
        f"-     and {LONG}3 > 1",
        f"+     and {LONG}3 > 2",
    ]


def test_a_comment_stays_beside_its_condition():
    text = "if a  # first\n  # why b\n  and (b or c)  # second\n  then y\n"
    assert rulelang.format_text(text) == text


def test_one_layout():
    text = "IF (x>1.50)AND((y)) THEN z=a.\n\n\n\nlet k=(x-(x-1))*(2)"
    assert (
        rulelang.format_text(text) == "if x > 1.5 and y then z := a\n\nlet k = (x - (x - 1)) * 2\n"
    )
