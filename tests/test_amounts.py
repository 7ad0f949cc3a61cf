"""Places, remainders, rounding and the short forms of expressions, against `decimal`."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import compress, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulelang

from support.command import rulelang as command

AMOUNTS = rulelang.loads("""input net: number places=2  input step: number
let gross(x) = x * 1.075
output due: number places=2 = gross(net)
output even = round_even(gross(net), 2)
output down = floor(gross(net), 2)  output up = ceil(gross(net), 2)
output rest = mod(net, step)
output chosen = (if net in 0..19.99 then net else step)""")
NETWORK = AMOUNTS.compile()
PRICES = st.decimals(-99_999, 99_999, places=2) | st.sampled_from(
    [Decimal(each) for each in ("19.99", "0.20", "0.60", "1.40", "-0.20", "0.30")]
)


@given(PRICES, st.sampled_from(["0.1", "0.05", "-0.3", "7", "19.99"]))
def test_amounts_are_the_decimal_ones(net, step):
    gross, a, b = net * Decimal("1.075"), Fraction(net), Fraction(step)
    modes = {
        "due": ROUND_HALF_UP,
        "even": ROUND_HALF_EVEN,
        "down": ROUND_FLOOR,
        "up": ROUND_CEILING,
    }
    expected = {name: gross.quantize(Decimal("0.01"), mode) for name, mode in modes.items()}
    expected |= {"rest": a - b * math.floor(a / b), "chosen": a if 0 <= a * 100 <= 1999 else b}
    case = {"net": float(net), "step": float(step)}
    result, rows = AMOUNTS.run(case), NETWORK.run({name: [x] * 9 for name, x in case.items()})
    for name, value in expected.items():
        assert result[name] == rows[name][8] == float(value), name


def test_places_are_checked_and_written(tmp_path):
    rules, table = tmp_path / "r.rules", tmp_path / "t.csv"
    rules.write_text("input net: number places=2\noutput due: number places=2 = net * 2\n")
    table.write_text("net\n19.95\n")
    assert "19.95,39.90" in command("run", rules, table).stdout
    table.write_text("net\n19.995\n")
    assert "places" in command("run", rules, table, status=2).stderr


def test_a_function_cannot_call_itself_or_grow_without_end():
    with pytest.raises(rulelang.RulelangError, match="itself"):
        rulelang.loads("let f(a) = f(a - 1)  output y = f(x)")
    doubling = "".join(f"let f{n + 1}(a) = f{n}(a) + f{n}(a)\n" for n in range(40))
    with pytest.raises(rulelang.RulelangError, match="limit"):
        rulelang.loads(f"let f0(a) = a\n{doubling}output y = f40(x)")


def test_only_an_empty_text_is_missing():
    rules = rulelang.loads('input land: text  output namibia = land = "NA"')
    assert [rules.run({"land": each})["namibia"] for each in (" na", "00501", "")] == [
        True,
        False,
        None,
    ]


@pytest.mark.parametrize("pick", [min, max])
def test_the_least_or_greatest_rule_is_decided_when_every_completion_agrees(pick):
    amounts = {"a": 19.99, "b": -0.35, "c": 4.75}
    rules = rulelang.loads(
        f"output fee: number collect={pick.__name__}\n"
        + "".join(f"if {name} then fee := {amount}\n" for name, amount in amounts.items())
    )
    for given_ in product((True, False, None), repeat=3):
        completions = product(*((True, False) if each is None else (each,) for each in given_))
        fees = {pick(compress(amounts.values(), each), default=None) for each in completions}
        result = rules.run(dict(zip(amounts, given_, strict=True)))
        status = "unknown" if len(fees) > 1 else "no rule" if fees == {None} else "decided"
        assert result.status("fee") == status
        assert status != "decided" or fees == {result["fee"]}
