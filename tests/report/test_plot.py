import re
from xml.etree import ElementTree

import numpy as np
import pytest

import rulelang
from rulelang.errors import RulelangError
from rulelang.report import plot_page
from rulelang.report.axes import Axis
from rulelang.report.sweep import GAPS, Sweeper
from rulelang.values.date import day_number

from support.browser import needs_browser, views
from support.cases import ROOT
from support.command import rulelang as command
from support.generated import Model

EXAMPLES = ROOT / "examples"
RISK = """
input score: 0..300
input ratio: 0..1
output risk: {low, medium, high}
if score < 100 then risk := high
if 100 < score < 200 and ratio >= 0.4 then risk := medium
if score >= 180 then risk := low
"""
HOSTILE = """
input `<script>`: 0..9 { "<img src=x>" = up(0, 9) }
input `a"b`: {"</svg><script>", other}
output `<b>`: {"<script>", no}
if `<script>` is "<img src=x>" and `a"b` != other then `<b>` := "<script>" p=0.9
"""


def sweep_of(rules, result, names, **given):
    return Sweeper(rules, given, {}, dict(rules.circuit.codes), {}).sweep(result, names)


def labels(axis, length):
    return [tick.label for tick in axis.ticks(length)]


def test_ticks_are_round_and_thin_out_to_fit():
    assert labels(Axis(-0.3, 0.3), 300) == ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"]
    assert labels(Axis(0, 50000), 136) == ["0", "20,000", "40,000"]
    assert labels(Axis(19.99, 20.01), 136) == ["19.99", "20", "20.01"]
    assert labels(Axis(0, 3, kind="whole"), 900) == ["0", "1", "2", "3"]
    assert labels(Axis(0, 3e9), 136) == ["0", "1e9", "2e9", "3e9"]
    days = (day_number(rulelang.values.Date().read(d)) for d in ("2024-02-29", "2027-03-01"))
    assert labels(Axis(*days, kind="date"), 200) == ["2025", "2026", "2027"]


@pytest.mark.parametrize("seed", range(20))
def test_each_tick_is_where_its_label_says(seed):
    random = np.random.default_rng(seed)
    low = random.normal() * 10.0 ** random.integers(-12, 12)
    axis = Axis(low, low + abs(low) * 10 ** random.uniform(-5, 3))
    ticks = axis.ticks(420)
    assert len(ticks) >= 2
    for at, label in ticks:
        assert float(label.replace(",", "")) == pytest.approx(at, rel=1e-9, abs=0)
        assert axis.low <= at <= axis.high


def test_a_sweep_gives_what_single_cases_do():
    rules = rulelang.load(EXAMPLES / "fan.rules")
    sweep = sweep_of(rules, "speed", ["temperature", "humidity"])
    for row, column in np.random.default_rng(0).integers(0, 201, (20, 2)):
        case = {"temperature": sweep.x.numbers[column], "humidity": sweep.y.numbers[row]}
        assert sweep.values[row, column] == pytest.approx(rules.run(case)["speed"])
    assert not sweep_of(rules, "speed", ["humidity"], smoke="yes").values.any()


def test_a_gap_of_a_single_point_is_found():
    sweep = sweep_of(rulelang.loads(RISK), "risk", ["score"], ratio=0.5)
    assert sweep.x.numbers[sweep.gaps[0] == GAPS.index("no rule")].tolist() == [100]


def test_regions_and_gaps_are_drawn_where_they_lie():
    svg = ElementTree.fromstring(re.search(r"<svg.*?</svg>", plot_page(rulelang.loads(RISK)))[0])
    boxes = {
        path.find("title").text: list(map(float, re.findall(r"[-\d.]+", path.get("d"))[:4]))
        for path in svg.iter("path")
        if path.find("title") is not None
    }
    # The left, top, right and bottom, on 420 by 340 pixels.
    assert boxes["conflict"] == pytest.approx([252, 0, 280, 204], abs=3)
    assert boxes["no rule"] == pytest.approx([140, 204, 252, 340], abs=3)


