"""Converts the public fuzzy systems, and runs them beside pyfuzzylite."""

import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from timing import duration, fastest, heading, ratio, row, warm_up

import rulelang

SYSTEMS = Path(__file__).resolve().parents[2] / "shared" / "data" / "fuzzy-systems"
ROWS = 10_000


def grid_fis(inputs):
    """Five triangles for each input, and a rule for each of their combinations."""
    terms = "".join(
        f"MF{k + 1}='t{k}':'trimf',[{25 * k - 25} {25 * k} {25 * k + 25}]\n" for k in range(5)
    )
    text = "[System]\nName='grid'\nType='mamdani'\nDefuzzMethod='centroid'\n"
    for section in (*(f"Input{i + 1}" for i in range(inputs)), "Output1"):
        text += f"[{section}]\nName='{section.lower()}'\nRange=[0 100]\n{terms}"
    combinations = product(range(1, 6), repeat=inputs)
    rules = (
        f"{' '.join(map(str, each))}, {sum(each) // inputs} (1) : 1\n" for each in combinations
    )
    return f"{text}[Rules]\n{''.join(rules)}"


def converting():
    heading("Converting a FIS file", "rules", "`rulelang.convert`", "`rulelang convert`")
    with tempfile.TemporaryDirectory() as folder:
        for inputs in (2, 4, 5):
            path = Path(folder) / "grid.fis"
            path.write_text(grid_fis(inputs))
            command = [sys.executable, "-m", "rulelang", "convert", path, "-o", f"{path}.rules"]
            jobs = partial(rulelang.convert, path), partial(subprocess.run, command, check=True)
            row(f"{5**inputs:,}", *map(duration, fastest(*jobs, rounds=2)))


def tally():
    counts = Counter()
    for path in SYSTEMS.rglob("*.f[lic][lsl]"):
        try:
            counts[path.suffix, "noted" if rulelang.convert(path).notes else "plain"] += 1
        except rulelang.RuleError:
            counts[path.suffix, "refused"] += 1
    heading("The public files", "format", "converted", "converted, with notes", "refused")
    for suffix in (".fll", ".fis", ".fcl"):
        row(suffix, *(counts[suffix, outcome] for outcome in ("plain", "noted", "refused")))


def beside_pyfuzzylite(path):
    import fuzzylite

    rules, engine = rulelang.convert(path).rules, fuzzylite.FllImporter().from_file(path)
    network, random = rules.compile(), np.random.default_rng(0)
    table = {v.name: random.uniform(v.minimum, v.maximum, ROWS) for v in engine.input_variables}
    case = {name: float(column[0]) for name, column in table.items()}

    def theirs(values):
        for variable in engine.input_variables:
            variable.value = values[variable.name]
        engine.process()
        return {variable.name: variable.value for variable in engine.output_variables}

    ours, expected = network.run(table), theirs(table)
    agreeing = np.ones(ROWS, bool)
    for variable in engine.output_variables:
        close = partial(np.isclose, rtol=0, atol=2e-3 * variable.drange, equal_nan=True)
        agreeing &= close(np.asarray(ours[variable.name], float), expected[variable.name])
    # A sampled set can miss a faint rule, or one of two equal maxima.
    assert agreeing.mean() > 0.95, path
    warm_up(partial(network.run, table), 1)
    many = fastest(partial(network.run, table, threads=1), partial(theirs, table), rounds=40)
    warm_up(lambda: rules.run(case))
    one = fastest(
        lambda: [rules.run(case) for _ in range(20)],
        lambda: [theirs(case) for _ in range(20)],
        rounds=3,
    )
    row(
        path.relative_to(SYSTEMS / "fuzzylite").with_suffix(""),
        duration(one[0] / 20),
        ratio(one[1] / one[0]),
        f"{ROWS / many[0]:,.0f}",
        ratio(many[1] / many[0]),
        f"{agreeing.mean():.2%}",
    )


def main():
    converting()
    if not SYSTEMS.is_dir():
        return
    tally()
    columns = "one case", "against pyfuzzylite", "rows per second", "against pyfuzzylite"
    heading("Converted systems", "system", *columns, "rows within 0.2% of the range")
    with np.errstate(all="ignore"):
        for path in sorted(SYSTEMS.rglob("*.fll")):
            beside_pyfuzzylite(path)


if __name__ == "__main__":
    main()
