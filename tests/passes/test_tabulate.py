"""Looking a decision table up gives what running its rules gives."""

import math
import os
import random

import pytest

import rulelang
from rulelang.backends.evaluator import Evaluator
from rulelang.ir.units import Subgraph
from rulelang.passes import tabulate as tabulation

from support.cases import approximately, as_table, plain
from support.generated import Model

SEEDS = range(int(os.environ.get("RULELANG_SEEDS", "20")))


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_rule_bases_with_every_step_looked_up(seed, monkeypatch):
    model = Model(seed)
    names, cases = list(model.variables), [model.case() for _ in range(20)]
    plainly = rulelang.loads(model.text)
    expected = [plainly.run(case).to_dict(names) for case in cases]
    monkeypatch.setattr(tabulation, "_UNITS_A_SOURCE", 0)
    monkeypatch.setattr(tabulation, "_UNITS_A_LOOKUP", 0)
    monkeypatch.setattr(Evaluator, "_price", -1)
    rules = rulelang.loads(model.text)
    columns = rules.compile().run(as_table(rules, cases), goals=names)
    for row, (case, wanted) in enumerate(zip(cases, expected, strict=True)):
        result = rules.run(case)
        for name in names:
            assert result.status(name) == wanted["status"][name], model.text
            assert result[name] == approximately(wanted["values"][name], 1e-9), model.text
            assert plain(columns[name][row]) == approximately(result[name], 1e-8), model.text


def test_a_tariff_at_every_edge(monkeypatch):
    monkeypatch.setattr(Evaluator, "_price", -1)
    draw = random.Random(0)
    bands = [f"{low} <= kg < {low + 0.1}" for low in (0, 0.5)]
    bands += ["0.1 < kg < 0.5", "kg = 1", "kg > 1", "kg <= -3"]
    prices = {(zone, band): draw.randrange(900) for zone in range(60) for band in bands}
    rules = rulelang.loads(
        "".join(f"if zone = z{z} and {band} then price := {p}\n" for (z, band), p in prices.items())
    )
    roots = [rules.circuit.port("price").value]
    whole = Subgraph(roots, list(rules.circuit.inputs.values()))
    short = tabulation.tabulate(whole, lambda s, c: Evaluator(s, False).many(c, len(c[0])), 1e10)
    assert len(short.units()) < 30

    def price(zone, kg):
        holding = [band for band in bands if eval(band.replace(" = ", " == "), {"kg": kg})]
        return prices.get((zone, holding[0])) if holding else None

    edges = (-3, 0, 0.1, 0.5, 0.6, 1)
    weights = [math.nextafter(x, side) for x in edges for side in (-9, x, 9)] + [math.nan]
    pairs = [(zone, kg) for zone in range(62) for kg in weights]
    cases = [{"zone": f"z{zone}", "kg": kg} for zone, kg in pairs]
    expected = [price(*pair) for pair in pairs]
    assert [rules.run(case)["price"] for case in cases] == expected
    assert list(map(plain, rules.compile().run(as_table(rules, cases))["price"])) == expected


def test_a_long_chain_that_many_formulas_share_is_not_looked_up_for_each():
    tiers = (f"if kg > {400 - i} then price := kg * {i}.95 + fee" for i in range(400))
    circuit = rulelang.loads(" else ".join(tiers)).circuit
    whole = Subgraph([circuit.port("price").value], list(circuit.inputs.values()))
    short = tabulation.tabulate(whole, lambda s, c: Evaluator(s, False).many(c, len(c[0])), 1e10)
    assert not any(unit.kind == "rank" for unit in short.units())
