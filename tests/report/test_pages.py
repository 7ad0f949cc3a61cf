import re
from xml.etree import ElementTree

import pytest

import rulelang
from rulelang.report import explanation_page, network_svg

from support.browser import needs_browser, views
from support.cases import ROOT
from support.command import rulelang as command
from support.generated import Model

EXAMPLES = ROOT / "examples"
HOSTILE = (
    """input `<script>alert(1)</script>`: 0..9 { "<img src=x>" = up(0, 9) }
output `a&b</title>\\u0001`: {"<script>", """
    + "long" * 30
    + """}
rule `"><script>`: if `<script>alert(1)</script>` is "<img src=x>"
then `a&b</title>\\u0001` := "<script>" p=0.9
if `<script>alert(1)</script>` is "<img src=x>" then `<b>` := tri(1, 2, 3)
output shown = `<b>`"""
)
CYCLE = """input a: bool  input b: bool  input c: bool
if a then b p=0.9  if b then a p=0.2  if c and b then d p=0.7"""
WIDE = "".join(
    f"if v{i // 20}_{i % 20} and v{i // 20}_{(i * 7) % 20} then v{i // 20 + 1}_{i % 20}\n"
    for i in range(200)
)


def texts(svg):
    return [
        each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


@needs_browser
def test_pages_in_a_browser(tmp_path):
    pump = rulelang.load(EXAMPLES / "pump.rules").run(
        {"vibration": 5, "hours": 8000, "leaking": True}
    )
    fan = (EXAMPLES / "fan.rules").read_text("utf-8")
    versions = {
        f"fan-{edge}.rules": rulelang.loads(fan.replace("tri(16, 24", f"tri({edge}, 24"))
        for edge in (9, 16, 23)
    }
    pages = [
        explanation_page(pump),
        explanation_page(
            {
                name: rules.run({"temperature": 20, "humidity": 60})
                for name, rules in versions.items()
            }
        ),
        explanation_page(rulelang.loads(HOSTILE).run({"<script>alert(1)</script>": 4})),
    ]
    seen = views(pages, tmp_path)
    assert [(view["overlaps"], view["overflow"], view["scripts"]) for view in seen] == [
        ([], 0, 0)
    ] * 6
    assert [view["plots"] for view in seen[::2]] == [7, 12, 3]
    assert "<script>alert(1)</script> = 4" in seen[4]["text"]
    assert not any(re.search(r"https?:|\bsrc=\"", page) for page in pages)


@needs_browser
def test_network_labels_do_not_overlap(tmp_path):
    bases = [rulelang.load(EXAMPLES / "pump.rules"), *map(rulelang.loads, (CYCLE, WIDE, HOSTILE))]
    seen = views(list(map(network_svg, bases)), tmp_path, widths=[1200])
    assert [(view["overlaps"], view["scripts"]) for view in seen] == [([], 0)] * 4


def test_the_network_has_names_weights_and_feedback():
    svg = network_svg(rulelang.loads(CYCLE))
    assert {"a", "b", "if c and b", "+2.20", "-1.39"} <= set(texts(svg))
    assert svg.count('<path class="feedback"') == 2
    assert "<script>alert(1)</script>" in texts(network_svg(rulelang.loads(HOSTILE)))


def test_a_large_network_is_summarised_by_variable():
    shown = texts(network_svg(rulelang.loads(WIDE)))
    assert "v10_19" in shown
    assert not any(text.startswith("if ") for text in shown)


@pytest.mark.parametrize("seed", range(30))
def test_any_rule_base_can_be_drawn(seed):
    model = Model(seed)
    rules = rulelang.loads(model.text)
    assert set(model.variables) <= set(texts(network_svg(rules)))
    page = explanation_page({"one": rules.run(model.case()), "two": rules.run(model.case(0))})
    assert not re.search(r"\b(nan|None)\b", page)


def test_the_commands_write_the_files(tmp_path):
    command(
        "explain",
        EXAMPLES / "fan.rules",
        "--set",
        "temperature=24",
        "humidity=40",
        "-o",
        tmp_path / "page.html",
    )
    command("compile", EXAMPLES / "fan.rules", "-o", tmp_path / "net.svg")
    assert "speed = 50" in (tmp_path / "page.html").read_text("utf-8")
    assert "speed" in texts((tmp_path / "net.svg").read_text("utf-8"))


def test_a_negated_set_is_drawn_as_it_is_read_and_a_sum_shows_what_each_rule_adds():
    text = """input x: 0..10 {{ low = down(2, 7)  high = up(2, 7) }}
        output y: number defuzzify=weighted_sum  if x is {} then y := -19.99"""
    tests = "not low", "high"
    pages = [explanation_page(rulelang.loads(text.format(each)).run({"x": 6})) for each in tests]
    assert len({re.search("<svg.*?</svg>", page)[0] for page in pages}) == 1
    assert "so it adds -15.99" in pages[0]