def test_a_result_outside_its_domain_is_a_gap():
    page = plot_page(rulelang.loads("input x: 0..10\noutput y: 0..5 = x"))
    assert re.search(r"outside its domain, on (49\.9|50\.0)%", page)


def test_the_page_says_where_the_other_inputs_are_held():
    rules = rulelang.load(EXAMPLES / "pump.rules")
    page = rules.plot("vibration", given={"leaking": True})
    assert re.search(r"Set: <code>leaking = true<.*held at: <code>hours = 25000<", page, re.S)
    assert page._repr_html_().startswith('<div class="rulelang')


def test_rows_are_laid_over_if_they_have_the_categories_that_were_set():
    rules = rulelang.loads("input x: 0..10\ninput on: bool\noutput y = (if on then x else 0)")
    table = {"x": [0, 5, 10, None], "on": ["yes", "yes", "no", "yes"], "y": [0, 10, 1, 1]}
    page = plot_page(rules, "x", given={"on": True}, table=table)
    dots = re.findall(r'<circle cx="([\d.]+)" cy="([\d.]+)"', page)
    assert sorted(dots) == [("0.0", "260.0"), ("210.0", "0.0")] and "2 of the table's 4" in page


def test_a_list_can_be_set_but_not_drawn():
    rules = rulelang.loads(
        """input off: 0..1
        input prices: list of number
        output total = sum(prices) * (1 - off)
        output notes: {big, free} collect=all
        if off > 0.5 then notes := big"""
    )
    assert sweep_of(rules, "total", ["off"], prices="19.99; 5").values[0, 0] == 24.99
    page = plot_page(rules)
    assert "unknown, on 100.0%" in page and "cannot be drawn" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "scor"}, "not an input.*score"),
        ({"x": "score", "y": "score"}, "both axes"),
        ({"x": "score", "given": {"score": 1}}, "both set and on an axis"),
        ({"given": {"ratio": 7}}, "outside 0..1"),
        ({"ranges": {"score": (9, 1)}}, "lower one first"),
        ({"goals": ["riks"]}, "no variable"),
        ({"table": {"score": [1]}}, "no column 'ratio'"),
        ({"table": {"score": ["many"], "ratio": [0]}}, "row 1, column 'score'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(RulelangError, match=message):
        plot_page(rulelang.loads(RISK), **options)


@pytest.mark.parametrize("seed", range(15))
def test_any_rule_base_can_be_plotted(seed):
    page = plot_page(rulelang.loads(Model(seed).text))
    assert not re.search(r"\b(nan|inf|None)\b", page)


@needs_browser
def test_pages_in_a_browser(tmp_path):
    pages = [
        plot_page(rulelang.load(EXAMPLES / "fan.rules"), table=EXAMPLES / "fan.csv"),
        plot_page(rulelang.load(EXAMPLES / "household.rules"), "year_end"),
        plot_page(rulelang.loads(HOSTILE)),
    ]
    seen = views(pages, tmp_path)
    assert [(v["overlaps"], v["overflow"], v["scripts"]) for v in seen] == [([], 0, 0)] * 6
    assert seen[0]["plots"] == 6 and "</svg><script>" in seen[4]["text"]
    assert not any(re.search(r"https?:|\bsrc=\"", page) for page in pages)


def test_the_command(tmp_path):
    fan, page = EXAMPLES / "fan.rules", tmp_path / "page.html"
    options = ["--x", "temperature", "--set", "humidity=40", "smoke=no"]
    command(
        "plot", fan, EXAMPLES / "fan.csv", *options, "--range", "temperature=-5..30", "-o", page
    )
    assert "speed against temperature</h2>" in page.read_text("utf-8")
    assert ".html" in command("plot", fan, "-o", tmp_path / "a.png", status=2).stderr


def test_a_field_that_another_input_reads_is_not_taken_for_a_misspelling():
    rules = rulelang.loads("""input policy.excess: 0..500  input policy.excess2: 0..500 default=0
        output due = policy.excess + policy.excess2""")
    table = {"policy": [{"excess": 250}, {"excess": 19.99}]}
    assert rules.compile().run(table)["due"].tolist() == [250, 19.99]
    assert plot_page(rules, "policy.excess", table=table).count("<circle") == 2
