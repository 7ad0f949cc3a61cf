"""Runs a case written in TOML through both back ends."""

import math
import tomllib
from pathlib import Path

import pytest

import rulelang
from rulelang.values import show

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def cases_in(folder):
    return [
        pytest.param(case, id=f"{path.stem}: {case['name']}")
        for path in sorted(folder.glob("*.toml"))
        for case in tomllib.loads(path.read_text("utf-8"))["case"]
    ]


def as_table(rules, cases):
    names = {*rules.inputs, *(name for case in cases for name in case)}
    return {"row": list(range(len(cases)))} | {n: [case.get(n) for case in cases] for n in names}


def plain(cell):
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def approximately(value, tolerance=1e-6):
    return (
        pytest.approx(value, rel=tolerance / 10, abs=tolerance)
        if isinstance(value, float)
        else value
    )


def check_case(case):
    if "error_lines" in case:
        with pytest.raises(rulelang.RuleError) as failure:
            rulelang.loads(case["rules"])
        assert [each.line for each in failure.value.diagnostics] == case["error_lines"]
        return
    rules, given = rulelang.loads(case["rules"]), case["given"]
    net, table = rules.compile(), as_table(rules, [given])
    if "case_error" in case:
        with pytest.raises(rulelang.CaseError, match=case["case_error"]):
            rules.run(given)
        if given.keys() <= rules.inputs.keys():
            with pytest.raises(rulelang.CaseError, match=case["case_error"]):
                net.run(table)
        return
    result = rules.run(given)
    for name, value in case.get("values", {}).items():
        assert result[name] == approximately(value)
        assert type(result[name]) is type(value)
        assert net.run(table, goals=[name])[name][0] == approximately(value)
    for name, status in case.get("status", {}).items():
        assert result.status(name) == net.status(table, name)[0] == status
        assert (result[name] is None) == (status != "decided")
    for name, beliefs in case.get("p", {}).items():
        scalar = {show(value): p for value, p in result.probabilities(name).items()}
        batch = {show(value): p[0] for value, p in net.probabilities(table, name).items()}
        for value, p in beliefs.items():
            assert (scalar[value], batch[value]) == pytest.approx((p, p), abs=1e-6)
    for name, inputs in case.get("missing", {}).items():
        assert sorted(result.missing(name)) == sorted(inputs)
    for name, questions in case.get("ask", {}).items():
        assert result.next_question(name) in (questions or [None])
