"""The public FLL, FIS and FCL files, against the outputs that their own tools gave."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

import rulelang

from support.cases import SHARED, needs_shared

pytestmark = needs_shared
FOLDER = SHARED / "data" / "fuzzy-systems"
FILES = sorted(path for path in FOLDER.rglob("*") if path.suffix in (".fll", ".fis", ".fcl"))
# The export to FIS lost the tests of outputs in these, and left rules with no condition.
REFUSED = {"Laundry.fis", "SimpleDimmerChained.fis"}
SAMPLED = {"AllTerms": 1e-3, "Laundry": 2e-3}


WITH_OUTPUTS = [p for p in FILES if p.with_suffix(".fld").exists() and p.name not in REFUSED]


@cache
def conversion(path):
    try:
        return rulelang.convert(path)
    except rulelang.RuleError:
        return None


def named(paths):
    return [pytest.param(path, id=str(path.relative_to(FOLDER))) for path in paths]


def columns(path):
    names = path.read_text().split("\n")[0].split()
    return dict(zip(names, np.loadtxt(path, skiprows=1).T, strict=True))


def results(rules, table):
    found = rules.compile().run({name: table[name] for name in rules.inputs})
    return {name: np.asarray(found[name], float) for name in rules.outputs}


@pytest.mark.parametrize("path", named(FILES))
def test_a_file_converts_to_formatted_text_or_is_refused(path):
    if path.name in REFUSED:
        with pytest.raises(rulelang.RuleError, match="no condition"):
            rulelang.convert(path)
    else:
        converted = conversion(path) or rulelang.convert(path)
        assert rulelang.dumps(converted.rules) == converted.text


@pytest.mark.parametrize("path", named(WITH_OUTPUTS))
def test_fuzzylite_outputs(path):
    table, rules = columns(path.with_suffix(".fld")), conversion(path).rules
    for name, ours in results(rules, table).items():
        theirs, variable = table[name], rules.outputs[name]
        original = path.with_suffix(".fll").read_text().split(f"OutputVariable: {name}\n")[1]
        low, high = map(float, original.split("range:")[1].split()[:2])
        share = (
            SAMPLED.get(path.stem, 5e-4) if "Weighted" not in original.split("term:")[0] else 1e-6
        )
        agrees = np.isclose(ours, theirs, 0, share * (high - low), equal_nan=True)
        if path.stem == "tsukamoto":
            agrees |= np.isinf(theirs)
        if path.stem == "approximation":
            # In the last row no rule fires, and fuzzylite keeps the value of the row before.
            agrees[-1] |= np.isnan(ours[-1]) and variable.name != "trueFx"
        allowed = 44 if (path.stem, name) == ("Laundry", "Detergent") else 0
        assert (~agrees).sum() <= allowed, (name, ours[~agrees][:5], theirs[~agrees][:5])


def test_jfuzzylogic_tippers():
    folder = FOLDER / "jfuzzylogic" / "tests"
    service, food, tip = np.loadtxt(folder / "tipper.txt").T
    ours = results(
        rulelang.convert(folder / "tipper.fcl").rules, {"service": service, "food": food}
    )
    assert ours["tip"] == pytest.approx(tip, abs=1e-4)
    table = {name: each / 100 for name, each in columns(folder / "junit_tipper.txt").items()}
    ours = results(rulelang.convert(folder / "junit_tipper.fcl").rules, table)
    assert ours["tip"] == pytest.approx(table["tip"], abs=0.01)


MEMBERSHIPS = [
    *FOLDER.glob("jfuzzylogic/tests/on_line*.txt"),
    *(p for p in FOLDER.glob("jfuzzylogic/tests/junit_*.txt") if "tipper" not in p.name),
]


@pytest.mark.parametrize("path", named(sorted(MEMBERSHIPS)))
def test_jfuzzylogic_memberships(path):
    table = {name: each / 100 for name, each in columns(path).items()}
    moving = path.name.startswith("on_line")
    text = rulelang.convert(
        path.with_name("on_line_variable.fcl") if moving else path.with_suffix(".fcl")
    ).text
    if moving:
        middle = np.full(len(table["inVar"]), float(path.stem[-1]))
        table |= {"inputZeroMin": middle - 1, "inputZeroMed": middle, "inputZeroMax": middle + 1}
    for term in ("poor", "good", "excellent"):
        test = f"{term} is up(0, 1)" if moving else f"inVar is {term}"
        text += f"output in_{term}: number defuzzify=weighted_sum default=0\n"
        text += f"if {test} then in_{term} := 1\n"
    for name, ours in results(rulelang.loads(text), table).items():
        assert ours == pytest.approx(table[name.removeprefix("in_")], abs=0.01)


def test_the_tally():
    counts = Counter()
    for path in FILES:
        counts[path.suffix, "files"] += 1
        counts[path.suffix, "converted"] += conversion(path) is not None
    for suffix in (".fll", ".fis", ".fcl"):
        print(f"\n{suffix}: {counts[suffix, 'converted']} of {counts[suffix, 'files']} converted")
    print(f"compared with stored results: {len(WITH_OUTPUTS)} + {len(MEMBERSHIPS) + 2} tables")
    assert sum(conversion(path) is None for path in FILES) == len(REFUSED)
