import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import rulelang

from support.cases import ROOT
from support.generated import Model

FAN = rulelang.load(ROOT / "examples" / "fan.rules")


class Cell(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_a_rule_base_shows_its_highlighted_text_its_sets_and_its_network():
    cell = Cell(FAN)
    assert rulelang.dumps(FAN).strip() in cell.text
    assert len({each.get("style") for each in cell.all("span")}) > 4
    assert len(cell.all("svg")) == sum(bool(each.sets) for each in FAN.program.variables.values())
    (image,) = cell.all("img")
    picture = ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
    assert "temperature" in "".join(picture.itertext())


def test_a_variable_shows_a_curve_for_each_set_and_a_mark_for_each_constant():
    cell = Cell(FAN.inputs["temperature"])
    assert len(cell.all("polyline")) == len(FAN.inputs["temperature"].sets)
    assert all(label in cell.text for label in FAN.inputs["temperature"].sets)
    sugeno = rulelang.loads(
        "input x: number\noutput y: number { a = 1  b = 5 }\nif x is up(0, 1) then y := a"
    )
    assert len(Cell(sugeno.outputs["y"]).all("circle")) == 2
    assert "input x: number" in Cell(sugeno.inputs["x"]).text


def test_a_result_shows_its_value_and_its_inference():
    result = FAN.run({"temperature": 26, "humidity": 70})
    cell = Cell(result)
    assert result.explain("speed").tree.text in cell.text and cell.all("polygon")
    assert not cell.all("body") and not cell.all("meta")


def test_users_text_stays_text_and_styles_stay_inside_the_cell():
    name = "</style></body><script>alert(1)</script>"
    rules = rulelang.loads(f"""
        # {name}
        input `{name}`: 0..1 {{ `<script>` = up(0, 1) }}
        output y: 0..1
        if `{name}` is `<script>` then y := tri(0, 0.5, 1)
    """)
    for shown in (rules, rules.inputs[name], rules.run({name: 0.5})):
        cell = Cell(shown)
        assert name in cell.text and not cell.all("script") and len(cell.all("style")) == 1
        assert cell.text.startswith(".rulelang {") and " body {" not in cell.text


def test_a_long_rule_base_is_cut_short_and_says_so():
    text = "input x: number\n" + "".join(f"if x = {i} then y := {i}\n" for i in range(300))
    assert "101 more lines are not shown" in Cell(rulelang.loads(text)).text


@pytest.mark.parametrize("seed", range(10))
def test_any_rule_base_and_result_can_be_shown(seed):
    model = Model(seed)
    rules = rulelang.loads(model.text)
    for name, variable in {**rules.inputs, **rules.outputs}.items():
        assert name in Cell(variable).text and name in Cell(rules).text
    assert all(name in Cell(rules.run(model.case())).text for name in list(rules.outputs)[:1])


def test_the_schema_has_each_inputs_domain_question_and_default():
    rules = rulelang.loads("""
        input `age in years`: 0..120 "How old?"
        input heat: 0..50 clamp=true
        input model_config: bool default=false
        input job: {clerk, nurse}
        input town: {Oslo, ...}
        input stars: {1, 2}
        if model_config then y := 1
    """)
    schema = json.loads(json.dumps(rules.json_schema(), allow_nan=False))
    assert (schema["type"], schema["additionalProperties"]) == ("object", False)
    assert "required" not in schema
    fields = schema["properties"]
    assert all(each["anyOf"][1:] == [{"type": "null"}] for each in fields.values())
    assert {name: each["anyOf"][0] for name, each in fields.items()} == {
        "age in years": {"type": "number", "minimum": 0, "maximum": 120},
        "heat": {"type": "number"},
        "model_config": {"type": "boolean"},
        "job": {"type": "string", "enum": ["clerk", "nurse"]},
        "town": {"type": "string"},
        "stars": {"type": "number", "enum": [1, 2]},
    }
    assert fields["age in years"]["description"] == "How old?"
    assert fields["town"]["examples"] == ["Oslo"]
    assert {n: each["default"] for n, each in fields.items() if "default" in each} == {
        "model_config": False
    }
