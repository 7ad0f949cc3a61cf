import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import rulelang
from rulelang.values import show

from support.cases import ROOT, SHARED, approximately, as_table, cases_in, plain
from support.command import rulelang as command
from support.generated import Model

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

SEEDS = range(int(os.environ.get("RULELANG_SEEDS", "30")))
NAN = math.nan


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(model, feed):
    session = session_of(model)
    columns = session.run(None, {name: np.array(each, float) for name, each in feed.items()})
    return {out.name: column for out, column in zip(session.get_outputs(), columns, strict=True)}


def categories_of(model):
    (entry,) = onnx.load_from_string(model).metadata_props
    return json.loads(entry.value)


def feed_of(rules, categories, cases):
    """As the manual says: a position in the list, or for a new value any number past its end."""
    new = []

    def number(name, cell):
        value = rules.inputs[name].domain.read(cell)
        if value is None or name not in categories:
            return NAN if value is None else float(value)
        if show(value) not in categories[name] + new:
            new.append(show(value))
        return (categories[name] + new).index(show(value))

    return {name: [number(name, case.get(name)) for case in cases] for name in rules.inputs}, new


def check_agreement(rules, cases):
    names, net, table = list(rules.program.variables), rules.compile(), as_table(rules, cases)
    model = rules.to_onnx(goals=names)
    onnx.checker.check_model(model, full_check=True)
    categories = categories_of(model)
    feed, new = feed_of(rules, categories, cases)
    got, expected = run(model, feed), net.run(table, goals=names)
    assert not got["error"].any()
    for name in names:
        tensor = f"{name}.inferred" if name in rules.inputs else name
        values, wanted = list(map(plain, got[tensor].tolist())), list(map(plain, expected[name]))
        if tensor in categories:
            values = [v if v is None else (categories[tensor] + new)[int(v)] for v in values]
            assert values == [each if each is None else show(each) for each in wanted], name
        else:
            assert values == [approximately(each, 1e-9) for each in wanted], name
        statuses = [categories[f"{name}.status"][int(each)] for each in got[f"{name}.status"]]
        assert statuses == list(net.status(table, name)), name
        if rules.program.variables[name].priors:
            for value, p in net.probabilities(table, name).items():
                np.testing.assert_allclose(got[f"{name}.p.{show(value)}"], p, atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    "case",
    [
        each
        for each in cases_in(ROOT / "tests" / "cases") + cases_in(SHARED / "cases")
        if not {"error_lines", "case_error"} & each.values[0].keys()
    ],
)
def test_written_cases(case):
    check_agreement(rulelang.loads(case["rules"]), [case["given"]])


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_rule_bases(seed):
    model = Model(seed)
    check_agreement(rulelang.loads(model.text), [model.case() for _ in range(40)])


CYCLE = """
input a: bool
input b: bool
input c: bool
prior a = true p=0.3
prior b = true p=0.4
prior c = true p=0.5
if a then b := true p=0.8
if b then c := true p=0.7
if c then a := true p=0.6
"""


@pytest.mark.parametrize("network", ["evidence", "hypothesis", "uncertainty"])
def test_beliefs_in_a_cycle_are_a_loop(network):
    rules = rulelang.loads(CYCLE).with_network(network)
    assert "Loop" in {node.op_type for node in onnx.load_from_string(rules.to_onnx()).graph.node}
    check_agreement(rules, [{}, {"a": True}, {"b": False}, {"a": False, "c": True}])
    assert run(rules.to_onnx(), dict.fromkeys("abc", ()))["a.inferred"].shape == (0,)


def test_halves_and_thresholds_fall_on_the_networks_side():
    rules = rulelang.loads("""
        input x: number
        output rounded: number
        output big: bool
        if x > 0 then rounded := round(x, 2)
        if 1 / x * 49 >= 1 then big := true
    """)
    check_agreement(rules, [{"x": x} for x in (2.675, 1.005, 0.285, 49.0, 49.000001, 0.0)])


def test_categories_are_positions_in_their_own_lists():
    rules = rulelang.loads("""
        input size: {small, large}
        input colour: {red, small, ...}
        input wanted: {blue, ...}
        output box: {large, none, small}
        output matches: bool
        output echo: {red, ...}
        if size = large then box := large else box := small
        if colour = wanted then matches := true
        if size = small then echo := colour
    """)
    categories = categories_of(rules.to_onnx())
    assert (categories["size"], categories["box"]) == (
        ["small", "large"],
        ["large", "none", "small"],
    )
    colours = ["red", "small", "blue", "teal", "pink", None]
    cases = [{"size": "small", "colour": a, "wanted": b} for a in colours for b in colours]
    check_agreement(rules, [*cases, {"size": "large"}])


