"""Reducts beside scikit-rough and as the rows grow, the RBF network, and the rules' quality."""

import csv
import json
import os
import subprocess
import sys
import time
import tracemalloc
import venv
from functools import partial
from pathlib import Path

import numpy as np
from timing import ROUNDS, duration, fastest, heading, ratio, row

from rulelang import learn
from rulelang.learn.encoding import encode
from rulelang.learn.rough import dependency_degree, rbf
from rulelang.learn.rough.greedy import completed, greedy_order
from rulelang.learn.rough.interior import minimise
from rulelang.learn.rough.partitions import Partitions
from rulelang.learn.rough.table import DecisionTable
from rulelang.scoring import cross_validate
from rulelang.tables.memory import columns_of

HERE = Path(__file__).resolve().parent
TABLES = HERE.parents[1] / "shared" / "data" / "tables"
REDUCTS = {"zoo": 33, "vote": 3, "tic-tac-toe": 9, "mushroom": 292, "chess": 4}
PLANTED = ["head_shape", "body_shape", "jacket_color"]
# scikit-rough imports a module that scikit-learn no longer has, so it has its own environment.
PEER_PACKAGES = ("scikit-rough==0.1.3", "scikit-learn<1.6")
PEER = """
import json, sys, time
import pandas
from skrough.algorithms.reducts import get_approx_reduct_greedy_heuristic as find
from skrough.dataprep import prepare_factorized_data
from skrough.disorder_measures import conflicts_count
for line in sys.stdin:
    start = time.perf_counter()
    frame = pandas.read_csv(line.strip(), keep_default_na=False)
    read = time.perf_counter()
    x, _, y, _ = prepare_factorized_data(frame, frame.columns[-1])
    (found,) = find(x, y, disorder_fun=conflicts_count, epsilon=0, seed=0)
    end = time.perf_counter()
    print(json.dumps([end - start, end - read, list(frame.columns[found.attrs])]), flush=True)
"""


def table_of(name):
    path = TABLES / f"{name}.csv"
    columns = columns_of(path)
    return path, columns, columns.headers[-1]


def peer_python():
    environment = HERE / ".venv" / "scikit-rough"
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    return python


def all_reducts():
    heading("All reducts", "table", "reducts", "from a file", "from memory", "whole command")
    for name, count in REDUCTS.items():
        path, columns, target = table_of(name)
        assert len(learn.reducts(path, target, all=True).reducts) == count
        command = [sys.executable, "-m", "rulelang", "reducts", path, "--target", target, "--all"]
        times = fastest(
            *(partial(learn.reducts, each, target, all=True) for each in (path, columns))
        )
        times += fastest(
            partial(subprocess.run, command, check=True, capture_output=True), rounds=2
        )
        row(name, count, *map(duration, times))


