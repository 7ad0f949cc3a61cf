import re

import numpy as np
import pytest

import rulelang
from rulelang.report.scores import _effects, scores_page
from rulelang.scoring import run_on

from support.browser import needs_browser, views
from support.command import rulelang as command

TEXT = """
input dose: number
input `<b>`: {"<script>", other}
output y: {no, "<img>"}
if dose >= 5 then y := "<img>" p=0.8
if dose < 5 and `<b>` = other then y := no p=0.9
"""
TABLE = {
    "dose": [1, 2, 6, 7, 8, 19.99],
    "<b>": ["other", "<script>"] * 3,
    "y": ["no", "no", "no", "<img>", "<img>", "<img>"],
}


def test_an_effect_is_the_mean_belief_with_one_input_changed():
    rules = rulelang.loads(TEXT)
    rows, predictions = run_on(rules, TABLE)["y"]
    effects = {e.name: e for e in _effects(rules, "y", rows, predictions.weights, ["no"])}
    expected = np.where(effects["dose"].numbers >= 5, 0.2, (0.9 + 0.5) / 2)
    assert effects["dose"].means[0] == pytest.approx(expected)


@needs_browser
def test_the_page_is_laid_out_and_text_stays_text(tmp_path):
    rules = rulelang.loads(TEXT)
    for view in views([scores_page(rules, run_on(rules, TABLE), "<i>")], tmp_path):
        assert (view["overlaps"], view["scripts"], view["plots"]) == ([], 0, 3)
        assert view["overflow"] <= 0 and "<script>" in view["text"]
        assert re.search(r"p=0\.8\s*4\s*66\.7%\s*75\.0%\s*<img>", view["text"])


def test_the_command_writes_a_page_for_a_number_too(tmp_path):
    (tmp_path / "a.rules").write_text("output y = 2 * x")
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,4\n3,9\n,1\n")
    done = command("score", tmp_path / "a.rules", tmp_path / "t.csv", "-o", tmp_path / "p.html")
    assert "RMSE 1.732" in done.stdout and "1.732" in (tmp_path / "p.html").read_text()