def test_a_bad_row_is_flagged_and_has_no_results():
    rules = rulelang.loads("""
        input x: 0..10
        input n: number
        input b: bool
        input c: {red, green}
        output y: 0..100
        if b or c = red then y := x + n
    """)
    good = {"x": 1, "n": 1, "b": 1, "c": 0}
    faults = [("x", 11), ("x", -1), ("n", math.inf), ("b", 2), ("c", 2), ("c", 0.5), ("n", 500)]
    rows = [good, good | {"c": NAN}, *(good | {name: value} for name, value in faults)]
    got = run(rules.to_onnx(), {name: [row[name] for row in rows] for name in good})
    assert got["error"].tolist() == [0, 0] + [1] * len(faults)
    np.testing.assert_array_equal(got["y"], [2, 2] + [NAN] * len(faults))
    np.testing.assert_array_equal(got["y.status"], [0, 0] + [NAN] * len(faults))


def test_users_names_never_clash_with_the_models_own():
    rules = rulelang.loads("""
        input `_1`: number
        input error: number
        output `y.status`: number
        output y: number
        if `_1` > 0 then y := error, `y.status` := 7
    """)
    got = run(rules.to_onnx(), {"_1": [1], "error": [5]})
    assert (got["y"], got["y.status"], got["y.status.inferred"], got["error.inferred"]) == (
        5,
        7,
        0,
        0,
    )


@pytest.mark.parametrize("method", ["centroid", "bisector", "mom", "som", "lom"])
def test_each_defuzzifier_of_straight_sets_is_written(method):
    rules = rulelang.loads(f"""
        input x: 0..10
        output y: 0..10 defuzzify={method}
        if x is down(0, 6) then y := points(0, 1, 2, 0, 4, 1, 6, 0)
        if x is tri(2, 5, 8) then y := tri(3, 5, 9)
        if x is tri(5, 8, 9) then y := up(6, 9)
    """)
    check_agreement(rules, [{"x": x / 4} for x in range(41)] + [{}])


@pytest.mark.parametrize("method", ["centroid", "bisector", "mom"])
@pytest.mark.parametrize("options", ["implication=product", "aggregation=probor"])
def test_a_defuzzifier_with_no_closed_form_is_written(method, options):
    rules = rulelang.loads(f"""
        input x: 0..10
        output speed: 0..10 defuzzify={method} {options}
        if x is up(0, 10) then speed := gauss(2, 1.5)
        if x is down(2, 7) then speed := tri(3, 6.5, 9)
    """)
    xs = [0.0, 1.99, 4.35, 9.9]
    got = run(rules.to_onnx(values_only=True), {"x": xs})["speed"]
    assert got == pytest.approx([rules.run({"x": x})["speed"] for x in xs], abs=1e-5)


def test_the_command_writes_the_functions_bytes(tmp_path):
    path, rules = tmp_path / "net.onnx", rulelang.load(ROOT / "examples" / "fan.rules")
    command("compile", ROOT / "examples" / "fan.rules", "-o", path, "--values-only")
    assert path.read_bytes() == rules.to_onnx(values_only=True)
    model = onnx.load(path)
    assert [each.name for each in model.graph.input] == list(rules.inputs)
    assert [each.name for each in model.graph.output] == [*rules.outputs, "error"]
    assert {node.domain for node in model.graph.node} == {""}


def test_without_onnx_the_message_says_what_to_install():
    code = "import sys; sys.modules['onnx'] = None; from rulelang.cli import main; main()"
    arguments = ["compile", ROOT / "examples" / "fan.rules", "-o", "never.onnx"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("pip install onnx")) == (2, 1)


OPEN = """
input sex: {female, male, ...}
input pain: {dull, sharp, ...}
input home: {north, ...}
input work: {south, ...}
input ward: {day, ...}
output site: {none, ...}
output risk: {low, high} default=low
if sex = male and pain not in {dull, mild} then risk := high
if pain = sharp then ward := night
if home = work then site := home else site := none
"""


def test_an_open_category_lists_the_values_of_others_only_if_it_meets_them():
    rules = rulelang.loads(OPEN)
    categories = categories_of(rules.to_onnx())
    assert (categories["sex"], categories["ward"]) == (["female", "male"], ["day", "night"])
    assert "south" in categories["home"]
    words, random = (
        ["male", "dull", "sharp", "south", "new", "newer", None],
        np.random.default_rng(0),
    )
    check_agreement(
        rules, [{name: random.choice(words) for name in rules.inputs} for _ in range(200)]
    )