def one_reduct():
    titles = ("scikit-rough", "speed-up")
    heading(
        "One reduct", "table", "from a file", *titles, "from memory", *titles, "columns, ours / its"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([peer_python(), "-c", PEER], **pipes) as peer:
        for name in REDUCTS:
            path, columns, target = table_of(name)
            ours, theirs = [], []
            for _ in range(2 * ROUNDS):
                ours.append(
                    fastest(
                        *(partial(learn.reducts, each, target) for each in (path, columns)),
                        rounds=1,
                    )
                )
                print(path, file=peer.stdin, flush=True)
                *times, its_reduct = json.loads(peer.stdout.readline())
                theirs.append(times)
            (reduct,) = learn.reducts(columns, target).reducts
            assert all(
                dependency_degree(columns, target, columns=each) == 1
                for each in (reduct, its_reduct)
            )
            pairs = zip(np.min(ours, axis=0), np.min(theirs, axis=0), strict=True)
            cells = [cell for a, b in pairs for cell in (duration(a), duration(b), ratio(b / a))]
            row(name, *cells, f"{len(reduct)} / {len(its_reduct)}")


def growth():
    heading(
        "One reduct of 20 columns", "class", "rows", "time", "a row", "peak memory a row", "columns"
    )
    random = np.random.default_rng(0)
    for concept in ("from 5 columns", "random"):
        for rows in (10_000, 100_000, 1_000_000):
            table = {f"c{i}": random.integers(0, 4, rows) for i in range(20)}
            total = sum(table[f"c{i}"] for i in range(0, 20, 4))
            table["class"] = random.integers(0, 2, rows) if concept == "random" else total // 4
            (seconds,) = fastest(partial(learn.reducts, table, "class"), rounds=1)
            tracemalloc.start()
            (reduct,) = learn.reducts(table, "class").reducts
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert concept == "random" or reduct == [f"c{i}" for i in range(0, 20, 4)]
            row(
                concept,
                f"{rows:,}",
                duration(seconds),
                duration(seconds / rows),
                f"{peak / rows:.0f} B",
                len(reduct),
            )


def greedy_reduct(table):
    data = encode(table, ["class"])
    decisions = DecisionTable.of(data.attributes, data.targets[0], "fine")
    partitions = Partitions(decisions.codes, decisions.target.data)
    return decisions.names(completed(partitions, 0, greedy_order(partitions, 0)))


def planted():
    heading(
        "monks-1 with 24 random columns, 10 tables",
        "method",
        "planted three found",
        "mean columns",
        "a table",
    )
    _, columns, _ = table_of("monks-1")
    robots = dict(zip(columns.headers, columns.columns, strict=True))
    noises = (
        np.random.default_rng(seed).choice(list("abc"), (24, columns.rows)) for seed in range(10)
    )
    tables = [robots | {f"noise_{i}": each for i, each in enumerate(noise)} for noise in noises]
    methods = {
        "rbf": lambda table: learn.reducts(table, "class", method="rbf").reducts[0],
        "exact": lambda table: learn.reducts(table, "class").reducts[0],
        "greedy, pruned": greedy_reduct,
    }
    for name, method in methods.items():
        start = time.perf_counter()
        found = list(map(method, tables))
        seconds = (time.perf_counter() - start) / len(tables)
        row(name, found.count(PLANTED), np.mean(list(map(len, found))), duration(seconds))


def network():
    from scipy.optimize import minimize

    heading("The RBF network", "table", "5-fold accuracy", "loss, interior point", "loss, L-BFGS-B")
    for name in ("heart", "vote", "zoo"):
        _, columns, target = table_of(name)
        scores = cross_validate(
            partial(learn.rough, target=target, method="rbf", fuzzy=True), columns, 5
        )
        dataset = encode(columns, [target])
        features = rbf.features_of(dataset.attributes)
        problem, losses = rbf.Problem(dataset.attributes, dataset.targets[0], features, 24), []
        bounds, options = np.array([problem.low, problem.high]).T, {"maxiter": rbf.STEPS}
        for seed in range(3):
            start = problem.start(np.random.default_rng(seed))
            theirs = minimize(
                problem, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
            losses.append(
                (minimise(problem, start, problem.low, problem.high, rbf.STEPS).value, theirs.fun)
            )
        row(
            name,
            f"{scores['outputs'][target]['accuracy']:.1%}",
            *(f"{each:.4f}" for each in np.mean(losses, axis=0)),
        )


def quality():
    with (TABLES / "baselines.csv").open(encoding="utf-8") as file:
        baselines = {
            each["table"]: each for each in csv.DictReader(file) if each["model"] == "jrip"
        }
    heading(
        "`learn rough`, 5-fold",
        "table",
        "options",
        "accuracy",
        "rules",
        "conditions",
        "a fold",
        "RIPPER",
    )
    noisy = {"cuts": "coarse", "precision": 0.8}
    for name, baseline in baselines.items():
        _, columns, target = table_of(name)
        for options in [{}, noisy] if name in ("heart", "credit-g", "diabetes", "adult") else [{}]:
            start = time.perf_counter()
            scores = cross_validate(partial(learn.rough, target=target, **options), columns, 5)
            row(
                name,
                " ".join(f"--{key} {value}" for key, value in options.items()),
                f"{scores['outputs'][target]['accuracy']:.1%}",
                *(f"{scores[key]:,.0f}" for key in ("rules", "conditions")),
                duration((time.perf_counter() - start) / 5),
                f"{float(baseline['accuracy']):.1%}",
            )


def main():
    growth()
    if TABLES.is_dir():
        for section in (all_reducts, one_reduct, planted, network, quality):
            section()


if __name__ == "__main__":
    main()
