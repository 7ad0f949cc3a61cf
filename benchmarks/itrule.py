"""ITRULE: the ranking beside pyfim, and the default learner beside a tuned tree.

`python benchmarks/itrule.py accuracy` prints the tables of docs/itrule.md and docs/scorecard.md.
EBM's losses are stored, and it is timed only if `interpret-core` is installed.
"""

import csv
import sys
import time
import tracemalloc
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
from timing import duration, fastest, heading, ratio, row

import rulelang
from rulelang import learn, scoring
from rulelang.learn.examples import examples_of
from rulelang.learn.itrule import figure
from rulelang.learn.itrule.goals import Limits, goals_of
from rulelang.learn.itrule.top import rank_rules
from rulelang.learn.progress import silent

TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
RISK = TABLES.parent / "risk"
K, CONDITIONS = 100, 3
PRUNING = (0, 0.0001, 0.0003, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032)


def read(name, folder=TABLES):
    """Columns of text, or of numbers where every cell is one; an empty cell is None or NaN."""
    with open(folder / f"{name}.csv", encoding="utf-8", newline="") as file:
        headers, *rows = csv.reader(file)
    table = {}
    for header, cells in zip(headers, zip(*rows, strict=True), strict=True):
        try:
            table[header] = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            table[header] = np.array([cell or None for cell in cells], object)
    return table


def taken(table, rows):
    return {name: column[rows] for name, column in table.items()}


def fold_of(table, folds=5):
    return np.random.RandomState(0).permutation(len(next(iter(table.values())))) % folds


def in_quartiles(table):
    """Both sides get the same categories, so that their answers can be compared."""

    def labels(column):
        cuts = np.unique(np.quantile(column, (0.25, 0.5, 0.75)))
        return np.array([f"q{each}" for each in np.searchsorted(cuts, column)], object)

    return {name: each if each.dtype == object else labels(each) for name, each in table.items()}


def transactions(table):
    items = {}
    columns = [
        [items.setdefault((name, cell), len(items)) for cell in column]
        for name, column in table.items()
    ]
    return list(zip(*columns, strict=True)), items


def rank_with_pyfim(rows, items, target):
    """Every rule that holds of some row, as no threshold of support is known to be safe."""
    import fim

    heads = {code: "c" for (name, _), code in items.items() if name == target}
    appear = {"appear": {None: "a", **heads}} if target else {}
    rules = fim.fpgrowth(
        rows, "r", supp=-1, conf=0, zmin=2, zmax=CONDITIONS + 1, report="abh", mode="o", **appear
    )
    both, body, head = (np.fromiter((rule[i] for rule in rules), float) for i in (2, 3, 4))
    raising = both * len(rows) > body * head
    p, prior, fired = (both / body)[raising], head[raising] / len(rows), body[raising] / len(rows)
    j = p * np.log2(p / prior) + (1 - p) * np.log2(np.maximum(1 - p, 1e-300) / (1 - prior))
    return np.sort(np.partition(fired * j, -K)[-K:])[::-1]


def ranking():
    heading(
        f"The top {K} rules of up to {CONDITIONS} conditions",
        *("table", "target", "search", "pyfim", "ratio"),
        *("table to loaded rules", "pyfim from the table", "ratio"),
    )
    for name in ("mushroom", "chess", "adult"):
        table = in_quartiles(read(name))
        frame, (rows, items) = pa.table(table), transactions(table)
        for target in (list(table)[-1], None):
            examples = examples_of(frame, [target] * bool(target), constants=True).repeated()
            goals = goals_of(examples, True, silent)
            whole = partial(learn.itrule, frame, target, top=True, k=K, max_conditions=CONDITIONS)
            search = partial(rank_rules, goals, Limits(K, CONDITIONS), silent, silent)
            answers = []

            def peer(arguments=(rows, items, target), answers=answers):
                answers.append(rank_with_pyfim(*arguments))

            ours, searching, preparing = fastest(whole, search, partial(transactions, table))
            (theirs,) = fastest(peer, rounds=3 if target else 1)
            assert np.allclose([line.J for line in figure(whole())], answers[0], atol=1e-6)
            row(
                *(name, "the class" if target else "all"),
                *(duration(searching), duration(theirs), ratio(theirs / searching)),
                *(duration(ours), duration(theirs + preparing), ratio((theirs + preparing) / ours)),
            )


def tuned_tree(table, target):
    """Imputed, one-hot columns; the pruning is chosen by three-fold accuracy."""
    from sklearn.tree import DecisionTreeClassifier

    features = []
    for column in (column for name, column in table.items() if name != target):
        if column.dtype == object:
            known = np.not_equal(column, None)
            values, counts = np.unique(column[known].astype(str), return_counts=True)
            features += list(np.where(known, column, values[counts.argmax()]) == values[:, None])
        else:
            features.append(np.nan_to_num(column, nan=np.nanmedian(column)))
    x, y, folds = np.array(features, "f4").T, table[target].astype(str), fold_of(table, 3)

    def fitted(alpha, rows):
        return DecisionTreeClassifier(ccp_alpha=alpha, random_state=0).fit(x[rows], y[rows])

    def accuracy(alpha):
        return sum(fitted(alpha, folds != i).score(x[folds == i], y[folds == i]) for i in range(3))

    return lambda: fitted(max(reversed(PRUNING), key=accuracy), slice(None))


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f} MB"


