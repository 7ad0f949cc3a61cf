"""On small domains, reasoning must find just what running every case finds."""

import random
from itertools import product

import pytest

import rulelang
from rulelang.analysis.samples import Samples

from support.generated import CRISP, Model

DOMAINS = {
    "a": (False, True),
    "b": (False, True),
    "c": ("r", "g", "u"),
    "n": (0, 1, 2, 3),
    "m": (0, 2, 5),
}
HEAD = """input a: bool input b: bool input c: {r, g, u} input n: {0, 1, 2, 3} input m: {0, 2, 5}
var v: {p, q, s} output x: {p, q, s} output y: number"""


@pytest.fixture(params=["samples, then cells", "solver alone"])
def method(request, monkeypatch):
    if request.param == "solver alone":
        monkeypatch.setattr("rulelang.analysis.witnesses._LARGE", 0)
        monkeypatch.setattr("rulelang.analysis.witnesses.every_case", lambda *_: None)
        monkeypatch.setattr(Samples, "first", lambda self, goals, _: [None] * len(goals))


def rule(chance, name):
    def test():
        tests = ["a", "not b", "c = r", "c in {g, u}", "n > 1", "n = 2", "m < 3", "n + m >= 4"]
        tests += ["n / m < 1", "n * m > 3", "b is unknown", "at least 2 of (a, b, n > 0)"]
        return chance.choice(tests + ["v = p", "v != q", "v = s"] * 2 * (name != "v"))

    def value():
        return chance.choice("123" if name == "y" else "pqs")

    condition = chance.choice([" and ", " and ", " or "]).join(
        test() for _ in range(chance.randint(1, 3))
    )
    text = f"if {condition} then {name} := {value()}" + " priority=1" * (chance.random() < 0.3)
    return text + f" else {name} := {value()}" * (chance.random() < 0.2)


def generated(seed):
    chance = random.Random(seed)
    return [rule(chance, name) for name in "vxy" for _ in range(chance.randint(1, 4))]


def load(lines):
    return rulelang.loads("\n".join([HEAD, *lines]))


def cases(optional):
    domains = [(*values, *[None] * (name in optional)) for name, values in DOMAINS.items()]
    return [dict(zip(DOMAINS, values, strict=True)) for values in product(*domains)]


def outcome(rules, name, case):
    result = rules.run(case)
    return result[name], result.status(name)


@pytest.mark.parametrize("seed", range(8, 20))
def test_gaps_conflicts_and_dead_rules(seed, method):
    lines = generated(seed)
    rules = load(lines)
    found = rulelang.review(rules, 60)
    results = [rules.run(case) for case in cases("b")]
    for code, status, names in (("gap", "no rule", "xy"), ("conflict", "conflict", "vxy")):
        reported = [(d.message.split("'")[1], d.witness) for d in found if d.code == code]
        expected = {name for name in names if any(r.status(name) == status for r in results)}
        names = {name for name, _ in reported}
        assert names - {"v"} == expected if code == "gap" else names == expected
        assert all(rules.run(witness).status(name) == status for name, witness in reported)
    if not any(d.code == "gap" and d.message.split("'")[1] == "v" for d in found):
        # No result of a complete case may then owe its value to a gap in v.
        fillings = [load([*lines, f"if true then v := {each} priority=-1"]) for each in "pqs"]
        for case, name in product(cases(""), "xy"):
            given = outcome(rules, name, case)
            if rules.run(case).status("v") == "no rule" and given[1] == "decided":
                assert all(outcome(each, name, case) == given for each in fillings)
    applies = rules.circuit.side.applies
    dead = {
        rule.span.start
        for rule in applies
        if not any(result.evaluation.trace[applies[rule]] for result in results)
        and not any(rule.span.start <= w.span.start < rule.span.end for w in rules.warnings)
    }
    assert {d.span.start for d in found if d.code == "never-holds"} == dead
    assert "could-not-tell" not in [each.code for each in found]
    spare = {d.line - 3 for d in found if d.code == "redundant-rule"}
    fewer = load(line for i, line in enumerate(lines) if i not in spare or "else" in line)
    for result, name in product(results, "vxy"):
        if all(result.status(each) != "unknown" for each in ("v", name)):
            assert fewer.run(result.case)[name] == result[name]


@pytest.mark.parametrize("seed", range(8, 17))
def test_differences(seed, method):
    lines, chance = generated(seed), random.Random(-seed)
    edited = list(lines)
    index = chance.randrange(len(lines))
    edited[index] = rule(chance, lines[index].split("then ")[1][0])
    old, new = load(lines), load(edited)
    changes = rulelang.diff(old, new, 60)

    def kinds(name, among):
        pairs = {(outcome(old, name, case), outcome(new, name, case)) for case in among}
        return {pair for pair in pairs if pair[0] != pair[1]}

    for name in "xy":
        complete = cases("b" if "unknown" in "".join(lines + edited) else "")
        own = [each for each in changes if each.variable == name]
        found = [(each.old[:2], each.new[:2]) for each in own]
        assert len(found) == len(set(found))
        assert set(found) == (kinds(name, complete) or kinds(name, cases(DOMAINS)))
        assert all(kinds(name, [each.witness]) == {(each.old[:2], each.new[:2])} for each in own)


@pytest.mark.parametrize("seed", range(10))
def test_no_kind_of_rule_base_hides_a_gap_or_conflict(seed, method):
    model = Model(seed, CRISP) if seed % 2 else Model(seed)
    rules = rulelang.loads(model.text)
    found = rulelang.review(rules, 1)
    for result in (rules.run(model.case()) for _ in range(60)):
        for name in rules.outputs:
            code = {"no rule": "gap", "conflict": "conflict"}.get(result.status(name))
            said = [
                d for d in found if d.code in (code, "could-not-tell") and f"'{name}'" in d.message
            ]
            assert said or not code
    shuffled = random.Random(seed).sample(model.statements, len(model.statements))
    assert rulelang.diff(rules, rulelang.loads("\n".join(shuffled)), 5) == []