def fitting():
    table = read("adult")
    target, held_out = list(table)[-1], fold_of(table) == 0
    train, test = taken(table, ~held_out), taken(table, held_out)
    ours, theirs = fastest(
        partial(learn.itrule, pa.table(train), target), tuned_tree(train, target), rounds=1
    )
    accuracy = scoring.score(learn.itrule(train, target), test)["outputs"][target]["accuracy"]
    heading("Fitting four fifths of adult", "rulelang", "tuned tree", "our time", "our accuracy")
    row(duration(ours), duration(theirs), ratio(ours / theirs), f"{accuracy:.1%}")
    heading("Growth with the rows of adult", "rows", "default", "memory", "--top", "memory")
    for copies in (1, 10):
        frame = pa.table(taken(table, np.tile(np.arange(len(held_out)), copies)))
        cells = []
        for options in ({}, {"top": True, "k": K}):
            job = partial(learn.itrule, frame, target, **options)
            cells += [duration(*fastest(job, rounds=1)), peak_memory(job)]
        row(f"{len(frame):,}", *cells)


def cross_validated(table):
    *inputs, target = table
    folds, figures = fold_of(table), []
    hidden = np.random.RandomState(1).random_sample((len(folds), len(inputs))) < 0.5
    blanked = table | {
        name: np.where(hide, None if table[name].dtype == object else np.nan, table[name])
        for name, hide in zip(inputs, hidden.T, strict=True)
    }
    for fold in range(5):
        rules = rulelang.loads(rulelang.dumps(learn.itrule(taken(table, folds != fold), target)))
        full, half = (
            scoring.score(rules, taken(each, folds == fold))["outputs"][target]
            for each in (table, blanked)
        )
        size = scoring.size_of(rules)["conditions"]
        figures.append((100 * full["accuracy"], full["log_loss"], 100 * half["accuracy"], size))
    return np.average(figures, axis=0, weights=np.bincount(folds))


def quality():
    heading("The default learner", "table", "accuracy", "log-loss", "half blank", "conditions")
    with open(TABLES / "baselines.csv", encoding="utf-8") as file:
        names = dict.fromkeys(line["table"] for line in csv.DictReader(file))
    figures = {name: cross_validated(read(name)) for name in names}
    for name, each in (figures | {"mean": np.mean(list(figures.values()), axis=0)}).items():
        row(name, *map(format, each, (".1f", ".3f", ".1f", ".1f")))


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def ebm_fit(table, target):
    """With the settings that gave the stored log-losses."""
    import pandas as pd
    from interpret.glassbox import ExplainableBoostingClassifier

    many = {"interactions": 0, "learning_rate": 0.04} if len(set(table[target])) > 2 else {}
    model, frame = (
        ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, **many),
        pd.DataFrame(table),
    )
    return partial(model.fit, frame.drop(columns=target), frame[target].astype(str))


def risk():
    with open(RISK / "baselines.csv", encoding="utf-8") as file:
        losses = {x["table"]: float(x["loss"]) for x in csv.DictReader(file) if x["model"] == "ebm"}
    heading("Beside EBM", "table", "log-loss", "of EBM's", "conditions", "fit", "of EBM's")
    ratios = []
    for name, theirs in losses.items():
        table = read(name, RISK)
        target, part = list(table)[-1], taken(table, fold_of(table) != 0)
        scores = scoring.cross_validate(partial(learn.itrule, target=target), table, 5)
        ratios.append((loss := scores["outputs"][target]["log_loss"]) / theirs)
        ours, share = cpu_seconds(partial(learn.itrule, part, target)), ""
        if find_spec("interpret"):
            share = f"{ours / cpu_seconds(ebm_fit(part, target)):.2f}"
        figures = (f"{loss:.3f}", f"{ratios[-1]:.2f}", f"{scores['conditions']:.0f}")
        row(name, *figures, duration(ours), share)
    row("geometric mean", "", f"{np.exp(np.mean(np.log(ratios))):.2f}", "", "", "")
    heading("Scorecards of 7 items", "table", "AUC", "fit")
    for name in ("compas", "hmeq"):
        table = read(name, RISK)
        learner, folds = (
            partial(learn.scorecard, target=(target := list(table)[-1])),
            fold_of(table),
        )
        cards = (learner(taken(table, folds != fold)) for fold in range(5))
        scores = (scoring.score(card, taken(table, folds == i)) for i, card in enumerate(cards))
        auc = np.mean([each["outputs"][target]["auc"] for each in scores])
        row(name, f"{auc:.3f}", duration(cpu_seconds(partial(learner, taken(table, folds != 0)))))


def main():
    if not TABLES.exists():
        print(f"\nITRULE is skipped: it needs {TABLES}")
        return
    ranking()
    fitting()


if __name__ == "__main__":
    for section in {"accuracy": (quality, risk), "": (main,)}["".join(sys.argv[1:])]:
        section()
